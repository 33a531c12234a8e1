//! Telling the user what a revised operator takes over, and asking where an edit clashes with the change.

use std::collections::BTreeSet;

use cannbot_base::{Chip, Result, phrase, text};
use cannbot_spec::Spec;

use super::console::Console;
use crate::operator::{Brief, OnConflict, Operator, State};
use crate::workflow::Revision;

/// Where edits clash, a model's kernel stays as it is, and a person is asked.
pub(super) fn inherit(
    (operator, state): (&Operator, &State),
    target: (&Spec, &Chip),
    brief: Brief,
    console: &Console,
) -> Result<Brief> {
    let mut revision = Revision::of(operator, state, target, OnConflict::Stop)?;
    revision.notices().iter().for_each(|notice| console.say(notice));
    let kept = &mut revision.kept;
    for file in BTreeSet::from_iter(revision.conflicts.iter().filter_map(|own| Some(&own.location.as_ref()?.file))) {
        let question = phrase!(
            "The change touches lines of {file} that were edited. Keep the file as it is? \
             If not, it is generated anew, and /undo brings the edits back.",
            "这次修改涉及 {file} 中被改动过的行。保持该文件不变吗？否则将重新生成，可用 /undo 找回改动。"
        );
        kept.files.remove(file);
        if (kept.by_model && operator.editable_files().contains(file)) || console.agrees(&question, true)? {
            kept.files.insert(file.clone(), operator.read(file)?.text.to_string());
        }
    }
    let files = text::join(kept.files.keys(), ", ");
    if kept.by_model && !files.is_empty() {
        console
            .say(&phrase!("The model's kernel is the starting point: {files}", "以模型编写的 kernel 为起点：{files}"));
    } else if !files.is_empty() {
        console.say(&phrase!("Your edits are kept: {files}", "已保留你的改动：{files}"));
    }
    revision.begin(operator, brief)
}
