//! `cannbot exec`: runs an operator's kernel on the user's own tensors.

use std::fs::File;
use std::path::{Path, PathBuf};

use cannbot_base::npy::{self, NpyFile};
use cannbot_base::rules::gates::UNLISTED_SHAPES;
use cannbot_base::{DType, Error, Finding, Result, Tensor, Verdict, text};
use cannbot_device::npu::Need;
use cannbot_spec::{Binding, Element, Spec, TensorDecl, Types};
use cannbot_verify::host::{Call, Host, Input};

use super::Context;
use super::target::Target;
use crate::event::Outcome;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The operator's folder
    dir: PathBuf,

    /// An input, in a .npy file. An optional one may be left out
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = named)]
    inputs: Vec<(String, String)>,

    /// Where an output goes, as a .npy file
    #[arg(long = "output", value_name = "NAME=FILE", value_parser = named, required = true)]
    outputs: Vec<(String, String)>,

    /// An attribute's value, in place of its default
    #[arg(long = "attr", value_name = "NAME=VALUE", value_parser = named)]
    attrs: Vec<(String, String)>,

    /// What T stands for [default: the arrays' own dtype]. bfloat16 tensors travel as float32
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,

    /// What U stands for, where the spec has a second dtype [default: the arrays' own dtype]
    #[arg(long, value_name = "U")]
    second_dtype: Option<DType>,

    #[command(flatten)]
    target: Target,
}

fn named(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let opened = args.target.open(&args.dir, context)?;
    let (spec, chip, bench) = (&opened.operator.spec, &opened.chip, opened.bench(context)?);
    let destinations = by_tensor("output", &spec.outputs, &args.outputs)?;
    destinations.iter().flatten().try_for_each(|path| check_destination(path, &destinations))?;
    let files = open_inputs(spec, &args.inputs)?;
    let binding = bind(spec, &files, args)?;

    let (program, mut findings) = bench.build()?;
    let is_listed = spec.cases_or_default().contains(&binding.inputs);
    if opened.operator.is_adopted() && !is_listed && !opened.operator.binding()?.is_ok_and(|own| own.states_support()) {
        let help = "list them in spec.yaml and `cannbot update`, or give `supports` in binding.yaml";
        findings.push(Finding::new(&UNLISTED_SHAPES, "the adopted kernel was not verified at these shapes", help));
    }
    let (mut ran_on, mut device) = (None, "simulator");
    if let Some(program) = &program {
        let (host, prepared) = (Host { spec, program }, prepare(spec, &binding, files)?);
        let inputs = Vec::from_iter(prepared.iter().map(as_input));
        let mut call = host.call(&binding, &inputs, cannbot_base::threads())?;
        let modelled_us = call.launches.iter().fold(0.0, |sum, launch| sum + launch.duration_us);
        let mut place = format!("the simulator ({modelled_us:.2} µs modelled)");
        if accept(&call, &mut findings)? {
            match bench
                .on_card(Need::Run, |slot| Ok((host.call_on(Some(slot), &binding, &inputs, 1)?, slot.card.index)))?
            {
                Some(Ok((on_card, card))) => {
                    accept(&on_card, &mut findings)?;
                    (call, place, device) = (on_card, format!("card {card}"), "npu");
                }
                Some(Err(errors)) => findings.extend(errors),
                None => {}
            }
        }
        if call.is_complete && Verdict::of(&findings) != Verdict::Fail {
            save_outputs(spec, &binding, &call, &destinations)?;
            ran_on = Some(place);
        }
    }
    context.events.findings(&args.dir, &findings);
    let (name, dtype, shape) = (spec.name(), binding.types.t, &binding.inputs[0]);
    let written = text::join(destinations.iter().flatten().map(|path| path.display()), ", ");
    let summary = match ran_on {
        Some(place) => format!("{name} ran on {dtype} {shape} on {place}, and wrote {written}"),
        None => format!("{name} failed, and nothing was written"),
    };
    Ok(Outcome::new(Verdict::of(&findings), findings)
        .with("op", name)
        .with("dir", args.dir.to_string_lossy())
        .with("device", device)
        .with("soc", &chip.name)
        .with("dtypes", [dtype])
        .with("shapes", [shape])
        .with_summary(summary))
}

/// Takes up a call's findings, and tells whether it went well. Inputs that it refused are the user's error.
fn accept(call: &Call, findings: &mut Vec<Finding>) -> Result<bool> {
    findings.extend(call.findings_beside_refusal());
    let is_sound = Verdict::of(&*findings) != Verdict::Fail;
    match call.refusal.as_ref().filter(|_| is_sound) {
        Some(said) => Err(Error::input(said).with_help(refusal_help(said))),
        None => Ok(is_sound && call.is_complete),
    }
}

/// The file that was given for each tensor, in the spec's order.
fn by_tensor<'a>(kind: &str, tensors: &[TensorDecl], given: &'a [(String, String)]) -> Result<Vec<Option<&'a Path>>> {
    let mut paths = vec![None; tensors.len()];
    for (name, path) in given {
        let index = tensors.iter().position(|tensor| tensor.name == *name).ok_or_else(|| {
            let names = text::join(tensors.iter().map(|tensor| &tensor.name), ", ");
            Error::input(format!("the operator has no {kind} `{name}`")).with_help(format!("its {kind}s are: {names}"))
        })?;
        if paths[index].replace(Path::new(path)).is_some() {
            return Err(Error::input(format!("the {kind} `{name}` is given twice")));
        }
    }
    Ok(paths)
}

