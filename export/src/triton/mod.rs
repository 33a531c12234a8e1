//! Triton-Ascend kernels from the formula, with a launcher for PyTorch.
//!
//! `shapes` gives every node a shape that holds for all calls, `partition` shares the formula out among stages,
//! `tiling` gives each a tile, and `kernels` and `host` write the text.

mod arithmetic;
mod body;
mod check;
mod fields;
mod host;
mod kernels;
mod launcher;
mod loads;
mod loops;
mod lower;
mod names;
mod parameters;
mod partition;
mod poly;
mod program;
mod scalars;
mod shapes;
mod sizes;
mod spelling;
mod stage;
mod tiling;
mod views;

use cannbot_base::Result;
use cannbot_compiler::Files;
use serde_json::Value;

pub(crate) use self::check::{check, counts, failures};
pub(crate) use self::host::Language;
pub(crate) use self::names::{Names, listed};
pub(crate) use self::program::Program;
use crate::{Route, Subject};

/// What both routes with these kernels have: each template with the file that it becomes. `*` is the package,
/// and `#` the operator's name.
const KERNELS: [(&str, &str); 7] = [
    ("triton/package/kernels.py", "*/kernels.py"),
    ("triton/package/stages.py", "*/stages.py"),
    ("triton/compile_kernels.py", "compile_kernels.py"),
    ("triton/plan_buffers.py", "plan_buffers.py"),
    ("triton/cases.py", "cases.py"),
    ("triton/tools.sh", "tools.sh"),
    ("triton/gitignore", ".gitignore"),
];
const FUNCTIONS: (&str, &str) = ("triton/package/functions.py", "*/functions.py");

const LAUNCHER: [(&str, &str); 9] = [
    ("triton/package/init.py", "*/__init__.py"),
    ("triton/package/launch.py", "*/launch.py"),
    ("triton/package/plan.py", "*/plan.py"),
    ("triton/package/shapes.py", "*/shapes.py"),
    ("triton/test.py", "run_tests.py"),
    ("triton/interpreter.py", "interpreter.py"),
    ("triton/build.sh", "build.sh"),
    ("triton/run.sh", "run.sh"),
    ("triton/README.md", "README.md"),
];

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let program = Program::of(subject.spec, subject.chip, Route::Triton)?;
    let mut fields = program.fields(subject.chip, Language::Python);
    fields["launcher"] = launcher::fields(&program);
    with_kernels(subject, &LAUNCHER, &fields)
}

/// Renders a route's own files, and those of the kernels. `fields` has what [`Program::fields`] gives.
pub(crate) fn with_kernels(subject: &Subject<'_>, own: &[(&str, &str)], fields: &Value) -> Result<Files> {
    let functions = (fields["needs_functions"] == true).then_some(&FUNCTIONS);
    let render = |&(template, file): &(&str, &str)| {
        let file = file.replace('*', fields["package"].as_str().unwrap_or_default()).replace('#', subject.spec.name());
        Ok((file, subject.templates.render(&format!("export/{template}"), fields)?))
    };
    KERNELS.iter().chain(functions).chain(own).map(render).collect()
}
