//! The host's part of a call: it checks the shapes, and works out the outputs' shapes and each launch's arguments.
//! It is written in Python for PyTorch and in C++ for TensorFlow and GE, over two libraries with the same functions.

use std::collections::BTreeMap;

use cannbot_base::text::join;
use cannbot_spec::ir::NodeId;
use cannbot_spec::{Dim, Spec};
use serde::Serialize;

use super::Program;
use super::names::{Names, listed};
use super::parameters::{Parameters, Scalar};
use super::sizes::{Demand, Whole};
use super::stage::Buffer;

/// The names that `plan.py` has of its own.
const OURS: &str = "np math float int shapes tensors launches rest";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Cpp,
}

/// The function `plan`, in pieces.
#[derive(Debug, Serialize)]
pub(crate) struct Plan {
    head: String,
    lines: Vec<String>,
    shapes: Vec<Entry>,
    launches: Vec<Launch>,
}

#[derive(Debug, Serialize)]
struct Entry {
    name: String,
    value: String,
}

#[derive(Debug, Serialize)]
struct Launch {
    batches: String,
    rows: String,
    columns: String,
    scalars: Vec<Entry>,
}

pub(super) struct Host<'a> {
    pub(super) program: &'a Program,
    pub(super) language: Language,
    names: Names,
    lines: Vec<String>,
    pub(super) wholes: BTreeMap<Whole, String>,
    pub(super) dims: Vec<String>,
    pub(super) attrs: Vec<String>,
    pub(super) sizes: BTreeMap<usize, String>,
    pub(super) reals: BTreeMap<NodeId, String>,
}

pub(super) fn plan(program: &Program, stages: &[Parameters], language: Language) -> Plan {
    let (spec, mut names) = (&program.spec, Names::beside(OURS));
    // In C++ a bare name could be a keyword or a macro.
    let mut take = |name: &str, suffix| match language {
        Language::Python if suffix != "shape" => names.take(name),
        _ => names.take(&format!("{name}_{suffix}")),
    };
    let inputs = Vec::from_iter(spec.inputs.iter().map(|input| take(&input.name, "shape")));
    let attrs = Vec::from_iter(spec.attrs().keys().map(|name| take(name, "attr")));
    let dims = spec.dims.iter().map(|name| take(name, "size")).collect();
    let wholes = inputs.iter().cloned().enumerate().map(|(index, name)| (Whole::Input(index), name)).collect();
    let (lines, sizes, reals) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    let mut host = Host { program, language, names, lines, wholes, dims, attrs: attrs.clone(), sizes, reals };
    host.bind();
    host.check();
    let entry = |(&buffer, name): (&Buffer, &String)| match buffer {
        Buffer::Input(index) => Entry { name: name.clone(), value: inputs[index].clone() },
        _ => Entry { name: name.clone(), value: host.shape(&program.shape_of(buffer)) },
    };
    let shapes = program.buffers.iter().map(entry).collect();
    let launches = stages.iter().enumerate().map(|(at, parameters)| host.launch(at, parameters)).collect();
    Plan { head: head(spec, &inputs, &attrs, language), lines: host.lines, shapes, launches }
}

fn head(spec: &Spec, inputs: &[String], attrs: &[String], language: Language) -> String {
    let inputs = spec.inputs.iter().zip(inputs).map(|(input, name)| match language {
        Language::Python if input.default.is_some() && input.pattern.is_some() => format!("{name}: shapes.Given"),
        Language::Python => format!("{name}: shapes.Shape"),
        Language::Cpp => format!("const Shape &{name}"),
    });
    let attrs = attrs.iter().map(|name| match language {
        Language::Python => format!("{name}: float"),
        Language::Cpp => format!("double {name}"),
    });
    let parameters = Vec::from_iter(inputs.chain(attrs));
    match language {
        Language::Python => listed("", "def plan(", &parameters, ") -> shapes.Plan:"),
        Language::Cpp => format!("inline Plan MakePlan({})", parameters.join(", ")),
    }
}

