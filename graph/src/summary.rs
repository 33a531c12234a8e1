//! What an analysis and a run found, as plain data for JSON, the terminal and the report.

use std::collections::HashSet;

use cannbot_base::rules::gates::{GROUP_NOT_BUILT, UNMATCHED_PROFILE, UNSUPPORTED_NODE};
use cannbot_base::{DType, Finding, Shape, text};
use indexmap::IndexMap;
use serde::Serialize;

use crate::analysis::Analysis;
pub use crate::ir::Unsupported;
use crate::memory::ALIGNMENT;
pub use crate::memory::Buffer;
pub use crate::passes::Removed;
use crate::plan::{Group, Plan};
pub use crate::reference::Closeness;
use crate::run::{self, Ran};

/// All but `gears` is of the first gear.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub model: String,
    pub opset: i64,
    /// How many the file has.
    pub nodes: usize,
    pub removed: Removed,
    pub unsupported: Vec<Unsupported>,
    pub unanalysed: usize,
    #[serde(flatten)]
    pub totals: Totals,
    pub gears: Vec<Totals>,
    pub operators: Vec<OperatorRow>,
    pub groups: Vec<GroupRow>,
    pub buffers: Vec<Buffer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunRow>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}

#[derive(Debug, Clone, Serialize)]
pub struct Totals {
    pub sizes: IndexMap<String, u64>,
    pub launches: Change<usize>,
    /// The sum of the launches' bounds, which is modelled.
    pub bound_us: Change<f64>,
    pub memory: MemoryRow,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct MemoryRow {
    /// With no fusion and no reuse, and as planned.
    pub peak_bytes: Change<u64>,
    pub without_reuse_bytes: u64,
    pub live_bytes: u64,
    pub weight_bytes: u64,
    pub alignment: u64,
}

#[derive(Debug, Serialize)]
pub struct OperatorRow {
    pub name: String,
    pub op_types: String,
    pub uses: usize,
    pub cases: usize,
    pub saved_us: f64,
    /// `profile` or `modelled`.
    pub ranked_by: &'static str,
    /// Whether it stands in the written model.
    pub built: bool,
}

#[derive(Debug, Serialize)]
pub struct GroupRow {
    pub operator: Option<String>,
    pub nodes: Vec<String>,
    pub op_types: Vec<String>,
    pub patterns: Vec<&'static str>,
    /// The places of the groups whose results it reads.
    pub reads: Vec<usize>,
    pub shape: Option<Shape>,
    pub dtype: Option<DType>,
    pub int8: bool,
    pub bound_us: Change<f64>,
    pub saved_us: f64,
    pub measured_us: Option<f64>,
    pub replaced: bool,
    /// These three are of a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_error: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct RunRow {
    pub source: &'static str,
    pub duration_us: f64,
    pub outputs: IndexMap<String, Closeness>,
}

impl Totals {
    fn of(Plan { gear, graph, groups, memory, .. }: &Plan) -> Self {
        let total = |part: fn(&Group) -> f64| groups.iter().fold(0.0, |sum, group| sum + part(group));
        let within = groups
            .iter()
            .flat_map(|group| &group.nodes[..group.nodes.len() - 1])
            .flat_map(|&node| &graph.nodes[node].outputs);
        let fused_away: u64 = within.map(|&own| graph[own].stored_bytes().next_multiple_of(ALIGNMENT)).sum();
        let read: HashSet<_> = groups.iter().flat_map(|group| &group.fragment.inputs).collect();
        Self {
            sizes: gear.sizes.clone(),
            launches: Change { before: groups.iter().map(|group| group.nodes.len()).sum(), after: groups.len() },
            bound_us: Change { before: total(|group| group.unfused_us), after: total(|group| group.fused_us) },
            memory: MemoryRow {
                peak_bytes: Change { before: memory.bytes_without_reuse() + fused_away, after: memory.planned_bytes() },
                without_reuse_bytes: memory.bytes_without_reuse(),
                live_bytes: memory.live_bytes(),
                weight_bytes: read
                    .into_iter()
                    .map(|&own| &graph[own])
                    .filter(|own| own.constant.is_some())
                    .map(|own| own.stored_bytes())
                    .sum(),
                alignment: ALIGNMENT,
            },
        }
    }
}

impl Analysis<'_> {
    /// `built` are the places of the operators that stand in the written model.
    pub fn summary(&self, built: &[usize], ran: Option<&Ran>) -> Summary {
        let (plan, gears) = (&self.plans[0], Vec::from_iter(self.plans.iter().map(Totals::of)));
        let operator = |(at, own): (usize, &crate::Operator)| OperatorRow {
            name: own.spec.name().to_owned(),
            op_types: own.op_types.clone(),
            uses: own.uses,
            cases: own.spec.cases.len(),
            saved_us: own.saved_us,
            ranked_by: if own.is_measured { "profile" } else { "modelled" },
            built: built.contains(&at),
        };
        let run = |ran: &Ran| RunRow {
            source: "modelled",
            duration_us: ran.launched.iter().fold(0.0, |sum, own| sum + own.duration_us),
            outputs: self
                .model
                .output_names()
                .into_iter()
                .map(str::to_owned)
                .zip(ran.closeness.iter().copied())
                .collect(),
        };
        Summary {
            model: self.model.name.clone(),
            opset: self.model.opset,
            nodes: self.model.graph().node.len(),
            removed: plan.simplified.removed,
            unsupported: plan.lowered.unsupported.clone(),
            unanalysed: plan.lowered.unanalysed,
            totals: gears[0].clone(),
            gears,
            operators: self.operators.iter().enumerate().map(operator).collect(),
            groups: (0..plan.groups.len()).map(|at| self.group_row(at, built, ran)).collect(),
            buffers: plan.memory.buffers.clone(),
            run: ran.filter(|ran| !ran.outputs.is_empty()).map(run),
        }
    }

