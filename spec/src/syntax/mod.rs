//! The syntax of `compute`: Python's assignments and expressions.

mod lexer;
mod parser;
mod statement;

use std::ops::Range;

use cannbot_base::{Error, Source};

pub use self::parser::parse_expression;
pub use self::statement::{parse_definitions, parse_statements};
use crate::ir::{BinaryOp, CompareOp, LogicOp};

pub const MAX_TEXT_BYTES: usize = 64 << 10;
/// How deep brackets and calls may nest.
pub const MAX_NESTING: usize = 64;
/// How many operations may follow from one another in a single expression.
pub const MAX_CHAIN: usize = 256;

/// What may stand before the name of a function, a constant or a dtype. Longer ones come before their prefixes.
pub(crate) const MODULES: [&str; 14] = [
    "torch.nn.functional.",
    "torch.nn.",
    "torch.special.",
    "torch.linalg.",
    "torch.",
    "scipy.special.",
    "scipy.",
    "numpy.linalg.",
    "numpy.",
    "np.linalg.",
    "np.",
    "jnp.",
    "math.",
    "F.",
];

pub type Span = Range<usize>;

/// A mistake in a piece of text that may itself stand inside a file.
#[derive(Debug, Clone)]
pub struct Mistake {
    pub error: Error,
    pub span: Span,
}

impl Mistake {
    pub(crate) fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { error: Error::input(message), span: span.clone() }
    }

    #[must_use]
    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { error: self.error.with_help(help), span: self.span }
    }

    /// The error, for a text that is the whole of `source`.
    pub fn in_source(self, source: &Source) -> Error {
        self.error.at(source, self.span)
    }
}

pub type Parsed<T> = Result<T, Mistake>;

#[derive(Debug, Clone, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    height: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ExprKind {
    Number(f64),
    Integer(i64),
    /// A name as written, with any module in front of it: `x`, `np.pi`.
    Name(String),
    Text(String),
    Ellipsis,
    /// A tuple too.
    List(Vec<Expr>),
    /// `[item for targets in source]`.
    Comprehension {
        item: Box<Expr>,
        targets: Targets,
        source: Box<Expr>,
    },
    /// `*items`, in a list or a call.
    Starred(Box<Expr>),
    Attribute(Box<Expr>, String),
    Index(Box<Expr>, Vec<Expr>),
    /// Start, stop and step, in an index.
    Slice(Box<[Option<Expr>; 3]>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// `then if condition else otherwise`, in the order condition, then, otherwise.
    Conditional(Box<[Expr; 3]>),
    Call(Call),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    Logic(LogicOp),
    /// `and` or `or`, whose right side is skipped if the left one is known to decide.
    Boolean(LogicOp),
    Matmul,
    Is,
    In,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub function: String,
    pub function_span: Span,
    /// The `x` of `x.sum(0)` is the first.
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    pub keyword: Option<String>,
    pub value: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub targets: Targets,
    pub value: Expr,
}

/// The names that take a value, or one item of it each.
#[derive(Debug, Clone, PartialEq)]
pub struct Targets {
    pub names: Vec<(String, Span)>,
    pub unpack: bool,
}

/// `*name: annotation = default`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// Takes all the positional arguments that are left: a single one as it is, several as a list.
    pub is_variadic: bool,
    pub annotation: Option<String>,
    pub default: Option<Expr>,
}

/// `def name(parameters): statements; return result`, as libraries are written.
#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
    pub result: Expr,
}

impl Expr {
    /// Calls `visit` on this expression and on each inside it, left to right.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.kind.children().into_iter().for_each(|child| child.walk(visit));
    }
}

impl ExprKind {
    fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Number(_) | Self::Integer(_) | Self::Name(_) | Self::Text(_) | Self::Ellipsis => Vec::new(),
            Self::Comprehension { item, source, .. } => vec![item, source],
            Self::Index(of, items) => std::iter::once(&**of).chain(items).collect(),
            Self::Slice(parts) => parts.iter().flatten().collect(),
            Self::List(items) => items.iter().collect(),
            Self::Negate(operand) | Self::Not(operand) | Self::Starred(operand) | Self::Attribute(operand, _) => {
                vec![operand]
            }
            Self::Binary(_, left, right) => vec![left, right],
            Self::Conditional(parts) => vec![&parts[1], &parts[0], &parts[2]],
            Self::Call(call) => call.arguments.iter().map(|argument| &argument.value).collect(),
        }
    }
}
