//! A workflow as it is written in `workflows/<name>.yaml`.

use cannbot_agents::Roles;
use cannbot_base::data::Overrides;
use cannbot_base::yaml::{self, Step as At};
use cannbot_base::{Error, Phrase, Result, Source, text};
use cannbot_export::Route;
use include_dir::{Dir, include_dir};
use schemars::JsonSchema;
use serde::Deserialize;

use super::gates::Gate;
use super::steps::Step;

static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../workflows");

pub(crate) const DEFAULT: &str = "ops-direct-invoke";
const FORMAT: u32 = 1;
const MAX_LIMIT: usize = 20;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workflow {
    #[serde(rename = "format")]
    _format: Option<u32>,
    pub(crate) name: String,
    /// Where a run goes once a failure can no longer be mended.
    pub(crate) on_giving_up: Option<String>,
    /// The route that the step `export` takes, as `cannbot export` names it.
    #[schemars(with = "Option<String>")]
    pub(crate) export: Option<Route>,
    pub(crate) stages: Vec<Stage>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stage {
    pub(crate) id: String,
    pub(crate) title: Phrase,
    pub(crate) role: String,
    /// Passed over unless a failure leads here.
    #[serde(default)]
    pub(crate) only_after_failure: bool,
    pub(crate) steps: Vec<Step>,
    pub(crate) gate: Gate,
    /// Where a pass leads, if not to the next stage.
    pub(crate) then: Option<String>,
    pub(crate) on_failure: Option<Recovery>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recovery {
    pub(crate) go_to: String,
    /// How often that stage may be entered in one run.
    pub(crate) limit: usize,
}

impl Workflow {
    pub(crate) fn load(name: &str, overrides: &Overrides, roles: &Roles) -> Result<Self> {
        let files = overrides.load("workflows", &EMBEDDED, "yaml")?;
        let source = files.get(&format!("{name}.yaml")).ok_or_else(|| {
            let names = files.keys().map(|file| file.trim_end_matches(".yaml"));
            Error::input(format!("unknown workflow `{name}`"))
                .with_help(format!("the workflows are: {}", text::join(names, ", ")))
        })?;
        Ok(Self { name: name.to_owned(), ..Self::parse(source, roles)? })
    }

    pub(crate) fn check_all(overrides: &Overrides, roles: &Roles) -> Result<()> {
        overrides
            .load("workflows", &EMBEDDED, "yaml")?
            .values()
            .try_for_each(|source| Self::parse(source, roles).map(drop))
    }

    pub(super) fn parse(source: &Source, roles: &Roles) -> Result<Self> {
        yaml::check_format(source, FORMAT)?;
        let workflow: Self = yaml::parse(source)?;
        let at = |path: &[At<'_>], error: Error| error.at(source, yaml::span(source, path));
        let index = |id: &str| workflow.index(id).ok_or_else(|| Error::input(format!("there is no stage `{id}`")));
        workflow
            .on_giving_up
            .as_deref()
            .map(index)
            .transpose()
            .map_err(|error| at(&[At::Value("on_giving_up")], error))?;
        for (position, stage) in workflow.stages.iter().enumerate() {
            let at = |key, error| at(&[At::Value("stages"), At::Item(position), At::Value(key)], error);
            let is_word = stage.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            if !is_word || workflow.index(&stage.id) != Some(position) {
                return Err(at(
                    "id",
                    Error::input("each stage needs an id of its own, of letters, digits, `-` and `_`"),
                ));
            }
            if workflow.export.is_none() && stage.steps.contains(&Step::Export) {
                let error =
                    Error::input("the step `export` needs a route").with_help("add `export: aclnn` beside `name`");
                return Err(at("steps", error));
            }
            roles.get(&stage.role).map_err(|error| at("role", error))?;
            let then = stage.then.as_deref().map(index).transpose().map_err(|error| at("then", error))?;
            // Only a failure has a limit, so only a failure may start a loop.
            if then.is_some_and(|then| {
                (then <= position && !stage.only_after_failure) || workflow.stages[then].only_after_failure
            }) {
                return Err(at("then", Error::input("`then` would loop for ever; use `on_failure` with a limit")));
            }
            if let Some(recovery) = &stage.on_failure {
                index(&recovery.go_to).map_err(|error| at("on_failure", error))?;
                if recovery.limit > MAX_LIMIT {
                    return Err(at("on_failure", Error::input(format!("a limit can be at most {MAX_LIMIT}"))));
                }
            }
        }
        match workflow.stages.is_empty() {
            true => Err(at(&[At::Key("stages")], Error::input("a workflow needs at least one stage"))),
            false => Ok(workflow),
        }
    }

    pub(super) fn stage_with(&self, step: Step) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.steps.contains(&step))
    }

    pub(crate) fn index(&self, id: &str) -> Option<usize> {
        self.stages.iter().position(|stage| stage.id == id)
    }
}
