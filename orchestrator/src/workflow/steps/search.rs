//! Tuning a generated tiling, with no model.

use cannbot_base::{Phrase, Result, phrase};
use cannbot_device::npu::{Need, Sampling};
use cannbot_tuner::{Gain, Search, Tuned};
use cannbot_verify::host::Host;
use cannbot_verify::performance::{self, Gauge, Stopwatch, Timing};
use cannbot_verify::suite::{Case, Purpose, Suite};

use super::kernel::bench;
use crate::event::Event;
use crate::operator::{Aim, Bench};
use crate::workflow::job::Job;

/// A winner costs a build and a run of every case. A run that nobody asked to tune looks only where that may pay.
const LEAST_ROOM: Gain = Gain { share: 0.1, us: 5.0 };
const LEAST_GAIN: Gain = Gain { share: 0.05, us: 1.0 };
const LEAST_GAIN_WHEN_ASKED: Gain = Gain { share: 0.02, us: 0.1 };

pub(super) fn search(job: &mut Job<'_>) -> Result<()> {
    if !job.operator()?.is_tunable() || !job.state.evidence.passes() {
        job.state.brief.aim = None;
        return Ok(());
    }
    let found = match &job.state.brief.aim {
        Some(aim) => tune(job, aim, LEAST_GAIN_WHEN_ASKED, bench(job)?)?,
        // Trials on a card take minutes, so they wait to be asked for.
        None => tune(
            job,
            &Aim { cases: cases_with_room(job)?, ..Aim::default() },
            LEAST_GAIN,
            Bench { rig: None, ..bench(job)? },
        )?,
    };
    let mut tuned = job.state.tuned.clone();
    tuned.retain(|old| !found.iter().any(|new| new.is_for(&old.case)));
    tuned.extend(found.iter().cloned());

    if Tuned::entries(&tuned) == Tuned::entries(&job.state.tuned) || keep_if_verified(job, &tuned)? {
        let is_told = |own: &&Tuned| own.has_gained() || job.state.brief.aim.is_some();
        found.iter().filter(is_told).for_each(|own| job.events.text(describe(own).get(job.state.brief.language)));
        job.state.tuned = tuned;
    }
    job.state.brief.aim = None;
    Ok(())
}

/// The requested cases that are far enough from their bounds, and that no search has seen.
fn cases_with_room(job: &Job<'_>) -> Result<Vec<Case>> {
    // A product's tiling is a search already, and one setting cannot suit both it and the vector stages.
    let spec = &job.operator()?.spec;
    let Some(verification) = job.state.evidence.verification.as_ref().filter(|_| !spec.has_products()) else {
        return Ok(Vec::new());
    };
    let timings = performance::assess(spec, &job.chip, verification)?.timings;
    let with_room = timings.iter().filter(|timing| LEAST_ROOM.is_reached(timing.duration_us, timing.bound_us));
    let mut cases = Suite::default();
    cases.extend(with_room.filter_map(Timing::case).filter(|case| !job.state.tuned.iter().any(|old| old.is_for(case))));
    Ok(cases.cases().to_vec())
}

fn tune(job: &Job<'_>, aim: &Aim, least_gain: Gain, bench: Bench<'_>) -> Result<Vec<Tuned>> {
    if aim.cases.is_empty() {
        return Ok(Vec::new());
    }
    let mut chip = job.chip.clone();
    aim.overrides.iter().try_for_each(|assignment| chip.set(assignment))?;
    let (Some(program), _) = Bench { chip: &chip, ..bench }.build()? else { return Ok(Vec::new()) };
    let threads = cannbot_base::threads();
    let host = Host { spec: &job.operator()?.spec, program: &program };
    let watch = Stopwatch { threads, ..Stopwatch::new(host, &chip, aim.cache) };
    let search = Search { least_gain, available_cores: chip.vector_cores, cancel: &job.context.cancel };
    let each_case = |tune: &dyn Fn(&Case) -> Result<Option<Tuned>>| {
        let mut found: Vec<Tuned> = Vec::new();
        for (done, case) in aim.cases.iter().enumerate() {
            job.events.emit(Event::Progress { done, total: aim.cases.len() });
            if !found.iter().any(|known| known.is_for(case)) {
                found.extend(tune(case)?);
            }
        }
        Ok(found)
    };
    let sampling = Sampling::DEFAULT.with_cache(aim.cache);
    let measured = bench.on_card(Need::Profile, |slot| {
        each_case(&|case| cannbot_tuner::on_card(watch, Gauge { slot, sampling }, case, &search))
    })?;
    measured.map_or_else(
        || each_case(&|case| cannbot_tuner::on_model(watch, case, &search)),
        |found| Ok(found.unwrap_or_default()),
    )
}

fn write_table(job: &Job<'_>, tuned: &[Tuned]) -> Result<()> {
    job.operator()?.write_tuning(tuned, &job.chip, &job.toolkit.templates)
}

/// Runs every case on the new table, and each tuned case itself. If any fails, the old table comes back.
fn keep_if_verified(job: &mut Job<'_>, tuned: &[Tuned]) -> Result<bool> {
    let Some(mut frozen) = job.state.frozen.clone() else { return Ok(false) };
    let winners = tuned.iter().filter(|own| own.has_gained());
    frozen.add_cases(winners.map(|own| Case { purpose: Purpose::Added, ..own.case.clone() }).collect());
    write_table(job, tuned)?;
    let evidence = Bench { frozen: &frozen, ..bench(job)? }.verify(job.state.kernel_author.seed());
    if !evidence.as_ref().is_ok_and(|evidence| evidence.passes()) {
        write_table(job, &job.state.tuned)?;
        let faults = evidence?.faults(job.operator()?);
        let cause = faults.iter().find(|fault| fault.is_error()).map(|fault| &*fault.message).unwrap_or_default();
        let reason = phrase!(
            "The tuner's settings were dropped, since they failed verification: {cause}",
            "调优得到的设置未通过验证，已弃用：{cause}"
        );
        job.events.text(reason.get(job.state.brief.language));
        job.state.setbacks.push(reason);
        return Ok(false);
    }
    let (evidence, operator) = (evidence?, job.operator()?);
    operator.snapshots()?.take(&format!("Tuned, and verified: {}", evidence.counts_line()))?;
    operator.write_cases(&evidence.suite())?;
    (job.state.evidence, job.state.frozen) = (evidence, Some(frozen));
    Ok(true)
}

fn describe(tuned: &Tuned) -> Phrase {
    let Tuned { case, cache, bound_us, winner, source } = tuned;
    let (shapes, source_zh) = (case.shapes_text(), source.phrase().zh);
    let (dtypes, settings, trials) = (case.dtypes(), winner.settings, winner.trials);
    let (before, after) = (winner.automatic_us, winner.duration_us);
    match tuned.has_gained() {
        true => phrase!(
            "{dtypes} {shapes}: {before:.2} → {after:.2} µs with {settings} ({source}, {cache}; bound {bound_us:.2}; trials: {trials})",
            "{dtypes} {shapes}：{before:.2} → {after:.2} µs，设置为 {settings}（{source_zh}耗时，{cache}；下限 {bound_us:.2}；尝试 {trials} 次）"
        ),
        false => phrase!(
            "{dtypes} {shapes}: the automatic tiling stays, at {before:.2} µs ({source}, {cache}; bound {bound_us:.2}; trials: {trials})",
            "{dtypes} {shapes}：保留自动 tiling，{before:.2} µs（{source_zh}耗时，{cache}；下限 {bound_us:.2}；尝试 {trials} 次）"
        ),
    }
}
