//! Binds a hand-written kernel to a spec: finds its files, reads from them how it is launched, and writes the source
//! that launches it so.

mod binding;
mod draft;
mod launch;
mod original;

pub use crate::binding::Binding;
pub use crate::draft::draft;
pub use crate::launch::{is_as_generated, launch_file};
pub use crate::original::Original;

/// Where an operator's folder has its copy of the sources.
pub const FOLDER: &str = "adopted";
pub const BINDING: &str = "binding.yaml";

/// The names in C++ text, keywords included.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| c != '_' && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}
