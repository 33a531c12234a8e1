//! `Mmad`: the left matrix is ZZ in L0A, the right one ZN in L0B, and the result NZ in L0C.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{PIPE_RACE, UNSUPPORTED_DTYPE};

use super::fractal::{FRACTAL, RESULT_FRACTAL, RESULT_ROW, ROWS};
use super::product::{self, EXACT_DEPTH, Factor, Lines};
use super::{SIZE, invalid, unit_flags};
use crate::abi::{Args, Local};
use crate::core::Core;
use crate::core::buffers::view_of;
use crate::element::Element::*;
use crate::memory::Access;
use crate::memory::space::Space;
use crate::trouble::{Outcome, trouble};
use crate::vector::check_dtype;

/// From so many fractals of result on, the hardware orders an `Mmad` after the one before.
const SELF_ORDERING_FRACTALS: usize = 10;
const C2: i64 = 6;

/// What the products are added to.
enum Start {
    Zero,
    Bias(Range<usize>),
    Kept,
}

struct Job {
    left: Factor,
    right: Factor,
    sparse: bool,
    result: Range<usize>,
    start: Start,
}

impl Job {
    /// The rows of the result, with those that pad it.
    fn height(&self) -> usize {
        self.left.lines.next_multiple_of(ROWS)
    }
}

impl Core {
    pub(super) fn mmad(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, fm, filter) = (args.local("dst"), args.local("fm"), args.local("filter"));
        let (m, n, k) = (args.within("m", SIZE)?, args.within("n", SIZE)?, args.within("k", SIZE)?);
        let unit_flag = unit_flags::read(args)?;
        let (aligns_depth, from_table, from_zero) = (args.flag(), args.flag(), args.flag());
        let bias = args.peek().map(|_| args.local("bias"));
        let (element, sparse) = (fm.element, self.name == "MmadWithSparse");
        self.check_types(&dst, &fm, &filter, bias.as_ref())?;
        if element == I4 && k % 2 == 1 {
            return Err(invalid(format!("`k` is {k}, and must be even for int4b_t"), "pad the depth with a zero"));
        }
        let result = self.operand(&dst, &[Space::L0c], RESULT_FRACTAL)?;
        let (a, b) = (self.operand(&fm, &[Space::L0a], FRACTAL)?, self.operand(&filter, &[Space::L0b], FRACTAL)?);
        if m == 0 || n == 0 || k == 0 {
            return Ok(());
        }

        let (bands, strips) = (m.div_ceil(ROWS), n.div_ceil(ROWS));
        let stored_depth = if aligns_depth && element == F32 { k.next_multiple_of(ROWS) } else { k };
        let band_pitch = stored_depth.div_ceil(element.per_block()) * ROWS;
        // A single row is stored plainly.
        let block_pitch = if m == 1 && !sparse { 1 } else { ROWS };
        let left = Factor { start: a, element, lines: m, depth: k, band_pitch, block_pitch };
        let depth = if sparse { k.div_ceil(2) } else { k };
        let right = Factor { start: b, element, lines: n, depth, band_pitch: ROWS, block_pitch: strips * ROWS };
        let table = match bias {
            _ if from_zero => None,
            Some(bias) => (bias.space() != Space::L0c).then_some(bias),
            None => from_table.then(|| self.whole_bias_table(&dst)),
        };
        let start = match &table {
            Some(bias) => self.operand(bias, &[Space::BiasTable], 64).map(|start| Start::Bias(start..start + 4 * n))?,
            None if from_zero => Start::Zero,
            None => Start::Kept,
        };
        let job = Job { left, right, sparse, result: result..result + bands * strips * RESULT_FRACTAL, start };

