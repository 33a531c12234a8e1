//! From an ONNX model to its operators.
//!
//! Each node becomes statements of the spec language, and each group of nodes a spec. So shapes, constants and the
//! reference come from `spec`, kernels from `compiler` and times from `verify`: this crate has no arithmetic of its own
//! but that on weights.

mod analysis;
mod calibration;
mod definition;
pub mod deliver;
mod formula;
mod fusion;
mod gear;
mod ir;
mod lower;
mod memory;
mod model;
mod passes;
mod plan;
mod precision;
mod profile;
mod quantise;
mod reference;
mod run;
mod single;
pub mod summary;
mod switches;
#[cfg(test)]
mod tests;

pub use crate::analysis::{Analysis, Choice, Operator, Options};
pub use crate::calibration::Calibration;
pub use crate::gear::{Gear, Sizing};
pub use crate::lower::operator_types;
pub use crate::model::{Model, Tensors};
pub use crate::precision::Precision;
pub use crate::run::{Phase, Ran, Runner};
pub use crate::single::Single;
pub use crate::switches::Switches;
