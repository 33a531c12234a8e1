//! `cannbot update`: takes up an edited spec, or a new version of cannbot, and keeps the edits to the sources.

use std::path::PathBuf;

use cannbot_base::Result;

use super::Context;
use crate::event::Outcome;
use crate::operator::OnConflict;
use crate::settings::{DeviceFlag, ModelFlags, Settings, SocFlag};
use crate::workflow::{self, Update};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The operator's folder
    dir: PathBuf,

    /// What to do where your edits clash with the new text
    #[arg(long, value_name = "HOW", value_enum, default_value_t)]
    conflicts: OnConflict,

    /// Also build its gradient beside it, or update the one that is there
    #[arg(long)]
    backward: bool,

    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    model: ModelFlags,
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let settings = Settings::load()?.with_model(&args.model).with_device(&args.device)?;
    let chip = args.soc.named()?;
    let update = Update { dir: &args.dir, spec: None, chip, on_conflict: args.conflicts, is_dry: args.dry_run };
    let carry_out = if args.backward { workflow::update_with_gradient } else { workflow::update };
    carry_out(update, &settings, context)
}
