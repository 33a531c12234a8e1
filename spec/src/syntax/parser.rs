//! Tokens to trees, with Python's precedence.

use super::lexer::{Token, tokenize};
use super::{Argument, Call, Expr, ExprKind, MAX_CHAIN, MAX_NESTING, MODULES, Mistake, Operator, Parsed, Span};
use crate::ir::{BinaryOp, CompareOp, LogicOp};

pub fn parse_expression(text: &str) -> Parsed<Expr> {
    let mut parser = Parser::new(text)?;
    let expression = parser.expression()?;
    parser.expect(Token::End, "an operator")?;
    Ok(expression)
}

/// How tightly an operator binds, loosest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Power {
    Loosest,
    Or,
    And,
    Compare,
    BitOr,
    BitXor,
    BitAnd,
    Sum,
    Product,
    Exponent,
}

fn infix(token: Token<'_>) -> Option<(Operator, Power)> {
    let (Token::Symbol(text) | Token::Name(text)) = token else { return None };
    let arithmetic = |op, power| (Operator::Arithmetic(op), power);
    Some(match text {
        "is" => (Operator::Is, Power::Compare),
        "in" => (Operator::In, Power::Compare),
        "or" => (Operator::Boolean(LogicOp::Or), Power::Or),
        "and" => (Operator::Boolean(LogicOp::And), Power::And),
        "|" => (Operator::Logic(LogicOp::Or), Power::BitOr),
        "^" => (Operator::Logic(LogicOp::Xor), Power::BitXor),
        "&" => (Operator::Logic(LogicOp::And), Power::BitAnd),
        "+" => arithmetic(BinaryOp::Add, Power::Sum),
        "-" => arithmetic(BinaryOp::Sub, Power::Sum),
        "*" => arithmetic(BinaryOp::Mul, Power::Product),
        "/" => arithmetic(BinaryOp::Div, Power::Product),
        "//" => arithmetic(BinaryOp::FloorDiv, Power::Product),
        "%" => arithmetic(BinaryOp::Mod, Power::Product),
        "@" => (Operator::Matmul, Power::Product),
        "**" => arithmetic(BinaryOp::Pow, Power::Exponent),
        _ => (Operator::Compare(CompareOp::ALL.into_iter().find(|op| op.symbol() == text)?), Power::Compare),
    })
}

