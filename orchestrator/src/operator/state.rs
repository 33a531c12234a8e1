//! What a run has decided and found: `.cannbot/state.json`.

use std::collections::BTreeMap;

use cannbot_agents::{Budget, Limits};
use cannbot_base::profile::CacheState;
use cannbot_base::rules::gates::LOOSENED_TOLERANCE;
use cannbot_base::{Chip, Finding, Language, Location, Phrase, Result, Severity, Verdict, hash};
use cannbot_compiler::{Files, Plan};
use cannbot_device::Environment;
use cannbot_spec::Spec;
use cannbot_spec::request::Aspect;
use cannbot_tuner::Tuned;
use cannbot_verify::host::Tiling;
use cannbot_verify::origin::{self, Agreement, Origin};
use cannbot_verify::performance::Performance;
use cannbot_verify::review::Review;
use cannbot_verify::run::{Counts, Status, Verification};
use cannbot_verify::suite::{Case, Suite};
use serde::{Deserialize, Serialize};

use super::{Adoption, Comparison, Operator};
use crate::workflow::{Exported, Progress};

pub(super) const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) format: u32,
    /// The version of cannbot that began the run.
    pub(crate) version: String,
    pub(crate) workflow: String,
    pub(crate) soc: String,
    pub(crate) brief: Brief,
    pub(crate) progress: Progress,
    pub(crate) environment: Option<Environment>,
    pub(crate) frozen: Option<Frozen>,
    /// What the compiler decided, if it wrote the kernel.
    pub(crate) plan: Option<Plan>,
    pub(crate) kernel_author: Author,
    pub(crate) tester_has_worked: bool,
    pub(crate) evidence: Evidence,
    /// What the tuner found for each case that it has searched. The tuning table is written from it.
    #[serde(default)]
    pub(crate) tuned: Vec<Tuned>,
    /// The kernel that a model is changing, as it was.
    pub(crate) before: Option<Attempt>,
    /// Why changes were rolled back.
    pub(crate) setbacks: Vec<Phrase>,
    /// Why the developer was stopped in the middle of its work, which a resume goes on with.
    #[serde(default)]
    pub(crate) pause: Option<Finding>,
    /// Why agents were stopped.
    pub(crate) stops: Vec<Finding>,
    pub(crate) budget: Budget,
}

/// What was asked for, beyond the spec.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub(crate) request: Option<String>,
    /// The msopgen prototype that it started from, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prototype: Option<String>,
    pub(crate) language: Language,
    pub(crate) defaults: Vec<Aspect>,
    pub(crate) spec_author: Author,
    /// Whether the user gave the Python of a spec that a model wrote.
    pub(crate) reference_is_users: bool,
    pub(crate) freeform: bool,
    /// Whether the kernel is to be written outside cannbot, from a skeleton.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_hand: bool,
    /// Whether a model outside cannbot set a looser tolerance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_loosened_by_model: bool,
    /// The architect's advice to the developer.
    pub(crate) approach: String,
    /// What the user wants of the perf-tuner.
    pub(crate) wish: Option<String>,
    #[serde(default)]
    pub(crate) kept: Kept,
    /// What `cannbot tune` asked for, until the search has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) aim: Option<Aim>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) listed: Option<Listed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) adoption: Option<Adoption>,
}

/// The line of a batch that asked for an operator.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Listed {
    /// The list's file.
    pub(crate) list: String,
    pub(crate) line: String,
    /// Of the line, the files that it names, and the settings.
    pub(crate) digest: String,
    /// How many the line makes.
    pub(crate) operators: usize,
}

/// Cases to tune, and what the timing model is to assume.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Aim {
    pub(crate) cases: Vec<Case>,
    pub(crate) cache: CacheState,
    /// Constants, as `NAME=NUMBER`.
    pub(crate) overrides: Vec<String>,
}

/// The work that a revised operator takes over from the one before it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// They take the place of the generated ones.
    pub(crate) files: Files,
    pub(crate) cases: Vec<Case>,
    /// Whether a model wrote the kernel among the files.
    pub(crate) by_model: bool,
    /// Generated files that the new spec does not need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) outdated: Vec<String>,
    /// This and the origin move to their own places when the spec is frozen.
    #[serde(skip)]
    pub(crate) tuned: Vec<Tuned>,
    #[serde(skip)]
    pub(crate) origin: Option<Origin>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Author {
    /// cannbot's own code: the request reader or the compiler.
    #[default]
    Compiler,
    User,
    Model,
}

