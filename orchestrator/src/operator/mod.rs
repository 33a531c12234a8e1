//! An operator's folder: its sources, its saved state and its snapshots.

mod adopted;
mod bench;
mod binaries;
mod claim;
mod delivery;
mod device;
pub(crate) mod diff;
mod exports;
mod generated;
mod headers;
mod merge;
mod rounds;
mod snapshots;
mod state;
pub(crate) mod unsaved;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cannbot_adopt::BINDING;
use cannbot_base::rules::gates::FROZEN_FILE_CHANGED;
use cannbot_base::{Chip, Error, Finding, Location, Result, Severity, Source, hash, text, yaml};
use cannbot_compiler::{Files, Templates};
use cannbot_spec::{Spec, SpecFile};
use cannbot_tuner::Tuned;
use cannbot_verify::origin::Answers;
use cannbot_verify::review::{self, Check};
use cannbot_verify::suite::Suite;
use serde::Deserialize;

pub(crate) use self::adopted::{Adoption, Comparison, PATCH, Standing};
pub(crate) use self::bench::Bench;
pub(crate) use self::claim::{Staging, lock};
pub(crate) use self::exports::Exporter;
pub(crate) use self::generated::{FIRST_SNAPSHOT, read_record, remove_files, write_record};
pub(crate) use self::merge::{Merge, OnConflict, open_conflict};
pub(crate) use self::rounds::{Round, round_folder};
pub(crate) use self::snapshots::Snapshots;
pub(crate) use self::state::{Aim, Attempt, Author, Brief, Evidence, Frozen, Kept, Listed, OnDevice, State};
use crate::event::Events;

const PRIVATE: &str = ".cannbot";
const STATE: &str = ".cannbot/state.json";
const JOURNALS: &str = ".cannbot/journals";
const SPEC: &str = "spec.yaml";
const CASES: &str = "tests/cases.json";
const MAX_STATE_BYTES: u64 = 64 << 20;
const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(crate) struct Operator {
    dir: PathBuf,
    /// The frozen one, whatever spec.yaml now says.
    pub(crate) spec: Spec,
    /// What the code that it was imported from gives for seed 0, which takes seconds to ask.
    pub(crate) answers: OnceLock<Answers>,
    is_adopted: bool,
    /// Held by a run, so that two cannot share the folder.
    _lock: Option<File>,
}

fn is_source(path: &str) -> bool {
    path == "CMakeLists.txt" || [".asc", ".h", ".hpp", ".cpp", ".cc"].iter().any(|ending| path.ends_with(ending))
}

impl Operator {
    /// Opens a folder to read and build it.
    pub(crate) fn open(dir: &Path) -> Result<(Self, State)> {
        let path = dir.join(STATE);
        if !path.is_file() {
            let problem = if dir.is_dir() {
                "is not an operator's folder: it has no .cannbot/state.json"
            } else {
                "is not a folder"
            };
            return Err(Error::input(format!("{} {problem}", dir.display()))
                .with_help("`cannbot run` makes one, as ops/<name>"));
        }
        let state = read_state(&text::read(&path, MAX_STATE_BYTES)?).map_err(|error| error.context(path.display()))?;
        let frozen = state.frozen.as_ref().filter(|frozen| frozen.digest == frozen.content_digest());
        let frozen = frozen
            .ok_or_else(|| damaged("its frozen spec and cases do not match their hash").context(path.display()))?;
        let spec = Spec::parse(Source::new(SPEC, frozen.spec.as_str()))?;
        Ok((
            Self {
                dir: dir.to_owned(),
                spec,
                answers: OnceLock::new(),
                is_adopted: state.brief.adoption.is_some(),
                _lock: None,
            },
            state,
        ))
    }

    /// The line of a batch that made a folder. It is read without the rest of the state.
    pub(crate) fn listed_in(dir: &Path) -> Option<Listed> {
        #[derive(Deserialize)]
        struct Briefed {
            brief: Brief,
        }
        serde_json::from_str::<Briefed>(&text::read(&dir.join(STATE), MAX_STATE_BYTES).ok()?.text).ok()?.brief.listed
    }

    /// Whether nobody has edited the sources that a run wrote.
    pub(crate) fn is_as_made(dir: &Path) -> bool {
        let is_unedited = |(operator, state): (Self, State)| {
            let sources = &state.evidence.sources;
            state.kernel_author != Author::User
                && (sources.is_empty() || operator.sources_hash().is_ok_and(|now| now == *sources))
        };
        Self::open(dir).is_ok_and(is_unedited)
    }

