//! Templated entries: which template arguments each tiling key stands for, by `ASCENDC_TPL_ARGS_DECL` and `_SEL`.

use cannbot_base::{Error, Result};
use serde::Serialize;

use super::macros::{Macros, number};
use crate::aclnn::cores::{Cores, KINDS};
use crate::aclnn::cpp;
use crate::aclnn::names::GRAPH_TYPES;

const MAX_KEYS: usize = 512;
/// How a list of unsigned values starts, if it has no ranges.
const PLAIN_LIST: u64 = 1;

pub(super) struct Keys {
    pub(super) parameters: Vec<Parameter>,
    pub(super) instances: Vec<Instance>,
}

#[derive(Serialize)]
pub(super) struct Parameter {
    name: String,
    bits: u64,
    /// Of an unsigned parameter, whose key holds its place among them. Any other's holds the value.
    values: Vec<u64>,
    #[serde(skip)]
    kind: String,
    /// The input, or with `true` the output, whose dtype it must be.
    #[serde(skip)]
    pub(super) tensor: Option<(bool, usize)>,
}

pub(super) struct Instance {
    pub(super) key: u64,
    pub(super) values: Vec<u64>,
    pub(super) arguments: Vec<String>,
    pub(super) cores: Option<Cores>,
}

/// What stands between `ASCENDC_TPL_` and the ending in a macro's name, and the macro's arguments.
fn item<'a>(text: &'a str, ending: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let name = cpp::words(text).next()?;
    Some((name.strip_prefix("ASCENDC_TPL_")?.strip_suffix(ending)?, cpp::calls(text, name).next()?.arguments))
}

fn unreadable(text: &str) -> Error {
    Error::input(format!(
        "`{}` cannot be read as a template parameter",
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    ))
}

fn numbers(texts: &[&str]) -> Result<Vec<u64>> {
    texts.iter().map(|text| number(text)).collect()
}

/// A mode; unless it is a plain list, a count of ranges and their ends; then single values.
fn unsigned(texts: &[&str]) -> Result<Vec<u64>> {
    let malformed = || unreadable(&texts.join(", "));
    match &numbers(texts)?[..] {
        [PLAIN_LIST, values @ ..] => Ok(values.to_vec()),
        [_, count, rest @ ..] => {
            let (ends, singles) = rest.split_at_checked((*count as usize).saturating_mul(2)).ok_or_else(malformed)?;
            let ranges = ends.chunks(2).flat_map(|ends| ends[0]..=ends[1]);
            Ok(ranges.take(1 << 16).chain(singles.iter().copied()).collect())
        }
        _ => Err(malformed()),
    }
}

impl Keys {
    /// `None` if the kernel declares no template parameters.
    pub(super) fn read(code: &str) -> Result<Option<Self>> {
        let directives = cpp::regex(r"(?m)^[ \t]*#(?:.*\\\n)*.*$");
        let (macros, code) = (Macros::of(code), directives.replace_all(code, ""));
        let whole =
            |name| cpp::calls(&code, name).next().map(|call| macros.expand(&call.arguments.join(", "))).transpose();
        let (Some(declared), Some(selected)) = (whole("ASCENDC_TPL_ARGS_DECL")?, whole("ASCENDC_TPL_SEL")?) else {
            return Ok(None);
        };
        let parameters = cpp::split(&declared).into_iter().skip(1).map(Parameter::read).collect::<Result<Vec<_>>>()?;
        if parameters.iter().map(|parameter| parameter.bits.min(65)).sum::<u64>() > u64::BITS.into() {
            return Err(Error::input("its template parameters need more than the 64 bits of a tiling key"));
        }
        let mut keys = Self { parameters, instances: Vec::new() };
        for group in cpp::split(&selected) {
            let (_, items) = item(group, "_SEL").ok_or_else(|| unreadable(group))?;
            keys.select(&items)?;
        }
        Ok(Some(keys))
    }

