//! What a user takes away: the model with custom nodes, the command that converts it, and the report.

mod atc;
mod model;
mod report;

pub use self::atc::scripts;
pub use self::model::{Custom, check_writable, omissions, rewritten};
pub use self::report::report;
