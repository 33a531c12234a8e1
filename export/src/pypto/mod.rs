//! The operator as a PyPTO kernel, with a golden in PyTorch and a test.
//!
//! PyPTO's operations take two to four dimensions and broadcast along one. So all tensors are laid on one `frame` of
//! axes, which `infer` finds for any rank. The `wrapper` does that to a call's tensors, and the `kernel` loops over it.

mod arithmetic;
mod check;
mod direct;
mod frame;
mod golden;
mod infer;
mod kernel;
mod launch;
mod python;
mod shapes;
mod value;
mod views;
mod wrapper;

use std::collections::BTreeSet;

use cannbot_base::text::join;
use cannbot_base::{Chip, Error, Result};
use cannbot_compiler::Files;
use cannbot_spec::ir::NodeId;
use cannbot_spec::{Element, Spec, Types};
use serde_json::{Map, Value, json};

pub(crate) use self::check::check;
use self::frame::{Frame, Port};
use self::kernel::{Code, Tensors};
use self::python::{Signature, list, mentions};
use self::wrapper::Wrapper;
use crate::Subject;

/// Each template, and its file with `*` for the operator's name.
const FILES: [(&str, &str); 7] = [
    ("impl.py", "*_impl.py"),
    ("golden.py", "*_golden.py"),
    ("test.py", "test_*.py"),
    ("verifier.py", "verifier.py"),
    ("README.md", "README.md"),
    ("build.sh", "build.sh"),
    ("run.sh", "run.sh"),
];

/// What the templates define or import only for the code that names it.
const OPTIONAL: &str = "Optional along block_length cast check_countable check_cube check_tensor full full_like lifted \
    lookup np math positions running_sum saturated share swapped take to_int32 widened";

/// What the route cannot express.
struct Refusal {
    culprit: std::result::Result<NodeId, String>,
    /// It goes on from "it".
    reason: &'static str,
}

impl Refusal {
    fn at(node: NodeId, reason: &'static str) -> Self {
        Self { culprit: Ok(node), reason }
    }

    fn of(name: &str, reason: &'static str) -> Self {
        Self { culprit: Err(name.to_owned()), reason }
    }

    /// Names the function that a node came from, or else its statement.
    fn into_error(self, spec: &Spec) -> Error {
        let culprit = self.culprit.map_or_else(std::convert::identity, |node| {
            let origin = &spec.graph[node].origin;
            let statement = spec.graph.assignments.get(origin.statement).map(|own| own.text.as_str());
            origin.function.as_deref().or(statement).unwrap_or(spec.name()).to_owned()
        });
        refusal(&format!("`{culprit}`: it {}", self.reason))
    }
}

fn refusal(what: &str) -> Error {
    Error::input(format!("the export `pypto` cannot express {what}"))
        .with_help("the exports `torch` and `aclnn` deliver the Ascend C kernel, whatever it computes")
}

/// The dtypes that share one kernel.
struct Variant {
    types: Vec<Types>,
    lines: Vec<String>,
}

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let spec = subject.spec;
    if spec.reference().is_some() {
        return Err(Refusal::of(spec.name(), "has no formula").into_error(spec));
    }
    let frame = Frame::of(spec).map_err(|refusal| refusal.into_error(spec))?;
    let fields = fields(spec, &frame, subject.chip)?;
    let render = |(template, file): (&str, &str)| {
        Ok((file.replace('*', spec.name()), subject.templates.render(&format!("export/pypto/{template}"), &fields)?))
    };
    FILES.into_iter().map(render).collect()
}

