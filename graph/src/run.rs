//! A whole model on the simulator: one launch for each group, with the tensors where the memory plan has them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use cannbot_base::rules::gates::DIFFERS_FROM_MODEL;
use cannbot_base::{Cancel, DType, Error, Finding, Result, Verdict, text};
use cannbot_device::sim::Program;
use cannbot_onnx::Constant;
use cannbot_verify::host::{Host, Input};
use rayon::prelude::*;

use crate::analysis::{Analysis, Operator};
use crate::definition::Specs;
use crate::ir::{Graph, Node, Unsupported, ValueId};
use crate::model::Tensors;
use crate::plan::{Group, Plan};
use crate::reference::{self, Closeness, Known};

const MAX_PLANNED_BYTES: u64 = 8 << 30;
/// How many nodes of one kind a message names.
const SHOWN_NODES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Reference,
    Kernels,
    Simulation,
}

pub struct Runner<'a> {
    pub analysis: &'a Analysis<'a>,
    pub build: &'a (dyn Fn(&Operator) -> Result<Program> + Sync),
    /// The least cosine of an output, if not that of the precision.
    pub least_cosine: Option<f64>,
    pub cancel: &'a Cancel,
    /// Told how much is done, and of how much.
    pub progress: &'a (dyn Fn(Phase, usize, usize) + Sync),
}

/// One group's launch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Launched {
    pub(crate) duration_us: f64,
    /// Against its nodes in the model's own precision, on the inputs that it was given.
    pub(crate) added: Closeness,
    /// Against the whole model in its own precision.
    pub(crate) total: Closeness,
}

#[derive(Debug, Default)]
pub struct Ran {
    /// In the model's order. Empty if a kernel had a fault.
    pub outputs: Tensors,
    pub findings: Vec<Finding>,
    pub(crate) closeness: Vec<Closeness>,
    pub(crate) launched: Vec<Launched>,
}

/// The nodes by type and reason, a line for each.
pub(crate) fn listed(unsupported: &[Unsupported]) -> Vec<String> {
    let mut kinds: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    unsupported.iter().for_each(|own| kinds.entry((&own.op_type, &own.reason)).or_default().push(&own.node));
    let line = |((op_type, reason), nodes): ((&str, &str), Vec<&str>)| {
        let names = text::join(nodes.iter().take(SHOWN_NODES).map(|name| format!("`{}`", name.escape_debug())), ", ");
        let more =
            nodes.len().checked_sub(SHOWN_NODES + 1).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
        format!("{} ({names}{more}): {reason}", op_type.escape_debug())
    };
    kinds.into_iter().map(line).collect()
}

pub(crate) fn check_supported(unsupported: &[Unsupported]) -> Result<()> {
    match listed(unsupported) {
        lines if lines.is_empty() => Ok(()),
        lines => Err(Error::input(format!("these nodes are not supported:\n  {}", lines.join("\n  ")))
            .with_help("`cannbot graph` without --input and --int8 analyses the rest of the model")),
    }
}

impl Analysis<'_> {
    /// Refuses before any work what [`Runner::run`] would refuse.
    pub fn check_runnable(&self) -> Result<()> {
        let Plan { lowered, graph, memory, .. } = &self.plans[0];
        check_supported(&lowered.unsupported)?;
        if let Some(&tensor) = graph.inputs.iter().chain(&graph.outputs).find(|&&own| graph[own].of_type.is_err()) {
            return Err(Error::input(format!(
                "`{}` has a dtype that the chip lacks",
                graph[tensor].name.escape_debug()
            )));
        }
        match memory.planned_bytes() {
            ..=MAX_PLANNED_BYTES => Ok(()),
            bytes => Err(Error::input(format!(
                "the model's tensors take {}; the limit for a run is 8 GiB",
                text::byte_size(bytes)
            ))),
        }
    }

    /// What the narrowest precision in use should keep.
    fn usual_cosine(&self) -> f64 {
        let graph = &self.plans[0].graph;
        match () {
            () if graph.nodes.iter().any(|node| node.is_quantised) => 0.98,
            () if graph.values.iter().any(|own| own.is_float() && own.stored_dtype() == DType::BFloat16) => 0.99,
            () => 0.999,
        }
    }
}

/// The one block of memory.
struct Arena<'a> {
    plan: &'a Plan,
    bytes: Vec<u8>,
}

