//! Performance acceptance: time against the attainable bound, and against the user's limit.

mod card;
pub mod chain;
mod excerpt;
mod measured;
mod products;
mod repeats;
mod stopwatch;
mod sweep;
mod timing;
mod work;

use cannbot_base::profile::{CacheState, Pipe, Timeline};
use cannbot_base::rules::Rule;
use cannbot_base::rules::gates::{FAR_FROM_ROOFLINE, OVER_TIME_LIMIT, TOO_SLOW};
use cannbot_base::{Chip, Finding, Result};
use cannbot_spec::Spec;
use serde::{Deserialize, Serialize};

pub use self::card::{Gauge, VendorTiming};
pub use self::excerpt::Excerpt;
pub use self::measured::Measured;
pub use self::repeats::Repeats;
pub use self::stopwatch::{Lap, Stopwatch, Timed};
use self::sweep::Sweep;
pub use self::timing::{Source, Timing};
pub use self::work::{Basis, Work};
use crate::run::Verification;
use crate::suite::{Case, Purpose, Values};

/// A kernel fails at so many times its bound, or at fewer if it leaves most cores idle.
const FAILING_FACTOR: f64 = 12.0;
const FAILING_FACTOR_WHEN_IDLE: f64 = 3.0;
/// The bound counts bytes, but short rows and scattered elements move in whole lines, which no kernel can avoid.
const FAILING_FACTOR_WHEN_SHAPED: f64 = 48.0;
/// But never for less than this.
const FAILING_GAP_US: f64 = 30.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Performance {
    /// One for each requested shape and dtype that launches anything.
    pub timings: Vec<Timing>,
    /// Shapes that were grown from a requested one. They are timed, and not verified.
    #[serde(default)]
    pub sweep: Vec<Timing>,
    pub findings: Vec<Finding>,
    /// Of the slowest timing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

/// Judges the requested shapes, by the launches of their verification.
pub fn assess(spec: &Spec, chip: &Chip, verification: &Verification) -> Result<Performance> {
    let mut timings = Vec::new();
    for result in verification.results.iter().filter(|result| !result.launches.is_empty()) {
        let work = Work::of(spec, &result.case.bind(spec)?, chip);
        let cache = result.launches[0].cache.unwrap_or(CacheState::InModel);
        timings.push(
            Timing { source: Source::Modelled, ..Timing::new(&result.launches, work, chip, cache) }
                .of_case(&result.case),
        );
    }
    Ok(Performance::new(timings, spec.file.time_limit_us))
}

impl Performance {
    pub fn new(timings: Vec<Timing>, limit_us: Option<f64>) -> Self {
        let findings = timings.iter().filter_map(|timing| timing.finding(limit_us)).collect();
        Self { timings, findings, ..Self::default() }
    }

    /// The same cases on a card. The larger shapes and the timeline stay those of the model.
    pub fn measured(mut self, watch: Stopwatch<'_>, gauge: Gauge<'_>) -> Result<Self> {
        let limit_us = watch.host.spec.file.time_limit_us;
        let of_model = Self::new(self.timings.clone(), limit_us).findings;
        self.findings.retain(|finding| !of_model.contains(finding));
        let mut timings = Vec::new();
        for modelled in self.timings.iter().filter(|timing| timing.cores > 0) {
            let Some(case) = modelled.case().filter(|_| !self.findings.iter().any(Finding::is_error)) else { continue };
            let (timing, remark) = watch.prepare(&case)?.measure(gauge, &[])?;
            let Timing { workspace_bytes, timeline, .. } = modelled.clone();
            timings.extend(timing.map(|timing| Timing { workspace_bytes, timeline, ..timing }));
            self.findings.extend(remark);
        }
        let measured = Self::new(timings, limit_us);
        Ok(Self { timings: measured.timings, findings: [measured.findings, self.findings].concat(), ..self })
    }

    /// The timing that takes longest.
    pub fn slowest(&self) -> Option<&Timing> {
        self.timings.iter().rev().max_by(|a, b| a.duration_us.total_cmp(&b.duration_us))
    }

    /// Grows the first shape until it is large: in the first dtype, and in the one that is farthest from its bound.
    /// Nobody asked for these shapes, so what would fail on them is only a note.
    pub fn add_sweep(&mut self, watch: Stopwatch<'_>) -> Result<()> {
        let Some(first) = self.timings.first() else { return Ok(()) };
        let alike = self.timings.iter().filter(|timing| timing.shapes == first.shapes);
        let worst = alike.min_by(|a, b| a.share_of_bound().total_cmp(&b.share_of_bound()));
        let worst = worst.filter(|worst| worst.dtypes() != first.dtypes() && worst.is_suspect_beside(first));
        let starts: Vec<Case> = [first].into_iter().chain(worst).filter_map(Timing::case).collect();
        for (index, start) in starts.iter().enumerate() {
            match (Sweep { watch, start }).run(index == 0)? {
                Ok(timings) => {
                    let note = "this shape was not asked for: on small ones the launch hides what a kernel wastes";
                    let large = timings.last().filter(|large| large.is_too_slow());
                    self.findings.extend(large.map(|large| large.against_bound(&FAR_FROM_ROOFLINE).with_note(note)));
                    self.sweep.extend(timings);
                }
                Err(errors) => self.findings.extend(errors),
            }
        }
        Ok(())
    }

    /// Asks the host how much workspace each case needs.
    pub fn add_workspaces(&mut self, watch: Stopwatch<'_>) -> Result<()> {
        let (spec, mut timings) = (watch.host.spec, Vec::from_iter(self.timings.iter_mut().chain(&mut self.sweep)));
        if spec.is_flat() {
            timings.iter_mut().for_each(|timing| timing.workspace_bytes = Some(0));
            return Ok(());
        }
        let bindings = timings.iter().filter_map(|timing| timing.case()).map(|case| case.bind_for_timing(spec));
        let tilings = watch.host.describe_bound(&bindings.collect::<Result<Vec<_>>>()?)?.unwrap_or_default();
        timings.iter_mut().zip(tilings).for_each(|(timing, tiling)| timing.workspace_bytes = tiling.workspace_bytes);
        Ok(())
    }

    /// Runs the slowest case once more, and records its pipes.
    pub fn add_timeline(&mut self, watch: Stopwatch<'_>) -> Result<()> {
        let Some(case) = self.slowest().and_then(Timing::case) else { return Ok(()) };
        let Ok(timing) = (Stopwatch { timeline: true, ..watch }).time(&case)? else { return Ok(()) };
        self.excerpt = timing.timeline.as_ref().map(|timeline| Excerpt::new(&timing, timeline));
        if let Some(own) = self.timings.iter_mut().find(|own| own.case().as_ref() == Some(&case)) {
            own.timeline = timing.timeline;
        }
        Ok(())
    }

    /// The first timing that has a timeline.
    pub fn timeline(&self) -> Option<(&Timing, &Timeline)> {
        self.timings.iter().chain(&self.sweep).find_map(|timing| Some((timing, timing.timeline.as_ref()?)))
    }
}

impl Timing {
    /// The case that was timed, with the attributes at their defaults.
    pub fn case(&self) -> Option<Case> {
        let (attrs, omitted) = Default::default();
        let (dtype, second_dtype, shapes) = (self.dtype?, self.second_dtype, self.shapes.clone());
        Some(Case { dtype, second_dtype, shapes, values: Values::Signed, attrs, omitted, purpose: Purpose::Requested })
    }

    /// Whether this dtype seems to take other code than another one does.
    fn is_suspect_beside(&self, other: &Self) -> bool {
        let on_cores = |timing: &Self| timing.duration_us - timing.launch_us;
        on_cores(self) > 3.0 * on_cores(other) || self.working_cores * 3.0 < other.working_cores
    }

    /// Without a formula nothing tells how much there is to compute, so only idle cores are a sure sign.
    pub fn is_too_slow(&self) -> bool {
        let factor = match self.basis {
            Basis::Formula | Basis::Tensors if self.leaves_cores_idle() => FAILING_FACTOR_WHEN_IDLE,
            Basis::Formula if self.is_flat || self.bottleneck == Pipe::Scalar.name() => FAILING_FACTOR,
            Basis::Formula => FAILING_FACTOR_WHEN_SHAPED,
            _ => return false,
        };
        self.duration_us > factor * self.bound_us && self.duration_us - self.bound_us > FAILING_GAP_US
    }

    fn finding(&self, limit_us: Option<f64>) -> Option<Finding> {
        let Self { duration_us, bound_us, bottleneck, .. } = self;
        if let Some(limit) = limit_us.filter(|limit| duration_us > limit) {
            let help = match *bound_us > limit {
                true => format!("the roofline itself is {bound_us:.2} µs: raise the limit, or fuse operators"),
                false => self.remedy().en,
            };
            let message = format!("{}, and the limit is {limit} µs; the bottleneck is {bottleneck}", self.took());
            return Some(Finding::new(&OVER_TIME_LIMIT, message, help));
        }
        let rule = if self.is_too_slow() { &TOO_SLOW } else { &FAR_FROM_ROOFLINE };
        self.is_far_from_bound().then(|| self.against_bound(rule))
    }

    fn against_bound(&self, rule: &'static Rule) -> Finding {
        let Self { duration_us, bound_us, bottleneck, .. } = self;
        let (took, times) = (self.took(), duration_us / bound_us);
        let message = format!("{took}, {times:.1} times its bound of {bound_us:.2} µs; the bottleneck is {bottleneck}");
        Finding::new(rule, message, self.remedy().en)
    }

    fn took(&self) -> String {
        format!("{} takes {:.2} µs ({})", self.label(), self.duration_us, self.source)
    }
}
