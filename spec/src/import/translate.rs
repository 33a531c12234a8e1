//! From one exported graph to formulas.

use cannbot_base::{Error, Result, text};
use indexmap::{IndexMap, IndexSet};

use super::graph::{Argument, Facts, Graph, Node};
use super::terms::{self, Terms};

const MAX_NODES: usize = 2000;

/// A node's text, or why it has none. The reason may be empty.
pub(super) type Translated = std::result::Result<String, String>;

/// How many axes the formulas name, from the start and from the end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Reach {
    pub(super) leading: usize,
    pub(super) trailing: usize,
}

impl Reach {
    pub(super) fn note(&mut self, axis: i64) {
        match usize::try_from(axis) {
            Ok(axis) => self.leading = self.leading.max(axis + 1),
            Err(_) => self.trailing = self.trailing.max(axis.unsigned_abs() as usize),
        }
    }
}

pub(super) struct Translator<'a> {
    pub(super) graph: &'a Graph,
    pub(super) terms: Terms,
    /// What stands for each node so far.
    pub(super) texts: Vec<String>,
    pub(super) reach: Reach,
    pub(super) conditions: IndexSet<String>,
    /// Labels that are equal in the example, where the formula relies on it and PyTorch does not.
    pub(super) ties: Vec<(String, String)>,
    /// For some labels, the letter that is usual for an axis in that role.
    pub(super) letters: IndexMap<String, char>,
}

/// The error names every operator that has no translation, in any of the graphs.
pub(super) fn all<'a>(graphs: impl Iterator<Item = &'a Graph>) -> Result<Vec<Translator<'a>>> {
    let (mut translators, mut unsupported) = (Vec::new(), IndexMap::new());
    for graph in graphs {
        if graph.nodes.len() > MAX_NODES {
            return Err(Error::input(format!("its graph has {} nodes; the limit is {MAX_NODES}", graph.nodes.len())));
        }
        translators.push(Translator::new(graph, &mut unsupported));
    }
    if unsupported.is_empty() {
        return Ok(translators);
    }
    let named = |(op, reason): (&String, &String)| match reason.is_empty() {
        true => format!("`{op}`"),
        false => format!("`{op}` ({reason})"),
    };
    Err(Error::input(format!("cannot import {}", text::join(unsupported.iter().map(named), ", ")))
        .with_help("write it with other operators, or have a model write the kernel: `cannbot run --reference`"))
}

impl<'a> Translator<'a> {
    /// Adds the operators that have no translation to `unsupported`, with the reasons.
    fn new(graph: &'a Graph, unsupported: &mut IndexMap<String, String>) -> Self {
        let (terms, texts, reach, ties, letters) = Default::default();
        let mut this =
            Self { graph, terms, texts, reach, ties, letters, conditions: graph.conditions.iter().cloned().collect() };
        for node in &graph.nodes {
            let (subject, item) = match this.producer(node.arg("self")) {
                Some(list) if node.op == "getitem" => (list, node.arg("other").integer()),
                _ => (node, None),
            };
            let plain = item.and_then(|item| subject.one_of_each(item));
            let plain = plain.map(|plain| Node { tensor: node.tensor.clone(), ..plain });
            let (subject, item) = plain.as_ref().map_or((subject, item), |plain| (plain, None));
            let translated = match node.is_list {
                true => Ok(String::new()),
                false => {
                    this.apply_rule(subject, item).or_else(|| this.look_up(subject, item)).unwrap_or(Err(String::new()))
                }
            };
            let text = translated.unwrap_or_else(|reason| {
                let is_aten = !subject.op.contains([':', '.']) && subject.op != "constant";
                unsupported.insert(format!("{}{}", if is_aten { "aten." } else { "" }, subject.op), reason);
                this.terms.given("?", false)
            });
            node.variable.iter().for_each(|variable| this.terms.call(&text, variable));
            this.texts.push(text);
        }
        this
    }

    pub(super) fn producer(&self, argument: &Argument) -> Option<&'a Node> {
        if let Argument::Node { node } = argument { self.graph.nodes.get(*node) } else { None }
    }

    pub(super) fn facts(&self, argument: &Argument) -> Option<&'a Facts> {
        self.producer(argument)?.tensor.as_ref()
    }

    pub(super) fn kind(&self, argument: &Argument) -> Option<&'static str> {
        self.facts(argument).map(Facts::kind)
    }

    /// An argument that must be a tensor.
    pub(super) fn tensor(&self, node: &Node, name: &str) -> std::result::Result<&'a Facts, String> {
        self.facts(node.arg(name)).ok_or_else(|| format!("its `{name}` is not a tensor"))
    }

    /// The last axis is spelled -1, so that one formula serves every rank.
    pub(super) fn axis(&mut self, of: &Facts, axis: i64) -> i64 {
        let position = of.position(axis);
        let axis = if position + 1 == of.rank() && of.rank() > 1 { -1 } else { axis };
        self.reach.note(axis);
        axis
    }

    /// The size of a tensor's axis, by way of an input that has it if one does.
    pub(super) fn size(&mut self, tensor: &Argument, axis: i64) -> Translated {
        let own = self.facts(tensor).ok_or("it takes the size of what is not a tensor")?;
        let label = own.labels.get(own.position(axis)).ok_or("it takes a size of a tensor without axes")?;
        let inputs = self.graph.nodes.iter().zip(&self.texts).filter(|(node, _)| node.op == "input");
        let mut holders = inputs.filter_map(|(node, text)| {
            let facts = node.tensor.as_ref()?;
            Some((terms::index(text)?, facts, facts.labels.iter().position(|other| other == label)? as i64))
        });
        let text = self.spell(tensor);
        let itself = terms::index(&text).filter(|_| self.terms.is_given(&text)).map(|term| (term, own, axis));
        Ok(match itself.or_else(|| holders.next().filter(|_| label.parse::<u64>().is_err())) {
            Some((term, facts, axis)) => format!("{{@{term}:{}}}", self.axis(facts, axis)),
            None => {
                let axis = self.axis(own, axis);
                self.terms.add(format!("{text}.shape[{axis}]"))
            }
        })
    }

    /// `x[:, inner]`, or `x[..., inner]`.
    pub(super) fn subscript(&mut self, text: &str, of: &Facts, axis: i64, inner: &str) -> String {
        let place = match self.axis(of, axis) {
            _ if inner == ":" => return text.to_owned(),
            axis @ ..0 => format!("..., {inner}{}", ", :".repeat(axis.unsigned_abs() as usize - 1)),
            axis => format!("{}{inner}", ":, ".repeat(axis as usize)),
        };
        self.terms.add(format!("{text}[{place}]"))
    }
}
