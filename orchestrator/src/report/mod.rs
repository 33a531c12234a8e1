//! What a run tells its user: the restatement, the documents and the result.

pub(crate) mod adoption;
mod charts;
pub(crate) mod device;
mod documents;
pub(crate) mod origin;
mod tables;
pub(crate) mod timings;
mod understanding;

use cannbot_base::{Finding, Verdict, phrase};
use cannbot_verify::run::Counts;
use serde::Deserialize;

pub(crate) use self::documents::Documents;
pub(crate) use self::understanding::Understanding;
use crate::event::Outcome;
use crate::operator::{Evidence, Operator, State};
use crate::output::style;

/// The fields of the contract that every verdict on an operator has.
pub(crate) fn judged(
    operator: &Operator,
    soc: &str,
    evidence: &Evidence,
    verdict: Verdict,
    findings: Vec<Finding>,
) -> Outcome {
    let spec = &operator.spec;
    let outcome = Outcome::new(verdict, findings);
    evidence
        .export
        .iter()
        .fold(outcome, |outcome, exported| exported.add_to(outcome, operator))
        .with("op", spec.name())
        .with("dir", operator.dir().to_string_lossy())
        .with("device", if evidence.on_card().is_some() { "npu" } else { "simulator" })
        .with("cann", evidence.device.as_ref().map(|device| &device.cann))
        .with("soc", soc)
        .with("dtypes", &spec.dtypes)
        .with("shapes", spec.cases_or_default().iter().map(|shapes| &shapes[0]).collect::<Vec<_>>())
        .with("cases", evidence.on_card().map_or_else(|| evidence.counts(), |own| own.counts()))
        .with("cases_by_bounds", evidence.verification.as_ref().map(|verification| verification.bounded().0))
        .with("coverage", evidence.verification.as_ref().and_then(|verification| verification.coverage.as_ref()))
        .with("origin", &evidence.agreement)
        .with("tolerance", spec.file.tolerance)
        .with("seed", evidence.verification.as_ref().map(|verification| verification.seed))
}

/// One operator's line among those of several.
pub(crate) fn verdict_line(outcome: &Outcome) -> String {
    format!("{}  {}", style::judged(outcome.verdict, outcome.verdict), outcome.summary.as_deref().unwrap_or_default())
}

/// The verdict on several operators, which is the worst of theirs.
pub(crate) fn combined(outcomes: &[Outcome]) -> Outcome {
    let verdict = outcomes.iter().map(|outcome| outcome.verdict).max().unwrap_or(Verdict::Fail);
    let passed = outcomes.iter().filter(|outcome| outcome.verdict != Verdict::Fail).count();
    let counts = outcomes.iter().filter_map(|outcome| Counts::deserialize(outcome.details.get("cases")?).ok());
    Outcome::new(verdict, outcomes.iter().flat_map(|outcome| outcome.findings.clone()).collect())
        .with("device", outcomes.first().and_then(|outcome| outcome.details.get("device")))
        .with("cases", counts.fold(Counts::default(), |sum, own| sum + own))
        .with("operators", outcomes)
        .with_summary(format!("{passed} of {} operators pass", outcomes.len()))
}

pub(crate) fn outcome(operator: Option<&Operator>, state: &State, verdict: Verdict, findings: Vec<Finding>) -> Outcome {
    let (evidence, language) = (&state.evidence, state.brief.language);
    let Some(operator) = operator else {
        let summary = phrase!("no spec came of the request", "未能从需求得到规格");
        let outcome =
            Outcome::new(verdict, findings).with("cases", Counts::default()).with("usage", state.budget.by_role());
        return outcome.with_summary(summary.get(language));
    };
    let Counts { passed, failed, skipped } = evidence.counts();
    let (name, total, soc) = (operator.spec.name(), passed + failed + skipped, &state.soc);
    let docs = operator.dir().join("docs/WALKTHROUGH.md");
    let docs = docs.display();
    let more = device::summary(evidence)
        .map(|own| language.pick("; ", "；").to_owned() + own.get(language))
        .unwrap_or_default();
    let summary = if operator.is_adopted() && state.pause.is_some() && evidence.sources.is_empty() {
        let binding = operator.dir().join(cannbot_adopt::BINDING);
        let binding = binding.display();
        phrase!("{name} is waiting for you to finish {binding}", "{name} 等待你补全 {binding}")
    } else if state.brief.by_hand && state.pause.is_some() && !operator.is_adopted() {
        phrase!("{name} is waiting for its kernel", "{name} 的 kernel 尚未编写")
    } else {
        phrase!(
            "{name}: {passed} of {total} cases pass on the simulator ({soc}){more}. Start with {docs}",
            "{name}：在仿真器（{soc}）上 {total} 个用例中 {passed} 个通过{more}。请先看 {docs}"
        )
    };
    let of_failing_kernel = evidence.comparison.as_ref().map(|own| &own.adopted.timings[..]);
    let timings = evidence.performance.as_ref().map(|own| &own.timings[..]).or(of_failing_kernel).unwrap_or_default();
    let outcome = judged(operator, soc, evidence, verdict, findings);
    adoption::details(operator, state)
        .into_iter()
        .fold(outcome, |outcome, details| outcome.with("adopted", details))
        .with("timings", timings)
        .with("tuned", &state.tuned)
        .with("score", evidence.review.as_ref().map(|review| review.score))
        .with("kernel_author", state.kernel_author)
        .with("usage", state.budget.by_role())
        .with_summary(summary.get(language))
}
