//! The work that a call needs, read off the spec. No kernel has a say in it, so none can raise its own bound.
//!
//! Each cost is what the cheapest method known to us needs on this chip, without start-up costs or bank conflicts.

use cannbot_base::bound::Demand;
use cannbot_base::chip::{BLOCK_BYTES, REPEAT_BYTES};
use cannbot_base::{Chip, DType};
use cannbot_spec::ir::resolve::position;
use cannbot_spec::ir::{Axis, BinaryOp, NodeId, Op, Resolved, UnaryOp, View};
use cannbot_spec::{Binding, Spec};
use serde::{Deserialize, Serialize};

use super::products::cube_cycles;

/// The multiplications and additions of a polynomial that is good to float32.
const POLYNOMIAL: f64 = 8.0;
/// Rounding, an exact product and a correction, beside the division.
const EXACT_QUOTIENT: f64 = 6.0;
/// A scattered element: its index and its value are read, and the value is written.
const SCATTER_ACCESSES: f64 = 3.0;

/// Where the figures of a [`Work`] come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Formula,
    /// Only the tensors' sizes: Python does not tell what it computes.
    Tensors,
    /// A profile's own counts, waste included.
    Profile,
    /// Nothing tells, so the bound is the launch alone.
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Work {
    pub basis: Basis,
    /// Its cycles are those of the unit that needs most.
    pub demand: Demand,
    /// Each primitive of the formula counts once an element, `exp` like `+`, and a product twice a term.
    pub flops: Option<u64>,
    /// Every tensor is one run of memory, so the bound can be reached on any shape.
    pub is_flat: bool,
}

impl Work {
    pub fn of(spec: &Spec, binding: &Binding, chip: &Chip) -> Self {
        let outputs = spec.outputs.iter().zip(&binding.outputs);
        let written_bytes = outputs.map(|(output, shape)| shape.bytes(output.element.resolve(binding.types))).sum();
        let is_input = |name: &str| spec.inputs.iter().any(|input| input.name == name);
        let updated = spec.outputs.iter().zip(&binding.outputs).filter(|(output, _)| is_input(&output.name));
        let updated_bytes = updated.map(|(output, shape)| shape.bytes(output.element.resolve(binding.types))).sum();
        if spec.reference().is_some() {
            let demand = Demand {
                read_bytes: spec.bytes(binding) - written_bytes,
                written_bytes,
                updated_bytes,
                ..Demand::default()
            };
            return Self { basis: Basis::Tensors, demand, ..Self::default() };
        }
        let call = Call { spec, binding, chip, resolved: spec.resolved(binding) };
        let (shares, mut total) = (call.shares(), Cost::default());
        let mut reads_input = vec![false; spec.graph.len()];
        for (id, node) in spec.graph.live_nodes() {
            // What follows from the shapes alone could be worked out once.
            reads_input[id.index()] =
                matches!(node.op, Op::Input(_)) || node.op.sources().iter().any(|source| reads_input[source.index()]);
            if reads_input[id.index()] {
                total.add(call.cost(id, node.op), shares[id.index()]);
            }
        }
        total.vector += spec.graph.outputs.iter().zip(&spec.outputs).fold(0.0, |sum, (&id, output)| {
            sum + call.conversion(id, output.element.resolve(binding.types), total.flops > 0.0)
        });
        let cycles = total.vector.max(total.scalar);
        let demand = Demand {
            read_bytes: total.bytes as u64,
            written_bytes,
            updated_bytes,
            vector_cycles: cycles as u64,
            cube_cycles: total.cube as u64,
        };
        Self { basis: Basis::Formula, demand, flops: Some(total.flops as u64), is_flat: spec.is_flat() }
    }

    pub fn bytes(&self) -> u64 {
        self.demand.read_bytes + self.demand.written_bytes
    }
}

/// Bytes read, operations, and cycles of each unit.
#[derive(Default)]
struct Cost {
    bytes: f64,
    flops: f64,
    vector: f64,
    scalar: f64,
    cube: f64,
}

impl Cost {
    fn add(&mut self, other: Self, share: f64) {
        self.bytes += other.bytes * share;
        self.flops += other.flops * share;
        self.vector += other.vector * share;
        self.scalar += other.scalar * share;
        self.cube += other.cube * share;
    }
}

struct Call<'a> {
    spec: &'a Spec,
    binding: &'a Binding,
    chip: &'a Chip,
    resolved: Resolved,
}

