//! Sums and extremes. Sums go pair by pair, as on the chip, rounding at each level.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{INVALID_ARGUMENT, OPERAND_OVERLAP};

use super::cost::charge;
use super::lanes::{self, Lanes, Operand, WIDE, first_lanes};
use super::overlap::{hull, intersect};
use super::{check_dtype, convert, math};
use crate::abi::{Args, Extent, Local, within};
use crate::core::{Core, check_alignment};
use crate::element::Element;
use crate::memory::Access;
use crate::memory::local::BLOCK;
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};

/// In the order of `ReduceType`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fold {
    Sum,
    Max,
    Min,
}

/// In the order of `ReduceOrder`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    ValueIndex,
    IndexValue,
    Value,
    Index,
}

#[derive(Clone, Copy)]
struct Partial {
    value: f32,
    index: usize,
    /// The call to blame, if a lane that went into it held no value.
    unknown: Option<SiteId>,
}

struct Reducer {
    fold: Fold,
    element: Element,
    saturating: bool,
}

impl Reducer {
    fn new(core: &Core, fold: Fold, dst: &Local, src: &Operand) -> Outcome<Self> {
        check_dtype(core.name, src.element(), Element::FLOATS)?;
        check_dtype(core.name, dst.element, &[src.element()])?;
        Ok(Self { fold, element: src.element(), saturating: core.vector.saturating })
    }

    fn sum(&self, values: &mut [f32]) -> f32 {
        let mut count = values.len();
        while count > 1 {
            for pair in 0..count / 2 {
                values[pair] = values[2 * pair] + values[2 * pair + 1];
            }
            values[count / 2] = values[count - 1];
            count = count.div_ceil(2);
            convert::round_to(self.element, &mut values[..count], self.saturating);
        }
        values[0]
    }

    /// Of equal values, the first wins.
    fn extreme(&self, candidates: impl Iterator<Item = (usize, f32)> + Clone) -> (usize, f32) {
        let values = candidates.clone().map(|(_, value)| value);
        let best = if self.fold == Fold::Max { values.reduce(math::max) } else { values.reduce(math::min) }
            .unwrap_or(f32::NAN);
        let wins = |value: f32| value.to_bits() == best.to_bits() || value.is_nan();
        (candidates.clone().find(|&(_, value)| wins(value)).map_or(0, |(index, _)| index), best)
    }

    /// Reduces each group of `width` lanes of one repeat. A group with no lane in the mask gives nothing.
    fn groups(&self, core: &Core, lanes: &Lanes, src: &Operand, repeat: usize, width: usize) -> Vec<Option<Partial>> {
        let (mut values, mut unknown, mut origin) = ([-0.0; 128], 0u128, None);
        for run in lanes.runs_of(repeat, &[*src]) {
            convert::load_floats(self.element, core.local.bytes(src.span(run)), &mut values[run.lane..][..run.count]);
            if let Some(found) = core.local.origin(src.span(run), core.site) {
                origin = Some(found);
                for (lane, shadow) in core.local.unknown(src.span(run)).chunks(self.element.bytes()).enumerate() {
                    unknown |= u128::from(shadow.iter().any(|&bits| bits != 0)) << (run.lane + lane);
                }
            }
        }
        let reduce = |(group, values): (usize, &mut [f32])| {
            let of_group = |mask: u128| mask >> (group * width) & first_lanes(width);
            let active = Some(of_group(lanes.mask_of(repeat))).filter(|&active| active != 0)?;
            let (index, value) = match self.fold {
                Fold::Sum => (0, self.sum(values)),
                _ if active == first_lanes(width)
                    && let Some(found) = math::extreme_number(values, self.fold == Fold::Max) =>
                {
                    found
                }
                _ => self.extreme(values.iter().copied().enumerate().filter(|(lane, _)| active >> lane & 1 == 1)),
            };
            let mut value = [value];
            convert::round_to(self.element, &mut value, self.saturating);
            Some(Partial { value: value[0], index, unknown: origin.filter(|_| of_group(unknown) != 0) })
        };
        values[..lanes.per_repeat].chunks_mut(width).enumerate().map(reduce).collect()
    }

