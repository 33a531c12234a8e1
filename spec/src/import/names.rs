//! Names from Python or a model, as names that a spec can have.

use cannbot_base::DType;

use crate::check_name;

/// Room is left for a suffix.
const LONGEST: usize = 40;
/// They mean something of their own in `compute`, or in a case.
const TAKEN: [&str; 12] = ["inf", "nan", "pi", "e", "np", "numpy", "torch", "F", "math", "attrs", "int", "newaxis"];

#[derive(Debug, Clone, Default)]
pub struct Names {
    taken: Vec<String>,
    /// How many of them, from the first on, are those of inputs and attributes.
    inputs: usize,
}

/// The nearest word of ASCII letters, digits and single underscores that starts with a letter.
pub fn word(text: &str, fallback: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    let mut word = cannbot_base::text::join(parts, "_");
    if !word.starts_with(|c: char| c.is_ascii_alphabetic()) {
        word = format!("{fallback}_{word}");
    }
    word.truncate(LONGEST);
    word.trim_end_matches('_').to_owned()
}

impl Names {
    pub(super) fn has(&self, name: &str) -> bool {
        self.taken.iter().any(|own| own == name)
    }

    /// The wanted name, or that with a number after it.
    pub fn claim(&mut self, wanted: &str) -> String {
        let stem = word(wanted, "x");
        let is_free = |name: &String| {
            !self.has(name)
                && !TAKEN.contains(&name.as_str())
                && DType::parse(name).is_none()
                && check_name(name).is_ok()
        };
        let numbered = (1..).map(|number| format!("{stem}_{number}"));
        let name = std::iter::once(stem.clone()).chain(numbered).find(is_free).unwrap_or_default();
        self.taken.push(name.clone());
        name
    }

    pub(super) fn claim_input(&mut self, wanted: &str) -> String {
        self.inputs += 1;
        self.claim(wanted)
    }

    /// Python may assign an input's name again, where a spec needs a new one.
    pub(super) fn local(&mut self, variable: &str) -> String {
        let is_input = self.taken.iter().take(self.inputs).any(|own| own == variable);
        self.claim(&format!("{}{variable}", if is_input { "new_" } else { "" }))
    }
}
