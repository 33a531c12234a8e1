//! The kernel's entry. CANN compiles it once for each pairing of dtypes and each tiling key; here it becomes an inline
//! function, and each of those binaries a `__global__` function that calls it.

use std::collections::BTreeMap;
use std::ops::Range;

use cannbot_base::{Error, Result, text};
use serde_json::{Value, json};

use super::definition::{Definition, Pairing, Port};
use super::keys::{Instance, Keys};
use super::macros::{Macros, number};
use super::sources::Sources;
use super::tiling_data;
use crate::aclnn::cores::Cores;
use crate::aclnn::cpp;
use crate::aclnn::names::{GRAPH_TYPES, GraphType};

/// With more launches than this, a build takes one pairing.
const MAX_LAUNCHES: usize = 48;

pub(super) struct Entry {
    /// The ports whose `DTYPE_` macros the kernel names, in the order in which it first does.
    typed: Vec<usize>,
    /// Whether those are macros still, which have one meaning in a build. Otherwise they become template parameters.
    pub(super) builds_one_pairing: bool,
    keys: Option<Keys>,
    cores: Cores,
    /// By tiling key.
    special_cores: BTreeMap<u64, Cores>,
    code: String,
}

impl Entry {
    pub(super) fn read(sources: &Sources, definition: &Definition) -> Result<Self> {
        let (own, code) = (&sources.files[&sources.kernel].code, sources.code_of(|file| sources.is_kernels(file)));
        // Of two, the first is usually for unit tests, under an #ifdef.
        let kernels = cpp::kernels(own);
        let kernel = kernels.iter().rfind(|kernel| kernel.name == sources.entry).expect("it was chosen for this entry");
        let (has, needs) = (kernel.parameters.len(), definition.ports.len() + 2);
        if has != needs {
            return Err(Error::input(format!(
                "`{}` has {has} parameters, and the definition gives it {needs}: its tensors, the workspace and the tiling",
                kernel.name
            ))
            .with_help("an output whose shape the kernel computes is not supported"));
        } else if cpp::regex(r"(?m)^[ \t]*#[ \t]*(el)?if\b.*\bTILING_KEY_(VAR|IS)\b").is_match(&code) {
            return Err(Error::input("an #if tests the tiling key, which a direct launch knows only at run time")
                .with_help("write `if (TILING_KEY_IS(...))`"));
        }
        let keys = Keys::read(&code)?.filter(|_| template_list(own, kernel.attributes.start).is_some());

        let body = &own[kernel.body.clone()];
        let first_place =
            |port: usize| cpp::places(&code, &format!("DTYPE_{}", definition.ports[port].capitals)).next();
        let mut typed: Vec<usize> = (0..definition.ports.len()).filter(|&port| first_place(port).is_some()).collect();
        typed.sort_by_key(|&port| first_place(port));
        let needs_macros = definition.ports.iter().any(|port| {
            let (dtype, others) = (format!("DTYPE_{}", port.capitals), ["ORIG_DTYPE", "FORMAT"]);
            let is_tested = |line: &str| line.trim_start().starts_with('#') && cpp::has_word(line, &dtype);
            cpp::places(&code, &dtype).count() > cpp::places(body, &dtype).count()
                || body.lines().any(is_tested)
                || others.iter().any(|prefix| cpp::has_word(&code, &format!("{prefix}_{}", port.capitals)))
        });

        let stated =
            cpp::calls(&code, "KERNEL_TASK_TYPE_DEFAULT").find_map(|call| Cores::of_task_type(call.arguments.first()?));
        let cores =
            stated.or(Cores::of_attributes(&own[kernel.attributes.clone()])).unwrap_or_else(|| Cores::inferred(&code));
        let (macros, mut special_cores) = (Macros::of(&code), BTreeMap::new());
        for call in cpp::calls(&code, "KERNEL_TASK_TYPE") {
            let [key, kind] = call.arguments[..] else { continue };
            special_cores.extend(Some(number(&macros.expand(key)?)?).zip(Cores::of_task_type(kind)));
        }
        special_cores.retain(|_, own| *own != cores);

        let mut entry = Self { typed, builds_one_pairing: needs_macros, keys, cores, special_cores, code };
        entry.builds_one_pairing |= !entry.typed.is_empty() && entry.launches(definition).len() > MAX_LAUNCHES;
        Ok(entry)
    }

    /// The first ports that tell the kernel's dtypes apart.
    pub(super) fn leaders(&self, definition: &Definition) -> [Option<usize>; 2] {
        let first = self.typed.first().copied().unwrap_or(0);
        let pairings = &definition.pairings;
        let is_free = |&port: &usize| {
            pairings.iter().any(|a| pairings.iter().any(|b| a[first].0 == b[first].0 && a[port].0 != b[port].0))
        };
        [Some(first), self.typed.get(1).copied().or_else(|| (0..definition.ports.len()).find(is_free))]
    }

