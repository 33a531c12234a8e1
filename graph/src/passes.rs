//! Rewrites that leave a graph's results as they are, with fewer nodes.

use std::collections::HashMap;

use cannbot_base::{Shape, text};
use cannbot_onnx::Constant;
use serde::Serialize;

use crate::formula::Formula;
use crate::ir::{Graph, Kind, Node, ValueId};

/// Constants of up to so many elements count as one if they are equal.
const MAX_COMPARED_ELEMENTS: u64 = 4096;

/// How many nodes each pass took out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Removed {
    pub constant: usize,
    pub dead: usize,
    pub identity: usize,
    pub duplicate: usize,
    pub batch_norm: usize,
    /// Transposes and reshapes that became part of the next one.
    pub merged: usize,
}

impl Removed {
    /// For the end of a sentence about the nodes. Empty if there were none.
    pub fn remark(self) -> String {
        let counts = [
            (self.constant, "constant"),
            (self.dead, "dead"),
            (self.identity, "changing nothing"),
            (self.duplicate, "duplicate"),
            (self.batch_norm, "batch norms"),
            (self.merged, "transposes and reshapes"),
        ];
        let said = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        if self == Self::default() { String::new() } else { format!("; taken out: {}", text::join(said, ", ")) }
    }
}

pub(crate) fn simplify(graph: &mut Graph, folds_batch_norm: bool, removed: &mut Removed) {
    forward(graph, removed);
    removed.merged += drop_dead(graph);
    if folds_batch_norm {
        fold_batch_norms(graph, removed);
    }
}

/// Has every node read the earliest tensor that will do, and drops those that this makes needless.
fn forward(graph: &mut Graph, removed: &mut Removed) {
    let mut same_as = equal_constants(graph);
    let mut writers: HashMap<ValueId, usize> = HashMap::new();
    let mut seen: HashMap<(Formula, Vec<ValueId>), usize> = HashMap::new();
    for mut node in std::mem::take(&mut graph.nodes) {
        node.operands.iter_mut().for_each(|operand| operand.value = same_as[operand.value.index()]);
        let source = node.inputs().next().and_then(|first| writers.get(&first));
        if let Some(&source) = source {
            absorb(graph, &mut node, &graph.nodes[source]);
        }
        let key = (node.formula.clone(), Vec::from_iter(node.inputs()));
        let is_alike = |twin: &&Node| {
            let types = |node: &Node| Vec::from_iter(node.outputs.iter().map(|&own| graph[own].of_type.clone().ok()));
            node.kind != Kind::Foreign && types(twin) == types(&node)
        };
        if changes_nothing(graph, &node) {
            same_as[node.outputs[0].index()] = node.operands[0].value;
            removed.identity += 1;
        } else if let Some(twin) = seen.get(&key).map(|&twin| &graph.nodes[twin]).filter(is_alike) {
            node.outputs.iter().zip(&twin.outputs).for_each(|(own, &first)| same_as[own.index()] = first);
            removed.duplicate += 1;
        } else {
            writers.insert(node.outputs[0], graph.nodes.len());
            seen.insert(key, graph.nodes.len());
            graph.nodes.push(node);
        }
    }
    graph.outputs.iter_mut().for_each(|output| *output = same_as[output.index()]);
}

/// For each value, the first that is known to be the same.
fn equal_constants(graph: &Graph) -> Vec<ValueId> {
    let mut first: HashMap<&Constant, ValueId> = HashMap::new();
    let mut same_as = |id: ValueId| match graph[id].constant.as_ref() {
        Some(constant) if constant.shape().elements() <= MAX_COMPARED_ELEMENTS => *first.entry(constant).or_insert(id),
        _ => id,
    };
    graph.ids().map(&mut same_as).collect()
}

/// Makes a view of a view one view, and a transpose of a transpose one transpose.
fn absorb(graph: &Graph, node: &mut Node, source: &Node) {
    match (&mut node.kind, &source.kind) {
        (Kind::View, Kind::View) => {
            node.formula =
                Formula::view(graph[source.operands[0].value].shape().dims(), graph[node.outputs[0]].shape().dims());
        }
        (Kind::Transpose(order), Kind::Transpose(first)) => {
            order.iter_mut().for_each(|axis| *axis = first[*axis]);
            node.formula = Formula::transpose(order);
        }
        _ => return,
    }
    node.operands.clone_from(&source.operands);
    node.sources.insert(0, source.sources[source.sources.len() - 1]);
}

