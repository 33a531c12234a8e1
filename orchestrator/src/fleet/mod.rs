//! Many operators at once: sharing them out among processes, cards and machines, and reporting on them all.

mod junit;
mod results;
mod sarif;

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Mutex;
use std::time::Instant;

use cannbot_base::{Error, ErrorKind, Result, THREADS_VARIABLE, hash};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::results::{Entry, Origin, Results};
use crate::commands::Context;
use crate::delegate::Delegate;
use crate::event::{Event, error_result};
use crate::rig::{DeviceChoice, Rig};

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Flags {
    /// How many operators are worked on at once [default: one for each core, or for each free card]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// How many threads each may use [default: its share of the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Take only every Nth operator, from the Kth on; K starts at 1
    #[arg(long, value_name = "K/N")]
    pub(crate) shard: Option<Shard>,

    #[command(flatten)]
    pub(crate) outputs: Outputs,
}

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Outputs {
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Write the findings as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,

    /// Write the results as JSON, which `cannbot merge` reads
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    number: usize,
    of: usize,
}

pub(crate) struct Task {
    pub(crate) origin: Origin,
    pub(crate) work: Work,
}

pub(crate) enum Work {
    /// Its result is known: it is unchanged, or refused.
    Known(Value),
    /// A command. The device's flags are put behind its first word.
    Command(Vec<String>),
}

/// The result of work that an error ended.
pub(crate) fn ended_by(error: &Error) -> Value {
    let mut result = error_result(error);
    result["exit"] = if error.kind() == ErrorKind::Input { 2 } else { 3 }.into();
    result
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(number, of)| number.trim().parse().ok().zip(of.trim().parse().ok()));
        let shard =
            numbers.map(|(number, of)| Self { number, of }).filter(|shard| (1..=shard.of).contains(&shard.number));
        shard.filter(|shard| shard.of <= 10_000).ok_or("expected K/N, with K from 1 to N and N at most 10000")
    }
}

impl Outputs {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.junit, &self.sarif, &self.results].into_iter().flatten()
    }

    /// Refuses before the work what would be refused after it. `read` are the files that the command reads.
    pub(crate) fn check(&self, read: &[PathBuf]) -> Result<()> {
        let real = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let uses = |path: &PathBuf| self.paths().chain(read).filter(|other| real(other) == real(path)).count();
        match self.paths().find(|path| path.is_dir() || uses(path) > 1) {
            Some(path) => Err(Error::input(format!("{} is a folder, or is named twice", path.display()))
                .with_help("name another file to write")),
            None => Ok(()),
        }
    }

    pub(crate) fn write(&self, results: &Results) -> Result<()> {
        let write = |path: &Option<PathBuf>, text: &dyn Fn() -> String| {
            path.iter().try_for_each(|path| cannbot_base::fs::write(path, text()))
        };
        write(&self.results, &|| crate::stored::to_text(results))?;
        write(&self.junit, &|| junit::render(results))?;
        write(&self.sarif, &|| crate::stored::to_text(&sarif::render(results)))
    }
}

impl Flags {
    pub(crate) fn with_jobs(jobs: Option<u16>) -> Self {
        Self { jobs, ..Self::default() }
    }

    /// Runs this shard's part of the tasks. Only what `keep` makes of each result stays in memory.
    pub(crate) fn run(
        &self,
        command: &str,
        tasks: Vec<Task>,
        (device, rig): (&DeviceChoice, Result<Option<Rig>>),
        keep: fn(Value) -> Value,
        context: &Context,
    ) -> Result<Results> {
        let (shard, total) = (self.shard.unwrap_or(Shard { number: 1, of: 1 }), tasks.len());
        let list = hash::of_parts(tasks.iter().map(|task| &task.origin.label));
        let mut own: Vec<(usize, Task)> =
            tasks.into_iter().enumerate().skip(shard.number - 1).step_by(shard.of).collect();
        let commands = own.iter().filter(|(_, task)| matches!(task.work, Work::Command(_))).count();
        // Without its device nothing runs, and the reports are to say so.
        let workers = self.workers(device, rig, commands).unwrap_or_else(|error| {
            own.iter_mut().for_each(|(_, task)| task.work = Work::Known(ended_by(&error)));
            vec![device.clone()]
        });
        let threads = self.threads.map_or((cannbot_base::threads() / workers.len()).max(1), usize::from);

        let (count, waiting, entries) = (own.len(), Mutex::new(own.into_iter()), Mutex::new(Vec::new()));
        let work = |device: &DeviceChoice| -> Result<()> {
            while let Some((index, Task { origin, work })) = waiting.lock().ok().and_then(|mut waiting| waiting.next())
            {
                let started = Instant::now();
                let result = match work {
                    Work::Known(result) => result,
                    Work::Command(mut args) => {
                        args.splice(1..1, device.flags());
                        let delegate = Delegate::new(args)?.with_variable(THREADS_VARIABLE, threads.to_string());
                        delegate.run(&context.cancel, &mut drop)?.result
                    }
                };
                let entry = Entry::new(index, origin, keep(result), started.elapsed());
                let Ok(mut entries) = entries.lock() else { break };
                context.events.emit(Event::OperatorFinished {
                    number: entries.len() + 1,
                    of: count,
                    entry: entry.brief(),
                });
                entries.push(entry);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let running = Vec::from_iter(workers.iter().map(|device| scope.spawn(|| work(device))));
            running
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        Ok(Results::new(command, list, total, shard, entries.into_inner().unwrap_or_default()))
    }

    /// A device for each worker. On hardware each gets a card of its own.
    fn workers(&self, device: &DeviceChoice, rig: Result<Option<Rig>>, commands: usize) -> Result<Vec<DeviceChoice>> {
        let cards = rig?.filter(|rig| rig.runs() && commands > 0).map(|rig| rig.free_cards()).transpose()?;
        let most = self.jobs.map(usize::from).or(cards.as_ref().map(Vec::len)).unwrap_or_else(cannbot_base::threads);
        let most = most.min(commands).max(1);
        Ok(match cards {
            Some(cards) => cards
                .into_iter()
                .take(most)
                .map(|card| DeviceChoice { assigned: Some(card), ..device.clone() })
                .collect(),
            None => vec![device.clone(); most],
        })
    }
}
