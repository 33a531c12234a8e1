//! Adding up what reaches a value by several ways, and over the axes along which it was broadcast.

use cannbot_base::Result;

use super::tape::{Tape, shape_of};
use crate::ir::class::Stretch;
use crate::ir::{Axes, BinaryOp, Combine, NodeId, Op, UnaryOp, View};
use crate::lower::{Claim, Value};

/// A part of a node's gradient: `value`, broadcast to the shape of `space` and then summed to that of the node.
/// Neither step is written until it has to be.
#[derive(Debug, Clone, Copy)]
pub(super) struct Flow {
    pub(super) value: NodeId,
    pub(super) space: NodeId,
    /// Whether the value is known to have the whole shape of `space`.
    pub(super) is_full: bool,
}

/// A value is 0 unless a condition is as `passes` says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Guard {
    condition: NodeId,
    passes: bool,
}

impl Tape<'_> {
    pub(super) fn unguarded(&self, value: NodeId) -> Option<(Guard, NodeId)> {
        let Op::Select(condition, then, otherwise) = self.op(value) else { return None };
        let is_zero = |id| self.graph().literal(id) == Some(0.0);
        let passes = is_zero(otherwise);
        (passes != is_zero(then)).then_some((Guard { condition, passes }, if passes { then } else { otherwise }))
    }

    pub(super) fn guarded(&mut self, guard: Guard, value: NodeId) -> NodeId {
        if self.unguarded(value).is_some_and(|(own, _)| own == guard) {
            return value;
        }
        let zero = self.tracer.graph.integer(0);
        self.choice(guard, value, zero)
    }

    fn choice(&mut self, Guard { condition, passes }: Guard, value: NodeId, other: NodeId) -> NodeId {
        if value == other && self.broadcasts_to(condition, value) {
            return value;
        }
        self.push(if passes { Op::Select(condition, value, other) } else { Op::Select(condition, other, value) })
    }

    /// The inverse of [`Self::choice`].
    fn sides(&self, Guard { condition, passes }: Guard, choice: NodeId) -> Option<(NodeId, NodeId)> {
        match self.op(choice) {
            Op::Select(own, a, b) if own == condition => Some(if passes { (a, b) } else { (b, a) }),
            _ => None,
        }
    }

    /// Flows of one space, as one.
    pub(super) fn joined(&mut self, flows: &[Flow]) -> Flow {
        let mut terms: Vec<NodeId> = Vec::new();
        for flow in flows {
            match (0..terms.len()).find_map(|at| Some((at, self.merged(terms[at], flow.value)?))) {
                Some((at, merged)) => terms[at] = merged,
                None => terms.push(flow.value),
            }
        }
        let value = terms[1..].iter().fold(terms[0], |sum, &term| self.push(Op::Binary(BinaryOp::Add, sum, term)));
        Flow { value, space: flows[0].space, is_full: flows.iter().any(|flow| flow.is_full) }
    }

    fn sum(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.merged(a, b).unwrap_or_else(|| self.push(Op::Binary(BinaryOp::Add, a, b)))
    }

    /// `a + b`, if there is a shorter way to write it.
    fn merged(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        match (self.unguarded(a), self.unguarded(b)) {
            (Some((left, a)), Some((right, b))) if left == right => {
                let sum = self.sum(a, b);
                Some(self.guarded(left, sum))
            }
            (Some((left, a)), Some((right, b))) if left.condition == right.condition => Some(self.choice(left, a, b)),
            (None, Some((guard, b))) if let Some((taken, other)) = self.sides(guard, a) => {
                let sum = self.sum(taken, b);
                Some(self.choice(guard, sum, other))
            }
            (None, Some((guard, b))) if self.op(b) == Op::Unary(UnaryOp::Neg, a) => {
                Some(self.guarded(Guard { passes: !guard.passes, ..guard }, a))
            }
            _ => {
                let [(first, own), (second, other)] = [a, b].map(|term| self.factors(term));
                (own == other && first.is_normal() && second.is_finite()).then(|| {
                    let times = self.tracer.graph.number((first + second) / first);
                    self.push(Op::Binary(BinaryOp::Mul, times, a))
                })
            }
        }
    }

    /// A product as a number and its other factors, sorted. Only so many steps are taken, since factors may be shared.
    fn factors(&self, product: NodeId) -> (f64, Vec<NodeId>) {
        const MAX_STEPS: usize = 16;
        let (mut scale, mut factors, mut pending, mut steps) = (1.0, Vec::new(), vec![product], 0..MAX_STEPS);
        while let Some(id) = pending.pop() {
            let is_open = steps.next().is_some() && self.tracer.name(id).is_none_or(|(claim, _)| claim < Claim::User);
            match (self.op(id), self.graph().literal(id)) {
                (_, Some(number)) => scale *= number,
                (Op::Binary(BinaryOp::Mul, a, b), _) if is_open => pending.extend([a, b]),
                (Op::Unary(UnaryOp::Neg, a), _) if is_open && !self.is_forward(id) => {
                    scale = -scale;
                    pending.push(a);
                }
                _ => factors.push(id),
            }
        }
        factors.sort_unstable();
        (scale, factors)
    }

    /// Along which axes a flow is summed for a node, if that is the same in every call.
    pub(super) fn stretch(&mut self, flow: Flow, node: NodeId) -> Option<Stretch> {
        self.class(node).stretch_to(&self.class(flow.space))
    }

    /// The flow as a tensor of the node's shape.
    pub(super) fn settled(&mut self, flow: Flow, node: NodeId) -> Result<NodeId> {
        let full = match flow.is_full || self.broadcasts_to(flow.space, flow.value) {
            true => flow.value,
            false => self.tensor("broadcast_to", &[Value::Node(flow.value), shape_of(flow.space)], node)?,
        };
        if self.have_one_shape(flow.space, node) {
            return Ok(self.shaped_as(full, node));
        }
        let total = match self.stretch(flow, node) {
            Some(Stretch { axes, added }) => {
                let total = self.push(Op::Reduce(Combine::Sum, axes, full));
                added.map_or(total, |added| self.push(Op::View(View::Squeeze(added), total)))
            }
            None => self.tensor("sum_to_size", &[Value::Node(full), shape_of(node)], node)?,
        };
        Ok(self.shaped_as(total, node))
    }

    /// A value of the node's shape, without the views that only undo one another on the way there.
    pub(super) fn shortened(&mut self, value: NodeId, node: NodeId) -> NodeId {
        let mut bare = value;
        while let Op::View(view, inner) = self.op(bare)
            && view.keeps_order()
            && !matches!(self.op(inner), Op::Reduce(_, Axes::Stretched(_), _))
        {
            bare = inner;
        }
        let class = self.class(bare);
        let short = match (self.op(bare), self.op(value)) {
            _ if bare == value || class == self.class(node) => bare,
            (Op::Reduce(_, axes, _), _) if class.squeezed(axes) == self.class(node) => {
                self.push(Op::View(View::Squeeze(axes), bare))
            }
            (_, Op::View(view @ View::Reshape(_), _)) => self.push(Op::View(view, bare)),
            _ => value,
        };
        self.shaped_as(short, node)
    }
}
