//! The main job, end to end through the binary, with no model.

mod adopt;
#[path = "../support/by_hand.rs"]
mod by_hand;
mod catalog;
mod cube;
mod exec;
mod folder;
mod formulas;
mod gates;
mod gradients;
mod graphs;
#[path = "../../../spec/tests/support/outside.rs"]
mod outside;
mod perf;
mod refusals;
mod scripts;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod tune;
mod update;

use support::{Project, Reply};

const GATED: &str = include_str!("fixtures/gated.yaml");

/// A project that holds `ops/<name>`, made from a request or, if the text has a `compute`, from a spec.
fn built(order: &str) -> Project {
    let project = Project::new();
    build_in(&project, order).expect_exit(0);
    project
}

fn build_in(project: &Project, order: &str) -> Reply {
    if !order.contains("compute:") {
        return project.run(&["run", order]);
    }
    project.write("spec.yaml", order);
    project.run(&["run", "--spec", "spec.yaml"])
}

impl Reply {
    /// Passed with nothing to remark on.
    #[track_caller]
    fn expect_clean(self) -> Self {
        assert_eq!((self.code, &self.result()["verdict"]), (0, &"PASS".into()), "{:#}", self.result());
        assert!(
            self.findings().is_empty() && self.result()["cases"]["passed"].as_u64() > Some(0),
            "{:#}",
            self.result()
        );
        self
    }
}
