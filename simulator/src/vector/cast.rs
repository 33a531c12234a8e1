//! Conversions between element types.

use cannbot_base::rules::simulator::INVALID_CAST;

use super::compute::{CHUNK, chunks, flow, settle};
use super::convert::{self, Rounding};
use super::dequantize;
use super::elementwise::begin;
use super::lanes::{self, NARROW, Operand, Run, WIDE};
use crate::abi::{Args, Extent};
use crate::core::Core;
use crate::element::Element::{self, *};
use crate::memory::local::LocalMemory;
use crate::trouble::{Outcome, trouble};

const MODE_NAMES: [&str; 7] =
    ["CAST_NONE", "CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_ROUND", "CAST_TRUNC", "CAST_ODD"];

/// The values of `RoundMode` that a conversion takes.
fn modes(from: Element, to: Element) -> Option<std::ops::RangeInclusive<usize>> {
    Some(match (from, to) {
        (F32, F16) | (I32, F16) => 0..=6,
        (F16, I8 | U8 | I4) | (I32, F32) | (I16, F16) => 0..=5,
        (F32, BF16 | I16 | I32 | I64 | F32) | (F16, I16 | I32) | (BF16, I32) | (I64, F32) => 1..=5,
        (F16 | BF16 | I16, F32) | (I32, I16 | I64) | (I8 | U8 | I4, F16) | (I64, I32) => 0..=0,
        _ => return None,
    })
}

fn check_conversion(from: Element, to: Element, mode: usize) -> Outcome<Rounding> {
    let Some(modes) = modes(from, to) else {
        let via = [F32, F16, I32].into_iter().find(|&via| modes(from, via).is_some() && modes(via, to).is_some());
        let help = match via {
            _ if from == to => "copy with `DataCopy` or `Adds`".to_owned(),
            Some(via) => format!("go through {via}"),
            None => {
                "convert in steps that the chip has, or use `ReinterpretCast` between signed and unsigned".to_owned()
            }
        };
        return Err(trouble(&INVALID_CAST, format!("the chip has no conversion from {from} to {to}"), help));
    };
    if !modes.contains(&mode) {
        let message =
            format!("the chip does not convert {from} to {to} with {}", MODE_NAMES.get(mode).unwrap_or(&"this mode"));
        return Err(trouble(&INVALID_CAST, message, format!("use {}", MODE_NAMES[modes].join(", "))));
    }
    use Rounding::*;
    Ok([Nearest, Nearest, Floor, Ceil, Away, Truncate, Odd][mode])
}

pub(super) fn cast(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let operands =
        [Operand::read(args, "dst", extent, [WIDE, NARROW])?, Operand::read(args, "src", extent, [WIDE, NARROW])?];
    convert(core, extent, operands, args.integer() as usize)
}

pub(super) fn cast_scalar(args: &mut Args<'_>) -> Outcome<i64> {
    let (to, value, mode) = (args.scalar().element, args.scalar(), args.integer() as usize);
    if !matches!((value.element, to, mode), (F32, F16, 6) | (F32, I32, 1..=4)) {
        let help =
            "float goes to half with CAST_ODD, and to int32_t with CAST_RINT, CAST_FLOOR, CAST_CEIL or CAST_ROUND";
        return Err(trouble(
            &INVALID_CAST,
            format!("the scalar unit has no such conversion from {} to {to}", value.element),
            help,
        ));
    }
    let (rounding, mut values, mut result) = (check_conversion(F32, to, mode)?, [value.as_float()], [0i64]);
    let bytes = &mut bytemuck::cast_slice_mut(&mut result)[..to.bytes()];
    if to == F16 {
        convert::store_rounded(to, values.into_iter().map(f64::from), bytes, rounding);
    } else {
        convert::round_to_whole(&mut values, rounding);
        convert::store_whole(to, &values, bytes);
    }
    Ok(result[0])
}

pub(super) fn convert(core: &mut Core, extent: Extent, mut operands: [Operand; 2], mode: usize) -> Outcome {
    let (to, from) = (operands[0].element(), operands[1].element());
    let rounding = check_conversion(from, to, mode)?;
    let scale = if (from, to) == (I32, F16) { Some(dequantize::half_scale(core)?) } else { None };
    let lanes = lanes::resolve_for(core, extent, &mut operands)?;
    let conversion =
        Conversion { dst: operands[0], src: operands[1], rounding, saturating: core.vector.saturating, scale };
    for run in begin(core, &lanes, &operands)?.unwrap_or_default() {
        let shadow = flow(&core.local, core.site, run, &operands[0], &operands[1..], false);
        if from.is_float() {
            conversion.of_floats(&mut core.local, run);
        } else {
            conversion.of_integers(&mut core.local, run);
        }
        settle(&mut core.local, operands[0].span(run), shadow);
    }
    Ok(())
}

struct Conversion {
    dst: Operand,
    src: Operand,
    rounding: Rounding,
    saturating: bool,
    scale: Option<f32>,
}

impl Conversion {
    fn of_floats(&self, ub: &mut LocalMemory, run: Run) {
        let (to, from) = (self.dst.element(), self.src.element());
        let mut values = vec![0.0; run.count.min(CHUNK)];
        for chunk in chunks(run) {
            let values = &mut values[..chunk.count];
            convert::load_floats(from, ub.bytes(self.src.span(chunk)), values);
            let bytes = ub.bytes_mut(self.dst.span(chunk));
            if to == from || !to.is_float() {
                convert::round_to_whole(values, self.rounding);
            }
            if !to.is_float() {
                convert::store_whole(to, values, bytes);
            } else if to == F32 || self.rounding == Rounding::Nearest {
                convert::store_floats(to, values, bytes, self.saturating);
            } else {
                convert::store_rounded(to, values.iter().map(|&value| value.into()), bytes, self.rounding);
                if self.saturating {
                    convert::saturate(to, bytes);
                }
            }
        }
    }

    fn of_integers(&self, ub: &mut LocalMemory, run: Run) {
        let (to, from) = (self.dst.element(), self.src.element());
        let mut values = vec![0; run.count.min(CHUNK)];
        for chunk in chunks(run) {
            let values = &mut values[..chunk.count];
            convert::load_integers(from, ub.bytes(self.src.span(chunk)), values);
            let bytes = ub.bytes_mut(self.dst.span(chunk));
            if !to.is_float() {
                convert::store_integers(to, values, bytes, true);
            } else if from != I64 && (self.rounding == Rounding::Nearest || self.scale.is_some()) {
                let scale = self.scale.unwrap_or(1.0);
                let floats: Vec<f32> = values.iter().map(|&value| value as i32 as f32 * scale).collect();
                convert::store_floats(to, &floats, bytes, self.saturating);
            } else {
                convert::store_rounded(to, values.iter().map(|&value| convert::sticky(value)), bytes, self.rounding);
            }
        }
    }
}
