//! The IR: a small closed set of operations, as a list in which each node refers only to earlier ones.

pub mod class;
mod kind;
mod ops;
mod product;
pub mod resolve;
mod structure;

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use cannbot_base::DType;

pub use self::kind::Kind;
pub use self::ops::{BinaryOp, CompareOp, LogicOp, UnaryOp};
pub use self::product::{Convolution, Stepping};
pub use self::resolve::{Misfit, Resolved};
pub use self::structure::{Axes, Axis, Combine, Extent, PerAxis, Slide, View, Window};
use crate::Element;

const MAX_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A float that is equal to another only bit for bit, so that nodes can be hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal(u64);

impl Literal {
    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    /// These three count in the order of the spec's inputs, attributes and dimension names.
    Input(usize),
    Attr(usize),
    Dim(usize),
    Number(Literal),
    Integer(i64),
    Truth(bool),
    /// The product of the sizes of these axes of a tensor. It reads no element, and is uniform.
    Size(Axes, NodeId),
    /// 0, 1, 2 and so on, below a uniform integer.
    Arange(NodeId),
    /// From here to `Cast`, operands broadcast as in NumPy.
    Unary(UnaryOp, NodeId),
    Binary(BinaryOp, NodeId, NodeId),
    Compare(CompareOp, NodeId, NodeId),
    Logic(LogicOp, NodeId, NodeId),
    Not(NodeId),
    /// Condition, then, otherwise.
    Select(NodeId, NodeId, NodeId),
    /// To a float: rounds to the nearest, and the result is again a real number. To an integer: a real number is
    /// truncated, saturates, and gives 0 for NaN; an integer wraps. To bool: 1 where it is not 0.
    Cast(Element, NodeId),
    /// From here on, operands are numbers and never conditions.
    View(View, NodeId),
    Concat(Axis, NodeId, NodeId),
    /// The axes stay, with size 1.
    Reduce(Combine, Axes, NodeId),
    /// Inclusive, from the first element on.
    Scan(Combine, Axis, NodeId),
    /// `np.take_along_axis`. A negative index counts from the end.
    Gather {
        axis: Axis,
        source: NodeId,
        index: NodeId,
    },
    /// `target` with each update put, or combined in, where its index says, in order: the last one stays.
    Scatter {
        combine: Option<Combine>,
        axis: Axis,
        target: NodeId,
        index: NodeId,
        updates: NodeId,
    },
    Window(Window, NodeId),
    /// Both have two dimensions or more, and the axes before the last two broadcast.
    Matmul(NodeId, NodeId),
    /// As in PyTorch, with no bias. `groups` is a uniform integer.
    Conv {
        conv: Convolution,
        x: NodeId,
        weight: NodeId,
        groups: NodeId,
    },
}

impl Op {
    pub fn number(value: f64) -> Self {
        Self::Number(Literal(value.to_bits()))
    }

