//! From a file's nodes to formulas, at one gear. Shapes are inferred and constants folded on the way, since each
//! depends on the other.

mod call;
mod rules;

use std::collections::{HashMap, HashSet};

use cannbot_base::{Cancel, Error, Result, Shape};
use cannbot_onnx::{Constant, proto};
use cannbot_spec::MAX_TENSORS;

use self::call::{Call, Meaning, Refusal, Ruled};
pub use self::rules::operator_types;
use crate::definition::{Bound, Fragment, Specs};
use crate::formula::{self, Formula};
use crate::gear::Gear;
use crate::ir::{Graph, Kind, Node, Operand, Type, Unsupported, Untyped, ValueId};
use crate::model::{Model, Tensors, dtype_of};
use crate::reference;

/// What the constants that rules make may take together. Folding may take as much again.
const ROOM: u64 = 1 << 30;
/// Arithmetic on shapes is not counted, since all that follows needs it.
const FREE_ELEMENTS: u64 = 1024;
/// A node that takes more steps is left to run time.
const MAX_FOLDING_STEPS: u64 = 1 << 25;

#[derive(Debug, Clone, Default)]
pub(crate) struct Lowered {
    pub(crate) graph: Graph,
    pub(crate) unsupported: Vec<Unsupported>,
    /// How many supported nodes read a tensor whose shape is not known.
    pub(crate) unanalysed: usize,
    pub(crate) folded: usize,
    pub(crate) dead: usize,
    /// The inputs whose given elements decide a shape or an axis, so that the graph holds for no others.
    pub(crate) pinned: Vec<String>,
    pub(crate) depends_on_sizes: bool,
}

struct Lowering<'a> {
    model: &'a Model,
    gear: &'a Gear,
    given: Option<&'a Tensors>,
    specs: &'a mut Specs,
    needed: HashSet<&'a str>,
    stated: HashMap<&'a str, &'a proto::ValueInfo>,
    ids: HashMap<&'a str, ValueId>,
    room: u64,
    folding_room: u64,
    lowered: Lowered,
}

pub(crate) fn lower(
    model: &Model,
    gear: &Gear,
    given: Option<&Tensors>,
    specs: &mut Specs,
    cancel: &Cancel,
) -> Result<Lowered> {
    let file = model.graph();
    let stated = file.value_info.iter().chain(&file.output).map(|tensor| (&*tensor.name, tensor)).collect();
    let (needed, ids, lowered) = (file.needed_names(), HashMap::new(), Lowered::default());
    let mut lowering =
        Lowering { model, gear, given, specs, needed, stated, ids, room: ROOM, folding_room: ROOM, lowered };
    lowering.add_given();
    for (place, node) in file.node.iter().enumerate() {
        cancel.check()?;
        lowering.add(place, node)?;
    }
    lowering.lowered.graph.outputs = file.output.iter().map(|output| lowering.ids[&*output.name]).collect();
    Ok(lowering.lowered)
}

impl<'a> Lowering<'a> {
    fn add_given(&mut self) {
        let graph = &mut self.lowered.graph;
        for (input, shape) in self.model.inputs.iter().zip(&self.gear.shapes) {
            let of_type = dtype_of(input).map(|dtype| Type { dtype, shape: shape.clone().unwrap_or_default() });
            let id = graph.add(&input.name, of_type.map_err(Untyped::Foreign));
            graph.inputs.push(id);
            self.ids.insert(&input.name, id);
        }
        for tensor in &self.model.graph().initializer {
            let id = match Constant::of(tensor) {
                Ok(constant) => graph.add_constant(&tensor.name, constant),
                Err(lacked) => graph.add(&tensor.name, Err(Untyped::Foreign(lacked))),
            };
            self.ids.insert(&tensor.name, id);
        }
    }

