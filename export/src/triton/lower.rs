//! From a node to the terms of a stage. A value is computed where it is used, and views only change the offsets of
//! loads.

use std::collections::HashMap;

use cannbot_spec::Spec;
use cannbot_spec::ir::{Axes, Graph, NodeId, Op};

use super::partition::{dtype_of, unshaped};
use super::poly::{Poly, Symbol};
use super::shapes::{Obstacle, Shapes};
use super::sizes::{Extent, Size};
use super::stage::{Access, Buffer, Stage, Store, Sweep, Term};
use super::views::Layout;

const MAX_TERMS: usize = 4000;
/// How many sizes the kernels' `spread` takes: a shape's, but the two of a tile.
const SPREAD_AXES: usize = cannbot_base::Shape::MAX_RANK - 2;

pub(super) enum Halt {
    /// An earlier stage must fill this.
    Needs(Buffer),
    Beyond(Obstacle),
}

pub(super) type Lowered<T> = Result<T, Halt>;

pub(super) struct Lowering<'a> {
    spec: &'a Spec,
    graph: &'a Graph,
    shapes: &'a mut Shapes,
    done: &'a [Stage],
    stage: Stage,
    known: HashMap<(NodeId, Vec<Poly>), usize>,
}

impl<'a> Lowering<'a> {
    /// `done` are the stages that run before this one.
    pub(super) fn new(spec: &'a Spec, shapes: &'a mut Shapes, done: &'a [Stage], stage: Stage) -> Self {
        Self { spec, graph: &spec.graph, shapes, done, stage, known: HashMap::new() }
    }

    pub(super) fn store(mut self, buffer: Buffer, root: NodeId, index: &[Poly]) -> Lowered<Stage> {
        let value = self.value(root, index)?;
        let access = self.access(buffer, root, index);
        self.stage.stores.push(Store { access, value });
        // A program on the Cube has two vector cores, which would share one partial.
        let is_mixed = self.stage.has_partials() && self.stage.factors().is_some();
        if is_mixed { Err(Halt::Needs(Buffer::Value(root))) } else { Ok(self.stage) }
    }

    fn access(&mut self, buffer: Buffer, node: NodeId, index: &[Poly]) -> Access {
        Access { buffer, offset: self.shapes.sizes.offset(&self.shapes.nodes[&node], index) }
    }

    fn filled(&self, buffer: Buffer) -> Lowered<Buffer> {
        if self.done.iter().any(|stage| stage.writes(buffer)) { Ok(buffer) } else { Err(Halt::Needs(buffer)) }
    }

    /// The term for a node's element at an index, which has a place for each of its extents.
    fn value(&mut self, node: NodeId, index: &[Poly]) -> Lowered<usize> {
        if let Some(&term) = self.known.get(&(node, index.to_vec())) {
            return Ok(term);
        } else if self.known.len() > MAX_TERMS {
            return Err(Halt::Beyond((node, "makes a kernel of more than 4000 operations")));
        }
        let term = match self.filled(Buffer::Value(node)) {
            Ok(buffer) => {
                let access = self.access(buffer, node, index);
                self.stage.push(Term::Load(access))
            }
            Err(_) => self.computed(node, index)?,
        };
        if let Some(assignment) = self.graph.assignments.iter().find(|own| own.value == node) {
            self.stage.names.entry(term).or_insert_with(|| assignment.name.clone());
        }
        self.known.insert((node, index.to_vec()), term);
        Ok(term)
    }

    fn computed(&mut self, node: NodeId, index: &[Poly]) -> Lowered<usize> {
        let (op, shape) = (self.graph[node].op, self.shapes.nodes[&node].clone());
        let term = match op {
            _ if self.graph[node].uniform => Term::Scalar(node),
            Op::Input(input) => Term::Load(self.access(Buffer::Input(input), node, index)),
            Op::Arange(_) => Term::Position(index[0].clone()),
            Op::View(_, source) => match (self.seen_through(node, index), unshaped(self.graph, source)) {
                (Some(index), _) => return self.value(source, &index),
                (None, source) => return self.flat(source, node, index),
            },
            Op::Reduce(_, Axes::All, _) => self.filled(Buffer::Partials(node)).map(|_| Term::Total(node))?,
            Op::Reduce(_, _, source) => {
                let at = self.shapes.along[&node];
                let sizes = Vec::from_iter(self.shapes.nodes[&source].iter().map(|own| self.shapes.sizes.of(own)));
                if sizes[at].is(1) {
                    return self.value(source, index);
                }
                let axis = self.sweep(&sizes, at, index).ok_or(Halt::Needs(Buffer::Value(node)))?;
                let mut index = index.to_vec();
                index[at] = Symbol::Axis(axis).into();
                Term::Fold(node, self.value(source, &index)?)
            }
            Op::Gather { source, index: places, .. } => {
                let (at, whole) = (self.shapes.along[&node], self.shapes.nodes[&source].clone());
                let picked = Term::Picked(self.operand(places, &shape, index)?, self.shapes.sizes.of(&whole[at]));
                let mut index = self.aligned(&shape, index, &whole);
                index[at] = Symbol::Term(self.stage.push(picked)).into();
                return self.value(source, &index);
            }
            Op::Matmul(..) => self.product(node, &shape, index)?,
            _ => {
                let operands = op.sources().into_iter().map(|operand| self.operand(operand, &shape, index));
                Term::Apply(node, operands.collect::<Lowered<_>>()?)
            }
        };
        Ok(self.stage.push(term))
    }

