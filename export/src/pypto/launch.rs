//! The end of the wrapper: the outputs, the tiles, and the call of the kernel.

use std::collections::BTreeSet;

use cannbot_base::Chip;
use cannbot_base::text::join;
use serde_json::{Value, json};

use super::frame::{Port, Reading};
use super::python::{list, tuple};
use super::wrapper::Wrapper;

/// The float32 tiles that must fit the Unified Buffer together: the operands of an operation, twice over.
const LIVE_TILES: u64 = 8;

/// Powers of two that fit the chip's buffers with float32, each Cube buffer twice over.
pub(super) fn tiles(chip: &Chip) -> Value {
    const FLOAT_BYTES: u64 = 4;
    let most = |bytes: u64, copies: u64| 1u64 << (bytes / FLOAT_BYTES / copies).ilog2();
    let core = &chip.core;
    let side = 1u64 << (most(core.l0c_kib * 1024, 2).ilog2() / 2);
    json!({
        "elements": most(chip.usable_ub_bytes(), LIVE_TILES),
        "whole_row": most(chip.usable_ub_bytes(), LIVE_TILES / 2),
        "side": side,
        "l0_depth": most(core.l0a_kib.min(core.l0b_kib) * 1024, 2 * side),
        "l1_depth": most(core.l1_kib * 1024, 4 * side),
    })
}

impl Wrapper<'_> {
    /// The statements that give the kernel its `tile` and its `block`.
    fn tiling(&self) -> Vec<String> {
        let frame = self.frame;
        let all = Vec::from_iter(frame.nodes.iter().map(|&id| frame.extents(id)));
        let extents = list((0..frame.rank).map(|axis| {
            let sizes = all.iter().filter(|own| !own[axis].is_empty()).map(|own| self.extent(&own[axis]));
            match Vec::from_iter(BTreeSet::from_iter(sizes))[..] {
                _ if frame.looped == Some(axis) => "None".to_owned(),
                [] => "1".to_owned(),
                [only] => only.to_owned(),
                ref sizes => tuple(sizes),
            }
        }));
        let gathered = frame.readings.iter().filter(|&(_, &reading)| reading == Reading::Gather);
        let whole = BTreeSet::from_iter(gathered.flat_map(|(&id, _)| frame.worked(id)));
        let whole = if whole.is_empty() { String::new() } else { format!(", whole={}", tuple(whole)) };
        let block = frame.looped.map(|_| match frame.has_products(self.spec) {
            true => "block = CUBE_ROWS".to_owned(),
            false => format!("block = block_length(tile, {extents})"),
        });
        [format!("tile = vector_tile({extents}{whole})")].into_iter().chain(block).collect()
    }

    fn framed(&self, port: &Port) -> String {
        list(port.extents.iter().map(|sizes| self.extent(sizes)))
    }

    /// Makes the outputs and calls the kernel, which takes the loads, the stores and these scalars.
    pub(super) fn finish(mut self, scalars: &[(String, &str)], guards: BTreeSet<String>) -> Vec<String> {
        let (spec, frame, signature) = (self.spec, self.frame, self.signature);
        let mut outputs = Vec::new();
        for (output, &id) in spec.outputs.iter().zip(&spec.graph.outputs) {
            let (shape, dtype) = (self.shape(frame.shapes.of(id), false), signature.dtype(output.element));
            let stem = if output.overwrites.is_some() { format!("new_{}", output.name) } else { output.name.clone() };
            let made = format!("{}.new_empty({shape}, dtype={dtype})", signature.inputs[0]);
            outputs.push(self.body.assign(&stem, &made).code);
        }
        let mut arguments = Vec::new();
        for port in frame.loads.values() {
            let [own, seen] = [false, true].map(|is_widened| self.shape(&frame.shapes.inputs[port.tensor], is_widened));
            let expanded = if own == seen { String::new() } else { format!(".expand({seen})") };
            arguments.push(format!("arranged({}{expanded}, {})", signature.inputs[port.tensor], self.framed(port)));
        }
        for (_, port) in &frame.stores {
            port.extents.iter().for_each(|sizes| drop(self.product(sizes)));
            arguments.push(format!("{}.view({})", outputs[port.tensor], self.framed(port)));
        }
        let given = |(name, _): &(String, _)| {
            if signature.attrs.contains(name) { format!("float({name})") } else { name.clone() }
        };
        arguments.extend(scalars.iter().map(given));

        let setup = Vec::from_iter(guards.into_iter().chain(self.tiling()));
        let lines = &mut self.body.lines;
        lines.push(format!("if {}:", join(outputs.iter().map(|name| format!("{name}.numel()")), " or ")));
        lines.extend(setup.iter().map(|line| format!("    {line}")));
        lines.push("    kernel(".to_owned());
        lines.extend(arguments.iter().map(|argument| format!("        {argument},")));
        lines.push("    )".to_owned());
        let results = spec.outputs.iter().zip(outputs).map(|(output, name)| match output.overwrites {
            // A PyPTO graph cannot read and write one tensor.
            Some(input) => format!("{}.copy_({name})", signature.inputs[input]),
            None => name,
        });
        lines.push(format!("return {}", join(results, ", ")));
        self.body.lines
    }
}
