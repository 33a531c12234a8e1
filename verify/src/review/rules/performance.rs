//! What leaves the cores, the vector unit or the memory pipes idle.

use std::collections::{BTreeSet, HashMap, HashSet};

use cannbot_base::rules::review as rules;
use cannbot_base::text::{byte_size, join};
use cannbot_base::{Chip, Phrase, Severity, phrase};

use super::Subject;
use super::report::{Checker, Report, census, count};
use super::vocabulary::{argument_text, computes, is_full_barrier, transfer};
use crate::review::walk::{Call, LAUNCH, Trace, passes};

/// Up to here a scalar loop costs no more than a few vector instructions with their start-up.
const FEW_ELEMENTS: i64 = 32;
/// With fewer tiles there is little for a second buffer to overlap.
const FEW_TILES: i64 = 4;
/// Below one burst of the memory pipes, a copy costs its fixed time whatever its size.
const TINY_COPY_BYTES: i64 = 512;
/// What the vendor's tuning guide asks of a copy for full bandwidth.
const FULL_COPY_BYTES: i64 = 16 << 10;

pub(super) const CHECKERS: &[Checker] = &[
    Checker {
        rule: &rules::SCALAR_LOOP,
        weight: 5,
        title: ["Tensors are computed by vector instructions", "用矢量指令而非标量循环计算"],
        run: scalar_loops,
    },
    Checker {
        rule: &rules::FIXED_CORE_COUNT,
        weight: 3,
        title: ["The core count is read from the device", "核数在运行时获取"],
        run: core_counts,
    },
    Checker {
        rule: &rules::SINGLE_BUFFERING,
        weight: 3,
        title: ["Tiled loops are double buffered", "分块循环开启 double buffer"],
        run: buffering,
    },
    Checker {
        rule: &rules::SMALL_COPIES,
        weight: 2,
        title: ["Copies in loops are large", "循环内的搬运粒度足够大"],
        run: small_copies,
    },
    Checker {
        rule: &rules::FULL_BARRIER_IN_LOOP,
        weight: 2,
        title: ["No loop stalls every pipe", "循环内没有全流水同步"],
        run: barriers,
    },
];

fn repeats_more_than(call: &Call, passes: i64) -> bool {
    call.passes().is_none_or(|known| known > passes)
}

/// A loop that also holds vector work reads one value for a whole row, which is the usual way to broadcast it.
fn scalar_loops<'a>(subject: &Subject<'a>, report: &mut Report<'a>) -> Phrase {
    let mut vector_calls = HashSet::new();
    for trace in subject.device_traces() {
        vector_calls.extend(trace.calls.iter().filter(|call| computes(call)).map(|call| call.node.place()));
        // A loop that refreshes the cache polls for another core's flags.
        let is_bulk =
            |call: &&Call| computes(call) || transfer(call).is_some() || call.name == "DataCacheCleanAndInvalid";
        let bulk: HashSet<usize> =
            trace.calls.iter().filter(is_bulk).flat_map(|call| call.regions.iter().map(|region| region.id)).collect();
        // The chip has no vector scatter, so a loop that writes where its data says is not reported.
        let scatters = |call: &&Call| {
            call.name == "SetValue"
                && call.arguments.first().and_then(|at| at.scalar()).is_some_and(|at| at.origin.element)
        };
        let mut reported: HashSet<usize> =
            trace.calls.iter().filter(scatters).filter_map(Call::enclosing_loop).collect();
        for call in trace.calls.iter().filter(|call| matches!(call.name, "GetValue" | "SetValue")) {
            let index = call.arguments.first().and_then(|index| index.scalar());
            let Some(around) = call.enclosing_loop().filter(|_| call.receiver.tensor().is_some()) else { continue };
            let scalar_only = &call.regions[call.regions.partition_point(|region| bulk.contains(&region.id))..];
            let is_long = passes(scalar_only).is_none_or(|elements| elements > FEW_ELEMENTS);
            if is_long && index.is_some_and(|index| index.origin.loop_pass) && reported.insert(around) {
                let help = "the scalar unit takes tens of cycles an element, and a vector instruction one cycle for 256 bytes: \
                            use Add, Compare and Select, Gather, a reduction or the like";
                report.flag(call.node, "this loop works through a tensor one element at a time", help);
            }
        }
    }
    report.applies_if(subject.has_device_code());
    let (vector, scalar) = (vector_calls.len(), report.tally().1);
    let (calls, loops) = (count(vector, "call"), count(scalar, "loop"));
    phrase!(
        "{calls} on whole tensors, {loops} over single elements",
        "{vector} 处整张量计算，{scalar} 个逐元素的标量循环"
    )
}

