//! The graph that grows while a gradient is derived, with what is known of its nodes.

use cannbot_base::{Error, Result};

use crate::Spec;
use crate::ir::class::{Class, Classes, ConvResults};
use crate::ir::{Axes, Axis, BinaryOp, Graph, Kind, NodeId, Op, View};
use crate::lower::{Claim, Traced, Tracer, Value};
use crate::syntax::Mistake;

pub(super) struct Tape<'a> {
    pub(super) spec: &'a Spec,
    pub(super) tracer: Tracer<'a>,
    /// The forward formula's nodes, in order.
    pub(super) forward: Vec<NodeId>,
    /// Those that it needs. Any other may misfit in a call that the operator takes.
    live: Vec<NodeId>,
    classes: Classes,
}

impl<'a> Tape<'a> {
    pub(super) fn new(spec: &'a Spec) -> Result<Self> {
        let mut tracer = Tracer::new(spec).map_err(|mistake| mistake.error)?;
        let forward = tracer.graph.nodes().map(|(id, _)| id).collect();
        let live = tracer.graph.live_nodes().map(|(id, _)| id).collect();
        let classes = Classes::empty(spec, &mut tracer.graph, ConvResults::AsInPyTorch);
        let mut tape = Self { spec, tracer, forward, live, classes };
        for id in tape.forward.clone() {
            tape.pair_slices(id)?;
            tape.classes.extend(&tape.tracer.graph, id.index() + 1);
            if let Some(class) = tape.better_class(id) {
                tape.classes.assume(id, class);
            }
        }
        Ok(tape)
    }

    /// `x[:n]` and `x[n:]` are a split, whose gradient is one concatenation.
    fn pair_slices(&mut self, id: NodeId) -> Result<()> {
        let Op::View(View::Slice { axis, start: None, stop: Some(seam), step: 1 }, x) = self.op(id) else {
            return Ok(());
        };
        let rest = Op::View(View::Slice { axis, start: Some(seam), stop: None, step: 1 }, x);
        if self.live.iter().any(|&other| self.op(other) == rest) {
            let arguments = [Value::Node(x), Value::List(vec![Value::Node(seam)]), self.integer(axis)];
            self.call("split", &arguments, id)?;
        }
        Ok(())
    }

    /// What the operation alone does not tell of a shape. Each saves the gradient a `sum_to_size` that sums nothing.
    fn better_class(&mut self, id: NodeId) -> Option<Class> {
        match self.op(id) {
            Op::Concat(axis, a, b) => self.class_of_rejoined(axis, [a, b]),
            Op::Conv { conv, weight, groups, .. } if conv.transposed => {
                let each = self.classes[weight].size(1)?;
                let is_whole = self.op(groups) == Op::Integer(1);
                let channels = if is_whole { each } else { self.push(Op::Binary(BinaryOp::Mul, each, groups)) };
                self.classes[id].with_size(1, channels)
            }
            _ => self.class_of_equal_piece(id),
        }
    }

    /// Two parts with the shapes of a tensor's two pieces, in either order, have its shape together.
    fn class_of_rejoined(&self, axis: Axis, parts: [NodeId; 2]) -> Option<Class> {
        let (known, [a, b]) = (parts[0].max(parts[1]), parts.map(|part| &self.classes[part]));
        self.live.iter().filter_map(|&id| self.tracer.cut(id)).find_map(|Traced { arguments, pieces, .. }| {
            let (&[Value::Node(whole), _, Value::Node(along)], &[first, second]) = (&arguments[..], &pieces[..]) else {
                return None;
            };
            let [first, second] =
                (first.max(second) <= known).then(|| [first, second].map(|own| &self.classes[own]))?;
            let (whole, along) = (&self.classes[whole], self.graph().literal(along)? as Axis);
            let is_one_axis = along == axis || [along, axis].iter().all(|&own| whole.is_last(Axes::one(own)));
            (is_one_axis && [[a, b], [b, a]].contains(&[first, second])).then(|| whole.clone())
        })
    }

    fn class_of_equal_piece(&mut self, id: NodeId) -> Option<Class> {
        let Traced { function, arguments, pieces } = self.tracer.cut(id)?;
        let [Value::Node(whole), Value::Node(count), Value::Node(axis)] = arguments[..] else { return None };
        let first = *pieces.iter().min().filter(|_| function == "split")?;
        let (whole, axis) = (&self.classes[whole], self.graph().literal(axis)? as Axis);
        match whole.size(axis) {
            Some(size) => whole.with_size(axis, self.tracer.graph.push(Op::Binary(BinaryOp::FloorDiv, size, count))),
            None => Some(self.classes[first].clone()),
        }
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.tracer.graph
    }

