//! Rewrites products and convolutions into the forms that the schedules compute.
//!
//! After this, the left factor of a `Matmul` may be a vector. A `Conv` gives its results as they lie in planes, which
//! `templates/stages/tile_convolution.h.hbs` describes, and views make the spec's tensor of them.

use cannbot_base::{DType, Error, Result};
use cannbot_spec::ir::class::{Classes, ConvResults};
use cannbot_spec::ir::{Axes, Axis, BinaryOp, Combine, Convolution, Extent, Graph, Kind, NodeId, Op, Stepping, View};
use cannbot_spec::{Element, Spec, Types};

use crate::passes::rewrite;

/// A stage weaves at most so many parts into one run.
const MAX_WOVEN: u16 = 8;

/// The type in which the Cube unit takes the factors of a product, for every meaning of `T` and `U`.
pub(super) fn factor_element(spec: &Spec, graph: &Graph, product: NodeId) -> Option<Element> {
    let inputs = spec.input_elements();
    let taken = |types| Some((types, graph.cube_dtype(product, &inputs, types)?));
    let dtypes: Vec<(Types, DType)> = spec.types().into_iter().map(taken).collect::<Option<_>>()?;
    let serves = |element: &Element| dtypes.iter().all(|&(types, dtype)| element.resolve(types) == dtype);
    let exact = [Element::Generic, Element::Second, Element::Fixed(dtypes[0].1)].into_iter().find(serves);
    exact.or_else(|| dtypes.iter().all(|(_, dtype)| dtype.is_float()).then_some(Element::Fixed(DType::Float32)))
}

pub(super) fn prepared(spec: &Spec) -> Result<Graph> {
    let source = &spec.graph;
    let kinds: Vec<(Types, Vec<Kind>)> = spec.types().into_iter().map(|types| (types, spec.kinds(types))).collect();
    let is_always_integer = |id: NodeId| kinds.iter().all(|(_, kinds)| kinds[id.index()].is_integer());
    for (id, node) in source.live_nodes().filter(|(_, node)| node.op.factors().is_some()) {
        if factor_element(spec, source, id).is_none() && !(is_always_integer(id) && matches!(node.op, Op::Matmul(..))) {
            let statement = &source.assignments[node.origin.statement].text;
            return Err(Error::input(format!("the Cube unit cannot multiply the integers in `{statement}`"))
                .with_help("it takes float16, bfloat16, float32 and int8; give other integers a spec of their own"));
        }
    }

    let classes = Classes::new(spec, &mut source.clone(), ConvResults::AsInPyTorch);
    // Whether the node is an integer for some types in which the element is a float, or the other way round.
    let differs = |id: NodeId, element: Element| {
        kinds.iter().any(|(types, kinds)| kinds[id.index()].is_integer() == element.resolve(*types).is_float())
    };
    Ok(rewrite(source, |graph, id, op| match (op, source[id].op) {
        // A window reads its source as it lies in memory, so integers are made real beforehand.
        (Op::Window(window, a), Op::Window(_, from)) if differs(from, Element::Fixed(DType::Float32)) => {
            let real = graph.push(Op::Cast(Element::Fixed(DType::Float32), a));
            graph.push(Op::Window(window, real))
        }
        (Op::View(View::Squeeze(axes), product), Op::View(_, old)) if axes == Axes::one(-2) => {
            let is_by_matrix = matches!(source[old].op, Op::Matmul(_, b) if classes[b].rank() == Some(2));
            let direct = without_unit_rows(graph, product).filter(|_| is_by_matrix);
            direct.unwrap_or_else(|| graph.push(op))
        }
        (_, old) => {
            let Some((factors, old_factors)) = op.factors().zip(old.factors()) else { return graph.push(op) };
            let Some(element) = factor_element(spec, source, id) else { return summed_products(graph, factors) };
            let [a, b] = [0, 1].map(|side| match differs(old_factors[side], element) {
                true => graph.push(Op::Cast(element, factors[side])),
                false => factors[side],
            });
            let product = match op {
                Op::Conv { conv, groups, .. } => Convolver { graph, conv, x: a, weight: b }.result(groups),
                _ => graph.push(Op::Matmul(a, b)),
            };
            if differs(id, element) { graph.push(Op::Cast(Element::Fixed(DType::Float32), product)) } else { product }
        }
    }))
}

/// `x @ w` for `x[..., None, :] @ w`, with any cast of its result.
fn without_unit_rows(graph: &mut Graph, product: NodeId) -> Option<NodeId> {
    let op = match graph[product].op {
        Op::Cast(to, a) => Op::Cast(to, without_unit_rows(graph, a)?),
        Op::Matmul(a, b) => Op::Matmul(without_inserted_axis(graph, a)?, b),
        _ => return None,
    };
    Some(graph.push(op))
}

fn without_inserted_axis(graph: &mut Graph, factor: NodeId) -> Option<NodeId> {
    match graph[factor].op {
        Op::Cast(to, a) => without_inserted_axis(graph, a).map(|x| graph.push(Op::Cast(to, x))),
        Op::View(View::Insert(-2), x) => Some(x),
        _ => None,
    }
}

