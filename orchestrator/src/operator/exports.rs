//! The glue for frameworks under `export/`, and the record of how it was generated.

use cannbot_base::data::Overrides;
use cannbot_base::{Cancel, Chip, Error, Result};
use cannbot_compiler::{Files, Templates};
use cannbot_export::{Route, Subject};
use cannbot_spec::Spec;
use cannbot_verify::suite::Suite;

use super::{Merge, OnConflict, Operator, PRIVATE, State};

/// An operator, with all that its exports are written from.
pub(crate) struct Exporter<'a> {
    operator: &'a Operator,
    suite: &'a Suite,
    gradient: Option<Spec>,
    chip: &'a Chip,
    templates: Templates,
    cancel: &'a Cancel,
}

impl<'a> Exporter<'a> {
    pub(crate) fn new(operator: &'a Operator, state: &'a State, chip: &'a Chip, cancel: &'a Cancel) -> Result<Self> {
        let frozen = state.frozen.as_ref().ok_or_else(|| Error::input("the spec is not frozen yet"))?;
        let beside = operator.dir.join("..").join(format!("{}_grad", operator.spec.name()));
        let gradient = Operator::open(&beside).ok().map(|(gradient, _)| gradient.spec);
        let templates = Templates::load(&Overrides::in_project(".".as_ref()))?;
        Ok(Self { operator, suite: &frozen.suite, gradient, chip, templates, cancel })
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject {
            spec: &self.operator.spec,
            dir: &self.operator.dir,
            suite: self.suite,
            gradient: self.gradient.as_ref(),
            chip: self.chip,
            templates: &self.templates,
            cancel: self.cancel,
        }
    }

    /// Writes a route's files with the user's edits kept, or nothing if a conflict stops it. Gives their paths too.
    pub(crate) fn write(&self, route: Route, on_conflict: OnConflict) -> Result<(Vec<String>, Merge)> {
        let (operator, record) = (self.operator, format!("{PRIVATE}/exports/{route}.json"));
        if operator.is_adopted && matches!(route, Route::Torch | Route::Aclnn) {
            return Err(Error::input(format!("an adopted kernel cannot be exported to {route}"))
                .with_help("`cannbot run --spec` builds the compiler's kernel for its spec, which can"));
        }
        let in_folder = |(file, text)| (format!("{}/{file}", route.folder()), text);
        let files: Files = route.write(&self.subject())?.into_iter().map(in_folder).collect();
        let old = operator.read_record(&record)?.unwrap_or_default();
        let merge = Merge::of(&operator.dir, &old, &files, |_| on_conflict)?;
        if on_conflict == OnConflict::Stop && !merge.conflicts.is_empty() {
            return Ok((Vec::new(), merge));
        }
        if !merge.edited.is_empty() || on_conflict != OnConflict::Stop {
            operator.snapshots()?.take(&format!("Before the export to {route}"))?;
        }
        operator.remove_files(&merge.outdated)?;
        files.iter().try_for_each(|(file, text)| operator.write(file, merge.edited.get(file).unwrap_or(text)))?;
        let paths = files.keys().cloned().collect();
        operator.write_record(&record, files)?;
        Ok((paths, merge))
    }
}