impl Call<'_> {
    fn elements(&self, id: NodeId) -> f64 {
        self.resolved.shapes[id.index()].elements() as f64
    }

    /// How many elements follow one another in memory behind each place of an axis.
    fn run_after(&self, id: NodeId, axis: Axis) -> u64 {
        let dims = self.resolved.dims(id);
        position(axis, dims.len()).map_or(1, |at| dims[at + 1..].iter().product())
    }

    /// The share of each node's elements that the outputs need. What is taken in short runs counts in whole blocks.
    fn shares(&self) -> Vec<f64> {
        let graph = &self.spec.graph;
        let mut shares = vec![0.0; graph.len()];
        graph.outputs.iter().for_each(|output| shares[output.index()] = 1.0);
        for (id, node) in graph.nodes().rev() {
            let share = f64::min(shares[id.index()], 1.0);
            shares[id.index()] = share;
            let part = |source: NodeId, axis, is_dense: bool| {
                let dims = self.resolved.dims(id);
                let along = position(axis, dims.len()).ok().filter(|_| is_dense).map_or(1, |at| dims[at]);
                let bytes = (along * self.run_after(id, axis)).max(1) * self.binding.types.t.bytes() as u64;
                let padding = bytes.next_multiple_of(BLOCK_BYTES) as f64 / bytes as f64;
                share * self.elements(id) / self.elements(source).max(1.0) * padding
            };
            match node.op {
                _ if share == 0.0 => {}
                Op::View(View::Slice { axis, step, .. }, a) => shares[a.index()] += part(a, axis, step.abs() == 1),
                Op::Gather { axis, source, index } => {
                    // Indices that are drawn evenly repeat, and what is taken twice is read once.
                    shares[source.index()] += -(-part(source, axis, false)).exp_m1();
                    shares[index.index()] += share;
                }
                // A few elements of a broadcast can need all that was broadcast, such as each row's sum.
                op if op.is_element_wise() || matches!(op, Op::View(..)) => op.sources().iter().for_each(|&source| {
                    shares[source.index()] += share * (self.elements(id) / self.elements(source).max(1.0)).max(1.0);
                }),
                op => op.sources().iter().for_each(|source| shares[source.index()] += share),
            }
        }
        shares
    }

    /// The cycles of one instruction over so many elements. Only float16 and int16 can be computed in 16 bits.
    fn instruction(&self, name: &str, elements: f64) -> f64 {
        let bytes = if matches!(self.binding.types.t, DType::Float16 | DType::Int16) { 2 } else { 4 };
        let at = |bytes: usize| self.chip.core.timing.cycles_per_repeat(name, bytes) as f64 * bytes as f64;
        elements * at(bytes).min(at(4)) / REPEAT_BYTES as f64
    }

    /// The vector unit has no arithmetic on bfloat16 or on bytes.
    fn conversion(&self, id: NodeId, dtype: DType, is_computed_on: bool) -> f64 {
        let is_foreign = matches!(dtype, DType::BFloat16 | DType::Int8 | DType::UInt8);
        if is_foreign && is_computed_on { self.instruction("Cast", self.elements(id)) } else { 0.0 }
    }

    /// How many indices there are before any is repeated by a view.
    fn distinct(&self, index: NodeId) -> f64 {
        match self.spec.graph[index].op {
            Op::View(_, source) => self.distinct(source).min(self.elements(index)),
            _ => self.elements(index),
        }
    }

    fn cost(&self, id: NodeId, op: Op) -> Cost {
        let (graph, count) = (&self.spec.graph, self.elements(id));
        let simple = |elements: f64| self.instruction("Add", elements);
        let arithmetic = |flops: f64, vector: f64| Cost { flops, vector, ..Cost::default() };
        // Only the Gather instruction brings an element to another lane of its block.
        let crossing = |crosses: bool| if crosses { self.instruction("Gather", count) } else { 0.0 };
        let access = self.chip.core.timing.scalar_access_cycles as f64;
        let is_by_rows = |index, moved: f64| moved * 4.0 >= self.distinct(index) * BLOCK_BYTES as f64;
        match op {
            Op::Input(input) => {
                let dtype = self.spec.inputs[input].element.resolve(self.binding.types);
                let is_operand = graph.live_nodes().any(|(_, node)| {
                    (node.op.is_element_wise() || matches!(node.op, Op::Reduce(..))) && node.op.sources().contains(&id)
                });
                let vector = self.conversion(id, dtype, is_operand);
                Cost { bytes: count * dtype.bytes() as f64, vector, ..Cost::default() }
            }
            Op::Unary(function, _) => arithmetic(count, self.unary(function, count)),
            Op::Binary(function, a, b) => {
                arithmetic(count, self.binary(function, graph[a].uniform, graph[b].uniform, count))
            }
            Op::Compare(..) | Op::Select(..) => arithmetic(count, simple(count)),
            // A condition is one bit an element.
            Op::Logic(..) | Op::Not(_) => arithmetic(count, 0.0),
            Op::Reduce(_, _, a) => arithmetic(self.elements(a), simple((self.elements(a) - count).max(0.0))),
            // Along the last axis the lines are turned into columns and back.
            Op::Scan(_, axis, _) => arithmetic(count, simple(count) + 2.0 * crossing(self.run_after(id, axis) == 1)),
            Op::Window(window, _) => {
                let steps: f64 = window.slides.iter().map(|slide| f64::from(slide.size) - 1.0).sum();
                let taps = window.slides.last().map_or(0, |slide| slide.size.min(slide.stride + 1));
                let places: f64 = window.slides.iter().map(|slide| f64::from(slide.size)).product();
                arithmetic(count * places, simple(count * steps) + f64::from(taps) * crossing(taps > 1))
            }
            Op::Gather { index, .. } if is_by_rows(index, count) => {
                Cost { scalar: self.distinct(index) * access, ..Cost::default() }
            }
            Op::Gather { source, axis, .. } => {
                arithmetic(0.0, crossing(true).max(self.far_gather(source, axis, count)))
            }
            Op::Scatter { combine, index, updates, .. } => {
                let (moved, flops) = (self.elements(updates), combine.map_or(0.0, |_| self.elements(updates)));
                // The chip has no vector scatter.
                let accesses = if is_by_rows(index, moved) { self.distinct(index) } else { moved * SCATTER_ACCESSES };
                Cost { flops, scalar: accesses * access, ..Cost::default() }
            }
            Op::Matmul(..) | Op::Conv { .. } => self.product(id, op),
            _ => Cost::default(),
        }
    }

    /// On the unit that is faster. Matrices that fill little of a fractal, as a depthwise convolution's, are vector work.
    fn product(&self, id: NodeId, op: Op) -> Cost {
        let macs = self.resolved.macs(id, op) as f64;
        let (flops, vector) = (2.0 * macs, self.instruction("MulAddDst", macs));
        let operands = self.spec.cube_dtype(id, self.binding.types);
        let cube = operands.and_then(|dtype| cube_cycles(self.chip, &self.resolved, id, op, dtype));
        match cube.filter(|cube| cube * f64::from(self.chip.vector_cores) <= vector * f64::from(self.chip.cube_cores)) {
            Some(cube) => Cost { flops, cube, ..Cost::default() },
            None => Cost { flops, vector, ..Cost::default() },
        }
    }

    /// From an axis that outgrows the Unified Buffer, each element takes a copy, or else each core reads the whole axis.
    fn far_gather(&self, source: NodeId, axis: Axis, count: f64) -> f64 {
        let (chip, dims) = (self.chip, self.resolved.dims(source));
        let bytes = position(axis, dims.len()).map_or(0, |at| dims[at]) * self.binding.types.t.bytes() as u64;
        let reading = bytes as f64 / (chip.core.core_read_gbps * 1e3) * chip.clock_mhz * f64::from(chip.vector_cores);
        if bytes > chip.usable_ub_bytes() { reading.min(count * chip.core.memory.copy_cycles as f64) } else { 0.0 }
    }

    fn unary(&self, function: UnaryOp, count: f64) -> f64 {
        use UnaryOp::*;
        let one = |name| self.instruction(name, count);
        match function {
            // It merges with a neighbour, as does a product with a scalar.
            Neg => 0.0,
            Abs | Floor | Ceil | Round | Trunc => one("Abs"),
            Sign => 2.0 * one("Select"),
            Sqrt => one("Sqrt"),
            Exp => one("Exp"),
            Log => one("Ln"),
            Expm1 | Log1p => one("Exp") + POLYNOMIAL / 2.0 * one("Mul"),
            Tanh => one("Exp") + one("Div") + POLYNOMIAL / 2.0 * one("Mul"),
            Sin | Cos | Atan | Erf | Erfc => 2.0 * POLYNOMIAL * one("Mul"),
        }
    }

    fn binary(&self, function: BinaryOp, is_left_scalar: bool, is_right_scalar: bool, count: f64) -> f64 {
        let one = |name| self.instruction(name, count);
        match function {
            BinaryOp::Mul if is_left_scalar || is_right_scalar => 0.0,
            BinaryOp::Div if is_right_scalar => 0.0,
            BinaryOp::Div => one("Div"),
            BinaryOp::Pow if is_left_scalar => one("Exp"),
            BinaryOp::Pow if is_right_scalar => one("Mul"),
            BinaryOp::Pow => one("Ln") + one("Exp") + POLYNOMIAL * one("Select"),
            BinaryOp::FloorDiv | BinaryOp::Mod => one("Div") + EXACT_QUOTIENT * one("Mul"),
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Max | BinaryOp::Min => one("Add"),
        }
    }
}

