//! The operator's own kernel and tiling, as the project's `op_kernel/` holds them. CANN packs that folder and refuses
//! links in it, so they are copies.

use std::path::Path;

use cannbot_base::{Error, Result, text};
use cannbot_compiler::Files;
use cannbot_spec::Spec;

use super::cores::Cores;
use super::cpp;

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 500;

pub(super) struct Kernel {
    /// By their paths inside `op_kernel/`.
    pub(super) files: Files,
    pub(super) cores: Cores,
    /// Whether it may report a fault in the first word of its workspace.
    pub(super) has_status: bool,
    /// Whether it counts on a workspace of zeros.
    pub(super) needs_zeros: bool,
}

impl Kernel {
    /// `header` is one more file that needs the operator's headers, and `spare` has those that the folder may lack.
    pub(super) fn read(spec: &Spec, dir: &Path, header: &str, spare: &Files) -> Result<Self> {
        let (entry, file) = (format!("{}_kernel", spec.name()), format!("{}_kernel.asc", spec.name()));
        let source = text::read(&dir.join(&file), MAX_FILE_BYTES)?;
        let code = cpp::code(&source.text);
        let kernels = cpp::kernels(&code);
        let kernel = kernels.iter().find(|kernel| kernel.name == entry).ok_or_else(|| {
            Error::input(format!("{file} defines no `__global__` function `{entry}`"))
                .with_help("the kernel's name and parameters must stay as they were generated")
        })?;
        // The project's own entry calls it.
        let inline = cpp::edited(&source.text, vec![(kernel.attributes.clone(), "__aicore__ inline ".to_owned())]);
        let mut files = Files::from([(format!("{entry}.h"), format!("#pragma once\n\n{inline}"))]);

        let quoted =
            |code: &str| Vec::from_iter(cpp::includes(code).filter(|own| own.is_quoted).map(|own| own.name.to_owned()));
        let mut pending = quoted(&code);
        pending.extend(quoted(header).iter().filter_map(|name| name.rsplit('/').next()).map(str::to_owned));
        pending.push(format!("{}_tiling.h", spec.name()));
        while let Some(name) = pending.pop() {
            let path = dir.join(&name);
            let text = match spare.get(&name) {
                _ if files.contains_key(&name) => continue,
                _ if path.is_file() => text::read(&path, MAX_FILE_BYTES)?.text.to_string(),
                Some(text) => text.clone(),
                // One of CANN's.
                None => continue,
            };
            if name.starts_with('/') || name.starts_with("../") || files.len() >= MAX_FILES {
                return Err(Error::input(format!("the kernel includes {name}, which a package cannot hold"))
                    .with_help(format!("keep its headers, at most {MAX_FILES}, inside the operator's folder")));
            }
            pending.extend(quoted(&cpp::code(&text)).iter().flat_map(|next| [beside(&name, next), beside("", next)]));
            files.insert(name, text);
        }

        let all = || text::join(files.values().map(|text| cpp::code(text)), "\n");
        let cores = Cores::of_attributes(&code[kernel.attributes.clone()]).unwrap_or_else(|| Cores::inferred(&all()));
        let body = &code[kernel.body.clone()];
        let workspace = kernel.parameters.iter().rev().nth(1).and_then(|parameter| cpp::words(parameter).last());
        let uses_workspace = !spec.is_flat() && workspace.is_some_and(|name| cpp::has_word(body, name));
        // The compiler's stages store a status only when they finish with a fault.
        let is_silent = body.contains("tile::") && !code.contains(".Finish()");
        let needs_zeros = uses_workspace && spec.reference().is_some();
        Ok(Self { files, cores, has_status: uses_workspace && !is_silent && !needs_zeros, needs_zeros })
    }
}

/// The path of what `file` includes as `name`.
fn beside(file: &str, name: &str) -> String {
    let mut parts: Vec<&str> = if name.starts_with('/') { Vec::new() } else { file.split('/').collect() };
    parts.pop();
    for part in name.split('/').filter(|part| *part != ".") {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
