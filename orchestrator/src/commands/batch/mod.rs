//! `cannbot batch` and `cannbot merge`: many operators from a list.
//!
//! A batch keeps no state of its own. Each operator's folder records the line that made it.

mod list;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Error, Result, text};
use cannbot_spec::Catalog;
use serde_json::{Value, json};

use self::list::Line;
use super::Context;
use super::run::Making;
use crate::event::{Outcome, error_result};
use crate::fleet::{self, Origin, Outputs, Results, Task, Work};
use crate::operator::{Listed, Operator};
use crate::rig::Rig;
use crate::settings::Settings;
use crate::{customs, report};

/// What the table, the reports and a merge need of a result.
const KEPT: [&str; 15] = [
    "event",
    "verdict",
    "op",
    "dir",
    "device",
    "soc",
    "dtypes",
    "cases",
    "score",
    "findings",
    "summary",
    "message",
    "help",
    "unchanged",
    "exit",
];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A request, or the path of a spec, a PyTorch file or a task folder, on each line; `#` starts a comment
    file: PathBuf,

    /// Build every line anew, and replace folders that this list did not make or that were edited
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    fleet: fleet::Flags,

    #[command(flatten)]
    making: Making,
}

/// An operator's folder that a batch has made.
struct Made {
    dir: PathBuf,
    listed: Listed,
}

struct Planner<'a> {
    args: &'a Args,
    settings: &'a Settings,
    catalog: Catalog,
    out: PathBuf,
    /// A hash of all that bears on every line's result.
    circumstances: String,
    made: Vec<Made>,
    rig: Option<&'a Rig>,
}

impl Args {
    pub(super) fn new(file: PathBuf, force: bool, fleet: fleet::Flags, making: Making) -> Self {
        Self { file, force, fleet, making }
    }
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let results = build(args, context)?;
    args.fleet.outputs.write(&results)?;
    results.outcome(&context.events)
}

pub(super) fn build(args: &Args, context: &Context) -> Result<Results> {
    let (settings, overrides) = (args.making.settings()?, Overrides::in_project(Path::new(".")));
    let lines = list::read(&args.file)?;
    args.fleet.outputs.check(std::slice::from_ref(&args.file))?;
    args.making.check(&settings, &overrides)?;

    let out = args.making.out(&settings);
    let folders = out.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let made = folders.filter_map(|dir| Some(Made { listed: Operator::listed_in(&dir)?, dir })).collect();
    let wanted = settings.named_chip(args.making.soc.named()?)?;
    let opened = Rig::open(&settings.device, wanted.as_ref(), &context.cancel);
    let rig = opened.as_ref().ok().and_then(Option::as_ref);
    let chip = settings.chip_for(wanted, rig)?;
    let circumstances = circumstances(args, &settings, &chip);
    let planner =
        Planner { args, settings: &settings, catalog: Catalog::load(&overrides)?, out, circumstances, made, rig };
    let tasks = planner.tasks(&lines, context)?;
    args.fleet.run("batch", tasks, (&settings.device, opened), slim, context)
}

fn circumstances(args: &Args, settings: &Settings, chip: &Chip) -> String {
    let own_files =
        customs::FOLDERS.iter().flat_map(|folder| list::files_under(&Path::new(".cannbot").join(folder), 4));
    let models =
        ["analyst", "architect", "developer"].map(|role| settings.model_for(role).and_then(|config| config.model));
    let choices = json!([env!("CARGO_PKG_VERSION"), args.making.workflow(), chip.name, models]).to_string();
    let choices = if args.making.backward { choices + " backward" } else { choices };
    list::digest_of(&[&choices], &Vec::from_iter(own_files))
}

pub(super) fn slim(mut result: Value) -> Value {
    let parts =
        result.get_mut("operators").and_then(Value::as_array_mut).map(|parts| parts.drain(..).map(slim).collect());
    let gradient = result.get_mut("gradient").map(|gradient| slim(gradient.take()));
    if let Some(fields) = result.as_object_mut() {
        fields.retain(|name, _| KEPT.contains(&name.as_str()));
        fields.extend(parts.map(|parts| ("operators".to_owned(), parts)));
        fields.extend(gradient.map(|gradient| ("gradient".to_owned(), gradient)));
    }
    result
}

