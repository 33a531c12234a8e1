//! Reading a prototype's JSON, with the spellings that msopgen takes.

use std::collections::HashSet;
use std::path::Path;

use cannbot_base::{DType, Error, Result, Source, text};
use cannbot_spec::{Param, check_name};
use serde_json::{Map, Value};

use super::{Attribute, Prototype, Tensor, plain};
use crate::aclnn::interface::{AttrKind, ParamType};

const MAX_BYTES: u64 = 1 << 20;
const MAX_OPERATORS: usize = 64;
const MAX_PAIRINGS: usize = 256;
/// Those that a caller of aclnn can give a tensor.
const FORMATS: [&str; 12] =
    ["ND", "NCHW", "NCDHW", "NCL", "NC", "NHWC", "NDHWC", "HWCN", "NC1HWC0", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"];
const ATTR_KINDS: [(&str, AttrKind); 8] = [
    ("float", AttrKind::Float),
    ("int", AttrKind::Int),
    ("bool", AttrKind::Bool),
    ("string", AttrKind::String),
    ("str", AttrKind::String),
    ("list_int", AttrKind::ListInt),
    ("list_float", AttrKind::ListFloat),
    ("list_bool", AttrKind::ListBool),
];

impl Prototype {
    /// Every operator of a file.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        Self::parse(&text::read(path, MAX_BYTES)?)
    }

    pub(in crate::aclnn) fn read_one(path: &Path) -> Result<Self> {
        Self::parse_one(&text::read(path, MAX_BYTES)?)
    }

    pub fn parse_one(source: &Source) -> Result<Self> {
        let mut all = Self::parse(source)?;
        all.pop()
            .filter(|_| all.is_empty())
            .ok_or_else(|| Error::input(format!("{} holds several operators", source.name)))
    }

    fn parse(source: &Source) -> Result<Vec<Self>> {
        let value: Value = serde_json::from_str(&source.text).map_err(|cause| {
            let start: usize =
                source.text.split_inclusive('\n').take(cause.line().saturating_sub(1)).map(str::len).sum();
            let at = (0..=start + cause.column().saturating_sub(1))
                .rfind(|&at| source.text.is_char_boundary(at))
                .unwrap_or(0);
            let reason = cause.to_string();
            Error::input(format!("this is not JSON: {}", reason.split(" at line").next().unwrap_or_default()))
                .at(source, at..at)
        })?;
        let listed = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let read = || {
            if !(1..=MAX_OPERATORS).contains(&listed.len()) {
                return Err(Error::input(format!(
                    "a prototype file has 1 to {MAX_OPERATORS} operators, not {}",
                    listed.len()
                )));
            }
            let all = listed.iter().map(operator).collect::<Result<Vec<_>>>()?;
            each_once(all.iter().map(|own| own.op.as_str()), "operator").map(|()| all)
        };
        read().map_err(|error| error.context(&source.name))
    }
}

/// An object's fields. Other keys than these are ignored, as msopgen does, unless one looks like a misspelling.
fn object<'a>(value: &'a Value, keys: &[&str], what: &str) -> Result<&'a Map<String, Value>> {
    let fields =
        value.as_object().ok_or_else(|| Error::input(format!("{what} is an object with {}", keys.join(", "))))?;
    for key in fields.keys().filter(|key| !keys.contains(&key.as_str())) {
        let same = keys.iter().copied().find(|own| plain(own) == plain(key));
        if let Some(meant) =
            same.or_else(|| text::closest(key, keys.iter().copied())).filter(|meant| !fields.contains_key(*meant))
        {
            return Err(Error::input(format!("{what} has no key `{}`", key.escape_debug()))
                .with_help(format!("did you mean `{meant}`?")));
        }
    }
    Ok(fields)
}

fn name(fields: &Map<String, Value>, key: &str, what: &str) -> Result<String> {
    let name = fields.get(key).and_then(Value::as_str).map(str::trim).ok_or_else(|| {
        Error::input(format!("{what} has no `{key}`")).with_help("a prototype is the JSON that `msopgen gen -i` takes")
    })?;
    check_name(name).map(|()| name.to_owned())
}

