//! Newly generated files, merged three ways with the edits that were made to the old ones.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Finding, Location, Result, text};
use cannbot_compiler::Files;

use super::{MAX_FILE_BYTES, diff};

const MINE: &str = "<<<<<<< yours";
const SHOWN_LINES: usize = 6;
/// A file this long that loses half its lines is another program, and pieces of the two would not fit together.
const LEAST_REWRITTEN_LINES: usize = 20;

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

/// Lines of the old text, the side that changes them, and what it has in their place.
type Change = (Range<usize>, usize, String);

/// Lines of the old text that one side changes, or both.
struct Region {
    lines: Range<usize>,
    /// What the edited text has in their place, and what the new one has, where that differs.
    sides: [Option<String>; 2],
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
                    let (merged, conflicts) =
                        three_ways(file, [old.get(file).map_or("", String::as_str), &saved, new], choice(file))?;
                    merge.conflicts.extend(conflicts);
                    merge.edited.extend((merged != *new).then(|| (file.clone(), merged)));
                }
                _ => {}
            }
        }
        Ok(merge)
    }
}

/// The first of the markers that `--conflicts mark` has left in a text.
pub(crate) fn open_conflict(file: &str, text: &str) -> Option<Finding> {
    text.lines().position(|line| line == MINE).map(|index| conflict(file, index, OnConflict::Mark))
}

fn conflict(file: &str, index: usize, on_conflict: OnConflict) -> Finding {
    let help = match on_conflict {
        OnConflict::Mark => "keep one side, and delete the markers",
        _ => "choose with --conflicts mine, generated or mark",
    };
    let place = Location { file: file.to_owned(), line: index as u32 + 1, column: None };
    Finding::new(&MERGE_CONFLICT, format!("an edit to {file} clashes with the new text"), help).at(place)
}

/// git's own merge also takes changes that only touch for a clash. Here the gates judge the result.
fn three_ways(file: &str, [old, edited, new]: [&str; 3], on_conflict: OnConflict) -> Result<(String, Vec<Finding>)> {
    let (lines, mut regions) = (lines_of(old), regions(old, [edited, new])?);
    let clashes = |region: &Region| matches!(&region.sides, [Some(mine), Some(generated)] if mine != generated);
    let lost: usize = diff::hunks(old, new)?.iter().map(|(gone, _)| gone.len()).sum();
    let is_rewritten = lost * 2 > lines.len() && lines.len() >= LEAST_REWRITTEN_LINES && regions.iter().any(clashes);
    if is_rewritten {
        regions = vec![Region { lines: 0..lines.len(), sides: [edited, new].map(|text| Some(text.to_owned())) }];
    }

    let (mut merged, mut conflicts, mut done, mut in_edited) = (String::new(), Vec::new(), 0, 0);
    for region in regions {
        let between = &lines[done..region.lines.start];
        (merged, in_edited) = (ended(merged + &between.concat()), in_edited + between.len());
        match (&region.sides, on_conflict) {
            ([Some(mine), Some(generated)], OnConflict::Stop | OnConflict::Mark) if clashes(&region) => {
                let index = if on_conflict == OnConflict::Mark { merged.lines().count() } else { in_edited };
                let notes = match is_rewritten {
                    true => {
                        vec!["most of the file is new: take the generated one, and make your edit again".to_owned()]
                    }
                    false => vec![excerpt("yours", mine), excerpt("generated", generated)],
                };
                conflicts.push(Finding { notes, ..conflict(file, index, on_conflict) });
                let [mine, generated] = [mine, generated].map(|side| ended(side.clone()));
                merged += &format!("{MINE}\n{mine}=======\n{generated}>>>>>>> generated\n");
            }
            ([_, Some(side)], OnConflict::Generated) | ([Some(side), _] | [_, Some(side)], _) => merged += side,
            ([None, None], _) => {}
        }
        in_edited += region.sides[0].as_ref().map_or(region.lines.len(), |mine| mine.lines().count());
        done = region.lines.end;
    }
    Ok((if done < lines.len() { ended(merged) + &lines[done..].concat() } else { merged }, conflicts))
}