fn changes_nothing(graph: &Graph, node: &Node) -> bool {
    match &node.kind {
        Kind::View => graph[node.operands[0].value].shape() == graph[node.outputs[0]].shape(),
        Kind::Transpose(order) => order.is_sorted(),
        _ => false,
    }
}

/// Gives how many there were.
fn drop_dead(graph: &mut Graph) -> usize {
    let (mut is_needed, before) = (graph.output_mask(), graph.nodes.len());
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        let is_live = node.outputs.iter().any(|output| is_needed[output.index()]);
        node.inputs().for_each(|input| is_needed[input.index()] |= is_live);
        is_live
    });
    graph.nodes.reverse();
    before - graph.nodes.len()
}

/// The layer takes the norm's place and its output.
fn fold_batch_norms(graph: &mut Graph, removed: &mut Removed) {
    let (readers, is_output) = (graph.readers(), graph.output_mask());
    for at in 0..graph.nodes.len() {
        let result = graph.nodes[at].outputs[0];
        let [norm] = readers[result.index()][..] else { continue };
        // Weights that layers share would be copied for each.
        let has_own_weights =
            graph.nodes[at].inputs().nth(1).and_then(|own| readers.get(own.index())).is_none_or(|own| own.len() == 1);
        if let Some(folded) = (!is_output[result.index()] && has_own_weights).then(|| folded(graph, at, norm)).flatten()
        {
            graph.nodes[norm] = folded;
            removed.batch_norm += 1;
        }
    }
    drop_dead(graph);
}

fn folded(graph: &mut Graph, layer: usize, norm: usize) -> Option<Node> {
    let (node, norm) = (&graph.nodes[layer], &graph.nodes[norm]);
    let (Some(layer), &Kind::BatchNorm(epsilon)) = (node.layer(), &norm.kind) else { return None };
    let constants =
        |node: &Node| node.inputs().skip(1).map(|own| graph[own].constant.clone()).collect::<Option<Vec<_>>>();
    let (parameters, [gamma, beta, mean, variance]) = (constants(node)?, &constants(norm)?[..]) else { return None };
    if graph[node.outputs[0]].shape().dims().len() != layer.trailing + 2 {
        return None;
    }
    let (shape, dtype) = (parameters[0].shape().clone(), parameters[0].dtype());
    let scale = |(gamma, variance): (f32, f32)| f64::from(gamma) / (f64::from(variance) + epsilon).sqrt();
    let scales = Vec::from_iter(gamma.floats().into_iter().zip(variance.floats()).map(scale));
    let mut weights = parameters[0].floats();
    for (output, _, run) in layer.runs(&shape, &mut weights) {
        run.iter_mut().for_each(|weight| *weight = (f64::from(*weight) * scales[output]) as f32);
    }
    let (mut bias, mean, beta) =
        (parameters.get(1).map_or(vec![0.0; scales.len()], Constant::floats), mean.floats(), beta.floats());
    for (at, bias) in bias.iter_mut().enumerate() {
        *bias = ((f64::from(*bias) - f64::from(mean[at])) * scales[at] + f64::from(beta[at])) as f32;
    }
    if dtype.bytes() < 4 && weights.iter().chain(&bias).any(|&own| f64::from(own.abs()) > dtype.max_value()) {
        return None;
    }
    let mut folded = Node {
        sources: [&node.sources[..], &norm.sources].concat(),
        outputs: norm.outputs.clone(),
        formula: Formula::of_one(&layer.expression(true)),
        ..node.clone()
    };
    let name = graph[folded.outputs[0]].name.clone();
    folded.operands.truncate(1);
    folded.operands.extend([
        graph.derive(&name, "weight", Constant::from_floats(shape, &weights).cast(dtype)),
        graph.derive(&name, "bias", Constant::from_floats(Shape::flat(bias.len() as u64), &bias).cast(dtype)),
    ]);
    Some(folded)
}
