//! Differences between two texts.

use std::ops::Range;
use std::path::Path;

use cannbot_base::{Error, Result};
use git2::{DiffOptions, Patch};

/// The lines that went and those that came in their place, counted from 0.
pub(super) type Hunk = (Range<usize>, Range<usize>);

pub(super) fn failed(cause: git2::Error) -> Error {
    Error::environment(format!("cannot compare two files: {}", cause.message()))
}

/// As `git diff` writes it. Empty if they are the same.
pub(crate) fn unified(file: &str, before: &[u8], after: &[u8]) -> Result<Vec<u8>> {
    let (path, mut options) = (Some(Path::new(file)), DiffOptions::new());
    let mut patch = Patch::from_buffers(before, path, after, path, Some(options.force_text(true))).map_err(failed)?;
    Ok(patch.to_buf().map_err(failed)?.to_vec())
}

pub(super) fn hunks(before: &str, after: &str) -> Result<Vec<Hunk>> {
    let mut options = DiffOptions::new();
    options.context_lines(0).force_text(true);
    let patch = Patch::from_buffers(before.as_bytes(), None, after.as_bytes(), None, Some(&mut options));
    let patch = patch.map_err(failed)?;
    // git counts from 1, but names the line before an empty range.
    let lines = |start: u32, count: u32| {
        let start = start as usize - usize::from(count > 0);
        start..start + count as usize
    };
    let hunk = |index| {
        let (hunk, _) = patch.hunk(index).map_err(failed)?;
        Ok((lines(hunk.old_start(), hunk.old_lines()), lines(hunk.new_start(), hunk.new_lines())))
    };
    (0..patch.num_hunks()).map(hunk).collect()
}