/// The operator of an update such as `+=`.
pub(super) fn updating(symbol: &str) -> Option<Operator> {
    let (operator, _) = infix(Token::Name(symbol.strip_suffix('=')?))?;
    matches!(operator, Operator::Arithmetic(_)).then_some(operator)
}

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Span)>,
    at: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Parsed<Self> {
        Ok(Self { text, tokens: tokenize(text)?, at: 0, nesting: 0 })
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.tokens[self.at].0
    }

    pub(super) fn span(&self) -> Span {
        self.tokens[self.at].1.clone()
    }

    pub(super) fn advance(&mut self) -> Span {
        let span = self.span();
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        span
    }

    pub(super) fn eat(&mut self, token: Token<'_>) -> Option<Span> {
        (self.peek() == token).then(|| self.advance())
    }

    pub(super) fn expect(&mut self, token: Token<'_>, wanted: &str) -> Parsed<Span> {
        self.eat(token).ok_or_else(|| self.unexpected(wanted))
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Mistake {
        match self.peek() {
            Token::End | Token::Separator => {
                let last = &self.tokens[self.at.saturating_sub(1)].1;
                Mistake::new(last, format!("expected {wanted}, found the end of the line"))
            }
            _ => Mistake::new(&self.span(), format!("expected {wanted}, found `{}`", &self.text[self.span()])),
        }
    }

    pub(super) fn name(&mut self) -> Parsed<(String, Span)> {
        let Token::Name(name) = self.peek() else { return Err(self.unexpected("a name")) };
        Ok((name.to_owned(), self.advance()))
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let then = self.operand(Power::Loosest)?;
        if self.eat(Token::Name("if")).is_none() {
            return Ok(then);
        }
        let condition = self.operand(Power::Loosest)?;
        self.expect(Token::Name("else"), "`else`")?;
        let otherwise = self.nested(Self::expression)?;
        let span = then.span.start..otherwise.span.end;
        node(ExprKind::Conditional(Box::new([condition, then, otherwise])), span)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        if self.nesting == MAX_NESTING {
            return Err(Mistake::new(&self.span(), format!("nested deeper than the limit of {MAX_NESTING}"))
                .with_help("give the inner parts names of their own"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// An expression of the operators that bind more tightly than `floor`.
    fn operand(&mut self, floor: Power) -> Parsed<Expr> {
        let mut left = self.prefixed()?;
        let mut compared = false;
        loop {
            let words = [self.peek(), self.tokens.get(self.at + 1).map_or(Token::End, |next| next.0)];
            let (word, is_negated) = match words {
                [Token::Name("not"), word @ Token::Name("in")] | [word @ Token::Name("is"), Token::Name("not")] => {
                    (word, true)
                }
                [word, _] => (word, false),
            };
            let Some((operator, power)) = infix(word).filter(|&(_, power)| power > floor) else {
                return Ok(left);
            };
            if power == Power::Compare && std::mem::replace(&mut compared, true) {
                return Err(Mistake::new(&self.span(), "comparisons of tensors cannot be chained")
                    .with_help("write (a < x) & (x < b), with the brackets: `&` binds more tightly than `<`"));
            }
            compared &= power >= Power::Compare;
            self.at += 1 + usize::from(is_negated);
            let right = match power {
                Power::Exponent => self.nested(|parser| parser.operand(Power::Product))?,
                _ => self.operand(power)?,
            };
            left = binary(operator, left, right)?;
            if is_negated {
                let span = left.span.clone();
                left = node(ExprKind::Not(Box::new(left)), span)?;
            }
        }
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        let (wrap, floor): (fn(Box<Expr>) -> ExprKind, _) = match self.peek() {
            Token::Symbol("-") => (ExprKind::Negate, Power::Product),
            Token::Symbol("+") => (|operand| operand.kind, Power::Product),
            Token::Symbol("~") => (ExprKind::Not, Power::Product),
            Token::Name("not") => (ExprKind::Not, Power::And),
            _ => return self.primary(),
        };
        let start = self.advance().start;
        let operand = self.nested(|parser| parser.operand(floor))?;
        let span = start..operand.span.end;
        node(wrap(Box::new(operand)), span)
    }

    /// An atom with its indices, attributes and methods.
    fn primary(&mut self) -> Parsed<Expr> {
        let mut value = self.atom()?;
        loop {
            let start = value.span.start;
            value = if let Some(open) = self.eat(Token::Symbol("[")) {
                let (items, end) = self.until(&open, "]", |parser| parser.nested(Self::subscript))?;
                node(ExprKind::Index(Box::new(value), items), start..end)?
            } else if self.eat(Token::Symbol(".")).is_none() {
                return Ok(value);
            } else {
                match self.name()? {
                    (name, span) if self.peek() == Token::Symbol("(") => self.call(name, span, Some(value))?,
                    (name, span) => node(ExprKind::Attribute(Box::new(value), name), start..span.end)?,
                }
            };
        }
    }

    fn subscript(&mut self) -> Parsed<Expr> {
        let start = self.span().start;
        let mut parts = [None, None, None];
        for at in 0..parts.len() {
            let is_left_out =
                self.peek() == Token::Symbol(":") || (at > 0 && matches!(self.peek(), Token::Symbol("," | "]")));
            parts[at] = (!is_left_out).then(|| self.expression()).transpose()?;
            if at + 1 == parts.len() || self.eat(Token::Symbol(":")).is_none() {
                if let Some(only) = parts[0].take_if(|_| at == 0) {
                    return Ok(only);
                }
                break;
            }
        }
        node(ExprKind::Slice(Box::new(parts)), start..self.tokens[self.at - 1].1.end)
    }

    fn atom(&mut self) -> Parsed<Expr> {
        match self.peek() {
            Token::Number(value) => node(ExprKind::Number(value), self.advance()),
            Token::Integer(value) => node(ExprKind::Integer(value), self.advance()),
            Token::Text(text) => node(ExprKind::Text(text.to_owned()), self.advance()),
            Token::Symbol("...") => node(ExprKind::Ellipsis, self.advance()),
            Token::Name(name) if !matches!(name, "if" | "else" | "and" | "or") => {
                let (name, span) = self.qualified_name()?;
                if self.peek() == Token::Symbol("(") {
                    self.call(name, span, None)
                } else {
                    node(ExprKind::Name(name), span)
                }
            }
            Token::Symbol(bracket @ ("(" | "[")) => {
                let open = self.advance();
                let (mut items, end) = self.until(&open, if bracket == "(" { ")" } else { "]" }, Self::item)?;
                let is_grouping = bracket == "(" && self.tokens[self.at - 2].0 != Token::Symbol(",");
                let kind = match &items[..] {
                    [Expr { kind: ExprKind::Comprehension { .. }, .. }] => items.remove(0).kind,
                    [_] if is_grouping => items.remove(0).kind,
                    _ => ExprKind::List(items),
                };
                node(kind, open.start..end)
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    /// A name with its module. `F` may also name a tensor, so it is a module only before a call.
    fn qualified_name(&mut self) -> Parsed<(String, Span)> {
        let (mut name, mut span) = self.name()?;
        while self.peek() == Token::Symbol(".")
            && MODULES.contains(&format!("{name}.").as_str())
            && (name != "F" || matches!(self.tokens.get(self.at + 2), Some((Token::Symbol("("), _))))
        {
            self.advance();
            let (member, last) = self.name()?;
            (name, span) = (format!("{name}.{member}"), span.start..last.end);
        }
        Ok((name, span))
    }

    fn call(&mut self, function: String, function_span: Span, receiver: Option<Expr>) -> Parsed<Expr> {
        let open = self.advance();
        let start = receiver.as_ref().map_or(function_span.start, |receiver| receiver.span.start);
        let (given, end) = self.until(&open, ")", Self::argument)?;
        let arguments = receiver.map(|value| Argument { keyword: None, value }).into_iter().chain(given).collect();
        node(ExprKind::Call(Call { function, function_span, arguments }), start..end)
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let named = matches!(self.tokens[self.at..], [(Token::Name(_), _), (Token::Symbol("="), _), ..]);
        let keyword = named.then(|| self.name()).transpose()?.map(|(name, _)| name);
        if named {
            self.advance();
        }
        Ok(Argument { keyword, value: self.item()? })
    }

    /// What stands between two commas of a list or a call.
    fn item(&mut self) -> Parsed<Expr> {
        let star = self.eat(Token::Symbol("*"));
        let item = Box::new(self.nested(Self::expression)?);
        if let Some(star) = star {
            let span = star.start..item.span.end;
            return node(ExprKind::Starred(item), span);
        }
        if self.eat(Token::Name("for")).is_none() {
            return Ok(*item);
        }
        let targets = self.targets()?;
        self.expect(Token::Name("in"), "`in`")?;
        let source = Box::new(self.nested(|parser| parser.operand(Power::Loosest))?);
        let span = item.span.start..source.span.end;
        node(ExprKind::Comprehension { item, targets, source }, span)
    }

    /// Items separated by commas, and where their closing bracket ends.
    pub(super) fn until<T>(
        &mut self,
        open: &Span,
        close: &'static str,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<(Vec<T>, usize)> {
        let mut items = Vec::new();
        loop {
            if let Some(end) = self.eat(Token::Symbol(close)) {
                return Ok((items, end.end));
            }
            items.push(item(self)?);
            if self.eat(Token::Symbol(",")).is_none() && self.peek() != Token::Symbol(close) {
                let on_later_line = self.text[self.tokens[self.at - 1].1.start..self.span().end].contains('\n');
                return Err(match self.peek() == Token::End || on_later_line {
                    true => Mistake::new(open, "this bracket is never closed"),
                    false => self.unexpected(&format!("an operator, `,` or `{close}`")),
                });
            }
        }
    }
}

pub(super) fn binary(operator: Operator, left: Expr, right: Expr) -> Parsed<Expr> {
    let span = left.span.start..right.span.end;
    node(ExprKind::Binary(operator, Box::new(left), Box::new(right)), span)
}

pub(super) fn node(kind: ExprKind, span: Span) -> Parsed<Expr> {
    let height = 1 + kind.children().iter().map(|child| child.height).max().unwrap_or(0);
    if height > MAX_CHAIN {
        return Err(Mistake::new(
            &(span.end - 1..span.end),
            format!("more operations in a row than the limit of {MAX_CHAIN}"),
        )
        .with_help("split the expression over several assignments"));
    }
    Ok(Expr { kind, span, height })
}