#[cfg(test)]
mod tests {
    use cannbot_base::Source;

    use super::*;

    const ELEMENTS: u64 = 1000 * 64;

    fn work(compute: &str) -> Work {
        let text = format!(
            "{{name: t, dtypes: [float32], inputs: {{x: 'T[V, D]', i: 'int32[N]', j: 'int32[V, D]'}}, outputs: {{y: T}}, \
             cases: [{{x: [1000, 64], i: [10], j: [1000, 64]}}], compute: 'y = {compute}'}}"
        );
        let spec = Spec::parse(Source::new("spec", text)).unwrap();
        Work::of(&spec, &spec.bind(spec.dtypes[0], &spec.cases[0]).unwrap(), &Chip::default())
    }

    #[test]
    fn only_what_is_taken_counts() {
        for (compute, expected) in [
            ("sum(x) + sum(i)", ELEMENTS * 4 + 10 * 4),
            ("x[:100]", 100 * 64 * 4),
            ("x[:, :32] * x[:, 32:]", ELEMENTS * 4),
            ("x[:, ::2]", ELEMENTS * 4),
            ("softmax(x, 1)[:, 0]", ELEMENTS * 4),
            ("take(x, i, 0)", (10 * 64 * 4 - 13) + 10 * 4),
        ] {
            assert!(work(compute).demand.read_bytes.abs_diff(expected) <= 1, "{compute}");
        }
    }

