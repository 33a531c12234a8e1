//! C++ names from the spec's names. Each gets a suffix, so none can be a keyword, a macro or one of ours.

use std::collections::HashSet;

use cannbot_spec::{Spec, TensorDecl};
use serde::Serialize;

/// Hands out camelCase stems, each only once.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stems(HashSet<String>);

impl Stems {
    pub(crate) fn take(&mut self, name: &str) -> String {
        let pascal = pascal_case(name);
        let stem = match pascal.chars().next() {
            Some(first) if first.is_ascii_alphabetic() => first.to_ascii_lowercase().to_string() + &pascal[1..],
            _ => format!("v{pascal}"),
        };
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        std::iter::once(stem.clone()).chain(numbered).find(|stem| self.0.insert(stem.clone())).unwrap_or(stem)
    }
}

fn pascal_case(name: &str) -> String {
    name.split('_').filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// The names that the kernel, the tiling and the host must agree on.
#[derive(Debug, Clone, Serialize)]
pub struct Signature {
    pub name: String,
    /// The operator's name in PascalCase.
    pub title: String,
    /// The operator's name as the start of a macro.
    pub guard: String,
    pub inputs: Vec<TensorName>,
    pub outputs: Vec<TensorName>,
    /// The inputs, then the outputs.
    pub tensors: Vec<TensorName>,
    pub attrs: Vec<AttrName>,
    #[serde(skip)]
    pub(crate) stems: Stems,
}

#[derive(Debug, Clone, Serialize)]
pub struct TensorName {
    pub name: String,
    pub stem: String,
    pub cpp_type: &'static str,
    /// `T`, or a dtype.
    pub element: String,
    pub type_text: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct AttrName {
    pub name: String,
    pub stem: String,
    pub default: String,
}

impl Signature {
    pub fn of(spec: &Spec) -> Self {
        let mut stems = Stems::default();
        let mut tensor = |tensor: &TensorDecl| TensorName {
            name: tensor.name.clone(),
            stem: stems.take(&tensor.name),
            cpp_type: super::cpp_type(tensor.element),
            element: tensor.element.to_string(),
            type_text: tensor.type_text(),
        };
        let inputs: Vec<_> = spec.inputs.iter().map(&mut tensor).collect();
        let outputs: Vec<_> = spec.outputs.iter().map(&mut tensor).collect();
        let attr = |(name, &default): (&String, &f64)| AttrName {
            name: name.clone(),
            stem: stems.take(name),
            default: super::expression::cpp_double(default),
        };
        let attrs = spec.attrs().iter().map(attr).collect();
        let tensors = [inputs.clone(), outputs.clone()].concat();
        let (name, title) = (spec.name().to_owned(), pascal_case(spec.name()));
        Self { guard: name.to_uppercase(), name, title, inputs, outputs, tensors, attrs, stems }
    }
}
