//! Which nodes share a launch. How a group is cut into stages is the compiler's business.
//!
//! Groups grow backwards: a node joins the group that holds all its readers. So only the last node's results leave a
//! group, and no two groups can wait for each other.

use std::collections::{BTreeSet, HashSet};

use cannbot_spec::MAX_TENSORS;

use crate::ir::{Graph, Kind, Node, ValueId};
use crate::switches::{Pattern, Switches};

const MAX_NODES: usize = 48;
const MAX_REDUCTIONS: usize = 4;

#[derive(Debug, Clone, Default)]
pub(crate) struct Fused {
    /// In order.
    pub(crate) nodes: Vec<usize>,
    pub(crate) patterns: BTreeSet<Pattern>,
}

/// What becomes of a node's result inside a group. Where it has several uses, the last of these counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// Only vector work lies between it and the group's result.
    Result,
    /// It is on the way to attention's softmax.
    Scores,
    Factor,
    /// Its elements are moved, or slid over.
    Moved,
}

#[derive(Default)]
struct Growing {
    fused: Fused,
    inputs: HashSet<ValueId>,
    products: usize,
    reductions: usize,
    has_convolution: bool,
    has_arithmetic: bool,
    has_moves: bool,
    /// Whether its product takes transposed factors as they lie.
    takes_views: bool,
}

struct Fuser<'a> {
    graph: &'a Graph,
    switches: &'a Switches,
    readers: Vec<Vec<usize>>,
    is_output: Vec<bool>,
    /// By node.
    placed: Vec<Option<(usize, Use)>>,
    groups: Vec<Growing>,
}

/// Every node but the views, in an order in which the groups can run.
pub(crate) fn fuse(graph: &Graph, switches: &Switches) -> Vec<Fused> {
    let (readers, is_output, placed) = (graph.readers(), graph.output_mask(), vec![None; graph.nodes.len()]);
    let mut fuser = Fuser { graph, switches, readers, is_output, placed, groups: Vec::new() };
    for (index, node) in graph.nodes.iter().enumerate().rev().filter(|(_, node)| node.kind != Kind::View) {
        let (group, used) = fuser.join(node).unwrap_or_else(|| {
            fuser.groups.push(Growing::default());
            (fuser.groups.len() - 1, Use::Result)
        });
        fuser.groups[group].add(index, node, used);
        let takes_others = node.is_work() && (switches.allow(Pattern::ResidualAdd) || !is_residual(graph, node));
        fuser.placed[index] = takes_others.then_some((group, used));
    }
    let finish = |Growing { mut fused, .. }| {
        fused.nodes.reverse();
        if fused.nodes.len() > 1 && fused.nodes.iter().any(|&node| is_residual(graph, &graph.nodes[node])) {
            fused.patterns.insert(Pattern::ResidualAdd);
        }
        fused
    };
    fuser.groups.into_iter().rev().map(finish).collect()
}

/// A sum of two whole tensors, neither of which is constant.
pub(crate) fn is_residual(graph: &Graph, node: &Node) -> bool {
    let is_whole =
        |input: ValueId| graph[input].constant.is_none() && graph[input].shape() == graph[node.outputs[0]].shape();
    node.is_work() && matches!(&*node.op_type, "Add" | "Sum") && node.operands.len() == 2 && node.inputs().all(is_whole)
}

fn is_pooling(node: &Node) -> bool {
    node.op_type.ends_with("Pool")
}

