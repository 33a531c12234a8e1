//! Element-wise work in PyPTO. Numbers are float32, and so are integers for as long as float32 holds them exactly:
//! PyPTO compares, selects and reduces nothing else.

use std::collections::HashMap;

use cannbot_base::DType;
use cannbot_compiler::text::{MAX_INLINE_LENGTH, Text, atom, call, common, infix};
use cannbot_spec::ir::{BinaryOp, CompareOp, Graph, Kind, LogicOp, NodeId, Op, UnaryOp};
use cannbot_spec::{Element, Types};

use super::python::{self, Body};
use super::value::{BOOL, Bounds, FLOAT, INT32, Value};

/// Why there is no kernel for some dtypes.
pub(super) type Written<T> = Result<T, &'static str>;

const WIDE_ARITHMETIC: &str = "PyPTO has no such arithmetic on integers of this width";
/// The largest quotient for which the definitions of `//` and `%` hold.
const MAX_QUOTIENT: f64 = (1 << 22) as f64;

pub(super) struct Arithmetic<'a> {
    pub(super) graph: &'a Graph,
    pub(super) types: Types,
    pub(super) kinds: Vec<Kind>,
    pub(super) body: Body,
    /// The kernel's tensors that have `T` and `U`.
    pub(super) samples: [Option<String>; 2],
    /// By the name of a tensor, its values in float32.
    pub(super) floats: HashMap<String, Text>,
}

/// The primitives that PyPTO lacks, or has only in a form that cancels. Each gets a function from its definition.
pub(super) const DEFINED: [(&str, usize); 9] = [
    ("atan", 1),
    ("erf", 1),
    ("erfc", 1),
    ("expm1", 1),
    ("floor_divide", 2),
    ("log1p", 1),
    ("remainder", 2),
    ("sign", 1),
    ("tanh", 1),
];

