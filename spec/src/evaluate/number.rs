//! The kinds of arithmetic that a formula is evaluated in.

use cannbot_base::DType;

use super::fold::{Plain, Total};
use super::integer::Span;
use crate::ir::{BinaryOp, CompareOp, LogicOp, UnaryOp};

/// Arithmetic on real numbers. Conditions are the numbers 0 and 1.
pub trait Number: Copy {
    fn from_real(value: f64) -> Self;
    fn unary(self, op: UnaryOp) -> Self;
    fn binary(self, op: BinaryOp, other: Self) -> Self;
    fn compare(self, op: CompareOp, other: Self) -> Self;
    fn logic(self, op: LogicOp, other: Self) -> Self;
    fn select(self, then: Self, otherwise: Self) -> Self;
    fn cast(self, dtype: DType) -> Self;
}

/// A number that can hold an integer instead. Only the kind of its node tells which it does.
pub(super) trait Arithmetic: Number {
    /// Whether it stands for several values at once.
    const IS_INTERVAL: bool = false;
    /// Whether it stands for real numbers, and not for what a kernel makes of them.
    const IS_EXACT: bool = false;
    type Total: Total<Self>;

    fn from_span(span: Span) -> Self;
    fn span(self) -> Span;
    fn from_ends(ends: [f64; 2]) -> Self;
    fn ends(self) -> [f64; 2];

    fn quotient(self, divisor: Self) -> Self {
        self.binary(BinaryOp::Div, divisor)
    }
}

/// A float32, in room enough for an int64.
#[derive(Clone, Copy)]
pub(super) struct Single(f64);

impl From<Single> for f64 {
    fn from(single: Single) -> Self {
        single.0
    }
}

macro_rules! correctly_rounded {
    ($float:ty, $value:ident => $rounded:expr) => {
        impl Number for $float {
            #[inline]
            fn from_real($value: f64) -> Self {
                $rounded
            }

            #[inline]
            fn unary(self, op: UnaryOp) -> Self {
                Self::from_real(op.apply(self.into()))
            }

            #[inline]
            fn binary(self, op: BinaryOp, other: Self) -> Self {
                Self::from_real(op.apply(self.into(), other.into()))
            }

            #[inline]
            fn compare(self, op: CompareOp, other: Self) -> Self {
                Self::from_real(u8::from(op.apply(self.into(), other.into())).into())
            }

            #[inline]
            fn logic(self, op: LogicOp, other: Self) -> Self {
                Self::from_real(u8::from(op.apply(f64::from(self) != 0.0, f64::from(other) != 0.0)).into())
            }

            #[inline]
            fn select(self, then: Self, otherwise: Self) -> Self {
                if f64::from(self) == 0.0 { otherwise } else { then }
            }

            #[inline]
            fn cast(self, dtype: DType) -> Self {
                Self::from_real(dtype.round(self.into()))
            }
        }
    };
}

correctly_rounded!(f64, value => value);
correctly_rounded!(f32, value => value as f32);
correctly_rounded!(Single, value => Self((value as f32).into()));

/// An integer is kept in the bits of the float64, so that all 64 are exact.
macro_rules! with_integers {
    ($float:ty, is_exact: $is_exact:literal, $bits:ident => $held:expr) => {
        impl Arithmetic for $float {
            const IS_EXACT: bool = $is_exact;
            type Total = Plain;

            #[inline]
            fn from_span(span: Span) -> Self {
                // Only a division by zero gives more than one integer, and NumPy makes that 0.
                let $bits = f64::from_bits(span.point().unwrap_or(0).cast_unsigned());
                $held
            }

            #[inline]
            fn span(self) -> Span {
                f64::from(self).to_bits().cast_signed().into()
            }

            #[inline]
            fn from_ends([value, _]: [f64; 2]) -> Self {
                Self::from_real(value)
            }

            #[inline]
            fn ends(self) -> [f64; 2] {
                [self.into(); 2]
            }
        }
    };
}

with_integers!(f64, is_exact: true, bits => bits);
with_integers!(Single, is_exact: false, bits => Self(bits));