    pub fn operands(self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        let _ = self.map_operands(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    #[must_use]
    pub fn map_operands(self, mut map: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Input(_) | Self::Attr(_) | Self::Dim(_) | Self::Number(_) | Self::Integer(_) | Self::Truth(_) => self,
            Self::Size(axes, a) => Self::Size(axes, map(a)),
            Self::Arange(count) => Self::Arange(map(count)),
            Self::Unary(op, a) => Self::Unary(op, map(a)),
            Self::Binary(op, a, b) => Self::Binary(op, map(a), map(b)),
            Self::Compare(op, a, b) => Self::Compare(op, map(a), map(b)),
            Self::Logic(op, a, b) => Self::Logic(op, map(a), map(b)),
            Self::Not(a) => Self::Not(map(a)),
            Self::Select(condition, a, b) => Self::Select(map(condition), map(a), map(b)),
            Self::Cast(to, a) => Self::Cast(to, map(a)),
            Self::View(view, a) => {
                let a = map(a);
                Self::View(view.map_operands(map), a)
            }
            Self::Concat(axis, a, b) => Self::Concat(axis, map(a), map(b)),
            Self::Reduce(combine, Axes::Stretched(like), a) => {
                let a = map(a);
                Self::Reduce(combine, Axes::Stretched(map(like)), a)
            }
            Self::Reduce(combine, axes, a) => Self::Reduce(combine, axes, map(a)),
            Self::Scan(combine, axis, a) => Self::Scan(combine, axis, map(a)),
            Self::Gather { axis, source, index } => Self::Gather { axis, source: map(source), index: map(index) },
            Self::Scatter { combine, axis, target, index, updates } => {
                Self::Scatter { combine, axis, target: map(target), index: map(index), updates: map(updates) }
            }
            Self::Window(window, a) => Self::Window(window, map(a)),
            Self::Matmul(a, b) => Self::Matmul(map(a), map(b)),
            Self::Conv { conv, x, weight, groups } => {
                Self::Conv { conv, x: map(x), weight: map(weight), groups: map(groups) }
            }
        }
    }

    /// The operands whose elements it reads. Of the others it takes only shapes and sizes.
    pub fn sources(self) -> Vec<NodeId> {
        match self {
            Self::Size(..) | Self::Arange(_) => Vec::new(),
            Self::View(_, a) | Self::Reduce(_, _, a) => vec![a],
            Self::Conv { x, weight, .. } => vec![x, weight],
            _ => self.operands(),
        }
    }

    /// Whether each element of the result depends only on the operands' elements at the same place.
    pub fn is_element_wise(self) -> bool {
        use Op::{Binary, Cast, Compare, Logic, Not, Select, Unary};
        matches!(self, Unary(..) | Binary(..) | Compare(..) | Logic(..) | Not(_) | Select(..) | Cast(..))
    }

    pub fn is_literal(self) -> bool {
        matches!(self, Self::Number(_) | Self::Integer(_) | Self::Truth(_))
    }

    /// Whether it gives true or false rather than a number.
    pub fn is_condition(self) -> bool {
        matches!(self, Self::Truth(_) | Self::Compare(..) | Self::Logic(..) | Self::Not(_))
    }
}

/// Which part of `compute` a node came from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    pub statement: usize,
    /// The function that the user called, if the node is part of its definition.
    pub function: Option<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub op: Op,
    /// One scalar for the whole tensor, which the host can compute.
    pub uniform: bool,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    pub name: String,
    /// The statement on one line, without comments.
    pub text: String,
    pub value: NodeId,
}

#[derive(Debug, Clone, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: HashMap<Op, NodeId>,
    /// Given to the nodes that are pushed from now on.
    pub origin: Origin,
    pub assignments: Vec<Assignment>,
    /// One for each of the spec's outputs.
    pub outputs: Vec<NodeId>,
}

impl Graph {
    /// Adds a node, unless it is there already or can be folded.
    pub fn push(&mut self, op: Op) -> NodeId {
        let op = self.fold(op);
        if let Some(&known) = self.known.get(&op) {
            return known;
        }
        let id = NodeId(self.nodes.len() as u32);
        let uniform = match op {
            Op::Attr(_) | Op::Dim(_) | Op::Number(_) | Op::Integer(_) | Op::Truth(_) | Op::Size(..) => true,
            // A host has no 16-bit floats, so any other cast is vector work even for a scalar.
            Op::Cast(to, a) => to == Element::Fixed(DType::Float32) && self[a].uniform,
            _ => op.is_element_wise() && op.operands().iter().all(|&operand| self[operand].uniform),
        };
        self.nodes.push(Node { op, uniform, origin: self.origin.clone() });
        self.known.insert(op, id);
        id
    }

    /// For a graph that is only resolved: nothing can be pushed after this.
    pub(crate) fn replace(&mut self, id: NodeId, op: Op) {
        self.nodes[id.index()].op = op;
    }

    pub fn number(&mut self, value: f64) -> NodeId {
        self.push(Op::number(value))
    }

    pub fn integer(&mut self, value: i64) -> NodeId {
        self.push(Op::Integer(value))
    }

    /// The node's value, if it is a literal number.
    pub fn literal(&self, id: NodeId) -> Option<f64> {
        match self[id].op {
            Op::Number(literal) => Some(literal.value()),
            Op::Integer(value) => Some(value as f64),
            _ => None,
        }
    }