/// CANN spells a name in capitals and in camel case too, so those must differ as well.
fn each_once<'a>(mut names: impl Iterator<Item = &'a str>, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    names
        .find(|name| !seen.insert(plain(name)))
        .map_or(Ok(()), |name| Err(Error::input(format!("the {what} `{name}` comes twice"))))
}

fn items<T>(fields: &Map<String, Value>, key: &str, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    match fields.get(key) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(items)) => items.iter().map(read).collect(),
        Some(_) => Err(Error::input(format!("`{key}` is a list"))),
    }
}

fn operator(value: &Value) -> Result<Prototype> {
    let fields = object(value, &["op", "input_desc", "output_desc", "attr"], "an operator")?;
    let op = name(fields, "op", "an operator")?;
    let read = || {
        let (input_desc, output_desc) = (items(fields, "input_desc", tensor)?, items(fields, "output_desc", tensor)?);
        let prototype = Prototype { op: op.clone(), input_desc, output_desc, attr: items(fields, "attr", attribute)? };
        let (Some(first), false) = (prototype.input_desc.first(), prototype.output_desc.is_empty()) else {
            return Err(Error::input("an operator needs an input and an output"));
        };
        if let Some(odd) = prototype.tensors().find(|tensor| tensor.dtypes.len() != first.dtypes.len()) {
            let (has, needs) = (odd.dtypes.len(), first.dtypes.len());
            return Err(Error::input(format!("`{}` lists {has} dtypes, and `{}` {needs}", odd.name, first.name))
                .with_help("the lists go together by position, so all have one length"));
        }
        let attrs = || prototype.attr.iter().map(|attr| attr.name.as_str());
        for side in [&prototype.input_desc, &prototype.output_desc] {
            each_once(side.iter().map(|tensor| tensor.name.as_str()).chain(attrs()), "name")?;
        }
        Ok(prototype)
    };
    read().map_err(|error| error.context(&op))
}

fn param_type(fields: &Map<String, Value>) -> Result<ParamType> {
    let Some(given) = fields.get("param_type").filter(|given| !given.is_null()) else { return Ok(ParamType::Required) };
    let word = given.as_str().unwrap_or_default().trim().to_lowercase();
    serde_json::from_value(word.into())
        .map_err(|_| Error::input(format!("the param_type {given} is none of required, optional and dynamic")))
}

/// A list of words, or one text with commas.
fn words(fields: &Map<String, Value>, key: &str) -> Result<Vec<String>> {
    let Some(value) = fields.get(key).filter(|value| !value.is_null()) else { return Ok(Vec::new()) };
    let texts: Option<Vec<&str>> =
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(Value::as_str).collect();
    let texts = texts.ok_or_else(|| Error::input(format!("`{key}` is a list of texts")))?;
    Ok(texts.iter().flat_map(|text| text.split(',')).map(|word| word.trim().to_owned()).collect())
}

fn tensor(value: &Value) -> Result<Tensor> {
    let fields = object(value, &["name", "param_type", "format", "type"], "a tensor")?;
    let name = name(fields, "name", "a tensor")?;
    let dtype =
        |word: &String| word.to_lowercase().trim_start_matches("ge::").trim_start_matches("dt_").parse::<DType>();
    let format = |word: &String| {
        let format = word.to_uppercase().trim_start_matches("FORMAT_").to_owned();
        FORMATS.contains(&&*format).then_some(format).ok_or_else(|| {
            Error::input(format!("the format `{}` is not supported", word.escape_debug()))
                .with_help(format!("these are: {}", FORMATS.join(", ")))
        })
    };
    let read = || {
        let mut dtypes = words(fields, "type")?.iter().map(dtype).collect::<Result<Vec<_>>>()?;
        let mut format = words(fields, "format")?.iter().map(format).collect::<Result<Vec<_>>>()?;
        // One item stands for as many as the other list has.
        match (&dtypes[..], &format[..]) {
            ([], _) => return Err(Error::input("it has no `type`")),
            (_, []) => format = vec!["ND".to_owned(); dtypes.len()],
            (_, [only]) => format = vec![only.clone(); dtypes.len()],
            (&[only], _) => dtypes = vec![only; format.len()],
            _ => {}
        }
        if dtypes.len() != format.len() || dtypes.len() > MAX_PAIRINGS {
            return Err(Error::input(format!("it lists {} types and {} formats", dtypes.len(), format.len()))
                .with_help(format!("they go together by position, at most {MAX_PAIRINGS} of each")));
        }
        Ok(Tensor { name: name.clone(), param_type: param_type(fields)?, format, dtypes })
    };
    read().map_err(|error| error.context(format!("`{name}`")))
}

