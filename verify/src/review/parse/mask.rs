//! Turns Ascend C into plain C++ of the same length, so that every offset still points into the user's text.

use super::lexer::{Token, TokenKind};
use super::preprocess::Macros;

/// The vendor's macros that declare things in a syntax of their own, .
const DECLARING_MACROS: [&str; 11] = [
    "KERNEL_TASK_TYPE_DEFAULT",
    "LAUNCH_BOUND",
    "BEGIN_TILING_DATA_DEF",
    "TILING_DATA_FIELD_DEF",
    "END_TILING_DATA_DEF",
    "REGISTER_TILING_DATA_CLASS",
    "ASCENDC_TPL_ARGS_DECL",
    "ASCENDC_TPL_SEL",
    "TILING_DATA_FIELD_DEF_ARR",
    "TILING_DATA_FIELD_DEF_STRUCT",
    "EXTERN_IMPL_BUFPOOL",
];

/// Where a qualifier says that a function runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Host,
    Device,
    /// A kernel's entry, marked `__global__`.
    Kernel,
}

#[derive(Debug, PartialEq)]
pub(super) struct Masked {
    pub text: String,
    /// The qualifiers that were blanked, by offset.
    pub sides: Vec<(usize, Side)>,
    /// The offset of each `<<<`, which now reads `(`.
    pub launches: Vec<usize>,
    /// The words of macro bodies and of branches that are switched off.
    pub hidden_words: Vec<String>,
    /// The offset at which brackets nest deepest, and that depth.
    pub deepest: (usize, isize),
    /// Opening brackets less closing ones.
    pub open_brackets: isize,
}

pub(super) fn mask(source: &str, code: &[Token], hidden: &[Token], macros: &Macros) -> Masked {
    let mut bytes: Vec<u8> = source.bytes().map(|byte| if byte == b'\n' { byte } else { b' ' }).collect();
    let (mut sides, mut launches) = (Vec::new(), Vec::new());
    let (mut depth, mut deepest, mut launch_depth) = (0, (0, 0), None);
    let (mut rest, mut previous, mut angles) = (code, "", 0);
    while let Some(token) = rest.split_off_first() {
        let place = &mut bytes[token.start..token.start + token.text.len()];
        if let Some(side) = qualifier(token, macros) {
            sides.push((token.start, side));
            if matches!(token.text, "__mix__" | "__attribute__" | "__launch_bounds__" | "__schedmode__") {
                rest = after_brackets(rest);
            }
            continue;
        }
        if DECLARING_MACROS.contains(&token.text) {
            rest = after_brackets(rest);
            continue;
        }
        // The grammar does without the hint in `queue.template Get<T>()`, and stumbles where no `<` follows.
        if token.text == "template" && (previous == "." || source[..token.start].ends_with("->")) {
            continue;
        }
        place.copy_from_slice(token.text.as_bytes());
        match token.text {
            "(" | "[" | "{" => {
                depth += 1;
            }
            ")" | "]" | "}" => depth -= 1,
            // Each `<` may open a list of template arguments, and the parser keeps every reading alive.
            "<" => angles += 1,
            ";" | "&&" | "||" | "?" | ">" | ">>" => angles = 0,
            // `k<<<a, b, c>>>(x)` becomes `k(a, b, c)(x)`.
            "<<<" if previous != "operator" => {
                place.copy_from_slice(b"(  ");
                launches.push(token.start);
                launch_depth = Some(depth);
            }
            ">>>" if launch_depth.take_if(|opened| *opened == depth).is_some() => place.copy_from_slice(b"  )"),
            // These macros bring their own brackets: `if ASCEND_IS_AIV {`.
            word if previous == "if" && word.starts_with("ASCEND_IS_") => {
                place.fill(b' ');
                place[..CORE_KIND.len() + 2].copy_from_slice(format!("({CORE_KIND})").as_bytes());
            }
            _ => {}
        }
        if depth + angles > deepest.1 {
            deepest = (token.start, depth + angles);
        }
        previous = token.text;
    }
    let words = hidden.iter().filter(|token| token.kind == TokenKind::Word);
    let mut hidden_words: Vec<String> = words.map(|token| token.text.into()).collect();
    hidden_words.sort_unstable();
    hidden_words.dedup();
    let text = String::from_utf8(bytes).expect("whole tokens and ASCII are UTF-8");
    Masked { text, sides, launches, hidden_words, deepest, open_brackets: depth }
}

/// The name that stands for a test of the kind of core.
pub(crate) const CORE_KIND: &str = "__core";

/// Recognises `__aicore__`, `__gm__` and their like, and macros that stand for nothing else.
fn qualifier(token: &Token, macros: &Macros) -> Option<Side> {
    if token.kind != TokenKind::Word {
        return None;
    }
    let Some(found) = macros.get(token.text).filter(|found| !found.takes_arguments) else {
        return builtin_qualifier(token.text);
    };
    let (mut rest, mut side) = (found.body.as_slice(), Side::Host);
    while let Some(word) = rest.split_off_first() {
        if !matches!(word.text, "inline" | "static") {
            side = side.max(builtin_qualifier(word.text)?);
            rest = after_brackets(rest);
        }
    }
    builtin_qualifier(token.text).or(Some(side))
}

fn builtin_qualifier(word: &str) -> Option<Side> {
    if matches!(word, "__restrict" | "__forceinline") {
        return Some(Side::Host);
    }
    match word.strip_prefix("__")?.strip_suffix("__")? {
        "global" => Some(Side::Kernel),
        "aicore" | "vector" | "cube" | "mix" | "simd_vf" | "simd_callee" | "simt_vf" | "simt_callee" => {
            Some(Side::Device)
        }
        "func" | "typeof" | "asm" => None,
        other => other.starts_with(|c: char| c.is_ascii_lowercase()).then_some(Side::Host),
    }
}

/// Skips a bracketed group, if the tokens start with one.
fn after_brackets<'t, 's>(tokens: &'t [Token<'s>]) -> &'t [Token<'s>] {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "(" => depth += 1,
            ")" if depth == 1 => return &tokens[at + 1..],
            _ if depth == 0 => return tokens,
            ")" => depth -= 1,
            _ => {}
        }
    }
    &[]
}
