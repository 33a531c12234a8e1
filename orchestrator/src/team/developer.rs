//! The developer and the perf-tuner: the roles that edit the kernel and its tiling.

use std::fmt::Write;

use cannbot_agents::{Access, Ending, NoArguments, Reply, Tool, ToolError, Tools};
use cannbot_base::{Finding, Result, text};
use cannbot_compiler::Files;
use cannbot_verify::performance;
use cannbot_verify::review::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assignment, file_tools, quoted};
use crate::operator::{Bench, Evidence, Operator, State};

const DISCUSSION: &str = ".cannbot/discussion.json";
const ADOPTED: &str = "A person wrote this kernel, and gets your changes back as a diff: keep them small, and in that \
    person's style. It need only be right for the spec's cases. Its own `main` is not run: binding.yaml launches it, so \
    make a change to the tiling or to the number of blocks in both.\n";
const MAX_OBJECTIONS: usize = 3;
const SHOWN_FINDINGS: usize = 5;
const SHOWN_CASES: usize = 8;

pub(crate) struct Workshop<'a> {
    pub(crate) assignment: Assignment<'a>,
    pub(crate) architect: Option<Assignment<'a>>,
    pub(crate) bench: Bench<'a>,
    pub(crate) state: &'a State,
    /// The compiler's kernel and tiling, or the skeleton where the compiler has none.
    pub(crate) starting_point: Box<dyn Fn() -> Result<Files> + 'a>,
}

/// An objection to the design, and the architect's answer.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Exchange {
    pub(crate) objection: String,
    pub(crate) answer: String,
}

#[derive(Deserialize, JsonSchema)]
struct Objection {
    /// What is wrong with the design, and what you would do instead.
    objection: String,
}

pub(crate) fn discussion(operator: &Operator) -> Vec<Exchange> {
    operator.read(DISCUSSION).ok().and_then(|saved| serde_json::from_str(&saved.text).ok()).unwrap_or_default()
}

