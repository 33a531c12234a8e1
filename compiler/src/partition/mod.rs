//! Cuts an operator's graph into as few stages as the schedules allow. What passes between them goes through the
//! workspace, so every graph has a partition.

mod cube;
mod factor;
mod facts;
mod fuse;
mod pipeline;
mod products;
mod stage;

use std::collections::{BTreeSet, HashMap};

use cannbot_base::{Error, Result};
use cannbot_spec::Spec;
use cannbot_spec::ir::{NodeId, Op};

pub(crate) use self::facts::Facts;
use self::fuse::Fuser;
pub(crate) use self::stage::{Access, Level, Place, Stage, Step, Work};

const MAX_STAGES: usize = 128;
/// Tasks are not merged past this many loads and stores, since each takes room from the tiles.
const MERGED_ACCESSES: usize = 16;

pub(crate) struct Partition {
    pub(crate) facts: Facts,
    /// By wave.
    pub(crate) stages: Vec<Stage>,
}

/// One tensor to store.
#[derive(Debug, Clone)]
struct Task {
    root: NodeId,
    anchor: Option<NodeId>,
    store: Access,
    /// The concatenation that it fills a part of, so that its store has gaps.
    parts_of: Option<NodeId>,
    /// It copies the root from the workspace, after everything else.
    is_copy: bool,
}

struct Placed {
    task: Task,
    wave: usize,
    accesses: usize,
}

pub(crate) fn run(spec: &Spec) -> Result<Partition> {
    let facts = Facts::new(spec)?;
    let mut copied = BTreeSet::new();
    loop {
        let (placed, products, ready) = Default::default();
        let mut stages = Planner { facts: &facts, placed, products, ready }.stages(&copied);
        if stages.len() > MAX_STAGES {
            return Err(Error::input(format!("the formula needs {} stages; the limit is {MAX_STAGES}", stages.len()))
                .with_help("split it into several operators"));
        }
        let overwriting =
            spec.outputs.iter().enumerate().filter_map(|(index, output)| Some((index, output.overwrites?)));
        let mut unsafe_outputs = overwriting.filter(|&(output, input)| !may_overwrite(&facts, &stages, output, input));
        match unsafe_outputs.find(|(output, _)| !copied.contains(output)) {
            Some((output, _)) => copied.insert(output),
            None => {
                // The last slab overlaps the one before it, so it would read what was already overwritten.
                if spec.outputs.iter().all(|output| output.overwrites.is_none()) {
                    pipeline::form(&facts, &mut stages);
                }
                return Ok(Partition { facts, stages });
            }
        };
    }
}

/// Whether each element of the input is read for the last time before the output's takes its place.
fn may_overwrite(facts: &Facts, stages: &[Stage], output: usize, input: usize) -> bool {
    let writers = stages.iter().filter(|stage| stage.stores.iter().any(|store| store.place == Place::Output(output)));
    writers.into_iter().all(|writer| {
        let is_whole = |access: &Access| {
            access.steps.is_empty()
                && access.level == Level::Tile
                && !access.is_source
                && facts.have_one_shape(access.node, writer.space)
        };
        let writes_whole = writer.stores.iter().filter(|store| store.place == Place::Output(output)).all(is_whole);
        stages.iter().filter(|stage| stage.wave >= writer.wave).all(|stage| {
            let mut reads = stage.loads.iter().filter(|load| load.place == Place::Input(input));
            reads.all(|load| std::ptr::eq(stage, writer) && writes_whole && is_whole(load))
        })
    })
}

struct Planner<'a> {
    facts: &'a Facts,
    placed: Vec<Placed>,
    /// The stages that have no formula.
    products: Vec<Stage>,
    /// The first wave that can read each place in the workspace.
    ready: HashMap<Place, usize>,
}

