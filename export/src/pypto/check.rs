//! Has PyPTO's verifier run the frozen cases on the CPU, through the export's own test.

use std::collections::BTreeMap;
use std::path::Path;

use cannbot_base::rules::gates::EXPORT_FAILED;
use cannbot_base::{Error, Finding, Result, Severity};
use serde::Deserialize;

use crate::tool::{self, Python};
use crate::{Check, Checked, Route, Subject};

const SHOWN_FAILURES: usize = 3;

#[derive(Deserialize)]
struct Report {
    /// Why the verifier cannot run here.
    #[serde(default)]
    lacks: Option<String>,
    #[serde(default)]
    cases: Vec<Outcome>,
}

#[derive(Deserialize)]
struct Outcome {
    case: String,
    status: Status,
    reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Passed,
    Failed,
    Skipped,
}

pub(crate) fn check(subject: &Subject<'_>, folder: &Path) -> Result<Check> {
    let mut check = Check::default();
    let Some(python) = Python::with(Route::Pypto, &["numpy", "pypto", "sympy", "torch"], subject.cancel)? else {
        let variable = Python::variable(Route::Pypto);
        let install = "`pip install pypto==0.2.0 numpy sympy torch` in a Python from 3.9 to 3.12";
        check.lacks("PyPTO", format!("run {install}, and name that Python in {variable}"));
        return Ok(check);
    };
    let scratch = cannbot_base::fs::scratch_dir()?;
    let (name, report) = (subject.spec.name(), scratch.path().join("report.json"));
    let test = folder.join(format!("test_{name}.py"));
    let test = std::path::absolute(&test).map_err(|cause| Error::io("find", &test, &cause))?;
    let mut command = python.command(scratch.path());
    let ran = tool::run(command.arg(test).args(["--verifier", "--report"]).arg(&report), subject.cancel)?;
    let again = format!("run `python3 test_{name}.py --verifier` in {}", Route::Pypto.folder());
    let report = std::fs::read(&report).ok().and_then(|bytes| serde_json::from_slice::<Report>(&bytes).ok());
    let Some(Report { lacks, cases }) = report else {
        check.failed(format!("the test ended with no result:\n{}", ran.last_lines()), again);
        return Ok(check);
    };
    if let Some(reason) = lacks {
        check.lacks("PyPTO's verifier", reason);
        return Ok(check);
    }

    let with = |status| Vec::from_iter(cases.iter().filter(move |outcome| outcome.status == status));
    let (passed, failed, skipped) = (with(Status::Passed).len(), with(Status::Failed), with(Status::Skipped));
    let frozen = subject.suite.cases().len();
    for Outcome { case, reason, .. } in failed.iter().take(SHOWN_FAILURES) {
        check.failed(format!("{case} fails, as do {} of {frozen} cases in all: {reason}", failed.len()), &again);
    }
    // An empty case passes with no kernel, and says so.
    let computed = with(Status::Passed).iter().filter(|outcome| outcome.reason.is_empty()).count();
    if failed.is_empty() && (computed == 0 || cases.len() < frozen) {
        check.failed(
            format!("the kernel has passed {computed} of the {frozen} frozen cases, and seen {}", cases.len()),
            &again,
        );
    }
    if check.findings.is_empty() {
        let what = "PyPTO's verifier passes the kernel against the golden, and both are within the precision rule";
        check.passed(Checked::Run, format!("{what}, in {passed} of {} cases", cases.len()));
    }
    let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
    skipped.iter().for_each(|outcome| *reasons.entry(&outcome.reason).or_default() += 1);
    for (reason, count) in reasons {
        let message = format!("{count} of the cases were not run: {reason}");
        let finding = Finding::new(&EXPORT_FAILED, message, "use the Ascend C kernel for such calls");
        check.findings.push(finding.with_severity(Severity::Warning));
    }
    Ok(check)
}
