//! What the example, the unit tests and the runner of the frozen cases are written from.

use cannbot_base::{DType, Error, Result, Shape, text};
use cannbot_compiler::Inference;
use cannbot_spec::{Element, Spec, TensorDecl};
use cannbot_verify::suite::Case;
use serde_json::{Value, json};

use super::interface::{Attr, AttrKind, Interface, Meaning, ParamType, Port};
use super::names;
use crate::Subject;

/// How many of the frozen cases the unit tests take.
const UNIT_CASES: usize = 24;

pub(super) fn fields(subject: &Subject<'_>, interface: &Interface, inference: &Inference) -> Result<Value> {
    let spec = subject.spec;
    let cases: Vec<&Case> = subject.suite.cases().iter().filter(|case| interface.takes(spec, case)).collect();
    let shown = cases.iter().find(|case| case.is_as_requested()).or(cases.first());
    let shown =
        shown.ok_or_else(|| Error::input("no frozen case has dtypes and attributes that the prototype allows"))?;
    let binding = shown.bind(spec)?;
    let pairing = interface.pairings.iter().position(|types| *types == binding.types).unwrap_or(0);

    let shapes: Vec<&Shape> = binding.inputs.iter().chain(&binding.outputs).collect();
    let tensor = |index: usize, port: &Port| {
        let decl = spec.tensors().nth(index).expect("a port's member is a tensor of the spec");
        let dtype = decl.element.resolve(binding.types);
        json!({
            "name": decl.name,
            "stem": inference.tensor_stems[index],
            "is_input": index < spec.inputs.len(),
            "is_optional": decl.default.is_some(),
            "overwrites": decl.overwrites.map(|input| &inference.tensor_stems[input]),
            "dims": text::join(shapes[index].dims(), ", "),
            "dtype": names::tag(dtype),
            "bytes": dtype.bytes(),
            "sample": sample(decl, dtype),
            "element": match decl.element {
                Element::Generic => "t".to_owned(),
                Element::Second => "u".to_owned(),
                Element::Fixed(dtype) => format!("DTypeNamed(\"{dtype}\")"),
            },
            "format": format_of(port, pairing),
            "formats": (port.formats.iter().any(|format| *format != port.formats[0]))
                .then(|| Vec::from_iter((0..port.formats.len()).map(|pairing| format_of(port, pairing)))),
        })
    };
    let port = |(port, first): (&Port, usize)| {
        json!({
            "is_list": port.param_type == ParamType::Dynamic,
            // CANN's generator gives one parameter for both ends of a tensor that is written in place.
            "is_argument": first == 0 || !interface.is_in_place(port),
            "stem": inference.tensor_stems[first + port.members.start],
            "tensors": Vec::from_iter(port.members.clone().map(|member| tensor(first + member, port))),
        })
    };
    let inputs = Vec::from_iter(interface.inputs.iter().map(|own| port((own, 0))));
    let outputs = Vec::from_iter(interface.outputs.iter().map(|own| port((own, spec.inputs.len()))));
    let attrs = Vec::from_iter(interface.attrs.iter().map(|attr| attribute(spec, attr)));
    let passed = |ports: &[Value]| {
        let argument = |port: &Value| {
            let ending = if port["is_list"] == true { "List" } else { "Tensor.handle" };
            Some(format!("{}{ending}", port["stem"].as_str().filter(|_| port["is_argument"] == true)?))
        };
        Vec::from_iter(ports.iter().filter_map(argument))
    };
    let arguments = [passed(&inputs), Vec::from_iter(interface.attrs.iter().map(variable)), passed(&outputs)].concat();
    let pairings = interface.pairings.iter().map(|types| json!({"t": types.t, "u": types.u}));
    Ok(json!({
        "ports": ([&inputs[..], &outputs[..]].concat()),
        "inputs": inputs,
        "outputs": outputs,
        "attrs": attrs,
        "arguments": arguments,
        "dtypes": Vec::from_iter(DType::ALL.iter().map(|&own| json!({"name": own, "tag": names::tag(own), "bytes": own.bytes()}))),
        "pairings": Vec::from_iter(pairings),
        "has_several_formats": interface.ports().any(|port| port.formats.iter().any(|format| *format != port.formats[0])),
        "real_attrs": Vec::from_iter(interface.real_attrs(spec)),
        "unit": unit_fields(spec, inference, &cases)?,
    }))
}

