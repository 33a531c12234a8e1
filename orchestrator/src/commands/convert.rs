//! `cannbot convert`: from a registry-invoke operator to a direct-invoke project.

use std::path::PathBuf;

use cannbot_base::data::Overrides;
use cannbot_base::{Error, Result, Verdict, fs};
use cannbot_compiler::Templates;
use cannbot_export::aclnn::{Conversion, Wishes};

use crate::event::Outcome;
use crate::settings::{Settings, SocFlag};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The operator's project, which is only read
    path: PathBuf,

    /// The new project's folder: one that does not exist, or is empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// The operator's type, in a project that has several
    #[arg(long, value_name = "TYPE")]
    op: Option<String>,

    /// A tensor's shape in a run that gives none [default: as in the project's calling example]
    #[arg(long, value_name = "NAME=DIMS")]
    shape: Vec<String>,

    /// An attribute's value in a run that gives none [default: the definition's]
    #[arg(long, value_name = "NAME=VALUE")]
    attr: Vec<String>,

    #[command(flatten)]
    soc: SocFlag,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let (chip, out) = (args.soc.or_default(&Settings::load()?)?, &args.out);
    if out.symlink_metadata().is_ok() && !out.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::input(format!("{} exists, and is not an empty folder", out.display()))
            .with_help("remove it, or name another with --out"));
    }
    let wishes = Wishes { op: args.op, shapes: args.shape, attrs: args.attr, ..Wishes::default() };
    let templates = Templates::load(&Overrides::in_project(".".as_ref()))?;
    let Conversion { op_type, files, pairings, default_arguments, .. } =
        Conversion::of(&args.path, &wishes, &chip, &templates)?;
    files.iter().try_for_each(|(file, text)| fs::write(&out.join(file), text))?;
    let (dir, taken) = (out.display(), default_arguments.join(" "));
    Ok(Outcome::new(Verdict::Pass, Vec::new())
        .with("op", &op_type)
        .with("dir", out.to_string_lossy())
        .with("soc", &chip.name)
        .with("pairings", pairings)
        .with("arguments", default_arguments)
        .with("files", Vec::from_iter(files.keys()))
        .with_summary(format!("{op_type} is converted, and not yet built. `cannbot sim {dir}` runs it with {taken}")))
}
