//! From an operator's IR to an Ascend C project: graph passes, a schedule, and source text.

mod emit;
mod inference;
mod partition;
mod passes;
mod plan;
mod schedule;
mod templates;
pub mod tuning;
mod vector;

use std::collections::BTreeMap;

use cannbot_base::{Chip, Result};
use cannbot_spec::Spec;

pub use crate::emit::expression::cpp_double;
pub use crate::emit::names::{AttrName, Signature, TensorName};
pub use crate::emit::text;
pub use crate::emit::{cpp_type, wrap_cpp};
pub use crate::inference::Inference;
pub use crate::plan::{BufferPlan, Plan, StagePlan, Step, Variant};
pub use crate::templates::Templates;

/// Generated text by its path inside the operator's folder.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, Clone)]
pub struct Compiled {
    /// The kernel and its tiling.
    pub kernel: Files,
    pub plan: Plan,
}

/// Writes the kernel and its tiling, with no case tuned.
pub fn compile(spec: &Spec, chip: &Chip, templates: &Templates) -> Result<Compiled> {
    let compile = if spec.is_flat() { schedule::map::compile } else { schedule::stages::compile };
    let mut compiled = compile(spec, chip, templates)?;
    compiled.kernel.extend(tuning::table(spec, chip, templates, &[])?);
    Ok(compiled)
}

/// Writes what surrounds any kernel with this signature: the host program, build files and stand-alone scripts.
pub fn scaffold(spec: &Spec, chip: &Chip, templates: &Templates) -> Result<Files> {
    let mut files = emit::project::render(&emit::project::SCAFFOLD, spec, chip, templates, None)?;
    files.extend(reference_file(spec));
    Ok(files)
}

/// The same for a kernel that is launched from a source of its own. `includes` are folders under `adopted/`.
pub fn adoptive_scaffold(spec: &Spec, chip: &Chip, templates: &Templates, includes: &[String]) -> Result<Files> {
    let shared = emit::project::SCAFFOLD.into_iter().filter(|(_, file)| !file.starts_with("legacy/"));
    let list = Vec::from_iter(shared.chain(emit::project::ADOPTIVE));
    let mut files = emit::project::render(&list, spec, chip, templates, Some(includes))?;
    files.extend(reference_file(spec));
    Ok(files)
}

fn reference_file(spec: &Spec) -> Option<(String, String)> {
    spec.reference().map(|code| ("scripts/reference.py".to_owned(), code.to_owned()))
}

/// Writes a kernel and a tiling that fit the scaffold and compute nothing, for a developer to fill in.
pub fn skeleton(spec: &Spec, chip: &Chip, templates: &Templates) -> Result<Files> {
    emit::project::render(&emit::project::SKELETON, spec, chip, templates, None)
}
