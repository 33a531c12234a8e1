//! Formulas as text that refers to other formulas, and their layout as statements.
//!
//! `{#3}` is the fourth term, and `{@3:-1}` the size of its last axis.

use indexmap::IndexSet;

use super::names::Names;

/// A formula that is longer than this gets a line of its own.
const INLINE_LENGTH: usize = 64;
/// One of numbers alone that is no longer than this is written out wherever it is used.
const TRIVIAL_LENGTH: usize = 16;

const UNARY: u8 = 5;
const POWER: u8 = 6;
const ATOM: u8 = 7;

#[derive(Debug, Clone, Default)]
pub(super) struct Terms {
    texts: IndexSet<String>,
    notes: Vec<Note>,
}

#[derive(Debug, Clone, Default)]
struct Note {
    /// An input or an attribute, whose text is its name in Python.
    is_given: bool,
    is_number: bool,
    /// The source's name for it, which earns it a statement.
    variable: Option<String>,
}

/// An output with the text of its value.
pub(super) struct Target<'a> {
    pub(super) name: &'a str,
    pub(super) value: &'a str,
    pub(super) is_in_place: bool,
}

fn binary_level(word: &str) -> Option<u8> {
    Some(match word {
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 0,
        "|" => 1,
        "&" => 2,
        "+" | "-" => 3,
        "*" | "@" | "/" | "//" | "%" => 4,
        "**" => POWER,
        _ => return None,
    })
}

/// That of its loosest operator outside brackets. Binary operators have spaces around them.
fn level(text: &str) -> u8 {
    let mut depth = 0;
    let is_outside = |c: &char| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth == 0
    };
    let outside: String = text.chars().filter(is_outside).collect();
    outside
        .split(' ')
        .filter_map(binary_level)
        .chain(text.starts_with(['-', '~']).then_some(UNARY))
        .min()
        .unwrap_or(ATOM)
}

/// Replaces each `{...}` for which `value` has a text, in parentheses if its neighbours bind tighter.
pub(super) fn fill<E>(template: &str, mut value: impl FnMut(&str) -> Result<Option<String>, E>) -> Result<String, E> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, (key, after))) =
        rest.split_once('{').and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        filled += before;
        let left = match filled.strip_suffix(' ') {
            Some(words) => words.rsplit(' ').next().and_then(binary_level).map(|level| level + 1),
            None => filled.ends_with(['-', '~']).then_some(POWER),
        };
        let right = match after.strip_prefix(' ').and_then(|words| binary_level(words.split(' ').next()?)) {
            Some(level @ (0 | POWER)) => Some(level + 1),
            level => level.or(after.starts_with(['[', '.']).then_some(ATOM)),
        };
        filled += &match value(key)? {
            Some(text) if !text.starts_with(',') && Some(level(&text)) < left.max(right) => format!("({text})"),
            Some(text) => text,
            None => format!("{{{key}}}"),
        };
        rest = after;
    }
    Ok(filled + rest)
}

/// The term, and the axis if it is a size.
fn reference(key: &str) -> Option<(usize, Option<i64>)> {
    match key.strip_prefix('@') {
        Some(size) => size.split_once(':').and_then(|(term, axis)| Some((term.parse().ok()?, axis.parse().ok()))),
        None => Some((key.strip_prefix('#')?.parse().ok()?, None)),
    }
}

fn references(text: &str) -> impl Iterator<Item = (usize, Option<i64>)> {
    text.split('{').skip(1).filter_map(|open| reference(open.split_once('}')?.0))
}

/// The term that this text is, if it is only that.
pub(super) fn index(text: &str) -> Option<usize> {
    text.strip_prefix("{#")?.strip_suffix('}')?.parse().ok()
}

impl Terms {
    /// A text that stands for this formula. The same formula is the same term.
    pub(super) fn add(&mut self, formula: String) -> String {
        if index(&formula).is_some() || references(&formula).next().is_none() && !formula.contains('(') {
            return formula;
        }
        let is_number = references(&formula).all(|(term, axis)| axis.is_some() || self.notes[term].is_number);
        self.insert(formula, Note { is_number, ..Note::default() })
    }

    pub(super) fn given(&mut self, name: &str, is_number: bool) -> String {
        self.insert(name.to_owned(), Note { is_given: true, is_number, variable: None })
    }

    fn insert(&mut self, text: String, note: Note) -> String {
        let (index, is_new) = self.texts.insert_full(text);
        self.notes.extend(is_new.then_some(note));
        format!("{{#{index}}}")
    }

