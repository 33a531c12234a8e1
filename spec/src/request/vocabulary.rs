//! What each word and phrase of a request means: `vocabulary.yaml`, the catalogue, the dtypes and the chips.

use std::collections::HashMap;
use std::sync::LazyLock;

use cannbot_base::{Chip, DType};
use indexmap::IndexMap;

use super::lexicon::Phrases;
pub(super) use super::lexicon::{Class, DATA, Meaning, Reason};
use super::token::{Token, tokenize};
use crate::catalog::Entry;
use crate::{Catalog, Spec, SpecFile};

/// The most tokens that a phrase may have.
pub(super) const MAX_PHRASE: usize = 16;

/// Phrases by their keys. The first meaning of a phrase stands.
struct Dictionary(HashMap<String, Meaning>);

impl Dictionary {
    fn new<'a>(phrases: impl Iterator<Item = (&'a str, Meaning)>) -> Self {
        let spaced: Vec<_> =
            phrases.map(|(text, meaning)| (key(&tokenize(&text.replace('_', " "))), meaning)).collect();
        let with_spaces = spaced.iter().filter(|(key, _)| key.contains(' '));
        let run_together: Vec<_> = with_spaces.map(|(key, meaning)| (key.replace(' ', ""), meaning.clone())).collect();
        Self(spaced.into_iter().chain(run_together).rev().collect())
    }
}

static WORDS: LazyLock<Dictionary> = LazyLock::new(|| {
    let chips: Vec<String> = Chip::all().map(|chip| chip.name).collect();
    let mut phrases: Vec<_> = DATA.phrases().collect();
    phrases.extend(chips.iter().flat_map(|name| {
        [name, name.trim_start_matches("Ascend")].map(|spelling| (spelling, Meaning::Chip(name.clone())))
    }));
    Dictionary::new(phrases.into_iter())
});

static ATTRIBUTE_WORDS: LazyLock<Dictionary> = LazyLock::new(|| {
    let with_aliases = |words: &'static IndexMap<String, Phrases>, meaning: Meaning| {
        let names = words.iter().flat_map(|(name, others)| others.iter().chain([name.as_str()]));
        names.map(move |name| (name, meaning.clone()))
    };
    Dictionary::new(
        with_aliases(&DATA.attributes, Meaning::Attribute).chain(with_aliases(&DATA.params, Meaning::Param)),
    )
});

pub(super) struct Vocabulary<'a> {
    pub(super) catalog: &'a Catalog,
    operators: Dictionary,
    attributes: Dictionary,
}

impl<'a> Vocabulary<'a> {
    pub(super) fn new(catalog: &'a Catalog) -> Self {
        let files = || catalog.entries().iter().map(|entry| &entry.file);
        let aliases = files().flat_map(|file| file.aliases.iter().map(move |alias| (alias, file)));
        let names = files().map(|file| (&file.name, file)).chain(aliases);
        let attributes = files().flat_map(|file| file.attrs.keys()).map(|name| (&**name, Meaning::Attribute));
        let params = files().flat_map(|file| file.params.keys()).map(|name| (&**name, Meaning::Param));
        Self {
            catalog,
            operators: Dictionary::new(names.map(|(name, file)| (&**name, Meaning::Operator(file.name.clone())))),
            attributes: Dictionary::new(attributes.chain(params)),
        }
    }

    /// The catalogue comes first, so that a user's own `prelu` is no longer refused.
    fn get(&self, key: &str) -> Option<&Meaning> {
        [&self.operators, &WORDS, &ATTRIBUTE_WORDS, &self.attributes].into_iter().find_map(|words| words.0.get(key))
    }

    pub(super) fn phrase(&self, tokens: &[Token]) -> Option<Meaning> {
        let is_edge = |token: &Token| token.is_quote() || token.is("-");
        if is_edge(tokens.first()?) || is_edge(tokens.last()?) {
            return None;
        }
        match tokens {
            [word] if word.is_word() => self.word(&word.text),
            _ => self.get(&key(tokens)).cloned(),
        }
    }

    pub(super) fn word(&self, word: &str) -> Option<Meaning> {
        let key = squash(word);
        match self.get(&key) {
            // PyTorch's spelling: `relu_`.
            Some(Meaning::Operator(_)) if word.ends_with('_') => Some(Meaning::Refused(Reason::InPlace)),
            Some(meaning) => Some(meaning.clone()),
            None if word.contains('_') && DType::parse(word).is_some() => {
                DType::parse(word).map(|dtype| Meaning::Dtypes(vec![dtype]))
            }
            None => self.decorated(&key),
        }
    }

    /// An operator's name with something joined to it: `aclnnAbs`, `AddCustom`, `gelu_grad`.
    fn decorated(&self, key: &str) -> Option<Meaning> {
        let bare = DATA.prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(key);
        let ends = (1..=bare.len().min(64)).rev().filter(|&end| bare.is_char_boundary(end));
        ends.map(|end| bare.split_at(end)).find_map(|(name, suffix)| match self.get(name)? {
            meaning @ (Meaning::Operator(_) | Meaning::Refused(Reason::Unsupported)) => match self.get(suffix) {
                Some(refused @ Meaning::Refused(Reason::Gradient | Reason::InPlace)) => Some(refused.clone()),
                _ => (suffix.is_empty() || DATA.suffixes.iter().any(|known| known == suffix)).then(|| meaning.clone()),
            },
            _ => None,
        })
    }

