//! `cannbot export`: the glue between an operator and a framework.

use std::path::PathBuf;

use cannbot_base::{Chip, Error, Finding, Result, Verdict, text};
use cannbot_device::npu::Delivery;
use cannbot_export::{Check, Checked, Route};

use super::Context;
use crate::event::Outcome;
use crate::operator::{Bench, Exporter, OnConflict, Operator, State};
use crate::rig::Rig;
use crate::settings::{DeviceFlag, Settings, SocFlag};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// torch, aclnn, onnx, triton, tensorflow or pypto
    kind: String,

    /// The operator's folder
    dir: PathBuf,

    /// Exit with 3 if a tool that would check the export is missing
    #[arg(long)]
    check: bool,

    /// Write the files, and run no tool on them
    #[arg(long, conflicts_with = "check")]
    no_check: bool,

    /// What to do where your edits clash with the new text
    #[arg(long, value_name = "HOW", value_enum, default_value_t)]
    conflicts: OnConflict,

    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let route = Route::named(&args.kind)?;
    let device = Settings::load()?.with_device(&args.device)?.device;
    let (operator, state) = Operator::open_locked(&args.dir)?;
    let chip = args.soc.named()?.map_or_else(|| Chip::named(&state.soc), Ok)?;
    let exporter = Exporter::new(&operator, &state, &chip, &context.cancel)?;
    let (files, mut merge) = exporter.write(route, args.conflicts)?;
    // The plugin's build takes the operator from there, with its copy of the kernel.
    if route == Route::Onnx && merge.conflicts.is_empty() && operator.dir().join(Route::Aclnn.folder()).is_dir() {
        merge.conflicts = exporter.write(Route::Aclnn, args.conflicts)?.1.conflicts;
    }
    let is_checked = !args.no_check && merge.conflicts.is_empty();
    let mut check = match is_checked {
        true => route.check(&exporter.subject())?,
        false => Check { findings: merge.conflicts, ..Check::default() },
    };

    let gradient = exporter.gradient_in(route);
    let operators = Vec::from_iter([(&operator, &state)].into_iter().chain(gradient.map(|(own, state)| (own, state))));
    let mut is_on_card = false;
    if is_checked
        && device.is_named()
        && Verdict::of(&check.findings) != Verdict::Fail
        && let Some(rig) = Rig::open_for(&operator, &chip, &device, args.soc.named()?.as_ref(), &context.cancel)?
    {
        let delivery = operator.delivery(route, gradient.map(|(own, _)| own))?;
        is_on_card =
            run_on_card(&rig, &delivery, &operators, &rig.chip().unwrap_or(chip.clone()), context, &mut check)?;
    }
    for (operator, state) in operators {
        check.findings.extend(operator.doubts(state)?);
    }
    check.findings.extend(gradient.and_then(|(own, _)| own.lag_behind(&operator)));
    check.done.iter().for_each(|done| context.events.text(done));
    let remedies = check.missing.iter().map(|own| format!("{} is missing: {}", own.tool, own.install));
    let verdict = Verdict::of(&check.findings);
    if args.check && !is_on_card && !check.missing.is_empty() && verdict != Verdict::Fail {
        let tools = text::join(check.missing.iter().map(|own| &own.tool), " and ");
        return Err(Error::environment(format!("the export is written, and cannot be checked without {tools}"))
            .with_help(text::join(check.missing.iter().map(|own| &own.install), "\n")));
    }
    remedies.for_each(|remedy| context.events.text(remedy));
    context.events.findings(operator.dir(), &check.findings);

    let folder = operator.dir().join(route.folder());
    let standing = match check.checked {
        _ if files.is_empty() => "nothing was changed",
        _ if verdict == Verdict::Fail => "written, and not in order",
        Checked::Written => "written, and not checked",
        Checked::Compiled => "compiled, and not run",
        Checked::Run if is_on_card => "run on a card against the reference",
        Checked::Run => "run against the reference",
    };
    let outcome = Outcome::new(verdict, check.findings)
        .with("op", operator.spec.name())
        .with("dir", operator.dir())
        .with("kind", route)
        .with("export", &folder)
        .with("soc", &chip.name)
        .with("checked", check.checked)
        .with("checks", check.done)
        .with("missing", check.missing)
        .with("files", files)
        .with("kept", Vec::from_iter(merge.edited.keys().chain(&merge.kept_whole)))
        .with_summary(format!("{}: {standing}", folder.display()));
    Ok(if is_on_card { outcome.with("device", "npu") } else { outcome })
}

/// Whether the frozen cases passed through the framework on a card.
fn run_on_card(
    rig: &Rig,
    delivery: &Delivery,
    operators: &[(&Operator, &State)],
    chip: &Chip,
    context: &Context,
    check: &mut Check,
) -> Result<bool> {
    for (operator, state) in operators {
        if let Some(faults) = simulator_faults(operator, state, chip, context)? {
            let (name, dir) = (operator.spec.name(), operator.dir().display());
            let help = format!("`cannbot verify {dir} --device sim` says where");
            let causes = text::join(faults.iter().filter(|own| own.is_error()).take(1).map(|own| &own.message), "");
            check.failed(format!("{name} fails on the simulator, so no card is given it: {causes}"), help);
            return Ok(false);
        }
    }
    match rig.try_export(delivery, chip)? {
        Ok((card, said)) => {
            check.passed(Checked::Run, format!("run.sh on card {card} of {}: {said}.", rig.survey.place));
            Ok(true)
        }
        Err(finding) => {
            check.findings.push(finding);
            Ok(false)
        }
    }
}

/// A kernel that hangs or overruns can take a card down, so the simulator runs what its run has not passed.
fn simulator_faults(
    operator: &Operator,
    state: &State,
    chip: &Chip,
    context: &Context,
) -> Result<Option<Vec<Finding>>> {
    if operator.is_verified(state)? {
        return Ok(None);
    }
    let evidence =
        Bench::new(operator, state, chip, &context.events, &context.cancel)?.verify(state.kernel_author.seed())?;
    Ok((!evidence.passes()).then(|| evidence.faults(operator)))
}
