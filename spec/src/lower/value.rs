//! What an expression evaluates to, and reading a value as what its place asks for.

use cannbot_base::Shape;

use super::Lowering;
use crate::ir::{Axes, Axis, CompareOp, Extent, NodeId, Op, PerAxis, View};
use crate::syntax::{Mistake, Parsed, Span};
use crate::{Element, Param};

/// The most values that a list may hold, counting those of the lists inside it.
pub(super) const MAX_ITEMS: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Node(NodeId),
    Text(String),
    DType(Element),
    None,
    /// Python's list or tuple. A `Sizes` in it stands for as many items as it has.
    List(Vec<Value>),
    /// A list of the spec's tensors. Operators and functions apply to each member.
    Tensors(Vec<Value>),
    /// `of.shape[from:to]`, whose length may differ from call to call.
    Sizes {
        of: NodeId,
        from: Axis,
        to: Option<Axis>,
    },
}

impl Value {
    /// A tensor's sizes but so many at each end.
    pub(crate) fn between(of: NodeId, before: usize, after: usize) -> Self {
        let axis = |count: usize| count.min(Shape::MAX_RANK) as Axis;
        Self::Sizes { of, from: axis(before), to: (after > 0).then(|| -axis(after)) }
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Sizes { .. })
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::List(items) | Self::Tensors(items) => 1 + items.iter().map(Self::weight).sum::<usize>(),
            _ => 1,
        }
    }
}

/// A value with the text that it came from.
#[derive(Debug, Clone)]
pub(super) struct Given {
    pub(super) value: Value,
    pub(super) span: Span,
}

impl Given {
    pub(super) fn new(value: Value, span: &Span) -> Self {
        Self { value, span: span.clone() }
    }

    pub(super) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(&self.span, message)
    }

    pub(super) fn expected(&self, wanted: &str) -> Mistake {
        let found = match &self.value {
            Value::Node(_) => return self.mistake(format!("expected {wanted}")),
            Value::Text(text) => &format!("`{text}`"),
            Value::DType(_) => "a dtype",
            Value::None => "None",
            Value::List(_) | Value::Tensors(_) => "a list",
            Value::Sizes { .. } => "a shape",
        };
        self.mistake(format!("expected {wanted}, found {found}"))
    }

    /// Itself, unless it is `None`.
    pub(super) fn present(&self) -> Option<&Self> {
        (self.value != Value::None).then_some(self)
    }

    pub(super) fn element(&self) -> Parsed<Element> {
        match &self.value {
            Value::DType(element) => Ok(*element),
            Value::Text(name) => name.parse().map_err(|error| Mistake { error, span: self.span.clone() }),
            _ => Err(self.mistake("expected a dtype, such as float16 or T")),
        }
    }

    fn each(&self, items: impl IntoIterator<Item = Value>) -> Vec<Self> {
        items.into_iter().map(|item| Self::new(item, &self.span)).collect()
    }
}

