//! An operator as Triton kernels, with all that a launcher must know of them.

use std::collections::BTreeMap;

use cannbot_base::{Chip, DType, Result};
use cannbot_spec::ir::{Combine, NodeId, Op};
use cannbot_spec::{Spec, Types};
use serde_json::{Value, json};

use super::host::{self, Language};
use super::kernels;
use super::names::Names;
use super::parameters::Scalar;
use super::partition::{self, dtype_of};
use super::shapes::Shapes;
use super::sizes::{Extent, Shape};
use super::stage::{Buffer, Stage};
use super::tiling::Tiling;
use crate::Route;
use crate::family::{Family, refusal};

pub(crate) struct Program {
    pub(super) spec: Spec,
    pub(super) shapes: Shapes,
    pub(super) stages: Vec<Stage>,
    pub(super) tilings: Vec<Tiling>,
    /// Each with a name of its own: the inputs, the outputs, and what one kernel leaves for another.
    pub(super) buffers: BTreeMap<Buffer, String>,
    /// How many programs share a reduction over all axes.
    pub(super) partials: u64,
    /// By node.
    pub(super) uses: Vec<usize>,
}

impl Program {
    /// `route` is the one that is named if the spec is refused.
    pub(crate) fn of(spec: &Spec, chip: &Chip, route: Route) -> Result<Self> {
        Family::of(spec, route)?;
        let spec = partition::with_single_reductions(spec);
        let refused = |(node, reason)| refusal(&spec, route, node, reason);
        let mut shapes = Shapes::of(&spec).map_err(refused)?;
        let mut stages = partition::stages(&spec, &mut shapes).map_err(refused)?;
        let tilings = stages.iter_mut().map(|stage| Tiling::of(stage, &spec, chip)).collect();
        let (uses, partials) = (spec.graph.use_counts(), chip.vector_cores.into());
        let mut program = Self { spec, shapes, stages, tilings, buffers: BTreeMap::new(), partials, uses };
        program.buffers = program.named_buffers();
        Ok(program)
    }

    fn named_buffers(&self) -> BTreeMap<Buffer, String> {
        let (spec, mut names) = (&self.spec, Names::beside(""));
        let mut buffers = Vec::from_iter((0..spec.inputs.len()).map(Buffer::Input));
        buffers.extend(self.stages.iter().flat_map(|stage| &stage.stores).map(|store| store.access.buffer));
        buffers.sort();
        let wanted = |buffer| match buffer {
            Buffer::Input(index) => spec.inputs[index].name.clone(),
            Buffer::Output(index) if spec.outputs[index].overwrites.is_some() => format!("{}_out", spec.outputs[index].name),
            Buffer::Output(index) => spec.outputs[index].name.clone(),
            Buffer::Value(node) => self.name_of(node).unwrap_or("interim").to_owned(),
            Buffer::Factor(_, side) => ["left_factor", "right_factor"][side].to_owned(),
            Buffer::Partials(node) => format!("partial_{}", self.combine(node).name()),
        };
        buffers.into_iter().map(|buffer| (buffer, names.take(&wanted(buffer)))).collect()
    }

    pub(super) fn name_of(&self, node: NodeId) -> Option<&str> {
        match self.spec.graph[node].op {
            Op::Attr(index) => self.spec.attrs().get_index(index).map(|(name, _)| name.as_str()),
            _ => self.spec.graph.assignments.iter().find(|own| own.value == node).map(|own| own.name.as_str()),
        }
    }

    pub(super) fn combine(&self, reduction: NodeId) -> Combine {
        let Op::Reduce(combine, ..) = self.spec.graph[reduction].op else { unreachable!("it is no reduction") };
        combine
    }

    pub(super) fn shape_of(&self, buffer: Buffer) -> Shape {
        let node = match buffer {
            Buffer::Partials(_) => return vec![Extent::Axis(self.partials.cast_signed().into())],
            Buffer::Output(index) => self.spec.graph.outputs[index],
            _ => partition::source_of(&self.spec, buffer),
        };
        self.shapes.nodes[&node].clone()
    }

