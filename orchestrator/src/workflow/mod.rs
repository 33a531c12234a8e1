//! Workflows: their definitions, the engine, and the steps and gates that take a request to an operator.

mod adopt;
mod backward;
mod definition;
mod engine;
mod export;
mod gates;
mod import;
mod job;
mod onnx;
mod prototype;
mod revision;
mod start;
mod steps;
mod update;

pub(crate) use self::adopt::{Foundling, WORKFLOW as ADOPTING, adopt};
pub(crate) use self::backward::start_with_gradient;
pub(crate) use self::definition::{DEFAULT, Workflow};
pub(crate) use self::engine::Progress;
pub(crate) use self::export::Exported;
pub(crate) use self::import::import;
pub(crate) use self::job::Toolkit;
pub(crate) use self::onnx::from_onnx;
pub(crate) use self::prototype::{Meaning, REGISTRY, from_prototype};
pub(crate) use self::revision::Revision;
pub(crate) use self::start::{Intent, Order, Sequel, resume, start, tune};
pub(crate) use self::update::{Update, update, update_with_gradient};
