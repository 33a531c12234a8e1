//! One module a command. Each has its `Args` and a `run` that emits events and returns the outcome.

mod adopt;
mod batch;
mod convert;
mod docs;
mod doctor;
mod exec;
mod explain;
mod export;
mod graph;
mod init;
mod list;
mod matrix;
mod perf;
mod review;
mod run;
mod schema;
mod sim;
mod target;
mod tune;
mod update;
mod verify;

use cannbot_base::{Cancel, Result};
use cannbot_spec::Spec;
use clap::Subcommand;

use crate::event::{Events, Outcome};

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Take a request or a spec through the whole workflow
    Run(run::Args),
    /// Continue a run that was stopped, or report a finished one again
    Resume(run::ResumeArgs),
    /// Take up an edited spec.yaml or a new cannbot, keeping your edits to the sources
    Update(update::Args),
    /// Bring a hand-written kernel into the workflow
    Adopt(adopt::Args),
    /// Rebuild operators and rerun every case on their sources as they now are
    Verify(verify::Args),
    /// Take every line of a file through the workflow, skipping what is unchanged
    Batch(batch::Args),
    /// Join the results of a batch's or a verification's shards
    Merge(batch::MergeArgs),
    /// Build an operator, and run nothing
    Build(verify::BuildArgs),
    /// Run an operator's kernel on your own tensors
    Exec(exec::Args),
    /// Time an operator or read a profile, and judge it against its bound
    Perf(perf::Args),
    /// Search for the fastest settings of an operator's tiling, and verify them
    Tune(tune::Args),
    /// Write the glue that lets a framework call an operator, and check it
    Export(export::Args),
    /// Turn a registry-invoke operator into a direct-invoke project
    Convert(convert::Args),
    /// Find, fuse and build the operators of an ONNX model, and run it
    Graph(graph::Args),
    /// Show what this machine has, and which device will be used
    Doctor(doctor::Args),
    /// Build and run any Ascend C program on the simulator
    Sim(sim::Args),
    /// Review any Ascend C source, and score it in five categories
    Review(review::Args),
    /// Explain a rule, a CANN error code or a device log
    Explain(explain::Args),
    /// List the operators that a request can ask for by name
    List,
    /// Search the skills, the rules and the vendor's documentation
    Docs(docs::Args),
    /// Install the skills, agents and MCP server into OpenCode, Claude Code or Codex
    Init(init::Args),
    /// Serve the tools over MCP on stdio
    Mcp(crate::mcp::Args),
    /// Print the JSON Schema of a spec, a workflow or the settings
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(schema::CompletionArgs),
}

/// What every command is given.
pub(crate) struct Context {
    pub(crate) events: Events,
    /// Whether stdout is taken by JSON Lines.
    pub(crate) json: bool,
    pub(crate) cancel: Cancel,
    /// Someone to ask. A headless run has nobody.
    pub(crate) user: Option<Box<dyn User>>,
}

/// The person at a chat. An error from either call ends the run, with nothing written.
pub(crate) trait User: Send + Sync {
    fn ask(&self, question: &str) -> Result<String>;
    /// Shows the spec before it is frozen.
    fn confirm(&self, spec: &Spec) -> Result<()>;
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Resume(args) => run::resume(&args, context),
            Self::Update(args) => update::run(&args, context),
            Self::Adopt(args) => adopt::run(&args, context),
            Self::Verify(args) => verify::run(&args, context),
            Self::Batch(args) => batch::run(&args, context),
            Self::Merge(args) => batch::merge(&args, context),
            Self::Build(args) => verify::build(&args, context),
            Self::Exec(args) => exec::run(&args, context),
            Self::Perf(args) => perf::run(&args, context),
            Self::Tune(args) => tune::run(&args, context),
            Self::Export(args) => export::run(&args, context),
            Self::Convert(args) => convert::run(args),
            Self::Graph(args) => graph::run(&args, context),
            Self::Doctor(args) => doctor::run(&args, context),
            Self::Sim(args) => sim::run(args, context),
            Self::Review(args) => review::run(&args, context),
            Self::Explain(args) => explain::run(&args, context),
            Self::List => list::run(context),
            Self::Docs(args) => docs::run(&args, context),
            Self::Init(args) => init::run(&args, context),
            Self::Mcp(_) => unreachable!("`main` serves it, with no stream of events"),
            Self::Schema(args) => schema::run(&args, context),
            Self::Completions(args) => schema::completions(&args, context),
        }
    }
}
