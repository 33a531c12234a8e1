//! The architect, finishing the binding of an adopted kernel.

use cannbot_adopt::BINDING;
use cannbot_agents::{Reply, Tool, ToolError, Tools};
use cannbot_base::{Finding, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assignment, quoted};
use crate::operator::Bench;

/// The sources that the binding names come first, and others only as far as this goes.
const MAX_QUOTED_BYTES: usize = 60_000;
const SHOWN_FINDINGS: usize = 5;

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    /// The whole of binding.yaml.
    binding: String,
}

/// Gives the finding that says why it was stopped, if it was. The binding is then as it was.
pub(crate) fn finish(architect: &Assignment<'_>, bench: &Bench<'_>) -> Result<Option<Finding>> {
    let operator = bench.operator;
    let draft = operator.read(BINDING)?.text;
    let mut task = format!(
        "The spec is frozen. Finish the binding of this hand-written kernel: replace each null with what its author \
         would pass for the spec's shapes, mend what is wrong, and call `submit_binding`.\n{}{}",
        quoted("spec.yaml", &operator.spec.source.text),
        quoted(BINDING, &draft)
    );
    let mut files = operator.adopted_sources();
    files.sort_by_key(|file| !file.split_once('/').is_some_and(|(_, name)| draft.contains(name)));
    for file in files {
        let source = operator.read(&file)?.text;
        let room = MAX_QUOTED_BYTES.saturating_sub(task.len());
        task.extend((room > 0).then(|| quoted(&file, &source[..source.floor_char_boundary(room)])));
    }
    let submit = |given: Proposal| {
        operator.write(BINDING, &format!("{}\n", given.binding.trim_end()))?;
        let (program, findings) = bench.build()?;
        if program.is_some() {
            return Reply::submit(&());
        }
        let read = |file: &str| Some(operator.read(file).ok()?.text.to_string());
        let errors = findings.iter().filter(|finding| finding.is_error()).take(SHOWN_FINDINGS);
        let errors: String = errors.map(|finding| finding.render(read) + "\n").collect();
        operator.write(BINDING, &draft)?;
        Err(ToolError::tell(anstream::adapter::strip_str(&errors).to_string()))
    };
    let tools = Tools::new().with(Tool::new("submit_binding", "Build the kernel with this binding.", submit));
    Ok(architect.submission(&task, &tools, "submit_binding")?.err())
}
