//! A formula in a request: its statements, and the inputs and outputs that follow from them.

mod expression;
mod find;

use std::ops::Range;

use cannbot_base::DType;
use indexmap::{IndexMap, IndexSet};

use self::expression::Expression;
use super::token::Token;
use super::vocabulary::Vocabulary;
use crate::ir::{Graph, NodeId, Op};
use crate::syntax::{Mistake, Parsed, Span};
use crate::{Element, SpecFile, check_name, lower};

struct Target {
    name: String,
    span: Span,
    /// Those of `f(x, b) = ...`.
    parameters: Option<Vec<String>>,
    /// The `+` of `+=`.
    update: String,
}

struct Statement {
    target: Option<Target>,
    value: Expression,
    span: Span,
}

pub(super) struct Formula {
    /// Each statement with the name that it assigns, definitions before their uses.
    statements: Vec<(String, Statement)>,
    /// The tokens of each statement.
    pub(super) tokens: Vec<Range<usize>>,
    /// The operator's name, from `my_gate(x) = ...`.
    pub(super) name: Option<(String, Span)>,
    /// The names that no statement has given a value, in order of appearance.
    pub(super) free: IndexSet<String>,
    pub(super) span: Span,
    /// Whether it is an expression without `y =`.
    pub(super) is_bare: bool,
}

/// Whether a name in a formula is the user's own, and not one of the language.
fn is_free(name: &str) -> bool {
    let is_dtype = name.len() > 3 && (DType::parse(name).is_some() || DType::spells_float64(name));
    name == "e"
        || !(matches!(name, "True" | "False" | "None" | "T")
            || lower::constant(name).is_some()
            || lower::is_element_wise(name)
            || is_dtype)
}

impl Formula {
    pub(super) fn find(tokens: &[Token], vocabulary: &Vocabulary<'_>) -> Parsed<Option<Self>> {
        let (ranges, mut statements): (Vec<_>, Vec<_>) = find::statements(tokens, vocabulary)?.into_iter().unzip();
        let Some(span) = statements.first().map(|first| first.span.clone()) else { return Ok(None) };
        let is_bare = statements[0].target.is_none();
        let e_is_named = statements
            .iter()
            .flat_map(|statement| &statement.target)
            .any(|target| target.name == "e" || target.parameters.iter().flatten().any(|parameter| parameter == "e"));
        statements.iter_mut().try_for_each(|statement| statement.value.make_canonical(!e_is_named))?;
        if let Some(extra) = statements.iter().skip(1).find(|statement| is_bare || statement.target.is_none()) {
            return Err(Mistake::new(&extra.span, "this is a second formula, and it is not clear how the two combine")
                .with_help("give each a name: g = sigmoid(x); y = x * g. A choice is where(condition, a, b)"));
        }

        let header = statements[0].target.as_ref().filter(|target| target.parameters.is_some());
        let name =
            header.filter(|target| target.name.len() > 1).map(|target| (target.name.clone(), target.span.clone()));
        let mut free: IndexSet<String> =
            header.iter().flat_map(|target| &target.parameters).flatten().cloned().collect();
        let has_header = header.is_some();
        let mut taken = free.clone();
        for statement in &statements {
            taken.extend(statement.reads().map(str::to_owned));
            taken.extend(statement.target.iter().filter(|target| target.parameters.is_none()).map(|t| t.name.clone()));
        }
        let mut named = Vec::new();
        for (index, statement) in statements.into_iter().enumerate() {
            let name = match &statement.target {
                Some(target) if target.parameters.is_none() => target.name.clone(),
                Some(target) if index > 0 || !has_header => {
                    return Err(Mistake::new(&target.span, "a formula cannot define functions of its own")
                        .with_help("give the value a name: g = sigmoid(x); y = x * g"));
                }
                _ => unused_name(|name| taken.contains(name)),
            };
            named.push((name, statement));
        }

        let typed_order: Vec<String> = named.iter().flat_map(|(_, own)| own.reads().map(str::to_owned)).collect();
        let statements = definitions_first(named);
        let is_unassigned = |name: &String| {
            let first_read = statements.iter().position(|(_, statement)| statement.reads().any(|read| read == name));
            statements.iter().position(|(own, _)| own == name).is_none_or(|assigned| Some(assigned) >= first_read)
        };
        free.extend(typed_order.into_iter().filter(is_unassigned));
        Ok(Some(Self { statements, tokens: ranges, name, free, span, is_bare }))
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.free.contains(name) || self.statements.iter().any(|(own, _)| own == name)
    }

    pub(super) fn has_products(&self) -> bool {
        self.lowered(IndexMap::new()).is_ok_and(|(_, graph)| has_products(&graph))
    }

    /// The spec's tensors and `compute`, given which of the free names are attributes.
    pub(super) fn to_file(&self, attrs: IndexMap<String, f64>) -> Parsed<SpecFile> {
        let (mut file, graph) = self.lowered(attrs)?;
        type_integers(&mut file, &graph);
        for input in file.inputs.values_mut().filter(|input| has_products(&graph) && input.type_text != "U") {
            input.type_text = "T".to_owned();
        }
        Ok(file)
    }

