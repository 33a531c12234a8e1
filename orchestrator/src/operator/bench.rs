//! Building an operator and running its cases: the same code for the workflow, `cannbot verify` and the agents' tools.

use cannbot_adopt::Binding;
use cannbot_base::profile::CacheState;
use cannbot_base::{Cancel, Chip, Error, Finding, Result, Verdict};
use cannbot_compiler::Files;
use cannbot_device::npu::{Need, Sampling, Slot};
use cannbot_device::sim::{Build, Program, Project, Simulator};
use cannbot_verify::host::Host;
use cannbot_verify::origin::{Agreement, Origin};
use cannbot_verify::performance::{self, Gauge, Performance, Stopwatch};
use cannbot_verify::run::{self, Run, Verification};
use cannbot_verify::suite::{Case, Purpose, Suite};
use cannbot_verify::{design, policy};

use super::{Evidence, Frozen, OnDevice, Operator, State};
use crate::event::{Event, Events};
use crate::rig::Rig;

#[derive(Clone, Copy)]
pub(crate) struct Bench<'a> {
    pub(crate) operator: &'a Operator,
    pub(crate) frozen: &'a Frozen,
    /// Of an adopted kernel: its sources as a person last had them.
    pub(crate) vouched: Option<&'a Files>,
    pub(crate) chip: &'a Chip,
    pub(crate) events: &'a Events,
    pub(crate) cancel: &'a Cancel,
    /// Whether a model may have written the sources, which holds them to the policy.
    pub(crate) distrusts: bool,
    /// Whether a build of the very same sources may be reused.
    pub(crate) caches: bool,
    /// Where what the simulator has passed goes next.
    pub(crate) rig: Option<&'a Rig>,
}

impl<'a> Bench<'a> {
    pub(crate) fn new(
        operator: &'a Operator,
        state: &'a State,
        chip: &'a Chip,
        events: &'a Events,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let frozen = state.frozen.as_ref().ok_or_else(|| Error::input("the spec is not frozen yet"))?;
        // Once a person has edited a model's finished work, it is that person's.
        let is_untouched = !state.progress.is_finished() || operator.sources_hash()? == state.evidence.sources;
        let distrusts = state.has_models_work() && is_untouched;
        let vouched = state.brief.adoption.as_ref().map(|adoption| &adoption.vouched);
        Ok(Self { operator, frozen, vouched, chip, events, cancel, distrusts, caches: true, rig: None })
    }

    /// The program, unless one of the findings is an error.
    pub(crate) fn build(&self) -> Result<(Option<Program>, Vec<Finding>)> {
        let operator = self.operator;
        let mut findings = operator.changes_since(self.frozen, self.distrusts);
        findings.extend(operator.follow_binding()?);
        if self.distrusts && self.vouched.is_none() {
            let read = |files: &[String]| files.iter().map(|file| operator.read(file)).collect::<Result<Vec<_>>>();
            let headers = [vec![operator.tiling_file(), operator.problem_file()], operator.support_headers()?].concat();
            findings.extend(policy::check_sources(&read(&operator.editable_files())?, &read(&headers)?));
        }
        if Verdict::of(&findings) == Verdict::Fail {
            return Ok((None, findings));
        }

        let project = Project::configure(operator.dir(), &[], self.chip)?;
        let cache = Some(operator.dir().join("build/sim"))
            .filter(|cache| self.caches && cannbot_base::fs::create_dir(cache).is_ok());
        let program = match Simulator::new(self.chip.clone())?.build(&project, cache.as_deref())? {
            Build::Ready(program) => program,
            Build::Rejected(errors) => {
                findings.extend(errors.into_iter().map(|error| operator.traced_to_binding(error)));
                return Ok((None, findings));
            }
        };
        findings.extend_from_slice(program.warnings());
        if let Some(vouched) = self.vouched.filter(|_| self.distrusts) {
            findings.extend(operator.check_edits(vouched, &program.imported_symbols()?)?);
        } else if self.distrusts {
            findings.extend(policy::check_program(
                &program.imported_symbols()?,
                program.included_files(),
                &project.root,
            ));
            findings.extend(operator.foreign_includes(self.frozen, program.included_files())?);
        }
        Ok(((Verdict::of(&findings) != Verdict::Fail).then_some(program), findings))
    }

