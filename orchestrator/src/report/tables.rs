//! The rows of the documents' tables, already worded and rounded.

use cannbot_base::{Chip, Language, Verdict, phrase, text};
use cannbot_compiler::Variant;
use cannbot_spec::Spec;
use cannbot_verify::diagnose;
use cannbot_verify::review::{CategoryScore, Status as CheckStatus};
use cannbot_verify::run::{CaseResult, Status};
use cannbot_verify::suite::{Case, Purpose};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::charts;
use crate::operator::{Author, State};
use crate::workflow::Workflow;

const EXAMPLE_SHAPES: usize = 6;
const EXAMPLE_CASES: usize = 3;
const LISTED_FAILURES: usize = 20;

pub(super) struct Tables<'a> {
    pub(super) spec: &'a Spec,
    pub(super) state: &'a State,
    pub(super) chip: &'a Chip,
    pub(super) language: Language,
}

impl Tables<'_> {
    fn all_results(&self) -> impl Iterator<Item = &CaseResult> {
        self.state.evidence.verification.iter().flat_map(|verification| &verification.results)
    }

    pub(super) fn tensors(&self) -> Vec<Value> {
        let row = |name: &str, kind: cannbot_base::Phrase, text: String| json!({"name": name, "kind": kind.get(self.language), "type": text});
        (self.spec.inputs.iter().map(|own| row(&own.name, phrase!("input", "输入"), own.type_text())))
            .chain(self.spec.outputs.iter().map(|own| row(&own.name, phrase!("output", "输出"), own.type_text())))
            .chain(
                self.spec
                    .attrs()
                    .iter()
                    .map(|(name, value)| row(name, phrase!("attribute", "属性"), format!("float = {value:?}"))),
            )
            .collect()
    }

    /// The compiler's plan, for as long as the kernel is the compiler's.
    pub(super) fn plan(&self) -> Option<Value> {
        let plan = self.state.plan.as_ref().filter(|_| self.state.kernel_author != Author::Model)?;
        let call =
            |(name, times): &(String, usize)| if *times == 1 { name.clone() } else { format!("{name} ×{times}") };
        let steps = plan
            .steps
            .iter()
            .map(|step| json!({"statement": step.statement, "calls": text::join(step.calls.iter().map(call), ", ")}));
        let stages = plan.stages.iter().zip(1..).map(|(stage, number)| {
            json!({
                "number": number,
                "wave": stage.wave,
                "schedule": stage.schedule,
                "reads": stage.reads.join(", "),
                "writes": stage.writes.join(", "),
                "tiles": stage.tiles,
            })
        });
        Some(json!({
            "schedule": plan.schedule,
            "stages": stages.collect::<Vec<_>>(),
            "has_cube": plan.stages.iter().any(|stage| stage.schedule == "cube"),
            "is_cube_only": !plan.stages.is_empty() && plan.stages.iter().all(|stage| stage.schedule == "cube"),
            "has_waves": plan.stages.iter().any(|stage| stage.wave > 1),
            "steps": steps.collect::<Vec<_>>(),
            "variants": plan.variants.iter().map(|variant| self.variant(variant)).collect::<Vec<_>>(),
            "notes": plan.notes.iter().map(|note| note.get(self.language)).collect::<Vec<_>>(),
        }))
    }

    fn variant(&self, variant: &Variant) -> Value {
        let bytes: u64 = variant.buffers.iter().map(|buffer| buffer.bytes * buffer.copies).sum();
        json!({
            "dtype": variant.dtype,
            "computes_in": variant.computes_in,
            "max_tile_length": variant.max_tile_length,
            "buffers": variant.buffers,
            "total": text::byte_size(bytes),
            "share": format!("{:.0}%", bytes as f64 * 100.0 / self.chip.usable_ub_bytes() as f64),
        })
    }

    pub(super) fn tilings(&self) -> Vec<Value> {
        let or_dash = |length: Option<u64>| length.map_or("-".to_owned(), |length| length.to_string());
        let rows = self.state.evidence.tilings.iter().map(|(case, tiling)| {
            json!({
                "dtype": case.dtypes(),
                "shape": case.shape().to_string(),
                "branch": tiling.branch,
                "cores": tiling.cores,
                "core_length": or_dash(tiling.core_length),
                "tile_length": or_dash(tiling.tile_length),
                "tiles": or_dash(tiling.tile_length.map(|_| tiling.tiles())),
            })
        });
        rows.collect()
    }

    /// A row for each stage of each requested case.
    pub(super) fn stage_tilings(&self) -> Vec<Value> {
        let rows = self.state.evidence.tilings.iter().flat_map(|(case, tiling)| {
            tiling.stages.iter().zip(1..).map(move |(stage, number)| {
                let prefix = format!("{number}.");
                json!({
                    "dtype": case.dtypes(),
                    "shape": case.shape().to_string(),
                    "number": number,
                    "schedule": stage.schedule,
                    "branches": text::join(tiling.reached().iter().filter_map(|name| name.strip_prefix(&prefix)), ", "),
                    "cores": stage.cores,
                    "space": format!("{} × {}", stage.rows, stage.columns),
                    "tile": format!("{} × {}", stage.tile_rows, stage.tile_columns),
                })
            })
        });
        rows.collect()
    }

    fn status(&self, verdict: Option<Verdict>) -> String {
        verdict.map_or("-".to_owned(), |verdict| verdict.to_string())
    }

    /// Each stage with its latest result.
    pub(super) fn stages(&self, workflow: &Workflow) -> Vec<Value> {
        let rows = workflow.stages.iter().map(|stage| {
            let last = self.state.progress.history.iter().rfind(|record| record.stage == stage.id);
            json!({
                "title": stage.title.get(self.language),
                "role": stage.role,
                "verdict": last.and_then(|record| record.verdict).map(|verdict| verdict.to_string()),
                "status": self.status(last.and_then(|record| record.verdict)),
                "summary": last.map_or(self.language.pick("to do", "待执行"), |record| record.summary.get(self.language)),
            })
        });
        rows.collect()
    }

    pub(super) fn history(&self) -> Vec<Value> {
        let rows = self.state.progress.history.iter().map(|record| {
            json!({
                "title": record.title.get(self.language),
                "status": self.status(record.verdict),
                "summary": record.summary.get(self.language),
                "seconds": format!("{:.2}", record.seconds),
            })
        });
        rows.collect()
    }

    pub(super) fn environment(&self) -> Vec<Value> {
        let items = self.state.environment.iter().flat_map(|environment| environment.items());
        let absent = self.language.pick("not found", "未找到");
        items
            .map(|item| json!({"name": item.name.get(self.language), "found": item.found.as_deref().unwrap_or(absent)}))
            .collect()
    }

    /// The cases by why they are there.
    pub(super) fn purposes(&self) -> Vec<Value> {
        let mut suite = self.state.frozen.as_ref().map(|frozen| frozen.suite.clone()).unwrap_or_default();
        suite.extend(self.all_results().map(|result| result.case.clone()));
        let mut groups: IndexMap<Purpose, Vec<&Case>> = IndexMap::new();
        suite.cases().iter().for_each(|case| groups.entry(case.purpose).or_default().push(case));
        let rows = groups.into_iter().map(|(purpose, cases)| {
            let shapes: IndexSet<_> = cases.iter().map(|case| case.shape()).collect();
            let values: IndexSet<_> =
                cases.iter().map(|case| case.values.name().get(self.language).to_owned()).collect();
            let more = if shapes.len() > EXAMPLE_SHAPES { " …" } else { "" };
            json!({
                "purpose": purpose.name().get(self.language),
                "count": cases.len(),
                "shapes": text::join(shapes.iter().take(EXAMPLE_SHAPES), " ") + more,
                "values": text::join(values, self.language.pick(", ", "、")),
            })
        });
        rows.collect()
    }

    pub(super) fn results(&self) -> Vec<Value> {
        let rows = self.spec.types().into_iter().filter_map(|types| {
            let results: Vec<&CaseResult> = self.all_results().filter(|result| result.case.types() == types).collect();
            let worst =
                |error: fn(&CaseResult) -> f64| match results.iter().map(|result| error(result)).fold(0.0, f64::max) {
                    _ if results.iter().all(|result| result.status == Status::Skipped) => "-".to_owned(),
                    0.0 => "0".to_owned(),
                    worst => format!("{worst:.2e}"),
                };
            Some(json!({
                "dtype": results.first()?.case.dtypes(),
                "largest": results.iter().map(|result| result.case.shape().elements()).max()?,
                "total": results.len(),
                "passed": results.iter().filter(|result| result.status == Status::Passed).count(),
                "mean": worst(|result| result.errors.mean),
                "max": worst(|result| result.errors.max),
            }))
        });
        rows.collect()
    }

    pub(super) fn coverage(&self) -> Option<Value> {
        let coverage = self.state.evidence.verification.as_ref()?.coverage.as_ref()?;
        let reached = coverage.branches.iter().filter_map(|branch| {
            let (smallest, dtypes) = (branch.smallest.as_ref()?.to_string(), text::join(&branch.dtypes, ", "));
            Some(json!({"name": branch.name, "cases": branch.cases, "dtypes": dtypes, "smallest": smallest}))
        });
        let reached: Vec<Value> = reached.collect();
        Some(json!({
            "pairs": coverage.pairs,
            "pairs_met": coverage.pairs_met,
            "branch_count": coverage.branches.len(),
            "reached_count": reached.len(),
            "reached": reached,
            "unreached": text::join(coverage.unreached(), ", "),
        }))
    }

    /// The passes that rest on the bounds of float32.
    pub(super) fn bounded(&self) -> Option<Value> {
        let (cases, elements) = self.state.evidence.verification.as_ref()?.bounded();
        let own = self.all_results().filter(|result| result.status == Status::Passed && result.bounded.is_some());
        let examples = text::join(own.take(EXAMPLE_CASES).map(|result| &result.case), "; ");
        (cases > 0).then(|| json!({"cases": cases, "elements": elements, "examples": examples}))
    }

    pub(super) fn failures(&self) -> Option<Value> {
        let evidence = &self.state.evidence;
        let verification = evidence.on_card().or(evidence.verification.as_ref())?;
        let telling = diagnose::telling(verification).into_iter().map(|(case, diagnosis)| {
            json!({
                "case": case.to_string(),
                "breach": diagnosis.breach.get(self.language),
                "cause": diagnosis.cause.describe().get(self.language),
                "wrong": diagnosis.wrong,
                "total": diagnosis.total,
                "tiling": diagnosis.tiling.as_ref().filter(|tiling| tiling.tiles() > 0),
                "stages": diagnosis.tiling.as_ref().map(|tiling| &tiling.stages),
                "reached": diagnosis.tiling.as_ref().map(|tiling| text::join(tiling.reached(), ", ")),
                "samples": diagnosis.samples.iter().map(|own| own.describe(&diagnosis.output).get(self.language).to_owned()).collect::<Vec<_>>(),
            })
        });
        let listed = verification.failures().take(LISTED_FAILURES).map(|failure| {
            let fault = failure.findings.iter().find(|finding| finding.is_error()).map(|finding| finding.rule.id);
            let breach = failure.diagnosis.as_ref().map(|diagnosis| diagnosis.breach.get(self.language));
            json!({"case": failure.case.to_string(), "reason": fault.or(breach)})
        });
        let unlisted = verification.counts().failed.saturating_sub(LISTED_FAILURES);
        Some(
            json!({"telling": telling.collect::<Vec<_>>(), "listed": listed.collect::<Vec<_>>(), "unlisted": unlisted}),
        )
    }

    pub(super) fn timings(&self) -> Vec<Value> {
        let performance = self.state.evidence.performance.as_ref();
        performance.map(|own| super::timings::rows(&own.timings, self.language)).unwrap_or_default()
    }

    /// What the page shows beside the timings.
    pub(super) fn performance(&self) -> Option<Value> {
        let performance = self.state.evidence.performance.as_ref()?;
        let slowest = performance.slowest()?;
        Some(json!({
            "cache": slowest.cache,
            "remedy": slowest.remedy().get(self.language),
            "sweep": super::timings::rows(&performance.sweep, self.language),
            "roofline": charts::roofline(performance, self.chip),
            "chart": charts::sweep(performance),
            "timeline": performance.excerpt.as_ref().and_then(charts::timeline),
        }))
    }

    pub(super) fn review(&self) -> Option<Value> {
        let review = self.state.evidence.review.as_ref()?;
        let category = |score: &CategoryScore| {
            let checks = review.checks_in(score.category).filter(|check| check.status != CheckStatus::NotApplicable).map(|check| {
                let passed = check.status == CheckStatus::Passed;
                json!({"title": check.title.get(self.language), "passed": passed, "evidence": check.evidence.get(self.language)})
            });
            let name = score.category.name(self.language);
            json!({"name": name, "score": score.score, "passed": score.passed, "failed": score.failed, "checks": checks.collect::<Vec<_>>()})
        };
        Some(json!({"score": review.score, "categories": review.categories.iter().map(category).collect::<Vec<_>>()}))
    }

    pub(super) fn usage(&self) -> Vec<Value> {
        let rows = self.state.budget.by_role().into_iter().map(|(role, spent)| {
            let mark = if spent.usage.estimated { "~" } else { "" };
            json!({
                "role": role,
                "turns": spent.turns,
                "input": format!("{mark}{}", spent.usage.input_tokens),
                "output": format!("{mark}{}", spent.usage.output_tokens),
                "seconds": format!("{:.1}", spent.millis as f64 / 1e3),
            })
        });
        rows.collect()
    }
}
