//! Loads the schema and the Meta kernel in real PyTorch, and builds the launch for the simulator.

use std::path::Path;

use cannbot_base::{Error, Result, Shape, fs, text};
use cannbot_device::Compiler;
use cannbot_device::sim::{Build, Project, Simulator};
use cannbot_spec::{Binding, Spec, TensorDecl};
use cannbot_verify::suite::Case;
use serde_json::{Value, json};

use super::autograd::{Autograd, Source, Wiring};
use super::parameters::Parameters;
use super::{launch_file, package, python};
use crate::tool::{self, Python};
use crate::{Check, Checked, Route, Subject};

const DRIVER: &str = include_str!("check.py");
/// How the driver ends if PyTorch is too old, or has no headers.
const UNFIT: &str = "unfit: ";
const PASSED: &str = "passed: ";
const MEND: &str = "mend the file that is named, or delete it to have it written anew";

pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let (mut check, autograd) = (Check::default(), Autograd::of(subject));
    let Ok(compiler) = Compiler::find() else {
        check.lacks("a C++ compiler", "install g++ 10 or later, or name a compiler in CXX");
        return Ok(check);
    };
    let install =
        format!("`pip install 'torch>=2.4'`, or name a Python that has it in {}", Python::variable(Route::Torch));
    let Some(python) = Python::with(Route::Torch, &["torch"], subject.cancel)? else {
        check.lacks("PyTorch", install);
        return Ok(check);
    };

    let scratch = fs::scratch_dir()?;
    let order = json!({
        "folder": std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()),
        "package": package(subject.spec),
        "function": Parameters::of(subject.spec).function,
        "gradient": autograd.gradient().map(|gradient| Parameters::of(gradient).function),
        "compiler": Vec::from_iter([compiler.path.display().to_string()].into_iter().chain(compiler.args)),
        "calls": calls(subject, autograd.wiring().ok())?,
    });
    fs::write(&scratch.path().join("check.py"), DRIVER)?;
    fs::write(&scratch.path().join("order.json"), order.to_string())?;
    let ran = tool::run(python.command(scratch.path()).args(["check.py", "order.json"]), subject.cancel)?;
    if let Some(lack) = ran.printed.lines().find_map(|line| line.strip_prefix(UNFIT)) {
        check.lacks(lack, install);
    } else if !ran.succeeded {
        check.failed(format!("the extension fails in PyTorch:\n{}", ran.last_lines()), MEND);
    } else {
        ran.printed
            .lines()
            .filter_map(|line| line.strip_prefix(PASSED))
            .for_each(|done| check.passed(Checked::Compiled, done));
        for spec in [subject.spec].into_iter().chain(autograd.gradient()) {
            build_launch(subject, spec, &mut check)?;
        }
        check.done.extend(autograd.wiring().err().map(|lack| format!("There is no gradient: {lack}.")));
    }
    Ok(check)
}

fn build_launch(subject: &Subject<'_>, spec: &Spec, check: &mut Check) -> Result<()> {
    let (scratch, file) = (fs::scratch_dir()?, launch_file(spec));
    let main = scratch.path().join("main.cpp");
    fs::write(&main, "int main() {}\n")?;
    let root = subject.dir.canonicalize().map_err(|cause| Error::unreadable(subject.dir, &cause))?;
    let sources = vec![root.join(Route::Torch.folder()).join(&file), main];
    let project = Project { name: spec.name().to_owned(), root, sources, ..Project::default() };
    match Simulator::new(subject.chip.clone())?.build(&project, None)? {
        Build::Ready(_) => check.done.push(format!("{file} builds with the kernel for the simulator.")),
        Build::Rejected(findings) => check.findings.extend(findings),
    }
    Ok(())
}

/// The frozen cases, and each with one shape changed, which the extension must take or refuse as the spec does.
fn calls(subject: &Subject<'_>, wiring: Option<&Wiring<'_>>) -> Result<Vec<Value>> {
    let (spec, mut calls) = (subject.spec, Vec::new());
    for (index, case) in subject.suite.cases().iter().enumerate() {
        let shapes = case.bind(spec)?.inputs;
        let given =
            spec.inputs.iter().zip(shapes).map(|(own, shape)| (!case.omitted.contains(&own.name)).then_some(shape));
        let given = Vec::from_iter(given);
        for (shapes, is_frozen) in [(given.clone(), true), (changed(given, index), false)] {
            let binding = spec.complete(&shapes).and_then(|all| spec.bind_for_timing(case.types(), &all)).ok();
            let mut call = call(spec, case, &shapes, binding.as_ref());
            call["frozen"] = is_frozen.into();
            call["backward"] = json!(wiring.zip(binding).and_then(|(wiring, own)| backward(spec, wiring, case, &own)));
            calls.push(call);
        }
    }
    Ok(calls)
}

fn changed(mut shapes: Vec<Option<Shape>>, turn: usize) -> Vec<Option<Shape>> {
    let count = shapes.len();
    if let Some(shape) = shapes[turn % count].as_mut().filter(|shape| !shape.dims().is_empty()) {
        let mut dims = shape.dims().to_vec();
        match turn / count % (dims.len() + 1) {
            0 => _ = dims.remove(0),
            axis => dims[axis - 1] += 1,
        }
        *shape = Shape::new(dims).unwrap_or_else(|_| shape.clone());
    }
    shapes
}

/// With no `binding` it must be refused.
fn call(spec: &Spec, case: &Case, shapes: &[Option<Shape>], binding: Option<&Binding>) -> Value {
    let (parameters, types) = (Parameters::of(spec), case.types());
    let tensor = |own: &TensorDecl, shape: &Shape| json!({"shape": shape, "dtype": own.element.resolve(types)});
    let mut inputs =
        spec.inputs.iter().zip(shapes).map(|(input, shape)| json!(shape.as_ref().map(|own| tensor(input, own))));
    let arguments = python::entries(&spec.inputs).map(|entry| {
        let mut members = Vec::from_iter(inputs.by_ref().take(entry.len()));
        if python::is_list(entry) { json!(members) } else { members.remove(0) }
    });
    let dtypes = parameters.dtypes.iter().map(|(variable, name)| (name.clone(), json!(variable.resolve(types))));
    let outputs =
        |own: &Binding| Vec::from_iter(spec.outputs.iter().zip(&own.outputs).map(|(own, shape)| tensor(own, shape)));
    json!({
        "label": format!("{} {}", case.dtypes(), text::join(shapes.iter().flatten(), " ")),
        "arguments": Vec::from_iter(arguments),
        "dtypes": serde_json::Map::from_iter(dtypes),
        "outputs": binding.map(outputs),
        "requested": case.is_as_requested(),
    })
}

/// The gradient's call, if it is built for these dtypes and shapes.
fn backward(spec: &Spec, wiring: &Wiring<'_>, case: &Case, forward: &Binding) -> Option<Value> {
    let shape = |source: &Source| match *source {
        Source::Input(index) => forward.inputs[index].clone(),
        Source::Output(index) | Source::GradientOf(index) => forward.outputs[index].clone(),
    };
    let (gradient, shapes) = (wiring.gradient, Vec::from_iter(wiring.sources.iter().map(shape)));
    let binding = gradient.bind_for_timing(case.types(), &shapes).ok()?;
    let mut call = call(gradient, case, &Vec::from_iter(shapes.into_iter().map(Some)), Some(&binding));
    let has_gradient =
        |input: &TensorDecl| gradient.outputs.iter().any(|own| own.name == format!("grad_{}", input.name));
    call["differentiated"] = spec.inputs.iter().map(has_gradient).collect();
    Some(call)
}
