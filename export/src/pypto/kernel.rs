//! The body of a kernel, for one meaning of `T` and `U`.

use std::collections::HashMap;

use cannbot_base::DType;
use cannbot_compiler::text::atom;
use cannbot_spec::ir::{Combine, Kind, NodeId, Op, View};
use cannbot_spec::{Element, Spec, Types};

use super::arithmetic::{Arithmetic, Written};
use super::frame::{Extents, Frame, Port};
use super::python::{Body, list};
use super::value::{Bounds, FLOAT, MAX_COUNT, Value};
use super::wrapper::Wrapper;

/// The names of a kernel's tensors, in the order of the frame's loads and stores.
pub(super) struct Tensors {
    pub(super) loads: Vec<String>,
    pub(super) stores: Vec<String>,
    /// With these names taken.
    pub(super) body: Body,
}

pub(super) struct Kernel<'a> {
    pub(super) spec: &'a Spec,
    pub(super) frame: &'a Frame,
    pub(super) wrapper: &'a Wrapper<'a>,
    tensors: &'a Tensors,
    pub(super) arithmetic: Arithmetic<'a>,
    values: HashMap<NodeId, Value>,
    guards: Vec<String>,
}

pub(super) struct Code {
    pub(super) lines: Vec<String>,
    /// The statements with which the wrapper refuses sizes that these lines cannot take.
    pub(super) guards: Vec<String>,
}

pub(super) fn body(
    spec: &Spec,
    frame: &Frame,
    wrapper: &Wrapper<'_>,
    tensors: &Tensors,
    types: Types,
) -> Written<Code> {
    let loaded = frame.loads.values().map(|port| spec.inputs[port.tensor].element).zip(&tensors.loads);
    let elements = Vec::from_iter(loaded.chain(spec.outputs.iter().map(|output| output.element).zip(&tensors.stores)));
    let samples = [Element::Generic, Element::Second]
        .map(|variable| elements.iter().find(|(own, _)| *own == variable).map(|&(_, name)| name.clone()));
    let (graph, kinds, body) = (&spec.graph, spec.kinds(types), tensors.body.beside());
    let arithmetic = Arithmetic { graph, types, kinds, body, samples, floats: HashMap::new() };
    let mut kernel = Kernel { spec, frame, wrapper, tensors, arithmetic, values: HashMap::new(), guards: Vec::new() };
    let mut uses = vec![0; graph.len()];
    let stored = frame.stores.iter().map(|&(id, _)| id);
    frame.nodes.iter().flat_map(|&id| graph[id].op.sources()).chain(stored).for_each(|id| uses[id.index()] += 1);
    for &id in &frame.nodes {
        let value = kernel.node(id)?;
        let value = kernel.arithmetic.settle(id, uses[id.index()], value);
        kernel.values.insert(id, value);
    }
    for ((id, port), name) in frame.stores.iter().zip(&tensors.stores) {
        kernel.store(*id, port, name)?;
    }
    Ok(kernel.framed())
}

/// Whether `pypto.transpose` and `pypto.gather` take it.
pub(super) fn is_movable(dtype: DType) -> bool {
    matches!(dtype.bytes(), 2 | 4)
}

