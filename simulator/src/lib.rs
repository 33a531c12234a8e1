//! The Ascend core in software: memory, instructions, hazards and timing.
//!
//! A program is compiled against the headers in `include/`, which forward every call to [`run`]'s process. `host` serves
//! the runtime's calls, `launch` runs a kernel's cores, and `core` and `vector` carry out one core's
//! instructions.

mod abi;
mod core;
mod element;
mod hazard;
mod host;
mod launch;
mod memory;
mod program;
mod report;
mod reporter;
mod rewrite;
mod sites;
mod timing;
mod toolchain;
mod trouble;
mod vector;

pub use program::run;
pub use report::{CallStack, Config, Fault, Record};
pub use rewrite::rewrite_launches;
pub use toolchain::{CompilerFamily, compile_flags, headers};
