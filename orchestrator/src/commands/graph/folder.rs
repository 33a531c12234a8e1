//! A model's folder. Its specs and scripts are merged with the user's edits, as an export's files are.

use std::fs::File;
use std::path::{Path, PathBuf};

use cannbot_base::{Error, Finding, Result, fs};
use cannbot_compiler::Files;
use cannbot_spec::Spec;

use crate::operator::{self, Merge, OnConflict};

const SPECS_RECORD: &str = ".cannbot/specs.json";
const SCRIPTS_RECORD: &str = ".cannbot/scripts.json";
const LIST: &str = "operators.txt";
const OPERATORS: &str = "ops";

pub(super) struct Folder<'a> {
    dir: &'a Path,
    on_conflict: OnConflict,
    _lock: File,
}

impl<'a> Folder<'a> {
    /// Refuses a folder in which something of the user's would be overwritten.
    pub(super) fn check(dir: &Path, model: &Path, force: bool) -> Result<()> {
        let is_inside =
            dir.canonicalize().is_ok_and(|dir| model.canonicalize().is_ok_and(|model| model.starts_with(dir)));
        let holds_files =
            dir.read_dir().is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != ".cannbot"));
        if let Some(file) = dir.ancestors().find(|path| path.exists() && !path.is_dir()) {
            Err(Error::input(format!("{} is a file, not a folder", file.display())))
        } else if is_inside {
            Err(Error::input(format!("{} lies in the folder that is to be written", model.display()))
                .with_help("name the original model, or another --out"))
        } else if holds_files && !force && !dir.join(SPECS_RECORD).exists() {
            Err(Error::input(format!("{} holds something else", dir.display()))
                .with_help("choose another --out, or pass --force"))
        } else {
            Ok(())
        }
    }

    pub(super) fn claim(dir: &'a Path, on_conflict: OnConflict) -> Result<Self> {
        Ok(Self { dir, on_conflict, _lock: operator::lock(dir)? })
    }

    /// Whether an earlier run has written a model and its scripts.
    pub(super) fn is_built(&self) -> bool {
        self.dir.join(SCRIPTS_RECORD).exists()
    }

    /// From the model's folder.
    pub(super) fn operator(name: &str) -> String {
        format!("{OPERATORS}/{name}")
    }

    pub(super) fn operators(&self) -> PathBuf {
        self.dir.join(OPERATORS)
    }

    /// The file that `cannbot batch` builds the operators from.
    pub(super) fn list(&self) -> PathBuf {
        self.dir.join(LIST)
    }

    /// Gives the conflicts.
    pub(super) fn write_specs<'s>(&self, specs: impl Iterator<Item = &'s Spec>) -> Result<Vec<Finding>> {
        let mut files: Files =
            specs.map(|spec| (format!("specs/{}.yaml", spec.name()), spec.source.text.to_string())).collect();
        files.insert(LIST.to_owned(), files.keys().map(|file| format!("{file}\n")).collect());
        self.write(SPECS_RECORD, files)
    }

    pub(super) fn write_scripts(&self, files: Files) -> Result<Vec<Finding>> {
        self.write(SCRIPTS_RECORD, files)
    }

    fn write(&self, record: &str, files: Files) -> Result<Vec<Finding>> {
        let record = self.dir.join(record);
        let merge =
            Merge::of(self.dir, &operator::read_record(&record)?.unwrap_or_default(), &files, |_| self.on_conflict)?;
        if self.on_conflict == OnConflict::Stop && !merge.conflicts.is_empty() {
            return Ok(merge.conflicts);
        }
        operator::remove_files(self.dir, &merge.outdated)?;
        files
            .iter()
            .try_for_each(|(file, text)| fs::write(&self.dir.join(file), merge.edited.get(file).unwrap_or(text)))?;
        operator::write_record(&record, files)?;
        Ok(merge.edited.iter().filter_map(|(file, text)| operator::open_conflict(file, text)).collect())
    }
}