impl Arithmetic<'_> {
    /// Gives a value a variable if the formula names it, if it is used again, or if it has grown long.
    pub(super) fn settle(&mut self, id: NodeId, uses: usize, value: Value) -> Value {
        let name = python::assigned(self.graph, id);
        let is_due = name.is_some() || uses > 1 || value.text.code.len() > MAX_INLINE_LENGTH;
        if is_due { self.named(name.unwrap_or(python::stem(self.graph[id].op)), value) } else { value }
    }

    /// `operands` have been spread so that each is broadcast along one axis at most.
    pub(super) fn element_wise(&mut self, id: NodeId, operands: Vec<Value>) -> Written<Value> {
        let (op, kind) = (self.graph[id].op, self.kinds[id.index()]);
        match op {
            Op::Cast(to, a) => self.cast(&operands[0], self.kinds[a.index()], to),
            Op::Compare(function, a, b) => {
                let are_integers = [a, b].iter().all(|own| self.kinds[own.index()].is_integer());
                self.compare(function, &operands, are_integers)
            }
            Op::Logic(..) | Op::Not(_) => Ok(self.logic(op, &operands)),
            Op::Select(..) => match (kind, self.select(&operands)) {
                (Kind::Integer(dtype), chosen) if !chosen.bounds.lies_in(Bounds::of(dtype)) => Err(WIDE_ARITHMETIC),
                (_, chosen) => Ok(chosen),
            },
            _ => match kind {
                Kind::Integer(dtype) => self.integer(op, dtype, &operands),
                _ => Ok(self.real(op, &operands)),
            },
        }
    }

    fn real(&mut self, op: Op, operands: &[Value]) -> Value {
        let mut operands = Vec::from_iter(operands.iter().map(|operand| self.float(operand)));
        let (name, defined) = match op {
            Op::Unary(function, _) => (function.name(), format!("{}_f32", function.name())),
            Op::Binary(function, ..) => (function.name(), format!("{}_f32", function.name())),
            _ => unreachable!("{op:?} is no arithmetic"),
        };
        if let Some(root) = python::rsqrt(self.graph, op, &operands[operands.len() - 1].text, "pypto") {
            return Value::new(root, FLOAT);
        }
        let is_defined = DEFINED.iter().any(|&(own, _)| own == name);
        if let Op::Binary(function, ..) = op {
            let is_finite = |value: &Value| value.bounds.literal().is_none_or(f64::is_finite);
            let is_left = operands[0].is_scalar();
            let (scalar, tensor) = if is_left { (0, 1) } else { (1, 0) };
            match function {
                _ if !operands[scalar].is_scalar() => {}
                _ if function.commutes() && is_left && is_finite(&operands[0]) => operands.reverse(),
                // PyPTO's own `c - x` is `-(x - c)`, whose zero has the wrong sign.
                BinaryOp::Sub if is_left && is_finite(&operands[0]) => {
                    let negated = self.real(Op::Unary(UnaryOp::Neg, op.operands()[1]), &operands[1..]);
                    return Value::new(infix("+", 1, &[&negated.text, &operands[0].text]), FLOAT);
                }
                // Its `c / x` goes through a reciprocal, and it takes no infinity as a number.
                _ if is_left || is_defined || function == BinaryOp::Pow || !is_finite(&operands[1]) => {
                    operands[tensor] = self.named("term", operands[tensor].clone());
                    operands[scalar] = self.filled(&operands[tensor], &operands[scalar]);
                }
                _ => {}
            }
        }
        let texts = Vec::from_iter(operands.iter().map(|operand| &operand.text));
        let function = match name {
            _ if is_defined => defined,
            "power" => "pypto.pow".to_owned(),
            _ => format!("pypto.{name}"),
        };
        Value::new(common(op, &texts).unwrap_or_else(|| call(&function, &texts)), FLOAT)
    }

    fn integer(&mut self, op: Op, dtype: DType, operands: &[Value]) -> Written<Value> {
        let (a, b) = (operands[0].bounds, operands[operands.len() - 1].bounds);
        let (bounds, only_chooses) = match op {
            Op::Unary(UnaryOp::Neg, _) => (a.combined(a, |a, _| -a), false),
            Op::Unary(UnaryOp::Abs, _) => (Bounds(0.0, a.magnitude()), false),
            Op::Unary(UnaryOp::Sign, _) => return Ok(self.real(op, operands).within(Bounds(-1.0, 1.0))),
            Op::Unary(..) => return Ok(operands[0].clone()),
            Op::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, ..) if a.magnitude() > MAX_QUOTIENT => (Bounds::ANY, false),
            Op::Binary(BinaryOp::FloorDiv, ..) => (Bounds(-a.magnitude(), a.magnitude()), false),
            Op::Binary(BinaryOp::Mod, ..) => (Bounds(b.0.min(0.0), b.1.max(0.0)), false),
            Op::Binary(function, ..) => {
                (a.combined(b, |a, b| function.apply(a, b)), matches!(function, BinaryOp::Max | BinaryOp::Min))
            }
            _ => unreachable!("{op:?} is no arithmetic"),
        };
        let is_native =
            matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) | Op::Unary(UnaryOp::Neg, _));
        let fits = [a, b, bounds].iter().all(|own| own.lies_in(Bounds::of(dtype)));
        if fits && [a, b, bounds].iter().all(|own| own.is_exact()) {
            Ok(self.real(op, operands).within(bounds))
        } else if dtype == DType::Int32 && (is_native || only_chooses) {
            let operands = operands.iter().map(|operand| self.int32(operand)).collect::<Written<Vec<_>>>()?;
            let texts = Vec::from_iter(operands.iter().map(|operand| &operand.text));
            let function = if matches!(op, Op::Binary(BinaryOp::Max, ..)) { "pypto.maximum" } else { "pypto.minimum" };
            let text = common(op, &texts).unwrap_or_else(|| call(function, &texts));
            Ok(Value::new(text, INT32).within(if fits { bounds } else { Bounds::of(dtype) }))
        } else if fits && only_chooses {
            Ok(self.real(op, operands).within(bounds))
        } else {
            Err(WIDE_ARITHMETIC)
        }
    }

    fn compare(&mut self, function: CompareOp, operands: &[Value], are_integers: bool) -> Written<Value> {
        let (function, a, b) = match operands[0].is_scalar() {
            true => (function.mirrored(), &operands[1], &operands[0]),
            false => (function, &operands[0], &operands[1]),
        };
        if function == CompareOp::Ne && b.is_scalar() && b.bounds.literal() == Some(0.0) {
            return Ok(self.condition(a));
        } else if are_integers && !a.bounds.is_exact() && !b.bounds.is_exact() {
            // With one exact side, the rounding of the other cannot change the answer.
            return Err("PyPTO compares no integers, and these do not fit float32");
        }
        // The verifier takes an infinite number for the largest float32, so the comparison is made with that.
        if let Some(infinity) = b.bounds.literal().filter(|literal| b.is_scalar() && literal.is_infinite()) {
            let (a, largest) = (self.float(a), Value::literal(f64::from(f32::MAX).copysign(infinity)));
            let seen = |function: CompareOp| if infinity > 0.0 { function } else { function.mirrored() };
            return match seen(function) {
                CompareOp::Lt => self.compare(seen(CompareOp::Le), &[a, largest], false),
                CompareOp::Eq | CompareOp::Ge => self.compare(seen(CompareOp::Gt), &[a, largest], false),
                _ => {
                    let a = self.named("term", a);
                    self.compare(function, &[a.clone(), self.filled(&a, b)], false)
                }
            };
        }
        let name = ["lt", "le", "gt", "ge", "eq", "ne"][function as usize];
        let (a, b) = (self.float(a), self.float(b));
        Ok(Value::condition(call(&format!("pypto.{name}"), &[&a.text, &b.as_float()])))
    }

    fn logic(&mut self, op: Op, operands: &[Value]) -> Value {
        let not = |text: &Text| call("pypto.logical_not", &[text]);
        let Op::Logic(function, ..) = op else { return Value::condition(not(&operands[0].text)) };
        let (a, b) = (self.tensor_beside(&operands[0], &operands[1]), self.tensor_beside(&operands[1], &operands[0]));
        Value::condition(match function {
            LogicOp::And => call("pypto.logical_and", &[&a.text, &b.text]),
            LogicOp::Or => not(&call("pypto.logical_and", &[&not(&a.text), &not(&b.text)])),
            LogicOp::Xor => call("pypto.ne", &[&self.float(&a).text, &self.float(&b).text]),
        })
    }

    fn select(&mut self, operands: &[Value]) -> Value {
        let (a, b) = (&operands[1], &operands[2]);
        let condition = self.tensor_beside(&operands[0], if a.is_scalar() { b } else { a });
        let is_literal = |value: &Value, literal| value.is_scalar() && value.bounds.literal() == Some(literal);
        if is_literal(a, 1.0) && is_literal(b, 0.0) {
            return condition;
        }
        let is_infinite = |value: &Value| value.is_scalar() && value.bounds.literal().is_some_and(f64::is_infinite);
        let condition = if is_infinite(a) || is_infinite(b) { self.named("holds", condition) } else { condition };
        let [then, otherwise] =
            [a, b].map(|own| if is_infinite(own) { self.filled(&condition, own) } else { self.float(own) }.as_float());
        Value::new(call("pypto.where", &[&condition.text, &then, &otherwise]), FLOAT).within(a.bounds.or(b.bounds))
    }

    /// A condition as a tensor. One that is the same everywhere takes the shape of `other`.
    fn tensor_beside(&mut self, condition: &Value, other: &Value) -> Value {
        if !condition.is_scalar() {
            return Value { held: Some(BOOL), ..condition.clone() };
        }
        let like = self.float(other);
        let filled = self.filled(&like, condition);
        self.condition(&filled)
    }

    fn filled(&self, like: &Value, scalar: &Value) -> Value {
        Value::new(call("full_like", &[&like.text, &scalar.text]), FLOAT).within(scalar.bounds)
    }

    /// A `pypto.DataType`.
    pub(super) fn dtype(&self, element: Element) -> String {
        let sample = match element {
            Element::Generic => self.samples[0].as_ref(),
            Element::Second => self.samples[1].as_ref(),
            Element::Fixed(_) => None,
        };
        let name = match element.resolve(self.types) {
            DType::Float16 => "FP16".to_owned(),
            DType::BFloat16 => "BF16".to_owned(),
            DType::Float32 => "FP32".to_owned(),
            dtype => dtype.name().to_uppercase(),
        };
        sample.map_or_else(|| format!("pypto.DT_{name}"), |tensor| format!("{tensor}.dtype"))
    }
}

