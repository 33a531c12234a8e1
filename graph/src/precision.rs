//! In which float each node takes its factors and stores its results. Vector arithmetic is in float32 whatever it is.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cannbot_base::{DType, Error, Result, text};
use cannbot_onnx::Constant;

use crate::ir::{Graph, Kind, Node, Value};
use crate::model::Model;
use crate::profile::family;

const MAX_LIST_BYTES: u64 = 4 << 20;
const BY_TYPE: &str = "OpType::";

/// Wherever a dtype is `None`, it is the model's own.
#[derive(Debug, Clone, Default)]
pub struct Precision {
    pub(crate) usual: Option<DType>,
    by_name: HashMap<String, Option<DType>>,
    by_type: HashMap<String, Option<DType>>,
}

impl Precision {
    pub fn new(usual: Option<DType>) -> Self {
        Self { usual, ..Self::default() }
    }

    /// Each selector is a node's name, or else an operator type as ONNX or ATC writes it. Those nodes are not quantised.
    pub fn choose<'a>(
        &mut self,
        model: &Model,
        selectors: impl IntoIterator<Item = &'a str>,
        dtype: Option<DType>,
    ) -> Result<()> {
        let nodes = &model.graph().node;
        let (names, types): (HashSet<&str>, HashSet<&str>) =
            nodes.iter().map(|node| (node.label(), &*node.op_type)).unzip();
        for selector in selectors.into_iter().map(str::trim) {
            let op_type = selector.trim_start_matches(BY_TYPE).trim();
            let is_meant =
                |own: &&&str| **own == op_type || (!types.contains(op_type) && family(own) == family(op_type));
            if names.contains(selector) {
                self.by_name.insert(selector.to_owned(), dtype);
            } else if types.iter().any(|own| is_meant(&own)) {
                self.by_type.extend(types.iter().filter(is_meant).map(|&own| (own.to_owned(), dtype)));
            } else {
                let known = nodes.iter().flat_map(|node| [&*node.op_type, node.label()]);
                let message = format!("the model has no node, and no operator type, `{}`", selector.escape_debug());
                return Err(Error::input(message).suggesting(op_type, known));
            }
        }
        Ok(())
    }

    /// The file of ATC's `--keep_dtype`: a selector on each line.
    pub fn keep_listed(&mut self, model: &Model, path: &Path) -> Result<()> {
        let source = text::read(path, MAX_LIST_BYTES)?;
        let lines = source.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        self.choose(model, lines, None).map_err(|error| error.context(&source.name))
    }

    pub(crate) fn uses(&self, dtype: DType) -> bool {
        self.by_name.values().chain(self.by_type.values()).chain([&self.usual]).any(|&own| own == Some(dtype))
    }

    /// What was chosen for any of the file's nodes that this one stands for. A name holds against a type.
    pub(crate) fn chosen_for(&self, model: &Model, node: &Node) -> Option<Option<DType>> {
        let sources = || node.sources.iter().map(|&place| &model.graph().node[place]);
        let by_name = sources().find_map(|own| self.by_name.get(own.label()));
        by_name.or_else(|| sources().find_map(|own| self.by_type.get(&own.op_type))).copied()
    }

    /// A node with a number that the dtype cannot hold keeps its own: attention's masks are made with float32's least.
    pub(crate) fn of(&self, model: &Model, node: &Node) -> Option<DType> {
        self.chosen_for(model, node)
            .unwrap_or(self.usual)
            .filter(|dtype| !node.formula.has_number_over(dtype.max_value()))
    }

    /// The model's inputs and outputs keep their dtypes, and so does what an unsupported node reads.
    pub(crate) fn apply(&self, model: &Model, graph: &mut Graph) {
        if self.usual.is_none() && self.by_name.is_empty() && self.by_type.is_empty() {
            return;
        }
        graph.nodes.iter_mut().filter(|node| node.is_work()).for_each(|node| node.precision = self.of(model, node));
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
        let by_others = graph.nodes.iter().filter(|node| node.kind == Kind::Foreign).flat_map(Node::inputs);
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
