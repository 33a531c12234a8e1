//! `cannbot graph`: finds, builds and runs the operators of an ONNX model.

mod flags;
mod folder;
mod operators;
mod show;
mod steps;

use std::path::{Path, PathBuf};

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Finding, Result, Verdict, fs, npy};
use cannbot_compiler::Templates;
use cannbot_device::msprof::Capture;
use cannbot_device::sim::Program;
use cannbot_graph::summary::Summary;
use cannbot_graph::{Analysis, Calibration, Model, Operator, Options, Phase, Ran, Runner, Switches, Tensors, deliver};
use serde_json::{Value, json};

pub(crate) use self::flags::Args;
use self::folder::Folder;
use self::operators::Built;
use self::steps::Steps;
use super::Context;
use crate::event::Outcome;
use crate::operator::{Bench, unsaved};
use crate::output::style;
use crate::stored;

/// The format of `graph.json`.
const FORMAT: u32 = 1;

/// One use of the command.
struct Job<'a> {
    args: &'a Args,
    model: &'a Model,
    chip: &'a Chip,
    templates: &'a Templates,
    dir: PathBuf,
    steps: Steps<'a>,
    findings: Vec<Finding>,
    built: Vec<Built>,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (making, templates) = (args.making(None), Templates::load(&Overrides::in_project(Path::new(".")))?);
    let settings = making.settings()?;
    let (chip, model) = (making.soc.or_default(&settings)?, Model::read(&args.model_file)?);
    let (inputs, destinations) = (args.inputs(&model)?, args.destinations(&model)?);
    let gears = args.sizing(&model)?.gears(&model, inputs.as_ref())?;
    gears.iter().filter_map(show::assumption).for_each(|line| context.events.text(line));
    let dir = making.out(&settings).join(format!("{}_graph", model.name));
    Folder::check(&dir, &args.model_file, args.force)?;
    let due = [args.int8.is_some(), true, !args.no_build, inputs.is_some()];
    let steps = Steps::new(context, due.into_iter().filter(|is_due| *is_due).count());
    let mut job = Job {
        args,
        model: &model,
        chip: &chip,
        templates: &templates,
        dir: dir.clone(),
        steps,
        findings: Vec::new(),
        built: Vec::new(),
    };

    let options = Options {
        chip: &chip,
        switches: args.switches.as_deref().map(Switches::read).transpose()?.unwrap_or_default(),
        precision: args.precision(&model)?,
        profile: args.profile.as_deref().map(Capture::read).transpose()?,
        calibration: args.int8.as_deref().map(|samples| job.calibrate(samples)).transpose()?,
        templates: (!args.no_build || inputs.is_some()).then_some(&templates),
    };
    job.steps.start("analysis", "Analysis");
    let analysis = Analysis::new(&model, gears, inputs.as_ref(), &options, &context.cancel)?;
    inputs.iter().try_for_each(|_| analysis.check_runnable())?;
    (!args.no_build).then(|| deliver::check_writable(&analysis)).transpose()?;
    let (chosen, summary) = (analysis.chosen(args.choice()), analysis.summary(&[], None));
    job.findings = analysis.findings();
    job.steps.finish(&job.findings, show::totals(&summary.totals));
    context.events.text(show::analysis(&summary, &chosen));

    let folder = Folder::claim(&dir, args.conflicts)?;
    if args.no_build && folder.is_built() {
        context.events.text("The written model, its scripts and its specs stay as an earlier run left them.");
    } else {
        job.findings.extend(folder.write_specs(chosen.iter().map(|&at| &analysis.operators[at].spec))?);
    }
    if !args.no_build && Verdict::of(&job.findings) != Verdict::Fail {
        job.build(&analysis, &chosen, &folder)?;
    }
    let ran = inputs.map(|inputs| job.simulate(&analysis, &inputs, &destinations)).transpose()?;
    let is_as_analysed = ran.is_none() && job.built.is_empty();
    let summary = if is_as_analysed { summary } else { analysis.summary(&job.places(), ran.as_ref()) };
    job.report(&summary)
}

