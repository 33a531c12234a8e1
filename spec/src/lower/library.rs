//! The functions that `compute` can call: primitives, and definitions in the language.

use std::sync::LazyLock;

use cannbot_base::{Result, Source};
use indexmap::IndexMap;

use super::{Inputs, Lowering, Value};
use crate::ir::{BinaryOp, Graph, NodeId, UnaryOp};
use crate::syntax::{self, Definition, MODULES};

static ELEMENT_WISE: LazyLock<Library> = LazyLock::new(|| built_in("prelude.def", include_str!("../../prelude.def")));

pub(super) static PRELUDE: LazyLock<Library> = LazyLock::new(|| {
    let files = [
        ("primitives.def", include_str!("../../functions/primitives.def")),
        ("reductions.def", include_str!("../../functions/reductions.def")),
        ("layout.def", include_str!("../../functions/layout.def")),
        ("indices.def", include_str!("../../functions/indices.def")),
        ("pooling.def", include_str!("../../functions/pooling.def")),
        ("products.def", include_str!("../../functions/products.def")),
        ("gradients.def", include_str!("../../functions/gradients.def")),
        ("layout_gradients.def", include_str!("../../functions/layout_gradients.def")),
    ];
    let others = files.into_iter().flat_map(|(name, text)| built_in(name, text).0);
    Library(ELEMENT_WISE.0.clone().into_iter().chain(others).collect())
});

/// Other names of functions, each with the one that it stands for.
const SYNONYMS: [(&str, &str); 42] = [
    ("absolute", "abs"),
    ("arccos", "acos"),
    ("arcsin", "asin"),
    ("arctan", "atan"),
    ("arctanh", "atanh"),
    ("asarray", "array"),
    ("astype", "cast"),
    ("cat", "concatenate"),
    ("clamp", "clip"),
    ("concat", "concatenate"),
    ("contiguous", "clone"),
    ("copy", "clone"),
    ("div", "divide"),
    ("eq", "equal"),
    ("expand", "broadcast_to"),
    ("expit", "sigmoid"),
    ("fabs", "abs"),
    ("ge", "greater_equal"),
    ("gt", "greater"),
    ("le", "less_equal"),
    ("ln", "log"),
    ("log_sigmoid", "logsigmoid"),
    ("lt", "less"),
    ("mod", "remainder"),
    ("movedim", "moveaxis"),
    ("mul", "multiply"),
    ("ne", "not_equal"),
    ("neg", "negative"),
    ("pow", "power"),
    ("repeat_interleave", "repeat"),
    ("rint", "round"),
    ("sgn", "sign"),
    ("sub", "subtract"),
    ("swish", "silu"),
    ("take_along_dim", "take_along_axis"),
    ("tensor", "array"),
    ("to", "cast"),
    ("true_divide", "divide"),
    ("unsqueeze", "expand_dims"),
    ("vector_norm", "norm"),
    ("view", "reshape"),
    ("view_as", "reshape_as"),
];

/// Keywords that mean the same. They are tried only where a function has no parameter of the very name.
const KEYWORDS: [&str; 21] = [
    "axis dim dims axes dim0",
    "keepdims keepdim",
    "axis1 dim0",
    "axis2 dim1",
    "index indices idx",
    "src source updates values value",
    "shape newshape size sizes",
    "value fill_value",
    "tensors arrays",
    "y other x2 exponent",
    "min a_min",
    "max a_max",
    "ddof correction",
    "ord p",
    "k diagonal",
    "shift shifts",
    "stop end",
    "num steps",
    "reps dims",
    "pad_width pad",
    "sections indices_or_sections split_size_or_sections",
];
/// What NumPy and PyTorch call the first parameter.
const FIRST: [&str; 7] = ["input", "self", "a", "m", "arr", "array", "x1"];

/// Before the name of a function where PyTorch's differs from NumPy's.
const TORCH: &str = "torch_";

/// Definitions in the language. They can call each other and the prelude, and take precedence over primitives.
#[derive(Debug)]
pub struct Library(IndexMap<String, Definition>);

