//! The flags of `cannbot graph`, and what they say about a model.

use std::path::{Path, PathBuf};

use cannbot_base::{DType, Error, Result, text};
use cannbot_graph::{Choice, Model, Precision, Sizing, Tensors};

use crate::commands::run::Making;
use crate::operator::OnConflict;
use crate::settings::{DeviceFlag, ModelFlags, SocFlag};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The ONNX file
    #[arg(value_name = "MODEL.onnx")]
    pub(super) model_file: PathBuf,

    /// Everything goes to DIR/<model>_graph/ [default: ops]
    #[arg(long, value_name = "DIR", env = "CANNBOT_OUT")]
    out: Option<PathBuf>,

    /// Analyse, and run if there are inputs, but build no operator and write no model
    #[arg(long, conflicts_with = "tune")]
    pub(super) no_build: bool,

    /// Build only the N operators that save most
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Also build the operators of single nodes
    #[arg(long)]
    all: bool,

    /// Search the tiling's settings for every shape of every operator, as `cannbot tune` does
    #[arg(long)]
    pub(super) tune: bool,

    /// How many operators are built at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) jobs: Option<u16>,

    /// Build every operator anew, and write into a folder that holds other files
    #[arg(long)]
    pub(super) force: bool,

    /// What to do where your edits to the scripts clash with the new text
    #[arg(long, value_name = "HOW", value_enum, default_value_t)]
    pub(super) conflicts: OnConflict,

    #[command(flatten)]
    soc: SocFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    model: ModelFlags,

    /// Turn patterns off, with lines such as `attention:off`
    #[arg(long = "fusion-switch-file", value_name = "FILE", help_heading = "Fusion")]
    pub(super) switches: Option<PathBuf>,

    /// Rank by the times in this op_summary.csv, or in msprof's folder
    #[arg(long, value_name = "PATH", help_heading = "Fusion")]
    pub(super) profile: Option<PathBuf>,

    /// Sizes for the open dimensions, such as batch=1,sequence=128. Each use of the flag is one gear
    #[arg(long = "gear", value_name = "NAME=SIZE,...", help_heading = "Shapes")]
    gears: Vec<String>,

    /// An input's whole shape, such as x=1,3,224,224
    #[arg(long = "shape", value_name = "NAME=DIMS", help_heading = "Shapes")]
    shapes: Vec<String>,

    /// The float for weights and for tensors between nodes [default: the model's own]
    #[arg(long, value_name = "T", help_heading = "Precision")]
    dtype: Option<DType>,

    /// The same for a node, or for all of an operator type
    #[arg(long = "dtype-of", value_name = "NODE=T", help_heading = "Precision")]
    dtypes: Vec<String>,

    /// Leave a node, or all of an operator type, in the model's own dtype and unquantised
    #[arg(long, value_name = "NODE", help_heading = "Precision")]
    keep: Vec<String>,

    /// The same for each line of a file, as for atc
    #[arg(long, value_name = "FILE", help_heading = "Precision")]
    keep_dtype: Option<PathBuf>,

    /// Quantise the layers to INT8, calibrated on the tensors in this folder
    #[arg(long, value_name = "DIR", help_heading = "Precision")]
    pub(super) int8: Option<PathBuf>,

    /// Run the model on the simulator, with this input in a .npy file
    #[arg(long = "input", value_name = "NAME=FILE", help_heading = "Running")]
    inputs: Vec<String>,

    /// Where an output goes, as a .npy file
    #[arg(long = "output", value_name = "NAME=FILE", help_heading = "Running")]
    outputs: Vec<String>,

    /// Fail if an output is further than this from the model's own [default: 0.999; bfloat16 0.99; INT8 0.98]
    #[arg(long, value_name = "COSINE", value_parser = cosine, help_heading = "Running")]
    pub(super) min_cosine: Option<f64>,
}

fn cosine(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|cosine| (-1.0..=1.0).contains(cosine)).ok_or("expected a number from -1 to 1")
}

