//! The roles that a model plays: what each is told, and the tools that it is handed.

pub(crate) mod architect;
pub(crate) mod binder;
pub(crate) mod developer;
pub(crate) mod reviewer;
pub(crate) mod tester;
pub(crate) mod tolerance;

use std::collections::BTreeMap;
use std::path::Path;

use cannbot_agents::{
    Access, Agent, Budget, Ending, Folder, Journal, Limits, Model, Roles, Skills, Stop, Submission, Tool, Tools,
};
use cannbot_base::data::Overrides;
use cannbot_base::rules::gates::AGENT_STOPPED;
use cannbot_base::{Cancel, Finding, Result};

use crate::event::{Event, Events};
use crate::operator::Operator;
use crate::settings::Settings;

/// Every tool that a role can list.
pub(crate) const TOOLS: [&str; 19] = [
    "render",
    "read_file",
    "search_files",
    "edit_file",
    "write_file",
    "ask_user",
    "submit_requirements",
    "submit_spec",
    "submit_binding",
    "run_cases",
    "object_to_design",
    "finish",
    "add_cases",
    "submit_review",
    "show_catalogue",
    "build_operator",
    "build_spec",
    "tune_kernel",
    "resume_run",
];

pub(crate) struct Team {
    roles: Roles,
    skills: Skills,
    /// A role without one follows its built-in procedure.
    models: BTreeMap<String, Model>,
    pub(crate) limits: Limits,
}

impl Team {
    pub(crate) fn new(roles: Roles, overrides: &Overrides, settings: &Settings) -> Result<Self> {
        let skills = Skills::load(overrides)?;
        let mut models = BTreeMap::new();
        for name in settings.roles.keys() {
            roles.get(name).map_err(|error| error.context("`roles` in the settings"))?;
        }
        for role in roles.iter() {
            if let Some(config) = settings.model_for(&role.name) {
                models.insert(role.name.clone(), Model::new(&config)?);
            }
        }
        Ok(Self { roles, skills, models, limits: settings.budget })
    }

    pub(crate) fn has(&self, role: &str) -> bool {
        self.models.contains_key(role)
    }
}

/// One piece of work for one role.
#[derive(Clone)]
pub(crate) struct Assignment<'a> {
    pub(crate) team: &'a Team,
    pub(crate) role: &'a str,
    pub(crate) journal: Journal,
    pub(crate) budget: &'a Budget,
    pub(crate) cancel: &'a Cancel,
    pub(crate) events: &'a Events,
}

/// What an agent delivered, or the finding that says why it delivered nothing.
pub(crate) type Delivered<T> = Result<Result<T, Finding>>;

impl Assignment<'_> {
    /// The same role on a further piece of work, with a journal of its own.
    fn follow_up(&self, name: &str) -> Self {
        Self { journal: Journal::at(self.journal.path().with_extension(format!("{name}.jsonl"))), ..self.clone() }
    }

    fn with_agent(&self, tools: &Tools<'_>, work: impl FnOnce(Agent<'_>) -> Result<Ending>) -> Result<Ending> {
        let Self { team, role, budget, cancel, .. } = *self;
        let on_event = |event| Event::from_agent(role, event).into_iter().for_each(|event| self.events.emit(event));
        let (model, skills, journal) = (&team.models[role], &team.skills, Some(&self.journal));
        work(Agent { role: team.roles.get(role)?, model, tools, skills, budget, journal, cancel, on_event: &on_event })
    }

    /// Runs the agent until it calls one of the tools that end its turn.
    fn submission(&self, task: &str, tools: &Tools<'_>, ending_tool: &str) -> Delivered<Submission> {
        let reminder = format!("Words alone change nothing. Do the work with your tools, then call `{ending_tool}`.");
        Ok(match self.with_agent(tools, |agent| agent.run_to_submission(task, &reminder))? {
            Ending::Submitted(submission) => Ok(submission),
            Ending::Text(_) => Err(self
                .stopped(&format!("it answered in words, and never called `{ending_tool}`"), "try a stronger model")),
            Ending::Stopped(stop @ Stop::Budget(_)) => {
                Err(self.stopped(&stop.to_string(), "raise `budget` in cannbot.yaml, then `cannbot resume` the operator, or run the request again if it has no folder"))
            }
            Ending::Stopped(stop) => Err(self.stopped(&stop.to_string(), "try a stronger model, or a plainer request")),
        })
    }

    fn stopped(&self, reason: &str, help: &str) -> Finding {
        Finding::new(&AGENT_STOPPED, format!("the {} was stopped: {reason}", self.role), help)
    }
}

/// The file tools for an operator's folder. Run state, settings, builds and past results are out of sight.
fn file_tools(operator: &Operator, to_sources: Access) -> Result<[Tool<'_>; 4]> {
    let editable = operator.editable_files();
    let rule = move |path: &Path| match path.iter().next().and_then(|first| first.to_str()) {
        _ if editable.iter().any(|file| path == Path::new(file)) => to_sources,
        Some("build" | "scripts" | "tests" | "perf" | "cannbot.yaml") | None => Access::Hidden,
        Some(name) if name.starts_with('.') => Access::Hidden,
        Some(_) => Access::Read,
    };
    Ok(Folder::new(operator.dir(), rule)?.tools())
}

/// A file, as a task quotes it.
fn quoted(name: &str, text: &str) -> String {
    format!("<file name=\"{name}\">\n{}\n</file>\n", text.trim_end())
}
