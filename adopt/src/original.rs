//! The user's files, which are only ever read.

use std::path::{Path, PathBuf};

use cannbot_base::{Chip, Error, Result, Source, text};
use cannbot_device::sim::Project;
use serde::{Deserialize, Serialize};

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// All paths but the first are relative to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// The nearest folder that holds all the files.
    pub root: PathBuf,
    /// The program's sources, and all that they include.
    pub files: Vec<String>,
    pub includes: Vec<String>,
    pub defines: Vec<String>,
}

impl Original {
    /// `path` is a source file or a project's folder, and `defines` are as for `cannbot sim`.
    pub fn find(path: &Path, defines: &[String], chip: &Chip) -> Result<Self> {
        let project = Project::configure(path, defines, chip)?;
        let files = project.reached_files()?;
        if files.len() > MAX_FILES {
            let message = format!("{} has {} files, and the limit is {MAX_FILES}", path.display(), files.len());
            return Err(Error::input(message).with_help("name the kernel's own source file"));
        }
        let mut root = project.root.clone();
        for file in &files {
            while !file.starts_with(&root) && root.pop() {}
        }
        let relative = |path: &Path| {
            let name = path.strip_prefix(&root).unwrap_or(path).to_string_lossy().into_owned();
            check_file_name(&name).map(|()| name)
        };
        let folders = project.includes.iter().filter_map(|folder| project.root.join(folder).canonicalize().ok());
        let used =
            folders.filter(|folder| folder.starts_with(&root) && files.iter().any(|own| own.starts_with(folder)));
        let includes = used.map(|folder| relative(&folder)).collect::<Result<_>>()?;
        let mut files = files.iter().map(|file| relative(file)).collect::<Result<Vec<_>>>()?;
        files.sort();
        files.dedup();
        Ok(Self { root, files, includes, defines: project.defines })
    }

    pub fn bytes(&self, file: &str) -> Result<Vec<u8>> {
        text::read_bytes(&self.root.join(file), MAX_FILE_BYTES)
    }

    pub fn sources(&self) -> Result<Vec<Source>> {
        let read = |file: &String| {
            text::read(&self.root.join(file), MAX_FILE_BYTES).map(|source| Source::new(file.as_str(), source.text))
        };
        self.files.iter().map(read).collect()
    }
}

/// A name goes between quotes in C++ and in CMake.
pub(crate) fn check_file_name(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || ['"', '\\', '$', ';', char::REPLACEMENT_CHARACTER].contains(&c);
    if name.contains(is_odd) {
        return Err(Error::input(format!("`{}` cannot be a source's name", name.escape_debug()))
            .with_help("it must be UTF-8, and have none of `\"`, `\\`, `$` and `;`"));
    } else if name.starts_with('/') || name.split('/').any(|part| part == "..") {
        return Err(Error::input(format!("`{name}` is outside the adopted sources")));
    }
    Ok(())
}
