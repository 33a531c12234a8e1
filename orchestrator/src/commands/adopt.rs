//! `cannbot adopt`: brings a hand-written kernel into the workflow.

use std::path::PathBuf;

use cannbot_base::{Error, Result, text, yaml};
use cannbot_spec::Spec;
use cannbot_verify::origin;

use super::Context;
use crate::event::Outcome;
use crate::settings::{DeviceFlag, ModelFlags, Settings, SocFlag};
use crate::workflow::{self, Foundling, Intent, Order};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("meaning").required(true).args(["spec", "from"]))]
pub(crate) struct Args {
    /// The kernel's source file, or its project's folder
    path: PathBuf,

    /// The spec of what it should compute. Its cases are the shapes that are judged
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,

    /// A PyTorch file or a cann-bench task folder, in place of a spec
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,

    /// Which kernel, where the sources have several
    #[arg(long, value_name = "NAME", conflicts_with = "binding")]
    kernel: Option<String>,

    /// A finished binding.yaml, in place of the one that is read from the sources
    #[arg(long, value_name = "FILE")]
    binding: Option<PathBuf>,

    /// Define a macro, or set a variable of the project's CMakeLists.txt
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// The operator goes to DIR/<name>/ [default: ops]
    #[arg(long, value_name = "DIR", env = "CANNBOT_OUT")]
    out: Option<PathBuf>,

    /// Replace an operator's folder that exists, keeping its old state in a snapshot
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    model: ModelFlags,
}

/// A hand-written kernel is for the sizes that the code has, so they are not reduced.
const MAX_ELEMENTS: u64 = 1 << 26;

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (settings, chip) = (Settings::load()?.with_model(&args.model).with_device(&args.device)?, args.soc.named()?);
    args.path.metadata().map_err(|cause| Error::unreadable(&args.path, &cause))?;
    let binding = args.binding.as_ref().map(|path| text::read(path, yaml::MAX_BYTES)).transpose()?;
    let intent = match (&args.spec, &args.from) {
        (Some(path), _) => Intent::Spec(Box::new(Spec::read(path)?)),
        (_, path) => {
            let (path, chip) = (path.clone().unwrap_or_default(), chip.clone().map_or_else(|| settings.chip(), Ok)?);
            let [imported] = origin::import(&path, &chip, MAX_ELEMENTS)?.try_into().map_err(|all: Vec<_>| {
                Error::input(format!(
                    "{} makes {} operators, and a kernel is adopted as one",
                    path.display(),
                    all.len()
                ))
                .with_help("`cannbot run --from` writes their specs: pass one of those with --spec")
            })?;
            Intent::Imported(Box::new(imported))
        }
    };
    let out = args.out.clone().unwrap_or_else(|| settings.out());
    let order = Order { chip, out, workflow: workflow::ADOPTING.to_owned(), force: args.force, ..Order::of(intent) };
    let foundling = Foundling { path: &args.path, defines: &args.defines, kernel: args.kernel.as_deref(), binding };
    workflow::adopt(foundling, order, &settings, context)
}
