//! Works out [`Shapes`] from the graph. Where a formula names an axis inside a `...`, that axis is peeled off the group
//! and the work starts again.

use std::collections::{BTreeMap, HashMap};

use cannbot_base::Shape;
use cannbot_spec::ir::{self, Axes, NodeId, Op};
use cannbot_spec::{Dim, Spec};

use super::Refusal;
use super::shapes::{Atom, Axis, Shapes, Size, SizeId, atoms_of};

/// How a group is cut up.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Peeled {
    front: usize,
    back: usize,
    /// Nothing is left of it.
    is_whole: bool,
    is_lifted: bool,
}

pub(super) enum Stop {
    /// Peel this much more off a group.
    Peel(SizeId, Peeled),
    Refuse(&'static str),
}

pub(super) type Inferred<T> = Result<T, Stop>;

pub(super) struct Inference<'a> {
    pub(super) spec: &'a Spec,
    pub(super) shapes: Shapes,
    /// The sizes that count, as that of a sum does: no input may be expanded along them.
    measured: Vec<(NodeId, SizeId)>,
    pub(super) node: NodeId,
}

pub(super) fn shapes(spec: &Spec) -> Result<Shapes, Refusal> {
    for (id, node) in spec.graph.live_nodes() {
        let reason = match node.op {
            Op::Scan(combine, ..) if combine != ir::Combine::Sum => "is a scan, of which PyPTO has only the sum",
            Op::Scatter { .. } => "writes by index",
            Op::Window(..) => "pools",
            Op::Conv { .. } => "is a convolution",
            _ => continue,
        };
        return Err(Refusal::at(id, reason));
    }
    // By the input that has the group, or `None` for the types' `...`.
    let mut peeled: BTreeMap<Option<usize>, Peeled> = BTreeMap::new();
    loop {
        let shapes = inputs(spec, &peeled)?;
        let mut inference = Inference { spec, shapes, measured: Vec::new(), node: spec.graph.outputs[0] };
        let (stop, node) = (inference.run(), inference.node);
        let (group, more) = match stop {
            Ok(()) => return Ok(inference.shapes),
            Err(Stop::Refuse(reason)) => return Err(Refusal::at(node, reason)),
            Err(Stop::Peel(group, more)) => (inference.shapes.origins(group).pop_first().unwrap_or(group), more),
        };
        let Size::Group { input, .. } = inference.shapes.sizes[group].0 else { unreachable!("only groups are peeled") };
        let own = peeled.entry(spec.inputs[input].pattern.is_none().then_some(input)).or_default();
        (own.front, own.back) = (own.front + more.front, own.back + more.back);
        (own.is_whole, own.is_lifted) = (more.is_whole, own.is_lifted || more.is_lifted);
        if own.front + own.back > Shape::MAX_RANK {
            return Err(Refusal::at(node, "lines axes up in a way that depends on the rank"));
        }
    }
}

