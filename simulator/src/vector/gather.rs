//! Instructions that pick elements and blocks, and move them unchanged.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{INVALID_ARGUMENT, MISALIGNED_ADDRESS};
use multiversion::multiversion;

use super::check_dtype;
use super::cost::charge;
use super::elementwise::begin;
use super::lanes::{self, BLOCKS_PER_REPEAT, Lanes, Operand, WIDE, check_repeats, joined};
use super::overlap::{self, hull};
use crate::abi::{Args, Extent, Local};
use crate::core::{Core, check_alignment};
use crate::element::Element::{self, U16, U32};
use crate::memory::Access;
use crate::memory::local::{BLOCK, Parcel};
use crate::trouble::{Outcome, trouble};

const MAX_COPY_REPEAT_STRIDE: usize = 4095;

/// Moves the bytes of `sources`, in order, to those of `targets`, as part of the latest vector instruction.
pub(super) fn transfer(
    core: &mut Core,
    dst: &Local,
    targets: Vec<Range<usize>>,
    src: &Local,
    sources: &[Range<usize>],
) -> Outcome {
    core.touch(Pipe::Vector, src, Access::Read, std::iter::once(hull(sources.iter().cloned())))?;
    core.touch(Pipe::Vector, dst, Access::Write, targets.iter().cloned())?;
    let parcel = core.local.pack(sources.iter().cloned(), core.site);
    core.local.unpack(&parcel, targets);
    Ok(())
}

/// Reads a tensor whose values steer the instruction.
pub(super) fn read_steering(core: &mut Core, tensor: &Local, spans: &[Range<usize>]) -> Outcome<Parcel> {
    core.touch(Pipe::Vector, tensor, Access::Read, spans.iter().cloned())?;
    Ok(core.local.pack(spans.iter().cloned(), core.site))
}

fn repeats_of(core: &Core, extent: Extent) -> Outcome<usize> {
    let Extent::Repeats(_, repeats) = extent else { unreachable!("the call has no form with a count") };
    check_repeats(core.name, repeats)
}

/// The bytes of the first `count` lanes of each repeat, however many blocks that takes.
fn rows(operand: Operand, repeats: usize, count: usize) -> Vec<Range<usize>> {
    let per_block = operand.element().per_block();
    let blocks = (0..repeats).flat_map(|repeat| (0..count).step_by(per_block).map(move |lane| (repeat, lane)));
    joined(blocks.map(|(repeat, lane)| operand.span(lanes::Run { repeat, lane, count: per_block.min(count - lane) })))
}

pub(super) fn copy(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (extent, limits) = (args.extent(), [WIDE, MAX_COPY_REPEAT_STRIDE]);
    let (dst, src) = (Operand::read(args, "dst", extent, limits)?, Operand::read(args, "src", extent, limits)?);
    check_dtype("Copy", dst.element(), Element::MOVABLE)?;
    let lanes = Lanes::resolve(core, extent, dst.element().per_repeat())?;
    if !core.vector.counting {
        let runs = begin(core, &lanes, &[dst, src])?.unwrap_or_default();
        let parcel = core.local.pack(src.spans(&runs), core.site);
        core.local.unpack(&parcel, dst.spans(&runs));
        return Ok(());
    }
    // Unlike any other instruction, it takes the counter as the length of each repeat.
    let (repeats, count) = (repeats_of(core, extent)?, core.vector.mask as usize);
    lanes::issue(core, &[], Some(&dst), &[src])?;
    core.vector_work(repeats * lanes.repeats, 1, 1);
    if core.skips_data {
        return Ok(());
    }
    transfer(core, &dst.tensor, rows(dst, repeats, count), &src.tensor, &rows(src, repeats, count))
}

/// The blocks that an instruction with no mask writes.
fn whole_repeats(core: &mut Core, dst: Operand, repeats: usize, read: &[Local]) -> Outcome<Vec<Range<usize>>> {
    let sources: Vec<_> = read.iter().copied().map(Operand::dense).collect();
    lanes::issue(core, &[], Some(&dst), &sources)?;
    let per_repeat = dst.element().per_repeat();
    charge(core, core.name, &Lanes::counted(repeats * per_repeat, per_repeat), &[dst], &[]);
    Ok(if core.skips_data { Vec::new() } else { rows(dst, repeats, per_repeat) })
}

