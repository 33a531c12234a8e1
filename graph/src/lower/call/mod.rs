//! One node as a rule sees it. Whatever the rule does not ask for is refused, since it might change the answer.

mod attributes;

use cannbot_base::{DType, Error, Shape};
use cannbot_onnx::{Constant, checked_dims, proto};
use cannbot_spec::ir::resolve::broadcast;

use super::{FREE_ELEMENTS, Lowering, ROOM};
use crate::formula;
use crate::ir::{Kind, Operand, Untyped, Value, ValueId};

/// No list of sizes, axes or parts is longer.
const MAX_LIST: u64 = 4096;

pub(super) enum Refusal {
    Unsupported(String),
    /// No runtime could run it.
    Invalid(String),
    ShapeUnknown,
}

pub(super) type Ruled<T> = Result<T, Refusal>;

pub(super) fn unsupported<T>(reason: impl Into<String>) -> Ruled<T> {
    Err(Refusal::Unsupported(reason.into()))
}

pub(super) fn invalid<T>(reason: impl Into<String>) -> Ruled<T> {
    Err(Refusal::Invalid(reason.into()))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Invalid(error.message().to_owned())
    }
}

impl Refusal {
    /// The language refuses some valid nodes too, so only a size that nothing could hold makes a model invalid.
    pub(super) fn of_spec(error: &Error) -> Self {
        let reason = error.message().trim_start_matches("case 1: ").to_owned();
        if reason.contains("is too large") { Self::Invalid(reason) } else { Self::Unsupported(reason) }
    }
}

pub(super) enum Meaning {
    Constant(Constant),
    /// Of the only operand.
    View(Shape),
    /// All the operands, along an axis.
    Joined(usize),
    /// The last dtype holds for any further outputs.
    Computed {
        kind: Kind,
        lines: String,
        dtypes: Vec<DType>,
    },
}

impl Meaning {
    pub(super) fn of(kind: Kind, lines: String, dtype: DType) -> Ruled<Self> {
        Ok(Self::Computed { kind, lines, dtypes: vec![dtype] })
    }
}

pub(super) struct Call<'c, 'a> {
    lowering: &'c mut Lowering<'a>,
    node: &'c proto::Node,
    inputs: Vec<Option<ValueId>>,
    wanted: &'c [usize],
    /// The highest rank of an input that is not constant.
    varying_rank: Option<usize>,
    is_input_read: Vec<bool>,
    is_attribute_read: Vec<bool>,
    operands: Vec<Operand>,
}

impl<'c, 'a> Call<'c, 'a> {
    pub(super) fn new(
        lowering: &'c mut Lowering<'a>,
        node: &'c proto::Node,
        inputs: Vec<Option<ValueId>>,
        wanted: &'c [usize],
    ) -> Ruled<Self> {
        if inputs.len().max(node.output.len()).max(node.attribute.len()) as u64 > MAX_LIST {
            return unsupported(format!("it has over {MAX_LIST} inputs, outputs or attributes"));
        }
        let mut varying_rank = None;
        for value in inputs.iter().flatten().map(|&input| &lowering.lowered.graph[input]) {
            match &value.of_type {
                Ok(own) => varying_rank = varying_rank.max(value.constant.is_none().then_some(own.shape.dims().len())),
                Err(Untyped::Foreign(lacked)) => return unsupported(format!("it takes {lacked}")),
                Err(Untyped::Unknown) => return Err(Refusal::ShapeUnknown),
            }
        }
        let (is_input_read, is_attribute_read) =
            (inputs.iter().map(Option::is_none).collect(), vec![false; node.attribute.len()]);
        Ok(Self {
            lowering,
            node,
            inputs,
            wanted,
            varying_rank,
            is_input_read,
            is_attribute_read,
            operands: Vec::new(),
        })
    }

    pub(super) fn finish(self) -> Ruled<Vec<Operand>> {
        if let Some(at) = self.is_attribute_read.iter().position(|is_read| !is_read) {
            return unsupported(format!(
                "its attribute `{}` is not supported",
                self.node.attribute[at].name.escape_debug()
            ));
        }
        match self.is_input_read.iter().position(|is_read| !is_read) {
            Some(at) => unsupported(format!("its input {} is not supported", at + 1)),
            None => Ok(self.operands),
        }
    }

