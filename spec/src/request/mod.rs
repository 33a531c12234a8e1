//! Reads a request in Chinese or English into a spec. Every word must be accounted for: the rest is refused.
//!
//! The text becomes tokens; any formula is cut out of them; the remaining prose is split into items by the
//! vocabulary; and each step of the reading then marks the items that it has used.

mod cases;
mod counts;
mod dtypes;
mod formula;
mod item;
mod lexicon;
mod literal;
mod operator;
mod owner;
mod params;
mod products;
mod reader;
mod refusal;
mod settings;
mod shapes;
mod specialize;
mod token;
mod vocabulary;

use cannbot_base::{Chip, DType, Language, Result, Source, phrase};
use serde::{Deserialize, Serialize};

use self::formula::Formula;
use self::reader::Reader;
use self::specialize::Wishes;
use self::vocabulary::Vocabulary;
use crate::{Catalog, Spec, SpecFile};

/// The longest request, in characters.
pub const MAX_LENGTH: usize = 2000;

#[derive(Debug, Clone)]
pub struct Request {
    pub spec: Spec,
    pub language: Language,
    /// What the request did not state.
    pub defaults: Vec<Aspect>,
    pub soc: Option<Chip>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Name,
    Dtypes,
    /// Those of `U`.
    SecondDtypes,
    Shapes,
    /// Or a param.
    Attribute(String),
    Tolerance,
}

pub fn read(text: &str, catalog: &Catalog) -> Result<Request> {
    let language = Language::of(text);
    if text.chars().nth(MAX_LENGTH).is_some() {
        let message = phrase!(
            "the request is longer than the limit of {MAX_LENGTH} characters",
            "需求超过了 {MAX_LENGTH} 个字符的上限"
        );
        return Err(refusal::plain(language, &message, &refusal::use_a_spec()));
    }
    let source = Source::new("request", text);
    if [cannbot_base::yaml::FENCE, "inputs:", "compute:"].iter().all(|mark| text.contains(mark)) {
        let spec = Spec::parse(source)?;
        if spec.reference().is_some() {
            let message = phrase!("a request cannot hold Python", "需求中不能包含 Python 代码");
            return Err(refusal::plain(language, &message, &refusal::use_a_spec()));
        }
        return Ok(Request { defaults: defaults_of(&spec), spec, language, soc: None });
    }
    let vocabulary = Vocabulary::new(catalog);
    let tokens = token::tokenize(text);
    let formula = Formula::find(&tokens, &vocabulary).map_err(|mistake| mistake.in_source(&source))?;
    let items = item::split(&tokens, formula.as_ref(), &vocabulary);
    let mut reader = Reader { source, language, vocabulary: &vocabulary, formula: formula.as_ref(), items };

    reader.settle_operator_words();
    reader.settle_int8_operator();
    let name = reader.name()?;
    let mut values = reader.attribute_values();
    let subject = reader.subject().map(|entry| general_spec(&entry.file)).transpose()?;
    let params = subject.as_ref().map(|subject| reader.params(&products::with_kernel_size(subject), &mut values));
    let mut params = params.transpose()?.unwrap_or_default();
    let mut sizes = reader.named_sizes(subject.as_ref())?;
    if let Some(subject) = &subject {
        reader.kernel_sizes(subject, &mut params, &mut sizes)?;
        reader.claim_tensor_names(subject);
    }
    reader.refuse_by_name(subject.as_ref())?;
    let tolerance = reader.tolerance()?;
    let time_limit_us = reader.time_limit()?;
    let soc = reader.chip()?;
    let domain = reader.domain()?;
    let operator = reader.operator(name, values);
    let shapes = reader.shape_mentions(&sizes)?;
    let dtypes = reader.dtype_mentions(subject.as_ref());
    let counts = reader.counts();
    // Unknown words come first: a misspelt name is why there is no operator.
    let (mut file, mut defaults) = match (operator, reader.refuse_leftovers()) {
        (Ok(Some(operator)), Ok(())) => operator,
        (Err(error), _) | (_, Err(error)) => return Err(error),
        (Ok(None), Ok(())) => return Err(reader.no_operator()),
    };

    file.aliases.clear();
    file.tolerance = tolerance.or(file.tolerance);
    file.time_limit_us = time_limit_us.or(file.time_limit_us);
    // Indices and masks keep their own ranges.
    for input in
        file.inputs.values_mut().filter(|input| !["U", "bool"].iter().any(|kept| input.type_text.starts_with(kept)))
    {
        input.range = domain.clone().or(input.range.take());
    }
    let (spec, unstated) = reader.specialize(file, Wishes { params, sizes, shapes, dtypes, counts })?;
    reader.check_operands(&spec)?;
    defaults.extend(unstated.into_iter().chain(tolerance.is_none().then_some(Aspect::Tolerance)));
    defaults.sort_by_key(Aspect::rank);
    Ok(Request { spec, language, defaults, soc })
}

/// What a spec that the user wrote leaves to a default.
pub fn defaults_of(spec: &Spec) -> Vec<Aspect> {
    let aspects = [(spec.cases.is_empty(), Aspect::Shapes), (spec.file.tolerance.is_none(), Aspect::Tolerance)];
    aspects.into_iter().filter_map(|(is_default, aspect)| is_default.then_some(aspect)).collect()
}

impl Aspect {
    fn rank(&self) -> u8 {
        match self {
            Self::Name => 0,
            Self::Dtypes | Self::SecondDtypes => 1,
            Self::Shapes => 2,
            Self::Attribute(_) => 3,
            Self::Tolerance => 4,
        }
    }
}

/// An operator that names no dtypes is taken to be on floats, until the request says otherwise.
fn general_spec(file: &SpecFile) -> Result<Spec> {
    let mut file = file.clone();
    if file.dtypes.t.is_empty() {
        file.set_dtypes(&DType::FLOATS);
    }
    to_spec(&file)
}

fn to_spec(file: &SpecFile) -> Result<Spec> {
    Spec::parse(Source::new("spec.yaml", file.to_yaml()))
}
