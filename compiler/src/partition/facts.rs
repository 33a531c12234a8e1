//! What the partitioner asks of the operator's graph.

use std::collections::{BTreeMap, BTreeSet};

use cannbot_base::{DType, Result};
use cannbot_spec::ir::class::{Class, Classes, ConvResults};
use cannbot_spec::ir::{Axes, Graph, Kind, NodeId, Op, View};
use cannbot_spec::{Element, Spec, Types};

use super::stage::Place;
use super::{Task, products};

pub(crate) struct Facts {
    pub(crate) graph: Graph,
    /// For each meaning of `T` and `U`, the kind of every node.
    pub(crate) kinds: Vec<(Types, Vec<Kind>)>,
    pub(super) inputs: Vec<Element>,
    pub(super) outputs: Vec<Element>,
    /// For each product and convolution, the type in which it takes its factors.
    pub(super) factors: BTreeMap<NodeId, Element>,
    classes: Classes,
    readers: Vec<usize>,
    /// For each node, the reductions, scans and so on that reach it through element-wise work, squeezes and inserts.
    upstream: Vec<BTreeSet<NodeId>>,
    /// For each node, the most scans on a path to it.
    scans: Vec<usize>,
    dense: Vec<bool>,
}

impl Facts {
    pub(super) fn new(spec: &Spec) -> Result<Self> {
        let mut graph = products::prepared(spec)?;
        let classes = Classes::new(spec, &mut graph, ConvResults::InPlanes);
        let mut readers = vec![0; graph.len()];
        let reads = graph.computed_nodes().flat_map(|(_, node)| node.op.sources());
        reads.chain(graph.outputs.iter().copied()).for_each(|source| readers[source.index()] += 1);
        let [inputs, outputs] =
            [&spec.inputs, &spec.outputs].map(|tensors| Vec::from_iter(tensors.iter().map(|tensor| tensor.element)));
        let kinds = spec.types().into_iter().map(|types| (types, graph.kinds(&inputs, types))).collect();
        let multiplied = graph.live_nodes().filter(|(_, node)| node.op.factors().is_some());
        let factors =
            multiplied.filter_map(|(id, _)| Some((id, products::factor_element(spec, &graph, id)?))).collect();
        let (upstream, scans, dense) = Default::default();
        let mut facts = Self { graph, kinds, inputs, outputs, factors, classes, readers, upstream, scans, dense };
        for (id, node) in facts.graph.nodes() {
            let (op, sources) = (node.op, node.op.sources());
            let upstream = match op {
                Op::Reduce(..) | Op::Scan(..) | Op::Gather { .. } | Op::Scatter { .. } | Op::Window(..) => [id].into(),
                Op::View(View::Insert(_) | View::Squeeze(_), a) => facts.upstream[a.index()].clone(),
                _ if op.is_element_wise() => sources.iter().flat_map(|a| &facts.upstream[a.index()]).copied().collect(),
                _ => BTreeSet::new(),
            };
            let scans = sources.iter().map(|a| facts.scans[a.index()]).max().unwrap_or(0);
            let dense = match op {
                Op::View(view, a) => matches!(view, View::Reshape(_)) || (view.keeps_order() && facts.is_dense(a)),
                _ if op.is_element_wise() => sources
                    .iter()
                    .all(|&a| facts.is_constant(a) || (facts.is_dense(a) && facts.class(a) == facts.class(id))),
                _ => true,
            };
            facts.upstream.push(upstream);
            facts.scans.push(scans + usize::from(matches!(op, Op::Scan(..))));
            facts.dense.push(dense);
        }
        Ok(facts)
    }

    /// Whether something holds of two elements for every meaning of `T` and `U`.
    pub(super) fn always(&self, a: Element, b: Element, holds: impl Fn(DType, DType) -> bool) -> bool {
        self.kinds.iter().all(|&(types, _)| holds(a.resolve(types), b.resolve(types)))
    }

    pub(super) fn are_alike(&self, a: Element, b: Element) -> bool {
        self.always(a, b, |a, b| a == b)
    }

