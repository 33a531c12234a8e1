//! What the templates of the kernels' package are given.

use cannbot_base::Chip;
use cannbot_spec::Types;
use serde_json::{Value, json};

use super::Program;
use super::host::{self, Language};
use super::kernels::{self, Kernel};
use super::names::listed;
use super::parameters::{Parameters, Scalar};
use super::partition::dtype_of;

impl Program {
    /// `language` is the host's.
    pub(crate) fn fields(&self, chip: &Chip, language: Language) -> Value {
        let (kernels, parameters): (Vec<_>, Vec<_>) = (0..self.stages.len()).map(|at| kernels::of(self, at)).unzip();
        let plan = json!(host::plan(self, &parameters, language));
        json!({
            "name": self.spec.name(),
            "package": format!("{}_triton", self.spec.name()),
            "soc": chip.name,
            "formula": Vec::from_iter(self.spec.formula()),
            "kernels": Vec::from_iter(kernels.iter().flatten()),
            "needs_functions": kernels.iter().flatten().any(|kernel| uses(&kernel.body, "fn")),
            "needs_math": uses(&plan.to_string(), "math"),
            "needs_numpy": uses(&plan.to_string(), "np"),
            "stages": Vec::from_iter((0..self.stages.len()).map(|at| self.stage(at, &kernels[at], &parameters[at]))),
            "signatures": Vec::from_iter(self.spec.types().into_iter().map(|types| self.signature(types))),
            "plan": plan,
        })
    }

    fn stage(&self, at: usize, kernels: &[Kernel], parameters: &Parameters) -> Value {
        const INDENT: &str = "        ";
        let (stage, tiling) = (&self.stages[at], &self.tilings[at]);
        let served = self.spec.types().into_iter().map(|types| {
            let kernel = kernels.iter().find(|kernel| kernel.types.contains(&types));
            json!({"key": key(types), "name": kernel.map(|kernel| &kernel.name)})
        });
        let tensors = parameters.pointers.iter().map(|(buffer, _)| format!("\"{}\"", self.buffers[buffer]));
        let scalars = parameters.scalars.iter().map(|(scalar, name)| match scalar {
            Scalar::Real(_) => format!("\"{name}\": \"fp32\""),
            _ => format!("\"{name}\": \"i32\""),
        });
        let tiles = tiling.blocks.iter().map(|&block| {
            let constants = tiling.constants(block).into_iter().map(|(name, size)| format!("\"{name}\": {size}"));
            listed("", "{", &Vec::from_iter(constants), "}")
        });
        json!({
            "kernels": Vec::from_iter(served),
            "tensors": listed(INDENT, "tensors=[", &Vec::from_iter(tensors), "]"),
            "scalars": listed(INDENT, "scalars={", &Vec::from_iter(scalars), "}"),
            "tiles": Vec::from_iter(tiles),
            "sweeps": stage.sweep.map(|sweep| if sweep.axis == tiling.columns { "columns" } else { "rows" }),
            "uses_cube": tiling.depth.is_some(),
            "programs": if stage.has_partials() { self.partials } else { 0 },
        })
    }

    fn signature(&self, types: Types) -> Value {
        let dtypes = Vec::from_iter(self.buffers.keys().map(|&buffer| dtype_of(&self.spec, buffer, types)));
        let entries = self.buffers.values().zip(&dtypes).map(|(name, dtype)| format!("\"{name}\": \"{dtype}\""));
        let python = listed("    ", &format!("\"{}\": {{", key(types)), &Vec::from_iter(entries), "}");
        json!({"key": key(types), "dtypes": dtypes, "python": python})
    }
}

/// How the generated tables name a meaning of `T` and `U`.
fn key(Types { t, u }: Types) -> String {
    if t == u { t.to_string() } else { format!("{t}_{u}") }
}

/// Whether some Python takes a name from a module.
fn uses(code: &str, module: &str) -> bool {
    let is_in_word = |at: usize| code[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    code.match_indices(&format!("{module}.")).any(|(at, _)| !is_in_word(at))
}
