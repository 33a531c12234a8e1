//! PyTorch graphs as specs. Python only exports and dumps them: what each operator means is decided here.

mod formula;
mod graph;
pub mod names;
mod rules;
mod signature;
mod table;
pub mod task;
mod terms;
mod translate;

use cannbot_base::{DType, Error, Phrase, Result, Shape, Source, text};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::formula::Formula;
pub use self::graph::Graph;
use self::signature::Elements;
use crate::file::{CaseEntry, DTypeLists, Description, TensorEntry};
use crate::{Spec, SpecFile};

/// The Python that makes a [`Graph`], by file name.
pub const SCRIPTS: [(&str, &str); 4] = [
    ("attention.py", include_str!("python/attention.py")),
    ("graph.py", include_str!("python/graph.py")),
    ("scalars.py", include_str!("python/scalars.py")),
    ("unfixing.py", include_str!("python/unfixing.py")),
];

/// What is imported.
pub struct Subject<'a> {
    pub name: &'a str,
    pub file: &'a str,
    /// The names that a task gives its outputs.
    pub outputs: &'a [String],
}

/// One call of the code.
pub struct Example {
    pub graph: Graph,
    /// Shapes that are small enough to simulate, by the tensors' names in Python.
    pub shapes: IndexMap<String, Shape>,
    /// The names and values of the arguments that are not tensors.
    pub settings: Vec<(String, String)>,
}

/// An operator that serves some of the examples.
pub struct Variant {
    pub spec: Spec,
    pub examples: Vec<usize>,
    pub wiring: Wiring,
}

/// How a spec's names meet those of the code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wiring {
    /// The name in Python of each input.
    pub inputs: Vec<String>,
    pub attrs: Vec<String>,
    /// The output that each returned tensor is.
    pub returned: Vec<String>,
}

/// As few operators as serve all the examples.
pub fn variants(subject: &Subject<'_>, examples: &[Example]) -> Result<Vec<Variant>> {
    let translators = translate::all(examples.iter().map(|example| &example.graph))?;
    let formulas: Vec<Formula<'_>> =
        translators.into_iter().map(|own| Formula::new(own, subject.outputs)).collect::<Result<_>>()?;
    let keys: Vec<Vec<String>> = formulas.iter().map(Formula::key).collect();
    let calls = |members: &[usize]| members.iter().map(|&member| &formulas[member]).collect::<Vec<_>>();
    let mut groups: Vec<(Vec<usize>, Elements)> = Vec::new();
    for index in 0..examples.len() {
        let widened = |members: &[usize]| {
            let members = [members, &[index]].concat();
            let elements = (keys[members[0]] == keys[index]).then(|| signature::elements(&calls(&members)))??;
            Some((members, elements))
        };
        match groups.iter().enumerate().find_map(|(at, (members, _))| Some((at, widened(members)?))) {
            Some((at, group)) => groups[at] = group,
            None => groups.extend(widened(&[])),
        }
    }
    let (stem, count) = (names::word(subject.name, "op"), groups.len());
    let variant = |(number, (members, elements)): (usize, (Vec<usize>, Elements))| {
        let (calls, first) = (calls(&members), &formulas[members[0]]);
        let wiring = Wiring {
            inputs: first.inputs.iter().map(|input| input.given.python_name.clone()).collect(),
            attrs: first.attrs.iter().map(|attr| attr.given.python_name.clone()).collect(),
            returned: first.returned.clone(),
        };
        let served: Vec<&Example> = members.iter().map(|&member| &examples[member]).collect();
        let shapes = first
            .inputs
            .iter()
            .filter_map(|own| Some((&*own.given.name, served[0].shapes.get(&own.given.python_name)?)));
        let file = SpecFile {
            name: if count == 1 { stem.clone() } else { format!("{stem}_v{}", number + 1) },
            description: Some(describe(subject.file, first, &served, &wiring)),
            cases: vec![CaseEntry::new(shapes)],
            ..signed_file(&calls, &elements)
        };
        let spec = Spec::parse(Source::new("the imported spec", file.to_yaml()))
            .map_err(|error: Error| error.context("its translation is not a valid spec"))?;
        Ok(Variant { spec, examples: members, wiring })
    };
    groups.into_iter().enumerate().map(variant).collect()
}

/// The signature and the formula.
fn signed_file(calls: &[&Formula<'_>], elements: &Elements) -> SpecFile {
    let (first, mut names) = (calls[0], calls[0].names.clone());
    let patterns = signature::patterns(calls, &mut names);
    let entry = |tensor: usize| {
        let pattern = patterns.as_ref().and_then(|patterns| patterns.get(tensor));
        let brackets = pattern.map(|pattern| format!("[{}]", pattern.join(", "))).unwrap_or_default();
        TensorEntry::from(&*format!("{}{brackets}", elements.of_tensors[tensor]))
    };
    let variable = |index: usize| elements.variables.get(index).into_iter().flatten().map(DType::to_string).collect();
    let default = |index: usize| calls.iter().map(|call| call.attrs[index].value).find(|value| !value.is_nan());
    let dimension = |input: usize, axis| signature::entry(patterns.as_ref()?.get(input)?, axis);
    let outputs = first.outputs.iter().zip(first.inputs.len()..);
    SpecFile {
        dtypes: DTypeLists { t: variable(0), u: variable(1) },
        inputs: first.inputs.iter().enumerate().map(|(at, input)| (input.given.name.clone(), entry(at))).collect(),
        attrs: (first.attrs.iter().enumerate())
            .map(|(at, attr)| (attr.given.name.clone(), default(at).unwrap_or(1.0)))
            .collect(),
        outputs: outputs.map(|(output, at)| (output.name.clone(), entry(at))).collect(),
        compute: first.statements(&dimension, &mut names, true).join("\n"),
        ..SpecFile::default()
    }
}

/// Where the operator comes from, and which settings of the code it stands for.
fn describe(file: &str, formula: &Formula<'_>, served: &[&Example], wiring: &Wiring) -> Description {
    let conditions = &formula.translator.conditions;
    let is_fixed = |setting: &&(String, String)| {
        let is_stated = wiring.attrs.contains(&setting.0) || conditions.iter().any(|own| own.starts_with(&setting.0));
        !is_stated && served.iter().all(|example| example.settings.contains(setting))
    };
    let fixed = served[0].settings.iter().filter(is_fixed).map(|(name, value)| format!("{name} = {value}"));
    let terms = text::join(fixed.chain(conditions.iter().cloned()), ", ");
    let description = format!("Imported from {file}{}{terms}.", if terms.is_empty() { "" } else { ", for " });
    Description(Phrase::new(description.clone(), description))
}
