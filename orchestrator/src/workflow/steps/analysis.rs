//! From a request to a frozen spec in a folder of its own.

use cannbot_base::{ErrorKind, Result};
use cannbot_export::aclnn::Prototype;
use cannbot_spec::request::defaults_of;
use cannbot_verify::suite::Suite;
use cannbot_verify::{design, run};

use crate::event::Event;
use crate::operator::{Author, Frozen, Operator, Staging};
use crate::report::Understanding;
use crate::team::architect;
use crate::workflow::job::Job;
use crate::workflow::revision;
use crate::workflow::start::needs_model;

pub(super) fn write_spec(job: &mut Job<'_>, role: &str) -> Result<()> {
    if job.draft.as_ref().is_some_and(|draft| draft.spec.is_none()) {
        let request = job.state.brief.request.clone().unwrap_or_default();
        if let Some(draft) = &mut job.draft {
            draft.staging = Some(Staging::claim(&draft.out, &request)?);
        }
        let asked = ask_architect(job, role);
        // After a refusal the same request is a new try. After a spent budget or a fault it goes on.
        let is_refused = match &asked {
            Ok(found) => !found && job.state.budget.reached().is_none(),
            Err(error) => error.kind() == ErrorKind::Input,
        };
        if is_refused {
            discard_staging(job);
        }
        asked?;
        job.check_draft()?;
    }
    let Some(spec) = job.draft.as_ref().and_then(|draft| draft.spec.as_ref()) else { return Ok(()) };
    job.events.emit(Event::Understood(Understanding::new(spec, &job.state.brief)));
    let confirmed = job.context.user.as_ref().map_or(Ok(()), |user| user.confirm(spec));
    confirmed.inspect_err(|_| discard_staging(job))
}

fn discard_staging(job: &mut Job<'_>) {
    job.draft.as_mut().and_then(|draft| draft.staging.take()).into_iter().for_each(Staging::discard);
}

/// Whether a spec came of it.
fn ask_architect(job: &mut Job<'_>, role: &str) -> Result<bool> {
    let architect = job.assignment(role, "spec")?.ok_or_else(|| needs_model("this request needs"))?;
    let reference = job.draft.as_ref().and_then(|draft| draft.reference.clone());
    let consultation = architect::Consultation {
        analyst: job.assignment("analyst", "requirements")?,
        architect,
        request: job.state.brief.request.as_deref().unwrap_or_default(),
        reference: reference.as_deref(),
        user: job.context.user.as_deref(),
    };
    match consultation.design()? {
        Ok(architect::Design { spec, approach }) => {
            let spec = crate::workflow::prototype::fitted(job, spec)?;
            let brief = &mut job.state.brief;
            (brief.defaults, brief.approach, brief.spec_author) = (defaults_of(&spec), approach, Author::Model);
            brief.reference_is_users = reference.is_some();
            job.draft.iter_mut().for_each(|draft| draft.spec = Some(spec.clone()));
            Ok(true)
        }
        Err(stopped) => {
            job.state.note_stop(stopped.with_severity(cannbot_base::Severity::Error));
            Ok(false)
        }
    }
}

pub(super) fn freeze_spec(job: &mut Job<'_>) -> Result<()> {
    if let Some((draft, spec)) = job.draft.as_ref().and_then(|draft| Some((draft, draft.spec.clone()?))) {
        let dir = draft.dir_of(&spec);
        let force = job.may_replace(&dir);
        let mut suite = Suite::default();
        let designed = if job.state.brief.adoption.is_some() { design::listed_cases } else { design::spec_cases };
        suite.extend(run::answerable(&spec, designed(&spec).cases().to_vec())?);
        let compiled = job.compile(&spec)?;
        let (scaffold, _) = revision::project(&spec, &job.chip, &job.toolkit.templates, &job.state)?;
        job.state.kernel_author = match compiled {
            Some(_) => Author::Compiler,
            None if job.state.brief.by_hand => Author::User,
            None => Author::Model,
        };
        job.state.plan = compiled.map(|compiled| compiled.plan);
        let (origin, answers) = job.draft.as_mut().and_then(|draft| draft.origin.take()).unzip();
        let kept = &mut job.state.brief.kept;
        job.state.tuned = std::mem::take(&mut kept.tuned);
        job.state.frozen = Some(Frozen::new(&spec, suite, origin.or(kept.origin.take()), &scaffold));

        let staging = job.draft.as_mut().and_then(|draft| draft.staging.take());
        let operator = Operator::create(&dir, force, spec, &job.state, staging)?;
        operator.remove_files(&[Prototype::FILE.to_owned()])?;
        job.attach(&operator)?;
        answers.into_iter().for_each(|answers| drop(operator.answers.set(answers)));
        (job.operator, job.draft) = (Some(operator), None);
    }
    let Some((operator, frozen)) = job.operator.as_ref().zip(job.state.frozen.as_ref()) else { return Ok(()) };
    operator.write_spec()?;
    // Once it is there, the file is the user's to edit.
    let prototype = job.state.brief.prototype.as_ref().filter(|_| !operator.dir().join(Prototype::FILE).exists());
    prototype.map(|text| operator.write(Prototype::FILE, text)).transpose()?;
    frozen.origin_files().try_for_each(|(file, text)| operator.write(&file, text))?;
    operator.write_cases(&frozen.suite)
}