    #[test]
    fn compute_follows_the_formula() {
        let cycles = |compute| work(compute).demand.vector_cycles;
        assert_eq!((cycles("x + x * x"), work("x + x * x").flops), (2 * ELEMENTS / 64, Some(2 * ELEMENTS)));
        assert!(cycles("erf(x)") > cycles("exp(x)") && cycles("exp(x)") > cycles("abs(x)"));
        assert!(cycles("cumsum(x, 1)") > 4 * cycles("cumsum(x, 0)"));
        assert!(cycles("scatter(x, 1, j, x)") > 10 * ELEMENTS);
        assert!(cycles("index_add(x, 0, i, x[:N])") < ELEMENTS / 64);
    }

    #[test]
    fn a_product_is_bounded_by_the_cube_s_peak_for_its_dtype() {
        let (chip, side) = (Chip::default(), 8192u64);
        let work = |dtype: DType, compute: &str, [x, w]: [&[u64]; 2]| {
            let text = format!(
                "{{name: t, dtypes: [{dtype}], inputs: {{x: T, w: T}}, outputs: {{y: T}}, cases: [{{x: {x:?}, w: {w:?}}}], \
                 compute: 'y = {compute}'}}"
            );
            let spec = Spec::parse(Source::new("spec", text)).unwrap();
            Work::of(&spec, &spec.bind(dtype, &spec.cases[0]).unwrap(), &chip)
        };
        for dtype in [DType::Float16, DType::Float32, DType::Int8] {
            let work = work(dtype, "x @ w", [&[side, side]; 2]);
            let at_peak_us = side.pow(3) as f64 / chip.peak_macs_per_second(dtype).unwrap() * 1e6;
            let bound = cannbot_base::bound::Bound::attainable(&chip, Default::default(), work.demand);
            assert!((bound.compute_us / at_peak_us - 1.0).abs() < 1e-6 && bound.cores == chip.cube_cores, "{dtype}");
            assert_eq!(work.flops, Some(2 * side.pow(3)));
        }
        let cube_cycles = |compute, shapes| work(DType::Float16, compute, shapes).demand.cube_cycles;
        assert_eq!(cube_cycles("conv2d(x, w)", [&[1, 32, 18, 18], &[48, 32, 3, 3]]), 16 * 18 * 3);
        assert_eq!(cube_cycles("conv1d(x, w, groups=32)", [&[1, 32, 500], &[32, 1, 3]]), 0);
        assert_eq!(work(DType::Int32, "x @ w", [&[64, 64]; 2]).demand.cube_cycles, 0);
    }
}
