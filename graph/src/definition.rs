//! Some nodes as a spec.

use std::collections::HashMap;
use std::rc::Rc;

use cannbot_base::{DType, Result, Shape, Source, text};
use cannbot_spec::file::{CaseEntry, TensorEntry};
use cannbot_spec::import::names::Names;
use cannbot_spec::{Binding, Spec, SpecFile};

use crate::formula::Name;
use crate::ir::{Graph, Kind, Node, Operand, ValueId};

/// A cache of specs starts anew when it has so many.
const MAX_CACHED: usize = 2048;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    /// 0 for an output, whose shape is inferred.
    rank: usize,
}

/// All of a spec but its sizes. Groups with the same one share an operator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Definition {
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) compute: String,
}

/// A definition, and the tensors of a graph that it is used on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fragment {
    pub(crate) definition: Definition,
    pub(crate) inputs: Vec<ValueId>,
    pub(crate) outputs: Vec<ValueId>,
}

/// What a spec calls its inputs and outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    /// `x`, `weight`, `y`: alike for all layers that are alike.
    ByRole,
    AsInModel,
}

struct Writer<'a> {
    graph: &'a Graph,
    naming: Naming,
    names: Names,
    named: HashMap<ValueId, String>,
    /// The dtype of each input, and of what only moves its elements.
    held_in: HashMap<ValueId, DType>,
    fragment: Fragment,
}

impl Fragment {
    pub(crate) fn of_node(graph: &Graph, node: &Node) -> Self {
        Self::new(graph, &[node], &node.outputs, Naming::ByRole)
    }

    pub(crate) fn new(graph: &Graph, nodes: &[&Node], outputs: &[ValueId], naming: Naming) -> Self {
        let (names, named, held_in, fragment) = Default::default();
        let mut writer = Writer { graph, naming, names, named, held_in, fragment };
        let written = Vec::from_iter(nodes.iter().flat_map(|node| node.outputs.iter().copied()));
        let passed_on = outputs.iter().map(|&value| Operand { value, role: "x" });
        let mut read = Vec::from_iter(nodes.iter().flat_map(|node| node.operands.iter().copied()).chain(passed_on));
        read.retain(|operand| !written.contains(&operand.value));
        // The first input is the one whose shape results and reports give.
        read.sort_by_key(|operand| graph[operand.value].constant.is_some());
        read.into_iter().for_each(|operand| writer.add_input(operand));
        let copies: String = outputs.iter().filter_map(|&output| writer.add_output(output)).collect();
        nodes.iter().for_each(|node| writer.add_node(node));
        writer.fragment.definition.compute += &copies;
        writer.fragment
    }

    pub(crate) fn shapes(&self, graph: &Graph) -> Vec<Shape> {
        self.inputs.iter().map(|&input| graph[input].shape().clone()).collect()
    }
}

impl Writer<'_> {
    fn claim(&mut self, value: ValueId, role: &str) -> String {
        self.names.claim(if self.naming == Naming::ByRole { role } else { &self.graph[value].name })
    }

    fn add_input(&mut self, Operand { value, role }: Operand) {
        if !self.named.contains_key(&value) {
            let (name, own) = (self.claim(value, role), &self.graph[value]);
            let port = Port { name: name.clone(), dtype: own.stored_dtype(), rank: own.shape().dims().len() };
            self.named.insert(value, name);
            self.held_in.insert(value, port.dtype);
            self.fragment.definition.inputs.push(port);
            self.fragment.inputs.push(value);
        }
    }

    /// Gives a statement if the tensor has another name already.
    fn add_output(&mut self, value: ValueId) -> Option<String> {
        let name = self.claim(value, "y");
        let port = Port { name: name.clone(), dtype: self.graph[value].stored_dtype(), rank: 0 };
        self.fragment.definition.outputs.push(port);
        self.fragment.outputs.push(value);
        let first = self.named.entry(value).or_insert_with(|| name.clone());
        (*first != name).then(|| format!("{name} = {first}\n"))
    }

    fn add_node(&mut self, node: &Node) {
        if let Some(&dtype) =
            self.held_in.get(&node.operands[0].value).filter(|_| matches!(node.kind, Kind::Transpose(_) | Kind::Layout))
        {
            self.held_in.insert(node.outputs[0], dtype);
        }
        let mut locals: HashMap<String, String> = HashMap::new();
        let statements = node.formula.spelled(|name| match name {
            Name::Operand(index) => self.operand(node, index),
            Name::Result(index) => {
                let claim = || self.names.claim(&format!("{}_out", node.op_type.to_lowercase()));
                self.named.entry(node.outputs[index]).or_insert_with(claim).clone()
            }
            Name::Local(word) => locals.entry(word.to_owned()).or_insert_with(|| self.names.claim(word)).clone(),
        });
        self.fragment.definition.compute += &statements;
    }

    /// A factor that is held in another float than the product's is cast.
    fn operand(&self, node: &Node, index: usize) -> String {
        let value = node.operands[index].value;
        let (name, own) = (&self.named[&value], &self.graph[value]);
        let wanted = node.precision.unwrap_or_else(|| own.dtype());
        let is_factor = node.is_product() && !node.is_quantised && index < 2 && own.is_float();
        match self.held_in.get(&value) {
            Some(&held) if is_factor && held != wanted => format!("cast({name}, {wanted})"),
            _ => name.clone(),
        }
    }
}

