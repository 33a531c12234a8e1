//! Files as they were generated, before anyone edited them: the base of a three-way merge.

use std::path::Path;

use cannbot_base::{Error, Result, fs, hash};
use cannbot_compiler::Files;
use serde::{Deserialize, Serialize};

use super::{Author, Operator, State, is_source};
use crate::stored;

const RECORD: &str = ".cannbot/generated.json";
const FORMAT: u32 = 1;
/// The snapshot that follows the writing of a project.
pub(crate) const FIRST_SNAPSHOT: &str = "The first implementation";

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    files: Files,
}

/// `None` if there is no such file.
pub(crate) fn read_record(path: &Path) -> Result<Option<Files>> {
    let read = || stored::read::<Record>(path, FORMAT, "a record of generated files").map(|record| record.files);
    let files = path.exists().then(read).transpose()?;
    // Files that it names may be removed.
    let leaves_folder = |file: &&String| file.starts_with('/') || file.split('/').any(|part| part == "..");
    match files.iter().flat_map(Files::keys).find(leaves_folder) {
        Some(file) => Err(Error::input(format!("{} names {file}, which is outside the folder", path.display()))),
        None => Ok(files),
    }
}

pub(crate) fn write_record(path: &Path, files: Files) -> Result<()> {
    fs::write(path, stored::to_text(&Record { format: FORMAT, files }))
}

/// Those that are gone already are no error.
pub(crate) fn remove_files(dir: &Path, files: &[String]) -> Result<()> {
    let mut present = files.iter().map(|file| dir.join(file)).filter(|path| path.exists());
    present.try_for_each(|path| std::fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, &cause)))
}

impl Operator {
    /// `None` for a folder from before there was a record.
    pub(crate) fn generated(&self) -> Result<Option<Files>> {
        read_record(&self.dir.join(RECORD))
    }

    pub(crate) fn record_generated(&self, files: Files) -> Result<()> {
        write_record(&self.dir.join(RECORD), files)
    }

    /// For a folder with no record. `regenerated` is what this version makes of the frozen spec, which holds for a file
    /// only if neither a hash nor a snapshot tells what an earlier version wrote.
    pub(crate) fn recover_generated(&self, state: &State, mut regenerated: Files) -> Result<Files> {
        let kernel = self.editable_files();
        let is_as_verified = state.kernel_author == Author::Compiler
            && state.brief.kept.files.is_empty()
            && self.sources_hash()? == state.evidence.sources;
        let snapshots = self.existing_snapshots();
        for file in self.support_headers()? {
            regenerated.entry(file).or_default();
        }
        regenerated.remove(&cannbot_compiler::tuning::file(&self.spec));
        for (file, text) in &mut regenerated {
            let Ok(saved) = self.read(file) else { continue };
            let known = state.frozen.as_ref().and_then(|frozen| frozen.host.get(file)).cloned();
            let is_unedited = match known.or(self.recorded_hash(file)?) {
                Some(digest) => digest == hash::of_parts([&*saved.text]),
                None => is_as_verified && is_source(file),
            };
            let was_generated =
                !state.brief.kept.files.contains_key(file) && (state.plan.is_some() || !kernel.contains(file));
            let first = snapshots.as_ref().filter(|_| was_generated).and_then(|own| own.newest(FIRST_SNAPSHOT, file));
            *text = is_unedited.then(|| saved.text.to_string()).or(first).unwrap_or_else(|| text.clone());
        }
        Ok(regenerated)
    }

    pub(crate) fn remove_files(&self, files: &[String]) -> Result<()> {
        remove_files(&self.dir, files)
    }
}