impl Kernel<'_> {
    /// Puts the tiles and the loop around the statements.
    fn framed(self) -> Code {
        let mut lines = vec!["pypto.set_vec_tile_shapes(*tile)".to_owned()];
        lines.extend(self.frame.has_products(self.spec).then(|| "pypto.set_cube_tile_shapes(*CUBE_TILE)".to_owned()));
        if let Some(axis) = self.frame.looped {
            let rows = format!("{}.shape[{axis}]", self.tensors.stores[0]);
            lines.push(format!("for start in pypto.loop(0, {rows}, block, name=\"blocks\"):"));
            lines.push(format!("    valid = ({rows} - start).min(block)"));
        }
        let indent = if self.frame.looped.is_some() { "    " } else { "" };
        lines.extend(self.arithmetic.body.lines.iter().map(|line| format!("{indent}{line}")));
        Code { lines, guards: self.guards }
    }

    pub(super) fn require(&mut self, guard: String) {
        self.guards.push(guard);
    }

    /// `along_loop` stands for the axis of the loop.
    pub(super) fn shape(&self, extents: &Extents, along_loop: &str) -> String {
        list(extents.iter().enumerate().map(|(axis, sizes)| {
            match self.frame.looped == Some(axis) && !sizes.is_empty() {
                true => along_loop,
                false => self.wrapper.extent(sizes),
            }
        }))
    }

    /// The last argument of an operation that makes a shape: the last block is not full.
    pub(super) fn valid(&self, extents: &Extents) -> String {
        match self.frame.looped.is_some_and(|axis| !extents[axis].is_empty()) {
            true => format!(", valid_shape={}", self.shape(extents, "valid")),
            false => String::new(),
        }
    }

    fn offsets(&self, axis: Option<usize>, offset: &str) -> String {
        list((0..self.frame.rank).map(|own| if Some(own) == axis { offset } else { "0" }))
    }

    pub(super) fn operand(&self, id: NodeId) -> Value {
        let graph = &self.spec.graph;
        match (self.values.get(&id), graph.literal(id), self.arithmetic.kinds[id.index()]) {
            (Some(value), ..) => value.clone(),
            (_, Some(literal), _) => Value::literal(literal),
            (_, _, kind) => {
                let bounds = match (kind, graph[id].op) {
                    (Kind::Real, _) => Bounds::ANY,
                    (_, Op::Dim(_) | Op::Size(..)) => Bounds(0.0, MAX_COUNT),
                    _ => Bounds(1.0 - MAX_COUNT, MAX_COUNT - 1.0),
                };
                Value { text: self.wrapper.scalar(id), held: None, bounds }
            }
        }
    }

    /// A node as a tensor with these extents, but for `spare` axes along which the next operation can broadcast it.
    pub(super) fn spread(&mut self, id: NodeId, to: &Extents, spare: usize) -> Value {
        let mut value = self.operand(id);
        if value.is_scalar() {
            let (shape, valid) = (self.shape(to, "block"), self.valid(to));
            let code = format!("full({shape}, {}{valid})", value.text.code);
            return Value::new(atom(code), FLOAT).within(value.bounds);
        }
        let mut own = self.frame.extents(id);
        let lacking = Vec::from_iter((0..own.len()).rev().filter(|&axis| own[axis].is_empty() && !to[axis].is_empty()));
        for &axis in &lacking[..lacking.len().saturating_sub(spare)] {
            own[axis].clone_from(&to[axis]);
            value = self.arithmetic.held_as(&value, |dtype| dtype != DType::Int64);
            let (shape, valid) = (self.shape(&own, "block"), self.valid(&own));
            value = value.moved(format!("pypto.expand_clone({}, {shape}{valid})", value.text.code));
            value = self.arithmetic.named("spread", value);
        }
        value
    }

    pub(super) fn tensor(&mut self, id: NodeId) -> Value {
        self.spread(id, &self.frame.extents(id), 0)
    }

    /// The input that a node reads, as it lies in memory.
    pub(super) fn load(&mut self, id: NodeId) -> Value {
        let (at, port) = (self.frame.loads.range(..id).count(), &self.frame.loads[&id]);
        let (name, element) = (&self.tensors.loads[at], self.spec.inputs[port.tensor].element);
        let whole = Value::new(atom(name.clone()), element).within(Bounds::of(element.resolve(self.arithmetic.types)));
        if !port.is_looped {
            return whole;
        }
        let block = self.view(&whole, &port.extents, &self.offsets(self.frame.looped, "start"));
        self.arithmetic.named(&format!("{name}_block"), block)
    }

    fn view(&self, source: &Value, extents: &Extents, offsets: &str) -> Value {
        let (shape, valid) = (self.shape(extents, "block"), self.valid(extents));
        source.moved(format!("pypto.view({}, {shape}, {offsets}{valid})", source.text.code))
    }

    fn swapped(&mut self, value: Value, swap: Option<[usize; 2]>) -> Value {
        let Some([a, b]) = swap else { return value };
        let value = self.arithmetic.held_as(&value, is_movable);
        value.moved(format!("swapped({}, {a}, {b})", value.text.code))
    }

    fn store(&mut self, id: NodeId, port: &Port, name: &str) -> Written<()> {
        let (element, value) = (self.spec.outputs[port.tensor].element, self.tensor(id));
        let value = self.swapped(value, port.swap);
        let value = self.arithmetic.cast(&value, self.arithmetic.kinds[id.index()], element)?;
        let value = self.arithmetic.stored(&value, element)?;
        let offsets = self.offsets(self.frame.looped, "start");
        self.arithmetic.body.lines.push(format!("pypto.assemble({}, {offsets}, {name})", value.text.code));
        Ok(())
    }

    fn node(&mut self, id: NodeId) -> Written<Value> {
        let (frame, op, extents) = (self.frame, self.spec.graph[id].op, self.frame.extents(id));
        let axis = frame.worked(id).first().copied();
        Ok(match (op, axis) {
            (Op::Matmul(a, _), _) => self.product(id, a)?,
            (Op::Gather { source, index, .. }, Some(axis)) => self.gathered(id, source, index, axis)?,
            _ if frame.loads.contains_key(&id) => {
                let value = self.load(id);
                self.swapped(value, frame.loads[&id].swap)
            }
            (Op::Arange(_), Some(axis)) => self.positions(&extents, axis),
            (Op::Arange(_), None) => self.positions(&extents, frame.rank - 1),
            (Op::View(View::Broadcast(_), a), _) => self.spread(a, &extents, 0),
            (Op::View(View::Slice { .. }, a), Some(axis)) => {
                let source = self.tensor(a);
                self.view(&source, &extents, &self.offsets(Some(axis), self.wrapper.offset(id)))
            }
            (Op::View(_, a) | Op::Scan(_, _, a) | Op::Reduce(_, _, a), None) => self.tensor(a),
            (Op::Concat(_, a, b), Some(axis)) => {
                let mut parts = [a, b].map(|part| self.tensor(part));
                let takes = |dtype| is_movable(dtype) || dtype == DType::Int8;
                if parts[0].held != parts[1].held || !self.arithmetic.held(&parts[0]).is_some_and(takes) {
                    parts = parts.map(|part| self.arithmetic.float(&part));
                }
                let code = format!("pypto.concat({}, {axis})", list(parts.iter().map(|part| &part.text.code)));
                let joined = parts[0].moved(code).within(parts[0].bounds.or(parts[1].bounds));
                if self.valid(&extents).is_empty() {
                    return Ok(joined);
                }
                // `pypto.concat` forgets how much of the block is valid.
                let joined = self.arithmetic.named("joined", joined);
                self.view(&joined, &extents, &self.offsets(None, "0"))
            }
            (Op::Reduce(combine, _, a), _) => {
                let function = ["sum", "prod", "amax", "amin"][combine as usize];
                let mut value = self.combined(id, combine, a)?;
                for axis in frame.worked(id).into_iter().rev() {
                    value = value.moved(format!("pypto.{function}({}, {axis}, keepdim=True)", value.text.code));
                }
                value
            }
            (Op::Scan(combine, _, a), Some(axis)) => {
                let value = self.combined(id, combine, a)?;
                value.moved(format!("running_sum({}, {axis})", value.text.code))
            }
            _ => {
                // An operation on numbers alone, such as a cast, needs them as tensors.
                let has_tensor = op.operands().iter().any(|operand| self.values.contains_key(operand));
                let operand = |own| {
                    if self.spec.graph[own].uniform && has_tensor {
                        self.operand(own)
                    } else {
                        self.spread(own, &extents, 1)
                    }
                };
                let operands = op.operands().into_iter().map(operand).collect();
                self.arithmetic.element_wise(id, operands)?
            }
        })
    }

    /// The operand of a reduction or a scan, with the bounds of the result.
    fn combined(&mut self, id: NodeId, combine: Combine, operand: NodeId) -> Written<Value> {
        let value = self.tensor(operand);
        let value = self.arithmetic.float(&value);
        if !self.arithmetic.kinds[id.index()].is_integer() || matches!(combine, Combine::Max | Combine::Min) {
            return Ok(value);
        } else if combine == Combine::Product || !value.bounds.is_exact() {
            return Err("PyPTO reduces only float32, which does not hold these integers");
        }
        let extents = self.frame.extents(operand);
        let counts = Vec::from_iter(self.frame.worked(id).into_iter().map(|axis| self.wrapper.extent(&extents[axis])));
        self.require(format!("check_countable({})", counts.join(" * ")));
        let bounds = value.bounds.combined(Bounds(1.0, MAX_COUNT), |each, count| each * count);
        Ok(value.within(bounds))
    }

    pub(super) fn positions(&mut self, extents: &Extents, axis: usize) -> Value {
        let length = self.wrapper.extent(&extents[axis]);
        self.require(format!("check_countable({length})"));
        let shape = list((0..extents.len()).map(|own| if own == axis { length } else { "1" }));
        let value = Value::new(atom(format!("positions({shape})")), FLOAT).within(Bounds(0.0, MAX_COUNT - 1.0));
        self.arithmetic.named("places", value)
    }
}