fn check_destination(path: &Path, all: &[Option<&Path>]) -> Result<()> {
    if path.is_dir() {
        Err(Error::input(format!("{} is a folder, and an output needs a file", path.display())))
    } else if all.iter().filter(|other| **other == Some(path)).count() > 1 {
        Err(Error::input(format!("two outputs would be written to {}", path.display())))
    } else {
        Ok(())
    }
}

fn refusal_help(said: &str) -> &'static str {
    match said {
        _ if said.contains("index") => "nothing was written; an index into an axis of n lies from -n to n - 1",
        _ if said.contains("32 bits") => {
            "nothing was written; the chip holds an int64 in 32 bits, as an input and on the way"
        }
        _ => "nothing was written",
    }
}

/// `None` for an optional input that is left out.
fn open_inputs(spec: &Spec, given: &[(String, String)]) -> Result<Vec<Option<NpyFile>>> {
    let open = |(input, path): (&TensorDecl, Option<&Path>)| match (path, &input.name) {
        (None, name) if input.default.is_none() => {
            Err(Error::input(format!("the input `{name}` is missing")).with_help(format!("add --input {name}=FILE")))
        }
        _ => path.map(NpyFile::open).transpose(),
    };
    spec.inputs.iter().zip(by_tensor("input", &spec.inputs, given)?).map(open).collect()
}

fn bind(spec: &Spec, files: &[Option<NpyFile>], args: &Args) -> Result<Binding> {
    let given = || spec.inputs.iter().zip(files).filter_map(|(input, file)| Some((input, file.as_ref()?)));
    let meaning = |element, asked: Option<DType>, dtypes: &[DType], flag: &str| {
        let own = given().find(|(input, _)| input.element == element).map_or(dtypes[0], |(_, file)| file.dtype());
        if asked.is_some() || dtypes.contains(&own) {
            return Ok(asked.unwrap_or(own));
        }
        let error = Error::input(format!(
            "the arrays are {own}, and `{}` is built for {}",
            spec.name(),
            text::join(dtypes, ", ")
        ));
        Err(error.with_help(match dtypes.iter().find(|dtype| dtype.is_float() && own.is_float()) {
            Some(dtype) => format!("pass {flag} {dtype} to have them rounded"),
            None => format!("save them with .astype(numpy.{})", dtypes[0].name().replace("bfloat16", "float32")),
        }))
    };
    let t = meaning(Element::Generic, args.dtype, &spec.dtypes, "--dtype")?;
    let u = match &spec.second_dtypes[..] {
        [] if args.second_dtype.is_some() => {
            return Err(Error::input(format!("`{}` has no second dtype", spec.name())));
        }
        [] => t,
        dtypes => meaning(Element::Second, args.second_dtype, dtypes, "--second-dtype")?,
    };
    let shapes: Vec<_> = files.iter().map(|file| file.as_ref().map(|file| file.shape().clone())).collect();
    let mut binding = spec.bind(Types { t, u }, &spec.complete(&shapes)?)?;
    for (input, file) in given() {
        let (wanted, found) = (input.element.resolve(binding.types), file.dtype());
        let was_asked = match input.element {
            Element::Generic => args.dtype.is_some(),
            Element::Second => args.second_dtype.is_some(),
            Element::Fixed(_) => false,
        };
        let travels = wanted == DType::BFloat16 && found == DType::Float32;
        if !(wanted == found || travels || (was_asked && wanted.is_float() && found.is_float())) {
            return Err(Error::input(format!("`{}` is {found}, and must be {wanted}", input.name)));
        }
    }
    for (name, value) in &args.attrs {
        let number = value.trim().parse().ok().filter(|number: &f64| !number.is_nan());
        binding.attrs[spec.attr_index(name)?] =
            number.ok_or_else(|| Error::input(format!("`{value}`, given for `{name}`, is not a number")))?;
    }
    Ok(binding)
}

/// A file that is already as the device wants it goes straight to the host, so that it is in memory only once.
fn prepare(
    spec: &Spec,
    binding: &Binding,
    files: Vec<Option<NpyFile>>,
) -> Result<Vec<Option<Result<PathBuf, Tensor>>>> {
    let prepare = |input: &TensorDecl, file: NpyFile| -> Result<Result<PathBuf, Tensor>> {
        let dtype = input.element.resolve(binding.types);
        Ok(match file.plain_path().filter(|_| file.dtype() == dtype) {
            Some(path) => Ok(path),
            None => Err(file.read().map(|tensor| if tensor.dtype() == dtype { tensor } else { tensor.cast(dtype) })?),
        })
    };
    spec.inputs.iter().zip(files).map(|(input, file)| file.map(|file| prepare(input, file)).transpose()).collect()
}

fn as_input(prepared: &Option<Result<PathBuf, Tensor>>) -> Input<'_> {
    match prepared {
        Some(Ok(path)) => Input::File(path.clone()),
        Some(Err(tensor)) => Input::Tensor(tensor),
        None => Input::Omitted,
    }
}

fn save_outputs(spec: &Spec, binding: &Binding, call: &Call, destinations: &[Option<&Path>]) -> Result<()> {
    for (index, destination) in destinations.iter().enumerate() {
        let Some(destination) = destination else { continue };
        let (dtype, shape, raw) =
            (spec.outputs[index].element.resolve(binding.types), &binding.outputs[index], call.output_path(index));
        if dtype == DType::BFloat16 {
            npy::write(destination, &call.output(index, dtype, shape)?)?;
        } else {
            npy::write_from(
                destination,
                dtype,
                shape,
                &mut File::open(&raw).map_err(|cause| Error::io("read", &raw, &cause))?,
            )?;
        }
    }
    Ok(())
}
