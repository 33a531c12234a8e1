//! Graph passes on the element-wise work of one stage. After them, each such node that is not uniform is an instruction
//! of the chip.

mod expand;
mod integers;
mod simplify;

use cannbot_base::{DType, Error, Result};
use cannbot_spec::Element;
use cannbot_spec::ir::{BinaryOp, Graph, Kind, NodeId, Op, UnaryOp};

pub(crate) use self::expand::definition;
pub(crate) use self::integers::{MAX_COUNT, Typing};
pub(crate) use self::simplify::scaled;

/// Past this, compiling the C++ takes longer than anyone would wait.
const MAX_OPERATIONS: usize = 3000;

/// A graph in which every number is a float32 or an int32, and operands have their instruction's type.
#[derive(Debug, Clone)]
pub(crate) struct Lowered {
    pub(crate) graph: Graph,
    inputs: Vec<Element>,
}

impl Lowered {
    /// By node.
    pub(crate) fn integers(&self) -> Vec<bool> {
        self.graph.kinds(&self.inputs, DType::Float32.into()).into_iter().map(Kind::is_integer).collect()
    }

    /// Storing an output rounds it anyway. `stored_as` has the element type of each output that is not kept as it is.
    pub(crate) fn drop_final_casts(&mut self, stored_as: impl Iterator<Item = Option<Element>>) {
        for (index, element) in stored_as.enumerate() {
            if let Op::Cast(to, unrounded) = self.graph[self.graph.outputs[index]].op
                && Some(to) == element
                && !matches!(to, Element::Fixed(dtype) if !dtype.is_float() || dtype == DType::Float32)
            {
                self.graph.outputs[index] = unrounded;
            }
        }
    }

    /// The chip's casts to a byte round and saturate by themselves. If an output is such a cast, this makes it the float
    /// before the cast, and gives the rounding.
    pub(crate) fn drop_quantisation(&mut self, output: usize, dtype: DType) -> Option<UnaryOp> {
        let graph = &self.graph;
        let least = match dtype {
            DType::Int8 => f64::from(i8::MIN),
            DType::UInt8 => 0.0,
            _ => return None,
        };
        let Op::Cast(Element::Fixed(DType::Int32), mut real) = graph[graph.outputs[output]].op else { return None };
        let mut rounding = None;
        loop {
            real = match graph[real].op {
                Op::Binary(BinaryOp::Max, a, limit) if graph.literal(limit).is_some_and(|own| own <= least) => a,
                Op::Binary(BinaryOp::Min, a, limit) if graph.literal(limit) >= Some(dtype.max_value()) => a,
                Op::Unary(function @ (UnaryOp::Round | UnaryOp::Floor | UnaryOp::Ceil), a) if rounding.is_none() => {
                    rounding = Some(function);
                    a
                }
                _ => break,
            };
        }
        if graph[real].uniform {
            return None;
        }
        self.graph.outputs[output] = real;
        Some(rounding.unwrap_or(UnaryOp::Trunc))
    }

    fn checked(self, pass: &str) -> Result<Self> {
        let integers = self.integers();
        let is_mixed = |(id, node): &(NodeId, &cannbot_spec::ir::Node)| match node.op {
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Select(_, a, b)
            | Op::Scatter { target: a, updates: b, .. } => {
                !self.graph[*id].uniform && integers[a.index()] != integers[b.index()]
            }
            _ => false,
        };
        let mixed =
            self.graph.live_nodes().find(is_mixed).map(|(id, node)| format!("{id:?} = {:?} mixes types", node.op));
        match self.graph.check().err().or(mixed) {
            Some(fault) => Err(Error::environment(format!("a bug in the compiler's `{pass}` pass: {fault}"))),
            None => Ok(self),
        }
    }
}

pub(crate) fn run(source: &Graph, typing: &Typing<'_>) -> Result<Lowered> {
    let mut inputs = Vec::new();
    for (id, node) in source.nodes() {
        if let Op::Input(index) = node.op {
            inputs.resize(inputs.len().max(index + 1), Element::Fixed(DType::Float32));
            if typing.kinds[id.index()].is_integer() {
                inputs[index] = Element::Fixed(DType::Int32);
            }
        }
    }
    let mut lowered = Lowered { graph: integers::run(source, typing), inputs }.checked("integers")?;
    lowered.graph = expand::run(&lowered.graph);
    lowered = lowered.checked("expand")?;
    lowered.graph = simplify::run(&lowered.graph, &lowered.integers());
    lowered = lowered.checked("simplify")?;
    match lowered.graph.live_nodes().filter(|(_, node)| !node.uniform).count() {
        count if count > MAX_OPERATIONS => Err(Error::input(format!(
            "the formula expands to {count} vector operations; the limit is {MAX_OPERATIONS}"
        ))),
        _ => Ok(lowered),
    }
}

/// Copies the live nodes. `replace` gets each one that is not uniform, with its operands already in the new graph.
pub(crate) fn rewrite(source: &Graph, mut replace: impl FnMut(&mut Graph, NodeId, Op) -> NodeId) -> Graph {
    let mut graph = Graph::default();
    let unused = graph.number(0.0);
    let mut moved = vec![unused; source.len()];
    for (id, node) in source.live_nodes() {
        graph.origin = node.origin.clone();
        let op = node.op.map_operands(|operand| moved[operand.index()]);
        moved[id.index()] = if node.uniform { graph.push(op) } else { replace(&mut graph, id, op) };
    }
    graph.outputs = source.outputs.iter().map(|output| moved[output.index()]).collect();
    graph.assignments = source.assignments.clone();
    graph.assignments.iter_mut().for_each(|assignment| assignment.value = moved[assignment.value.index()]);
    graph
}

#[cfg(test)]
mod tests;
