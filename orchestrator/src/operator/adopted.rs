//! What a folder has for a kernel that was written elsewhere: a copy of its sources, and the binding that calls it.

use std::path::Path;

use cannbot_adopt::{BINDING, Binding, FOLDER, Original, is_as_generated, launch_file};
use cannbot_base::data::Overrides;
use cannbot_base::rules::gates::{BINDING_UNFINISHED, FORBIDDEN_CODE};
use cannbot_base::{Error, ErrorKind, Finding, Location, Result, Source, text};
use cannbot_compiler::{Files, Templates};
use cannbot_verify::performance::Timing;
use cannbot_verify::policy::{self, Edited};
use cannbot_verify::run::Counts;
use cannbot_verify::suite::Case;
use serde::{Deserialize, Serialize};

use super::{MAX_FILE_BYTES, Operator, diff};

/// Byte for byte, so that a patch applies to the user's own files.
const AS_ADOPTED: &str = ".cannbot/original";
pub(crate) const PATCH: &str = "adopted.patch";
const MAX_DEPTH: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Adoption {
    pub(crate) original: Original,
    /// The text of the binding, until the folder has its files.
    pub(crate) first_binding: Option<String>,
    /// The sources as a person last had them. What differs from these is held to the code policy.
    pub(crate) vouched: Files,
    /// How the sources did as they came.
    pub(crate) arrival: Option<Standing>,
}

/// How a kernel does on the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) cases: Counts,
    pub(crate) timings: Vec<Timing>,
}

/// An adopted kernel beside the compiler's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) adopted: Standing,
    /// Or why the compiler has none.
    pub(crate) compiler: Result<Standing, String>,
    /// Shapes that the spec does not list, with whether the kernel is right there.
    pub(crate) elsewhere: Vec<(Case, bool)>,
}

impl Operator {
    pub(crate) fn is_adopted(&self) -> bool {
        self.is_adopted
    }

    /// What an earlier adoption left is in the snapshot that `--force` has taken.
    pub(crate) fn copy_in(&self, original: &Original, binding: &str) -> Result<()> {
        let files = original.files.iter().map(|file| Ok((file, original.bytes(file)?))).collect::<Result<Vec<_>>>()?;
        self.remove_files(&[launch_file(&self.spec), PATCH.to_owned()])?;
        for folder in [FOLDER, AS_ADOPTED].map(|folder| self.dir.join(folder)) {
            if folder.exists() {
                std::fs::remove_dir_all(&folder).map_err(|cause| Error::io("remove", &folder, &cause))?;
            }
            files.iter().try_for_each(|(file, bytes)| cannbot_base::fs::write(&folder.join(file), bytes))?;
        }
        self.write(BINDING, binding)
    }

    pub(crate) fn adopted_sources(&self) -> Vec<String> {
        let (mut files, mut pending) = (Vec::new(), vec![(FOLDER.to_owned(), 0)]);
        while let Some((folder, depth)) = pending.pop().filter(|_| self.is_adopted) {
            for entry in self.dir.join(&folder).read_dir().into_iter().flatten().flatten() {
                let name = format!("{folder}/{}", entry.file_name().display());
                let is_original = self.dir.join(AS_ADOPTED).join(&name[FOLDER.len() + 1..]).is_file();
                if entry.path().is_dir() && depth < MAX_DEPTH {
                    pending.push((name, depth + 1));
                } else if is_original || super::is_source(&name) {
                    files.push(name);
                }
            }
        }
        files.sort();
        files
    }

    /// Or the finding that says why it cannot be read.
    pub(crate) fn binding(&self) -> Result<Result<Binding, Finding>> {
        match self.read(BINDING).and_then(|source| Binding::parse(&source, &self.spec)) {
            Err(error) if error.kind() == ErrorKind::Input => {
                let line = error.place().map_or(1, |(source, span)| source.position(span.start).0 as u32);
                let help = error.help().unwrap_or("mend it, then `cannbot resume` the operator");
                let place = Location { file: BINDING.to_owned(), line, column: None };
                Ok(Err(Finding::new(&BINDING_UNFINISHED, error.message(), help).at(place)))
            }
            read => read.map(Ok),
        }
    }

