//! The host code that plans each stage.

use cannbot_spec::Element;
use cannbot_spec::ir::{Axes, Axis, Combine, Graph, NodeId, Op};
use serde_json::{Value, json};

use super::program::Form;
use super::{Function, Operand, Schedule, Scheduled, Staged};
use crate::partition::{Level, Place};
use crate::vector::{Call, Instruction, StageCall};

/// The paths through a stage, in the order of their bits.
pub(super) const BRANCHES: [&str; 21] = [
    "empty",
    "one_core",
    "many_cores",
    "pipelined",
    "many_rows",
    "along_rows",
    "down_columns",
    "resident",
    "streamed",
    "split",
    "by_rows",
    "by_lanes",
    "axis_in_parts",
    "same_row",
    "same_column",
    "strided",
    "woven",
    "segmented",
    "across_planes",
    "searched",
    "slabs",
];

pub(super) fn exchanges(function: &Function) -> usize {
    function.program.instructions.iter().filter(|own| matches!(own.call, Call::Stage(StageCall::Exchange(..)))).count()
}

pub(super) fn format_of(element: Element) -> String {
    match element {
        Element::Generic => "formatOfT".to_owned(),
        Element::Second => "formatOfU".to_owned(),
        Element::Fixed(dtype) => format!("{{{}, {}}}", dtype.bytes(), !dtype.is_float()),
    }
}

/// A tensor of which the stage stores several parts. The shapes decide whether their elements alternate.
pub(super) fn woven_place(scheduled: &Scheduled<'_>) -> Option<Place> {
    let places = || scheduled.stage.stores.iter().map(|store| store.place);
    places().find(|&place| scheduled.schedule == Schedule::Map && places().filter(|&own| own == place).count() > 1)
}

/// The loads that go into the indices of the stage's gather or scatter.
fn index_loads(graph: &Graph) -> Vec<usize> {
    let mut indices = graph.clone();
    let index = |(_, node): (NodeId, &cannbot_spec::ir::Node)| match node.op {
        Op::Gather { index, .. } | Op::Scatter { index, .. } => Some(index),
        _ => None,
    };
    indices.outputs = graph.live_nodes().filter_map(index).collect();
    indices.live_nodes().filter_map(|(_, node)| if let Op::Input(load) = node.op { Some(load) } else { None }).collect()
}

