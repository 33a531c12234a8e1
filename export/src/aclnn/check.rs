//! Runs the project on the simulator: converted to a direct-invoke one, which calls its own definition, inference,
//! tiling function and kernel entry.

use std::path::Path;

use cannbot_base::rules::gates::EXPORT_FAILED;
use cannbot_base::rules::simulator::KERNEL_TRAP;
use cannbot_base::{ErrorKind, Finding, Result, Verdict, fs, text};
use cannbot_device::Compiler;
use cannbot_device::sim::{Build, Program, Project, RunOptions, Simulator};
use cannbot_spec::evaluate::Answer;
use cannbot_spec::{Element, Param, Spec};
use cannbot_verify::design;
use cannbot_verify::host::Host;
use cannbot_verify::run::{CaseResult, Run, Status, Verification};
use cannbot_verify::suite::Case;

use super::convert::{Conversion, Wishes};
use super::interface::{Interface, Meaning};
use super::names;
use crate::{Check, Checked, Route, Subject};

pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let mut check = Check::default();
    if let Err(error) = Compiler::find() {
        check.lacks("a C++ compiler", error.help().unwrap_or("install g++ or clang++"));
        return Ok(check);
    }
    let (interface, simulator) = (Interface::of(subject)?, Simulator::new(subject.chip.clone())?);
    match Conversion::of(folder, &wishes(subject.spec, &interface), subject.chip, subject.templates) {
        Ok(conversion) => run_cases(subject, &interface, &simulator, &conversion, &mut check)?,
        Err(error) if error.kind() == ErrorKind::Input => {
            check.failed(error.message(), error.help().unwrap_or("restore the generated text"));
        }
        Err(error) => return Err(error),
    }
    if Verdict::of(&check.findings) != Verdict::Fail {
        run_unit_tests(folder, &interface, &simulator, &mut check)?;
    }
    for location in check.findings.iter_mut().filter_map(|finding| finding.location.as_mut()) {
        if folder.join(&location.file).exists() {
            location.file = format!("{}/{}", Route::Aclnn.folder(), location.file);
        }
    }
    Ok(check)
}

/// Gives the converted program the command line of the operator's own host.
fn wishes(spec: &Spec, interface: &Interface) -> Wishes {
    let entries = |tensors: &[cannbot_spec::TensorDecl], ports: &[super::interface::Port]| {
        Vec::from_iter(ports.iter().map(|port| (tensors[port.members.start].entry.clone(), port.name.clone())))
    };
    let mut aliases = [entries(&spec.inputs, &interface.inputs), entries(&spec.outputs, &interface.outputs)].concat();
    let mut attrs = Vec::new();
    for attr in &interface.attrs {
        match &attr.meaning {
            Meaning::Attr(index) => {
                aliases.extend(spec.attrs().get_index(*index).map(|(name, _)| (name.clone(), attr.name.clone())))
            }
            Meaning::Fixed(Param::Text(word)) => attrs.push(format!("{}={word}", attr.name)),
            Meaning::Fixed(Param::List(items)) => attrs.push(format!("{}={}", attr.name, text::join(items, ","))),
            Meaning::Fixed(value) => attrs.push(format!("{}={value}", attr.name)),
        }
    }
    // The host is told every attribute of the spec, even one that the prototype lacks.
    let unknown = spec.attrs().keys().filter(|name| aliases.iter().all(|(own, _)| own != *name));
    aliases.extend(unknown.map(|name| (name.clone(), String::new())).collect::<Vec<_>>());
    let leader = |variable| interface.leader(variable).map(|(at, _)| at);
    Wishes {
        op: Some(interface.op_type.clone()),
        attrs,
        aliases,
        leaders: Some([leader(Element::Generic), leader(Element::Second)]),
        is_strict: true,
        ..Wishes::default()
    }
}

fn build(simulator: &Simulator, project: &Project, check: &mut Check) -> Result<Option<Program>> {
    Ok(match simulator.build(project, None)? {
        Build::Ready(program) => Some(program),
        Build::Rejected(findings) => {
            check.findings.extend(findings);
            None
        }
    })
}

