//! The order of evaluation. A node is held whole only where a chain cannot stream it, and until its last reader.

use std::collections::BTreeSet;
use std::rc::Rc;

use cannbot_base::{DType, Shape, Tensor};

use super::Fault;
use super::chain::{Chain, are_wide};
use super::integer::convert;
use super::number::Arithmetic;
use crate::ir::{Combine, CompareOp, Graph, Kind, NodeId, Op, Resolved};
use crate::{Binding, Spec, Types};

/// A node's elements, in row-major order.
#[derive(Clone)]
pub(super) enum Value<'a, N> {
    Given(&'a Tensor),
    Computed(Rc<Vec<N>>),
}

impl<N: Arithmetic> Value<'_, N> {
    #[inline]
    pub(super) fn get(&self, at: usize) -> N {
        match self {
            Self::Computed(values) => values[at],
            Self::Given(tensor) => match tensor.element_bytes(at).as_array() {
                Some(&bytes) => N::from_span(i64::from_le_bytes(bytes).into()),
                None if tensor.dtype().is_float() => N::from_real(tensor.get(at)),
                None => N::from_span((tensor.get(at) as i64).into()),
            },
        }
    }
}

pub(super) struct Walk<'a, N> {
    pub(super) graph: &'a Graph,
    pub(super) types: Types,
    pub(super) kinds: Vec<Kind>,
    pub(super) resolved: Resolved,
    pub(super) has_wide_integer: bool,
    pub(super) has_wide_factor: bool,
    pub(super) spec: &'a Spec,
    values: Vec<Option<Value<'a, N>>>,
}

impl<'a, N: Arithmetic> Walk<'a, N> {
    pub(super) fn new(spec: &'a Spec, binding: &Binding, inputs: &'a [Tensor]) -> Self {
        let (graph, types) = (&spec.graph, binding.types);
        let (kinds, resolved) = (spec.kinds(types), spec.resolved(binding));
        let known = |(id, node): (NodeId, &crate::ir::Node)| {
            let scalar = resolved.scalars[id.index()];
            match node.op {
                Op::Input(input) => Some(Value::Given(&inputs[input])),
                _ if !node.uniform => None,
                Op::Integer(value) => Some(vec![N::from_span(value.into())].into()),
                _ if kinds[id.index()].is_integer() => Some(vec![N::from_span((scalar as i64).into())].into()),
                _ => Some(vec![N::from_real(scalar)].into()),
            }
        };
        let values = graph.nodes().map(known).collect();
        let is_wide = |tensor: &Tensor| tensor.values().any(|value| value != DType::Int32.round(value));
        let has_wide_integer = inputs.iter().any(|tensor| tensor.dtype() == DType::Int64 && is_wide(tensor));
        Self { graph, types, kinds, resolved, has_wide_integer, has_wide_factor: false, spec, values }
    }

