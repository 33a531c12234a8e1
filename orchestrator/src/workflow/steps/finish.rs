//! Performance acceptance, and the review.

use cannbot_base::{Finding, Result, Verdict, phrase};
use cannbot_verify::performance::Performance;
use cannbot_verify::review::Review;

use super::kernel::{after_editing, bench, remember_attempt, workshop};
use super::testing::{roll_back, run_cases};
use crate::operator::{Author, Evidence};
use crate::team::reviewer;
use crate::workflow::job::Job;

/// A tuned kernel must be this much faster to be kept.
const LEAST_GAIN: f64 = 0.01;
/// The perf-tuner's work, for as long as each round gains and the gate still fails.
const ROUNDS: [&str; 3] = ["tune", "tune-2", "tune-3"];

pub(super) fn measure(job: &mut Job<'_>) -> Result<()> {
    assess(job)?;
    remember_attempt(job)
}

fn assess(job: &mut Job<'_>) -> Result<()> {
    let Some(verification) = &job.state.evidence.verification else { return Ok(()) };
    let performance = bench(job)?.measure(verification)?;
    job.state.evidence.performance = Some(performance);
    job.documents(job.operator()?).archive_performance()
}

pub(super) fn tune(job: &mut Job<'_>, role: &str) -> Result<()> {
    for work in ROUNDS {
        let has_gained = tune_once(job, role, work)?;
        let mut findings = job.state.evidence.performance.iter().flat_map(|own| &own.findings);
        if !has_gained || !findings.any(Finding::is_error) {
            break;
        }
        remember_attempt(job)?;
    }
    (job.state.before, job.state.brief.wish) = (None, None);
    Ok(())
}

/// Whether a faster kernel was kept.
fn tune_once(job: &mut Job<'_>, role: &str, work: &str) -> Result<bool> {
    let Some(before) = job.state.before.clone() else { return Ok(false) };
    let has_room = before.evidence.performance.as_ref().is_some_and(|own| !own.findings.is_empty());
    if let Some(tuner) = job.assignment(role, work)?.filter(|_| has_room || job.state.brief.wish.is_some()) {
        let stopped = workshop(job, tuner)?.tune(&before.evidence)?;
        stopped.into_iter().for_each(|finding| job.state.note_stop(finding));
        after_editing(job)?;
    }
    if job.operator()?.sources_hash()? != before.evidence.sources {
        let is_right = judge_again(job)?;
        let total =
            |own: &Option<Performance>| own.iter().flat_map(|own| &own.timings).map(|own| own.duration_us).sum::<f64>();
        let (then, now) = (total(&before.evidence.performance), total(&job.state.evidence.performance));
        if !is_right {
            roll_back(
                job,
                before,
                phrase!("A tuned kernel was rolled back: it failed verification.", "一次调优被回滚：未通过验证。"),
            )?;
        } else if now > then * (1.0 - LEAST_GAIN) {
            let reason = phrase!(
                "A tuned kernel was rolled back: {now:.2} µs against {then:.2} µs.",
                "一次调优被回滚：{now:.2} µs，调优前为 {then:.2} µs。"
            );
            roll_back(job, before, reason)?;
        } else {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes changed sources through the cases and the rules, and times them if they pass.
fn judge_again(job: &mut Job<'_>) -> Result<bool> {
    run_cases(job)?;
    let review = Review::new(job.operator()?.review(&job.chip)?);
    let is_right = job.state.evidence.passes() && review.verdict() != Verdict::Fail;
    if is_right {
        assess(job)?;
    }
    Ok(is_right)
}

pub(super) fn review(job: &mut Job<'_>, role: &str) -> Result<()> {
    review_as(job, role, "review")?;
    if job.operator.is_some()
        && job.state.kernel_author == Author::Model
        && !on_sources(job, &job.state.evidence)?.is_empty()
    {
        remember_attempt(job)?;
    }
    Ok(())
}

/// Gives the developer one turn at what the reviewer found in its sources. A change is verified and reviewed again.
pub(super) fn answer_review(job: &mut Job<'_>, role: &str) -> Result<()> {
    let Some(before) = job.state.before.clone() else { return Ok(()) };
    let remarks = on_sources(job, &before.evidence)?;
    if remarks.is_empty() {
        return Ok(());
    }
    if let Some(developer) = job.assignment("developer", "remarks")? {
        let stopped = workshop(job, developer)?.answer(&remarks)?;
        stopped.into_iter().for_each(|finding| job.state.note_stop(finding));
    }
    if job.operator()?.sources_hash()? != before.evidence.sources {
        let is_in_time =
            |evidence: &Evidence| !evidence.performance.iter().flat_map(|own| &own.findings).any(Finding::is_error);
        if judge_again(job)? && is_in_time(&job.state.evidence) {
            review_as(job, role, "second-review")?;
        } else {
            let reason = phrase!(
                "A change in answer to the review was rolled back: it failed a gate.",
                "针对审查意见的一次修改被回滚：未通过门禁。"
            );
            roll_back(job, before, reason)?;
        }
    }
    job.state.before = None;
    Ok(())
}

/// The reviewer's remarks on the files that a developer can change.
fn on_sources(job: &Job<'_>, evidence: &Evidence) -> Result<Vec<Finding>> {
    let files = job.operator()?.editable_files();
    let is_there = |remark: &&Finding| remark.location.as_ref().is_some_and(|place| files.contains(&place.file));
    Ok(evidence.remarks.iter().filter(is_there).cloned().collect())
}

fn review_as(job: &mut Job<'_>, role: &str, work: &str) -> Result<()> {
    let Some(operator) = &job.operator else { return Ok(()) };
    let evidence = &job.state.evidence;
    let mut checks = operator.review(&job.chip)?;
    let verification = evidence.verification.clone().unwrap_or_default();
    checks.extend(cannbot_verify::evidence::checks(&operator.spec, &verification, evidence.performance.as_ref()));
    let review = Review::new(checks);

    // A failed gate stays failed, so there is nothing for a reviewer to add.
    let reviewer = job.assignment(role, work)?.filter(|_| evidence.passes() && review.verdict() != Verdict::Fail);
    match reviewer.map(|reviewer| reviewer::review(&reviewer, operator, &job.state, &review)).transpose()? {
        Some(Ok(remarks)) => job.state.evidence.remarks = remarks,
        Some(Err(stopped)) => job.state.note_stop(stopped),
        None => {}
    }
    job.state.evidence.review = Some(review);
    Ok(())
}
