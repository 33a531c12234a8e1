//! The two to four axes that all of a kernel's tensors share, and how its inputs and outputs lie on them.

use std::collections::{BTreeMap, BTreeSet};

use cannbot_spec::Spec;
use cannbot_spec::ir::{NodeId, Op, View};

use super::Refusal;
use super::infer::place;
use super::shapes::{Atom, Shapes, SizeId, atoms_of, sizes_of};

const MAX_RANK: usize = 4;
/// The pairs of four axes that `pypto.transpose` can swap.
const SWAPS_OF_FOUR: [[usize; 2]; 4] = [[0, 2], [1, 2], [1, 3], [2, 3]];

/// For each axis, the sizes whose product it is.
pub(super) type Extents = Vec<Vec<SizeId>>;

/// A tensor that the kernel is given.
#[derive(Debug, Clone)]
pub(super) struct Port {
    /// Which of the spec's inputs, or outputs.
    pub(super) tensor: usize,
    /// As it lies in memory.
    pub(super) extents: Extents,
    /// Two axes that lie the other way round in memory.
    pub(super) swap: Option<[usize; 2]>,
    /// Whether the loop takes it a block at a time.
    pub(super) is_looped: bool,
}

/// How elements are read by index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// One element of each row.
    Pick,
    /// Whole slices of an input, by a list.
    Lookup,
    /// Any elements of a row that fits the Unified Buffer.
    Gather,
}

#[derive(Default)]
pub(super) struct Frame {
    pub(super) shapes: Shapes,
    pub(super) rank: usize,
    /// The axis that the kernel loops over, whose size may change with no new compilation.
    pub(super) looped: Option<usize>,
    /// The nodes that are tensors in the kernel.
    pub(super) nodes: BTreeSet<NodeId>,
    /// By the node that is loaded. A product or a lookup has the input that it reads straight from memory here.
    pub(super) loads: BTreeMap<NodeId, Port>,
    pub(super) stores: Vec<(NodeId, Port)>,
    pub(super) readings: BTreeMap<NodeId, Reading>,
    /// The atoms along which each node works.
    worked: BTreeMap<NodeId, Vec<Atom>>,
    axes: BTreeMap<usize, usize>,
}

impl Frame {
    pub(super) fn of(spec: &Spec) -> Result<Self, Refusal> {
        let mut frame = Self { shapes: super::infer::shapes(spec)?, ..Self::default() };
        let stored = Vec::from_iter(spec.graph.outputs.iter().map(|&output| frame.stored(spec, output)));
        let mut pending = stored.clone();
        while let Some(id) = pending.pop() {
            if !spec.graph[id].uniform && frame.nodes.insert(id) {
                pending.extend(frame.visit(spec, id)?);
            }
        }
        frame.lay_out(spec, &stored)?;
        for id in frame.nodes.clone() {
            let port = frame.load(spec, id)?;
            frame.loads.extend(port.map(|port| (id, port)));
        }
        for (output, id) in stored.into_iter().enumerate() {
            frame.stores.push((id, frame.port(output, id)?));
        }
        frame.choose_loop(spec);
        Ok(frame)
    }

    pub(super) fn axis(&self, atom: Atom) -> usize {
        self.axes[&self.shapes.lane(atom)]
    }

    pub(super) fn extents(&self, node: NodeId) -> Extents {
        self.extents_of(&self.shapes.atoms(node))
    }

    /// The axes along which a node works.
    pub(super) fn worked(&self, node: NodeId) -> BTreeSet<usize> {
        self.worked.get(&node).into_iter().flatten().map(|&atom| self.axis(atom)).collect()
    }

    pub(super) fn has_products(&self, spec: &Spec) -> bool {
        self.nodes.iter().any(|&id| matches!(spec.graph[id].op, Op::Matmul(..)))
    }

    fn extents_of(&self, atoms: &[Atom]) -> Extents {
        let mut extents = vec![Vec::new(); self.rank];
        atoms.iter().for_each(|&atom| extents[self.axis(atom)].push(self.shapes.widest(atom.size)));
        extents
    }

    /// What is stored for an output: a last reshape does not change the order in memory.
    fn stored(&self, spec: &Spec, output: NodeId) -> NodeId {
        match spec.graph[output].op {
            Op::View(View::Reshape(_), source) => self.stored(spec, source),
            _ => output,
        }
    }

    /// The input that a node only gives other axes, with the node's atoms in the order of the memory.
    fn in_memory(&self, spec: &Spec, id: NodeId) -> Option<(usize, Vec<Atom>)> {
        match spec.graph[id].op {
            Op::Input(input) => Some((input, self.shapes.atoms(id))),
            Op::View(View::Slice { .. } | View::Broadcast(_), _) => None,
            Op::View(_, source) => {
                let (input, atoms) = self.in_memory(spec, source)?;
                match self.shapes.recut.contains(&id) {
                    true => (atoms == self.shapes.atoms(source)).then(|| (input, self.shapes.atoms(id))),
                    false => Some((input, atoms)),
                }
            }
            _ => None,
        }
    }

