//! What a formula makes of attributes and sizes alone. The host computes it, in float64.

use cannbot_compiler::text::{MAX_INLINE_LENGTH, Text, atom, call, common};
use cannbot_spec::ir::{BinaryOp, LogicOp, NodeId, Op, UnaryOp};

use super::host::{Host, Language};

pub(super) fn literal(value: f64, language: Language) -> String {
    let (infinity, nan) = if language == Language::Python { ("math.inf", "math.nan") } else { ("HUGE_VAL", "NAN") };
    format!("{value:?}").replace("inf", infinity).replace("NaN", nan)
}

impl Host<'_> {
    pub(super) fn real(&mut self, node: NodeId) -> String {
        self.text(node).code
    }

    fn text(&mut self, node: NodeId) -> Text {
        let (program, is_python) = (self.program, self.language == Language::Python);
        let op = program.spec.graph[node].op;
        match (op, self.reals.get(&node), program.shapes.wholes.get(&node)) {
            (_, Some(name), _) => return atom(name.clone()),
            (Op::Attr(index), ..) => return atom(self.attrs[index].clone()),
            (Op::Truth(truth), ..) => return atom(u8::from(truth).to_string()),
            _ if program.spec.graph.literal(node).is_some() => {
                return atom(literal(program.spec.graph.literal(node).unwrap_or_default(), self.language));
            }
            (_, _, Some(size)) => {
                return atom(format!("{}({})", if is_python { "float" } else { "Real" }, self.size(size)));
            }
            _ => {}
        }
        let owned = Vec::from_iter(op.operands().into_iter().map(|operand| self.text(operand)));
        let operands = Vec::from_iter(&owned);
        let text = match op {
            // Python's own division raises an error at zero.
            Op::Binary(BinaryOp::Div, ..) if is_python => call("np.divide", &operands),
            _ => common(op, &operands)
                .unwrap_or_else(|| if is_python { python(op, &operands) } else { cpp(op, &operands) }),
        };
        if program.uses[node.index()] == 1 && text.code.len() <= MAX_INLINE_LENGTH {
            return text;
        }
        let name = self.variable("double", &format!("{}_value", program.name_of(node).unwrap_or("scalar")), &text.code);
        self.reals.insert(node, name.clone());
        atom(name)
    }
}

fn python(op: Op, operands: &[&Text]) -> Text {
    let function = match op {
        Op::Unary(function @ (UnaryOp::Erf | UnaryOp::Erfc), _) => format!("math.{}", function.name()),
        Op::Unary(UnaryOp::Atan, _) => "np.arctan".to_owned(),
        Op::Unary(function, _) => format!("np.{}", function.name()),
        Op::Binary(function, ..) => format!("np.{}", function.name()),
        Op::Logic(LogicOp::And, ..) => "np.logical_and".to_owned(),
        Op::Logic(LogicOp::Or, ..) => "np.logical_or".to_owned(),
        Op::Logic(LogicOp::Xor, ..) => "np.logical_xor".to_owned(),
        Op::Not(_) => "np.logical_not".to_owned(),
        Op::Select(..) => "np.where".to_owned(),
        _ => return call("float", &[&call("np.float32", operands)]),
    };
    call(&function, operands)
}

fn cpp(op: Op, operands: &[&Text]) -> Text {
    let code = |at: usize| &operands[at].code;
    let function = match op {
        Op::Unary(UnaryOp::Sign, _) => "Sign".to_owned(),
        Op::Unary(UnaryOp::Round, _) => "std::nearbyint".to_owned(),
        Op::Unary(function, _) => format!("std::{}", function.name()),
        Op::Binary(BinaryOp::Pow, ..) => "std::pow".to_owned(),
        Op::Binary(BinaryOp::FloorDiv, ..) => "RealQuotient".to_owned(),
        Op::Binary(BinaryOp::Mod, ..) => "RealRemainder".to_owned(),
        Op::Binary(BinaryOp::Max, ..) => "RealMaximum".to_owned(),
        Op::Binary(..) => "RealMinimum".to_owned(),
        Op::Logic(function, ..) => return atom(format!("(bool({}) {} bool({}))", code(0), function.symbol(), code(1))),
        Op::Not(_) => return atom(format!("!({})", code(0))),
        Op::Select(..) => return atom(format!("({} ? {} : {})", code(0), code(1), code(2))),
        _ => return call("double", &[&call("float", operands)]),
    };
    call(&function, operands)
}
