//! The shape of every node, for all calls at once.
//!
//! Axes of unknown number stay one [`Run`] until a formula names one of them. That axis is then peeled off the run, and
//! the inference starts again, so that all shapes spell the run alike.

use std::collections::BTreeMap;

use cannbot_spec::ir::{Axes, Axis, Combine, Graph, NodeId, Op, UnaryOp};
use cannbot_spec::{Dim, Spec};

use super::poly::Poly;
use super::sizes::{Demand, Extent, Run, Shape, Size, Sizes, Whole};
use super::views::Layout;

const MAX_RANK: usize = cannbot_base::Shape::MAX_RANK;
const MAX_SIZE_TERMS: usize = 16;

/// Why a node is beyond this route. It goes on from "it".
pub(super) type Obstacle = (NodeId, &'static str);

/// How many axes of a [`Whole`] stand apart from its run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Peel {
    pub(super) lead: usize,
    /// The last axes, which every call must have.
    pub(super) assured: usize,
    /// Those with the padded ones before them.
    tail: usize,
    /// There are no others.
    pub(super) is_exact: bool,
}

pub(super) enum Halt {
    /// A peel has changed.
    Again,
    Beyond(&'static str),
}

pub(super) type Inferred<T> = Result<T, Halt>;

#[derive(Debug, Clone, Default)]
pub(super) struct Shapes {
    pub(super) sizes: Sizes,
    pub(super) peels: BTreeMap<Whole, Peel>,
    /// What each joint shape is broadcast from.
    pub(super) joints: BTreeMap<NodeId, Vec<Shape>>,
    pub(super) inputs: Vec<Shape>,
    pub(super) nodes: BTreeMap<NodeId, Shape>,
    pub(super) layouts: BTreeMap<NodeId, Layout>,
    /// The extent that a reduction or a gather goes along.
    pub(super) along: BTreeMap<NodeId, usize>,
    /// The uniform nodes that are sizes, or made of them.
    pub(super) wholes: BTreeMap<NodeId, Poly>,
}

impl Shapes {
    pub(super) fn of(spec: &Spec) -> Result<Self, Obstacle> {
        let mut shapes = Self::default();
        loop {
            match shapes.infer(spec) {
                Ok(()) => return Ok(shapes),
                Err((_, Halt::Again)) => shapes = Self { peels: shapes.peels, ..Self::default() },
                Err((node, Halt::Beyond(reason))) => return Err((node, reason)),
            }
        }
    }

    fn infer(&mut self, spec: &Spec) -> Result<(), (NodeId, Halt)> {
        // A type's expression can need a size that is read off that very input, so they are first taken as they come.
        for is_spelled in [false, true] {
            let inputs = (0..spec.inputs.len()).map(|index| self.input(spec, index, is_spelled));
            self.inputs = inputs.collect::<Inferred<_>>().map_err(|halt| (spec.graph.outputs[0], halt))?;
        }
        self.walk(&spec.graph)
    }

    fn walk(&mut self, graph: &Graph) -> Result<(), (NodeId, Halt)> {
        self.wholes.clear();
        self.nodes.clear();
        for (id, node) in graph.live_nodes() {
            let shape = match node.uniform {
                true => self.uniform(id, node.op).map(|()| Shape::new()),
                false => self.tensor(id, node.op),
            };
            self.nodes.insert(id, shape.map_err(|halt| (id, halt))?);
        }
        Ok(())
    }

    fn input(&mut self, spec: &Spec, index: usize, is_spelled: bool) -> Inferred<Shape> {
        let Some(pattern) = &spec.inputs[index].pattern else { return Ok(self.peeled(Whole::Input(index))) };
        let mut shape = Shape::new();
        for (entry, dim) in pattern.0.iter().enumerate() {
            let named = spec.dims.iter().position(|name| matches!(dim, Dim::Name(own) if own == name));
            let size = match (dim, named) {
                (Dim::Rest, _) => {
                    shape.extend(self.peeled(Whole::Rest));
                    continue;
                }
                (_, Some(named)) => self.sizes.add(Size::Named(named)),
                _ if !is_spelled => self.sizes.add(Size::Of(Whole::Input(index), pattern.axis(entry))),
                _ => {
                    let mut graph = Graph::default();
                    let node = spec.dimension(&mut graph, dim).ok_or(Halt::Beyond(UNSPELLED))?;
                    graph.outputs.push(node);
                    self.walk(&graph).map_err(|(_, halt)| halt)?;
                    self.whole(node)?
                }
            };
            shape.push(Extent::Axis(size));
        }
        Ok(shape)
    }