    fn operand(&mut self, operand: NodeId, shape: &[Extent], index: &[Poly]) -> Lowered<usize> {
        let index = self.aligned(shape, index, &self.shapes.nodes[&operand].clone());
        self.value(operand, &index)
    }

    /// The index in what a view is of, unless only the order of the elements is kept.
    fn seen_through(&mut self, view: NodeId, index: &[Poly]) -> Option<Vec<Poly>> {
        match &self.shapes.layouts[&view] {
            Layout::Picks(picks) => Some(picks.iter().map(|pick| pick.place(index)).collect()),
            Layout::Flat => None,
            Layout::Broadcast => {
                let [shape, source] = [view, self.graph[view].op.sources()[0]].map(|id| self.shapes.nodes[&id].clone());
                Some(self.aligned(&shape, index, &source))
            }
        }
    }

    /// The element of `source` that has the same offset as this one of `view`.
    fn flat(&mut self, source: NodeId, view: NodeId, index: &[Poly]) -> Lowered<usize> {
        let offset = self.shapes.sizes.offset(&self.shapes.nodes[&view], index);
        let [from, to] = [view, source].map(|node| {
            let sizes = self.shapes.nodes[&node].iter().map(|extent| self.shapes.sizes.of(extent));
            Vec::from_iter(sizes.enumerate().filter(|(_, size)| !size.is(1)))
        });
        let mut own = vec![Poly::default(); self.shapes.nodes[&source].len()];
        match (self.graph[source].op, &to[..]) {
            (Op::Input(input), _) => {
                return Ok(self.stage.push(Term::Load(Access { buffer: Buffer::Input(input), offset })));
            }
            (_, [(at, _)]) => own[*at] = offset,
            _ if to.is_empty() || from.iter().map(|(_, size)| size).eq(to.iter().map(|(_, size)| size)) => {
                from.iter().zip(&to).for_each(|((from, _), (to, _))| own[*to] = index[*from].clone());
            }
            _ => {
                let buffer = self.filled(Buffer::Value(source))?;
                return Ok(self.stage.push(Term::Load(Access { buffer, offset })));
            }
        }
        self.value(source, &own)
    }

    /// The index in an operand that is broadcast to a shape.
    fn aligned(&mut self, shape: &[Extent], index: &[Poly], operand: &[Extent]) -> Vec<Poly> {
        let is_paired = operand.len() <= shape.len() && self.shapes.paired(shape, operand).is_some();
        let (front, back) =
            operand.split_at(if is_paired { 0 } else { (operand.len() + 1).saturating_sub(shape.len()) });
        let mut places = self.spread(&shape.first().cloned().unwrap_or_else(Extent::one), index.first(), front);
        for (own, (extent, place)) in back.iter().zip(shape.iter().zip(index).skip(shape.len() - back.len())) {
            let [own, size] = [own, extent].map(|extent| self.shapes.sizes.of(extent));
            places.push(if own == size { place.clone() } else { place * &self.shapes.sizes.step(own) });
        }
        places
    }

