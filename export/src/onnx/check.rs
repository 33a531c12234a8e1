//! Holds the model to the plugin and the spec, and has the onnx package judge it.

use std::path::Path;

use cannbot_base::{Result, Shape, fs, text};
use cannbot_onnx::Message;
use cannbot_onnx::proto::{Model, ValueInfo, data_type};
use cannbot_spec::Spec;
use serde_json::json;

use super::{DOMAIN, VERSION, interface, model, model_file, real};
use crate::aclnn::{Interface, Port};
use crate::tool::{self, Python};
use crate::{Check, Checked, Route, Subject};

const DRIVER: &str = include_str!("check.py");
const MAX_BYTES: u64 = 64 << 20;
const MEND: &str = "mend the file, or delete it to have it written anew";

pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let (spec, interface, mut check) = (subject.spec, interface(subject)?, Check::default());
    let (file, plugin) = (model_file(spec), text::read(&folder.join(format!("{}_plugin.cc", spec.name())), MAX_BYTES)?);
    let bytes = text::read_bytes(&folder.join(&file), MAX_BYTES)?;
    let decoded = Model::decode(bytes.as_slice()).map_err(|cause| format!("it is no ONNX model: {cause}"));
    let (domain, version) = match decoded.and_then(|model| agreement(&model, &plugin.text, spec, &interface)) {
        Ok(operator_set) => operator_set,
        Err(misfit) => {
            check.failed(format!("{file}: {misfit}"), MEND);
            return Ok(check);
        }
    };
    let Some(python) = Python::with(Route::Onnx, &["onnx"], subject.cancel)? else {
        check.lacks(
            "onnx",
            format!("`pip install onnx`, or name a Python that has it in {}", Python::variable(Route::Onnx)),
        );
        return Ok(check);
    };

    let formal = |ports: &[Port], tensors: &[cannbot_spec::TensorDecl]| {
        let members = ports.iter().flat_map(|port| &tensors[port.members.clone()]);
        Vec::from_iter(members.map(|tensor| {
            let dtypes = interface.pairings.iter().map(|&types| data_type(tensor.element.resolve(types)));
            let (variable, dtypes) = (tensor.element.to_string(), Vec::from_iter(dtypes));
            json!({"name": tensor.name, "variable": variable, "dtypes": dtypes, "optional": tensor.default.is_some()})
        }))
    };
    let schema = json!({
        "type": interface.op_type,
        "domain": domain,
        "version": version,
        "inputs": formal(&interface.inputs, &spec.inputs),
        "outputs": formal(&interface.outputs, &spec.outputs),
        "attrs": Vec::from_iter(interface.attrs.iter().filter(|attr| real(attr).is_some()).map(|attr| &attr.name)),
    });
    let scratch = fs::scratch_dir()?;
    fs::write(&scratch.path().join("check.py"), DRIVER)?;
    fs::write(&scratch.path().join("model.onnx"), bytes)?;
    let ran = tool::run(
        python.command(scratch.path()).args(["check.py", "model.onnx", &schema.to_string()]),
        subject.cancel,
    )?;
    if ran.succeeded {
        let version = ran.printed.lines().next_back().unwrap_or_default();
        let passed = format!(
            "The checker and the shape inference of onnx {version} accept {file}. ATC has not seen it or the plugin."
        );
        check.passed(Checked::Compiled, passed);
    } else {
        check.failed(format!("onnx rejects {file}:\n{}", ran.last_lines()), MEND);
    }
    Ok(check)
}

/// Gives the domain and the version of the operator's node.
fn agreement(model: &Model, plugin: &str, spec: &Spec, interface: &Interface) -> Result<(String, i64), String> {
    let (graph, op_type) = (model.graph.as_ref().ok_or("it has no graph")?, &interface.op_type);
    let node = graph.node.iter().find(|node| node.op_type == *op_type).ok_or(format!("it has no node {op_type}"))?;
    let set = model.opset_import.iter().find(|set| set.domain == node.domain);
    let version = set.ok_or(format!("it does not import the node's domain, such as {DOMAIN} {VERSION}"))?.version;
    let origin = format!("{}::{version}::{op_type}", if node.domain.is_empty() { "ai.onnx" } else { &node.domain });
    if !plugin.contains(&format!("\"{origin}\"")) || !plugin.contains(&format!("REGISTER_CUSTOM_OP(\"{op_type}\")")) {
        return Err(format!("the plugin does not map its node {origin} to the operator {op_type}"));
    }

    // By the spec's name. Shapes that are not fixed, or that lie inside the graph, are left to ATC.
    let shape = |name: &str, ours: &[String], theirs: &[String], values: &[ValueInfo]| {
        let theirs = theirs.get(ours.iter().position(|own| own == name)?)?;
        Shape::new(values.iter().find(|value| value.name == *theirs)?.dims()?).ok()
    };
    let (inputs, outputs) =
        (model::names(&interface.inputs, &spec.inputs), model::names(&interface.outputs, &spec.outputs));
    let given: Option<Vec<Shape>> =
        spec.inputs.iter().map(|own| shape(&own.name, &inputs, &node.input, &graph.input)).collect();
    if let Some(given) = given {
        let binding =
            spec.bind_for_timing(interface.pairings[0], &given).map_err(|error| error.message().to_owned())?;
        for (output, wanted) in spec.outputs.iter().zip(&binding.outputs) {
            if let Some(found) = shape(&output.name, &outputs, &node.output, &graph.output).filter(|own| own != wanted)
            {
                return Err(format!("`{}` has the shape {found}, and the spec gives {wanted}", output.name));
            }
        }
    }
    Ok((node.domain.clone(), version))
}
