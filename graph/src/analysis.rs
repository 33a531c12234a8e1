//! A model at all its gears, and the operators that its groups come to.

use std::collections::HashMap;

use cannbot_base::{Cancel, Chip, Phrase, Result, Shape, hash, text};
use cannbot_compiler::Templates;
use cannbot_device::msprof::Capture;
use cannbot_spec::file::Description;
use cannbot_spec::{MAX_CASES, Spec};
use indexmap::{IndexMap, IndexSet};

use crate::calibration::Calibration;
use crate::definition::{self, Definition};
use crate::fusion::is_residual;
use crate::gear::Gear;
use crate::ir::{Graph, Kind, Value, ValueId};
use crate::model::{Model, Tensors};
use crate::plan::{Group, Plan, Planner};
use crate::precision::Precision;
use crate::profile;
use crate::switches::{Pattern, Switches};

/// Larger constants are weights, whose tests need no range.
const MAX_RANGED_ELEMENTS: u64 = 1 << 14;

pub struct Options<'a> {
    pub chip: &'a Chip,
    pub switches: Switches,
    pub precision: Precision,
    /// With one, layers are quantised to INT8.
    pub calibration: Option<Calibration>,
    pub profile: Option<Capture>,
    /// With these, nodes are fused only if the compiler takes them together.
    pub templates: Option<&'a Templates>,
}

/// What some groups that are alike are built as.
pub struct Operator {
    pub spec: Spec,
    /// Of the nodes that it stands for.
    pub op_types: String,
    /// How many groups of the first gear it serves, and what those save together.
    pub uses: usize,
    pub saved_us: f64,
    is_fused: bool,
    is_quantised: bool,
    pub(crate) is_measured: bool,
    /// Whether it can stand in the written model for any group.
    pub(crate) is_replacing: bool,
}

/// Which operators are built.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice {
    /// Also those of single nodes, and those that save nothing.
    pub all: bool,
    pub top: Option<usize>,
}

pub struct Analysis<'a> {
    pub(crate) model: &'a Model,
    pub(crate) options: &'a Options<'a>,
    pub(crate) plans: Vec<Plan>,
    /// Those that save most come first.
    pub operators: Vec<Operator>,
    /// By their keys, the tensors that are constant and the same at every gear.
    pub(crate) fixed: HashMap<(String, bool), ValueId>,
}

/// The groups that share a definition.
#[derive(Default)]
struct Sites {
    cases: IndexSet<Vec<Shape>>,
    /// Each as a plan and a group of it.
    groups: Vec<(usize, usize)>,
}

impl<'a> Analysis<'a> {
    /// `given` are the inputs of the first gear, if it is to be run.
    pub fn new(
        model: &'a Model,
        gears: Vec<Gear>,
        given: Option<&Tensors>,
        options: &'a Options<'a>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let mut planner = Planner::new(model, options, cancel);
        let plans = gears.into_iter().enumerate().map(|(at, gear)| planner.plan(gear, given.filter(|_| at == 0)));
        let mut plans: Vec<Plan> = plans.collect::<Result<_>>()?;
        options.profile.iter().for_each(|capture| profile::measure(model, &mut plans[0], capture));
        let mut analysis = Self { model, options, fixed: fixed_constants(&plans), plans, operators: Vec::new() };
        analysis.mark_replaceable();
        analysis.find_operators()?;
        Ok(analysis)
    }

    /// The places of the chosen ones among the operators.
    pub fn chosen(&self, Choice { all, top }: Choice) -> Vec<usize> {
        let is_chosen =
            |own: &Operator| own.is_replacing && (all || own.is_quantised || (own.is_fused && own.saved_us > 0.0));
        (0..self.operators.len()).filter(|&at| is_chosen(&self.operators[at])).take(top.unwrap_or(usize::MAX)).collect()
    }

    /// A custom node has one formula and one list of inputs. A constant that differs between gears is still computed
    /// by the model's own nodes, which takes a name in the file.
    fn mark_replaceable(&mut self) {
        let outline = |plan: &Plan, group: &Group| {
            let names = |tensors: &[ValueId]| Vec::from_iter(tensors.iter().map(|&own| plan.graph[own].name.clone()));
            (names(&group.fragment.outputs), names(&group.fragment.inputs), group.fragment.definition.clone())
        };
        let is_sure = |value: &Value| !value.is_guessed && (!value.is_derived || self.fixed.contains_key(&value.key()));
        let mut counts: HashMap<_, usize> = HashMap::new();
        for plan in self.plans.iter().filter(|plan| plan.lowered.pinned.is_empty()) {
            let sure = plan.groups.iter().filter(|own| {
                !own.is_foreign
                    && own
                        .fragment
                        .inputs
                        .iter()
                        .chain(&own.fragment.outputs)
                        .all(|&tensor| is_sure(&plan.graph[tensor]))
            });
            sure.for_each(|group| *counts.entry(outline(plan, group)).or_default() += 1);
        }
        let gears = self.plans.len();
        for plan in &mut self.plans {
            for at in 0..plan.groups.len() {
                plan.groups[at].is_replaceable = counts.get(&outline(plan, &plan.groups[at])) == Some(&gears);
            }
        }
    }

