//! Expressions as text, with no more brackets, signs and factors of 1 than they need.

use std::f64::consts::PI;

use crate::ir::BinaryOp;

/// How tightly an expression holds together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Power {
    /// Comparisons and logic, which are clearer in brackets whatever their rank.
    Condition,
    Sum,
    Product,
    Prefix,
    Exponent,
    Atom,
}

#[derive(Debug, Clone)]
pub(super) struct Text {
    pub(super) code: String,
    pub(super) power: Power,
}

/// An expression, and the same as a number times the rest of it.
#[derive(Debug, Clone)]
pub(super) struct Term {
    pub(super) text: Text,
    scale: f64,
    /// `None` for a number alone.
    rest: Option<Text>,
}

impl Text {
    pub(super) fn atom(code: impl Into<String>) -> Self {
        Self { code: code.into(), power: Power::Atom }
    }

    pub(super) fn within(&self, least: Power) -> String {
        if self.power < least { format!("({})", self.code) } else { self.code.clone() }
    }

    pub(super) fn infix(&self, op: BinaryOp, right: &Self) -> Self {
        let (symbol, power) = match op {
            BinaryOp::Add => ("+", Power::Sum),
            BinaryOp::Sub => ("-", Power::Sum),
            BinaryOp::Mul => ("*", Power::Product),
            BinaryOp::Div => ("/", Power::Product),
            BinaryOp::FloorDiv => ("//", Power::Product),
            BinaryOp::Mod => ("%", Power::Product),
            BinaryOp::Pow => ("**", Power::Exponent),
            BinaryOp::Max | BinaryOp::Min => {
                return Self::atom(format!("{}({}, {})", op.name(), self.code, right.code));
            }
        };
        let [before, after] = match power {
            Power::Sum => [power, Power::Product],
            Power::Product => [power, Power::Prefix],
            _ => [Power::Atom, Power::Prefix],
        };
        Self { code: format!("{} {symbol} {}", self.within(before), right.within(after)), power }
    }

    pub(super) fn negated(&self) -> Self {
        Self { code: format!("-{}", self.within(Power::Exponent)), power: Power::Prefix }
    }

    /// A constant that the rules use is written as they write it. `module` stands before `pi`, `inf` and `nan`.
    fn number(value: f64, is_real: bool, module: &str) -> Self {
        let known = [
            (2.0 / PI.sqrt(), "2 / sqrt(@pi)"),
            ((2.0 * PI).sqrt(), "sqrt(2 * @pi)"),
            (0.5f64.sqrt(), "sqrt(0.5)"),
            (2f64.ln(), "log(2)"),
            (10f64.ln(), "log(10)"),
            (PI, "@pi"),
            (f64::INFINITY, "@inf"),
        ];
        let size = value.abs();
        let code = match known.into_iter().find(|&(known, _)| known == size) {
            Some((_, code)) => code.replace('@', module),
            None if size.is_nan() => return Self::atom(format!("{module}nan")),
            None if !is_real && size.fract() == 0.0 && size < 1e16 => format!("{size}"),
            None => format!("{size:?}"),
        };
        let power = if code.contains('/') { Power::Product } else { Power::Atom };
        match value.is_sign_negative() {
            true => Self { code: format!("-{code}"), power: power.min(Power::Prefix) },
            false => Self { code, power },
        }
    }
}

impl Term {
    /// One into which no factor or sign may move.
    pub(super) fn closed(text: Text) -> Self {
        Self { rest: Some(Text::atom(text.within(Power::Prefix))), text, scale: 1.0 }
    }
}

impl From<Text> for Term {
    fn from(text: Text) -> Self {
        Self { rest: Some(text.clone()), text, scale: 1.0 }
    }
}

/// Writes the arithmetic of real numbers.
#[derive(Clone, Copy)]
pub(super) struct Tidy {
    /// What keeps the spec's own names from hiding a constant.
    pub(super) module: &'static str,
}

impl Tidy {
    pub(super) fn number(self, value: f64, is_real: bool) -> Term {
        Term { text: Text::number(value, is_real, self.module), scale: value, rest: None }
    }

    fn scaled(self, scale: f64, rest: Option<Text>) -> Term {
        let Some(body) = &rest else { return self.number(scale, false) };
        // A number or a sign before a product belongs to its first factor, which comes to the same.
        let before = |front: String| Text { code: front + &body.within(Power::Product), power: Power::Product };
        let text = match scale {
            1.0 => body.clone(),
            -1.0 if body.power == Power::Product => before("-".to_owned()),
            -1.0 => body.negated(),
            _ => before(format!("{} * ", Text::number(scale, false, self.module).code)),
        };
        Term { text, scale, rest }
    }

    pub(super) fn negated(self, term: &Term) -> Term {
        self.scaled(-term.scale, term.rest.as_ref().map(sealed))
    }

    pub(super) fn binary(self, op: BinaryOp, a: &Term, b: &Term) -> Term {
        let is_negative = |term: &Term| term.scale < 0.0;
        let unsigned = |term: &Term| if is_negative(term) { self.negated(term).text } else { term.text.clone() };
        match (op, &a.rest, &b.rest) {
            (BinaryOp::Mul, Some(left), Some(right)) => {
                self.scaled(a.scale * b.scale, Some(sealed(left).infix(op, right)))
            }
            (BinaryOp::Mul, left, right) => {
                self.scaled(a.scale * b.scale, left.as_ref().or(right.as_ref()).map(sealed))
            }
            (BinaryOp::Div, Some(left), _) => {
                self.scaled(if is_negative(b) { -a.scale } else { a.scale }, Some(sealed(left).infix(op, &unsigned(b))))
            }
            (BinaryOp::Add, ..) if is_negative(b) => a.text.infix(BinaryOp::Sub, &unsigned(b)).into(),
            (BinaryOp::Add, ..) if is_negative(a) => b.text.infix(BinaryOp::Sub, &unsigned(a)).into(),
            (BinaryOp::Sub, ..) if is_negative(b) => a.text.infix(BinaryOp::Add, &unsigned(b)).into(),
            (BinaryOp::Sub, _, None) if b.scale == 0.0 => a.clone(),
            _ => a.text.infix(op, &b.text).into(),
        }
    }
}

/// In brackets if it has an operator as tight as `*` through which no factor or sign can pass.
fn sealed(text: &Text) -> Text {
    let is_closed = text.power == Power::Product && [" // ", " % "].iter().any(|symbol| text.code.contains(symbol));
    if is_closed { Text::atom(text.within(Power::Atom)) } else { text.clone() }
}
