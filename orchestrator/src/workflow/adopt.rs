//! Starting a run on a kernel that was written elsewhere.

use std::path::Path;

use cannbot_adopt::{Binding, Original};
use cannbot_base::{Error, Result, Source};
use cannbot_compiler::Files;

use super::start::{Order, prepare};
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::{Adoption, Operator};
use crate::settings::Settings;

pub(crate) const WORKFLOW: &str = "ops-adopt";

pub(crate) struct Foundling<'a> {
    pub(crate) path: &'a Path,
    pub(crate) defines: &'a [String],
    pub(crate) kernel: Option<&'a str>,
    /// In place of the one that would be drafted.
    pub(crate) binding: Option<Source>,
}

/// Nothing is written until the sources have been read, and a binding for them is there.
pub(crate) fn adopt(foundling: Foundling<'_>, order: Order, settings: &Settings, context: &Context) -> Result<Outcome> {
    let Foundling { path, defines, kernel, binding } = foundling;
    if Operator::open(path).is_ok() {
        return Err(Error::input(format!("{} is an operator's folder already", path.display()))
            .with_help("`cannbot resume` judges its edited sources, and `cannbot update` takes up an edited spec"));
    }
    let mut job = prepare(Order { by_hand: true, ..order }, settings, context)?;
    let Some((draft, spec)) = job.draft.as_ref().and_then(|draft| Some((draft, draft.spec.as_ref()?))) else {
        return Err(Error::input("a kernel is adopted with a spec"));
    };
    let original = Original::find(path, defines, &job.chip)?;
    let dir = draft.dir_of(spec).canonicalize().ok();
    if let Some(dir) = dir.filter(|dir| original.files.iter().any(|file| original.root.join(file).starts_with(dir))) {
        return Err(Error::input(format!("the operator would go to {}, where the sources are", dir.display()))
            .with_help("choose another --out"));
    }
    let sources = original.sources()?;
    let mentions = |word: &str| sources.iter().any(|source| source.text.contains(word));
    if binding.is_none() && mentions("GET_TILING_DATA(") && !mentions("<<<") && !mentions("REGISTER_TILING_DEFAULT") {
        return Err(Error::input(format!("{} is a registry-invoke operator, whose tiling only CANN's build can read", path.display()))
            .with_help("`cannbot convert` makes a direct-invoke project of it: adopt that"));
    }
    let first_binding = match binding {
        Some(given) => Binding::parse(&given, spec).map(|_| given.text.to_string())?,
        None => cannbot_adopt::draft(&sources, &original.defines, kernel, (spec, &job.chip, &job.toolkit.templates))?,
    };
    job.state.brief.adoption =
        Some(Adoption { original, first_binding: Some(first_binding), vouched: Files::new(), arrival: None });
    job.run()
}