    fn find_operators(&mut self) -> Result<()> {
        let mut all: IndexMap<&Definition, Sites> = IndexMap::new();
        for (gear, plan) in self.plans.iter().enumerate() {
            for (at, group) in plan.groups.iter().enumerate().filter(|(_, group)| !group.is_foreign) {
                let sites = all.entry(&group.fragment.definition).or_default();
                sites.cases.insert(group.fragment.shapes(&plan.graph));
                sites.groups.push((gear, at));
            }
        }
        let mut found: Vec<(Operator, Sites)> = all
            .into_iter()
            .map(|(definition, sites)| Ok((self.operator(definition, &sites)?, sites)))
            .collect::<Result<_>>()?;
        found.sort_by(|(a, _), (b, _)| b.is_measured.cmp(&a.is_measured).then(b.saved_us.total_cmp(&a.saved_us)));
        for (index, (operator, sites)) in found.into_iter().enumerate() {
            for (gear, at) in sites.groups {
                let group = &mut self.plans[gear].groups[at];
                (group.operator, group.is_replaceable) = (Some(index), group.is_replaceable && operator.is_replacing);
            }
            self.operators.push(operator);
        }
        Ok(())
    }

    fn operator(&self, definition: &Definition, sites: &Sites) -> Result<Operator> {
        let groups = || sites.groups.iter().map(|&(gear, at)| (&self.plans[gear].graph, &self.plans[gear].groups[at]));
        let of_first = Vec::from_iter(
            sites.groups.iter().filter(|(gear, _)| *gear == 0).map(|&(_, at)| &self.plans[0].groups[at]),
        );
        let (graph, first) = groups().next().expect("a definition comes of a group");
        let name = format!("{}_{}", label(graph, first), &hash::of_parts([format!("{definition:?}")])[..5]);
        let mut file = definition.file(&name, &Vec::from_iter(sites.cases.iter().cloned()));
        file.cases.truncate(MAX_CASES);
        let types =
            text::join(first.sources(graph).into_iter().map(|place| &self.model.graph().node[place].op_type), ", ");
        file.description = Some(Description(Phrase::new(format!("ONNX's {types}"), format!("ONNX 的 {types}"))));
        for (at, entry) in file.inputs.values_mut().enumerate() {
            entry.range = positive_range(groups().map(|(graph, group)| &graph[group.fragment.inputs[at]]));
        }
        Ok(Operator {
            spec: definition::parse(&file)?,
            op_types: types,
            uses: of_first.len(),
            saved_us: of_first.iter().fold(0.0, |sum, group| sum + group.saved_us()),
            is_fused: first.nodes.len() > 1,
            is_quantised: first.is_quantised(graph),
            is_measured: of_first.iter().any(|group| group.measured.is_some()),
            is_replacing: sites.cases.len() <= MAX_CASES && groups().any(|(_, group)| group.is_replaceable),
        })
    }
}

fn fixed_constants(plans: &[Plan]) -> HashMap<(String, bool), ValueId> {
    let first = &plans[0].graph;
    let constants = first.ids().filter(|&id| first[id].constant.is_some());
    let mut fixed: HashMap<(String, bool), ValueId> = constants.map(|id| (first[id].key(), id)).collect();
    for plan in &plans[1..] {
        let is_same = |value: &&Value| fixed.get(&value.key()).is_some_and(|&id| first[id].constant == value.constant);
        fixed = plan.graph.values.iter().filter(is_same).map(|value| (value.key(), fixed[&value.key()])).collect();
    }
    fixed
}

/// Tests draw a variance or a scale from around what the model has, and so never take the root of a negative one.
pub(crate) fn positive_range<'a>(values: impl Iterator<Item = &'a Value>) -> Option<[String; 2]> {
    let (mut least, mut most) = (f32::INFINITY, 0.0f32);
    for value in values {
        let constant =
            value.constant.as_ref().filter(|own| value.is_float() && own.shape().elements() <= MAX_RANGED_ELEMENTS)?;
        constant.floats().into_iter().for_each(|own| (least, most) = (least.min(own), most.max(own)));
    }
    (least >= 0.0 && most.is_normal() && most < 1e30).then(|| [0.9 * least, 1.1 * most].map(|end| format!("{end:.2e}")))
}

/// A few words for what a group does, such as `conv_add_relu`.
fn label(graph: &Graph, group: &Group) -> String {
    const PLAIN: [&str; 8] = ["Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Cast", "Transpose"];
    const MAX_WORDS: usize = 3;
    if group.patterns.contains(&Pattern::Attention) {
        return "attention".to_owned();
    }
    let nodes = group.nodes_in(graph);
    let is_norm = nodes.iter().filter(|node| node.kind == Kind::Reduction).count() > 1;
    let mut words = IndexSet::new();
    for node in &nodes {
        if nodes.len() <= MAX_WORDS || is_residual(graph, node) || !PLAIN.contains(&&*node.op_type) {
            let word =
                if is_norm && node.kind == Kind::Reduction { "norm".to_owned() } else { node.op_type.to_lowercase() };
            words.insert(String::from_iter(
                word.replace("normalization", "norm").replace("globalaverage", "avg").chars().take(10),
            ));
        }
    }
    let quantised = group.is_quantised(graph).then(|| "int8".to_owned());
    let words = Vec::from_iter(words.into_iter().take(MAX_WORDS).chain(quantised));
    if words.is_empty() { "chain".to_owned() } else { words.join("_") }
}
