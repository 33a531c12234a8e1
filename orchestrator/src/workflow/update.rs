//! Taking up an edited spec, or what a new version generates.

use std::path::Path;

use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Chip, Error, Phrase, Result, Source, Verdict, phrase, text};
use cannbot_export::Route;
use cannbot_spec::gradient::{self, Gradient};
use cannbot_spec::request::defaults_of;
use cannbot_spec::{Spec, SpecFile};
use serde_json::json;

use super::backward;
use super::revision::Revision;
use super::start::{Intent, Order, Sequel, prepare, resume};
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::{Author, Brief, OnConflict, Operator, State, diff};
use crate::settings::Settings;

pub(crate) struct Update<'a> {
    pub(crate) dir: &'a Path,
    /// In place of the folder's spec.yaml.
    pub(crate) spec: Option<Spec>,
    pub(crate) chip: Option<Chip>,
    pub(crate) on_conflict: OnConflict,
    /// Whether only to say what would change.
    pub(crate) is_dry: bool,
}

/// Also builds the gradient beside the operator, or updates the one that is there.
pub(crate) fn update_with_gradient(forward: Update<'_>, settings: &Settings, context: &Context) -> Result<Outcome> {
    let (operator, state) = Operator::open(forward.dir)?;
    let Gradient { spec, left_out } = gradient::derive(&operator.saved_spec(&state)?)?;
    let chip = Some(forward.chip.clone().map_or_else(|| Chip::named(&state.soc), Ok)?);
    let (dir, on_conflict, is_dry) = (operator.beside(spec.name()), forward.on_conflict, forward.is_dry);
    let earlier = Operator::open(&dir).ok().map(|(own, state)| own.saved_spec(&state)).transpose()?;
    let exists = earlier.is_some();
    Operator::check_vacant(&dir, exists)?;
    let spec = earlier.iter().try_fold(spec, with_settings_of)?;
    let outcome = update(forward, settings, context)?;
    let is_stopped = outcome.findings.iter().any(|finding| finding.rule == &MERGE_CONFLICT);
    if is_stopped || (is_dry && !exists) {
        return Ok(outcome);
    }
    backward::follow(outcome, &left_out, state.brief.language, context, || {
        if exists {
            return update(Update { dir: &dir, spec: Some(spec), chip, on_conflict, is_dry }, settings, context);
        }
        let out = dir.parent().unwrap_or(&dir).to_owned();
        let mut job = prepare(Order { chip, out, ..Order::of(Intent::Spec(Box::new(spec))) }, settings, context)?;
        job.state.brief.language = state.brief.language;
        job.run()
    })
}

/// A derived spec, with the limits and the cases that the user gave the one before it.
fn with_settings_of(derived: Spec, earlier: &Spec) -> Result<Spec> {
    if earlier.outputs.iter().any(|output| !output.name.starts_with("grad_")) {
        return Err(Error::input(format!("the operator {} that is there is no gradient", earlier.name())));
    }
    let SpecFile { tolerance, time_limit_us, cases, .. } = earlier.file.clone();
    let parse = |file: &SpecFile| Spec::parse(Source::new("spec.yaml", file.to_yaml()));
    let mut file = SpecFile { tolerance, time_limit_us, ..derived.file.clone() };
    for case in cases.into_iter().filter(|case| !derived.file.cases.contains(case)) {
        file.cases.push(case);
        if parse(&file).is_err() {
            file.cases.pop();
        }
    }
    if file == derived.file { Ok(derived) } else { parse(&file) }
}