/// What the kernel is judged by. After analysis only cases can be added to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Frozen {
    pub(crate) spec: String,
    pub(crate) suite: Suite,
    /// The hash of each file that goes into the build and that no model may write.
    pub(crate) host: BTreeMap<String, String>,
    /// The PyTorch code that the spec was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Origin>,
    /// Of all the above.
    pub(crate) digest: String,
}

impl Frozen {
    pub(crate) fn new(spec: &Spec, suite: Suite, origin: Option<Origin>, scaffold: &Files) -> Self {
        let mut frozen =
            Self { spec: spec.source.text.to_string(), suite, host: BTreeMap::new(), origin, digest: String::new() };
        frozen.set_host(scaffold);
        frozen
    }

    pub(crate) fn set_host(&mut self, scaffold: &Files) {
        let built = scaffold.iter().filter(|(path, _)| super::is_source(path));
        self.host = built.map(|(path, text)| (path.clone(), hash::of_parts([text]))).collect();
        self.digest = self.content_digest();
    }

    pub(crate) fn add_cases(&mut self, cases: Vec<Case>) {
        self.suite.extend(cases);
        self.digest = self.content_digest();
    }

    pub(super) fn content_digest(&self) -> String {
        let cases = self.suite.cases().iter().map(Case::to_string);
        let files = self.host.values().cloned().chain(self.origin.as_ref().map(Origin::contents));
        hash::of_parts([self.spec.clone()].into_iter().chain(cases).chain(files))
    }

    /// The folder's copy of the imported code: each file's path and text.
    pub(crate) fn origin_files(&self) -> impl Iterator<Item = (String, &str)> {
        let files = self.origin.iter().flat_map(|origin| &origin.files);
        files.map(|(file, text)| (format!("{}/{file}", origin::FOLDER), text.as_str()))
    }
}

/// What the gates found, for the sources with this hash.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub(crate) sources: String,
    /// From the checks before the build, and from the build.
    pub(crate) build: Vec<Finding>,
    pub(crate) verification: Option<Verification>,
    /// With the code that the operator was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) agreement: Option<Agreement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) device: Option<OnDevice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) export: Option<Exported>,
    /// How the host tiles each requested shape.
    pub(crate) tilings: Vec<(Case, Tiling)>,
    pub(crate) performance: Option<Performance>,
    pub(crate) review: Option<Review>,
    /// The reviewing model's.
    pub(crate) remarks: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) comparison: Option<Comparison>,
}

/// What a machine with CANN found, after the simulator had passed every case.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct OnDevice {
    pub(crate) place: String,
    pub(crate) cann: String,
    /// The errors of CANN's compiler.
    pub(crate) build: Vec<Finding>,
    pub(crate) card: Option<u32>,
    pub(crate) verification: Option<Verification>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) snapshot: String,
    pub(crate) author: Author,
    pub(crate) evidence: Evidence,
}

impl Evidence {
    pub(crate) fn counts(&self) -> Counts {
        let designed = self.verification.as_ref().map(Verification::counts).unwrap_or_default();
        designed + self.agreement.as_ref().map(Agreement::counts).unwrap_or_default()
    }

    pub(crate) fn counts_line(&self) -> String {
        let Counts { passed, failed, skipped } = self.counts();
        format!("{passed} passed, {failed} failed, {skipped} not run")
    }

    /// Whether it built, and every case ran and passed.
    pub(crate) fn passes(&self) -> bool {
        Verdict::of(&self.build) != Verdict::Fail
            && self.verification.as_ref().is_some_and(|own| own.verdict() != Verdict::Fail)
            && self.agreement.as_ref().is_none_or(Agreement::passes)
            && self.device_agrees()
    }

    pub(crate) fn device_agrees(&self) -> bool {
        self.device.iter().all(|own| own.build.is_empty())
            && self.on_card().is_none_or(|own| own.verdict() != Verdict::Fail)
    }

    /// The cases as a card ran them.
    pub(crate) fn on_card(&self) -> Option<&Verification> {
        self.device.as_ref()?.verification.as_ref()
    }

    /// What only CANN's compiler or a card found.
    pub(crate) fn device_faults(&self, locate: &dyn Fn(&str) -> Option<Location>) -> Vec<Finding> {
        let from_cases =
            self.on_card().map(|own| own.findings(locate)).unwrap_or_default().into_iter().filter(Finding::is_error);
        let from_cases = from_cases.map(|finding| finding.with_note("on the card; the simulator passes this case"));
        self.device.iter().flat_map(|own| own.build.clone()).chain(from_cases).collect()
    }

    /// The seed of the inputs on which a case failed.
    pub(crate) fn failing_seed(&self) -> Option<u64> {
        self.verification.as_ref().filter(|_| self.counts().failed > 0 || !self.device_agrees()).map(|own| own.seed)
    }

