//! One expression as people write it, rewritten in the spec language piece by piece so that errors still point at
//! the request.

use std::ops::Range;

use cannbot_base::DType;

use crate::ir::BinaryOp;
use crate::lower;
use crate::request::token::{Token, span_of};
use crate::request::vocabulary::{microseconds, squash};
use crate::syntax::{self, Expr, ExprKind, Mistake, Operator, Parsed, Span};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Name,
    Function,
    /// An operator between two operands, as it was typed.
    Infix,
    Other,
}

#[derive(Debug, Clone)]
pub(super) struct Piece {
    pub(super) role: Role,
    /// With the spaces around it.
    pub(super) text: String,
    pub(super) span: Span,
}

#[derive(Debug, Clone)]
pub(super) struct Expression {
    pub(super) pieces: Vec<Piece>,
    /// How many tokens it takes.
    pub(super) length: usize,
    pub(super) is_complete: bool,
    pub(super) is_too_deep: bool,
}

const INFIX: [&str; 17] = ["+", "-", "*", "/", "//", "%", "**", "^", "×", "@", "<", "<=", ">", ">=", "==", "!=", "&"];

/// The closer of `x[`. Any other `[` only groups, as in mathematics.
const SUBSCRIPT_END: &str = "] ";
const NAMESPACES: [&str; 4] = ["np", "numpy", "torch", "math"];

struct Scanner<'a> {
    tokens: &'a [Token],
    at: usize,
    pieces: Vec<Piece>,
    /// What closes each bracket that is open.
    closers: Vec<&'static str>,
    open_ifs: usize,
    wants_operand: bool,
}

