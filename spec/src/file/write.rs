//! Writing a spec as YAML.

use std::fmt::{self, Write};

use cannbot_base::{Phrase, text};
use indexmap::IndexMap;

use super::{Description, FORMAT, Param, SpecFile, TensorEntry, Tolerance};

impl SpecFile {
    /// The file as a person would lay it out.
    pub fn to_yaml(&self) -> String {
        let mut yaml = String::new();
        self.write_yaml(&mut yaml).expect("a string takes any text");
        yaml
    }

    fn write_yaml(&self, out: &mut String) -> fmt::Result {
        writeln!(out, "format: {FORMAT}\nname: {}", scalar(&self.name))?;
        match &self.description {
            Some(Description(Phrase { en, zh })) if en == zh => writeln!(out, "description: {}", quoted(en))?,
            Some(Description(Phrase { en, zh })) => {
                writeln!(out, "description:\n  en: {}\n  zh: {}", quoted(en), quoted(zh))?
            }
            None => {}
        }
        let list = |words: &[String]| format!("[{}]", text::join(words.iter().map(|word| scalar(word)), ", "));
        if !self.aliases.is_empty() {
            writeln!(out, "aliases: {}", list(&self.aliases))?;
        }
        match (&self.dtypes.t[..], &self.dtypes.u[..]) {
            ([], []) => {}
            (t, []) => writeln!(out, "dtypes: {}", list(t))?,
            (t, u) => writeln!(out, "dtypes: {{T: {}, U: {}}}", list(t), list(u))?,
        }
        if !self.params.is_empty() {
            writeln!(out, "params:")?;
            self.params.iter().try_for_each(|(name, value)| writeln!(out, "  {}: {value}", scalar(name)))?;
        }
        write_tensors(out, "inputs", &self.inputs)?;
        if !self.attrs.is_empty() {
            writeln!(out, "attrs:")?;
            self.attrs.iter().try_for_each(|(name, &value)| writeln!(out, "  {}: {}", scalar(name), number(value)))?;
        }
        write_tensors(out, "outputs", &self.outputs)?;
        for (key, code) in [("compute", Some(&self.compute)), ("reference", self.reference.as_ref())] {
            match code.map(|code| code.trim()).filter(|code| !code.is_empty()) {
                // A block cannot hold escapes.
                Some(code) if code.contains(|c| needs_escape(c) && !matches!(c, '\n' | '\t')) => {
                    writeln!(out, "{key}: {}", quoted(&format!("{code}\n")))?;
                }
                Some(code) => {
                    writeln!(out, "{key}: |")?;
                    code.lines().try_for_each(|line| writeln!(out, "  {line}"))?;
                }
                None => {}
            }
        }
        match self.tolerance {
            Some(Tolerance::Relative(limit)) => writeln!(out, "tolerance: {}", number(limit))?,
            Some(Tolerance::Close { rtol, atol }) => {
                writeln!(out, "tolerance: {{rtol: {}, atol: {}}}", number(rtol), number(atol))?;
            }
            None => {}
        }
        if let Some(limit) = self.time_limit_us {
            writeln!(out, "time_limit_us: {}", number(limit))?;
        }
        if !self.cases.is_empty() {
            writeln!(out, "cases:")?;
        }
        self.cases.iter().try_for_each(|case| {
            let shapes =
                case.shapes.iter().map(|(name, dims)| format!("{}: [{}]", scalar(name), text::join(dims, ", ")));
            let attrs = case.attrs.iter().map(|(name, &value)| format!("{}: {}", scalar(name), number(value)));
            let attrs = (!case.attrs.is_empty()).then(|| format!("attrs: {{{}}}", text::join(attrs, ", ")));
            writeln!(out, "  - {{{}}}", text::join(shapes.chain(attrs), ", "))
        })
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("null"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Number(value) => f.write_str(&number(*value)),
            Self::Text(word) => f.write_str(&scalar(word)),
            Self::List(items) => write!(f, "[{}]", text::join(items, ", ")),
        }
    }
}

fn write_tensors(out: &mut String, key: &str, tensors: &IndexMap<String, TensorEntry>) -> fmt::Result {
    writeln!(out, "{key}:")?;
    tensors.iter().try_for_each(|(name, TensorEntry { type_text, range, default, count, like })| {
        let is_plain = type_text.starts_with(char::is_alphabetic)
            && type_text.ends_with(|c: char| c.is_alphanumeric() || c == ']')
            && !type_text.contains(|c| needs_escape(c) || matches!(c, ':' | '#'))
            && !is_keyword(type_text);
        let details = [
            range.as_ref().map(|[low, high]| format!(", range: [{}, {}]", bound(low), bound(high))),
            default.map(|value| format!(", default: {}", number(value))),
            count.as_ref().map(|count| format!(", count: {}", bound(count))),
            like.as_ref().map(|like| format!(", like: {}", scalar(like))),
        ];
        let entry = match details.into_iter().flatten().collect::<String>().as_str() {
            "" if is_plain => type_text.clone(),
            "" => quoted(type_text),
            details => format!("{{type: {}{details}}}", quoted(type_text)),
        };
        writeln!(out, "  {}: {entry}", scalar(name))
    })
}

fn bound(text: &str) -> String {
    if text.parse::<f64>().is_ok() { text.to_owned() } else { scalar(text) }
}

fn is_keyword(text: &str) -> bool {
    ["null", "true", "false"].contains(&text.to_lowercase().as_str())
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_word && !is_keyword(text) { text.to_owned() } else { quoted(text) }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if needs_escape(c) => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// With a point before any exponent, which YAML 1.1 readers need to see a number.
fn number(value: f64) -> String {
    match format!("{value:?}") {
        text if value.is_infinite() => text.replace("inf", ".inf"),
        _ if value.is_nan() => ".nan".to_owned(),
        text if text.contains('.') => text,
        text => text.replace('e', ".0e"),
    }
}
