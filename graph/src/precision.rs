//! In which float each node takes its factors and stores its results. Vector arithmetic is in float32 whatever it is.

use std::fmt;
use std::path::Path;

use cannbot_base::{DType, Error, Result, text};
use cannbot_onnx::{Constant, proto};

use crate::ir::{Graph, Node, Value};
use crate::model::Model;

const MAX_LIST_BYTES: u64 = 1 << 20;
const BY_TYPE: &str = "OpType::";

/// As ATC writes it: a node's name, or `OpType::Conv`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    Type(String),
    Node(String),
}

#[derive(Debug, Clone, Default)]
pub struct Precision {
    /// For every node that no selector names. `None` stands for the model's own dtypes.
    pub usual: Option<DType>,
    /// A name holds against a type, and a later entry against an earlier one. These nodes are not quantised.
    pub chosen: Vec<(Selector, Option<DType>)>,
}

impl Selector {
    /// A bare word is a type, unless a node has that name.
    pub fn new(text: &str, model: &Model) -> Result<Self> {
        let (text, nodes) = (text.trim(), &model.graph().node);
        let (name, of_type) =
            (Self::Node(text.to_owned()), Self::Type(text.trim_start_matches(BY_TYPE).trim().to_owned()));
        [name, of_type].into_iter().find(|own| nodes.iter().any(|node| own.names(node))).ok_or_else(|| {
            let known = nodes.iter().flat_map(|node| [&*node.op_type, node.label()]);
            Error::input(format!("the model has no node, and no operator type, `{}`", text.escape_debug()))
                .suggesting(text.trim_start_matches(BY_TYPE), known)
        })
    }

    /// The file of ATC's `--keep_dtype`: one on each line.
    pub fn read_list(path: &Path, model: &Model) -> Result<Vec<Self>> {
        let source = text::read(path, MAX_LIST_BYTES)?;
        let lines = (1..)
            .zip(source.text.lines().map(str::trim))
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        lines
            .map(|(number, line)| {
                Self::new(line, model).map_err(|error| error.context(format!("{}:{number}", source.name)))
            })
            .collect()
    }

    fn names(&self, node: &proto::Node) -> bool {
        match self {
            Self::Type(op_type) => node.op_type == *op_type,
            Self::Node(name) => node.label() == name,
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(op_type) => write!(f, "{BY_TYPE}{op_type}"),
            Self::Node(name) => f.write_str(name),
        }
    }
}

impl Precision {
    /// What a selector says of any of the file's nodes that this one stands for.
    pub(crate) fn chosen_for(&self, model: &Model, node: &Node) -> Option<Option<DType>> {
        let names_it =
            |selector: &Selector| node.sources.iter().any(|&place| selector.names(&model.graph().node[place]));
        let named = self.chosen.iter().filter(|(selector, _)| names_it(selector));
        named.max_by_key(|(selector, _)| matches!(selector, Selector::Node(_))).map(|&(_, dtype)| dtype)
    }

    /// The model's inputs and outputs keep their dtypes, and so does what an unsupported node reads.
    pub(crate) fn apply(&self, model: &Model, graph: &mut Graph) {
        if self.usual.is_none() && self.chosen.is_empty() {
            return;
        }
        for node in graph.nodes.iter_mut().filter(|node| node.is_work()) {
            // Attention's masks are made with float32's least number.
            let holds = |dtype: &DType| !node.formula.has_number_over(dtype.max_value());
            node.precision = self.chosen_for(model, node).unwrap_or(self.usual).filter(holds);
        }
        let (owners, readers) = (graph.owners(), graph.readers());
        let mut stored = vec![None; graph.values.len()];
        for node in &graph.nodes {
            node.outputs.iter().for_each(|output| stored[output.index()] = node.precision);
        }
        for id in graph.ids().filter(|&id| graph[id].constant.is_some()) {
            let mut precisions = readers[id.index()].iter().map(|&reader| graph.nodes[reader].precision);
            let agreed = precisions.next().filter(|first| precisions.all(|other| other == *first)).flatten();
            stored[id.index()] = agreed.filter(|&dtype| is_worth_storing_in(&graph[id], dtype));
        }
        let by_others = graph.nodes.iter().filter(|node| node.kind == crate::ir::Kind::Foreign).flat_map(Node::inputs);
        by_others.chain(graph.outputs.iter().copied()).for_each(|fixed| stored[owners[fixed.index()].index()] = None);
        for id in graph.ids() {
            graph[id].stored = stored[owners[id.index()].index()].filter(|_| graph[id].is_float());
        }
    }
}

/// Biases, scales and other vectors cost little, and stay as they are.
fn is_worth_storing_in(value: &Value, dtype: DType) -> bool {
    let fits = |constant: &Constant| {
        constant.floats().iter().all(|own| !own.is_finite() || f64::from(own.abs()) <= dtype.max_value())
    };
    value.is_float()
        && value.shape().dims().iter().filter(|&&size| size > 1).count() > 1
        && value.constant.as_ref().is_some_and(fits)
}
