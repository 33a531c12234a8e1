//! A spec as it is written in YAML, before its meaning is checked.

mod read;
mod schema;
mod write;

use std::collections::BTreeMap;

use cannbot_base::{DType, Error, Language, Phrase, Result, Shape, Source, yaml};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::read::{Closeness, LongTensorEntry, ShortOr};

/// The version of the spec format. A file that states none has format 1.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a spec: a mapping with name, dtypes, inputs, outputs and compute")]
pub struct SpecFile {
    pub format: Option<u32>,
    /// In snake_case. It names the folder and the kernel.
    pub name: String,
    #[schemars(with = "Option<schema::Description>")]
    pub description: Option<Description>,
    /// Other names by which a request can ask for a catalogue operator.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// What `T`, and `U` if there is one, stand for.
    #[serde(default)]
    #[schemars(with = "Option<schema::DTypeLists>")]
    pub dtypes: DTypeLists,
    /// Fixed when the operator is built.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Param>")]
    pub params: IndexMap<String, Param>,
    #[schemars(with = "BTreeMap<String, schema::Tensor>")]
    pub inputs: IndexMap<String, TensorEntry>,
    /// Numbers that are set at run time, with their defaults.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, f64>")]
    pub attrs: IndexMap<String, f64>,
    #[schemars(with = "BTreeMap<String, schema::Tensor>")]
    pub outputs: IndexMap<String, TensorEntry>,
    /// Assignments in Python's syntax, with NumPy's names and meaning.
    #[serde(default)]
    pub compute: String,
    /// In place of `compute`, for an operator beyond the language: Python that defines `reference(...)`.
    pub reference: Option<String>,
    #[schemars(with = "Option<schema::Tolerance>")]
    pub tolerance: Option<Tolerance>,
    /// The most that each of the `cases` may take.
    pub time_limit_us: Option<f64>,
    /// The shapes to test and to tune for.
    #[serde(default)]
    #[schemars(with = "Vec<schema::Case>")]
    pub cases: Vec<CaseEntry>,
}

/// What `T` and `U` stand for. A plain list is for `T`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DTypeLists {
    pub t: Vec<String>,
    pub u: Vec<String>,
}

/// Its `Display` is its YAML.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a param is a number, a word, true, false, null or a list of those")]
pub enum Param {
    None,
    Flag(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<Param>),
}

/// `{x: [32, 4096], attrs: {eps: 1.0e-5}}`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CaseEntry {
    pub shapes: IndexMap<String, Vec<i64>>,
    pub attrs: IndexMap<String, f64>,
}

impl CaseEntry {
    pub fn new<'a>(shapes: impl IntoIterator<Item = (&'a str, &'a Shape)>) -> Self {
        let entry = |(name, shape): (&str, &Shape)| (name.into(), shape.dims().iter().map(|&dim| dim as i64).collect());
        Self { shapes: shapes.into_iter().map(entry).collect(), attrs: IndexMap::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "ShortOr<Phrase>")]
pub struct Description(pub Phrase);

/// `x: T[...]`, or `x: {type: "T[...]", range: [0, 1]}`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "ShortOr<LongTensorEntry>")]
pub struct TensorEntry {
    pub type_text: String,
    /// The ends of the domain that tests draw from, as expressions. The upper one is excluded.
    pub range: Option<[String; 2]>,
    /// Makes an input optional: what each element is when a call leaves it out.
    pub default: Option<f64>,
    /// Makes it a list of so many tensors. An expression, which may use params.
    pub count: Option<String>,
    /// In place of brackets: an expression of inputs and of names in `compute`, whose shape this input has.
    pub like: Option<String>,
}

/// A precision limit in place of the dtype's own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "ShortOr<Closeness>")]
pub enum Tolerance {
    /// The limit on the mean relative error. The largest may be ten times as much.
    Relative(f64),
    /// Every element is within `atol + rtol * |reference|`.
    Close { rtol: f64, atol: f64 },
}

impl SpecFile {
    pub fn parse(source: &Source) -> Result<Self> {
        yaml::check_format(source, FORMAT)?;
        yaml::parse(source)
    }

    pub fn description(&self, language: Language) -> Option<&str> {
        self.description.as_ref().map(|description| description.0.get(language))
    }

    pub fn set_dtypes(&mut self, dtypes: &[DType]) {
        self.dtypes.t = dtypes.iter().map(DType::to_string).collect();
    }

    /// Adds a case in which every input has this shape.
    pub fn add_case(&mut self, shape: &Shape) {
        self.cases.push(CaseEntry::new(self.inputs.keys().map(|name| (name.as_str(), shape))));
    }
}

impl Tolerance {
    pub fn check(self) -> Result<()> {
        match self {
            Self::Relative(limit) if limit > 0.0 && limit < 1.0 => Ok(()),
            Self::Close { rtol, atol } if (0.0..1.0).contains(&rtol) && (0.0..f64::INFINITY).contains(&atol) => Ok(()),
            Self::Relative(limit) => Err(Error::input(format!("a tolerance of {limit} is not between 0 and 1"))),
            Self::Close { .. } => {
                Err(Error::input("rtol must be at least 0 and under 1, and atol at least 0 and finite"))
            }
        }
    }
}
