//! A scripted model for every role, and a project that is set up to call it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::scripted::{Request, Says, Scripted, Step, call};
use crate::support::{Project, Reply};

pub(crate) const KERNEL: &str = include_str!("kernel.asc");
pub(crate) const TILING: &str = include_str!("tiling.h");
pub(crate) const KERNEL_FILE: &str = "abs_kernel.asc";
pub(crate) const TILING_FILE: &str = "abs_tiling.h";
/// The kernel's one instruction, and the barrier without which it races with the copy before it.
pub(crate) const COMPUTE: &str = "Abs(tile, tile, count);";
pub(crate) const BARRIER: &str = "PipeBarrier<PIPE_ALL>();  // The tile has arrived.";

/// The request reader understands the first, and leaves the second to the analyst.
pub(crate) const PLAIN: &str = "abs, float32, [4, 64]";
pub(crate) const WORDY: &str = "tell me how far each reading lies from zero, gain 0.25, like our old firmware did";
pub(crate) const SPEC: &str = "name: abs\ndtypes: [float32]\ninputs:\n  x: T[...]\noutputs:\n  y: T\n\
    compute: y = abs(x)\ncases:\n  - {x: [4, 64]}\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Analyst,
    Architect,
    /// The architect, answering an objection.
    Adviser,
    /// The architect, finishing a binding.
    Binder,
    Developer,
    Tester,
    Tuner,
    Reviewer,
}

impl Role {
    /// By the tools on offer, so that no test depends on a prompt's wording.
    pub(crate) fn of(request: &Request) -> Self {
        let marks = [
            ("submit_requirements", Self::Analyst),
            ("submit_spec", Self::Architect),
            ("submit_binding", Self::Binder),
            ("object_to_design", Self::Developer),
            ("run_cases", Self::Tuner),
            ("add_cases", Self::Tester),
            ("submit_review", Self::Reviewer),
        ];
        marks.into_iter().find(|(tool, _)| request.offers(tool)).map_or(Self::Adviser, |(_, role)| role)
    }

    /// What a role does where a test has no script for it.
    pub(crate) fn least_effort(self) -> Step {
        match self {
            Self::Analyst => Step::call("submit_requirements", json!({"requirements": "y = |x| in float32"})),
            Self::Architect => submit_spec(SPEC),
            Self::Adviser | Self::Binder => Step::text("As you think best."),
            Self::Developer | Self::Tuner => finish(),
            Self::Tester => Step::call("add_cases", json!({"cases": []})),
            Self::Reviewer => Step::call("submit_review", json!({"findings": []})),
        }
    }
}

/// For each role, its tasks in order, and for each task its answers in order.
#[derive(Default)]
pub(crate) struct Script(HashMap<Role, Vec<Vec<Step>>>);

impl Script {
    pub(crate) fn task(mut self, role: Role, answers: impl IntoIterator<Item = Step>) -> Self {
        self.0.entry(role).or_default().push(answers.into_iter().collect());
        self
    }

    /// The developer hands in this kernel without trying it.
    pub(crate) fn writing(kernel: &str) -> Self {
        Self::default().task(Role::Developer, [sources(kernel, TILING).step()])
    }

    /// A task is known by its text, so the same request gets the same answer after a retry or a kill.
    pub(crate) fn serve(self) -> Scripted {
        let seen = Mutex::new(HashMap::<Role, Vec<String>>::new());
        Scripted::answering(move |request| {
            let (role, task) = (Role::of(request), task_of(request));
            let mut seen = seen.lock().unwrap();
            let tasks = seen.entry(role).or_default();
            if !tasks.contains(&task) {
                tasks.push(task.clone());
            }
            let number = tasks.iter().position(|known| *known == task).unwrap();
            let scripted = self.0.get(&role).and_then(|tasks| tasks.get(number)?.get(request.answers()));
            scripted.cloned().unwrap_or_else(|| role.least_effort())
        })
    }
}

pub(crate) struct Crew {
    pub(crate) project: Project,
    pub(crate) model: Scripted,
}

