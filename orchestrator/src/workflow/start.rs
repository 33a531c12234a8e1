//! Starting a run, and taking one up again.

use std::path::{Path, PathBuf};

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Error, Language, Result, phrase, text};
use cannbot_device::Environment;
use cannbot_spec::{Catalog, Spec, request};
use cannbot_verify::origin::Imported;
use cannbot_verify::policy;

use super::Exported;
use super::job::{Draft, Job, Toolkit};
use super::steps::Step;
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::{Aim, Author, Brief, Listed, Operator, State};
use crate::rig::Rig;
use crate::settings::Settings;
use crate::team::tolerance;

/// What the user wants built.
pub(crate) enum Intent {
    Request(String),
    Spec(Box<Spec>),
    /// A spec that came of a chat, with all else that the run is to know.
    Agreed(Box<Spec>, Box<Brief>),
    Imported(Box<Imported>),
    /// For the architect, whose request the brief holds.
    Open(Box<Brief>),
}

pub(crate) struct Order {
    pub(crate) intent: Intent,
    /// The user's own Python, for an operator that the architect is to give a signature.
    pub(crate) reference: Option<String>,
    /// The chip that a flag or a variable named.
    pub(crate) chip: Option<Chip>,
    pub(crate) out: PathBuf,
    pub(crate) workflow: String,
    pub(crate) force: bool,
    pub(crate) freeform: bool,
    pub(crate) by_hand: bool,
    /// Whether a model outside cannbot gave the order.
    pub(crate) strict: bool,
    pub(crate) listed: Option<Listed>,
}

impl Order {
    /// With no flags.
    pub(crate) fn of(intent: Intent) -> Self {
        Self {
            intent,
            reference: None,
            chip: None,
            out: PathBuf::new(),
            workflow: super::DEFAULT.to_owned(),
            force: false,
            freeform: false,
            by_hand: false,
            strict: false,
            listed: None,
        }
    }
}

/// How a run is taken up again.
#[derive(Default)]
pub(crate) struct Sequel {
    /// With one, the perf-tuner goes to work even on a kernel that is fast enough.
    pub(crate) wish: Option<String>,
    /// Whether to take edits for a model's.
    pub(crate) strict: bool,
}

pub(crate) fn start(order: Order, settings: &Settings, context: &Context) -> Result<Outcome> {
    prepare(order, settings, context)?.run()
}

