//! Writing, building and mending the kernel.

use cannbot_base::rules::gates::KERNEL_NOT_WRITTEN;
use cannbot_base::{Finding, Result, Verdict};
use cannbot_compiler::Files;

use super::adoption;
use crate::operator::{Adoption, Attempt, Author, Bench, Evidence, FIRST_SNAPSHOT};
use crate::team::Assignment;
use crate::team::developer::Workshop;
use crate::workflow::job::Job;
use crate::workflow::revision;
use crate::workflow::start::needs_model;

pub(super) fn write_project(job: &mut Job<'_>) -> Result<()> {
    let (operator, templates, kept) = (job.operator()?, &job.toolkit.templates, &job.state.brief.kept);
    let (scaffold, kernel) = revision::project(&operator.spec, &job.chip, templates, &job.state)?;
    let generated = Files::from_iter(scaffold.clone().into_iter().chain(kernel));
    // An edited file is never on disk without its edits, and the record follows the files.
    operator.write_files(&generated.clone().into_iter().chain(kept.files.clone()).collect())?;
    if job.state.plan.is_some() {
        operator.write_tuning(&job.state.tuned, &job.chip, templates)?;
    }
    operator.remove_files(&kept.outdated)?;
    operator.record_generated(generated)?;
    if let Some(Adoption { original, first_binding: Some(binding), .. }) = &job.state.brief.adoption {
        operator.copy_in(original, binding)?;
    }
    if kept.by_model {
        job.state.kernel_author = Author::Model;
    } else if operator.editable_files().iter().any(|file| kept.files.contains_key(file)) {
        job.state.kernel_author = Author::User;
    }
    job.state.brief.adoption.iter_mut().for_each(|adoption| adoption.first_binding = None);
    if let Some(frozen) = &mut job.state.frozen {
        // The templates may have changed since a run that was stopped.
        frozen.set_host(&scaffold);
        frozen.add_cases(job.state.brief.kept.cases.clone());
    }
    Ok(())
}

fn starting_point(job: &Job<'_>) -> Result<Files> {
    let (spec, templates) = (&job.operator()?.spec, &job.toolkit.templates);
    match job.state.plan {
        Some(_) => Ok(cannbot_compiler::compile(spec, &job.chip, templates)?.kernel),
        None => cannbot_compiler::skeleton(spec, &job.chip, templates),
    }
}

pub(super) fn write_kernel(job: &mut Job<'_>, role: &str) -> Result<()> {
    if job.state.brief.by_hand {
        return await_kernel(job);
    } else if job.state.kernel_author != Author::Model || job.state.brief.kept.by_model {
        return Ok(());
    }
    let skeleton = starting_point(job)?;
    let developer = job.assignment(role, "kernel")?.ok_or_else(|| needs_model("writing this kernel needs"))?;
    let stopped = workshop(job, developer)?.write(&skeleton)?;
    job.developer_stopped(stopped)
}

fn await_kernel(job: &mut Job<'_>) -> Result<()> {
    let operator = job.operator()?;
    if starting_point(job)?.iter().any(|(file, text)| operator.read(file).is_ok_and(|own| *own.text != **text)) {
        return Ok(());
    }
    let (files, dir) = (operator.editable_files().join(" and "), operator.dir().display());
    let help = format!("write {files}, then `cannbot resume {dir}`");
    job.pause(Finding::new(&KERNEL_NOT_WRITTEN, "the spec is frozen, and the kernel is still the skeleton", help))
}

pub(super) fn build(job: &mut Job<'_>) -> Result<()> {
    let operator = job.operator()?;
    let (_, findings) = bench(job)?.build()?;
    operator.snapshots()?.take(FIRST_SNAPSHOT)?;
    job.state.evidence = Evidence { sources: operator.sources_hash()?, build: findings, ..Evidence::default() };
    if Verdict::of(&job.state.evidence.build) == Verdict::Fail { adoption::note_arrival(job) } else { Ok(()) }
}

pub(super) fn diagnose(job: &mut Job<'_>) -> Result<()> {
    let operator = job.operator()?;
    job.documents(operator).write_debug()?;
    remember_attempt(job)
}

/// Keeps what a model is about to change, so that a change for the worse can be undone.
pub(super) fn remember_attempt(job: &mut Job<'_>) -> Result<()> {
    let snapshot = job.operator()?.snapshots()?.take("Before a change by the model")?;
    job.state.before =
        Some(Attempt { snapshot, author: job.state.kernel_author, evidence: job.state.evidence.clone() });
    Ok(())
}

pub(super) fn repair(job: &mut Job<'_>, role: &str) -> Result<()> {
    let Some(developer) = job.assignment(role, "repair")? else { return Ok(()) };
    let stopped = workshop(job, developer)?.repair(&job.state.evidence)?;
    after_editing(job)?;
    job.developer_stopped(stopped)
}

pub(super) fn after_editing(job: &mut Job<'_>) -> Result<()> {
    if job.operator()?.sources_hash()? != job.state.evidence.sources {
        job.state.kernel_author = Author::Model;
    }
    Ok(())
}

pub(super) fn bench<'a>(job: &'a Job<'_>) -> Result<Bench<'a>> {
    let distrusts = job.state.kernel_author == Author::Model;
    Ok(Bench {
        distrusts,
        rig: job.rig.as_ref(),
        ..Bench::new(job.operator()?, &job.state, &job.chip, &job.events, &job.context.cancel)?
    })
}

pub(super) fn workshop<'a>(job: &'a Job<'_>, assignment: Assignment<'a>) -> Result<Workshop<'a>> {
    let architect = job.assignment("architect", "answer")?;
    let (bench, starting_point) = (Bench { distrusts: true, ..bench(job)? }, Box::new(|| starting_point(job)));
    Ok(Workshop { assignment, architect, bench, state: &job.state, starting_point })
}