    pub(super) fn value(&self, id: NodeId) -> Option<&Value<'a, N>> {
        self.values[id.index()].as_ref()
    }

    /// Reads the elements of an operand that is held whole, as numbers of a kind.
    pub(super) fn reader(&self, id: NodeId, kind: Kind) -> impl Fn(usize) -> N {
        let (value, own) = (self.value(id).expect("it is held until its last reader"), self.kinds[id.index()]);
        move |at| convert(value.get(at), own, kind)
    }

    /// Each output, as the first `ENDS` ends of its elements.
    pub(super) fn outputs<const ENDS: usize>(&mut self) -> Result<Vec<[Tensor; ENDS]>, Fault> {
        let is_held = self.held();
        let to_hold =
            self.graph.computed_nodes().map(|(id, _)| id).filter(|id| is_held[id.index()] && self.value(*id).is_none());
        let tasks: Vec<(NodeId, Vec<NodeId>)> = to_hold
            .map(|id| {
                (id, if self.is_streamed(id) { self.members(id, &is_held, true) } else { self.graph[id].op.sources() })
            })
            .collect();
        let ends: Vec<Vec<NodeId>> = self.graph.outputs.iter().map(|&id| self.members(id, &is_held, false)).collect();
        let mut last_reader = vec![0; self.graph.len()];
        for (turn, reads) in tasks.iter().map(|(_, reads)| reads).chain(&ends).enumerate() {
            reads.iter().for_each(|id| last_reader[id.index()] = turn);
        }

        for (turn, (id, reads)) in tasks.iter().enumerate() {
            let value = if self.is_streamed(*id) {
                let mut values = Vec::with_capacity(self.resolved.shapes[id.index()].elements() as usize);
                self.has_wide_integer |= Chain::new(self, reads, None).run(|run| values.extend_from_slice(run));
                values.into()
            } else {
                self.has_wide_factor |= N::IS_EXACT && self.overflows_factor(*id);
                self.restructured(*id)?
            };
            if let Value::Computed(values) = &value {
                self.has_wide_integer |= are_wide(values, self.kinds[id.index()]);
            }
            reads
                .iter()
                .filter(|read| last_reader[read.index()] == turn)
                .for_each(|read| self.values[read.index()] = None);
            self.values[id.index()] = Some(value);
        }
        ends.iter().enumerate().map(|(output, members)| self.output(output, members)).collect()
    }

    fn output<const ENDS: usize>(&mut self, output: usize, members: &[NodeId]) -> Result<[Tensor; ENDS], Fault> {
        let element = self.spec.outputs[output].element;
        let (dtype, shape) = (element.resolve(self.types), &self.resolved.shapes[self.graph.outputs[output].index()]);
        let mut ends: [Vec<u8>; ENDS] = std::array::from_fn(|_| Vec::with_capacity(shape.bytes(dtype) as usize));
        self.has_wide_integer |= Chain::new(self, members, Some(element)).run(|run| {
            for (end, bytes) in ends.iter_mut().enumerate() {
                if dtype.is_float() {
                    let floats = Tensor::from_fn(dtype, Shape::flat(run.len() as u64), |at| run[at].ends()[end]);
                    bytes.extend_from_slice(floats.bytes());
                } else {
                    let integers = run.iter().map(|value| [value.span().low, value.span().high][end]);
                    integers.for_each(|integer| bytes.extend_from_slice(&integer.to_le_bytes()[..dtype.bytes()]));
                }
            }
        });
        Ok(ends.map(|bytes| Tensor::from_bytes(dtype, shape.clone(), bytes).expect("a chain gives every element")))
    }

    /// For `a == max(a)` in intervals: `a` and its extreme, which a plain comparison would take to be unrelated.
    pub(super) fn extreme_test(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        let Op::Compare(CompareOp::Eq, a, b) = self.graph[id].op else { return None };
        let is_test = |&(own, extreme): &(NodeId, NodeId)| matches!(self.graph[extreme].op, Op::Reduce(Combine::Max | Combine::Min, _, of) if of == own);
        [(a, b), (b, a)].into_iter().find(is_test).filter(|_| N::IS_INTERVAL && self.kinds[a.index()] == Kind::Real)
    }

    fn is_streamed(&self, id: NodeId) -> bool {
        self.graph[id].op.is_element_wise() && self.extreme_test(id).is_none()
    }

    fn held(&self) -> Vec<bool> {
        let mut is_held: Vec<bool> = self.values.iter().map(Option::is_some).collect();
        for (id, node) in self.graph.computed_nodes() {
            is_held[id.index()] |= !self.is_streamed(id);
            for source in node.op.sources() {
                is_held[source.index()] |=
                    !self.is_streamed(id) || self.resolved.dims(source) != self.resolved.dims(id);
            }
        }
        is_held
    }

    /// The nodes of the chain that ends in `root`, in order. One that two chains share is computed in both.
    fn members(&self, root: NodeId, is_held: &[bool], computes_root: bool) -> Vec<NodeId> {
        let (mut members, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(id) = pending.pop() {
            if members.insert(id) && (!is_held[id.index()] || (id == root && computes_root)) {
                pending.extend(self.graph[id].op.sources());
            }
        }
        members.into_iter().collect()
    }
}

impl<N> From<Vec<N>> for Value<'_, N> {
    fn from(values: Vec<N>) -> Self {
        Self::Computed(Rc::new(values))
    }
}