fn fields(spec: &Spec, frame: &Frame, chip: &Chip) -> Result<Value> {
    let signature = Signature::of(spec);
    let wrapper = Wrapper::new(spec, frame, &signature);
    let tensors = tensors(spec, frame, &signature, &wrapper);
    let (mut variants, mut refused): (Vec<Variant>, Vec<_>) = Default::default();
    let mut guards = BTreeSet::new();
    for types in spec.types() {
        let code = kernel::body(spec, frame, &wrapper, &tensors, types);
        guards.extend(code.iter().flat_map(|code| code.guards.clone()));
        match code {
            Ok(Code { lines, .. }) => match variants.iter_mut().find(|variant| variant.lines == lines) {
                Some(variant) => variant.types.push(types),
                None => variants.push(Variant { types: vec![types], lines }),
            },
            Err(reason) => refused.push((types, reason)),
        }
    }
    if variants.is_empty() {
        let (types, reason) = refused[0];
        return Err(refusal(&format!("`{}` in {}: {reason}", spec.name(), label(spec, types, " with "))));
    }
    let written = Vec::from_iter(variants.iter().flat_map(|variant| variant.types.iter().copied()));
    let all_lines = || variants.iter().flat_map(|variant| &variant.lines);
    let scalars =
        wrapper.scalars.iter().cloned().chain([("tile".to_owned(), "list[int]"), ("block".to_owned(), "int")]);
    let scalars = Vec::from_iter(scalars.filter(|(name, _)| mentions(all_lines(), name)));

    let annotated = |(port, name): (&Port, &String)| {
        let axis = |axis| if port.is_looped && frame.looped == Some(axis) { "pypto.DYNAMIC" } else { "pypto.STATIC" };
        format!("{name}: pypto.Tensor({})", list((0..frame.rank).map(axis)))
    };
    let ports = frame.loads.values().chain(frame.stores.iter().map(|(_, port)| port));
    let parameters = ports.zip(tensors.loads.iter().chain(&tensors.stores)).map(annotated);
    let parameters = Vec::from_iter(parameters.chain(scalars.iter().map(|(name, kind)| format!("{name}: {kind}"))));
    let kernels = variants.iter().enumerate().map(|(at, Variant { types, lines })| {
        let suffix = if at == 0 { String::new() } else { format!("_{}", label(spec, types[0], "_")) };
        let keys = Vec::from_iter(types.iter().map(|&types| signature.key(spec, Some(types))));
        json!({"name": format!("{}{suffix}_kernel", spec.name()), "keys": keys, "lines": lines})
    });

    let (mut code, mut definitions) = (Vec::from_iter(all_lines().cloned()), Vec::new());
    for (name, arity) in arithmetic::DEFINED {
        if mentions(&code, &format!("{name}_f32")) {
            let (parameters, lines) = arithmetic::definition(name, arity);
            definitions.push(json!({"name": name, "parameters": parameters, "lines": lines}));
            code.extend(lines);
        }
    }
    let (wrapper, golden) = (wrapper.finish(&scalars, guards), golden::body(spec, &signature, &written));
    let needs = |parts: &[&[String]]| -> Map<String, Value> {
        let is_needed = |name| mentions(parts.iter().copied().flatten(), name);
        OPTIONAL.split_whitespace().map(|name| (name.to_owned(), is_needed(name).into())).collect()
    };
    let dtype_options =
        signature.dtypes.iter().map(|(variable, name)| json!({"name": name, "variable": variable.to_string()}));
    let refused = refused.iter().map(|&(types, reason)| {
        json!({"key": signature.key(spec, Some(types)), "label": label(spec, types, " with "), "reason": reason})
    });
    Ok(json!({
        "name": spec.name(),
        "chip": chip.name,
        "formula": Vec::from_iter(spec.formula()),
        "signature": signature.parameters,
        "returns": match spec.outputs.len() {
            1 => "torch.Tensor".to_owned(),
            count => format!("tuple{}", list(vec!["torch.Tensor"; count])),
        },
        "call": join(signature.inputs.iter(), ", "),
        "results": join(spec.outputs.iter().map(|output| &output.name), ", "),
        "key": signature.key(spec, None),
        "dtypes": Vec::from_iter(written.iter().map(|&types| label(spec, types, " with "))),
        "dtype_options": Vec::from_iter(dtype_options),
        "refused": Vec::from_iter(refused),
        "kernels": Vec::from_iter(kernels),
        "parameters": parameters,
        "stores": tensors.stores,
        "definitions": definitions,
        "wrapper": wrapper,
        "golden": golden,
        "needs": needs(&[&code, &wrapper, &signature.parameters]),
        "golden_needs": needs(&[&golden, &signature.parameters]),
        "is_looped": frame.looped.is_some(),
        "tiles": launch::tiles(chip),
        "max_count": value::MAX_COUNT as u64,
    }))
}

fn label(spec: &Spec, types: Types, separator: &str) -> String {
    let variables = [Element::Generic, Element::Second].map(|variable| variable.resolve(types));
    join(&variables[..if spec.second_dtypes.is_empty() { 1 } else { 2 }], separator)
}

/// An input keeps its name the first time that the kernel takes it.
fn tensors(spec: &Spec, frame: &Frame, signature: &Signature, wrapper: &Wrapper<'_>) -> Tensors {
    let (mut body, mut loads) = (wrapper.body.beside(), Vec::new());
    for port in frame.loads.values() {
        let own = &signature.inputs[port.tensor];
        loads.push(if loads.contains(own) { body.name(own) } else { own.clone() });
    }
    let stores = spec.outputs.iter().map(|output| body.name(&format!("{}_out", output.name))).collect();
    Tensors { loads, stores, body }
}