impl Definition {
    /// For these cases alone: a size that all have is a literal, and sizes that are equal in each share a name.
    pub(crate) fn file(&self, name: &str, cases: &[Vec<Shape>]) -> SpecFile {
        let mut named: HashMap<Vec<u64>, String> = HashMap::new();
        let mut file = self.file_with(name, |input, axis| {
            let sizes = Vec::from_iter(cases.iter().map(|case| case[input].dims()[axis]));
            match sizes.iter().all(|&size| size == sizes[0]) {
                true => sizes[0].to_string(),
                false => named
                    .entry(sizes)
                    .or_insert_with(|| format!("{}_D{axis}", self.inputs[input].name.to_uppercase()))
                    .clone(),
            }
        });
        file.cases = cases.iter().map(|shapes| self.case(shapes)).collect();
        file
    }

    pub(crate) fn case(&self, shapes: &[Shape]) -> CaseEntry {
        CaseEntry::new(self.inputs.iter().map(|port| &*port.name).zip(shapes))
    }

    /// `dimension` spells an axis of an input.
    pub(crate) fn file_with(&self, name: &str, mut dimension: impl FnMut(usize, usize) -> String) -> SpecFile {
        let t = self.outputs.iter().chain(&self.inputs).map(|port| port.dtype).find(|dtype| dtype.is_float());
        let entry = |port: &Port, brackets: String| {
            let element = if Some(port.dtype) == t { "T" } else { port.dtype.name() };
            (port.name.clone(), TensorEntry { type_text: format!("{element}{brackets}"), ..TensorEntry::default() })
        };
        let input = |(index, port): (usize, &Port)| {
            entry(port, format!("[{}]", text::join((0..port.rank).map(|axis| dimension(index, axis)), ", ")))
        };
        let mut file = SpecFile {
            name: name.to_owned(),
            inputs: self.inputs.iter().enumerate().map(input).collect(),
            outputs: self.outputs.iter().map(|port| entry(port, String::new())).collect(),
            compute: self.compute.clone(),
            ..SpecFile::default()
        };
        file.set_dtypes(t.as_slice());
        file
    }
}

pub(crate) fn parse(file: &SpecFile) -> Result<Spec> {
    Spec::parse(Source::new(format!("{}.yaml", file.name), file.to_yaml()))
}

/// A spec, bound to the only shapes that it takes.
pub(crate) struct Bound {
    pub(crate) spec: Spec,
    pub(crate) binding: Binding,
}

/// A model repeats its layers, and a spec is parsed once for all that are alike.
#[derive(Default)]
pub(crate) struct Specs(HashMap<(Definition, Vec<Shape>), Result<Rc<Bound>>>);

impl Specs {
    pub(crate) fn of(&mut self, graph: &Graph, fragment: &Fragment) -> Result<Rc<Bound>> {
        if self.0.len() >= MAX_CACHED {
            self.0.clear();
        }
        let bind = |(definition, shapes): &(Definition, Vec<Shape>)| {
            let spec = parse(&definition.file("group", std::slice::from_ref(shapes)))?;
            Ok(Rc::new(Bound { binding: spec.bind(spec.dtypes[0], shapes)?, spec }))
        };
        self.0.entry((fragment.definition.clone(), fragment.shapes(graph))).or_insert_with_key(bind).clone()
    }
}
