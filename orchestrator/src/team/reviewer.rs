//! The reviewer, who reads and adds findings. They are notes on a verdict, and never decide one.

use cannbot_agents::{Access, Reply, Tool, ToolError, Tools};
use cannbot_base::rules::gates::REVIEWER_REMARK;
use cannbot_base::{Finding, Location};
use cannbot_verify::review::Review;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assignment, Delivered, file_tools, quoted};
use crate::operator::{Author, Operator, State};

const MAX_REMARKS: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Remarks {
    /// Empty if there is nothing to report.
    findings: Vec<Remark>,
}

#[derive(Deserialize, JsonSchema)]
struct Remark {
    file: String,
    line: u32,
    /// What is wrong.
    message: String,
    /// What to do about it.
    help: String,
}

pub(crate) fn review(
    reviewer: &Assignment<'_>,
    operator: &Operator,
    state: &State,
    review: &Review,
) -> Delivered<Vec<Finding>> {
    let files = [vec!["spec.yaml".to_owned()], operator.editable_files()].concat();
    let place = |Remark { file, line, message, help }: Remark| {
        let lines =
            operator.read(&file).ok().filter(|_| files.contains(&file)).map_or(0, |source| source.text.lines().count());
        if !(1..=lines).contains(&(line as usize)) {
            return Err(ToolError::tell(format!("{file}:{line} is not a line of {}", files.join(", "))));
        }
        Ok(Finding::new(&REVIEWER_REMARK, one_line(&message), one_line(&help)).at(Location {
            file,
            line,
            column: None,
        }))
    };
    let submit = |given: Remarks| {
        Reply::submit(&given.findings.into_iter().take(MAX_REMARKS).map(place).collect::<Result<Vec<_>, _>>()?)
    };
    let tools = Tools::new().with_all(file_tools(operator, Access::Read)?).with(Tool::new(
        "submit_review",
        "Give your findings, and end.",
        submit,
    ));

    let mut task =
        state.brief.request.as_ref().map(|request| format!("<request>\n{request}\n</request>\n")).unwrap_or_default();
    let shown = if state.kernel_author == Author::Model || operator.is_adopted() { &files[..] } else { &files[..1] };
    for file in shown {
        let source = operator.read(file)?;
        let numbered: String =
            source.text.lines().zip(1..).map(|(line, number)| format!("{number} {line}\n")).collect();
        task += &quoted(file, &numbered);
    }
    if shown.len() < files.len() {
        task += &format!("The compiler wrote {} and {} from this spec.\n", files[1], files[2]);
    }
    task += &format!("Cases: {}. The rule-based review scores {}/100.\n", state.evidence.counts_line(), review.score);
    task.extend(review.findings().iter().map(|finding| format!("Already reported: {}\n", finding.message)));
    reviewer
        .submission(&task, &tools, "submit_review")?
        .map_or_else(|stopped| Ok(Err(stopped)), |submission| submission.parse().map(Ok))
}

/// A remark is printed among the verdicts of the gates, and must not be able to pose as one.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