pub(super) fn broadcast(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let (dst, src, repeats) =
        (Operand::read(args, "dst", extent, [WIDE; 2])?, args.local("src"), repeats_of(core, extent)?);
    check_dtype("Brcb", src.element, Element::MOVABLE)?;
    if dst.block_stride == 0 {
        return Err(trouble(
            &INVALID_ARGUMENT,
            "`Brcb` has a destination block stride of 0",
            "use a stride of at least 1",
        ));
    }
    let targets = whole_repeats(core, dst, repeats, &[src])?;
    if core.skips_data {
        return Ok(());
    }
    let (start, size) = (src.view.address as usize, src.element.bytes());
    let source = start..start + repeats * BLOCKS_PER_REPEAT * size;
    let parcel = read_steering(core, &src, std::slice::from_ref(&source))?;
    core.touch(Pipe::Vector, &dst.tensor, Access::Write, targets.iter().cloned())?;
    targets.iter().for_each(|target| overlap::forbid(core, target, &source));
    let spread = |bytes: &[u8]| {
        let word = |element: &[u8]| {
            if size == 2 {
                [element[0], element[1], element[0], element[1]]
            } else {
                [element[0], element[1], element[2], element[3]]
            }
        };
        bytes
            .chunks(size)
            .map(|element| [word(element); BLOCK / 4])
            .collect::<Vec<_>>()
            .into_flattened()
            .into_flattened()
    };
    core.local.unpack(
        &Parcel { bytes: spread(&parcel.bytes), unknown: spread(&parcel.unknown), origin: parcel.origin },
        targets,
    );
    Ok(())
}

/// Moves the pieces of `SIZE` bytes to which offsets lead from `base`. An offset that holds no value would read anywhere.
fn follow<const SIZE: usize>(
    core: &mut Core,
    (dst, targets): (&Local, Vec<Range<usize>>),
    (src, base): (&Local, usize),
    (offsets, spans): (&Local, &[Range<usize>]),
) -> Outcome {
    let parcel = read_steering(core, offsets, spans)?;
    let mut numbers: Vec<u32> = parcel.bytes.as_chunks().0.iter().map(|offset| u32::from_le_bytes(*offset)).collect();
    if let Some(span) = spans.iter().find(|span| !core.local.is_known((*span).clone())) {
        core.check_known(span.clone(), "as an address");
        let shadows = numbers.iter_mut().zip(parcel.unknown.as_chunks::<4>().0);
        shadows.filter(|(_, unknown)| **unknown != [0; 4]).for_each(|(offset, _)| *offset = 0);
    }
    if numbers.is_empty() {
        return Ok(());
    }
    let [least, greatest, bits] = survey(&numbers, base as u32);
    if !(bits as usize).is_multiple_of(SIZE)
        && let Some(index) = numbers.iter().position(|&offset| !(base + offset as usize).is_multiple_of(SIZE))
    {
        let (name, start) = (core.name, base + numbers[index] as usize);
        return Err(trouble(
            &MISALIGNED_ADDRESS,
            format!("offset {index} of `{name}` leads to byte {start}, which is no multiple of {SIZE}"),
            "offsets count bytes: multiply each index by the size of what it picks",
        ));
    }
    let (read, written) = (base + least as usize..base + greatest as usize + SIZE, hull(targets.iter().cloned()));
    if overlap::intersect(&written, &read) {
        let mut pieces = numbers.iter().map(|&offset| base + offset as usize..base + offset as usize + SIZE);
        if let Some(piece) = pieces.find(|piece| targets.iter().any(|target| overlap::intersect(target, piece))) {
            overlap::forbid(core, &written, &piece);
        }
    }
    core.touch(Pipe::Vector, src, Access::Read, std::iter::once(read.clone()))?;
    core.touch(Pipe::Vector, dst, Access::Write, targets.iter().cloned())?;
    numbers.iter_mut().for_each(|offset| *offset = (base as u32 + *offset) / SIZE as u32);
    let parcel = core.local.pick::<SIZE>(&numbers, read, core.site);
    core.local.unpack(&parcel, targets);
    Ok(())
}

/// The least and the greatest offset, and every bit that is set in an address that they lead to.
#[multiversion(targets("x86_64+avx2"))]
fn survey(offsets: &[u32], base: u32) -> [u32; 3] {
    let (mut least, mut greatest, mut bits) = (u32::MAX, 0, 0);
    for &offset in offsets {
        (least, greatest, bits) = (least.min(offset), greatest.max(offset), bits | base.wrapping_add(offset));
    }
    [least, greatest, bits]
}

