//! A model's summary for the terminal.

use cannbot_base::text;
use cannbot_graph::Gear;
use cannbot_graph::summary::{Summary, Totals};

use crate::output::{printable, style};

const MAX_OPERATORS: usize = 20;
const TYPES_LENGTH: usize = 56;

pub(super) fn assumption(gear: &Gear) -> Option<String> {
    let assumed = gear.assumed.iter().map(|name| format!("{}={}", name.escape_debug(), gear.sizes[name]));
    (!gear.assumed.is_empty()).then(|| format!("Taking --gear {}, since no size was given.", text::join(assumed, ",")))
}

pub(super) fn totals(Totals { launches, bound_us, memory, .. }: &Totals) -> String {
    let [before, after] = [memory.peak_bytes.before, memory.peak_bytes.after].map(text::byte_size);
    format!(
        "{} → {} launches; at least {:.1} → {:.1} µs (modelled); {before} → {after} of tensors",
        launches.before, launches.after, bound_us.before, bound_us.after
    )
}

/// `chosen` are places among the operators.
pub(super) fn analysis(summary: &Summary, chosen: &[usize]) -> String {
    let mut lines = vec![format!("{} nodes of opset {}{}", summary.nodes, summary.opset, summary.removed.remark())];
    for gear in summary.gears.iter().filter(|_| summary.gears.len() > 1) {
        let sizes = text::join(gear.sizes.iter().map(|(name, size)| format!("{name}={size}")), ",");
        lines.push(format!("{sizes}: {}", totals(gear)));
    }
    lines.push(match chosen.is_empty() {
        true => "No group of nodes is chosen for an operator of its own.".to_owned(),
        false => format!("{:<36} {:>6} {:>10}  {:<8}  nodes", "operator", "groups", "saves µs", "by"),
    });
    for own in chosen.iter().take(MAX_OPERATORS).map(|&at| &summary.operators[at]) {
        let types = String::from_iter(own.op_types.chars().take(TYPES_LENGTH))
            + if own.op_types.len() > TYPES_LENGTH { "…" } else { "" };
        lines.push(format!("{:<36} {:>6} {:>10.1}  {:<8}  {types}", own.name, own.uses, own.saved_us, own.ranked_by));
    }
    lines.extend(
        chosen.len().checked_sub(MAX_OPERATORS + 1).map(|more| format!("and {} more, which the report has", more + 1)),
    );
    text::join(lines.iter().map(|line| style::dim(format!("      {}", String::from_iter(printable(line))))), "\n")
}

pub(super) fn run(summary: &Summary) -> String {
    let Some(run) = &summary.run else { return "a kernel failed, and nothing was written".to_owned() };
    let cosine = run.outputs.values().map(|own| own.cosine).fold(1.0, f64::min);
    format!("{:.1} µs (modelled); a cosine of {cosine:.6} with the model's own result", run.duration_us)
}