pub(crate) fn update(update: Update<'_>, settings: &Settings, context: &Context) -> Result<Outcome> {
    let Update { dir, spec, chip, on_conflict, is_dry } = update;
    let (operator, state) = Operator::open_locked(dir)?;
    let spec = spec.map_or_else(|| operator.saved_spec(&state), Ok)?;
    let (name, language) = (operator.spec.name().to_owned(), state.brief.language);
    if spec.name() != name {
        return Err(Error::input(format!("{} holds {name}, and its spec now names {}", dir.display(), spec.name()))
            .with_help("restore the name, or build a new operator with `cannbot run --spec`"));
    }
    let chip = chip.map_or_else(|| Chip::named(&state.soc), Ok)?;
    let revision = Revision::of(&operator, &state, (&spec, &chip), on_conflict)?;
    let spec_diff = diff::unified("spec.yaml", operator.spec.source.text.as_bytes(), spec.source.text.as_bytes())?;
    let spec_diff = String::from_utf8_lossy(&spec_diff).into_owned();
    let changes = json!({
        "spec": spec_diff,
        "generated": revision.changed,
        "removed": revision.kept.outdated,
        "kept": Vec::from_iter(revision.kept.files.keys()),
    });
    let is_current = spec_diff.is_empty()
        && revision.changed.is_empty()
        && revision.kept.outdated.is_empty()
        && chip.name == state.soc;
    context.events.text(String::from_iter(crate::output::printable(&account(
        &operator, &state, &revision, &spec_diff, is_current,
    ))));

    let is_stopped = on_conflict == OnConflict::Stop && !revision.conflicts.is_empty();
    if is_stopped || is_dry {
        context.events.findings(dir, &revision.conflicts);
        let summary = phrase!("{name}: nothing was changed", "{name}：未作任何修改");
        let outcome = Outcome::new(Verdict::of(&revision.conflicts), revision.conflicts);
        return Ok(outcome
            .with("op", &name)
            .with("dir", dir.to_string_lossy())
            .with("changes", changes)
            .with_summary(summary.get(language)));
    } else if is_current {
        drop(operator);
        return Ok(resume(dir, Sequel::default(), settings, context)?.with("changes", changes));
    }

    let mut brief = state.brief.clone();
    if !spec_diff.is_empty() {
        let still_default = defaults_of(&spec);
        brief.defaults.retain(|aspect| still_default.contains(aspect));
        brief = Brief { spec_author: Author::User, request: None, ..brief };
    }
    let brief = revision.begin(&operator, brief)?;
    drop(operator);
    let order = Order {
        workflow: state.workflow,
        chip: Some(chip),
        out: dir.join(".."),
        force: true,
        ..Order::of(Intent::Agreed(Box::new(spec), Box::new(brief)))
    };
    let mut job = prepare(order, settings, context)?;
    job.draft.iter_mut().for_each(|draft| draft.dir = Some(dir.to_owned()));
    Ok(job.run()?.with("changes", changes))
}

/// What has changed, and what comes of it.
fn account(operator: &Operator, state: &State, revision: &Revision, spec_diff: &str, is_current: bool) -> String {
    let (then, now, kept) = (&state.version, env!("CARGO_PKG_VERSION"), &revision.kept);
    let list = |files: Vec<&String>| Some(text::join(files, ", ")).filter(|files| !files.is_empty());
    let exports = Route::ALL.into_iter().filter(|route| operator.dir().join(route.folder()).is_dir() && !is_current);
    let exports = Some(text::join(exports, ", ")).filter(|routes| !routes.is_empty());
    let notices: [Option<Phrase>; 7] = [
        is_current.then(|| phrase!("The spec and the generated files are up to date.", "规格与生成的文件均已是最新。")),
        (then != now)
            .then(|| phrase!("Made by cannbot {then}; this is {now}.", "由 cannbot {then} 生成；当前版本为 {now}。")),
        list(revision.changed.iter().collect()).map(|files| phrase!("Generated anew: {files}", "重新生成：{files}")),
        list(kept.outdated.iter().collect()).map(|files| phrase!("No longer needed: {files}", "不再需要：{files}")),
        list(kept.files.keys().collect()).map(|files| phrase!("With your edits: {files}", "保留你的改动：{files}")),
        exports.map(|routes| phrase!("To be exported again: {routes}", "需要重新导出：{routes}")),
        (!spec_diff.is_empty() && operator.beside(&format!("{}_grad", operator.spec.name())).is_dir())
            .then(|| phrase!("Its gradient follows only with --backward.", "加上 --backward 才会同时更新其反向算子。")),
    ];
    let notices = notices.into_iter().flatten().chain(revision.notices());
    let changed_lines = spec_diff.lines().skip_while(|line| !line.starts_with("--- ")).map(str::to_owned);
    text::join(changed_lines.chain(notices.map(|notice| notice.get(state.brief.language).to_owned())), "\n")
}
