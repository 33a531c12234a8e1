//! Expressions as text, with no more brackets than they need: what C++ and Python spell alike.

use cannbot_spec::ir::{BinaryOp, Op, UnaryOp};

/// An expression that is longer gets a variable.
pub const MAX_INLINE_LENGTH: usize = 48;

pub const ATOM: u8 = 4;

#[derive(Debug, Clone, Default)]
pub struct Text {
    pub code: String,
    /// Higher binds more tightly.
    pub power: u8,
}

pub fn atom(code: String) -> Text {
    Text { power: if code.starts_with('-') { ATOM - 1 } else { ATOM }, code }
}

pub fn bracketed(text: &Text, least_power: u8) -> String {
    if text.power < least_power { format!("({})", text.code) } else { text.code.clone() }
}

pub fn infix(symbol: &str, power: u8, operands: &[&Text]) -> Text {
    // Comparisons and logic are always bracketed: the two languages rank them differently.
    let left = bracketed(operands[0], power.max(1));
    Text { code: format!("{left} {symbol} {}", bracketed(operands[1], power + 1)), power }
}

pub fn call(function: &str, operands: &[&Text]) -> Text {
    atom(format!("{function}({})", cannbot_base::text::join(operands.iter().map(|text| &text.code), ", ")))
}

/// What reads the same in both languages.
pub fn common(op: Op, operands: &[&Text]) -> Option<Text> {
    Some(match op {
        Op::Unary(UnaryOp::Neg, _) => atom(format!("-{}", bracketed(operands[0], ATOM))),
        Op::Binary(BinaryOp::Add, ..) => infix("+", 1, operands),
        Op::Binary(BinaryOp::Sub, ..) => infix("-", 1, operands),
        Op::Binary(BinaryOp::Mul, ..) => infix("*", 2, operands),
        Op::Binary(BinaryOp::Div, ..) => infix("/", 2, operands),
        Op::Compare(function, ..) => infix(function.symbol(), 0, operands),
        _ => return None,
    })
}
