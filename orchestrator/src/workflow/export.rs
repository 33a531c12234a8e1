//! The step that delivers an operator to a framework, and the gate on what its check found.

use cannbot_base::rules::gates::EXPORT_FAILED;
use cannbot_base::{Error, Finding, Phrase, Result, Severity, Verdict, fs, hash, phrase, text};
use cannbot_compiler::Compiled;
use cannbot_export::aclnn::Prototype;
use cannbot_export::{Check, Checked, Route, Subject};
use cannbot_spec::Spec;
use cannbot_verify::design;
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::event::Outcome;
use crate::operator::{Exporter, OnConflict, Operator};

/// An export, and what is known of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Exported {
    route: Route,
    check: Check,
    files: Vec<String>,
    /// Of those files as they were checked, and of the prototype that they follow.
    digest: String,
}

fn digest(operator: &Operator, files: &[String]) -> String {
    let files = files.iter().map(String::as_str).chain([Prototype::FILE]);
    hash::of_parts(files.map(|file| std::fs::read(operator.dir().join(file)).unwrap_or_default()))
}

impl Exported {
    /// A check of files that have changed since says nothing of them.
    fn checked(&self, operator: &Operator) -> Checked {
        if self.is_current(operator) { self.check.checked } else { Checked::Written }
    }

    /// It may have been mended since, with no change to the operator's own sources.
    pub(super) fn has_failed(&self) -> bool {
        self.check.findings.iter().any(Finding::is_error)
    }

    fn is_current(&self, operator: &Operator) -> bool {
        digest(operator, &self.files) == self.digest
    }

    /// A tool that is missing is a note, with the way to install it.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let notes = self.check.missing.iter().map(|missing| {
            let message =
                format!("{} is missing, so the export to {} is only {}", missing.tool, self.route, self.check.checked);
            Finding::new(&EXPORT_FAILED, message, &missing.install).with_severity(Severity::Warning)
        });
        self.check.findings.iter().cloned().chain(notes).collect()
    }

    pub(crate) fn summary(&self, operator: &Operator) -> Phrase {
        let folder = self.route.folder();
        match self.checked(operator) {
            _ if Verdict::of(&self.check.findings) == Verdict::Fail => {
                phrase!("{folder} is not in order", "{folder} 未通过检查")
            }
            Checked::Written => phrase!("{folder} is written, and not checked", "{folder} 已生成，未经检查"),
            Checked::Compiled => phrase!("{folder} is compiled, and not run", "{folder} 已编译，未运行"),
            Checked::Run => phrase!("{folder} was run against the reference", "{folder} 已运行并与参考实现比对"),
        }
    }

    /// The summary, and what each tool did.
    pub(crate) fn statement(&self, operator: &Operator) -> Phrase {
        let Phrase { en, zh } = self.summary(operator);
        let done =
            text::join(self.check.done.iter().filter(|_| self.is_current(operator)).map(|done| format!(" {done}")), "");
        Phrase::new(format!("{en}.{done}"), format!("{zh}。{done}"))
    }

    /// The fields that `cannbot export` has too.
    pub(crate) fn add_to(&self, outcome: Outcome, operator: &Operator) -> Outcome {
        outcome
            .with("kind", self.route)
            .with("export", operator.dir().join(self.route.folder()))
            .with("checked", self.checked(operator))
            .with("checks", Vec::from_iter(self.check.done.iter().filter(|_| self.is_current(operator))))
            .with("missing", &self.check.missing)
    }
}

/// Does nothing for sources that have not passed, or whose export has been judged as it now is.
pub(super) fn export(job: &mut Job<'_>) -> Result<()> {
    let route =
        job.toolkit.workflow.export.ok_or_else(|| Error::input("the step `export` needs the workflow's `export`"))?;
    let (operator, evidence) = (job.operator()?, &job.state.evidence);
    let has_passed = evidence.passes() && evidence.sources == operator.sources_hash()? && !job.state.progress.gave_up;
    if !has_passed || evidence.export.as_ref().is_some_and(|exported| exported.is_current(operator)) {
        return Ok(());
    }
    let exporter = Exporter::new(operator, &job.state, &job.chip, &job.context.cancel)?;
    let (files, merge) = exporter.write(route, OnConflict::Stop)?;
    let check = match merge.conflicts.is_empty() {
        true => route.check(&exporter.subject())?,
        false => Check { findings: merge.conflicts, ..Check::default() },
    };
    job.state.evidence.export = Some(Exported { route, check, digest: digest(operator, &files), files });
    Ok(())
}

pub(super) fn export_holds(job: &Job<'_>) -> Option<(Verdict, Phrase)> {
    let exported = job.state.evidence.export.as_ref()?;
    Some((Verdict::of(&exported.findings()), exported.summary(job.operator.as_ref()?)))
}

/// Writes the export of an operator that has no folder yet, and throws it away: a route refuses what it cannot express.
pub(super) fn check_route(job: &Job<'_>, spec: &Spec, compiled: Option<Compiled>) -> Result<()> {
    let Some(route) = job.toolkit.workflow.export else { return Ok(()) };
    let (chip, templates, scratch) = (&job.chip, &job.toolkit.templates, fs::scratch_dir()?);
    let mut files = cannbot_compiler::scaffold(spec, chip, templates)?;
    files.extend(
        compiled.map_or_else(|| cannbot_compiler::skeleton(spec, chip, templates), |compiled| Ok(compiled.kernel))?,
    );
    files.extend(job.state.brief.prototype.clone().map(|prototype| (Prototype::FILE.to_owned(), prototype)));
    files.iter().try_for_each(|(file, text)| fs::write(&scratch.path().join(file), text))?;
    let (suite, cancel) = (design::spec_cases(spec), &job.context.cancel);
    route
        .write(&Subject { spec, dir: scratch.path(), suite: &suite, gradient: None, chip, templates, cancel })
        .map(drop)
}
