//! Workflows: their definitions, the engine, and the steps and gates that take a request to an operator.

mod backward;
mod definition;
mod engine;
mod gates;
mod import;
mod job;
mod start;
mod steps;

pub(crate) use self::backward::start_with_gradient;
pub(crate) use self::definition::{DEFAULT, Workflow};
pub(crate) use self::engine::Progress;
pub(crate) use self::import::import;
pub(crate) use self::job::Toolkit;
pub(crate) use self::start::{Intent, Order, Sequel, resume, start, tune};