    pub(super) fn call(&mut self, text: &str, variable: &str) {
        if let Some(note) = index(text).map(|term| &mut self.notes[term]).filter(|note| !note.is_given) {
            note.variable.get_or_insert_with(|| variable.to_owned());
        }
    }

    pub(super) fn variable(&self, text: &str) -> Option<&str> {
        self.notes[index(text)?].variable.as_deref()
    }

    pub(super) fn is_given(&self, text: &str) -> bool {
        index(text).is_some_and(|term| self.notes[term].is_given)
    }

    /// How often each term is read on the way to these values.
    pub(super) fn uses<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        let mut uses = vec![0; self.notes.len()];
        values.into_iter().flat_map(references).for_each(|(term, _)| uses[term] += 1);
        for term in (0..uses.len()).rev() {
            if uses[term] > 0 && !self.notes[term].is_given {
                references(&self.texts[term]).for_each(|(operand, _)| uses[operand] += 1);
            }
        }
        uses
    }

    /// The statements that assign the targets. `given` spells an input, an attribute, or the size of an input's axis.
    pub(super) fn statements(
        &self,
        targets: &[Target<'_>],
        given: &dyn Fn(usize, Option<i64>) -> String,
        names: &mut Names,
        uses_variables: bool,
    ) -> Vec<String> {
        let uses = self.uses(targets.iter().map(|target| target.value));
        let (mut spelled, mut statements) = (Vec::<String>::new(), Vec::new());
        let spell = |text: &str, spelled: &[String]| {
            let Ok(text) = fill::<std::convert::Infallible>(text, |key| {
                Ok(reference(key).map(|(term, axis)| axis.map_or_else(|| spelled[term].clone(), |_| given(term, axis))))
            });
            text
        };
        let writes_several = targets.iter().filter(|target| target.is_in_place).count() > 1;
        for (term, (text, note)) in self.texts.iter().zip(&self.notes).enumerate() {
            if note.is_given || uses[term] == 0 {
                spelled.push(if uses[term] > 0 { given(term, None) } else { String::new() });
                continue;
            }
            let formula = spell(text, &spelled);
            let own = || targets.iter().filter(|target| index(target.value) == Some(term));
            let variable = note.variable.as_deref().filter(|_| uses_variables);
            let is_trivial = note.is_number && formula.len() <= TRIVIAL_LENGTH;
            let name = match (own().find(|target| !target.is_in_place), own().next()) {
                (Some(output), _) => Some(output.name.to_owned()),
                (None, Some(written)) => (writes_several || uses[term] > 1).then(|| names.local(written.name)),
                _ if is_trivial => None,
                _ => (variable.is_some() || uses[term] > 1 || formula.len() > INLINE_LENGTH)
                    .then(|| names.local(variable.unwrap_or("t"))),
            };
            statements.extend(name.iter().map(|name| format!("{name} = {formula}")));
            spelled.push(name.unwrap_or(formula));
        }
        // An input is overwritten last, when nothing is left to read it.
        let (written, returned): (Vec<_>, Vec<_>) = targets.iter().partition(|target| target.is_in_place);
        let values = returned.into_iter().chain(written).map(|target| (target, spell(target.value, &spelled)));
        let missing = values.filter(|(target, value)| target.name != value || target.is_in_place);
        statements.extend(missing.map(|(target, value)| format!("{} = {value}", target.name)));
        statements
    }
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn parentheses_are_added_only_where_the_meaning_needs_them() {
        for (template, inner, expected) in [
            ("{a} * x", "p + q", "(p + q) * x"),
            ("{a} - x", "p - q", "p - q - x"),
            ("x - {a}", "p - q", "x - (p - q)"),
            ("x + {a}", "p * f(q + 1)", "x + p * f(q + 1)"),
            ("{a} ** 2", "-1.5", "(-1.5) ** 2"),
            ("{a} ** 2", "p ** q", "(p ** q) ** 2"),
            ("-{a}", "p ** q", "-p ** q"),
            ("~{a} & y", "p < q", "~(p < q) & y"),
            ("{a} != y", "p < q", "(p < q) != y"),
            ("{a}[0]", "-p", "(-p)[0]"),
            ("f({a}, 1)", "p | q", "f(p | q, 1)"),
        ] {
            assert_eq!(fill::<()>(template, |_| Ok(Some(inner.to_owned()))).unwrap(), expected);
        }
    }
}
