//! Where kernels run: the environment probe, the sandboxed simulator process, and machines with an NPU.

mod environment;
pub mod msprof;
pub mod npu;
pub mod python;
pub mod sim;

pub use environment::{Compiler, Environment, Family, Item, withhold_secrets};
pub use npu::{Cann, Npu};
