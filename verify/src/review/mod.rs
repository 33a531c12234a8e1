//! A scored review of any Ascend C source, made by reading it.
//!
//! `parse` turns the sources into syntax trees, `walk` follows each kernel through the functions that it calls and
//! records what it asks of the API, and `rules` judge the trees and those traces.

pub mod parse;
mod rules;
mod score;
mod sources;
#[cfg(test)]
mod tests;
mod walk;

use cannbot_base::{Chip, Error, Result, Source};

pub use score::{CATEGORY_POINTS, CategoryScore, Check, Review, Status};
pub use sources::read_sources;

/// Syntax trees are followed by recursion, to a bounded depth that a test thread's stack would not hold.
const STACK_BYTES: usize = 64 << 20;

/// Runs every review rule over the sources: one check a rule, in the order of the categories.
pub fn check_sources(sources: &[Source], chip: &Chip) -> Result<Vec<Check>> {
    check_sources_with(sources, chip, &[])
}

/// As [`check_sources`], with macros defined as by a compiler's `-D NAME` or `-D NAME=VALUE`.
pub fn check_sources_with(sources: &[Source], chip: &Chip, defines: &[String]) -> Result<Vec<Check>> {
    let check = || Ok(rules::check(&parse::Program::parse(sources, chip, defines)?, chip));
    std::thread::scope(|scope| {
        let thread = (std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check))
            .map_err(|cause| Error::environment(format!("cannot start the review: {cause}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
