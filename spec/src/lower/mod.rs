//! From syntax to IR: resolves names, checks kinds and inlines the functions that are defined in the language.

mod call;
mod einsum;
mod expression;
mod facts;
mod index;
mod library;
mod like;
mod operator;
mod primitive;
mod stable;
mod trace;
mod value;

use indexmap::IndexMap;

use self::facts::Inputs;
use self::library::PRELUDE;
pub use self::library::{Library, constant, function_names, is_element_wise, is_function};
use self::trace::Trace;
pub(crate) use self::trace::{Claim, Traced, Tracer, definition, rule_for};
use self::value::Given;
pub(crate) use self::value::Value;
use crate::ir::{Assignment, Axis, Graph, NodeId, Op};
use crate::syntax::{self, Expr, Mistake, Parsed, Span, Statement, Targets};
use crate::{Catalog, Spec};

/// The most nodes that a formula may have once its functions are inlined.
pub const MAX_NODES: usize = 2000;
/// The most expressions that lowering may evaluate, counting each turn of a comprehension and each inlined call.
const MAX_STEPS: usize = 200_000;

type Scope = IndexMap<String, Value>;

/// Which of a spec's names an expression may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Names {
    /// Params and dimensions.
    Sizes,
    All,
}

pub(crate) struct Formula {
    /// Its outputs stop before the first that is never assigned.
    pub(crate) graph: Graph,
    /// For each input with `like`, the node whose shape it has.
    pub(crate) models: Vec<NodeId>,
}

/// Lowers a spec's `compute`.
pub(crate) fn formula(spec: &Spec, trace: Option<&mut Trace>) -> Parsed<Formula> {
    let mut graph = Graph::default();
    let inputs = Inputs::of(spec);
    let mut lowering = Lowering { trace, ..Lowering::new(&mut graph, &PRELUDE, &inputs) };
    let mut scope = lowering.scope(spec, Names::All)?;
    lowering.withhold_modelled(spec, &mut scope)?;
    lowering.note_given(&scope);
    let statements = lowering.compute(&spec.file.compute, &mut scope)?;
    for output in &spec.outputs {
        let assignment = statements.iter().enumerate().rev().find_map(|(index, statement)| {
            let target = statement.targets.names.iter().find(|(name, _)| *name == output.name || *name == output.entry);
            Some((index, &target?.0, &statement.value.span))
        });
        let Some((index, name, span)) = assignment else { break };
        lowering.graph.origin.statement = index;
        let mut given = Given::new(scope[name].clone(), span);
        if *name != output.name {
            let members: Vec<_> = spec.outputs.iter().filter(|other| other.entry == output.entry).collect();
            let position = members.iter().take_while(|member| member.name != output.name).count();
            given = lowering.unpacked(&given, members.len())?.swap_remove(position);
        } else if matches!(given.value, Value::List(_) | Value::Tensors(_)) {
            let help = "unpack it, as in `a, b = ...`, or join it with stack or concatenate";
            return Err(given.expected("one tensor").with_help(help));
        }
        let node = lowering.number(&given)?;
        lowering.graph.outputs.push(node);
    }
    let models = lowering.modelled.iter().filter_map(|input| input.model).collect();
    Ok(Formula { graph, models })
}

/// Lowers statements whose free names are integer tensors, which can stand wherever floats can, and as indices.
/// The graph has no outputs.
pub(crate) fn check(text: &str, tensors: &[String]) -> Parsed<Graph> {
    let mut graph = Graph::default();
    let input = |(index, name): (usize, &String)| (name.clone(), Value::Node(graph.push(Op::Input(index))));
    let mut scope = tensors.iter().enumerate().map(input).collect();
    Lowering::new(&mut graph, &PRELUDE, &Inputs::integers(tensors.len())).compute(text, &mut scope)?;
    Ok(graph)
}

/// Adds a dimension or a bound to a graph, as a uniform node.
pub(crate) fn scalar(graph: &mut Graph, expr: &Expr, spec: &Spec, names: Names) -> Parsed<NodeId> {
    let inputs = Inputs::of(spec);
    let mut lowering = Lowering::new(graph, &PRELUDE, &inputs);
    let scope = lowering.scope(spec, names)?;
    let given = lowering.given(expr, &scope)?;
    let node = lowering.number(&given)?;
    if graph[node].uniform { Ok(node) } else { Err(Mistake::new(&expr.span, "expected a number, found a tensor")) }
}

/// The value of a dimension or a bound; NaN if it differs from call to call.
pub(crate) fn literal(expr: &Expr, spec: &Spec, names: Names) -> Parsed<f64> {
    let mut graph = Graph::default();
    scalar(&mut graph, expr, spec, names).map(|node| graph.literal(node).unwrap_or(f64::NAN))
}

fn on_one_line(statement: &str) -> String {
    let code = statement.lines().map(|line| line.split('#').next().unwrap_or(line).trim_end_matches('\\'));
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

struct Lowering<'a> {
    graph: &'a mut Graph,
    library: &'a Library,
    inputs: &'a Inputs<'a>,
    /// The operators that can be called, if not the built-in ones.
    catalog: Option<&'a Catalog>,
    /// The catalogue operators that are being inlined, outermost first.
    callers: Vec<String>,
    /// How many of a library's definitions are being inlined.
    depth: usize,
    steps: usize,
    modelled: Vec<like::Modelled>,
    trace: Option<&'a mut Trace>,
}

