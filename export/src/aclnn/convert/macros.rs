//! As much of the preprocessor as lists of dtypes and of template arguments need. Conditions are not read.

use std::collections::HashMap;

use cannbot_base::{Error, Result};

use crate::aclnn::cores::KINDS;
use crate::aclnn::cpp;
use crate::aclnn::names::GraphType;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 4 << 20;

/// By name: the parameters if it has any, and the body. Constants of C++ count too.
pub(super) struct Macros(HashMap<String, (Option<Vec<String>>, String)>);

impl Macros {
    pub(super) fn of(code: &str) -> Self {
        let code = code.replace("\\\n", " ");
        let constant = cpp::regex(r"\bconst(?:expr)?\s+(?:static\s+)?[\w:]+\s+(\w+)\s*=\s*([^;{}]+);");
        let constants =
            constant.captures_iter(&code).map(|found| (found[1].to_owned(), (None, format!("({})", &found[2]))));
        let define = cpp::regex(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?(.*)$");
        let defines = define.captures_iter(&code).map(|found| {
            let parameters = found.get(2).map(|list| cpp::words(list.as_str()).map(str::to_owned).collect());
            (found[1].to_owned(), (parameters, found[3].trim().to_owned()))
        });
        Self(constants.chain(defines).collect())
    }

    pub(super) fn expand(&self, code: &str) -> Result<String> {
        let (mut code, word) = (code.to_owned(), cpp::regex(r#""[^"\n]*"|\w+"#));
        for _ in 0..MAX_DEPTH {
            let (mut edits, mut bytes) = (Vec::new(), code.len());
            for found in word.find_iter(&code) {
                let Some((parameters, body)) = self.0.get(found.as_str()) else { continue };
                let call =
                    || cpp::calls(&code[found.start()..], found.as_str()).next().filter(|call| call.span.start == 0);
                edits.extend(match parameters.as_ref().map(|parameters| (parameters, call())) {
                    None => Some((found.range(), body.clone())),
                    Some((_, None)) => None,
                    Some((parameters, Some(call))) => {
                        let argument =
                            |name: &regex_lite::Captures<'_>| match parameters.iter().position(|own| own == &name[0]) {
                                Some(at) => call.arguments.get(at).copied().unwrap_or_default().to_owned(),
                                None if &name[0] == "__VA_ARGS__" => {
                                    call.arguments.get(parameters.len()..).unwrap_or_default().join(", ")
                                }
                                None => name[0].to_owned(),
                            };
                        Some((
                            found.start()..found.start() + call.span.end,
                            word.replace_all(body, argument).into_owned(),
                        ))
                    }
                });
                bytes += edits.last().map_or(0, |(_, text)| text.len());
                if bytes > MAX_BYTES {
                    return Err(Error::input(format!("its macros expand to more than {} MiB", MAX_BYTES >> 20)));
                }
            }
            if edits.is_empty() {
                return Ok(code);
            }
            code = cpp::edited(&code, edits);
        }
        Err(Error::input(format!("its macros are nested more than {MAX_DEPTH} deep")))
    }
}

/// A whole number in expanded code: literals, CANN's names for dtypes and kernel types, sums and products.
pub(super) fn number(text: &str) -> Result<u64> {
    value(text, 0).ok_or_else(|| Error::input(format!("`{}` is not a number that can be worked out", text.trim())))
}

fn value(text: &str, depth: usize) -> Option<u64> {
    let text = text.trim();
    let outermost = |sign: char| {
        let is_outside = |at: &usize| text[..*at].matches('(').count() == text[..*at].matches(')').count();
        text.match_indices(sign).map(|(at, _)| at).find(is_outside)
    };
    let sides = |at: usize| value(&text[..at], depth + 1).zip(value(&text[at + 1..], depth + 1));
    if depth > MAX_DEPTH || text.len() > 1024 {
        None
    } else if let Some(at) = outermost('+') {
        sides(at).and_then(|(a, b)| a.checked_add(b))
    } else if let Some(at) = outermost('*') {
        sides(at).and_then(|(a, b)| a.checked_mul(b))
    } else if let Some((head, inner)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        value(inner, depth + 1).filter(|_| head.is_empty() || head.starts_with("static_cast") || head.ends_with("_t"))
    } else {
        let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
        let literal = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        literal.ok().or_else(|| named(text))
    }
}

fn named(name: &str) -> Option<u64> {
    let plain = name.trim_start_matches("ge::").trim_start_matches("C_");
    if let Some(tag) = plain.strip_prefix("DT_") {
        return GraphType::tagged(tag).map(|dtype| dtype.number);
    }
    let formats = [
        ("FORMAT_NCHW", 0),
        ("FORMAT_NHWC", 1),
        ("FORMAT_ND", 2),
        ("FORMAT_FRACTAL_NZ", 29),
        ("false", 0),
        ("true", 1),
    ];
    let of_template = name.strip_prefix("ASCENDC_TPL_").and_then(|rest| {
        let kind = KINDS.iter().find(|(_, own, _)| *own == rest).map(|(.., number)| *number);
        let mode = ["UI_RANGE", "UI_LIST", "UI_MIX"].iter().position(|own| *own == rest).map(|at| at as u64);
        kind.or(mode).or_else(|| rest.strip_suffix("_BW")?.parse().ok())
    });
    of_template.or(formats.into_iter().find(|(own, _)| *own == plain).map(|(_, number)| number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macros_expand_or_are_refused() {
        let macros = Macros::of(
            "#define A 2U\nconstexpr int B = A + 1;\n#define F(x, ...) g(x, \\\n __VA_ARGS__)\n#define L L L\n",
        );
        assert_eq!(number(&macros.expand("B * static_cast<int>(0x10) + C_DT_BF16").unwrap()).unwrap(), 75);
        assert_eq!(macros.expand("F(A, \"A\", h(1, 2)) F").unwrap(), "g(2U,   \"A\", h(1, 2)) F");
        assert!(macros.expand("L").is_err() && number("sizeof(int)").is_err());
    }
}