impl Staged<'_> {
    pub(super) fn stage_tiling(&self, scheduled: &Scheduled<'_>) -> Value {
        if scheduled.schedule == Schedule::Product {
            return self.product_tiling(scheduled);
        }
        let Scheduled { stage, operands, .. } = scheduled;
        let space = self.shapes.name(stage.space);
        let anchor = stage.anchor.map(|anchor| self.facts.graph[anchor].op);
        let marked = match anchor {
            Some(Op::Reduce(_, axes, _)) => Some(axes),
            Some(Op::Scan(_, axis, _) | Op::Scatter { axis, .. }) => Some(Axes::one(axis)),
            Some(Op::Window(window, _)) => Some(Axes::Listed((-(window.slides.len() as Axis)..0).collect())),
            _ => None,
        };
        let marked = marked
            .map(|axes| format!(", shapes.Mask({}, {space}.rank)", self.shapes.axes(axes, space)))
            .unwrap_or_default();
        let schedule = format!("{:?}", scheduled.schedule).to_uppercase();
        let mut lines = vec![format!("Planner planner(Schedule::{schedule}, {}{marked});", self.space(stage))];
        lines.extend(self.settings(scheduled));

        let arguments = |index: usize, operand: &Operand| {
            let format = operand
                .element
                .map_or(if operand.memory.is_some() { "LANES" } else { "POSITIONS" }.to_owned(), format_of);
            (format!("stage.{}", operand.field), self.layout(scheduled, index), format)
        };
        let source = stage.loads.iter().position(|load| load.is_source).map(|at| arguments(at, &operands.loads[at]));
        match (anchor, source) {
            (Some(Op::Gather { axis, .. }), Some((field, layout, format))) => {
                lines.push(format!(
                    "planner.GatherFrom({field}, {layout}, shapes.Place({axis}, {space}.rank), {format});"
                ));
            }
            (Some(Op::Window(window, _)), Some((field, layout, format))) => {
                for (slide, name) in window.slides.iter().rev().zip(["width", "height", "depth"]) {
                    lines.push(format!(
                        "stage.window.{name} = {{0, 0, {}, {}, {}, {}}};",
                        slide.size, slide.stride, slide.dilation, slide.padding
                    ));
                }
                lines.push(format!(
                    "planner.PoolFrom({field}, {layout}, stage.window, {}, {format});",
                    window.slides.len()
                ));
            }
            (Some(Op::Scatter { axis, index, .. }), _) => {
                lines.push(format!(
                    "planner.ScatterFrom({}, shapes.Place({axis}, {space}.rank));",
                    self.shapes.name(index)
                ));
            }
            _ => {}
        }
        let indices = index_loads(&stage.graph);
        let accesses = stage.loads.iter().zip(&operands.loads).chain(stage.stores.iter().zip(&operands.stores));
        for (at, (access, operand)) in accesses.enumerate().filter(|(_, (access, _))| !access.is_source) {
            let role = match at {
                _ if at >= stage.loads.len() => "WRITE",
                _ if indices.contains(&at) => "INDEX",
                _ => "READ",
            };
            let (field, layout, format) = arguments(at, operand);
            let suffix = if access.level == Level::Line { "_LINE" } else { "" };
            lines.push(format!("planner.Add({field}, Role::{role}{suffix}, {layout}, {format});"));
            let is_part = role == "WRITE" && Some(access.place) == woven_place(scheduled);
            lines.extend(is_part.then(|| "planner.MarkPart();".to_owned()));
        }
        lines.push("stage.grid = planner.Finish(launch);".to_owned());
        lines.extend(scheduled.terms.iter().cloned());
        lines.extend(scheduled.fields.iter().map(|field| format!("stage.{} = {};", field.name, field.code)));

        let field = |field: &super::Field| json!({"name": field.name, "type": if field.is_integer { "int32_t" } else { "float" }});
        json!({
            "same_as": null,
            "lines": lines,
            "operands": operands.loads.iter().chain(&operands.stores).map(|operand| &operand.field).collect::<Vec<_>>(),
            "scalars": scheduled.fields.iter().map(field).collect::<Vec<_>>(),
            "has_window": scheduled.schedule == Schedule::Window,
            "possible": self.possible_branches(scheduled).join(" | ").to_uppercase(),
            "reported": if scheduled.schedule == Schedule::Reduce { "nullptr".to_owned() } else { format!("\"{}\"", self.schedule_name(scheduled)) },
        })
    }

    fn settings(&self, scheduled: &Scheduled<'_>) -> Vec<String> {
        let needs = |wanted: &dyn Fn(&Function) -> bool| {
            let counts = scheduled.functions().filter(|own| wanted(own)).map(|Function { registers, .. }| {
                [registers.temps, registers.masks, registers.lines, registers.line_masks]
            });
            let most = counts.reduce(|a, b| std::array::from_fn(|at| a[at].max(b[at])))?;
            Some(cannbot_base::text::join(most, ", "))
        };
        let is_resident =
            |function: &Function| scheduled.schedule == Schedule::Reduce && function.form == Form::OneTile;
        let mut lines = Vec::new();
        lines.extend(needs(&|function| !is_resident(function)).map(|needs| format!("planner.streamed = {{{needs}}};")));
        if scheduled.variants.iter().all(|variant| variant.functions.iter().any(is_resident)) {
            lines.extend(needs(&is_resident).map(|needs| format!("planner.resident = {{{needs}}};")));
        }
        let exchanges = scheduled.functions().map(exchanges).max().filter(|&count| count > 0);
        lines.extend(exchanges.map(|count| format!("planner.exchanges = {count};")));
        let cycles: f64 =
            scheduled.variants[0].functions[0].program.instructions.iter().map(Instruction::cycles_per_repeat).sum();
        lines.push(format!("planner.cyclesPerRepeat = {cycles:.1};"));
        let instructions = || scheduled.functions().flat_map(|function| &function.program.instructions);
        let rounds = instructions().any(|own| matches!(own.call, Call::Stage(StageCall::RoundTo(_))));
        lines.extend(rounds.then(|| "planner.rounds = true;".to_owned()));
        let folds_lanes = instructions().any(
            |own| matches!(own.call, Call::Stage(StageCall::Reduce(how)) if own.is_integer || how == Combine::Product),
        );
        lines.extend(folds_lanes.then(|| "planner.foldsLanes = true;".to_owned()));
        lines
    }

    /// Leaves out the branches that the stage's code lacks, or that its spec rules out.
    fn possible_branches(&self, scheduled: &Scheduled<'_>) -> Vec<&'static str> {
        let (stage, facts) = (scheduled.stage, self.facts);
        let tiles = || stage.loads.iter().filter(|load| !load.is_source && load.place != Place::Positions);
        let is_viewed = tiles().any(|load| !load.steps.is_empty());
        let is_stretched = is_viewed || tiles().any(|load| !facts.have_one_shape(load.node, stage.space));
        let anchor = stage.anchor.map(|anchor| facts.graph[anchor].op);
        let (combines, ends_marked) = match anchor {
            Some(Op::Reduce(_, axes, _)) => (true, facts.includes_last(stage.space, axes)),
            Some(Op::Scan(_, axis, _) | Op::Scatter { axis, .. }) => {
                (true, facts.includes_last(stage.space, Axes::one(axis)))
            }
            _ => (false, false),
        };
        let is_indexed = matches!(scheduled.schedule, Schedule::Gather | Schedule::Scatter);
        let is_possible = |branch: &&str| match *branch {
            "along_rows" => combines,
            "down_columns" => combines && !ends_marked,
            "resident" => scheduled.variants[0].functions.len() > 1,
            "streamed" | "split" => combines && !is_indexed,
            "by_rows" => is_indexed && !ends_marked,
            "by_lanes" | "axis_in_parts" => is_indexed,
            "same_row" | "same_column" => is_stretched,
            "strided" => is_viewed,
            "segmented" => scheduled.schedule == Schedule::Scan,
            "across_planes" => matches!(anchor, Some(Op::Window(window, _)) if window.slides.len() > 1),
            "searched" => scheduled.schedule == Schedule::Scatter,
            "woven" => woven_place(scheduled).is_some(),
            "slabs" => false,
            _ => true,
        };
        BRANCHES.into_iter().filter(is_possible).collect()
    }
}
