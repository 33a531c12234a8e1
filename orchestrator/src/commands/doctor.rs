//! `cannbot doctor`: the environment stage alone, and the installations.

use std::path::Path;

use cannbot_base::data::Overrides;
use cannbot_base::{Result, Verdict, text};
use cannbot_device::npu::Need;
use cannbot_device::{Compiler, Environment};

use super::Context;
use crate::customs;
use crate::event::Outcome;
use crate::install::{self, Host, Installation, devkit};
use crate::output::style;
use crate::rig::Rig;
use crate::settings::{DeviceFlag, ModelFlags, Settings, SocFlag};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    model: ModelFlags,
}

fn row(context: &Context, name: &str, value: impl std::fmt::Display) {
    context.events.text(format!("{}  {value}", style::bold(format!("{name:<14}"))).trim_end());
}

fn absent(word: &str, hint: &str) -> String {
    if hint.is_empty() { word.to_owned() } else { format!("{word}  {}", style::dim(hint)) }
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let settings = Settings::load()?.with_model(&args.model).with_device(&args.device)?;
    let wanted = settings.named_chip(args.soc.named()?)?;
    let model = settings.model_for("developer").map(|config| cannbot_agents::Model::new(&config)).transpose()?;
    let rig = Rig::connect(&settings.device, &context.cancel)?;
    let environment = rig.as_ref().map_or_else(Environment::probe, |rig| Environment::with(Some(&rig.survey)));

    for item in environment.items() {
        let word = if item.required { style::judged(Verdict::Fail, "missing") } else { "not found".to_owned() };
        row(context, &item.name.en, item.found.unwrap_or_else(|| absent(&word, &item.remedy.en)));
    }
    let named = model.as_ref().map(|model| format!("{} ({}), not contacted", model.name(), model.provider()));
    row(
        context,
        "model",
        named.unwrap_or_else(|| absent("not set", "catalogue operators, formulas and specs need none")),
    );
    let installations = show_own_files(context)?;
    let problems = rig.as_ref().map(|rig| rig.survey.problems()).unwrap_or_default();
    for problem in &problems {
        row(context, "problem", absent(&style::judged(Verdict::PassWithNotes, &problem.message), &problem.fix));
    }

    if environment.compiler.is_none() {
        Compiler::find()?;
    }
    let rig = rig.map_or(Ok(None), |rig| rig.accept(wanted.as_ref()))?;
    let chip = settings.chip_for(wanted, rig.as_ref())?;
    let beyond = match &rig {
        Some(rig) if rig.runs() => {
            rig.survey.require(Need::Profile)?;
            format!(", and then on card {} of {}", rig.free_cards()?[0], rig.survey.place)
        }
        Some(rig) => format!(", and be compiled with CANN; {}", rig.idle_because.as_deref().unwrap_or_default()),
        None => String::new(),
    };
    let has_notes = !problems.is_empty() || installations.iter().any(|own| own.problem.is_some());
    Ok(Outcome::new(if has_notes { Verdict::PassWithNotes } else { Verdict::Pass }, Vec::new())
        .with("device", if rig.as_ref().is_some_and(Rig::runs) { "npu" } else { "simulator" })
        .with("soc", &chip.name)
        .with("model", model.as_ref().map(cannbot_agents::Model::name))
        .with("environment", &environment)
        .with("problems", &problems)
        .with("installations", &installations)
        .with_summary(format!("kernels will run on the simulator, as {}{beyond}", chip.name)))
}

/// What `cannbot init` has installed, and what the user has under `.cannbot/`.
fn show_own_files(context: &Context) -> Result<Vec<Installation>> {
    let installations = install::survey();
    for own in &installations {
        let state = own
            .problem
            .as_ref()
            .map_or("up to date".to_owned(), |problem| style::judged(Verdict::PassWithNotes, problem));
        row(context, own.host.map_or("coding agent", Host::title), format!("{}: {state}", own.level.name()));
    }
    if installations.is_empty() {
        row(context, "coding agent", absent("none", "`cannbot init` installs the skills and tools into one"));
    }
    let no_devkit = || absent("not found", "`cannbot init --devkit` clones it, for `cannbot docs`");
    row(context, "asc-devkit", devkit::find().map_or_else(no_devkit, |path| path.display().to_string()));
    let overrides = Overrides::in_project(Path::new("."));
    let folders = text::join(customs::FOLDERS.iter().filter(|folder| overrides.has(folder)), ", ");
    if !folders.is_empty() {
        row(context, ".cannbot", folders);
    }
    customs::check(&overrides)?;
    Ok(installations)
}
