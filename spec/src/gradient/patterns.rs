//! Formulas that people spell out, and whose gradient has a better form than that of their steps.

use super::activity::Activity;
use super::tape::Tape;
use crate::ir::{Axes, BinaryOp, Combine, Kind, NodeId, Op, UnaryOp, View};
use crate::lower::Value::Node;
use crate::lower::{Traced, Value};

/// A way to see a node as a function that has a rule.
pub(super) struct Reading {
    pub(super) call: Traced,
    /// How many of the arguments it is a function of. The others follow from those.
    pub(super) variables: usize,
}

impl Reading {
    pub(super) fn of(call: Traced) -> Self {
        Self { variables: call.arguments.len(), call }
    }

    fn of_first(function: &str, arguments: impl Into<Vec<Value>>) -> Self {
        Self { call: Traced::new(function, arguments), variables: 1 }
    }
}

impl Tape<'_> {
    pub(super) fn pattern(&mut self, id: NodeId, activity: &Activity) -> Option<Reading> {
        (self.normalisation(id, activity))
            .or_else(|| self.length(id))
            .or_else(|| self.softmax(id))
            .or_else(|| self.logistic(id))
            .or_else(|| self.softsign(id, activity))
            .or_else(|| self.picked(id))
    }

    fn unary(&self, id: NodeId, wanted: UnaryOp) -> Option<NodeId> {
        match self.op(id) {
            Op::Unary(function, a) if function == wanted => Some(a),
            _ => None,
        }
    }

    /// The operands, in each order that means the same.
    fn binary(&self, id: NodeId, wanted: BinaryOp) -> Vec<(NodeId, NodeId)> {
        match self.op(id) {
            Op::Binary(function, a, b) if function == wanted && function.commutes() => vec![(a, b), (b, a)],
            Op::Binary(function, a, b) if function == wanted => vec![(a, b)],
            _ => Vec::new(),
        }
    }

    fn is(&self, id: NodeId, value: f64) -> bool {
        self.graph().literal(id) == Some(value)
    }

    fn root_of_square(&self, id: NodeId) -> Option<NodeId> {
        match self.op(id) {
            Op::Binary(BinaryOp::Mul, a, b) if a == b => Some(a),
            Op::Binary(BinaryOp::Pow, a, b) if self.is(b, 2.0) => Some(a),
            _ => None,
        }
    }

    fn reduced(&self, id: NodeId, wanted: Combine) -> Option<(Axes, NodeId)> {
        match self.op(id) {
            Op::Reduce(combine, axes, a) if combine == wanted => Some((axes, a)),
            _ => None,
        }
    }

    fn averaged(&mut self, id: NodeId) -> Option<(Axes, NodeId)> {
        let (total, count) = self.binary(id, BinaryOp::Div).pop()?;
        let (axes, x) = self.reduced(total, Combine::Sum)?;
        let is_count = match (self.op(count), axes) {
            (Op::Size(counted, of), _) => counted == axes && self.have_one_shape(of, x),
            (_, Axes::Listed(axes)) => axes.len() == 1 && self.class(x).has_size(axes[0], count),
            _ => false,
        };
        is_count.then_some((axes, x))
    }

    /// `x * rsqrt(mean(x * x) + eps)`, where `x` may be centred along the same axes.
    fn normalisation(&mut self, id: NodeId, activity: &Activity) -> Option<Reading> {
        let inverted = |(x, factor)| {
            self.binary(factor, BinaryOp::Div).pop().filter(|&(one, _)| self.is(one, 1.0)).map(|(_, root)| (x, root))
        };
        let scaled = self.binary(id, BinaryOp::Mul).into_iter().find_map(inverted);
        let (x, root) = scaled.or_else(|| self.binary(id, BinaryOp::Div).pop())?;
        let spread = self.unary(root, UnaryOp::Sqrt)?;
        let is_constant = |id: NodeId| self.graph()[id].uniform && !activity.is_active(id);
        let shifted = self.binary(spread, BinaryOp::Add).into_iter().find(|&(_, eps)| is_constant(eps));
        let (axes, squares) = self.averaged(shifted.map_or(spread, |(variance, _)| variance))?;
        self.root_of_square(squares).filter(|&squared| squared == x)?;
        let centred =
            self.binary(x, BinaryOp::Sub).pop().filter(|&(raw, mean)| self.averaged(mean) == Some((axes, raw)));
        let (function, x) = centred.map_or(("normed", x), |(raw, _)| ("standardised", raw));
        Some(Reading::of_first(function, [Node(x), self.axes(axes), Node(spread)]))
    }

    /// `sqrt(sum(x * x))`.
    fn length(&mut self, id: NodeId) -> Option<Reading> {
        let total = self.unary(id, UnaryOp::Sqrt)?;
        let (dropped, total) = match self.op(total) {
            Op::View(View::Squeeze(axes), total) => (Some(axes), total),
            _ => (None, total),
        };
        let (axes, squares) = self.reduced(total, Combine::Sum).filter(|own| dropped.is_none_or(|all| all == own.0))?;
        let x = self.root_of_square(squares)?;
        Some(Reading::of_first("length", [Node(x), self.axes(axes), self.truth(dropped.is_none())]))
    }

    /// `exp(z) / sum(exp(z))`. Subtracting the maximum from `z` changes nothing.
    fn softmax(&mut self, id: NodeId) -> Option<Reading> {
        let (grown, total) = self.binary(id, BinaryOp::Div).pop()?;
        let (axes, _) = self.reduced(total, Combine::Sum).filter(|&(_, summed)| summed == grown)?;
        let z = self.unary(grown, UnaryOp::Exp)?;
        let is_shift = |&(x, peak): &(NodeId, NodeId)| self.reduced(peak, Combine::Max) == Some((axes, x));
        let x = self.binary(z, BinaryOp::Sub).pop().filter(is_shift).map_or(z, |(x, _)| x);
        Some(Reading::of_first("softmax", [Node(x), self.axes(axes)]))
    }

    /// `a / (1 + exp(z))`, or `log1p(exp(z))`.
    fn logistic(&self, id: NodeId) -> Option<Reading> {
        if let Some(grown) = self.unary(id, UnaryOp::Log1p) {
            return Some(Reading::of_first("log1p_exp", [Node(self.unary(grown, UnaryOp::Exp)?)]));
        }
        let (a, below) = self.binary(id, BinaryOp::Div).pop()?;
        let (_, grown) = self.binary(below, BinaryOp::Add).into_iter().find(|&(one, _)| self.is(one, 1.0))?;
        Some(Reading::of(Traced::new("logistic", [Node(a), Node(self.unary(grown, UnaryOp::Exp)?)])))
    }

    /// `x / (c + abs(x))`.
    fn softsign(&self, id: NodeId, activity: &Activity) -> Option<Reading> {
        let (x, below) = self.binary(id, BinaryOp::Div).pop()?;
        let fits = |&(c, size): &(NodeId, NodeId)| !activity.is_active(c) && self.unary(size, UnaryOp::Abs) == Some(x);
        let (c, _) = self.binary(below, BinaryOp::Add).into_iter().find(fits)?;
        Some(Reading::of_first("softsign", [x, c, below].map(Node)))
    }

    /// One element of each row, by an index that is wide enough to add the row's length to.
    fn picked(&mut self, id: NodeId) -> Option<Reading> {
        let Op::Gather { axis, source, index } = self.op(id) else { return None };
        let is_wide = |types| {
            let kinds = self.graph().kinds(&self.spec.input_elements(), types);
            matches!(kinds[index.index()], Kind::Integer(dtype) if dtype.bytes() >= size_of::<i32>())
        };
        let is_one_a_row = self.spec.types().into_iter().all(is_wide) && {
            let class = self.class(index);
            class.is_last(Axes::one(axis)) && class.is_one(axis)
        };
        is_one_a_row.then(|| Reading::of_first("picked", [Node(source), Node(index)]))
    }
}