/// Changes that overlap make one region, and so do two insertions at one place.
fn regions(old: &str, sides: [&str; 2]) -> Result<Vec<Region>> {
    let mut changes = Vec::new();
    for (side, text) in sides.into_iter().enumerate() {
        let own = lines_of(text);
        changes.extend(diff::hunks(old, text)?.into_iter().map(|(gone, come)| (gone, side, own[come].concat())));
    }
    changes.sort_by_key(|(gone, ..)| (gone.start, gone.end));
    let mut groups: Vec<(Range<usize>, Vec<_>)> = Vec::new();
    for change in changes {
        match groups.last_mut().filter(|(lines, _)| change.0.start < lines.end || change.0 == *lines) {
            Some((lines, group)) => {
                lines.end = lines.end.max(change.0.end);
                group.push(change);
            }
            None => groups.push((change.0.clone(), vec![change])),
        }
    }
    let old = lines_of(old);
    let region = |(lines, group): (Range<usize>, Vec<Change>)| {
        let text_of = |side: usize| {
            let (mut text, mut done) = (None, lines.start);
            for (gone, _, come) in group.iter().filter(|(_, own, _)| *own == side) {
                (text, done) = (Some(text.unwrap_or(String::new()) + &old[done..gone.start].concat() + come), gone.end);
            }
            Some(text? + &old[done..lines.end].concat())
        };
        Region { sides: [0, 1].map(text_of), lines }
    };
    Ok(groups.into_iter().map(region).collect())
}

fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// An editor may have left the last line without its end.
fn ended(text: String) -> String {
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

fn excerpt(side: &str, text: &str) -> String {
    let more = if text.lines().count() > SHOWN_LINES { "\n..." } else { "" };
    match text {
        "" => format!("{side}: nothing"),
        _ => format!("{side}:\n{}{more}", text::join(text.lines().take(SHOWN_LINES), "\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(texts: [&str; 3], on_conflict: OnConflict) -> String {
        three_ways("f", texts, on_conflict).unwrap().0
    }

    #[test]
    fn changes_to_different_lines_are_all_kept_and_to_one_line_clash() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..300 {
            let owners =
                Vec::from_iter((0..random.usize(1..12)).map(|_| random.choice([0, 0, 0, 1, 1, 2, 2, 3]).unwrap()));
            let text = |marks: [&str; 4]| -> String {
                owners
                    .iter()
                    .enumerate()
                    .map(|(at, &owner): (_, &usize)| format!("line {at}{}\n", marks[owner]))
                    .collect()
            };
            let (old, mine, new) = (text([""; 4]), text(["", " mine", "", " mine"]), text(["", "", " new", " new"]));
            let (both, conflicts) = three_ways("f", [&old, &mine, &new], OnConflict::Stop).unwrap();
            assert_eq!(conflicts.is_empty(), !owners.contains(&3), "{both}");
            assert_eq!(open_conflict("f", &both).is_none(), conflicts.is_empty());
            assert!(conflicts.iter().all(|own| owners[own.location.as_ref().unwrap().line as usize - 1] != 0));
            assert!(!conflicts.is_empty() || both == text(["", " mine", " new", ""]), "{both}");
        }
    }

    #[test]
    fn a_choice_settles_only_what_clashes() {
        let texts = ["a\nb\nc\n", "a\nmine\nb\nC mine\n", "a\nb\nC new\nend\n"];
        assert_eq!(merged(texts, OnConflict::Generated), "a\nmine\nb\nC new\nend\n");
        assert_eq!(merged(["a\nb\n", "a\nmine\nb\n", "A\nnew\nb\n"], OnConflict::Mine), "A\nnew\nmine\nb\n");
        assert_eq!(merged(["a\n", "", "b\n"], OnConflict::Mine), "");
        assert!(merged(["a\nb\n", "a\nmine\nb\n", "a\nnew\nb\n"], OnConflict::Mark).contains(MINE));
    }

    #[test]
    fn a_rewritten_file_is_not_spliced() {
        let lines = |word: &str| {
            String::from_iter((0..40).map(|at| format!("{} {at}\n", if at % 4 == 0 { "same" } else { word })))
        };
        let (old, new) = (lines("old"), lines("new"));
        let edited = old.replace("old 5\n", "mine\n");
        assert_eq!(merged([&old, &edited, &new], OnConflict::Mine), edited);
    }
}
