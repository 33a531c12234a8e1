//! Which lanes a vector instruction works on, and where in memory each operand has them.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{INVALID_ARGUMENT, REPEAT_OVERFLOW, UB_OUT_OF_BOUNDS};

use crate::abi::{Args, Extent, Local, Mask, within};
use crate::core::{Core, check_alignment};
use crate::element::Element;
use crate::memory::Access;
use crate::memory::local::BLOCK;
use crate::trouble::{Outcome, trouble};

pub(super) const MAX_REPEATS: usize = 255;
pub(super) const BLOCKS_PER_REPEAT: usize = 8;
/// The widths of the fields that hold strides.
pub(super) const NARROW: usize = u8::MAX as usize;
pub(super) const WIDE: usize = u16::MAX as usize;

pub(super) fn first_lanes(count: usize) -> u128 {
    u128::MAX.checked_shr(128u32.saturating_sub(count.min(128) as u32)).unwrap_or(0)
}

pub(super) fn check_repeats(name: &str, repeats: i64) -> Outcome<usize> {
    if repeats <= MAX_REPEATS as i64 {
        return within("repeatTime", repeats, 0..=MAX_REPEATS);
    }
    Err(trouble(
        &REPEAT_OVERFLOW,
        format!("`{name}` is given {repeats} repeats, which its 8-bit parameter turns into {}", repeats as u8),
        "split the call into batches of at most 255 repeats, or use the form that takes a count",
    ))
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Lanes {
    pub per_repeat: usize,
    pub repeats: usize,
    mask: u128,
    last_mask: u128,
}

/// Lanes that follow each other in every operand.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    pub repeat: usize,
    pub lane: usize,
    pub count: usize,
}

impl Lanes {
    pub(super) fn counted(count: usize, per_repeat: usize) -> Self {
        let (repeats, mask) = (count.div_ceil(per_repeat), first_lanes(per_repeat));
        Self { per_repeat, repeats, mask, last_mask: first_lanes(count - repeats.saturating_sub(1) * per_repeat) }
    }

    /// Reads the lanes of a call, with the effect that it has on the mask register.
    pub(super) fn resolve(core: &mut Core, extent: Extent, per_repeat: usize) -> Outcome<Self> {
        let (mask, repeats) = match extent {
            Extent::Count(count) => {
                core.vector.reset_mask();
                return Self::checked(core, count, per_repeat);
            }
            Extent::CountInRegister => (Mask::InRegister, 1),
            Extent::Repeats(mask, repeats) => (mask, repeats),
        };
        let repeats = if core.vector.counting { 0 } else { check_repeats(core.name, repeats)? };
        Self::masked(core, mask, repeats, per_repeat)
    }

    pub(super) fn masked(core: &mut Core, mask: Mask, repeats: usize, per_repeat: usize) -> Outcome<Self> {
        match mask {
            Mask::FirstLanes(count) if core.vector.counting => core.vector.mask = count as u128,
            Mask::FirstLanes(count) => {
                let count = within("mask", count, 0..=i64::MAX as usize)?;
                if count > per_repeat {
                    let message = format!("`mask` is {count}, and a repeat has only {per_repeat} lanes of this type");
                    core.report(trouble(&INVALID_ARGUMENT, message, "cover the rest with more repeats").warning());
                }
                core.vector.mask = first_lanes(count.min(per_repeat));
            }
            Mask::Bits(bits) => core.vector.mask = bits,
            Mask::InRegister => {}
        }
        if core.vector.counting {
            return Self::checked(core, core.vector.mask as i64, per_repeat);
        }
        let mask = core.vector.mask & first_lanes(per_repeat);
        Ok(Self { per_repeat, repeats: if mask == 0 { 0 } else { repeats }, mask, last_mask: mask })
    }

    fn checked(core: &Core, count: i64, per_repeat: usize) -> Outcome<Self> {
        let count = within("count", count, 0..=i32::MAX as usize)?;
        // Strides of 0 can make a count larger than memory meaningful, but not by this much.
        if count > 64 * core.local.len() {
            let message = format!("`{}` is given {count} elements, far more than the Unified Buffer holds", core.name);
            return Err(trouble(&UB_OUT_OF_BOUNDS, message, "pass the length of one tile"));
        }
        Ok(Self::counted(count, per_repeat))
    }

    pub(super) fn mask_of(&self, repeat: usize) -> u128 {
        if repeat + 1 == self.repeats { self.last_mask } else { self.mask }
    }

    pub(super) fn count(&self) -> usize {
        let full = self.mask.count_ones() as usize;
        self.repeats.checked_sub(1).map_or(0, |earlier| earlier * full + self.last_mask.count_ones() as usize)
    }

    pub(super) fn first_repeat(&self) -> Self {
        Self { repeats: 1, last_mask: self.mask_of(0), ..*self }
    }

