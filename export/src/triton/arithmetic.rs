//! The language's operations on elements, as Triton expressions. Reals are float32, and integers have their own dtypes.

use cannbot_base::DType;
use cannbot_compiler::text::{ATOM, Text, atom, bracketed, call, infix};
use cannbot_spec::ir::{BinaryOp, Combine, Kind, Op, UnaryOp};

const INT32: Kind = Kind::Integer(DType::Int32);
const INT64: Kind = Kind::Integer(DType::Int64);
/// Without it, the maximum of a number and a NaN is the number.
const NAN_WINS: &str = "tl.PropagateNan.ALL";

#[derive(Debug, Clone)]
pub(super) struct Value {
    pub(super) text: Text,
    /// As Triton holds it. An int64 of the language that is known to be small, such as a position, is an int32.
    pub(super) kind: Kind,
    pub(super) form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Form {
    Tensor,
    /// A float argument, which the interpreter leaves a Python number.
    Argument,
    Real(f64),
    Integer(i64),
}

pub(super) fn triton_dtype(dtype: DType) -> String {
    format!("tl.{}", if dtype == DType::Bool { DType::Int8 } else { dtype })
}

pub(super) fn triton_kind(kind: Kind) -> String {
    match kind {
        Kind::Real => triton_dtype(DType::Float32),
        Kind::Integer(dtype) => triton_dtype(dtype),
        Kind::Condition => "tl.int1".to_owned(),
    }
}

fn wrapped(value: i64, dtype: DType) -> i64 {
    match dtype {
        DType::Int8 => (value as i8).into(),
        DType::UInt8 => (value as u8).into(),
        DType::Int16 => (value as i16).into(),
        DType::Int32 => (value as i32).into(),
        _ => value,
    }
}

pub(super) fn is_byte(kind: Kind) -> bool {
    matches!(kind, Kind::Integer(DType::Int8 | DType::UInt8))
}

/// The kind in which some values are compared or chosen from. Narrow integers are widened, as the chip compares int32.
fn holding(values: &[Value]) -> Kind {
    let has = |kind| values.iter().any(|value| value.kind == kind);
    [Kind::Real, INT64].into_iter().find(|&kind| has(kind)).unwrap_or(INT32)
}

impl Value {
    pub(super) fn new(code: impl Into<String>, kind: Kind) -> Self {
        Self { text: atom(code.into()), kind, form: Form::Tensor }
    }

    pub(super) fn of(text: Text, kind: Kind) -> Self {
        Self { text, kind, form: Form::Tensor }
    }

    pub(super) fn real(value: f64) -> Self {
        let code = match value as f32 {
            // Triton takes a literal outside float32's normal range as a float64, and rounding can put one there.
            single if single.is_subnormal() => {
                return Self::new(format!("tl.cast({single:?}, tl.float32)"), Kind::Real);
            }
            single if [f32::MAX, f32::MIN_POSITIVE].contains(&single.abs()) => format!("{:?}", f64::from(single)),
            single if single.is_finite() => format!("{single:?}"),
            single => format!("float(\"{}\")", single.to_string().to_lowercase()),
        };
        Self { text: atom(code), kind: Kind::Real, form: Form::Real(value) }
    }

    pub(super) fn integer(value: i64) -> Self {
        let kind = if i32::try_from(value).is_ok() { INT32 } else { INT64 };
        Self { text: atom(value.to_string()), kind, form: Form::Integer(value) }
    }

    /// What a reduction starts from.
    pub(super) fn identity(combine: Combine, kind: Kind) -> Self {
        let largest = if kind == INT64 { i64::MAX } else { i32::MAX.into() };
        match (combine, kind) {
            (Combine::Max, Kind::Real) => Self::real(f64::NEG_INFINITY),
            (Combine::Min, Kind::Real) => Self::real(f64::INFINITY),
            (Combine::Max, _) => Self::integer(-largest - 1),
            (Combine::Min, _) => Self::integer(largest),
            _ => Self::integer((combine == Combine::Product).into()).to(kind),
        }
    }

