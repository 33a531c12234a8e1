//! Polynomials with whole coefficients. Sizes and offsets are kept so, as equal ones must be seen to be equal.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Symbol {
    /// One of the sizes that the host works out.
    Size(usize),
    /// The place along one of a stage's axes.
    Axis(usize),
    /// The place along the axis that a matrix product sums.
    Depth,
    /// A place that a kernel computes or loads.
    Term(usize),
}

/// From each sorted product of symbols to its coefficient, which is never 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Poly(BTreeMap<Vec<Symbol>, i64>);

impl Poly {
    fn of(terms: impl IntoIterator<Item = (Vec<Symbol>, i64)>) -> Self {
        let mut sum = BTreeMap::new();
        for (mut product, coefficient) in terms {
            product.sort();
            let total: &mut i64 = sum.entry(product).or_default();
            *total = total.saturating_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = (&[Symbol], i64)> {
        self.0.iter().map(|(product, &coefficient)| (&product[..], coefficient))
    }

    pub(super) fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.0.keys().flatten().copied()
    }

    pub(super) fn constant(&self) -> Option<i64> {
        self.symbols().next().is_none().then(|| self.0.values().sum())
    }

    pub(super) fn is(&self, value: i64) -> bool {
        self.constant() == Some(value)
    }

    pub(super) fn symbol(&self) -> Option<Symbol> {
        self.symbols().next().filter(|&symbol| *self == symbol.into())
    }

    /// What a place is multiplied by. An offset is linear in every place.
    pub(super) fn stride(&self, place: Symbol) -> Self {
        let others = |product: &[Symbol]| product.iter().copied().filter(|&own| own != place).collect();
        Self::of(self.terms().filter(|(product, _)| product.contains(&place)).map(|(own, times)| (others(own), times)))
    }

    /// With 0 for a place.
    pub(super) fn without(&self, place: Symbol) -> Self {
        self - &(&self.stride(place) * &place.into())
    }

    /// The quotient, if the divisor is one product and goes into every term.
    pub(super) fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let [(factors, by)] = Vec::from_iter(divisor.terms())[..] else { return None };
        let quotient = |(product, coefficient): (&[Symbol], i64)| {
            let mut left = product.to_vec();
            for factor in factors {
                left.remove(left.iter().position(|own| own == factor)?);
            }
            (coefficient.checked_rem(by)? == 0).then(|| (left, coefficient / by))
        };
        self.terms().map(quotient).collect::<Option<Vec<_>>>().map(Self::of)
    }
}

impl From<i64> for Poly {
    fn from(value: i64) -> Self {
        Self::of([(Vec::new(), value)])
    }
}

impl From<Symbol> for Poly {
    fn from(symbol: Symbol) -> Self {
        Self::of([(vec![symbol], 1)])
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        Poly::of(self.0.clone().into_iter().chain(other.0.clone()))
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self.add(&other.mul(&Poly::from(-1)))
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        Poly::of(
            self.terms().flat_map(|(left, a)| {
                other.terms().map(move |(right, b)| ([left, right].concat(), a.saturating_mul(b)))
            }),
        )
    }
}

impl std::iter::Product for Poly {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.into(), |product, factor| &product * &factor)
    }
}
