//! A stage's program as the lines of a function.

use std::collections::BTreeMap;

use cannbot_spec::Element;
use cannbot_spec::ir::{BinaryOp, Combine, Graph, NodeId};

use super::program::Form;
use super::{Operands, Schedule};
use crate::emit::body::{Body, Setting};
use crate::emit::expression::cpp_lane;
use crate::emit::names::Signature;
use crate::partition::Level;
use crate::vector::{Block, Call, Instruction, Program, Registers, Scalar, StageCall};

const INDENT: &str = "    ";
const COUNT: &str = "const uint32_t count = tile.Count();";

pub(super) struct InStage<'a> {
    pub(super) schedule: Schedule,
    pub(super) form: Form,
    /// For each store, the rounding by which it makes bytes of floats.
    pub(super) quantisations: &'a [Option<&'static str>],
    pub(super) operands: &'a Operands,
    /// The tiling's field for each scalar that the host computes.
    pub(super) fields: &'a BTreeMap<NodeId, String>,
}

impl InStage<'_> {
    pub(super) fn function(
        self,
        graph: &Graph,
        program: &Program,
        registers: &Registers,
        signature: &Signature,
    ) -> Vec<String> {
        let declare = |count: usize, type_name: &'static str, name: &'static str, getter: &'static str| {
            (0..count).map(move |index| format!("const {type_name} {name}{index} = core.{getter}({index});"))
        };
        let mut lines: Vec<String> = declare(registers.temps, "Lanes", "temp", "Temp")
            .chain(declare(registers.masks, "Bytes", "mask", "Mask"))
            .chain(declare(registers.lines, "Lanes", "line", "Line"))
            .chain(declare(registers.line_masks, "Bytes", "lineMask", "LineMask"))
            .collect();
        lines.extend((registers.lines > 0).then(|| "const Tile line = LineAt(core, group);".to_owned()));
        lines.extend((self.schedule == Schedule::Scatter).then(|| "Scatterer scatterer(core, group);".to_owned()));
        if self.form == Form::OneTile {
            lines.extend(["const Tile tile = core.TileAt(group, 0);", COUNT].map(str::to_owned));
        }
        lines.push(String::new());
        lines.extend(Body { graph, program, registers, signature, setting: self }.lines());
        indented(&lines)
    }
}

/// Also drops each `count` that nothing uses.
pub(super) fn indented(lines: &[String]) -> Vec<String> {
    let mut depth = 0;
    let mut indented = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let mut scope = lines[at + 1..].iter().take_while(|later| *later != COUNT);
        if line == COUNT && !scope.any(|later| later.contains("count)") && !later.starts_with("//")) {
            continue;
        }
        depth -= usize::from(line.starts_with('}'));
        indented.push(if line.is_empty() { String::new() } else { INDENT.repeat(depth) + line });
        depth += usize::from(line.ends_with('{') && !line.starts_with("//"));
    }
    indented
}

pub(super) fn stored_name(element: Element) -> String {
    match element {
        Element::Generic => "gm.storedT".to_owned(),
        Element::Second => "gm.storedU".to_owned(),
        Element::Fixed(dtype) => format!("Stored::{}", dtype.name().to_uppercase()),
    }
}

fn combine_name(combine: Option<Combine>) -> &'static str {
    match combine {
        Some(Combine::Sum) => "Combine::SUM",
        Some(Combine::Product) => "Combine::PRODUCT",
        Some(Combine::Max) => "Combine::MAX",
        Some(Combine::Min) => "Combine::MIN",
        None => "Combine::REPLACE",
    }
}

fn function_name(function: BinaryOp) -> &'static str {
    match function {
        BinaryOp::Add => "Combine::SUM",
        BinaryOp::Sub => "Combine::DIFFERENCE",
        BinaryOp::Mul => "Combine::PRODUCT",
        BinaryOp::Div => "Combine::QUOTIENT",
        BinaryOp::Max => "Combine::MAX",
        BinaryOp::Min => "Combine::MIN",
        BinaryOp::FloorDiv | BinaryOp::Mod | BinaryOp::Pow => unreachable!("{function:?} was expanded"),
    }
}

