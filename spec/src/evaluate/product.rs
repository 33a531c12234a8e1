//! Matrix products and convolutions in each kind of arithmetic. Every bound is itself a few such products.

use cannbot_base::DType;

use super::bilinear::Bilinear;
use super::enclosure::Enclosure;
use super::fold::{LARGEST, ROUNDING, any_order_slack};
use super::integer::Span;
use super::number::Arithmetic;
use super::walk::{Value, Walk};
use crate::ir::{Kind, NodeId};

/// Three signed digits of so many bits make an int32, and float64 sums any number of their products exactly.
const DIGIT_BITS: u32 = 11;
/// Six standard deviations of an error that is uniform up to 1.
const SIX_DEVIATIONS: f64 = 3.5;

impl<N: Arithmetic> Walk<'_, N> {
    pub(super) fn product(&self, id: NodeId, factors: [NodeId; 2]) -> Vec<N> {
        let (kind, product) = (self.kinds[id.index()], Bilinear::new(self.graph[id].op, id, factors, &self.resolved));
        if kind.is_integer() {
            let [a, b] = factors.map(|factor| self.factor(factor, kind, N::span));
            return integers(&product, &a, &b).map(N::from_span).collect();
        }
        let narrow = self.narrow_dtype(id);
        if N::IS_INTERVAL {
            let [a, b] = factors.map(|factor| self.factor(factor, kind, |value| Factor::new(value.ends(), narrow)));
            let depth = self.resolved.depth(id, self.graph[id].op) as f64;
            return intervals(&product, depth, &a, &b).map(|value| N::from_ends(value.ends())).collect();
        }
        let taken = |value: f64| narrow.filter(|_| !N::IS_EXACT).map_or(value, |dtype| dtype.round(value));
        let [a, b] = factors.map(|factor| self.factor(factor, kind, |value| taken(value.ends()[0])));
        product.apply(&a, &b).into_iter().map(N::from_real).collect()
    }

    /// Whether a factor has a finite element that the Cube unit would take as an infinity.
    pub(super) fn overflows_factor(&self, id: NodeId) -> bool {
        let Some((factors, dtype)) = self.graph[id].op.factors().zip(self.narrow_dtype(id)) else { return false };
        let overflows = |value: &N| value.ends().iter().any(|end| end.is_finite() && end.abs() > dtype.max_value());
        factors.into_iter().any(|factor| match self.value(factor) {
            Some(Value::Computed(values)) => self.kinds[factor.index()] == Kind::Real && values.iter().any(overflows),
            _ => false,
        })
    }

    /// The 16-bit float that a product's factors are rounded to, if any.
    fn narrow_dtype(&self, id: NodeId) -> Option<DType> {
        self.spec.cube_dtype(id, self.types).filter(|dtype| matches!(dtype, DType::Float16 | DType::BFloat16))
    }

    fn factor<T>(&self, id: NodeId, kind: Kind, convert: impl Fn(N) -> T) -> Vec<T> {
        (0..self.resolved.shapes[id.index()].elements() as usize).map(self.reader(id, kind)).map(convert).collect()
    }
}

type Measure<'a, T> = &'a dyn Fn(&T) -> f64;

/// The sum of the products of some finite measures of the two factors' elements.
fn measured<T>(product: &Bilinear<'_>, a: &[T], b: &[T], pairs: &[[Measure<'_, T>; 2]]) -> Vec<f64> {
    let mut total = vec![0.0; product.count()];
    for [of_a, of_b] in pairs {
        if a.iter().any(|own| of_a(own) != 0.0) && b.iter().any(|own| of_b(own) != 0.0) {
            let part = product.apply(&a.iter().map(of_a).collect::<Vec<_>>(), &b.iter().map(of_b).collect::<Vec<_>>());
            total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
        }
    }
    total
}

fn integers(product: &Bilinear<'_>, a: &[Span], b: &[Span]) -> impl Iterator<Item = Span> + use<> {
    let digit = |place: u32| {
        move |span: &Span| {
            let half = 1 << (DIGIT_BITS - 1);
            let rest = (0..place).fold(span.low, |rest, _| (rest + half) >> DIGIT_BITS);
            ((rest + half).rem_euclid(2 * half) - half) as f64
        }
    };
    let mut sums = vec![0i32; product.count()];
    for (i, j) in (0..3).flat_map(|i| (0..3 - i).map(move |j| (i, j))) {
        for (sum, part) in sums.iter_mut().zip(measured(product, a, b, &[[&digit(i), &digit(j)]])) {
            *sum = sum.wrapping_add((part as i64 as i32) << (DIGIT_BITS * (i + j)));
        }
    }
    let (width, size) = (|span: &Span| (span.high - span.low) as f64, |span: &Span| span.low.abs() as f64);
    let reach = measured(product, a, b, &[[&width, &|span| size(span) + width(span)], [&size, &width]]);
    sums.into_iter().zip(reach).map(|(sum, reach)| {
        let (sum, reach) = (i64::from(sum), reach.min(u32::MAX.into()) as i64);
        Span { low: sum - reach, high: sum + reach }.wrapped(DType::Int32)
    })
}

/// One element of a factor, as a kernel may have it.
#[derive(Clone, Copy, Default)]
struct Factor {
    /// Infinite or NaN only if the element surely is.
    middle: f64,
    radius: f64,
    /// `middle` as the Cube unit takes it, and the most that rounding can move any value of the interval.
    rounded: f64,
    rounding: f64,
    is_unknown: bool,
}

