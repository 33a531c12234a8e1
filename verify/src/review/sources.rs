//! Finds and reads the files to review.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use cannbot_base::{Error, Result, Source, text};

use super::parse::quoted_includes;

const EXTENSIONS: [&str; 5] = ["asc", "cpp", "cc", "h", "hpp"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 1000;
const MAX_FOLDER_DEPTH: usize = 16;
const MAX_FOLDER_ENTRIES: usize = 100_000;

/// Reads a file with the local files that it includes, or all the sources under a folder.
///
/// Names are relative to the folder, or to the file's folder.
pub fn read_sources(path: &Path) -> Result<Vec<Source>> {
    let metadata = fs::metadata(path).map_err(|cause| Error::unreadable(path, &cause))?;
    let mut reader = Reader::default();
    if metadata.is_dir() {
        let root = path.canonicalize().map_err(|cause| Error::unreadable(path, &cause))?;
        reader.read_folder(&root, path, Path::new(""))?;
    } else if metadata.is_file() && has_source_extension(path) {
        reader.read_with_includes(path)?;
    }
    if reader.sources.is_empty() {
        let verb = if metadata.is_dir() { "holds no" } else { "is not an" };
        return Err(Error::input(format!("{} {verb} Ascend C source", path.display()))
            .with_help(format!("sources end in .{}", EXTENSIONS.join(", ."))));
    }
    Ok(reader.sources)
}

#[derive(Default)]
struct Reader {
    sources: Vec<Source>,
    seen: HashSet<PathBuf>,
    bytes: usize,
    entries: usize,
}

impl Reader {
    fn read_folder(&mut self, root: &Path, given: &Path, relative: &Path) -> Result<()> {
        let folder = given.join(relative);
        if relative.components().count() > MAX_FOLDER_DEPTH {
            return Err(too_much(format!("{} is more than {MAX_FOLDER_DEPTH} folders deep", folder.display())));
        }
        let unreadable = |cause| Error::unreadable(&folder, &cause);
        let mut entries = Vec::new();
        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            self.entries += 1;
            if self.entries > MAX_FOLDER_ENTRIES {
                return Err(too_much(format!("{} holds more than {MAX_FOLDER_ENTRIES} entries", given.display())));
            }
            let entry = entry.map_err(unreadable)?;
            entries.push((entry.file_name(), entry.file_type().map_err(unreadable)?));
        }
        // A file goes by its own name rather than that of a link beside it.
        entries.sort_by(|(a, a_kind), (b, b_kind)| (a_kind.is_symlink(), a).cmp(&(b_kind.is_symlink(), b)));
        for (name, kind) in entries {
            let (path, relative, name) = (folder.join(&name), relative.join(&name), name.to_string_lossy());
            if name.starts_with('.') {
                continue;
            }
            if kind.is_dir() {
                // An operator's exports hold copies of its sources, and glue that no core runs.
                let is_export = name == "export" && folder.join(".cannbot/state.json").is_file();
                if !is_export && !matches!(&*name, "build" | "build_out" | "CMakeFiles") {
                    self.read_folder(root, given, &relative)?;
                }
            } else if has_source_extension(&path) && path.canonicalize().is_ok_and(|real| real.starts_with(root)) {
                self.read_file(&path, &relative)?;
            }
        }
        Ok(())
    }

    fn read_with_includes(&mut self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(Path::new(""));
        self.read_file(path, path.strip_prefix(folder).unwrap_or(path))?;
        let mut next = 0;
        while let Some(source) = self.sources.get(next).cloned() {
            for include in quoted_includes(&source.text) {
                let name = PathBuf::from(beside(&source.name, include));
                if name.is_relative() && has_source_extension(&name) {
                    self.read_file(&folder.join(&name), &name)?;
                }
            }
            next += 1;
        }
        Ok(())
    }

    /// Passes over what is not a plain file, and a file that was read under another name.
    fn read_file(&mut self, path: &Path, name: &Path) -> Result<()> {
        if !path.canonicalize().is_ok_and(|real| real.is_file() && self.seen.insert(real)) {
            return Ok(());
        }
        let text = text::read(path, MAX_FILE_BYTES)?.text;
        self.bytes += text.len();
        if self.sources.len() == MAX_FILES || self.bytes > MAX_TOTAL_BYTES {
            let size = text::byte_size(MAX_TOTAL_BYTES as u64);
            return Err(too_much(format!("the sources exceed the limit of {MAX_FILES} files and {size}")));
        }
        self.sources.push(Source::new(name.to_string_lossy(), text));
        Ok(())
    }
}

fn too_much(message: String) -> Error {
    Error::input(message).with_help("review one operator's folder at a time")
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

/// The name of what `file` includes as `include`, without `.` and with `..` folded.
pub(super) fn beside(file: &str, include: &str) -> String {
    if include.starts_with('/') {
        return include.into();
    }
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in include.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use cannbot_base::fs::{scratch_dir, write};

    use super::*;

    fn names(path: &Path) -> Vec<String> {
        read_sources(path).unwrap().iter().map(|source| source.name.to_string()).collect()
    }

    #[test]
    fn a_folder_is_read_without_its_build_products_or_links_out() {
        let scratch = scratch_dir().unwrap();
        let op = scratch.path().join("op");
        for name in ["k.asc", "host/main.cpp", "notes.md", "build/gen.cpp", ".cannbot/old.asc", "../outside.h"] {
            write(&op.join(name), "int x;\n").unwrap();
        }
        symlink("../outside.h", op.join("out.h")).unwrap();
        symlink("k.asc", op.join("again.asc")).unwrap();
        symlink("missing.h", op.join("dangling.h")).unwrap();
        symlink(".", op.join("loop")).unwrap();
        assert_eq!(names(&op), ["host/main.cpp", "k.asc"]);
    }

    #[test]
    fn a_file_brings_what_it_includes_once() {
        let scratch = scratch_dir().unwrap();
        let main = "#include \"../kernel/k.asc\"\n#include \"acl/acl.h\"\n// #include \"old.h\"\n";
        for (name, text) in [
            ("host/main.asc", main),
            ("host/old.h", ""),
            ("kernel/k.asc", "#include \"./tiling.h\"\n"),
            ("kernel/tiling.h", "#include \"k.asc\"\n"),
        ] {
            write(&scratch.path().join(name), text).unwrap();
        }
        assert_eq!(names(&scratch.path().join("host/main.asc")), ["main.asc", "../kernel/k.asc", "../kernel/tiling.h"]);
    }

    #[test]
    fn refusals_name_the_cause() {
        let scratch = scratch_dir().unwrap();
        let refusal = |name: &str| read_sources(&scratch.path().join(name)).unwrap_err().message().to_owned();
        write(&scratch.path().join("notes.md"), "text").unwrap();
        assert!(refusal("").contains("holds no Ascend C source"));
        assert!(refusal("notes.md").contains("is not an Ascend C source"));
        assert!(refusal("gone.asc").contains("cannot read"));
        write(&scratch.path().join("huge.asc"), vec![b' '; MAX_FILE_BYTES as usize + 1]).unwrap();
        assert!(refusal("huge.asc").contains("limit of 1 MiB"));
        write(&scratch.path().join("deep/".repeat(MAX_FOLDER_DEPTH + 2)).join("k.asc"), "").unwrap();
        assert!(refusal("deep").contains("folders deep"));
    }
}
