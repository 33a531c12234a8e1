//! The shape of a view, and where its elements lie in what it views.

use cannbot_spec::ir::{self, Axis, NodeId, View};

use super::poly::Poly;
use super::shapes::{Halt, Inferred, Shapes, last_run};
use super::sizes::{Demand, Extent, Shape};

#[derive(Debug, Clone)]
pub(super) enum Layout {
    /// The place along each of the operand's extents.
    Picks(Vec<Pick>),
    /// The elements keep their order.
    Flat,
    Broadcast,
}

/// `start + step *` the place along one of the view's extents, if any.
#[derive(Debug, Clone)]
pub(super) struct Pick {
    from: Option<usize>,
    start: Poly,
    step: i64,
}

impl Pick {
    pub(super) fn place(&self, index: &[Poly]) -> Poly {
        self.from.map_or_else(Poly::default, |from| &self.start + &(&index[from] * &self.step.into()))
    }
}

/// `order` has, for each extent of the view, the operand's that it is.
fn picks(rank: usize, order: &[Option<usize>]) -> Vec<Pick> {
    let pick = |at| Pick { from: order.iter().position(|&own| own == Some(at)), start: 0.into(), step: 1 };
    (0..rank).map(pick).collect()
}

impl Shapes {
    pub(super) fn viewed(&mut self, id: NodeId, view: View, mut source: Shape) -> Inferred<Shape> {
        let mut order = Vec::from_iter((0..source.len()).map(Some));
        let (shape, layout) = match view {
            View::Reshape(extents) => (self.reshaped(&source, &extents)?, Layout::Flat),
            View::Broadcast(extents) => {
                let wanted = self.spelled(&extents)?.into_iter().flatten().collect();
                (self.broadcast(id, vec![source, wanted])?, Layout::Broadcast)
            }
            View::Slice { axis, start, stop, step } => {
                let (at, step) = (self.locate(&source, axis)?, i64::from(step));
                if step < 0 {
                    return Err(Halt::Beyond("reverses an axis"));
                }
                let length = self.sizes.of(&source[at]);
                let [start, stop] = [(start, 0.into()), (stop, length.clone())].map(|(bound, end)| match bound {
                    Some(bound) => self.whole(bound).map(|bound| self.sizes.place(bound, &length)),
                    None => Ok(end),
                });
                let start = start?;
                let span = self.sizes.at_least_zero(&(&stop? - &start));
                source[at] = Extent::Axis(self.sizes.quotient(&(&span + &(step - 1).into()), &step.into()));
                let mut picks = picks(source.len(), &order);
                picks[at] = Pick { from: Some(at), start, step };
                (source, Layout::Picks(picks))
            }
            View::Along { like, axis } => {
                let mut shape = Shape::from_iter(self.nodes[&like].iter().map(Extent::shrunk));
                let at = self.locate(&shape, axis)?;
                shape[at] = Extent::Axis(self.sizes.elements(&source));
                (shape, Layout::Flat)
            }
            _ => {
                self.reorder(view, &source, &mut order)?;
                let shape = order.iter().map(|at| at.map_or_else(Extent::one, |at| source[at].clone()));
                (shape.collect(), Layout::Picks(picks(source.len(), &order)))
            }
        };
        self.layouts.insert(id, layout);
        Ok(shape)
    }

    fn reorder(&mut self, view: View, source: &[Extent], order: &mut Vec<Option<usize>>) -> Inferred<()> {
        match view {
            View::Permute(axes) => {
                if let Some((_, run)) = last_run(source) {
                    let plain = source.iter().filter(|extent| matches!(extent, Extent::Axis(_))).count();
                    let more = axes.len().saturating_sub(plain);
                    return Err(
                        self.peel(run, true, |peel| (peel.assured, peel.is_exact) = (peel.assured + more, true))
                    );
                }
                *order = axes.into_iter().map(|axis| self.locate(source, axis).map(Some)).collect::<Inferred<_>>()?;
            }
            View::Move { from, to } => {
                let (from, mut others) = (self.locate(source, from)?, source.to_vec());
                others.remove(from);
                order.remove(from);
                order.insert(self.gap(&others, to)?, Some(from));
            }
            View::Insert(axis) => order.insert(self.gap(source, axis)?, None),
            View::Squeeze(axes) => {
                for at in self.located(source, axes)? {
                    let size = self.sizes.of(&source[at]);
                    self.sizes.demand(Demand::Equal(size, 1.into(), "only an axis of size 1 can be dropped"));
                    order.retain(|&own| own != Some(at));
                }
            }
            _ => unreachable!("{view:?} does more than to reorder axes"),
        }
        Ok(())
    }

    /// Where an axis goes that is to have this number.
    fn gap(&mut self, shape: &[Extent], axis: Axis) -> Inferred<usize> {
        match usize::try_from(axis) {
            Ok(count) => self.after(shape, count),
            Err(_) => self.before(shape, usize::from(axis.unsigned_abs()) - 1),
        }
    }

    fn reshaped(&mut self, source: &[Extent], extents: &[ir::Extent]) -> Inferred<Shape> {
        let wanted = self.spelled(extents)?;
        let known = self.sizes.elements(&Vec::from_iter(wanted.iter().flatten().cloned()));
        let elements = self.sizes.elements(source);
        let left_over = || Extent::Axis(self.sizes.quotient(&elements, &known));
        let left_over = wanted.contains(&None).then(left_over);
        let shape = Shape::from_iter(wanted.into_iter().filter_map(|extent| extent.or_else(|| left_over.clone())));
        let demand = Demand::Equal(elements, self.sizes.elements(&shape), "the sizes do not fit a reshape or a split");
        self.sizes.demand(demand);
        Ok(shape)
    }

    /// `None` stands for -1.
    fn spelled(&mut self, extents: &[ir::Extent]) -> Inferred<Vec<Option<Extent>>> {
        let mut spelled = Vec::new();
        for &extent in extents {
            match extent {
                ir::Extent::Inferred => spelled.push(None),
                ir::Extent::Size(size) => spelled.push(Some(Extent::Axis(self.whole(size)?))),
                ir::Extent::Span { of, from, to } => {
                    let shape = self.nodes[&of].clone();
                    let most = if last_run(&shape).is_some() { usize::MAX } else { shape.len() };
                    let mut bound = |bound: Axis| match (bound < 0, usize::from(bound.unsigned_abs()).min(most)) {
                        (true, count) => self.before(&shape, count),
                        (false, count) => self.after(&shape, count),
                    };
                    let (from, to) = (bound(from)?, to.map_or(Ok(shape.len()), &mut bound)?);
                    spelled.extend(shape[from..to.max(from)].iter().cloned().map(Some));
                }
            }
        }
        Ok(spelled)
    }
}
