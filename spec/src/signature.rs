//! The types of an operator's tensors: `T[..., D]`.

use std::fmt;
use std::str::FromStr;

use cannbot_base::{DType, Error, Result, text};

use crate::ir::BinaryOp;
use crate::lower;
use crate::syntax::{self, Expr, ExprKind, Mistake, Operator, Parsed};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element {
    /// `T`.
    Generic,
    /// `U`.
    Second,
    Fixed(DType),
}

/// What `T` and `U` stand for in one call. Where a spec has no `U`, it is `T`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Types {
    pub t: DType,
    pub u: DType,
}

impl From<DType> for Types {
    fn from(t: DType) -> Self {
        Self { t, u: t }
    }
}

impl Element {
    pub fn resolve(self, types: Types) -> DType {
        match self {
            Self::Generic => types.t,
            Self::Second => types.u,
            Self::Fixed(dtype) => dtype,
        }
    }
}

impl FromStr for Element {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "T" => Ok(Self::Generic),
            "U" => Ok(Self::Second),
            _ => text.parse().map(Self::Fixed),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generic => f.pad("T"),
            Self::Second => f.pad("U"),
            Self::Fixed(dtype) => dtype.fmt(f),
        }
    }
}

/// One entry between the brackets of a type.
#[derive(Debug, Clone)]
pub enum Dim {
    /// `...`: any number of dimensions, the same wherever it stands.
    Rest,
    Name(String),
    /// A literal, or an expression of names, with its text.
    Computed(Expr, String),
}

impl Dim {
    /// The one name in it that is not known, if a size gives its value: the `D` of `2 * D` or of `D + 1`.
    pub(crate) fn solvable_for(&self, is_known: impl Fn(&str) -> bool) -> Option<(&str, &Expr)> {
        let Self::Computed(expr, _) = self else { return None };
        let mut unknown = Vec::new();
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Name(name) if !is_known(name) && lower::constant(name).is_none() => unknown.push(name.as_str()),
            _ => {}
        });
        let [name] = unknown[..] else { return None };
        (crate::check_name(name).is_ok() && grows_evenly(expr, name)).then_some((name, expr))
    }
}

fn grows_evenly(expr: &Expr, name: &str) -> bool {
    match &expr.kind {
        ExprKind::Name(own) => own == name,
        ExprKind::Binary(Operator::Arithmetic(BinaryOp::Add | BinaryOp::Mul), a, b) => {
            grows_evenly(a, name) || grows_evenly(b, name)
        }
        ExprKind::Binary(Operator::Arithmetic(BinaryOp::Sub), a, _) => grows_evenly(a, name),
        _ => false,
    }
}

/// A dimension name that stands alone in no input's type, with the expression that gives its value.
#[derive(Debug, Clone)]
pub(crate) struct Solved {
    /// Among the spec's dimension names.
    pub(crate) dim: usize,
    pub(crate) input: usize,
    pub(crate) axis: isize,
    pub(crate) expr: Expr,
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rest => "...",
            Self::Name(text) | Self::Computed(_, text) => text,
        })
    }
}

#[derive(Debug, Clone)]
pub struct Pattern(pub Vec<Dim>);

impl Pattern {
    /// With each `K if flag else M` settled. `flag` gives the value of a name that is a param and True or False.
    pub(crate) fn settled(mut self, flag: impl Fn(&str) -> Option<bool>) -> Self {
        for dim in &mut self.0 {
            if let Dim::Computed(Expr { kind: ExprKind::Conditional(parts), .. }, _) = dim
                && let [ExprKind::Name(condition), ExprKind::Name(then), ExprKind::Name(otherwise)] =
                    parts.each_ref().map(|part| &part.kind)
                && let Some(truth) = flag(condition)
            {
                *dim = Dim::Name(if truth { then } else { otherwise }.clone());
            }
        }
        self
    }

    /// Whether every shape fits it.
    pub fn is_open(&self) -> bool {
        matches!(self.0[..], [Dim::Rest])
    }

    /// The dimension that entry `index` stands for; after `...` it is counted from the end, and negative.
    pub fn axis(&self, index: usize) -> isize {
        let after_rest = self.0[..index].iter().any(|dim| matches!(dim, Dim::Rest));
        if after_rest { index as isize - self.0.len() as isize } else { index as isize }
    }

    /// The fewest dimensions that fit, and whether more do.
    pub fn rank(&self) -> (usize, bool) {
        let fixed = self.0.iter().filter(|dim| !matches!(dim, Dim::Rest)).count();
        (fixed, fixed < self.0.len())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", text::join(&self.0, ", "))
    }
}

#[derive(Debug, Clone)]
pub struct TensorDecl {
    pub name: String,
    /// Its key in the file: `xs` for the member `xs_0` of a list, and otherwise its name.
    pub entry: String,
    pub element: Element,
    /// Its brackets.
    pub pattern: Option<Pattern>,
    pub(crate) range: Option<[Expr; 2]>,
    /// For an output that is written in place: the input whose memory it takes.
    pub overwrites: Option<usize>,
    /// For an optional input: what each element is when a call leaves it out.
    pub default: Option<f64>,
    /// For an input without brackets whose shape is not free: the expression that it has the shape of.
    pub like: Option<String>,
}

impl TensorDecl {
    /// Whether it takes any shape, whatever the other tensors have.
    pub fn is_free(&self) -> bool {
        self.pattern.is_none() && self.like.is_none()
    }

    pub fn type_text(&self) -> String {
        format!("{}{}", self.element, self.pattern.as_ref().map(Pattern::to_string).unwrap_or_default())
    }
}

pub(crate) fn parse_type(text: &str) -> Parsed<(Element, Option<Pattern>)> {
    let head = text.split('[').next().unwrap_or(text);
    let element = head.trim().parse().map_err(|error| Mistake { error, span: 0..head.len() })?;
    if head.len() == text.len() {
        return Ok((element, None));
    }
    let mut start = head.len() + 1;
    let inside = text[start..].trim_end().strip_suffix(']').ok_or_else(|| {
        Mistake::new(&(head.len()..start), "this bracket is never closed")
            .with_help("inside { }, a type with commas needs quotes")
    })?;
    let mut dims = Vec::new();
    for entry in inside.trim_end().split_terminator(',') {
        let dim = parse_dim(entry)
            .map_err(|Mistake { error, span }| Mistake { error, span: start + span.start..start + span.end })?;
        if matches!(dim, Dim::Rest) && dims.iter().any(|dim| matches!(dim, Dim::Rest)) {
            return Err(Mistake::new(&(start..start + entry.len()), "a type can have only one `...`"));
        }
        dims.push(dim);
        start += entry.len() + 1;
    }
    Ok((element, Some(Pattern(dims))))
}

fn parse_dim(entry: &str) -> Parsed<Dim> {
    if matches!(entry.trim(), "..." | "…") {
        return Ok(Dim::Rest);
    }
    let expr = syntax::parse_expression(entry)?;
    match &expr.kind {
        ExprKind::Name(name) => match crate::check_name(name) {
            Ok(()) => Ok(Dim::Name(name.clone())),
            Err(error) => Err(Mistake { error, span: expr.span }),
        },
        _ => Ok(Dim::Computed(expr, text::join(entry.split_whitespace(), " "))),
    }
}