    fn add(&mut self, place: usize, node: &'a proto::Node) -> Result<()> {
        let wanted = Vec::from_iter((0..node.output.len()).filter(|&at| self.needed.contains(&*node.output[at])));
        if wanted.is_empty() {
            self.lowered.dead += 1;
            return Ok(());
        }
        let read = Vec::from_iter(node.reads().into_iter().map(|name| self.ids[name]));
        let is_guessed = read.iter().any(|&input| self.lowered.graph[input].is_guessed);
        let outputs = match self.translate(place, node, &wanted) {
            Ok(outputs) => outputs,
            Err(Refusal::Invalid(reason)) if !is_guessed => return Err(self.invalid(node, &reason)),
            Err(refusal) => {
                match refusal {
                    Refusal::Unsupported(reason) => self.lowered.unsupported.push(unsupported(node, reason)),
                    Refusal::Invalid(_) | Refusal::ShapeUnknown => self.lowered.unanalysed += 1,
                }
                self.add_foreign(place, node, &read, &wanted)
            }
        };
        for (&at, output) in wanted.iter().zip(outputs) {
            self.lowered.graph[output].is_guessed |= is_guessed && !self.stated.contains_key(&*node.output[at]);
            self.ids.insert(&node.output[at], output);
        }
        Ok(())
    }

    fn invalid(&self, node: &proto::Node, reason: &str) -> Error {
        let (name, op_type) = (node.label().escape_debug(), node.op_type.escape_debug());
        let error = Error::input(format!("the node `{name}` ({op_type}) is not valid: {reason}"));
        match self.gear.assumed.is_empty() {
            true => error,
            false => {
                error.with_help(format!("the sizes were taken to be {}: give others with --gear", self.gear.label()))
            }
        }
    }

    fn translate(&mut self, place: usize, node: &proto::Node, wanted: &[usize]) -> Ruled<Vec<ValueId>> {
        let rule = rules::find(node, self.model.opset)?;
        let inputs =
            node.input.iter().map(|name| self.ids.get(&**name).copied().filter(|_| !name.is_empty())).collect();
        let mut call = Call::new(self, node, inputs, wanted)?;
        let meaning = rule(&mut call)?;
        let operands = call.finish()?;
        if !matches!(meaning, Meaning::Computed { .. }) && wanted != [0] {
            return Err(Refusal::Unsupported("only its first output is supported".to_owned()));
        }
        let graph = &mut self.lowered.graph;
        let (kind, formula, types) = match meaning {
            Meaning::Constant(constant) => {
                self.lowered.folded += 1;
                return Ok(vec![graph.add_constant(&node.output[0], constant)]);
            }
            Meaning::Joined(axis) => return self.join(place, node, operands, axis).map(|whole| vec![whole]),
            Meaning::View(shape) => {
                let source = &graph[operands[0].value];
                let formula = Formula::view(source.shape().dims(), shape.dims());
                (Kind::View, formula, vec![Type { dtype: source.dtype(), shape }])
            }
            Meaning::Computed { kind, lines, dtypes } => {
                let formula = Formula::new(&lines, wanted.to_vec());
                if let Some(at) = wanted.iter().find(|&&at| !formula.assigns(at)) {
                    return Err(Refusal::Unsupported(format!("its output {} is not supported", at + 1)));
                }
                let of = |&at: &usize| Type { dtype: dtypes[at.min(dtypes.len() - 1)], shape: Shape::default() };
                (kind, formula, wanted.iter().map(of).collect())
            }
        };
        let outputs = wanted.iter().zip(types).map(|(&at, own)| graph.add(&node.output[at], Ok(own))).collect();
        self.settle(Node { kind, operands, outputs, formula, ..bare(place, node) })
    }

    /// More parts than one kernel takes are joined in steps.
    fn join(&mut self, place: usize, node: &proto::Node, mut parts: Vec<Operand>, axis: usize) -> Ruled<ValueId> {
        loop {
            let (is_last, graph) = (parts.len() <= MAX_TENSORS, &mut self.lowered.graph);
            let operands = Vec::from_iter(parts.drain(..parts.len().min(MAX_TENSORS)));
            let name = if is_last { node.output[0].clone() } else { format!("{}/{}", node.output[0], parts.len()) };
            let value = graph.add(&name, Ok(Type { dtype: graph[operands[0].value].dtype(), shape: Shape::default() }));
            graph[value].is_derived = !is_last;
            let names = formula::list((0..operands.len()).map(|at| format!("${at}")));
            let formula = Formula::of_one(&format!("concatenate({names}, {axis})"));
            self.settle(Node { kind: Kind::Layout, operands, outputs: vec![value], formula, ..bare(place, node) })?;
            if is_last {
                return Ok(value);
            }
            parts.insert(0, Operand { value, role: "x" });
        }
    }

