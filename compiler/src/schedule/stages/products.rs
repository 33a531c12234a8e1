//! The stages of products and convolutions: the host code that plans each, and the call that runs it.

use cannbot_spec::Element;
use cannbot_spec::ir::{NodeId, Op};
use serde_json::{Value, json};

use super::tiling::format_of;
use super::{Operand, Scheduled, Staged};
use crate::emit::cpp_type;
use crate::partition::{Access, Place, Work};

impl Staged<'_> {
    fn convolver(&self, scheduled: &Scheduled<'_>) -> Option<&str> {
        self.shapes.convolver(scheduled.stage.space)
    }

    /// The fields that `tiling.h` needs of a stage with no formula.
    pub(super) fn product_tiling(&self, scheduled: &Scheduled<'_>) -> Value {
        let Scheduled { stage, operands, .. } = scheduled;
        let offsets = || {
            let [weights, planes, results] =
                [&stage.loads[0], &stage.loads[1], &stage.stores[0]].map(|access| self.offset(access));
            format!("{planes}, {weights}, {results}")
        };
        let convolver = self.convolver(scheduled).unwrap_or_default();
        let (same_as, lines, branches): (_, _, &[&str]) = match stage.work {
            Work::Planes(element) => {
                let input = self.layout(scheduled, 0);
                let given = operands.loads[0].element.map_or("LANES".to_owned(), format_of);
                let (offset, format) = (self.offset(&stage.stores[0]), format_of(element));
                let line = format!("stage = {convolver}.PlanPlanes({input}, {given}, {offset}, {format}, launch);");
                ("PlanesTiling", vec![line], &["many_rows"])
            }
            Work::Depthwise(element) => {
                let line = format!("stage = {convolver}.PlanDepthwise({}, {}, launch);", offsets(), format_of(element));
                ("DepthwiseTiling", vec![line], &["many_rows"])
            }
            Work::Product { factors, .. } if !convolver.is_empty() => {
                let line = format!("stage = {convolver}.PlanProduct({}, {}, launch);", offsets(), format_of(factors));
                ("Product", vec![line], &["streamed"])
            }
            Work::Product { factors, has_relu } => {
                let possible = &["streamed", "split", "slabs"][..2 + usize::from(stage.pipeline.is_some())];
                ("Product", self.matmul_lines(scheduled, factors, has_relu), possible)
            }
            Work::Formula => unreachable!("a formula has a planner"),
        };
        let possible = [&["empty", "one_core", "many_cores", "pipelined"], branches].concat();
        json!({
            "same_as": same_as,
            "lines": lines,
            "possible": possible.join(" | ").to_uppercase(),
            "reported": format!("\"{}\"", self.schedule_name(scheduled)),
        })
    }

    fn matmul_lines(&self, scheduled: &Scheduled<'_>, factors: Element, has_relu: bool) -> Vec<String> {
        let stage = scheduled.stage;
        let mut lines: Vec<String> = ["a", "b", "c"]
            .into_iter()
            .zip([0, 1, stage.loads.len()])
            .map(|(name, access)| format!("const Layout {name} = {};", self.layout(scheduled, access)))
            .collect();
        lines.push(format!("ProductPlanner planner(a, b, c, {});", format_of(factors)));
        lines.extend((stage.loads.len() > 2).then(|| "planner.hasBias = true;".to_owned()));
        lines.extend(has_relu.then(|| "planner.hasRelu = true;".to_owned()));
        lines.extend(stage.pipeline.map(|number| format!("planner.runs = tiling.slabs{}.count;", number + 1)));
        lines.push("stage = planner.Finish(launch);".to_owned());
        lines
    }

    /// Where a dense tensor starts in its memory.
    fn offset(&self, access: &Access) -> String {
        self.held.get(&access.place).map_or("0".to_owned(), |name| format!("{name}Offset"))
    }

    /// The statement that runs a stage with no formula, given its tiling.
    pub(super) fn product_call(&self, scheduled: &Scheduled<'_>, tiling: &str) -> String {
        let Scheduled { stage, operands, .. } = scheduled;
        let memory = |operand: &Operand| format!("gm.{}", operand.memory.as_deref().unwrap_or_default());
        let (first, store) = (&operands.loads[0], &operands.stores[0]);
        match stage.work {
            Work::Planes(element) => format!(
                "tile::LayOutPlanes<{}>(pipe, {tiling}, gm.workspace, {}, {});",
                cpp_type(element),
                memory(first),
                memory(store)
            ),
            Work::Depthwise(element) => format!(
                "tile::ConvolveDepthwise<{}>(pipe, {tiling}, gm.workspace, {}, {});",
                cpp_type(element),
                memory(&operands.loads[1]),
                memory(first)
            ),
            Work::Product { factors, .. } => {
                let mut addresses: Vec<String> = stage.loads.iter().map(|load| self.address(load.place)).collect();
                addresses.splice(2..2, [self.address(stage.stores[0].place), "workspace".to_owned()]);
                let (factors, addresses) = (cpp_type(factors), addresses.join(", "));
                if self.convolver(scheduled).is_some() {
                    return format!("tile::Convolve<{factors}>(cube, {tiling}, {{{addresses}}});");
                }
                let result =
                    store.element.map_or_else(|| format!("tile::SumOf<{factors}>"), |own| cpp_type(own).to_owned());
                let bias =
                    operands.loads.get(2).and_then(|bias| bias.element).map(|own| format!(", {}", cpp_type(own)));
                format!(
                    "tile::Multiply<{factors}, {result}{}>(cube, {tiling}, {{{addresses}}});",
                    bias.unwrap_or_default()
                )
            }
            Work::Formula => unreachable!("a formula has a class"),
        }
    }

    /// The kernel's argument that points at a place's memory.
    fn address(&self, place: Place) -> String {
        match place {
            Place::Input(index) => format!("{}Addr", self.signature.inputs[index].stem),
            Place::Output(index) => format!("{}Addr", self.signature.outputs[index].stem),
            _ => "workspace".to_owned(),
        }
    }

    /// The left factor of a matrix product.
    pub(super) fn left_factor(&self, product: NodeId) -> Option<NodeId> {
        if let Op::Matmul(a, _) = self.facts.graph[product].op { Some(a) } else { None }
    }
}
