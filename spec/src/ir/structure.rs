//! The operations that move or combine elements. They hold for any rank: a negative axis counts from the end.

use tinyvec::ArrayVec;

use super::{BinaryOp, NodeId};

/// One entry for each dimension, at most.
pub type PerAxis<T> = ArrayVec<[T; cannbot_base::Shape::MAX_RANK]>;

pub type Axis = i8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axes {
    All,
    /// Sorted, and not empty.
    Listed(PerAxis<Axis>),
    /// Those that this node lacks or has at size 1. Its shape broadcasts to the tensor's. Only a reduction has these.
    Stretched(NodeId),
}

impl Axes {
    pub fn one(axis: Axis) -> Self {
        Self::Listed([axis].into_iter().collect())
    }
}

/// How a reduction, a scan, a window or a scatter combines two elements. A NaN wins a maximum and a minimum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Combine {
    Sum,
    Product,
    Max,
    Min,
}

impl Combine {
    pub fn binary(self) -> BinaryOp {
        match self {
            Self::Sum => BinaryOp::Add,
            Self::Product => BinaryOp::Mul,
            Self::Max => BinaryOp::Max,
            Self::Min => BinaryOp::Min,
        }
    }

    /// NumPy's name for the reduction.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "prod",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}

/// One entry of a shape that a formula spells out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Extent {
    /// `-1`: what is left over. Only a reshape has one, and only one.
    #[default]
    Inferred,
    /// A uniform integer.
    Size(NodeId),
    /// `of.shape[from:to]`, as Python slices it.
    Span { of: NodeId, from: Axis, to: Option<Axis> },
}

/// The same elements under other coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum View {
    Reshape(PerAxis<Extent>),
    /// To the shape that the operand and this one broadcast to together.
    Broadcast(PerAxis<Extent>),
    /// Names every axis.
    Permute(PerAxis<Axis>),
    /// Moves one axis, and keeps the order of the others: `np.moveaxis`.
    Move {
        from: Axis,
        to: Axis,
    },
    /// A new axis of size 1, at this place in the result: `np.expand_dims`.
    Insert(Axis),
    /// Drops axes, each of which must have size 1.
    Squeeze(Axes),
    /// As Python slices, so the bounds are clamped. They are uniform integers, and the step is not 0.
    Slice {
        axis: Axis,
        start: Option<NodeId>,
        stop: Option<NodeId>,
        step: i32,
    },
    /// Lays a tensor of one dimension along an axis of `like`: the result has that rank, and size 1 elsewhere.
    Along {
        like: NodeId,
        axis: Axis,
    },
}

/// How a pooling window slides along one axis. Places in the padding are left out of the window.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Slide {
    pub size: u16,
    pub stride: u16,
    pub dilation: u16,
    pub padding: u16,
}

impl Slide {
    /// From the window's first place to its last.
    pub fn reach(self) -> u64 {
        u64::from(self.dilation) * (u64::from(self.size) - 1) + 1
    }

    /// How many windows fit an axis, by PyTorch's rule. `None` if not even one does.
    pub fn count(self, length: u64, ceil_mode: bool) -> Option<u64> {
        let (stride, padding) = (u64::from(self.stride), u64::from(self.padding));
        let room = (length + 2 * padding + if ceil_mode { stride - 1 } else { 0 }).checked_sub(self.reach())?;
        let count = room / stride + 1;
        // The last window must start before the padding on the right.
        (length > 0).then(|| count - u64::from(ceil_mode && (count - 1) * stride >= length + padding))
    }
}

/// A window over the last one, two or three axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Window {
    /// `Sum` or `Max`.
    pub combine: Combine,
    pub slides: ArrayVec<[Slide; 3]>,
    pub ceil_mode: bool,
}

impl View {
    /// Whether it leaves every element where it is in memory.
    pub fn keeps_order(self) -> bool {
        matches!(self, Self::Reshape(_) | Self::Insert(_) | Self::Squeeze(_) | Self::Along { .. })
    }

    /// Whether it transposes matrices, and does nothing else.
    pub(crate) fn swaps_last_axes(self) -> bool {
        match self {
            Self::Move { from, to } => from.min(to) == -2 && from.max(to) == -1,
            Self::Permute(axes) => {
                let rank = axes.len() as Axis;
                rank >= 2 && axes.iter().map(|axis| axis.rem_euclid(rank)).eq((0..rank - 2).chain([rank - 1, rank - 2]))
            }
            _ => false,
        }
    }

    pub(super) fn map_operands(self, mut map: impl FnMut(NodeId) -> NodeId) -> Self {
        let mut extents = |extents: PerAxis<Extent>| {
            let mapped = extents.into_iter().map(|extent| match extent {
                Extent::Inferred => extent,
                Extent::Size(size) => Extent::Size(map(size)),
                Extent::Span { of, from, to } => Extent::Span { of: map(of), from, to },
            });
            mapped.collect()
        };
        match self {
            Self::Reshape(shape) => Self::Reshape(extents(shape)),
            Self::Broadcast(shape) => Self::Broadcast(extents(shape)),
            Self::Slice { axis, start, stop, step } => {
                Self::Slice { axis, start: start.map(&mut map), stop: stop.map(&mut map), step }
            }
            Self::Along { like, axis } => Self::Along { like: map(like), axis },
            Self::Permute(_) | Self::Move { .. } | Self::Insert(_) | Self::Squeeze(_) => self,
        }
    }
}
