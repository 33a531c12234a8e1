//! The arithmetic of one lane, in loops that the compiler vectorises. Every CPU gives the same bits.

use bytemuck::cast_slice_mut;
use multiversion::multiversion;

use super::convert::{load_floats, load_integers, store_floats, store_integers};
use crate::element::Element;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unary {
    Abs,
    Exp,
    Ln,
    Not,
    Reciprocal,
    Relu,
    Rsqrt,
    Sqrt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    LeakyRelu,
    And,
    Or,
    ShiftLeft,
    ShiftRight,
    /// Adds the last bit that is shifted out.
    RoundingShiftRight,
}

#[inline(always)]
fn map<T: Copy>(values: &mut [T], function: impl Fn(T) -> T) {
    values.iter_mut().for_each(|value| *value = function(*value));
}

#[inline(always)]
fn zip<T: Copy>(left: &mut [T], right: &[T], function: impl Fn(T, T) -> T) {
    left.iter_mut().zip(right).for_each(|(left, &right)| *left = function(*left, right));
}

const LN_2_HIGH: f32 = 0.693_359_4;
const LN_2_LOW: f32 = -2.121_944_4e-4;

#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    const SHIFT: f32 = 12_582_912.0;
    let x = x.clamp(-104.0, 89.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, SHIFT);
    let (whole, exponent) = (shifted - SHIFT, shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32);
    let rest = whole.mul_add(-LN_2_LOW, whole.mul_add(-LN_2_HIGH, x));
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let mantissa = series.into_iter().fold(1.0f32 / 5040.0, |sum, term| sum.mul_add(rest, term));
    // In two steps, so that subnormal results and overflow come out right.
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) << 23) as u32);
    mantissa * power(exponent >> 1) * power(exponent.wrapping_sub(exponent >> 1))
}

#[inline(always)]
fn ln(x: f32) -> f32 {
    let tiny = x < f32::MIN_POSITIVE;
    let bits = (if tiny { x * 8_388_608.0 } else { x }).to_bits() as i32;
    // The mantissa lands between the roots of 1/2 and 2.
    let exponent = bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let excess = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32) - 1.0;
    let exponent = exponent.wrapping_sub(if tiny { 23 } else { 0 }) as f32;
    // ln(1 + f) = 2 atanh(s) for s = f / (2 + f), and 2 s = f - s f.
    let s = excess / (2.0 + excess);
    let square = s * s;
    let tail = square
        * [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0].into_iter().fold(2.0f32 / 9.0, |sum, term| sum.mul_add(square, term));
    let regular = exponent.mul_add(LN_2_HIGH, excess + s.mul_add(tail - excess, exponent * LN_2_LOW));
    let special = if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    if x > 0.0 && x < f32::INFINITY { regular } else { special }
}

/// The chip looks `Reciprocal` and `Rsqrt` up in a table, by the first bits of the mantissa, and gives nine bits.
#[inline(always)]
fn estimate(x: f32, index_bits: u32, function: impl Fn(f64) -> f64) -> f32 {
    let step = 1u64 << (52 - index_bits);
    let middle = f64::from_bits(f64::from(x).to_bits() & !(step - 1) | step >> 1);
    let rounded = f64::from_bits(function(middle).to_bits().wrapping_add(1 << 43) & !((1 << 44) - 1));
    let exact = function(x.into()) as f32;
    if x != 0.0 && x.is_finite() && !exact.is_nan() { rounded as f32 } else { exact }
}

/// A NaN wins, and +0 is above -0.
#[inline(always)]
pub(super) fn max(left: f32, right: f32) -> f32 {
    let greater = if left > right || left.is_nan() { left } else { right };
    if left == right { f32::from_bits(left.to_bits() & right.to_bits()) } else { greater }
}

#[inline(always)]
pub(super) fn min(left: f32, right: f32) -> f32 {
    -max(-left, -right)
}

