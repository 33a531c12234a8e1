//! Runs the real binary in a folder of its own, as a user would.

// Each test target uses its own part of this.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// An empty project folder, removed when dropped.
pub(crate) struct Project(tempfile::TempDir);

/// What one call with `--json` gave.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) code: i32,
    pub(crate) events: Vec<Value>,
    pub(crate) stderr: String,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        cannbot_base::fs::write(&self.path(relative), contents).unwrap();
    }

    pub(crate) fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_else(|cause| panic!("{relative}: {cause}"))
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} has no `{old}`");
        self.write(file, text.replace(old, new));
    }

    /// A program that starts in this folder and sees none of the developer's own settings.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("XDG_CONFIG_HOME", self.path(".config"));
        for (name, _) in std::env::vars_os() {
            if ["CANNBOT", "ASCEND"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        // A machine that runs the tests may have a card, and they are not to use it.
        command.env("CANNBOT_DEVICE", "sim");
        command
    }

    pub(crate) fn cannbot(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_cannbot"))
    }

    /// Runs `cannbot --json ARGS`.
    pub(crate) fn run(&self, args: &[&str]) -> Reply {
        Reply::of(self.cannbot().arg("--json").args(args))
    }

    /// Writes an operator's sources, and builds nothing. `order` is a request or, if it has a `compute`, a spec.
    /// Gives the folder.
    pub(crate) fn sources(&self, order: &str) -> String {
        const WORKFLOW: &str = "{name: sources, stages: [{id: write, title: {en: Write, zh: 生成}, role: architect, \
                                steps: [write_spec, freeze_spec, write_project], gate: spec_frozen}]}";
        self.write(".cannbot/workflows/sources.yaml", WORKFLOW);
        self.write("order.yaml", order);
        let order = if order.contains("compute:") { "--spec=order.yaml" } else { order };
        let reply = self.run(&["run", "--workflow=sources", order]);
        reply.result()["dir"].as_str().unwrap_or_else(|| panic!("{:#}", reply.result())).to_owned()
    }
}

impl Reply {
    /// Runs a command and holds it to the contract: only JSON Lines on stdout, and the result last.
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        let events: Vec<Value> = std::str::from_utf8(&output.stdout).unwrap().lines().map(parse).collect();
        assert!(events.iter().all(|event| event["event"].is_string()));
        assert!(events.last().is_some_and(|last| last["event"] == "result"), "no result: {stderr}");
        Self { code: output.status.code().unwrap(), events, stderr }
    }

    pub(crate) fn result(&self) -> &Value {
        self.events.last().unwrap()
    }

    pub(crate) fn message(&self) -> &str {
        self.result()["message"].as_str().unwrap_or_else(|| panic!("no message: {}", self.result()))
    }

    pub(crate) fn findings(&self) -> &[Value] {
        self.result()["findings"].as_array().unwrap()
    }

    /// The rules of the findings of severity error.
    pub(crate) fn errors(&self) -> Vec<&str> {
        let errors = self.findings().iter().filter(|finding| finding["severity"] == "error");
        errors.map(|finding| finding["rule"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn expect_exit(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{:#}\n{}", self.result(), self.stderr);
        self
    }
}

/// Whether a test can use an outside program. A missing one is said, and is a failure in CI.
pub(crate) fn available(what: &str, probe: &mut Command) -> bool {
    let found = probe.output().is_ok_and(|output| output.status.success());
    if !found {
        assert!(std::env::var_os("CI").is_none(), "{what} is missing");
        // Written directly, since the test harness hides what a passing test prints.
        std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {what} is missing\n").as_bytes()).unwrap();
    }
    found
}
