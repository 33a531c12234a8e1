//! Integer expressions in directives and macro bodies, which the syntax tree does not hold.

use super::lexer::{Token, TokenKind, integer};

/// Longer expressions are left unknown, which also bounds the recursion.
const MAX_TOKENS: usize = 200;

/// A word in an expression, for the caller to give a value.
#[derive(Clone, Copy)]
pub(crate) enum Term<'s> {
    Name(&'s str),
    Defined(&'s str),
    SizeOf(&'s str),
}

pub(crate) fn evaluate<'s>(tokens: &[Token<'s>], resolve: &mut dyn FnMut(Term<'s>) -> Option<i64>) -> Option<i64> {
    if tokens.len() > MAX_TOKENS {
        return None;
    }
    let mut parser = Parser { tokens, resolve };
    parser.expression(0).filter(|_| parser.tokens.is_empty())
}

/// A binary operator on known integers. Overflow and division by zero have no value.
pub fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "<<" => left.checked_mul(2i64.checked_pow(right.try_into().ok()?)?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "<" => Some((left < right).into()),
        "<=" => Some((left <= right).into()),
        ">" => Some((left > right).into()),
        ">=" => Some((left >= right).into()),
        "==" => Some((left == right).into()),
        "!=" => Some((left != right).into()),
        "&&" => Some((left != 0 && right != 0).into()),
        "||" => Some((left != 0 || right != 0).into()),
        _ => None,
    }
}

fn precedence(operator: &str) -> Option<usize> {
    const LEVELS: [&str; 10] = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"];
    LEVELS.iter().position(|level| level.split(' ').any(|known| known == operator))
}

struct Parser<'p, 's> {
    tokens: &'p [Token<'s>],
    resolve: &'p mut dyn FnMut(Term<'s>) -> Option<i64>,
}

impl<'s> Parser<'_, 's> {
    fn next(&mut self) -> Option<Token<'s>> {
        self.tokens.split_off_first().copied()
    }

    fn skip(&mut self, text: &str) -> bool {
        self.tokens.first().is_some_and(|token| token.text == text) && self.next().is_some()
    }

    fn expression(&mut self, lowest: usize) -> Option<i64> {
        let mut left = self.operand()?;
        while let Some(level) = self.tokens.first().and_then(|token| precedence(token.text)).filter(|&at| at >= lowest)
        {
            let operator = self.next()?.text;
            left = apply(operator, left, self.expression(level + 1)?)?;
        }
        Some(left)
    }

    fn operand(&mut self) -> Option<i64> {
        let token = self.next()?;
        match (token.kind, token.text) {
            (TokenKind::Number, literal) => integer(literal),
            (_, "(") => self.expression(0).filter(|_| self.skip(")")),
            (_, "!") => Some((self.operand()? == 0).into()),
            (_, "~") => Some(!self.operand()?),
            (_, "-") => self.operand()?.checked_neg(),
            (_, "true") => Some(1),
            (_, "false") => Some(0),
            (_, "defined" | "sizeof") => {
                let bracketed = self.skip("(");
                let name = self.next()?.text;
                let term = if token.text == "defined" { Term::Defined(name) } else { Term::SizeOf(name) };
                (self.resolve)(term).filter(|_| !bracketed || self.skip(")"))
            }
            (TokenKind::Word, name) => (self.resolve)(Term::Name(name)),
            _ => None,
        }
    }
}
