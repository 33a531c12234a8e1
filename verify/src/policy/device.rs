//! Keeps host code out of the kernel. The simulator builds both with one compiler, so a kernel could call the C
//! library here and pass, and then not even compile for the chip.

use std::collections::HashSet;
use std::ops::Range;

use cannbot_base::rules::gates::FORBIDDEN_CODE;
use cannbot_base::{Finding, Location, Source};

use super::{MATH, without_comments_and_strings};

const ON_DEVICE: [&str; 4] = ["__aicore__", "__global__", "__host_aicore__", "constexpr"];
const MEMORY: [&str; 3] = ["memcpy", "memmove", "memset"];
/// These come down to `memmove` and `memset`, which would move data in no modelled time.
const ALGORITHMS: [&str; 6] = ["copy", "copy_n", "copy_backward", "move_backward", "fill", "fill_n"];

struct Token {
    text: String,
    line: u32,
}

/// A function or a lambda that is inside no other.
struct Function<'a> {
    name: &'a str,
    is_host: bool,
    body: Range<usize>,
}

/// Each with the words of its body.
pub(super) fn host_functions(source: &Source) -> Vec<(String, Vec<String>)> {
    let tokens = tokens(&source.text);
    let words =
        |own: Function<'_>| (own.name.to_owned(), tokens[own.body].iter().map(|token| token.text.clone()).collect());
    functions(&tokens).into_iter().filter(|own| own.is_host).map(words).collect()
}

/// The headers are read only for which side their functions are on.
pub(super) fn check(sources: &[Source], headers: &[Source]) -> Vec<Finding> {
    let tokens: Vec<Vec<Token>> = sources.iter().chain(headers).map(|source| tokens(&source.text)).collect();
    let functions: Vec<Vec<Function<'_>>> = tokens.iter().map(|tokens| functions(tokens)).collect();
    let names = |is_host: bool| -> HashSet<&str> {
        functions.iter().flatten().filter(|own| own.is_host == is_host).map(|own| own.name).collect()
    };
    let (on_host, on_device) = (names(true), names(false));

    let mut findings = Vec::new();
    for ((source, tokens), functions) in sources.iter().zip(&tokens).zip(&functions) {
        let text = |at: usize| tokens.get(at).map_or("", |token| token.text.as_str());
        for (at, token) in tokens.iter().enumerate() {
            let (word, next) = (text(at), text(at + 1));
            let scope = if text(at.wrapping_sub(1)) == ":" { text(at.wrapping_sub(3)) } else { "" };
            let within = functions.iter().find(|own| own.body.contains(&at));
            let finding = if word == "~" && text(at + 2) == "(" && [")", "void"].contains(&text(at + 3)) {
                // One could run on the host between the launch and the saving of the outputs.
                super::forbidden("a destructor")
            } else if within.is_some_and(|own| own.is_host) || scope == "AscendC" || on_device.contains(word) {
                continue;
            } else if is_library(word, scope, next) {
                Finding::new(
                    &FORBIDDEN_CODE,
                    format!("`{word}` is the host's library, which only the tiling's own functions may call"),
                    "compute with Ascend C instructions, or in MakeTiling if it depends on attributes alone",
                )
            } else if within.is_some() && on_host.contains(word) && ["(", "<"].contains(&next) {
                Finding::new(
                    &FORBIDDEN_CODE,
                    format!("device code calls `{word}`, which is a host function"),
                    "mark it `__aicore__ inline`, or have MakeTiling put its result in the tiling",
                )
            } else {
                continue;
            };
            findings.push(finding.at(Location { file: source.name.to_string(), line: token.line, column: None }));
        }
    }
    findings
}

/// A variable may be named `exp`. The device has a scalar `sqrt` of its own.
fn is_library(word: &str, scope: &str, next: &str) -> bool {
    let is_math = |name: &str| name != "sqrt" && MATH.split(' ').any(|known| known == name);
    MEMORY.contains(&word)
        || word.strip_suffix('f').is_some_and(is_math)
        || (is_math(word) && (next == "(" || scope == "std"))
        || (ALGORITHMS.contains(&word) && scope == "std")
}

/// Words and single symbols, outside directives.
fn tokens(text: &str) -> Vec<Token> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    for (code, line) in without_comments_and_strings(text).lines().zip(1..) {
        let characters: Vec<char> = code.trim_start().chars().collect();
        if characters.first() != Some(&'#') {
            let pieces = characters.chunk_by(|&a, &b| in_word(a) && in_word(b));
            let pieces = pieces.filter(|piece| !piece[0].is_whitespace());
            tokens.extend(pieces.map(|piece| Token { text: String::from_iter(piece), line }));
        }
    }
    tokens
}

fn functions(tokens: &[Token]) -> Vec<Function<'_>> {
    let mut functions = Vec::new();
    let (mut start, mut at) = (0, 0);
    while at < tokens.len() {
        let head = &tokens[start..at];
        let has = |word: &str| head.iter().any(|token| token.text == word);
        let is_brace = tokens[at].text == "{";
        let parameters = || {
            head.windows(2)
                .position(|pair| pair[1].text == "(" && !["alignas", "__mix__"].contains(&pair[0].text.as_str()))
        };
        if let Some(name) = is_brace.then(parameters).flatten() {
            let is_lambda = head[..=name].iter().any(|token| token.text == "]") && has("=");
            let is_host = !is_lambda && !ON_DEVICE.into_iter().any(has);
            let body = at..closing(tokens, at);
            at = body.end;
            functions.push(Function { name: &head[name].text, is_host, body });
        }
        if is_brace || [";", "}"].contains(&tokens[at].text.as_str()) {
            start = at + 1;
        }
        at += 1;
    }
    functions
}

/// The brace that matches the one at `open`, or the last token.
fn closing(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        depth == 0
    };
    tokens[open..].iter().position(closes).map_or(tokens.len() - 1, |length| open + length)
}
