//! A built program, and one run of it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use cannbot_base::profile::{LaunchProfile, Profiling};
use cannbot_base::rules::process::TIMEOUT;
use cannbot_base::{Chip, Error, Finding, Result};
use cannbot_simulator::{Config, Record};
use object::{Object, ObjectSymbol};
use tempfile::TempDir;

use super::child::{self, Job, Message};
use super::places::{FileNames, Resolver};
use super::supervise::supervise;
use super::{Sandbox, Stream};

/// The built program's name inside its folder.
pub(super) const LIBRARY: &str = "program.so";
/// How much of its output a forwarded program's findings may quote.
const KEPT_TAIL_BYTES: usize = 4096;

/// What one run may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: u64,
    /// Standard output and standard error together.
    pub output_bytes: u64,
    /// The size of any one file that it writes.
    pub file_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), memory_bytes: 8 << 30, output_bytes: 16 << 20, file_bytes: 8 << 30 }
    }
}

/// Where what a program prints goes.
#[derive(Clone, Copy, Default)]
pub enum Output<'a> {
    /// Into the [`Outcome`].
    #[default]
    Capture,
    /// To a function, as it comes. The [`Outcome`] keeps only the end.
    Forward(&'a (dyn Fn(Stream, &[u8]) + Sync)),
}

#[derive(Clone)]
pub struct RunOptions<'a> {
    pub args: Vec<OsString>,
    /// The program's current folder, and the only one in which it may write.
    pub work_dir: PathBuf,
    /// How many threads share the cores of a launch. Results do not depend on it.
    pub threads: usize,
    pub limits: Limits,
    pub output: Output<'a>,
    pub profiling: Profiling,
}

impl RunOptions<'_> {
    /// No arguments, one thread, the default limits and captured output.
    pub fn in_folder(work_dir: impl Into<PathBuf>) -> Self {
        Self {
            args: Vec::new(),
            work_dir: work_dir.into(),
            threads: 1,
            limits: Limits::default(),
            output: Output::Capture,
            profiling: Profiling::default(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Outcome {
    /// `None` if the program crashed or was stopped.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// One for each rule and line. Unless the program exited with 0, at least one is an error.
    pub findings: Vec<Finding>,
    pub launches: Vec<LaunchProfile>,
    /// Whether the run was for timing only, so that its outputs mean nothing and most checks were not made.
    pub skipped_data: bool,
}

/// A program that is ready to run, any number of times and from several threads at once.
#[derive(Debug)]
pub struct Program {
    pub(super) folder: TempDir,
    pub(super) names: FileNames,
    pub(super) included_files: Vec<PathBuf>,
    pub(super) warnings: Vec<Finding>,
    pub(super) chip: Chip,
    pub(super) sandbox: Sandbox,
    pub(super) time_limit: Option<Duration>,
}

impl Program {
    /// With this time limit for each run, in place of the run's own.
    #[must_use]
    pub fn limited_to(self, time: Duration) -> Self {
        Self { time_limit: Some(time), ..self }
    }

    /// What the build found that did not stop it.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// The real path of every file that went into it, the system's headers and ours aside. Includes under a false
    /// condition count too.
    pub fn included_files(&self) -> &[PathBuf] {
        &self.included_files
    }

    /// The mangled names of the functions and data that it takes from the system's libraries.
    pub fn imported_symbols(&self) -> Result<Vec<String>> {
        let library = self.folder.path().join(LIBRARY);
        let bytes = std::fs::read(&library).map_err(|cause| Error::io("read", &library, &cause))?;
        let elf = object::File::parse(&*bytes)
            .map_err(|cause| Error::environment(format!("the built program is damaged: {cause}")))?;
        let imported = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        Ok(imported.filter_map(|symbol| Some(symbol.name().ok().filter(|name| !name.is_empty())?.to_owned())).collect())
    }

    /// Whatever the program does is in the outcome. An error means that the machine could not run it.
    ///
    /// A run for timing only is made again in full if it comes to need the data that it skipped, or fails in any way.
    pub fn run(&self, options: &RunOptions<'_>) -> Result<Outcome> {
        let limits = Limits { time: self.time_limit.unwrap_or(options.limits.time), ..options.limits };
        let options = &RunOptions { limits, ..options.clone() };
        if options.profiling.timing_only {
            let outcome = self.run_once(&RunOptions { output: Output::Capture, ..options.clone() })?;
            // A full run would only meet the time limit again.
            let is_final = |finding: &Finding| finding.rule == &TIMEOUT;
            if !outcome.findings.iter().any(Finding::is_error) || outcome.findings.iter().any(is_final) {
                if let Output::Forward(forward) = options.output {
                    let printed = [(Stream::Stdout, &outcome.stdout), (Stream::Stderr, &outcome.stderr)];
                    for (stream, text) in printed.into_iter().filter(|(_, text)| !text.is_empty()) {
                        forward(stream, text.as_bytes());
                    }
                }
                return Ok(outcome);
            }
        }
        let profiling = Profiling { timing_only: false, ..options.profiling };
        self.run_once(&RunOptions { profiling, ..options.clone() })
    }

    fn run_once(&self, options: &RunOptions<'_>) -> Result<Outcome> {
        let work_dir = options.work_dir.canonicalize().map_err(|cause| Error::unreadable(&options.work_dir, &cause))?;
        let library = self.folder.path().join(LIBRARY);
        let job = Job::Simulate(Box::new(Config {
            chip: self.chip.clone(),
            threads: options.threads.max(1),
            profiling: options.profiling,
        }));
        let mut command = child::command(job, self.sandbox, options.limits.file_bytes, &work_dir)?;
        command.arg(&library).args(&options.args);

        let mut printed = [Vec::new(), Vec::new()];
        let ending = supervise(command, &options.limits, &mut |stream, bytes| {
            let kept = &mut printed[stream as usize];
            kept.extend(bytes);
            if let Output::Forward(forward) = options.output {
                forward(stream, bytes);
                kept.drain(..kept.len().saturating_sub(KEPT_TAIL_BYTES));
            }
        })?;
        let [stdout, stderr] = printed.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());

        let resolver = Resolver::new(&library, &self.names);
        let exit_code = ending.exit_code();
        let last_words = if stderr.trim().is_empty() { &stdout } else { &stderr };
        let explanation = ending.explain(&options.limits, last_words).map(|finding| Finding {
            location: ending.signals().find_map(|signal| resolver.innermost(&signal.stack)),
            ..finding
        });
        let (mut findings, mut launches) = (Vec::new(), Vec::new());
        for message in ending.messages {
            if let Message::Record(record) = message {
                match *record {
                    Record::Fault(fault) => findings.push(resolver.place(fault)),
                    Record::Launch(launch) => launches.push(launch),
                }
            }
        }
        // After a fault, a failing exit is the fault's consequence and no news.
        if exit_code.is_none() || !findings.iter().any(Finding::is_error) {
            findings.extend(explanation);
        }
        Ok(Outcome {
            exit_code,
            stdout,
            stderr,
            findings: without_repeats(findings),
            launches,
            skipped_data: options.profiling.timing_only,
        })
    }
}

/// Keeps the first finding of each rule and severity at each line.
pub(super) fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        let line = finding.location.as_ref().map(|location| (location.file.clone(), location.line));
        seen.insert((finding.rule.id, finding.severity, line.ok_or_else(|| finding.message.clone())))
    });
    findings
}