    /// Whether some attribute goes by this name, whatever else it means.
    pub(super) fn is_attribute(&self, text: &str) -> bool {
        [&*ATTRIBUTE_WORDS, &self.attributes]
            .iter()
            .any(|words| words.0.get(&squash(text)) == Some(&Meaning::Attribute))
    }

    /// What a misspelt word is compared with, the likeliest kinds first.
    pub(super) fn suggestions(&self) -> impl Iterator<Item = &str> {
        let files = || self.catalog.entries().iter().map(|entry| &entry.file);
        let labels = [Class::ShapeLabel, Class::DtypeLabel, Class::ToleranceLabel, Class::Noun];
        (files().map(|file| file.name.as_str()))
            .chain(DType::FLOATS.into_iter().flat_map(|dtype| dtype.spellings()[..2].iter().copied()))
            .chain(
                files()
                    .flat_map(|file| file.aliases.iter().chain(file.attrs.keys()).chain(file.params.keys()))
                    .map(String::as_str),
            )
            .chain(labels.into_iter().flat_map(|class| DATA.words[&class].iter()))
    }
}

/// Which of some names a word stands for: itself, or else the first that has it as another name.
fn named<'a>(
    names: impl Iterator<Item = &'a String> + Clone,
    others: &IndexMap<String, Phrases>,
    word: &str,
) -> Option<&'a String> {
    let word = squash(word);
    let is_called =
        |name: &&String| others.get(*name).is_some_and(|others| others.iter().any(|other| squash(other) == word));
    names.clone().find(|name| squash(name) == word).or_else(|| names.clone().find(is_called))
}

pub(super) fn attribute_of<'a>(entry: &'a Entry, word: &str) -> Option<&'a String> {
    named(entry.file.attrs.keys(), &DATA.attributes, word)
}

pub(super) fn param_of<'a>(file: &'a SpecFile, word: &str) -> Option<&'a String> {
    named(file.params.keys(), &DATA.params, word)
}

pub(super) fn input_of<'a>(spec: &'a Spec, word: &str) -> Option<&'a String> {
    named(spec.inputs.iter().flat_map(|input| [&input.name, &input.entry]), &DATA.inputs, word)
}

pub(super) fn is_filler(word: &str) -> bool {
    WORDS.0.get(&squash(word)) == Some(&Meaning::Word(Class::Filler))
}

/// `us` is a pronoun too, so it is a unit only after a number.
pub(super) fn microseconds(unit: &str) -> Option<f64> {
    let unit = unit.to_lowercase();
    let unit = if unit == "us" { "μs" } else { &unit };
    DATA.microseconds.iter().find(|known| known.words.iter().any(|word| word == unit)).map(|known| known.is)
}

pub(super) fn squash(text: &str) -> String {
    text.to_lowercase().replace([' ', '_', '-'], "")
}

/// Words run together, but for a space beside a short one: `hard swish` is `hardswish`, and `a tanh` is not `atanh`.
fn key(tokens: &[Token]) -> String {
    let mut key = String::new();
    for (index, token) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map(|index| &tokens[index]);
        let next = tokens.get(index + 1);
        let is_hyphen = token.is("-") && !token.after_space && next.is_some_and(|next| !next.after_space);
        let is_apart = |previous: &Token| previous.is_word() && previous.text.len().min(token.text.len()) <= 2;
        if token.is_word() && token.after_space && previous.is_some_and(is_apart) {
            key.push(' ');
        }
        if !is_hyphen && !token.is_quote() {
            key.extend(token.text.chars().filter(|&c| c != '_').flat_map(char::to_lowercase));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use cannbot_base::data::Overrides;

    use super::*;
    use crate::request::lexicon::Bounds;

    #[test]
    fn no_phrase_is_hidden_by_another() {
        let catalog = Catalog::load(&Overrides::none()).unwrap();
        let vocabulary = Vocabulary::new(&catalog);
        let aliases = catalog.entries().iter().map(|entry| &entry.file).flat_map(|file| {
            file.aliases.iter().chain([&file.name]).map(|alias| (alias.as_str(), Meaning::Operator(file.name.clone())))
        });
        let hidden: Vec<_> = (aliases.chain(DATA.phrases().collect::<Vec<_>>()))
            .filter(|(phrase, meaning)| {
                let tokens = tokenize(phrase.trim_end_matches('_'));
                tokens.len() > MAX_PHRASE
                    || (vocabulary.phrase(&tokens).as_ref() != Some(meaning) && *phrase != "where")
            })
            .collect();
        assert_eq!(hidden, []);
    }

    #[test]
    fn the_operators_that_the_data_names_exist() {
        let catalog = Catalog::load(&Overrides::none()).unwrap();
        let pairs = DATA
            .with_scalar
            .iter()
            .chain(&DATA.with_int8)
            .chain(DATA.variants.iter().map(|variant| (&variant.of, &variant.is)));
        for name in pairs.flat_map(|(from, to)| [from, to]).chain(DATA.with_axis.values()) {
            assert!(catalog.get(name).is_some(), "{name}");
        }
        for (name, Bounds { low, high, .. }) in &DATA.bounds {
            assert!(catalog.get(name).unwrap().file.attrs.keys().eq([low, high]), "{name}");
        }
    }
}
