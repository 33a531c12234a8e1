//! The frameworks that an operator can be delivered to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use cannbot_base::{Error, Result};
use cannbot_compiler::Files;
use serde::{Deserialize, Serialize};

use crate::{Check, Subject, aclnn, onnx, pypto, tensorflow, torch, triton};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Torch,
    Aclnn,
    Onnx,
    Triton,
    Tensorflow,
    Pypto,
}

impl Route {
    pub const ALL: [Self; 6] = [Self::Torch, Self::Aclnn, Self::Onnx, Self::Triton, Self::Tensorflow, Self::Pypto];

    pub fn name(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Aclnn => "aclnn",
            Self::Onnx => "onnx",
            Self::Triton => "triton",
            Self::Tensorflow => "tensorflow",
            Self::Pypto => "pypto",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        let names = Self::ALL.map(Self::name);
        Self::ALL.into_iter().find(|route| route.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::input(format!("there is no export `{name}`; there are {}", names.join(", "))).suggesting(name, names)
        })
    }

    /// Where its files lie inside the operator's folder.
    pub fn folder(self) -> String {
        format!("export/{self}")
    }

    /// Its files, by their paths inside [`Self::folder`]. A spec that it cannot express is refused by name.
    pub fn write(self, subject: &Subject<'_>) -> Result<Files> {
        match self {
            Self::Torch => torch::write(subject),
            Self::Aclnn => aclnn::write(subject),
            Self::Onnx => onnx::write(subject),
            Self::Triton => triton::write(subject),
            Self::Tensorflow => tensorflow::write(subject),
            Self::Pypto => pypto::write(subject),
        }
    }

    /// Those of its files that are no text.
    pub fn write_binaries(self, subject: &Subject<'_>) -> Result<BTreeMap<String, Vec<u8>>> {
        if self == Self::Onnx { onnx::write_binaries(subject) } else { Ok(BTreeMap::new()) }
    }

    /// Whether it builds the kernel of the subject's gradient too.
    pub fn holds_gradient(self, subject: &Subject<'_>) -> bool {
        self == Self::Torch && torch::has_gradient(subject)
    }

    /// Judges the files as they lie in the folder, with the user's edits.
    pub fn check(self, subject: &Subject<'_>) -> Result<Check> {
        let folder: PathBuf = subject.dir.join(self.folder());
        match self {
            Self::Torch => torch::check(subject, &folder),
            Self::Aclnn => aclnn::check(subject, &folder),
            Self::Onnx => onnx::check(subject, &folder),
            Self::Triton => triton::check(subject, &folder),
            Self::Tensorflow => tensorflow::check(subject, &folder),
            Self::Pypto => pypto::check(subject, &folder),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