/// The first greatest or least value and its index, unless one is a NaN.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn extreme_number(values: &[f32], greatest: bool) -> Option<(usize, f32)> {
    let flip = if greatest { 0 } else { !0 };
    let rank = |value: f32| value.to_bits() as i32 ^ (value.to_bits() as i32 >> 31 & i32::MAX) ^ flip;
    let (mut best, mut any_nan) = (i32::MIN, false);
    for &value in values {
        (best, any_nan) = (best.max(rank(value)), any_nan | value.is_nan());
    }
    let index = values.iter().position(|&value| rank(value) == best).filter(|_| !any_nan)?;
    Some((index, values[index]))
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn unary_floats(operation: Unary, values: &mut [f32]) {
    match operation {
        Unary::Abs => map(values, f32::abs),
        Unary::Exp => values.iter_mut().for_each(|value| *value = exp(*value)),
        Unary::Ln => values.iter_mut().for_each(|value| *value = ln(*value)),
        Unary::Reciprocal => map(values, |x| estimate(x, 8, f64::recip)),
        Unary::Relu => map(values, |x| max(x, 0.0)),
        Unary::Rsqrt => map(values, |x| estimate(x, 7, |x| x.sqrt().recip())),
        Unary::Sqrt => map(values, f32::sqrt),
        Unary::Not => unreachable!("floats have no `Not`"),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn binary_floats(operation: Binary, left: &mut [f32], right: &[f32]) {
    match operation {
        Binary::Add => zip(left, right, |a, b| a + b),
        Binary::Sub => zip(left, right, |a, b| a - b),
        Binary::Mul => zip(left, right, |a, b| a * b),
        Binary::Div => zip(left, right, |a, b| a / b),
        Binary::Max => zip(left, right, max),
        Binary::Min => zip(left, right, min),
        Binary::LeakyRelu => zip(left, right, |a, slope| if a.is_sign_negative() { a * slope } else { a }),
        _ => unreachable!("floats have no {operation:?}"),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn unary_integers(operation: Unary, values: &mut [i64]) {
    match operation {
        Unary::Not => map(values, |x| !x),
        Unary::Relu => map(values, |x| x.max(0)),
        _ => unreachable!("integers have no {operation:?}"),
    }
}

/// No result overflows, as the operands have at most 32 bits.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn binary_integers(operation: Binary, element: Element, left: &mut [i64], right: &[i64]) {
    let value_bits = element.limits().1;
    match operation {
        Binary::Add => zip(left, right, i64::wrapping_add),
        Binary::Sub => zip(left, right, i64::wrapping_sub),
        Binary::Mul => zip(left, right, i64::wrapping_mul),
        Binary::Max => zip(left, right, i64::max),
        Binary::Min => zip(left, right, i64::min),
        Binary::And => zip(left, right, |a, b| a & b),
        Binary::Or => zip(left, right, |a, b| a | b),
        // A signed type keeps its sign, and loses the bits below it.
        Binary::ShiftLeft => zip(left, right, |a, by| a & !value_bits | a.wrapping_shl(by as u32) & value_bits),
        Binary::ShiftRight => zip(left, right, |a, by| a.wrapping_shr(by as u32)),
        Binary::RoundingShiftRight => zip(left, right, |a, by| (a + (1 << by >> 1)) >> by),
        Binary::Div | Binary::LeakyRelu => unreachable!("integers have no {operation:?}"),
    }
}

/// Combines `update` into `target`, as an atomic copy does. Only `update` need be aligned.
pub(crate) fn accumulate(operation: Binary, element: Element, target: &mut [u8], update: &[u8]) {
    const LANES: usize = 256;
    let (size, mut aligned, mut aligned_update) = (element.bytes(), [0u32; LANES], [0u32; LANES]);
    for (target, update) in target.chunks_mut(LANES * size).zip(update.chunks(LANES * size)) {
        let count = target.len() / size;
        let (target, update) = (&mut target[..count * size], &update[..count * size]);
        let bytes = &mut cast_slice_mut(&mut aligned)[..count * size];
        bytes.copy_from_slice(target);
        cast_slice_mut(&mut aligned_update)[..count * size].copy_from_slice(update);
        let update = &bytemuck::cast_slice(&aligned_update)[..count * size];
        if element.is_float() {
            let (left, right) = (&mut [0.0; LANES][..count], &mut [0.0; LANES][..count]);
            load_floats(element, bytes, left);
            load_floats(element, update, right);
            binary_floats(operation, left, right);
            store_floats(element, left, bytes, false);
        } else {
            let (left, right) = (&mut [0; LANES][..count], &mut [0; LANES][..count]);
            load_integers(element, bytes, left);
            load_integers(element, update, right);
            binary_integers(operation, element, left, right);
            store_integers(element, left, bytes, false);
        }
        target.copy_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest error over floats of every magnitude, in units of the last place.
    fn worst_error(operation: Unary, exact: fn(f64) -> f64) -> f64 {
        let inputs: Vec<f32> = (0..u32::MAX).step_by(4099).map(f32::from_bits).collect();
        let mut results = inputs.clone();
        unary_floats(operation, &mut results);
        let error = |(&input, &result): (&f32, &f32)| {
            let wanted = exact(input.into());
            let rounded = (wanted as f32).abs();
            if !rounded.is_finite() {
                assert!(
                    result == wanted as f32 || result.is_nan() && wanted.is_nan(),
                    "{operation:?} of {input} is {result}"
                );
                return 0.0;
            }
            assert!(result.is_finite(), "{operation:?} of {input} is {result}");
            (f64::from(result) - wanted).abs() / f64::from(rounded.next_up() - rounded)
        };
        inputs.iter().zip(&results).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn exp_and_ln_are_within_about_an_ulp() {
        assert!(worst_error(Unary::Exp, f64::exp) < 1.0);
        assert!(worst_error(Unary::Ln, f64::ln) < 1.1);
    }

    #[test]
    fn estimates_match_the_samples_in_the_vendors_pages() {
        let of = |operation, mut values: [f32; 3]| {
            unary_floats(operation, &mut values);
            values.map(half::f16::from_f32)
        };
        assert_eq!(of(Unary::Rsqrt, [0.8335, 2.2, 5.36]), [1.094, 0.676, 0.4316].map(half::f16::from_f32));
        assert_eq!(of(Unary::Reciprocal, [-7.152, 1.771, -1.339]), [-0.1396, 0.5645, -0.748].map(half::f16::from_f32));
    }

    #[test]
    fn rsqrt_is_an_estimate() {
        let error = worst_error(Unary::Rsqrt, |x| x.sqrt().recip()) / 2f64.powi(24);
        assert!((1e-3..4e-3).contains(&error), "{error}");
    }
}
