//! The results of a list of operators, or of one shard of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cannbot_base::{Error, Finding, Result, Verdict, text};
use cannbot_verify::run::Counts;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shard;
use crate::event::{Events, Outcome};
use crate::output::{printable, style};

const FORMAT: u32 = 1;
const EXIT_ENVIRONMENT: u64 = 3;
const SHOWN_LABEL: usize = 40;

/// What asked for an operator.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// A line of a list, or a folder.
    pub(crate) label: String,
    /// The list's file, and the line's number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) list: Option<(String, usize)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Its place in the whole list, from 0.
    index: usize,
    #[serde(flatten)]
    pub(crate) origin: Origin,
    pub(crate) seconds: f64,
    /// The `result` event of its command.
    pub(crate) result: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Results {
    format: u32,
    pub(super) command: String,
    /// A hash of the whole list, by which shards know that they belong together.
    list: String,
    total: usize,
    shard: Shard,
    pub(crate) entries: Vec<Entry>,
}

impl Entry {
    pub(crate) fn new(index: usize, origin: Origin, result: Value, took: Duration) -> Self {
        Self { index, origin, seconds: took.as_millis() as f64 / 1e3, result }
    }

    /// `None` if it reached none.
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        Verdict::deserialize(&self.result["verdict"]).ok()
    }

    pub(crate) fn passes(&self) -> bool {
        self.verdict().is_some_and(|verdict| verdict != Verdict::Fail)
    }

    pub(crate) fn name(&self) -> &str {
        self.result["op"].as_str().unwrap_or(&self.origin.label)
    }

    /// Its summary, or why it has none.
    pub(crate) fn words(&self) -> &str {
        self.result["summary"].as_str().or(self.result["message"].as_str()).unwrap_or_default()
    }

    /// Each with the folder that its file is in. One line may have made several operators.
    pub(crate) fn findings(&self) -> Vec<(PathBuf, Finding)> {
        let parts = self.result["operators"].as_array().map_or(std::slice::from_ref(&self.result), Vec::as_slice);
        let of_part = |part: &Value| {
            let dir = PathBuf::from(part["dir"].as_str().unwrap_or_default());
            Vec::<Finding>::deserialize(&part["findings"])
                .unwrap_or_default()
                .into_iter()
                .map(move |finding| (dir.clone(), finding))
        };
        parts.iter().flat_map(of_part).collect()
    }

    /// Without what only the end needs.
    pub(super) fn brief(&self) -> Self {
        let mut brief = self.clone();
        brief.result.as_object_mut().into_iter().for_each(|fields| {
            fields.retain(|name, value| name == "cases" || !(value.is_object() || value.is_array()))
        });
        brief
    }

    fn place(&self) -> String {
        self.origin.list.as_ref().map_or(self.origin.label.clone(), |(file, line)| format!("{file}:{line}"))
    }

    fn counts(&self) -> Counts {
        Counts::deserialize(&self.result["cases"]).unwrap_or_default()
    }
}

/// A row of the table.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = self.verdict().map_or("ERROR".to_owned(), |verdict| verdict.to_string());
        let verdict = style::judged(self.verdict().unwrap_or(Verdict::Fail), format!("{verdict:<15}"));
        let name = String::from_iter(printable(self.name()).take(SHOWN_LABEL));
        let Counts { passed, failed, skipped } = self.counts();
        let time =
            if self.result["unchanged"] == true { "unchanged".to_owned() } else { format!("{:.1}s", self.seconds) };
        match self.verdict() {
            Some(_) => write!(
                f,
                "{verdict}  {name:<28} {passed:>4} of {:<4} cases  {}",
                passed + failed + skipped,
                style::dim(time)
            ),
            None => write!(
                f,
                "{verdict}  {name:<28} {}",
                String::from_iter(printable(self.words().lines().next().unwrap_or_default()))
            ),
        }
    }
}

impl Results {
    pub(super) fn new(command: &str, list: String, total: usize, shard: Shard, mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(|entry| entry.index);
        Self { format: FORMAT, command: command.to_owned(), list, total, shard, entries }
    }