    /// The atoms of one axis of a node, and those of the others.
    fn split(&self, id: NodeId, axis: i8) -> (Vec<Atom>, Vec<Atom>) {
        let mut shape = self.shapes.of(id).to_vec();
        let own = place(&shape, axis, 0).map(|at| shape.remove(at).atoms).unwrap_or_default();
        (own, atoms_of(&shape))
    }

    /// Notes what a node works along, and gives the operands that the kernel must hold for it.
    fn visit(&mut self, spec: &Spec, id: NodeId) -> Result<Vec<NodeId>, Refusal> {
        let (op, own) = (spec.graph[id].op, self.shapes.atoms(id));
        let (worked, operands) = match op {
            _ if self.shapes.recut.contains(&id) => {
                let is_loaded = self.in_memory(spec, id).map(|_| Vec::new());
                return is_loaded.ok_or_else(|| Refusal::at(id, "cuts up an axis of a tensor that is computed"));
            }
            Op::Arange(_) => (own, Vec::new()),
            Op::Reduce(_, _, a) => {
                (self.shapes.atoms(a).into_iter().filter(|atom| !own.contains(atom)).collect(), vec![a])
            }
            Op::View(View::Slice { start: None, stop: None, .. }, a) => return Ok(vec![a]),
            Op::View(View::Slice { axis, .. }, a) | Op::Scan(_, axis, a) => (self.split(a, axis).0, vec![a]),
            Op::Concat(axis, a, b) => (self.split(id, axis).0, vec![a, b]),
            Op::Matmul(a, _) => (self.split(a, -1).0, vec![a]),
            Op::Gather { axis, source, index } => {
                let (row, (list, across)) = (self.split(source, axis).0, self.split(index, axis));
                let is_table =
                    self.in_memory(spec, source).is_some_and(|(_, order)| order == self.shapes.atoms(source));
                let (reading, worked, operands) = match list[..] {
                    [] => (Reading::Pick, row, vec![source, index]),
                    _ if is_table && across.is_empty() => (Reading::Lookup, list, vec![index]),
                    [atom] => {
                        self.shapes.align(atom, row[0]);
                        (Reading::Gather, row, vec![source, index])
                    }
                    _ => return Err(Refusal::at(id, "reads a computed tensor by an index of several dimensions")),
                };
                self.readings.insert(id, reading);
                (worked, operands)
            }
            _ => return Ok(op.sources()),
        };
        self.worked.insert(id, worked);
        Ok(operands)
    }

    /// Puts the lanes in order, and makes one axis of neighbours that nothing tells apart.
    fn lay_out(&mut self, spec: &Spec, stored: &[NodeId]) -> Result<(), Refusal> {
        let lanes = |atoms: &[Atom]| Vec::from_iter(atoms.iter().map(|&atom| self.shapes.lane(atom)));
        let mut runs: Vec<Vec<usize>> = Vec::new();
        for &id in &self.nodes {
            runs.push(lanes(&self.shapes.atoms(id)));
            if runs.last().is_some_and(|own| BTreeSet::from_iter(own).len() < own.len()) {
                return Err(Refusal::at(id, "has one axis of a tensor in two places"));
            }
        }
        let all = BTreeSet::from_iter(runs.iter().flatten().copied());
        // The first tensor that has them all gives the order. A product has the last word, as the Cube fixes its own.
        let is_product = |id: &&NodeId| matches!(spec.graph[**id].op, Op::Matmul(..));
        let products = self.nodes.iter().filter(is_product).map(|&id| {
            let (_, rows) = self.split(id, -1);
            lanes(&[rows, self.worked[&id].clone()].concat())
        });
        let Some(order) = products.chain(runs.clone()).find(|own| own.len() == all.len()) else {
            return Err(Refusal::of(spec.name(), "works on tensors whose axes have nothing to do with each other"));
        };
        runs.extend(self.worked.values().map(|atoms| lanes(atoms)));
        for &id in &self.nodes {
            if let Op::Matmul(_, b) = spec.graph[id].op {
                runs.push(lanes(&atoms_of(&self.shapes.of(b)[..self.shapes.of(b).len() - 2])));
            }
        }
        runs.extend(stored.iter().map(|&id| lanes(&self.shapes.atoms(id))));
        let are_one = |pair: &[usize]| {
            let is_absent = |run: &Vec<usize>| !run.contains(&pair[0]) && !run.contains(&pair[1]);
            runs.iter().all(|run| is_absent(run) || run.windows(2).any(|own| own == pair))
        };
        let axes = Vec::from_iter(order.chunk_by(|&a, &b| are_one(&[a, b])));
        if axes.len() > MAX_RANK {
            return Err(Refusal::of(spec.name(), "needs more than the four dimensions that PyPTO's operations take"));
        }
        self.rank = axes.len().max(2);
        for (axis, lanes) in (self.rank - axes.len()..).zip(axes) {
            self.axes.extend(lanes.iter().map(|&lane| (lane, axis)));
        }
        let is_split = |id: &NodeId| !matches!(spec.graph[*id].op, Op::Reduce(..)) && self.worked(*id).len() > 1;
        match self.worked.keys().copied().find(is_split) {
            Some(id) => Err(Refusal::at(id, "works along several axes as if they were one")),
            None => Ok(()),
        }
    }

