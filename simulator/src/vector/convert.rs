//! Between elements in memory and the two types that instructions compute in: `f32` and `i64`.
//!
//! Sixteen-bit floats compute in `f32` and round once more. That is exact for the four operations and the square root.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use multiversion::multiversion;

use crate::element::Element;

/// In the order of `RoundMode`, without its `CAST_NONE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Floor,
    Ceil,
    /// To nearest, with ties away from zero.
    Away,
    Truncate,
    Odd,
}

#[inline(always)]
fn read<T: Pod, U>(bytes: &[u8], values: &mut [U], widen: impl Fn(T) -> U) {
    values.iter_mut().zip(cast_slice::<u8, T>(bytes)).for_each(|(value, &element)| *value = widen(element));
}

#[inline(always)]
fn write<T: Pod, U: Copy>(values: &[U], bytes: &mut [u8], narrow: impl Fn(U) -> T) {
    cast_slice_mut::<u8, T>(bytes).iter_mut().zip(values).for_each(|(element, &value)| *element = narrow(value));
}

/// `bytes` must be aligned for the element, here and below.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn load_floats(element: Element, bytes: &[u8], values: &mut [f32]) {
    match element {
        Element::F32 => values.copy_from_slice(cast_slice(bytes)),
        Element::F16 => cast_slice::<u8, f16>(bytes).convert_to_f32_slice(values),
        Element::BF16 => read(bytes, values, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
        _ => unreachable!("{element} is not computed as a float"),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn load_integers(element: Element, bytes: &[u8], values: &mut [i64]) {
    match element {
        Element::I4 => {
            let nibble = |lane: usize| (bytes[lane / 2] << (4 - lane % 2 * 4)) as i8 >> 4;
            values.iter_mut().enumerate().for_each(|(lane, value)| *value = nibble(lane).into());
        }
        Element::I8 => read::<i8, _>(bytes, values, i64::from),
        Element::U8 | Element::Other => read::<u8, _>(bytes, values, i64::from),
        Element::I16 => read::<i16, _>(bytes, values, i64::from),
        Element::U16 => read::<u16, _>(bytes, values, i64::from),
        Element::I32 => read::<i32, _>(bytes, values, i64::from),
        Element::U32 => read::<u32, _>(bytes, values, i64::from),
        Element::I64 | Element::U64 => values.copy_from_slice(cast_slice(bytes)),
        _ => unreachable!("{element} is not computed as an integer"),
    }
}

/// Stores the low bits of each value, or the nearest value that fits if it `saturates`.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn store_integers(element: Element, values: &[i64], bytes: &mut [u8], saturates: bool) {
    let (least, greatest) = if saturates { element.limits() } else { (i64::MIN, i64::MAX) };
    let fit = |value: i64| value.max(least).min(greatest);
    match element.bits() {
        4 => {
            let pack = |pair: &[i64]| pair.iter().rev().fold(0, |byte, &value| byte << 4 | fit(value) as u8 & 15);
            bytes.iter_mut().zip(values.chunks(2)).for_each(|(byte, pair)| *byte = pack(pair));
        }
        8 => write(values, bytes, |value| fit(value) as u8),
        16 => write(values, bytes, |value| fit(value) as u16),
        32 => write(values, bytes, |value| fit(value) as u32),
        _ => write(values, bytes, |value| value),
    }
}

/// Rounds to nearest. A 16-bit type that `saturates` keeps no infinity and no NaN.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn store_floats(element: Element, values: &[f32], bytes: &mut [u8], saturates: bool) {
    match element {
        Element::F32 => bytes.copy_from_slice(cast_slice(values)),
        Element::F16 => cast_slice_mut::<u8, f16>(bytes).convert_from_f32_slice(values),
        Element::BF16 => write(values, bytes, |value: f32| {
            let bits = value.to_bits();
            (if value.is_nan() { bits | 0x40_0000 } else { bits + 0x7FFF + (bits >> 16 & 1) } >> 16) as u16
        }),
        _ => unreachable!("{element} is not computed as a float"),
    }
    if saturates {
        saturate(element, bytes);
    }
}

pub(super) fn saturate(element: Element, bytes: &mut [u8]) {
    let infinity = match element {
        Element::F16 => f16::INFINITY.to_bits(),
        Element::BF16 => bf16::INFINITY.to_bits(),
        _ => return,
    };
    for bits in cast_slice_mut::<u8, u16>(bytes) {
        *bits = if *bits & 0x7FFF > infinity { 0 } else { *bits - u16::from(*bits & 0x7FFF == infinity) };
    }
}

