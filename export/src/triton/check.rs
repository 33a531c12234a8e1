//! Runs the frozen cases under Triton-Ascend's interpreter, and the kernels through the vendor's buffer planning.

use std::path::Path;

use cannbot_base::{DType, Result};

use crate::tool::{self, Python, Ran};
use crate::{Check, Checked, Route, Subject};

const SHOWN_FAILURES: usize = 5;
/// Upstream Triton has the same name, and the interpreter's loops fail from NumPy 2.4 on.
const IS_USABLE: &str = "import sys, numpy, triton.backends.ascend; \
    sys.exit(tuple(map(int, numpy.__version__.split('.')[:2])) >= (2, 4))";

pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let (mut check, scratch) = (Check::default(), cannbot_base::fs::scratch_dir()?);
    let variable = Python::variable(Route::Triton);
    let run = |python: &Python, is_interpreted: bool, arguments: &[&std::ffi::OsStr]| {
        let mut command = python.command(scratch.path());
        command
            .env("TRITON_HOME", scratch.path())
            .env("TRITON_CACHE_DIR", scratch.path())
            .env("TMPDIR", scratch.path());
        tool::run(
            command.env("TRITON_INTERPRET", if is_interpreted { "1" } else { "0" }).args(arguments),
            subject.cancel,
        )
    };
    let python = match Python::with(Route::Triton, &["numpy", "torch", "triton"], subject.cancel)? {
        Some(python) if run(&python, true, &["-c".as_ref(), IS_USABLE.as_ref()])?.succeeded => python,
        _ => {
            let install = "pip install triton-ascend ascendnpu-ir pybind11 torch 'numpy<2.4'";
            check.lacks("triton-ascend", format!("with Python 3.11, `{install}`; name that Python in {variable}"));
            return Ok(check);
        }
    };
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());

    let cases = run(&python, true, &[folder.join("run_tests.py").as_ref()])?;
    match counts(&cases, " passed, 0 failed") {
        Some(counts) => {
            let has_bfloat16 =
                subject.spec.types().iter().any(|&types| {
                    subject.spec.tensors().any(|tensor| tensor.element.resolve(types) == DType::BFloat16)
                });
            let note = if has_bfloat16 { "; for bfloat16, with its rounding and `tl.dot` corrected" } else { "" };
            check.passed(Checked::Run, format!("the frozen cases under Triton-Ascend's interpreter: {counts}{note}"));
        }
        None => check.failed(
            format!("the Triton kernels fail under the interpreter:\n{}", failures(&cases)),
            "run `TRITON_INTERPRET=1 python3 run_tests.py` in export/triton to see every case",
        ),
    }

    if Python::with(Route::Triton, &["ascendnpuir"], subject.cancel)?.is_none() {
        check.lacks("ascendnpu-ir", format!("`{} -m pip install ascendnpu-ir`", python.path().display()));
        return Ok(check);
    }
    let planning = run(&python, false, &[folder.join("plan_buffers.py").as_ref(), subject.chip.name.as_ref()])?;
    match counts(&planning, " planned, 0 failed") {
        Some(counts) => {
            let what = format!("each dtype and tile in ascendnpu-ir's buffer planning for {}", subject.chip.name);
            check.passed(Checked::Compiled, format!("{what}: {counts}"));
        }
        None => check.failed(
            format!("the vendor's compiler rejects a Triton kernel:\n{}", failures(&planning)),
            "if a buffer overflows, halve that tile in stages.py",
        ),
    }
    Ok(check)
}

/// The last line of a script that has passed, which must say so too.
pub(crate) fn counts<'a>(ran: &'a Ran, passed: &str) -> Option<&'a str> {
    ran.printed.lines().rev().find(|line| line.contains(passed)).filter(|_| ran.succeeded)
}

/// The first lines that a script has marked with FAIL, or else its last lines.
pub(crate) fn failures(ran: &Ran) -> String {
    let mut failed =
        Vec::from_iter(ran.printed.lines().filter_map(|line| line.strip_prefix("FAIL ")).map(str::to_owned));
    if failed.len() > SHOWN_FAILURES {
        let more = failed.split_off(SHOWN_FAILURES).len();
        failed.push(format!("and {more} more"));
    }
    if failed.is_empty() { ran.last_lines() } else { failed.join("\n") }
}
