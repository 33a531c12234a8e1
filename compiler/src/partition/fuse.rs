//! Builds a stage's graph by walking back from what it stores. Views sink into the loads; what cannot be computed in
//! this stage is loaded from the workspace.

use std::collections::HashMap;

use cannbot_spec::ir::{Axes, CompareOp, NodeId, Op, View};

use super::stage::{Access, Level, Place, Stage, Step, Work};
use super::{Facts, Task};

pub(super) struct Fuser<'a> {
    facts: &'a Facts,
    stage: Stage,
    /// What the present task may fuse, and the node that it stores.
    anchor: Option<NodeId>,
    root: NodeId,
    seen: HashMap<(NodeId, Level, Vec<Step>), NodeId>,
}

impl<'a> Fuser<'a> {
    pub(super) fn new(facts: &'a Facts, first: &Task) -> Self {
        let mut stage = Stage::empty(Work::Formula, facts.space(first), first.anchor);
        stage.graph.assignments = facts.graph.assignments.clone();
        Self { facts, stage, anchor: first.anchor, root: first.root, seen: HashMap::new() }
    }

    pub(super) fn add(&mut self, task: &Task) {
        (self.anchor, self.root) = (task.anchor, task.root);
        self.seen.clear();
        let level = task.store.level;
        let steps = if task.parts_of.is_some() { Vec::new() } else { task.store.steps.clone() };
        let value = match task.is_copy {
            true => self.load(task.root, level, &[]),
            false => self.tensor(task.root, level, &steps),
        };
        self.stage.graph.outputs.push(value);
        self.stage.stores.push(task.store.clone());
    }

    pub(super) fn finish(mut self) -> Stage {
        let Stage { graph, computes, .. } = &mut self.stage;
        let nodes: Vec<NodeId> = graph.nodes().map(|(id, _)| id).collect();
        // A statement whose value is not here keeps its text, and names a node that computes nothing.
        let nothing = graph.push(Op::Truth(false));
        computes.resize(graph.len(), self.root);
        for assignment in &mut graph.assignments {
            let own = nodes.iter().find(|id| computes[id.index()] == assignment.value);
            assignment.value = own.copied().unwrap_or(nothing);
        }
        self.stage
    }

    fn push(&mut self, computes: NodeId, op: Op) -> NodeId {
        let id = self.stage.graph.push(op);
        self.stage.computes.resize(self.stage.graph.len(), computes);
        id
    }

    /// As [`Self::value`], with a uniform one spread over the level.
    fn tensor(&mut self, id: NodeId, level: Level, steps: &[Step]) -> NodeId {
        let value = self.value(id, level, steps);
        if self.stage.graph[value].uniform { self.push(id, level.spread(value)) } else { value }
    }

    /// The node, seen through `steps`.
    fn value(&mut self, id: NodeId, level: Level, steps: &[Step]) -> NodeId {
        if self.facts.graph[id].uniform {
            return self.scalar(id);
        }
        let key = (id, level, steps.to_vec());
        if let Some(&value) = self.seen.get(&key) {
            return value;
        }
        let node = &self.facts.graph[id];
        let outer = self.stage.graph.origin.clone();
        // A load belongs to the statement that needs it.
        if !matches!(node.op, Op::Input(_)) {
            self.stage.graph.origin = node.origin.clone();
        }
        let value = self.compute(id, level, steps);
        self.stage.graph.origin = outer;
        self.seen.insert(key, value);
        value
    }

    fn scalar(&mut self, id: NodeId) -> NodeId {
        let op = self.facts.graph[id].op;
        if matches!(op, Op::Number(_) | Op::Integer(_) | Op::Truth(_)) {
            return self.push(id, op);
        }
        let index = position_or_push(&mut self.stage.scalars, id);
        let scalar = self.push(id, Op::Attr(index));
        if !op.is_condition() {
            return scalar;
        }
        let zero = self.push(id, Op::number(0.0));
        self.push(id, Op::Compare(CompareOp::Ne, scalar, zero))
    }