impl Planner<'_> {
    /// The outputs in `copied` overwrite an input that is still needed, so they wait in the workspace until the end.
    fn stages(mut self, copied: &BTreeSet<usize>) -> Vec<Stage> {
        let facts = self.facts;
        let outputs = || facts.graph.outputs.iter().map(|&output| facts.peeled(output)).enumerate();
        for (index, node) in outputs() {
            match copied.contains(&index) {
                true => self.wave_after(Place::Workspace(node)),
                false => self.store(node, Place::Output(index), node, Vec::new()),
            };
        }
        let waves = self.placed.iter().map(|placed| placed.wave).chain(self.products.iter().map(|stage| stage.wave));
        let last = waves.max().map_or(0, |wave| wave + 1);
        for (index, root) in outputs().filter(|(index, _)| copied.contains(index)) {
            let store = Access {
                place: Place::Output(index),
                node: root,
                steps: Vec::new(),
                level: Level::Tile,
                is_source: false,
            };
            let task = Task { root, anchor: None, store, parts_of: None, is_copy: true };
            self.placed.push(Placed { task, wave: last, accesses: 2 });
        }
        self.merged()
    }

    fn wave_after(&mut self, place: Place) -> usize {
        let Some(node) = place.held() else { return 0 };
        if let Some(&wave) = self.ready.get(&place) {
            return wave;
        }
        let wave = 1 + match place {
            Place::Planes(_, element) => self.add_product(self.facts.planes_stage(node, element)),
            _ => self.store(node, place, node, Vec::new()),
        };
        self.ready.insert(place, wave);
        wave
    }

    fn wave_of(&mut self, loads: &[Access]) -> usize {
        loads.iter().map(|load| self.wave_after(load.place)).max().unwrap_or(0)
    }

    fn add_product(&mut self, stage: Stage) -> usize {
        let wave = self.wave_of(&stage.loads);
        self.products.push(Stage { wave, ..stage });
        wave
    }

    /// Plans to store `root` in the part of `whole` that `steps` lead to, and gives the last wave that this takes.
    fn store(&mut self, root: NodeId, place: Place, whole: NodeId, steps: Vec<Step>) -> usize {
        if let Op::Concat(_, a, b) = self.facts.graph[root].op {
            let mut part = |operand, is_second| {
                self.store(operand, place, whole, [&steps[..], &[Step::Part { of: root, is_second }]].concat())
            };
            return part(a, false).max(part(b, true));
        }
        if let Some(stage) = self.facts.product_stage(root, place).filter(|_| root == whole) {
            return self.add_product(stage);
        }
        let parts_of = (root != whole).then_some(whole);
        let store = Access { place, node: whole, steps, level: Level::Tile, is_source: false };
        let task = self.anchored(Task { root, anchor: None, store, parts_of, is_copy: false });
        let mut fuser = Fuser::new(self.facts, &task);
        fuser.add(&task);
        let loads = fuser.finish().loads;
        let wave = self.wave_of(&loads);
        self.placed.push(Placed { task, wave, accesses: loads.len() + 1 });
        wave
    }

    /// Gives a task the last reduction, scan, gather, scatter or window whose stage can store its root.
    fn anchored(&self, mut task: Task) -> Task {
        let facts = self.facts;
        let class = facts.class(task.root);
        for anchor in facts.upstream(task.root).rev() {
            let fits = match facts.graph[anchor].op {
                op if task.parts_of.is_some() && !matches!(op, Op::Gather { .. }) => false,
                Op::Reduce(_, _, a) if class == facts.class(a) => true,
                Op::Reduce(_, axes, _) => {
                    let is_squeezed = *class == facts.class(anchor).squeezed(axes);
                    let is_line = is_squeezed || class == facts.class(anchor);
                    task.store.level = if is_line { Level::Line } else { Level::Tile };
                    task.store
                        .steps
                        .extend((is_squeezed && class != facts.class(anchor)).then_some(Step::Unsqueeze(anchor)));
                    is_line
                }
                _ => class == facts.class(anchor) && facts.is_epilogue(task.root, anchor),
            };
            if fits {
                return Task { anchor: Some(anchor), ..task };
            }
        }
        task
    }

    fn merged(mut self) -> Vec<Stage> {
        let facts = self.facts;
        // Anchored tasks found stages, which element-wise ones on the same space then join.
        self.placed.sort_by_key(|placed| (placed.wave, placed.task.anchor.is_none()));
        let mut groups: Vec<Vec<&Placed>> = Vec::new();
        for placed in &self.placed {
            let joins = |group: &&mut Vec<&Placed>| {
                let (first, task) = (&group[0].task, &placed.task);
                let suits = match (first.anchor, task.anchor) {
                    (Some(a), Some(b)) => facts.fuse_alike(a, b),
                    (Some(anchor), None) => facts.is_reduction(anchor) && task.parts_of.is_none(),
                    (None, anchor) => anchor.is_none(),
                };
                let accesses = placed.accesses + group.iter().map(|own| own.accesses).sum::<usize>();
                suits
                    && group[0].wave == placed.wave
                    && accesses <= MERGED_ACCESSES
                    && facts.have_one_shape(facts.space(first), facts.space(task))
            };
            match groups.iter_mut().find(joins) {
                Some(group) => group.push(placed),
                None => groups.push(vec![placed]),
            }
        }
        let stage = |group: Vec<&Placed>| {
            let mut fuser = Fuser::new(facts, &group[0].task);
            group.iter().for_each(|placed| fuser.add(&placed.task));
            Stage { wave: group[0].wave, ..fuser.finish() }
        };
        let mut stages: Vec<Stage> = groups.into_iter().map(stage).chain(self.products).collect();
        stages.sort_by_key(|stage| stage.wave);
        stages
    }
}