    /// Joins the results of all repeats, which start `pitch` lanes apart.
    fn join(&self, partials: &[Partial], pitch: usize, in_sequence: bool) -> Partial {
        let mut values: Vec<f32> = partials.iter().map(|partial| partial.value).collect();
        let (index, value) = match self.fold {
            Fold::Sum if in_sequence => {
                (0, values[1..].iter().fold(values[0], |sum, &value| self.sum(&mut [sum, value])))
            }
            Fold::Sum => (0, self.sum(&mut values)),
            _ => self.extreme(
                partials.iter().enumerate().map(|(repeat, partial)| (repeat * pitch + partial.index, partial.value)),
            ),
        };
        Partial { value, index, unknown: partials.iter().find_map(|partial| partial.unknown) }
    }

    fn bits(&self, value: f32) -> u64 {
        let mut word = [0u64];
        convert::store_floats(
            self.element,
            &[value],
            &mut bytemuck::cast_slice_mut(&mut word)[..self.element.bytes()],
            self.saturating,
        );
        word[0]
    }

    fn size(&self, layout: Layout) -> usize {
        match layout {
            Layout::Value => self.element.bytes(),
            Layout::Index => 4,
            Layout::ValueIndex | Layout::IndexValue => 2 * self.element.bytes(),
        }
    }

    /// An index is stored as an integer, in as many bits as the value has.
    fn store(&self, core: &mut Core, span: Range<usize>, layout: Layout, partial: Partial) {
        let (value, index, width) = (self.bits(partial.value), partial.index as u64, self.element.bits());
        let word = match layout {
            Layout::ValueIndex => value | index << width,
            Layout::IndexValue => index | value << width,
            Layout::Value => value,
            Layout::Index => index,
        };
        core.local.write(span.start, &word.to_le_bytes()[..span.len()]);
        if let Some(origin) = partial.unknown {
            core.local.set_unknown(span, origin);
        }
    }

    fn set_register(&self, core: &mut Core, total: Partial) {
        let register = if self.fold == Fold::Sum { &mut core.vector.sum } else { &mut core.vector.extreme };
        *register = total.unknown.is_none().then(|| (self.bits(total.value) | (total.index as u64) << 32) as i64);
    }
}

/// `ReduceRepeat`, `ReduceDataBlock` and `ReducePairElem`, under all their names.
pub(super) fn by_groups(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (extent, group) = (args.extent(), args.integer());
    let fold = [Fold::Sum, Fold::Max, Fold::Min][args.within("reduceType", 0..=if group == 2 { 0 } else { 2 })?];
    let order = [Layout::ValueIndex, Layout::IndexValue, Layout::Value, Layout::Index][args.within("order", 0..=3)?];
    let (dst, stride) = (args.local("dst"), args.within("dstRepStride", 0..=WIDE)?);
    let src = Operand::read(args, "src", extent, [WIDE; 2])?;
    let reducer = Reducer::new(core, fold, &dst, &src)?;
    let (instruction, width) = match group {
        0 => ("ReduceRepeat", reducer.element.per_repeat()),
        1 => ("ReduceDataBlock", reducer.element.per_block()),
        _ => ("ReducePairElem", 2),
    };
    let layout = if group == 0 && fold != Fold::Sum { order } else { Layout::Value };
    let lanes = Lanes::resolve(core, extent, reducer.element.per_repeat())?;
    let (size, runs) = (reducer.size(layout), lanes.runs(&[src]));
    let per_repeat = size * lanes.per_repeat / width;
    if runs.is_empty() {
        return Ok(());
    }
    let start = check_alignment(core, &dst, per_repeat.min(BLOCK))?;
    lanes::issue(core, &runs, None, &[src])?;
    charge(core, instruction, &lanes, &[], &[src]);
    if core.skips_data {
        return Ok(());
    }

    let mut results = Vec::new();
    for repeat in 0..lanes.repeats {
        let places = (start + repeat * stride * per_repeat..).step_by(size).map(|at| at..at + size);
        let partials = reducer.groups(core, &lanes, &src, repeat, width);
        results.extend(places.zip(partials).filter_map(|(span, partial)| Some((repeat, span, partial?))));
    }
    let spans = results.iter().map(|(_, span, _)| span.clone());
    core.touch(Pipe::Vector, &dst, Access::Write, lanes::joined(spans.clone()).into_iter())?;
    if intersect(&hull(spans), &hull(src.spans(&runs))) {
        check_overlap(core, &lanes, &src, &results);
    }
    if group == 0 && fold != Fold::Sum {
        let partials: Vec<_> = results.iter().map(|(.., partial)| *partial).collect();
        reducer.set_register(core, reducer.join(&partials, lanes.per_repeat, true));
    }
    results.into_iter().for_each(|(_, span, partial)| reducer.store(core, span, layout, partial));
    Ok(())
}

