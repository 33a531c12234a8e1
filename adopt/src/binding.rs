//! `binding.yaml`: how a kernel's arguments come from a spec's tensors, sizes and attributes. Its values are C++.

use std::fmt;

use cannbot_base::rules::gates::BINDING_UNFINISHED;
use cannbot_base::yaml::{self, Step};
use cannbot_base::{DType, Error, Finding, Location, Result, Source, text};
use cannbot_spec::Spec;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de};

use crate::original::check_file_name;
use crate::{BINDING, words};

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a binding: a mapping with sources, kernel, blocks and arguments")]
pub struct Binding {
    #[serde(rename = "format")]
    _format: Option<u32>,
    /// They are compiled as one, in this order.
    pub(crate) sources: Vec<String>,
    /// Names that the first source and a later one both define. The first's get `OfKernel` after them.
    #[serde(default)]
    pub(crate) renamed: Vec<String>,
    #[serde(default)]
    pub defines: Vec<String>,
    pub(crate) kernel: Kernel,
    /// Without it, only the spec's own shapes are judged.
    pub(crate) supports: Option<Code>,
    pub(crate) setup: Option<Code>,
    pub(crate) tiling: Option<Tiling>,
    pub(crate) blocks: Option<Code>,
    pub(crate) arguments: IndexMap<String, Option<Code>>,
    /// The outputs that the kernel expects to hold zeros.
    #[serde(default)]
    pub(crate) cleared: Vec<String>,
    #[serde(skip, default = "no_source")]
    source: Source,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a kernel's name, or a mapping from each dtype to one")]
pub(crate) enum Kernel {
    ByDType(IndexMap<String, Option<Code>>),
    One(Option<Code>),
}

/// The variable `tiling`, field by field.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tiling {
    #[serde(rename = "type")]
    pub(crate) type_name: Code,
    pub(crate) fields: IndexMap<String, Option<Code>>,
}

/// C++, which YAML may have taken for a number or a flag.
#[derive(Debug, Clone)]
pub(crate) struct Code(pub(crate) String);

fn no_source() -> Source {
    Source::new(BINDING, "")
}

impl Binding {
    pub fn parse(source: &Source, spec: &Spec) -> Result<Self> {
        yaml::check_format(source, FORMAT)?;
        let binding = Self { source: source.clone(), ..yaml::parse(source)? };
        binding.check_files()?;
        binding.check_comments()?;
        binding.check_kernels(spec)?;
        binding.check_tensors(spec)?;
        binding.check_members(spec)?;
        Ok(binding)
    }

    /// Whether it says for which shapes beyond the spec's own the kernel is meant.
    pub fn states_support(&self) -> bool {
        self.supports.is_some()
    }

    /// Whether the kernel gets to know of a tensor's sizes, a dimension or an attribute of this name.
    pub fn passes(&self, name: &str) -> bool {
        self.members_of("spec").any(|(_, member)| member == name)
    }

    /// One for each value that is still `null`.
    pub fn unfinished(&self) -> Vec<Finding> {
        let finding = |(path, _): (Vec<Step<'_>>, _)| {
            let (line, _) = self.source.position(yaml::span(&self.source, &path).start);
            let what = match path[..] {
                [Step::Value("arguments"), Step::Value(name)] => format!("the argument `{name}`"),
                [Step::Value("kernel"), Step::Value(dtype)] => format!("the kernel for {dtype}"),
                [_, _, Step::Value(name)] => format!("the tiling's field `{name}`"),
                [Step::Value("blocks")] => "the number of blocks".to_owned(),
                _ => "the kernel".to_owned(),
            };
            let help = "write C++ in place of `null`, then `cannbot resume` the operator";
            Finding::new(&BINDING_UNFINISHED, format!("the binding does not give {what}"), help).at(Location {
                file: BINDING.to_owned(),
                line: line as u32,
                column: None,
            })
        };
        self.required().into_iter().filter(|(_, code)| code.is_none()).map(finding).collect()
    }

    /// The names of its kernels, without namespaces and template arguments.
    pub fn kernel_names(&self) -> Vec<&str> {
        let kernels = self.required().into_iter().filter(|(path, _)| matches!(path[0], Step::Value("kernel")));
        kernels.filter_map(|(_, code)| words(code?.0.split('<').next()?).last()).collect()
    }