fn core_counts<'a>(subject: &Subject<'a>, report: &mut Report<'a>) -> Phrase {
    let Chip { name, cube_cores, vector_cores, .. } = subject.chip;
    for launch in subject.host_traces().flat_map(|trace| trace.named(LAUNCH)) {
        report.look_at(launch.node);
        let Some(blocks) = launch.known(0) else { continue };
        // One core suits a kernel with little to do, which a kernel that loops over tiles is not.
        let tiles = |trace: &Trace| {
            trace.calls.iter().any(|call| transfer(call).is_some() && repeats_more_than(call, FEW_TILES))
        };
        let is_launched = |trace: &&Trace| launch.receiver.name() == Some(trace.entry.name());
        let severity = match blocks > 1 || subject.device_traces().filter(is_launched).any(tiles) {
            true => Severity::Warning,
            false => Severity::Note,
        };
        let message = format!(
            "the kernel runs on {} on any chip; {name} has {vector_cores} vector and {cube_cores} cube cores",
            count(blocks, "core")
        );
        let help = "ask the device with aclrtGetDeviceInfo or PlatformAscendC::GetCoreNumAiv, and use fewer cores for little work";
        report.flag_as(severity, launch.node, message, help);
    }
    census(report, ["kernel launch", ""], "with a constant block count", ["处", "核函数启动", "写死核数"])
}

fn buffering<'a>(subject: &Subject<'a>, report: &mut Report<'a>) -> Phrase {
    let (mut queues, mut depths) = (HashSet::new(), BTreeSet::new());
    for trace in subject.device_traces() {
        let setups = trace.named("InitBuffer").filter(|call| call.arguments.len() == 3);
        let setups: HashMap<usize, &Call> =
            setups.filter_map(|call| Some((call.arguments[0].object()?, call))).collect();
        let computing: HashSet<usize> = trace
            .calls
            .iter()
            .filter(|call| computes(call))
            .flat_map(|call| call.regions.iter().map(|region| region.id))
            .collect();
        let tiles: Vec<_> = (trace.calls.iter())
            .filter_map(|call| Some((call, transfer(call)?, call.enclosing_loop()?)))
            .filter(|(call, copy, around)| {
                copy.global.moves && computing.contains(around) && repeats_more_than(call, FEW_TILES - 1)
            })
            .collect();
        // A loop that is unrolled by hand moves one tensor through two places.
        let mut places: HashMap<_, HashSet<_>> = HashMap::new();
        for (_, copy, around) in &tiles {
            places
                .entry((*around, copy.global.buffer, copy.inbound))
                .or_default()
                .insert((copy.local.buffer, copy.local.offset));
        }
        let mut reported = HashSet::new();
        for (call, copy, around) in &tiles {
            report.look_at(call.node);
            let Some(buffer) = copy.local.buffer.filter(|&buffer| trace.is_in_ub(buffer)) else { continue };
            let alternates = places[&(*around, copy.global.buffer, copy.inbound)].len() > 1;
            if let Some(setup) = setups.get(&buffer) {
                queues.insert(setup.node.place());
                depths.insert(setup.known(1));
                if setup.known(1) == Some(1) && !alternates {
                    let message = format!(
                        "`{}` has one buffer, so its copies and the computation take turns",
                        trace.variable_name(buffer)
                    );
                    report
                        .flag(setup.node, message, "give it 2 buffers of half the size")
                        .see(call.node, "tiles pass through it here");
                }
            } else if !trace.is_queue(buffer)
                && copy.inbound
                && copy.local.offset.is_some()
                && !alternates
                && reported.insert(*around)
            {
                let message = format!(
                    "every tile is copied into `{}`, so copies and computation take turns",
                    argument_text(call, 0)
                );
                report.flag(call.node, message, "alternate between two tensors, or use a TQue with 2 buffers");
            }
        }
    }
    let (number, all) = (queues.len(), count(queues.len(), "queue"));
    match depths.into_iter().collect::<Option<Vec<_>>>() {
        Some(depths) if !depths.is_empty() => {
            let (each, zh) = (join(&depths, " or "), join(&depths, " 或 "));
            let buffers = if each == "1" { "buffer" } else { "buffers" };
            phrase!(
                "{all} in tiled loops, each with {each} {buffers}",
                "分块循环用到 {number} 个队列，每个队列 {zh} 块缓冲"
            )
        }
        _ => census(
            report,
            ["copy", " in tiled loops that compute"],
            "through a single buffer",
            ["处", "分块循环内的搬运", "只用单缓冲"],
        ),
    }
}

