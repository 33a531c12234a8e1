//! A stage: work on one space that needs no global memory in between.

use cannbot_spec::Element;
use cannbot_spec::ir::{Axis, Graph, NodeId, Op, View};

/// Where a tensor's elements come from, or go to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Input(usize),
    Output(usize),
    /// Holds this node, as float32 or int32.
    Workspace(NodeId),
    /// Holds this node in the type in which a product takes it.
    Factor(NodeId, Element),
    /// Holds the input of this convolution, padded and with a plane for each phase of its strides.
    Planes(NodeId, Element),
    /// Nowhere: each element is its own offset.
    Positions,
}

impl Place {
    /// The node that a place in the workspace is for.
    pub(crate) fn held(self) -> Option<NodeId> {
        if let Self::Workspace(node) | Self::Factor(node, _) | Self::Planes(node, _) = self { Some(node) } else { None }
    }

    /// The type of a place in the workspace that does not hold lanes.
    pub(crate) fn element(self) -> Option<Element> {
        if let Self::Factor(_, element) | Self::Planes(_, element) = self { Some(element) } else { None }
    }
}

/// One change of coordinates between a tensor and a stage's space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    /// The view that this node is.
    View(NodeId),
    /// Broadcasts to this node's shape.
    Stretch(NodeId),
    /// Puts back the axes that this reduction combined.
    Unsqueeze(NodeId),
    /// The part of this concatenation that its first or its second operand fills.
    Part { of: NodeId, is_second: bool },
}

/// Over what a value varies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    /// The stage's whole space.
    Tile,
    /// The axes that a reduction keeps.
    Line,
    /// A scatter's updates.
    Updates,
}

impl Level {
    const ALL: [Self; 3] = [Self::Tile, Self::Line, Self::Updates];

    /// In a stage's graph, the only view: it repeats a line, or a uniform value, over this level.
    pub(crate) fn spread(self, value: NodeId) -> Op {
        Op::View(View::Insert(self as Axis), value)
    }

    pub(crate) fn of_spread(view: View) -> Self {
        let View::Insert(level) = view else { unreachable!("{view:?} was left to a load") };
        Self::ALL[level as usize]
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) place: Place,
    /// The place holds a dense tensor of this node's shape.
    pub(crate) node: NodeId,
    pub(crate) steps: Vec<Step>,
    pub(crate) level: Level,
    /// A gather, a window or a product reads it in its own way, and not tile by tile.
    pub(crate) is_source: bool,
}

/// What a stage does. Each element is the type of a product's factors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// Its graph, on the vector unit.
    Formula,
    /// On the Cube unit. It loads the left factor or the weights, then the right factor or the planes, then any bias.
    Product { factors: Element, has_relu: bool },
    /// Lays out a convolution's input.
    Planes(Element),
    /// A convolution with one input channel to each result, on the vector unit. It loads as a product does.
    Depthwise(Element),
}

#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub(crate) work: Work,
    /// The node whose shape it works through.
    pub(crate) space: NodeId,
    /// The reduction, scan, gather, scatter, window or product that decides its schedule.
    pub(crate) anchor: Option<NodeId>,
    /// Stages of one wave do not depend on each other.
    pub(crate) wave: usize,
    /// The stages of a pipeline go through their rows together, slab by slab.
    pub(crate) pipeline: Option<usize>,
    /// Its inputs are `loads`, its attributes `scalars`, and its outputs `stores`.
    pub(crate) graph: Graph,
    /// For each node of `graph`, the operator's node that it computes.
    pub(crate) computes: Vec<NodeId>,
    pub(crate) scalars: Vec<NodeId>,
    pub(crate) loads: Vec<Access>,
    pub(crate) stores: Vec<Access>,
}

impl Stage {
    pub(super) fn empty(work: Work, space: NodeId, anchor: Option<NodeId>) -> Self {
        let (graph, computes, scalars, loads, stores) = Default::default();
        Self { work, space, anchor, wave: 0, pipeline: None, graph, computes, scalars, loads, stores }
    }

    pub(super) fn without_formula(work: Work, product: NodeId, loads: Vec<Access>, store: Access) -> Self {
        Self { loads, stores: vec![store], ..Self::empty(work, product, Some(product)) }
    }
}
