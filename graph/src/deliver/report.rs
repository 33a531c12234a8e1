//! The HTML report: the graph with its groups and their times, and the memory plan.

use cannbot_base::{Finding, Result, Verdict, text};
use cannbot_compiler::Templates;
use serde_json::{Value, json};

use crate::summary::{GroupRow, Summary, Totals};

/// A browser has no use for more.
const MAX_GROUPS: usize = 1000;
const ROW_HEIGHT: usize = 34;
/// Where the boxes start; the edges that skip a group run to their left.
const LEFT: usize = 90;
const BAR_WIDTH: f64 = 170.0;
const PLAN_SIZE: (f64, f64) = (900.0, 280.0);
const LABEL_LENGTH: usize = 60;

pub fn report(summary: &Summary, soc: &str, findings: &[Finding], templates: &Templates) -> Result<String> {
    let groups = &summary.groups[..summary.groups.len().min(MAX_GROUPS)];
    let longest = groups
        .iter()
        .map(|own| own.bound_us.before.max(own.duration_us.unwrap_or(0.0)))
        .fold(f64::MIN_POSITIVE, f64::max);
    let operator = |own: &crate::summary::OperatorRow| {
        json!({"name": own.name, "op_types": own.op_types, "uses": own.uses, "cases": own.cases, "built": own.built,
               "saved": format!("{:.1}", own.saved_us), "ranked_by": own.ranked_by})
    };
    let run = summary.run.as_ref().map(|run| {
        let outputs = run.outputs.iter().map(
            |(name, own)| json!({"name": name, "cosine": format!("{:.6}", own.cosine), "error": error(own.error)}),
        );
        json!({"duration": format!("{:.1}", run.duration_us), "outputs": Vec::from_iter(outputs)})
    });
    let finding = |own: &Finding| json!({"severity": own.severity, "rule": own.rule, "message": own.message, "notes": own.notes, "help": own.help});
    let fields = json!({
        "name": summary.model,
        "opset": summary.opset,
        "nodes": summary.nodes,
        "removed": summary.removed.remark(),
        "soc": soc,
        "verdict": Verdict::of(findings).to_string(),
        "findings": Vec::from_iter(findings.iter().map(finding)),
        "gears": Vec::from_iter(summary.gears.iter().map(gear)),
        "operators": Vec::from_iter(summary.operators.iter().take(MAX_GROUPS).map(operator)),
        "run": run,
        "is_profiled": groups.iter().any(|own| own.measured_us.is_some()),
        "groups": Vec::from_iter(groups.iter().enumerate().map(|(at, own)| group(at, own, longest))),
        "unshown": summary.groups.len() - groups.len(),
        "height": groups.len() * ROW_HEIGHT,
        "buffers": buffers(summary, groups.len()),
        "planned": text::byte_size(summary.totals.memory.peak_bytes.after),
        "alignment": summary.totals.memory.alignment,
    });
    templates.render_html("graph/report.html", &fields)
}

fn error(error: f64) -> String {
    format!("{error:.1e}")
}

fn gear(Totals { sizes, launches, bound_us, memory }: &Totals) -> Value {
    let [before, after, live, weights] =
        [memory.peak_bytes.before, memory.peak_bytes.after, memory.live_bytes, memory.weight_bytes]
            .map(text::byte_size);
    json!({
        "sizes": text::join(sizes.iter().map(|(name, size)| format!("{name}={size}")), ", "),
        "launches": format!("{} → {}", launches.before, launches.after),
        "bound": format!("{:.1} → {:.1}", bound_us.before, bound_us.after),
        "memory": format!("{before} → {after}"),
        "live": live,
        "weights": weights,
    })
}

fn group(at: usize, group: &GroupRow, longest_us: f64) -> Value {
    let middle = |row: usize| row * ROW_HEIGHT + ROW_HEIGHT / 2;
    let edge = |&from: &usize| match at - from {
        1 => format!("M{} {}v8", LEFT + 20, at * ROW_HEIGHT - 4),
        rows => format!(
            "M{LEFT} {}C{out} {0} {out} {end} {LEFT} {end}",
            middle(from),
            out = LEFT as i64 - (10 + 9 * rows as i64).min(115),
            end = middle(at)
        ),
    };
    let (op_types, width) =
        (text::join(&group.op_types, " · "), |us: f64| format!("{:.1}", us / longest_us * BAR_WIDTH));
    let us = |us: Option<f64>| us.map(|us| format!("{us:.1}"));
    json!({
        "number": at + 1,
        "top": at * ROW_HEIGHT,
        "class": match () {
            () if group.operator.is_none() => "foreign",
            () if group.replaced => "built",
            () if group.nodes.len() > 1 => "fused",
            () => "single",
        },
        "label": if op_types.chars().count() > LABEL_LENGTH { String::from_iter(op_types.chars().take(LABEL_LENGTH)) + "…" } else { op_types },
        "nodes": text::join(&group.nodes, ", "),
        "operator": group.operator,
        "patterns": text::join(&group.patterns, ", "),
        "shape": group.shape.as_ref().map(ToString::to_string),
        "dtype": group.dtype.map(|dtype| if group.int8 { format!("int8 → {dtype}") } else { dtype.to_string() }),
        "edges": Vec::from_iter(group.reads.iter().map(edge)),
        "before": us(Some(group.bound_us.before)),
        "after": us(Some(group.bound_us.after)),
        "measured": us(group.measured_us),
        "duration": us(group.duration_us),
        "bars": {"before": width(group.bound_us.before), "after": width(group.bound_us.after), "run": group.duration_us.map(width)},
        "added": group.added_error.map(error),
        "total": group.total_error.map(error),
    })
}

/// Time goes to the right, and addresses upwards.
fn buffers(summary: &Summary, steps: usize) -> Vec<Value> {
    let (step, byte) =
        (PLAN_SIZE.0 / steps.max(1) as f64, PLAN_SIZE.1 / summary.totals.memory.peak_bytes.after.max(1) as f64);
    let shown = summary.buffers.iter().filter(|buffer| buffer.first < steps.max(1)).take(2 * MAX_GROUPS);
    let rectangle = |buffer: &crate::summary::Buffer| {
        let [x, width] = [buffer.first, buffer.last.min(steps.saturating_sub(1)) + 1 - buffer.first]
            .map(|steps| steps as f64 * step);
        let [top, height] = [buffer.offset + buffer.bytes, buffer.bytes].map(|bytes| bytes as f64 * byte);
        let [x, y, width, height] = [x, PLAN_SIZE.1 - top, width, height].map(|own| format!("{own:.1}"));
        let title = format!("{}: {} at {}", buffer.tensor, text::byte_size(buffer.bytes), buffer.offset);
        json!({"x": x, "y": y, "width": width, "height": height, "title": title})
    };
    shown.map(rectangle).collect()
}
