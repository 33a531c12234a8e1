//! `cannbot run` and `cannbot resume`: the whole workflow, headless.

use std::path::PathBuf;

use cannbot_base::data::Overrides;
use cannbot_base::{Error, Result, text, yaml};
use cannbot_spec::Spec;
use cannbot_verify::origin;

use super::Context;
use crate::event::Outcome;
use crate::operator::{Listed, Operator};
use crate::settings::{DeviceFlag, ModelFlags, Settings, SocFlag};
use crate::workflow::{self, Intent, Meaning, Order, Sequel};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to build, in Chinese or English: "abs, float16, [4, 2048]"
    #[arg(conflicts_with = "spec")]
    request: Vec<String>,

    /// Build this spec, in place of a request
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,

    /// Import a PyTorch file, a small ONNX model or a cann-bench task folder, in place of a request; or keep to an msopgen prototype
    #[arg(long, value_name = "PATH", conflicts_with = "reference")]
    from: Option<PathBuf>,

    /// With --from and PyTorch code, verify at reduced sizes where a tensor has more elements than this
    #[arg(long, value_name = "N", requires = "from", default_value_t = origin::DEFAULT_MAX_ELEMENTS)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1 << 26))]
    max_elements: u64,

    /// A Python file whose `def reference(...)` says what the requested operator computes
    #[arg(long, value_name = "FILE", conflicts_with = "spec")]
    reference: Option<PathBuf>,

    /// Have the model write the kernel even if the compiler could
    #[arg(long)]
    freeform: bool,

    /// Freeze the spec, write a kernel that does nothing, and stop: `resume` judges the one that you write
    #[arg(long, conflicts_with = "freeform")]
    skeleton: bool,

    /// Take the spec for a model's: its Python is checked, and a looser tolerance is noted
    #[arg(long)]
    strict: bool,

    /// Replace an operator's folder that exists, keeping its old state in a snapshot
    #[arg(long)]
    force: bool,

    /// The line of a batch that this is, as JSON
    #[arg(long, hide = true, value_parser = |text: &str| serde_json::from_str::<Listed>(text))]
    listed: Option<Listed>,

    #[command(flatten)]
    making: Making,
}

/// The flags that `run` and `batch` share.
#[derive(Debug, clap::Args)]
pub(super) struct Making {
    /// An operator goes to DIR/<name>/ [default: ops]
    #[arg(long, value_name = "DIR", env = "CANNBOT_OUT")]
    out: Option<PathBuf>,

    /// Also derive the gradient, and build it as <name>_grad
    #[arg(long)]
    pub(super) backward: bool,

    /// The team, from workflows/ or .cannbot/workflows/ [default: ops-direct-invoke]
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,

    #[command(flatten)]
    pub(super) soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    pub(super) model: ModelFlags,
}

impl Making {
    /// With the usual workflow, and no gradient.
    pub(super) fn new(out: Option<PathBuf>, soc: SocFlag, device: DeviceFlag, model: ModelFlags) -> Self {
        Self { out, backward: false, workflow: None, soc, device, model }
    }

    pub(super) fn workflow(&self) -> &str {
        self.workflow.as_deref().unwrap_or(workflow::DEFAULT)
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        Settings::load()?.with_model(&self.model).with_device(&self.device)
    }

    pub(super) fn out(&self, settings: &Settings) -> PathBuf {
        self.out.clone().unwrap_or_else(|| settings.out())
    }

    /// Refuses once what every run would refuse.
    pub(super) fn check(&self, settings: &Settings, overrides: &Overrides) -> Result<()> {
        workflow::Toolkit::load(self.workflow(), overrides, settings).map(drop)
    }

    /// All but the device's.
    pub(super) fn flags(&self, settings: &Settings) -> Vec<String> {
        let own = [format!("--out={}", self.out(settings).display()), format!("--workflow={}", self.workflow())];
        let own = own.into_iter().chain(self.backward.then(|| "--backward".to_owned()));
        own.chain(self.soc.flag()).chain(self.model.flags()).collect()
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Outcome> {
    let (settings, chip) = (args.making.settings()?, args.making.soc.named()?);
    let order = |intent| Order {
        intent,
        reference: None,
        chip: chip.clone(),
        out: args.making.out(&settings),
        workflow: args.making.workflow().to_owned(),
        force: args.force,
        freeform: args.freeform,
        by_hand: args.skeleton,
        strict: args.strict,
        listed: args.listed.clone(),
    };
    let from =
        |ending| args.from.as_ref().filter(|path| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending)));
    if let Some(path) = from("json") {
        let spec = args.spec.as_deref().map(Spec::read).transpose()?;
        let meaning = Meaning { spec, request: args.request.join(" ").trim().to_owned() };
        let name = args.making.workflow.as_deref().unwrap_or(workflow::REGISTRY);
        let order = |intent| Order { workflow: name.to_owned(), ..order(intent) };
        return workflow::from_prototype(path, &meaning, args.making.backward, &order, &settings, context);
    } else if args.from.is_some() && (args.spec.is_some() || !args.request.is_empty()) {
        return Err(Error::input(
            "--from cannot be used with a request or --spec, unless it names an msopgen prototype",
        ));
    } else if let Some(path) = from("onnx") {
        return workflow::from_onnx(path, args.making.backward, &order, &settings, context);
    } else if let Some(path) = &args.from {
        let chip = chip.clone().map_or_else(|| settings.chip(), Ok)?;
        return workflow::import(path, args.max_elements, args.making.backward, &order, &chip, &settings, context);
    }
    let request = args.request.join(" ");
    let intent = match &args.spec {
        Some(path) => Intent::Spec(Box::new(Spec::read(path)?)),
        None if [".yaml", ".yml"].iter().any(|ending| request.ends_with(ending)) => {
            return Err(Error::input(format!("`{request}` looks like a file, not a request"))
                .with_help("pass a spec with --spec"));
        }
        None if [".py", ".onnx"].iter().any(|ending| request.ends_with(ending)) && !request.contains(' ') => {
            return Err(Error::input(format!("`{request}` looks like a file, not a request"))
                .with_help("import PyTorch code or an ONNX model with --from"));
        }
        None => Intent::Request(request),
    };
    let reference = args.reference.as_ref().map(|path| text::read(path, yaml::MAX_BYTES / 2)).transpose()?;
    if let Some(file) =
        reference.as_ref().filter(|file| !file.text.lines().any(|line| line.starts_with("def reference(")))
    {
        return Err(Error::input(format!("{} has no `def reference(...)` at its top level", file.name)));
    }
    let start = if args.making.backward { workflow::start_with_gradient } else { workflow::start };
    start(Order { reference: reference.map(|file| file.text.to_string()), ..order(intent) }, &settings, context)
}

#[derive(Debug, clap::Args)]
pub(crate) struct ResumeArgs {
    /// The operator's folder
    dir: PathBuf,

    /// Judge edited sources as a model's: by the code policy, and on fresh inputs
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    model: ModelFlags,
}

pub(crate) fn resume(args: &ResumeArgs, context: &Context) -> Result<Outcome> {
    let mut settings = Settings::load()?.with_model(&args.model);
    if let Some(device) = Operator::device_of_stopped_run(&args.dir).filter(|_| !args.device.is_given()) {
        settings.device = device;
    }
    let settings = settings.with_device(&args.device)?;
    workflow::resume(&args.dir, Sequel { wish: None, strict: args.strict }, &settings, context)
}
