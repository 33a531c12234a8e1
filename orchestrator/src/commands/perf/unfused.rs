//! Times an operator's unfused chain, with the compiler's kernel for each of its steps.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cannbot_base::profile::CacheState;
use cannbot_base::{Cancel, Chip, Result};
use cannbot_compiler::{Files, Templates};
use cannbot_device::sim::Program;
use cannbot_spec::Spec;
use cannbot_verify::host::Host;
use cannbot_verify::performance::chain::{self, Link};
use cannbot_verify::performance::{Stopwatch, Timing};
use serde::Serialize;

use crate::operator::unsaved;

#[derive(Debug, Clone, Serialize)]
pub(super) struct Unfused {
    pub(super) duration_us: f64,
    /// No kernels for these steps could take less.
    pub(super) bound_us: f64,
    /// The chain's time, over the operator's.
    pub(super) speedup: f64,
    pub(super) steps: Vec<Step>,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) duration_us: f64,
    bound_us: f64,
}

pub(super) struct Chains<'a> {
    chip: &'a Chip,
    templates: &'a Templates,
    cancel: &'a Cancel,
    built: HashMap<Files, Program>,
}

impl<'a> Chains<'a> {
    pub(super) fn new(chip: &'a Chip, templates: &'a Templates, cancel: &'a Cancel) -> Self {
        Self { chip, templates, cancel, built: HashMap::new() }
    }

    pub(super) fn beside(&mut self, spec: &Spec, fused: &Timing) -> Result<Option<Unfused>> {
        let Some(case) = fused.case().filter(|_| fused.duration_us > 0.0) else { return Ok(None) };
        let mut steps = Vec::new();
        for (index, link) in chain::links(spec, &case)?.into_iter().enumerate() {
            self.cancel.check()?;
            // Only the first step finds the cache flushed.
            let cache = if index > 0 && fused.cache == CacheState::Cold { CacheState::InModel } else { fused.cache };
            let timed = self.time(&link, cache);
            let Timing { duration_us, bound_us, .. } =
                timed.map_err(|error| error.context(format!("`{}` in the unfused chain", link.name)))?;
            steps.push(Step { name: link.name, duration_us, bound_us });
        }
        let total = |part: fn(&Step) -> f64| steps.iter().map(part).sum::<f64>();
        let (duration_us, bound_us) = (total(|step| step.duration_us), total(|step| step.bound_us));
        Ok((!steps.is_empty()).then(|| Unfused {
            duration_us,
            bound_us,
            speedup: duration_us / fused.duration_us,
            steps,
        }))
    }

    fn time(&mut self, Link { spec, case, .. }: &Link, cache: CacheState) -> Result<Timing> {
        let program = match self.built.entry(unsaved::sources(spec, self.chip, self.templates)?) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let program = unsaved::build(new.key(), self.chip)?;
                new.insert(program)
            }
        };
        Stopwatch::new(Host { spec, program }, self.chip, cache).time(case)?.map_err(|errors| unsaved::failure(&errors))
    }
}
