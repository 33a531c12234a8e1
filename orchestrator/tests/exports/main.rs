//! `cannbot export`, end to end. The tests that need a framework are ignored, and `.ci/exports` runs them.

mod aclnn;

mod devices;
mod edits;

mod onnx;

mod pypto;

#[path = "../devices/stand_ins/mod.rs"]
mod stand_ins;
#[path = "../support/mod.rs"]
mod support;

mod tensorflow;

mod torch;

mod triton;

use support::{Project, Reply};

const ONE_OF_EACH_FAMILY: [&str; 11] =
    ["gelu", "add", "softmax", "layer_norm", "argmax", "cumsum", "gather", "split", "max_pool2d", "linear", "conv2d"];

/// Whether to take ten operators and more through each route, and not a sample.
fn is_thorough() -> bool {
    std::env::var_os("CANNBOT_TEST_EXPORTS").is_some_and(|extent| extent == "all")
}

impl Project {
    /// Runs `cannbot export`, with the Pythons that the caller of the tests has named.
    fn export(&self, args: &[&str]) -> Reply {
        let is_python = |name: &str| name.starts_with("CANNBOT_") && name.ends_with("PYTHON");
        let pythons = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_python));
        Reply::of(self.cannbot().envs(pythons).args(["--json", "export"]).args(args))
    }
}
