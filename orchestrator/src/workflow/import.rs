//! A run for each operator that PyTorch code becomes.

use std::path::Path;

use cannbot_base::Result;
use cannbot_verify::origin;

use super::backward::Pair;
use super::start::{Intent, Order};
use crate::commands::Context;
use crate::event::Outcome;
use crate::operator::Listed;
use crate::report;
use crate::settings::Settings;

/// `order` gives the rest of each operator's order. Nothing is written until every one of them is accepted.
pub(crate) fn import(
    path: &Path,
    max_elements: u64,
    backward: bool,
    order: &dyn Fn(Intent) -> Order,
    chip: &cannbot_base::Chip,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome> {
    let imported = origin::import(path, chip, max_elements)?;
    let orders = imported.into_iter().map(|own| order(Intent::Imported(Box::new(own))));
    run_all(orders.collect(), backward, settings, context)
}

pub(super) fn run_all(orders: Vec<Order>, backward: bool, settings: &Settings, context: &Context) -> Result<Outcome> {
    let operators = orders.len();
    let jobs = orders.into_iter().map(|order| {
        let order = Order { listed: order.listed.map(|listed| Listed { operators, ..listed }), ..order };
        Pair::prepare(order, backward, settings, context)
    });
    let jobs: Vec<_> = jobs.collect::<Result<_>>()?;
    let (count, mut outcomes) = (jobs.len(), Vec::new());
    for job in jobs {
        let outcome = job.run(settings)?;
        if count == 1 {
            return Ok(outcome);
        }
        context.events.text(report::verdict_line(&outcome));
        outcomes.push(outcome);
    }
    Ok(report::combined(&outcomes))
}
