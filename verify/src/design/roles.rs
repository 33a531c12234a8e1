//! What the formula does with each input, which decides the values that are worth drawing for it.

use std::ops::Range;

use cannbot_base::{DType, Result};
use cannbot_spec::ir::resolve::position;
use cannbot_spec::ir::{Axis, BinaryOp, Combine, Graph, Kind, NodeId, Op, Resolved, UnaryOp};
use cannbot_spec::{Binding, Spec};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Role {
    /// The shortest axis that it indexes.
    pub(crate) indexes: Option<u64>,
    /// Whether a `where` stands between it and that index, as for a label that is ignored.
    pub(crate) is_guarded: bool,
    pub(crate) divides_integers: bool,
    /// The most of its elements that are multiplied together.
    pub(crate) factors: u64,
    /// Whether it is part of a factor of a matrix product or a convolution.
    pub(crate) is_multiplied: bool,
    /// Whether it is a term of something whose maximum is taken, as a mask is of attention's scores.
    pub(crate) is_ranked: bool,
    /// The most terms of a sum that it gives the weights of; 0 if the other factor is a set of shares.
    pub(crate) weighs: u64,
}

impl Role {
    /// Weights shrink with the root of their number, as a model's do. Sums then stay where activations are not flat.
    pub(crate) fn halvings(self) -> i32 {
        self.weighs.checked_ilog2().map_or(0, |bits| bits as i32 / 2)
    }

    /// A factor with -inf all over gives nothing but NaN.
    pub(crate) fn can_mask(self) -> bool {
        self.is_ranked && !self.is_multiplied
    }

    fn join(&mut self, other: Self) {
        self.indexes = self.indexes.into_iter().chain(other.indexes).min();
        self.is_guarded |= other.is_guarded;
        self.divides_integers |= other.divides_integers;
        self.factors = self.factors.max(other.factors);
        self.is_multiplied |= other.is_multiplied;
        self.is_ranked |= other.is_ranked;
        self.weighs = self.weighs.max(other.weighs);
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Roles {
    pub(crate) inputs: Vec<Role>,
    /// The most elements that are combined into one; 0 if the formula combines none.
    pub(crate) line: u64,
    /// Whether it sums or multiplies many integers, whose partial results must fit 32 bits in any order.
    pub(crate) totals_integers: bool,
    /// Whether it looks for the least of some real numbers, and never for the greatest.
    pub(crate) seeks_least: bool,
    /// The formula's constants and attributes, where its branches are likely to change.
    pub(crate) landmarks: Vec<f64>,
}

impl Roles {
    pub(crate) fn new(spec: &Spec, binding: &Binding) -> Self {
        let (graph, resolved, kinds) = (&spec.graph, spec.resolved(binding), spec.kinds(binding.types));
        let mut roles = Self { inputs: vec![Role::default(); spec.inputs.len()], ..Self::default() };
        let (mut by_node, mut extremes) = (vec![Role::default(); graph.len()], Vec::new());
        let live: Vec<_> = graph.computed_nodes().collect();
        for &(id, node) in live.iter().rev() {
            let (own, kind) = (by_node[id.index()], kinds[id.index()]);
            let mut give = |to: NodeId, role: Role| by_node[to.index()].join(role);
            match node.op {
                Op::Input(input) => roles.inputs[input] = own,
                Op::View(_, a) | Op::Cast(_, a) => give(a, own),
                Op::Unary(UnaryOp::Abs | UnaryOp::Neg, a) => give(a, Role { indexes: None, ..own }),
                Op::Concat(_, a, b) => [a, b].into_iter().for_each(|part| give(part, own)),
                Op::Select(_, a, b) => [a, b].into_iter().for_each(|side| give(side, Role { is_guarded: true, ..own })),
                Op::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, _, b) if kind.is_integer() => {
                    give(b, Role { divides_integers: true, ..Role::default() });
                }
                Op::Gather { axis, source, index } | Op::Scatter { axis, target: source, index, .. } => {
                    give(source, own);
                    give(index, Role { indexes: Some(length(&resolved, source, axis)), ..Role::default() });
                }
                Op::Matmul(a, b) | Op::Conv { x: a, weight: b, .. } => {
                    let (depth, factor) =
                        (resolved.depth(id, node.op), Role { is_multiplied: true, ..Role::default() });
                    roles.line = roles.line.max(depth.max(1));
                    give(a, factor);
                    give(b, Role { weighs: if holds_shares(graph, a) { 0 } else { depth }, ..factor });
                }
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b) => {
                    let passed = Role { is_multiplied: own.is_multiplied, is_ranked: own.is_ranked, ..Role::default() };
                    [a, b].into_iter().for_each(|part| give(part, passed));
                }
                Op::Reduce(Combine::Max, _, a) => give(a, Role { is_ranked: true, ..Role::default() }),
                _ => {}
            }
            if let Some((combine, operand, count)) = combining(&resolved, id, node.op) {
                roles.line = roles.line.max(count.max(1));
                roles.totals_integers |=
                    kind == Kind::Integer(DType::Int64) && matches!(combine, Combine::Sum | Combine::Product);
                extremes.extend((kind == Kind::Real).then_some(combine));
                if combine == Combine::Product {
                    give(operand, Role { factors: count, ..Role::default() });
                }
            }
        }
        roles.seeks_least = extremes.contains(&Combine::Min) && !extremes.contains(&Combine::Max);
        roles.landmarks =
            live.iter().map(|(id, _)| resolved.scalars[id.index()]).filter(|value| value.is_normal()).collect();
        roles
    }

    /// The spec's range for an input, or else all that the index which it feeds may be.
    pub(crate) fn range(&self, spec: &Spec, binding: &Binding, input: usize) -> Result<Option<Range<f64>>> {
        let inferred =
            self.inputs[input].indexes.filter(|&length| length > 0).map(|length| -(length as f64)..length as f64);
        Ok(spec.range(&spec.inputs[input], binding)?.or(inferred))
    }
}

/// Whether a factor is divided by a tensor, as a softmax is by its sum.
fn holds_shares(graph: &Graph, id: NodeId) -> bool {
    match graph[id].op {
        Op::View(_, a) | Op::Cast(_, a) => holds_shares(graph, a),
        op => matches!(op, Op::Binary(BinaryOp::Div, _, divisor) if !graph[divisor].uniform),
    }
}

fn length(resolved: &Resolved, id: NodeId, axis: Axis) -> u64 {
    position(axis, resolved.dims(id).len()).map_or(0, |at| resolved.dims(id)[at])
}

/// How an operation combines elements, whose, and how many at most.
fn combining(resolved: &Resolved, id: NodeId, op: Op) -> Option<(Combine, NodeId, u64)> {
    let elements = |id: NodeId| resolved.shapes[id.index()].elements();
    match op {
        Op::Reduce(combine, _, a) => Some((combine, a, elements(a) / elements(id).max(1))),
        Op::Scan(combine, axis, a) => Some((combine, a, length(resolved, a, axis))),
        Op::Window(window, a) => {
            Some((window.combine, a, window.slides.iter().map(|own| u64::from(own.size)).product()))
        }
        Op::Scatter { combine: Some(combine), axis, updates, .. } => {
            Some((combine, updates, length(resolved, updates, axis)))
        }
        _ => None,
    }
}