fn inputs(spec: &Spec, peeled: &BTreeMap<Option<usize>, Peeled>) -> Result<Shapes, Refusal> {
    let mut shapes = Shapes::default();
    shapes.inputs.resize(spec.inputs.len(), Vec::new());
    let mut known: HashMap<String, SizeId> = HashMap::new();
    let mut order = Vec::from_iter(spec.inputs.iter().enumerate());
    order.sort_by_key(|(_, input)| input.default.is_some());
    for (input, declared) in order {
        let own = declared.pattern.is_none().then_some(input);
        let cut = peeled.get(&own).copied().unwrap_or_default();
        // For each axis: what makes it the same as another input's, the stem of its name, and whether it is a group.
        let mut axes: Vec<(String, &str, bool)> = Vec::new();
        for dim in declared.pattern.as_ref().map_or(&[Dim::Rest][..], |pattern| &pattern.0) {
            match dim {
                Dim::Name(name) => axes.push((name.clone(), name, false)),
                Dim::Computed(_, text) => axes.push((text.clone(), "length", false)),
                Dim::Rest => {
                    if cut.is_lifted && axes.is_empty() && cut.front == 0 {
                        shapes.lifted.insert(input);
                    }
                    axes.extend((0..cut.front).map(|at| (format!("{own:?} {at}"), "length", false)));
                    axes.extend((!cut.is_whole).then(|| (format!("{own:?} ..."), "", true)));
                    let stem = |at| if at == 1 { "width" } else { "length" };
                    axes.extend((1..=cut.back).rev().map(|at| (format!("{own:?} -{at}"), stem(at), false)));
                }
            }
        }
        let (group, rank) = (axes.iter().position(|&(_, _, is_group)| is_group), axes.len() as isize);
        for (place, (key, stem, is_group)) in axes.into_iter().enumerate() {
            let at = place as isize - if group.is_some_and(|group| place > group) { rank } else { 0 };
            let size = match (known.get(&key), key.parse()) {
                (Some(&size), _) => size,
                (_, Ok(1)) => {
                    shapes.inputs[input].push(Axis::default());
                    continue;
                }
                (_, Ok(literal)) => shapes.size(Size::Literal(literal), ""),
                _ if declared.default.is_some() && own.is_none() => {
                    return Err(Refusal::of(&declared.name, "is optional, and has a size that no other input gives"));
                }
                _ if is_group => {
                    let to = (at + 1 < rank).then_some(at + 1 - rank);
                    let stem = to.map_or(if at == 0 { "shape" } else { "rest" }, |_| "batch");
                    shapes.size(Size::Group { input, from: at, to }, stem)
                }
                _ => shapes.size(Size::Given { input, at }, stem),
            };
            known.insert(key, size);
            let atoms = vec![shapes.atom(size)];
            shapes.inputs[input].push(Axis { atoms, group: is_group.then_some(size) });
        }
    }
    shapes.dims = spec.dims.iter().map(|name| known.get(name).copied()).collect();
    shapes.nodes.resize(spec.graph.len(), Vec::new());
    Ok(shapes)
}

/// Where an axis stands in a shape. `added` counts the axes that the operation is about to insert.
pub(super) fn place(shape: &[Axis], axis: ir::Axis, added: usize) -> Inferred<usize> {
    let (steps, rank) = (usize::from((if axis < 0 { !axis } else { axis }).unsigned_abs()), shape.len() + added);
    let passed = (steps + 1 - added).min(shape.len());
    let (crossed, more) = match axis < 0 {
        true => (&shape[shape.len() - passed..], Peeled { back: 1, ..Peeled::default() }),
        false => (&shape[..passed], Peeled { front: 1, ..Peeled::default() }),
    };
    match crossed.iter().find_map(|axis| axis.group) {
        Some(group) => Err(Stop::Peel(group, more)),
        None if steps >= rank => Err(Stop::Refuse("names an axis that is not always there")),
        None => Ok(if axis < 0 { rank - 1 - steps } else { steps }),
    }
}

pub(super) fn places(shape: &[Axis], axes: Axes) -> Inferred<Vec<usize>> {
    match axes {
        Axes::Listed(axes) => axes.into_iter().map(|axis| place(shape, axis, 0)).collect(),
        _ if axes == Axes::All => Ok((0..shape.len()).collect()),
        _ => Err(Stop::Refuse("works along axes that only the call tells")),
    }
}

/// Sees to it that a shape has this rank, and no group.
pub(super) fn fix_rank(shape: &[Axis], rank: usize) -> Inferred<()> {
    match (shape.iter().find_map(|axis| axis.group), (rank + 1).checked_sub(shape.len())) {
        (Some(group), Some(front)) => Err(Stop::Peel(group, Peeled { front, is_whole: true, ..Peeled::default() })),
        (None, Some(1)) => Ok(()),
        _ => Err(Stop::Refuse("needs a rank that its operand does not have")),
    }
}

