//! Reads from an `OpDef` what decides the kernel binaries: its ports, and the dtypes that go together. The rest of it
//! is run, and not read.

use cannbot_base::{Chip, Error, Result};
use serde::Serialize;

use super::macros::Macros;
use super::sources::Sources;
use crate::aclnn::cpp;
use crate::aclnn::names::{self, GraphType};

const MAX_PAIRINGS: usize = 1024;
const MAX_COPIES: usize = 8;

/// A dtype and a format for each port.
pub(super) type Pairing = Vec<(&'static GraphType, String)>;

pub(super) struct Definition {
    /// The inputs, then the outputs.
    pub(super) ports: Vec<Port>,
    /// Each choice of dtypes once.
    pub(super) pairings: Vec<Pairing>,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Port {
    pub(super) name: String,
    pub(super) is_input: bool,
    pub(super) is_list: bool,
    /// What follows `DTYPE_` in its macro.
    pub(super) capitals: String,
    #[serde(skip)]
    dtypes: Vec<String>,
    #[serde(skip)]
    formats: Vec<String>,
    /// Whether each of its dtypes goes with every choice of the others.
    #[serde(skip)]
    is_free: bool,
    #[serde(skip)]
    follows: Option<String>,
}

impl Definition {
    pub(super) fn read(sources: &Sources, chip: &Chip) -> Result<Self> {
        let (all, file) = (sources.code_of(|file| !sources.is_kernels(file)), &sources.files[&sources.definition].code);
        let class = cpp::regex(&format!(r"\b(?:class|struct)\s+{}\b[^;{{]*\{{", sources.op_type));
        let body = [file, &all].into_iter().find_map(|code| {
            let open = class.find(code)?.end() - 1;
            Some(&code[open..cpp::closing(code, open)?])
        });
        let body = body.ok_or_else(|| Error::input(format!("there is no class {}", sources.op_type)))?;
        let body = Macros::of(&all).expand(body)?;
        let unit = format!("\"{}\"", names::compute_unit(chip));
        let configs = cpp::calls(&body, "AddConfig").filter(|call| call.arguments.first() == Some(&&*unit));
        let config = configs.filter_map(|call| call.arguments.get(1).copied()).last();

        let mut ports: Vec<Port> = Vec::new();
        let start = cpp::regex(r#"^[^;]*?(?:(\w+)\s*\.\s*)?\b(Input|Output)\s*\(\s*"(\w+)"\s*\)"#);
        for (statement, found) in body.split(';').filter_map(|statement| Some((statement, start.captures(statement)?)))
        {
            // A chip's own configuration overrides the general one, and another chip's does not count.
            if found.get(1).is_some_and(|owner| Some(owner.as_str()) != config) {
                continue;
            }
            let (name, is_input) = (found[3].to_owned(), &found[2] == "Input");
            let at =
                ports.iter().position(|port| port.name == name && port.is_input == is_input).unwrap_or_else(|| {
                    ports.push(Port { name, is_input, ..Port::default() });
                    ports.len() - 1
                });
            helper(statement, &all).into_iter().chain([statement]).for_each(|text| ports[at].read(text, &all));
        }
        ports.sort_by_key(|port| !port.is_input);
        for at in 0..ports.len() {
            let is_reference = ports[..at].iter().any(|port| port.name == ports[at].name);
            ports[at].capitals = ports[at].name.to_uppercase() + if is_reference { "_REF" } else { "" };
        }
        if ports.iter().all(|port| port.is_input) {
            return Err(Error::input(format!("no output of {} can be read", sources.op_type))
                .with_help("declare each in the constructor, as this->Output(\"y\").DataType({...})"));
        }
        Ok(Self { pairings: pairings(&ports)?, ports })
    }
}

impl Port {
    fn read(&mut self, statement: &str, code: &str) {
        let argument = |method| cpp::calls(statement, method).last().map(|call| call.arguments);
        let list = |method, prefix| Some(listed(argument(method)?.first()?, prefix, code));
        self.is_list |= cpp::has_word(statement, "DYNAMIC");
        if let Some(dtypes) = list("DataType", "DT_").or_else(|| list("DataTypeList", "DT_")) {
            (self.dtypes, self.is_free) = (dtypes, argument("DataType").is_none());
        }
        if let Some(formats) = list("Format", "FORMAT_").or_else(|| list("FormatList", "FORMAT_")) {
            self.formats = formats;
        }
        let follows = argument("Follow")
            .filter(|own| own.get(1).is_none_or(|what| what.ends_with("ALL") || what.ends_with("DTYPE")));
        self.follows = follows.and_then(|own| Some(own.first()?.trim_matches('"').to_owned())).or(self.follows.take());
    }
}

/// What follows the prefix in each item of a list, which is written out, is a variable, or is a copy of one.
fn listed(argument: &str, prefix: &str, code: &str) -> Vec<String> {
    let items =
        |text: &str| Vec::from_iter(cpp::words(text).filter_map(|word| word.strip_prefix(prefix)).map(str::to_owned));
    let declared = |text: &&str| {
        let name = cpp::words(text).last()?;
        let mut statements =
            cpp::places(code, name).map(|at| code[at + name.len()..].split(';').next().unwrap_or_default());
        statements.find(|rest| rest.trim_start().starts_with(['=', '{', '(']))
    };
    let copies = std::iter::successors(Some(argument), declared).take(MAX_COPIES);
    copies.map(items).find(|items| !items.is_empty()).unwrap_or_default()
}

/// The body of the function or lambda to which a statement hands its port, as in `describe(this->Input("x"))`.
fn helper<'a>(statement: &str, code: &'a str) -> Option<&'a str> {
    let name = &cpp::regex(r"(\w+)\s*\(\s*(?:this\s*->\s*)?(?:Input|Output)\b").captures(statement)?[1];
    let open = cpp::regex(&format!(r"\b{name}\s*(?:=\s*\[[^\]]*\]\s*)?\([^;{{]*\{{")).find(code)?.end() - 1;
    Some(&code[open..cpp::closing(code, open)?])
}

fn pairings(ports: &[Port]) -> Result<Vec<Pairing>> {
    let columns = ports.iter().filter(|port| !port.is_free).map(|port| port.dtypes.len()).max().unwrap_or(0).max(1);
    let mut rows: Vec<(usize, Vec<&str>)> = (0..columns).map(|column| (column, Vec::new())).collect();
    for (at, port) in ports.iter().enumerate() {
        let followed = port.follows.as_ref().and_then(|name| ports[..at].iter().position(|own| own.name == *name));
        let count = port.dtypes.len();
        if followed.is_none() && (count == 0 || !(port.is_free || count == 1 || count == columns)) {
            return Err(Error::input(format!(
                "the dtypes of `{}` cannot be read: {count} were found, of {columns}",
                port.name
            ))
            .with_help("write them out, as .DataType({ge::DT_FLOAT16, ge::DT_FLOAT})"));
        } else if port.is_free && rows.len() * count > MAX_PAIRINGS {
            return Err(Error::input(format!("the dtypes go together in more than {MAX_PAIRINGS} ways")));
        }
        let mut longer = Vec::new();
        for (column, row) in &rows {
            let choices = match followed {
                Some(input) => vec![row[input]],
                None if port.is_free => port.dtypes.iter().map(String::as_str).collect(),
                None => vec![port.dtypes[column % count].as_str()],
            };
            longer.extend(choices.into_iter().map(|dtype| (*column, [&row[..], &[dtype]].concat())));
        }
        rows = longer;
    }
    let mut pairings: Vec<Pairing> = Vec::new();
    for (column, row) in rows {
        let format =
            |port: &Port| port.formats.get(column).or(port.formats.first()).map_or("ND", String::as_str).to_owned();
        let pairing: Option<Pairing> =
            row.iter().zip(ports).map(|(tag, port)| Some((GraphType::tagged(tag)?, format(port)))).collect();
        let is_new = |new: &Pairing| !pairings.iter().any(|old| old.iter().zip(new).all(|(a, b)| a.0 == b.0));
        pairings.extend(pairing.filter(is_new));
    }
    match pairings.is_empty() {
        true => {
            Err(Error::input("every choice of its dtypes has one that is not modelled, such as a complex or an int4"))
        }
        false => Ok(pairings),
    }
}