impl<'a> Lowering<'a> {
    fn new(graph: &'a mut Graph, library: &'a Library, inputs: &'a Inputs<'a>) -> Self {
        let (callers, modelled) = Default::default();
        Self { graph, library, inputs, catalog: None, callers, depth: 0, steps: 0, modelled, trace: None }
    }

    /// Another library says how to compute the stable forms in floating point, so it is taken as written.
    fn is_literal_minded(&self) -> bool {
        !std::ptr::eq(self.library, &*PRELUDE)
    }

    fn push(&mut self, op: Op) -> NodeId {
        if self.is_literal_minded() { self.graph.push(op) } else { stable::push(self.graph, op) }
    }

    fn scope(&mut self, spec: &Spec, names: Names) -> Parsed<Scope> {
        let mut scope = Scope::new();
        if names == Names::All {
            let nodes: Vec<NodeId> = (0..spec.inputs.len()).map(|index| self.graph.push(Op::Input(index))).collect();
            for (input, &node) in spec.inputs.iter().zip(&nodes) {
                let value =
                    Value::Node(if self.inputs.is_bool(input.element) { self.as_condition(node) } else { node });
                if input.entry != input.name
                    && let Value::Tensors(members) =
                        scope.entry(input.entry.clone()).or_insert(Value::Tensors(Vec::new()))
                {
                    members.push(value.clone());
                }
                scope.insert(input.name.clone(), value);
            }
            for (index, name) in spec.attrs().keys().enumerate() {
                scope.insert(name.clone(), Value::Node(self.graph.push(Op::Attr(index))));
            }
            if let Some((index, before, after)) = spec.rest_input() {
                scope.insert("...".to_owned(), Value::between(nodes[index], before, after));
            }
        }
        for (index, name) in spec.dims.iter().enumerate() {
            scope.insert(name.clone(), Value::Node(self.graph.push(Op::Dim(index))));
        }
        for (name, param) in &spec.file.params {
            scope.insert(name.clone(), self.param(param));
        }
        for solved in spec.solved.iter().filter(|_| names == Names::All) {
            let input = self.graph.push(Op::Input(solved.input));
            self.solve(&spec.dims[solved.dim], &solved.expr, input, solved.axis as Axis, &mut scope)?;
        }
        Ok(scope)
    }

    /// Gives a name the value with which an expression, a straight line in that name, is a tensor's size.
    fn solve(&mut self, name: &str, expr: &Expr, tensor: NodeId, axis: Axis, scope: &mut Scope) -> Parsed<()> {
        let mut at = |value| {
            scope.insert(name.to_owned(), self.integer(value));
            self.given(expr, scope)
        };
        let arguments = [at(0)?, at(1)?, Given::new(self.size_of(tensor, axis), &expr.span)];
        scope.insert(name.to_owned(), self.apply("_solve", &arguments, &expr.span)?);
        Ok(())
    }

    /// Runs the user's statements, and records each in the graph.
    fn compute(&mut self, text: &str, scope: &mut Scope) -> Parsed<Vec<Statement>> {
        let statements = syntax::parse_statements(text)?;
        for (index, statement) in statements.iter().enumerate() {
            for (name, span) in &statement.targets.names {
                crate::check_name(name).map_err(|error| Mistake { error, span: span.clone() })?;
            }
            self.graph.origin.statement = index;
            self.release_modelled(&statements[index..], scope)?;
            self.run(std::slice::from_ref(statement), scope)?;
            let (name, span) = &statement.targets.names[0];
            // A list or a word has no node of its own, but its statement must keep its place in the count.
            let value = if let Value::Node(node) = scope[name] { node } else { self.graph.push(Op::Truth(true)) };
            let text = on_one_line(&text[span.start..statement.value.span.end]);
            self.graph.assignments.push(Assignment { name: name.clone(), text, value });
        }
        self.release_modelled(&[], scope)?;
        Ok(statements)
    }

    fn run(&mut self, statements: &[Statement], scope: &mut Scope) -> Parsed<()> {
        for Statement { targets, value } in statements {
            let pair = match targets.names.len() {
                2 => self.values_and_indices(value, scope)?,
                _ => None,
            };
            let given = match pair {
                Some(pair) => Given::new(Value::List(pair.into()), &value.span),
                None => self.given(value, scope)?,
            };
            self.assign(targets, given, scope)?;
            self.note_names(targets, scope);
        }
        Ok(())
    }

    fn assign(&mut self, targets: &Targets, given: Given, scope: &mut Scope) -> Parsed<()> {
        let values = if targets.unpack { self.unpacked(&given, targets.names.len())? } else { vec![given] };
        scope.extend(targets.names.iter().zip(values).map(|((name, _), given)| (name.clone(), given.value)));
        Ok(())
    }

    /// Counts one step, and checks the limits.
    fn step(&mut self, span: &Span) -> Parsed<()> {
        self.steps += 1;
        // Rules also give gradients that nothing reads.
        let limit = if self.trace.is_some() { 4 * MAX_NODES } else { MAX_NODES };
        if self.graph.len() > limit && !self.is_literal_minded() {
            Err(Mistake::new(span, format!("the formula has more operations than the limit of {MAX_NODES}")))
        } else if self.steps > MAX_STEPS {
            Err(Mistake::new(span, format!("the formula takes more steps to expand than the limit of {MAX_STEPS}")))
        } else {
            Ok(())
        }
    }
}
