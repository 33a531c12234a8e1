//! Python's names and lists. The spec's names may be keywords, or words that the generated code needs.

use std::collections::HashSet;

use cannbot_base::text::join;

const LINE_WIDTH: usize = 120;
const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    __debug__";

/// Hands out each name only once.
#[derive(Debug, Clone)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    /// With Python's keywords and these words taken.
    pub(crate) fn beside(words: &str) -> Self {
        Self(PYTHON_KEYWORDS.split_whitespace().chain(words.split_whitespace()).map(str::to_owned).collect())
    }

    /// Whether an expression is a bare name.
    pub(crate) fn is_one(code: &str) -> bool {
        code.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    pub(crate) fn take(&mut self, wanted: &str) -> String {
        let numbered = (1..).map(|number| format!("{wanted}_{number}"));
        let free = std::iter::once(wanted.to_owned()).chain(numbered).find(|name| self.0.insert(name.clone()));
        free.expect("numbers never run out")
    }
}

/// Items between two brackets: on one line if they fit, and else on a line each.
pub(crate) fn listed(indent: &str, open: &str, items: &[String], close: &str) -> String {
    let line = format!("{indent}{open}{}{close}", items.join(", "));
    match line.len() < LINE_WIDTH {
        true => line,
        false => {
            let items = join(items.iter().map(|item| format!("{indent}    {item},\n")), "");
            format!("{indent}{open}\n{items}{indent}{close}")
        }
    }
}