fn attribute(value: &Value) -> Result<Attribute> {
    let fields = object(value, &["name", "param_type", "type", "default_value"], "an attribute")?;
    let name = name(fields, "name", "an attribute")?;
    let read = || {
        let word = fields.get("type").and_then(Value::as_str).unwrap_or_default();
        let (_, kind) = ATTR_KINDS.into_iter().find(|(own, _)| plain(own) == plain(word)).ok_or_else(|| {
            Error::input(format!("an attribute of type `{}` is not supported", word.escape_debug()))
                .with_help(format!("these are: {}", text::join(ATTR_KINDS.map(|(own, _)| own), ", ")))
        })?;
        let default = |value: &Value| {
            // msopgen's own examples write numbers and lists as texts.
            let spelled = value.as_str().filter(|_| kind != AttrKind::String).map(|text| {
                let text = text.trim().to_lowercase();
                let number = text.trim_end_matches('f').parse().ok().filter(|number: &f64| number.is_finite());
                serde_json::from_str(&text).ok().or(number.map(Param::Number))
            });
            let param = spelled.unwrap_or_else(|| serde_json::from_value(value.clone()).ok());
            let held = param.and_then(|param| kind.holding(&param));
            held.ok_or_else(|| Error::input(format!("the default_value {value} is no {word}")))
        };
        let given =
            fields.get("default_value").filter(|value| !value.is_null() && (kind == AttrKind::String || *value != ""));
        match param_type(fields)? {
            ParamType::Dynamic => Err(Error::input("an attribute is required or optional")),
            param_type => {
                Ok(Attribute { name: name.clone(), param_type, kind, default_value: given.map(default).transpose()? })
            }
        }
    };
    read().map_err(|error| error.context(format!("`{name}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"{"op": "Scale", "language": "cpp",
        "input_desc": [{"name": "x", "format": "ND", "type": ["fp16", "DT_FLOAT"]}],
        "output_desc": [{"name": "y", "param_type": "required", "format": ["ND", "nchw"], "type": "float"}],
        "attr": [{"name": "by", "param_type": "optional", "type": "float", "default_value": "2"},
                 {"name": "axes", "type": "listInt", "default_value": "[0, 1]"}]}"#;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let prototype = Prototype::parse_one(&Source::new("p", TEXT)).unwrap();
        assert_eq!(prototype.output_desc[0].dtypes, [DType::Float32; 2]);
        assert_eq!(prototype.attr[0].default_value, Some(Param::Number(2.0)));
        assert_eq!(Prototype::parse_one(&Source::new("p", prototype.to_json())).unwrap(), prototype);
    }

    #[test]
    fn a_mangled_file_is_read_or_refused() {
        let (pieces, mut random) = (Vec::from_iter(TEXT.split_inclusive(['"', ','])), fastrand::Rng::with_seed(2));
        for _ in 0..3000 {
            let mut mangled = pieces.clone();
            mangled[random.usize(..pieces.len())] =
                ["值\"", "", pieces[random.usize(..pieces.len())]][random.usize(..3)];
            match Prototype::parse_one(&Source::new("p", mangled.concat())) {
                Ok(read) => assert_eq!(Prototype::parse_one(&Source::new("p", read.to_json())).unwrap(), read),
                Err(error) => assert!(error.render().contains('p')),
            }
        }
    }
}