    fn peeled(&mut self, of: Whole) -> Shape {
        let Peel { lead, assured, tail, is_exact } = self.peels.get(&of).copied().unwrap_or_default();
        let tail = if is_exact { assured } else { tail.max(assured) };
        let mut axis = |axis: isize| {
            let size = self.sizes.add(Size::Of(of, axis));
            if axis < -assured.cast_signed() { Extent::Padded(size) } else { Extent::Axis(size) }
        };
        let mut shape = Shape::from_iter((0..lead.cast_signed()).map(&mut axis));
        shape.extend((!is_exact).then_some(Extent::Run(Run { of, lead, tail })));
        shape.extend((-tail.cast_signed()..0).map(axis));
        shape
    }

    pub(super) fn whole(&self, node: NodeId) -> Inferred<Poly> {
        self.wholes.get(&node).cloned().ok_or(Halt::Beyond(UNSPELLED))
    }

    fn uniform(&mut self, id: NodeId, op: Op) -> Inferred<()> {
        let whole = match op {
            Op::Integer(value) => Some(value.into()),
            Op::Dim(index) => Some(self.sizes.add(Size::Named(index))),
            Op::Size(axes, of) => {
                let shape = self.nodes[&of].clone();
                let counted = Vec::from_iter(self.located(&shape, axes)?.into_iter().map(|at| shape[at].clone()));
                Some(self.sizes.elements(&counted))
            }
            Op::Unary(UnaryOp::Neg, a) => self.wholes.get(&a).map(|a| &Poly::default() - a),
            Op::Binary(function, a, b) => {
                self.wholes.get(&a).zip(self.wholes.get(&b)).and_then(|(a, b)| self.sizes.binary(function, a, b))
            }
            _ => None,
        };
        self.wholes.extend(whole.filter(|size| size.terms().count() <= MAX_SIZE_TERMS).map(|size| (id, size)));
        Ok(())
    }

    fn tensor(&mut self, id: NodeId, op: Op) -> Inferred<Shape> {
        let mut operands = Vec::from_iter(op.sources().iter().map(|source| self.nodes[source].clone()));
        match op {
            Op::Input(index) => Ok(self.inputs[index].clone()),
            Op::Arange(count) => Ok(vec![Extent::Axis(self.sizes.at_least_zero(&self.whole(count)?))]),
            Op::View(view, _) => self.viewed(id, view, operands.remove(0)),
            Op::Reduce(combine, axes, _) => {
                let mut shape = operands.remove(0);
                let reduced = self.located(&shape, axes)?;
                for &at in &reduced {
                    if matches!(combine, Combine::Max | Combine::Min) {
                        let (length, otherwise) = (self.sizes.of(&shape[at]), "an empty axis has no extreme");
                        self.sizes.demand(Demand::Filled { length, wanted: 1.into(), otherwise });
                    }
                    shape[at] = shape[at].shrunk();
                }
                self.along.extend(reduced.first().filter(|_| axes != Axes::All).map(|&at| (id, at)));
                Ok(shape)
            }
            Op::Gather { axis, .. } => {
                let at = self.locate(&operands[0], axis)?;
                let length = self.sizes.of(&std::mem::replace(&mut operands[0][at], Extent::one()));
                let shape = self.paired(&operands[0], &operands[1]).filter(|_| operands[0].len() == operands[1].len());
                let shape = shape.ok_or(Halt::Beyond(UNPAIRED))?;
                let (wanted, otherwise) = (self.sizes.elements(&shape), "nothing can be taken from an empty axis");
                self.sizes.demand(Demand::Filled { length, wanted, otherwise });
                self.along.insert(id, at);
                Ok(shape)
            }
            Op::Matmul(..) => {
                let mut matrices = Vec::new();
                for operand in &mut operands {
                    let at = self.locate(operand, -2)?;
                    matrices.extend(operand.split_off(at));
                }
                let [columns, rows] = [1, 2].map(|at| self.sizes.of(&matrices[at]));
                self.sizes.demand(Demand::Equal(columns, rows, "the inner sizes of a matrix product differ"));
                Ok([self.broadcast(id, operands)?, vec![matrices[0].clone(), matrices[3].clone()]].concat())
            }
            _ => self.broadcast(id, operands),
        }
    }

