//! Which node reads which, and an order in which they can run.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use cannbot_base::{Error, Result};

use crate::proto::{Graph, Node};

impl Node {
    /// Its inputs, and what its own graphs read from outside.
    pub fn reads(&self) -> Vec<&str> {
        let graphs = self.attribute.iter().flat_map(|own| own.g.as_deref().into_iter().chain(&own.graphs));
        let inputs = self.input.iter().map(String::as_str).filter(|name| !name.is_empty());
        inputs.chain(graphs.flat_map(Graph::free_names)).collect()
    }

    pub fn writes(&self) -> impl Iterator<Item = &str> {
        self.output.iter().map(String::as_str).filter(|name| !name.is_empty())
    }
}

impl Graph {
    fn given(&self) -> impl Iterator<Item = &str> {
        self.input.iter().map(|input| &*input.name).chain(self.initializer.iter().map(|tensor| &*tensor.name))
    }

    fn free_names(&self) -> Vec<&str> {
        let own: HashSet<&str> = self.given().chain(self.node.iter().flat_map(Node::writes)).collect();
        let read = self.node.iter().flat_map(Node::reads).chain(self.output.iter().map(|output| &*output.name));
        read.filter(|name| !own.contains(name)).collect()
    }

    /// The names that an output depends on, if the nodes are in order.
    pub fn needed_names(&self) -> HashSet<&str> {
        let mut needed: HashSet<&str> = self.output.iter().map(|output| &*output.name).collect();
        for node in self.node.iter().rev() {
            if node.writes().any(|name| needed.contains(name)) {
                needed.extend(node.reads());
            }
        }
        needed
    }
}

/// Nodes that are in order stay as they are.
pub(crate) fn sort(graph: &mut Graph) -> Result<()> {
    let order = order_of(graph)?;
    graph.node = order.into_iter().map(|index| std::mem::take(&mut graph.node[index])).collect();
    Ok(())
}

fn order_of(graph: &Graph) -> Result<Vec<usize>> {
    let mut writers: HashMap<&str, Option<usize>> = graph.given().map(|name| (name, None)).collect();
    for (index, node) in graph.node.iter().enumerate() {
        if let Some(name) = node.writes().find(|name| writers.insert(name, Some(index)).is_some()) {
            return Err(Error::input(format!("the tensor `{}` is written twice", name.escape_debug())));
        }
    }
    let writer = |name: &str| {
        let missing = || Error::input(format!("the tensor `{}` is read, and nothing writes it", name.escape_debug()));
        writers.get(name).copied().ok_or_else(missing)
    };
    graph.output.iter().try_for_each(|output| writer(&output.name).map(drop))?;

    let (mut readers, mut waiting) = (vec![Vec::new(); graph.node.len()], vec![0usize; graph.node.len()]);
    for (index, node) in graph.node.iter().enumerate() {
        for name in node.reads() {
            if let Some(source) = writer(name)? {
                readers[source].push(index);
                waiting[index] += 1;
            }
        }
    }
    let mut ready: BinaryHeap<_> = (0..waiting.len()).filter(|&index| waiting[index] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &reader in &readers[index] {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(Reverse(reader)));
        }
    }
    // Going back from any node that still waits leads into a cycle.
    let mut seen = HashSet::new();
    let back = |&index: &usize| {
        graph.node[index].reads().into_iter().filter_map(|name| writers[name]).find(|&source| waiting[source] > 0)
    };
    match std::iter::successors(waiting.iter().position(|&count| count > 0), back).find(|&index| !seen.insert(index)) {
        Some(index) => Err(Error::input(format!(
            "the graph has a cycle, through the node `{}`",
            graph.node[index].label().escape_debug()
        ))),
        None => Ok(order),
    }
}
