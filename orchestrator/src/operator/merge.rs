//! Newly generated files, merged three ways with the edits that were made to the old ones.

use std::collections::BTreeSet;
use std::path::Path;

use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Error, Finding, Location, Result, text};
use cannbot_compiler::Files;
use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::MAX_FILE_BYTES;

const MINE: &str = "<<<<<<< yours";
const DIVIDER: &str = "=======";
const GENERATED: &str = ">>>>>>> generated";
const SHOWN_LINES: usize = 6;

/// What to do where an edit and the generated text change the same lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum OnConflict {
    /// Report it, and change nothing
    #[default]
    Stop,
    /// Keep the edited lines
    Mine,
    /// Take the generated lines
    Generated,
    /// Write both, between git's markers
    Mark,
}

/// What a folder is to hold. Working it out changes nothing.
#[derive(Debug, Default)]
pub(crate) struct Merge {
    /// The files that carry edits, with their new text.
    pub(crate) edited: Files,
    /// The files that are no longer generated, and that nobody has edited.
    pub(crate) outdated: Vec<String>,
    pub(crate) conflicts: Vec<Finding>,
    /// The files that are no text, and that stay as somebody has changed them.
    pub(crate) kept_whole: Vec<String>,
}

impl Merge {
    /// `old` is what was generated last time. Line ends and encodings are no edits.
    pub(crate) fn of(dir: &Path, old: &Files, new: &Files, on_conflict: OnConflict) -> Result<Self> {
        let mut merge = Self::default();
        for file in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let path = dir.join(file);
            if !path.exists() {
                continue;
            }
            let saved = text::read(&path, MAX_FILE_BYTES)?.text;
            let is_untouched = old.get(file).is_some_and(|old| **old == *saved);
            match new.get(file) {
                None if is_untouched => merge.outdated.push(file.clone()),
                Some(new) if !is_untouched => {
                    let old = old.get(file).map_or("", String::as_str);
                    let merged = three_ways(old, &saved, new, on_conflict)?;
                    if matches!(on_conflict, OnConflict::Stop | OnConflict::Mark) {
                        let shown = if on_conflict == OnConflict::Mark { &merged } else { &*saved };
                        merge.conflicts.extend(conflicts_in(file, &merged, shown.len() == merged.len()));
                    }
                    if merged != *new {
                        merge.edited.insert(file.clone(), merged);
                    }
                }
                _ => {}
            }
        }
        Ok(merge)
    }

    pub(crate) fn stops(&self, on_conflict: OnConflict) -> bool {
        on_conflict == OnConflict::Stop && !self.conflicts.is_empty()
    }
}

fn three_ways(old: &str, edited: &str, new: &str, on_conflict: OnConflict) -> Result<String> {
    let failed = |cause: git2::Error| Error::environment(format!("cannot merge: {}", cause.message()));
    // `merge_file` does not start libgit2, and this call does.
    git2::Oid::from_str("0").map_err(failed)?;
    let [old, edited, new] = [old, edited, new].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let mut options = MergeFileOptions::new();
    options.our_label("yours").their_label("generated").favor(match on_conflict {
        OnConflict::Mine => FileFavor::Ours,
        OnConflict::Generated => FileFavor::Theirs,
        OnConflict::Stop | OnConflict::Mark => FileFavor::Normal,
    });
    let merged = git2::merge_file(&old, &edited, &new, Some(&mut options)).map_err(failed)?;
    Ok(String::from_utf8_lossy(merged.content()).into_owned())
}

fn conflicts_in(file: &str, marked: &str, _: bool) -> Vec<Finding> {
    let (mut findings, mut lines) = (Vec::new(), marked.lines().enumerate());
    while let Some((index, _)) = lines.find(|(_, line)| *line == MINE) {
        let mut side = |end: &str| Vec::from_iter(lines.by_ref().map(|(_, line)| line).take_while(|line| *line != end));
        let (mine, generated) = (side(DIVIDER), side(GENERATED));
        let help = "choose with --conflicts mine, generated or mark";
        let finding = Finding::new(&MERGE_CONFLICT, format!("an edit to {file} clashes with the new text"), help)
            .at(Location { file: file.to_owned(), line: index as u32 + 1, column: None });
        findings.push(finding.with_note(excerpt("yours", &mine)).with_note(excerpt("generated", &generated)));
    }
    findings
}

fn excerpt(side: &str, lines: &[&str]) -> String {
    let more = if lines.len() > SHOWN_LINES { "\n..." } else { "" };
    match lines {
        [] => format!("{side}: nothing"),
        _ => format!("{side}:\n{}{more}", text::join(lines.iter().take(SHOWN_LINES), "\n")),
    }
}
