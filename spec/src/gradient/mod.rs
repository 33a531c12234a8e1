//! An operator's gradient as a spec of its own.
//!
//! The formula is lowered again with its calls and names kept. A sweep from the outputs back applies the rules of
//! `functions/gradients.def`, which adds nodes to the same graph, and those are written out as statements.

mod activity;
mod calls;
mod forms;
mod patterns;
mod signature;
mod statements;
mod sums;
mod sweep;
mod tape;
mod text;

use cannbot_base::yaml::Step;
use cannbot_base::{DType, Error, Phrase, Result, Source};

use self::activity::Activity;
use self::tape::Tape;
use crate::Spec;

/// What the gradient's name has after the operator's.
pub const SUFFIX: &str = "_grad";

#[derive(Debug, Clone)]
pub struct Gradient {
    /// It takes the operator's inputs, then `grad_<output>` for each float output. It gives `grad_<input>` for each
    /// input that has a gradient.
    pub spec: Spec,
    pub left_out: Vec<LeftOut>,
}

/// An input that has no gradient.
#[derive(Debug, Clone, PartialEq)]
pub struct LeftOut {
    pub name: String,
    /// A sentence that names it, and says why.
    pub note: Phrase,
}

/// The name of a tensor's gradient.
pub fn name_of(tensor: &str) -> String {
    format!("grad_{tensor}")
}

/// An error points into `forward`, at what has no gradient.
pub fn derive(forward: &Spec) -> Result<Gradient> {
    if forward.reference().is_some() {
        let error = Error::input(format!("the gradient of `{}` cannot be derived from Python", forward.name()))
            .with_help("write the operator with `compute`, or give its gradient a spec of its own");
        return Err(forward.at(&[Step::Key("reference")], error));
    }
    let forward = on_floats(forward);
    let mut tape = Tape::new(&forward)?;
    let activity = Activity::of(&tape);
    let left_out = activity.left_out(&tape)?;
    let seeds = signature::seeds(&mut tape)?;
    let gradients = sweep::gradients(&mut tape, &activity, &seeds)?;
    let file = signature::file(&mut tape, &seeds, &gradients, &left_out)?;
    // Its own text is not the user's, so a limit that it passes is shown at the formula that it came of.
    let spec = Spec::parse(Source::new("spec.yaml", file.to_yaml())).map_err(|error| {
        let message = format!("the gradient of `{}` cannot be a spec: {}", forward.name(), error.message());
        forward.at(&[Step::Key("compute")], Error::input(message))
    })?;
    Ok(Gradient { spec, left_out })
}

/// Where `T` or `U` can be a float or an integer, only the floats have a gradient.
fn on_floats(spec: &Spec) -> Spec {
    let mut spec = spec.clone();
    let lists = [(&mut spec.dtypes, &mut spec.file.dtypes.t), (&mut spec.second_dtypes, &mut spec.file.dtypes.u)];
    for (dtypes, words) in lists {
        if dtypes.iter().any(|dtype| dtype.is_float()) {
            dtypes.retain(|dtype| dtype.is_float());
            words.retain(|word| DType::parse(word).is_some_and(DType::is_float));
        }
    }
    spec
}
