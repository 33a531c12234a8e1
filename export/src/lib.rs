//! The glue between an operator and a framework. A route writes its files from the spec, and checks them as far as the
//! machine allows.

mod check;
mod family;
mod route;
mod tool;

pub mod aclnn;

mod onnx;

mod pypto;

mod tensorflow;

mod torch;

mod triton;

use std::path::Path;

use cannbot_base::{Cancel, Chip};
use cannbot_compiler::Templates;
use cannbot_spec::Spec;
use cannbot_verify::suite::Suite;

pub use crate::check::{Check, Checked, Missing};
pub use crate::route::Route;

/// The operator that is exported.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub spec: &'a Spec,
    /// Its folder, with the sources as they now are.
    pub dir: &'a Path,
    /// The frozen cases.
    pub suite: &'a Suite,
    /// The spec of `<name>_grad`, if that operator's folder lies beside this one's.
    pub gradient: Option<&'a Spec>,
    pub chip: &'a Chip,
    pub templates: &'a Templates,
    pub cancel: &'a Cancel,
}
