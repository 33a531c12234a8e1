//! The glue for frameworks under `export/`, and the record of how it was generated.

use std::collections::BTreeMap;

use cannbot_base::data::Overrides;
use cannbot_base::{Cancel, Chip, Error, Result, hash};
use cannbot_compiler::{Files, Templates};
use cannbot_export::{Route, Subject};
use cannbot_verify::suite::Suite;
use serde::{Deserialize, Serialize};

use super::{Merge, OnConflict, Operator, PRIVATE, State};
use crate::stored;

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: u32,
    files: Files,
    /// The hash of each file that is no text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    binaries: BTreeMap<String, String>,
}

/// An operator, with all that its exports are written from.
pub(crate) struct Exporter<'a> {
    operator: &'a Operator,
    suite: &'a Suite,
    gradient: Option<(Operator, State)>,
    chip: &'a Chip,
    templates: Templates,
    cancel: &'a Cancel,
}

impl<'a> Exporter<'a> {
    pub(crate) fn new(operator: &'a Operator, state: &'a State, chip: &'a Chip, cancel: &'a Cancel) -> Result<Self> {
        let frozen = state.frozen.as_ref().ok_or_else(|| Error::input("the spec is not frozen yet"))?;
        let beside = operator.dir.join("..").join(format!("{}_grad", operator.spec.name()));
        let gradient = Operator::open(&beside).ok();
        let templates = Templates::load(&Overrides::in_project(".".as_ref()))?;
        Ok(Self { operator, suite: &frozen.suite, gradient, chip, templates, cancel })
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject {
            spec: &self.operator.spec,
            dir: &self.operator.dir,
            suite: self.suite,
            gradient: self.gradient.as_ref().map(|(gradient, _)| &gradient.spec),
            chip: self.chip,
            templates: &self.templates,
            cancel: self.cancel,
        }
    }

    /// The gradient's operator, if its kernel becomes part of this export.
    pub(crate) fn gradient_in(&self, route: Route) -> Option<&(Operator, State)> {
        self.gradient.as_ref().filter(|_| route.holds_gradient(&self.subject()))
    }

    /// Writes a route's files with the user's edits kept, or nothing if a conflict stops it. Gives their paths too.
    pub(crate) fn write(&self, route: Route, on_conflict: OnConflict) -> Result<(Vec<String>, Merge)> {
        let (operator, record) = (self.operator, format!("{PRIVATE}/exports/{route}.json"));
        let files: Files = in_folder(route, route.write(&self.subject())?);
        let binaries = in_folder(route, route.write_binaries(&self.subject())?);
        let old = operator.read_generated(&record)?.unwrap_or_default();
        let mut merge = Merge::of(&operator.dir, &old.files, &files, on_conflict)?;
        let mut replaced = Vec::new();
        for (file, bytes) in &binaries {
            if merge.replaces_binary(&operator.dir, file, old.binaries.get(file), bytes, on_conflict) {
                replaced.push((operator.dir.join(file), bytes));
            }
        }
        if merge.stops(on_conflict) {
            return Ok((Vec::new(), merge));
        }
        if !merge.edited.is_empty() || on_conflict != OnConflict::Stop {
            operator.snapshots()?.take(&format!("Before the export to {route}"))?;
        }
        operator.remove_files(&merge.outdated)?;
        files.iter().try_for_each(|(file, text)| operator.write(file, merge.edited.get(file).unwrap_or(text)))?;
        replaced.into_iter().try_for_each(|(path, bytes)| cannbot_base::fs::write(&path, bytes))?;
        let paths = files.keys().chain(binaries.keys()).cloned().collect();
        let binaries = binaries.into_iter().map(|(file, bytes)| (file, hash::of_parts([bytes]))).collect();
        operator.write(&record, &stored::to_text(&Record { format: FORMAT, files, binaries }))?;
        Ok((paths, merge))
    }
}

fn in_folder<T>(route: Route, files: BTreeMap<String, T>) -> BTreeMap<String, T> {
    files.into_iter().map(|(file, contents)| (format!("{}/{file}", route.folder()), contents)).collect()
}

impl Operator {
    fn read_generated(&self, record: &str) -> Result<Option<Record>> {
        let path = self.dir.join(record);
        let read = || stored::read(&path, FORMAT, "a record of generated files");
        path.exists().then(read).transpose()
    }

    fn remove_files(&self, files: &[String]) -> Result<()> {
        let remove =
            |path: std::path::PathBuf| std::fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, &cause));
        files.iter().try_for_each(|file| remove(self.dir.join(file)))
    }
}