impl<'a> Scanner<'a> {
    fn peek(&self, ahead: usize) -> Option<&'a Token> {
        self.tokens.get(self.at + ahead)
    }

    fn take(&mut self, count: usize, role: Role, text: impl Into<String>) {
        self.pieces.push(Piece { role, text: text.into(), span: span_of(&self.tokens[self.at..self.at + count]) });
        self.at += count;
    }

    fn is_enclosed(&self) -> bool {
        !self.closers.is_empty() || self.open_ifs > 0
    }

    /// The `:` and `...` of a subscript, and the `,` or `]` after a bound that is left out.
    fn slice_part(&mut self, token: &Token) -> Option<()> {
        self.closers.last().filter(|closer| **closer == SUBSCRIPT_END)?;
        if token.is(":") {
            self.take(1, Role::Other, ":");
            self.wants_operand = true;
        } else if (0..3).all(|ahead| self.peek(ahead).is_some_and(|dot| dot.is("."))) {
            self.take(3, Role::Other, "...");
            self.wants_operand = false;
        } else {
            (token.is_any(&[",", "]"]) && self.pieces.last()?.text == ":").then_some(())?;
            self.wants_operand = false;
            self.operator(token)?;
        }
        Some(())
    }

    /// `.sum(`, `.shape`: anything else after a point is the next sentence.
    fn member(&mut self) -> Option<()> {
        let name = self.peek(1).filter(|name| name.is_word() && !name.after_space)?;
        let is_call = self.peek(2).is_some_and(|next| next.is("(") && !next.after_space);
        (is_call || name.is_any(&["shape", "T", "mT", "size"])).then(|| self.take(1, Role::Other, "."))?;
        self.take(1, if is_call { Role::Function } else { Role::Other }, &name.text);
        if is_call {
            self.take(1, Role::Other, "(");
            self.closers.push(")");
        }
        self.wants_operand = is_call;
        Some(())
    }

    fn operand(&mut self, token: &Token) -> Option<()> {
        let closer = [("(", ")"), ("[", "]"), ("{", "}"), ("|", "|")].into_iter().find(|(open, _)| token.is(open));
        if let Some((_, closer)) = closer {
            self.closers.push(closer);
            self.take(1, Role::Other, if closer == "|" { "abs(" } else { "(" });
        } else if token.is(")") && self.may_close_early() {
            self.closers.pop_if(|closer| *closer == ")")?;
            self.take(1, Role::Other, ")");
            self.wants_operand = false;
        } else if token.is_any(&["-", "+", "~"]) {
            self.take(1, Role::Other, &token.text);
        } else if token.is("not") {
            self.is_enclosed().then(|| self.take(1, Role::Other, "not "))?;
        } else if token.is_word() {
            self.name();
        } else if token.is_number() {
            self.take(1, Role::Other, &token.text);
            self.wants_operand = false;
        } else if token.is_quote() && self.is_enclosed() {
            // One word, or the equation of an `einsum`.
            let is_inside = |own: &&Token| own.is_word() || own.is_any(&[",", ".", "->"]);
            let inside: Vec<&str> =
                self.tokens[self.at + 1..].iter().take_while(is_inside).map(|own| &*own.text).collect();
            (!inside.is_empty() && self.peek(inside.len() + 1)?.is_quote()).then_some(())?;
            self.take(inside.len() + 2, Role::Other, format!("\"{}\"", inside.concat()));
            self.wants_operand = false;
        } else {
            return None;
        }
        Some(())
    }

    /// `f()` and `(0,)`.
    fn may_close_early(&self) -> bool {
        matches!(&self.pieces[..], [.., before, last] if before.role == Role::Function || last.text == ", ")
    }

    fn name(&mut self) {
        let joined = |ahead| self.peek(ahead).filter(|token| !token.after_space);
        let mut count = 1;
        while joined(count).is_some_and(|dot| dot.is(".")) && joined(count + 1).is_some_and(Token::is_word) {
            count += 2;
        }
        let mut name: String = self.tokens[self.at..self.at + count].iter().map(|token| token.text.as_str()).collect();
        let opening = self.peek(count).filter(|token| token.is("("));
        let is_method = count > 1 && !lower::is_function(&name) && !self.tokens[self.at].is_any(&NAMESPACES);
        if let Some(opening) = opening.filter(|_| !is_method) {
            let known = function_name(&name);
            // In `0.5x(1 + t)`, which already leaves out one `*`, `x` is a factor.
            let is_factor = name == "x" && self.at > 0 && self.tokens[self.at - 1].is_number();
            if known.is_some() || !(opening.after_space || is_factor) {
                self.take(count, Role::Function, known.unwrap_or(name));
                self.take(1, Role::Other, "(");
                return self.closers.push(")");
            }
        }
        if lower::constant(&name).is_none() && DType::parse(&name).is_none() {
            (count, name) = (1, self.tokens[self.at].text.clone());
        }
        if !self.closers.is_empty() && self.peek(1).is_some_and(|token| token.is("=")) {
            return self.take(2, Role::Other, name + "=");
        }
        self.take(count, Role::Name, name);
        self.wants_operand = false;
    }

    fn operator(&mut self, token: &Token) -> Option<()> {
        if let Some(closer) = self.closers.pop_if(|closer| token.is(closer.trim_end())) {
            self.take(1, Role::Other, if closer == SUBSCRIPT_END { "]" } else { ")" });
            return Some(());
        }
        let is_postfix = !token.after_space && !self.tokens[self.at - 1].is_number();
        let is_time_limit = token.is_any(&["<", "<="])
            && self.peek(1).is_some_and(Token::is_number)
            && self.peek(2).is_some_and(|unit| microseconds(&unit.text).is_some());
        match token.text.as_str() {
            _ if is_time_limit => return None,
            "," if !self.closers.is_empty() => self.take(1, Role::Other, ", "),
            "." if is_postfix => return self.member(),
            "[" if is_postfix => {
                self.take(1, Role::Other, "[");
                self.closers.push(SUBSCRIPT_END);
            }
            "^" => self.take(1, Role::Infix, " ** "),
            "×" => self.take(1, Role::Infix, " * "),
            "|" => self.take(1, Role::Infix, " | "),
            "and" | "or" if self.is_enclosed() => self.take(1, Role::Other, format!(" {} ", token.text)),
            "if" => {
                self.open_ifs += 1;
                self.take(1, Role::Other, " if ");
            }
            "else" if self.open_ifs > 0 => {
                self.open_ifs -= 1;
                self.take(1, Role::Other, " else ");
            }
            symbol if INFIX.contains(&symbol) => self.take(1, Role::Infix, format!(" {symbol} ")),
            _ if self.is_juxtaposed(token) => {
                self.pieces.push(Piece { role: Role::Other, text: " * ".to_owned(), span: token.span.clone() });
            }
            _ => return None,
        }
        self.wants_operand = true;
        Some(())
    }

    /// `2x` and `(a + b)(a - b)` are products. `1/2x` and `e^2x` are read two ways, so they are not taken.
    fn is_juxtaposed(&self, token: &Token) -> bool {
        let previous = &self.tokens[self.at - 1];
        let follows = token.is("(") || (previous.is_number() && token.is_word() && microseconds(&token.text).is_none());
        let mut depth = 0;
        let operator_before = self.pieces.iter().rev().find(|piece| {
            depth += i32::from(piece.text == ")") - i32::from(piece.text.ends_with('('));
            depth < 0 || (depth == 0 && piece.text.starts_with(' '))
        });
        !token.after_space
            && follows
            && (previous.is_number() || previous.is_any(&[")", "x"]))
            && !operator_before.is_some_and(|piece| matches!(piece.text.trim(), "/" | "//" | "%" | "**"))
    }
}

/// The language's spelling of a function, from any case: `ReLU`, `LeakyReLU`.
fn function_name(name: &str) -> Option<String> {
    let is_known = |name: &String| lower::is_function(name) || is_bound(name);
    let squashed = squash(name);
    ([name.to_owned(), name.to_lowercase()].into_iter().find(is_known))
        .or_else(|| lower::function_names().find(|known| squash(known) == squashed).map(str::to_owned))
}

fn is_bound(function: &str) -> bool {
    matches!(function.rsplit('.').next(), Some("max" | "min"))
}