    fn cast(&self, dtype: &str, kind: Kind) -> Self {
        match self.form {
            Form::Tensor => Self::new(format!("{}.to({dtype})", bracketed(&self.text, ATOM)), kind),
            _ => Self::new(format!("tl.cast({}, {dtype})", self.text.code), kind),
        }
    }

    /// An integer as a real, or wrapped into another integer.
    pub(super) fn to(&self, kind: Kind) -> Self {
        match (self.form, kind) {
            _ if self.kind == kind => self.clone(),
            (Form::Integer(value), Kind::Real) => Self::real(value as f64),
            (Form::Integer(value), Kind::Integer(dtype)) => Self { kind, ..Self::integer(wrapped(value, dtype)) },
            (Form::Tensor, _) if is_byte(kind) && !is_byte(self.kind) => {
                Self::new(format!("fn.narrow({}, {})", self.text.code, triton_kind(kind)), kind)
            }
            _ => self.cast(&triton_kind(kind), kind),
        }
    }

    pub(super) fn widened(&self) -> Self {
        self.to(holding(std::slice::from_ref(self)))
    }

    pub(super) fn is_true(&self) -> Self {
        Self::of(infix("!=", 0, &[&self.widened().tensor().text, &Self::integer(0).text]), Kind::Condition)
    }

    pub(super) fn tensor(&self) -> Self {
        if self.form == Form::Tensor { self.clone() } else { self.cast(&triton_kind(self.kind), self.kind) }
    }

    /// As the language casts. `spelled` is how the kernel names the dtype.
    pub(super) fn rounded(&self, dtype: DType, spelled: &str) -> Self {
        match dtype {
            _ if dtype.is_float() => self.to(Kind::Real).cast(spelled, Kind::Real).cast("tl.float32", Kind::Real),
            DType::Bool => self.stored_as(dtype),
            _ => self.stored_as(dtype).to(Kind::Integer(dtype)),
        }
    }

