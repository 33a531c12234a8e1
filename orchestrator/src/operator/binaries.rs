//! Generated files that are no text. They have no lines to merge, so one side wins whole, and a record has their hashes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Finding, Result, fs, hash};
use cannbot_compiler::Files;

use super::OnConflict;

/// What a folder is to hold. Working it out changes nothing.
#[derive(Default)]
pub(super) struct Binaries {
    /// What stands for each in the record of generated files.
    pub(super) recorded: Files,
    /// Those that stay as somebody has changed them.
    pub(super) kept: Vec<String>,
    pub(super) conflicts: Vec<Finding>,
    written: Vec<(PathBuf, Vec<u8>)>,
}

fn stand_in(bytes: &[u8]) -> String {
    format!("sha256 {}", hash::of_parts([bytes]))
}

impl Binaries {
    /// Takes their entries out of the `old` record.
    pub(super) fn of(dir: &Path, old: &mut Files, new: BTreeMap<String, Vec<u8>>, on_conflict: OnConflict) -> Self {
        let mut binaries = Self::default();
        for (file, bytes) in new {
            let (path, old, new) = (dir.join(&file), old.remove(&file), stand_in(&bytes));
            let saved = std::fs::read(&path).ok().map(|saved| stand_in(&saved));
            let is_changed = saved.is_some() && saved != old && saved.as_ref() != Some(&new);
            let clashes = is_changed && old.as_ref() != Some(&new);
            if clashes && matches!(on_conflict, OnConflict::Stop | OnConflict::Mark) {
                let message = format!("{file} was changed, and a different one is generated now");
                binaries.conflicts.push(Finding::new(
                    &MERGE_CONFLICT,
                    message,
                    "choose with --conflicts mine or generated",
                ));
            }
            match is_changed && !(clashes && on_conflict == OnConflict::Generated) {
                true => binaries.kept.push(file.clone()),
                false => binaries.written.push((path, bytes)),
            }
            binaries.recorded.insert(file, new);
        }
        binaries
    }

    pub(super) fn write(&self) -> Result<()> {
        self.written.iter().try_for_each(|(path, bytes)| fs::write(path, bytes))
    }
}