    fn group_row(&self, at: usize, built: &[usize], ran: Option<&Ran>) -> GroupRow {
        let Plan { graph, groups, memory, .. } = &self.plans[0];
        let (group, launched) = (&groups[at], ran.and_then(|ran| ran.launched.get(at)));
        let nodes = Vec::from_iter(group.sources(graph).into_iter().map(|place| &self.model.graph().node[place]));
        // The model's inputs have the first buffers, and no group writes those.
        let buffers = group.fragment.inputs.iter().filter_map(|input| memory.buffer_of.get(input));
        let reads = buffers.filter(|&&buffer| buffer >= graph.inputs.len()).map(|&buffer| memory.buffers[buffer].first);
        let result = &graph[group.fragment.outputs[0]];
        GroupRow {
            operator: group.operator.map(|own| self.operators[own].spec.name().to_owned()),
            nodes: nodes.iter().map(|node| node.label().to_owned()).collect(),
            op_types: nodes.iter().map(|node| node.op_type.clone()).collect(),
            patterns: group.patterns.iter().map(|pattern| pattern.name()).collect(),
            reads: Vec::from_iter(std::collections::BTreeSet::from_iter(reads)),
            shape: result.of_type.as_ref().ok().map(|own| own.shape.clone()),
            dtype: result.of_type.is_ok().then(|| result.stored_dtype()),
            int8: group.is_quantised(graph),
            bound_us: Change { before: group.unfused_us, after: group.fused_us },
            saved_us: group.saved_us(),
            measured_us: group.measured.map(|(us, _)| us),
            replaced: group.is_replaced_by(built),
            duration_us: launched.map(|own| own.duration_us),
            added_error: launched.map(|own| own.added.error),
            total_error: launched.map(|own| own.total.error),
        }
    }

    /// Of the analysis alone.
    pub fn findings(&self) -> Vec<Finding> {
        let Plan { lowered, graph, groups, .. } = &self.plans[0];
        let mut findings = Vec::new();
        if !lowered.unsupported.is_empty() {
            let guessed =
                groups.iter().filter(|own| !own.is_foreign && graph[own.fragment.outputs[0]].is_guessed).count();
            let after = [
                (lowered.unanalysed, "node(s) after them have no known shapes, and are not analysed"),
                (guessed, "group(s) are analysed as if a custom node kept its input's shape, and are not built"),
            ];
            let after =
                after.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
            let message =
                format!("{} node(s) are not supported, and stay in the model as they are", lowered.unsupported.len());
            let help = "`onnx.shape_inference` adds the shapes of their results, with which all the rest is analysed";
            let notes = run::listed(&lowered.unsupported).into_iter().chain(after).collect();
            findings.push(Finding { notes, ..Finding::new(&UNSUPPORTED_NODE, message, help) });
        }
        let fused = || groups.iter().filter(|group| group.nodes.len() > 1);
        let names = |groups: &[&Group]| {
            text::join(
                groups.iter().take(3).map(|own| format!("`{}`", graph[own.fragment.outputs[0]].name.escape_debug())),
                ", ",
            )
        };
        let stuck =
            Vec::from_iter(fused().filter(|own| !own.is_replaceable && !graph[own.fragment.outputs[0]].is_guessed));
        if !stuck.is_empty() {
            let (cause, help) = match &lowered.pinned[..] {
                [] if self.plans.len() == 1 => (
                    "they join over 16 tensors, or have over 64 shapes".to_owned(),
                    "the vendor's operators serve for them",
                ),
                [] => ("they differ between the gears, or have too many shapes".to_owned(), "give fewer gears"),
                pinned => (
                    format!(
                        "shapes depend on the elements of {}",
                        text::join(pinned.iter().map(|own| own.escape_debug()), ", ")
                    ),
                    "make those inputs constants",
                ),
            };
            let message =
                format!("{} group(s), such as {}, cannot be custom nodes: {cause}", stuck.len(), names(&stuck));
            findings.push(Finding::new(&GROUP_NOT_BUILT, message, help));
        }
        let unmatched =
            Vec::from_iter(fused().filter(|group| self.options.profile.is_some() && group.measured.is_none()));
        if !unmatched.is_empty() {
            let message = format!(
                "the profile lacks nodes of {} of the {} fused groups, such as {}",
                unmatched.len(),
                fused().count(),
                names(&unmatched)
            );
            findings.push(Finding::new(&UNMATCHED_PROFILE, message, "they are ranked by modelled time"));
        }
        findings
    }
}
