//! From a registry-invoke operator to a direct-invoke project.
//!
//! The operator's host sources and its kernel are copied with a few lines changed. In CANN's place the project has small
//! classes of its own, which run the definition, the inference and the tiling function, and a launch for each binary that
//! CANN would have built.

mod definition;
mod entry;
mod keys;
mod macros;
mod sources;
mod tiling_data;

use std::path::Path;

use cannbot_base::{Chip, Error, Result, text};
use cannbot_compiler::{Files, Templates, wrap_cpp};
use serde_json::json;

use self::definition::Definition;
use self::entry::Entry;
use self::sources::Sources;
use super::{cpp, names};

/// The project's own files. `*` stands for the operator's type in snake case.
const FILES: [(&str, &str); 15] = [
    ("README.md", "README.md"),
    ("CMakeLists.txt", "CMakeLists.txt"),
    ("launch.asc", "*_launch.asc"),
    ("main.cpp", "main.cpp"),
    ("operator.h", "direct/operator.h"),
    ("description.h", "direct/description.h"),
    ("arguments.h", "direct/arguments.h"),
    ("memory.h", "direct/memory.h"),
    ("launch.h", "direct/launch.h"),
    ("kernel.h", "direct/kernel.h"),
    ("keys.h", "direct/keys.h"),
    ("types.h", "direct/types.h"),
    ("context.h", "direct/context.h"),
    ("utilities.h", "direct/utilities.h"),
    ("registry.h", MARK),
];
/// By this file a converted project is told from an operator.
const MARK: &str = "direct/registry.h";
/// Where nothing tells a shape: whole tiles for most hand-written splits.
const USUAL_SHAPE: &str = "8,2048";

/// What the caller of a conversion may decide.
#[derive(Debug, Clone, Default)]
pub struct Wishes {
    /// The operator's type, in a project that has several.
    pub op: Option<String>,
    /// `NAME=DIMS` and `NAME=VALUE`, for a run that gives none.
    pub shapes: Vec<String>,
    pub attrs: Vec<String>,
    /// Other names on the command line for ports and attributes. One for the empty name is ignored.
    pub aliases: Vec<(String, String)>,
    /// The ports whose dtypes `--dtype` and `--second-dtype` give.
    pub leaders: Option<[Option<usize>; 2]>,
    /// Whether inference must give the outputs that the command line does.
    pub is_strict: bool,
}

#[derive(Debug, Clone)]
pub struct Conversion {
    pub op_type: String,
    pub files: Files,
    /// The dtypes that go together: those of the inputs, then of the outputs.
    pub pairings: Vec<Vec<String>>,
    /// Whether CMake's `PAIRING` chooses among them, and not the command line.
    pub builds_one_pairing: bool,
    /// What a run with no arguments takes.
    pub default_arguments: Vec<String>,
}

impl Conversion {
    /// Only reads `path`.
    pub fn of(path: &Path, wishes: &Wishes, chip: &Chip, templates: &Templates) -> Result<Self> {
        let sources = Sources::find(path, wishes.op.as_deref())?;
        let definition = Definition::read(&sources, chip).map_err(|error| error.context(&sources.definition))?;
        let entry = Entry::read(&sources, &definition).map_err(|error| error.context(&sources.kernel))?;
        let default_arguments = default_arguments(&sources, &definition, wishes)?;
        let pairings: Vec<Vec<String>> =
            definition.pairings.iter().map(|pairing| pairing.iter().map(|(dtype, _)| dtype.name()).collect()).collect();

        let base = names::snake(&sources.op_type);
        let leaders = wishes.leaders.unwrap_or_else(|| entry.leaders(&definition));
        let pairing = |pairing: &definition::Pairing| {
            let port = |(dtype, format): &(&names::GraphType, String)| {
                format!("{{ge::DT_{}, ge::FORMAT_{format}}}", dtype.tag)
            };
            text::join(pairing.iter().map(port), ", ")
        };
        let dtype = |own: &names::GraphType| json!({"name": own.name(), "tag": own.tag});
        let fields = json!({
            "op_type": sources.op_type,
            "base": base,
            "chip": chip,
            "ports": definition.ports,
            "pairings": Vec::from_iter(definition.pairings.iter().map(pairing)),
            "pairing_names": pairings,
            "dtypes": Vec::from_iter(names::GRAPH_TYPES.iter().map(dtype)),
            "leaders": leaders.map(|leader| leader.map_or(-1, |port| port as i64)),
            "aliases": Vec::from_iter(wishes.aliases.iter().map(|(alias, name)| [cpp::literal(alias), cpp::literal(name)])),
            "defaults": Vec::from_iter(default_arguments.iter().map(|argument| cpp::literal(argument))),
            "default_arguments": default_arguments,
            "is_strict": wishes.is_strict,
            // They double the time that a host source takes to compile.
            "has_utilities": !wishes.is_strict || sources.needs_utilities(),
            "hosts": sources.hosts,
            "kernel": sources.kernel,
            "folders": sources.folders,
            "tiling_structs": tiling_data::structs(&sources),
            "entry": entry.fields(&sources, &definition),
        });
        let mut files = sources.copies(|file, code| entry.edits(&sources, &definition, file, code));
        for (template, file) in FILES {
            let (text, file) =
                (templates.render(&format!("export/aclnn/direct/{template}"), &fields)?, file.replace('*', &base));
            let text = if ["README.md", "CMakeLists.txt"].contains(&template) { text } else { wrap_cpp(&text) };
            if files.insert(file.clone(), text).is_some() {
                return Err(Error::input(format!("the operator has a file {file}, and so has the converted project"))
                    .with_help("name the folder above it, or rename it"));
            }
        }
        Ok(Self {
            op_type: sources.op_type,
            files,
            pairings,
            builds_one_pairing: entry.builds_one_pairing,
            default_arguments,
        })
    }
}

/// The shapes are those wished for, else those that the project's calling example writes out, else usual ones.
fn default_arguments(sources: &Sources, definition: &Definition, wishes: &Wishes) -> Result<Vec<String>> {
    let ports = || definition.ports.iter().map(|port| port.name.as_str());
    for (flag, wish) in [("--shape", &wishes.shapes), ("--attr", &wishes.attrs)] {
        if let Some(bad) = wish.iter().find(|own| !own.contains('=')) {
            return Err(Error::input(format!("`{flag} {bad}` is not NAME=VALUE")));
        }
    }
    let is_shape = cpp::regex(r"^(\d{1,12}(,\d{1,12}){0,7})?$");
    for (name, dims) in wishes.shapes.iter().filter_map(|own| own.split_once('=')) {
        let list = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_');
        if !ports().any(|port| port == name || Some(port) == list) {
            return Err(Error::input(format!("{} has no tensor `{name}`", sources.op_type))
                .with_help(format!("its tensors: {}", text::join(ports(), ", "))));
        } else if !is_shape.is_match(dims) {
            return Err(Error::input(format!("`{dims}` is not a shape of at most 8 dimensions, such as 8,2048")));
        }
    }
    let mut shapes = wishes.shapes.clone();
    if shapes.is_empty() {
        shapes = sources.example_shapes(definition);
    }
    if shapes.is_empty() {
        shapes.extend(ports().next().map(|first| format!("{first}={USUAL_SHAPE}")));
    }
    let flagged =
        |flag: &'static str, values: Vec<String>| values.into_iter().flat_map(move |value| [flag.to_owned(), value]);
    Ok(flagged("--shape", shapes).chain(flagged("--attr", wishes.attrs.clone())).collect())
}