fn format_of(port: &Port, pairing: usize) -> String {
    format!("ACL_FORMAT_{}", port.formats[pairing])
}

/// The bits of a value that any formula takes: 1 for a float, and 0 for an integer that has a range.
fn sample(decl: &TensorDecl, dtype: DType) -> &'static str {
    match dtype {
        DType::Float16 => "0x3C00",
        DType::BFloat16 => "0x3F80",
        DType::Float32 => "0x3F800000",
        _ if decl.element == Element::Generic => "1",
        _ => "0",
    }
}

fn variable(attr: &Attr) -> String {
    format!("attr{}", names::upper_camel(&attr.name))
}

fn attribute(spec: &Spec, attr: &Attr) -> Value {
    let literal = attr.kind.literal(&attr.usual(spec));
    let name = match attr.meaning {
        Meaning::Attr(index) => spec.attrs().get_index(index).map(|(name, _)| name),
        Meaning::Fixed(_) => None,
    };
    json!({
        "variable": variable(attr),
        "name": attr.name,
        "spec_name": name.filter(|_| attr.kind == AttrKind::Float),
        "literal": literal,
        "cpp_type": if attr.kind == AttrKind::Float { "double" } else { attr.kind.cpp_type() },
        "is_text": attr.kind == AttrKind::String,
        "array": attr.kind.item().map(|item| format!("{item:?}")),
    })
}

/// The cases of different shapes, with what the spec makes of them, and one call that it refuses.
fn unit_fields(spec: &Spec, inference: &Inference, cases: &[&Case]) -> Result<Value> {
    let mut chosen: Vec<&Case> = Vec::new();
    for &case in cases {
        if chosen.len() < UNIT_CASES
            && !chosen.iter().any(|own| own.shapes == case.shapes && own.omitted == case.omitted)
        {
            chosen.push(case);
        }
    }
    let braced = |shape: &Shape| format!("{{{}}}", text::join(shape.dims(), ", "));
    let row = |case: &&Case| {
        let binding = case.bind(spec)?;
        let inputs = spec.inputs.iter().zip(&binding.inputs);
        let inputs = inputs.map(
            |(input, shape)| if case.omitted.contains(&input.name) { "LEFT_OUT".to_owned() } else { braced(shape) },
        );
        Ok(json!({
            "dtype": case.dtype.name().to_uppercase(),
            "second_dtype": case.second_dtype.map(|dtype| dtype.name().to_uppercase()),
            "inputs": Vec::from_iter(inputs),
            "outputs": Vec::from_iter(binding.outputs.iter().map(braced)),
        }))
    };
    let misfit = chosen.iter().filter_map(|case| case.bind(spec).ok()).find_map(|binding| {
        let longer = |input: usize| {
            let mut shapes = binding.inputs.clone();
            shapes[input] = Shape::new([binding.inputs[input].dims(), &[7]].concat()).ok()?;
            let is_small = shapes.iter().all(|shape| shape.elements() < 1 << 20);
            (is_small && spec.bind(binding.types, &shapes).is_err()).then_some(shapes)
        };
        (0..spec.inputs.len()).rev().find_map(longer)
    });
    let (inputs, outputs) = inference.tensor_stems.split_at(spec.inputs.len());
    let input = |(stem, decl): (&String, &TensorDecl)| json!({"stem": stem, "is_optional": decl.default.is_some()});
    Ok(json!({
        "rows": chosen.iter().map(row).collect::<Result<Vec<_>>>()?,
        "misfit": misfit.map(|shapes| Vec::from_iter(shapes.iter().map(braced))),
        "has_second": !spec.second_dtypes.is_empty(),
        "inputs": Vec::from_iter(inputs.iter().zip(&spec.inputs).map(input)),
        "outputs": outputs,
    }))
}
