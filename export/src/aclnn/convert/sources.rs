//! Finds an operator's files in any of the vendor's layouts: by what they hold, and not by where they lie.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use cannbot_base::{Error, Result, text};
use cannbot_compiler::Files;

use super::MARK;
use super::definition::Definition;
use crate::aclnn::{cpp, names};

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 8;
const MAX_HEIGHT: usize = 4;
const MAX_INCLUDED: usize = 500;
/// They hold build products, tests, and code for other chips or for other layers of CANN.
const PASSED_OVER: [&str; 11] = [
    "CMakeFiles",
    "arch35",
    "autogen",
    "cmake",
    "framework",
    "op_api",
    "op_graph",
    "op_kernel_aicpu",
    "test",
    "tests",
    "third_party",
];
/// The folders of those headers of CANN that the project's own classes stand in for.
const REPLACED: [&str; 12] = [
    "base/",
    "common/",
    "exe_graph/",
    "graph/",
    "log/",
    "op_common/",
    "op_host/",
    "platform/",
    "register/",
    "tiling/platform/",
    "tiling_base/",
    "util/",
];

pub(super) struct File {
    pub(super) text: String,
    /// Without comments.
    pub(super) code: String,
}

/// All names are paths inside the converted project.
pub(super) struct Sources {
    pub(super) op_type: String,
    pub(super) files: BTreeMap<String, File>,
    pub(super) definition: String,
    /// The host's translation units.
    pub(super) hosts: Vec<String>,
    pub(super) kernel: String,
    pub(super) entry: String,
    /// The kernel's file, and all that it includes.
    kernel_files: BTreeSet<String>,
    /// Those that includes are searched in.
    pub(super) folders: BTreeSet<String>,
    /// The includes that name no file of the operator's.
    foreign: BTreeSet<String>,
    /// The code of a program that calls the operator.
    example: Option<String>,
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let text = text::read(path, MAX_FILE_BYTES)?.text.to_string();
        Ok(Self { code: cpp::code(&text), text })
    }

    /// The operators that these macros name.
    fn registered<'a>(&'a self, macros: &'a [&str]) -> impl Iterator<Item = &'a str> {
        macros.iter().flat_map(|name| cpp::calls(&self.code, name)).filter_map(|call| call.arguments.first().copied())
    }
}

impl Sources {
    pub(super) fn find(path: &Path, wanted: Option<&str>) -> Result<Self> {
        let root = path.canonicalize().map_err(|cause| Error::unreadable(path, &cause))?;
        if !root.is_dir() {
            return Err(Error::input(format!("{} is not a folder", path.display()))
                .with_help("name the operator's project, which has its op_host and op_kernel"));
        }
        let mut units = BTreeMap::new();
        for unit in units_under(&root)? {
            units.insert(unit.clone(), File::read(&unit)?);
        }
        let (op_type, definition) = choose_definition(path, &units, wanted)?;
        let (kernel, entry) = choose_kernel(&units, &definition, &op_type)?;
        let home = definition.parent().unwrap_or(&root);
        let is_host = |(path, file): &(&PathBuf, &File)| {
            let implemented =
                ["OP_ADD", "IMPL_OP", "IMPL_OP_OPTILING", "IMPL_OP_INFERSHAPE", "DEVICE_IMPL_OP_OPTILING"];
            let owners: Vec<&str> = file.registered(&implemented).collect();
            let is_other = ["__global__", "main", "aclOpExecutor", "REGISTER_CUSTOM_OP"]
                .iter()
                .any(|word| cpp::has_word(&file.code, word));
            !is_other
                && (owners.contains(&&*op_type)
                    || (owners.is_empty() && path.starts_with(home) && file.code.contains("gert::")))
        };
        let hosts: Vec<PathBuf> = units.iter().filter(is_host).map(|(path, _)| path.clone()).collect();
        let calls_it = |file: &&File| {
            cpp::has_word(&file.code, &format!("aclnn{op_type}GetWorkspaceSize")) && cpp::has_word(&file.code, "main")
        };
        let example = units.values().find(calls_it).map(|file| file.code.clone());

        let beside = |path: &Path| path.parent().unwrap_or(&root).to_owned();
        let own = [beside(&kernel), home.to_owned(), root.join("op_kernel"), root.join("op_host")];
        // In a repository of many operators an include may start at its top.
        let searched = Vec::from_iter(own.into_iter().chain(root.ancestors().take(MAX_HEIGHT).map(Path::to_owned)));
        let mut reach =
            Reach { searched: &searched, files: BTreeMap::new(), used: BTreeSet::new(), foreign: BTreeSet::new() };
        reach.follow(vec![kernel.clone()])?;
        let kernel_files: Vec<PathBuf> = reach.files.keys().cloned().collect();
        reach.follow(hosts.clone())?;

        let mut top = root.clone();
        while reach.files.keys().chain(&reach.used).any(|file| !file.starts_with(&top)) && top.pop() {}
        let name = |path: &PathBuf| path.strip_prefix(&top).unwrap_or(path).to_string_lossy().into_owned();
        if let Some(odd) = reach.files.keys().map(name).find(|name| name.contains(['"', ';', '$', '\\', '\n'])) {
            return Err(
                Error::input(format!("CMake cannot take the path {}", odd.escape_debug())).with_help("rename it")
            );
        }
        Ok(Self {
            op_type,
            definition: name(&definition),
            hosts: hosts.iter().map(name).collect(),
            kernel: name(&kernel),
            entry,
            kernel_files: kernel_files.iter().map(name).collect(),
            folders: reach.used.iter().map(name).filter(|folder| !folder.is_empty()).collect(),
            foreign: reach.foreign,
            files: reach.files.into_iter().map(|(path, file)| (name(&path), file)).collect(),
            example,
        })
    }