        let written = std::iter::once(job.result.clone());
        let turn = self.await_units(Pipe::Cube, unit_flag, written.clone())?;
        self.check_barrier(&job);
        self.issue(Pipe::Cube);
        self.touch(Pipe::Cube, &fm, Access::Read, std::iter::once(job.left.bytes()))?;
        self.touch(Pipe::Cube, &filter, Access::Read, std::iter::once(job.right.bytes()))?;
        if let (Some(bias), Start::Bias(bytes)) = (&table, &job.start) {
            self.touch(Pipe::Cube, bias, Access::Read, std::iter::once(bytes.clone()))?;
        }
        self.touch(Pipe::Cube, &dst, Access::Write, written.clone())?;
        self.charge_mmad(&job);
        self.pass_units(Pipe::Cube, turn, written);
        if !self.skips_data {
            self.accumulate(&job);
            self.trace_doubts(&job);
        }
        Ok(())
    }

    fn check_types(&self, dst: &Local, fm: &Local, filter: &Local, bias: Option<&Local>) -> Outcome {
        let types = [I8, F16, BF16, F32, I4];
        let supported = if self.name == "MmadWithSparse" { 1 } else { types.len() - usize::from(bias.is_some()) };
        check_dtype(self.name, fm.element, &types[..supported])?;
        let sum = if fm.element.is_float() { F32 } else { I32 };
        let wanted = [(Some(filter), fm.element), (Some(dst), sum), (bias, sum)];
        match wanted.into_iter().find_map(|(tensor, wanted)| Some((tensor.filter(|it| it.element != wanted)?, wanted)))
        {
            Some((Local { role, element, .. }, wanted)) => {
                let message = format!("the chip has no `{}` of {} whose `{role}` is {element}", self.name, fm.element);
                Err(trouble(&UNSUPPORTED_DTYPE, message, format!("make it {wanted}")))
            }
            None => Ok(()),
        }
    }

    /// Without a tensor, the bias is read from the start of its table.
    fn whole_bias_table(&self, dst: &Local) -> Local {
        let view = view_of(&self.launch.layout.bytes(Space::BiasTable), C2, 0);
        Local { view, element: dst.element, role: "bias" }
    }

    /// The vendor's documents ask for the barrier, though one of its examples does without.
    fn check_barrier(&mut self, job: &Job) {
        let is_small = job.result.len() < SELF_ORDERING_FRACTALS * RESULT_FRACTAL;
        let earlier = std::mem::replace(&mut self.cube.small_product, is_small.then(|| job.result.clone()));
        self.pipes.inherit(Pipe::Cube);
        let latest = self.pipes.latest(Pipe::Cube);
        if matches!(job.start, Start::Kept)
            && earlier.is_some_and(|earlier| earlier.start < job.result.end && job.result.start < earlier.end)
            && self.pipes.clock(Pipe::Cube).finished(Pipe::Cube) < latest
        {
            let message = format!("`{}` adds to a result that the one before may still be writing", self.name);
            let help = format!("put `PipeBarrier<PIPE_M>()` after one of fewer than {SELF_ORDERING_FRACTALS} fractals");
            let site = self.pipes.site(Pipe::Cube, latest);
            self.report(trouble(&PIPE_RACE, message, help).see(site, "CUBE writes it here").warning());
        }
    }

    fn charge_mmad(&mut self, job: &Job) {
        let Job { left, right, result, .. } = job;
        let passes = if left.element == F32 && !self.cube.hf32 { 2 } else { 1 };
        let cycles = (result.len() / RESULT_FRACTAL * right.depth.div_ceil(left.element.per_block()) * passes) as u64;
        let costs = &self.launch.chip.core.cube;
        self.trace.stream(Pipe::Cube, self.name, cycles + costs.mmad_startup_cycles, costs.mmad_latency_cycles);
        let profile = self.trace.cube.get_or_insert_default();
        profile.cycles += cycles;
        profile.macs += (left.lines * right.lines * right.depth) as u64;
    }

    fn accumulate(&mut self, job: &Job) {
        let (mut a, mut b) = (job.left.values(&self.local), job.right.values(&self.local));
        if job.left.element == F32 && self.cube.hf32 {
            [&mut a, &mut b].into_iter().for_each(|side| product::round_to_hf32(side, self.cube.hf32_ties_to_zero));
        }
        if job.sparse {
            b = product::expand_sparse(&job.right, &b, self.local.bytes(self.indices_of(job.right.bytes())));
        }
        let (height, width) = (job.height(), job.right.lines.next_multiple_of(ROWS));
        let mut first_row = vec![0u32; width];
        if let Start::Bias(bytes) = &job.start {
            first_row[..job.right.lines].copy_from_slice(cast_slice(self.local.bytes(bytes.clone())));
        }
        let result: &mut [[u32; ROWS]] = cast_slice_mut(self.local.bytes_mut(job.result.clone()));
        if !matches!(job.start, Start::Kept) {
            result.chunks_mut(height).zip(first_row.as_chunks().0).for_each(|(strip, first)| strip.fill(*first));
        }

        let left = Lines { values: &a, pitch: job.left.pitch() };
        let right = Lines { values: &b, pitch: b.len() / job.right.lines };
        let (depth, is_float) = (job.left.depth, job.left.element.is_float());
        let step = if is_float { depth } else { EXACT_DEPTH };
        let mut sums = vec![0.0; job.left.lines * width];
        for first in (0..depth).step_by(step) {
            product::multiply(left, right, first..depth.min(first + step), &mut sums, width);
            for (row, sums) in sums.chunks(width).enumerate() {
                for (strip, sums) in sums.as_chunks::<ROWS>().0.iter().enumerate() {
                    let lanes = result[strip * height + row].iter_mut().zip(sums);
                    if is_float {
                        lanes.for_each(|(total, sum)| *total = (f32::from_bits(*total) + sum).to_bits());
                    } else {
                        lanes.for_each(|(total, sum)| *total = (*total as i32).saturating_add(*sum as i32) as u32);
                    }
                }
            }
        }
    }

    /// An element of the result has no value if it is padding, or if its row, its column or its start lacks one.
    fn trace_doubts(&mut self, job: &Job) {
        let (memory, site, height) = (&mut self.local, self.site, job.height());
        let (mut rows, mut columns) = (job.left.doubtful_lines(memory, site), job.right.doubtful_lines(memory, site));
        if let Start::Bias(bytes) = &job.start {
            for (column, at) in columns.iter_mut().zip(bytes.clone().step_by(4)) {
                *column = column.or_else(|| memory.origin(at..at + 4, site));
            }
        }
        rows.resize(height, Some(site));
        columns.resize(columns.len().next_multiple_of(ROWS), Some(site));
        if !matches!(job.start, Start::Kept) {
            memory.set_known(job.result.clone());
        }
        for (strip, columns) in columns.chunks(ROWS).enumerate() {
            let (mut lane, start) = (0, job.result.start + strip * height * RESULT_ROW);
            let mut doubt = |rows: Range<usize>, lanes: Range<usize>, origin| {
                for first in rows.map(|row| start + row * RESULT_ROW) {
                    memory.spoil(first + 4 * lanes.start..first + 4 * lanes.end, origin);
                }
            };
            // Padding goes first, so that a block in which both are unknown blames the real cause.
            let mut runs: Vec<_> = Vec::new();
            for run in columns.chunk_by(|left, right| left == right) {
                runs.extend(run[0].map(|origin| (lane..lane + run.len(), origin)));
                lane += run.len();
            }
            runs.into_iter().rev().for_each(|(lanes, origin)| doubt(0..job.left.lines, lanes, origin));
            for (row, origin) in rows.iter().enumerate() {
                origin.iter().for_each(|&origin| doubt(row..row + 1, 0..ROWS, origin));
            }
        }
    }
}
