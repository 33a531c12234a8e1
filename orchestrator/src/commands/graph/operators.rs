//! The chosen operators, each taken through the ordinary workflow and exported for ATC.

use std::path::Path;

use cannbot_base::rules::Category;
use cannbot_base::rules::gates::GROUP_NOT_BUILT;
use cannbot_base::{Chip, Error, ErrorKind, Finding, Result};
use cannbot_export::Route;
use cannbot_graph::Analysis;
use cannbot_graph::deliver::Custom;
use cannbot_spec::Spec;

use super::Args;
use super::folder::Folder;
use crate::commands::{Context, batch};
use crate::fleet::{self, Entry, Origin, Task, Work};
use crate::operator::{Exporter, Operator, State};
use crate::rig::Rig;

/// An operator that can stand in the written model.
pub(super) struct Built {
    pub(super) operator: Operator,
    pub(super) state: State,
    pub(super) custom: Custom,
}

/// One that is only too slow is left out with a note. Any other failure fails the command.
pub(super) fn build(
    analysis: &Analysis<'_>,
    chosen: &[usize],
    args: &Args,
    folder: &Folder<'_>,
    chip: &Chip,
    findings: &mut Vec<Finding>,
    context: &Context,
) -> Result<Vec<Built>> {
    if chosen.is_empty() {
        return Ok(Vec::new());
    }
    let making = args.making(Some(folder.operators()));
    let (settings, jobs) = (making.settings()?, fleet::Flags::with_jobs(args.jobs));
    let mut results = batch::build(&batch::Args::new(folder.list(), args.force, jobs, making), context)?;
    results.check_environment()?;
    if args.tune {
        let task = |entry: &Entry| {
            let dir = entry.result["dir"].as_str().filter(|_| entry.passes());
            let work = dir.map_or(Work::Known(entry.result.clone()), |dir| {
                Work::Command(["tune", "--", dir].map(str::to_owned).into())
            });
            Task { origin: Origin { list: None, ..entry.origin.clone() }, work }
        };
        let (tasks, rig) =
            (results.entries.iter().map(task).collect(), Rig::open(&settings.device, Some(chip), &context.cancel));
        results =
            fleet::Flags::with_jobs(args.jobs).run("tune", tasks, (&settings.device, rig), batch::slim, context)?;
        results.check_environment()?;
    }

    let mut built = Vec::new();
    for &index in chosen {
        let spec = &analysis.operators[index].spec;
        let (dir, line) = (folder.operators().join(spec.name()), format!("/{}.yaml", spec.name()));
        let Some(entry) = results.entries.iter().find(|entry| entry.origin.label.ends_with(&line)) else { continue };
        let errors = Vec::from_iter(entry.findings().into_iter().map(|(_, finding)| finding).filter(Finding::is_error));
        let cause = errors.first().map_or(entry.words(), |error| &error.message);
        let delivered =
            if entry.passes() { deliver(index, spec, &dir, args, chip, context) } else { Err(Error::input(cause)) };
        match delivered {
            Ok(own) => built.push(own),
            Err(error) if error.kind() != ErrorKind::Input => return Err(error),
            Err(error) => {
                let message = format!("{} is left out of the model: {}", spec.name(), error.message());
                findings.push(Finding::new(&GROUP_NOT_BUILT, message, format!("see {}", dir.display())));
                let faults = errors.into_iter().filter(|error| error.rule.category != Category::Performance);
                findings.extend(faults.map(|fault| in_model_folder(fault, spec)));
            }
        }
    }
    Ok(built)
}

fn in_model_folder(mut finding: Finding, spec: &Spec) -> Finding {
    let places = finding.location.iter_mut().chain(finding.related.iter_mut().map(|label| &mut label.location));
    places.for_each(|place| place.file = format!("{}/{}", Folder::operator(spec.name()), place.file));
    finding.with_note(format!("in {}", spec.name()))
}

/// Writes the exports that ATC needs.
fn deliver(index: usize, spec: &Spec, dir: &Path, args: &Args, chip: &Chip, context: &Context) -> Result<Built> {
    let (operator, state) = Operator::open_locked(dir)?;
    let meaning = |spec: &Spec| {
        let types = Vec::from_iter(spec.tensors().map(|tensor| (tensor.name.clone(), tensor.type_text())));
        (types, spec.dtypes.clone(), Vec::from_iter(spec.formula().map(str::to_owned)))
    };
    if meaning(&operator.spec) != meaning(spec) {
        return Err(Error::input("its spec was edited, and no longer says what the nodes do"));
    }
    let exporter = Exporter::new(&operator, &state, chip, &context.cancel)?;
    for route in [Route::Aclnn, Route::Onnx] {
        if let Some(conflict) = exporter.write(route, args.conflicts)?.1.conflicts.first() {
            return Err(Error::input(&*conflict.message));
        }
    }
    let custom = Custom::read(index, &dir.join(Route::Onnx.folder()).join(format!("{}.onnx", spec.name())))?;
    Ok(Built { operator, state, custom })
}
