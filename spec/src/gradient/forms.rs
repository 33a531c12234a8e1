//! How each node is written, in terms of other nodes: as the outermost function that gave it.

use cannbot_base::DType;

use super::calls::comparison;
use super::tape::{Tape, shape_of};
use super::text::Power;
use crate::ir::{Axes, Axis, BinaryOp, CompareOp, NodeId, Op, UnaryOp, View};
use crate::lower::{self, Traced, Value};
use crate::syntax::{ExprKind, Parameter};

/// These mean one of several other functions, which say it better.
const AMBIGUOUS: [&str; 3] = ["max", "min", "transpose"];
const LOGIC: [(&str, &str); 3] = [("logical_and", "&"), ("logical_or", "|"), ("logical_xor", "^")];

pub(super) enum Piece {
    Text(String),
    /// In brackets if it holds together less tightly than this.
    Node(NodeId, Power),
}

pub(super) enum Form {
    Negation(NodeId),
    Arithmetic(BinaryOp, NodeId, NodeId),
    /// Another node says the same.
    Same(NodeId),
    Pieces(Vec<Piece>, Power),
}

impl Form {
    pub(super) fn nodes(&self) -> Vec<NodeId> {
        match *self {
            Self::Negation(a) | Self::Same(a) => vec![a],
            Self::Arithmetic(_, a, b) => vec![a, b],
            Self::Pieces(ref pieces, _) => pieces
                .iter()
                .filter_map(|piece| if let Piece::Node(node, _) = *piece { Some(node) } else { None })
                .collect(),
        }
    }
}

/// For a node that is neither a literal nor given.
pub(super) fn form(tape: &mut Tape<'_>, id: NodeId) -> Form {
    let is_public = |call: &&Traced| {
        let function = call.function.as_str();
        (!function.starts_with('_') || function == "_select") && !AMBIGUOUS.contains(&function)
    };
    let called = tape.tracer.cut(id).or_else(|| tape.tracer.calls(id).find(is_public)).cloned();
    let mut writer = Writer { tape, id, pieces: Vec::new() };
    let power = match (called, writer.tape.op(id)) {
        (_, Op::View(view, a)) if view.swaps_last_axes() && writer.keeps_rank(view, a) => {
            let attribute = if writer.tape.class(a).rank() == Some(2) { "{}.T" } else { "{}.mT" };
            writer.template(attribute, &[Value::Node(a)], Power::Atom)
        }
        (Some(call), _) => writer.call(call),
        (None, Op::Unary(UnaryOp::Neg, a)) => return Form::Negation(writer.bare(a)),
        (None, Op::Binary(op, a, b)) => return Form::Arithmetic(op, writer.bare(a), writer.bare(b)),
        (None, Op::View(View::Broadcast(_), a)) if writer.is_idle(a) => return Form::Same(a),
        (None, Op::Size(axes, of)) => return writer.size(axes, of),
        (None, op) => {
            let call = writer.operation(op);
            writer.call(call)
        }
    };
    Form::Pieces(writer.pieces, power)
}

struct Writer<'t, 'a> {
    tape: &'t mut Tape<'a>,
    id: NodeId,
    pieces: Vec<Piece>,
}

impl Writer<'_, '_> {
    /// A permutation also holds its operand to one rank, which `.mT` does not.
    fn keeps_rank(&mut self, view: View, a: NodeId) -> bool {
        matches!(view, View::Move { .. }) || self.tape.class(a).rank().is_some()
    }

    fn is_idle(&mut self, operand: NodeId) -> bool {
        !self.tape.graph()[operand].uniform && self.tape.have_one_shape(operand, self.id)
    }

    /// A condition counts as 1 or 0 by itself.
    fn bare(&self, id: NodeId) -> NodeId {
        match self.tape.op(id) {
            Op::Select(condition, a, b) if [a, b].map(|own| self.tape.op(own)) == [1, 0].map(Op::Integer) => condition,
            _ => id,
        }
    }

    /// What to take a node's shape from, so that it need not be written for that alone.
    fn measured(&mut self, node: NodeId) -> NodeId {
        self.tape.plainest_of_shape(node, self.id)
    }