    /// The places along an operand's first extents, from the place along the run of a joint shape.
    fn spread(&mut self, joint: &Extent, place: Option<&Poly>, extents: &[Extent]) -> Vec<Poly> {
        let sizes = Vec::from_iter(extents.iter().map(|extent| self.shapes.sizes.of(extent)));
        let moving = sizes.iter().filter(|size| !size.is(1)).count();
        let Some((run, place)) = joint.run().zip(place.cloned()).filter(|_| moving > 0) else {
            return vec![Poly::default(); extents.len()];
        };
        let axes = (run.tail + 1..=cannbot_base::Shape::MAX_RANK).map(|axis| Size::Of(run.of, -axis.cast_signed()));
        let mut joint_sizes = Vec::from_iter(axes.map(|size| self.shapes.sizes.add(size)));
        joint_sizes.resize(SPREAD_AXES, 1.into());
        let steps = self.shapes.sizes.add(Size::Steps(extents.to_vec()));
        let place = Poly::from(Symbol::Term(self.stage.push(Term::Spread { place, steps, sizes: joint_sizes })));
        let digit = |(at, size): (usize, &Poly)| match size.is(1) {
            true => Poly::default(),
            false if moving == 1 => place.clone(),
            false => {
                let (place, pitch) = (place.clone(), sizes[at + 1..].iter().cloned().product());
                Symbol::Term(self.stage.push(Term::Digit { place, pitch, size: size.clone() })).into()
            }
        };
        sizes.iter().enumerate().map(digit).collect()
    }

    /// The stage's axes along which an index stays the same. `None` if a kernel computes or loads a part of it.
    fn idle_axes(&self, index: &[Poly]) -> Option<Vec<usize>> {
        let is_computed = index.iter().flat_map(Poly::symbols).any(|symbol| matches!(symbol, Symbol::Term(_)));
        let used = self.stage.axes_of(index);
        (!is_computed).then(|| (0..self.stage.axes.len()).filter(|axis| !used.contains(axis)).collect())
    }

    /// The axis along which this stage can reduce one of these extents, with no element reduced twice.
    fn sweep(&mut self, sizes: &[Poly], at: usize, index: &[Poly]) -> Option<usize> {
        let axis = match (&self.idle_axes(index).filter(|_| self.stage.factors().is_none())?[..], self.stage.sweep) {
            ([], None) => {
                self.stage.axes.push(sizes[at].clone());
                self.stage.axes.len() - 1
            }
            (&[axis], sweep) if self.stage.axes[axis] == sizes[at] && sweep.is_none_or(|own| own.axis == axis) => axis,
            _ => return None,
        };
        self.stage.sweep.get_or_insert(Sweep { axis, is_innermost: sizes[at + 1..].iter().all(|size| size.is(1)) });
        Some(axis)
    }

    fn product(&mut self, node: NodeId, shape: &[Extent], index: &[Poly]) -> Lowered<Term> {
        if self.spec.types().into_iter().any(|types| self.spec.cube_dtype(node, types).is_none()) {
            return Err(Halt::Beyond((node, "multiplies matrices of other integers than int8")));
        }
        let is_other = |term: &Term| matches!(term, Term::Product { node: other, .. } if *other != node);
        let is_free = self.stage.sweep.is_none() && !self.stage.terms.iter().any(is_other);
        if !is_free || self.idle_axes(index).is_none_or(|idle| !idle.is_empty()) {
            return Err(Halt::Needs(Buffer::Value(node)));
        }
        let (batch, mut depth) = (shape.len() - 2, Poly::default());
        let mut factor = |side: usize| {
            let source = self.graph[node].op.sources()[side];
            let own = self.shapes.nodes[&source].clone();
            let mut places = self.aligned(&shape[..batch], &index[..batch], &own[..own.len() - 2]);
            places.push(index[batch + side].clone());
            places.insert(own.len() - 1 - side, Symbol::Depth.into());
            depth = self.shapes.sizes.of(&own[own.len() - 1 - side]);
            let (spec, copy) = (self.spec, Buffer::Factor(node, side));
            let is_ready = |access: &Access| {
                spec.types()
                    .into_iter()
                    .all(|types| dtype_of(spec, access.buffer, types) == dtype_of(spec, copy, types))
            };
            match self.stored(source, &places).filter(is_ready) {
                Some(access) => Ok(access),
                None => self.filled(copy).map(|copy| self.access(copy, source, &places)),
            }
        };
        let factors = [factor(0)?, factor(1)?];
        match self.stage.factors().is_some_and(|first| *first != factors) {
            true => Err(Halt::Needs(Buffer::Value(node))),
            false => Ok(Term::Product { node, factors, depth }),
        }
    }

    /// Where an element lies, if it is an input's.
    fn stored(&mut self, node: NodeId, index: &[Poly]) -> Option<Access> {
        match (self.graph[unshaped(self.graph, node)].op, self.graph[node].op) {
            (Op::Input(input), _) => Some(self.access(Buffer::Input(input), node, index)),
            (_, Op::View(_, source)) => self.seen_through(node, index).and_then(|index| self.stored(source, &index)),
            _ => None,
        }
    }
}
