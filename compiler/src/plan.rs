//! What the compiler decided, for the documents to state.

use cannbot_base::{DType, Phrase, phrase, text};
use cannbot_spec::Spec;
use cannbot_spec::evaluate::accuracy::{MAX_ANGLE, MAX_QUOTIENT};
use cannbot_spec::ir::{BinaryOp, Op, UnaryOp};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::vector::Instruction;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub schedule: String,
    /// The API calls that each statement of `compute` became.
    pub steps: Vec<Step>,
    pub variants: Vec<Variant>,
    /// Choices and limits that hold for this formula in particular.
    pub notes: Vec<Phrase>,
    /// Empty for the `map` schedule, which has `variants` instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StagePlan>,
}

/// One part of the launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StagePlan {
    pub schedule: String,
    /// Stages of one wave do not depend on each other. All cores meet between two waves.
    pub wave: usize,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// How many tile-sized buffers its formula keeps.
    pub tiles: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub statement: String,
    /// Each call with how often it is made for a tile.
    pub calls: Vec<(String, usize)>,
}

/// The kernel for one meaning of `T`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub dtype: DType,
    pub computes_in: DType,
    pub buffers: Vec<BufferPlan>,
    pub max_tile_length: u64,
    /// Vector cycles for each element, at the documented throughput.
    pub cycles_per_element: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BufferPlan {
    pub name: String,
    pub position: String,
    pub copies: u64,
    /// Of one copy, at the largest tile.
    pub bytes: u64,
}

/// Each instruction's statement, and its name in the API.
pub(crate) fn calls<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> impl Iterator<Item = (usize, &'a str)> {
    instructions.map(|own| (own.origin.statement, own.api_name())).filter(|(_, name)| !name.is_empty())
}

pub(crate) fn steps<'a>(spec: &Spec, made: impl Iterator<Item = (usize, &'a str)>) -> Vec<Step> {
    let mut calls: Vec<IndexMap<String, usize>> = spec.formula().map(|_| IndexMap::new()).collect();
    for (statement, name) in made {
        *calls[statement].entry(name.to_owned()).or_default() += 1;
    }
    let step = |(statement, calls): (&str, IndexMap<_, _>)| Step {
        statement: statement.to_owned(),
        calls: calls.into_iter().collect(),
    };
    spec.formula().zip(calls).map(step).collect()
}

/// Which functions are expanded, and the limits that this sets.
pub(crate) fn expansion_notes(spec: &Spec) -> Vec<Phrase> {
    let mut notes = Vec::new();
    let ops = || spec.graph.live_nodes().filter(|(_, node)| !node.uniform).map(|(_, node)| node.op);
    let expanded: IndexSet<&str> = ops().filter_map(expanded_function).collect();
    if !expanded.is_empty() {
        let names = text::join(&expanded, ", ");
        notes.push(phrase!(
            "Expanded into basic instructions, so that the simulator and the chip do the same arithmetic: {names}.",
            "以下函数展开为基础指令，因此仿真器与芯片执行相同的运算：{names}。"
        ));
    }
    if expanded.contains("sin") || expanded.contains("cos") {
        notes.push(phrase!("An angle beyond ±{MAX_ANGLE} gives NaN.", "角度超出 ±{MAX_ANGLE} 时结果为 NaN。"));
    }
    if expanded.contains("remainder") {
        notes.push(phrase!(
            "`%` gives NaN where the quotient is beyond ±{MAX_QUOTIENT}.",
            "商超出 ±{MAX_QUOTIENT} 时 `%` 的结果为 NaN。"
        ));
    }
    notes
}

fn expanded_function(op: Op) -> Option<&'static str> {
    use UnaryOp::{Atan, Cos, Erf, Erfc, Expm1, Log1p, Sign, Sin, Tanh};
    match op {
        Op::Unary(function @ (Sign | Expm1 | Log1p | Sin | Cos | Atan | Tanh | Erf | Erfc), _) => Some(function.name()),
        Op::Binary(function @ (BinaryOp::Pow | BinaryOp::Mod | BinaryOp::FloorDiv), ..) => Some(function.name()),
        _ => None,
    }
}
