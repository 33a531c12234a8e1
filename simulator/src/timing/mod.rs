//! The timing model. A core records what each pipe has to do and what it waits for; the records of all cores are then
//! played against each other, as they share the L2 cache and the bandwidth of memory.

mod cache;
mod memory;
mod replay;
#[cfg(test)]
mod tests;

use cannbot_base::profile::{CubeProfile, Pipe};

pub(crate) use replay::replay;

use crate::hazard::clock::PIPES;
use crate::memory::{Access, Rows};

/// The moment at which a pipe has finished so many steps.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    pub core: u32,
    pub pipe: Pipe,
    pub steps: u32,
}

/// A copy, by its side in global memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub access: Access,
    pub rows: Rows,
    pub bypasses_l2: bool,
    pub port: Port,
}

/// The core's side of a copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    Plain,
    L1,
    /// ND to NZ, which asks for each row alone even where rows touch.
    L1ByRows,
    /// With the cycles that it needs for the elements.
    Fixpipe(u32),
}

/// How many cores of each kind run at once. A further one starts when the one that had its place ends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Places {
    pub vectors: usize,
    pub cubes: usize,
}

impl Places {
    /// The groups of cores that start together. Vector cores are numbered before cube cores.
    fn waves<'a>(self, traces: &'a [&'a Trace]) -> impl Iterator<Item = &'a [&'a Trace]> {
        let (vectors, cubes) = traces.split_at(traces.partition_point(|trace| trace.cube.is_none()));
        vectors.chunks(self.vectors.max(1)).chain(cubes.chunks(self.cubes.max(1)))
    }

    fn of(self, trace: &Trace) -> usize {
        (if trace.cube.is_some() { self.cubes } else { self.vectors }).max(1)
    }
}

#[derive(Debug, Clone, Copy)]
enum Work {
    Cycles(u64),
    /// Cycles that hold the pipe, and further ones until the result is there.
    Stream(u32, u32),
    /// By its place in the trace's list.
    Transfer(u32),
    Await(Mark),
}

#[derive(Debug, Clone, Copy)]
struct Step {
    /// How many steps the scalar unit has finished when it issues this one.
    issued: u32,
    work: Work,
}

#[derive(Default)]
pub(crate) struct Trace {
    steps: [Vec<Step>; PIPES],
    transfers: Vec<Transfer>,
    /// For a timeline, the names of the steps that take time.
    names: Option<[Vec<&'static str>; PIPES]>,
    /// Scalar work since the scalar unit's last step.
    pending_cycles: u64,
    /// For each pipe, all the cycles that it was given.
    cycles: [u64; PIPES],
    /// At the documented throughput, without start-up costs and bank conflicts.
    pub vector_cycles: u64,
    pub vector_operations: u64,
    pub ub_bytes: u64,
    /// Only a cube core has it.
    pub cube: Option<CubeProfile>,
}

impl Trace {
    pub(crate) fn new(timeline: bool) -> Self {
        Self { names: timeline.then(Default::default), ..Self::default() }
    }

    pub(crate) fn scalar(&mut self, cycles: u64) {
        self.pending_cycles += cycles;
        self.cycles[Pipe::Scalar as usize] += cycles;
    }

    pub(crate) fn compute(&mut self, pipe: Pipe, name: &'static str, cycles: u64) {
        if cycles > 0 {
            self.push(pipe, Work::Cycles(cycles));
            self.name(pipe, name);
            self.cycles[pipe as usize] += cycles;
        }
    }

    /// An instruction whose latency the pipe's next one overlaps. A run of loads makes one step, to keep traces short.
    pub(crate) fn stream(&mut self, pipe: Pipe, name: &'static str, cycles: u64, latency: u64) {
        let scalar_steps = self.steps[Pipe::Scalar as usize].len() as u32;
        self.cycles[pipe as usize] += cycles;
        match self.steps[pipe as usize].last_mut() {
            Some(Step { issued, work: Work::Stream(held, _) }) if pipe == Pipe::Mte1 && *issued == scalar_steps => {
                *held = held.saturating_add(cycles as u32);
            }
            _ => {
                self.push(pipe, Work::Stream(cycles as u32, latency as u32));
                self.name(pipe, name);
            }
        }
    }

    pub(crate) fn transfer(&mut self, name: &'static str, transfer: Transfer) {
        let pipe = match (transfer.access, transfer.port) {
            (Access::Read, _) => Pipe::Mte2,
            (Access::Write, Port::Fixpipe(_)) => Pipe::Fixpipe,
            (Access::Write, _) => Pipe::Mte3,
        };
        self.push(pipe, Work::Transfer(self.transfers.len() as u32));
        self.name(pipe, name);
        self.transfers.push(transfer);
    }

    pub(crate) fn wait(&mut self, pipe: Pipe, mark: Mark) {
        self.push(pipe, Work::Await(mark));
    }

    /// The moment at which the pipe has done all that it was given so far.
    pub(crate) fn mark(&mut self, core: usize, pipe: Pipe) -> Mark {
        self.push(pipe, Work::Cycles(0));
        Mark { core: core as u32, pipe, steps: self.steps[pipe as usize].len() as u32 }
    }

    /// A lower bound on the core's time so far, for a kernel that reads the clock.
    pub(crate) fn busiest_cycles(&self) -> u64 {
        self.cycles.into_iter().max().unwrap_or(0)
    }

    fn push(&mut self, pipe: Pipe, work: Work) {
        if self.pending_cycles > 0 {
            let work = Work::Cycles(std::mem::take(&mut self.pending_cycles));
            self.steps[Pipe::Scalar as usize].push(Step { issued: 0, work });
            self.name(Pipe::Scalar, "scalar");
        }
        let issued = self.steps[Pipe::Scalar as usize].len() as u32;
        self.steps[pipe as usize].push(Step { issued, work });
    }

    fn name(&mut self, pipe: Pipe, name: &'static str) {
        if let Some(names) = &mut self.names {
            names[pipe as usize].push(name);
        }
    }

    fn bytes(&self, access: Access) -> u64 {
        let transfers = self.transfers.iter().filter(|transfer| transfer.access == access);
        transfers.map(|transfer| transfer.bytes()).sum()
    }
}

impl Transfer {
    /// The runs of bytes that the port asks for.
    fn requests(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let rows = if self.port == Port::L1ByRows { self.rows } else { self.rows.joined() };
        (0..rows.count).map(move |index| rows.row(index))
    }

    fn bytes(&self) -> u64 {
        (self.rows.count * self.rows.length) as u64
    }
}