impl Expression {
    /// The longest start of `tokens` that can be an expression.
    pub(super) fn scan(tokens: &[Token]) -> Self {
        let (pieces, closers) = Default::default();
        let mut scanner = Scanner { tokens, at: 0, pieces, closers, open_ifs: 0, wants_operand: true };
        while let Some(token) = scanner.peek(0) {
            let continues = scanner.at > 0 && (scanner.wants_operand || !scanner.closers.is_empty());
            let wants_operand = scanner.wants_operand;
            let taken = match wants_operand {
                _ if token.is("\n") && continues => {
                    scanner.at += 1;
                    Some(())
                }
                _ if scanner.slice_part(token).is_some() => Some(()),
                true => scanner.operand(token),
                false => scanner.operator(token),
            };
            if taken.is_none() || scanner.closers.len() > syntax::MAX_NESTING + 1 {
                break;
            }
        }
        let is_complete = !scanner.wants_operand && !scanner.is_enclosed();
        let is_too_deep = scanner.closers.len() > syntax::MAX_NESTING;
        Self { pieces: scanner.pieces, length: scanner.at, is_complete, is_too_deep }
    }

    pub(super) fn with_role(&self, role: Role) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.role == role)
    }

    pub(super) fn text(&self) -> String {
        self.pieces.iter().map(|piece| piece.text.as_str()).collect()
    }

    /// The pieces that overlap a span of [`Self::text`].
    fn pieces_in(&self, span: &Span) -> Range<usize> {
        let ends = self.pieces.iter().scan(0, |end, piece| {
            *end += piece.text.len();
            Some(*end)
        });
        let index = |offset| ends.clone().take_while(|&end| end <= offset).count().min(self.pieces.len() - 1);
        index(span.start)..index(span.end.saturating_sub(1).max(span.start)) + 1
    }

    /// Moves a mistake in [`Self::text`] to its place in the request.
    pub(super) fn locate(&self, mistake: Mistake) -> Mistake {
        let pieces = self.pieces_in(&mistake.span);
        Mistake { span: self.pieces[pieces.start].span.start..self.pieces[pieces.end - 1].span.end, ..mistake }
    }

    /// Writes `max(a, b)` as `maximum`, `e ** x` as `exp`, and `^` between conditions as itself.
    pub(super) fn make_canonical(&mut self, e_is_euler: bool) -> Parsed<()> {
        let tree = syntax::parse_expression(&self.text()).map_err(|mistake| self.locate(mistake))?;
        let typed = self.clone();
        tree.walk(&mut |expr| match &expr.kind {
            ExprKind::Call(call) if is_bound(&call.function) && is_pair(&call.arguments) => {
                let bound = if call.function.ends_with("max") { "maximum" } else { "minimum" };
                let name = typed.pieces_in(&call.function_span).start;
                if name == 0 || typed.pieces[name - 1].text != "." {
                    bound.clone_into(&mut self.pieces[name].text);
                }
            }
            ExprKind::Binary(Operator::Arithmetic(BinaryOp::Pow), base, exponent) => {
                let (left, right) = (typed.pieces_in(&base.span), typed.pieces_in(&exponent.span));
                if e_is_euler && left.len() == 1 && typed.pieces[left.start].text == "e" {
                    let is_bracketed = typed.is_bracketed(right.clone());
                    self.pieces[left.start].role = Role::Function;
                    self.pieces[left.start].text.push_str("xp");
                    self.pieces[left.end].text = if is_bracketed { "" } else { "(" }.to_owned();
                    self.close_after(right.end - 1, !is_bracketed);
                } else if is_condition(base) && is_condition(exponent) {
                    self.pieces[left.start].text.insert(0, '(');
                    " ^ ".clone_into(&mut self.pieces[left.end].text);
                    self.close_after(right.end - 1, true);
                }
            }
            _ => {}
        });
        Ok(())
    }

    fn close_after(&mut self, index: usize, needed: bool) {
        if needed {
            self.pieces[index].text.push(')');
        }
    }

    fn is_bracketed(&self, pieces: Range<usize>) -> bool {
        let mut depth = 0;
        let closing = self.pieces[pieces.clone()].iter().position(|piece| {
            depth += i32::from(piece.text.ends_with('(')) - i32::from(piece.text == ")");
            depth == 0
        });
        self.pieces[pieces.start].text == "(" && closing == Some(pieces.len() - 1)
    }

    /// The names that stand for values, with their places.
    pub(super) fn names(&self) -> impl Iterator<Item = (&str, &Span)> {
        self.with_role(Role::Name).map(|piece| (piece.text.trim_matches(['(', ')']), &piece.span))
    }
}

fn is_pair(arguments: &[syntax::Argument]) -> bool {
    arguments.len() == 2 && arguments.iter().all(|argument| argument.keyword.is_none())
}

fn is_condition(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Not(_) | ExprKind::Binary(Operator::Compare(_) | Operator::Logic(_) | Operator::Boolean(_), ..)
    )
}