    /// What `tl.store` is given, which itself rounds floats and wraps integers.
    pub(super) fn stored_as(&self, dtype: DType) -> Self {
        let kind = Kind::of(dtype);
        match (dtype, self.kind) {
            (DType::Bool, Kind::Condition) => self.cast("tl.int8", Kind::Integer(DType::Int8)),
            (DType::Bool, _) => self.is_true().stored_as(dtype),
            _ if dtype.is_float() => self.to(kind).tensor(),
            (DType::Int32 | DType::Int64, Kind::Real) => {
                Self::of(call(&format!("fn.to_{dtype}"), &[&self.tensor().text]), kind)
            }
            (_, Kind::Real) => {
                let high = dtype.max_value();
                let [low, high] = [if dtype == DType::UInt8 { 0.0 } else { -high - 1.0 }, high].map(Self::real);
                Self::of(call("fn.saturate", &[&self.tensor().text, &low.text, &high.text]), INT32).to(kind)
            }
            _ if is_byte(kind) => self.to(kind).tensor(),
            _ => self.tensor(),
        }
    }
}

/// An element-wise operation but a cast. `kind` is what the language makes of its result.
pub(super) fn apply(op: Op, kind: Kind, operands: &[Value]) -> Value {
    let texts = || Vec::from_iter(operands.iter().map(|operand| &operand.text));
    match op {
        Op::Unary(function, _) => unary(function, &operands[0].to(kind).tensor()),
        Op::Binary(function, ..) => binary(function, kind, &operands[0], &operands[1]),
        Op::Compare(function, ..) => {
            let [a, b] = pair(holding(operands), &operands[0], &operands[1]);
            Value::of(infix(function.symbol(), 0, &[&a.text, &b.text]), kind)
        }
        Op::Logic(function, ..) => Value::of(infix(function.symbol(), 0, &texts()), kind),
        // The interpreter has no `~` for conditions.
        Op::Not(_) => Value::of(infix("^", 0, &[texts()[0], &atom("True".to_owned())]), kind),
        _ => {
            let kind = if kind == INT64 { holding(&operands[1..]) } else { kind };
            let [a, b] =
                [1, 2].map(|at| operands[at].to(kind)).map(|own| if is_byte(kind) { own.widened() } else { own });
            let is_told = a.form == Form::Tensor || b.form == Form::Tensor || [Kind::Real, INT32].contains(&a.kind);
            let a = if is_told { a } else { a.tensor() };
            Value::of(call("tl.where", &[texts()[0], &a.text, &b.text]), a.kind).to(kind)
        }
    }
}

/// Two operands of one kind, of which at least one is a tensor.
fn pair(kind: Kind, a: &Value, b: &Value) -> [Value; 2] {
    let [a, b] = [a.to(kind), b.to(kind)];
    if b.form == Form::Tensor { [a, b] } else { [a.tensor(), b] }
}

fn unary(function: UnaryOp, x: &Value) -> Value {
    let named = |name: &str| Value::of(call(name, &[&x.text]), x.kind);
    match (function, x.kind) {
        // Triton's `-x` is `0 - x`, which loses the sign of a zero.
        (UnaryOp::Neg, _) => binary(BinaryOp::Mul, x.kind, &Value::integer(-1), x),
        (UnaryOp::Abs, Kind::Real) => named("tl.abs"),
        (UnaryOp::Abs, _) => Value::of(call("tl.abs", &[&x.widened().text]), x.widened().kind).to(x.kind),
        (UnaryOp::Sign, Kind::Integer(_)) => {
            let raised = binary(BinaryOp::Max, x.widened().kind, x, &Value::integer(-1));
            binary(BinaryOp::Min, raised.kind, &raised, &Value::integer(1)).to(x.kind)
        }
        (_, Kind::Integer(_)) => x.clone(),
        (UnaryOp::Round, _) => named("fn.round_even"),
        (UnaryOp::Sign | UnaryOp::Trunc | UnaryOp::Expm1 | UnaryOp::Log1p, _)
        | (UnaryOp::Atan | UnaryOp::Tanh | UnaryOp::Erfc, _) => named(&format!("fn.{}", function.name())),
        _ => named(&format!("tl.{}", function.name())),
    }
}

pub(super) fn binary(function: BinaryOp, kind: Kind, a: &Value, b: &Value) -> Value {
    let is_extreme = matches!(function, BinaryOp::Max | BinaryOp::Min);
    let kind = if is_extreme && kind == INT64 { holding(&[a.clone(), b.clone()]) } else { kind };
    let [a, b] = pair(kind, a, b);
    let between = |symbol, power| {
        // The chip has no arithmetic on bytes.
        let [a, b] = [&a, &b].map(|own| if is_byte(kind) { own.widened() } else { own.clone() });
        Value::of(infix(symbol, power, &[&a.text, &b.text]), a.kind).to(kind)
    };
    let named = |name: &str, a: Value, b: Value| Value::of(call(name, &[&a.text, &b.text]), a.kind).to(kind);
    match (function, kind, a.form) {
        (BinaryOp::Add, ..) => between("+", 1),
        (BinaryOp::Sub, ..) => between("-", 1),
        (BinaryOp::Mul, ..) => between("*", 2),
        (BinaryOp::Div, ..) => between("/", 2),
        (BinaryOp::Pow, _, Form::Real(2.0)) => Value::of(call("tl.exp2", &[&b.text]), kind),
        (_, Kind::Real, _) if is_extreme => {
            Value::new(format!("tl.{}({}, {}, {NAN_WINS})", function.name(), a.text.code, b.text.code), kind)
        }
        (_, Kind::Real, _) => named(&format!("fn.{}", function.name()), a.tensor(), b.tensor()),
        _ if is_extreme => named(&format!("tl.{}", function.name()), a.widened(), b.widened()),
        _ => named(&format!("fn.whole_{}", function.name()), a.widened().tensor(), b.widened().tensor()),
    }
}

/// A tile reduced along one of its axes.
pub(super) fn reduced(combine: Combine, tile: &Value, axis: usize, keeps_axis: bool) -> Value {
    let function = match (combine, tile.kind) {
        (Combine::Product, _) | (Combine::Max | Combine::Min, Kind::Real) => "fn",
        _ => "tl",
    };
    let (name, keep) = (combine.name(), if keeps_axis { "True" } else { "False" });
    let suffix = if function == "fn" { "_along" } else { "" };
    Value::new(format!("{function}.{name}{suffix}({}, axis={axis}, keep_dims={keep})", tile.text.code), tile.kind)
}