    /// Whether an output can be stored straight over its input: no element is loaded once it may have been stored.
    fn is_safe_in_place(&self, output: usize, input: usize) -> bool {
        let mut stages = self.stages.iter().skip_while(|stage| !stage.writes(Buffer::Output(output)));
        let Some(own) = stages.next() else { return false };
        let stored = own.stores.iter().find(|store| store.access.buffer == Buffer::Output(output));
        let mut loads = own.terms.iter().flat_map(|term| term.accesses()).filter(|load| load.buffer == Buffer::Input(input));
        loads.all(|load| stored.is_some_and(|store| store.access.offset == load.offset))
            && own.factors().is_none_or(|factors| factors.iter().all(|own| own.buffer != Buffer::Input(input)))
            && stages.all(|later| !later.reads().contains(&Buffer::Input(input)))
    }

    /// What the templates are given. `language` is the host's.
    pub(crate) fn fields(&self, language: Language) -> Value {
        let spec = &self.spec;
        let (kernels, parameters): (Vec<_>, Vec<_>) = (0..self.stages.len()).map(|at| kernels::of(self, at)).unzip();
        let numbered = |buffer| self.buffers.keys().position(|&own| own == buffer);
        let stage = |at: usize| {
            let (stage, tiling) = (&self.stages[at], &self.tilings[at]);
            let kernel = |types| kernels[at].iter().find(|kernel| kernel.types.contains(&types)).map(|own| &own.name);
            let block = |&block: &[u64; 2]| {
                let constants = tiling.constants(block).into_iter().map(|(name, size)| format!("\"{name}\": {size}"));
                json!({"rows": block[0], "columns": block[1], "constants": Vec::from_iter(constants)})
            };
            let scalar = |(scalar, name): &(Scalar, String)| {
                json!({"name": name, "type": if matches!(scalar, Scalar::Real(_)) { "fp32" } else { "i32" }})
            };
            json!({
                "kernels": Vec::from_iter(spec.types().into_iter().map(|types| json!({"key": key(types), "name": kernel(types)}))),
                "tensors": Vec::from_iter(parameters[at].pointers.iter().map(|(own, _)| json!({"name": self.buffers[own], "number": numbered(*own)}))),
                "scalars": Vec::from_iter(parameters[at].scalars.iter().map(scalar)),
                "blocks": Vec::from_iter(tiling.blocks.iter().map(block)),
                "sweeps_rows": tiling.rows.is_some_and(|axis| stage.is_swept(axis)),
                "sweeps_columns": stage.is_swept(tiling.columns),
                "uses_cube": tiling.depth.is_some(),
                "programs": if stage.has_partials() { self.partials } else { 0 },
            })
        };
        let dtypes = |types: Types| {
            let dtype = |(&buffer, name): (&Buffer, &String)| -> (String, DType) { (name.clone(), dtype_of(spec, buffer, types)) };
            json!({"key": key(types), "dtypes": Vec::from_iter(self.buffers.iter().map(dtype))})
        };
        let output = |(index, output): (usize, &cannbot_spec::TensorDecl)| {
            json!({
                "name": self.buffers[&Buffer::Output(index)],
                "overwrites": output.overwrites.map(|input| &self.buffers[&Buffer::Input(input)]),
                "is_direct": output.overwrites.is_some_and(|input| self.is_safe_in_place(index, input)),
            })
        };
        let plan = host::plan(self, &parameters, language);
        let plan_text = json!(plan).to_string();
        json!({
            "name": spec.name(),
            "package": format!("{}_triton", spec.name()),
            "formula": Vec::from_iter(spec.formula()),
            "kernels": Vec::from_iter(kernels.iter().flatten()),
            "needs_functions": kernels.iter().flatten().any(|kernel| kernel.body.contains("fn.")),
            "needs_math": plan_text.contains("math."),
            "needs_numpy": plan_text.contains("np."),
            "stages": Vec::from_iter((0..self.stages.len()).map(stage)),
            "signatures": Vec::from_iter(spec.types().into_iter().map(dtypes)),
            "inputs": Vec::from_iter((0..spec.inputs.len()).map(|index| &self.buffers[&Buffer::Input(index)])),
            "outputs": Vec::from_iter(spec.outputs.iter().enumerate().map(output)),
            "plan": plan,
        })
    }
}

/// How the generated tables name a meaning of `T` and `U`.
fn key(Types { t, u }: Types) -> String {
    if t == u { t.to_string() } else { format!("{t}_{u}") }
}