    /// Whether a cast always gives the values of its operand.
    pub(super) fn loses_nothing(&self, cast: NodeId, operand: NodeId) -> bool {
        self.kinds.iter().all(|(types, kinds)| {
            let [after, before] = [cast, operand].map(|id| self.graph.stored_dtype(id, kinds, &self.inputs, *types));
            after == before
        })
    }

    pub(super) fn class(&self, id: NodeId) -> &Class {
        &self.classes[id]
    }

    pub(crate) fn have_one_shape(&self, a: NodeId, b: NodeId) -> bool {
        self.class(a) == self.class(b)
    }

    /// Whether `a` is sure to broadcast to the shape of `b`.
    pub(crate) fn broadcasts_to(&self, a: NodeId, b: NodeId) -> bool {
        self.class(b).covers(self.class(a))
    }

    pub(crate) fn includes_last(&self, id: NodeId, axes: Axes) -> bool {
        self.class(id).includes_last(axes)
    }

    pub(super) fn readers(&self, id: NodeId) -> usize {
        self.readers[id.index()]
    }

    /// Whether a reshape of it can sink into loads: each of those would be of a whole tensor, in order.
    pub(super) fn is_dense(&self, id: NodeId) -> bool {
        self.dense[id.index()]
    }

    pub(super) fn is_constant(&self, id: NodeId) -> bool {
        match self.graph[id].op {
            Op::View(_, a) => self.is_constant(a),
            _ => self.graph[id].uniform,
        }
    }

    pub(super) fn reduced_axes(&self, id: NodeId) -> Option<Axes> {
        if let Op::Reduce(_, axes, _) = self.graph[id].op { Some(axes) } else { None }
    }

    pub(super) fn is_reduction(&self, id: NodeId) -> bool {
        self.reduced_axes(id).is_some()
    }

    /// Whether a stage that has the one can compute the other too.
    pub(super) fn fuse_alike(&self, a: NodeId, b: NodeId) -> bool {
        match (self.graph[a].op, self.graph[b].op) {
            (Op::Reduce(_, _, x), Op::Reduce(_, _, y)) => self.have_one_shape(a, b) && self.have_one_shape(x, y),
            // A scan that cores share starts from the totals of its operand, so that cannot be a scan itself.
            (Op::Scan(_, left, x), Op::Scan(_, right, y)) => {
                left == right && self.have_one_shape(x, y) && self.scans[a.index()] == self.scans[b.index()]
            }
            _ => a == b,
        }
    }

    pub(super) fn upstream(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> {
        self.upstream[id.index()].iter().copied()
    }

    pub(super) fn follows(&self, id: NodeId, anchor: NodeId) -> bool {
        self.upstream(id).any(|other| self.fuse_alike(other, anchor))
    }

    pub(super) fn follows_any(&self, id: NodeId) -> bool {
        self.upstream(id).next().is_some()
    }

    /// Whether `anchor` reaches the node through element-wise work alone.
    pub(super) fn is_epilogue(&self, id: NodeId, anchor: NodeId) -> bool {
        let mut reached = BTreeSet::from([anchor]);
        for (later, node) in self.graph.nodes().take(id.index() + 1).skip(anchor.index()) {
            if node.op.is_element_wise() && node.op.operands().iter().any(|operand| reached.contains(operand)) {
                reached.insert(later);
            }
        }
        reached.contains(&id)
    }

    /// The node under any views that move no element.
    pub(crate) fn peeled(&self, id: NodeId) -> NodeId {
        match self.graph[id].op {
            Op::View(view, a) if view.keeps_order() && !self.graph[a].uniform => self.peeled(a),
            _ => id,
        }
    }

    /// Where the node's elements lie in order, once they have been computed.
    pub(super) fn place(&self, id: NodeId) -> Place {
        let held = self.peeled(id);
        if let Op::Input(index) = self.graph[held].op { Place::Input(index) } else { Place::Workspace(held) }
    }

    pub(super) fn space(&self, task: &Task) -> NodeId {
        match task.anchor.map(|anchor| self.graph[anchor].op) {
            Some(Op::Reduce(_, _, a)) => a,
            _ => task.root,
        }
    }
}