impl Setting for InStage<'_> {
    const BARRIER: &'static str = "Barrier();";
    const TENSOR: &'static str = "Lanes";

    fn scalar(&self, scalar: Scalar, is_integer: bool) -> String {
        match scalar {
            Scalar::Literal(value) => cpp_lane(value, is_integer),
            Scalar::Host(node) => format!("tiling.{}", self.fields[&node]),
        }
    }

    fn words(&self, mask: &str) -> String {
        format!("Words({mask})")
    }

    fn count(&self, instruction: &Instruction) -> String {
        let count = if instruction.level == Level::Line { "line.columns" } else { "count" };
        match instruction.call {
            Call::Compare(_) => format!("WholeRepeats({count})"),
            Call::Mask(_) => format!("MaskWords({count})"),
            _ => count.to_owned(),
        }
    }

    fn stage_call(&self, call: StageCall, instruction: &Instruction, tensors: &[String]) -> Vec<String> {
        let tile = if instruction.level == Level::Line { "line" } else { "tile" };
        let lane = if instruction.is_integer { "int32_t" } else { "float" };
        let typed = |combine| format!("<{}, {lane}>", combine_name(combine));
        let all = tensors.join(", ");
        let line = match call {
            StageCall::Load(load) => match &self.operands.loads[load] {
                super::Operand { memory: Some(memory), field, .. } => {
                    format!("core.CopyIn({all}, gm.{memory}, tiling.{field}, {tile});")
                }
                super::Operand { field, .. } => format!("core.Positions({all}, tiling.{field}, {tile});"),
            },
            StageCall::Store(index) => {
                let store = &self.operands.stores[index];
                let mut memory = format!("gm.{}", store.memory.as_deref().unwrap_or_default());
                if let Some(mode) = self.quantisations[index] {
                    memory = format!("Quantised({memory}, AscendC::RoundMode::{mode})");
                }
                let copy = format!("core.CopyOut({memory}, tiling.{}, {all}, {tile});", store.field);
                return match instruction.level {
                    Level::Line => vec!["if (core.part == 0) {".to_owned(), copy, "}".to_owned()],
                    _ => vec![copy],
                };
            }
            StageCall::Watch => format!("core.Watch(Ints({all}), {tile});"),
            StageCall::RoundTo(element) => {
                format!("core.RoundTo({}, {all}, {});", stored_name(element), self.count(instruction))
            }
            StageCall::Spread => format!("Spread(core, {all}, tile);"),
            StageCall::WithLine { function, is_mirrored } => {
                let side = if is_mirrored { ", Side::LEFT" } else { "" };
                format!("WithLine<{}{side}>(core, {all}, tile);", function_name(function))
            }
            StageCall::Neutral(_) if self.form == Form::OneTile => return Vec::new(),
            StageCall::Reduce(combine) if self.form == Form::OneTile => {
                format!("ReduceWhole{}(core, {all}, tile);", typed(Some(combine)))
            }
            StageCall::Neutral(combine) => format!("FillNeutral{}({all}, line.columns);", typed(Some(combine))),
            StageCall::Reduce(combine) => format!("Reduce{}(core, {all}, tile);", typed(Some(combine))),
            StageCall::Scan(combine) => {
                format!("Scan{}(core, {}, {}, {}, tile);", typed(Some(combine)), tensors[0], tensors[2], tensors[1])
            }
            StageCall::Exchange(combine, round) => {
                let parts = if self.schedule == Schedule::Scan { "core.part" } else { "core.grid.parts" };
                format!("Exchange{}(core, {all}, line, {round}, {parts});", typed(Some(combine)))
            }
            StageCall::Gather => format!("gatherer.Take({all}, tile);"),
            StageCall::Pool(combine) => {
                let source = self.operands.source().map(|source| {
                    format!("gm.{}, tiling.{}", source.memory.as_deref().unwrap_or_default(), source.field)
                });
                format!(
                    "Pool<{}>(core, {all}, {}, tiling.window, tile);",
                    combine_name(Some(combine)),
                    source.unwrap_or_default()
                )
            }
            StageCall::Keep => format!("scatterer.Keep({all}, tile);"),
            StageCall::Find => format!("scatterer.Find({all}, tile);"),
            StageCall::Apply(combine) => format!("scatterer.Apply{}({all}, tile);", typed(combine)),
            StageCall::Scattered => format!("scatterer.Result({all}, tile);"),
            StageCall::Open(block) => return opening(block),
            StageCall::Close => "}".to_owned(),
        };
        vec![line]
    }
}

fn opening(block: Block) -> Vec<String> {
    let (head, tile) = match block {
        Block::IfShared => return vec!["if (core.grid.parts > 1) {".to_owned()],
        Block::Chunks => {
            ("for (uint64_t chunk = core.firstChunk; chunk < core.endChunk; ++chunk)", "core.TileAt(group, chunk)")
        }
        Block::TargetPieces => {
            ("for (uint32_t piece = 0; piece < scatterer.targetPieces; ++piece)", "scatterer.TargetAt(piece)")
        }
        Block::IndexPieces => {
            ("for (uint64_t piece = 0; piece < scatterer.indexPieces; ++piece)", "scatterer.IndicesAt(piece)")
        }
        Block::Updates => ("while (scatterer.NextUpdates())", "scatterer.updatesTile"),
    };
    vec![format!("{head} {{"), format!("const Tile tile = {tile};"), COUNT.to_owned()]
}