    fn select(&mut self, items: &[&str]) -> Result<()> {
        let items =
            items.iter().map(|text| item(text, "_SEL").ok_or_else(|| unreadable(text))).collect::<Result<Vec<_>>>()?;
        let mut rows = vec![Vec::new()];
        for Parameter { name, kind, .. } in &self.parameters {
            let (_, arguments) = items
                .iter()
                .find(|(_, arguments)| arguments.first() == Some(&&**name))
                .ok_or_else(|| Error::input(format!("a group of ASCENDC_TPL_SEL lacks the parameter {name}")))?;
            let values = if kind == "UINT" { unsigned(&arguments[1..])? } else { numbers(&arguments[1..])? };
            if self.instances.len() + rows.len() * values.len() > MAX_KEYS {
                return Err(Error::input(format!("it has more than {MAX_KEYS} tiling keys")));
            }
            rows = rows.iter().flat_map(|row| values.iter().map(move |value| [&row[..], &[*value]].concat())).collect();
        }
        let stated = items.iter().find(|(kind, _)| *kind == "KERNEL_TYPE").map(|(_, own)| numbers(own)).transpose()?;
        for values in rows {
            let shared = self.parameters.iter().zip(&values).find(|(parameter, _)| parameter.kind == "KERNEL_TYPE");
            let kind = shared.map(|(_, value)| value).or(stated.as_ref().and_then(|own| own.first()));
            let cores = KINDS.iter().find(|(.., number)| Some(number) == kind).map(|(cores, ..)| *cores);
            let (mut key, mut shift, mut arguments) = (0, 0, Vec::new());
            for (parameter, &value) in self.parameters.iter().zip(&values) {
                key |= parameter.encoded(value)?.checked_shl(shift).unwrap_or(0);
                shift += parameter.bits as u32;
                arguments.push(parameter.argument(value));
            }
            if self.instances.iter().all(|known| known.key != key) {
                self.instances.push(Instance { key, values, arguments, cores });
            }
        }
        Ok(())
    }
}

impl Parameter {
    fn read(text: &str) -> Result<Self> {
        let (kind, arguments) = item(text, "_DECL").filter(|(_, own)| own.len() > 1).ok_or_else(|| unreadable(text))?;
        let (bits, values) = match kind {
            "UINT" => (number(arguments[1])?, unsigned(&arguments[2..])?),
            "BOOL" => (1, Vec::new()),
            _ => (8, Vec::new()),
        };
        let tensor = arguments.iter().filter_map(|text| item(text, "PUT")).find_map(|(side, index)| {
            Some((side == "OUT", number(index.first()?).ok()? as usize)).filter(|_| kind == "DATATYPE")
        });
        Ok(Self { name: arguments[0].to_owned(), bits, values, kind: kind.to_owned(), tensor })
    }

    fn encoded(&self, value: u64) -> Result<u64> {
        match self.values.iter().position(|own| *own == value) {
            Some(place) => Ok(place as u64),
            None if self.kind == "UINT" => {
                Err(Error::input(format!("{} = {value} is selected, and not declared", self.name)))
            }
            None => Ok(value),
        }
    }

    fn argument(&self, value: u64) -> String {
        let dtype = GRAPH_TYPES.iter().find(|dtype| self.kind == "DATATYPE" && dtype.number == value);
        dtype.map_or_else(|| value.to_string(), |dtype| dtype.cpp.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_holds_dtypes_by_value_and_unsigned_values_by_place() {
        let code = "#define ROWS 12\n#define GROUP(T) ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(D, T), \\\n\
            ASCENDC_TPL_UINT_SEL(N, ASCENDC_TPL_UI_LIST, 3, ROWS), ASCENDC_TPL_BOOL_SEL(B, 1), \\\n\
            ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIV_1_0))\n\
            ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_DATATYPE_DECL(D, C_DT_BF16, ASCENDC_TPL_OUTPUT(0)),\n\
            ASCENDC_TPL_UINT_DECL(N, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 4, ROWS), ASCENDC_TPL_BOOL_DECL(B, 0, 1),);\n\
            ASCENDC_TPL_SEL(GROUP(C_DT_BF16));";
        let keys = Keys::read(code).unwrap().unwrap();
        let found = Vec::from_iter(keys.instances.iter().map(|own| (own.key, own.arguments.join(", "), own.cores)));
        let cores = Some(Cores::Mixed(0, 1));
        assert_eq!(
            found,
            [(0x111B, "bfloat16_t, 3, 1".to_owned(), cores), (0x131B, "bfloat16_t, 12, 1".to_owned(), cores)]
        );
        assert_eq!(keys.parameters[0].tensor, Some((true, 0)));
    }
}
