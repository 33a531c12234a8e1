//! An operator's typed entry and the table of its signature, in C++.

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_compiler::{Signature, cpp_double};
use cannbot_spec::{Element, TensorDecl};
use serde_json::{Value, json};

use super::parameters::Parameters;

pub(super) fn fields(parameters: &Parameters<'_>, signature: &Signature) -> Value {
    let spec = parameters.spec;
    let (mut declared, mut tensors) = (Vec::new(), Vec::new());
    for (input, name) in spec.inputs.iter().zip(&signature.inputs) {
        let (cpp_type, reading) = match input.default {
            Some(_) => ("std::optional<at::Tensor>", ".value_or(at::Tensor())"),
            None => ("at::Tensor", ""),
        };
        declared.push(format!("const {cpp_type}& {}Tensor", name.stem));
        tensors.push(format!("{}Tensor{reading}", name.stem));
    }
    let attrs = Vec::from_iter(signature.attrs.iter().map(|attr| format!("{}Attr", attr.stem)));
    declared.extend(attrs.iter().map(|attr| format!("double {attr}")));
    let dtypes = [Element::Generic, Element::Second].map(|variable| {
        if !parameters.dtypes.iter().any(|(own, _)| *own == variable) {
            return "std::nullopt".to_owned();
        }
        declared.push(format!("std::optional<at::ScalarType> dtypeOf{variable}"));
        format!("dtypeOf{variable}")
    });
    let (returns, result) = match parameters.returned().count() {
        0 => ("void".to_owned(), None),
        1 => ("at::Tensor".to_owned(), Some("outputs[0]".to_owned())),
        count => (
            format!("std::tuple<{}>", vec!["at::Tensor"; count].join(", ")),
            Some(braced((0..count).map(|index| format!("outputs[{index}]")))),
        ),
    };
    let choices = [&spec.dtypes, &spec.second_dtypes].map(|dtypes| braced(dtypes.iter().copied().map(scalar_type)));
    json!({
        "returns": returns,
        "parameters": declared,
        "arguments": braced([braced(tensors), braced(attrs), braced(dtypes)]),
        "result": result,
        "dtypes": braced(choices),
        "inputs": Vec::from_iter(spec.inputs.iter().map(table_row)),
        "outputs": Vec::from_iter(spec.outputs.iter().map(table_row)),
    })
}

pub(super) fn braced<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("{{{}}}", join(items, ", "))
}

fn table_row(tensor: &TensorDecl) -> String {
    let (variable, fixed) = match tensor.element {
        Element::Fixed(dtype) => ("FIXED".to_owned(), scalar_type(dtype)),
        variable => (variable.to_string(), "{}"),
    };
    let type_text = if tensor.like.is_some() { "its `like`".to_owned() } else { tensor.type_text() };
    let mut cells = vec![format!("{:?}", tensor.name), format!("{type_text:?}"), variable, fixed.to_owned()];
    cells.extend(tensor.overwrites.map(|input| format!("/*overwrites=*/{input}")));
    cells.extend(tensor.default.map(|value| format!("NEW, /*fill=*/{}", cpp_double(value))));
    cells.pop_if(|last| last == "{}");
    braced(cells)
}

fn scalar_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Float16 => "at::kHalf",
        DType::BFloat16 => "at::kBFloat16",
        DType::Float32 => "at::kFloat",
        DType::Int8 => "at::kChar",
        DType::UInt8 => "at::kByte",
        DType::Int16 => "at::kShort",
        DType::Int32 => "at::kInt",
        DType::Int64 => "at::kLong",
        DType::Bool => "at::kBool",
    }
}
