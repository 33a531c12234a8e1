//! The compiler's kernel for a spec that gets no folder: something to compare an operator with.

use cannbot_base::{Chip, Error, Finding, Result};
use cannbot_compiler::{Files, Templates};
use cannbot_device::sim::{Build, Program, Project, Simulator};
use cannbot_spec::Spec;

pub(crate) fn sources(spec: &Spec, chip: &Chip, templates: &Templates) -> Result<Files> {
    let mut files = cannbot_compiler::scaffold(spec, chip, templates)?;
    files.retain(|name, _| !name.contains('/'));
    files.extend(cannbot_compiler::compile(spec, chip, templates)?.kernel);
    Ok(files)
}

pub(crate) fn build(files: &Files, chip: &Chip) -> Result<Program> {
    let folder = cannbot_base::fs::scratch_dir()?;
    files.iter().try_for_each(|(name, text)| cannbot_base::fs::write(&folder.path().join(name), text))?;
    match Simulator::new(chip.clone())?.build(&Project::configure(folder.path(), &[], chip)?, None)? {
        Build::Ready(program) => Ok(program),
        Build::Rejected(errors) => Err(failure(&errors)),
    }
}

pub(crate) fn failure(errors: &[Finding]) -> Error {
    let cause = errors.first().map(|error| error.message.as_str()).unwrap_or_default();
    Error::input(format!("its generated kernel fails: {cause}"))
}
