//! The uniform values that shapes depend on, in C++. Whole numbers stay symbolic; a real one pins its sizes.

use cannbot_compiler::cpp_double;
use cannbot_spec::ir::{BinaryOp, LogicOp, Op, UnaryOp};

/// Up to this, a literal such as 1.5 or 0.25 is taken as a fraction.
const MAX_DENOMINATOR: f64 = 1024.0;
const MAX_LITERAL: f64 = i32::MAX as f64;

#[derive(Clone)]
pub(super) enum Scalar {
    Literal(f64),
    /// A `Size`.
    Whole(String),
    /// Two of them, not yet divided.
    Fraction(String, String),
    /// A `double`.
    Real(String),
    /// A `bool`.
    Truth(String),
}

impl Scalar {
    /// As a `Size`. The call fails if it is no whole number.
    pub(super) fn size(&self) -> String {
        match self.fraction() {
            Some((whole, None)) => whole,
            Some((above, Some(below))) => format!("ExactDivide({above}, {below})"),
            None => format!("Whole({})", self.real()),
        }
    }

    fn fraction(&self) -> Option<(String, Option<String>)> {
        match self {
            Self::Literal(value) if value.abs() <= MAX_LITERAL => {
                let powers = std::iter::successors(Some(1.0), |power| Some(power * 2.0));
                let below =
                    powers.take_while(|&own| own <= MAX_DENOMINATOR).find(|own| (value * own).fract() == 0.0)?;
                Some((format!("Size({})", (value * below) as i64), (below > 1.0).then(|| format!("Size({below})"))))
            }
            Self::Whole(code) => Some((code.clone(), None)),
            Self::Fraction(above, below) => Some((above.clone(), Some(below.clone()))),
            _ => None,
        }
    }

    fn whole(&self) -> Option<String> {
        self.fraction().and_then(|(above, below)| below.is_none().then_some(above))
    }

    fn real(&self) -> String {
        match self {
            Self::Literal(value) => format!("({})", cpp_double(*value)),
            Self::Whole(code) => format!("Real({code})"),
            Self::Fraction(above, below) => format!("(Real({above}) / Real({below}))"),
            Self::Real(code) | Self::Truth(code) => code.clone(),
        }
    }

    /// The same value under a name, with the statement that declares it, if its code is longer than `limit`.
    pub(super) fn named(&self, name: &str, limit: usize) -> Option<(Self, String)> {
        let (named, cpp_type, code) = match self {
            Self::Whole(code) => (Self::Whole(name.into()), "Size", code.clone()),
            Self::Truth(code) => (Self::Truth(name.into()), "bool", code.clone()),
            Self::Real(code) => (Self::Real(name.into()), "double", code.clone()),
            // Dividing a fraction here would pin its sizes.
            Self::Literal(_) | Self::Fraction(..) => return None,
        };
        (code.len() > limit).then(|| (named, format!("const {cpp_type} {name} = {code};")))
    }

    /// Of a literal or an element-wise operation.
    pub(super) fn of(op: Op, operands: &[Self]) -> Self {
        match (op, operands) {
            (Op::Number(literal), _) => Self::Literal(literal.value()),
            (Op::Integer(value), _) => Self::Literal(value as f64),
            (Op::Truth(truth), _) => Self::Truth(truth.to_string()),
            (Op::Unary(function, _), [a]) => unary(function, a),
            (Op::Binary(function, ..), [a, b]) => symbolic(function, a, b).unwrap_or_else(|| real(function, a, b)),
            (Op::Compare(function, ..), [a, b]) => {
                let (a, b) = a.whole().zip(b.whole()).unwrap_or_else(|| (a.real(), b.real()));
                Self::Truth(format!("({a} {} {b})", function.symbol()))
            }
            (Op::Logic(function, ..), [a, b]) => {
                let symbol = if function == LogicOp::Xor { "!=".to_owned() } else { function.symbol().repeat(2) };
                Self::Truth(format!("({} {symbol} {})", a.real(), b.real()))
            }
            (Op::Not(_), [a]) => Self::Truth(format!("!{}", a.real())),
            (Op::Select(..), [condition, a, b]) => match a.whole().zip(b.whole()) {
                Some((a, b)) => Self::Whole(format!("({} ? {a} : {b})", condition.real())),
                None => Self::Real(format!("({} ? {} : {})", condition.real(), a.real(), b.real())),
            },
            (Op::Cast(..), [a]) => Self::Real(format!("static_cast<double>(static_cast<float>({}))", a.real())),
            _ => unreachable!("no shape depends on {op:?}"),
        }
    }
}

fn unary(function: UnaryOp, a: &Scalar) -> Scalar {
    use UnaryOp::{Abs, Ceil, Floor, Neg, Round, Sign, Trunc};
    let real = a.real();
    match (function, a.fraction()) {
        (Floor | Ceil | Round | Trunc, Some((whole, None))) => Scalar::Whole(whole),
        (Neg, Some((whole, None))) => Scalar::Whole(format!("(-{whole})")),
        (Floor, Some((above, Some(below)))) => Scalar::Whole(format!("FloorDivide({above}, {below})")),
        (Ceil, Some((above, Some(below)))) => Scalar::Whole(format!("CeilDivide({above}, {below})")),
        (Neg, _) => Scalar::Real(format!("(-{real})")),
        (Abs, _) => Scalar::Real(format!("std::fabs({real})")),
        (Round, _) => Scalar::Real(format!("std::nearbyint({real})")),
        (Sign, _) => Scalar::Real(format!("({real} == 0.0 ? 0.0 : std::copysign(1.0, {real}))")),
        _ => Scalar::Real(format!("std::{}({real})", function.name())),
    }
}

fn symbolic(function: BinaryOp, a: &Scalar, b: &Scalar) -> Option<Scalar> {
    if let (BinaryOp::Mul, (a, Some(below)), (b, None)) | (BinaryOp::Mul, (a, None), (b, Some(below))) =
        (function, a.fraction()?, b.fraction()?)
    {
        return Some(Scalar::Fraction(format!("({a} * {b})"), below));
    }
    let (a, b) = (a.whole()?, b.whole()?);
    Some(Scalar::Whole(match function {
        BinaryOp::Add => format!("({a} + {b})"),
        BinaryOp::Sub => format!("({a} - {b})"),
        BinaryOp::Mul => format!("({a} * {b})"),
        BinaryOp::Div => return Some(Scalar::Fraction(a, b)),
        BinaryOp::FloorDiv => format!("FloorDivide({a}, {b})"),
        BinaryOp::Mod => format!("Remainder({a}, {b})"),
        BinaryOp::Max => format!("{a}.max({b})"),
        BinaryOp::Min => format!("{a}.min({b})"),
        BinaryOp::Pow => return None,
    }))
}

fn real(function: BinaryOp, a: &Scalar, b: &Scalar) -> Scalar {
    let (a, b) = (a.real(), b.real());
    Scalar::Real(match function {
        BinaryOp::Add => format!("({a} + {b})"),
        BinaryOp::Sub => format!("({a} - {b})"),
        BinaryOp::Mul => format!("({a} * {b})"),
        BinaryOp::Div => format!("({a} / {b})"),
        BinaryOp::FloorDiv => format!("std::floor({a} / {b})"),
        BinaryOp::Mod => format!("({a} - std::floor({a} / {b}) * {b})"),
        BinaryOp::Max => format!("std::fmax({a}, {b})"),
        BinaryOp::Min => format!("std::fmin({a}, {b})"),
        BinaryOp::Pow => format!("std::pow({a}, {b})"),
    })
}