    /// How many of these cases passed; `None`, which is less, if nothing was built.
    pub(crate) fn standing(&self, cases: &Suite) -> Option<usize> {
        let results = self.verification.iter().flat_map(|verification| &verification.results);
        let passed = results.filter(|result| result.status == Status::Passed && cases.contains(&result.case));
        (Verdict::of(&self.build) != Verdict::Fail).then(|| passed.count())
    }

    /// The cases that were judged.
    pub(crate) fn suite(&self) -> Suite {
        let mut suite = Suite::default();
        suite.extend(self.verification.iter().flat_map(|own| &own.results).map(|result| result.case.clone()));
        suite
    }

    /// From the build and the cases.
    pub(crate) fn faults(&self, operator: &Operator) -> Vec<Finding> {
        let from_cases = self.verification.iter().flat_map(|own| own.findings(&|function| operator.locate(function)));
        let mut faults: Vec<Finding> = self.build.iter().cloned().chain(from_cases).collect();
        let mut from_origin = self.agreement.as_ref().map(Agreement::findings).unwrap_or_default();
        from_origin
            .retain(|new| !faults.iter().any(|known| (known.rule, &known.location) == (new.rule, &new.location)));
        faults.extend(from_origin);
        faults.extend(self.device_faults(&|function| operator.locate(function)));
        faults
    }
}

impl State {
    pub(crate) fn new(brief: Brief, workflow: &str, chip: &Chip) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            workflow: workflow.to_owned(),
            soc: chip.name.clone(),
            brief,
            progress: Progress::default(),
            environment: None,
            frozen: None,
            plan: None,
            kernel_author: Author::Compiler,
            tester_has_worked: false,
            evidence: Evidence::default(),
            tuned: Vec::new(),
            before: None,
            setbacks: Vec::new(),
            pause: None,
            stops: Vec::new(),
            budget: Budget::new(Limits::default()),
        }
    }

    /// Whether a model has written the sources, or is in the middle of changing them.
    pub(crate) fn has_models_work(&self) -> bool {
        let is_changing = self.before.is_some() && !self.progress.is_finished() && self.budget.total().tool_calls > 0;
        self.kernel_author == Author::Model || is_changing
    }

    /// Records who has edited the sources. Tells whether sources that passed as a person's are now to be a model's.
    pub(crate) fn note_edits(&mut self, is_stale: bool, strict: bool) -> bool {
        if is_stale {
            self.kernel_author = if self.has_models_work() { Author::Model } else { Author::User };
        }
        let is_newly_distrusted = strict && self.kernel_author == Author::User;
        if is_newly_distrusted {
            self.kernel_author = Author::Model;
        }
        is_newly_distrusted
    }

    pub(crate) fn note_stop(&mut self, finding: Finding) {
        if !self.stops.contains(&finding) {
            self.stops.push(finding);
        }
    }

    /// Everything that bears on the verdict, the gravest first.
    pub(crate) fn findings(&self, operator: Option<&Operator>) -> Vec<Finding> {
        let evidence = &self.evidence;
        let mut findings = operator.map(|operator| evidence.faults(operator)).unwrap_or_default();
        if let Some((operator, frozen)) = operator.zip(self.frozen.as_ref()) {
            let changes = operator.changes_since(frozen, self.kernel_author == Author::Model);
            let unreported: Vec<Finding> = changes.into_iter().filter(|change| !findings.contains(change)).collect();
            findings.extend(unreported);
        }
        findings.extend(evidence.performance.iter().flat_map(|performance| performance.findings.clone()));
        findings.extend(
            evidence.review.iter().flat_map(Review::findings).filter(|finding| finding.severity > Severity::Note),
        );
        findings.extend(evidence.comparison.as_ref().and_then(crate::report::adoption::finding));
        findings.extend(evidence.remarks.iter().chain(&self.pause).chain(&self.stops).cloned());
        findings.extend(evidence.export.iter().flat_map(Exported::findings));
        findings.extend(self.brief.is_loosened_by_model.then(|| {
            Finding::new(
                &LOOSENED_TOLERANCE,
                "a model set a looser tolerance than the default",
                "tell the user, unless the user gave that number",
            )
        }));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings
    }

    /// Whatever stages a workflow has, a pass needs every case passed on the sources as they now are.
    pub(crate) fn verdict(&self, operator: Option<&Operator>, findings: &[Finding]) -> Result<Verdict> {
        let is_current =
            operator.map(Operator::sources_hash).transpose()?.is_some_and(|hash| hash == self.evidence.sources);
        Ok(if is_current && self.evidence.passes() && !self.progress.gave_up {
            Verdict::of(findings)
        } else {
            Verdict::Fail
        })
    }
}