    /// Gives a node's outputs their shapes, and their elements if those of its operands are known.
    fn settle(&mut self, node: Node) -> Ruled<Vec<ValueId>> {
        let graph = &mut self.lowered.graph;
        let is_constant = node.inputs().all(|input| graph[input].constant.is_some());
        let mut elements = None;
        if node.kind == Kind::View {
            let shape = graph[node.outputs[0]].shape();
            elements = graph[node.operands[0].value].constant.as_ref().map(|own| vec![own.reshaped(shape.clone())]);
        } else {
            let fragment = Fragment::of_node(graph, &node);
            let bound = self.specs.of(graph, &fragment).map_err(|error| Refusal::of_spec(&error))?;
            for (&output, shape) in node.outputs.iter().zip(&bound.binding.outputs) {
                graph[output].of_type = Ok(Type { dtype: graph[output].dtype(), shape: shape.clone() });
            }
            if let Some(left) =
                is_constant.then(|| self.folding_room.checked_sub(folding_bytes(&node, &bound)?)).flatten()
            {
                let operands = fragment.inputs.iter().filter_map(|&input| graph[input].constant.as_ref());
                (self.folding_room, elements) = (left, Some(reference::call(&bound, operands)?));
            }
        }
        let outputs = node.outputs.clone();
        match elements {
            Some(elements) => {
                outputs.iter().zip(elements).for_each(|(&output, own)| graph[output].constant = Some(own));
                self.lowered.folded += 1;
            }
            None => graph.nodes.push(node),
        }
        Ok(outputs)
    }

    /// Its outputs have the types that the file states. Failing that, a custom node's is taken to be its input's.
    fn add_foreign(&mut self, place: usize, node: &proto::Node, read: &[ValueId], wanted: &[usize]) -> Vec<ValueId> {
        let graph = &mut self.lowered.graph;
        let guess = read.first().filter(|_| !node.is_standard()).and_then(|&input| graph[input].of_type.clone().ok());
        let mut output = |&at: &usize| {
            let stated = self.stated.get(&*node.output[at]).and_then(|tensor| match dtype_of(tensor) {
                Ok(dtype) => Some(Ok(Type { dtype, shape: self.gear.stated_shape(tensor)? })),
                Err(lacked) => tensor.of_type.is_some().then_some(Err(Untyped::Foreign(lacked))),
            });
            let is_guessed = stated.is_none();
            let guess = guess.clone().filter(|_| at == 0).ok_or(Untyped::Unknown);
            let id = graph.add(&node.output[at], stated.unwrap_or(guess));
            graph[id].is_guessed = is_guessed;
            id
        };
        let outputs = Vec::from_iter(wanted.iter().map(&mut output));
        let operands = read.iter().map(|&value| Operand { value, role: "x" }).collect();
        graph.nodes.push(Node { operands, outputs: outputs.clone(), ..bare(place, node) });
        outputs
    }
}

fn bare(place: usize, node: &proto::Node) -> Node {
    Node {
        op_type: node.op_type.clone(),
        sources: vec![place],
        kind: Kind::Foreign,
        operands: Vec::new(),
        outputs: Vec::new(),
        formula: Formula::default(),
        precision: None,
        is_quantised: false,
    }
}

fn unsupported(node: &proto::Node, reason: String) -> Unsupported {
    let op_type = if node.is_standard() { node.op_type.clone() } else { format!("{}::{}", node.domain, node.op_type) };
    Unsupported { node: node.label().to_owned(), op_type, reason }
}

/// What folding a node counts for. `None` if it is too much work.
fn folding_bytes(node: &Node, Bound { spec, binding }: &Bound) -> Option<u64> {
    let most = |shapes: &[Shape]| shapes.iter().map(Shape::elements).max().unwrap_or(0);
    let is_heavy = node.is_product() || node.kind == Kind::Window;
    let terms = if is_heavy { most(&binding.inputs) } else { 1 };
    match most(&spec.resolved(binding).shapes).saturating_mul(terms) {
        ..=FREE_ELEMENTS => Some(0),
        steps @ ..=MAX_FOLDING_STEPS => Some(spec.bytes(binding).max(steps)),
        _ => None,
    }
}
