//! `cannbot export`: the glue between an operator and a framework.

use std::path::PathBuf;

use cannbot_base::{Chip, Error, Result, Verdict, text};
use cannbot_export::{Check, Checked, Route};

use super::Context;
use crate::event::Outcome;
use crate::operator::{Exporter, OnConflict, Operator};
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
    Settings::load()?.with_device(&args.device)?;
    let (operator, state) = Operator::open_locked(&args.dir)?;
    let chip = args.soc.named()?.map_or_else(|| Chip::named(&state.soc), Ok)?;
    let exporter = Exporter::new(&operator, &state, &chip, &context.cancel)?;
    let (files, merge) = exporter.write(route, args.conflicts)?;
    let check = if args.no_check || !merge.conflicts.is_empty() {
        Check { findings: merge.conflicts, ..Check::default() }
    } else {
        route.check(&exporter.subject())?
    };
    check.done.iter().for_each(|done| context.events.text(done));
    let remedies = check.missing.iter().map(|own| format!("{} is missing: {}", own.tool, own.install));
    let verdict = Verdict::of(&check.findings);
    if args.check && !check.missing.is_empty() && verdict != Verdict::Fail {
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
        Checked::Run => "run against the reference",
    };
    Ok(Outcome::new(verdict, check.findings)
        .with("op", operator.spec.name())
        .with("dir", operator.dir())
        .with("kind", route)
        .with("export", &folder)
        .with("soc", &chip.name)
        .with("checked", check.checked)
        .with("checks", check.done)
        .with("missing", check.missing)
        .with("files", files)
        .with("kept", Vec::from_iter(merge.edited.keys()))
        .with_summary(format!("{}: {standing}", folder.display())))
}