impl Host<'_> {
    /// A call of a function of the library, which has its name in snake case in Python and in Pascal case in C++.
    pub(super) fn call(&self, function: &str, arguments: &[&str]) -> String {
        let pascal = |word: &str| word[..1].to_uppercase() + &word[1..];
        match self.language {
            Language::Python => format!("shapes.{function}({})", arguments.join(", ")),
            Language::Cpp => format!("{}({})", join(function.split('_').map(pascal), ""), arguments.join(", ")),
        }
    }

    fn statement(&mut self, code: String) {
        self.lines.push(if self.language == Language::Cpp { code + ";" } else { code });
    }

    fn define(&mut self, cpp_type: &str, name: &str, value: &str) {
        let declared = if self.language == Language::Cpp { format!("const {cpp_type} ") } else { String::new() };
        self.statement(format!("{declared}{name} = {value}"));
    }

    pub(super) fn variable(&mut self, cpp_type: &str, wanted: &str, value: &str) -> String {
        let name = self.names.take(wanted);
        self.define(cpp_type, &name, value);
        name
    }

    /// Reads `...` and the named sizes off the inputs, and holds each input to its type.
    fn bind(&mut self) {
        let spec = &self.program.spec;
        let typed = Vec::from_iter(
            spec.inputs.iter().enumerate().filter_map(|(at, own)| Some((at, own, own.pattern.as_ref()?))),
        );
        let (mut rests, mut mentions) = (Vec::new(), vec![Vec::new(); spec.dims.len()]);
        for &(at, input, pattern) in &typed {
            let shape = &self.wholes[&Whole::Input(at)];
            for (entry, dim) in pattern.0.iter().enumerate() {
                let is_optional = input.default.is_some();
                match (dim, spec.dims.iter().position(|name| matches!(dim, Dim::Name(own) if own == name))) {
                    (Dim::Rest, _) if is_optional && pattern.is_open() && self.language == Language::Python => {
                        rests.push((true, format!("{shape} or ()")));
                    }
                    (Dim::Rest, _) => rests.push((is_optional, self.span(shape, entry, pattern.0.len() - entry - 1))),
                    (_, Some(dim)) => {
                        mentions[dim]
                            .push((is_optional, self.call("size_of", &[shape, &pattern.axis(entry).to_string()])));
                    }
                    _ => {}
                }
            }
        }
        if let Some(rest) = self.first_known(rests) {
            self.define("Shape", "rest", &rest);
            self.wholes.insert(Whole::Rest, "rest".to_owned());
        }
        for (name, mentions) in self.dims.clone().into_iter().zip(mentions) {
            self.first_known(mentions).into_iter().for_each(|size| self.define("Size", &name, &size));
        }
        for (at, input, _) in typed {
            let what = serde_json::Value::from(format!("{}: {}", input.name, input.type_text())).to_string();
            let (given, wanted) = (self.whole(Whole::Input(at)), self.shape(&self.program.shapes.inputs[at]));
            let check = self.call("expect_shape", &[&what, &given, &wanted]);
            let is_completed = self.language == Language::Python && input.default.is_some();
            self.statement(if is_completed { format!("{given} = {check}") } else { check });
        }
    }

    /// Python may lack an optional input, and a graph may not know a size. Each mention says whether it is optional.
    fn first_known(&self, mut mentions: Vec<(bool, String)>) -> Option<String> {
        if self.language == Language::Python {
            mentions.sort_by_key(|&(is_optional, _)| is_optional);
            mentions.truncate(if mentions.first()?.0 { mentions.len() } else { 1 });
        }
        mentions.into_iter().map(|(_, code)| code).reduce(|a, b| self.call("known", &[&a, &b]))
    }

    fn check(&mut self) {
        let shapes = &self.program.shapes;
        shapes.joints.keys().for_each(|&joint| _ = self.whole(Whole::Joint(joint)));
        for (&whole, peel) in shapes.peels.iter().filter(|(_, peel)| peel.is_exact || peel.lead + peel.assured > 0) {
            let (shape, least) = (self.whole(whole), peel.lead + peel.assured);
            let most = if peel.is_exact { least } else { cannbot_base::Shape::MAX_RANK };
            self.statement(self.call("expect_rank", &[&shape, &least.to_string(), &most.to_string()]));
        }
        for demand in &shapes.sizes.demands {
            let (function, a, b, otherwise) = match demand {
                Demand::Equal(a, b, otherwise) => ("expect_equal", a, b, otherwise),
                Demand::Filled { length, wanted, otherwise } => ("expect_filled", length, wanted, otherwise),
            };
            let [a, b] = [a, b].map(|size| self.size(size));
            self.statement(self.call(function, &[&a, &b, &format!("\"{otherwise}\"")]));
        }
    }

    fn launch(&mut self, at: usize, parameters: &Parameters) -> Launch {
        let (stage, tiling) = (&self.program.stages[at], &self.program.tilings[at]);
        let batches = self.size(&tiling.outer.iter().map(|&axis| stage.axes[axis].clone()).product());
        let rows = tiling.rows.map_or("1".to_owned(), |axis| self.size(&stage.axes[axis]));
        let columns = self.size(&stage.axes[tiling.columns]);
        let scalar = |(scalar, name): &(Scalar, String)| {
            let value = match (scalar, self.language) {
                (Scalar::Size(size), _) => self.size(size),
                (Scalar::Real(node), Language::Python) => format!("float({})", self.real(*node)),
                (Scalar::Real(node), Language::Cpp) => format!("Float({})", self.real(*node)),
                (Scalar::Whole(node), Language::Python) => format!("int({})", self.real(*node)),
                (Scalar::Whole(node), Language::Cpp) => format!("Int({})", self.real(*node)),
            };
            Entry { name: name.clone(), value }
        };
        Launch { batches, rows, columns, scalars: parameters.scalars.iter().map(scalar).collect() }
    }
}
