//! One run of a workflow on one operator.

use std::path::{Path, PathBuf};

use cannbot_agents::{Journal, Roles};
use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Error, Finding, Result, Severity};
use cannbot_compiler::{Compiled, Templates};
use cannbot_device::Environment;
use cannbot_spec::Spec;
use cannbot_verify::origin::{Answers, Origin};

use super::definition::{Stage, Workflow};
use super::engine::{self, Judgement, Progress, StageRecord, Worker};
use super::start::needs_model;
use super::steps::Step;
use crate::commands::Context;
use crate::event::{Event, Events, Outcome};
use crate::operator::{Listed, Operator, Staging, State};
use crate::report::{self, Documents};
use crate::rig::{DeviceChoice, Rig};
use crate::settings::Settings;
use crate::team::{Assignment, Team};

/// What a run works with: the built-in data, and whatever the user's `.cannbot/` puts in its place.
pub(crate) struct Toolkit {
    pub(super) workflow: Workflow,
    pub(super) templates: Templates,
    pub(super) team: Team,
    pub(super) device: DeviceChoice,
}

impl Toolkit {
    pub(crate) fn load(workflow: &str, overrides: &Overrides, settings: &Settings) -> Result<Self> {
        crate::customs::check(overrides)?;
        let roles = Roles::load(overrides)?;
        Ok(Self {
            workflow: Workflow::load(workflow, overrides, &roles)?,
            templates: Templates::load(overrides)?,
            team: Team::new(roles, overrides, settings)?,
            device: settings.device.clone(),
        })
    }
}

/// A run until its spec is frozen. Its folder does not exist yet, so a refusal leaves none half made.
pub(super) struct Draft {
    pub(super) spec: Option<Spec>,
    /// The code that the spec was imported from, with the answers that it gave then.
    pub(super) origin: Option<(Origin, Answers)>,
    pub(super) reference: Option<String>,
    pub(super) out: PathBuf,
    /// The folder of a revision, which may have any name.
    pub(super) dir: Option<PathBuf>,
    pub(super) force: bool,
    /// Holds the journals, once a model works on the spec.
    pub(super) staging: Option<Staging>,
}

impl Draft {
    pub(super) fn dir_of(&self, spec: &Spec) -> PathBuf {
        self.dir.clone().unwrap_or_else(|| self.out.join(spec.name()))
    }
}

