//! A run for each operator of an msopgen prototype, which gives names and dtypes and says nothing of the meaning.

use std::path::Path;

use cannbot_base::data::Overrides;
use cannbot_base::{Error, Language, Result, Source};
use cannbot_export::aclnn::{Fitted, Prototype};
use cannbot_spec::request::{self, Aspect, Request};
use cannbot_spec::{Catalog, Spec};

use super::import::run_all;
use super::job::{Job, Toolkit};
use super::start::{Intent, Order};
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::{Author, Brief};
use crate::settings::Settings;

/// The workflow that a prototype implies.
pub(crate) const REGISTRY: &str = "ops-registry-invoke";

/// What came with a prototype to say what it computes.
pub(crate) struct Meaning {
    pub(crate) spec: Option<Spec>,
    pub(crate) request: String,
}

/// `order` gives the rest of each operator's order.
pub(crate) fn from_prototype(
    path: &Path,
    meaning: &Meaning,
    backward: bool,
    order: &dyn Fn(Intent) -> Order,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome> {
    let (prototypes, overrides) = (Prototype::read(path)?, Overrides::in_project(Path::new(".")));
    if prototypes.len() > 1 && (meaning.spec.is_some() || !meaning.request.is_empty()) {
        return Err(Error::input(format!(
            "{} has {} operators, and one meaning was given",
            path.display(),
            prototypes.len()
        ))
        .with_help("give each its own file"));
    }
    let flags = order(Intent::Request(String::new()));
    let can_ask = Toolkit::load(&flags.workflow, &overrides, settings)?.team.has("architect");
    let (catalog, mut orders) = (Catalog::load(&overrides)?, Vec::new());
    for prototype in &prototypes {
        let request = Some(meaning.request.clone()).filter(|text| !text.is_empty());
        let language = Language::of(&meaning.request);
        let mut brief = Brief { prototype: Some(prototype.to_json()), request, language, ..Brief::default() };
        (brief.freeform, brief.by_hand) = (flags.freeform, flags.by_hand);
        let (intent, chip) = match understand(prototype, meaning, &catalog) {
            Ok((Fitted { spec, notes }, read)) => {
                notes.iter().for_each(|note| context.events.text(note));
                brief.spec_author = if meaning.spec.is_some() { Author::User } else { Author::Compiler };
                brief.defaults = read.defaults;
                brief.defaults.retain(|aspect| matches!(aspect, Aspect::Shapes | Aspect::Tolerance));
                (Intent::Agreed(Box::new(spec), Box::new(brief)), read.soc)
            }
            Err(_) if can_ask && meaning.spec.is_none() => {
                brief.request = Some(commission(prototype, &meaning.request));
                (Intent::Open(Box::new(brief)), None)
            }
            Err(refusal) => return Err(refusal),
        };
        if let Some((named, flagged)) = chip.as_ref().zip(flags.chip.as_ref()).filter(|(a, b)| a != b) {
            return Err(Error::input(format!("the request names {}, and --soc {}", named.name, flagged.name)));
        }
        orders.push(Order { chip: flags.chip.clone().or(chip), ..order(intent) });
    }
    run_all(orders, backward, settings, context)
}

/// From the spec, else from the request, else from the catalogue operator of the prototype's name.
fn understand(prototype: &Prototype, meaning: &Meaning, catalog: &Catalog) -> Result<(Fitted, Request)> {
    if let Some(spec) = &meaning.spec {
        let read = Request {
            spec: spec.clone(),
            language: Language::default(),
            defaults: request::defaults_of(spec),
            soc: None,
        };
        return Ok((prototype.fit(spec, &read.defaults, false)?, read));
    }
    let (asked, name) = (request::read(&prototype.with_attrs(&meaning.request), catalog), prototype.op_type());
    match (asked, prototype.namesake(catalog)) {
        (Ok(read), _) => Ok((prototype.fit(&read.spec, &read.defaults, false)?, read)),
        (Err(_), None) if meaning.request.is_empty() => Err(Error::input(format!(
            "a prototype does not say what {name} computes, and no catalogue operator has its name"
        ))
        .with_help("add a request such as \"y = x * sigmoid(x)\", or --spec FILE, or set a model with --model")),
        (Err(refusal), None) => Err(refusal),
        // The request may give only shapes or settings.
        (Err(refusal), Some(namesake)) => {
            let text = if meaning.request.is_empty() {
                namesake.to_owned()
            } else {
                format!("{namesake}, {}", meaning.request)
            };
            let read =
                request::read(&text, catalog).map_err(|own| if meaning.request.is_empty() { own } else { refusal })?;
            let mut fitted = prototype.fit(&read.spec, &read.defaults, true)?;
            let note =
                format!("{name} is taken for the catalogue's `{namesake}`. If it is not, add a request or --spec.");
            fitted.notes.insert(0, note);
            Ok((fitted, read))
        }
    }
}

/// What the architect is asked.
fn commission(prototype: &Prototype, request: &str) -> String {
    let meaning =
        if request.is_empty() { "Its names must tell what it computes; if they do not, say so." } else { request };
    let prototype = prototype.to_json().split_whitespace().collect::<Vec<_>>().join(" ");
    format!(
        "{meaning}\n\nThe spec must have the names, the order and the dtypes of this msopgen prototype: {prototype}"
    )
}

/// The architect's spec in the terms of the run's prototype, if it has one.
pub(super) fn fitted(job: &Job<'_>, spec: Spec) -> Result<Spec> {
    let Some(text) = &job.state.brief.prototype else { return Ok(spec) };
    let Fitted { spec, notes } =
        Prototype::parse_one(&Source::new(Prototype::FILE, text.as_str()))?.fit(&spec, &[], false)?;
    notes.iter().for_each(|note| job.events.text(note));
    Ok(spec)
}