    /// The first of its kernels that is not plainly a `__global__` function of the sources. The simulator would launch
    /// host code too, which a chip cannot.
    pub fn false_kernel(&self, sources: &[&str]) -> Option<&str> {
        let is_kernel = |name: &str| {
            let heads = sources.iter().flat_map(|source| source.split("__global__").skip(1));
            let mut heads = heads.map(|rest| rest.split([';', '{']).next().unwrap_or_default());
            heads.any(|head| head.split('(').any(|part| words(part).last() == Some(name)))
        };
        let (kernels, others): (Vec<_>, Vec<_>) =
            self.code().partition(|(path, _)| matches!(path[0], Step::Value("kernel")));
        kernels.into_iter().map(|(_, code)| code).find(|code| {
            let (path, arguments) = code.split_once('<').unwrap_or((code, ">"));
            let name = path.rsplit("::").next().unwrap_or(path);
            let is_plain = path.chars().all(|c| is_in_name(c) || c == ':')
                && arguments.ends_with('>')
                && !code.contains([';', '{']);
            !is_plain || !is_kernel(name) || others.iter().any(|(_, code)| words(code).any(|word| word == name))
        })
    }

    /// All that it puts into the launch source, as C++ for the code policy to read.
    pub fn as_code(&self) -> String {
        let defines = self.defines.iter().chain(&self.renamed).map(|define| format!("#define {define}"));
        let fields = self.tiling.iter().flat_map(|tiling| tiling.fields.keys()).map(String::as_str);
        let values = text::join(self.code().map(|(_, code)| code).chain(fields), "\n;\n");
        format!("{}\nvoid Launch() {{\n{values}\n}}\n", text::join(defines, "\n"))
    }

    pub(crate) fn kernel_for(&self, dtype: DType) -> Option<&Code> {
        match &self.kernel {
            Kernel::One(code) => code.as_ref(),
            Kernel::ByDType(all) => all.iter().find(|(name, _)| name.parse().ok() == Some(dtype))?.1.as_ref(),
        }
    }