impl Fuser<'_> {
    /// The group that takes the node, with the pattern noted.
    fn join(&mut self, node: &Node) -> Option<(usize, Use)> {
        let (index, used) = self.only_group(node)?;
        let group = &self.groups[index];
        let (pattern, used) = group.pattern_for(node, used)?;
        let new_inputs = node.inputs().filter(|input| !group.inputs.contains(input)).count();
        let fits = group.fused.nodes.len() < MAX_NODES && group.inputs.len() + new_inputs <= MAX_TENSORS;
        let is_allowed = self.switches.allow(pattern)
            && (self.switches.allow(Pattern::ResidualAdd) || !is_residual(self.graph, node));
        (fits && is_allowed).then(|| {
            self.groups[index].fused.patterns.insert(pattern);
            (index, used)
        })
    }

    /// The one that has all its readers.
    fn only_group(&self, node: &Node) -> Option<(usize, Use)> {
        let mut found: Option<(usize, Use)> = None;
        for &output in &node.outputs {
            if self.is_output[output.index()] {
                return None;
            }
            for &reader in &self.readers[output.index()] {
                let ((group, further), reader) = (self.placed[reader]?, &self.graph.nodes[reader]);
                let used = match reader.kind {
                    Kind::Product { .. } if reader.inputs().skip(2).all(|other| other != output) => Use::Factor,
                    Kind::Window if is_pooling(reader) => further,
                    Kind::Product { .. } | Kind::Layout | Kind::Window => Use::Moved,
                    _ => further,
                };
                found = Some(match found {
                    Some((other, _)) if other != group => return None,
                    Some((_, other)) => (group, used.max(other)),
                    None => (group, used),
                });
            }
        }
        found
    }
}

impl Growing {
    fn add(&mut self, index: usize, node: &Node, used: Use) {
        self.fused.nodes.push(index);
        self.inputs.retain(|input| !node.outputs.contains(input));
        self.inputs.extend(node.inputs());
        match node.kind {
            Kind::Product { is_convolution, .. } => {
                (self.products, self.takes_views) = (self.products + 1, !is_convolution && !node.is_quantised);
                self.has_convolution |= is_convolution;
            }
            Kind::Reduction => self.reductions += 1,
            Kind::Window if is_pooling(node) => {}
            Kind::Layout | Kind::Window => self.has_moves |= used != Use::Factor,
            Kind::ElementWise | Kind::BatchNorm(_) => self.has_arithmetic = true,
            _ => {}
        }
    }

    /// A block's last convolution and that of its shortcut share a launch.
    fn takes_product(&self, node: &Node) -> bool {
        let is_convolution = matches!(node.kind, Kind::Product { is_convolution: true, .. });
        self.products == 0 || (self.products == 1 && is_convolution && self.has_convolution)
    }

    /// Work that feeds a product stays out of it, and so becomes the end of the product before.
    fn pattern_for(&self, node: &Node, used: Use) -> Option<(Pattern, Use)> {
        let (is_attention, has_no_product) = (self.fused.patterns.contains(&Pattern::Attention), self.products == 0);
        let pattern = match (&node.kind, used) {
            (Kind::ElementWise | Kind::BatchNorm(_), Use::Result) if self.reductions > 0 => Pattern::Norm,
            (Kind::ElementWise | Kind::BatchNorm(_), Use::Result) if self.has_arithmetic => Pattern::ElementwiseChain,
            (Kind::ElementWise | Kind::BatchNorm(_), Use::Result) => Pattern::Layout,
            (Kind::Reduction, Use::Result) if has_no_product && self.reductions < MAX_REDUCTIONS => Pattern::Norm,
            (&Kind::Product { is_convolution, .. }, Use::Result) if !self.has_moves && self.takes_product(node) => {
                if is_convolution {
                    Pattern::ConvActivation
                } else {
                    Pattern::MatmulActivation
                }
            }
            (Kind::Window, Use::Result) if has_no_product && self.reductions == 0 && !self.has_moves => Pattern::Layout,
            (Kind::Transpose(_) | Kind::Layout, Use::Result | Use::Moved) if has_no_product => Pattern::Layout,
            (Kind::Transpose(_), Use::Factor) if self.takes_views => Pattern::Layout,
            (Kind::Layout, Use::Factor) if self.has_convolution && node.op_type == "Pad" => Pattern::Layout,

            (Kind::Reduction, Use::Factor) if node.op_type == "Softmax" && self.takes_views && self.products == 1 => {
                return (!is_attention).then_some((Pattern::Attention, Use::Scores));
            }
            (Kind::ElementWise, Use::Scores) => Pattern::Attention,
            (Kind::Product { is_convolution: false, .. }, Use::Scores) if self.products == 1 => Pattern::Attention,
            // Exporters scale the queries and the keys.
            (Kind::ElementWise, Use::Factor) if is_attention && node.operands.len() == 1 => Pattern::Attention,
            _ => return None,
        };
        Some((pattern, used))
    }
}
