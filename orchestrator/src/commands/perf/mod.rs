//! `cannbot perf`: times an operator, or reads a profile, and judges it.

mod baseline;
mod card;
mod profile;
mod table;
mod unfused;

use std::path::{Path, PathBuf};

use cannbot_base::data::Overrides;
use cannbot_base::profile::CacheState;
use cannbot_base::{Chip, Error, Result, Verdict};
use cannbot_compiler::Templates;
use cannbot_device::npu::Sampling;
use cannbot_verify::host::Host;
use cannbot_verify::performance::{Performance, Source, Stopwatch, Timing};
use serde::Serialize;
use serde_json::json;

pub(super) use self::baseline::percent;
use self::baseline::{Baseline, Comparison};
use self::unfused::{Chains, Unfused};
use super::Context;
use super::matrix::Matrix;
use super::sim::ModelFlags;
use super::target::{Opened, Target};
use crate::event::{Event, Outcome};
use crate::report::timings::{self, Cells};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The operator's folder
    #[arg(required_unless_present = "profile")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    matrix: Matrix,

    #[command(flatten)]
    model: ModelFlags,

    /// Read the times from what msprof wrote: a folder, an op_summary.csv or a kernel_details.csv
    #[arg(long, value_name = "PATH")]
    profile: Option<PathBuf>,

    /// Take only the profile's kernels whose names contain this
    #[arg(long, value_name = "NAME", requires = "profile")]
    kernel: Option<String>,

    /// Leave out the first launches of each kernel [default: 0 in a profile, 5 on a card]
    #[arg(long, value_name = "N")]
    warm_up: Option<usize>,

    /// How many launches are timed on a card
    #[arg(long, value_name = "N", default_value_t = Sampling::DEFAULT.repeats as u8, value_parser = clap::value_parser!(u8).range(1..=100))]
    repeats: u8,

    #[command(flatten)]
    baseline: baseline::Flags,

    /// Also time the formula as a framework would run it, one operator at a time
    #[arg(long, conflicts_with = "profile")]
    unfused: bool,

    /// Write the table as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Write the slowest case's timeline, for Perfetto
    #[arg(long, value_name = "FILE", conflicts_with = "profile")]
    trace: Option<PathBuf>,

    /// Start no round under the operator's perf/
    #[arg(long)]
    no_archive: bool,

    #[command(flatten)]
    target: Target,
}

/// A timing, with what it was compared to.
#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    timing: &'a Timing,
    share_of_bound: f64,
    remedy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfused: Option<Unfused>,
}

impl Args {
    fn cache(&self) -> CacheState {
        self.model.cache
    }

    fn check(&self) -> Result<()> {
        if self.dir.is_none() && self.matrix.is_given() {
            return Err(Error::input("--shape and --dtype name a case of an operator").with_help("give its folder too"));
        }
        if self.baseline.is_vendor() && self.profile.is_some() {
            return Err(Error::input("--baseline vendor times both sides itself, so it takes no --profile"));
        }
        let is_read = |file: &Path| {
            let mut read = self.profile.iter().chain(self.baseline.path()).filter_map(|path| path.canonicalize().ok());
            file.canonicalize().is_ok_and(|file| read.any(|path| file.starts_with(path)))
        };
        match self.csv.iter().chain(&self.trace).find(|file| file.is_dir() || is_read(file)) {
            Some(file) => Err(Error::input(format!("{} is a folder, or part of what is read", file.display()))
                .with_help("name another file to write")),
            None => Ok(()),
        }
    }
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    args.check()?;
    let opened = args.dir.as_deref().map(|dir| card::open(dir, args, context)).transpose()?;
    let chip = opened.as_ref().map_or_else(|| args.model.adjust(args.target.chip()?), |own| Ok(own.chip.clone()))?;
    let operator = opened.as_ref().map(|own| &own.operator);
    let sampling = opened.as_ref().and_then(|own| own.rig.as_ref()).map(|_| card::sampling(args));
    let cache = sampling.map_or(args.cache(), |sampling| sampling.cache);
    let (spec, templates) =
        (operator.map(|operator| &operator.spec), Templates::load(&Overrides::in_project(Path::new(".")))?);
    let mut baseline = args.baseline.read(operator, &chip, cache, args.warm_up.unwrap_or(0))?;

    let mut performance = match (&args.profile, &opened) {
        (Some(path), _) => profile::judge(path, spec, &chip, args, &context.events)?,
        (None, Some(opened)) => time(opened, args, &mut baseline, context)?,
        (None, None) => return Err(Error::input("give an operator's folder, or --profile")),
    };
    // A fault on the simulator keeps it from the card.
    let sampling = sampling.filter(|_| performance.timings.iter().any(|timing| timing.source == Source::Measured));
    let all = [&performance.timings[..], &performance.sweep].concat();
    let comparisons = baseline.as_ref().map_or(Ok(vec![None; all.len()]), |baseline| baseline.compare(&all))?;
    let (mut entries, mut chains) = (Vec::new(), Chains::new(&chip, &templates, &context.cancel));
    for (timing, comparison) in all.iter().zip(comparisons) {
        let regression = baseline.as_ref().zip(comparison.as_ref());
        performance.findings.extend(regression.and_then(|(baseline, own)| baseline.regression(timing, own)));
        let unfused = spec.filter(|_| args.unfused).map(|spec| chains.beside(spec, timing)).transpose()?.flatten();
        let (share_of_bound, remedy) = (timing.share_of_bound(), timing.remedy().en);
        entries.push(Entry { timing, share_of_bound, remedy, baseline: comparison, unfused });
    }
    let (asked, swept) = entries.split_at(performance.timings.len());
    if !context.json && !entries.is_empty() {
        context.events.text(table::render(asked, swept, baseline.is_some()));
    }
    write_files(args, &entries, &performance, &chip)?;

