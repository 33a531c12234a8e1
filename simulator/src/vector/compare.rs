//! Comparisons, which give one bit for each lane, and selection by such bits.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{INVALID_ARGUMENT, UNSUPPORTED_DTYPE};
use multiversion::multiversion;

use super::compute::{CHUNK, chunks, settle};
use super::cost::charge;
use super::elementwise::begin;
use super::lanes::{self, Lanes, NARROW, Operand, Run, WIDE};
use super::{check_dtype, convert};
use crate::abi::{Args, Extent, Kind, Local, LocalView, Scalar};
use crate::core::{Core, check_alignment};
use crate::element::Element::{self, *};
use crate::memory::Access;
use crate::memory::local::{BLOCK, LocalMemory, Parcel};
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};

const REGISTER_BYTES: usize = 16;
/// The value of `CMPMODE::EQ`.
const EQUAL: usize = 2;

/// The compare register. It is empty until something sets it.
pub(super) type Register = Parcel;

/// The second input of a comparison or a selection.
#[derive(Clone, Copy)]
enum Second {
    Tensor(Operand),
    Scalar(Scalar),
}

/// Sets one bit for each pair for which the relation holds. With a NaN none does, not even `NE`.
#[multiversion(targets("x86_64+avx2+fma"))]
fn relate(mode: usize, left: &[f32], right: &[f32], bits: &mut [u8]) {
    #[inline(always)]
    fn pack(left: &[f32], right: &[f32], bits: &mut [u8], holds: impl Fn(f32, f32) -> bool) {
        for ((byte, left), right) in bits.iter_mut().zip(left.as_chunks::<8>().0).zip(right.as_chunks::<8>().0) {
            *byte = (0..8).fold(0, |byte, lane| byte | u8::from(holds(left[lane], right[lane])) << lane);
        }
    }
    match mode {
        0 => pack(left, right, bits, |a, b| a < b),
        1 => pack(left, right, bits, |a, b| a > b),
        EQUAL => pack(left, right, bits, |a, b| a == b),
        3 => pack(left, right, bits, |a, b| a <= b),
        4 => pack(left, right, bits, |a, b| a >= b),
        _ => pack(left, right, bits, |a, b| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
    }
}

pub(super) fn compare(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (name, extent, dst) = (core.name, args.extent(), args.local_or_register("dst"));
    let limits = [if name == "Compare" { NARROW } else { WIDE }, NARROW];
    let mut sources = vec![Operand::read(args, "src0", extent, limits)?];
    let second = match args.peek() {
        Some(Kind::Local) => Second::Tensor(Operand::read(args, "src1", extent, limits)?),
        _ => Second::Scalar(args.scalar()),
    };
    if let Second::Tensor(operand) = second {
        sources.push(operand);
    }
    let (element, mode) = (sources[0].element(), args.within("cmpMode", 0..=5)?);
    check_dtype(name, element, &[F16, F32, I32])?;
    if element == I32 && mode != EQUAL {
        return Err(trouble(
            &UNSUPPORTED_DTYPE,
            "the chip compares int32_t only with EQ",
            "`Cast` to float, or test `Min(a, b) == a`",
        ));
    }
    let per_repeat = element.per_repeat();
    // Whole repeats are compared, whatever the mask says.
    let repeats = match extent {
        Extent::Repeats(_, repeats) if dst.is_some() && !core.vector.counting => lanes::check_repeats(name, repeats)?,
        Extent::Count(count) if count > 0 && !(count as usize).is_multiple_of(per_repeat) => {
            let message =
                format!("`{name}` is given {count} elements, and leaves out all past a multiple of {per_repeat}");
            core.report(trouble(
                &INVALID_ARGUMENT,
                message,
                "round the count up to 256 bytes, and size the buffers for that",
            ));
            count as usize / per_repeat
        }
        _ => Lanes::resolve(core, extent, per_repeat)?.repeats,
    };
    let lanes = Lanes::counted(repeats * per_repeat, per_repeat);
    let runs = lanes.runs(&sources);
    if runs.is_empty() {
        return Ok(());
    }
    lanes::issue(core, &runs, None, &sources)?;
    charge(core, name, &lanes, &[], &sources);
    if core.skips_data {
        return Ok(());
    }

    let mut result = Parcel::default();
    for &run in &runs {
        compare_run(&core.local, run, mode, &sources[0], second, &mut result.bytes);
        mark_unknown_lanes(&core.local, core.site, run, &sources, &mut result);
    }
    match dst {
        Some(dst) => {
            let start = check_alignment(core, &dst, BLOCK)?;
            let span = std::iter::once(start..start + result.bytes.len());
            core.touch(Pipe::Vector, &dst, Access::Write, span.clone())?;
            core.local.unpack(&result, span);
        }
        None => {
            result.bytes.resize(REGISTER_BYTES, 0);
            result.unknown.resize(REGISTER_BYTES, 0);
            core.vector.compare = result;
        }
    }
    Ok(())
}

/// Appends a run's bits. Runs are whole blocks, so they fill whole bytes.
fn compare_run(ub: &LocalMemory, run: Run, mode: usize, first: &Operand, second: Second, bits: &mut Vec<u8>) {
    let element = first.element();
    if element == I32 {
        let left = ub.bytes(first.span(run));
        let right = match second {
            Second::Tensor(operand) => ub.bytes(operand.span(run)).to_vec(),
            Second::Scalar(scalar) => scalar.as_bytes().repeat(run.count),
        };
        let pack = |(left, right): (&[u8], &[u8])| {
            left.chunks(4).zip(right.chunks(4)).rev().fold(0, |byte, (left, right)| byte << 1 | u8::from(left == right))
        };
        return bits.extend(left.chunks(BLOCK).zip(right.chunks(BLOCK)).map(pack));
    }
    let constant = if let Second::Scalar(scalar) = second { scalar.as_float() } else { 0.0 };
    let mut right = vec![constant; run.count.min(CHUNK)];
    let mut left = right.clone();
    for chunk in chunks(run) {
        let (left, right, done) = (&mut left[..chunk.count], &mut right[..chunk.count], bits.len());
        convert::load_floats(element, ub.bytes(first.span(chunk)), left);
        if let Second::Tensor(operand) = second {
            convert::load_floats(element, ub.bytes(operand.span(chunk)), right);
        }
        bits.resize(done + chunk.count / 8, 0);
        relate(mode, left, right, &mut bits[done..]);
    }
}

/// Extends the shadow of a comparison's bits by the run that was just appended.
fn mark_unknown_lanes(ub: &LocalMemory, reader: SiteId, run: Run, sources: &[Operand], result: &mut Parcel) {
    result.unknown.resize(result.bytes.len(), 0);
    let shadow = &mut result.unknown[result.bytes.len() - run.count / 8..];
    for source in sources {
        let Some(origin) = ub.origin(source.span(run), reader) else { continue };
        result.origin.get_or_insert(origin);
        for (lane, unknown) in ub.unknown(source.span(run)).chunks(source.element().bytes()).enumerate() {
            shadow[lane / 8] |= u8::from(unknown.iter().any(|&bits| bits != 0)) << (lane % 8);
        }
    }
}

pub(super) fn move_register(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let tensor = args.local("the tensor");
    let start = check_alignment(core, &tensor, REGISTER_BYTES)?;
    let span = std::iter::once(start..start + REGISTER_BYTES);
    core.issue(Pipe::Vector);
    core.vector_work(1, 1, 1);
    if core.name == "SetCmpMask" {
        core.touch(Pipe::Vector, &tensor, Access::Read, span.clone())?;
        core.vector.compare = core.local.pack(span, core.site);
    } else {
        core.touch(Pipe::Vector, &tensor, Access::Write, span.clone())?;
        core.local.unpack(&register(core), span);
    }
    Ok(())
}

fn register(core: &Core) -> Parcel {
    if core.vector.compare.bytes.is_empty() {
        return Parcel { bytes: vec![!0; REGISTER_BYTES], unknown: vec![!0; REGISTER_BYTES], origin: Some(core.site) };
    }
    core.vector.compare.clone()
}

fn register_word(core: &Core) -> [u8; 8] {
    let bytes = register(core).bytes;
    std::array::from_fn(|index| bytes[index])
}

pub(super) fn select(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (extent, mode, chooser) = (args.extent(), args.within("selMode", 0..=2)?, args.local_or_register("selMask"));
    let mut operands =
        vec![Operand::read(args, "dst", extent, [NARROW; 2])?, Operand::read(args, "src0", extent, [NARROW; 2])?];
    let element = operands[0].element();
    check_dtype("Select", element, Element::FLOATS)?;
    let second = match args.peek() {
        Some(Kind::Local) => Second::Tensor(Operand::read(args, "src1", extent, [NARROW; 2])?),
        Some(Kind::Value) => Second::Scalar(args.scalar()),
        _ => Second::Scalar(Scalar { bytes: register_word(core), element }),
    };
    if matches!(second, Second::Scalar(_)) != (mode == 1) {
        let help = "use VSEL_TENSOR_SCALAR_MODE with a scalar, and VSEL_TENSOR_TENSOR_MODE with two tensors";
        return Err(trouble(&INVALID_ARGUMENT, "the mode of `Select` does not fit its second source", help));
    }
    if let Second::Tensor(operand) = second {
        operands.push(operand);
    }
    let passes_through_scratch =
        mode != 0 && chooser.is_some() && !matches!(extent, Extent::Repeats(crate::abi::Mask::InRegister, _));
    if passes_through_scratch {
        core.use_reserved_scratch();
    }
    let lanes = lanes::resolve_for(core, extent, &mut operands)?;
    let Some(runs) = begin(core, &lanes, &operands)? else { return Ok(()) };

    // In mode 0 every repeat uses the same bits.
    let position = |run: Run| if mode == 0 { run.lane } else { run.repeat * lanes.per_repeat + run.lane };
    let period = if mode == 0 { lanes.per_repeat } else { usize::MAX };
    let needed = runs.iter().map(|&run| (position(run) + run.count).min(period)).max().unwrap_or(0);
    let bits = read_choices(core, chooser, mode, needed.div_ceil(8))?;
    for run in runs {
        let pieces = (0..run.count).step_by(period.min(run.count));
        for skipped in pieces {
            let piece = Run { lane: run.lane + skipped, count: period.min(run.count - skipped), ..run };
            select_run(core, piece, &bits, position(run), &operands, second);
        }
    }
    Ok(())
}

/// The bits that choose: from a tensor, from the compare register, or from the address that it holds.
fn read_choices(core: &mut Core, chooser: Option<Local>, mode: usize, bytes: usize) -> Outcome<Parcel> {
    let tensor = match chooser {
        Some(tensor) => tensor,
        None if mode == 0 => return Ok(register(core)),
        None => core.tensor_at(
            u32::from_le_bytes(std::array::from_fn(|index| register_word(core)[index])).into(),
            U8,
            "selMask",
        ),
    };
    let start = check_alignment(core, &tensor, BLOCK)?;
    let span = std::iter::once(start..start + bytes);
    core.touch(Pipe::Vector, &tensor, Access::Read, span.clone())?;
    Ok(core.local.pack(span, core.site))
}

fn select_run(core: &mut Core, run: Run, bits: &Parcel, first_bit: usize, operands: &[Operand], second: Second) {
    let (ub, size) = (&core.local, operands[0].element().bytes());
    let chosen = operands[1].span(run);
    let (mut result, other): (Vec<u8>, Option<Range<usize>>) = match second {
        Second::Tensor(operand) => (ub.bytes(operand.span(run)).to_vec(), Some(operand.span(run))),
        Second::Scalar(scalar) => (scalar.as_bytes().repeat(run.count), None),
    };
    blend(size, &mut result, ub.bytes(chosen.clone()), &bits.bytes, first_bit);

    let origin =
        bits.origin.or_else(|| other.iter().chain([&chosen]).find_map(|span| ub.origin(span.clone(), core.site)));
    let shadow = origin.map(|origin| {
        let mut unknown = other.map_or_else(|| vec![0; chosen.len()], |span| ub.unknown(span).to_vec());
        blend(size, &mut unknown, ub.unknown(chosen.clone()), &bits.bytes, first_bit);
        if bits.origin.is_some() {
            blend(size, &mut unknown, &vec![!0; chosen.len()], &bits.unknown, first_bit);
        }
        (unknown, origin)
    });
    core.local.bytes_mut(operands[0].span(run)).copy_from_slice(&result);
    settle(&mut core.local, operands[0].span(run), shadow);
}

/// Replaces the lanes of `result` whose bit is set.
#[multiversion(targets("x86_64+avx2+fma"))]
fn blend(size: usize, result: &mut [u8], chosen: &[u8], bits: &[u8], first_bit: usize) {
    #[inline(always)]
    fn by_size<const SIZE: usize>(result: &mut [u8], chosen: &[u8], bits: &[u8], first_bit: usize) {
        let (result, chosen) = (result.as_chunks_mut::<SIZE>().0, chosen.as_chunks::<SIZE>().0);
        let mut done = 0;
        if first_bit.is_multiple_of(8) {
            let groups = result.as_chunks_mut::<8>().0.iter_mut().zip(chosen.as_chunks::<8>().0);
            for ((result, chosen), &byte) in groups.zip(&bits[first_bit / 8..]) {
                *result = std::array::from_fn(|lane| {
                    std::hint::select_unpredictable(byte >> lane & 1 != 0, chosen[lane], result[lane])
                });
            }
            done = result.len() / 8 * 8;
        }
        for lane in
            (done..result.len()).filter(|lane| bits[(first_bit + lane) / 8] >> ((first_bit + lane) % 8) & 1 != 0)
        {
            result[lane] = chosen[lane];
        }
    }
    if size == 2 {
        by_size::<2>(result, chosen, bits, first_bit)
    } else {
        by_size::<4>(result, chosen, bits, first_bit)
    }
}

impl Core {
    /// The tensor at an address from `GetPhyAddr`, which may have been cut to 32 bits. Its buffer is not known.
    pub(super) fn tensor_at(&mut self, pointer: u64, element: Element, role: &'static str) -> Local {
        const VECCALC: i32 = 11;
        let address = i64::from((pointer as u32).wrapping_sub(self.local.base() as u32));
        let view =
            LocalView { address, bytes: 0, begin: 0, end: self.local.len() as i64, buffer: 0, position: VECCALC };
        Local { view, element, role }
    }
}