/// The parameters and the body of the function for one of [`DEFINED`].
pub(super) fn definition(name: &str, arity: usize) -> (Vec<String>, Vec<String>) {
    let graph = cannbot_compiler::definition(name, arity).expect("the compiler defines it");
    let types = Types::from(DType::Float32);
    let (kinds, uses) = (graph.kinds(&[FLOAT; 2], types), graph.use_counts());
    let (samples, floats) = Default::default();
    let mut arithmetic = Arithmetic { graph: &graph, types, kinds, body: Body::new(), samples, floats };
    let parameters = Vec::from_iter(["x", "y"][..arity].iter().map(|name| arithmetic.body.name(name)));
    let mut values: HashMap<NodeId, Value> = HashMap::new();
    for (id, node) in graph.live_nodes() {
        let value = match (node.op, graph.literal(id)) {
            (Op::Input(index), _) => Value::new(atom(parameters[index].clone()), FLOAT),
            (_, Some(literal)) => Value::literal(literal),
            (op, _) => {
                let operands = op.operands().iter().map(|operand| values[operand].clone()).collect();
                let value = arithmetic.element_wise(id, operands).expect("floats have all operations");
                arithmetic.settle(id, uses[id.index()], value)
            }
        };
        values.insert(id, value);
    }
    arithmetic.body.lines.push(format!("return {}", values[&graph.outputs[0]].text.code));
    (parameters, arithmetic.body.lines)
}