    fn size(mut self, axes: Axes, of: NodeId) -> Form {
        let axis = match axes {
            Axes::Listed(axes) if axes.len() == 1 => Some(axes[0]),
            _ => None,
        };
        let known = axis.and_then(|axis| self.tape.class(of).size(axis));
        if let Some(size) = known.filter(|&size| size < self.id || self.tape.op(size).is_literal()) {
            return Form::Same(size);
        }
        let arguments = [Value::Node(self.measured(of)), self.tape.axes(axes)];
        let power = match axis {
            Some(_) => self.template("{}.shape[{}]", &arguments, Power::Atom),
            None => self.call(Traced::new("size", arguments)),
        };
        Form::Pieces(self.pieces, power)
    }

    fn operation(&mut self, op: Op) -> Traced {
        match op {
            Op::View(View::Squeeze(axes), a) if matches!(self.tape.op(a), Op::Reduce(_, own, _) if own == axes) => {
                let mut reduction = self.tape.as_call(a);
                reduction.arguments.pop();
                reduction
            }
            Op::View(View::Squeeze(Axes::All), a) => Traced::new("reshape", [Value::Node(a), Value::List(Vec::new())]),
            Op::View(_, a) => {
                let mut call = self.tape.as_call(self.id);
                call.arguments[0] = Value::Node(self.bare(a));
                call
            }
            _ => self.tape.as_call(self.id),
        }
    }

    fn call(&mut self, Traced { function, mut arguments, .. }: Traced) -> Power {
        let compared = CompareOp::ALL.into_iter().find(|&op| comparison(op) == function).map(CompareOp::symbol);
        let joined = LOGIC.into_iter().find(|(name, _)| *name == function).map(|(_, symbol)| symbol);
        if let Some(symbol) = compared.or(joined) {
            self.value(&arguments[0], Power::Sum);
            self.text(format!(" {symbol} "));
            self.value(&arguments[1], Power::Sum);
            return Power::Condition;
        }
        match (function.as_str(), &arguments[..]) {
            ("logical_not", _) => self.template("~{}", &arguments, Power::Prefix),
            ("matmul", _) => self.template("{} @ {}", &arguments, Power::Sum),
            ("expand_dims", [x, Value::Node(axis)]) => self.subscript(x, *axis, "None", &[]),
            ("expand_dims", [x, Value::List(axes)]) if let [Value::Node(axis)] = axes[..] => {
                self.subscript(x, axis, "None", &[])
            }
            ("_select", [x, Value::Node(axis), at]) => self.subscript(x, *axis, "{}", std::slice::from_ref(at)),
            ("_slice", [x, Value::Node(axis), bounds @ ..]) => self.slice(x, *axis, bounds),
            ("_along", _) => {
                let template = "moveaxis(broadcast_to({}, sum({}, keepdims=True).shape), -1, {})";
                self.template(template, &arguments, Power::Atom)
            }
            ("zeros", _) => {
                let measured = self.measured(self.id);
                if measured != self.id {
                    arguments[0] = shape_of(measured);
                }
                self.function(&function, &arguments)
            }
            _ => self.function(&function, &arguments),
        }
    }

    fn slice(&mut self, x: &Value, axis: NodeId, bounds: &[Value]) -> Power {
        let has_step = !matches!(bounds[2], Value::Node(step) if self.tape.op(step) == Op::Integer(1));
        let bounds = &bounds[..2 + usize::from(has_step)];
        let slots = Vec::from_iter(bounds.iter().map(|bound| if *bound == Value::None { "" } else { "{}" }));
        self.subscript(
            x,
            axis,
            &slots.join(":"),
            &Vec::from_iter(bounds.iter().filter(|own| **own != Value::None).cloned()),
        )
    }

    fn subscript(&mut self, x: &Value, axis: NodeId, index: &str, values: &[Value]) -> Power {
        let axis = self.tape.graph().literal(axis).unwrap_or_default() as Axis;
        let (before, after) = match usize::try_from(axis) {
            Ok(axis) => (":, ".repeat(axis), String::new()),
            Err(_) => ("..., ".to_owned(), ", :".repeat(usize::from(axis.unsigned_abs()) - 1)),
        };
        self.template(
            &format!("{{}}[{before}{index}{after}]"),
            &[std::slice::from_ref(x), values].concat(),
            Power::Atom,
        )
    }

