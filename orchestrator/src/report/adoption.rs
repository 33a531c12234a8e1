//! How an adopted kernel does: as it came, as it is now, and beside the compiler's.

use cannbot_adopt::BINDING;
use cannbot_base::rules::gates::UNLISTED_SHAPES;
use cannbot_base::{Finding, Phrase, phrase, text};
use cannbot_verify::performance::Timing;
use cannbot_verify::run::Counts;
use serde_json::{Value, json};

use crate::operator::{Comparison, Operator, PATCH, Standing, State};

/// The results as it came, if anything has been changed since.
fn before<'a>(operator: &Operator, state: &'a State) -> Option<&'a Standing> {
    let is_changed = operator.dir().join(PATCH).exists() || state.has_models_work();
    state.brief.adoption.as_ref()?.arrival.as_ref().filter(|_| is_changed)
}

fn timing_like<'a>(standing: Option<&'a Standing>, timing: &Timing) -> Option<&'a Timing> {
    standing?.timings.iter().find(|own| own.case() == timing.case())
}

fn passed(standing: &Standing) -> String {
    let Counts { passed, failed, skipped } = standing.cases;
    format!("{passed}/{}", passed + failed + skipped)
}

/// For the terminal.
pub(crate) fn lines(operator: &Operator, state: &State) -> Vec<String> {
    let Some(Comparison { adopted, compiler, .. }) = &state.evidence.comparison else { return Vec::new() };
    let (before, mut lines) = (before(operator, state), Vec::<Phrase>::new());
    if let Some(before) = before {
        let (then, now) = (passed(before), passed(adopted));
        lines.push(phrase!("Cases passed: {then} before, {now} after.", "通过的用例：修改前 {then}，修改后 {now}。"));
    }
    for timing in &adopted.timings {
        let Timing { duration_us: now, bound_us, bottleneck, cores, .. } = timing;
        let then = timing_like(before, timing).map(|own| format!("{:.2} → ", own.duration_us)).unwrap_or_default();
        let Phrase { en: rival, zh: rival_zh } =
            timing_like(compiler.as_ref().ok(), timing).map_or_else(Phrase::default, |own| {
                let (time, cores) = (own.duration_us, own.cores);
                phrase!(
                    "; the compiler's kernel {time:.2} µs on {cores}",
                    "；编译器生成的 kernel 用 {cores} 个核，{time:.2} µs"
                )
            });
        let label = timing.label();
        lines.push(phrase!(
            "{label}: {then}{now:.2} µs on {cores} core(s), bottleneck {bottleneck}{rival} (modelled; bound {bound_us:.2})",
            "{label}：{cores} 个核，{then}{now:.2} µs，瓶颈 {bottleneck}{rival_zh}（模型耗时；下限 {bound_us:.2}）"
        ));
    }
    lines.push(match compiler {
        Ok(standing) => {
            let passed = passed(standing);
            phrase!(
                "The compiler's kernel passes {passed} of the spec's cases.",
                "编译器生成的 kernel 通过规格中 {passed} 个用例。"
            )
        }
        Err(cause) => {
            phrase!("The compiler has no kernel for this spec: {cause}.", "编译器无法为此规格生成 kernel：{cause}。")
        }
    });
    let (patch, adoption) = (operator.dir().join(PATCH), state.brief.adoption.as_ref());
    if let Some(root) = adoption.map(|own| own.original.root.display()).filter(|_| patch.exists()) {
        let patch = patch.display();
        lines.push(phrase!(
            "The changes are in {patch}, for `patch -p1` in {root}.",
            "修改内容见 {patch}，可在 {root} 中用 `patch -p1` 应用。"
        ));
    }
    lines.iter().map(|line| line.get(state.brief.language).to_owned()).collect()
}

/// The `adopted` of a result.
pub(crate) fn details(operator: &Operator, state: &State) -> Option<Value> {
    let (adoption, comparison) = (state.brief.adoption.as_ref()?, state.evidence.comparison.as_ref());
    let (patch, compiler) = (operator.dir().join(PATCH), comparison.and_then(|own| own.compiler.as_ref().ok()));
    Some(json!({
        "from": adoption.original.root.to_string_lossy(),
        "binding": operator.dir().join(BINDING).to_string_lossy(),
        "patch": patch.exists().then(|| patch.to_string_lossy()),
        "before": adoption.arrival,
        "after": comparison.map(|own| &own.adopted),
        "compiler": compiler,
    }))
}

/// For the documents.
pub(super) fn fields(operator: &Operator, state: &State) -> Option<Value> {
    let adoption = state.brief.adoption.as_ref()?;
    let comparison = state.evidence.comparison.as_ref();
    let (before, compiler) = (before(operator, state), comparison.and_then(|own| own.compiler.as_ref().ok()));
    let time = |timing: Option<&Timing>| timing.map(|own| format!("{:.2}", own.duration_us));
    let row = |timing: &Timing| {
        json!({
            "case": timing.label(),
            "before": time(timing_like(before, timing)),
            "now": time(Some(timing)),
            "cores": timing.cores,
            "bottleneck": timing.bottleneck,
            "compiler": time(timing_like(compiler, timing)),
            "bound": format!("{:.2}", timing.bound_us),
        })
    };
    let tried = comparison.iter().flat_map(|own| &own.elsewhere);
    let patch = operator.read(PATCH).ok();
    Some(json!({
        "files": adoption.original.files,
        "compared": comparison.is_some(),
        "before": before.map(passed),
        "now": comparison.map(|own| passed(&own.adopted)),
        "compiler": compiler.map(passed),
        "no_compiler": comparison.and_then(|own| own.compiler.as_ref().err()),
        "timings": Vec::from_iter(comparison.iter().flat_map(|own| &own.adopted.timings).map(row)),
        "elsewhere": Vec::from_iter(tried.map(|(case, right)| json!({"shape": case.shapes_text(), "right": right}))),
        "patch": patch.as_ref().map(|patch| &*patch.text),
    }))
}

pub(crate) fn finding(comparison: &Comparison) -> Option<Finding> {
    let wrong =
        Vec::from_iter(comparison.elsewhere.iter().filter(|(_, right)| !right).map(|(case, _)| case.shapes_text()));
    let message = format!("the kernel fails at shapes that the spec does not list: {}", text::join(&wrong, "; "));
    let help = "if it is meant for them, list them in spec.yaml and `cannbot update`; if not, say so with `supports` in binding.yaml";
    (!wrong.is_empty()).then(|| Finding::new(&UNLISTED_SHAPES, message, help))
}