    pub(super) fn broadcast(&mut self, id: NodeId, operands: Vec<Shape>) -> Inferred<Shape> {
        if let Some(shape) = operands.iter().try_fold(Shape::new(), |shape, operand| self.paired(&shape, operand)) {
            return Ok(shape);
        }
        let earlier = self.joints.clone();
        let holds_all = |(joint, parts): &(NodeId, Vec<Shape>)| {
            let own = self.peeled(Whole::Joint(*joint));
            let is_part = |shape: &Shape| shape.is_empty() || *shape == own || parts.contains(shape);
            operands.contains(&own) && operands.iter().all(is_part)
        };
        let joint = earlier.into_iter().find(holds_all).map_or(id, |(joint, _)| joint);
        // Two axes make a tile, and the others are found with scalar arithmetic.
        let peel = self.peels.entry(Whole::Joint(joint)).or_default();
        peel.tail = peel.tail.max(2);
        if peel.lead > 0 || peel.is_exact {
            return Err(Halt::Beyond(UNPAIRED));
        }
        let shape = self.peeled(Whole::Joint(joint));
        for operand in &operands {
            let Some((at, run)) = last_run(operand) else { continue };
            let lacking = (shape.len() + at).saturating_sub(operand.len());
            if lacking > 0 {
                return Err(self.peel(run, at == 0, |peel| peel.tail = run.tail + lacking));
            }
        }
        self.joints.entry(joint).or_insert_with(|| operands.into_iter().filter(|own| !own.is_empty()).collect());
        Ok(shape)
    }

    /// What two shapes broadcast to, if it is known which axes meet.
    pub(super) fn paired(&mut self, a: &[Extent], b: &[Extent]) -> Option<Shape> {
        let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
        let (front, back) = long.split_at(long.len() - short.len());
        let pair = |pair| match pair {
            (Extent::Axis(a), Extent::Axis(b)) => Some(Extent::Axis(self.sizes.broadcast(&a, &b))),
            (Extent::Padded(a), Extent::Padded(b)) => Some(Extent::Padded(self.sizes.broadcast(&a, &b))),
            (a @ Extent::Run(_), b) | (b, a) if a.run().is_some() && a.run() == b.run() => Some(a),
            _ => None,
        };
        let back: Option<Shape> = back.iter().cloned().zip(short.iter().cloned()).map(pair).collect();
        Some([front, &back?].concat())
    }

    /// The places of some axes among a shape's extents.
    pub(super) fn located(&mut self, shape: &[Extent], axes: Axes) -> Inferred<Vec<usize>> {
        match axes {
            Axes::Listed(axes) => axes.into_iter().map(|axis| self.locate(shape, axis)).collect(),
            _ if axes == Axes::All => Ok((0..shape.len()).collect()),
            _ => Err(Halt::Beyond("sums along axes that are known only in a call")),
        }
    }

    pub(super) fn locate(&mut self, shape: &[Extent], axis: Axis) -> Inferred<usize> {
        match usize::try_from(axis) {
            Ok(axis) => self.after(shape, axis + 1).map(|gap| gap - 1),
            Err(_) => self.before(shape, axis.unsigned_abs().into()),
        }
    }

    /// The place behind a shape's first axes.
    pub(super) fn after(&mut self, shape: &[Extent], count: usize) -> Inferred<usize> {
        let plain = shape.iter().take_while(|extent| matches!(extent, Extent::Axis(_))).count();
        match shape.get(plain).and_then(Extent::run) {
            _ if count <= plain => Ok(count),
            Some(run) => Err(self.peel(run, plain + 1 == shape.len(), |peel| peel.lead += count - plain)),
            None => Err(Halt::Beyond(UNPLACED)),
        }
    }

    /// The place in front of a shape's last axes.
    pub(super) fn before(&mut self, shape: &[Extent], count: usize) -> Inferred<usize> {
        let plain = shape.iter().rev().take_while(|extent| matches!(extent, Extent::Axis(_))).count();
        match last_run(shape) {
            _ if count <= plain => Ok(shape.len() - count),
            Some((at, run)) => Err(self.peel(run, at == 0, |peel| peel.assured += count - plain)),
            None => Err(Halt::Beyond(UNPLACED)),
        }
    }

    /// `is_sound` if the axes that are wanted can only be the run's, whatever its rank.
    pub(super) fn peel(&mut self, run: Run, is_sound: bool, change: impl FnOnce(&mut Peel)) -> Halt {
        let peel = self.peels.entry(run.of).or_default();
        change(peel);
        let tail = peel.tail.max(peel.assured);
        let is_one_sided = peel.is_exact || peel.lead == 0 || tail == 0;
        if is_sound && is_one_sided && peel.lead + tail <= MAX_RANK { Halt::Again } else { Halt::Beyond(UNPLACED) }
    }
}

pub(super) fn last_run(shape: &[Extent]) -> Option<(usize, Run)> {
    shape.iter().enumerate().rev().find_map(|(at, extent)| Some((at, extent.run()?)))
}

const UNSPELLED: &str = "needs a size that is not made of + - * // % min and max";
const UNPAIRED: &str = "pairs axes in a way that depends on the ranks; name the dimensions in the inputs' types";
const UNPLACED: &str = "takes an axis whose place depends on the rank; name the dimensions in the inputs' types";