    pub(super) fn is_kernels(&self, file: &str) -> bool {
        self.kernel_files.contains(file)
    }

    /// Whether it includes more of CANN's host library than the registry and the platform.
    pub(super) fn needs_utilities(&self) -> bool {
        let is_basic = |name: &str| name.starts_with("register/") || name.contains("platform_ascendc");
        self.foreign.iter().any(|name| !is_basic(name) && REPLACED.iter().any(|folder| name.starts_with(folder)))
    }

    pub(super) fn code_of(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        text::join(self.files.iter().filter(|(name, _)| is_wanted(name)).map(|(_, file)| &file.code), "\n")
    }

    /// `NAME=DIMS` for the tensors in turn, if the calling example declares a shape for each.
    pub(super) fn example_shapes(&self, definition: &Definition) -> Vec<String> {
        let declaration = cpp::regex(r"vector<int64_t>\s+(\w*[sS]hape\w*)\s*=?\s*\{([\d\s,]*)\}");
        let shapes = declaration.captures_iter(self.example.as_deref().unwrap_or_default());
        let shapes: Vec<(String, String)> =
            shapes.map(|found| (found[1].to_lowercase(), cpp::split(&found[2]).join(","))).collect();
        let (mut shapes, mut arguments) = (shapes.iter().peekable(), Vec::new());
        for port in definition.ports.iter().filter(|port| port.is_input) {
            let is_member =
                |(variable, _): &&(String, String)| variable.starts_with(&port.name.replace('_', "").to_lowercase());
            let members = Vec::from_iter(std::iter::from_fn(|| shapes.next_if(|own| port.is_list && is_member(own))));
            arguments.extend(members.iter().enumerate().map(|(at, (_, dims))| format!("{}_{at}={dims}", port.name)));
            if members.is_empty() {
                arguments.extend(shapes.next().map(|(_, dims)| format!("{}={dims}", port.name)));
            }
        }
        arguments
    }

    /// Every file, with its includes of CANN's registry and its platform led to the project's own. `more` gives the
    /// other edits to a file.
    pub(super) fn copies(&self, more: impl Fn(&str, &str) -> Vec<(Range<usize>, String)>) -> Files {
        let platform = cpp::regex(r"((?:platform_ascendc::)?\bPlatformAscendC)(?:\s+\w+)?\s*[({]");
        let copy = |(name, File { text, code }): (&String, &File)| {
            let mut edits = more(name, code);
            for include in cpp::includes(code).filter(|include| self.foreign.contains(include.name)) {
                let is_registrys = REPLACED.iter().any(|folder| include.name.starts_with(folder))
                    || (include.is_quoted
                        && !self.is_kernels(name)
                        && !include.name.contains('/')
                        && include.name != "securec.h");
                if include.name.ends_with("template_argument.h") {
                    edits.push((include.span, "\"direct/keys.h\"".to_owned()));
                } else if is_registrys && include.name != "register/tilingdata_base.h" {
                    edits.push((include.span, format!("\"{MARK}\"")));
                }
            }
            let constructed = platform.captures_iter(code).filter_map(|found| found.get(1));
            edits.extend(constructed.map(|class| (class.range(), "direct::Platform".to_owned())));
            (name.clone(), cpp::edited(text, edits))
        };
        self.files.iter().map(copy).collect()
    }
}

fn units_under(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut units, mut pending, mut seen) = (Vec::new(), vec![(root.to_owned(), 0)], 0);
    while let Some((folder, depth)) = pending.pop() {
        for entry in folder.read_dir().map_err(|cause| Error::unreadable(&folder, &cause))?.flatten() {
            seen += 1;
            if seen > MAX_ENTRIES {
                return Err(Error::input(format!("{} holds more than {MAX_ENTRIES} files", root.display()))
                    .with_help("name the operator's own folder"));
            }
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_passed_over = name.starts_with('.') || name.starts_with("build") || PASSED_OVER.contains(&&*name);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.extend(
                    (!is_passed_over && depth < MAX_DEPTH && !path.join(MARK).exists()).then_some((path, depth + 1)),
                );
            } else if [".cpp", ".cc", ".cxx"].iter().any(|ending| name.ends_with(ending)) && path.is_file() {
                units.push(path);
            }
        }
    }
    Ok(units)
}