    fn fold(&self, op: Op) -> Op {
        let numbers = |a, b| self.literal(a).zip(self.literal(b));
        let truth = |id: NodeId| if let Op::Truth(truth) = self[id].op { Some(truth) } else { None };
        let number = |keeps_integers: bool, value: f64| {
            let is_whole = keeps_integers && op.operands().iter().all(|&id| matches!(self[id].op, Op::Integer(_)));
            if is_whole && value.abs() <= MAX_EXACT_INTEGER { Op::Integer(value as i64) } else { Op::number(value) }
        };
        let folded = match op {
            Op::Unary(f, a) => self.literal(a).map(|a| number(f.keeps_integers(), f.apply(a))),
            Op::Binary(f, a, b) => numbers(a, b)
                .map(|(a, b)| number(f.keeps_integers() || (f == BinaryOp::Pow && b >= 0.0), f.apply(a, b))),
            Op::Compare(f, a, b) => numbers(a, b).map(|(a, b)| Op::Truth(f.apply(a, b))),
            Op::Cast(Element::Fixed(dtype), a) if dtype.is_float() => {
                self.literal(a).map(|a| Op::number(dtype.round(a)))
            }
            Op::Not(a) => match self[a].op {
                Op::Not(inner) => Some(self[inner].op),
                _ => truth(a).map(|a| Op::Truth(!a)),
            },
            Op::Logic(f, a, b) => {
                let known = truth(a).map(|known| (known, b)).or(truth(b).map(|known| (known, a)));
                known.and_then(|(known, other)| match (f.apply(known, false), f.apply(known, true)) {
                    (false, true) => Some(self[other].op),
                    (true, false) => Some(self.fold(Op::Not(other))),
                    (always, _) => self[other].uniform.then_some(Op::Truth(always)),
                })
            }
            // An operand that is dropped must be uniform: a tensor has a say in the result's shape.
            Op::Select(condition, a, b) if a == b && self[condition].uniform => Some(self[a].op),
            Op::Select(condition, a, b) => truth(condition)
                .map(|taken| if taken { (a, b) } else { (b, a) })
                .filter(|&(_, dropped)| self[dropped].uniform)
                .map(|(taken, _)| self[taken].op),
            _ => None,
        };
        folded.unwrap_or(op)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// For each node, how many live nodes and outputs read it.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut uses = vec![0; self.len()];
        self.outputs.iter().for_each(|output| uses[output.index()] += 1);
        for (id, node) in self.nodes().rev() {
            if uses[id.index()] > 0 {
                node.op.operands().iter().for_each(|operand| uses[operand.index()] += 1);
            }
        }
        uses
    }

    /// The nodes that some output depends on, in order.
    pub fn live_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let uses = self.use_counts();
        self.nodes().filter(move |(id, _)| uses[id.index()] > 0)
    }

    /// The live nodes but those of which only the shape is needed.
    pub fn computed_nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let mut is_read = vec![false; self.len()];
        self.outputs.iter().for_each(|output| is_read[output.index()] = true);
        for (id, node) in self.nodes().rev() {
            if is_read[id.index()] {
                node.op.sources().iter().for_each(|source| is_read[source.index()] = true);
            }
        }
        self.live_nodes().filter(move |(id, node)| is_read[id.index()] || node.uniform)
    }

    /// Checks what every pass must keep true: numbers and conditions each stand only where they belong.
    pub fn check(&self) -> Result<(), String> {
        for (id, node) in self.live_nodes() {
            for (position, operand) in node.op.operands().into_iter().enumerate() {
                let wants_condition =
                    matches!((node.op, position), (Op::Logic(..) | Op::Not(_), _) | (Op::Select(..), 0));
                let is_read = position < node.op.sources().len();
                if operand >= id || (is_read && self[operand].op.is_condition() != wants_condition) {
                    return Err(format!("operand {position} of {id:?} = {:?} is {:?}", node.op, self[operand].op));
                }
            }
        }
        match self.outputs.iter().find(|&&output| self[output].op.is_condition()) {
            Some(output) => Err(format!("the output {output:?} is a condition")),
            None => Ok(()),
        }
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