impl Arena<'_> {
    fn range(&self, value: ValueId) -> std::ops::Range<usize> {
        let Plan { graph, memory, .. } = self.plan;
        let start = memory.buffers[memory.buffer_of[&value]].offset as usize;
        start..start + graph[value].stored_bytes() as usize
    }

    fn write(&mut self, value: ValueId, elements: &Constant) {
        let range = self.range(value);
        self.bytes[range].copy_from_slice(elements.bytes());
    }

    fn read(&self, value: ValueId) -> Constant {
        let own = &self.plan.graph[value];
        match &own.constant {
            Some(constant) => constant.cast(own.stored_dtype()),
            None => {
                Constant::from_bytes(own.stored_dtype(), own.shape().clone(), self.bytes[self.range(value)].to_vec())
            }
        }
    }
}

impl Runner<'_> {
    /// On the inputs that the analysis was given.
    pub fn run(&self, inputs: &Tensors) -> Result<Ran> {
        self.analysis.check_runnable()?;
        let (plan, mut specs, mut ran) = (&self.analysis.plans[0], Specs::default(), Ran::default());
        let given: Known =
            plan.graph.inputs.iter().map(|&input| (input, inputs[&plan.graph[input].name].clone())).collect();
        let mut arena = Arena { plan, bytes: vec![0; plan.memory.planned_bytes() as usize] };
        given.iter().for_each(|(&input, elements)| arena.write(input, elements));
        let expected = self.reference(given, &mut specs)?;
        let programs = self.programs()?;

        for (done, group) in plan.groups.iter().enumerate() {
            self.cancel.check()?;
            (self.progress)(Phase::Simulation, done, plan.groups.len());
            let taken = Vec::from_iter(group.fragment.inputs.iter().map(|&input| arena.read(input)));
            let Some((results, duration_us)) = self.launch(group, &programs, &taken, &mut ran.findings)? else {
                return Ok(ran);
            };
            group.fragment.outputs.iter().zip(&results).for_each(|(&output, elements)| arena.write(output, elements));
            let alone = evaluated_alone(&plan.simplified.graph, group, taken, &mut specs)?;
            let against =
                |known: &Known| Closeness::of(results.iter().zip(group.fragment.outputs.iter().map(|own| &known[own])));
            ran.launched.push(Launched { duration_us, added: against(&alone), total: against(&expected) });
        }

        let (original, least) =
            (&plan.lowered.graph, self.least_cosine.unwrap_or_else(|| self.analysis.usual_cosine()));
        for ((name, &output), &as_read) in
            self.analysis.model.output_names().into_iter().zip(&plan.graph.outputs).zip(&original.outputs)
        {
            let elements = arena.read(output);
            let closeness = Closeness::of([(
                &elements,
                original[as_read].constant.as_ref().unwrap_or_else(|| &expected[&as_read]),
            )]);
            ran.findings
                .extend((!closeness.reaches(least)).then(|| self.difference(name, closeness, least, &ran.launched)));
            ran.closeness.push(closeness);
            ran.outputs.insert(name.to_owned(), elements);
        }
        Ok(ran)
    }

    /// Of the model as it was read, so that the passes are judged too.
    fn reference(&self, mut known: Known, specs: &mut Specs) -> Result<Known> {
        let Plan { lowered, groups, .. } = &self.analysis.plans[0];
        let (graph, mut done) = (&lowered.graph, 0..);
        let kept: HashSet<&ValueId> =
            groups.iter().flat_map(|group| &group.fragment.outputs).chain(&graph.outputs).collect();
        let before = |_: &Node, _: &Known| {
            (self.progress)(Phase::Reference, done.next().unwrap_or(0), graph.nodes.len());
            self.cancel.check()
        };
        reference::evaluate(
            graph,
            &Vec::from_iter(&graph.nodes),
            &mut known,
            |value| kept.contains(&value),
            specs,
            before,
        )?;
        Ok(known)
    }

    /// By operator.
    fn programs(&self) -> Result<HashMap<usize, Program>> {
        let Analysis { plans, operators, .. } = self.analysis;
        let needed = BTreeSet::from_iter(
            plans[0].groups.iter().filter(|group| has_elements(&plans[0].graph, group)).flat_map(|own| own.operator),
        );
        let (done, total, &Self { build, progress, cancel, .. }) = (AtomicUsize::new(0), needed.len(), self);
        let program = |index: usize| {
            cancel.check()?;
            progress(Phase::Kernels, done.fetch_add(1, Ordering::Relaxed), total);
            let operator = &operators[index];
            Ok((
                index,
                build(operator).map_err(|error| error.context(format!("the kernel for {}", operator.op_types)))?,
            ))
        };
        needed.into_par_iter().map(program).collect()
    }

    /// The results and the modelled time. `None` after a fault, which joins the findings.
    fn launch(
        &self,
        group: &Group,
        programs: &HashMap<usize, Program>,
        inputs: &[Constant],
        findings: &mut Vec<Finding>,
    ) -> Result<Option<(Vec<Constant>, f64)>> {
        let graph = &self.analysis.plans[0].graph;
        let outputs =
            group.fragment.outputs.iter().map(|&output| (graph[output].stored_dtype(), graph[output].shape()));
        let Some(operator) = group.operator.filter(|_| has_elements(graph, group)) else {
            return Ok(Some((
                outputs.map(|(dtype, shape)| Constant::from_bytes(dtype, shape.clone(), Vec::new())).collect(),
                0.0,
            )));
        };
        let (spec, name) =
            (&self.analysis.operators[operator].spec, graph[group.fragment.outputs[0]].name.escape_debug());
        let (binding, tensors) = (
            spec.bind(spec.dtypes[0], &group.fragment.shapes(graph))?,
            Vec::from_iter(inputs.iter().map(Constant::to_tensor)),
        );
        let host = Host { spec, program: &programs[&operator] };
        let call = host.call(&binding, &Vec::from_iter(tensors.iter().map(Input::Tensor)), cannbot_base::threads())?;
        let faults = call.findings_beside_refusal().into_iter().filter(Finding::is_error);
        findings.extend(faults.map(|fault| fault.with_note(format!("in {}, computing `{name}`", spec.name()))));
        if Verdict::of(&*findings) == Verdict::Fail {
            return Ok(None);
        } else if let Some(said) = &call.refusal {
            return Err(Error::input(format!("`{name}` cannot be computed: {said}")));
        }
        let results =
            outputs.enumerate().map(|(index, (dtype, shape))| call.output(index, dtype, shape).map(Constant::from));
        Ok(Some((
            results.collect::<Result<_>>()?,
            call.launches.iter().fold(0.0, |sum, launch| sum + launch.duration_us),
        )))
    }

    fn difference(
        &self,
        output: &str,
        Closeness { cosine, error }: Closeness,
        least: f64,
        launched: &[Launched],
    ) -> Finding {
        let Plan { graph, groups, .. } = &self.analysis.plans[0];
        let worst = launched.iter().zip(groups).max_by(|(a, _), (b, _)| a.added.error.total_cmp(&b.added.error));
        let note = worst.map(|(launched, group)| {
            let nodes = group
                .sources(graph)
                .into_iter()
                .map(|place| self.analysis.model.graph().node[place].label().escape_debug());
            format!("the most error, {:.1e}, is added by {}", launched.added.error, text::join(nodes, ", "))
        });
        let message = format!(
            "`{}` has a cosine of {cosine:.5} with the model's own result and an error of {error:.1e}; the limits are {least} and {:.1e}",
            output.escape_debug(),
            Closeness::most_error(least)
        );
        let help = "keep the nodes that add most in their own dtype, with --keep";
        Finding { notes: Vec::from_iter(note), ..Finding::new(&DIFFERS_FROM_MODEL, message, help) }
    }
}

fn has_elements(graph: &Graph, group: &Group) -> bool {
    group.fragment.outputs.iter().any(|&output| graph[output].stored_bytes() > 0)
}

/// The group's outputs, from its nodes in the model's own precision.
fn evaluated_alone(exact: &Graph, group: &Group, inputs: Vec<Constant>, specs: &mut Specs) -> Result<Known> {
    let varying = group.fragment.inputs.iter().zip(inputs);
    let varying =
        varying.filter(|(input, _)| exact.values.get(input.index()).is_some_and(|own| own.constant.is_none()));
    let mut known = varying.map(|(&input, elements)| (input, elements.cast(exact[input].dtype()))).collect();
    reference::evaluate(exact, &group.nodes_in(exact), &mut known, |_| false, specs, |_, _| Ok(()))?;
    Ok(known)
}
