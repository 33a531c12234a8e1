//! A small model as one operator.

use cannbot_base::{Cancel, Error, Phrase, Result, Shape};
use cannbot_spec::Spec;
use cannbot_spec::file::Description;
use cannbot_spec::import::names::{self, Names};
use indexmap::IndexMap;

use crate::analysis::positive_range;
use crate::definition::{self, Fragment, Naming, Specs};
use crate::gear::{self, Gear};
use crate::ir::Graph;
use crate::model::{Model, Tensors};
use crate::plan::Simplified;
use crate::switches::Switches;
use crate::{lower, run};

const MAX_NODES: usize = 256;
const TOO_LARGE: &str = "`cannbot graph` cuts a whole model into operators";

pub struct Single {
    pub spec: Spec,
    /// The model's constants, by the names of the inputs that they have become.
    pub weights: Tensors,
    /// Its open dimensions, if the formula depends on their sizes and so they are fixed.
    pub fixed: Option<String>,
}

/// The model at one gear, as one formula.
struct Whole {
    graph: Graph,
    fragment: Fragment,
    depends_on_sizes: bool,
}

impl Whole {
    fn at(model: &Model, gear: &Gear, cancel: &Cancel) -> Result<Self> {
        let lowered = lower::lower(model, gear, None, &mut Specs::default(), cancel)?;
        run::check_supported(&lowered.unsupported)
            .map_err(|error| error.with_help("`cannbot graph` analyses the rest"))?;
        let Simplified { graph, .. } = Simplified::of(&lowered, &Switches::default());
        if graph.nodes.len() > MAX_NODES {
            let count = graph.nodes.len();
            return Err(Error::input(format!("{count} nodes are over the limit of {MAX_NODES} for one operator"))
                .with_help(TOO_LARGE));
        } else if graph.outputs.iter().any(|&output| graph[output].of_type.is_err()) {
            return Err(Error::input("an output has a dtype that the chip lacks"));
        }
        let mut named = graph.clone();
        // An output that a pass has traced back to another node's keeps the name that the file gives it.
        for (&output, name) in
            graph.outputs.iter().zip(model.output_names()).rev().filter(|(own, _)| !graph.inputs.contains(own))
        {
            name.clone_into(&mut named[output].name);
        }
        let fragment = Fragment::new(&named, &Vec::from_iter(&graph.nodes), &graph.outputs, Naming::AsInModel);
        Ok(Self { graph, fragment, depends_on_sizes: lowered.depends_on_sizes })
    }

    fn is_like(&self, other: &Self) -> bool {
        let constants =
            |own: &Self| Vec::from_iter(own.fragment.inputs.iter().map(|&input| own.graph[input].constant.clone()));
        !self.depends_on_sizes
            && self.fragment.definition == other.fragment.definition
            && constants(self) == constants(other)
    }
}

/// The formula for all sizes, if two gears with no size in common give the same one.
fn general(model: &Model, cancel: &Cancel) -> Option<Whole> {
    let at = |first: u64| {
        let sizes = Vec::from_iter(gear::open_names(model).into_iter().zip((first..).step_by(2)));
        Whole::at(model, &Gear::new(model, &[], &sizes).ok()?, cancel).ok()
    };
    at(37).zip(at(60)).filter(|(one, other)| one.is_like(other)).map(|(one, _)| one)
}

impl Single {
    pub fn of(model: &Model, cancel: &Cancel) -> Result<Self> {
        let gear = Gear::new(model, &[], &[])?;
        let usual = Whole::at(model, &gear, cancel)?;
        let general = (!gear.sizes.is_empty()).then(|| general(model, cancel)).flatten();
        let Whole { graph, fragment, .. } = general.as_ref().unwrap_or(&usual);
        let place = |input: usize| graph.inputs.iter().position(|own| *own == fragment.inputs[input]);
        let shape = |input| {
            place(input)
                .and_then(|at| gear.shapes[at].clone())
                .unwrap_or_else(|| graph[fragment.inputs[input]].shape().clone())
        };
        let shapes: Vec<Shape> = (0..fragment.inputs.len()).map(shape).collect();

        let (definition, mut taken, mut dims) = (&fragment.definition, Names::default(), IndexMap::new());
        definition.inputs.iter().chain(&definition.outputs).for_each(|port| drop(taken.claim(&port.name)));
        let name = Some(names::word(&model.graph().name, "model"))
            .filter(|_| model.name == "model")
            .unwrap_or_else(|| model.name.clone());
        let mut file = definition.file_with(&name, |input, axis| {
            let stated = place(input).map(|at| &model.inputs[at]).filter(|_| general.is_some());
            match stated.and_then(|own| gear::open_name(&own.name, axis, own.dimensions()?.get(axis)?)) {
                Some(open) => dims.entry(open).or_insert_with_key(|open| taken.claim(&open.to_uppercase())).clone(),
                None => shapes[input].dims()[axis].to_string(),
            }
        });
        file.cases.push(definition.case(&shapes));
        file.description = Some(Description(Phrase::new(
            format!("The ONNX model {}", model.name),
            format!("ONNX 模型 {}", model.name),
        )));
        let mut weights = Tensors::new();
        for ((name, entry), &input) in file.inputs.iter_mut().zip(&fragment.inputs) {
            entry.range = positive_range([&graph[input]].into_iter());
            weights.extend(graph[input].constant.clone().map(|constant| (name.clone(), constant)));
        }
        let spec = definition::parse(&file).map_err(|error| Error::input(error.message()).with_help(TOO_LARGE))?;
        Ok(Self { spec, weights, fixed: (general.is_none() && !gear.sizes.is_empty()).then(|| gear.label()) })
    }
}
