//! Shares a formula out among as few kernels as will do. What one cannot compute where it is used, such as a reduction
//! along another axis than its own, is left for it by an earlier one.

use std::collections::BTreeMap;

use cannbot_base::DType;
use cannbot_spec::ir::{Axes, Graph, Kind, NodeId, Op, View};
use cannbot_spec::{Spec, Types};

use super::lower::{Halt, Lowered, Lowering};
use super::poly::{Poly, Symbol};
use super::shapes::{Obstacle, Shapes};
use super::stage::{Buffer, Stage};

const MAX_STAGES: usize = 32;

/// The spec with each reduction along several axes as a chain of reductions along one.
pub(super) fn with_single_reductions(spec: &Spec) -> Spec {
    let (mut graph, mut moved) = (Graph::default(), BTreeMap::new());
    for (id, node) in spec.graph.live_nodes() {
        graph.origin = node.origin.clone();
        let copy = match node.op.map_operands(|operand| moved[&operand]) {
            Op::Reduce(combine, Axes::Listed(axes), operand) => {
                axes.iter().rfold(operand, |operand, &axis| graph.push(Op::Reduce(combine, Axes::one(axis), operand)))
            }
            op => graph.push(op),
        };
        moved.insert(id, copy);
    }
    graph.outputs = spec.graph.outputs.iter().map(|output| moved[output]).collect();
    let unused = graph.push(Op::Truth(false));
    graph.assignments = spec.graph.assignments.clone();
    graph.assignments.iter_mut().for_each(|own| own.value = moved.get(&own.value).copied().unwrap_or(unused));
    let mut spec = spec.clone();
    spec.graph = graph;
    spec
}

pub(super) fn stages(spec: &Spec, shapes: &mut Shapes) -> Result<Vec<Stage>, Obstacle> {
    let mut stages = Vec::new();
    for output in 0..spec.outputs.len() {
        let mut pending = vec![Buffer::Output(output)];
        while let Some(&buffer) = pending.last() {
            match place(spec, shapes, &mut stages, buffer) {
                Ok(()) => _ = pending.pop(),
                Err(Halt::Needs(needed)) => pending.push(needed),
                Err(Halt::Beyond(obstacle)) => return Err(obstacle),
            }
        }
    }
    Ok(stages)
}

/// Adds a buffer to the last stage if it fits there, and else gives it a stage.
fn place(spec: &Spec, shapes: &mut Shapes, stages: &mut Vec<Stage>, buffer: Buffer) -> Lowered<()> {
    let root = source_of(spec, buffer);
    let sizes = Vec::from_iter(shapes.nodes[&root].iter().map(|extent| shapes.sizes.of(extent)));
    let axes = Vec::from_iter(sizes.iter().filter(|size| !size.is(1)).cloned());
    let mut fill = |stage: Stage, done: &[Stage], axes: Vec<usize>| {
        let mut axes = axes.into_iter().map(|axis| Poly::from(Symbol::Axis(axis)));
        let index = Vec::from_iter(sizes.iter().map(|size| (!size.is(1)).then(|| axes.next()).flatten()));
        let index = Vec::from_iter(index.into_iter().map(Option::unwrap_or_default));
        Lowering::new(spec, shapes, done, stage).store(buffer, root, &index)
    };
    let alone = fill(Stage { axes: axes.clone(), ..Stage::default() }, stages, (0..axes.len()).collect())?;
    if let Some((last, earlier)) = stages.split_last_mut() {
        let all = Vec::from_iter(0..last.axes.len());
        let unswept = Vec::from_iter(all.iter().copied().filter(|&axis| !last.is_swept(axis)));
        let fitting = [all, unswept].into_iter().find(|own| own.iter().map(|&axis| &last.axes[axis]).eq(&axes));
        if let Some(joined) = fitting.and_then(|axes| fill(last.clone(), earlier, axes).ok()) {
            *last = joined;
            return Ok(());
        }
    }
    stages.push(alone);
    if stages.len() > MAX_STAGES { Err(Halt::Beyond((root, "needs more than 32 kernels"))) } else { Ok(()) }
}

/// The node whose elements are computed for a buffer.
pub(super) fn source_of(spec: &Spec, buffer: Buffer) -> NodeId {
    let graph = &spec.graph;
    match buffer {
        Buffer::Output(index) => unshaped(graph, graph.outputs[index]),
        Buffer::Value(node) => node,
        Buffer::Factor(product, side) => graph[product].op.sources()[side],
        Buffer::Partials(node) => graph[node].op.sources()[0],
        Buffer::Input(_) => unreachable!("an input is not computed"),
    }
}

/// A node without the views that leave its elements in their order.
pub(super) fn unshaped(graph: &Graph, node: NodeId) -> NodeId {
    match graph[node].op {
        Op::View(View::Reshape(_) | View::Insert(_) | View::Squeeze(_) | View::Along { .. }, a) => unshaped(graph, a),
        _ => node,
    }
}

pub(super) fn dtype_of(spec: &Spec, buffer: Buffer, types: Types) -> DType {
    match buffer {
        Buffer::Input(index) => spec.inputs[index].element.resolve(types),
        Buffer::Output(index) => spec.outputs[index].element.resolve(types),
        Buffer::Factor(product, _) => spec.cube_dtype(product, types).expect("only the Cube's products have factors"),
        Buffer::Value(node) | Buffer::Partials(node) => match spec.kinds(types)[node.index()] {
            Kind::Integer(dtype) => dtype,
            _ => DType::Float32,
        },
    }
}
