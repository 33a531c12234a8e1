//! ONNX files: their messages, and reading and writing them. What a node means is not decided here.

mod budget;
mod constant;
mod external;
mod file;
mod order;
pub mod proto;

pub use prost::Message;

pub use crate::constant::{Constant, MAX_ELEMENTS, checked_dims};
pub use crate::file::{decode, read, write};