    /// Each `{}` is the next value, which needs no brackets inside a call or an index.
    fn template(&mut self, template: &str, values: &[Value], power: Power) -> Power {
        let mut is_enclosed = false;
        for (at, text) in template.split("{}").enumerate() {
            if at > 0 {
                self.value(&values[at - 1], if is_enclosed { Power::Condition } else { Power::Atom });
            }
            is_enclosed |= text.contains(['(', '[']);
            self.text(text);
        }
        power
    }

    /// Defaults are left out, and settings have their keywords.
    fn function(&mut self, function: &str, arguments: &[Value]) -> Power {
        let parameters = lower::definition(function).map_or(&[][..], |definition| &definition.parameters);
        self.text(format!("{}(", function.replacen("torch_", "torch.", 1)));
        let mut needs_keyword = false;
        for (at, argument) in arguments.iter().enumerate() {
            let optional = parameters.get(at).filter(|own| own.default.is_some());
            let is_axis = optional.is_some_and(|own| own.name == "axis") && *argument != Value::None;
            if !is_axis && optional.is_some_and(|own| self.is_default(own, argument)) {
                needs_keyword = true;
                continue;
            }
            let is_setting = !matches!(*argument, Value::Node(node) if !self.tape.op(node).is_literal());
            needs_keyword |= optional.is_some() && (is_axis || is_setting) && function != "arange";
            self.text(if at == 0 { "" } else { ", " });
            self.text(optional.filter(|_| needs_keyword).map(|own| format!("{}=", own.name)).unwrap_or_default());
            match argument {
                Value::List(operands) if function == "einsum" => self.items(operands),
                _ => self.value(argument, Power::Condition),
            }
        }
        self.text(")");
        Power::Atom
    }

    fn is_default(&self, parameter: &Parameter, argument: &Value) -> bool {
        let Some(default) = &parameter.default else { return false };
        let default = if let ExprKind::List(choices) = &default.kind { &choices[0] } else { default };
        let op = if let Value::Node(node) = *argument { Some(self.tape.op(node)) } else { None };
        match &default.kind {
            ExprKind::Name(name) if name == "None" => *argument == Value::None,
            ExprKind::Name(name) => op == Some(Op::Truth(name == "True")),
            ExprKind::Integer(value) => op == Some(Op::Integer(*value)),
            ExprKind::Number(value) => op == Some(Op::number(*value)),
            ExprKind::Text(text) => matches!(argument, Value::Text(own) if own == text),
            _ => false,
        }
    }

    fn text(&mut self, text: impl Into<String>) {
        self.pieces.push(Piece::Text(text.into()));
    }

    fn value(&mut self, value: &Value, least: Power) {
        match *value {
            Value::Node(node) => self.pieces.push(Piece::Node(node, least)),
            Value::Text(ref text) if DType::ALL.iter().any(|dtype| dtype.to_string() == *text) => self.text(text),
            Value::Text(ref text) => self.text(format!("{text:?}")),
            Value::DType(element) => self.text(element.to_string()),
            Value::None => self.text("None"),
            Value::List(ref items) | Value::Tensors(ref items) => {
                self.text("[");
                self.items(items);
                self.text("]");
            }
            Value::Sizes { of, from, to } => {
                let (of, to) = (self.measured(of), to.map(|to| to.to_string()).unwrap_or_default());
                self.pieces.push(Piece::Node(of, Power::Atom));
                self.text(match from {
                    0 if to.is_empty() => ".shape".to_owned(),
                    0 => format!(".shape[:{to}]"),
                    _ => format!(".shape[{from}:{to}]"),
                });
            }
        }
    }

    fn items(&mut self, items: &[Value]) {
        for (at, item) in items.iter().filter(|item| !matches!(item, Value::Sizes { to: Some(0), .. })).enumerate() {
            self.text(if at == 0 { "" } else { ", " });
            self.text(if let Value::Sizes { .. } = item { "*" } else { "" });
            self.value(item, Power::Condition);
        }
    }
}
