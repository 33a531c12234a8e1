//! What an export must know of its operator's standing, and what is sent to try it on a card.

use std::path::{Path, PathBuf};

use cannbot_base::rules::gates::UNVERIFIED_EXPORT;
use cannbot_base::{Error, Finding, Result, Severity};
use cannbot_device::npu::Delivery;
use cannbot_export::Route;

use super::{Operator, SPEC, State};

/// Reports, and what a build leaves.
const UNSENT: [&str; 3] = ["docs", "perf", "__pycache__"];
const MAX_FILES: usize = 5000;
const MAX_DEPTH: usize = 16;

impl Operator {
    /// Whether its run passed every case on the sources as they now are.
    pub(crate) fn is_verified(&self, state: &State) -> Result<bool> {
        Ok(state.evidence.passes() && self.sources_hash()? == state.evidence.sources)
    }

    /// Warnings for whoever takes this operator into a framework.
    pub(crate) fn doubts(&self, state: &State) -> Result<Vec<Finding>> {
        let (name, dir, evidence) = (self.spec.name(), self.dir.display(), &state.evidence);
        let doubt = if evidence.sources.is_empty() {
            Some(format!("{name} has not been verified"))
        } else if self.sources_hash()? != evidence.sources {
            Some(format!("the sources of {name} are not the ones that were verified"))
        } else if !evidence.passes() || state.progress.gave_up {
            Some(format!("the run of {name} did not pass"))
        } else {
            None
        };
        let unverified =
            doubt.map(|doubt| Finding::new(&UNVERIFIED_EXPORT, doubt, format!("run `cannbot resume {dir}`")));
        let changes = state.frozen.iter().flat_map(|frozen| self.changes_since(frozen, false));
        let edited = changes.filter(|own| own.location.as_ref().is_some_and(|at| at.file == SPEC)).map(|own| Finding {
            message: format!("the spec.yaml of {name} was edited, and the export is of the spec that was frozen"),
            help: format!("take up the edit with `cannbot update {dir}`, and export again"),
            location: None,
            rule: &UNVERIFIED_EXPORT,
            ..own
        });
        Ok(unverified.into_iter().chain(edited).map(|finding| finding.with_severity(Severity::Warning)).collect())
    }

    /// A warning if this gradient was derived, and from another formula than `forward` now has.
    pub(crate) fn lag_behind(&self, forward: &Self) -> Option<Finding> {
        let derived = cannbot_spec::gradient::derive(&forward.spec).ok()?.spec;
        let is_derived = derived.file.description == self.spec.file.description;
        let message = format!("{} is not what the formula of {} now gives", self.spec.name(), forward.spec.name());
        let help = format!("run `cannbot update --backward {}`, and export again", forward.dir.display());
        (is_derived && !derived.formula().eq(self.spec.formula()))
            .then(|| Finding::new(&UNVERIFIED_EXPORT, message, help))
    }

    /// This folder, and its gradient's beside it.
    pub(crate) fn delivery(&self, route: Route, gradient: Option<&Self>) -> Result<Delivery> {
        let mut files = Vec::new();
        for operator in [self].into_iter().chain(gradient) {
            list(&operator.dir, operator.spec.name(), &mut files)?;
        }
        Ok(Delivery { files, folder: format!("{}/{}", self.spec.name(), route.folder()) })
    }
}

/// A link to a folder is not followed.
fn list(dir: &Path, there: &str, files: &mut Vec<(PathBuf, String)>) -> Result<()> {
    for entry in dir.read_dir().map_err(|cause| Error::unreadable(dir, &cause))?.flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let to = format!("{there}/{name}");
        if files.len() >= MAX_FILES || to.matches('/').count() > MAX_DEPTH {
            let limits = format!("{MAX_FILES} files, in folders {MAX_DEPTH} deep");
            return Err(Error::input(format!("{} is past what can be sent to a device: {limits}", dir.display())));
        } else if name.starts_with('.') || name.ends_with(".so") {
            continue;
        } else if path.is_file() {
            files.push((path, to));
        } else if entry.file_type().is_ok_and(|own| own.is_dir())
            && !name.starts_with("build")
            && !UNSENT.contains(&&*name)
        {
            list(&path, &to, files)?;
        }
    }
    Ok(())
}
