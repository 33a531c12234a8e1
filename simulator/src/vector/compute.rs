//! Computes the lanes of an element-wise instruction, and what is unknown of them.

use std::ops::Range;

use super::convert::{self, Rounding};
use super::lanes::{Lanes, Operand, Run};
use super::math::{self, Binary, Unary};
use super::overlap::intersect;
use crate::abi::Scalar;
use crate::core::Core;
use crate::element::Element::F32;
use crate::memory::local::LocalMemory;
use crate::sites::SiteId;

/// How many lanes are computed at a time. They stay in the first-level cache.
pub(super) const CHUNK: usize = 512;

/// One step of an instruction, on a running value that starts as the first source.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Apply(Unary),
    /// With the second source, or the scalar.
    Combine(Binary),
    CombineWithDst(Binary),
}

use Step::*;

pub(super) struct Instruction<'a> {
    pub steps: &'a [Step],
    pub dst: Operand,
    pub sources: &'a [Operand],
    pub scalar: Option<Scalar>,
    pub saturating: bool,
    /// What integers are multiplied by on their way to a float.
    pub scale: f32,
    /// Whether a bit of the result depends only on the same bit of the sources.
    pub bitwise: bool,
}

/// The unknown bits of a result, and the call to blame for them.
pub(super) type Shadow = Option<(Vec<u8>, SiteId)>;

/// What is unknown of a run's result: a lane if any of its inputs is, or with `bitwise` only the very bits.
pub(super) fn flow(
    ub: &LocalMemory,
    reader: SiteId,
    run: Run,
    dst: &Operand,
    inputs: &[Operand],
    bitwise: bool,
) -> Shadow {
    let origin = inputs.iter().find_map(|input| ub.origin(input.span(run), reader))?;
    let mut shadow = vec![0; dst.span(run).len()];
    for input in inputs {
        let span = input.span(run);
        let Some(first) = ub.first_unknown(span.clone()) else { continue };
        let (from, to) = (input.element().bits(), dst.element().bits());
        let first_lane = (first - span.start) * 8 / from;
        let unknown = ub.unknown(span);
        if bitwise {
            shadow.iter_mut().zip(unknown).for_each(|(bits, unknown)| *bits |= unknown);
        } else if (from, to) == (32, 32) {
            for (lane, unknown) in shadow.as_chunks_mut().0.iter_mut().zip(unknown.as_chunks().0) {
                *lane = (u32::from_ne_bytes(*lane) | if *unknown == [0; 4] { 0 } else { !0 }).to_ne_bytes();
            }
        } else {
            let bytes = |lane: usize, bits: usize| lane * bits / 8..((lane + 1) * bits).div_ceil(8);
            let is_unknown = |&lane: &usize| unknown[bytes(lane, from)].iter().any(|&bits| bits != 0);
            (first_lane..run.count).filter(is_unknown).for_each(|lane| shadow[bytes(lane, to)].fill(!0));
        }
    }
    Some((shadow, origin))
}

pub(super) fn settle(ub: &mut LocalMemory, span: Range<usize>, shadow: Shadow) {
    match shadow {
        Some((unknown, origin)) => ub.set_shadow(span.start, &unknown, origin),
        None => ub.set_known(span),
    }
}

/// Cuts a run into pieces of at most `CHUNK` lanes.
pub(super) fn chunks(run: Run) -> impl Iterator<Item = Run> {
    (0..run.count).step_by(CHUNK).map(move |skipped| Run {
        lane: run.lane + skipped,
        count: CHUNK.min(run.count - skipped),
        ..run
    })
}

/// Pairs the bytes that an operand has in each run with the run's part of `values`.
#[inline(always)]
fn each_part<T>(operand: &Operand, runs: &[Run], values: &mut [T], mut visit: impl FnMut(Range<usize>, &mut [T])) {
    let mut done = 0;
    for &run in runs {
        visit(operand.span(run), &mut values[done..done + run.count]);
        done += run.count;
    }
}

fn load_floats(ub: &LocalMemory, operand: &Operand, runs: &[Run], values: &mut [f32]) {
    match operand.element() {
        F32 => each_part(operand, runs, values, |span, part| {
            bytemuck::cast_slice_mut(part).copy_from_slice(ub.bytes(span));
        }),
        element => each_part(operand, runs, values, |span, part| convert::load_floats(element, ub.bytes(span), part)),
    }
}

fn load_integers(ub: &LocalMemory, operand: &Operand, runs: &[Run], values: &mut [i64]) {
    each_part(operand, runs, values, |span, part| convert::load_integers(operand.element(), ub.bytes(span), part));
}