fn choose_definition(path: &Path, units: &BTreeMap<PathBuf, File>, wanted: Option<&str>) -> Result<(String, PathBuf)> {
    let all = units.iter().flat_map(|(path, file)| file.registered(&["OP_ADD"]).map(move |name| (name, path)));
    let all: Vec<(&str, &PathBuf)> = all.filter(|(name, _)| cannbot_spec::check_name(name).is_ok()).collect();
    let is_wanted =
        |(name, _): &&(&str, &PathBuf)| wanted.is_none_or(|wanted| names::snake(wanted) == names::snake(name));
    let (shown, listed) = (path.display(), text::join(BTreeSet::from_iter(all.iter().map(|(name, _)| name)), ", "));
    match all.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [(name, path)] => Ok(((*name).to_owned(), (*path).clone())),
        _ if all.is_empty() => {
            Err(Error::input(format!("{shown} holds no registry-invoke operator: no source has OP_ADD"))
                .with_help("`cannbot sim` runs a direct-invoke project as it is"))
        }
        [] => Err(Error::input(format!("{shown} has no operator {}; it has {listed}", wanted.unwrap_or_default()))),
        [(name, first), (same, second), ..] if name == same => {
            Err(Error::input(format!("{name} is defined in {} and in {}", first.display(), second.display()))
                .with_help("name the folder of one of them"))
        }
        _ => Err(Error::input(format!("{shown} holds several operators: {listed}")).with_help("choose one with --op")),
    }
}

/// The file that defines the entry, and the entry's name. Of several it is the nearest to the definition.
fn choose_kernel(units: &BTreeMap<PathBuf, File>, definition: &Path, op_type: &str) -> Result<(PathBuf, String)> {
    let settings: Vec<_> = cpp::calls(&units[definition].code, "ExtendCfgInfo").map(|call| call.arguments).collect();
    let setting = |key: &str| {
        settings.iter().find(|own| own.first() == Some(&key)).and_then(|own| Some(own.get(1)?.trim_matches('"')))
    };
    let entry = setting("\"opInterface.value\"").map_or_else(|| names::snake(op_type), str::to_owned);
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let candidates =
        units.iter().flat_map(|(path, file)| cpp::kernels(&file.code).into_iter().map(move |own| (path, own.name)));
    let nearness = |(path, _): &(&PathBuf, &str)| {
        let shared = path.components().zip(definition.components()).take_while(|(a, b)| a == b).count();
        let is_for_our_chip = !units[*path].code.contains("arch35/") || units[*path].code.contains("arch22/");
        (shared, is_for_our_chip, std::cmp::Reverse(path.as_os_str().len()))
    };
    let chosen = candidates.filter(|(_, name)| plain(name) == plain(&entry)).max_by_key(nearness);
    chosen.map(|(path, name)| (path.clone(), name.to_owned())).ok_or_else(|| {
        Error::input(format!("no source defines the kernel entry of {op_type}, a `__global__` function `{entry}`"))
            .with_help("name a folder that holds both the operator's host sources and its kernel")
    })
}

/// Follows includes as the compilers will.
struct Reach<'a> {
    searched: &'a [PathBuf],
    files: BTreeMap<PathBuf, File>,
    /// The searched folders in which something was found.
    used: BTreeSet<PathBuf>,
    foreign: BTreeSet<String>,
}

impl Reach<'_> {
    fn follow(&mut self, mut pending: Vec<PathBuf>) -> Result<()> {
        while let Some(path) = pending.pop() {
            if self.files.contains_key(&path) {
                continue;
            } else if self.files.len() >= MAX_INCLUDED {
                return Err(Error::input(format!("the operator includes more than {MAX_INCLUDED} files")));
            }
            let (file, beside) = (File::read(&path)?, path.parent().unwrap_or(&path));
            for include in cpp::includes(&file.code).filter(|include| !include.name.starts_with('/')) {
                let folders = [beside].into_iter().chain(self.searched.iter().map(PathBuf::as_path));
                match folders.filter(|_| include.is_quoted).find(|folder| folder.join(include.name).is_file()) {
                    Some(folder) => {
                        self.used.extend((folder != beside).then(|| folder.to_owned()));
                        pending.push(joined(folder, include.name));
                    }
                    None => drop(self.foreign.insert(include.name.to_owned())),
                }
            }
            self.files.insert(path, file);
        }
        Ok(())
    }
}

/// With `.` and `..` worked out, and links left as they are.
fn joined(folder: &Path, name: &str) -> PathBuf {
    name.split('/').fold(folder.to_owned(), |path, part| match part {
        "" | "." => path,
        ".." => path.parent().unwrap_or(&path).to_owned(),
        _ => path.join(part),
    })
}