    /// The runs of one repeat, none longer than the operands keep lanes together.
    pub(super) fn runs_of(&self, repeat: usize, operands: &[Operand]) -> impl Iterator<Item = Run> + use<> {
        let scattered = operands.iter().filter(|operand| operand.block_stride != 1);
        let together = scattered.map(|operand| operand.element().per_block()).min().unwrap_or(self.per_repeat);
        let mut mask = self.mask_of(repeat);
        std::iter::from_fn(move || {
            let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
            let count = ((mask >> lane).trailing_ones() as usize).min(together - lane % together);
            mask &= !first_lanes(lane + count);
            Some(Run { repeat, lane, count })
        })
    }

    pub(super) fn runs(&self, operands: &[Operand]) -> Vec<Run> {
        let dense = |operand: &Operand| {
            operand.block_stride == 1 && operand.repeat_stride * operand.element().per_block() == self.per_repeat
        };
        if self.repeats > 1 && self.mask == first_lanes(self.per_repeat) && operands.iter().all(dense) {
            let count = (self.repeats - 1) * self.per_repeat + self.last_mask.count_ones() as usize;
            return vec![Run { repeat: 0, lane: 0, count }];
        }
        let Some(last) = self.repeats.checked_sub(1) else { return Vec::new() };
        let mut runs = Vec::new();
        if last > 0 {
            let usual: Vec<Run> = self.runs_of(0, operands).collect();
            runs.reserve(self.repeats * usual.len());
            (0..last).for_each(|repeat| runs.extend(usual.iter().map(|&run| Run { repeat, ..run })));
        }
        runs.extend(self.runs_of(last, operands));
        runs
    }
}

/// A tensor with the strides, in blocks, by which an instruction walks it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Operand {
    pub tensor: Local,
    pub block_stride: usize,
    pub repeat_stride: usize,
}

impl Operand {
    pub(super) fn dense(tensor: Local) -> Self {
        Self { tensor, block_stride: 1, repeat_stride: BLOCKS_PER_REPEAT }
    }

    /// Reads a tensor and, in a call with repeats, the two strides that follow it.
    pub(super) fn read(args: &mut Args<'_>, role: &'static str, extent: Extent, limits: [usize; 2]) -> Outcome<Self> {
        let mut operand = Self::dense(args.local(role));
        if matches!(extent, Extent::Repeats(..)) {
            operand.block_stride = args.within("a block stride", 0..=limits[0])?;
            operand.repeat_stride = args.within("a repeat stride", 0..=limits[1])?;
        }
        Ok(operand)
    }

    pub(super) fn element(&self) -> Element {
        self.tensor.element
    }

    #[inline]
    pub(super) fn address(&self, repeat: usize, lane: usize) -> usize {
        let bit = lane * self.element().bits();
        let block = repeat * self.repeat_stride + bit / (8 * BLOCK) * self.block_stride;
        self.tensor.view.address as usize + block * BLOCK + bit / 8 % BLOCK
    }

    #[inline]
    pub(super) fn span(&self, run: Run) -> Range<usize> {
        let start = self.address(run.repeat, run.lane);
        start..start + self.element().span(run.count)
    }

    /// Bytes that hold all that any repeat can touch.
    pub(super) fn reach(&self, lanes: &Lanes) -> Range<usize> {
        let last_lane = 127usize.saturating_sub(lanes.mask_of(0).leading_zeros() as usize);
        let end = self.address(lanes.repeats.saturating_sub(1), last_lane) / BLOCK * BLOCK + BLOCK;
        self.address(0, 0)..end
    }

    pub(super) fn spans(self, runs: &[Run]) -> impl Iterator<Item = Range<usize>> + Clone {
        runs.iter().map(move |&run| self.span(run))
    }
}

/// Reads the lanes of a call whose operands may differ in width: the widest decides how many make a repeat.
pub(super) fn resolve_for(core: &mut Core, extent: Extent, operands: &mut [Operand]) -> Outcome<Lanes> {
    let per_repeat = operands.iter().map(|operand| operand.element().per_repeat()).fold(128, usize::min);
    if !matches!(extent, Extent::Repeats(..)) {
        operands.iter_mut().for_each(|operand| operand.repeat_stride = per_repeat / operand.element().per_block());
    }
    Lanes::resolve(core, extent, per_repeat)
}

/// Issues an instruction on the vector pipe, and checks what it reads and writes in these runs.
pub(super) fn issue(core: &mut Core, runs: &[Run], written: Option<&Operand>, read: &[Operand]) -> Outcome {
    for operand in written.into_iter().chain(read) {
        check_alignment(core, &operand.tensor, BLOCK)?;
    }
    core.issue(Pipe::Vector);
    for (operand, access) in
        read.iter().map(|operand| (operand, Access::Read)).chain(written.map(|operand| (operand, Access::Write)))
    {
        core.touch(Pipe::Vector, &operand.tensor, access, operand.spans(runs))?;
    }
    Ok(())
}

/// The same bytes in the same order, with spans that continue each other made one.
pub(super) fn joined(spans: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => joined.push(span),
        }
    }
    joined
}
