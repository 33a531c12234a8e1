//! What the Fixpipe does to each element on its way out of L0C.

use bytemuck::{cast_slice, cast_slice_mut};
use cannbot_base::rules::simulator::UNSUPPORTED_DTYPE;
use cannbot_base::text;

use crate::abi::Args;
use crate::element::Element::{self, *};
use crate::trouble::{Outcome, trouble};
use crate::vector::convert;

/// Where a conversion's parameters come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scales {
    None,
    One,
    ByColumn,
}

/// From a type in L0C to the type that is stored.
type Pair = (Element, Element);

/// In the order of `QuantMode_t`, each with the pairs of types that it converts.
const MODES: [(&str, Scales, &[Pair]); 9] = [
    ("NoQuant", Scales::None, &[(F32, F32), (I32, I32)]),
    ("F322F16", Scales::None, &[(F32, F16)]),
    ("F322BF16", Scales::None, &[(F32, BF16)]),
    ("DEQF16", Scales::One, &[(I32, F16)]),
    ("VDEQF16", Scales::ByColumn, &[(I32, F16)]),
    ("QF322B8_PRE", Scales::One, &[(F32, I8), (F32, U8)]),
    ("VQF322B8_PRE", Scales::ByColumn, &[(F32, I8), (F32, U8)]),
    ("REQ8", Scales::One, &[(I32, I8), (I32, U8)]),
    ("VREQ8", Scales::ByColumn, &[(I32, I8), (I32, U8)]),
];

/// The 64 bits that say how to scale a column.
#[derive(Clone, Copy)]
struct Parameter(u64);

impl Parameter {
    /// The hardware keeps 10 bits of the mantissa.
    fn scale(self) -> f32 {
        f32::from_bits(self.0 as u32 & !0x1FFF)
    }

    /// An integer may first be shifted down into 16 bits.
    fn narrow(self, value: i32) -> f32 {
        let shifted = || (value >> ((self.0 >> 32 & 15) + 1)).clamp(i16::MIN.into(), i16::MAX.into());
        (if self.0 >> 36 & 1 == 1 { shifted() } else { value }) as f32
    }

    fn to_byte(self, scaled: f32) -> u8 {
        let offset = (self.0 << 18) as i64 >> 55;
        let value = scaled.clamp(-256.0, 255.0).round_ties_even() as i64 + offset;
        (if self.0 >> 46 & 1 == 1 { value.clamp(-128, 127) } else { value.clamp(0, 255) }) as u8
    }
}

pub(super) struct Conversion {
    from: Element,
    to: Element,
    pub scales: Scales,
    rectifies: bool,
}

impl Conversion {
    pub(super) fn read(args: &mut Args<'_>, from: Element, to: Element) -> Outcome<Self> {
        let (name, scales, pairs) = MODES[args.within("quantPre", 0..=MODES.len() - 1)?];
        if pairs.contains(&(from, to)) {
            return Ok(Self { from, to, scales, rectifies: args.within("reluPre", 0..=1)? == 1 });
        }
        let fitting: Vec<_> = MODES.iter().filter(|mode| mode.2.contains(&(from, to))).map(|mode| mode.0).collect();
        let help = match fitting.is_empty() {
            true => "no mode does: write float or int32_t, and `Cast` on a vector core".to_owned(),
            false => format!("set `quantPre` to {}", text::join(fitting, " or ")),
        };
        Err(trouble(&UNSUPPORTED_DTYPE, format!("the mode {name} does not turn {from} into {to}"), help))
    }

    /// Converts rows of as many elements as there are `parameters`.
    pub(super) fn apply(&self, mut sums: Vec<u32>, parameters: &[u64], saturates: bool) -> Vec<u8> {
        if self.rectifies {
            let is_negative = |bits: u32| (bits as i32) < 0 && !(self.from == F32 && f32::from_bits(bits).is_nan());
            sums.iter_mut().for_each(|bits| *bits = if is_negative(*bits) { 0 } else { *bits });
        }
        if self.from == self.to {
            return cast_slice(&sums).to_vec();
        }
        let columns = || parameters.iter().map(|&bits| Parameter(bits)).cycle();
        if self.scales != Scales::None {
            for (bits, parameter) in sums.iter_mut().zip(columns()) {
                let value = if self.from == I32 { parameter.narrow(*bits as i32) } else { f32::from_bits(*bits) };
                *bits = (value * parameter.scale()).to_bits();
            }
        }
        let values: &[f32] = cast_slice(&sums);
        if !self.to.is_float() {
            return values.iter().zip(columns()).map(|(&value, parameter)| parameter.to_byte(value)).collect();
        }
        let mut narrow = vec![0u16; values.len()];
        convert::store_floats(self.to, values, cast_slice_mut(&mut narrow), saturates);
        cast_slice(&narrow).to_vec()
    }
}
