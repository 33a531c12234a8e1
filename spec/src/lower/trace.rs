//! Lowering that remembers calls and names, and can go on afterwards. Gradients are derived with it.

use std::collections::HashMap;

use super::{Formula, Given, Inputs, Lowering, PRELUDE, Scope, Value};
use crate::Spec;
use crate::ir::{Graph, NodeId};
use crate::syntax::{Definition, ExprKind, Parsed, Targets};

/// Of any other primitive, the operation says as much as the call.
const TELLING_PRIMITIVES: [&str; 4] = ["concatenate", "einsum", "expand_dims", "swapaxes"];
/// The functions whose several results are pieces of their first argument.
const CUTTING: [&str; 2] = ["split", "chunk"];

/// A call of one of the library's functions, with every argument in its place.
#[derive(Debug, Clone)]
pub(crate) struct Traced {
    pub(crate) function: String,
    pub(crate) arguments: Vec<Value>,
    /// All the results, if it has several.
    pub(crate) pieces: Vec<NodeId>,
}

/// Who has named a node. The later in this list prevails, and among equals the first to come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    /// A statement of a definition or of a catalogue operator.
    Library,
    Gradient,
    User,
    /// An input, an attribute or a dimension.
    Given,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The calls that gave each node, the innermost first.
    calls: HashMap<NodeId, Vec<Traced>>,
    names: HashMap<NodeId, (Claim, String)>,
}

pub(crate) struct Tracer<'a> {
    pub(crate) graph: Graph,
    pub(crate) models: Vec<NodeId>,
    inputs: Inputs<'a>,
    trace: Trace,
}

pub(crate) fn definition(function: &str) -> Option<&'static Definition> {
    PRELUDE.definition(function)
}

/// The name of the definition that gives a function's gradient.
pub(crate) fn rule_for(function: &str) -> Option<String> {
    Some(format!("_{function}_grad")).filter(|rule| definition(rule).is_some())
}

impl Traced {
    pub(crate) fn new(function: impl Into<String>, arguments: impl Into<Vec<Value>>) -> Self {
        Self { function: function.into(), arguments: arguments.into(), pieces: Vec::new() }
    }
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Parsed<Self> {
        let mut trace = Trace::default();
        let Formula { graph, models } = super::formula(spec, Some(&mut trace))?;
        Ok(Self { graph, models, inputs: Inputs::of(spec), trace })
    }

    /// Calls a definition with as many of the arguments as it takes.
    pub(crate) fn call(&mut self, function: &str, arguments: &[Value]) -> Parsed<Value> {
        let count = definition(function).map_or(0, |definition| definition.parameters.len());
        let given: Vec<Given> = arguments.iter().take(count).map(|own| Given::new(own.clone(), &(0..0))).collect();
        let lowering = Lowering::new(&mut self.graph, &PRELUDE, &self.inputs);
        Lowering { trace: Some(&mut self.trace), ..lowering }.apply(function, &given, &(0..0))
    }

    /// The outermost first.
    pub(crate) fn calls(&self, node: NodeId) -> impl Iterator<Item = &Traced> {
        self.trace.calls.get(&node).into_iter().flatten().rev()
    }

    /// The call that the node is one of several results of.
    pub(crate) fn cut(&self, node: NodeId) -> Option<&Traced> {
        self.trace.cut(node)
    }

    pub(crate) fn name(&self, node: NodeId) -> Option<(Claim, &str)> {
        self.trace.names.get(&node).map(|(claim, name)| (*claim, name.as_str()))
    }

    pub(crate) fn claim(&mut self, node: NodeId, claim: Claim, name: String) {
        self.trace.claim(node, claim, name);
    }
}

impl Trace {
    fn cut(&self, node: NodeId) -> Option<&Traced> {
        self.calls.get(&node)?.iter().find(|call| !call.pieces.is_empty())
    }

    fn claim(&mut self, node: NodeId, claim: Claim, name: String) {
        if self.names.get(&node).is_none_or(|&(held, _)| held < claim) {
            self.names.insert(node, (claim, name));
        }
    }
}

/// Whether all that a value is made of was there before a node.
fn precedes(graph: &Graph, value: &Value, node: NodeId) -> bool {
    match value {
        Value::Node(own) | Value::Sizes { of: own, .. } => *own < node || graph[*own].op.is_literal(),
        Value::List(items) | Value::Tensors(items) => items.iter().all(|item| precedes(graph, item, node)),
        Value::Text(_) | Value::DType(_) | Value::None => true,
    }
}

impl Lowering<'_> {
    pub(super) fn note_call(&mut self, definition: &Definition, given: &[Given], result: &Value) {
        let Some(trace) = &mut self.trace else { return };
        let function = definition.name.as_str();
        let is_telling = match definition.result.kind {
            ExprKind::Ellipsis => TELLING_PRIMITIVES.contains(&function),
            _ => !function.starts_with('_') || function == "_select" || rule_for(function).is_some(),
        };
        let node = |item: &Value| if let Value::Node(node) = *item { Some(node) } else { None };
        let (results, pieces) = match result {
            Value::List(items) if CUTTING.contains(&function) && items.len() > 1 => {
                let pieces = Vec::from_iter(items.iter().filter_map(node));
                (pieces.clone(), pieces)
            }
            _ => (Vec::from_iter(node(result)), Vec::new()),
        };
        let is_new = |(at, &piece): (usize, &NodeId)| trace.cut(piece).is_none() && !pieces[..at].contains(&piece);
        let follows = |&result: &NodeId| given.iter().all(|given| precedes(self.graph, &given.value, result));
        if is_telling && results.iter().all(follows) && pieces.iter().enumerate().all(is_new) {
            let arguments = Vec::from_iter(given.iter().map(|given| given.value.clone()));
            let call = Traced { pieces, ..Traced::new(function, arguments) };
            results.into_iter().for_each(|result| trace.calls.entry(result).or_default().push(call.clone()));
        }
    }

    pub(super) fn note_names(&mut self, targets: &Targets, scope: &Scope) {
        let claim = if self.depth == 0 && self.callers.is_empty() { Claim::User } else { Claim::Library };
        targets.names.iter().for_each(|(name, _)| self.note_name(name, &scope[name], claim));
    }

    pub(super) fn note_given(&mut self, scope: &Scope) {
        scope.iter().for_each(|(name, value)| self.note_name(name, value, Claim::Given));
    }

    fn note_name(&mut self, name: &str, value: &Value, claim: Claim) {
        match (&mut self.trace, value) {
            (Some(trace), &Value::Node(node)) if !self.graph[node].op.is_literal() => {
                trace.claim(node, claim, name.to_owned());
            }
            (Some(_), Value::Tensors(members)) => {
                for (at, member) in members.iter().enumerate() {
                    self.note_name(&format!("{name}_{at}"), member, claim);
                }
            }
            _ => {}
        }
    }
}
