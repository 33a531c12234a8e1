//! Plays the traces of a launch. Time is in microseconds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cannbot_base::Chip;
use cannbot_base::profile::{CacheState, CoreProfile, LaunchProfile, Pipe, Span, Timeline};

use super::memory::MemorySystem;
use super::{Mark, Places, Trace, Work};
use crate::hazard::clock::PIPES;
use crate::memory::Access;

#[derive(Default)]
struct PipeState {
    /// When each finished step, and all before it, had ended.
    ends: Vec<f64>,
    /// When it can start the next step. Copies overlap their latencies, so that may be before the last has ended.
    free: f64,
    busy: f64,
    /// Whether its next step is a transfer that waits for its turn in the agenda.
    queued: bool,
    /// For a timeline, the start and the end of each step that took time.
    spans: Option<Vec<[f64; 2]>>,
}

impl PipeState {
    fn finish(&mut self, free: f64, end: f64) {
        self.free = free;
        self.ends.push(self.ends.last().map_or(end, |last| last.max(end)));
    }

    /// Finishes a step that took time. Only what it adds to the steps before counts as busy.
    fn work(&mut self, start: f64, free: f64, end: f64) {
        let start = self.ends.last().map_or(start, |last| last.max(start));
        self.busy += (end - start).max(0.0);
        if let Some(spans) = &mut self.spans {
            spans.push([start, end.max(start)]);
        }
        self.finish(free, end);
    }
}

#[derive(Default)]
struct CoreState {
    start: Option<f64>,
    pipes: [PipeState; PIPES],
    /// Cores that wait for this one to get further.
    waiters: Vec<usize>,
    ended: bool,
    hit_bytes: u64,
}

impl CoreState {
    fn reached(&self, pipe: Pipe, steps: usize) -> Option<f64> {
        steps.checked_sub(1).map_or(self.start, |last| self.pipes[pipe as usize].ends.get(last).copied())
    }

    fn end(&self) -> f64 {
        self.pipes.iter().filter_map(|pipe| pipe.ends.last().copied()).fold(self.start.unwrap_or(0.0), f64::max)
    }

    fn profile(&self, trace: &Trace) -> CoreProfile {
        let busy = Pipe::ALL.into_iter().zip(&self.pipes).map(|(pipe, state)| (pipe, state.busy));
        CoreProfile {
            time_us: self.end() - self.start.unwrap_or(0.0),
            busy_us: busy.filter(|(_, busy)| *busy > 0.0).collect(),
            vector_cycles: trace.vector_cycles,
            vector_operations: trace.vector_operations,
            gm_read_bytes: trace.bytes(Access::Read),
            gm_written_bytes: trace.bytes(Access::Write),
            l2_hit_bytes: self.hit_bytes,
            ub_bytes: trace.ub_bytes,
            cube: trace.cube,
        }
    }
}

struct Replay<'a> {
    chip: &'a Chip,
    traces: &'a [&'a Trace],
    cores: Vec<CoreState>,
    places: Places,
    memory: MemorySystem<'a>,
    /// Transfers that are ready, by the bits of their starts, which sort as the times do.
    agenda: BinaryHeap<Reverse<(u64, usize, Pipe, u32)>>,
}

pub(crate) fn replay(chip: &Chip, cache: CacheState, kernel: &str, traces: &[&Trace], places: Places) -> LaunchProfile {
    let (mut named_steps, vectors) = (0, traces.partition_point(|trace| trace.cube.is_none()));
    let cores = traces.iter().enumerate().map(|(core, trace)| {
        let rank = if trace.cube.is_some() { core - vectors } else { core };
        let mut state = CoreState { start: (rank < places.of(trace)).then_some(0.0), ..CoreState::default() };
        if let Some(names) = trace.names.as_ref().filter(|_| named_steps <= Timeline::MAX_SPANS) {
            named_steps += names.iter().map(Vec::len).sum::<usize>();
            state.pipes.iter_mut().for_each(|pipe| pipe.spans = Some(Vec::new()));
        }
        state
    });
    let memory = MemorySystem::new(chip, cache, traces, places);
    let mut replay = Replay { chip, traces, cores: cores.collect(), places, memory, agenda: BinaryHeap::new() };
    replay.run();

    // A cube core and its vector cores are started as one.
    let started = if places.cubes > 0 { places.cubes.min(traces.len() - vectors) } else { places.vectors.min(vectors) };
    let launch_us = chip.launch_us(cache, started as u32);
    LaunchProfile {
        kernel: kernel.to_owned(),
        duration_us: launch_us + replay.cores.iter().map(CoreState::end).fold(0.0, f64::max),
        launch_us,
        cores: replay.cores.iter().zip(traces).map(|(core, trace)| core.profile(trace)).collect(),
        cache: Some(cache),
        timeline: traces.iter().any(|trace| trace.names.is_some()).then(|| replay.timeline(launch_us)),
    }
}

