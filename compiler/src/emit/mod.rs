//! Source text: names, expressions, vector calls, and the project around a kernel.

pub(crate) mod body;
pub(crate) mod expression;
pub(crate) mod names;
mod numpy;
pub(crate) mod project;
pub mod text;

use cannbot_base::DType;
use cannbot_spec::Element;

const LINE_WIDTH: usize = 120;

pub fn cpp_type(element: Element) -> &'static str {
    match element {
        Element::Generic => "T",
        Element::Second => "U",
        Element::Fixed(DType::Float16) => "half",
        Element::Fixed(DType::BFloat16) => "bfloat16_t",
        Element::Fixed(DType::Float32) => "float",
        Element::Fixed(DType::Int8) => "int8_t",
        Element::Fixed(DType::UInt8 | DType::Bool) => "uint8_t",
        Element::Fixed(DType::Int16) => "int16_t",
        Element::Fixed(DType::Int32) => "int32_t",
        Element::Fixed(DType::Int64) => "int64_t",
    }
}

/// Breaks C++ lines that are too long at their spaces, or else after a bracket, keeping comments comments.
pub fn wrap_cpp(source: &str) -> String {
    let mut wrapped = String::with_capacity(source.len());
    for line in source.lines() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let is_comment = line.trim_start().starts_with("//");
        let continuation = format!("{indent}{}", if is_comment { "//     " } else { "    " });
        let mut rest = line.trim_end().to_owned();
        while let Some(at) = break_point(&rest, continuation.len(), is_comment) {
            wrapped.extend([&rest[..at], "\n"]);
            rest = format!("{continuation}{}", rest[at..].strip_prefix(' ').unwrap_or(&rest[at..]));
        }
        wrapped.extend([&rest, "\n"]);
    }
    wrapped
}

fn break_point(line: &str, least: usize, is_comment: bool) -> Option<usize> {
    if line.len() <= LINE_WIDTH || line.starts_with('#') {
        return None;
    }
    let is_code = |at: usize| line[..at].matches('"').count().is_multiple_of(2) && !line[..at].contains("//");
    let spaces = || line.match_indices(' ').map(|(at, _)| at).filter(|&at| at > least && at <= LINE_WIDTH);
    let after_comma = spaces().rfind(|&at| !is_comment && is_code(at) && line[..at].ends_with(','));
    let after_bracket = || {
        let opened = line.match_indices('(').map(|(at, _)| at + 1);
        opened.filter(|&at| !is_comment && at > least && at <= LINE_WIDTH).rfind(|&at| is_code(at))
    };
    after_comma.or_else(|| spaces().rfind(|&at| is_comment || is_code(at))).or_else(after_bracket)
}
