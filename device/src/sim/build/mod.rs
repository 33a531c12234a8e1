//! From a project to a shared object that the simulator can load.

mod cache;
mod coverage;
mod diagnostics;
mod scalars;
mod stage;
mod tools;
mod vendor;

use std::path::{Path, PathBuf};

use cannbot_base::{Chip, Error, Finding, Result, fs, hash};

use self::stage::Stage;
use self::tools::Tools;
use super::program::{LIBRARY, without_repeats};
use super::{Program, Project, Sandbox};
use crate::Compiler;

/// Builds programs for one chip.
#[derive(Debug, Clone)]
pub struct Simulator {
    chip: Chip,
    compiler: Compiler,
    sandbox: Sandbox,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each build")]
pub enum Build {
    Ready(Program),
    /// The sources are at fault. At least one finding is an error.
    Rejected(Vec<Finding>),
}

impl Project {
    /// The real path of each source, and of every file of the user's that one includes.
    pub fn reached_files(&self) -> Result<Vec<PathBuf>> {
        Stage::of(self).map(|stage| stage.originals)
    }
}

impl Simulator {
    pub fn new(chip: Chip) -> Result<Self> {
        Ok(Self { chip, compiler: Compiler::find()?, sandbox: Sandbox::probe() })
    }

    pub fn chip(&self) -> &Chip {
        &self.chip
    }

    pub fn sandbox(&self) -> Sandbox {
        self.sandbox
    }

    /// With a cache folder, an earlier build is reused if every file, flag and tool that went into it is the same.
    pub fn build(&self, project: &Project, cache_dir: Option<&Path>) -> Result<Build> {
        let stage = Stage::of(project)?;
        let folder = fs::scratch_dir()?;
        let library = folder.path().join(LIBRARY);
        let tools = Tools::new(self, project, &stage, folder.path())?;
        let entry = cache_dir.map(|cache_dir| cache::Entry::new(cache_dir, &self.key(&stage, tools.flags())));

        let mut included_files = stage.originals.clone();
        let warnings = if let Some((bytes, warnings)) = entry.as_ref().and_then(cache::Entry::load) {
            tracing::debug!(project = project.name, "reusing a cached build");
            fs::write(&library, bytes)?;
            warnings
        } else {
            stage.write(folder.path())?;
            let mut findings = without_repeats(tools.build()?);
            if let Some(error) = findings.iter_mut().find(|finding| finding.is_error()) {
                // What CMake makes of `NAME=${NAME}` when nobody has set it.
                let empty = project.defines.iter().filter_map(|define| define.strip_suffix('='));
                error.notes.extend(empty.map(|name| format!("the macro {name} is empty: set it with -D{name}=VALUE")));
                return Ok(Build::Rejected(findings));
            }
            included_files.extend(tools.strays());
            // The key covers only what was staged.
            if let Some(entry) = entry.filter(|_| included_files == stage.originals) {
                let bytes = std::fs::read(&library).map_err(|cause| Error::io("read", &library, &cause))?;
                // A folder that cannot be written costs the next run a build, and no more.
                entry
                    .store(&bytes, &findings)
                    .unwrap_or_else(|error| tracing::warn!("the build is not cached: {error}"));
            }
            findings
        };
        Ok(Build::Ready(Program {
            folder,
            names: stage.names,
            included_files,
            warnings,
            chip: self.chip.clone(),
            sandbox: self.sandbox,
            time_limit: None,
        }))
    }

    fn key(&self, stage: &Stage, flags: &[std::ffi::OsString]) -> String {
        let settings = format!("{} {:?} {flags:?} {:?}", env!("CARGO_PKG_VERSION"), self.compiler, stage.units);
        let rewritten: Vec<_> = stage.files.values().map(|text| cannbot_simulator::rewrite_launches(text)).collect();
        let theirs = stage.files.keys().zip(&rewritten).map(|(path, text)| (path.as_path(), text.as_bytes()));
        let ours = cannbot_simulator::headers().map(|(path, bytes): (&Path, &[u8])| (path, bytes));
        let files = theirs.chain(ours).flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]);
        hash::of_parts(files.chain([settings.as_bytes()]))
    }
}