    pub(super) fn op(&self, id: NodeId) -> Op {
        self.graph()[id].op
    }

    pub(super) fn push(&mut self, op: Op) -> NodeId {
        self.tracer.graph.push(op)
    }

    pub(super) fn is_forward(&self, id: NodeId) -> bool {
        id.index() < self.forward.len()
    }

    /// Whether a node is real is the same for every meaning that `T` and `U` have left.
    pub(super) fn kinds(&self) -> Vec<Kind> {
        self.graph().kinds(&self.spec.input_elements(), self.spec.types()[0])
    }

    pub(super) fn class(&mut self, id: NodeId) -> Class {
        self.classes.extend(&self.tracer.graph, id.index() + 1);
        self.classes[id].clone()
    }

    pub(super) fn have_one_shape(&mut self, a: NodeId, b: NodeId) -> bool {
        self.classes.extend(&self.tracer.graph, a.max(b).index() + 1);
        self.classes[a] == self.classes[b]
    }

    /// The node that takes least to write of those before `reader` that have this one's shape: one that is given, or
    /// else the first of the forward formula.
    pub(super) fn plainest_of_shape(&mut self, node: NodeId, reader: NodeId) -> NodeId {
        let is_given = |id: &NodeId| matches!(self.tracer.name(*id), Some((Claim::Given, _)));
        let given = [node].into_iter().chain(self.graph().nodes().map(|(id, _)| id)).filter(is_given);
        let is_tensor = |&id: &NodeId| id < reader && !self.graph()[id].uniform && !self.op(id).is_condition();
        let candidates = Vec::from_iter(given.chain(self.live.iter().copied()).filter(is_tensor));
        candidates.into_iter().find(|&own| self.have_one_shape(own, node)).unwrap_or(node)
    }

    /// Whether `a` is sure to broadcast to the shape of `b`.
    pub(super) fn broadcasts_to(&mut self, a: NodeId, b: NodeId) -> bool {
        self.class(b).covers(&self.class(a))
    }

    /// Notes that a node has the shape of another.
    pub(super) fn shaped_as(&mut self, id: NodeId, other: NodeId) -> NodeId {
        let class = self.class(other);
        if self.class(id) != class {
            self.classes.assume(id, class);
        }
        id
    }

    /// Calls one of the library's definitions. A mistake is shown at the statement of the node that it is `for_node`.
    pub(super) fn call(&mut self, function: &str, arguments: &[Value], for_node: NodeId) -> Result<Value> {
        self.tracer.call(function, arguments).map_err(|Mistake { error, .. }| {
            self.at(for_node, Error::input(format!("the gradient cannot be derived: {}", error.message())))
        })
    }

    /// As [`Self::call`], for a function that gives one tensor.
    pub(super) fn tensor(&mut self, function: &str, arguments: &[Value], for_node: NodeId) -> Result<NodeId> {
        match self.call(function, arguments, for_node)? {
            Value::Node(node) => Ok(node),
            other => unreachable!("`{function}` gave {other:?}"),
        }
    }

    pub(super) fn at(&self, node: NodeId, error: Error) -> Error {
        self.spec.at_origin(&self.graph()[node].origin, error)
    }

    pub(super) fn integer(&mut self, value: impl Into<i64>) -> Value {
        Value::Node(self.tracer.graph.integer(value.into()))
    }

    pub(super) fn integers<T: Into<i64>>(&mut self, values: impl IntoIterator<Item = T>) -> Value {
        Value::List(values.into_iter().map(|value| self.integer(value)).collect())
    }

    pub(super) fn truth(&mut self, truth: bool) -> Value {
        Value::Node(self.push(Op::Truth(truth)))
    }

    /// As the argument `axis`.
    pub(super) fn axes(&mut self, axes: Axes) -> Value {
        match axes {
            Axes::Listed(axes) if axes.len() == 1 => self.integer(axes[0]),
            Axes::Listed(axes) => self.integers(axes),
            Axes::All => Value::None,
            Axes::Stretched(_) => unreachable!("only `sum_to_size` has these, and its call stands for them"),
        }
    }
}

pub(super) fn shape_of(node: NodeId) -> Value {
    Value::between(node, 0, 0)
}
