//! The glue for frameworks under `export/`, and the record of how it was generated.

use cannbot_base::data::Overrides;
use cannbot_base::{Cancel, Chip, Error, Result};
use cannbot_compiler::{Files, Templates};
use cannbot_export::{Route, Subject};
use cannbot_verify::suite::Suite;

use super::binaries::Binaries;
use super::{Merge, OnConflict, Operator, PRIVATE, State, open_conflict, read_record, write_record};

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
        let gradient = Operator::open(&operator.beside(&format!("{}_grad", operator.spec.name()))).ok();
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
        let (operator, record) = (self.operator, self.operator.dir.join(format!("{PRIVATE}/exports/{route}.json")));
        if operator.is_adopted && matches!(route, Route::Torch | Route::Aclnn | Route::Onnx) {
            return Err(Error::input(format!("an adopted kernel cannot be exported to {route}"))
                .with_help("`cannbot run --spec` builds the compiler's kernel for its spec, which can"));
        }
        let in_folder = |(file, text)| (format!("{}/{file}", route.folder()), text);
        let files: Files = route.write(&self.subject())?.into_iter().map(in_folder).collect();
        let mut old = read_record(&record)?.unwrap_or_default();
        let binaries = route.write_binaries(&self.subject())?.into_iter();
        let binaries = binaries.map(|(file, bytes)| (format!("{}/{file}", route.folder()), bytes)).collect();
        let mut binaries = Binaries::of(&operator.dir, &mut old, binaries, on_conflict);
        let mut merge = Merge::of(&operator.dir, &old, &files, |_| on_conflict)?;
        merge.conflicts.append(&mut binaries.conflicts);
        merge.kept_whole.append(&mut binaries.kept);
        if merge.conflicts.is_empty() {
            merge.conflicts.extend(merge.edited.iter().filter_map(|(file, text)| open_conflict(file, text)));
        }
        if on_conflict == OnConflict::Stop && !merge.conflicts.is_empty() {
            return Ok((Vec::new(), merge));
        }
        if !merge.edited.is_empty() || on_conflict != OnConflict::Stop {
            operator.snapshots()?.take(&format!("Before the export to {route}"))?;
        }
        operator.remove_files(&merge.outdated)?;
        files.iter().try_for_each(|(file, text)| operator.write(file, merge.edited.get(file).unwrap_or(text)))?;
        binaries.write()?;
        let files: Files = files.into_iter().chain(binaries.recorded).collect();
        let paths = files.keys().cloned().collect();
        write_record(&record, files)?;
        Ok((paths, merge))
    }
}