/// Refuses what can be refused before anything is written.
pub(super) fn prepare<'a>(order: Order, settings: &Settings, context: &'a Context) -> Result<Job<'a>> {
    let overrides = Overrides::in_project(Path::new("."));
    let toolkit = Toolkit::load(&order.workflow, &overrides, settings)?;
    let mut brief =
        Brief { freeform: order.freeform, by_hand: order.by_hand, listed: order.listed, ..Brief::default() };
    let (mut chip, mut origin) = (order.chip, None);
    let spec = match order.intent {
        Intent::Spec(spec) => {
            brief.language = language_of(&spec);
            brief.defaults = request::defaults_of(&spec);
            brief.spec_author = Author::User;
            Some(*spec)
        }
        Intent::Agreed(spec, agreed) => {
            brief = Brief { listed: None, ..*agreed };
            Some(*spec)
        }
        Intent::Open(open) => {
            brief = Brief { listed: brief.listed, ..*open };
            None
        }
        Intent::Imported(imported) => {
            brief.defaults = request::defaults_of(&imported.spec);
            origin = Some((imported.origin, imported.answers));
            Some(imported.spec)
        }
        Intent::Request(text) => {
            brief.language = Language::of(&text);
            brief.request = Some(text.clone());
            let can_ask = toolkit.team.has("architect") && !text.trim().is_empty();
            match request::read(&text, &Catalog::load(&overrides)?) {
                _ if can_ask && order.reference.is_some() => None,
                _ if order.reference.is_some() => return Err(needs_model("--reference needs")),
                Ok(read) => {
                    if let Some((named, flagged)) = read.soc.as_ref().zip(chip.as_ref()).filter(|(a, b)| a != b) {
                        return Err(Error::input(format!(
                            "the request names {}, and --soc {}",
                            named.name, flagged.name
                        )));
                    }
                    (brief.defaults, chip) = (read.defaults, chip.or(read.soc));
                    Some(read.spec)
                }
                Err(_) if can_ask => None,
                Err(refusal) => return Err(refusal),
            }
        }
    };
    if let Some(text) = brief.request.as_deref().filter(|_| spec.is_none() && chip.is_none()) {
        chip = chip_in(text)?;
    }
    if let Some(spec) = spec.as_ref().filter(|_| order.strict) {
        spec.reference().map_or(Ok(()), policy::check_reference)?;
        brief.is_loosened_by_model = tolerance::check(spec, &[]).is_err() && origin.is_none();
        if brief.spec_author == Author::User {
            brief.spec_author = Author::Model;
        }
    }
    if order.freeform && !toolkit.team.has("developer") {
        return Err(needs_model("--freeform needs"));
    }
    let wanted = settings.named_chip(chip)?;
    let rig = Rig::open(&settings.device, wanted.as_ref(), &context.cancel)?;
    let chip = settings.chip_for(wanted, rig.as_ref())?;
    let draft = Draft {
        spec,
        origin,
        reference: order.reference,
        out: order.out,
        dir: None,
        force: order.force,
        staging: None,
    };
    let state = State::new(brief, &toolkit.workflow.name, &chip);
    let job = Job::new(context, toolkit, chip, state, Some(draft), None, rig);
    job.check_draft()?;
    Ok(job)
}

/// A spec has no place for the chip, so one that the request names would be lost on its way through the architect.
fn chip_in(request: &str) -> Result<Option<Chip>> {
    let is_chip = |word: &&str| {
        let word = word.to_lowercase();
        let model = word.strip_prefix("ascend").unwrap_or(&word);
        let variant = ["310", "910", "950"].iter().find_map(|family| model.strip_prefix(family));
        variant.is_some_and(|variant| variant.starts_with(['a', 'b', 'p', '_']))
    };
    request.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').find(is_chip).map(Chip::named).transpose()
}

pub(crate) fn needs_model(subject: &str) -> Error {
    Error::input(format!("{subject} a model, and none is set")).with_help("pass --model, or set CANNBOT_MODEL")
}

