//! The headers that the compiler puts beside a kernel. A model's kernel may use them only as they were written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cannbot_base::rules::gates::{FORBIDDEN_INCLUDE, FROZEN_FILE_CHANGED};
use cannbot_base::{Finding, Location, Result, hash};
use cannbot_compiler::Files;
use serde::{Deserialize, Serialize};

use super::{Frozen, Operator};
use crate::stored;

const RECORD: &str = ".cannbot/headers.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    hashes: BTreeMap<String, String>,
}

impl Operator {
    fn is_support_header(&self, name: &str) -> bool {
        let is_tile_header = name.starts_with("tile_") && name.ends_with(".h");
        let is_own = [self.tiling_file(), self.problem_file()].iter().any(|own| own == name);
        (is_tile_header && !is_own) || name == cannbot_compiler::tuning::file(&self.spec)
    }

    pub(crate) fn support_headers(&self) -> Result<Vec<String>> {
        let mut names = self.source_files()?;
        names.retain(|name| self.is_support_header(name));
        Ok(names)
    }

    /// `None` for a folder from before there was a record.
    fn recorded_headers(&self) -> Result<Option<Record>> {
        let path = self.dir.join(RECORD);
        path.exists().then(|| stored::read(&path, FORMAT, "a record of an operator's headers")).transpose()
    }

    pub(super) fn recorded_hash(&self, name: &str) -> Result<Option<String>> {
        Ok(self.recorded_headers()?.and_then(|mut record| record.hashes.remove(name)))
    }

    fn header_hash(&self, name: &str) -> Result<String> {
        Ok(hash::of_parts([&*self.read(name)?.text]))
    }

    /// Takes note of those among `files`, which were just written.
    pub(super) fn record_headers(&self, files: &Files) -> Result<()> {
        let recorded = self.recorded_headers()?;
        let mut names = self.support_headers()?;
        names.retain(|name| recorded.is_none() || files.contains_key(name));
        let mut hashes = recorded.map(|record| record.hashes).unwrap_or_default();
        for name in names {
            hashes.insert(name.clone(), self.header_hash(&name)?);
        }
        self.write(RECORD, &stored::to_text(&Record { format: FORMAT, hashes }))
    }

    /// The code policy reads only the kernel and its tiling, so whatever else a build `included` must be cannbot's own.
    pub(super) fn foreign_includes(&self, frozen: &Frozen, included: &[PathBuf]) -> Result<Vec<Finding>> {
        let (record, root) = (self.recorded_headers()?, self.dir.canonicalize().unwrap_or_default());
        let mut findings = Vec::new();
        for name in included.iter().filter_map(|path| path.strip_prefix(&root).ok()?.to_str()) {
            let (rule, problem) = match &record {
                _ if self.editable_files().iter().chain(frozen.host.keys()).any(|own| own == name) => continue,
                _ if !self.is_support_header(name) => (&FORBIDDEN_INCLUDE, "is none of the operator's own files"),
                Some(record) if record.hashes.get(name) != Some(&self.header_hash(name)?) => {
                    (&FROZEN_FILE_CHANGED, "is not the one that was generated")
                }
                _ => continue,
            };
            let finding =
                Finding::new(rule, format!("{name} {problem}"), "a model may write only the kernel and its tiling");
            findings.push(finding.at(Location { file: name.to_owned(), line: 1, column: None }));
        }
        Ok(findings)
    }
}