pub(super) struct Job<'a> {
    pub(super) context: &'a Context,
    /// The context's events, copied to the run's log.
    pub(super) events: Events,
    pub(super) toolkit: Toolkit,
    pub(super) chip: Chip,
    pub(super) state: State,
    pub(super) draft: Option<Draft>,
    pub(super) operator: Option<Operator>,
    pub(super) rig: Option<Rig>,
    /// Whether a spec that has no gradient is refused.
    pub(super) needs_gradient: bool,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        context: &'a Context,
        toolkit: Toolkit,
        chip: Chip,
        state: State,
        draft: Option<Draft>,
        operator: Option<Operator>,
        rig: Option<Rig>,
    ) -> Self {
        state.budget.set_limits(toolkit.team.limits);
        Self {
            context,
            events: context.events.logged(),
            toolkit,
            chip,
            state,
            draft,
            operator,
            rig,
            needs_gradient: false,
        }
    }

    pub(super) fn run(mut self) -> Result<Outcome> {
        if let Some(operator) = &self.operator {
            self.attach(operator)?;
        }
        cannbot_base::fs::sweep_scratch();
        self.state.pause = None;
        let workflow = self.toolkit.workflow.clone();
        let ended = engine::run(&workflow, &mut self);
        // What the models have cost is kept even when a step fails.
        let saved = self.save();
        if self.state.pause.is_none() {
            ended?;
        }
        saved?;

        let findings = self.state.findings(self.operator.as_ref());
        let verdict = self.state.verdict(self.operator.as_ref(), &findings)?;
        if let Some(operator) = &self.operator {
            self.documents(operator).write_all(verdict, &findings)?;
            operator.snapshots()?.take(&format!("The run ended: {verdict}"))?;
        }
        self.events.findings(self.operator.as_ref().map_or(".".as_ref(), Operator::dir), &findings);
        let outcome = report::outcome(self.operator.as_ref(), &self.state, verdict, findings);
        self.events.log(&outcome);
        Ok(outcome)
    }

    pub(super) fn probe_environment(&mut self) {
        let of_rig = |rig: &Rig| Environment::with(Some(&rig.survey));
        self.state.environment = Some(self.rig.as_ref().map_or_else(Environment::probe, of_rig));
    }

    pub(super) fn attach(&self, operator: &Operator) -> Result<()> {
        operator.attach(&self.events)?;
        operator.remember_device(&self.toolkit.device)
    }

    /// Whether a folder that exists may be replaced: on the user's word, or by the line of a batch that made it.
    pub(super) fn may_replace(&self, dir: &Path) -> bool {
        let is_own = |now: &Listed| {
            Operator::listed_in(dir).is_some_and(|then| (&then.list, &then.line) == (&now.list, &now.line))
                && Operator::is_as_made(dir)
        };
        self.draft.as_ref().is_some_and(|draft| draft.force) || self.state.brief.listed.as_ref().is_some_and(is_own)
    }

    /// Refuses at once what would be refused later.
    pub(super) fn check_draft(&self) -> Result<()> {
        let Some(draft @ Draft { spec: Some(spec), .. }) = &self.draft else { return Ok(()) };
        super::export::check_route(self, spec, self.compile(spec)?)?;
        self.needs_gradient.then(|| cannbot_spec::gradient::derive(spec)).transpose()?;
        cannbot_compiler::scaffold(spec, &self.chip, &self.toolkit.templates)?;
        let dir = draft.dir_of(spec);
        Operator::check_vacant(&dir, self.may_replace(&dir))
    }

    /// `None` if the developer is to write the kernel.
    pub(super) fn compile(&self, spec: &Spec) -> Result<Option<Compiled>> {
        let has_developer = self.toolkit.team.has("developer");
        if self.state.brief.by_hand {
            return Ok(None);
        } else if spec.reference().is_some() && !has_developer {
            let error = needs_model("the compiler cannot read a Python reference, so this kernel needs");
            return Err(error.with_help("pass --model, or set CANNBOT_MODEL; or write it yourself, from --skeleton"));
        } else if spec.reference().is_some() || self.state.brief.freeform {
            return Ok(None);
        }
        match cannbot_compiler::compile(spec, &self.chip, &self.toolkit.templates) {
            Err(_) if has_developer => Ok(None),
            compiled => compiled.map(Some),
        }
    }

    pub(super) fn operator(&self) -> Result<&Operator> {
        self.operator
            .as_ref()
            .ok_or_else(|| Error::input("the workflow has a step that needs an operator before `freeze_spec`"))
    }

    pub(super) fn documents<'b>(&'b self, operator: &'b Operator) -> Documents<'b> {
        Documents {
            operator,
            state: &self.state,
            chip: &self.chip,
            templates: &self.toolkit.templates,
            workflow: &self.toolkit.workflow,
        }
    }

    /// Where the journals of this run's agents are kept.
    pub(super) fn journals(&self) -> Result<PathBuf> {
        let staged = self.draft.as_ref().and_then(|draft| draft.staging.as_ref());
        staged.map_or_else(|| self.operator().map(Operator::journals), |staging| Ok(staging.journals()))
    }

    /// Notes why the developer was stopped. A spent budget ends the run inside the step, so that it can go on there.
    pub(super) fn developer_stopped(&mut self, stopped: Option<Finding>) -> Result<()> {
        let Some(stopped) = stopped else { return Ok(()) };
        if self.state.budget.reached().is_none() {
            self.state.note_stop(stopped);
            return Ok(());
        }
        self.pause(stopped.with_severity(Severity::Error))
    }

    /// Ends the run inside the present step, which a resume starts again.
    pub(super) fn pause(&mut self, reason: Finding) -> Result<()> {
        self.state.pause = Some(reason);
        Err(Error::interrupted())
    }

    /// A piece of work for a role's model, if it has one. Its name is the same after a resume, and so is its journal.
    pub(super) fn assignment<'b>(&'b self, role: &'b str, work: &str) -> Result<Option<Assignment<'b>>> {
        if !self.toolkit.team.has(role) {
            return Ok(None);
        }
        let journal =
            Journal::at(self.journals()?.join(format!("{:02}-{work}.jsonl", self.state.progress.history.len())));
        let (team, budget, cancel) = (&self.toolkit.team, &self.state.budget, &self.context.cancel);
        Ok(Some(Assignment { team, role, journal, budget, cancel, events: &self.events }))
    }
}

impl Worker for Job<'_> {
    fn progress(&mut self) -> &mut Progress {
        &mut self.state.progress
    }

    fn starting(&mut self, stage: &Stage) {
        self.events.emit(Event::StageStarted {
            stage: stage.id.clone(),
            title: stage.title.get(self.state.brief.language).to_owned(),
            role: stage.role.clone(),
            attempt: self.state.progress.visits(&stage.id) + 1,
        });
    }

    fn step(&mut self, stage: &Stage, step: Step) -> Result<()> {
        self.context.cancel.check()?;
        tracing::debug!(stage = stage.id, ?step, "starting a step");
        step.run(self, &stage.role)
    }

    fn judge(&mut self, stage: &Stage) -> Result<Judgement> {
        stage.gate.judge(self)
    }

    fn finished(&mut self, record: &StageRecord) {
        let (language, workflow) = (self.state.brief.language, &self.toolkit.workflow);
        self.events.emit(Event::StageFinished {
            stage: record.stage.clone(),
            title: record.title.get(language).to_owned(),
            number: workflow.index(&record.stage).map_or(0, |index| index + 1),
            of: workflow.stages.len(),
            verdict: record.verdict,
            summary: record.summary.get(language).to_owned(),
            seconds: (record.seconds * 1e3).round() / 1e3,
        });
    }

    fn save(&mut self) -> Result<()> {
        self.operator.as_ref().map_or(Ok(()), |operator| operator.save(&self.state))
    }
}
