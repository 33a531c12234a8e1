//! How a product reads a factor: in place through its views if the Cube unit can, and else from a copy in the workspace.

use cannbot_spec::Element;
use cannbot_spec::ir::{Axes, Axis, NodeId, Op, View};

use super::{Access, Facts, Level, Place, Step};

/// A node as views of a dense tensor.
struct Viewed {
    base: NodeId,
    steps: Vec<Step>,
    /// The axis that is a run of memory, counted from the end, if that is known.
    run: Option<Axis>,
    is_dense: bool,
}

impl Viewed {
    fn dense(base: NodeId) -> Self {
        Self { base, steps: Vec::new(), run: Some(-1), is_dense: true }
    }
}

impl Facts {
    /// A matrix whose rows or columns are runs of memory.
    pub(super) fn matrix(&self, factor: NodeId, element: Element) -> Access {
        self.read(factor, element, |viewed| matches!(viewed.run, Some(-2 | -1)))
    }

    pub(super) fn dense_factor(&self, factor: NodeId, element: Element) -> Access {
        self.read(factor, element, |viewed| viewed.is_dense)
    }

    fn read(&self, factor: NodeId, element: Element, suits: impl Fn(&Viewed) -> bool) -> Access {
        let Viewed { base, steps, .. } = Some(self.viewed(factor)).filter(suits).unwrap_or(Viewed::dense(factor));
        let place = match self.place(base) {
            Place::Input(index) if self.are_alike(self.inputs[index], element) => Place::Input(index),
            _ => Place::Factor(self.peeled(base), element),
        };
        Access { place, node: base, steps, level: Level::Tile, is_source: true }
    }

    fn viewed(&self, id: NodeId) -> Viewed {
        match self.graph[id].op {
            Op::Cast(_, a) if !self.graph[a].uniform && self.loses_nothing(id, a) => self.viewed(a),
            Op::View(view, a) if !self.graph[a].uniform => {
                let inner = self.viewed(a);
                if matches!(view, View::Reshape(_)) && !inner.is_dense {
                    return Viewed::dense(id);
                }
                let is_dense = inner.is_dense && (view.keeps_order() || is_identity(view));
                let run = if is_dense { Some(-1) } else { inner.run.and_then(|run| self.moved(run, id, view, a)) };
                Viewed { base: inner.base, steps: [inner.steps, vec![Step::View(id)]].concat(), run, is_dense }
            }
            _ => Viewed::dense(id),
        }
    }

    /// Where a view of `a` has the axis `run`, if that is still a run.
    fn moved(&self, run: Axis, id: NodeId, view: View, a: NodeId) -> Option<Axis> {
        let rank = self.class(a).rank().map(|rank| rank as Axis);
        let from_end = |axis: Axis, rank: Option<Axis>| if axis < 0 { Some(axis) } else { Some(axis - rank?) };
        let inserted = |run: Axis, at: Axis| if run <= at { run - 1 } else { run };
        match view {
            View::Permute(axes) => {
                let rank = axes.len() as Axis;
                Some(axes.iter().position(|&axis| from_end(axis, Some(rank)) == Some(run))? as Axis - rank)
            }
            View::Move { from, to } => match (from_end(from, rank)?, from_end(to, rank)?) {
                (from, to) if from == run => Some(to),
                (from, to) => Some(inserted(run + Axis::from(from > run), to)),
            },
            View::Insert(0) => Some(run),
            View::Insert(axis) => Some(inserted(run, from_end(axis, rank.map(|rank| rank + 1))?)),
            View::Squeeze(Axes::Listed(axes)) => {
                let dropped: Vec<Axis> = axes.iter().map(|&axis| from_end(axis, rank)).collect::<Option<_>>()?;
                (!dropped.contains(&run)).then(|| run + dropped.iter().filter(|&&axis| axis > run).count() as Axis)
            }
            View::Slice { axis, step, .. } => (step == 1 || from_end(axis, rank)? != run).then_some(run),
            View::Broadcast(_) => self.class(a).has_axis_of(self.class(id), run).then_some(run),
            _ => None,
        }
    }
}

fn is_identity(view: View) -> bool {
    matches!(view, View::Permute(axes) if axes.into_iter().eq(0..axes.len() as Axis))
}