impl Lowering<'_> {
    pub(super) fn param(&mut self, param: &Param) -> Value {
        match param {
            Param::None => Value::None,
            Param::Flag(flag) => self.truth(*flag),
            Param::Integer(value) => self.integer(*value),
            Param::Number(value) => Value::Node(self.graph.number(*value)),
            Param::Text(text) if text == "None" => Value::None,
            Param::Text(text) => Value::Text(text.clone()),
            Param::List(items) => Value::List(items.iter().map(|item| self.param(item)).collect()),
        }
    }

    pub(super) fn truth(&mut self, truth: bool) -> Value {
        Value::Node(self.graph.push(Op::Truth(truth)))
    }

    pub(super) fn integer(&mut self, value: i64) -> Value {
        Value::Node(self.whole_node(value))
    }

    fn whole_node(&mut self, value: i64) -> NodeId {
        if self.is_literal_minded() { self.graph.number(value as f64) } else { self.graph.integer(value) }
    }

    /// A condition as 1 or 0; a number as it is.
    pub(super) fn as_number(&mut self, node: NodeId) -> NodeId {
        if !self.graph[node].op.is_condition() {
            return node;
        }
        let (one, zero) = (self.whole_node(1), self.whole_node(0));
        self.graph.push(Op::Select(node, one, zero))
    }

    /// Whether a number is not 0; a condition as it is.
    pub(super) fn as_condition(&mut self, node: NodeId) -> NodeId {
        if self.graph[node].op.is_condition() {
            return node;
        }
        let zero = self.whole_node(0);
        self.graph.push(Op::Compare(CompareOp::Ne, node, zero))
    }

    /// A number or a condition. A list becomes a tensor, as in NumPy.
    pub(super) fn node(&mut self, given: &Given) -> Parsed<NodeId> {
        match &given.value {
            Value::Node(node) => Ok(*node),
            Value::List(items) if !items.is_empty() => {
                let mut rows = Vec::new();
                for item in self.items(given)? {
                    let row = self.node(&item)?;
                    rows.push(self.view(row, View::Insert(0)));
                }
                self.joined(&rows, 0).ok_or_else(|| given.expected("a number"))
            }
            _ => Err(given.expected("a number")),
        }
    }

    pub(super) fn number(&mut self, given: &Given) -> Parsed<NodeId> {
        self.node(given).map(|node| self.as_number(node))
    }

    /// The value, if it is an integer that is known now.
    pub(super) fn known_integer(&self, value: &Value) -> Option<i64> {
        let Value::Node(node) = *value else { return None };
        if let Op::Integer(value) = self.graph[node].op { Some(value) } else { None }
    }

    /// The value, if it is True or False and known now.
    pub(super) fn known_truth(&self, value: &Value) -> Option<bool> {
        let Value::Node(node) = *value else { return None };
        if let Op::Truth(truth) = self.graph[node].op { Some(truth) } else { None }
    }

    pub(super) fn whole(&self, given: &Given, what: &str) -> Parsed<i64> {
        self.known_integer(&given.value).ok_or_else(|| {
            given.expected(what).with_help("it is fixed when the operator is built: write an integer or a param")
        })
    }

    pub(super) fn flag(&self, given: &Given) -> Parsed<bool> {
        self.known_truth(&given.value).ok_or_else(|| given.expected("True or False"))
    }

    pub(super) fn axis(&self, given: &Given) -> Parsed<Axis> {
        let limit = Shape::MAX_RANK as i64;
        match self.whole(given, "an axis")? {
            axis if (-limit..limit).contains(&axis) => Ok(axis as Axis),
            axis => Err(given.mistake(format!("axis {axis} does not exist: a tensor has at most {limit} dimensions"))),
        }
    }

    /// One axis or a list of them, in the order given.
    pub(super) fn axis_list(&mut self, given: &Given) -> Parsed<PerAxis<Axis>> {
        let axes: Vec<Axis> = self.listed(given)?.iter().map(|axis| self.axis(axis)).collect::<Parsed<_>>()?;
        match (1..axes.len()).find(|&at| axes[..at].contains(&axes[at])) {
            Some(at) => Err(given.mistake(format!("axis {} is named twice", axes[at]))),
            None => per_axis(axes, given),
        }
    }

    pub(super) fn axes(&mut self, given: &Given) -> Parsed<Axes> {
        let Some(given) = given.present() else { return Ok(Axes::All) };
        let mut axes = self.axis_list(given)?;
        axes.sort_unstable();
        match axes.is_empty() {
            true => Err(given.mistake("the list of axes is empty").with_help("None stands for all axes")),
            false => Ok(Axes::Listed(axes)),
        }
    }

    /// A size or a place, which the host works out from the shapes alone.
    pub(super) fn size(&mut self, given: &Given) -> Parsed<NodeId> {
        let Value::Node(node) = given.value else { return Err(given.expected("a whole number")) };
        let node = self.as_number(node);
        match self.graph.literal(node) {
            Some(value) if value.fract() == 0.0 => Ok(self.graph.integer(value as i64)),
            Some(value) => Err(given.mistake(format!("expected a whole number, found {value}"))),
            None if !self.graph[node].uniform => Err(given
                .mistake("a shape cannot depend on the elements of a tensor")
                .with_help("write it with integers, params, dimension names and x.shape")),
            None if self.reads_attribute(node) => Err(given
                .mistake("a shape cannot depend on an attribute")
                .with_help("move it from `attrs` to `params`")),
            None => Ok(node),
        }
    }

    pub(super) fn extents(&mut self, given: &Given) -> Parsed<PerAxis<Extent>> {
        let mut extents = Vec::new();
        let items = if let Value::List(items) = &given.value { items.clone() } else { vec![given.value.clone()] };
        for item in given.each(items) {
            extents.push(match (&item.value, self.known_integer(&item.value)) {
                (&Value::Sizes { of, from, to }, _) => Extent::Span { of, from, to },
                (_, Some(-1)) => Extent::Inferred,
                (_, Some(size @ ..0)) => return Err(item.mistake(format!("a size cannot be {size}"))),
                _ => Extent::Size(self.size(&item)?),
            });
        }
        per_axis(extents, given)
    }

    pub(super) fn items(&mut self, given: &Given) -> Parsed<Vec<Given>> {
        match &given.value {
            Value::List(items) | Value::Tensors(items) => {
                let mut all = Vec::new();
                for item in given.each(items.iter().cloned()) {
                    all.extend(if matches!(item.value, Value::Sizes { .. }) { self.items(&item)? } else { vec![item] });
                }
                Ok(all)
            }
            &Value::Sizes { of, from, to } => {
                let axes = self.spanned(of, from, to).ok_or_else(|| unknown_rank(&given.span))?;
                Ok(given.each(axes.map(|axis| self.size_of(of, axis))))
            }
            _ => Err(given.expected("a list")),
        }
    }

    /// The items of a list; anything else alone.
    pub(super) fn listed(&mut self, given: &Given) -> Parsed<Vec<Given>> {
        if given.value.is_list() { self.items(given) } else { Ok(vec![given.clone()]) }
    }

    pub(super) fn unpacked(&mut self, given: &Given, count: usize) -> Parsed<Vec<Given>> {
        let items = match given.value {
            // The permutation changes nothing, but lets no other rank fit.
            Value::Sizes { of, from: 0, to: None } if self.fixed_rank(of).is_none() && count <= Shape::MAX_RANK => {
                let of = self.view(of, View::Permute((0..count as Axis).collect()));
                given.each((0..count as Axis).map(|axis| self.size_of(of, axis)))
            }
            Value::Node(_) => return Err(given.mistake(format!("expected {count} values, found one"))),
            _ => self.items(given)?,
        };
        match items.len() {
            found if found == count => Ok(items),
            found => Err(given.mistake(format!("expected {count} values, found {found}"))),
        }
    }

    pub(super) fn size_of(&mut self, tensor: NodeId, axis: Axis) -> Value {
        Value::Node(self.graph.push(Op::Size(Axes::one(axis), tensor)))
    }
}

fn per_axis<T: Default>(items: Vec<T>, given: &Given) -> Parsed<PerAxis<T>> {
    match items.len() {
        ..=Shape::MAX_RANK => Ok(items.into_iter().collect()),
        count => Err(given.mistake(format!("{count} dimensions are over the limit of {}", Shape::MAX_RANK))),
    }
}

pub(super) fn unknown_rank(span: &Span) -> Mistake {
    Mistake::new(span, "this needs the number of dimensions, which the types leave open")
        .with_help("count from an end, as in x.shape[-1], or give the input brackets with no `...`")
}

pub(super) fn too_long(span: &Span) -> Mistake {
    Mistake::new(span, format!("the list has more items than the limit of {MAX_ITEMS}"))
}
