//! The user's own model, with a custom node for each group that was built.
//!
//! A custom node takes over the names of its group's results, and whatever nothing reads any more is dropped. So every
//! other node stays as it was, with its open dimensions and its dtypes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use cannbot_base::rules::gates::GROUP_NOT_BUILT;
use cannbot_base::{DType, Error, Finding, Result};
use cannbot_onnx::proto::{self, Attribute, Dimension, Node, OperatorSet, ValueInfo};

use crate::analysis::Analysis;
use crate::ir::{Value, ValueId};
use crate::plan::{Group, Plan};

/// From this version on, an initializer need not be an input too.
const LEAST_IR_VERSION: i64 = 4;
const OPSET_WITH_BFLOAT16: i64 = 13;
/// Arithmetic on shapes is folded. Weights keep the nodes that compute them, which may say how they are quantised.
const MAX_FOLDED_ELEMENTS: u64 = 64;

/// The node that an operator's plugin maps.
#[derive(Debug, Clone)]
pub struct Custom {
    /// Its place among the analysis's.
    pub operator: usize,
    op_type: String,
    set: OperatorSet,
}

impl Custom {
    /// From the model of one node that the operator's `onnx` export has.
    pub fn read(operator: usize, exported: &Path) -> Result<Self> {
        let model = cannbot_onnx::read(exported)?;
        let node = model.graph.iter().flat_map(|graph| &graph.node).find(|node| !node.is_standard());
        let set = node.and_then(|node| model.opset_import.iter().find(|set| set.domain == node.domain));
        let (node, set) =
            node.zip(set).ok_or_else(|| Error::input(format!("{} has no custom node", exported.display())))?;
        Ok(Self { operator, op_type: node.op_type.clone(), set: set.clone() })
    }
}

/// Refuses, before anything is built, what would give no valid model.
pub fn check_writable(analysis: &Analysis<'_>) -> Result<()> {
    match analysis.model.opset {
        opset @ ..OPSET_WITH_BFLOAT16 if analysis.options.precision.uses(DType::BFloat16) => {
            Err(Error::input(format!("the model has opset {opset}, which has no bfloat16"))
                .with_help(format!("export it with opset {OPSET_WITH_BFLOAT16} or later, or pass --no-build")))
        }
        _ => Ok(()),
    }
}

/// Where the written model is not what was analysed: only a custom node computes in INT8.
pub fn omissions(analysis: &Analysis<'_>, built: &[usize]) -> Option<Finding> {
    let Plan { graph, groups, .. } = &analysis.plans[0];
    let left = groups.iter().filter(|group| !group.is_replaced_by(built)).flat_map(|group| group.nodes_in(graph));
    let count = left.filter(|node| node.is_quantised).count();
    let message = format!("{count} layer(s) are in INT8 in the report, and stay floats in the written model");
    (count > 0).then(|| Finding::new(&GROUP_NOT_BUILT, message, "leave out --top, or exempt them with --keep"))
}

struct Rewriter<'a> {
    analysis: &'a Analysis<'a>,
    /// At each gear, the tensors by name.
    values: Vec<HashMap<&'a str, &'a Value>>,
    taken: HashSet<String>,
    /// The name of a tensor in a dtype, where that is not the file's own.
    spelled: HashMap<(ValueId, DType), String>,
    graph: proto::Graph,
}

pub fn rewritten(analysis: &Analysis<'_>, customs: &[Custom]) -> proto::Model {
    let (file, plan) = (analysis.model.graph(), &analysis.plans[0]);
    let values = analysis
        .plans
        .iter()
        .map(|plan| plan.graph.values.iter().filter(|own| !own.is_derived).map(|own| (&*own.name, own)).collect())
        .collect();
    let named = file.input.iter().map(|own| &own.name).chain(file.initializer.iter().map(|own| &own.name));
    let taken =
        named.chain(file.node.iter().flat_map(|node| node.output.iter().chain([&node.name]))).cloned().collect();
    let graph = proto::Graph { name: file.name.clone(), output: file.output.clone(), ..proto::Graph::default() };
    let mut rewriter = Rewriter { analysis, values, taken, spelled: HashMap::new(), graph };

    // Each comes in the place of its group's last node.
    let mut replacing: BTreeMap<usize, (&Group, &Custom)> = BTreeMap::new();
    for group in plan.groups.iter().filter(|group| group.is_replaceable) {
        let custom = customs.iter().find(|custom| group.operator == Some(custom.operator));
        replacing.extend(group.sources(&plan.graph).pop_last().zip(custom.map(|custom| (group, custom))));
    }
    for (place, node) in file.node.iter().enumerate() {
        match replacing.get(&place) {
            Some(&(group, custom)) => rewriter.add_custom(group, custom, node.label()),
            None => rewriter.add_unless_folded(node),
        }
    }
    let mut model = proto::Model {
        graph: Some(rewriter.finish()),
        producer_name: "cannbot".to_owned(),
        ..analysis.model.proto.clone()
    };
    model.ir_version = model.ir_version.max(LEAST_IR_VERSION);
    for Custom { set, .. } in customs {
        model.opset_import.extend(model.opset_import.iter().all(|own| own.domain != set.domain).then(|| set.clone()));
    }
    model
}