pub(super) fn elements(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let (dst, src, offsets) =
        (Operand::read(args, "dst", extent, [WIDE; 2])?, args.local("src"), args.local("srcOffset"));
    let base = args.within("srcBaseAddr", 0..=u32::MAX as usize)?;
    check_dtype("Gather", src.element, Element::MOVABLE)?;
    let lanes = Lanes::resolve(core, extent, src.element.per_repeat())?;
    let offsets = Operand { repeat_stride: lanes.per_repeat / U32.per_block(), ..Operand::dense(offsets) };
    lanes::issue(core, &[], Some(&dst), &[Operand::dense(src), offsets])?;
    charge(core, "Gather", &lanes, &[dst], &[]);
    if core.skips_data {
        return Ok(());
    }
    let runs = lanes.runs(&[dst, offsets]);
    let steering: Vec<_> = offsets.spans(&runs).collect();
    let follow = if src.element.bytes() == 2 { follow::<2> } else { follow::<4> };
    let targets = dst.spans(&runs).collect();
    follow(core, (&dst.tensor, targets), (&src, src.view.address as usize + base), (&offsets.tensor, &steering))
}

pub(super) fn blocks(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let (mut dst, src, offsets) =
        (Operand::read(args, "dst", extent, [WIDE; 2])?, args.local("src"), args.local("offset"));
    check_dtype("Gatherb", src.element, Element::MOVABLE)?;
    dst.block_stride = dst.block_stride.max(1);
    let (repeats, start) = (repeats_of(core, extent)?, offsets.view.address as usize);
    let targets = whole_repeats(core, dst, repeats, &[src, offsets])?;
    if core.skips_data {
        return Ok(());
    }
    let steering = start..start + U32.span(repeats * BLOCKS_PER_REPEAT);
    follow::<BLOCK>(core, (&dst.tensor, targets), (&src, src.view.address as usize), (&offsets, &[steering]))
}

/// `GatherMask`: packs the lanes whose bit is set, and returns how many there are.
pub(super) fn by_mask(core: &mut Core, args: &mut Args<'_>) -> Outcome<i64> {
    const FIXED_PATTERNS: [u8; 7] = [0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF];
    let (dst, tensor) = (args.local("dst"), args.local("src0"));
    let src = Operand {
        tensor,
        block_stride: args.within("src0BlockStride", 0..=lanes::NARROW)?,
        repeat_stride: args.within("src0RepeatStride", 0..=WIDE)?,
    };
    let (repeats, counts, element) = (args.within("repeatTimes", 0..=WIDE)?, args.flag(), dst.element);
    let count =
        if counts { args.within("mask", 0..=core.local.len())? } else { (args.integer(), element.per_repeat()).1 };
    let pattern_pitch = args.within("src1RepeatStride", 0..=lanes::NARROW)? * BLOCK;
    check_dtype("GatherMask", element, Element::MOVABLE)?;
    let start = check_alignment(core, &dst, BLOCK)?;
    lanes::issue(core, &[], None, &[src])?;
    core.check_bounds(&src.tensor, Access::Read, hull(rows(src, repeats.min(1), count).into_iter()))?;
    core.vector.reset_mask();

    let row_bytes = count.div_ceil(8);
    let pattern = if args.peek() == Some(crate::abi::Kind::Local) {
        core.need_data();
        let tensor = args.local("src1Pattern");
        check_dtype("GatherMask", tensor.element, if element.bytes() == 2 { &[U16] } else { &[U32] })?;
        let first = check_alignment(core, &tensor, BLOCK)?;
        let spans: Vec<_> =
            (0..repeats).map(|repeat| first + repeat * pattern_pitch).map(|at| at..at + row_bytes).collect();
        read_steering(core, &tensor, &spans)?
    } else {
        Parcel {
            bytes: vec![FIXED_PATTERNS[args.within("src1Pattern", 1..=7)? - 1]; repeats * row_bytes],
            ..Parcel::default()
        }
    };
    let all = (0..repeats).flat_map(|repeat| (0..count).map(move |lane| (repeat, lane)));
    let bit =
        |bytes: &[u8], (repeat, lane): (usize, usize)| bytes[repeat * row_bytes + lane / 8] >> (lane % 8) & 1 == 1;
    if pattern.origin.is_some() && all.clone().any(|place| bit(&pattern.unknown, place)) {
        core.report_unknown(
            "to a scalar",
            "bits of the pattern hold no value, and so neither does the count".to_owned(),
            pattern.origin,
        );
    }
    let kept = all
        .filter(|&place| bit(&pattern.bytes, place))
        .map(|(repeat, lane)| src.span(lanes::Run { repeat, lane, count: 1 }));
    let sources = joined(kept);
    let bytes: usize = sources.iter().map(Range::len).sum();
    core.vector_work(
        repeats * count.div_ceil(element.per_repeat()),
        core.timing().cycles_per_repeat("GatherMask", element.bytes()),
        1,
    );
    transfer(core, &dst, std::iter::once(start..start + bytes).collect(), &src.tensor, &sources)?;
    Ok((bytes / element.bytes()) as i64)
}