impl Job<'_> {
    /// Of the operators that were built, among the analysis's.
    fn places(&self) -> Vec<usize> {
        self.built.iter().map(|own| own.custom.operator).collect()
    }

    fn calibrate(&mut self, samples: &Path) -> Result<Calibration> {
        self.steps.start("calibration", "Calibration");
        let progress = |done, total| self.steps.progress(done, total);
        let calibration = Calibration::read(self.model, samples, &self.steps.context.cancel, &progress)?;
        self.steps.finish(&[], format!("{} sample(s)", calibration.samples));
        Ok(calibration)
    }

    /// The model is written only with the scripts that suit it.
    fn build(&mut self, analysis: &Analysis<'_>, chosen: &[usize], folder: &Folder<'_>) -> Result<()> {
        self.steps.start("operators", "Operators");
        let (context, file, mut findings) = (self.steps.context, format!("{}.onnx", self.model.name), Vec::new());
        self.built = operators::build(analysis, chosen, self.args, folder, self.chip, &mut findings, context)?;
        findings.extend(deliver::omissions(analysis, &self.places()));
        let written = deliver::rewritten(analysis, &Vec::from_iter(self.built.iter().map(|own| own.custom.clone())));
        let folders = Vec::from_iter(self.built.iter().map(|own| Folder::operator(own.operator.spec.name())));
        let conflicts = folder.write_scripts(deliver::scripts(analysis, &written, &folders, self.templates)?)?;
        let summary = match conflicts.is_empty() {
            true => cannbot_onnx::write(&self.dir.join(&file), written)
                .map(|()| format!("{} of {} stand in {file}", self.built.len(), chosen.len()))?,
            false => format!("{file} is not written"),
        };
        findings.extend(conflicts);
        self.steps.finish(&findings, summary);
        if !self.built.is_empty() && self.chip.name.contains("910_93") {
            context.events.text("The vendor supports ONNX plugins on Atlas A2, and not on A3.");
        }
        self.findings.extend(findings);
        Ok(())
    }

    fn simulate(
        &mut self,
        analysis: &Analysis<'_>,
        inputs: &Tensors,
        destinations: &[(String, PathBuf)],
    ) -> Result<Ran> {
        self.steps.start("simulation", "Simulation");
        let Context { events, cancel, .. } = self.steps.context;
        let progress = |phase, done, total| {
            let what = match phase {
                Phase::Reference => "nodes of the reference",
                Phase::Kernels => "kernels to compile",
                Phase::Simulation => "launches",
            };
            if done == 0 {
                events.text(style::dim(format!("      {total} {what}")));
            }
            self.steps.progress(done, total);
        };
        let build = |operator: &Operator| self.program(operator);
        let ran = Runner { analysis, build: &build, least_cosine: self.args.min_cosine, cancel, progress: &progress }
            .run(inputs)?;
        for (name, path) in destinations {
            ran.outputs.get(name).into_iter().try_for_each(|tensor| npy::write(path, &tensor.to_tensor()))?;
        }
        self.steps.finish(&ran.findings, show::run(&analysis.summary(&[], Some(&ran))));
        self.findings.extend(ran.findings.clone());
        Ok(ran)
    }

    /// From the operator's folder, with any edits, if it has one.
    fn program(&self, wanted: &Operator) -> Result<Program> {
        let built = self.built.iter().find(|own| own.operator.spec.name() == wanted.spec.name());
        let Some(Built { operator, state, .. }) = built else {
            return unsaved::build(&unsaved::sources(&wanted.spec, self.chip, self.templates)?, self.chip);
        };
        let Context { events, cancel, .. } = self.steps.context;
        let (program, findings) = Bench::new(operator, state, self.chip, events, cancel)?.build()?;
        program.ok_or_else(|| unsaved::failure(&findings))
    }

    fn report(self, summary: &Summary) -> Result<Outcome> {
        let (report, soc) = (self.dir.join("report.html"), &self.chip.name);
        self.steps.context.events.findings(&self.dir, &self.findings);
        fs::write(&report, deliver::report(summary, soc, &self.findings, self.templates)?)?;
        let mut outcome = Outcome::new(Verdict::of(&self.findings), self.findings)
            .with("format", FORMAT)
            .with("file", self.args.model_file.to_string_lossy())
            .with("dir", self.dir.to_string_lossy())
            .with("device", "simulator")
            .with("soc", soc)
            .with_summary(format!("{}: see {}", self.model.name, report.display()));
        if let Value::Object(fields) = json!(summary) {
            outcome.details.extend(fields);
        }
        fs::write(&self.dir.join("graph.json"), stored::to_text(&outcome))?;
        Ok(outcome)
    }
}