    pub(super) fn edits(
        &self,
        sources: &Sources,
        definition: &Definition,
        file: &str,
        code: &str,
    ) -> Vec<(Range<usize>, String)> {
        if !sources.is_kernels(file) {
            return Vec::new();
        }
        // The launch has already split the workspace, as CANN's own wrapper has when an entry starts.
        let changes = [
            (r"(?:AscendC::)?\bGetUserWorkspace\b", "direct::UserWorkspace"),
            (r"(?:AscendC::)?\bSetSysWorkspace(?:Force)?\b", "direct::KeepSystemWorkspace"),
            (r"\bif\s+constexpr\s*\(\s*TILING_KEY_IS\b", "if (TILING_KEY_IS"),
        ];
        let mut edits = Vec::new();
        for (pattern, replacement) in changes {
            edits.extend(cpp::regex(pattern).find_iter(code).map(|found| (found.range(), replacement.to_owned())));
        }
        let names = self.typed.iter().filter(|_| !self.builds_one_pairing);
        let parameters =
            text::join(names.map(|&port| format!("typename DTYPE_{}", definition.ports[port].capitals)), ", ");
        for kernel in cpp::kernels(code).into_iter().filter(|kernel| kernel.name == sources.entry) {
            let mut attributes = "__aicore__ inline ".to_owned();
            match template_list(code, kernel.attributes.start) {
                _ if parameters.is_empty() => {}
                Some(open) => edits.push((open..open, format!("{parameters}, "))),
                None => attributes = format!("template <{parameters}> {attributes}"),
            }
            edits.push((kernel.attributes, attributes));
        }
        edits
    }

    fn launches(&self, definition: &Definition) -> Vec<Value> {
        let inputs = definition.ports.iter().filter(|port| port.is_input).count();
        let goes_with = |instance: &Instance, pairing: &Pairing| {
            self.keys.iter().flat_map(|keys| &keys.parameters).zip(&instance.values).all(|(parameter, value)| {
                let port = parameter
                    .tensor
                    .and_then(|(is_output, index)| pairing.get(index + if is_output { inputs } else { 0 }));
                port.is_none_or(|(dtype, _)| dtype.number == *value)
            })
        };
        let by_pairing = self.builds_one_pairing || !self.typed.is_empty();
        let mut launches = Vec::new();
        for (index, pairing) in definition.pairings.iter().enumerate().take(if by_pairing { usize::MAX } else { 1 }) {
            let types =
                self.typed.iter().filter(|_| !self.builds_one_pairing).map(|&port| pairing[port].0.cpp.to_owned());
            let mut add = |key: Option<u64>, arguments: &[String], cores: Cores| {
                let parts = [by_pairing.then(|| format!("pairing{index}")), key.map(|key| format!("key{key}"))];
                let tests = [
                    by_pairing.then(|| format!("launch.pairing == {index}")),
                    key.map(|key| format!("launch.key == {key}ULL")),
                ];
                launches.push(json!({
                    "suffix": text::join(["kernel".to_owned()].into_iter().chain(parts.into_iter().flatten()), "_"),
                    "pairing": index,
                    "test": text::join(tests.into_iter().flatten(), " && "),
                    "arguments": text::join(types.clone().chain(arguments.iter().cloned()), ", "),
                    "attribute": cores.attribute(),
                    "is_mixed": matches!(cores, Cores::Mixed(..)),
                }));
            };
            match &self.keys {
                Some(keys) => {
                    for own in keys.instances.iter().filter(|own| !by_pairing || goes_with(own, pairing)) {
                        let cores = own.cores.or(self.special_cores.get(&own.key).copied());
                        add(Some(own.key), &own.arguments, cores.unwrap_or(self.cores));
                    }
                }
                None => {
                    self.special_cores.iter().for_each(|(&key, &cores)| add(Some(key), &[], cores));
                    add(None, &[], self.cores);
                }
            }
        }
        launches
    }

    pub(super) fn fields(&self, sources: &Sources, definition: &Definition) -> Value {
        let has = |word: &str| cpp::has_word(&self.code, word);
        let macros = |pairing: &Pairing| {
            let port = |(port, (dtype, format)): (&Port, &(&GraphType, String))| json!({"capitals": port.capitals, "cpp": dtype.cpp, "tag": dtype.tag, "format": format});
            Vec::from_iter(definition.ports.iter().zip(pairing).map(port))
        };
        let numbered = GRAPH_TYPES.iter().map(|own| json!({"tag": own.tag, "number": own.number}));
        json!({
            "name": sources.entry,
            "launches": self.launches(definition),
            "builds_one_pairing": self.builds_one_pairing,
            "macros": Vec::from_iter(definition.pairings.iter().map(macros)),
            "dtype_numbers": cpp::words(&self.code).any(|word| word.starts_with("ORIG_DTYPE_")).then(|| Vec::from_iter(numbered)),
            "has_formats": definition.ports.iter().any(|port| has(&format!("FORMAT_{}", port.capitals))),
            "parameters": self.keys.as_ref().map(|keys| &keys.parameters),
            "reads_key": has("TILING_KEY_IS") || has("TILING_KEY_VAR") || has("TILING_KEY_LIST"),
            "is_cube_only": cpp::regex(r"#\s*define\s+ASCENDC_CUBE_ONLY\b").is_match(&self.code),
            "serves_matmul": has("REGIST_MATMUL_OBJ") || has("REGIST_MATMUL_OBJ_STATIC"),
            "needs_system": has("GetUserWorkspace") || has("GetSysWorkSpacePtr"),
            "default_struct": tiling_data::default_struct(sources),
        })
    }
}

/// Where the parameters start in the `template <...>` that ends just before a function's attributes.
fn template_list(code: &str, attributes: usize) -> Option<usize> {
    let before = code[..attributes].trim_end().strip_suffix('>')?;
    let start = cpp::places(before, "template").last().filter(|&at| !before[at..].contains([';', '{', '}', '#']))?;
    Some(start + before[start..].find('<')? + 1)
}
