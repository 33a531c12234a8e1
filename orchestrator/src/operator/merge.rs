//! Newly generated files, merged three ways with the edits that were made to the old ones.

use std::collections::BTreeSet;
use std::path::Path;

use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Finding, Location, Result, text};
use cannbot_compiler::Files;
use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::{MAX_FILE_BYTES, diff};

const MINE: &str = "<<<<<<< yours";
const DIVIDER: &str = "=======";
const GENERATED: &str = ">>>>>>> generated";
const FIRST_LINE: &str = "cannbot: the start of the file\n";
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
    pub(crate) fn of(dir: &Path, old: &Files, new: &Files, choice: impl Fn(&String) -> OnConflict) -> Result<Self> {
        let mut merge = Self::default();
        for file in BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter(|file| dir.join(file).exists())
        {
            let saved = text::read(&dir.join(file), MAX_FILE_BYTES)?.text;
            let is_untouched = old.get(file).is_some_and(|old| **old == *saved);
            match new.get(file) {
                None if is_untouched => merge.outdated.push(file.clone()),
                Some(new) if !is_untouched => {
                    let (old, on_conflict) = (old.get(file).map_or("", String::as_str), choice(file));
                    let (merged, is_clean) = three_ways(old, &saved, new, on_conflict)?;
                    if !is_clean {
                        merge.conflicts.extend(conflicts_in(
                            file,
                            &merged,
                            (on_conflict == OnConflict::Stop).then_some(&saved),
                        ));
                    }
                    merge.edited.extend((merged != *new).then(|| (file.clone(), merged)));
                }
                _ => {}
            }
        }
        Ok(merge)
    }
}

/// The merged text, and whether it is free of markers.
fn three_ways(old: &str, edited: &str, new: &str, on_conflict: OnConflict) -> Result<(String, bool)> {
    if let Some(merged) = side_by_side(old, edited, new)? {
        return Ok((merged, true));
    }
    // git2 aborts on an empty result, so all three get a first line.
    let texts = [old, edited, new].map(|text| format!("{FIRST_LINE}{text}"));
    let [old, edited, new] = texts.each_ref().map(|text| {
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
    let merged = git2::merge_file(&old, &edited, &new, Some(&mut options)).map_err(diff::failed)?;
    Ok((String::from_utf8_lossy(merged.content()).replacen(FIRST_LINE, "", 1), merged.is_automergeable()))
}

/// Both sides' changes, if no line has two. git also refuses changes that only touch, but the gates judge the result.
fn side_by_side(old: &str, edited: &str, new: &str) -> Result<Option<String>> {
    let lines = |text| Vec::from_iter(str::split_inclusive(text, '\n'));
    let mut changes = Vec::new();
    for side in [edited, new] {
        let own = lines(side);
        changes.extend(diff::hunks(old, side)?.into_iter().map(|(gone, come)| (gone, own[come].concat())));
    }
    changes.sort_by_key(|(gone, _)| (gone.start, gone.end));
    changes.dedup();
    if changes.array_windows().any(|[(first, _), (next, _)]| first.end > next.start || first == next) {
        return Ok(None);
    }
    let (old, mut merged, mut done) = (lines(old), String::new(), 0);
    for (gone, come) in changes {
        merged += &old[done..gone.start].concat();
        if !merged.is_empty() && !merged.ends_with('\n') {
            merged.push('\n');
        }
        (merged, done) = (merged + &come, gone.end);
    }
    Ok(Some(merged + &old[done..].concat()))
}

/// Their lines are those of the `saved` text, if that is what stays in the folder.
fn conflicts_in(file: &str, marked: &str, saved: Option<&str>) -> Vec<Finding> {
    let (mut findings, mut lines) = (Vec::new(), marked.lines().enumerate());
    while let Some((index, _)) = lines.find(|(_, line)| *line == MINE) {
        let mut side = |end: &str| Vec::from_iter(lines.by_ref().map(|(_, line)| line).take_while(|line| *line != end));
        let (mine, generated) = (side(DIVIDER), side(GENERATED));
        let in_saved = saved
            .into_iter()
            .flat_map(|saved| saved.lines().enumerate())
            .filter(|(_, line)| mine.first() == Some(line));
        let index = in_saved.map(|(at, _)| at).min_by_key(|at| at.abs_diff(index)).unwrap_or(index);
        let help = if saved.is_some() {
            "choose with --conflicts mine, generated or mark"
        } else {
            "keep one side, and delete the markers"
        };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_to_different_lines_are_all_kept_and_to_one_line_clash() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..300 {
            let owners =
                Vec::from_iter((0..random.usize(1..12)).map(|_| random.choice([0, 0, 0, 1, 1, 2, 2, 3]).unwrap()));
            let text = |side: u8, mark: &str| -> String {
                let line =
                    |(at, owner): (usize, &u8)| format!("line {at}{}\n", if owner & side != 0 { mark } else { "" });
                owners.iter().enumerate().map(line).collect()
            };
            let (old, mine, new) = (text(0, ""), text(1, " mine"), text(2, " new"));
            let (merged, is_clean) = three_ways(&old, &mine, &new, OnConflict::Stop).unwrap();
            assert_eq!(is_clean, !owners.contains(&3), "{merged}");
            assert_eq!(conflicts_in("f", &merged, Some(&mine)).is_empty(), is_clean);
            if is_clean {
                let both =
                    |(at, owner): (usize, &u8)| format!("line {at}{}\n", ["", " mine", " new"][usize::from(*owner)]);
                assert_eq!(merged, owners.iter().enumerate().map(both).collect::<String>());
            }
        }
    }

    #[test]
    fn a_file_may_end_up_empty() {
        assert_eq!(three_ways("a\n", "", "b\n", OnConflict::Mine).unwrap(), (String::new(), true));
    }

    #[test]
    fn two_insertions_at_one_place_clash() {
        assert!(!three_ways("a\nb\n", "a\nmine\nb\n", "a\nnew\nb\n", OnConflict::Stop).unwrap().1);
        assert_eq!(three_ways("a\nb\n", "a\nmine\nb\n", "a\nB\n", OnConflict::Stop).unwrap().0, "a\nmine\nB\n");
    }
}
