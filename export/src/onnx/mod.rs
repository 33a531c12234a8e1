//! The parser plugin that maps an ONNX node to the operator of the `aclnn` route, and a model of that one node.

mod check;
mod model;

use std::collections::BTreeMap;

use cannbot_base::{Error, Result};
use cannbot_compiler::{Files, cpp_double, wrap_cpp};
use cannbot_onnx::Message;
use cannbot_spec::{Spec, Types};
use serde_json::{Value, json};

pub(crate) use self::check::check;
use crate::Subject;
use crate::aclnn::{Attr, AttrKind, Interface, Meaning, ParamType, Port};

/// Under ONNX's own, a name such as `Softmax` would stand for another operator.
const DOMAIN: &str = "cannbot";
const VERSION: i64 = 1;
/// ATC's parser takes these for its own in any domain.
const PARSERS_TYPES: [&str; 3] = ["Input", "Constant", "FileConstant"];

/// Each template with the file that it becomes; `*` stands for the operator's name.
const FILES: [(&str, &str); 9] = [
    ("README.md", "README.md"),
    ("gitignore", ".gitignore"),
    ("build.sh", "build.sh"),
    ("convert.sh", "convert.sh"),
    ("env.sh", "env.sh"),
    ("run.sh", "run.sh"),
    ("plugin.cc", "*_plugin.cc"),
    ("run_model.cpp", "run_model.cpp"),
    ("run_models.py", "run_models.py"),
];

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let (spec, interface) = (subject.spec, interface(subject)?);
    let case = model::case(subject, &interface)?;
    let (read, fixed): (Vec<&Attr>, Vec<&Attr>) = interface.attrs.iter().partition(|attr| real(attr).is_some());
    let read = Vec::from_iter(read.into_iter().filter_map(|attr| {
        let (in_spec, &default) = spec.attrs().get_index(real(attr)?)?;
        Some(json!({"name": attr.name, "in_spec": in_spec, "default": cpp_double(default)}))
    }));
    let fixed =
        Vec::from_iter(fixed.into_iter().map(|attr| json!({"name": attr.name, "value": fixed_value(attr, spec)})));
    let [input_lists, output_lists] = [&interface.inputs, &interface.outputs].map(|ports| lists(ports));
    let fields = json!({
        "name": spec.name(),
        "op_type": interface.op_type,
        "domain": DOMAIN,
        "version": VERSION,
        "origin": format!("{DOMAIN}::{VERSION}::{}", interface.op_type),
        "soc": subject.chip.name,
        "case": format!("{} {}", case.dtypes(), case.shapes_text()),
        "inputs": model::names(&interface.inputs, &spec.inputs),
        "outputs": model::names(&interface.outputs, &spec.outputs),
        "pairings": Vec::from_iter(interface.pairings.iter().map(|types| [types.t, types.u])),
        "fills": !interface.attrs.is_empty() || !input_lists.is_empty() || !output_lists.is_empty(),
        "attrs": read,
        "fixed": fixed,
        "input_lists": input_lists,
        "output_lists": output_lists,
    });
    let render = |(template, file): &(&str, &str)| {
        let text = subject.templates.render(&format!("export/onnx/{template}"), &fields)?;
        Ok((file.replace('*', spec.name()), if file.contains(".c") { wrap_cpp(&text) } else { text }))
    };
    FILES.iter().map(render).collect()
}

pub(crate) fn write_binaries(subject: &Subject<'_>) -> Result<BTreeMap<String, Vec<u8>>> {
    let model = model::of(subject, &interface(subject)?)?;
    Ok([(model_file(subject.spec), model.encode_to_vec())].into())
}

fn model_file(spec: &Spec) -> String {
    format!("{}.onnx", spec.name())
}

/// The operator's, if a node can stand for it.
fn interface(subject: &Subject<'_>) -> Result<Interface> {
    let (spec, interface) = (subject.spec, Interface::of(subject)?);
    let refuse = |why: String, help: &str| {
        Err(Error::input(format!("`{}` cannot be an ONNX node: {why}", spec.name())).with_help(help))
    };
    let given = |types: Types| {
        let required = spec.inputs.iter().filter(|input| input.default.is_none());
        Vec::from_iter(required.map(|input| input.element.resolve(types)))
    };
    let pairings = &interface.pairings;
    let is_list = |port: &&Port| port.param_type == ParamType::Dynamic;
    if let Some(output) = spec.outputs.iter().find(|output| output.overwrites.is_some()) {
        refuse(format!("it writes `{}` in place", output.entry), "give the output a name of its own")
    } else if pairings.iter().any(|&a| pairings.iter().any(|&b| a != b && given(a) == given(b))) {
        let help = "ATC infers dtypes from the inputs: list one dtype for the variable that no required input has";
        refuse("its required inputs do not settle its dtypes".to_owned(), help)
    } else if let Some(list) =
        interface.inputs.iter().filter(is_list).find(|own| spec.inputs[own.members.start].default.is_some())
    {
        refuse(format!("the list `{}` is optional", list.name), "remove its `default`")
    } else if let Some(late) = interface.outputs.iter().skip_while(|port| !is_list(port)).find(|port| !is_list(port)) {
        refuse(format!("the output `{}` comes after a list", late.name), "a plugin can add lists only at the end")
    } else if PARSERS_TYPES.contains(&interface.op_type.as_str()) {
        refuse(format!("ATC keeps the type `{}` for itself", interface.op_type), "rename the operator")
    } else {
        Ok(interface)
    }
}

/// The spec's attribute, if a node can give it any value.
fn real(attr: &Attr) -> Option<usize> {
    match (attr.kind, &attr.meaning) {
        (AttrKind::Float, &Meaning::Attr(index)) => Some(index),
        _ => None,
    }
}

/// A prototype's other attributes get the value that the kernel was built and tested for.
fn fixed_value(attr: &Attr, spec: &Spec) -> String {
    let (literal, cpp_type) = (attr.kind.literal(&attr.usual(spec)), attr.kind.cpp_type());
    match attr.kind {
        AttrKind::String => literal,
        kind if kind.item().is_some() => format!("std::vector<{cpp_type}>{literal}"),
        _ => format!("{cpp_type}{{{literal}}}"),
    }
}

fn lists(ports: &[Port]) -> Vec<Value> {
    let first = |at: usize| ports[..at].iter().map(|port| port.members.len()).sum::<usize>();
    let lists = ports.iter().enumerate().filter(|(_, port)| port.param_type == ParamType::Dynamic);
    lists.map(|(at, port)| json!({"name": port.name, "count": port.members.len(), "first": first(at)})).collect()
}