/// A tensor's name may hold `=` too. Where there is only one tensor, its name may be left out.
fn named<'a>(text: &'a str, names: &[&'a str], what: &str) -> Result<(&'a str, &'a str)> {
    let found = names.iter().filter_map(|&name| Some((name, text.strip_prefix(name)?.strip_prefix('=')?)));
    match (found.max_by_key(|(name, _)| name.len()), text.split_once('='), names) {
        (Some(found), ..) => Ok(found),
        (None, None, [only]) => Ok((only, text)),
        (None, said, _) => {
            let known = text::join(names.iter().map(|name| name.escape_debug()), ", ");
            let message = said.map_or(format!("`{text}` names no {what}: put NAME= in front"), |(name, _)| {
                format!("the model has no {what} `{name}`")
            });
            Err(Error::input(message).with_help(format!("its {what}s are: {known}")))
        }
    }
}

impl Args {
    /// With the folder for operators, once that is known.
    pub(super) fn making(&self, operators: Option<PathBuf>) -> Making {
        Making::new(operators.or(self.out.clone()), self.soc.clone(), self.device.clone(), self.model.clone())
    }

    pub(super) fn choice(&self) -> Choice {
        Choice { all: self.all, top: self.top }
    }

    /// `None` if the model is not to be run.
    pub(super) fn inputs(&self, model: &Model) -> Result<Option<Tensors>> {
        let names = model.input_names();
        let files: Vec<_> = self
            .inputs
            .iter()
            .map(|text| named(text, &names, "input").map(|(name, file)| (name, Path::new(file))))
            .collect::<Result<_>>()?;
        (!files.is_empty() || !self.outputs.is_empty()).then(|| model.read_inputs(&files)).transpose()
    }

    pub(super) fn destinations(&self, model: &Model) -> Result<Vec<(String, PathBuf)>> {
        let (names, mut destinations) = (model.output_names(), Vec::<(String, PathBuf)>::new());
        for text in &self.outputs {
            let (name, path) = named(text, &names, "output").map(|(name, file)| (name, PathBuf::from(file)))?;
            if path.is_dir()
                || path.file_name().is_none()
                || path.canonicalize().ok() == self.model_file.canonicalize().ok()
            {
                return Err(Error::input(format!(
                    "the output `{name}` needs a file of its own, and `{}` is none",
                    path.display()
                )));
            } else if destinations.iter().any(|(_, other)| *other == path) {
                return Err(Error::input(format!("two outputs would be written to {}", path.display())));
            }
            destinations.push((name.to_owned(), path));
        }
        Ok(destinations)
    }

    pub(super) fn sizing(&self, model: &Model) -> Result<Sizing> {
        let names = model.input_names();
        let shape = |text| named(text, &names, "input").and_then(|(name, dims)| Ok((name.to_owned(), dims.parse()?)));
        let size = |text: &str| {
            let parsed = text
                .rsplit_once('=')
                .and_then(|(name, size)| Some((name.trim().to_owned(), size.trim().parse().ok()?)));
            parsed.ok_or_else(|| {
                Error::input(format!("`{text}` is no size of a gear")).with_help("write --gear batch=1,sequence=128")
            })
        };
        Ok(Sizing {
            shapes: self.shapes.iter().map(|text| shape(text)).collect::<Result<_>>()?,
            gears: self
                .gears
                .iter()
                .map(|gear| gear.split_terminator([',', '，']).map(size).collect())
                .collect::<Result<_>>()?,
        })
    }

    pub(super) fn precision(&self, model: &Model) -> Result<Precision> {
        let float = |dtype: DType| match dtype.is_float() {
            true => Ok(dtype),
            false => Err(Error::input(format!("{dtype} is no float"))
                .with_help("--int8 DIR quantises, from calibration tensors")),
        };
        let mut precision = Precision::new(self.dtype.map(float).transpose()?);
        self.keep_dtype.iter().try_for_each(|path| precision.keep_listed(model, path))?;
        precision.choose(model, self.keep.iter().map(String::as_str), None)?;
        for text in &self.dtypes {
            let unreadable =
                || Error::input(format!("`{text}` has no dtype")).with_help("write --dtype-of Softmax=float32");
            let (nodes, dtype) = text.rsplit_once('=').ok_or_else(unreadable)?;
            precision.choose(model, [nodes], Some(float(dtype.parse()?)?))?;
        }
        Ok(precision)
    }
}
