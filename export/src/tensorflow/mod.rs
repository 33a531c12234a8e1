//! The Triton kernels in a TensorFlow graph: a library that declares the operator, and one with which GE launches it.

mod op;

use std::path::Path;
use std::process::Command;

use cannbot_base::Result;
use cannbot_compiler::{Files, wrap_cpp};

use crate::tool::{self, Python};
use crate::triton::{self, Language, Program};
use crate::{Check, Checked, Route, Subject};

/// Each template with the file that it becomes. `*` is the kernels' package, and `#` the operator's name.
const FILES: [(&str, &str); 17] = [
    ("triton/package/bare_init.py", "*/__init__.py"),
    ("tensorflow/plan/shapes.h", "plan/shapes.h"),
    ("tensorflow/plan/plan.h", "plan/plan.h"),
    ("tensorflow/tf_op/op.cc", "tf_op/#_op.cc"),
    ("tensorflow/tf_op/build.sh", "tf_op/build.sh"),
    ("tensorflow/ge_op/op.cpp", "ge_op/#_op.cpp"),
    ("tensorflow/ge_op/binaries.h", "ge_op/binaries.h"),
    ("tensorflow/ge_op/embed_kernels.py", "ge_op/embed_kernels.py"),
    ("tensorflow/ge_op/npu_supported_ops.json", "ge_op/npu_supported_ops.json"),
    ("tensorflow/ge_op/build.sh", "ge_op/build.sh"),
    ("tensorflow/graphs.py", "graphs.py"),
    ("tensorflow/check_shapes.py", "check_shapes.py"),
    ("tensorflow/run_graphs.py", "run_graphs.py"),
    ("tensorflow/run_tests.py", "run_tests.py"),
    ("tensorflow/build.sh", "build.sh"),
    ("tensorflow/run.sh", "run.sh"),
    ("tensorflow/README.md", "README.md"),
];

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let mut fields = Program::of(subject.spec, subject.chip, Route::Tensorflow)?.fields(subject.chip, Language::Cpp);
    fields["op"] = op::fields(subject.spec, &fields["signatures"]);
    let mut files = triton::with_kernels(subject, &FILES, &fields)?;
    let is_cpp = |file: &str| [".h", ".cc", ".cpp"].iter().any(|extension| file.ends_with(extension));
    files.iter_mut().filter(|(file, _)| is_cpp(file)).for_each(|(_, text)| *text = wrap_cpp(text));
    Ok(files)
}

/// Builds the TensorFlow library, loads it, and has it infer the shapes of the frozen cases.
pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let (mut check, variable) = (Check::default(), Python::variable(Route::Tensorflow));
    let python = Python::with(Route::Tensorflow, &["tensorflow"], subject.cancel)?;
    if python.is_none() {
        check.lacks("TensorFlow", format!("`pip install tensorflow-cpu`; name that Python in {variable}"));
    }
    if which::which(std::env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or("g++".into())).is_err() {
        check.lacks("g++", "install it with the system's package manager, or name a C++ compiler in CXX");
    }
    let Some(python) = python.filter(|_| check.missing.is_empty()) else { return Ok(check) };
    let (scratch, folder) = (cannbot_base::fs::scratch_dir()?, std::path::absolute(folder).unwrap_or(folder.into()));

    let mut build = Command::new("bash");
    build.arg(folder.join("tf_op/build.sh")).arg(scratch.path()).current_dir(scratch.path());
    let built = tool::run(build.env(variable, python.path()), subject.cancel)?;
    if !built.succeeded {
        let errors = built.printed.lines().find(|line| line.contains("error"));
        check.failed(
            format!("libcustom_ops.so does not build:\n{}", errors.map_or_else(|| built.last_lines(), str::to_owned)),
            "run `bash tf_op/build.sh` in export/tensorflow to see all that the compiler says",
        );
        return Ok(check);
    }
    let mut infer = python.command(scratch.path());
    infer.arg(folder.join("check_shapes.py")).arg(scratch.path().join("libcustom_ops.so"));
    let inferred = tool::run(infer.env("TF_CPP_MIN_LOG_LEVEL", "2"), subject.cancel)?;
    match triton::counts(&inferred, " inferred, 0 failed") {
        Some(counts) => check.passed(
            Checked::Compiled,
            format!("libcustom_ops.so builds and loads, with static and partly unknown shapes in {counts}"),
        ),
        None => check.failed(
            format!("libcustom_ops.so does not load, or infers a wrong shape:\n{}", triton::failures(&inferred)),
            "run `python3 check_shapes.py build/libcustom_ops.so` in export/tensorflow, after `bash tf_op/build.sh`",
        ),
    }
    Ok(check)
}