    pub(super) fn op_type(&self) -> &'c str {
        &self.node.op_type
    }

    pub(super) fn opset(&self) -> i64 {
        self.lowering.model.opset
    }

    /// Whether the model has no open dimension.
    pub(super) fn is_static(&self) -> bool {
        self.lowering.gear.sizes.is_empty()
    }

    /// Notes that the formula holds only for some sizes, though its text may not show them.
    pub(super) fn depend_on_sizes(&mut self) {
        self.lowering.lowered.depends_on_sizes = true;
    }

    pub(super) fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub(super) fn output_count(&self) -> usize {
        self.node.output.len()
    }

    /// Whether anything reads this output.
    pub(super) fn wants(&self, output: usize) -> bool {
        self.wanted.contains(&output)
    }

    pub(super) fn has(&self, input: usize) -> bool {
        self.inputs.get(input).is_some_and(Option::is_some)
    }

    fn id(&self, input: usize) -> Ruled<ValueId> {
        self.inputs
            .get(input)
            .copied()
            .flatten()
            .map_or_else(|| invalid(format!("its input {} is missing", input + 1)), Ok)
    }

    fn value(&self, input: usize) -> Ruled<&Value> {
        Ok(&self.lowering.lowered.graph[self.id(input)?])
    }

    pub(super) fn dtype(&self, input: usize) -> Ruled<DType> {
        self.value(input).map(Value::dtype)
    }

    /// The first input's dtype, if it is a float.
    pub(super) fn float_dtype(&self) -> Ruled<DType> {
        let dtype = self.dtype(0)?;
        if dtype.is_float() { Ok(dtype) } else { unsupported(format!("it takes {dtype}")) }
    }

    pub(super) fn dims(&self, input: usize) -> Ruled<Vec<u64>> {
        Ok(self.value(input)?.shape().dims().to_vec())
    }

    pub(super) fn rank(&self, input: usize) -> Ruled<usize> {
        Ok(self.value(input)?.shape().dims().len())
    }

    pub(super) fn constant(&self, input: usize) -> Option<&Constant> {
        self.value(input).ok()?.constant.as_ref()
    }

    /// Whether one input is computed after another. Constants count as earliest.
    pub(super) fn is_later(&self, input: usize, other: usize) -> Ruled<bool> {
        let age = |input| Ruled::Ok(Some(self.id(input)?).filter(|_| self.constant(input).is_none()));
        Ok(age(input)? > age(other)?)
    }

    pub(super) fn check_broadcast(&self) -> Ruled<()> {
        let join = |dims: Vec<u64>, input| broadcast(&dims, &self.dims(input)?).map_err(Refusal::Invalid);
        (0..self.input_count()).try_fold(Vec::new(), join).map(drop)
    }

    /// For an input whose elements do not matter.
    pub(super) fn ignore(&mut self, input: usize) {
        self.is_input_read.get_mut(input).into_iter().for_each(|is_read| *is_read = true);
    }

    /// Makes an input the next operand, and spells that.
    pub(super) fn tensor(&mut self, input: usize, role: &'static str) -> Ruled<String> {
        let value = self.id(input)?;
        self.ignore(input);
        Ok(self.push(Operand { value, role }))
    }

    /// The same for a table that the rule has worked out.
    pub(super) fn table(&mut self, role: &'static str, constant: Constant) -> String {
        let result = format!("{}/{}", self.node.output[self.wanted[0]], self.operands.len());
        let operand = self.lowering.lowered.graph.derive(&result, role, constant);
        self.push(operand)
    }

    fn push(&mut self, operand: Operand) -> String {
        self.operands.push(operand);
        format!("${}", self.operands.len() - 1)
    }

    /// As [`Self::tensor`], or a literal for a constant of one element that adds no axis.
    pub(super) fn operand(&mut self, input: usize) -> Ruled<String> {
        self.operand_spelled(input, formula::real)
    }

    /// The same with all the digits of a float, for one that is compared.
    pub(super) fn exact_operand(&mut self, input: usize) -> Ruled<String> {
        self.operand_spelled(input, |value| formula::literal(format!("{value:?}")))
    }

    fn operand_spelled(&mut self, input: usize, spell_real: fn(f64) -> String) -> Ruled<String> {
        let (dtype, adds_no_axis) = (self.dtype(input)?, Some(self.rank(input)?) <= self.varying_rank);
        let literal = match self.constant(input).and_then(Constant::only).filter(|_| adds_no_axis) {
            Some(value) if dtype.is_float() => spell_real(value),
            Some(value) if dtype != DType::Bool && value == DType::Int32.round(value) => {
                formula::literal(value.to_string())
            }
            _ => return self.tensor(input, if self.constant(input).is_some() { "c" } else { "x" }),
        };
        self.ignore(input);
        Ok(literal)
    }

    /// The elements of an input that decides a shape or an axis.
    pub(super) fn known(&mut self, input: usize) -> Ruled<Constant> {
        self.ignore(input);
        let value = self.value(input)?;
        let (name, constant) = (value.name.clone(), value.constant.clone());
        let given = self.lowering.given.and_then(|given| given.get(&name)).filter(|_| constant.is_none());
        let pinned = &mut self.lowering.lowered.pinned;
        pinned.extend((given.is_some() && !pinned.contains(&name)).then(|| name.clone()));
        match constant.or(given.cloned()) {
            Some(constant) if constant.shape().elements() <= MAX_LIST => Ok(constant),
            Some(_) => invalid(format!("its input {} has over {MAX_LIST} elements", input + 1)),
            None => unsupported(format!("its input `{}` is not constant", name.escape_debug())),
        }
    }

    pub(super) fn known_integers(&mut self, input: usize) -> Ruled<Option<Vec<i64>>> {
        self.has(input).then(|| Ok(self.known(input)?.integers())).transpose()
    }

    pub(super) fn known_number(&mut self, input: usize) -> Ruled<f64> {
        self.known(input)?.only().map_or_else(|| invalid(format!("its input {} is not one number", input + 1)), Ok)
    }

    /// A list that was an attribute before it became an input.
    pub(super) fn list(&mut self, attribute: &str, input: usize) -> Ruled<Option<Vec<i64>>> {
        self.integers(attribute)?.map_or_else(|| self.known_integers(input), |list| Ok(Some(list)))
    }

    /// The shape of a constant that the rule is about to make.
    pub(super) fn room_for(&mut self, dims: &[i64], dtype: DType) -> Ruled<Shape> {
        let shape = shape(dims)?;
        match self.lowering.room.checked_sub(if shape.elements() > FREE_ELEMENTS { shape.bytes(dtype) } else { 0 }) {
            Some(left) => self.lowering.room = left,
            None if shape.bytes(dtype) > ROOM => return invalid(format!("{dtype}{shape} is over the limit of 1 GiB")),
            None => return unsupported("the constants that nodes make are over the limit of 1 GiB together"),
        }
        Ok(shape)
    }

    /// A node with one operand of its first input's dtype.
    pub(super) fn on_first(&mut self, kind: Kind, lines: String) -> Ruled<Meaning> {
        self.tensor(0, "x")?;
        Meaning::of(kind, lines, self.dtype(0)?)
    }

    pub(super) fn view(&mut self, dims: Vec<u64>) -> Ruled<Meaning> {
        self.tensor(0, "x")?;
        Shape::new(dims).map(Meaning::View).map_err(|error| Refusal::of_spec(&error))
    }

    pub(super) fn unchanged(&mut self) -> Ruled<Meaning> {
        self.view(self.dims(0)?)
    }
}

pub(super) fn required<T>(value: Option<T>, name: &str) -> Ruled<T> {
    value.map_or_else(|| invalid(format!("it has no `{name}`")), Ok)
}

pub(super) fn shape(dims: &[i64]) -> Ruled<Shape> {
    Shape::new(checked_dims(dims)?).map_err(|error| Refusal::of_spec(&error))
}

/// Counted from the front.
pub(super) fn axis(axis: i64, rank: usize) -> Ruled<usize> {
    let from_front = if axis < 0 { axis + rank as i64 } else { axis };
    let found = usize::try_from(from_front).ok().filter(|&at| at < rank);
    found.map_or_else(|| invalid(format!("axis {axis} does not exist in {rank} dimensions")), Ok)
}

pub(super) fn axes(axes: &[i64], rank: usize) -> Ruled<Vec<usize>> {
    let found: Vec<usize> = axes.iter().map(|&own| axis(own, rank)).collect::<Ruled<_>>()?;
    let repeats = (0..rank).any(|at| found.iter().filter(|&&own| own == at).count() > 1);
    if repeats { invalid(format!("the axes {axes:?} name one twice")) } else { Ok(found) }
}
