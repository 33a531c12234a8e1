//! The rows that `fixtures/expected_tensors.py` wrote, each as a spec with its inputs and the libraries' outputs.

use std::sync::LazyLock;

use cannbot_base::data::Overrides;
use cannbot_base::{DType, Result, Shape, Source, Tensor, text};
use cannbot_spec::{Binding, Catalog, Element, Param, Spec, Types};
use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Deserialize)]
struct Stored {
    dtype: DType,
    shape: Shape,
    values: String,
}

#[derive(Deserialize)]
pub(crate) struct Row {
    pub(crate) formula: Option<String>,
    pub(crate) op: Option<String>,
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    settings: IndexMap<String, Param>,
    outputs: Vec<Stored>,
}

pub(crate) struct Call {
    pub(crate) spec: Spec,
    pub(crate) binding: Binding,
    pub(crate) inputs: Vec<Tensor>,
}

#[derive(Deserialize)]
pub(crate) struct Fixture {
    inputs: IndexMap<String, Stored>,
    #[serde(skip)]
    pub(crate) rows: Vec<Row>,
}

impl Stored {
    fn numbers(&self) -> Vec<f64> {
        self.values.split_whitespace().map(|value| value.parse().unwrap()).collect()
    }

    fn tensor(&self) -> Tensor {
        let numbers = self.numbers();
        Tensor::from_fn(self.dtype, self.shape.clone(), |at| numbers[at])
    }
}

impl Fixture {
    pub(crate) fn load() -> Self {
        Self::parse(include_str!("../fixtures/expected_tensors.jsonl"))
    }

    pub(crate) fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let header: Self = serde_json::from_str(lines.next().unwrap()).unwrap();
        Self { rows: lines.map(|line| serde_json::from_str(line).unwrap()).collect(), ..header }
    }

    pub(crate) fn call(&self, row: &Row) -> Result<Call> {
        let (yaml, names) = match &row.formula {
            Some(formula) => self.formula_spec(formula, &row.outputs[0]),
            None => (self.operator_spec(row), row.inputs.iter().map(String::as_str).collect()),
        };
        let spec = Spec::parse(Source::new("spec.yaml", yaml))?;
        let inputs: Vec<Tensor> = names.iter().map(|name| self.inputs[*name].tensor()).collect();
        let dtypes = inputs.iter().map(Tensor::dtype).chain(row.outputs.iter().map(|output| output.dtype));
        let meaning = |variable| {
            let mut tensors = spec.tensors().zip(dtypes.clone());
            tensors.find(|(tensor, _)| tensor.element == variable).map_or(spec.dtypes[0], |(_, dtype)| dtype)
        };
        let shapes: Vec<Shape> = inputs.iter().map(|input| input.shape().clone()).collect();
        let binding = spec.bind(Types { t: meaning(Element::Generic), u: meaning(Element::Second) }, &shapes)?;
        Ok(Call { spec, binding, inputs })
    }

    /// An integer result is stored wide, so that only the formula itself can wrap it.
    fn formula_spec(&self, formula: &str, output: &Stored) -> (String, Vec<&str>) {
        let words = || formula.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names: Vec<&str> =
            self.inputs.keys().map(String::as_str).filter(|name| words().any(|word| word == *name)).collect();
        let list = |part: fn(&Stored) -> String| {
            text::join(names.iter().map(|name| format!("{name}: {}", part(&self.inputs[*name]))), ", ")
        };
        let (types, shapes) = (list(|input| input.dtype.to_string()), list(|input| input.shape.to_string()));
        let dtype = if output.dtype.is_float() { DType::Float32 } else { DType::Int64 };
        let signature = format!("inputs: {{{types}}}, outputs: {{out: {dtype}}}, cases: [{{{shapes}}}]");
        (format!("{{name: op, {signature}, compute: 'out = {formula}'}}"), names)
    }

    fn operator_spec(&self, row: &Row) -> String {
        static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::load(&Overrides::none()).unwrap());
        let mut file = CATALOG.get(row.op.as_ref().unwrap()).unwrap().file.clone();
        for (name, value) in &row.settings {
            match file.attrs.get_mut(name) {
                Some(attribute) => *attribute = value.to_string().parse().unwrap(),
                None => file.params[name] = value.clone(),
            }
        }
        file.cases.clear();
        file.to_yaml()
    }
}

impl Row {
    pub(crate) fn label(&self) -> String {
        self.formula.clone().unwrap_or_else(|| format!("{:?} {:?}", self.op, self.settings))
    }

    /// How some outputs, each with its shape, differ from the library's by more than a rounding to float32.
    pub(crate) fn disagreement(&self, outputs: &[(Shape, Vec<f64>)]) -> Option<String> {
        let agrees = |((shape, values), stored): (&(Shape, Vec<f64>), &Stored)| {
            let limit = |expected: f64| if stored.dtype.is_float() { 1e-7 * expected.abs() + 1e-13 } else { 0.0 };
            let is_close = |(&found, expected): (&f64, f64)| {
                found == expected
                    || (found.is_nan() && expected.is_nan())
                    || (expected.is_finite() && (found - expected).abs() <= limit(expected))
            };
            *shape == stored.shape && values.iter().zip(stored.numbers()).all(is_close)
        };
        let all_agree = outputs.len() == self.outputs.len() && outputs.iter().zip(&self.outputs).all(agrees);
        let expected =
            text::join(self.outputs.iter().map(|output| format!("{} {}", output.shape, output.values)), "; ");
        (!all_agree).then(|| format!("{}: {outputs:?}, expected {expected}", self.label()))
    }
}