impl Inference<'_> {
    fn run(&mut self) -> Inferred<()> {
        for (id, node) in self.spec.graph.live_nodes() {
            self.node = id;
            self.shapes.nodes[id.index()] = self.shape(node.op)?;
        }
        for &output in &self.spec.graph.outputs {
            self.node = output;
            self.measure(&self.shapes.atoms(output));
        }
        let is_expanded = |size| {
            let own = self.shapes.origins(size);
            let mut all = (0..self.shapes.sizes.len()).map(|other| self.shapes.origins(other));
            all.any(|other| !other.is_disjoint(&own) && !other.is_subset(&own))
        };
        let Some(&(node, _)) = self.measured.iter().find(|&&(_, size)| is_expanded(size)) else { return Ok(()) };
        self.node = node;
        Err(Stop::Refuse("counts on a size that is broadcast elsewhere, and the types do not name it"))
    }

    pub(super) fn measure(&mut self, atoms: &[Atom]) {
        self.measured.extend(atoms.iter().map(|atom| (self.node, atom.size)));
    }

    pub(super) fn equate(&mut self, a: Vec<SizeId>, b: Vec<SizeId>) {
        self.measured.extend(a.iter().chain(&b).map(|&size| (self.node, size)));
        if a != b {
            self.shapes.equal.insert((a.clone().min(b.clone()), a.max(b)));
        }
    }

    /// The atom of an axis that an operation works along, unless its size is 1.
    pub(super) fn along(&mut self, axis: &Axis) -> Inferred<Option<Atom>> {
        self.measure(&axis.atoms);
        match axis.atoms[..] {
            [] => Ok(None),
            [atom] => Ok(Some(atom)),
            _ => Err(Stop::Refuse("works along an axis that was merged from several")),
        }
    }

    fn shape(&mut self, op: Op) -> Inferred<Vec<Axis>> {
        let of = |id: NodeId| self.shapes.of(id).to_vec();
        match op {
            Op::Input(index) => Ok(self.shapes.inputs[index].clone()),
            Op::Dim(index) if self.shapes.dims[index].is_none() => Err(Stop::Refuse("has a size that no input gives")),
            Op::Size(axes, a) => places(&of(a), axes).map(|_| Vec::new()),
            Op::Arange(count) => Ok(vec![self.axis_of(count)]),
            Op::View(view, a) => self.viewed(view, a),
            Op::Reduce(_, axes, a) => {
                let mut shape = of(a);
                for at in places(&shape, axes)? {
                    self.measure(&std::mem::take(&mut shape[at].atoms));
                }
                Ok(shape)
            }
            Op::Scan(_, axis, a) => {
                let shape = of(a);
                self.along(&shape[place(&shape, axis, 0)?]).map(|_| shape)
            }
            Op::Concat(axis, a, b) => self.joined(axis, of(a), of(b)),
            Op::Gather { axis, source, index } => {
                let (mut source, index) = (of(source), of(index));
                let at = place(&source, axis, 0)?;
                place(&index, axis, 0)?;
                self.along(&std::mem::take(&mut source[at]))?.ok_or(Stop::Refuse("reads along an axis of size 1"))?;
                self.broadcast(&source, &index, true)
            }
            Op::Matmul(a, b) => self.multiplied(of(a), of(b)),
            _ => op.operands().into_iter().try_fold(Vec::new(), |shape, operand| {
                let other = self.shapes.of(operand).to_vec();
                self.broadcast(&shape, &other, false)
            }),
        }
    }

    fn joined(&mut self, axis: ir::Axis, mut a: Vec<Axis>, mut b: Vec<Axis>) -> Inferred<Vec<Axis>> {
        let places = [place(&a, axis, 0)?, place(&b, axis, 0)?];
        let parts = [std::mem::take(&mut a[places[0]]), std::mem::take(&mut b[places[1]])];
        let size = self.shapes.size(Size::Sum(parts[0].sizes(), parts[1].sizes()), "length");
        let atom = self.shapes.atom(size);
        for part in &parts {
            self.along(part)?.into_iter().for_each(|own| self.shapes.align(own, atom));
        }
        let others = [atoms_of(&a), atoms_of(&b)];
        if a.len() != b.len() || others[0].len() != others[1].len() {
            return Err(Stop::Refuse("joins tensors whose types do not show that they fit"));
        }
        for (&left, &right) in others[0].iter().zip(&others[1]) {
            self.shapes.align(left, right);
            self.equate(vec![left.size], vec![right.size]);
        }
        a[places[0]] = Axis::of(vec![atom]);
        Ok(a)
    }

    /// The columns of a product take the lane of the axis that it sums.
    fn multiplied(&mut self, mut a: Vec<Axis>, mut b: Vec<Axis>) -> Inferred<Vec<Axis>> {
        let (left, right) = (a.split_off(place(&a, -2, 0)?), b.split_off(place(&b, -2, 0)?));
        let depth = self.along(&left[1])?.ok_or(Stop::Refuse("sums along an axis of size 1"))?;
        self.equate(vec![depth.size], right[0].sizes());
        let columns = self.along(&right[1])?.map(|own| Atom { lane: depth.lane, size: own.size });
        let batch = self.broadcast(&a, &b, false)?;
        Ok([batch, vec![left[0].clone(), Axis::of(Vec::from_iter(columns))]].concat())
    }

    /// Two groups line up only at the start of both shapes, or where the ranks are known to be equal.
    pub(super) fn broadcast(&mut self, a: &[Axis], b: &[Axis], is_same_rank: bool) -> Inferred<Vec<Axis>> {
        let mut shape = if a.len() < b.len() { b } else { a }.to_vec();
        let (rank, shared) = (shape.len(), a.len().min(b.len()));
        for back in 1..=shared {
            let (left, right) = (&a[a.len() - back], &b[b.len() - back]);
            let peel = |group| Stop::Peel(group, Peeled { back: 1, is_lifted: !is_same_rank, ..Peeled::default() });
            let group = match (left.group, right.group) {
                (Some(group), None) | (None, Some(group)) => return Err(peel(group)),
                (own, other) if own == other => own,
                _ if is_same_rank && left.atoms.is_empty() => right.group,
                _ if is_same_rank && right.atoms.is_empty() => left.group,
                _ if (is_same_rank || back == rank) && left.atoms.len() + right.atoms.len() == 2 => None,
                _ => return Err(Stop::Refuse("broadcasts shapes whose types do not say how they line up")),
            };
            let atoms = match (&left.atoms[..], &right.atoms[..]) {
                ([], atoms) | (atoms, []) => atoms.to_vec(),
                (own, other) if own.len() == other.len() => {
                    own.iter().zip(other).map(|(&a, &b)| self.met(a, b, own.len() == 1)).collect()
                }
                _ => return Err(Stop::Refuse("lines an axis up with one that was merged from several")),
            };
            shape[rank - back] = Axis { group: group.or_else(|| left.group.map(|_| atoms[0].size)), atoms };
        }
        Ok(shape)
    }

    fn met(&mut self, a: Atom, b: Atom, may_broadcast: bool) -> Atom {
        self.shapes.align(a, b);
        let [own, other] = [a, b].map(|atom| self.shapes.origins(atom.size));
        let are_alike = self.shapes.is_group(a.size) == self.shapes.is_group(b.size);
        if a.size == b.size {
            a
        } else if own.is_empty() || other.is_empty() || !are_alike || !may_broadcast {
            self.equate(vec![a.size], vec![b.size]);
            if own.is_empty() { b } else { a }
        } else {
            let stem = if self.shapes.is_group(a.size) { "common" } else { "extent" };
            Atom { size: self.shapes.size(Size::Widest(&own | &other), stem), ..a }
        }
    }
}
