//! `cannbot graph`: finds, builds and runs the operators of an ONNX model.

mod flags;
mod folder;
mod operators;
mod show;
mod steps;

use std::path::Path;

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Result, Verdict, fs, npy};
use cannbot_compiler::Templates;
use cannbot_device::msprof::Capture;
use cannbot_graph::{Analysis, Calibration, Model, Operator, Options, Phase, Ran, Runner, Switches, Tensors, deliver};
use serde_json::{Value, json};

pub(crate) use self::flags::Args;
use self::folder::Folder;
use self::operators::Built;
use self::steps::Steps;
use super::Context;
use crate::event::Outcome;
use crate::operator::{Bench, unsaved};
use crate::stored;

/// The format of `graph.json`.
const FORMAT: u32 = 1;

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (making, templates) = (args.making(None), Templates::load(&Overrides::in_project(Path::new(".")))?);
    let settings = making.settings()?;
    let (chip, model) = (making.soc.or_default(&settings)?, Model::read(&args.model_file)?);
    let (inputs, destinations) = (args.inputs(&model)?, args.destinations(&model)?);
    let gears = args.sizing(&model)?.gears(&model, inputs.as_ref())?;
    gears.iter().filter_map(show::assumption).for_each(|line| context.events.text(line));
    let dir = making.out(&settings).join(format!("{}_graph", model.name));
    Folder::check(&dir, &args.model_file, args.force)?;
    let mut options = Options {
        chip: &chip,
        switches: args.switches.as_deref().map(Switches::read).transpose()?.unwrap_or_default(),
        precision: args.precision(&model)?,
        calibration: None,
        profile: args.profile.as_deref().map(Capture::read).transpose()?,
        templates: (!args.no_build || inputs.is_some()).then_some(&templates),
    };

    let mut steps = Steps::new(
        context,
        1 + [args.int8.is_some(), !args.no_build, inputs.is_some()].into_iter().filter(|is_due| *is_due).count(),
    );
    if let Some(samples) = &args.int8 {
        steps.start("calibration", "Calibration");
        let calibration =
            Calibration::read(&model, samples, &context.cancel, &|done, total| steps.progress(done, total))?;
        steps.finish(&[], format!("{} sample(s)", calibration.samples));
        options.calibration = Some(calibration);
    }
    steps.start("analysis", "Analysis");
    let analysis = Analysis::new(&model, gears, inputs.as_ref(), &options, &context.cancel)?;
    inputs.iter().try_for_each(|_| analysis.check_runnable())?;
    let (mut findings, chosen, summary) =
        (analysis.findings(), analysis.chosen(args.choice()), analysis.summary(&[], None));
    steps.finish(&findings, show::totals(&summary.totals));
    context.events.text(show::analysis(&summary, &chosen));

    let folder = Folder::claim(&dir, args.conflicts)?;
    findings.extend(folder.write_specs(chosen.iter().map(|&at| &analysis.operators[at].spec))?);
    let mut built = Vec::new();
    if !args.no_build && Verdict::of(&findings) != Verdict::Fail {
        steps.start("operators", "Operators");
        let before = findings.len();
        built = operators::build(&analysis, &chosen, args, &folder, &chip, &mut findings, context)?;
        let written = deliver::rewritten(&analysis, &Vec::from_iter(built.iter().map(|own| own.custom.clone())));
        let folders = Vec::from_iter(built.iter().map(|own| Folder::operator(own.operator.spec.name())));
        findings.extend(folder.write_scripts(deliver::scripts(&analysis, &written, &folders, &templates)?)?);
        cannbot_onnx::write(&dir.join(format!("{}.onnx", model.name)), written)?;
        steps.finish(&findings[before..], format!("{} of {} stand in {}.onnx", built.len(), chosen.len(), model.name));
    }
    let places = Vec::from_iter(built.iter().map(|own| own.custom.operator));
    let mut ran = None;
    if let Some(inputs) = &inputs {
        steps.start("simulation", "Simulation");
        let build = |operator: &Operator| program(operator, &built, &chip, &templates, context);
        let own = simulate(&analysis, inputs, &build, args, &steps)?;
        destinations
            .iter()
            .filter_map(|(name, path)| Some((own.outputs.get(name)?, path)))
            .try_for_each(|(tensor, path)| npy::write(path, &tensor.to_tensor()))?;
        steps.finish(&own.findings, show::run(&analysis.summary(&places, Some(&own))));
        findings.extend(own.findings.clone());
        ran = Some(own);
    }

    let summary = analysis.summary(&places, ran.as_ref());
    context.events.findings(&dir, &findings);
    fs::write(&dir.join("report.html"), deliver::report(&summary, &chip.name, &findings, &templates)?)?;
    let mut outcome = Outcome::new(Verdict::of(&findings), findings)
        .with("format", FORMAT)
        .with("dir", &dir)
        .with("device", "simulator")
        .with("soc", &chip.name)
        .with_summary(format!("{}: see {}", model.name, dir.join("report.html").display()));
    if let Value::Object(fields) = json!(summary) {
        outcome.details.extend(fields);
    }
    fs::write(&dir.join("graph.json"), stored::to_text(&outcome))?;
    Ok(outcome)
}

type Program = cannbot_device::sim::Program;

fn simulate(
    analysis: &Analysis<'_>,
    inputs: &Tensors,
    build: &(dyn Fn(&Operator) -> Result<Program> + Sync),
    args: &Args,
    steps: &Steps<'_>,
) -> Result<Ran> {
    let progress = |phase, done, total| {
        let what = match phase {
            Phase::Reference => "nodes of the reference",
            Phase::Kernels => "kernels to compile",
            Phase::Simulation => "launches",
        };
        if done == 0 {
            steps.context.events.text(crate::output::style::dim(format!("      {total} {what}")));
        }
        steps.progress(done, total);
    };
    Runner { analysis, build, least_cosine: args.min_cosine, cancel: &steps.context.cancel, progress: &progress }
        .run(inputs)
}

/// From the operator's folder, with any edits, if it has one.
fn program(
    wanted: &Operator,
    built: &[Built],
    chip: &Chip,
    templates: &Templates,
    context: &Context,
) -> Result<Program> {
    let Some(Built { operator, state, .. }) = built.iter().find(|own| own.operator.spec.name() == wanted.spec.name())
    else {
        return unsaved::build(&unsaved::sources(&wanted.spec, chip, templates)?, chip);
    };
    let (program, findings) = Bench::new(operator, state, chip, &context.events, &context.cancel)?.build()?;
    program.ok_or_else(|| unsaved::failure(&findings))
}