impl Crew {
    pub(crate) fn new(script: Script) -> Self {
        Self::in_project(Project::new(), script.serve())
    }

    pub(crate) fn in_project(project: Project, model: Scripted) -> Self {
        let crew = Self { project, model };
        crew.configure("");
        crew
    }

    pub(crate) fn configure(&self, more: &str) {
        let url = self.model.base_url();
        self.project.write("cannbot.yaml", format!("model: scripted\nbase_url: {url}\nbackoff_seconds: 0.01\n{more}"));
    }

    pub(crate) fn run(&self, request: &str) -> Reply {
        self.project.run(&["run", request])
    }

    pub(crate) fn freeform(&self) -> Reply {
        self.project.run(&["run", PLAIN, "--freeform"])
    }

    pub(crate) fn resume(&self) -> Reply {
        self.project.run(&["resume", "ops/abs"])
    }

    /// A file of the operator.
    pub(crate) fn read(&self, file: &str) -> String {
        self.project.read(&format!("ops/abs/{file}"))
    }

    pub(crate) fn asked(&self, role: Role) -> Vec<Request> {
        self.model.requests().into_iter().filter(|request| Role::of(request) == role).collect()
    }

    /// What its tools told a role, in order, over all its tasks.
    pub(crate) fn told(&self, role: Role) -> Vec<String> {
        self.asked(role).iter().flat_map(newest_results).collect()
    }
}

pub(crate) fn write(path: &str, content: &str) -> Says {
    call("write_file", json!({"path": path, "content": content}))
}

pub(crate) fn sources(kernel: &str, tiling: &str) -> Says {
    write(KERNEL_FILE, kernel).and_call("write_file", json!({"path": TILING_FILE, "content": tiling}))
}

pub(crate) fn edit(old: &str, new: &str) -> Step {
    Step::call("edit_file", json!({"path": KERNEL_FILE, "old": old, "new": new}))
}

pub(crate) fn run_cases() -> Step {
    Step::call("run_cases", "{}")
}

pub(crate) fn finish() -> Step {
    Step::call("finish", "{}")
}

pub(crate) fn submit_spec(spec: &str) -> Step {
    Step::call("submit_spec", json!({"spec": spec}))
}

/// The right kernel with one piece replaced.
pub(crate) fn kernel_with(old: &str, new: &str) -> String {
    assert!(KERNEL.contains(old), "{old}");
    KERNEL.replace(old, new)
}

fn messages(request: &Request) -> Vec<Value> {
    serde_json::from_str::<Value>(&request.body).unwrap()["messages"].as_array().unwrap().clone()
}

pub(crate) fn task_of(request: &Request) -> String {
    let content = messages(request).iter().find(|message| message["role"] == "user").unwrap()["content"].clone();
    content.as_str().or(content[0]["text"].as_str()).unwrap().to_owned()
}

/// The results of the calls in the model's last answer, in OpenAI's format.
pub(crate) fn newest_results(request: &Request) -> Vec<String> {
    let messages = messages(request);
    let newest = messages.rsplit(|message| message["role"] != "tool").next().unwrap();
    newest.iter().map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

pub(crate) fn events<'a>(reply: &'a Reply, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    reply.events.iter().filter(move |event| event["event"] == kind)
}

/// The stages that were judged after the analysis, with `!` on those that failed.
pub(crate) fn course(reply: &Reply) -> String {
    let judged = events(reply, "stage_finished").filter(|own| own["number"].as_u64() > Some(2));
    let word =
        |own: &Value| format!("{}{}", own["stage"].as_str().unwrap(), if own["verdict"] == "FAIL" { "!" } else { "" });
    judged.filter(|own| !own["verdict"].is_null()).map(word).collect::<Vec<_>>().join(" ")
}

pub(crate) fn finding<'a>(reply: &'a Reply, rule: &str) -> &'a Value {
    let found = reply.findings().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {:#}", reply.result()))
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

/// Every file and folder below one.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let own = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    own.flat_map(|path| [entries(&path), vec![path]].concat()).collect()
}