impl Factor {
    fn new([low, high]: [f64; 2], narrow: Option<DType>) -> Self {
        let is_kept = |dtype: &DType| dtype.round(low) == low && (low == high || dtype.round(high) == high);
        let (middle, size) = (low.midpoint(high), low.abs().max(high.abs()));
        let exact = Self { middle, radius: (high - low) / 2.0, rounded: middle, ..Self::default() };
        match narrow.filter(|dtype| !is_kept(dtype)) {
            _ if low.is_nan() || low == high && low.is_infinite() => Self { radius: 0.0, ..exact },
            narrow if narrow.map_or(size, |dtype| dtype.round(size)).is_infinite() => {
                Self { is_unknown: true, ..Self::default() }
            }
            Some(dtype) => {
                let (relative, least) = if dtype == DType::Float16 { (-11, -25) } else { (-8, -134) };
                let rounding = (size * 2f64.powi(relative)).max(2f64.powi(least)).min(size);
                Self { rounded: dtype.round(middle), rounding, ..exact }
            }
            None => exact,
        }
    }

    /// 0 for an infinity or a NaN, which needs no bound.
    fn size(&self) -> f64 {
        if self.middle.is_finite() { self.middle.abs() + self.radius } else { 0.0 }
    }

    fn is_whole(&self) -> bool {
        self.radius == 0.0 && self.rounding == 0.0 && self.middle.fract() == 0.0
    }

    /// Whether an infinity times it could be more than one of inf, -inf and NaN.
    fn straddles_zero(&self) -> bool {
        self.size() > 0.0 && self.middle.abs() <= self.radius + self.rounding
    }
}

fn intervals(
    product: &Bilinear<'_>,
    depth: f64,
    a: &[Factor],
    b: &[Factor],
) -> impl Iterator<Item = Enclosure> + use<> {
    let of_both = |part: fn(&Factor) -> f64| {
        product.apply(&a.iter().map(part).collect::<Vec<_>>(), &b.iter().map(part).collect::<Vec<_>>())
    };
    let each_way = |one: &dyn Fn(&Factor) -> f64, other: &dyn Fn(&Factor) -> f64| {
        measured(product, a, b, &[[one, other], [other, one]])
    };
    let (exact, sizes) = (of_both(|own| own.middle), of_both(Factor::size));
    let is_rounded = a.iter().chain(b).any(|own| own.rounding > 0.0);
    let rounded = if is_rounded { of_both(|own| own.rounded) } else { exact.clone() };
    let radii = each_way(&|own| own.radius, &Factor::size);
    // A kernel may scale a factor before it rounds it, as a running softmax does, so its errors are not the measured
    // ones. Their worst case would hide a dropped term.
    let worst = each_way(&|own| own.rounding, &|own| own.size() + own.rounding);
    let squares = each_way(&|own| own.rounding.powi(2), &|own| own.size().powi(2));
    let doubts = doubts(product, a, b);
    let are_whole = a.iter().chain(b).all(Factor::is_whole);

    (0..product.count()).map(move |at| {
        let (exact, size) = (exact[at], sizes[at]);
        if doubts[at] > 0.0 || (size > LARGEST / 2.0 && !exact.is_nan()) {
            return Enclosure::UNKNOWN;
        } else if !exact.is_finite() {
            return Enclosure::from_ends([exact; 2]);
        }
        // Terms of one sign and size can all round the same way.
        let alike = worst[at] * exact.abs() / size.max(f64::MIN_POSITIVE);
        let narrowing = (SIX_DEVIATIONS * squares[at].sqrt() + alike).min(worst[at]);
        let summing = match size == 0.0 || (are_whole && size * ROUNDING <= 1.0) {
            true => 0.0,
            false => any_order_slack(depth, size, exact.abs()) + depth * f64::from(f32::MIN_POSITIVE),
        };
        let slack = radii[at] + summing;
        let ends = [(exact - narrowing).min(rounded[at]) - slack, (exact + narrowing).max(rounded[at]) + slack];
        Enclosure::from_ends(ends).with_either_zero()
    })
}

/// For each element of the result, how many of its terms could be anything.
fn doubts(product: &Bilinear<'_>, a: &[Factor], b: &[Factor]) -> Vec<f64> {
    let count = |test: fn(&Factor) -> bool| move |own: &Factor| f64::from(u8::from(test(own)));
    let (any, unknown) = (count(|_| true), count(|own| own.is_unknown));
    let (infinite, straddling) = (count(|own| own.middle.is_infinite()), count(Factor::straddles_zero));
    let mut doubts = measured(
        product,
        a,
        b,
        &[[&unknown, &any], [&any, &unknown], [&infinite, &straddling], [&straddling, &infinite]],
    );
    // A kernel may skip a convolution's padding and gaps or multiply by them, which shows in a weight that is not finite.
    let special = count(|own| own.is_unknown || !own.middle.is_finite());
    if product.is_convolution() && b.iter().any(|own| special(own) > 0.0) {
        let met = measured(product, a, b, &[[&any, &special]]);
        let totals = product.channel_totals(&b.iter().map(special).collect::<Vec<_>>());
        doubts.iter_mut().zip(totals.zip(met)).for_each(|(doubts, (total, met))| *doubts += total - met);
    }
    doubts
}
