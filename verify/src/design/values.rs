//! Drawing single input values of each kind.

use std::ops::Range;

use cannbot_base::{DType, Result};
use cannbot_spec::{Binding, Spec, TensorDecl};
use fastrand::Rng;

use super::roles::Roles;
use crate::suite::{Case, Values};

const DRAWS_BEFORE_UNIFORM: usize = 4;
/// How many different values a range gives in a case of ties.
const TIED_VALUES: u8 = 5;
/// How far into an unbounded range uniform draws reach.
const UNBOUNDED_REACH: f64 = 100.0;

/// Where the values of one input come from.
pub(crate) struct Domain {
    pub(crate) dtype: DType,
    pub(crate) range: Option<Range<f64>>,
    /// The formula's constants, where its branches are likely to change.
    pub(crate) landmarks: Vec<f64>,
    /// The largest size that `Large` draws.
    pub(crate) ceiling: f64,
    /// The default of an input that the case leaves out.
    pub(crate) constant: Option<f64>,
    /// Whether it is part of a factor of a matrix product or a convolution.
    pub(crate) is_multiplied: bool,
}

pub(super) fn domains(spec: &Spec, binding: &Binding, case: &Case, roles: &Roles, ceiling: f64) -> Result<Vec<Domain>> {
    let domain = |(index, input): (usize, &TensorDecl)| {
        let (dtype, range) = (input.element.resolve(binding.types), roles.range(spec, binding, index)?);
        let constant = input.default.filter(|_| case.omitted.contains(&input.name));
        Ok(Domain {
            dtype,
            range,
            landmarks: roles.landmarks.clone(),
            ceiling,
            constant,
            is_multiplied: roles.inputs[index].is_multiplied,
        })
    };
    spec.inputs.iter().enumerate().map(domain).collect()
}

impl Domain {
    pub(crate) fn draw(&self, rng: &mut Rng, kind: Values) -> f64 {
        if let Some(constant) = self.constant {
            return self.dtype.round(constant);
        }
        let Some(range) = &self.range else { return self.dtype.round(self.unrestricted(rng, kind)) };
        let reach = within_reach(range.clone());
        let mut value = reach.start;
        for attempt in 0..2 * DRAWS_BEFORE_UNIFORM {
            let drawn = match kind {
                Values::Edge if rng.u8(..8) == 0 => reach.start,
                Values::Ties => {
                    reach.start + f64::from(rng.u8(..TIED_VALUES)) / f64::from(TIED_VALUES) * (reach.end - reach.start)
                }
                Values::Large | Values::Tiny | Values::Edge | Values::Infinite | Values::Nan
                    if attempt < DRAWS_BEFORE_UNIFORM =>
                {
                    self.unrestricted(rng, kind)
                }
                _ => reach.start + rng.f64() * (reach.end - reach.start),
            };
            value = self.dtype.round(if self.dtype.is_float() { drawn } else { drawn.floor() });
            if range.contains(&value) {
                break;
            }
        }
        value
    }

    fn unrestricted(&self, rng: &mut Rng, kind: Values) -> f64 {
        if !self.dtype.is_float() {
            return self.integer(rng, kind);
        } else if kind == Values::Ties {
            return rng.i8(-3..=3).into();
        }
        let largest = self.dtype.max_value().min(self.ceiling);
        let smallest = self.smallest();
        let size = match (kind, rng.u8(..8)) {
            (Values::Infinite, 0..=2) => f64::INFINITY,
            (Values::Nan, 0..=2) => return f64::NAN,
            (Values::Edge, _) | (Values::Infinite | Values::Nan, 3..=5) => self.edge(rng),
            (Values::Large, 0..=5) => log_uniform(rng, 5.0, largest.min(1e5)),
            (Values::Large, _) => log_uniform(rng, 5.0, largest),
            (Values::Tiny, 0..=5) => log_uniform(rng, smallest.max(1e-9), 0.1),
            (Values::Tiny, _) => log_uniform(rng, smallest, 0.1),
            (_, 0..=1) => rng.f64(),
            // A factor meets no constant, and a few large elements would make a softmax choose one key.
            (_, 2) if !self.is_multiplied => {
                rng.f64() * 2.0 * rng.choice(&self.landmarks).map_or(5.0, |mark| mark.abs().min(largest / 2.0))
            }
            _ => rng.f64() * 5.0,
        };
        if rng.bool() { size } else { -size }
    }

    /// An int64 stays within 32 bits, as the chip holds it.
    fn integer(&self, rng: &mut Rng, kind: Values) -> f64 {
        let most = self.dtype.max_value().min(i32::MAX.into()) as i64;
        let least = if matches!(self.dtype, DType::UInt8 | DType::Bool) { 0 } else { -most - 1 };
        let within = |reach: i64| least.max(-reach)..=most.min(reach);
        let value = match kind {
            // Python may use an integer as a count.
            Values::Large if self.ceiling > 1e3 || self.is_multiplied => {
                rng.i64(within(i64::MAX)) >> if rng.bool() { 0 } else { rng.u32(..most.ilog2().max(1)) }
            }
            Values::Edge => {
                let mark = rng.choice(&self.landmarks).map_or(0, |&mark| mark as i32).into();
                // Past 2^24 an integer cannot go through float32.
                [0, 0, mark, mark, least + 1, most - 1, 1 << 24][rng.usize(..7)] + rng.i64(-1..=1)
            }
            Values::Tiny | Values::Ties => rng.i64(within(3)),
            _ => rng.i64(within(100)),
        };
        value.clamp(least, most) as f64
    }

    fn edge(&self, rng: &mut Rng) -> f64 {
        let largest = self.dtype.max_value().min(self.ceiling);
        let fixed = [0.0, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, self.smallest(), largest];
        let value = match rng.choice(&self.landmarks) {
            Some(&mark) if rng.bool() => mark.abs().min(largest),
            _ => fixed[rng.usize(..fixed.len())],
        };
        let step = match self.dtype {
            DType::Float16 => 2f64.powi(-10),
            DType::BFloat16 => 2f64.powi(-7),
            _ => f32::EPSILON.into(),
        };
        (value * (1.0 + step * [0.0, 0.0, 1.0, -1.0][rng.usize(..4)])).min(self.dtype.max_value())
    }

    fn smallest(&self) -> f64 {
        2f64.powi(match self.dtype {
            DType::Float16 => -24,
            DType::BFloat16 => -133,
            _ => -149,
        })
    }
}

/// The range, with an infinite end brought near enough to draw from uniformly.
pub(crate) fn within_reach(range: Range<f64>) -> Range<f64> {
    let start = if range.start.is_finite() { range.start } else { range.end.min(0.0) - UNBOUNDED_REACH };
    start..if range.end.is_finite() { range.end } else { start.max(0.0) + UNBOUNDED_REACH }
}

fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}