    /// Whether the launch source follows the binding, and has not been edited itself.
    pub(super) fn has_generated_launch(&self) -> bool {
        self.is_adopted && self.read(&launch_file(&self.spec)).map_or(true, |own| is_as_generated(&own.text))
    }

    /// Brings the launch source up to date, and gives what keeps it from being built.
    pub(crate) fn follow_binding(&self) -> Result<Vec<Finding>> {
        if !self.has_generated_launch() {
            return Ok(Vec::new());
        }
        let binding = match self.binding()? {
            Ok(binding) => binding,
            Err(finding) => return Ok(vec![finding]),
        };
        let templates = Templates::load(&Overrides::in_project(Path::new(".")))?;
        let (file, text) = (launch_file(&self.spec), binding.launch_source(&self.spec, &templates)?);
        if self.read(&file).map_or(true, |own| *own.text != text) {
            self.write(&file, &text)?;
        }
        Ok(binding.unfinished())
    }

    pub(super) fn traced_to_binding(&self, finding: Finding) -> Finding {
        let is_in_launch = finding.location.as_ref().is_some_and(|place| place.file == launch_file(&self.spec));
        if is_in_launch && self.has_generated_launch() {
            finding.with_note("this file is written from binding.yaml: mend it there")
        } else {
            finding
        }
    }

    /// The C++ that edits can change.
    pub(crate) fn adopted_code(&self) -> Result<Files> {
        let own_launch = (!self.has_generated_launch()).then(|| launch_file(&self.spec));
        let read = |file: String| Ok((file.clone(), self.read(&file)?.text.to_string()));
        let binding = self.binding()?.ok().map(|binding| Ok((BINDING.to_owned(), binding.as_code())));
        self.adopted_sources().into_iter().chain(own_launch).map(read).chain(binding).collect()
    }

    pub(super) fn check_edits(&self, vouched: &Files, imports: &[String]) -> Result<Vec<Finding>> {
        let code = self.adopted_code()?;
        let edited = |(file, now): (&String, &String)| {
            let then = vouched.get(file).map_or("", String::as_str);
            let [before, after] = [then, now].map(|text| Source::new(file.as_str(), text));
            Ok(Edited { before, after, hunks: diff::hunks(then, now)? })
        };
        let mut findings = policy::check_edits(&code.iter().map(edited).collect::<Result<Vec<_>>>()?, imports);
        let saved = self.read(BINDING)?.text;
        for place in findings.iter_mut().filter_map(|own| own.location.as_mut()).filter(|place| place.file == BINDING) {
            let line = code[BINDING].lines().nth(place.line as usize - 1).unwrap_or_default();
            place.line =
                saved.lines().position(|own| own.contains(line.trim_start_matches("#define "))).unwrap_or(0) as u32 + 1;
        }
        let (binding, sources) = (self.binding()?.ok(), Vec::from_iter(code.values().map(String::as_str)));
        findings.extend(binding.as_ref().and_then(|binding| binding.false_kernel(&sources)).map(|kernel| {
            let help = "name a function that the sources mark `__global__`";
            Finding::new(&FORBIDDEN_CODE, format!("the binding launches `{kernel}`, which is no kernel"), help)
        }));
        Ok(findings)
    }

    /// From the sources as they came to what they are now.
    pub(crate) fn patch(&self) -> Result<Vec<u8>> {
        let mut patch = Vec::new();
        for file in self.adopted_sources() {
            let name = &file[FOLDER.len() + 1..];
            let then = std::fs::read(self.dir.join(AS_ADOPTED).join(name)).unwrap_or_default();
            patch.extend(diff::unified(name, &then, &text::read_bytes(&self.dir.join(&file), MAX_FILE_BYTES)?)?);
        }
        Ok(patch)
    }

    pub(crate) fn write_patch(&self) -> Result<()> {
        match self.patch()? {
            patch if patch.is_empty() => self.remove_files(&[PATCH.to_owned()]),
            patch => cannbot_base::fs::write(&self.dir.join(PATCH), patch),
        }
    }
}
