//! The operator as `REGISTER_OP` declares it.

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_compiler::Signature;
use cannbot_spec::{Element, Spec, TensorDecl};
use serde_json::{Value, json};

use crate::triton::{Names, listed};

/// TensorFlow's own keyword of every operator, and what its generated Python needs.
const TAKEN: &str = "name len list int float bool str isinstance tuple";

/// TensorFlow's own operators have the plain names.
fn type_of(spec: &Spec) -> String {
    let title = Signature::of(spec).title;
    let lead = if title.starts_with(|c: char| c.is_ascii_uppercase()) { "" } else { "Op" };
    format!("{lead}{title}Triton")
}

/// `signatures` has every tensor's dtype, for each meaning of `T` and `U`.
pub(super) fn fields(spec: &Spec, signatures: &Value) -> Value {
    let mut names = Names::beside(TAKEN);
    // TensorFlow wants a small letter first, and no capitals.
    let mut take = |name: &str| {
        let lead = if name.starts_with('_') { "arg" } else { "" };
        names.take(&format!("{lead}{}", name.to_lowercase()))
    };
    let mut port = |tensor: &TensorDecl| {
        let suffix = if tensor.overwrites.is_some() { "_out" } else { "" };
        (take(&format!("{}{suffix}", tensor.name)), tensor.element)
    };
    let inputs = Vec::from_iter(spec.inputs.iter().map(&mut port));
    let outputs = Vec::from_iter(spec.outputs.iter().map(&mut port));
    let attrs = Vec::from_iter(spec.attrs().iter().map(|(name, &default)| (name, take(name), default)));
    let has = |ports: &[(String, Element)], element| ports.iter().any(|&(_, own)| own == element);
    let variables = [(Element::Generic, &spec.dtypes), (Element::Second, &spec.second_dtypes)];
    let variables = variables.into_iter().filter(|&(element, _)| has(&inputs, element) || has(&outputs, element));
    let told = Vec::from_iter(variables.clone().map(|(element, _)| element).filter(|&element| !has(&inputs, element)));

    let ports = |ports: &[(String, Element)]| {
        Vec::from_iter(ports.iter().map(|(name, element)| json!({"name": name, "element": element.to_string()})))
    };
    let table = |ports: &[(String, Element)]| {
        listed("", "{", &Vec::from_iter(ports.iter().map(|(name, element)| format!("\"{name}\": \"{element}\""))), "}")
    };
    let variable = |(element, dtypes): (Element, &Vec<DType>)| json!({"name": element.to_string(), "choices": format!("{{{}}}", join(dtypes, ", "))});
    let attr = |(_, name, default): &(_, String, f64)| json!({"name": name, "default": format!("{:?}", *default as f32).to_lowercase()});
    let given =
        inputs.iter().map(|(name, _)| format!("{name}={name}")).chain(told.iter().map(|own| format!("{own}=...")));
    let call = format!("{} = library.{}(", join(outputs.iter().map(|(name, _)| name), ", "), type_of(spec));
    json!({
        "type": type_of(spec),
        "inputs": ports(&inputs),
        "outputs": ports(&outputs),
        "variables": Vec::from_iter(variables.map(variable)),
        "attrs": Vec::from_iter(attrs.iter().map(attr)),
        "signatures": Vec::from_iter(signatures.as_array().into_iter().flatten().map(in_ge_terms)),
        "python": {
            "inputs": table(&inputs),
            "outputs": table(&outputs),
            "attrs": listed("", "{", &Vec::from_iter(attrs.iter().map(|(own, name, _)| format!("\"{own}\": \"{name}\""))), "}"),
            "told": listed("", "[", &Vec::from_iter(told.iter().map(|own| format!("\"{own}\""))), "]"),
            "example": listed("", &call, &Vec::from_iter(given), ")"),
        },
    })
}

fn in_ge_terms(signature: &Value) -> Value {
    let dtypes =
        signature["dtypes"].as_array().into_iter().flatten().filter_map(Value::as_str).map(|dtype| match dtype {
            "float32" => "ge::DT_FLOAT".to_owned(),
            "bfloat16" => "ge::DT_BF16".to_owned(),
            _ => format!("ge::DT_{}", dtype.to_uppercase()),
        });
    json!({"key": signature["key"], "dtypes": Vec::from_iter(dtypes)})
}