impl Rewriter<'_> {
    fn fresh(&mut self, wanted: String) -> String {
        let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}_{number}")));
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    /// A node with no name gets one, by which ATC's config files can refer to it.
    fn add_unless_folded(&mut self, node: &Node) {
        let Analysis { fixed, plans, .. } = self.analysis;
        let elements = |name: &str| {
            let constant = plans[0].graph[*fixed.get(&(name.to_owned(), false))?].constant.as_ref()?;
            let is_about_shapes = matches!(constant.dtype(), DType::Int32 | DType::Int64);
            (is_about_shapes && constant.shape().elements() <= MAX_FOLDED_ELEMENTS).then(|| constant.to_proto(name))
        };
        match node.writes().map(elements).collect::<Option<Vec<_>>>().filter(|_| plans[0].lowered.pinned.is_empty()) {
            Some(tensors) => self.graph.initializer.extend(tensors),
            None if node.name.is_empty() => {
                let name = self.fresh(format!("{}/{}", node.label(), node.op_type));
                self.graph.node.push(Node { name, ..node.clone() });
            }
            None => self.graph.node.push(node.clone()),
        }
    }

    fn add_custom(&mut self, group: &Group, custom: &Custom, last_node: &str) {
        let graph = &self.analysis.plans[0].graph;
        let input = group.fragment.inputs.iter().map(|&input| self.input(input)).collect();
        let output = Vec::from_iter(group.fragment.outputs.iter().map(|&output| self.output(output)));
        let name = self.fresh(format!("{last_node}/{}", custom.op_type));
        let (op_type, domain) = (custom.op_type.clone(), custom.set.domain.clone());
        self.graph.node.push(Node { input, output: output.clone(), name, op_type, domain, ..Node::default() });
        for (&value, written) in
            group.fragment.outputs.iter().zip(output).filter(|(own, name)| graph[**own].name != *name)
        {
            self.add_cast(written, graph[value].name.clone(), graph[value].dtype());
        }
    }

    /// The name of a tensor in the dtype that kernels hold it in.
    fn input(&mut self, id: ValueId) -> String {
        let value = &self.analysis.plans[0].graph[id];
        let dtype = value.stored_dtype();
        if let Some(name) = self.spelled.get(&(id, dtype)) {
            return name.clone();
        } else if dtype == value.dtype() && !value.is_derived {
            return value.name.clone();
        }
        let name =
            self.fresh(if dtype == value.dtype() { value.name.clone() } else { format!("{}/{dtype}", value.name) });
        match value.constant.as_ref().filter(|_| self.analysis.fixed.contains_key(&value.key())) {
            Some(constant) => self.graph.initializer.push(constant.cast(dtype).to_proto(&name)),
            None => self.add_cast(value.name.clone(), name.clone(), dtype),
        }
        self.spelled.insert((id, dtype), name.clone());
        name
    }

    /// No tool can infer a custom node's types, so the file states them.
    fn output(&mut self, id: ValueId) -> String {
        let value = &self.analysis.plans[0].graph[id];
        let dtype = value.stored_dtype();
        let name =
            if dtype == value.dtype() { value.name.clone() } else { self.fresh(format!("{}/{dtype}", value.name)) };
        if self.graph.output.iter().all(|output| output.name != name) {
            let dims = (0..value.shape().dims().len())
                .map(|axis| Dimension { dim_value: self.fixed_size(&value.name, axis), dim_param: None });
            self.graph.value_info.push(ValueInfo::with_dimensions(&name, dtype, dims.collect()));
        }
        self.spelled.insert((id, dtype), name.clone());
        name
    }

    fn add_cast(&mut self, from: String, to: String, dtype: DType) {
        let target = Attribute {
            name: "to".to_owned(),
            i: Some(proto::data_type(dtype).into()),
            kind: proto::ATTRIBUTE_INT,
            ..Attribute::default()
        };
        let (name, op_type) = (self.fresh(format!("{to}/Cast")), "Cast".to_owned());
        self.graph.node.push(Node {
            input: vec![from],
            output: vec![to],
            name,
            op_type,
            attribute: vec![target],
            ..Node::default()
        });
    }

    /// The size of an axis, if it has the same at every gear.
    fn fixed_size(&self, tensor: &str, axis: usize) -> Option<i64> {
        let size =
            |values: &HashMap<&str, &Value>| values.get(tensor)?.of_type.as_ref().ok()?.shape.dims().get(axis).copied();
        size(&self.values[0])
            .filter(|&first| self.values.iter().all(|values| size(values) == Some(first)))
            .map(u64::cast_signed)
    }

    /// Operators are built for the gears alone, so an input's dimension that all of them agree on is no longer open.
    fn finish(mut self) -> proto::Graph {
        let model = self.analysis.model;
        for mut input in model.inputs.iter().cloned() {
            let shape = input.of_type.as_mut().and_then(|own| own.tensor_type.as_mut()?.shape.as_mut());
            for (axis, dim) in shape.into_iter().flat_map(|shape| &mut shape.dim).enumerate() {
                self.fixed_size(&input.name, axis)
                    .into_iter()
                    .for_each(|size| *dim = Dimension { dim_value: Some(size), dim_param: None });
            }
            self.graph.input.push(input);
        }
        let mut graph = self.graph;
        graph.initializer.extend(model.graph().initializer.iter().cloned());
        let stated: HashSet<String> = graph.value_info.iter().map(|own| own.name.clone()).collect();
        graph.value_info.extend(model.graph().value_info.iter().filter(|own| !stated.contains(&own.name)).cloned());
        let needed: HashSet<String> = graph.needed_names().into_iter().map(str::to_owned).collect();
        graph.node.retain(|node| node.writes().any(|name| needed.contains(name)));
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        graph.value_info.retain(|tensor| needed.contains(&tensor.name));
        graph
    }
}