// A task holds nothing that the agent's own edits change, so that it is the same task after a resume.
impl Workshop<'_> {
    pub(crate) fn write(&self, skeleton: &Files) -> Result<Option<Finding>> {
        let operator = self.bench.operator;
        let mut task = format!(
            "Write the kernel and the tiling of this operator, starting from the skeleton.\n{}",
            self.background()
        );
        task += &quoted(&operator.problem_file(), &operator.read(&operator.problem_file())?.text);
        task.extend(skeleton.iter().map(|(name, text)| quoted(name, text)));
        self.work(&task)
    }

    pub(crate) fn repair(&self, evidence: &Evidence) -> Result<Option<Finding>> {
        let files = self.bench.operator.editable_files().join(" and ");
        let setbacks = text::join(self.state.setbacks.iter().map(|setback| format!("{}\n", setback.en)), "");
        let from_cases = evidence.verification.iter().flat_map(|own| own.findings(&|_| None));
        let faults = self.faults(
            evidence,
            evidence.build.iter().cloned().chain(from_cases).chain(evidence.device_faults(&|_| None)).collect(),
            false,
        );
        self.work(&format!(
            "This operator fails. Read {files}, find the cause and mend it.\n{}{setbacks}{faults}",
            self.background()
        ))
    }

    pub(crate) fn tune(&self, evidence: &Evidence) -> Result<Option<Finding>> {
        let files = self.bench.operator.editable_files().join(" and ");
        let wish = self.state.brief.wish.as_ref().map(|wish| format!("The user says: {wish}\n")).unwrap_or_default();
        let timings = self.timings(evidence)?;
        self.work(&format!(
            "This operator is right. Read {files}, and make it faster.\n{wish}{}{timings}",
            self.background()
        ))
    }

    pub(crate) fn answer(&self, remarks: &[Finding]) -> Result<Option<Finding>> {
        let files = self.bench.operator.editable_files().join(" and ");
        let remarks: String = remarks.iter().map(|remark| self.render(remark, false)).collect();
        self.work(&format!(
            "This operator passes every case, but the reviewer has found faults that the cases miss. Read {files}, \
             mend those that are real, and leave the rest.\n{}{remarks}",
            self.background()
        ))
    }

    fn background(&self) -> String {
        let (chip, approach) = (self.bench.chip, &self.state.brief.approach);
        let advice = if approach.is_empty() { String::new() } else { format!("The architect's design: {approach}\n") };
        let spec = quoted("spec.yaml", &self.bench.operator.spec.source.text);
        let advice = if self.bench.operator.is_adopted() { advice + ADOPTED } else { advice };
        format!("The chip is {} ({}, {} vector cores).\n{spec}{advice}", chip.name, chip.arch, chip.vector_cores)
    }

    fn work(&self, task: &str) -> Result<Option<Finding>> {
        // A resume does not run a finished objection again, and its answer may not be in the saved budget yet.
        for (index, exchange) in discussion(self.bench.operator).iter().enumerate() {
            if self.adviser(index).is_some_and(|architect| architect.journal.path().exists()) {
                self.consult(index, &exchange.objection)?;
            }
        }
        // A repair is tried on the inputs that showed the fault.
        let run_cases = |_: NoArguments| {
            let evidence = self.bench.verify(self.state.evidence.failing_seed().unwrap_or(0))?;
            let timings = if evidence.passes() { self.timings(&evidence)? + &self.review()? } else { String::new() };
            Ok(Reply::text(self.faults(&evidence, evidence.faults(self.bench.operator), true) + &timings))
        };
        let tools = Tools::new()
            .with_all(file_tools(self.bench.operator, Access::Write)?)
            .with(Tool::new(
                "run_cases",
                "Build, run every case on the simulator, and profile and review if all pass.",
                run_cases,
            ))
            .with(Tool::new("object_to_design", "Put an objection to the architect.", |given: Objection| {
                self.object(given.objection)
            }))
            .with(Tool::new("render", "Start again: write both files afresh from the templates.", |_: NoArguments| {
                if self.bench.operator.is_adopted() {
                    return Err(ToolError::tell("an adopted kernel has no templates"));
                }
                self.bench.operator.write_files(&(self.starting_point)()?)?;
                Ok(Reply::text("The kernel and the tiling are as the templates give them."))
            }))
            .with(Tool::new("finish", "Hand the sources to the gates.", |_: NoArguments| Reply::submit(&())));
        Ok(self.assignment.submission(task, &tools, "finish")?.err())
    }

    fn faults(&self, evidence: &Evidence, mut findings: Vec<Finding>, with_source: bool) -> String {
        let mut report = format!("Cases: {}.\n", evidence.counts_line());
        report
            .extend(crate::report::device::summary(evidence).map(|own| format!("Beyond the simulator, {}.\n", own.en)));
        let mut failures: Vec<_> =
            evidence.verification.iter().flat_map(|own| own.failures()).map(|own| &own.case).collect();
        failures.sort_by_key(|case| case.shape().elements());
        if !failures.is_empty() && evidence.counts().passed > 0 {
            let _ =
                writeln!(report, "The smallest that fail: {}.", text::join(failures.iter().take(SHOWN_CASES), "; "));
        }
        findings.sort_by_key(|finding| !finding.is_error());
        report.extend(findings.iter().take(SHOWN_FINDINGS).map(|finding| self.render(finding, with_source)));
        if findings.len() > SHOWN_FINDINGS {
            let _ = writeln!(report, "{} more findings are not shown.", findings.len() - SHOWN_FINDINGS);
        }
        report
    }

    fn render(&self, finding: &Finding, with_source: bool) -> String {
        let read = |file: &str| Some(self.bench.operator.read(file).ok().filter(|_| with_source)?.text.to_string());
        format!("{}\n", anstream::adapter::strip_str(&finding.render(read)))
    }

    fn timings(&self, evidence: &Evidence) -> Result<String> {
        let Some(verification) = &evidence.verification else { return Ok(String::new()) };
        let assessed = performance::assess(&self.bench.operator.spec, self.bench.chip, verification)?;
        let mut report = String::new();
        for timing in &assessed.timings {
            let pipes = text::join(timing.busy_us.iter().map(|(pipe, time)| format!("{pipe} {time:.1}")), ", ");
            let performance::Timing { duration_us, bound_us, cores, launch_us, .. } = timing;
            let _ = writeln!(
                report,
                "{}: {duration_us:.1} us, bound {bound_us:.1}, {cores} cores; launch {launch_us:.1}, {pipes}",
                timing.label()
            );
        }
        report.extend(assessed.findings.iter().take(1).map(|finding| self.render(finding, false)));
        Ok(report)
    }

    /// What the final review will say, while there is still time to mend it.
    fn review(&self) -> Result<String> {
        let review = Review::new(self.bench.operator.review(self.bench.chip)?);
        let findings = review.findings().into_iter().filter(|finding| finding.severity > cannbot_base::Severity::Note);
        Ok(findings.take(SHOWN_FINDINGS).map(|finding| self.render(&finding, true)).collect())
    }

    fn object(&self, objection: String) -> Result<Reply, ToolError> {
        let operator = self.bench.operator;
        let mut exchanges = discussion(operator);
        if let Some(answered) = exchanges.iter().find(|exchange| exchange.objection == objection) {
            return Ok(Reply::text(&answered.answer));
        } else if exchanges.len() >= MAX_OBJECTIONS {
            return Err(ToolError::tell("the discussion is closed: do what you think best"));
        }
        let answer = self.consult(exchanges.len(), &objection)?;
        exchanges.push(Exchange { objection, answer: answer.clone() });
        operator.write(DISCUSSION, &serde_json::json!(exchanges).to_string())?;
        Ok(Reply::text(answer))
    }

    fn adviser(&self, exchange: usize) -> Option<Assignment<'_>> {
        self.architect.as_ref().map(|architect| architect.follow_up(&exchange.to_string()))
    }

    fn consult(&self, exchange: usize, objection: &str) -> Result<String> {
        let task = format!(
            "{}The developer objects to your design: {objection}\nAnswer in a few sentences, with no tool. The spec is frozen.",
            self.background()
        );
        let ask = |architect: Assignment<'_>| architect.with_agent(&Tools::new(), |agent| agent.run(&task));
        Ok(match self.adviser(exchange).map(ask).transpose()? {
            Some(Ending::Text(answer)) => answer,
            _ => "The architect gave no answer. The spec is frozen; how to meet it is the developer's choice.".into(),
        })
    }
}