pub(crate) fn resume(
    dir: &Path,
    Sequel { wish, strict }: Sequel,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome> {
    let (operator, mut state) = Operator::open_locked(dir)?;
    let toolkit = Toolkit::load(&state.workflow, &Overrides::in_project(Path::new(".")), settings)?;
    let next_step = state
        .progress
        .at
        .as_ref()
        .and_then(|(id, done)| toolkit.workflow.stages[toolkit.workflow.index(id)?].steps.get(*done));
    if next_step == Some(&Step::Search) && operator.is_tunable() {
        // It may have been cut off with its winners written, and not yet verified.
        operator.write_tuning(&state.tuned, &Chip::named(&state.soc)?, &toolkit.templates)?;
    }
    let has_evidence = state.evidence.verification.is_some() || state.progress.is_finished();
    // Evidence about other sources is no evidence.
    let is_stale = has_evidence && state.evidence.sources != operator.sources_hash()?;
    let wants_card = settings.device.is_named() || settings.device.assigned.is_some();
    let lacks_export = state.progress.is_finished() && state.evidence.export.as_ref().is_some_and(Exported::has_failed);
    let has_work = is_stale || lacks_export || wish.is_some() || strict || !state.progress.is_finished() || wants_card;
    let (rig, lacks_card) =
        if has_work { take_device(&operator, &mut state, settings, context)? } else { (None, false) };
    let chip = Chip::named(&state.soc)?;
    let is_tuning = state.before.is_some();
    let is_newly_distrusted = state.note_edits(is_stale, strict);
    let is_outdated = (is_stale || lacks_export) && (state.progress.is_finished() || !is_tuning);
    if wish.is_some() || is_outdated || ((is_newly_distrusted || lacks_card) && has_evidence) {
        toolkit.workflow.stage_with(Step::RunCases).into_iter().for_each(|stage| state.progress.restart_at(stage));
        (state.before, state.brief.wish) = (None, wish);
    }
    let absent: Vec<_> = state.budget.by_role().into_keys().filter(|role| !toolkit.team.has(role)).collect();
    if !absent.is_empty() && !state.progress.is_finished() {
        let roles = text::join(absent, ", ");
        let notice = phrase!(
            "This run had a model ({roles}), and now has none: steps that need one are passed over. To keep them, pass --model.",
            "本次运行曾使用模型（{roles}），现在未设置模型：需要模型的步骤将被跳过。如需保留，请加上 --model。"
        );
        context.events.text(notice.get(state.brief.language));
    }
    Job::new(context, toolkit, chip, state, None, Some(operator), rig).run()
}

/// Opens the device for an operator that exists, which takes on its card's chip. Also tells whether the cases have yet
/// to run on such a card.
fn take_device(
    operator: &Operator,
    state: &mut State,
    settings: &Settings,
    context: &Context,
) -> Result<(Option<Rig>, bool)> {
    let Some(rig) = Rig::open_for(operator, &Chip::named(&state.soc)?, &settings.device, None, &context.cancel)? else {
        return Ok((None, false));
    };
    state.environment = Some(Environment::with(Some(&rig.survey)));
    let before = std::mem::take(&mut state.soc);
    state.soc = rig.chip().map_or_else(|| before.clone(), |chip| chip.name);
    let lacks_card = rig.is_owed(&state.evidence) || state.soc != before;
    Ok((Some(rig), lacks_card))
}

/// Takes a finished operator through the search and the gates after it. `aim` gets its spec.
pub(crate) fn tune(
    dir: &Path,
    aim: impl FnOnce(&Spec) -> Result<Aim>,
    strict: bool,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome> {
    let (operator, mut state) = Operator::open_locked(dir)?;
    let toolkit = Toolkit::load(&state.workflow, &Overrides::in_project(Path::new(".")), settings)?;
    let [Some(verify), Some(search)] = [Step::RunCases, Step::Search].map(|step| toolkit.workflow.stage_with(step))
    else {
        return Err(Error::input(format!("the workflow `{}` lacks the step `run_cases` or `search`", state.workflow)));
    };
    if !state.progress.is_finished() {
        return Err(
            Error::input(format!("the run in {} has not ended", dir.display())).with_help("`cannbot resume` ends it")
        );
    }
    if !operator.is_tunable() {
        return Err(Error::input(format!("{} follows no tuning table", operator.tiling_file()))
            .with_help("only a tiling that the compiler wrote does; `cannbot run --force --spec` writes one anew"));
    }
    let aim = aim(&operator.spec)?;
    let unverifiable =
        |error: Error| error.with_help("a tuned case is verified too, so it must be within the limits of a case");
    aim.cases.iter().try_for_each(|case| case.bind(&operator.spec).map(drop).map_err(unverifiable))?;

    let (rig, lacks_card) = take_device(&operator, &mut state, settings, context)?;
    let is_stale = state.evidence.sources != operator.sources_hash()?;
    let is_verified = !state.note_edits(is_stale, strict) && !is_stale && !lacks_card && state.evidence.passes();
    state.progress.restart_at(if is_verified { search } else { verify });
    (state.before, state.brief.aim) = (None, Some(aim));
    operator.save(&state)?;
    let chip = Chip::named(&state.soc)?;
    Job::new(context, toolkit, chip, state, None, Some(operator), rig).run()
}

/// Chinese if the author wrote any, other than as a translation.
fn language_of(spec: &Spec) -> Language {
    let own_words = spec.source.text.lines().filter(|line| !line.contains("zh:") && !line.starts_with("aliases"));
    Language::of(&text::join(own_words, "\n"))
}