/// Rounds intermediate results to what the element holds.
pub(super) fn round_to(element: Element, values: &mut [f32], saturates: bool) {
    if element != Element::F32 {
        let mut narrow = [0u16; 64];
        for values in values.chunks_mut(narrow.len()) {
            let bytes = cast_slice_mut(&mut narrow[..values.len()]);
            store_floats(element, values, bytes, saturates);
            load_floats(element, bytes, values);
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn round_to_whole(values: &mut [f32], rounding: Rounding) {
    let values = values.iter_mut();
    // Adding zero turns -0 into +0, as the chip does.
    match rounding {
        Rounding::Floor => values.for_each(|value| *value = value.floor() + 0.0),
        Rounding::Ceil => values.for_each(|value| *value = value.ceil() + 0.0),
        Rounding::Truncate => values.for_each(|value| *value = value.trunc() + 0.0),
        Rounding::Away => values.for_each(|value| *value = value.round() + 0.0),
        Rounding::Nearest | Rounding::Odd => values.for_each(|value| *value = value.round_ties_even() + 0.0),
    }
}

/// Stores whole numbers in an integer type. They saturate, and NaN gives 0.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn store_whole(element: Element, values: &[f32], bytes: &mut [u8]) {
    if element == Element::I32 {
        return write(values, bytes, |value: f32| {
            let tamed = if value.is_nan() { 0.0 } else { value.clamp(-2_147_483_648.0, 2_147_483_520.0) };
            // SAFETY: it was just brought into range. Unlike `as`, this is vectorised.
            if value > 2_147_483_520.0 { i32::MAX } else { unsafe { tamed.to_int_unchecked() } }
        });
    }
    let integers: Vec<i64> = values.iter().map(|&value| value as i64).collect();
    store_integers(element, &integers, bytes, true);
}

/// Stores exact values in a floating-point type, by any rounding.
pub(super) fn store_rounded(element: Element, exact: impl Iterator<Item = f64>, bytes: &mut [u8], rounding: Rounding) {
    let size = element.bytes();
    let decode = |bits: u32| match element {
        Element::F16 => f16::from_bits(bits as u16).to_f64(),
        Element::BF16 => bf16::from_bits(bits as u16).to_f64(),
        _ => f32::from_bits(bits).into(),
    };
    for (value, lane) in exact.zip(bytes.chunks_exact_mut(size)) {
        let magnitude = value.abs();
        let nearest = match element {
            Element::F16 => f16::from_f32(magnitude as f32).to_bits().into(),
            Element::BF16 => bf16::from_f32(magnitude as f32).to_bits().into(),
            _ => (magnitude as f32).to_bits(),
        };
        let below = nearest - u32::from(decode(nearest) > magnitude);
        let grows = match rounding {
            _ if decode(nearest) == magnitude || value.is_nan() => false,
            Rounding::Nearest => nearest > below,
            Rounding::Floor => value < 0.0,
            Rounding::Ceil => value > 0.0,
            Rounding::Away => nearest > below || magnitude - decode(below) == decode(below + 1) - magnitude,
            Rounding::Truncate => false,
            Rounding::Odd => below & 1 == 0,
        };
        let bits = (below + u32::from(grows)) | u32::from(value.is_sign_negative()) << (8 * size - 1);
        lane.copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

/// An integer as an `f64` that rounds to any narrower type as the integer itself would.
pub(super) fn sticky(value: i64) -> f64 {
    let magnitude = value.unsigned_abs();
    let kept =
        if magnitude >> 53 == 0 { magnitude } else { magnitude & !0x7FF | u64::from(magnitude & 0x7FF != 0) << 11 };
    (kept as f64).copysign(value as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(element: Element, value: f64, rounding: Rounding) -> f32 {
        let (mut word, mut result) = ([0u32], [0.0]);
        let bytes = &mut cast_slice_mut(&mut word)[..element.bytes()];
        store_rounded(element, std::iter::once(value), bytes, rounding);
        load_floats(element, bytes, &mut result);
        result[0]
    }

    #[test]
    fn each_rounding_takes_its_side_of_a_tie() {
        use Rounding::*;
        let all = [Nearest, Floor, Ceil, Away, Truncate, Odd];
        let of = |value| all.map(|rounding| narrowed(Element::F16, value, rounding));
        assert_eq!(of(2049.0), [2048.0, 2048.0, 2050.0, 2050.0, 2048.0, 2050.0]);
        assert_eq!(of(-2051.0), [-2052.0, -2052.0, -2050.0, -2052.0, -2050.0, -2050.0]);
        assert_eq!(of(1e6), [f32::INFINITY, 65504.0, f32::INFINITY, f32::INFINITY, 65504.0, 65504.0]);
        assert_eq!(narrowed(Element::F32, sticky((1 << 60) + 1), Ceil), 2f32.powi(60).next_up());
    }

    #[test]
    fn the_fast_path_rounds_like_the_general_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for element in [Element::F16, Element::BF16] {
            for value in (0..20_000).map(|_| f32::from_bits(random.u32(..))).filter(|value| !value.is_nan()) {
                let mut fast = [value];
                round_to(element, &mut fast, false);
                assert_eq!(fast[0].to_bits(), narrowed(element, value.into(), Rounding::Nearest).to_bits(), "{value}");
            }
        }
    }
}