/// Reducing in place is fine as long as the results stay behind the reading.
fn check_overlap(core: &mut Core, lanes: &Lanes, src: &Operand, results: &[(usize, Range<usize>, Partial)]) {
    let written: Vec<_> = results
        .chunk_by(|left, right| left.0 == right.0)
        .map(|own| hull(own.iter().map(|result| result.1.clone())))
        .collect();
    let reads_output = |&repeat: &usize| {
        lanes.runs_of(repeat, &[*src]).any(|run| written[..repeat].iter().any(|span| intersect(span, &src.span(run))))
    };
    if let Some(repeat) = (1..lanes.repeats).find(reads_output) {
        let message =
            format!("repeat {repeat} of `{}` reads bytes of `src` that an earlier one has overwritten", core.name);
        core.report(trouble(&OPERAND_OVERLAP, message, "write the results to another buffer"));
    }
}

/// `ReduceSum`, `ReduceMax` and `ReduceMin`.
pub(super) fn whole(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (extent, dst, work, with_index) =
        (args.extent(), args.local("dst"), args.local("sharedTmpBuffer"), args.flag());
    let src = Operand::read(args, "src", extent, [WIDE; 2])?;
    let fold = match core.name {
        "ReduceSum" => Fold::Sum,
        "ReduceMax" => Fold::Max,
        _ => Fold::Min,
    };
    let reducer = Reducer::new(core, fold, &dst, &src)?;
    let (element, per_repeat) = (reducer.element, reducer.element.per_repeat());
    let lanes = match extent {
        Extent::Repeats(mask, repeats) => {
            Lanes::masked(core, mask, within("repeatTime", repeats, 0..=WIDE)?, per_repeat)?
        }
        _ => Lanes::resolve(core, extent, per_repeat)?,
    };
    let (layout, runs) = (if with_index { Layout::ValueIndex } else { Layout::Value }, lanes.runs(&[src]));
    if runs.is_empty() {
        return Ok(());
    }
    let start = check_alignment(core, &dst, reducer.size(layout))?;
    let span = start..start + reducer.size(layout);
    lanes::issue(core, &runs, None, &[src])?;
    core.touch(Pipe::Vector, &dst, Access::Write, std::iter::once(span.clone()))?;
    charge(core, "ReduceRepeat", &lanes, &[], &[src]);

    let computed = if core.skips_data { 0 } else { lanes.repeats };
    let partials: Vec<_> =
        (0..computed).filter_map(|repeat| reducer.groups(core, &lanes, &src, repeat, per_repeat)[0]).collect();
    // The form of the sum that takes a count adds in a register, which the scalar unit then stores.
    let in_register = fold == Fold::Sum && !matches!(extent, Extent::Repeats(..));
    if in_register {
        core.order(Pipe::Vector, Pipe::Scalar);
    } else {
        use_work_buffer(core, &work, lanes.repeats, if fold == Fold::Sum { 1 } else { 2 }, with_index)?;
    }
    if core.skips_data {
        return Ok(());
    }
    let total = reducer.join(&partials, src.repeat_stride * element.per_block(), in_register);
    if with_index && element == Element::F16 && total.index > WIDE {
        let message = format!("`{}` finds index {}, and a half holds at most {WIDE}", core.name, total.index);
        core.report(trouble(&INVALID_ARGUMENT, message, "reduce at most 65536 halves at a time"));
    }
    reducer.set_register(core, total);
    reducer.store(core, span, layout, total);
    Ok(())
}

/// Each pass leaves `kept` elements for each repeat. Finding an index needs those of all passes.
fn use_work_buffer(core: &mut Core, work: &Local, repeats: usize, kept: usize, keeps_all: bool) -> Outcome {
    let (start, element) = (check_alignment(core, work, BLOCK)?, work.element);
    let (mut count, mut end) = (repeats * kept, start + element.span(repeats * kept));
    while count > kept {
        let repeats = count.div_ceil(element.per_repeat());
        core.vector_work(repeats, core.timing().cycles_per_repeat("ReduceRepeat", element.bytes()), 1);
        count = repeats * kept;
        if keeps_all {
            end = end.next_multiple_of(BLOCK) + element.span(count);
        }
    }
    core.touch(Pipe::Vector, work, Access::Write, std::iter::once(start..end))?;
    core.local.spoil(start..end, core.site);
    Ok(())
}
