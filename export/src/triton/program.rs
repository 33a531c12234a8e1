//! An operator as Triton kernels, with all that a launcher must know of them.

use std::collections::BTreeMap;

use cannbot_base::{Chip, Result};
use cannbot_spec::Spec;
use cannbot_spec::ir::{Combine, NodeId, Op};

use super::names::Names;
use super::partition;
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
        let tilings = stages.iter_mut().map(|stage| Tiling::of(stage, &spec, &shapes.sizes, chip)).collect();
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
            Buffer::Output(index) if spec.outputs[index].overwrites.is_some() => {
                format!("{}_out", spec.outputs[index].name)
            }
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
    pub(super) fn is_safe_in_place(&self, output: usize, input: usize) -> bool {
        let mut stages = self.stages.iter().skip_while(|stage| !stage.writes(Buffer::Output(output)));
        let Some(own) = stages.next() else { return false };
        let stored = own.stores.iter().find(|store| store.access.buffer == Buffer::Output(output));
        let mut loads =
            own.terms.iter().flat_map(|term| term.accesses()).filter(|load| load.buffer == Buffer::Input(input));
        loads.all(|load| stored.is_some_and(|store| store.access.offset == load.offset))
            && own.factors().is_none_or(|factors| factors.iter().all(|own| own.buffer != Buffer::Input(input)))
            && stages.all(|later| !later.reads().contains(&Buffer::Input(input)))
    }
}
