//! The steps for a kernel that was written elsewhere: finishing its binding, and holding it against the compiler's.

use std::time::Duration;

use cannbot_adopt::Binding;
use cannbot_base::{ErrorKind, Result};
use cannbot_device::sim::Program;
use cannbot_verify::host::Host;
use cannbot_verify::run::{Run, Status, Verification};
use cannbot_verify::suite::{Case, Values};
use cannbot_verify::{design, performance};

use super::kernel::bench;
use crate::operator::{Author, Bench, Comparison, Standing, unsaved};
use crate::report;
use crate::team::binder;
use crate::workflow::job::Job;

const MAX_PROBES: usize = 6;
/// At a shape that it is not meant for, a kernel may well loop for ever.
const PROBE_TIME: Duration = Duration::from_secs(3);

pub(super) fn bind(job: &mut Job<'_>, role: &str) -> Result<()> {
    let mut open = job.operator()?.follow_binding()?;
    vouch(job)?;
    if !open.is_empty() && job.toolkit.team.has(role) {
        // From here on the binding may be the model's, even if the run is killed.
        job.state.kernel_author = Author::Model;
        job.operator()?.save(&job.state)?;
        let stopped = job.assignment(role, "binding")?.map(|architect| binder::finish(&architect, &bench(job)?));
        stopped.transpose()?.into_iter().flatten().for_each(|finding| job.state.note_stop(finding));
        open = job.operator()?.follow_binding()?;
    }
    let mut open = open.into_iter();
    let Some(first) = open.next() else { return Ok(()) };
    job.pause(open.fold(first, |all, other| all.with_note(other.message)))
}

/// Takes the sources as they are for a person's, unless a model has worked on them.
pub(super) fn vouch(job: &mut Job<'_>) -> Result<()> {
    if job.state.kernel_author != Author::Model && job.operator()?.is_adopted() {
        let code = job.operator()?.adopted_code()?;
        job.state.brief.adoption.iter_mut().for_each(|adoption| adoption.vouched = code.clone());
    }
    Ok(())
}

/// Keeps the first results, and later ones for as long as a person has changed nothing but the binding.
pub(super) fn note_arrival(job: &mut Job<'_>) -> Result<()> {
    let Some(adoption) = &job.state.brief.adoption else { return Ok(()) };
    if adoption.arrival.is_none() || (job.state.kernel_author != Author::Model && job.operator()?.patch()?.is_empty()) {
        let arrival = standing(job, job.state.evidence.verification.as_ref())?;
        job.state.brief.adoption.iter_mut().for_each(|adoption| adoption.arrival = Some(arrival.clone()));
    }
    Ok(())
}

fn standing(job: &Job<'_>, verification: Option<&Verification>) -> Result<Standing> {
    let Some(verification) = verification else { return Ok(Standing::default()) };
    let timings = performance::assess(&job.operator()?.spec, &job.chip, verification)?.timings;
    Ok(Standing { cases: verification.counts(), timings })
}

pub(super) fn compare(job: &mut Job<'_>) -> Result<()> {
    let Some(operator) = job.operator.as_ref().filter(|operator| operator.is_adopted()) else { return Ok(()) };
    operator.write_patch()?;
    let compiler = match compilers_standing(job) {
        Err(error) if error.kind() == ErrorKind::Input => Err(error.message().to_owned()),
        standing => Ok(standing?),
    };
    let elsewhere = match operator.binding()? {
        Ok(binding) if job.state.evidence.passes() => probe(job, &binding)?,
        _ => Vec::new(),
    };
    let adopted = standing(job, job.state.evidence.verification.as_ref())?;
    job.state.evidence.comparison = Some(Comparison { adopted, compiler, elsewhere });
    report::adoption::lines(operator, &job.state).iter().for_each(|line| job.events.text(line));
    Ok(())
}

fn run(job: &Job<'_>, program: &Program, cases: &[Case]) -> Result<Verification> {
    let host = Host { spec: &job.operator()?.spec, program };
    Run { host, seed: 0, cancel: &job.context.cancel, progress: &|_| {} }.cases(cases)
}

fn compilers_standing(job: &Job<'_>) -> Result<Standing> {
    let spec = &job.operator()?.spec;
    if spec.reference().is_some() {
        return Err(cannbot_base::Error::input("it cannot read a Python reference"));
    }
    let program = unsaved::build(&unsaved::sources(spec, &job.chip, &job.toolkit.templates)?, &job.chip)?;
    standing(job, Some(&run(job, &program, design::listed_cases(spec).cases())?))
}

/// One shape of each kind, if the kernel is told its sizes and the binding does not say which it supports.
fn probe(job: &Job<'_>, binding: &Binding) -> Result<Vec<(Case, bool)>> {
    let spec = &job.operator()?.spec;
    let is_sized = spec.tensors().map(|tensor| &tensor.name).chain(&spec.dims).any(|name| binding.passes(name));
    if binding.states_support() || !is_sized {
        return Ok(Vec::new());
    }
    let (Some(program), _) = Bench { rig: None, ..bench(job)? }.build()? else { return Ok(Vec::new()) };
    let mut cases: Vec<Case> = Vec::new();
    for case in design::unlisted_cases(spec, 0).into_iter().rev() {
        let is_plain = case.values == Values::Signed && case.attrs.is_empty() && case.shape().elements() > 0;
        if is_plain && cases.len() < MAX_PROBES && cases.iter().all(|known| known.purpose != case.purpose) {
            cases.push(case);
        }
    }
    let cases = cannbot_verify::run::answerable(spec, cases)?;
    let results = run(job, &program.limited_to(PROBE_TIME), &cases)?.results.into_iter();
    Ok(results
        .filter(|own| own.status != Status::Skipped)
        .map(|own| (own.case, own.status == Status::Passed))
        .collect())
}
