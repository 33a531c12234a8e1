//! Splits C++ into the tokens that the preprocessor works on. Comments and spaces are dropped.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word,
    Number,
    Quoted,
    Punctuation,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'s> {
    pub kind: TokenKind,
    pub text: &'s str,
    pub start: usize,
    /// The first token of a line that no backslash joins to the one before.
    pub starts_line: bool,
}

const OPERATORS: [&str; 11] = ["<<<", ">>>", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "::"];

pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let (mut start, mut starts_line) = (0, true);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let (kind, length) = if first.is_whitespace() {
            starts_line |= first == '\n';
            (None, first.len_utf8())
        } else if rest.starts_with("\\\n") {
            (None, 2)
        } else if rest.starts_with("//") {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (None, comment.find("*/").map_or(rest.len(), |end| end + 4))
        } else if rest.starts_with("R\"") {
            (Some(TokenKind::Quoted), raw_string_length(rest))
        } else if matches!(first, '"' | '\'') {
            (Some(TokenKind::Quoted), quoted_length(rest, first))
        } else if first.is_ascii_digit() {
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '\''));
            (Some(TokenKind::Number), end.unwrap_or(rest.len()))
        } else if first.is_alphanumeric() || first == '_' {
            (Some(TokenKind::Word), rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()))
        } else {
            let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
            (Some(TokenKind::Punctuation), operator.map_or(first.len_utf8(), |operator| operator.len()))
        };
        if let Some(kind) = kind {
            tokens.push(Token { kind, text: &rest[..length], start, starts_line });
            starts_line = false;
        }
        start += length;
    }
    tokens
}

/// Tokens by logical line, which is how directives are delimited.
pub(super) fn lines<'t, 's>(tokens: &'t [Token<'s>]) -> impl Iterator<Item = &'t [Token<'s>]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

/// A quote that is never closed ends with its line, as in `#error don't`.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if character == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

fn raw_string_length(text: &str) -> usize {
    let Some(open) = text.bytes().take(20).position(|byte| byte == b'(') else { return 1 };
    let close = format!("){}\"", &text[2..open]);
    text.find(&close).map_or(text.len(), |end| end + close.len())
}

/// The value of an integer literal in any base, with any suffix.
pub fn integer(literal: &str) -> Option<i64> {
    if let Some(magnitude) = literal.strip_prefix('-') {
        return integer(magnitude).map(|value| -value);
    }
    let digits = literal.to_ascii_lowercase().replace('\'', "");
    let digits = digits.trim_end_matches(['u', 'l']);
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    u64::from_str_radix(digits, radix).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_hide_what_is_in_them() {
        let found = tokens("a /* \"b */ \"c // \\\" d\" // e\nR\"x(f)\")x\" 1'000 k<<<");
        let texts: Vec<_> = found.iter().map(|token| token.text).collect();
        assert_eq!(texts, ["a", "\"c // \\\" d\"", "R\"x(f)\")x\"", "1'000", "k", "<<<"]);
    }

    #[test]
    fn integers_read_in_every_base() {
        let values = ["0", "0x1Fu", "010", "0b11", "1'024ULL", "-3", "1.5f"].map(integer);
        assert_eq!(values, [Some(0), Some(31), Some(8), Some(3), Some(1024), Some(-3), None]);
    }
}