    let mut round = None;
    if let Some(Opened { operator, state, .. }) = opened.as_ref().filter(|_| !args.no_archive && !entries.is_empty()) {
        let compiler = cannbot_device::Compiler::find().ok().filter(|_| args.profile.is_none());
        let folder = timings::archive(operator, &performance, &chip, (&templates, state), compiler.as_ref())?;
        round = Some(operator.dir().join(folder).to_string_lossy().into_owned());
    }
    context.events.findings(args.dir.as_deref().unwrap_or(".".as_ref()), &performance.findings);
    let shapes: indexmap::IndexSet<_> = asked.iter().filter_map(|entry| entry.timing.shape.as_ref()).collect();
    let dtypes: indexmap::IndexSet<_> = asked.iter().filter_map(|entry| entry.timing.dtype).collect();
    Ok(Outcome::new(Verdict::of(&performance.findings), performance.findings.clone())
        .with("op", spec.map(|spec| spec.name()))
        .with("dir", args.dir.as_ref().map(|dir| dir.to_string_lossy()))
        .with("device", if args.profile.is_some() || sampling.is_some() { "npu" } else { "simulator" })
        .with("soc", &chip.name)
        .with("cache", cache)
        .with("dtypes", dtypes)
        .with("shapes", shapes)
        .with("timings", asked)
        .with("sweep", swept)
        .with("round", &round)
        .with_summary(summary(args, &chip, sampling, asked.len(), round.as_deref())))
}

/// With no `--shape` this is the workflow's own gate, large shape included.
fn time(opened: &Opened, args: &Args, baseline: &mut Option<Baseline>, context: &Context) -> Result<Performance> {
    let Opened { operator, state, chip, .. } = opened;
    let (spec, events, bench) = (&operator.spec, &context.events, opened.bench(context)?);
    let cases = args.matrix.cases(spec)?;
    let (program, mut findings) = bench.build()?;
    let Some(program) = &program else { return Ok(Performance { findings, ..Performance::default() }) };
    if operator.sources_hash()? != state.evidence.sources {
        events.text("the sources have changed since their run, and perf checks no results: `cannbot verify` does");
    }
    let threads = cannbot_base::threads();
    let watch = Stopwatch { threads, ..Stopwatch::new(Host { spec, program }, chip, args.cache()) };
    let mut timings = Vec::new();
    for (done, case) in cases.iter().enumerate() {
        context.cancel.check()?;
        events.emit(Event::Progress { done, total: cases.len() });
        match watch.time(case)? {
            Ok(timing) => timings.push(timing),
            Err(errors) => findings.extend(errors.into_iter().take(1)),
        }
    }
    let mut performance = Performance::new(timings, spec.file.time_limit_us);
    if !args.matrix.has_shapes() && bench.rig.is_none() && !bench.operator.is_adopted() {
        performance.add_sweep(watch)?;
    }
    performance.add_workspaces(watch)?;
    if args.trace.is_some() || !args.no_archive {
        performance.add_timeline(watch)?;
    }
    performance.findings.splice(..0, findings);
    card::measure(performance, &bench, watch, args, baseline)
}

fn write_files(args: &Args, entries: &[Entry<'_>], performance: &Performance, chip: &Chip) -> Result<()> {
    let comparisons = |entry: &Entry<'_>| -> Cells {
        let (baseline, unfused) = (entry.baseline.as_ref(), entry.unfused.as_ref());
        let cells = [
            ("baseline_us", baseline.map(|own| own.duration_us)),
            ("baseline_ratio", baseline.map(|own| own.ratio)),
            ("unfused_us", unfused.map(|own| own.duration_us)),
            ("fusion_speedup", unfused.map(|own| own.speedup)),
        ];
        cells.map(|(name, value)| (name.to_owned(), json!(value))).into()
    };
    if let Some(path) = args.csv.as_ref().filter(|_| !entries.is_empty()) {
        cannbot_base::fs::write(path, timings::csv(entries.iter().map(|own| (own.timing, comparisons(own))), chip))?;
    }
    if let Some((path, (timing, timeline))) = args.trace.as_ref().zip(performance.timeline()) {
        cannbot_base::fs::write(path, timings::trace(timing, timeline))?;
    }
    Ok(())
}

fn summary(args: &Args, chip: &Chip, on_card: Option<Sampling>, cases: usize, round: Option<&str>) -> String {
    let (soc, cache, plural) = (&chip.name, args.cache(), if cases == 1 { "" } else { "s" });
    let kept = round.map(|round| format!("; kept in {round}")).unwrap_or_default();
    match (&args.profile, on_card) {
        (None, Some(Sampling { cache, .. })) => {
            format!("{cases} case{plural} measured on {soc} with the cache state {cache}{kept}")
        }
        (Some(_), _) => {
            format!("{cases} measured case{plural}, against the bounds of {soc} with the cache state {cache}{kept}")
        }
        (None, None) => format!("{cases} case{plural} modelled for {soc} with the cache state {cache}{kept}"),
    }
}