    fn lowered(&self, attrs: IndexMap<String, f64>) -> Parsed<(SpecFile, Graph)> {
        let inputs = self.free.iter().filter(|name| !attrs.contains_key(*name));
        let inputs: IndexMap<_, _> = inputs.map(|name| (name.clone(), "T[...]".into())).collect();
        let mut file = SpecFile { inputs, attrs, ..SpecFile::default() };
        let mut graph = Graph::default();
        for (index, (name, statement)) in self.statements.iter().enumerate() {
            graph = statement.lower_after(name, &file)?;
            file.compute += &format!("{}{}\n", statement.head(name), statement.value.text());

            let is_read = |(_, later): &(String, Statement)| later.reads().any(|read| read == name);
            match self.statements[index + 1..].iter().find(|later| is_read(later) || later.0 == *name) {
                Some(later) if is_read(later) => {}
                Some((_, later)) => {
                    return Err(Mistake::new(&later.span, format!("`{name}` is given two different values"))
                        .with_help("a choice between values is where(condition, a, b)"));
                }
                None if statement.reads().next().is_none() => {
                    return Err(Mistake::new(&statement.span, format!("`{name}` depends on no input")));
                }
                None if self.free.contains(name) => {
                    let output = unused_name(|name| self.has_name(name) || file.outputs.contains_key(name));
                    file.compute += &format!("{output} = {name}\n");
                    file.outputs.insert(output, "T".into());
                }
                None => drop(file.outputs.insert(name.clone(), "T".into())),
            }
        }
        if file.inputs.is_empty() {
            return Err(Mistake::new(&self.span, "the formula has no input: every name in it is given a value"));
        }
        Ok((file, graph))
    }
}

fn has_products(graph: &Graph) -> bool {
    graph.nodes().any(|(_, node)| node.op.factors().is_some())
}

/// Gives `U` to each input that is used as indices, and an integer dtype to each output that is a position or a cast.
fn type_integers(file: &mut SpecFile, graph: &Graph) {
    let mut indices: Vec<NodeId> = Vec::new();
    for (id, node) in graph.nodes().rev() {
        match node.op {
            Op::Gather { index, .. } | Op::Scatter { index, .. } => indices.push(index),
            Op::View(..) | Op::Binary(..) if indices.contains(&id) => indices.extend(node.op.sources()),
            Op::Input(input) if indices.contains(&id) && input < file.inputs.len() => {
                file.inputs[input].type_text = "U".to_owned();
                file.dtypes.u = [DType::Int64, DType::Int32].map(|dtype| dtype.to_string()).to_vec();
            }
            _ => {}
        }
    }
    let has_indices = !file.dtypes.u.is_empty();
    for input in file.inputs.values_mut().filter(|input| has_indices && input.type_text != "U") {
        input.type_text = "T".to_owned();
    }
    let kinds = graph.kinds(&vec![Element::Generic; file.inputs.len() + file.attrs.len()], DType::Float32.into());
    let has_positions = graph.nodes().any(|(_, node)| matches!(node.op, Op::Arange(_)));
    for assignment in &graph.assignments {
        let dtype = match graph[assignment.value].op {
            Op::Cast(Element::Fixed(dtype), _) if !dtype.is_float() => dtype,
            _ if has_positions && kinds[assignment.value.index()].is_integer() => DType::Int64,
            _ => continue,
        };
        file.outputs.get_mut(&assignment.name).into_iter().for_each(|output| *output = dtype.name().into());
    }
}

impl Statement {
    fn reads(&self) -> impl Iterator<Item = &str> {
        let updated = self.target.iter().filter(|target| !target.update.is_empty()).map(|target| target.name.as_str());
        updated.chain(self.value.names().map(|(name, _)| name).filter(|name| is_free(name)))
    }

    fn head(&self, name: &str) -> String {
        format!("{name} {}= ", self.target.as_ref().map_or("", |target| &target.update))
    }

    /// The graph of a file's statements and then this one, whose mistakes can still be shown in the request.
    fn lower_after(&self, name: &str, file: &SpecFile) -> Parsed<Graph> {
        let names = self.value.names().filter(|(name, _)| is_free(name));
        for (name, span) in names.chain(self.target.as_ref().map(|target| (name, &target.span))) {
            check_name(name).map_err(|error| Mistake { error, span: span.clone() })?;
        }
        let head = format!("{}{}", file.compute, self.head(name));
        let known: Vec<String> = file.inputs.keys().chain(file.attrs.keys()).cloned().collect();
        lower::check(&format!("{head}{}", self.value.text()), &known).map_err(|Mistake { error, span }| {
            let span = span.start.saturating_sub(head.len())..span.end.saturating_sub(head.len());
            self.value.locate(Mistake { error, span })
        })
    }
}

fn unused_name(is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = ["y", "z", "out"].map(str::to_owned).into_iter().chain((1..).map(|count| format!("out{count}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Moves the `g = ...` of `y = x * g, where g = ...` to the front. A name that is assigned twice keeps the order.
fn definitions_first(mut waiting: Vec<(String, Statement)>) -> Vec<(String, Statement)> {
    let assigned: IndexSet<&String> = waiting.iter().map(|(name, _)| name).collect();
    let reads_itself = |(name, statement): &(String, Statement)| statement.reads().any(|read| read == name);
    if assigned.len() < waiting.len() || waiting.iter().any(reads_itself) {
        return waiting;
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let pending: IndexSet<&str> = waiting.iter().map(|(name, _)| name.as_str()).collect();
        let ready = waiting.iter().position(|(_, statement)| statement.reads().all(|read| !pending.contains(read)));
        ordered.push(waiting.remove(ready.unwrap_or(0)));
    }
    ordered
}
