//! Verifying the kernel.

use cannbot_base::{Result, phrase};

use super::adoption;
use super::kernel::bench;
use crate::operator::{Attempt, Author};
use crate::team::tester;
use crate::workflow::job::Job;

pub(super) fn add_cases(job: &mut Job<'_>, role: &str) -> Result<()> {
    let Some(frozen) = job.state.frozen.as_ref().filter(|_| !job.state.tester_has_worked) else { return Ok(()) };
    let Some(tester) = job.assignment(role, "cases")? else { return Ok(()) };
    let operator = job.operator()?;
    match tester::add_cases(&tester, operator, &frozen.suite, job.state.brief.language)? {
        Ok(added) => {
            let mut frozen = frozen.clone();
            frozen.add_cases(added);
            operator.write_cases(&frozen.suite)?;
            job.state.frozen = Some(frozen);
        }
        Err(stopped) => job.state.note_stop(stopped),
    }
    job.state.tester_has_worked = true;
    Ok(())
}

pub(super) fn run_cases(job: &mut Job<'_>) -> Result<()> {
    let (operator, bench) = (job.operator()?, bench(job)?);
    // Fresh inputs alone would let a kernel that fails now and then be handed in until it is lucky.
    let failed_on = job.state.before.as_ref().and_then(|before| before.evidence.failing_seed());
    let evidence = match failed_on.filter(|&seed| seed != 0).map(|seed| bench.verify(seed)).transpose()? {
        Some(again) if !again.passes() => again,
        _ => bench.verify(job.state.kernel_author.seed())?,
    };
    operator.snapshots()?.take(&format!("Verified: {}", evidence.counts_line()))?;
    operator.write_cases(&evidence.suite())?;
    job.state.evidence = evidence;
    adoption::vouch(job)?;
    adoption::note_arrival(job)
}

pub(super) fn keep_best(job: &mut Job<'_>) -> Result<()> {
    let Some((before, frozen)) = job.state.before.take().zip(job.state.frozen.as_ref()) else { return Ok(()) };
    let (then, now) = (before.evidence.standing(&frozen.suite), job.state.evidence.standing(&frozen.suite));
    if now >= then {
        return Ok(());
    }
    let (then, now) = (then.unwrap_or(0), now.unwrap_or(0));
    let reason = phrase!(
        "A repair was rolled back: it passed {now} of the frozen cases, and the kernel before it {then}.",
        "一次修复被回滚：它只通过 {now} 个冻结用例，而修改前通过 {then} 个。"
    );
    roll_back(job, before, reason)
}

pub(super) fn roll_back(job: &mut Job<'_>, before: Attempt, reason: cannbot_base::Phrase) -> Result<()> {
    let operator = job.operator()?;
    operator.snapshots()?.restore(&before.snapshot, &operator.editable_files())?;
    job.events.text(reason.get(job.state.brief.language));
    job.state.setbacks.push(reason);
    (job.state.evidence, job.state.kernel_author) = (before.evidence, before.author);
    Ok(())
}

impl Author {
    /// A model has seen the results on the usual inputs, so its kernel is judged on inputs that nobody has seen.
    pub(crate) fn seed(self) -> u64 {
        if self == Self::Model { fastrand::u64(1..1 << 48) } else { 0 }
    }
}