impl Planner<'_> {
    /// Every shard plans the whole list, so that all agree on which of two lines gets a name.
    fn tasks(&self, lines: &[Line], context: &Context) -> Result<Vec<Task>> {
        let (mut tasks, mut taken) = (Vec::new(), HashMap::new());
        // The same from a clone in another place.
        let real = self.args.file.canonicalize().unwrap_or_else(|_| self.args.file.clone());
        let list =
            real.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(&real).display().to_string();
        for line in lines {
            context.cancel.check()?;
            let listed = Listed {
                list: list.clone(),
                line: line.text.clone(),
                digest: line.digest(&self.circumstances),
                operators: 1,
            };
            let own = Vec::from_iter(self.made.iter().filter(|made| made.listed.digest == listed.digest));
            let is_made = own.first().is_some_and(|made| made.listed.operators == own.len());
            let dirs: Vec<PathBuf> = if is_made {
                own.iter().map(|made| made.dir.clone()).collect()
            } else {
                line.name(&self.catalog).map(|name| self.out.join(name)).into_iter().collect()
            };
            // Two lines that are alike would share a folder too, whatever its name turns out to be.
            let claims = dirs.iter().map(|dir| dir.display().to_string()).chain([format!("`{}`", line.text)]);
            let earlier = claims
                .map(|claim| (*taken.entry(claim.clone()).or_insert(line.number), claim))
                .find(|(first, _)| *first != line.number);
            let work = match earlier {
                Some((first, claim)) => Work::Known(refusal(&claim, first)),
                None if !is_made || self.args.force => self.build(line, &listed, &dirs, lines),
                None => self.go_on(&dirs).unwrap_or_else(|| self.build(line, &listed, &dirs, lines)),
            };
            let list = Some((self.args.file.display().to_string(), line.number));
            tasks.push(Task { origin: Origin { label: line.text.clone(), list }, work });
        }
        Ok(tasks)
    }

    /// For a line whose operators are there: their verdict, or the end of a run.
    fn go_on(&self, dirs: &[PathBuf]) -> Option<Work> {
        let finished = |dir: &PathBuf| {
            let (operator, state) = Operator::open(dir).ok()?;
            let findings = state.findings(Some(&operator));
            let verdict = state.verdict(Some(&operator), &findings).ok()?;
            let is_current = state.progress.is_finished() && operator.sources_hash().ok()? == state.evidence.sources;
            let is_current = is_current && !self.rig.is_some_and(|rig| rig.is_owed(&state.evidence));
            is_current.then(|| report::outcome(Some(&operator), &state, verdict, findings))
        };
        let outcome = match (dirs.iter().map(finished).collect::<Option<Vec<Outcome>>>(), dirs) {
            (Some(mut outcomes), [_]) => outcomes.remove(0),
            (Some(outcomes), _) => report::combined(&outcomes),
            (None, [dir]) => {
                let flags =
                    self.args.making.model.flags().into_iter().chain(["--".to_owned(), dir.display().to_string()]);
                return Some(Work::Command(["resume".to_owned()].into_iter().chain(flags).collect()));
            }
            (None, _) => return None,
        };
        Some(Work::Known(slim(json!(outcome.with("unchanged", true)))))
    }

    /// A line that was reworded takes over the folder of its old wording, unless that was edited.
    fn build(&self, line: &Line, listed: &Listed, dirs: &[PathBuf], lines: &[Line]) -> Work {
        let is_orphan = |made: &Made| {
            dirs.contains(&made.dir)
                && made.listed.list == listed.list
                && lines.iter().all(|own| own.text != made.listed.line)
        };
        let takes_over = self.made.iter().any(|made| is_orphan(made) && Operator::is_as_made(&made.dir));
        let mut args = vec!["run".to_owned(), format!("--listed={}", json!(listed))];
        args.extend((self.args.force || takes_over).then(|| "--force".to_owned()));
        Work::Command([args, self.args.making.flags(self.settings), line.args()].concat())
    }
}

fn refusal(claim: &str, first: usize) -> Value {
    let help = "give one of them another name, as in `abs_bf16: y = abs(x), bf16`, or put both in one line";
    error_result(&Error::input(format!("line {first} already makes {claim}")).with_help(help))
}

#[derive(Debug, clap::Args)]
pub(crate) struct MergeArgs {
    /// What --results wrote, for every shard
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    outputs: Outputs,
}

pub(crate) fn merge(args: &MergeArgs, context: &Context) -> Result<Outcome> {
    args.outputs.check(&args.files)?;
    let results = Results::merged(&args.files)?;
    args.outputs.write(&results)?;
    if !context.json {
        context.events.text(text::join(&results.entries, "\n"));
    }
    results.outcome(&context.events)
}
