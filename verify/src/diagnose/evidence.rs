//! Reading the likely cause off one failed output.

use cannbot_base::chip::REPEAT_BYTES;
use cannbot_base::{Phrase, Tensor, text};
use cannbot_spec::Spec;
use cannbot_spec::ir::Op;

use super::{Cause, Diagnosis, PATTERN_ELEMENTS, Sample, UNWRITTEN};
use crate::host::Tiling;
use crate::precision::{Limits, is_poison, is_unwritten};
use crate::suite::Values;

const SAMPLES: usize = 5;
const MAX_SHIFT: isize = 64;
/// Rounding explains a relative error up to here, even in a sum of 16-bit floats.
const ROUNDING_SHARE: f64 = 0.02;

/// One failed output./// A gap of this share of the usual one is noise beside it.
const NOISE_SHARE: f64 = 1e-4;

pub(crate) struct Evidence<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) values: Values,
    pub(crate) inputs: &'a [Tensor],
    pub(crate) output: usize,
    pub(crate) got: &'a Tensor,
    pub(crate) expected: &'a Tensor,
    pub(crate) limits: Limits,
    pub(crate) tiling: Option<Tiling>,
}

impl Evidence<'_> {
    pub(crate) fn diagnose(self, breach: Phrase) -> Diagnosis {
        let is_wrong =
            |&at: &usize| is_unwritten(self.got, at) || self.limits.is_off(self.got.get(at), self.expected.get(at));
        let wrong: Vec<usize> = (0..self.got.len()).filter(is_wrong).collect();
        let all_unwritten = wrong.iter().all(|&at| is_poison(self.got, at));
        let gross = self.gross(&wrong);
        let cause = self.cause_in_shares(&gross, all_unwritten).or_else(|| self.cause_in_place(&gross, all_unwritten));
        let cause = cause.or_else(|| self.cause_in_rows(&gross));
        Diagnosis {
            output: self.spec.outputs[self.output].name.clone(),
            breach,
            wrong: wrong.len(),
            total: self.got.len(),
            samples: gross.iter().take(SAMPLES).map(|&at| self.sample(at, all_unwritten)).collect(),
            cause: cause.or_else(|| self.cause_in_combining(&wrong)).unwrap_or_else(|| self.cause_in_values(&wrong)),
            tiling: self.tiling,
        }
    }

    /// Leaves out what is only imprecise, if that is a small part: it would blur the pattern of the rest.
    fn gross(&self, wrong: &[usize]) -> Vec<usize> {
        let gap = |at: usize| (self.got.get(at) - self.expected.get(at)).abs();
        let is_slight = |&at: &usize| gap(at) < ROUNDING_SHARE * self.expected.get(at).abs();
        let gross = Vec::from_iter(wrong.iter().copied().filter(|at| !is_slight(at)));
        let mut gaps = Vec::from_iter(gross.iter().map(|&at| gap(at)));
        gaps.sort_by(f64::total_cmp);
        let least = gaps.get(gaps.len() / 2).filter(|gap| gap.is_finite()).map_or(0.0, |median| median * NOISE_SHARE);
        let gross = Vec::from_iter(gross.into_iter().filter(|&at| gap(at) >= least || gap(at).is_nan()));
        if gross.len() * 10 >= wrong.len() * 9 { gross } else { wrong.to_vec() }
    }

    /// For a kernel that states no tiles: whether every core's share goes wrong from the same place on.
    fn cause_in_shares(&self, wrong: &[usize], all_unwritten: bool) -> Option<Cause> {
        let tiling = self.tiling.as_ref().filter(|tiling| tiling.tile_length.is_none() && tiling.stages.is_empty())?;
        let share = tiling.core_length.filter(|&length| length > 0)? as usize;
        let right = wrong.iter().map(|at| at % share).min().filter(|&right| right >= PATTERN_ELEMENTS)?;
        let is_whole_rest = wrong.len() * 3 >= self.got.len() / share * (share - right) * 2;
        match all_unwritten {
            true => is_whole_rest.then_some(Cause::TailDropped),
            false => (is_whole_rest && right * 2 <= share).then_some(Cause::TileOffset),
        }
    }

    /// The inputs whose element at an offset belongs to the output's element there.
    fn aligned_inputs(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let inputs = self.spec.inputs.iter().map(|input| input.name.as_str()).zip(self.inputs);
        let moves = self.has(|op| !op.is_element_wise() && !op.sources().is_empty());
        inputs.filter(move |(_, tensor)| !moves && tensor.shape() == self.got.shape())
    }

    fn has(&self, test: fn(Op) -> bool) -> bool {
        self.spec.graph.live_nodes().any(|(_, node)| test(node.op))
    }

    fn place(&self, at: usize) -> Option<(u64, u64)> {
        let (core_length, tile_length) = self.tiling.as_ref()?.lengths()?;
        Some((at as u64 / core_length, at as u64 % core_length / tile_length))
    }

    /// Any bytes are some integer, so there poison means nothing unless every wrong element has it.
    fn sample(&self, at: usize, all_unwritten: bool) -> Sample {
        let number = |tensor: &Tensor| match tensor.dtype().is_float() {
            true => format!("{:?}", tensor.get(at) as f32),
            false => tensor.get(at).to_string(),
        };
        Sample {
            index: self.got.shape().coordinates(at as u64),
            place: self.place(at).filter(|_| self.tiling.as_ref().is_some_and(|own| own.tile_length.is_some())),
            inputs: text::join(
                self.aligned_inputs().map(|(name, tensor)| format!("{name} = {}", number(tensor))),
                ", ",
            ),
            got: if all_unwritten || is_unwritten(self.got, at) { UNWRITTEN.to_owned() } else { number(self.got) },
            expected: number(self.expected),
        }
    }

    /// Causes that show in where the wrong elements are.
    fn cause_in_place(&self, wrong: &[usize], all_unwritten: bool) -> Option<Cause> {
        let (total, first) = (self.got.len(), *wrong.first()?);
        let all_in = |test: &dyn Fn((u64, u64)) -> bool| wrong.iter().all(|&at| self.place(at).is_some_and(test));
        let core_length = self.tiling.as_ref().and_then(Tiling::lengths).map_or(usize::MAX, |(core, _)| core as usize);
        let at_seam = |&at: &usize| [at, at + 1].iter().any(|edge| *edge > 0 && edge.is_multiple_of(core_length));
        if all_unwritten && wrong.len() == total {
            Some(Cause::NothingWritten)
        } else if all_unwritten && self.fills_short_tiles(wrong) {
            Some(Cause::TailDropped)
        } else if total > core_length
            && wrong.iter().any(at_seam)
            && wrong.len() < total / 2
            && (all_unwritten || wrong.iter().all(at_seam))
        {
            Some(Cause::CoreSplit)
        } else if all_unwritten {
            Some(if first + wrong.len() == total || !all_in(&|(core, _)| core > 0) {
                Cause::TailDropped
            } else {
                Cause::CoreSplit
            })
        } else if wrong.len() < PATTERN_ELEMENTS || wrong.len() * 100 < total {
            None
        } else if all_in(&|(core, _)| core > 0) {
            Some(Cause::CoreSplit)
        } else if all_in(&|(_, tile)| tile > 0) {
            Some(Cause::TileOffset)
        } else {
            (-MAX_SHIFT..=MAX_SHIFT).find(|&by| by != 0 && self.is_shifted(wrong, by)).map(Cause::Shifted)
        }
    }

    /// Whether the wrong elements are just the last tiles of their cores, where those are not full.
    fn fills_short_tiles(&self, wrong: &[usize]) -> bool {
        let Some((core_length, tile_length)) = self.tiling.as_ref().and_then(Tiling::lengths) else { return false };
        let in_short_tile = |&at: &usize| {
            let (start, within) = (at as u64 / core_length * core_length, at as u64 % core_length);
            let length = core_length.min(self.got.len() as u64 - start);
            within >= length - length % tile_length
        };
        (0..self.got.len()).filter(in_short_tile).eq(wrong.iter().copied())
    }

    fn is_shifted(&self, wrong: &[usize], by: isize) -> bool {
        let pairs = wrong
            .iter()
            .filter_map(|&at| Some((at, at.checked_add_signed(-by).filter(|&from| from < self.got.len())?)));
        let pairs: Vec<_> = pairs.filter(|&(at, _)| !is_unwritten(self.got, at)).take(256).collect();
        pairs.len() >= PATTERN_ELEMENTS
            && pairs.iter().all(|&(at, from)| !self.limits.is_off(self.got.get(at), self.expected.get(from)))
    }

    /// For a kernel whose tiles are blocks of rows, or may be.
    fn cause_in_rows(&self, wrong: &[usize]) -> Option<Cause> {
        let has_rows = |tiling: &&Tiling| !tiling.stages.is_empty() || tiling.tile_length.is_none();
        self.tiling.as_ref().filter(has_rows).filter(|_| wrong.len() >= PATTERN_ELEMENTS)?;
        let columns = *self.got.shape().dims().last().filter(|&&columns| columns > 1)? as usize;
        let tail = (columns / 2).min((REPEAT_BYTES / 4) as usize);
        if wrong.iter().all(|at| at % columns >= columns - tail) {
            Some(Cause::RowTails)
        } else {
            let rest = self.got.len() - columns;
            (columns >= PATTERN_ELEMENTS && wrong[0] >= columns && wrong.len() * 10 > rest * 9)
                .then_some(Cause::LaterRows)
        }
    }

    /// For a formula that combines elements, each kind of case is there for one fault.
    fn cause_in_combining(&self, wrong: &[usize]) -> Option<Cause> {
        let combines = self.has(|op| matches!(op, Op::Reduce(..) | Op::Scan(..) | Op::Window(..) | Op::Scatter { .. }))
            || self.spec.has_products();
        let gaps = || wrong.iter().map(|&at| self.got.get(at) - self.expected.get(at));
        let is_float = self.got.dtype().is_float();
        let mut shares: Vec<f64> = gaps().zip(wrong).map(|(gap, &at)| gap / self.expected.get(at)).collect();
        shares.sort_by(f64::total_cmp);
        let is_bias = is_float
            && shares.len() > 1
            && shares[shares.len() - 1] / shares[0] > 0.25
            && shares[0] / shares[shares.len() - 1] > 0.25;
        let is_slight =
            is_float && shares.iter().filter(|share| share.abs() < ROUNDING_SHARE).count() * 2 > shares.len();
        let has_both_signs = shares.first().is_some_and(|least| *least < 0.0) && shares.last() > Some(&0.0);
        match self.values {
            _ if !is_float && wrong.len() >= PATTERN_ELEMENTS && gaps().all(|gap| gap.abs() == 1.0) => {
                Some(Cause::Rounding)
            }
            _ if !combines => None,
            Values::Offset if !self.spec.has_products() => Some(Cause::OnePass),
            Values::Infinite | Values::Nan | Values::Masked if gaps().all(|gap| !gap.is_finite()) => {
                Some(Cause::SpecialValues)
            }
            Values::Tiny if !is_slight && !self.spec.has_products() => Some(Cause::TinyInputs),
            Values::Ties | Values::Edge if !is_float => Some(Cause::Ties),
            _ if is_slight && has_both_signs => Some(Cause::Imprecise),
            _ if is_bias && is_slight && wrong.len() * 10 > self.got.len() * 9 => None,
            _ => Some(Cause::Combining),
        }
    }

    /// Causes that show in what the wrong elements hold.
    fn cause_in_values(&self, wrong: &[usize]) -> Cause {
        let every_has_input = |test: fn(f64) -> bool| {
            wrong.iter().all(|&at| self.aligned_inputs().any(|(_, tensor)| test(tensor.get(at))))
        };
        let shares: Vec<f64> = wrong.iter().map(|&at| self.got.get(at) / self.expected.get(at) - 1.0).collect();
        let small: Vec<f64> = shares.into_iter().filter(|share| share.abs() < 0.2).collect();
        let mean = small.iter().sum::<f64>() / small.len() as f64;
        let is_widespread = wrong.len() * 5 >= self.got.len();
        if !wrong.is_empty() && every_has_input(|value| !value.is_finite()) {
            Cause::SpecialValues
        } else if !is_widespread && wrong.len() * 100 <= self.got.len().max(100) {
            Cause::Isolated
        } else if small.len() * 10 >= wrong.len() * 9 {
            let is_uniform = is_widespread && small.iter().all(|share| share * mean > 0.0);
            if is_uniform { Cause::Bias(mean) } else { Cause::Imprecise }
        } else if wrong.len() >= PATTERN_ELEMENTS && every_has_input(|value| value < 0.0) {
            Cause::NegativeInputs
        } else {
            Cause::Formula
        }
    }
}
