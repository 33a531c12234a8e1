//! The steps that a stage can name. Each has a built-in procedure; with a model set, the stage's role may go further.
//!
//! A step that was cut off runs again from its start, so each must be safe to repeat.

mod adoption;
mod analysis;
mod finish;
mod kernel;
mod search;
mod testing;

use cannbot_base::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::job::Job;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    ProbeEnvironment,
    WriteSpec,
    FreezeSpec,
    WriteDesign,
    WriteProject,
    WriteKernel,
    Bind,
    Build,
    AddCases,
    RunCases,
    KeepBest,
    Diagnose,
    Repair,
    Search,
    Measure,
    Tune,
    Review,
    AnswerReview,
    Compare,
    Export,
}

impl Step {
    pub(super) fn run(self, job: &mut Job<'_>, role: &str) -> Result<()> {
        match self {
            Self::ProbeEnvironment => {
                job.probe_environment();
                Ok(())
            }
            Self::WriteSpec => analysis::write_spec(job, role),
            Self::FreezeSpec => analysis::freeze_spec(job),
            Self::WriteDesign => {
                job.operator.as_ref().map_or(Ok(()), |operator| job.documents(operator).write_design())
            }
            Self::WriteProject => kernel::write_project(job),
            Self::WriteKernel => kernel::write_kernel(job, role),
            Self::Bind => adoption::bind(job, role),
            Self::Compare => adoption::compare(job),
            Self::Build => kernel::build(job),
            Self::AddCases => testing::add_cases(job, role),
            Self::RunCases => testing::run_cases(job),
            Self::KeepBest => testing::keep_best(job),
            Self::Diagnose => kernel::diagnose(job),
            Self::Repair => kernel::repair(job, role),
            Self::Search => search::search(job),
            Self::Measure => finish::measure(job),
            Self::Tune => finish::tune(job, role),
            Self::Review => finish::review(job, role),
            Self::AnswerReview => finish::answer_review(job, role),
            Self::Export => super::export::export(job),
        }
    }
}
