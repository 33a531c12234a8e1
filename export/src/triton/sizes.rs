//! Sizes and shapes as the host will work them out for a call, and what it must check of them.

use cannbot_spec::ir::{BinaryOp, NodeId};

use super::poly::{Poly, Symbol};

/// A shape whose rank is known only in a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Whole {
    Input(usize),
    /// What `...` stands for.
    Rest,
    /// What a node's operands broadcast to, where their axes cannot be paired before the call.
    Joint(NodeId),
}

/// The axes of a shape but some at each end, taken as one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Run {
    pub(super) of: Whole,
    pub(super) lead: usize,
    pub(super) tail: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Extent {
    Axis(Poly),
    Run(Run),
    /// As many axes as the run has, each of size 1.
    Ones(Run),
    /// An axis of the tail of the run before it, which a call of low rank may lack. Its size is then 1.
    Padded(Poly),
}

pub(super) type Shape = Vec<Extent>;

impl Extent {
    pub(super) fn one() -> Self {
        Self::Axis(1.into())
    }

    pub(super) fn run(&self) -> Option<Run> {
        match *self {
            Self::Run(run) | Self::Ones(run) => Some(run),
            Self::Axis(_) | Self::Padded(_) => None,
        }
    }

    /// The same axes, with size 1.
    pub(super) fn shrunk(&self) -> Self {
        match *self {
            Self::Axis(_) => Self::one(),
            Self::Padded(_) => Self::Padded(1.into()),
            Self::Run(run) | Self::Ones(run) => Self::Ones(run),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Size {
    /// One of the spec's dimension names.
    Named(usize),
    Of(Whole, isize),
    Count(Run),
    /// A floored quotient, a remainder, a maximum or a minimum.
    Binary(BinaryOp, Poly, Poly),
    Broadcast(Poly, Poly),
    /// 0 for a size of 1, which is broadcast, and otherwise 1.
    Step(Poly),
    /// A bit for each axis of a shape that is not broadcast, the last axis lowest.
    Steps(Shape),
    /// Where the bound of a slice lies along an axis of some length.
    Place {
        bound: Poly,
        length: Poly,
    },
}

/// What a call's shapes must fulfil beyond their types.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Demand {
    Equal(Poly, Poly, &'static str),
    /// An axis has an element, unless none is wanted.
    Filled {
        length: Poly,
        wanted: Poly,
        otherwise: &'static str,
    },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sizes {
    known: Vec<Size>,
    pub(super) demands: Vec<Demand>,
}

impl Sizes {
    pub(super) fn get(&self, index: usize) -> &Size {
        &self.known[index]
    }

    /// The one size that a polynomial is, if it is.
    pub(super) fn alone(&self, size: &Poly) -> Option<&Size> {
        if let Some(Symbol::Size(index)) = size.symbol() { Some(self.get(index)) } else { None }
    }

    pub(super) fn add(&mut self, size: Size) -> Poly {
        let index = self.known.iter().position(|own| *own == size).unwrap_or(self.known.len());
        if index == self.known.len() {
            self.known.push(size);
        }
        Symbol::Size(index).into()
    }

    pub(super) fn of(&mut self, extent: &Extent) -> Poly {
        match extent {
            Extent::Axis(size) | Extent::Padded(size) => size.clone(),
            Extent::Run(run) => self.add(Size::Count(*run)),
            Extent::Ones(_) => 1.into(),
        }
    }

    pub(super) fn elements(&mut self, shape: &[Extent]) -> Poly {
        shape.iter().map(|extent| self.of(extent)).product()
    }

    /// The offset of an element in a tensor that lies in one piece.
    pub(super) fn offset(&mut self, shape: &[Extent], index: &[Poly]) -> Poly {
        shape.iter().zip(index).fold(0.into(), |offset, (extent, place)| &(&offset * &self.of(extent)) + place)
    }

    pub(super) fn step(&mut self, size: Poly) -> Poly {
        match size.constant() {
            Some(size) => i64::from(size != 1).into(),
            None => self.add(Size::Step(size)),
        }
    }

    /// Whether it is 1, or a product of steps.
    pub(super) fn is_step(&self, size: &Poly) -> bool {
        let is_step = |symbol| matches!(symbol, Symbol::Size(index) if matches!(self.get(index), Size::Step(_)));
        size.terms().map(|(_, coefficient)| coefficient).eq([1]) && size.symbols().all(is_step)
    }

    pub(super) fn broadcast(&mut self, a: &Poly, b: &Poly) -> Poly {
        match () {
            () if b.is(1) || self.covers(a, b) => a.clone(),
            () if a.is(1) || self.covers(b, a) => b.clone(),
            () => self.add(Size::Broadcast(a.clone(), b.clone())),
        }
    }

    fn covers(&self, size: &Poly, part: &Poly) -> bool {
        size == part
            || matches!(self.alone(size), Some(Size::Broadcast(a, b)) if self.covers(a, part) || self.covers(b, part))
    }

    /// `None` for an operation that can leave the whole numbers.
    pub(super) fn binary(&mut self, op: BinaryOp, a: &Poly, b: &Poly) -> Option<Poly> {
        let folded = a.constant().zip(b.constant()).map(|(a, b)| (op.apply(a as f64, b as f64) as i64).into());
        let simple = match op {
            BinaryOp::Add => Some(a + b),
            BinaryOp::Sub => Some(a - b),
            BinaryOp::Mul => Some(a * b),
            BinaryOp::Div | BinaryOp::Pow => return None,
            BinaryOp::FloorDiv => folded.or_else(|| a.divided_by(b)),
            BinaryOp::Mod => folded,
            BinaryOp::Max | BinaryOp::Min => {
                let ordered = [(a, b), (b, a)].into_iter().find(|&(low, high)| self.is_natural(&(high - low)));
                ordered.map(|(low, high)| if op == BinaryOp::Min { low } else { high }.clone())
            }
        };
        Some(simple.unwrap_or_else(|| self.add(Size::Binary(op, a.clone(), b.clone()))))
    }

    pub(super) fn quotient(&mut self, a: &Poly, b: &Poly) -> Poly {
        self.binary(BinaryOp::FloorDiv, a, b).expect("a floored quotient is whole")
    }

    pub(super) fn at_least_zero(&mut self, size: &Poly) -> Poly {
        self.binary(BinaryOp::Max, size, &0.into()).expect("a maximum is whole")
    }

    /// Python's rule for the bound of a slice with a positive step.
    pub(super) fn place(&mut self, bound: Poly, length: &Poly) -> Poly {
        let equals = self.demands.iter().filter_map(|demand| match demand {
            Demand::Equal(a, b, _) if a == length => Some(b),
            _ => None,
        });
        match self.is_natural(&bound) && equals.chain([length]).any(|length| self.is_natural(&(length - &bound))) {
            true => bound,
            false => self.add(Size::Place { bound, length: length.clone() }),
        }
    }

    /// Whether it is seen never to be negative.
    fn is_natural(&self, size: &Poly) -> bool {
        let is_natural = |symbol| match symbol {
            Symbol::Size(index) => match self.get(index) {
                Size::Binary(BinaryOp::Max, a, b) => self.is_natural(a) || self.is_natural(b),
                Size::Binary(_, a, b) => self.is_natural(a) && self.is_natural(b),
                _ => true,
            },
            _ => false,
        };
        size.terms().all(|(_, coefficient)| coefficient > 0) && size.symbols().all(is_natural)
    }

    pub(super) fn demand(&mut self, demand: Demand) {
        let holds = match &demand {
            Demand::Equal(a, b, _) => a == b,
            Demand::Filled { length, .. } => length.constant().is_some_and(|length| length > 0),
        };
        if !holds && !self.demands.contains(&demand) {
            self.demands.push(demand);
        }
    }
}
