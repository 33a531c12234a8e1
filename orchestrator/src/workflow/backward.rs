//! An operator, and then its gradient beside it.

use cannbot_base::{Error, Finding, Language, Result, Verdict, phrase, text};
use cannbot_spec::Spec;
use cannbot_spec::gradient::{self, Gradient, LeftOut};
use cannbot_verify::origin::Origin;

use super::job::Job;
use super::start::{Intent, Order, prepare};
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::{Listed, Operator};
use crate::report;
use crate::settings::Settings;

/// A run that is ready to start, with that of its gradient if one is wanted.
pub(super) struct Pair<'a> {
    forward: Job<'a>,
    backward: Option<Backward<'a>>,
}

enum Backward<'a> {
    Ready(Box<Job<'a>>, Vec<LeftOut>),
    /// The architect has yet to write the spec. All of this order holds but its intent.
    Waiting(Box<Order>),
}

pub(crate) fn start_with_gradient(order: Order, settings: &Settings, context: &Context) -> Result<Outcome> {
    Pair::prepare(order, true, settings, context)?.run(settings)
}

impl<'a> Pair<'a> {
    /// Refuses what can be refused of either before anything is written.
    pub(super) fn prepare(mut order: Order, backward: bool, settings: &Settings, context: &'a Context) -> Result<Self> {
        if !backward {
            return Ok(Self { forward: prepare(order, settings, context)?, backward: None });
        }
        if let Intent::Imported(imported) = &order.intent {
            refuse_cut_gradients(&imported.origin)?;
        }
        order.listed = order.listed.map(|listed| Listed { operators: 2 * listed.operators, ..listed });
        let mut second = Order {
            intent: Intent::Request(String::new()),
            reference: None,
            chip: None,
            out: order.out.clone(),
            workflow: order.workflow.clone(),
            listed: order.listed.clone(),
            ..order
        };
        let mut forward = prepare(order, settings, context)?;
        (forward.needs_gradient, second.chip) = (true, Some(forward.chip.clone()));
        let backward = match forward.draft.as_ref().and_then(|draft| draft.spec.as_ref()) {
            Some(spec) => {
                let (job, left_out) = gradient_job(spec, second, forward.state.brief.language, settings, context)?;
                Backward::Ready(Box::new(job), left_out)
            }
            None => Backward::Waiting(Box::new(second)),
        };
        Ok(Self { forward, backward: Some(backward) })
    }

    pub(super) fn run(self, settings: &Settings) -> Result<Outcome> {
        let (context, language) = (self.forward.context, self.forward.state.brief.language);
        let forward = self.forward.run()?;
        let dir = forward.details.get("dir").and_then(|dir| dir.as_str());
        let (job, left_out) = match (self.backward, dir) {
            (Some(Backward::Ready(job, left_out)), _) => (*job, left_out),
            (Some(Backward::Waiting(order)), Some(dir)) => {
                gradient_job(&Operator::open(dir.as_ref())?.0.spec, *order, language, settings, context)?
            }
            _ => return Ok(forward),
        };
        follow(forward, &left_out, language, context, || job.run())
    }
}

/// A spec has no way to say that a value is a constant to autograd, so the derived gradient would be another.
fn refuse_cut_gradients(origin: &Origin) -> Result<()> {
    const BEFORE_THE_CALL: [&str; 4] = ["__init__", "reset_parameters", "get_inputs", "get_init_inputs"];
    for (file, code) in &origin.files {
        let mut functions = code.split("def ").filter(|own| !BEFORE_THE_CALL.iter().any(|name| own.starts_with(name)));
        if let Some(cut) = functions.find_map(|own| [".detach", "no_grad("].into_iter().find(|cut| own.contains(cut))) {
            let cut = cut.trim_matches(['.', '(']);
            return Err(Error::input(format!("{file} uses `{cut}`, which a derived gradient would ignore"))
                .with_help("import it without --backward, and give the gradient a spec of its own"));
        }
    }
    Ok(())
}

/// Goes on from the forward operator's result to its gradient's run.
pub(super) fn follow(
    forward: Outcome,
    left_out: &[LeftOut],
    language: Language,
    context: &Context,
    run: impl FnOnce() -> Result<Outcome>,
) -> Result<Outcome> {
    context.events.text(report::verdict_line(&forward));
    if !left_out.is_empty() {
        let notes = text::join(left_out.iter().map(|input| input.note.get(language)), language.pick("; ", "；"));
        context.events.text(
            phrase!("Note: left out of the gradient: {notes}.", "注意：以下输入没有梯度：{notes}。").get(language),
        );
    }
    let names = Vec::from_iter(left_out.iter().map(|input| &input.name));
    Ok(combined(forward, run()?.with("left_out", names)))
}

fn gradient_job<'a>(
    forward: &Spec,
    order: Order,
    language: Language,
    settings: &Settings,
    context: &'a Context,
) -> Result<(Job<'a>, Vec<LeftOut>)> {
    let Gradient { spec, left_out } = gradient::derive(forward)?;
    let mut job = prepare(Order { intent: Intent::Spec(Box::new(spec)), ..order }, settings, context)?;
    job.state.brief.language = language;
    Ok((job, left_out))
}

/// The forward operator's result, with the worse verdict and the findings of both. The last line that people read is
/// the gradient's, unless only the forward operator failed.
fn combined(mut forward: Outcome, gradient: Outcome) -> Outcome {
    if forward.verdict != Verdict::Fail || gradient.verdict == Verdict::Fail {
        forward.summary.clone_from(&gradient.summary);
    }
    forward.verdict = forward.verdict.max(gradient.verdict);
    let name = gradient.details.get("op").and_then(|name| name.as_str()).unwrap_or_default();
    for mut finding in gradient.findings.clone() {
        // A finding's file is relative to the result's folder.
        let places = finding.location.iter_mut().chain(finding.related.iter_mut().map(|label| &mut label.location));
        places.for_each(|place| place.file = format!("../{name}/{}", place.file));
        forward.findings.push(Finding { message: format!("{name}: {}", finding.message), ..finding });
    }
    forward.with("gradient", gradient)
}
