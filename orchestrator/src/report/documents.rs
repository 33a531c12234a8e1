//! An operator's documents. Every statement in them comes from its plan and its evidence.

use cannbot_base::{Chip, Finding, Language, Result, Verdict, phrase, text};
use cannbot_compiler::Templates;
use cannbot_verify::performance::Source;
use serde_json::{Value, json};

use super::tables::Tables;
use super::understanding::{Understanding, precision_rules, reference_author};
use crate::operator::{Author, Operator, State};
use crate::team::developer::discussion;
use crate::workflow::Workflow;

pub(crate) struct Documents<'a> {
    pub(crate) operator: &'a Operator,
    pub(crate) state: &'a State,
    pub(crate) chip: &'a Chip,
    pub(crate) templates: &'a Templates,
    pub(crate) workflow: &'a Workflow,
}

impl Documents<'_> {
    pub(crate) fn write_design(&self) -> Result<()> {
        self.write(&["docs/DESIGN.md", "docs/PLAN.md"], &self.fields(None, &[]))
    }

    pub(crate) fn write_debug(&self) -> Result<()> {
        self.write(&["docs/DEBUG.md"], &self.fields(None, &self.state.evidence.faults(self.operator)))
    }

    pub(crate) fn write_all(&self, verdict: Verdict, findings: &[Finding]) -> Result<()> {
        let fields = self.fields(Some(verdict), findings);
        self.write(&["README.md", "docs/DESIGN.md", "docs/PLAN.md", "docs/REVIEW.md", "docs/WALKTHROUGH.md"], &fields)?;
        if !self.state.evidence.passes() {
            self.write_debug()?;
        }
        if self.operator.is_adopted() {
            self.write(&["docs/ADOPTION.md"], &fields)?;
        }
        self.operator.write("docs/report.html", &self.templates.render_html("docs/report.html", &fields)?)
    }

    pub(crate) fn archive_performance(&self) -> Result<()> {
        let Self { operator, state, chip, templates, .. } = *self;
        let Some(performance) = &state.evidence.performance else { return Ok(()) };
        let compiler = state.environment.as_ref().and_then(|environment| environment.compiler.as_ref());
        super::timings::archive(operator, performance, chip, (templates, state), compiler).map(drop)
    }

    fn template(&self, file: &str) -> String {
        format!("docs/{}/{}", self.state.brief.language.code(), file.trim_start_matches("docs/"))
    }

    fn write(&self, files: &[&str], fields: &Value) -> Result<()> {
        files
            .iter()
            .try_for_each(|file| self.operator.write(file, &self.templates.render(&self.template(file), fields)?))
    }

    fn fields(&self, verdict: Option<Verdict>, findings: &[Finding]) -> Value {
        let Self { operator, state, .. } = *self;
        let (spec, brief, language) = (&operator.spec, &state.brief, state.brief.language);
        let tables = Tables { spec, state, chip: self.chip, language };
        let names =
            |tensors: &[cannbot_spec::TensorDecl]| tensors.iter().map(|own| own.name.clone()).collect::<Vec<_>>();
        let mut fields = json!({
            "name": spec.name(),
            "language": language.code(),
            "zh": language == Language::Chinese,
            "description": spec.file.description(language),
            "request": brief.request,
            "understood": Understanding::new(spec, brief).rows,
            "formula": text::join(spec.formula(), "\n"),
            "reference": spec.reference(),
            "reference_author": reference_author(brief).get(language),
            "approach": brief.approach,
            "authors": self.authors().get(language),
            "inputs": names(&spec.inputs),
            "outputs": names(&spec.outputs),
            "attrs": spec.attrs().iter().map(|(name, value)| format!("{name}={value:?}")).collect::<Vec<_>>(),
            "dtypes": spec.dtypes,
            "exec_dtype": spec.dtypes.iter().all(|&dtype| dtype == cannbot_base::DType::BFloat16),
            "precision": precision_rules(spec, language),
            "stated_tolerance": spec.file.tolerance.is_some(),
            "time_limit_us": spec.file.time_limit_us,
            "chip": self.chip,
            "usable_ub_kib": self.chip.usable_ub_bytes() / 1024,
            "verdict": verdict.map(|verdict| verdict.to_string()),
            "counts": state.evidence.counts(),
            "verified": state.evidence.verification.is_some(),
            "seed": state.evidence.verification.as_ref().map(|verification| verification.seed.to_string()),
            "sources": state.evidence.sources.get(..12),
            "frozen": state.frozen.as_ref().and_then(|frozen| frozen.digest.get(..12)),
            "findings": findings.iter().map(finding_fields).collect::<Vec<_>>(),
            "setbacks": state.setbacks.iter().map(|setback| setback.get(language)).collect::<Vec<_>>(),
            "discussion": discussion(operator),
        });
        let is_measured = state
            .evidence
            .performance
            .iter()
            .flat_map(|own| &own.timings)
            .any(|timing| timing.source == Source::Measured);
        let tables = json!({
            "measured": is_measured,
            "device": super::device::statement(&state.evidence, is_measured).map(|own| own.get(language).to_owned()),
            "export": state.evidence.export.as_ref().map(|own| own.statement(operator).get(language).to_owned()),
            "tensors": tables.tensors(),
            "plan": tables.plan(),
            "tilings": tables.tilings(),
            "stage_tilings": tables.stage_tilings(),
            "stages": tables.stages(self.workflow),
            "history": tables.history(),
            "environment": tables.environment(),
            "purposes": tables.purposes(),
            "results": tables.results(),
            "origin": state.evidence.agreement.as_ref().map(super::origin::table),
            "adopted": super::adoption::fields(operator, state),
            "coverage": tables.coverage(),
            "bounded": tables.bounded(),
            "failures": tables.failures(),
            "timings": tables.timings(),
            "performance": tables.performance(),
            "tuned": super::timings::tuned_rows(&state.tuned),
            "review": tables.review(),
            "usage": tables.usage(),
        });
        for (name, table) in tables.as_object().into_iter().flatten() {
            fields[name] = table.clone();
        }
        fields
    }

    fn authors(&self) -> cannbot_base::Phrase {
        let spec = match self.state.brief.spec_author {
            _ if self.state.frozen.as_ref().is_some_and(|frozen| frozen.origin.is_some()) => {
                phrase!("The spec was imported from PyTorch", "规格由 PyTorch 导入")
            }
            Author::Compiler => phrase!("The request reader wrote the spec", "规格由需求解析器生成"),
            Author::User => phrase!("The user wrote the spec", "规格由用户编写"),
            Author::Model => phrase!("A model wrote the spec", "规格由模型编写"),
        };
        let kernel = match (self.state.kernel_author, &self.state.plan) {
            (Author::Model, _) if self.operator.is_adopted() => {
                phrase!("a model worked on the adopted kernel or its binding", "模型修改过接管的 kernel 或其绑定")
            }
            (Author::Model, Some(_)) => {
                phrase!("a model changed the compiler's kernel", "模型修改了编译器生成的 kernel")
            }
            (Author::Model, None) => phrase!("a model wrote the kernel", "kernel 由模型编写"),
            (Author::User, Some(_)) => {
                phrase!("the compiler's kernel was edited by hand", "编译器生成的 kernel 经过手工修改")
            }
            (Author::User, None) => phrase!("the kernel was written by hand", "kernel 为手工编写"),
            _ => phrase!("the compiler generated the kernel", "kernel 由编译器生成"),
        };
        cannbot_base::Phrase::new(format!("{}, and {}.", spec.en, kernel.en), format!("{}，{}。", spec.zh, kernel.zh))
    }
}

fn finding_fields(finding: &Finding) -> Value {
    json!({
        "rule": finding.rule,
        "severity": finding.severity,
        "place": finding.location.as_ref().map(|location| format!("{}:{}", location.file, location.line)),
        "message": finding.message,
        "help": finding.help,
    })
}
