//! The function that PyTorch's users call.

use cannbot_spec::{Element, Spec};
use serde_json::{Value, json};

use super::Program;
use super::host::Language;
use super::names::{Names, listed};
use super::scalars::literal;
use super::stage::Buffer;

const INDENT: &str = "    ";

/// The first output of each of `T` and `U` that no required input has, and that can mean more than one dtype.
fn told_outputs(spec: &Spec) -> Vec<usize> {
    let variables = [(Element::Generic, &spec.dtypes), (Element::Second, &spec.second_dtypes)];
    let is_given = |element| spec.inputs.iter().any(|input| input.element == element && input.default.is_none());
    let open = variables.into_iter().filter(|&(element, dtypes)| dtypes.len() > 1 && !is_given(element));
    open.filter_map(|(element, _)| spec.outputs.iter().position(|output| output.element == element)).collect()
}

pub(super) fn fields(program: &Program) -> Value {
    let (spec, mut names) = (&program.spec, Names::beside("torch math float tuple _launch inputs tensors"));
    let function = names.clone().take(spec.name());
    let inputs = Vec::from_iter(spec.inputs.iter().map(|input| names.take(&input.name)));
    let attrs = Vec::from_iter(spec.attrs().keys().map(|name| names.take(name)));
    let told = told_outputs(spec).into_iter().map(|at| (at, names.take(&format!("{}_dtype", spec.outputs[at].name))));
    let told = Vec::from_iter(told);
    let [input, output] =
        [Buffer::Input, Buffer::Output].map(|buffer| move |at| format!("\"{}\"", program.buffers[&buffer(at)]));

    let mut parameters = Vec::new();
    for (at, name) in inputs.iter().enumerate() {
        parameters.push(match spec.inputs[at].default {
            None => format!("{name}: torch.Tensor"),
            Some(_) if spec.inputs[at..].iter().any(|later| later.default.is_none()) => {
                format!("{name}: torch.Tensor | None")
            }
            Some(_) => format!("{name}: torch.Tensor | None = None"),
        });
    }
    let defaults = attrs.iter().zip(spec.attrs().values());
    parameters.extend(defaults.map(|(name, &value)| format!("{name}: float = {}", literal(value, Language::Python))));
    parameters.extend(told.first().map(|_| "*".to_owned()));
    parameters.extend(told.iter().map(|(_, keyword)| format!("{keyword}: torch.dtype")));
    let results = Vec::from_iter((0..spec.outputs.len()).map(|at| format!("tensors[{}]", output(at))));
    let (returned, result) = match &results[..] {
        [only] => ("torch.Tensor".to_owned(), format!("{INDENT}return {only}")),
        _ => ("tuple[torch.Tensor, ...]".to_owned(), listed(INDENT, "return (", &results, ")")),
    };

    let given = Vec::from_iter(inputs.iter().enumerate().map(|(at, name)| format!("{}: {name}", input(at))));
    let dtypes = Vec::from_iter(told.iter().map(|(at, keyword)| format!("{}: {keyword}", output(*at))));
    let arguments = ["inputs".to_owned(), format!("[{}]", attrs.join(", ")), format!("{{{}}}", dtypes.join(", "))];
    let optional = || spec.inputs.iter().enumerate().filter_map(|(at, own)| Some((at, own, own.default?)));
    let defaults = optional()
        .map(|(at, _, value)| format!("{}: {}", input(at), literal(value, Language::Python).replace("math.", "np.")));
    let open = optional().filter(|(_, own, _)| own.pattern.is_none()).map(|(at, ..)| input(at));
    let in_place = || spec.outputs.iter().enumerate().filter_map(|(at, own)| Some((at, own.overwrites?)));
    let direct = in_place().filter(|&(at, over)| program.is_safe_in_place(at, over)).map(|(at, _)| output(at));
    let in_place = in_place().map(|(at, over)| format!("{}: {}", output(at), input(over)));
    let example = inputs.iter().cloned().chain(told.iter().map(|(_, keyword)| format!("{keyword}=...")));
    let outputs = Vec::from_iter(spec.outputs.iter().map(|own| Names::beside("").take(&own.name)));
    json!({
        "function": function,
        "head": listed("", &format!("def {function}("), &parameters, &format!(") -> {returned}:")),
        "needs_math": spec.attrs().values().any(|value| !value.is_finite()),
        "inputs": listed(INDENT, "inputs: _launch.Inputs = {", &given, "}"),
        "run": listed(INDENT, "tensors = _launch.run(", &arguments, ")"),
        "result": result,
        "dtypes": Vec::from_iter(told.iter().map(|(at, keyword)| json!({"keyword": keyword, "output": spec.outputs[*at].name}))),
        "defaults": listed("", "{", &Vec::from_iter(defaults), "}"),
        "open": listed("", "[", &Vec::from_iter(open), "]"),
        "in_place": listed("", "{", &Vec::from_iter(in_place), "}"),
        "direct": listed("", "[", &Vec::from_iter(direct), "]"),
        "example": listed("", &format!("{} = {function}(", outputs.join(", ")), &Vec::from_iter(example), ")"),
    })
}