    /// Each `x` of an `owner.x`, with where it stands.
    pub(crate) fn members_of<'a>(&'a self, owner: &'a str) -> impl Iterator<Item = (Vec<Step<'a>>, &'a str)> {
        self.code().flat_map(move |(path, code)| members(code, owner).map(move |member| (path.clone(), member)))
    }

    pub(crate) fn code(&self) -> impl Iterator<Item = (Vec<Step<'_>>, &str)> {
        let optional = [("supports", &self.supports), ("setup", &self.setup)];
        let optional = optional.map(|(key, code)| (vec![Step::Value(key)], code.as_ref()));
        let type_name = self.tiling.as_ref().map(|tiling| (vec![Step::Value("tiling")], Some(&tiling.type_name)));
        let all = self.required().into_iter().chain(optional).chain(type_name);
        all.filter_map(|(path, code)| Some((path, code?.0.as_str())))
    }

    fn required<'a>(&'a self) -> Vec<(Vec<Step<'a>>, Option<&'a Code>)> {
        let under = |keys: &[&'a str], all: &'a IndexMap<String, Option<Code>>| {
            let path = |name: &'a str| keys.iter().copied().chain([name]).map(Step::Value).collect();
            Vec::from_iter(all.iter().map(|(name, code)| (path(name), code.as_ref())))
        };
        let mut places = match &self.kernel {
            Kernel::One(code) => vec![(vec![Step::Value("kernel")], code.as_ref())],
            Kernel::ByDType(all) => under(&["kernel"], all),
        };
        places.extend(self.tiling.iter().flat_map(|tiling| under(&["tiling", "fields"], &tiling.fields)));
        places.push((vec![Step::Value("blocks")], self.blocks.as_ref()));
        places.extend(under(&["arguments"], &self.arguments));
        places
    }

    fn at(&self, path: &[Step<'_>], error: Error) -> Error {
        error.at(&self.source, yaml::span(&self.source, path))
    }

    fn check_files(&self) -> Result<()> {
        if self.sources.is_empty() {
            return Err(self.at(&[Step::Key("sources")], Error::input("a binding needs the kernel's source")));
        }
        for (index, name) in self.sources.iter().enumerate() {
            check_file_name(name).map_err(|error| self.at(&[Step::Value("sources"), Step::Item(index)], error))?;
        }
        if let Some(name) = self.renamed.iter().find(|name| !name.chars().all(is_in_name)) {
            return Err(self.at(&[Step::Key("renamed")], Error::input(format!("`{}` is no name", name.escape_debug()))));
        }
        let is_odd = |define: &String| {
            define.contains(['\n', '\r']) || define.contains("/*") || !define.starts_with(is_name_start)
        };
        self.defines.iter().position(is_odd).map_or(Ok(()), |index| {
            let error = Error::input("a macro is NAME or NAME=VALUE, on one line");
            Err(self.at(&[Step::Value("defines"), Step::Item(index)], error))
        })
    }

    /// One value must not be able to change how the next is read.
    fn check_comments(&self) -> Result<()> {
        self.code().find(|(_, code)| code.contains("/*")).map_or(Ok(()), |(path, _)| {
            Err(self.at(
                &path,
                Error::input("a binding cannot have `/*`").with_help("comment with `#`, or `//` in `setup`"),
            ))
        })
    }

    fn check_kernels(&self, spec: &Spec) -> Result<()> {
        let follows_dtype = self.code().any(|(_, code)| words(code).any(|word| word == "T"));
        let all = match &self.kernel {
            Kernel::ByDType(all) => all,
            Kernel::One(Some(_)) if spec.dtypes.len() > 1 && !follows_dtype => {
                let help = format!(
                    "name a kernel for each, as in `kernel: {{{}: ..., {}: ...}}`",
                    spec.dtypes[0], spec.dtypes[1]
                );
                let error = Error::input("the spec has several dtypes, and nothing in the binding depends on `T`");
                return Err(self.at(&[Step::Key("kernel")], error.with_help(help)));
            }
            Kernel::One(_) => return Ok(()),
        };
        let parse = |name: &String| {
            name.parse::<DType>().map_err(|error| self.at(&[Step::Value("kernel"), Step::Key(name)], error))
        };
        let given = all.keys().map(parse).collect::<Result<Vec<_>>>()?;
        spec.dtypes.iter().find(|dtype| !given.contains(dtype)).map_or(Ok(()), |dtype| {
            let error = Error::input(format!("the spec has {dtype}, and the binding no kernel for it"));
            Err(self.at(&[Step::Key("kernel")], error))
        })
    }

    /// A tensor's address goes to the kernel and nowhere else, so the host cannot do the kernel's work.
    fn check_tensors(&self, spec: &Spec) -> Result<()> {
        let names = || spec.tensors().map(|tensor| tensor.name.as_str());
        for (path, code) in self.code().filter(|(_, code)| words(code).any(|word| word == "gm")) {
            let Some(name) = tensor_in(code).filter(|_| matches!(path[0], Step::Value("arguments"))) else {
                let error = Error::input("`gm` is only for a whole argument");
                return Err(self.at(&path, error.with_help("write `gm.x`, or `(float*)gm.x` for a typed pointer")));
            };
            if !names().any(|known| known == name) {
                let error = Error::input(format!("the spec has no tensor `{name}`"));
                return Err(self.at(&path, error.with_help(format!("its tensors are {}", text::join(names(), ", ")))));
            }
        }
        let is_output = |name: &String| spec.outputs.iter().any(|own| own.name == *name && own.overwrites.is_none());
        self.cleared.iter().find(|name| !is_output(name)).map_or(Ok(()), |name| {
            Err(self.at(&[Step::Key("cleared")], Error::input(format!("`{name}` is no output with memory of its own"))))
        })
    }

    fn check_members(&self, spec: &Spec) -> Result<()> {
        let tensors = spec.tensors().map(|tensor| &tensor.name);
        let known = Vec::from_iter(tensors.chain(&spec.dims).chain(spec.attrs().keys()).map(String::as_str));
        self.members_of("spec").find(|(_, name)| !known.contains(name)).map_or(Ok(()), |(path, name)| {
            let error = Error::input(format!("the spec has no tensor, dimension or attribute `{name}`"));
            Err(self.at(&path, error.with_help(format!("it has {}", known.join(", ")))))
        })
    }
}

fn is_name_start(c: char) -> bool {
    c == '_' || c.is_ascii_alphabetic()
}

fn is_in_name(c: char) -> bool {
    c == '_' || c.is_ascii_alphanumeric()
}

fn members<'a>(code: &'a str, owner: &'a str) -> impl Iterator<Item = &'a str> {
    code.match_indices(owner).filter_map(move |(at, _)| {
        let rest = code[at + owner.len()..].strip_prefix('.').filter(|_| !code[..at].ends_with(is_in_name))?;
        rest.split(|c| !is_in_name(c)).next()
    })
}

/// The `x` of `gm.x` or `(float*)gm.x`.
pub(crate) fn tensor_in(code: &str) -> Option<&str> {
    let (cast, name) = code.trim().split_once("gm.")?;
    let pointee = cast.trim_end().strip_prefix('(').and_then(|cast| cast.strip_suffix("*)"));
    let is_cast = pointee.is_some_and(|pointee| pointee.chars().all(|c| is_in_name(c) || c == ':' || c == ' '));
    ((cast.is_empty() || is_cast) && name.chars().all(is_in_name)).then_some(name)
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CodeVisitor).map(Self)
    }
}

struct CodeVisitor;

impl de::Visitor<'_> for CodeVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("C++; quote it if it starts with a bracket or has `: `")
    }

    fn visit_str<E>(self, code: &str) -> Result<String, E> {
        Ok(code.trim().to_owned())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<String, E> {
        Ok(flag.to_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(format!("{number:?}"))
    }
}