impl Instruction<'_> {
    pub(super) fn execute(&self, core: &mut Core, lanes: &Lanes, runs: &[Run]) {
        let room = CHUNK.min(lanes.repeats * lanes.per_repeat);
        if self.sources[0].element().is_float() {
            let mut scratch = vec![self.scalar.map_or(0.0, |scalar| scalar.as_float()); 3 * room];
            self.in_batches(core, lanes, runs, |ub, batch| self.compute_floats(ub, batch, &mut scratch));
        } else {
            let mut scratch = vec![self.scalar.map_or(0, |scalar| scalar.as_integer()); 2 * room];
            self.in_batches(core, lanes, runs, |ub, batch| self.compute_integers(ub, batch, &mut scratch));
        }
    }

    /// Gives `compute` at most `CHUNK` lanes at a time, of which none depends on another's result.
    fn in_batches(
        &self,
        core: &mut Core,
        lanes: &Lanes,
        mut runs: &[Run],
        mut compute: impl FnMut(&mut LocalMemory, &[Run]),
    ) {
        let (ub, dst) = (&mut core.local, &self.dst);
        let reads_dst = self.steps.iter().any(|step| matches!(step, CombineWithDst(_)));
        let inputs = [*dst, self.sources[0], self.sources[self.sources.len() - 1]];
        let inputs = &inputs[usize::from(!reads_dst)..=self.sources.len()];
        // Any other repeat that reads an earlier one's result has been reported.
        let accumulates = |source: &Operand| {
            (dst.repeat_stride == 0 || source.repeat_stride == 0) && intersect(&dst.reach(lanes), &source.reach(lanes))
        };
        let chained = reads_dst || self.sources.iter().any(accumulates);
        let may_be_unknown = |operand: &Operand| ub.may_be_unknown(operand.reach(lanes));
        let (inputs_in_doubt, dst_in_doubt) = (inputs.iter().any(may_be_unknown), may_be_unknown(dst));
        let mut shadows = Vec::new();
        while let Some(&first) = runs.first() {
            let mut total = first.count;
            let fits = |run: &&Run| {
                total += run.count;
                total <= CHUNK && (!chained || run.repeat == first.repeat)
            };
            let batch;
            (batch, runs) = runs.split_at(1 + runs[1..].iter().take_while(fits).count());
            if inputs_in_doubt {
                shadows.extend(batch.iter().map(|&run| flow(ub, core.site, run, dst, inputs, self.bitwise)));
            }
            match batch {
                [run] => chunks(*run).for_each(|chunk| compute(ub, &[chunk])),
                _ => compute(ub, batch),
            }
            if inputs_in_doubt || dst_in_doubt {
                let mut shadows = shadows.drain(..);
                dst.spans(batch).for_each(|span| settle(ub, span, shadows.next().flatten()));
            }
        }
    }

    /// The last third of `scratch` holds the scalar.
    fn compute_floats(&self, ub: &mut LocalMemory, runs: &[Run], scratch: &mut [f32]) {
        let (result, source) = (self.dst.element(), self.sources[0].element());
        let working = if result == F32 { F32 } else { source };
        let (room, count) = (scratch.len() / 3, runs.iter().map(|run| run.count).sum());
        let (values, rest) = scratch.split_at_mut(room);
        let (others, constant) = rest.split_at_mut(room);
        let (values, others) = (&mut values[..count], &mut others[..count]);
        load_floats(ub, &self.sources[0], runs, values);
        for (index, &step) in self.steps.iter().enumerate() {
            match (step, self.sources.get(1), &self.dst) {
                (Apply(operation), ..) => math::unary_floats(operation, values),
                (Combine(operation), None, _) => math::binary_floats(operation, values, constant),
                (Combine(operation), Some(other), _) | (CombineWithDst(operation), _, other) => {
                    load_floats(ub, other, runs, others);
                    math::binary_floats(operation, values, others);
                }
            }
            if index + 1 < self.steps.len() || result != working {
                convert::round_to(working, values, self.saturating);
            }
        }
        if !result.is_float() {
            convert::round_to_whole(values, Rounding::Nearest);
        } else if result != working {
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        }
        each_part(&self.dst, runs, values, |span, part| match result {
            F32 => ub.bytes_mut(span).copy_from_slice(bytemuck::cast_slice(part)),
            _ if result.is_float() => convert::store_floats(result, part, ub.bytes_mut(span), self.saturating),
            _ => convert::store_whole(result, part, ub.bytes_mut(span)),
        });
    }

    /// With a scalar, the second half of `scratch` holds it.
    fn compute_integers(&self, ub: &mut LocalMemory, runs: &[Run], scratch: &mut [i64]) {
        let (result, source) = (self.dst.element(), self.sources[0].element());
        let (room, count) = (scratch.len() / 2, runs.iter().map(|run| run.count).sum());
        let (values, others) = scratch.split_at_mut(room);
        let values = &mut values[..count];
        load_integers(ub, &self.sources[0], runs, values);
        if let Some(other) = self.sources.get(1) {
            load_integers(ub, other, runs, others);
        }
        for &step in self.steps {
            match step {
                Apply(operation) => math::unary_integers(operation, values),
                Combine(operation) => math::binary_integers(operation, source, values, others),
                CombineWithDst(_) => unreachable!("no instruction accumulates integers"),
            }
        }
        let is_arithmetic = matches!(self.steps[0], Combine(Binary::Add | Binary::Sub | Binary::Mul));
        each_part(&self.dst, runs, values, |span, part| {
            if result.is_float() {
                let scaled: Vec<f32> = part.iter().map(|&value| value as f32 * self.scale).collect();
                convert::store_floats(result, &scaled, ub.bytes_mut(span), self.saturating);
            } else {
                let saturates = result != source || self.saturating && is_arithmetic;
                convert::store_integers(result, part, ub.bytes_mut(span), saturates);
            }
        });
    }
}
