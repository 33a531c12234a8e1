//! The host code that shares out the workspace, and that says where a stage finds each operand, slab by slab if it is in
//! a pipeline.

use cannbot_base::text::join;
use cannbot_spec::Element;
use indexmap::IndexMap;

use super::tiling::format_of;
use super::{Scheduled, Staged};
use crate::emit::names::Stems;
use crate::partition::{Facts, Place, Stage, Work};

/// The name of everything that the workspace holds.
pub(super) fn held_names(facts: &Facts, stages: &[Stage], mut stems: Stems) -> IndexMap<Place, String> {
    let mut held = IndexMap::new();
    for place in stages.iter().flat_map(|stage| &stage.stores).map(|store| store.place) {
        let Some(node) = place.held() else { continue };
        let statement = &facts.graph.assignments[facts.graph[node].origin.statement];
        let suffix = match place {
            Place::Planes(..) => "planes",
            Place::Factor(..) => "factor",
            _ if facts.peeled(statement.value) == node => "held",
            _ => "part",
        };
        held.entry(place).or_insert_with(|| stems.take(&format!("{}_{suffix}", statement.name)));
    }
    held
}

/// The field of `Tensors` through which the workspace is read and written in this type.
pub(super) fn memory_of(element: Element) -> String {
    let name = element.to_string();
    format!("workspace{}{}", name[..1].to_uppercase(), &name[1..])
}

impl Staged<'_> {
    /// From 1, as the generated code counts them.
    pub(super) fn pipelines(&self) -> impl Iterator<Item = usize> + use<> {
        1..=self.stages.iter().filter_map(|own| own.stage.pipeline).max().map_or(0, |last| last + 1)
    }

    pub(super) fn members(&self, pipeline: usize) -> impl Iterator<Item = &Stage> {
        self.stages.iter().map(|own| own.stage).filter(move |stage| stage.pipeline == Some(pipeline - 1))
    }

    /// For a tensor that never leaves a pipeline: the pipeline, and how many of its slabs are alive at once.
    fn slots(&self, place: Place) -> Option<(usize, usize)> {
        let stages = || self.stages.iter().map(|own| own.stage);
        let writer = stages().find(|stage| stage.stores.iter().any(|store| store.place == place))?;
        let readers = stages().filter(|stage| stage.loads.iter().any(|load| load.place == place));
        let last = readers.filter(|reader| reader.pipeline == writer.pipeline).map(|reader| reader.wave).max()?;
        Some((writer.pipeline? + 1, last - writer.wave + 1))
    }

    pub(super) fn workspace_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for number in self.pipelines() {
            let spaces = join(self.members(number).map(|stage| self.shapes.name(stage.space)), ", ");
            let left = self.members(number).find_map(|stage| self.left_factor(stage.space));
            let depth = format!("shapes.Size({}, {{1, {{-1}}}})", left.map_or("", |left| self.shapes.name(left)));
            lines.push(format!("const SlabPlanner slabs{number}({{{spaces}}}, {depth});"));
            lines.push(format!("tiling.slabs{number} = slabs{number}.slabs;"));
        }
        for (&place, name) in &self.held {
            let Some(node) = place.held() else { continue };
            let shape = self.shapes.name(node);
            let elements = match (place, self.slots(place)) {
                (Place::Planes(..), _) => {
                    format!("{}.PlaneElements()", self.shapes.convolver(node).unwrap_or_default())
                }
                (_, Some((number, slots))) => format!("slabs{number}.Elements({shape}, {slots})"),
                _ => format!("{shape}.Elements()"),
            };
            let format = place.element().map(|element| format!(", {}", format_of(element))).unwrap_or_default();
            lines.push(format!("const int64_t {name}Offset = launch.Reserve({elements}{format});"));
        }
        lines
    }

    /// The shape that a stage works through at a time.
    pub(super) fn space(&self, stage: &Stage) -> String {
        let whole = self.shapes.name(stage.space);
        stage.pipeline.map_or(whole.to_owned(), |number| format!("slabs{}.Cut({whole})", number + 1))
    }

    /// The fields of a stage's tiling that move from slab to slab.
    pub(super) fn walks(&self, scheduled: &Scheduled<'_>) -> Vec<String> {
        let operands = scheduled.operands.loads.iter().chain(&scheduled.operands.stores);
        match (scheduled.stage.pipeline, scheduled.stage.work) {
            (None, _) => Vec::new(),
            (_, Work::Formula) => operands.map(|operand| operand.field.clone()).collect(),
            _ => ["a", "b", "c"].map(str::to_owned).into(),
        }
    }

    /// The layout of one of a stage's accesses, which count the loads first.
    pub(super) fn layout(&self, scheduled: &Scheduled<'_>, index: usize) -> String {
        let stage = scheduled.stage;
        let access = stage.loads.iter().chain(&stage.stores).nth(index).expect("an access of the stage");
        let offset = self.held.get(&access.place).map(|name| format!("{name}Offset"));
        let whole = self.shapes.layout(access, offset.as_deref());
        let Some(slabs) = stage.pipeline.map(|number| format!("slabs{}", number + 1)) else { return whole };
        let is_product = stage.work != Work::Formula;
        let walk = format!("&walks[{}]", if is_product { index.min(2) } else { index });
        match (self.slots(access.place), offset) {
            (Some((_, slots)), Some(offset)) => {
                format!("{slabs}.Slot({}, {offset}, {slots}, {walk})", self.shapes.name(access.node))
            }
            // The rows of a right factor are k.
            _ if is_product && index == 1 => format!("{slabs}.Cut({whole}, {walk}, 2)"),
            _ => format!("{slabs}.Cut({whole}, {walk})"),
        }
    }
}