    /// Opens a folder to go on with its run.
    pub(crate) fn open_locked(dir: &Path) -> Result<(Self, State)> {
        Self::open(dir)?;
        let lock = claim::lock(dir)?;
        let (operator, state) = Self::open(dir)?;
        Ok((Self { _lock: Some(lock), ..operator }, state))
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where another operator of the same project would be.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        let is_plain = self.dir.file_name().is_some() && !self.dir.is_symlink();
        if is_plain { self.dir.with_file_name(name) } else { self.dir.join("..").join(name) }
    }

    pub(crate) fn kernel_file(&self) -> String {
        format!("{}_kernel.asc", self.spec.name())
    }

    pub(crate) fn tiling_file(&self) -> String {
        format!("{}_tiling.h", self.spec.name())
    }

    pub(crate) fn problem_file(&self) -> String {
        format!("{}_problem.h", self.spec.name())
    }

    /// The only files that a model may write.
    pub(crate) fn editable_files(&self) -> Vec<String> {
        match self.is_adopted {
            true => [self.adopted_sources(), vec![BINDING.to_owned()]].concat(),
            false => vec![self.kernel_file(), self.tiling_file()],
        }
    }

    /// spec.yaml as it now is, unless a run has yet to write it.
    pub(crate) fn saved_spec(&self, state: &State) -> Result<Spec> {
        let (saved, is_analysed) =
            (self.dir.join(SPEC), state.progress.history.len() > 1 || state.progress.is_finished());
        if is_analysed && saved.exists() { Spec::read(&saved) } else { Ok(self.spec.clone()) }
    }

    /// The rules' checks. Of an adopted kernel they read only the sources that are its own.
    pub(crate) fn review(&self, chip: &Chip) -> Result<Vec<Check>> {
        if !self.is_adopted {
            return review::check_sources(&review::read_sources(&self.dir)?, chip);
        }
        let sources = self.adopted_sources().iter().map(|file| self.read(file)).collect::<Result<Vec<_>>>()?;
        review::check_sources_with(&sources, chip, &self.binding()?.map(|own| own.defines).unwrap_or_default())
    }

    /// Whether the tiling follows a table of tuned settings.
    pub(crate) fn is_tunable(&self) -> bool {
        let table = cannbot_compiler::tuning::file(&self.spec);
        self.dir.join(&table).is_file() && self.read(&self.tiling_file()).is_ok_and(|own| own.text.contains(&table))
    }

    pub(crate) fn write_tuning(&self, tuned: &[Tuned], chip: &Chip, templates: &Templates) -> Result<()> {
        self.write_files(&cannbot_compiler::tuning::table(&self.spec, chip, templates, &Tuned::entries(tuned))?)
    }

    pub(crate) fn journals(&self) -> PathBuf {
        self.dir.join(JOURNALS)
    }

