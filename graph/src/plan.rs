//! A model at one gear: simplified, cut into groups that are each one launch, and laid out in memory.

use std::collections::{BTreeSet, HashMap};

use cannbot_base::bound::Bound;
use cannbot_base::profile::CacheState;
use cannbot_base::{Cancel, Error, Result};
use cannbot_verify::performance::Work;

use crate::analysis::Options;
use crate::definition::{Definition, Fragment, Naming, Specs};
use crate::fusion::{self, Fused};
use crate::gear::Gear;
use crate::ir::{Graph, Node};
use crate::lower::{self, Lowered};
use crate::memory::Memory;
use crate::model::{Model, Tensors};
use crate::passes::{self, Removed};
use crate::quantise;
use crate::switches::{Pattern, Switches};

/// A graph after the passes, with the model's own weights and dtypes.
pub(crate) struct Simplified {
    pub(crate) graph: Graph,
    pub(crate) removed: Removed,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Group {
    pub(crate) nodes: Vec<usize>,
    pub(crate) patterns: BTreeSet<Pattern>,
    /// That of a node which is not supported has only its tensors.
    pub(crate) fragment: Fragment,
    pub(crate) is_foreign: bool,
    /// The least time for it as one launch, and for its nodes as one each.
    pub(crate) fused_us: f64,
    pub(crate) unfused_us: f64,
    /// What its nodes took in the user's profile, and in how many launches.
    pub(crate) measured: Option<(f64, usize)>,
    pub(crate) operator: Option<usize>,
    /// Whether one custom node can stand for it at every gear.
    pub(crate) is_replaceable: bool,
}

pub(crate) struct Plan {
    pub(crate) gear: Gear,
    pub(crate) lowered: Lowered,
    pub(crate) simplified: Simplified,
    /// The same nodes, in the chosen precision.
    pub(crate) graph: Graph,
    pub(crate) groups: Vec<Group>,
    pub(crate) memory: Memory,
}

/// What the gears share.
pub(crate) struct Planner<'a> {
    model: &'a Model,
    options: &'a Options<'a>,
    cancel: &'a Cancel,
    specs: Specs,
    compiles: HashMap<Definition, bool>,
}

impl Simplified {
    pub(crate) fn of(lowered: &Lowered, switches: &Switches) -> Self {
        let (mut graph, mut removed) =
            (lowered.graph.clone(), Removed { constant: lowered.folded, dead: lowered.dead, ..Removed::default() });
        passes::simplify(&mut graph, switches.allow(Pattern::FoldBatchNorm), &mut removed);
        Self { graph, removed }
    }
}

