//! Combining many elements into one, for reductions, scans, windows and scatters.

use cannbot_base::DType;

use super::enclosure::Enclosure;
use super::integer::Span;
use super::number::{Arithmetic, Number};
use crate::ir::{BinaryOp, Combine, Kind};

/// The relative error of one rounding to float32.
pub(super) const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// How many additions a term may go through, beyond those of a balanced tree.
const SPARE_DEPTH: f64 = 8.0;
pub(super) const LARGEST: f64 = f32::MAX as f64;

/// The error of a float32 sum of `count` terms whose sizes add up to `sizes`. The worst case grows with the square of
/// the count, and would hide a dropped term. This much is certain for a tree, and six standard deviations for a chain.
pub(super) fn any_order_slack(count: f64, sizes: f64, sum: f64) -> f64 {
    ((count.log2() + SPARE_DEPTH) * sizes + 2.0 * count.sqrt() * sum) * ROUNDING
}

/// A sum or a product of real numbers, on its way.
pub(super) trait Total<N>: Copy {
    fn new(is_product: bool) -> Self;
    fn include(&mut self, term: N);
    fn value(&self) -> N;
}

#[derive(Clone, Copy)]
pub(super) enum Fold<N: Arithmetic> {
    Integer(BinaryOp, DType, N),
    Extreme(BinaryOp, N),
    Total(N::Total),
}

impl<N: Arithmetic> Fold<N> {
    pub(super) fn new(combine: Combine, kind: Kind) -> Self {
        match (kind, combine) {
            (Kind::Integer(dtype), _) => {
                let identity = match combine {
                    Combine::Sum => 0,
                    Combine::Product => 1,
                    Combine::Max => Span::all_of(dtype).low,
                    Combine::Min => Span::all_of(dtype).high,
                };
                Self::Integer(combine.binary(), dtype, N::from_span(identity.into()))
            }
            (_, Combine::Max) => Self::Extreme(BinaryOp::Max, N::from_real(f64::NEG_INFINITY)),
            (_, Combine::Min) => Self::Extreme(BinaryOp::Min, N::from_real(f64::INFINITY)),
            _ => Self::Total(N::Total::new(combine == Combine::Product)),
        }
    }

    #[inline]
    pub(super) fn include(&mut self, term: N) {
        match self {
            Self::Integer(op, dtype, value) => *value = N::from_span(value.span().binary(*op, term.span(), *dtype)),
            Self::Extreme(op, value) => *value = value.binary(*op, term),
            Self::Total(total) => total.include(term),
        }
    }

    #[inline]
    pub(super) fn value(&self) -> N {
        match self {
            Self::Integer(_, _, value) | Self::Extreme(_, value) => *value,
            Self::Total(total) => total.value(),
        }
    }
}

/// In float64, and rounded once.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    is_product: bool,
    value: f64,
}

impl<N: Number + Into<f64>> Total<N> for Plain {
    fn new(is_product: bool) -> Self {
        Self { is_product, value: u8::from(is_product).into() }
    }

    #[inline]
    fn include(&mut self, term: N) {
        self.value = if self.is_product { self.value * term.into() } else { self.value + term.into() };
    }

    #[inline]
    fn value(&self) -> N {
        N::from_real(self.value)
    }
}

/// What float32 can make of the terms, in any order.
#[derive(Clone, Copy)]
pub(super) struct AnyOrder {
    count: f64,
    /// With no rounding.
    exact: Enclosure,
    /// The most that a partial result can be, infinite terms aside.
    largest: f64,
    terms: Terms,
}

#[derive(Clone, Copy)]
enum Terms {
    Summed { are_whole: bool, in_order: f32 },
    Multiplied { smallest: f64 },
}

impl Total<Enclosure> for AnyOrder {
    fn new(is_product: bool) -> Self {
        let (identity, terms) = match is_product {
            true => (1.0, Terms::Multiplied { smallest: 1.0 }),
            false => (0.0, Terms::Summed { are_whole: true, in_order: 0.0 }),
        };
        Self { count: 0.0, exact: Enclosure::from_real(identity), largest: identity, terms }
    }

    fn include(&mut self, term: Enclosure) {
        self.count += 1.0;
        let size = term.ends().into_iter().filter(|end| end.is_finite()).fold(0.0, |size, end| end.abs().max(size));
        let exact = match &mut self.terms {
            Terms::Summed { are_whole, in_order } => {
                *are_whole &= term.low.fract() == 0.0 && term.high.fract() == 0.0;
                *in_order += term.low as f32;
                self.largest += size;
                Enclosure::hull([self.exact.low + term.low, self.exact.high + term.high])
            }
            Terms::Multiplied { smallest } => {
                *smallest *= term.low.abs().min(term.high.abs()).min(1.0);
                self.largest *= size.max(1.0);
                self.exact.corners(term, |a, b| a * b)
            }
        };
        let is_unknown = !exact.is_nan() && (self.exact.is_unknown() || term.is_unknown());
        let is_nan = self.exact.is_nan() || term.is_nan();
        self.exact = if is_unknown && !is_nan { Enclosure::UNKNOWN } else { exact };
    }

    fn value(&self) -> Enclosure {
        let Self { count, exact, largest, terms } = *self;
        if count <= 1.0 || exact.is_nan() {
            return exact;
        } else if largest > LARGEST / 2.0 {
            return Enclosure::UNKNOWN;
        }
        let steps = count - 1.0;
        let slack = match terms {
            Terms::Summed { are_whole: true, .. } if largest * ROUNDING <= 1.0 => 0.0,
            // The error of a chain is also measured, in case it is biased.
            Terms::Summed { in_order, .. } => {
                let measured = 2.0 * (f64::from(in_order) - exact.low).abs();
                (any_order_slack(count, largest, exact.size()) + measured).min(steps * largest * ROUNDING)
            }
            Terms::Multiplied { smallest } if smallest >= f32::MIN_POSITIVE.into() => steps * exact.size() * ROUNDING,
            Terms::Multiplied { .. } if exact.size().is_infinite() => return Enclosure::UNKNOWN,
            Terms::Multiplied { .. } => steps * exact.size() * ROUNDING + f64::from(f32::MIN_POSITIVE) * largest,
        };
        let moved = |end: f64, by: f64| if end.is_finite() { end + by } else { end };
        Enclosure::from_ends([moved(exact.low, -slack), moved(exact.high, slack)]).with_either_zero()
    }
}
