//! Graph nodes as C++ expressions for the host.

use cannbot_base::Result;
use cannbot_spec::ir::{BinaryOp, Graph, NodeId, Op, UnaryOp};
use serde_json::{Value, json};

use super::text::{ATOM, MAX_INLINE_LENGTH, Text, atom, bracketed, call, common, infix};
use crate::Templates;

/// Spells uniform nodes in their order, with a variable for each one that is shared or long.
#[derive(Debug)]
pub(crate) struct Printer {
    prefix: String,
    uses: Vec<usize>,
    texts: Vec<Text>,
    variables: usize,
    /// The statements so far.
    pub(crate) lines: Vec<String>,
}

impl Printer {
    /// Variables are numbered after `prefix`. `uses` counts the readers of each node.
    pub(crate) fn new(prefix: &str, uses: Vec<usize>) -> Self {
        Self {
            prefix: prefix.to_owned(),
            texts: vec![Text::default(); uses.len()],
            uses,
            variables: 0,
            lines: Vec::new(),
        }
    }

    /// Prints the nodes that `roots` need. `leaf` spells attributes and dimensions.
    pub(crate) fn of(prefix: &str, graph: &Graph, roots: Vec<NodeId>, leaf: impl Fn(Op) -> Text) -> Self {
        let mut needed = graph.clone();
        needed.outputs = roots;
        let mut printer = Self::new(prefix, needed.use_counts());
        for (id, node) in needed.live_nodes() {
            printer.add(id, node.op, matches!(node.op, Op::Attr(_) | Op::Dim(_)).then(|| leaf(node.op)));
        }
        printer
    }

    /// `spelled` is the node's text, if it does not follow from its operands'.
    pub(crate) fn add(&mut self, id: NodeId, op: Op, spelled: Option<Text>) {
        let operands: Vec<&Text> = op.operands().iter().map(|operand| &self.texts[operand.index()]).collect();
        let is_shared = self.uses[id.index()] > 1 && !operands.is_empty();
        let mut text = spelled.unwrap_or_else(|| cpp(op, &operands));
        if is_shared || (text.code.len() > MAX_INLINE_LENGTH && !operands.is_empty()) {
            let name = format!("{}{}", self.prefix, self.variables);
            self.variables += 1;
            self.lines.push(format!("const auto {name} = {};", text.code));
            text = atom(name);
        }
        self.texts[id.index()] = text;
    }

    pub(crate) fn text(&self, id: NodeId) -> &Text {
        &self.texts[id.index()]
    }

    /// The node as a field of the tiling holds it.
    pub(crate) fn narrowed(&self, id: NodeId, is_integer: bool) -> String {
        format!("{}({})", if is_integer { "ScalarInt32" } else { "static_cast<float>" }, self.text(id).code)
    }
}

/// The definitions of the functions that this host code calls, and the header that they need.
pub(crate) fn helpers(code: &str, templates: &Templates) -> Result<Value> {
    let calls = |function: &str| code.contains(&format!("Scalar{function}("));
    let divides = calls("Remainder") || calls("FloorDivide");
    let needs = json!({
        "sign": calls("Sign"),
        "max": calls("Max"),
        "min": calls("Min"),
        "remainder": divides,
        "floor_divide": calls("FloorDivide"),
        "float32": calls("Float32"),
        "int32": calls("Int32"),
    });
    Ok(
        json!({"definitions": templates.render("host/scalars", &json!({"needs": needs}))?, "needs_cmath": divides || code.contains("std::")}),
    )
}

fn cpp(op: Op, operands: &[&Text]) -> Text {
    common(op, operands).unwrap_or_else(|| match op {
        Op::Number(literal) => atom(cpp_double(literal.value())),
        Op::Integer(value) => atom(cpp_double(value as f64)),
        Op::Truth(truth) => atom(truth.to_string()),
        Op::Unary(UnaryOp::Abs, _) => call("std::fabs", operands),
        Op::Unary(UnaryOp::Round, _) => call("std::nearbyint", operands),
        Op::Unary(UnaryOp::Sign, _) => call("ScalarSign", operands),
        Op::Unary(function, _) => call(&format!("std::{}", function.name()), operands),
        Op::Binary(BinaryOp::Pow, ..) => call("std::pow", operands),
        Op::Binary(BinaryOp::Max, ..) => call("ScalarMax", operands),
        Op::Binary(BinaryOp::Min, ..) => call("ScalarMin", operands),
        Op::Binary(BinaryOp::Mod, ..) => call("ScalarRemainder", operands),
        Op::Binary(..) => call("ScalarFloorDivide", operands),
        Op::Logic(function, ..) => infix(&function.symbol().repeat(2).replace("^^", "!="), 0, operands),
        Op::Not(_) => atom(format!("!{}", bracketed(operands[0], ATOM))),
        Op::Select(..) => {
            let [condition, then, otherwise] = [0, 1, 2].map(|index| bracketed(operands[index], 1));
            Text { code: format!("{condition} ? {then} : {otherwise}"), power: 0 }
        }
        _ => call("ScalarFloat32", operands),
    })
}

pub fn cpp_double(value: f64) -> String {
    format!("{value:?}").replace("inf", "__builtin_inf()").replace("NaN", "__builtin_nan(\"\")")
}

/// The shortest literal that reads back as the nearest float32.
fn cpp_float(value: f64) -> String {
    format!("{:?}f", value as f32).replace("inff", "FLOAT_INF").replace("NaNf", "FLOAT_NAN")
}

/// A literal for a lane. An integer beyond 32 bits saturates.
pub(crate) fn cpp_lane(value: f64, is_integer: bool) -> String {
    match value as i32 {
        _ if !is_integer => cpp_float(value),
        i32::MIN => "INT32_MIN".to_owned(),
        value => value.to_string(),
    }
}