impl Group {
    pub(crate) fn nodes_in<'a>(&self, graph: &'a Graph) -> Vec<&'a Node> {
        self.nodes.iter().map(|&node| &graph.nodes[node]).collect()
    }

    /// The places in the file of the nodes that it stands for.
    pub(crate) fn sources(&self, graph: &Graph) -> BTreeSet<usize> {
        self.nodes.iter().flat_map(|&node| graph.nodes[node].sources.iter().copied()).collect()
    }

    pub(crate) fn is_quantised(&self, graph: &Graph) -> bool {
        self.nodes.iter().any(|&node| graph.nodes[node].is_quantised)
    }

    /// `built` are places among the operators.
    pub(crate) fn is_replaced_by(&self, built: &[usize]) -> bool {
        self.is_replaceable && self.operator.is_some_and(|operator| built.contains(&operator))
    }

    /// A profile gives the time and the model the share of it. Nodes that ran as one launch already have nothing to gain.
    pub(crate) fn saved_us(&self) -> f64 {
        let modelled = (self.unfused_us - self.fused_us).max(0.0);
        match self.measured {
            Some((_, 1)) => 0.0,
            Some((measured_us, _)) => measured_us * modelled / self.unfused_us.max(f64::MIN_POSITIVE),
            None => modelled,
        }
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn new(model: &'a Model, options: &'a Options<'a>, cancel: &'a Cancel) -> Self {
        Self { model, options, cancel, specs: Specs::default(), compiles: HashMap::new() }
    }

    pub(crate) fn plan(&mut self, gear: Gear, given: Option<&Tensors>) -> Result<Plan> {
        let (model, Options { switches, precision, calibration, .. }) = (self.model, self.options);
        let lowered = lower::lower(model, &gear, given, &mut self.specs, self.cancel)?;
        let simplified = Simplified::of(&lowered, switches);
        let (mut graph, mut floats) = (simplified.graph.clone(), Graph::default());
        if let Some(calibration) = calibration {
            floats = graph.clone();
            precision.apply(model, &mut floats);
            quantise::quantise(&mut graph, calibration, |node| precision.chosen_for(model, node).is_some());
        }
        precision.apply(model, &mut graph);
        let mut groups = Vec::new();
        for fused in fusion::fuse(&graph, switches) {
            self.cancel.check()?;
            groups.extend(self.groups_of(&graph, &floats, fused)?);
        }
        let memory =
            Memory::plan(&graph, groups.iter().map(|own: &Group| [&own.fragment.inputs[..], &own.fragment.outputs]));
        Ok(Plan { gear, lowered, simplified, graph, groups, memory })
    }

    /// One group, or one for each node if the language or the compiler refuses them together.
    fn groups_of(&mut self, graph: &Graph, floats: &Graph, Fused { nodes, patterns }: Fused) -> Result<Vec<Group>> {
        let members = Vec::from_iter(nodes.iter().map(|&node| &graph.nodes[node]));
        let last = members[members.len() - 1];
        if !last.is_work() {
            let fragment =
                Fragment { inputs: last.inputs().collect(), outputs: last.outputs.clone(), ..Fragment::default() };
            return Ok(vec![Group { nodes, fragment, is_foreign: true, ..Group::default() }]);
        }
        let mut singles = Vec::new();
        for (&index, node) in nodes.iter().zip(&members) {
            let fragment = Fragment::of_node(graph, node);
            let named = |error: Error| {
                Error::input(format!("`{}`: {}", graph[node.outputs[0]].name.escape_debug(), error.message()))
            };
            let fused_us = self.least_us(graph, &fragment).map_err(named)?;
            // INT8 is measured against the floats that it replaces.
            let unfused_us = if node.is_quantised {
                self.least_us(floats, &Fragment::of_node(floats, &floats.nodes[index]))?
            } else {
                fused_us
            };
            singles.push(Group { nodes: vec![index], fragment, fused_us, unfused_us, ..Group::default() });
        }
        if nodes.len() == 1 {
            return Ok(singles);
        }
        let fragment = Fragment::new(graph, &members, &last.outputs, Naming::ByRole);
        Ok(match self.least_us(graph, &fragment).ok().filter(|_| self.compiles(graph, &fragment)) {
            Some(fused_us) => {
                let unfused_us = singles.iter().map(|single| single.unfused_us).sum();
                vec![Group { nodes, patterns, fragment, fused_us, unfused_us, ..Group::default() }]
            }
            None => singles,
        })
    }

    /// The bound of the performance gate, which needs no kernel.
    fn least_us(&mut self, graph: &Graph, fragment: &Fragment) -> Result<f64> {
        let (bound, chip) = (self.specs.of(graph, fragment)?, self.options.chip);
        Ok(Bound::attainable(chip, CacheState::InModel, Work::of(&bound.spec, &bound.binding, chip).demand).us())
    }

    fn compiles(&mut self, graph: &Graph, fragment: &Fragment) -> bool {
        let Some(templates) = self.options.templates else { return true };
        let mut compile =
            || cannbot_compiler::compile(&self.specs.of(graph, fragment)?.spec, self.options.chip, templates);
        *self.compiles.entry(fragment.definition.clone()).or_insert_with(|| compile().is_ok())
    }
}