    pub(crate) fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(&self.dir)
    }

    fn existing_snapshots(&self) -> Option<Snapshots> {
        self.dir.join(PRIVATE).join("snapshots").exists().then(|| self.snapshots().ok())?
    }

    /// Sends a run's events to the folder's log, and tells build.sh and run.sh where cannbot is.
    pub(crate) fn attach(&self, events: &Events) -> Result<()> {
        events.log_to(&self.dir.join(PRIVATE).join("events.jsonl"))?;
        let Ok(executable) = std::env::current_exe() else { return Ok(()) };
        cannbot_base::fs::write(
            &self.dir.join(PRIVATE).join("local/executable"),
            executable.as_os_str().as_encoded_bytes(),
        )
    }

    pub(crate) fn save(&self, state: &State) -> Result<()> {
        write_state(&self.dir, state)
    }

    pub(crate) fn read(&self, file: &str) -> Result<Source> {
        Ok(Source { name: file.into(), ..text::read(&self.dir.join(file), MAX_FILE_BYTES)? })
    }

    pub(crate) fn write(&self, file: &str, contents: &str) -> Result<()> {
        cannbot_base::fs::write(&self.dir.join(file), contents)
    }

    pub(crate) fn write_files(&self, files: &Files) -> Result<()> {
        files.iter().try_for_each(|(file, contents)| self.write(file, contents))?;
        self.record_headers(files)
    }

    pub(crate) fn write_spec(&self) -> Result<()> {
        self.write(SPEC, &self.spec.source.text)
    }

    pub(crate) fn write_cases(&self, suite: &Suite) -> Result<()> {
        self.write(CASES, &suite.to_json(&self.spec)?)
    }

    /// The cases that the user added to tests/cases.json.
    pub(crate) fn added_cases(&self) -> Result<Vec<cannbot_verify::suite::Case>> {
        if !self.dir.join(CASES).exists() {
            return Ok(Vec::new());
        }
        let suite = Suite::parse(&self.read(CASES)?.text, &self.spec)
            .map_err(|error| error.context(self.dir.join(CASES).display()))?;
        Ok(suite.cases().to_vec())
    }

    fn source_files(&self) -> Result<Vec<String>> {
        let entries = self.dir.read_dir().map_err(|cause| Error::unreadable(&self.dir, &cause))?;
        let mut names: Vec<String> =
            entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| is_source(name));
        names.sort();
        Ok(names)
    }

    /// The hash that ties evidence to the sources.
    pub(crate) fn sources_hash(&self) -> Result<String> {
        let contents = |name: String| [fs::read(self.dir.join(&name)).unwrap_or_default(), name.into_bytes()];
        let mut files = self.source_files()?;
        if self.has_generated_launch() {
            // It lags behind the binding until the next build.
            files.retain(|file| *file != cannbot_adopt::launch_file(&self.spec));
        }
        files.extend(self.editable_files().into_iter().filter(|_| self.is_adopted));
        Ok(hash::of_parts(files.into_iter().flat_map(contents)))
    }

    /// The frozen files that differ. A person may edit the host; beside a model's kernel, nobody may.
    pub(crate) fn changes_since(&self, frozen: &Frozen, is_strict: bool) -> Vec<Finding> {
        let at = |file: &str| Location { file: file.to_owned(), line: 1, column: None };
        let meaning = |source: &Source| SpecFile::parse(source).ok().map(|file| SpecFile { description: None, ..file });
        let saved = text::read(&self.dir.join(SPEC), yaml::MAX_BYTES).ok();
        let mut findings = Vec::new();
        if saved.and_then(|saved| meaning(&saved)) != meaning(&self.spec.source) {
            let help = format!("restore it, or take it up with `cannbot update {}`", self.dir.display());
            findings.push(
                Finding::new(&FROZEN_FILE_CHANGED, "spec.yaml is not the spec that was frozen", help).at(at(SPEC)),
            );
        }
        for (file, _) in
            frozen.origin_files().filter(|(file, text)| self.read(file).map_or(true, |own| &*own.text != *text))
        {
            let help = "restore it, or import the new code with `cannbot run --force --from`";
            findings.push(
                Finding::new(&FROZEN_FILE_CHANGED, format!("{file} is not the code that was imported"), help)
                    .at(at(&file)),
            );
        }
        for (file, digest) in &frozen.host {
            if self.read(file).ok().is_none_or(|source| hash::of_parts([&*source.text]) != *digest) {
                let help = "the verdict holds only if the host still runs the kernel and saves what it wrote";
                let finding =
                    Finding::new(&FROZEN_FILE_CHANGED, format!("{file} is not the one that was generated"), help);
                findings.push(finding.at(at(file)).with_severity(if is_strict {
                    Severity::Error
                } else {
                    Severity::Warning
                }));
            }
        }
        findings
    }

    /// Where the kernel defines a function. An adopted kernel's entry stands for a `Process` that it lacks.
    pub(crate) fn locate(&self, function: &str) -> Option<Location> {
        let files = if self.is_adopted { self.adopted_sources() } else { vec![self.kernel_file()] };
        let find = |function: &str| {
            files.iter().find_map(|file| {
                let index =
                    self.read(file).ok()?.text.lines().position(|line| line.contains(&format!("void {function}(")))?;
                Some(Location { file: file.clone(), line: index as u32 + 1, column: None })
            })
        };
        let entry = || self.binding().ok()?.ok()?.kernel_names().into_iter().find_map(find);
        find(function).or_else(|| (self.is_adopted && function == "Process").then(entry)?)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("the saved state is damaged: {cause}"))
        .with_help("restore it, or start again with `cannbot run --force --spec` and the folder's spec.yaml")
}

fn read_state(source: &Source) -> Result<State> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_str(&source.text).map_err(damaged)? {
        Versioned { format: ..=state::FORMAT } => serde_json::from_str(&source.text).map_err(damaged),
        Versioned { format } => {
            Err(Error::input(format!("format {format} is newer than this cannbot reads")).with_help("upgrade cannbot"))
        }
    }
}

fn write_state(dir: &Path, state: &State) -> Result<()> {
    let json =
        serde_json::to_string(state).map_err(|cause| Error::environment(format!("cannot save the state: {cause}")))?;
    cannbot_base::fs::write(&dir.join(STATE), json + "\n")
}