impl Replay<'_> {
    fn run(&mut self) {
        let mut ready: Vec<usize> = (0..self.cores.len()).filter(|&core| self.cores[core].start.is_some()).collect();
        self.wake(&mut ready);
        while let Some(Reverse((start, core, pipe, index))) = self.agenda.pop() {
            let start = f64::from_bits(start);
            let served = self.memory.serve(core, index as usize, start);
            self.cores[core].hit_bytes += served.hit_bytes;
            let state = &mut self.cores[core].pipes[pipe as usize];
            state.queued = false;
            state.work(start, served.free, served.landed);
            ready.push(core);
            self.wake(&mut ready);
        }
    }

    /// Runs cores as far as they get without a transfer. Each of them may have got further since it last ran.
    fn wake(&mut self, ready: &mut Vec<usize>) {
        let mut moved = true;
        while let Some(core) = ready.pop() {
            while Pipe::ALL.map(|pipe| self.advance(core, pipe)).contains(&true) {
                moved = true;
            }
            let state = &mut self.cores[core];
            if std::mem::take(&mut moved) {
                ready.append(&mut state.waiters);
            }
            let done =
                state.pipes.iter().zip(&self.traces[core].steps).all(|(pipe, steps)| pipe.ends.len() == steps.len());
            if done && !std::mem::replace(&mut state.ended, true) {
                let end = state.end();
                let (own, successor) = (self.traces[core], core + self.places.of(self.traces[core]));
                if self.traces.get(successor).is_some_and(|next| next.cube.is_some() == own.cube.is_some()) {
                    self.cores[successor].start = Some(end);
                    ready.push(successor);
                }
            }
        }
    }

    /// Whether the pipe finished any step.
    fn advance(&mut self, core: usize, pipe: Pipe) -> bool {
        let finished = self.cores[core].pipes[pipe as usize].ends.len();
        for step in &self.traces[core].steps[pipe as usize][finished..] {
            let state = &self.cores[core];
            let own = &state.pipes[pipe as usize];
            let Some(issued) = state.reached(Pipe::Scalar, step.issued as usize).filter(|_| !own.queued) else { break };
            let start = own.free.max(issued);
            match step.work {
                Work::Cycles(0) => self.cores[core].pipes[pipe as usize].finish(start, start),
                Work::Cycles(cycles) => {
                    let end = start + cycles as f64 / self.chip.clock_mhz;
                    self.cores[core].pipes[pipe as usize].work(start, end, end);
                }
                Work::Stream(held, latency) => {
                    let [held, latency] = [held, latency].map(|cycles| f64::from(cycles) / self.chip.clock_mhz);
                    self.cores[core].pipes[pipe as usize].work(start, start + held, start + held + latency);
                }
                Work::Await(mark) => {
                    let Some(end) = self.signalled(core, mark).map(|moment| moment.max(start)) else { break };
                    self.cores[core].pipes[pipe as usize].finish(end, end);
                }
                Work::Transfer(index) => {
                    self.cores[core].pipes[pipe as usize].queued = true;
                    self.agenda.push(Reverse((start.to_bits(), core, pipe, index)));
                    break;
                }
            }
        }
        self.cores[core].pipes[pipe as usize].ends.len() > finished
    }

    /// When `waiter` hears of a mark, if that is known yet.
    fn signalled(&mut self, waiter: usize, mark: Mark) -> Option<f64> {
        let source = &mut self.cores[mark.core as usize];
        let moment = source.reached(mark.pipe, mark.steps as usize);
        if mark.core as usize == waiter {
            return moment;
        }
        if moment.is_none() && !source.waiters.contains(&waiter) {
            source.waiters.push(waiter);
        }
        moment.map(|moment| moment + self.chip.core.timing.cross_core_sync_us)
    }

    fn timeline(&self, launch_us: f64) -> Timeline {
        let mut timeline = Timeline::default();
        for (core, (state, trace)) in self.cores.iter().zip(self.traces).enumerate() {
            let mut steps = Vec::new();
            for ((pipe, state), names) in Pipe::ALL.into_iter().zip(&state.pipes).zip(trace.names.iter().flatten()) {
                steps.extend(state.spans.iter().flatten().zip(names).map(|(&times, &name)| (pipe, times, name)));
            }
            let room = Timeline::MAX_SPANS - timeline.spans.len();
            if steps.len() > room {
                steps.sort_by(|left, right| left.1[0].total_cmp(&right.1[0]));
                steps.truncate(room);
                steps.sort_by_key(|step| step.0);
                timeline.truncated = true;
            }
            timeline.spans.extend(steps.into_iter().map(|(pipe, [start, end], name)| Span {
                core: core as u32,
                pipe,
                start_us: launch_us + start,
                end_us: launch_us + end,
                name: name.to_owned(),
            }));
        }
        timeline
    }
}
