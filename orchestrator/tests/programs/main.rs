//! `cannbot sim` from end to end: projects as people keep them, builds that fail, and programs that misbehave.

#[path = "../support/mod.rs"]
mod support;

mod compilers;
mod high_level;
mod matmul;
mod projects;
mod rules;
mod sandbox;

use support::{Project, Reply};

/// Runs one source file, `main.asc`, in a new folder.
fn simulate(source: &str, flags: &[&str]) -> Reply {
    let project = Project::new();
    project.write("main.asc", source);
    project.run(&[&["sim", "main.asc"], flags].concat())
}

/// The rule, file and line of each finding.
fn places(reply: &Reply) -> Vec<String> {
    let place = |finding: &serde_json::Value| {
        let text = |field: &str| finding[field].as_str().unwrap_or_default().to_owned();
        format!("{} {}:{}", text("rule"), text("file"), finding["line"])
    };
    reply.findings().iter().map(place).collect()
}