    fn compute(&mut self, id: NodeId, level: Level, steps: &[Step]) -> NodeId {
        let facts = self.facts;
        let op = facts.graph[id].op;
        let is_here = steps.is_empty() && level == Level::Tile;
        let is_line = |anchor| facts.follows(id, anchor) && facts.class(anchor).covers(facts.class(id));
        let follows_reduction = self.anchor.filter(|&anchor| facts.is_reduction(anchor)).is_some_and(is_line);
        if is_here && follows_reduction && !op.is_condition() {
            let line = self.tensor(id, Level::Line, &[]);
            return self.push(id, Level::Tile.spread(line));
        }
        let fuses = steps.is_empty() && self.anchor.is_some_and(|anchor| facts.fuse_alike(id, anchor));
        let fused = match op {
            Op::View(view, a) => return self.view(id, view, a, level, steps),
            // The anchor has the axes, which may name a node of the operator's graph.
            Op::Reduce(combine, _, a) if fuses && level == Level::Line => {
                Op::Reduce(combine, Axes::All, self.tensor(a, Level::Tile, &[]))
            }
            Op::Scan(combine, axis, a) if fuses && is_here => Op::Scan(combine, axis, self.tensor(a, level, &[])),
            Op::Gather { axis, source, index } if fuses && is_here => {
                Op::Gather { axis, source: self.source(source), index: self.tensor(index, level, &[]) }
            }
            Op::Window(window, a) if fuses && is_here => Op::Window(window, self.source(a)),
            Op::Scatter { combine, axis, target, index, updates } if fuses && is_here => {
                let target = self.tensor(target, level, &[]);
                let [index, updates] = [index, updates].map(|operand| self.tensor(operand, Level::Updates, &[]));
                Op::Scatter { combine, axis, target, index, updates }
            }
            _ if op.is_element_wise() && !self.is_better_loaded(id, level, steps) => {
                let is_of_scalars = op.operands().iter().all(|&operand| facts.graph[operand].uniform);
                op.map_operands(|operand| {
                    let needs_stretch = !matches!(steps.first(), None | Some(Step::Stretch(_)))
                        && facts.class(operand) != facts.class(id);
                    let steps = if needs_stretch { &before(Step::Stretch(id), steps) } else { steps };
                    if is_of_scalars { self.tensor(operand, level, steps) } else { self.value(operand, level, steps) }
                })
            }
            _ => return self.load(id, level, steps),
        };
        self.push(id, fused)
    }

    fn view(&mut self, id: NodeId, view: View, a: NodeId, level: Level, steps: &[Step]) -> NodeId {
        let facts = self.facts;
        if facts.is_constant(a) {
            return self.tensor(a, level, &[]);
        }
        if let (View::Squeeze(axes), &[step], Some(anchor), Level::Line) = (view, steps, self.anchor, level) {
            let restored = match step {
                Step::Unsqueeze(reduction) => facts.reduced_axes(reduction),
                Step::View(other) => match facts.graph[other].op {
                    Op::View(View::Insert(axis), _) => Some(Axes::one(axis)),
                    _ => None,
                },
                _ => None,
            };
            if restored == Some(axes) && facts.class(a) == facts.class(anchor) {
                return self.value(a, level, &[]);
            }
        }
        let steps = before(Step::View(id), steps);
        match view {
            View::Reshape(_) if !facts.is_dense(a) => self.load(a, level, &steps),
            _ => self.value(a, level, &steps),
        }
    }

    /// Whether an element-wise node is computed once elsewhere, and not again for each way in which it is seen.
    fn is_better_loaded(&self, id: NodeId, level: Level, steps: &[Step]) -> bool {
        let facts = self.facts;
        let op = facts.graph[id].op;
        if id == self.root
            || op.is_condition()
            || self.anchor.is_some_and(|anchor| facts.follows(id, anchor) && (level == Level::Line || steps.is_empty()))
        {
            return false;
        }
        let is_cheap =
            op.operands().iter().all(|&a| facts.graph[a].uniform || matches!(facts.graph[a].op, Op::Input(_)));
        let is_repeated = level == Level::Tile && facts.class(id) != facts.class(self.stage.space);
        let is_viewed = !steps.is_empty();
        (is_viewed && facts.readers(id) > 1 && !is_cheap) || (facts.follows_any(id) && (is_viewed || is_repeated))
    }

    fn source(&mut self, id: NodeId) -> NodeId {
        let place = self.facts.place(id);
        self.access(Access { place, node: id, steps: Vec::new(), level: Level::Tile, is_source: true })
    }

    fn load(&mut self, id: NodeId, level: Level, steps: &[Step]) -> NodeId {
        let place =
            if matches!(self.facts.graph[id].op, Op::Arange(_)) { Place::Positions } else { self.facts.place(id) };
        self.access(Access { place, node: id, steps: steps.to_vec(), level, is_source: false })
    }

    fn access(&mut self, access: Access) -> NodeId {
        let node = access.node;
        let index = position_or_push(&mut self.stage.loads, access);
        self.push(node, Op::Input(index))
    }
}

fn before(step: Step, steps: &[Step]) -> Vec<Step> {
    [&[step], steps].concat()
}

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|own| *own == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
