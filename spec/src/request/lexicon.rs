//! `vocabulary.yaml` as data, and the meanings that its phrases can have.

use std::sync::LazyLock;

use cannbot_base::DType;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::Param;

pub(super) static DATA: LazyLock<Data> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("vocabulary.yaml")).expect("the vocabulary is valid"));

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Class {
    Filler,
    Link,
    And,
    Limit,
    Noun,
    Input,
    Output,
    Tensor,
    Respectively,
    NameLabel,
    FormulaLabel,
    DtypeLabel,
    ShapeLabel,
    LengthLabel,
    Elements,
    Rank,
    Counter,
    TimeLabel,
    ToleranceLabel,
    RtolLabel,
    AtolLabel,
    Range,
    Domain,
    Along,
    Ordinal,
    From,
    Into,
    Broadcast,
}

/// Why a word that is understood is refused. Of several, the first here is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reason {
    Unsupported,
    Negation,
    Gradient,
    Inverse,
    InPlace,
    Vague,
    Sequence,
    NotInCatalogue,
    ReductionOrPair,
    Float64,
    OtherDtype,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Meaning {
    Word(Class),
    /// By its name in the catalogue.
    Operator(String),
    Variant(&'static Variant),
    Attribute,
    Param,
    /// By its name in the catalogue's types.
    Dimension(&'static str),
    Setting(&'static Setting),
    /// None stands for all that the operator has.
    Dtypes(Vec<DType>),
    Chip(String),
    Count(usize),
    Microseconds(f64),
    /// The denominator of a fraction whose numerator follows.
    Fraction(f64),
    Refused(Reason),
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(super) struct Phrases(Vec<String>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spelled<T> {
    pub(super) is: T,
    pub(super) words: Phrases,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variant {
    pub(super) of: String,
    pub(super) is: String,
    /// What the words mean to an operator that has a param for this.
    #[serde(default)]
    pub(super) sets: IndexMap<String, Param>,
    words: Phrases,
}

/// Words that give a param its value.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Setting {
    pub(super) param: String,
    pub(super) is: Param,
    words: Phrases,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Bounds {
    pub(super) low: String,
    pub(super) high: String,
    pub(super) open: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Data {
    pub(super) words: IndexMap<Class, Phrases>,
    dtypes: Vec<Spelled<Vec<DType>>>,
    not_dtypes: Phrases,
    counts: IndexMap<String, usize>,
    pub(super) microseconds: Vec<Spelled<f64>>,
    fractions: IndexMap<String, f64>,
    pub(super) numerals: String,
    pub(super) attributes: IndexMap<String, Phrases>,
    pub(super) params: IndexMap<String, Phrases>,
    settings: Vec<Setting>,
    dimensions: IndexMap<String, Phrases>,
    pub(super) inputs: IndexMap<String, Phrases>,
    pub(super) with_axis: IndexMap<String, String>,
    pub(super) bounds: IndexMap<String, Bounds>,
    pub(super) with_scalar: IndexMap<String, String>,
    pub(super) with_int8: IndexMap<String, String>,
    pub(super) variants: Vec<Variant>,
    pub(super) prefixes: Phrases,
    pub(super) suffixes: Phrases,
    refused: IndexMap<Reason, Phrases>,
}

impl From<String> for Phrases {
    fn from(list: String) -> Self {
        Self(list.split(',').map(|phrase| phrase.trim().to_owned()).collect())
    }
}

impl Phrases {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    fn meaning(&self, meaning: Meaning) -> impl Iterator<Item = (&str, Meaning)> {
        self.iter().map(move |phrase| (phrase, meaning.clone()))
    }
}

impl Data {
    pub(super) fn phrases(&'static self) -> impl Iterator<Item = (&'static str, Meaning)> {
        let spellings = DType::ALL.into_iter().flat_map(|dtype| {
            let spellings = dtype.spellings().iter().filter(|word| !self.not_dtypes.iter().any(|not| not == **word));
            spellings.map(move |&word| (word, Meaning::Dtypes(vec![dtype])))
        });
        (self.words.iter().flat_map(|(&class, phrases)| phrases.meaning(Meaning::Word(class))))
            .chain(spellings)
            .chain(self.dtypes.iter().flat_map(|entry| entry.words.meaning(Meaning::Dtypes(entry.is.clone()))))
            .chain(self.counts.iter().map(|(word, &count)| (word.as_str(), Meaning::Count(count))))
            .chain(self.microseconds.iter().flat_map(|unit| unit.words.meaning(Meaning::Microseconds(unit.is))))
            .chain(self.fractions.iter().map(|(word, &parts)| (word.as_str(), Meaning::Fraction(parts))))
            .chain(self.variants.iter().flat_map(|variant| variant.words.meaning(Meaning::Variant(variant))))
            .chain(self.settings.iter().flat_map(|setting| setting.words.meaning(Meaning::Setting(setting))))
            .chain(self.dimensions.iter().flat_map(|(name, phrases)| phrases.meaning(Meaning::Dimension(name))))
            .chain(self.refused.iter().flat_map(|(&reason, phrases)| phrases.meaning(Meaning::Refused(reason))))
    }
}
