//! The tools that are served. Most are a command, run with no model of ours and on paths inside the project.

use std::path::Path;

use cannbot_agents::{Access, Folder, NoArguments, Reply, Tool, ToolError, Tools};
use cannbot_base::{Cancel, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::digest;
use crate::delegate::Delegate;
use crate::settings::{NO_MODEL, Settings};
use crate::team::architect::show_catalogue;

pub(crate) const TOOLS: [&str; 17] = [
    "doctor",
    "list_operators",
    "run",
    "resume",
    "verify",
    "perf",
    "tune",
    "export",
    "sim",
    "review",
    "explain",
    "search_docs",
    "load_skill",
    "read_file",
    "search_files",
    "edit_file",
    "write_file",
];
const WRITABLE: [&str; 8] = ["asc", "h", "hpp", "cpp", "cc", "py", "yaml", "yml"];
/// Fields of a result that only fill a model's context.
const BULKY: [&str; 4] = ["checks", "coverage", "sweep", "usage"];

type Answered = Result<Reply, ToolError>;

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) cancel: &'a Cancel,
    pub(super) progress: &'a dyn Fn(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Gives this operator's spec. Omit it for all names.
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// A catalogue operator or a formula, with dtypes and shapes: "gate: y = x * sigmoid(x), bf16, [8, 1024]".
    request: Option<String>,
    /// The YAML text of a spec.
    spec: Option<String>,
    /// A spec's file, a PyTorch file or a cann-bench task folder.
    path: Option<String>,
    /// Freeze the spec and stop at a skeleton kernel, for you to write and then `resume`.
    #[serde(default)]
    skeleton: bool,
    /// Also derive the gradient, and build it as <name>_grad.
    #[serde(default)]
    backward: bool,
    /// Replace the operator's folder if it exists.
    #[serde(default)]
    force: bool,
    /// The chip, such as Ascend910B4.
    soc: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Operator {
    /// The operator's folder, such as ops/abs.
    dir: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Timed {
    /// The operator's folder.
    dir: Option<String>,
    /// Such as ["x=4096,4096"]. The spec's own cases by default.
    #[serde(default)]
    shapes: Vec<String>,
    dtype: Option<String>,
    /// For `perf`: what msprof wrote, to be read in place of timing anything.
    profile: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Export {
    /// torch, aclnn, onnx, triton, tensorflow or pypto.
    kind: String,
    /// The operator's folder.
    dir: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Program {
    /// A source file or a project folder.
    path: String,
    /// Macros, as NAME=VALUE.
    #[serde(default)]
    defines: Vec<String>,
    /// For `sim`: the program's arguments.
    #[serde(default)]
    args: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explain {
    /// A rule, such as pipe-race, or a CANN error code, such as 507035.
    code: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Keywords, in Chinese or English.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Load {
    /// Omit it to list the skills.
    name: Option<String>,
}

/// Settings may hold a key, and run state is the gates' own.
fn project() -> Result<Folder<'static>> {
    Folder::new(Path::new("."), |path| {
        let is_hidden = path.iter().any(|name| name.as_encoded_bytes().starts_with(b".") || name == "cannbot.yaml");
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if is_hidden => Access::Hidden,
            Some(extension) if WRITABLE.contains(&extension) => Access::Write,
            _ => Access::Read,
        }
    })
}

fn inside(path: &str) -> Result<String, ToolError> {
    project()?.confine(path)
}

/// The value is joined to its flag, so that it cannot be read as another.
fn flags<'a>(name: &'a str, values: impl IntoIterator<Item = String> + 'a) -> impl Iterator<Item = String> + 'a {
    values.into_iter().map(move |value| format!("{name}={value}"))
}

impl<'a> Call<'a> {
    pub(super) fn tools(self) -> Result<Tools<'a>> {
        let judge = move |command: &'static str| {
            move |Operator { dir }| {
                self.verdict(vec![command.into(), inside(&dir)?, "--strict".into()], Path::new(&dir))
            }
        };
        let tools = [
            Tool::new("doctor", "Show what this machine has, and which device will be used.", move |NoArguments {}| {
                self.text(&["doctor"])
            }),
            Tool::new(
                "list_operators",
                "List the operators that a request can name, or show one's spec.",
                |List { name }| show_catalogue(name),
            ),
            Tool::new(
                "run",
                "Build an operator from one of `request`, `spec` and `path`, and take it through every gate.",
                move |arguments| self.run(arguments),
            ),
            Tool::new(
                "resume",
                "Take an operator's edited sources, or a stopped run, through every gate.",
                judge("resume"),
            ),
            Tool::new("verify", "Rebuild an operator, and run every case on fresh inputs.", judge("verify")),
            Tool::new("perf", "Time an operator, or read a profile, and name the bottleneck.", move |arguments| {
                self.timed("perf", arguments)
            }),
            Tool::new("tune", "Search a generated tiling's settings, and verify the winner.", move |arguments| {
                self.timed("tune", arguments)
            }),
            // A check runs the export's files, which a model can write, outside the sandbox.
            Tool::new("export", "Write an operator's glue for a framework, unchecked.", move |Export { kind, dir }| {
                let args = ["export", "--no-check", "--", &kind, &inside(&dir)?].map(str::to_owned);
                self.verdict(args.into(), Path::new(&dir))
            }),
            Tool::new("sim", "Run any Ascend C program on the simulator: races, overruns, hangs.", move |arguments| {
                self.program("sim", arguments)
            }),
            Tool::new("review", "Review any Ascend C source, and score it.", move |arguments| {
                self.program("review", arguments)
            }),
            Tool::new("explain", "Explain a finding's rule, or a CANN error code.", move |Explain { code }| {
                self.text(&["explain", "--", &code])
            }),
            Tool::new("search_docs", "Search the skills, the rules and the vendor's docs.", move |Search { query }| {
                self.text(&["docs", "--", &query])
            }),
            Tool::new("load_skill", "Read a skill.", move |Load { name }| match name {
                Some(name) => self.text(&["docs", &format!("--skill={name}")]),
                None => self.text(&["docs"]),
            }),
        ];
        Ok(Tools::new().with_all(tools).with_all(project()?.tools()))
    }

    fn run(self, Run { request, spec, path, skeleton, backward, force, soc }: Run) -> Answered {
        let scratch = cannbot_base::fs::scratch_dir()?;
        let source = match (request, spec, path) {
            (Some(request), None, None) => vec!["--".to_owned(), request],
            (None, Some(spec), None) => {
                let file = scratch.path().join("spec.yaml");
                cannbot_base::fs::write(&file, spec)?;
                vec![format!("--spec={}", file.display())]
            }
            (None, None, Some(path)) if path.ends_with(".yaml") || path.ends_with(".yml") => {
                vec![format!("--spec={}", inside(&path)?)]
            }
            (None, None, Some(path)) => vec![format!("--from={}", inside(&path)?)],
            _ => return Err(ToolError::tell("give exactly one of `request`, `spec` and `path`")),
        };
        let out =
            crate::settings::path_variable("CANNBOT_OUT").map_or_else(|| Settings::load().map(|own| own.out()), Ok)?;
        let out = inside(&out.to_string_lossy())?;
        let mut args = vec![
            "run".to_owned(),
            format!("--out={}", out.strip_prefix("./").filter(|out| !out.is_empty()).unwrap_or(".")),
        ];
        args.extend(
            [("--skeleton", skeleton), ("--backward", backward), ("--force", force)]
                .into_iter()
                .filter(|(_, is_on)| *is_on)
                .map(|(flag, _)| flag.to_owned()),
        );
        args.extend(flags("--soc", soc).chain(["--strict".to_owned()]).chain(source));
        self.verdict(args, Path::new("."))
    }

    fn timed(self, command: &str, Timed { dir, shapes, dtype, profile }: Timed) -> Answered {
        let [dir, profile] = [dir, profile].map(|path| path.as_deref().map(inside).transpose());
        let mut args = Vec::from_iter([command.to_owned(), "--strict".to_owned()].into_iter().chain(dir?));
        args.extend(flags("--shape", shapes).chain(flags("--dtype", dtype)).chain(flags("--profile", profile?)));
        self.verdict(args, Path::new("."))
    }

    fn program(self, command: &str, Program { path, defines, args }: Program) -> Answered {
        let path = inside(&path)?;
        let root = Path::new(&path).ancestors().find(|place| place.is_dir()).unwrap_or(Path::new(".")).to_owned();
        let own = flags("-D", defines).chain((!args.is_empty()).then(|| "--".to_owned())).chain(args);
        self.verdict([command.to_owned(), path].into_iter().chain(own).collect(), &root)
    }

    /// For a command that only has something to say.
    fn text(self, args: &[&str]) -> Answered {
        let Reply { text, submission } =
            self.verdict(args.iter().map(ToString::to_string).collect(), Path::new("."))?;
        let has_failed = submission.is_some_and(|result| result["verdict"] == "ERROR");
        if has_failed { Err(ToolError::tell(text)) } else { Ok(Reply::text(text)) }
    }

    fn verdict(self, args: Vec<String>, root: &Path) -> Answered {
        let mut lines = Vec::new();
        let mut answer = Delegate::new(args)?.with_variable(NO_MODEL, "1").run(self.cancel, &mut |event| {
            lines.extend(digest::line(&event));
            digest::progress(&event).into_iter().for_each(self.progress);
        })?;
        withhold_outside(&mut answer.result, root);
        lines.extend(digest::ending(&answer, root));
        if let Some(fields) = answer.result.as_object_mut() {
            fields.retain(|name, _| !BULKY.contains(&name.as_str()));
        }
        Ok(Reply { text: lines.join("\n"), submission: Some(answer.result) })
    }
}

/// A source can include a file outside the project, and the compiler's findings would then quote that.
fn withhold_outside(result: &mut Value, root: &Path) {
    let root = result["dir"].as_str().map_or(root.to_owned(), Into::into);
    let is_outside =
        |place: &Value| place["file"].as_str().is_some_and(|file| inside(&root.join(file).to_string_lossy()).is_err());
    for finding in result["findings"].as_array_mut().into_iter().flatten() {
        if is_outside(finding) || finding["related"].as_array().is_some_and(|places| places.iter().any(is_outside)) {
            let (message, help) =
                ("this finding is in a file outside the project, and is withheld", "copy that file into the project");
            *finding =
                json!({"rule": finding["rule"], "severity": finding["severity"], "message": message, "help": help});
        }
    }
}