#[derive(Clone, Copy)]
pub(super) enum Function<'a> {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Defined(&'a Definition),
}

impl Library {
    pub fn parse(source: &Source) -> Result<Self> {
        let definitions = syntax::parse_definitions(&source.text).map_err(|mistake| mistake.in_source(source))?;
        Ok(Self(definitions.into_iter().map(|definition| (definition.name.clone(), definition)).collect()))
    }

    /// Adds the body of a definition to a graph. `None` if there is no such definition for so many numbers.
    pub fn expand(&self, graph: &mut Graph, name: &str, arguments: &[NodeId]) -> Option<NodeId> {
        let definition = self.0.get(name).filter(|definition| definition.parameters.len() == arguments.len())?;
        let values = arguments.iter().copied().map(Value::Node);
        match Lowering::new(graph, self, &Inputs::default()).body(definition, values) {
            Ok(Value::Node(result)) => Some(result),
            _ => None,
        }
    }

    pub(super) fn definition(&self, name: &str) -> Option<&Definition> {
        self.0.get(name)
    }

    pub(super) fn function(&self, written: &str) -> Option<Function<'_>> {
        let name = canonical(written);
        let pytorch = is_torch(written).then(|| PRELUDE.0.get(&format!("{TORCH}{name}"))).flatten();
        (pytorch.or_else(|| self.0.get(name)).or_else(|| PRELUDE.0.get(name)).map(Function::Defined))
            .or_else(|| UnaryOp::ALL.into_iter().find(|op| op.name() == name).map(Function::Unary))
            .or_else(|| BinaryOp::ALL.into_iter().find(|op| op.name() == name).map(Function::Binary))
    }
}

fn built_in(name: &str, text: &str) -> Library {
    Library::parse(&Source::new(name, text)).unwrap_or_else(|error| panic!("{}", error.render()))
}

pub(super) fn without_module(name: &str) -> &str {
    MODULES.iter().find_map(|module| name.strip_prefix(module)).unwrap_or(name)
}

pub(super) fn is_torch(name: &str) -> bool {
    name.starts_with("torch.") || name.starts_with("F.")
}

fn canonical(name: &str) -> &str {
    let name = without_module(name);
    SYNONYMS.iter().find(|(synonym, _)| *synonym == name).map_or(name, |(_, canonical)| canonical)
}

/// Where the parameter stands that a keyword means.
pub(super) fn parameter_named(keyword: &str, names: &[&str]) -> Option<usize> {
    let place = |word: &str| names.iter().position(|name| *name == word);
    let groups = KEYWORDS.iter().map(|group| group.split(' '));
    let mut alike = groups.filter(|group| group.clone().any(|word| word == keyword)).flatten();
    place(keyword).or_else(|| FIRST.contains(&keyword).then_some(0)).or_else(|| alike.find_map(place))
}

fn is_public(name: &str) -> bool {
    !name.starts_with('_') && !name.starts_with(TORCH)
}

/// Every function of the language, by its canonical name.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    (UnaryOp::ALL.map(UnaryOp::name).into_iter())
        .chain(BinaryOp::ALL.map(BinaryOp::name))
        .chain(PRELUDE.0.keys().map(String::as_str).filter(|name| is_public(name)))
}

/// Whether the language has a function of this name, in any of its spellings.
pub fn is_function(name: &str) -> bool {
    is_public(canonical(name)) && PRELUDE.function(name).is_some()
}

/// Whether it is a function whose result has one element for each of its operands'.
pub fn is_element_wise(name: &str) -> bool {
    match PRELUDE.function(name) {
        Some(Function::Defined(definition)) => ELEMENT_WISE.0.contains_key(&definition.name),
        primitive => primitive.is_some(),
    }
}

/// The value of `pi`, `e`, `inf` or `nan`. A spec's own names hide these.
pub fn constant(name: &str) -> Option<f64> {
    match without_module(name) {
        "pi" => Some(std::f64::consts::PI),
        "e" => Some(std::f64::consts::E),
        "inf" => Some(f64::INFINITY),
        "nan" => Some(f64::NAN),
        _ => None,
    }
}