    /// Runs the frozen cases, those in tests/cases.json, and those at the boundaries of the tiling as it now is.
    pub(crate) fn verify(&self, seed: u64) -> Result<Evidence> {
        let (spec, sources) = (&self.operator.spec, self.operator.sources_hash()?);
        let mut suite: Suite = self.frozen.suite.clone();
        // What an adopted kernel supports may have been narrowed since the file was written.
        let is_wanted = |case: &Case| !self.operator.is_adopted() || case.purpose == Purpose::Added;
        suite.extend(self.operator.added_cases()?.into_iter().filter(is_wanted));
        let (program, mut build) = self.build()?;
        let Some(program) = program else {
            return Ok(Evidence {
                sources,
                build,
                verification: Some(Verification::unrun(suite.cases())),
                ..Evidence::default()
            });
        };

        let host = Host { spec, program: &program };
        let agreement = self.frozen.origin.as_ref().map(|origin| self.ask_origin(origin, host, seed)).transpose()?;
        let requested: Vec<Case> = suite.cases().iter().filter(|case| case.is_as_requested()).cloned().collect();
        let mut tilings = Vec::new();
        match host.describe(&requested)? {
            Ok(described) => tilings.extend(requested.into_iter().zip(described)),
            Err(findings) if Verdict::of(&build) != Verdict::Fail => build.extend(findings),
            Err(_) => {}
        }
        let mut further = Suite::default();
        further.extend(self.further_cases(host, seed)?.into_iter().filter(|case| !suite.contains(case)));
        suite.extend(run::answerable(spec, further.cases().to_vec())?);

        let total = suite.cases().len();
        let progress = |done| self.events.emit(Event::Progress { done, total });
        let run = Run { host, seed, cancel: self.cancel, progress: &progress };
        let mut verification = run.cases(suite.cases())?;
        verification.coverage = Some(design::Coverage::of(&host, &verification)?);
        let evidence =
            Evidence { sources, build, verification: Some(verification), agreement, tilings, ..Evidence::default() };
        let device =
            self.rig.filter(|_| evidence.passes()).map(|rig| self.verify_on(rig, &run, suite.cases())).transpose()?;
        Ok(Evidence { device, ..evidence })
    }

    /// Those that depend on the sources: at the tiling's boundaries, or whatever an adopted kernel's binding supports.
    fn further_cases(&self, host: Host<'_>, seed: u64) -> Result<Vec<Case>> {
        if !self.operator.is_adopted() {
            let drawn = if self.distrusts { design::drawn_cases(host.spec, seed) } else { Vec::new() };
            return Ok([design::tiling_cases(&host)?, drawn].concat());
        }
        let Some(binding) = self.operator.binding()?.ok().filter(Binding::states_support) else {
            return Ok(Vec::new());
        };
        let mut cases = design::unlisted_cases(host.spec, seed);
        cases.retain(|case| case.attrs.keys().all(|attr| binding.passes(attr)));
        // If its tiling fails on one of them, all are run, and show which.
        let mut tilings = host.describe(&cases)?.unwrap_or_default().into_iter();
        cases.retain(|_| tilings.next().is_none_or(|tiling| tiling.branch != "unsupported"));
        Ok(cases)
    }

    fn verify_on(&self, rig: &Rig, run: &Run<'_>, cases: &[Case]) -> Result<OnDevice> {
        let found = OnDevice {
            place: rig.survey.place.clone(),
            cann: rig.survey.cann_version().to_owned(),
            ..OnDevice::default()
        };
        match rig.build(self.operator, self.chip)? {
            Err(build) => Ok(OnDevice { build, ..found }),
            Ok(_) if !rig.runs() => Ok(found),
            Ok(deployed) => rig.with_card(&deployed, Need::Run, |slot| {
                Ok(OnDevice { card: Some(slot.card.index), verification: Some(run.cases_on(slot, cases)?), ..found })
            }),
        }
    }

    /// Does some work on a card, if there is one to run on. CANN's errors come in its place if it does not build.
    pub(crate) fn on_card<T>(
        &self,
        need: Need,
        work: impl FnOnce(Slot<'_>) -> Result<T>,
    ) -> Result<Option<Result<T, Vec<Finding>>>> {
        let Some(rig) = self.rig.filter(|rig| rig.runs()) else { return Ok(None) };
        match rig.build(self.operator, self.chip)? {
            Ok(deployed) => rig.with_card(&deployed, need, work).map(|done| Some(Ok(done))),
            Err(errors) => Ok(Some(Err(errors))),
        }
    }

    /// The performance gate: the requested shapes as they were verified, and one that is large.
    pub(crate) fn measure(&self, verification: &Verification) -> Result<Performance> {
        let spec = &self.operator.spec;
        let mut performance = performance::assess(spec, self.chip, verification)?;
        let (Some(program), _) = self.build()? else { return Ok(performance) };
        let watch = Stopwatch::new(Host { spec, program: &program }, self.chip, CacheState::default());
        if !self.operator.is_adopted() {
            performance.add_sweep(watch)?;
        }
        performance.add_workspaces(watch)?;
        performance.add_timeline(watch)?;
        let measure = |slot: Slot<'_>| performance.clone().measured(watch, Gauge { slot, sampling: Sampling::DEFAULT });
        let measured = self.on_card(Need::Profile, measure)?;
        Ok(measured.map_or(performance, |measured| {
            measured.unwrap_or_else(|findings| Performance { findings, ..Performance::default() })
        }))
    }

    fn ask_origin(&self, origin: &Origin, host: Host<'_>, seed: u64) -> Result<Agreement> {
        if let Some(known) = self.operator.answers.get().filter(|_| seed == 0) {
            return origin.judge(host, known, self.cancel);
        }
        let answers = origin.answers(seed)?;
        let answers = if seed == 0 { self.operator.answers.get_or_init(|| answers) } else { &answers };
        origin.judge(host, answers, self.cancel)
    }
}
