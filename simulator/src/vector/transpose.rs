//! Transposes.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::INVALID_ARGUMENT;

use super::gather::read_steering;
use super::lanes::{WIDE, check_repeats};
use super::{check_dtype, overlap};
use crate::abi::{Args, Kind, Local};
use crate::core::{Core, check_alignment};
use crate::element::Element::{self, *};
use crate::memory::Access;
use crate::memory::local::{BLOCK, Parcel};
use crate::trouble::{Outcome, trouble};

/// The instruction works on so many blocks at a time.
const SIDE: usize = 16;
const MAX_AXIS: usize = 4095;
const TYPES: &[Element] = &[I8, U8, I16, U16, F16, I32, U32, F32];

/// Transposes each of the matrices that the parcel holds one after another.
fn transposed(parcel: &Parcel, rows: usize, columns: usize, size: usize) -> Parcel {
    let turn = |bytes: &[u8]| {
        let mut turned = Vec::with_capacity(bytes.len());
        for matrix in bytes.chunks(rows * columns * size) {
            for (column, row) in (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row))) {
                turned.extend_from_slice(&matrix[(row * columns + column) * size..][..size]);
            }
        }
        turned
    };
    Parcel { bytes: turn(&parcel.bytes), unknown: turn(&parcel.unknown), origin: parcel.origin }
}

pub(super) fn transpose(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (dst, src) = (args.local("dst"), args.local("src"));
    let (work, size) = (args.peek().map(|_| args.local("sharedTmpBuffer")), src.element.bytes());
    check_dtype("Transpose", src.element, if work.is_some() { TYPES } else { &[F16, I16, U16] })?;
    let (mut matrices, mut rows, mut columns, mut work_bytes) = (1, SIDE, SIDE, 0);
    if work.is_some() {
        matrices = args.within("nSize", 0..=WIDE)?;
        (rows, columns) = (args.within("cSize", 0..=MAX_AXIS)?, args.within("hSize * wSize", 0..=MAX_AXIS)?);
        if !(columns * size).is_multiple_of(BLOCK) {
            let message =
                format!("a plane of `Transpose` has {} bytes, which is no multiple of {BLOCK}", columns * size);
            return Err(trouble(&INVALID_ARGUMENT, message, "pad each plane to whole blocks"));
        }
        let tile = BLOCK * if size == 1 { 2 * SIDE } else { SIDE };
        work_bytes = (rows + 2) * tile;
        if args.flag() {
            work_bytes = (2 * rows + 1) * tile;
            (rows, columns) = (columns, rows);
        }
    }
    let bytes = matrices * rows * columns * size;
    if bytes == 0 {
        return Ok(());
    }
    let [target, source] =
        [check_alignment(core, &dst, BLOCK)?, check_alignment(core, &src, BLOCK)?].map(|start| start..start + bytes);
    core.issue(Pipe::Vector);
    let parcel = read_steering(core, &src, std::slice::from_ref(&source))?;
    core.touch(Pipe::Vector, &dst, Access::Write, std::iter::once(target.clone()))?;
    if let Some(work) = work {
        let start = check_alignment(core, &work, BLOCK)?;
        core.touch(Pipe::Vector, &work, Access::Write, std::iter::once(start..start + work_bytes))?;
        core.local.spoil(start..start + work_bytes, core.site);
    }
    if work.is_some() || target != source {
        overlap::forbid(core, &target, &source);
    }
    // With a work buffer, the data passes through the unit three times.
    core.vector_work(bytes.div_ceil(SIDE * BLOCK) * if work.is_some() { 3 } else { 1 }, 2, 1);
    if core.skips_data {
        return Ok(());
    }
    core.local.unpack(&transposed(&parcel, rows, columns, size), [target]);
    Ok(())
}

/// Reads sixteen addresses, from an array or from a tensor.
fn read_list(core: &mut Core, args: &mut Args<'_>, element: Element, role: &'static str) -> Outcome<[Local; SIDE]> {
    let pointers: [u64; SIDE] = if args.peek() == Some(Kind::Local) {
        core.need_data();
        let list = args.local(role);
        let start = check_alignment(core, &list, BLOCK)?;
        let span = start..start + U64.span(SIDE);
        let parcel = read_steering(core, &list, std::slice::from_ref(&span))?;
        core.check_known(span, "as an address");
        bytemuck::pod_read_unaligned(&parcel.bytes)
    } else {
        args.pointee()
    };
    let list = pointers.map(|pointer| core.tensor_at(pointer, element, role));
    list.iter().try_for_each(|tensor| check_alignment(core, tensor, BLOCK).map(drop))?;
    Ok(list)
}

/// `TransDataTo5HD`.
pub(super) fn transpose_lists(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let element = args.scalar().element;
    check_dtype(core.name, element, TYPES)?;
    core.issue(Pipe::Vector);
    let (targets, sources) = (read_list(core, args, element, "dstList")?, read_list(core, args, element, "srcList")?);
    let (dst_upper, src_upper, repeats) = (args.flag(), args.flag(), check_repeats(core.name, args.integer())?);
    let (dst_stride, src_stride) = (args.within("dstRepStride", 0..=WIDE)?, args.within("srcRepStride", 0..=WIDE)?);
    // An 8-bit type moves half of each block.
    let length = if element.bytes() == 1 { BLOCK / 2 } else { BLOCK };
    let spans = |list: &[Local; SIDE], offset: usize, upper: bool| -> Vec<Range<usize>> {
        let offset = offset * BLOCK + if upper { BLOCK - length } else { 0 };
        list.iter().map(|tensor| tensor.view.address as usize + offset).map(|start| start..start + length).collect()
    };
    let groups = core.timing().bank_groups as usize;
    let pressure = |list: &[Local; SIDE]| {
        let group = |tensor: &Local| tensor.view.address as usize / BLOCK % groups;
        list.iter().map(|tensor| list.iter().filter(|other| group(other) == group(tensor)).count()).max().unwrap_or(1)
    };
    core.vector_work(repeats, 2, pressure(&targets).max(pressure(&sources)) as u64);
    if core.skips_data {
        return Ok(());
    }
    for repeat in 0..repeats {
        // A single repeat already applies the strides once.
        let step = if repeats == 1 { 1 } else { repeat };
        let written = spans(&targets, step * dst_stride, dst_upper);
        let parcel = read_steering(core, &sources[0], &spans(&sources, step * src_stride, src_upper))?;
        core.touch(Pipe::Vector, &targets[0], Access::Write, written.iter().cloned())?;
        core.local.unpack(&transposed(&parcel, SIDE, length / element.bytes(), element.bytes()), written);
    }
    Ok(())
}
