//! Conversions that scale by what `SetDeqScale` set.

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::INVALID_CAST;

use super::cost::charge;
use super::lanes::{self, NARROW, Operand, Run, WIDE};
use super::{cast, overlap};
use crate::abi::{Args, Kind, Local};
use crate::core::{Core, check_alignment};
use crate::element::Element::*;
use crate::memory::Access;
use crate::memory::local::BLOCK;
use crate::trouble::{Outcome, Trouble, trouble};

/// The lanes of a block of int16_t.
const LANES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Scale {
    Half(f32),
    /// A scale, an offset and a sign mode in one word.
    Packed(u64),
    /// One such word for each lane of a block.
    Table(Local),
}

pub(super) fn set_scale(core: &mut Core, args: &mut Args<'_>) {
    core.vector.scale = Some(match args.peek() {
        Some(Kind::Value) => Scale::Half(args.scalar().as_float()),
        Some(Kind::Local) => Scale::Table(args.local("vdeq")),
        _ => Scale::Packed(args.integer() as u64),
    });
}

fn unset(core: &Core, call: &str) -> Box<Trouble> {
    let message = format!("`{}` scales by a register that has not been set for it", core.name);
    trouble(&INVALID_CAST, message, format!("call `{call}` first"))
}

pub(super) fn half_scale(core: &Core) -> Outcome<f32> {
    if let Some(Scale::Half(scale)) = core.vector.scale {
        Ok(scale)
    } else {
        Err(unset(core, "SetDeqScale(half(scale))"))
    }
}

fn words(core: &mut Core, by_lane: bool) -> Outcome<[u64; LANES]> {
    match (core.vector.scale, by_lane) {
        (Some(Scale::Packed(word)), false) => Ok([word; LANES]),
        (Some(Scale::Table(table)), true) => {
            let start = check_alignment(core, &table, BLOCK)?;
            core.touch(Pipe::Vector, &table, Access::Read, std::iter::once(start..start + 8 * LANES))?;
            Ok(bytemuck::pod_read_unaligned(core.local.bytes(start..start + 8 * LANES)))
        }
        (_, true) => Err(unset(core, "SetDeqScale(vdeq, vdeqInfo)")),
        (_, false) => Err(unset(core, "SetDeqScale(scale, offset, signMode)")),
    }
}

/// The chip keeps ten bits of the scale's fraction, and nine bits of the product and of the offset.
fn quantise(value: i16, word: u64) -> u8 {
    let (scale, offset) = (f32::from_bits(word as u32 & !0x1FFF), (word << 18) as i64 >> 55);
    let sum = ((f32::from(value) * scale).round_ties_even() as i64).clamp(-256, 255) + offset;
    (if word >> 46 & 1 == 1 { sum.clamp(-128, 127) } else { sum.clamp(0, 255) }) as u8
}

pub(super) fn cast(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let (mut dst, src) =
        (Operand::read(args, "dst", extent, [WIDE, NARROW])?, Operand::read(args, "src", extent, [WIDE, NARROW])?);
    match (src.element(), dst.element()) {
        (I32, F16) => return cast::convert(core, extent, [dst, src], 1),
        (I16, I8 | U8) => {}
        (from, to) => {
            let message = format!("the chip has no `{}` from {from} to {to}", core.name);
            return Err(trouble(&INVALID_CAST, message, "it takes int32_t to half, and int16_t to int8_t or uint8_t"));
        }
    }
    let (by_lane, upper_half) = (args.flag(), args.flag());
    // Each block of the source fills one half of a block of the destination.
    dst.tensor.element = I16;
    let lanes = lanes::Lanes::resolve(core, extent, I16.per_repeat())?;
    let runs = lanes.runs(&[dst, src]);
    let each = |run: &Run| {
        (run.lane..run.lane + run.count).map({
            let repeat = run.repeat;
            move |lane| (repeat, lane)
        })
    };
    let target = |(repeat, lane): (usize, usize)| {
        dst.address(repeat, lane / LANES * LANES) + usize::from(upper_half) * LANES + lane % LANES
    };
    check_alignment(core, &dst.tensor, BLOCK)?;
    lanes::issue(core, &runs, None, &[src])?;
    let words = words(core, by_lane)?;
    core.touch(Pipe::Vector, &dst.tensor, Access::Write, runs.iter().flat_map(each).map(target).map(|at| at..at + 1))?;
    overlap::check(core, &lanes, &runs, &dst, &src, false);
    charge(core, "Cast", &lanes, &[dst], &[src]);
    if core.skips_data {
        return Ok(());
    }
    let source = core.local.pack(src.spans(&runs), core.site);
    for (index, place) in runs.iter().flat_map(each).enumerate() {
        let (at, value) = (target(place), i16::from_le_bytes([source.bytes[2 * index], source.bytes[2 * index + 1]]));
        core.local.write(at, &[quantise(value, words[place.1 % LANES])]);
        if let Some(origin) = source.origin.filter(|_| source.unknown[2 * index..][..2] != [0, 0]) {
            core.local.set_unknown(at..at + 1, origin);
        }
    }
    Ok(())
}
