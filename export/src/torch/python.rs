//! The function that users call. It takes and gives lists where the spec has them, and returns every output.

use cannbot_base::text::join;
use cannbot_spec::TensorDecl;
use serde_json::{Value, json};

use super::parameters::{Parameters, with_last_defaults};

const TENSOR: &str = "torch.Tensor";
const BODY_WIDTH: usize = 116;

/// The tensors of each key of the spec.
pub(super) fn entries(tensors: &[TensorDecl]) -> impl Iterator<Item = &[TensorDecl]> {
    tensors.chunk_by(|a, b| a.entry == b.entry)
}

pub(super) fn is_list(entry: &[TensorDecl]) -> bool {
    entry[0].entry != entry[0].name
}

pub(super) fn fields(parameters: &Parameters<'_>) -> Value {
    let spec = parameters.spec;
    let returns =
        entries(&spec.outputs).map(|entry| if is_list(entry) { format!("list[{TENSOR}]") } else { TENSOR.into() });
    let returns = match Vec::from_iter(returns).as_slice() {
        [only] => only.clone(),
        several => format!("tuple[{}]", several.join(", ")),
    };
    let keys = |tensors| join(entries(tensors).map(|entry| parameters.name(&entry[0].entry)), ", ");
    let attrs = spec.attrs().keys().map(|name| format!("\"{}\": \"{name}\"", parameters.name(name)));
    let dtypes = parameters.dtypes.iter().map(|(variable, name)| format!("\"{name}\": \"{variable}\""));
    json!({
        "name": parameters.function,
        "parameters": declared(parameters),
        "returns": returns,
        "tensors": described(parameters),
        "body": body(parameters),
        "example": format!("{} = {}({})", keys(&spec.outputs), parameters.function, keys(&spec.inputs)),
        "tensor_names": format!("[{}]", grouped(&spec.inputs, |name| format!("\"{name}\""))),
        "keyword_names": format!("{{{}}}", join(attrs.chain(dtypes), ", ")),
    })
}

/// `x, [ys_0, ys_1]`.
fn grouped(tensors: &[TensorDecl], spell: impl Fn(&str) -> String) -> String {
    let group = |entry: &[TensorDecl]| {
        let members = join(entry.iter().map(|member| spell(&member.name)), ", ");
        if is_list(entry) { format!("[{members}]") } else { members }
    };
    join(entries(tensors).map(group), ", ")
}

fn declared(parameters: &Parameters<'_>) -> Vec<String> {
    let tensor = |entry: &[TensorDecl]| {
        let annotation = if is_list(entry) { format!("Sequence[{TENSOR}]") } else { TENSOR.to_owned() };
        let (name, default) = (parameters.name(&entry[0].entry), entry[0].default.map(|_| "None".to_owned()));
        (format!("{name}: {annotation}{}", if default.is_some() { " | None" } else { "" }), default)
    };
    let mut declared = with_last_defaults(entries(&parameters.spec.inputs).map(tensor).collect(), " = ");
    let attrs = parameters.spec.attrs().iter().map(|(name, value)| {
        format!("{}: float = {}", parameters.name(name), format!("{value:?}").replace("inf", "torch.inf"))
    });
    let dtypes = parameters.dtypes.iter().map(|(_, name)| format!("{name}: torch.dtype | None = None"));
    let keywords = Vec::from_iter(attrs.chain(dtypes));
    declared.extend((!keywords.is_empty()).then(|| "*".to_owned()).into_iter().chain(keywords));
    declared
}

fn described(parameters: &Parameters<'_>) -> Vec<String> {
    let spec = parameters.spec;
    let line = |(prefix, entry): (&str, &[TensorDecl])| {
        let count = if is_list(entry) { format!("{} of ", entry.len()) } else { String::new() };
        let remark = match (entry[0].default, entry[0].overwrites) {
            (Some(value), _) => format!(", all {value} if it is left out"),
            (_, Some(_)) => ", written in place".to_owned(),
            _ => String::new(),
        };
        let type_text = entry[0].type_text().replace('"', "'").replace('\\', "\\\\");
        format!("{prefix}{}: {count}{type_text}{remark}", parameters.name(&entry[0].entry))
    };
    let tensors = entries(&spec.inputs).map(|own| ("", own)).chain(entries(&spec.outputs).map(|own| ("-> ", own)));
    let dtypes = parameters.dtypes.iter().map(|(variable, name)| format!("{name}: what {variable} stands for"));
    tensors.map(line).chain(dtypes).collect()
}

fn body(parameters: &Parameters<'_>) -> Vec<String> {
    let (spec, spell) = (parameters.spec, |name: &str| parameters.name(name).to_owned());
    let mut lines = Vec::new();
    for entry in entries(&spec.inputs).filter(|entry| is_list(entry)) {
        let name = parameters.name(&entry[0].entry);
        let absent = entry[0].default.map(|_| format!(" or [None] * {}", entry.len())).unwrap_or_default();
        lines.push(format!("{} = {name}{absent}", grouped(entry, spell)));
    }
    let inputs = join(spec.inputs.iter().map(|input| spell(&input.name)), ", ");
    let returned = Vec::from_iter(parameters.returned().map(|output| spell(&output.name)));
    if returned.len() < spec.outputs.len() {
        lines.push(format!("_library.refuse_gradients({inputs})"));
    }
    let scalars = spec.attrs().keys().map(|name| spell(name)).chain(parameters.dtypes.iter().map(|own| own.1.clone()));
    let arguments = Vec::from_iter(spec.inputs.iter().map(|input| spell(&input.name)).chain(scalars));
    let target = match returned.as_slice() {
        [] => String::new(),
        [only] => format!("{only}: {TENSOR} = "),
        several => format!("{} = ", several.join(", ")),
    };
    let (opening, listed) = (format!("{target}_ops.{}(", parameters.function), arguments.join(", "));
    if opening.len() + listed.len() < BODY_WIDTH {
        lines.push(format!("{opening}{listed})"));
    } else {
        lines
            .extend([opening].into_iter().chain(arguments.iter().map(|own| format!("    {own},"))).chain([")".into()]));
    }
    lines.push(format!("return {}", grouped(&spec.outputs, spell)));
    lines
}
