//! Gates. Each reads evidence that code gathered; none asks a model.

use cannbot_base::{Error, Phrase, Result, Verdict, phrase};
use cannbot_verify::run::Counts;
use schemars::JsonSchema;
use serde::Deserialize;

use super::engine::Judgement;
use super::job::Job;
use crate::operator::Author;
use crate::report;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gate {
    CanBuild,
    SpecFrozen,
    Builds,
    CasesPass,
    SourcesChanged,
    FastEnough,
    ReviewClean,
    ExportHolds,
}

impl Gate {
    pub(super) fn judge(self, job: &Job<'_>) -> Result<Judgement> {
        let judged = match self {
            Self::CanBuild => can_build(job)?,
            Self::SpecFrozen => spec_frozen(job),
            Self::Builds => Some(builds(job)?),
            Self::CasesPass => cases_pass(job),
            Self::SourcesChanged => Some(sources_changed(job)?),
            Self::FastEnough => fast_enough(job),
            Self::ReviewClean => review_clean(job),
            Self::ExportHolds => super::export::export_holds(job),
        };
        let (verdict, summary) =
            judged.unwrap_or_else(|| (Verdict::Fail, phrase!("there is nothing to judge", "没有可判定的结果")));
        Ok(Judgement { verdict, summary })
    }
}

type Judged = (Verdict, Phrase);

/// A fault of the environment stops the run: it is no kernel's to debug.
fn can_build(job: &Job<'_>) -> Result<Option<Judged>> {
    let Some(environment) = &job.state.environment else { return Ok(None) };
    let Some(compiler) = &environment.compiler else {
        return Err(cannbot_device::Compiler::find().err().unwrap_or_else(|| Error::environment("no C++ compiler")));
    };
    let (soc, name, version) =
        (&job.chip.name, compiler.path.file_name().unwrap_or_default().display(), &compiler.version);
    let simulator =
        phrase!("the simulator, as {soc}, with {name} {version}", "使用仿真器（{soc}），编译器 {name} {version}");
    let device = job.rig.as_ref().map(|rig| {
        let (place, cann) = (&rig.survey.place, rig.survey.cann_version());
        match &rig.idle_because {
            Some(reason) => phrase!("CANN {cann} only compiles, since {reason}", "CANN {cann} 仅用于编译：{reason}"),
            None => phrase!("then {place}, with CANN {cann}", "随后使用 {place}（CANN {cann}）"),
        }
    });
    Ok(Some((Verdict::Pass, joined(simulator, device))))
}

fn joined(first: Phrase, others: impl IntoIterator<Item = Phrase>) -> Phrase {
    others
        .into_iter()
        .fold(first, |all, next| Phrase::new(format!("{}; {}", all.en, next.en), format!("{}；{}", all.zh, next.zh)))
}

fn spec_frozen(job: &Job<'_>) -> Option<Judged> {
    let cases = job.state.frozen.as_ref()?.suite.cases().len();
    Some((Verdict::Pass, phrase!("the spec and {cases} cases are frozen", "规格与 {cases} 个用例已冻结")))
}

fn builds(job: &Job<'_>) -> Result<Judged> {
    let operator = job.operator()?;
    let (kernel, author) = match operator.is_adopted().then(|| operator.binding()).transpose()? {
        Some(binding) => {
            (binding.map_or(cannbot_adopt::BINDING.to_owned(), |own| own.kernel_names().join(", ")), Author::User)
        }
        None => (operator.kernel_file(), job.state.kernel_author),
    };
    Ok(match (Verdict::of(&job.state.evidence.build), author) {
        (Verdict::Fail, _) => {
            (Verdict::Fail, phrase!("{kernel} is refused, or does not build", "{kernel} 被拒绝或编译失败"))
        }
        (verdict, Author::Model) => {
            (verdict, phrase!("{kernel}, written by the model, builds", "模型编写的 {kernel} 编译通过"))
        }
        (verdict, Author::User) => (verdict, phrase!("{kernel} builds", "{kernel} 编译通过")),
        (verdict, _) => (verdict, phrase!("{kernel} is generated and builds", "已生成 {kernel} 并编译通过")),
    })
}

fn cases_pass(job: &Job<'_>) -> Option<Judged> {
    let evidence = &job.state.evidence;
    let verification = evidence.verification.as_ref()?;
    let Counts { passed, failed, skipped } = evidence.counts();
    let total = passed + failed + skipped;
    let summary = match skipped {
        0 => phrase!("{passed} of {total} cases pass", "{total} 个用例中 {passed} 个通过"),
        _ => phrase!(
            "{passed} of {total} cases pass; {skipped} could not be run",
            "{total} 个用例中 {passed} 个通过，{skipped} 个未能运行"
        ),
    };
    let verdict = verification.verdict().max(Verdict::of(&evidence.build));
    let others =
        evidence.agreement.as_ref().map(report::origin::summary).into_iter().chain(report::device::summary(evidence));
    Some((if evidence.passes() { verdict } else { Verdict::Fail }, joined(summary, others)))
}

fn sources_changed(job: &Job<'_>) -> Result<Judged> {
    Ok(if job.operator()?.sources_hash()? == job.state.evidence.sources {
        (Verdict::Fail, phrase!("nothing was mended; see docs/DEBUG.md", "未能修复，详见 docs/DEBUG.md"))
    } else {
        (Verdict::Pass, phrase!("the sources were changed, and go back to be verified", "源码已修改，返回重新验证"))
    })
}

fn fast_enough(job: &Job<'_>) -> Option<Judged> {
    let performance = job.state.evidence.performance.as_ref()?;
    let too_slow = performance.timings.iter().rfind(|timing| timing.is_too_slow());
    let summary = too_slow.or(performance.slowest()).map_or(
        phrase!("no requested shape launches a kernel", "需求中的 shape 均为空，无需计时"),
        |timing| {
            let (shape, cache, bottleneck) =
                (timing.shape.clone().unwrap_or_default(), timing.cache, &timing.bottleneck);
            let Phrase { en: source, zh: source_zh } = timing.source.phrase();
            let (time, share) = (timing.duration_us, timing.share_of_bound() * 100.0);
            phrase!(
                "{shape} takes {time:.2} µs ({source}, {cache}), {share:.0}% of the roofline; bottleneck {bottleneck}",
                "{shape} {source_zh}耗时 {time:.2} µs（{cache}），达到 roofline 的 {share:.0}%，瓶颈 {bottleneck}"
            )
        },
    );
    Some((Verdict::of(&performance.findings), summary))
}

fn review_clean(job: &Job<'_>) -> Option<Judged> {
    let evidence = &job.state.evidence;
    let review = evidence.review.as_ref()?;
    let score = review.score;
    Some((
        review.verdict().max(Verdict::of(&evidence.remarks)),
        phrase!("the review scores {score}/100", "审查得分 {score}/100"),
    ))
}
