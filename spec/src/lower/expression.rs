//! Expressions: names, lists and operators.

use cannbot_base::{DType, text};

use super::library::without_module;
use super::value::{MAX_ITEMS, too_long};
use super::{Given, Lowering, Scope, Value, constant, is_function};
use crate::Element;
use crate::ir::{BinaryOp, CompareOp, LogicOp, NodeId, Op, UnaryOp};
use crate::syntax::{Expr, ExprKind, Mistake, Operator, Parsed, Span, Targets};

/// The largest power of an integer that is still an integer.
const MAX_WHOLE_EXPONENT: i64 = 64;

impl Lowering<'_> {
    pub(super) fn given(&mut self, expr: &Expr, scope: &Scope) -> Parsed<Given> {
        let value = self.value(expr, scope)?;
        self.step(&expr.span)?;
        if value.weight() > MAX_ITEMS + 1 { Err(too_long(&expr.span)) } else { Ok(Given::new(value, &expr.span)) }
    }

    fn value(&mut self, expr: &Expr, scope: &Scope) -> Parsed<Value> {
        let span = &expr.span;
        match &expr.kind {
            ExprKind::Number(value) => Ok(Value::Node(self.graph.number(*value))),
            ExprKind::Integer(value) => Ok(self.integer(*value)),
            ExprKind::Text(text) => Ok(Value::Text(text.clone())),
            ExprKind::Name(name) => self.name(name, span, scope),
            ExprKind::Ellipsis => scope.get("...").cloned().ok_or_else(|| {
                Mistake::new(span, "no input's type has `...`").with_help("write x.shape[:-1] + [a, b]")
            }),
            ExprKind::List(items) => self.list(items, scope),
            ExprKind::Comprehension { item, targets, source } => self.comprehension(item, targets, source, scope),
            ExprKind::Starred(_) | ExprKind::Slice(_) => Err(Mistake::new(span, "expected a value")),
            ExprKind::Call(call) => self.call(call, scope),
            ExprKind::Attribute(of, name) => self.attribute(of, name, span, scope),
            ExprKind::Index(of, items) => self.index(of, items, span, scope),
            ExprKind::Negate(operand) | ExprKind::Not(operand) => self.prefixed(expr, operand, scope),
            ExprKind::Binary(operator, left, right) => self.infix(*operator, left, right, scope),
            ExprKind::Conditional(parts) => self.conditional(parts, scope),
        }
    }

    /// One item of a list or a call; with a `*`, all that it holds.
    pub(super) fn spread(&mut self, expr: &Expr, scope: &Scope) -> Parsed<Vec<Given>> {
        let ExprKind::Starred(list) = &expr.kind else { return Ok(vec![self.given(expr, scope)?]) };
        let list = self.given(list, scope)?;
        match &list.value {
            Value::Sizes { .. } => Ok(vec![list]),
            Value::List(items) => Ok(items.iter().map(|item| Given::new(item.clone(), &list.span)).collect()),
            _ => self.items(&list),
        }
    }

    fn list(&mut self, items: &[Expr], scope: &Scope) -> Parsed<Value> {
        let mut values = Vec::new();
        for item in items {
            values.extend(self.spread(item, scope)?.into_iter().map(|given| given.value));
            if values.len() > MAX_ITEMS {
                return Err(too_long(&item.span));
            }
        }
        Ok(Value::List(values))
    }

    fn comprehension(&mut self, item: &Expr, targets: &Targets, source: &Expr, scope: &Scope) -> Parsed<Value> {
        let source = self.given(source, scope)?;
        let (mut inner, mut values) = (scope.clone(), Vec::new());
        self.steps += scope.len();
        for member in self.items(&source)? {
            self.assign(targets, member, &mut inner)?;
            values.push(self.given(item, &inner)?.value);
        }
        Ok(if matches!(source.value, Value::Tensors(_)) { Value::Tensors(values) } else { Value::List(values) })
    }

    /// Applies a function once, or for each member where some of its operands are lists of tensors.
    pub(super) fn for_members(
        &mut self,
        operands: &[Given],
        mut apply: impl FnMut(&mut Self, &[Given]) -> Parsed<Value>,
    ) -> Parsed<Value> {
        let length =
            |given: &Given| if let Value::Tensors(members) = &given.value { Some(members.len()) } else { None };
        let Some(count) = operands.iter().find_map(length) else { return apply(self, operands) };
        if let Some(other) = operands.iter().find(|given| length(given).is_some_and(|own| own != count)) {
            return Err(other.mistake(format!("expected a list of {count} tensors, like the one before it")));
        }
        let mut results = Vec::new();
        for at in 0..count {
            let member = |given: &Given| match &given.value {
                Value::Tensors(members) => Given::new(members[at].clone(), &given.span),
                _ => given.clone(),
            };
            results.push(apply(self, &operands.iter().map(member).collect::<Vec<_>>())?);
        }
        Ok(Value::Tensors(results))
    }

    fn prefixed(&mut self, expr: &Expr, operand: &Expr, scope: &Scope) -> Parsed<Value> {
        let operand = self.given(operand, scope)?;
        self.for_members(&[operand], |this, operands| {
            let op = match expr.kind {
                ExprKind::Not(_) => Op::Not(this.condition(&operands[0], "~")?),
                _ => Op::Unary(UnaryOp::Neg, this.number(&operands[0])?),
            };
            Ok(Value::Node(this.push(op)))
        })
    }

    fn infix(&mut self, operator: Operator, left: &Expr, right: &Expr, scope: &Scope) -> Parsed<Value> {
        let left = self.given(left, scope)?;
        if let Operator::Boolean(op) = operator
            && self.known_truth(&left.value) == Some(op == LogicOp::Or)
        {
            return Ok(left.value);
        }
        let right = self.given(right, scope)?;
        self.for_members(&[left, right], |this, operands| this.binary(operator, &operands[0], &operands[1]))
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &Given, right: &Given) -> Parsed<Value> {
        let op = match operator {
            Operator::Arithmetic(op) => return self.arithmetic(op, left, right),
            Operator::Matmul => {
                return self.apply("matmul", &[left.clone(), right.clone()], &(left.span.start..right.span.end));
            }
            Operator::Logic(op) | Operator::Boolean(op) => {
                Op::Logic(op, self.condition(left, op.symbol())?, self.condition(right, op.symbol())?)
            }
            Operator::Is => match (&right.value, self.known_truth(&right.value)) {
                (Value::None, _) | (_, Some(_)) => Op::Truth(left.value == right.value),
                _ => return Err(right.mistake("`is` compares with None, True or False").with_help("write `==`")),
            },
            Operator::In => {
                let mut found = false;
                for item in self.items(right)? {
                    found |= self.known_equality(&left.value, &item.value).ok_or_else(|| {
                        left.mistake("`in` compares literals and params").with_help("write (x == a) | (x == b)")
                    })?;
                }
                Op::Truth(found)
            }
            Operator::Compare(op) => match self.known_equality(&left.value, &right.value) {
                Some(equal) if matches!(op, CompareOp::Eq | CompareOp::Ne) => Op::Truth(equal == (op == CompareOp::Eq)),
                _ => Op::Compare(op, self.number(left)?, self.number(right)?),
            },
        };
        Ok(Value::Node(self.push(op)))
    }

    /// Whether a value is the same in every call.
    pub(super) fn is_literal(&self, value: &Value) -> bool {
        match value {
            Value::Node(node) => self.graph.literal(*node).is_some() || self.known_truth(value).is_some(),
            Value::Text(_) | Value::None => true,
            Value::List(items) => items.iter().all(|item| self.is_literal(item)),
            Value::DType(_) | Value::Tensors(_) | Value::Sizes { .. } => false,
        }
    }

    fn known_equality(&mut self, a: &Value, b: &Value) -> Option<bool> {
        (self.is_literal(a) && self.is_literal(b)).then(|| match (a, b) {
            (&Value::Node(a), &Value::Node(b)) => {
                let (a, b) = (self.as_number(a), self.as_number(b));
                self.graph.literal(a) == self.graph.literal(b)
            }
            _ => a == b,
        })
    }

    fn arithmetic(&mut self, op: BinaryOp, left: &Given, right: &Given) -> Parsed<Value> {
        let parts = |value: &Value| if let Value::List(items) = value { items.clone() } else { vec![value.clone()] };
        if op == BinaryOp::Add && left.value.is_list() && right.value.is_list() {
            return Ok(Value::List([parts(&left.value), parts(&right.value)].concat()));
        }
        for (list, times) in [(left, right), (right, left)] {
            if let (BinaryOp::Mul, true, Some(times)) = (op, list.value.is_list(), self.known_integer(&times.value)) {
                let times = times.clamp(0, MAX_ITEMS as i64 + 1) as usize;
                return Ok(Value::List(vec![parts(&list.value); times].concat()));
            }
        }
        let (a, b) = (self.number(left)?, self.number(right)?);
        let exponent =
            self.known_integer(&right.value).filter(|n| op == BinaryOp::Pow && (1..=MAX_WHOLE_EXPONENT).contains(n));
        Ok(Value::Node(match exponent {
            Some(exponent) if self.is_integer(a) != Some(false) => self.whole_power(a, exponent),
            _ => self.push(Op::Binary(op, a, b)),
        }))
    }

    fn whole_power(&mut self, base: NodeId, exponent: i64) -> NodeId {
        if exponent == 1 {
            return base;
        }
        let root = self.whole_power(base, exponent / 2);
        let even = self.push(Op::Binary(BinaryOp::Mul, root, root));
        if exponent % 2 == 0 { even } else { self.push(Op::Binary(BinaryOp::Mul, even, base)) }
    }

    /// A condition that is known now takes one side, and the other is never looked at.
    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3], scope: &Scope) -> Parsed<Value> {
        let condition = self.given(condition, scope)?;
        let known = match &condition.value {
            Value::None => Some(false),
            Value::List(items) => Some(!items.is_empty()),
            &Value::Node(node) => {
                let truth = Value::Node(self.as_condition(node));
                self.known_truth(&truth)
            }
            _ => None,
        };
        if let Some(known) = known {
            return self.value(if known { then } else { otherwise }, scope);
        }
        let operands = [condition, self.given(then, scope)?, self.given(otherwise, scope)?];
        self.for_members(&operands, |this, given| this.select(&given[0], &given[1], &given[2]).map(Value::Node))
    }

    pub(super) fn select(&mut self, condition: &Given, then: &Given, otherwise: &Given) -> Parsed<NodeId> {
        let (condition, then, otherwise) = (self.node(condition)?, self.node(then)?, self.node(otherwise)?);
        let condition = self.as_condition(condition);
        if self.graph[then].op.is_condition() && self.graph[otherwise].op.is_condition() {
            let opposite = self.graph.push(Op::Not(condition));
            let then = self.graph.push(Op::Logic(LogicOp::And, condition, then));
            let otherwise = self.graph.push(Op::Logic(LogicOp::And, opposite, otherwise));
            return Ok(self.graph.push(Op::Logic(LogicOp::Or, then, otherwise)));
        }
        let (then, otherwise) = (self.as_number(then), self.as_number(otherwise));
        Ok(self.graph.push(Op::Select(condition, then, otherwise)))
    }

    fn name(&mut self, name: &str, span: &Span, scope: &Scope) -> Parsed<Value> {
        if let Some(value) = scope.get(name) {
            return Ok(value.clone());
        }
        match without_module(name) {
            "True" | "False" => return Ok(self.truth(name == "True")),
            "None" | "newaxis" => return Ok(Value::None),
            "T" => return Ok(Value::DType(Element::Generic)),
            "U" => return Ok(Value::DType(Element::Second)),
            _ => {}
        }
        if let Some(value) = constant(name) {
            return Ok(Value::Node(self.graph.number(value)));
        }
        if DType::parse(name).is_some() || DType::spells_float64(name) {
            return Ok(Value::Text(name.to_owned()));
        }
        let mistake = Mistake::new(span, format!("unknown name `{name}`"));
        if is_function(name) {
            return Err(mistake.with_help(format!("`{name}` is a function: write {name}(x)")));
        }
        let known = || scope.keys().map(String::as_str).filter(|name| *name != "...");
        let mistake = mistake.with_help(format!("the names known here are: {}", text::join(known(), ", ")));
        Err(Mistake { error: mistake.error.suggesting(name, known().chain(["True", "False"])), ..mistake })
    }

    fn condition(&mut self, given: &Given, symbol: &str) -> Parsed<NodeId> {
        let node = self.node(given)?;
        if self.graph[node].op.is_condition() {
            return Ok(node);
        }
        let help = match symbol {
            _ if !self.graph[node].uniform && self.is_integer(node) == Some(true) => {
                "there is no bitwise arithmetic; for a test, write (x != 0)"
            }
            "^" => "a power is written x ** y",
            _ => "put each comparison in brackets: (x > 0) & (y > 0)",
        };
        Err(given.mistake(format!("`{symbol}` takes conditions, and this is a number")).with_help(help))
    }
}