fn small_copies<'a>(subject: &Subject<'a>, report: &mut Report<'a>) -> Phrase {
    for trace in subject.device_traces() {
        let copies: Vec<_> = (trace.calls.iter())
            .filter_map(|call| Some((call, transfer(call)?, call.enclosing_loop()?)))
            .filter(|(call, copy, _)| copy.global.moves && repeats_more_than(call, 2 * FEW_TILES))
            .collect();
        // A small copy beside a large one, such as a row's sum, is not what the loop spends its time on.
        let mut largest: HashMap<usize, i64> = HashMap::new();
        for (call, copy) in trace.calls.iter().filter_map(|call| Some((call, transfer(call)?))) {
            for region in call.regions.iter() {
                let bytes = largest.entry(region.id).or_default();
                *bytes = copy.bytes.unwrap_or(i64::MAX).max(*bytes);
            }
        }
        for (call, copy, around) in &copies {
            report.look_at(call.node);
            let Some(bytes) =
                copy.bytes.filter(|bytes| (1..FULL_COPY_BYTES).contains(bytes) && largest.get(around) == Some(bytes))
            else {
                continue;
            };
            largest.remove(around);
            let severity = if bytes < TINY_COPY_BYTES { Severity::Warning } else { Severity::Note };
            let message = format!("this loop moves at most {} with each copy", byte_size(bytes as u64));
            let help = "each copy has a fixed cost: move 16 KiB or more at once, with a block count and strides if the data is in rows";
            report.flag_as(severity, call.node, message, help);
        }
    }
    census(
        report,
        ["copy", " in loops"],
        "of a constant size under 16 KiB",
        ["处", "循环内的搬运", "固定长度小于 16 KiB"],
    )
}

fn barriers<'a>(subject: &Subject<'a>, report: &mut Report<'a>) -> Phrase {
    for (trace, call) in subject.device_calls().filter(|(_, call)| matches!(call.name, "PipeBarrier" | "pipe_barrier"))
    {
        report.look_at(call.node);
        // Where all cores meet on each pass, every pipe is drained anyway.
        let cores_meet = || trace.named("SyncAll").any(|meeting| meeting.enclosing_loop() == call.enclosing_loop());
        if is_full_barrier(call) && repeats_more_than(call, FEW_TILES) && !cores_meet() {
            let help = "order only the two pipes concerned, with a TQue or with SetFlag and WaitFlag";
            report.flag(call.node, "this barrier drains every pipe on each pass of a loop", help);
        }
    }
    report.applies_if(subject.has_device_code());
    census(report, ["pipe barrier", ""], "on all pipes inside a loop", ["处", "流水同步", "在循环内使用 PIPE_ALL"])
}