    pub(crate) fn of_one(command: &str, entry: Entry) -> Self {
        Self::new(
            command,
            cannbot_base::hash::of_parts([&entry.origin.label]),
            1,
            Shard { number: 1, of: 1 },
            vec![entry],
        )
    }

    /// Every shard must be there, once: an operator that nobody ran has not passed.
    pub(crate) fn merged(paths: &[PathBuf]) -> Result<Self> {
        let read = |path: &PathBuf| crate::stored::read::<Self>(path, FORMAT, "a file that --results wrote");
        let parts: Vec<Self> = paths.iter().map(read).collect::<Result<_>>()?;
        let first = parts.first().ok_or_else(|| Error::input("there is nothing to merge"))?;
        let kind = |part: &Self| (part.command.clone(), part.list.clone(), part.shard.of);
        for (at, (part, path)) in parts.iter().zip(paths).enumerate() {
            if kind(part) != kind(first) {
                return Err(Error::input(format!(
                    "{} and {} are not shards of one list",
                    paths[0].display(),
                    path.display()
                )));
            } else if parts[..at].iter().any(|earlier| earlier.shard == part.shard) {
                return Err(Error::input(format!(
                    "shard {} is given twice, again in {}",
                    part.shard.number,
                    path.display()
                )));
            }
        }
        let missing = (1..=first.shard.of).filter(|&number| parts.iter().all(|part| part.shard.number != number));
        let missing = text::join(missing.take(20), ", ");
        let ((command, list, of), total) = (kind(first), first.total);
        let whole = Self::new(
            &command,
            list,
            total,
            Shard { number: 1, of: 1 },
            parts.into_iter().flat_map(|part| part.entries).collect(),
        );
        match missing.is_empty() {
            false => Err(Error::input(format!("of the {of} shards, these are missing: {missing}"))),
            true if !whole.entries.iter().map(|entry| entry.index).eq(0..total) => {
                Err(Error::input("the shards lack some of their operators"))
            }
            true => Ok(whole),
        }
    }

    /// An error if the environment stopped any of them.
    pub(crate) fn check_environment(&self) -> Result<()> {
        let stopped = Vec::from_iter(self.entries.iter().filter(|entry| entry.result["exit"] == EXIT_ENVIRONMENT));
        let Some(first) = stopped.first() else { return Ok(()) };
        let (stopped, count, place, words) = (stopped.len(), self.entries.len(), first.place(), first.words());
        Err(Error::environment(format!(
            "the environment stopped {stopped} of {count} operators, first {place}: {words}"
        ))
        .with_help("the same command goes on with what is left"))
    }

    /// Shows what went wrong, and gives the worst verdict. A line that was refused fails; one that the environment
    /// stopped makes the whole an error.
    pub(crate) fn outcome(&self, events: &Events) -> Result<Outcome> {
        let mut findings = Vec::new();
        for (dir, finding) in self.entries.iter().flat_map(Entry::findings) {
            events.findings(Path::new(&dir), std::slice::from_ref(&finding));
            findings.push(finding);
        }
        let failed = Vec::from_iter(self.entries.iter().filter(|entry| !entry.passes()));
        for entry in &failed {
            let words = String::from_iter(printable(&format!("{}: {}", entry.place(), entry.words())));
            events.text(format!(
                "{}  {words}",
                style::judged(Verdict::Fail, entry.result["verdict"].as_str().unwrap_or_default())
            ));
        }
        let (count, unchanged) =
            (self.entries.len(), self.entries.iter().filter(|entry| entry.result["unchanged"] == true).count());
        self.check_environment()?;
        let worst = self.entries.iter().map(|entry| entry.verdict().unwrap_or(Verdict::Fail)).max();
        let on_card = self.entries.iter().any(|entry| entry.result["device"] == "npu");
        let skipped = if unchanged > 0 { format!("; {unchanged} unchanged") } else { String::new() };
        Ok(Outcome::new(worst.unwrap_or(Verdict::Pass), findings)
            .with("device", if on_card { "npu" } else { "simulator" })
            .with("cases", self.entries.iter().fold(Counts::default(), |sum, entry| sum + entry.counts()))
            .with("operators", Vec::from_iter(self.entries.iter().map(|entry| &entry.result)))
            .with_summary(format!("{} of {count} operators pass{skipped}", count - failed.len())))
    }
}