    fn port(&self, tensor: usize, id: NodeId) -> Result<Port, Refusal> {
        let mut own = Vec::from_iter(self.shapes.atoms(id).into_iter().map(|atom| self.axis(atom)));
        own.dedup();
        let ordered = BTreeSet::from_iter(own.iter().copied());
        let moved = own.iter().zip(ordered).filter(|&(&own, ordered)| own != ordered).map(|(_, axis)| axis);
        let mut extents = self.extents(id);
        let swap = match Vec::from_iter(moved)[..] {
            [] => None,
            [a, b] if self.rank < MAX_RANK || SWAPS_OF_FOUR.contains(&[a, b]) => {
                extents.swap(a, b);
                Some([a, b])
            }
            _ => return Err(Refusal::at(id, "orders axes in a way that one `pypto.transpose` cannot")),
        };
        Ok(Port { tensor, extents, swap, is_looped: false })
    }

    fn load(&self, spec: &Spec, id: NodeId) -> Result<Option<Port>, Refusal> {
        let whole = |tensor, extents, swap| Ok(Some(Port { tensor, extents, swap, is_looped: false }));
        match (spec.graph[id].op, self.in_memory(spec, id)) {
            (op, Some((input, _))) if matches!(op, Op::Input(_)) || self.shapes.recut.contains(&id) => {
                self.port(input, id).map(Some)
            }
            (Op::Matmul(_, b), _) => {
                let refuse = |reason| Err(Refusal::at(id, reason));
                let Some((input, order)) = self.in_memory(spec, b) else {
                    return refuse("multiplies by a right factor that is no input");
                };
                let (batch, matrix) = self.shapes.of(b).split_at(self.shapes.of(b).len() - 2);
                let (batch, mut sides) = (atoms_of(batch), [&matrix[0].atoms[..], &matrix[1].atoms[..]]);
                let swap = (order != self.shapes.atoms(b)).then_some([self.rank - 2, self.rank - 1]);
                if swap.is_some() {
                    sides.reverse();
                }
                let axes = Vec::from_iter(batch.iter().map(|&atom| self.axis(atom)));
                let is_in_order = axes.is_sorted() && axes.last().is_none_or(|axis| axis + 2 < self.rank);
                if order != [&batch, sides[0], sides[1]].concat()
                    || !is_in_order
                    || !self.worked(id).contains(&(self.rank - 1))
                {
                    return refuse("has factors whose axes are not in the order that the Cube takes");
                }
                whole(input, [&self.extents_of(&batch)[..self.rank - 2], &sides.map(sizes_of)].concat(), swap)
            }
            (Op::Gather { axis, source, .. }, _) if self.readings[&id] == Reading::Lookup => {
                let (input, _) = self.in_memory(spec, source).expect("a lookup reads an input");
                let Port { mut extents, swap: None, .. } = self.port(input, id)? else {
                    return Err(Refusal::at(id, "reads an input whose axes are in another order"));
                };
                extents[self.axis(self.worked[&id][0])] = sizes_of(&self.split(source, axis).0);
                whole(input, extents, None)
            }
            _ => Ok(None),
        }
    }

    /// The first axis, if every output has it and its places have nothing to do with each other.
    fn choose_loop(&mut self, spec: &Spec) {
        let Some(&axis) = self.axes.values().min() else { return };
        let is_lookup = |id: &NodeId| self.readings.get(id) == Some(&Reading::Lookup);
        let is_product = |id: &NodeId| matches!(spec.graph[*id].op, Op::Matmul(..));
        let is_worked = self.worked.keys().any(|id| !is_lookup(id) && self.worked(*id).contains(&axis));
        let is_swapped = |port: &Port| port.swap.is_some_and(|swap| swap.contains(&axis));
        let is_fixed = self.loads.iter().any(|(id, port)| match is_product(id) {
            // PyPTO takes no view as a factor of a batched product.
            true => self.rank > 2,
            false => is_swapped(port),
        });
        let is_free = self.stores.iter().all(|(_, port)| !port.extents[axis].is_empty() && !is_swapped(port));
        if is_worked || is_fixed || !is_free {
            return;
        }
        self.looped = Some(axis);
        let whole = BTreeSet::from_iter(
            self.loads.keys().copied().filter(|id| is_product(id) || self.worked(*id).contains(&axis)),
        );
        for (id, port) in &mut self.loads {
            port.is_looped = !whole.contains(id) && !port.extents[axis].is_empty();
        }
        self.stores.iter_mut().for_each(|(_, port)| port.is_looped = true);
    }
}