/// A matrix product on the vector unit, for the integers that the Cube unit does not take.
fn summed_products(graph: &mut Graph, [a, b]: [NodeId; 2]) -> NodeId {
    const INT32: Element = Element::Fixed(DType::Int32);
    let [a, b] = [(a, -1), (b, -3)].map(|(factor, axis)| {
        let wide = graph.push(Op::Cast(INT32, factor));
        graph.push(Op::View(View::Insert(axis), wide))
    });
    let products = graph.push(Op::Binary(BinaryOp::Mul, a, b));
    let sums = graph.push(Op::Reduce(Combine::Sum, Axes::one(-2), products));
    let squeezed = graph.push(Op::View(View::Squeeze(Axes::one(-2)), sums));
    graph.push(Op::Cast(INT32, squeezed))
}

struct Convolver<'a> {
    graph: &'a mut Graph,
    conv: Convolution,
    x: NodeId,
    weight: NodeId,
}

impl Convolver<'_> {
    fn result(mut self, groups: NodeId) -> NodeId {
        let conv = self.conv;
        // The result's channels come last, so that a tap's weights are rows.
        let weight = if conv.transposed { self.view(View::Move { from: 1, to: -1 }, self.weight) } else { self.weight };
        let mut result = self.graph.push(Op::Conv { conv, x: self.x, weight, groups });
        if conv.transposed && conv.steps.iter().any(|step| step.stride > 1) {
            result = self.interleaved(result);
        }
        for (axis, step) in self.axes() {
            let start = (conv.transposed && step.padding > 0).then(|| self.graph.integer(step.padding.into()));
            let stop = Some(self.end(axis, step));
            result = self.view(View::Slice { axis, start, stop, step: 1 }, result);
        }
        result
    }

    fn axes(&self) -> impl Iterator<Item = (Axis, Stepping)> + use<> {
        (-(self.conv.steps.len() as Axis)..0).zip(self.conv.steps)
    }

    fn view(&mut self, view: View, of: NodeId) -> NodeId {
        self.graph.push(Op::View(view, of))
    }

    fn with(&mut self, a: NodeId, function: BinaryOp, b: i64) -> NodeId {
        if b == i64::from(function != BinaryOp::Add) {
            return a;
        }
        let b = self.graph.integer(b);
        self.graph.push(Op::Binary(function, a, b))
    }

    /// Where the results end along an axis. Those of a transposed convolution start after its padding.
    fn end(&mut self, axis: Axis, step: Stepping) -> NodeId {
        let [stride, dilation, padding, extra] =
            [step.stride, step.dilation, step.padding, step.output_padding].map(i64::from);
        let [length, taps] = [self.x, self.weight].map(|tensor| self.graph.push(Op::Size(Axes::one(axis), tensor)));
        let spread = self.with(taps, BinaryOp::Mul, dilation);
        if self.conv.transposed {
            let stretched = self.with(length, BinaryOp::Mul, stride);
            let whole = self.graph.push(Op::Binary(BinaryOp::Add, stretched, spread));
            self.with(whole, BinaryOp::Add, 1 + extra - stride - dilation - padding)
        } else {
            let room = self.graph.push(Op::Binary(BinaryOp::Sub, length, spread));
            let padded = self.with(room, BinaryOp::Add, 2 * padding + dilation - 1 + stride);
            self.with(padded, BinaryOp::FloorDiv, stride)
        }
    }

    /// Makes one axis of each axis of a plane and its phases.
    fn interleaved(&mut self, planes: NodeId) -> NodeId {
        let mut computed = planes;
        let mut order: Vec<Axis> = vec![0, 1];
        let mut shape = vec![Extent::Span { of: planes, from: 0, to: Some(2) }];
        let mut phase_axes = 2..;
        for (axis, step) in self.axes() {
            let stride = i64::from(step.stride);
            let end = self.end(axis, step);
            let rounded = self.with(end, BinaryOp::Add, stride - 1);
            let count = self.with(rounded, BinaryOp::FloorDiv, stride);
            computed = self.view(View::Slice { axis, start: None, stop: Some(count), step: 1 }, computed);
            order.push(axis);
            order.extend(phase_axes.by_ref().take(usize::from(stride > 1)));
            shape.push(Extent::Size(self.with(count, BinaryOp::Mul, stride)));
        }
        let mut paired = self.view(View::Permute(order.into_iter().collect()), computed);
        let last = self.conv.steps.last().map_or(1, |step| step.stride);
        if (2..=MAX_WOVEN).contains(&last) {
            let phases: Vec<NodeId> = (0..last.into()).map(|phase| self.phase(paired, phase)).collect();
            paired = phases.into_iter().reduce(|a, b| self.graph.push(Op::Concat(-1, a, b))).unwrap_or(paired);
        }
        self.view(View::Reshape(shape.into_iter().collect()), paired)
    }

    /// One place of the last axis. Squeezing it shows the partitioner that all of them have one shape.
    fn phase(&mut self, paired: NodeId, phase: i64) -> NodeId {
        let [start, stop] = [phase, phase + 1].map(|bound| Some(self.graph.integer(bound)));
        let sliced = self.view(View::Slice { axis: -1, start, stop, step: 1 }, paired);
        let squeezed = self.view(View::Squeeze(Axes::one(-1)), sliced);
        self.view(View::Insert(-1), squeezed)
    }
}
