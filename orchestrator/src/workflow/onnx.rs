//! A small ONNX model as one operator.

use std::path::Path;

use cannbot_base::{Result, npy};
use cannbot_graph::{Model, Single};

use super::import::run_all;
use super::start::{Intent, Order};
use crate::commands::Context;
use crate::event::Outcome;
use crate::settings::Settings;

/// Its weights become inputs, and are saved in the operator's folder.
pub(crate) fn from_onnx(
    path: &Path,
    backward: bool,
    order: &dyn Fn(Intent) -> Order,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome> {
    let single = Single::of(&Model::read(path)?, &context.cancel);
    let Single { spec, weights, fixed } = single.map_err(|error| error.context(path.display()))?;
    if let Some(sizes) = fixed {
        context.events.text(format!("The formula depends on the open dimensions, so they are fixed: {sizes}."));
    }
    let outcome = run_all(vec![order(Intent::Spec(Box::new(spec)))], backward, settings, context)?;
    let folder = outcome.details.get("dir").and_then(|dir| dir.as_str()).map(|dir| Path::new(dir).join("weights"));
    if let Some(folder) = folder.filter(|_| !weights.is_empty()) {
        weights.iter().try_for_each(|(name, own)| npy::write(&folder.join(format!("{name}.npy")), &own.to_tensor()))?;
        context
            .events
            .text(format!("The model's constants are inputs of the operator; {} has them.", folder.display()));
    }
    Ok(outcome)
}
