//! Sorting, largest first. An entry takes 8 bytes: a score, then a 32-bit index.

use std::cmp::Ordering;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::INVALID_ARGUMENT;

use super::gather::read_steering;
use super::lanes::check_repeats;
use super::{check_dtype, overlap};
use crate::abi::{Args, Local, Scalar};
use crate::core::{Core, check_alignment};
use crate::element::Element;
use crate::memory::Access;
use crate::memory::local::{BLOCK, Parcel};
use crate::trouble::{Outcome, trouble};

const ENTRY: usize = 8;
/// The entries of one repeat of `Sort32`.
const RUN: usize = 32;
const MAX_LIST: usize = 4095;

#[derive(Clone, Copy)]
struct Entry {
    score: f32,
    bytes: [u8; ENTRY],
    unknown: [u8; ENTRY],
}

impl Entry {
    fn new(element: Element, bytes: [u8; ENTRY], unknown: [u8; ENTRY]) -> Self {
        Self { score: Scalar { bytes, element }.as_float(), bytes, unknown }
    }

    /// A NaN comes first.
    fn order(&self, other: &Self) -> Ordering {
        other.score.partial_cmp(&self.score).unwrap_or_else(|| other.score.is_nan().cmp(&self.score.is_nan()))
    }
}

/// Up to eight of a parcel's bytes, and their shadow, each as a number.
fn field(parcel: &Parcel, index: usize, size: usize) -> [u64; 2] {
    let read = |bytes: &[u8]| {
        bytes.iter().skip(index * size).take(size).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    [read(&parcel.bytes), read(&parcel.unknown)]
}

/// If any score held no value, neither does the order.
fn append(result: &mut Parcel, element: Element, entries: &[Entry]) {
    let is_unordered = entries.iter().any(|entry| entry.unknown[..element.bytes()].iter().any(|&bits| bits != 0));
    for entry in entries {
        result.bytes.extend(entry.bytes);
        result.unknown.extend(if is_unordered { [!0; ENTRY] } else { entry.unknown });
    }
}

fn read(core: &mut Core, tensor: &Local, boundary: usize, bytes: usize) -> Outcome<(Parcel, std::ops::Range<usize>)> {
    let start = check_alignment(core, tensor, boundary)?;
    let span = start..start + bytes;
    Ok((read_steering(core, tensor, std::slice::from_ref(&span))?, span))
}

fn write(core: &mut Core, dst: &Local, result: &Parcel) -> Outcome<std::ops::Range<usize>> {
    let start = check_alignment(core, dst, BLOCK)?;
    let span = start..start + result.bytes.len();
    core.touch(Pipe::Vector, dst, Access::Write, std::iter::once(span.clone()))?;
    core.local.unpack(result, [span.clone()]);
    let cycles = core.timing().cycles_per_repeat(core.name, dst.element.bytes());
    core.vector_work(span.len().div_ceil(RUN * ENTRY), cycles, 1);
    Ok(span)
}

pub(super) fn sort(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (dst, scores, indices) = (args.local("dst"), args.local("src0"), args.local("src1"));
    let (count, element) = (RUN * check_repeats(core.name, args.integer())?, scores.element);
    check_dtype(core.name, element, Element::FLOATS)?;
    core.issue(Pipe::Vector);
    let (scores, indices) =
        (read(core, &scores, BLOCK, element.span(count))?.0, read(core, &indices, BLOCK, 4 * count)?.0);
    let entry = |lane: usize| {
        let (score, index) = (field(&scores, lane, element.bytes()), field(&indices, lane, 4));
        let [bytes, unknown] = [0, 1].map(|part| (score[part] | index[part] << 32).to_le_bytes());
        Entry::new(element, bytes, unknown)
    };
    let mut result = Parcel { origin: scores.origin.or(indices.origin), ..Parcel::default() };
    for run in (0..count).map(entry).collect::<Vec<_>>().chunks_mut(RUN) {
        run.sort_by(Entry::order);
        append(&mut result, element, run);
    }
    write(core, &dst, &result).map(drop)
}

pub(super) fn merge(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let (dst, valid) = (args.local("dst"), args.integer());
    let (repeats, suspends, element) = (check_repeats(core.name, args.integer())?, args.flag(), dst.element);
    check_dtype(core.name, element, Element::FLOATS)?;
    if suspends {
        core.need_data();
    }
    if !matches!(valid, 3 | 7 | 15) {
        return Err(trouble(
            &INVALID_ARGUMENT,
            format!("`validBit` is {valid}"),
            "pass 3, 7 or 15, for two, three or four lists",
        ));
    }
    let mut lists = Vec::new();
    for role in ["src1", "src2", "src3", "src4"].into_iter().take(valid.count_ones() as usize) {
        lists.push((args.local(role), args.within("elementLengths", 0..=MAX_LIST)?));
    }
    let total: usize = lists.iter().map(|(_, length)| length).sum();
    let repeats = if valid == 15 && !suspends && total == 4 * lists[0].1 { repeats } else { repeats.min(1) };
    core.issue(Pipe::Vector);

    let (mut result, mut spans) = (Parcel::default(), Vec::new());
    for repeat in 0..repeats {
        let mut queues = Vec::new();
        for &(mut tensor, length) in &lists {
            tensor.view.address += (repeat * total * ENTRY) as i64;
            let (parcel, span) =
                if length == 0 { Default::default() } else { read(core, &tensor, ENTRY, length * ENTRY)? };
            let entry = |index| field(&parcel, index, ENTRY).map(u64::to_le_bytes);
            queues.push((0..length).map(entry).map(|[bytes, unknown]| Entry::new(element, bytes, unknown)).collect());
            result.origin = result.origin.or(parcel.origin);
            spans.push(span);
        }
        let (merged, taken) = merge_queues(&queues, suspends);
        core.vector.merged = Some(taken.iter().rev().fold(0, |counts, &count| counts << 16 | count as i64));
        append(&mut result, element, &merged);
    }
    let written = write(core, &dst, &result)?;
    spans.iter().for_each(|span| overlap::forbid(core, &written, span));
    Ok(())
}

/// Returns the entries, and how many came from each queue. Of equal scores, that of the earlier queue comes first.
fn merge_queues(queues: &[Vec<Entry>], stops_at_first_end: bool) -> (Vec<Entry>, [usize; 4]) {
    let (mut merged, mut taken) = (Vec::new(), [0; 4]);
    loop {
        let heads = queues.iter().enumerate().filter_map(|(queue, entries)| Some((queue, entries.get(taken[queue])?)));
        let Some((queue, &entry)) = heads.min_by(|left, right| left.1.order(right.1)) else { return (merged, taken) };
        merged.push(entry);
        taken[queue] += 1;
        if stops_at_first_end && taken[queue] == queues[queue].len() {
            return (merged, taken);
        }
    }
}
