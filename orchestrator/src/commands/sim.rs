//! `cannbot sim`: builds any Ascend C program and runs it on the simulator.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cannbot_base::profile::{CacheState, LaunchProfile, Profiling};
use cannbot_base::{Chip, Error, Finding, Result, Severity, Verdict};
use cannbot_device::sim::{self, Build, Limits, Output, Project, RunOptions, Simulator, Stream};
use serde_json::json;

use super::Context;
use crate::event::Outcome;
use crate::output;
use crate::settings::{Settings, SocFlag};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A source file (.asc, .cpp) or a project folder
    path: PathBuf,

    /// Set a variable that CMakeLists.txt reads, or else a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// Search this folder for includes
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,

    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    model: ModelFlags,

    /// Skip the arithmetic and most checks: the times are the same, and the program's results mean nothing
    #[arg(long)]
    timing_only: bool,

    /// The program's current folder, and the only one in which it may write
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
    work_dir: PathBuf,

    /// Keep builds in this folder, and reuse one whose sources are unchanged
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,

    /// Stop the program after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "60")]
    timeout: Duration,

    /// Stop the program when it uses this much memory
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..), default_value_t = 8192)]
    memory: u32,

    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<OsString>,
}

/// What the timing model assumes.
#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct ModelFlags {
    /// What the L2 cache holds when a launch starts: in-model, cold or hot
    #[arg(long, value_name = "STATE", default_value_t)]
    pub cache: CacheState,

    /// Replace a constant of the timing model, such as memory_gbps=1300
    #[arg(long = "set", value_name = "NAME=NUMBER")]
    pub overrides: Vec<String>,
}

impl ModelFlags {
    pub(crate) fn adjust(&self, mut chip: Chip) -> Result<Chip> {
        self.overrides.iter().try_for_each(|assignment| chip.set(assignment))?;
        Ok(chip)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Outcome> {
    let chip = args.model.adjust(args.soc.or_default(&Settings::load()?)?)?;
    if let Some(missing) = args.includes.iter().chain([&args.work_dir]).find(|folder| !folder.is_dir()) {
        return Err(Error::input(format!("{} is not a folder", missing.display())));
    }
    let mut project = Project::configure(&args.path, &args.defines, &chip)?;
    project.includes.splice(0..0, args.includes.iter().flat_map(std::path::absolute));

    let simulator = Simulator::new(chip)?;
    let (findings, ran) = match simulator.build(&project, args.cache_dir.as_deref())? {
        Build::Rejected(findings) => (findings, None),
        Build::Ready(program) => {
            hint_at_inputs(&project, &args, context);
            let mid_line = AtomicBool::new(false);
            let relay = |stream, bytes: &[u8]| {
                let to_stderr = context.json || stream == Stream::Stderr;
                mid_line.store(!context.json && !bytes.ends_with(b"\n"), Ordering::Relaxed);
                output::relay(bytes, to_stderr);
            };
            let ran = program.run(&RunOptions {
                args: args.args,
                work_dir: args.work_dir,
                threads: cannbot_base::threads(),
                limits: Limits { time: args.timeout, memory_bytes: u64::from(args.memory) << 20, ..Limits::default() },
                output: Output::Forward(&relay),
                profiling: Profiling { cache: args.model.cache, timing_only: args.timing_only, timeline: false },
            })?;
            if mid_line.into_inner() {
                output::relay(b"\n", false);
            }
            if args.timing_only && !ran.skipped_data {
                context
                    .events
                    .text("note: the program needs its data or has a fault, so it was run in full".to_owned());
            }
            ([program.warnings(), &ran.findings].concat(), Some(ran))
        }
    };
    context.events.findings(&project.root, &findings);

    let launches = ran.as_ref().map_or(&[][..], |ran| &ran.launches);
    let summary = summary(&project, &simulator, args.model.cache, &findings, ran.as_ref());
    Ok(Outcome::new(Verdict::of(&findings), findings)
        .with("program", &project.name)
        .with("device", "simulator")
        .with("soc", &simulator.chip().name)
        .with("cache", args.model.cache)
        .with("timing_only", ran.as_ref().is_some_and(|ran| ran.skipped_data))
        .with("sandbox", simulator.sandbox().level())
        .with("exit_code", ran.as_ref().and_then(|ran| ran.exit_code))
        .with("launches", launches.iter().map(describe).collect::<Vec<_>>())
        .with_summary(summary))
}

/// Many programs carry on, and exit with 0, when their input files are not where they run.
fn hint_at_inputs(project: &Project, args: &Args, context: &Context) {
    let holder = [project.root.clone(), project.root.join("build")].into_iter().find(|at| at.join("input").is_dir());
    if let Some(holder) = holder.filter(|_| args.args.is_empty() && !args.work_dir.join("input").is_dir()) {
        context.events.text(format!(
            "note: the working folder has no input/, but the project has; to run there, add -C {}",
            holder.display()
        ));
    }
}

fn describe(launch: &LaunchProfile) -> serde_json::Value {
    let cubes = launch.cores.iter().filter(|core| core.cube.is_some());
    json!({
        "kernel": launch.kernel,
        "cores": launch.cores.len(),
        "source": "modelled",
        "duration_us": launch.duration_us,
        "busy_us": launch.slowest_core().map(|core| &core.busy_us),
        "cube_busy_us": cubes.max_by(|a, b| a.time_us.total_cmp(&b.time_us)).map(|core| &core.busy_us),
    })
}

fn summary(
    project: &Project,
    simulator: &Simulator,
    cache: CacheState,
    findings: &[Finding],
    ran: Option<&sim::Outcome>,
) -> String {
    let counted = |count: usize, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
    let of = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let tally = format!(
        "{}, {}",
        counted(of(Severity::Error), "error", "errors"),
        counted(of(Severity::Warning), "warning", "warnings")
    );
    let Some(ran) = ran else { return format!("{} was not built: {tally}", project.name) };
    format!(
        "{} on the simulator ({}, sandbox {}): {}, {:.1} µs modelled ({cache} cache); {tally}{}",
        project.name,
        simulator.chip().name,
        simulator.sandbox().level(),
        counted(ran.launches.len(), "launch", "launches"),
        ran.launches.iter().fold(0.0, |sum, launch| sum + launch.duration_us),
        if ran.skipped_data { "; timing only, so results mean nothing and most checks were skipped" } else { "" },
    )
}
