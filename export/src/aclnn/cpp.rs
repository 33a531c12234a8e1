//! The little that is read from C++ text. All functions but [`code`] take text without comments.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// The text with spaces in place of its comments. Every other byte stays where it is.
pub(super) fn code(text: &str) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| regex(r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|//[^\n]*|(?s:/\*.*?(?:\*/|$))"#));
    let blanked = |piece: &Captures<'_>| match &piece[0] {
        comment if comment.starts_with('/') => {
            comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
        }
        literal => literal.to_owned(),
    };
    PIECE.replace_all(text, blanked).into_owned()
}

fn is_word_character(character: char) -> bool {
    character == '_' || character.is_ascii_alphanumeric()
}

pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

/// Where a name stands as a whole word.
pub(super) fn places<'a>(code: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_whole = move |&at: &usize| {
        !code[..at].ends_with(is_word_character) && !code[at + word.len()..].starts_with(is_word_character)
    };
    code.match_indices(word).map(|(at, _)| at).filter(is_whole)
}

pub(super) fn has_word(code: &str, word: &str) -> bool {
    places(code, word).next().is_some()
}

/// Where the bracket that opens at `open` is closed.
pub(super) fn closing(code: &str, open: usize) -> Option<usize> {
    let mut depth = 0;
    outside_strings(&code[open..]).find_map(|(at, character)| {
        depth += nesting(character);
        (depth == 0).then_some(open + at)
    })
}

fn nesting(character: char) -> i32 {
    i32::from(matches!(character, '(' | '{' | '[')) - i32::from(matches!(character, ')' | '}' | ']'))
}

fn outside_strings(code: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut is_inside, mut is_escaped) = (false, false);
    code.char_indices().filter(move |&(_, character)| {
        is_inside = character != '\n' && is_inside != (character == '"' && !is_escaped);
        is_escaped = is_inside && !is_escaped && character == '\\';
        !is_inside
    })
}

/// The parts between the commas that no bracket encloses. An empty one is left out.
pub(super) fn split(list: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in outside_strings(list).chain([(list.len(), ',')]) {
        depth += nesting(character);
        if character == ',' && depth == 0 {
            parts.push(list[start..at].trim());
            start = at + 1;
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

pub(super) struct Call<'a> {
    /// From its name to its closing bracket.
    pub(super) span: Range<usize>,
    pub(super) arguments: Vec<&'a str>,
}

/// Each `name(...)`.
pub(super) fn calls<'a>(code: &'a str, name: &'a str) -> impl Iterator<Item = Call<'a>> {
    places(code, name).filter_map(move |at| {
        let open = code.len() - code[at + name.len()..].trim_start().len();
        let close = closing(code, code[open..].starts_with('(').then_some(open)?)?;
        Some(Call { span: at..close + 1, arguments: split(&code[open + 1..close]) })
    })
}

pub(super) struct Include<'a> {
    pub(super) name: &'a str,
    /// With its quotes or angle brackets.
    pub(super) span: Range<usize>,
    pub(super) is_quoted: bool,
}

/// Whatever conditions they stand under.
pub(super) fn includes(code: &str) -> impl Iterator<Item = Include<'_>> {
    static INCLUDE: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?m)^[ \t]*#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)"#));
    INCLUDE.captures_iter(code).filter_map(|found| found.get(1)).map(|found| Include {
        name: &found.as_str()[1..found.len() - 1],
        span: found.range(),
        is_quoted: found.as_str().starts_with('"'),
    })
}

/// The definition of a `__global__` function.
pub(super) struct Kernel<'a> {
    pub(super) name: &'a str,
    /// From the first of its attributes, or `extern "C"`, up to `void`.
    pub(super) attributes: Range<usize>,
    pub(super) parameters: Vec<&'a str>,
    pub(super) body: Range<usize>,
}

pub(super) fn kernels(code: &str) -> Vec<Kernel<'_>> {
    const WORD: &str =
        r#"(?:extern\s*"C"|static|inline|__(?:mix|schedmode|attribute)__\s*\([^;{}]*?\)|__[a-z_]+__)\s*"#;
    static HEAD: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"((?:{WORD})+)void\s+(\w+)\s*\(")));
    if !code.contains("__global__") {
        return Vec::new();
    }
    let kernel = |head: Captures<'_>| {
        let (attributes, name, open) = (head.get(1)?, head.get(2)?, head.get(0)?.end() - 1);
        let close = closing(code, has_word(attributes.as_str(), "__global__").then_some(open)?)?;
        let brace = code.len() - code[close + 1..].trim_start().len();
        let body = brace..closing(code, code[brace..].starts_with('{').then_some(brace)?)? + 1;
        let parameters = split(&code[open + 1..close]);
        Some(Kernel { name: &code[name.range()], attributes: attributes.range(), parameters, body })
    };
    HEAD.captures_iter(code).filter_map(kernel).collect()
}

/// The text with each span replaced. Every line keeps its number, if no replacement has a line break.
pub(super) fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut result, mut copied) = (String::new(), 0);
    for (span, replacement) in edits {
        if span.start >= copied {
            result.extend([&text[copied..span.start], &replacement]);
            result.extend(text[span.clone()].matches('\n'));
            copied = span.end;
        }
    }
    result + &text[copied..]
}

/// A string literal that holds any text.
pub(super) fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_outside_comments_and_declarations() {
        let text = "// __global__ void no() {}\n__global__ void declared(int);\ntemplate <typename T>\n\
                    __schedmode__(1) __global__ __mix__(1, 2) void k(GM_ADDR x, A<f(1, 2)> y)\n{ say(\"}\"); }\nint after;";
        let code = code(text);
        let [kernel] = &kernels(&code)[..] else { panic!("not one kernel") };
        assert_eq!((kernel.name, &kernel.parameters[..]), ("k", &["GM_ADDR x", "A<f(1, 2)> y"][..]));
        assert_eq!(&text[kernel.attributes.clone()], "__schedmode__(1) __global__ __mix__(1, 2) ");
        assert_eq!(&text[kernel.body.clone()], "{ say(\"}\"); }");
    }

    #[test]
    fn any_text_keeps_its_offsets_and_lines() {
        let pieces =
            ["/", "*", "\"", "'", "\\", "\n", "值", "f", "(", ")", ",", "{", "}", "__global__ void k", "#include "];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let code = code(&text);
            assert_eq!(code.len(), text.len());
            let spans = calls(&code, "f").map(|call| call.span).chain(includes(&code).map(|include| include.span));
            let spans = spans.chain(kernels(&code).into_iter().map(|kernel| kernel.attributes));
            let edited = edited(&text, spans.map(|span| (span, "x".to_owned())).collect());
            assert_eq!(edited.matches('\n').count(), text.matches('\n').count(), "{text}");
        }
    }
}