fn run_cases(
    subject: &Subject<'_>,
    interface: &Interface,
    simulator: &Simulator,
    conversion: &Conversion,
    check: &mut Check,
) -> Result<()> {
    let (spec, scratch) = (subject.spec, fs::scratch_dir()?);
    conversion.files.iter().try_for_each(|(file, text)| fs::write(&scratch.path().join(file), text))?;
    let (cases, others): (Vec<Case>, Vec<Case>) =
        subject.suite.cases().iter().cloned().partition(|case| interface.takes(spec, case));
    let pairing_of = |case: &Case| {
        let dtypes: Vec<String> =
            interface.ports().map(|port| port.element.resolve(case.types()).to_string()).collect();
        conversion.pairings.iter().position(|own| *own == dtypes).filter(|_| conversion.builds_one_pairing).unwrap_or(0)
    };

    let mut verification = Verification::default();
    for pairing in 0..conversion.pairings.len() {
        let own: Vec<Case> = cases.iter().filter(|case| pairing_of(case) == pairing).cloned().collect();
        if own.is_empty() {
            continue;
        }
        let chosen = Vec::from_iter(conversion.builds_one_pairing.then(|| format!("PAIRING={pairing}")));
        let Some(program) = build(simulator, &Project::configure(scratch.path(), &chosen, subject.chip)?, check)?
        else {
            return Ok(());
        };
        let run = Run { host: Host { spec, program: &program }, seed: 0, cancel: subject.cancel, progress: &|_| () };
        verification.results.extend(run.cases(&own)?.results);
    }
    for result in &mut verification.results {
        if is_stopped_rightly(spec, result)? {
            (result.status, result.findings) = (Status::Passed, Vec::new());
        }
    }

    let (passed, total) = (verification.counts().passed, cases.len());
    if verification.verdict() == Verdict::Fail {
        let message = format!("{} of {total} frozen cases do not pass through the aclnn project", total - passed);
        check.failed(message, "if `cannbot verify` passes, the fault is in op_host/ or in the entry in op_kernel/");
        check.findings.extend(verification.findings(&|_| None).into_iter().filter(Finding::is_error));
        return Ok(());
    }
    let beyond = match others.len() {
        0 => String::new(),
        count => format!("; {count} more have dtypes or attributes that the prototype lacks, and were not run"),
    };
    let parts = "The definition, shape and dtype inference, tiling function and kernel entry";
    check.passed(
        Checked::Run,
        format!("{parts} pass {total} frozen cases on the simulator, with stand-ins for CANN{beyond}."),
    );
    Ok(())
}

/// aclnn has no status word to read, so the entry traps where the operator's own host would report the inputs.
fn is_stopped_rightly(spec: &Spec, result: &CaseResult) -> Result<bool> {
    let is_our_trap = |finding: &Finding| {
        finding.rule == &KERNEL_TRAP && finding.location.as_ref().is_some_and(|own| own.file.ends_with("_prologue.h"))
    };
    let mut errors = result.findings.iter().filter(|finding| finding.is_error()).peekable();
    if errors.peek().is_none() || !errors.all(is_our_trap) {
        return Ok(false);
    }
    let answer = design::inputs(spec, &result.case, 0)?.answer;
    Ok(matches!(answer, Some(Err(_) | Ok(Answer { has_wide_integer: true, .. }))))
}

fn run_unit_tests(folder: &Path, interface: &Interface, simulator: &Simulator, check: &mut Check) -> Result<()> {
    let file = format!("tests/ut/test_{}_host.cpp", names::snake(&interface.op_type));
    let project = Project {
        name: "unit_tests".to_owned(),
        root: folder.to_owned(),
        sources: vec![file.into()],
        ..Project::default()
    };
    let Some(program) = build(simulator, &project, check)? else { return Ok(()) };
    let scratch = fs::scratch_dir()?;
    let ran = program.run(&RunOptions::in_folder(scratch.path()))?;
    if ran.exit_code == Some(0) {
        check.passed(Checked::Compiled, "The unit tests of shapes and tiling pass.");
    } else {
        let failure = Finding::new(&EXPORT_FAILED, "the unit tests in tests/ut fail", "mend op_host/, or the tests");
        check.findings.push(ran.stdout.lines().take(4).fold(failure, Finding::with_note));
    }
    Ok(())
}
