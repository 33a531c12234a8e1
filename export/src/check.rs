//! What is known of an export.

use std::fmt;

use cannbot_base::Finding;
use cannbot_base::rules::gates::EXPORT_FAILED;
use serde::{Deserialize, Serialize};

/// From least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checked {
    #[default]
    Written,
    /// A real tool has built, loaded or parsed it. No result was compared.
    Compiled,
    /// It has computed the frozen cases, and its results were compared with the reference.
    Run,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Check {
    pub checked: Checked,
    /// What passed, and by which tool, a sentence each.
    pub done: Vec<String>,
    pub missing: Vec<Missing>,
    /// Their files are relative to the operator's folder.
    pub findings: Vec<Finding>,
}

/// A tool that would have checked more.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub tool: String,
    pub install: String,
}

impl Check {
    pub fn passed(&mut self, level: Checked, what: impl Into<String>) {
        self.checked = self.checked.max(level);
        self.done.push(what.into());
    }

    pub fn failed(&mut self, message: impl Into<String>, help: impl Into<String>) {
        self.findings.push(Finding::new(&EXPORT_FAILED, message, help));
    }

    pub fn lacks(&mut self, tool: impl Into<String>, install: impl Into<String>) {
        self.missing.push(Missing { tool: tool.into(), install: install.into() });
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Written => "written",
            Self::Compiled => "compiled",
            Self::Run => "run",
        })
    }
}
