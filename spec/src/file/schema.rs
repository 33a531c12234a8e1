//! The written forms of the entries that have a reader of their own, as a JSON Schema describes them.

#![allow(dead_code, reason = "only the shapes of these types are used")]

use std::collections::BTreeMap;

use cannbot_base::Phrase;
use schemars::JsonSchema;

#[derive(JsonSchema)]
#[serde(untagged)]
pub(super) enum Description {
    Plain(String),
    Translated(Phrase),
}

#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum DTypeLists {
    OfT(Vec<String>),
    #[serde(rename_all = "UPPERCASE")]
    Both {
        t: Option<Vec<String>>,
        u: Option<Vec<String>>,
    },
}

#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum Tensor {
    /// `T[..., D]`, or `int32[N]`. With no brackets it takes any shape.
    Short(String),
    Long {
        r#type: String,
        /// The domain that tests draw from. The upper end is excluded.
        range: Option<[Expression; 2]>,
        /// Makes an input optional: what each element is when a call leaves it out.
        default: Option<f64>,
        /// Makes it a list of so many tensors.
        count: Option<Expression>,
        /// In place of brackets: an expression of inputs and of names in `compute`, whose shape this input has.
        like: Option<String>,
    },
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub(super) enum Expression {
    Number(f64),
    Text(String),
}

#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum Tolerance {
    /// The limit on the mean relative error. The largest may be ten times as much.
    Relative(f64),
    /// Every element is within `atol + rtol * |reference|`.
    Close { rtol: Option<f64>, atol: Option<f64> },
}

/// A shape for each input.
#[derive(JsonSchema)]
pub(super) struct Case {
    attrs: Option<BTreeMap<String, f64>>,
    #[serde(flatten)]
    shapes: BTreeMap<String, Vec<u64>>,
}
