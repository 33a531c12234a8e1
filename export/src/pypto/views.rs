//! The shapes of views. Most only give the same atoms other axes, and cost the kernel nothing.

use cannbot_spec::ir::{BinaryOp, Extent, NodeId, Op, View};

use super::infer::{Inference, Inferred, Stop, fix_rank, place, places};
use super::shapes::{Atom, Axis, Size, SizeId, atoms_of, sizes_of};

impl Inference<'_> {
    pub(super) fn viewed(&mut self, view: View, source: NodeId) -> Inferred<Vec<Axis>> {
        let mut shape = self.shapes.of(source).to_vec();
        match view {
            View::Reshape(extents) => return self.reshaped(&shape, &extents),
            View::Broadcast(extents) => {
                let wanted = Vec::from_iter(self.spelled(&extents)?.into_iter().flatten());
                return self.broadcast(&shape, &wanted, false);
            }
            View::Permute(axes) => {
                fix_rank(&shape, axes.len())?;
                return axes.into_iter().map(|axis| Ok(shape[place(&shape, axis, 0)?].clone())).collect();
            }
            View::Move { from, to } => {
                let moved = shape.remove(place(&shape, from, 0)?);
                shape.insert(place(&shape, to, 1)?, moved);
            }
            View::Insert(axis) => shape.insert(place(&shape, axis, 1)?, Axis::default()),
            View::Squeeze(axes) => {
                let dropped = places(&shape, axes)?;
                for &at in &dropped {
                    self.equate(shape[at].sizes(), Vec::new());
                }
                shape = (0..shape.len()).filter(|at| !dropped.contains(at)).map(|at| shape[at].clone()).collect();
            }
            View::Along { like, axis } => {
                let atoms = atoms_of(&shape);
                shape = self.shapes.of(like).iter().map(|axis| Axis { atoms: Vec::new(), group: axis.group }).collect();
                let at = place(&shape, axis, 0)?;
                shape[at].atoms = atoms;
            }
            View::Slice { start: None, stop: None, step: 1, .. } => {}
            View::Slice { axis, start, stop, step: 1 } => {
                let at = place(&shape, axis, 0)?;
                let atom = self.along(&std::mem::take(&mut shape[at]))?;
                if !self.takes_one(start, stop) {
                    let atom = atom.ok_or(Stop::Refuse("slices an axis of size 1"))?;
                    let size = self.shapes.size(Size::Sliced { of: atom.size, start, stop }, "part");
                    shape[at].atoms.push(Atom { size, ..atom });
                }
            }
            View::Slice { .. } => return Err(Stop::Refuse("slices with a step, which PyPTO's views do not have")),
        }
        Ok(shape)
    }

    fn takes_one(&self, start: Option<NodeId>, stop: Option<NodeId>) -> bool {
        let graph = &self.spec.graph;
        match (start.map_or(Some(0.0), |start| graph.literal(start)), stop.map(|stop| graph[stop].op)) {
            (Some(start), None | Some(Op::Size(..))) => start == -1.0,
            (Some(start), Some(Op::Integer(stop))) => stop != 0 && stop as f64 == start + 1.0,
            _ => false,
        }
    }

    /// A new axis whose size is a uniform node.
    pub(super) fn axis_of(&mut self, size: NodeId) -> Axis {
        Axis::of(self.factors(size).into_iter().map(|size| self.shapes.atom(size)).collect())
    }

    fn factors(&mut self, size: NodeId) -> Vec<SizeId> {
        let graph = &self.spec.graph;
        let is_plain = |id: NodeId| matches!(graph[id].op, Op::Dim(_) | Op::Size(..) | Op::Integer(1..));
        match graph[size].op {
            Op::Integer(1) => Vec::new(),
            Op::Integer(literal @ 0..) => vec![self.shapes.size(Size::Literal(literal.unsigned_abs()), "")],
            Op::Dim(index) => Vec::from_iter(self.shapes.dims[index]),
            Op::Size(axes, a) => {
                let shape = self.shapes.of(a);
                places(shape, axes).unwrap_or_default().into_iter().flat_map(|at| shape[at].sizes()).collect()
            }
            Op::Binary(BinaryOp::Mul, a, b) if is_plain(a) && is_plain(b) => {
                [self.factors(a), self.factors(b)].concat()
            }
            _ => vec![self.shapes.size(Size::Value(size), "length")],
        }
    }

    /// `None` stands for -1.
    fn spelled(&mut self, extents: &[Extent]) -> Inferred<Vec<Option<Axis>>> {
        let mut axes = Vec::new();
        for &extent in extents {
            match extent {
                Extent::Inferred => axes.push(None),
                Extent::Size(size) => axes.push(Some(self.axis_of(size))),
                Extent::Span { of, from, to } => {
                    let shape = self.shapes.of(of);
                    // A bound lies between two axes, and Python clamps one that is past the end.
                    let bound = |bound: i8| match place(shape, bound - i8::from(bound > 0), 0) {
                        _ if bound == 0 => Ok(0),
                        Err(Stop::Refuse(_)) => Ok(if bound < 0 { 0 } else { shape.len() }),
                        found => found.map(|at| at + usize::from(bound > 0)),
                    };
                    let (from, to) = (bound(from)?, to.map_or(Ok(shape.len()), bound)?);
                    axes.extend(shape[from..to.max(from)].iter().cloned().map(Some));
                }
            }
        }
        Ok(axes)
    }

    fn reshaped(&mut self, source: &[Axis], extents: &[Extent]) -> Inferred<Vec<Axis>> {
        let (atoms, wanted) = (atoms_of(source), self.spelled(extents)?);
        self.measure(&atoms);
        if let Some(shape) = regrouped(&atoms, &wanted) {
            return Ok(shape);
        }
        self.shapes.recut.insert(self.node);
        let (of, by) = (sizes_of(&atoms), Vec::from_iter(wanted.iter().flatten().flat_map(Axis::sizes)));
        if !wanted.contains(&None) {
            self.equate(of.clone(), by.clone());
        }
        let mut shape = Vec::new();
        for axis in wanted {
            let share = || Size::Share { of: of.clone(), by: by.clone() };
            let sizes = axis.as_ref().map_or_else(|| vec![self.shapes.size(share(), "part")], Axis::sizes);
            let atoms = sizes.into_iter().map(|size| self.shapes.atom(size)).collect();
            shape.push(Axis { atoms, group: axis.and_then(|axis| axis.group) });
        }
        self.measure(&atoms_of(&shape));
        Ok(shape)
    }
}

/// The atoms in their order under the wanted axes, if these only group them in another way.
fn regrouped(mut atoms: &[Atom], wanted: &[Option<Axis>]) -> Option<Vec<Axis>> {
    let left_over = atoms.len().checked_sub(wanted.iter().flatten().map(|axis| axis.atoms.len()).sum())?;
    let sorted = |atoms: &[Atom]| {
        let mut sizes = sizes_of(atoms);
        sizes.sort_unstable();
        sizes
    };
    let mut shape = Vec::new();
    for axis in wanted {
        let own = atoms.split_off(..axis.as_ref().map_or(left_over, |axis| axis.atoms.len()))?;
        if axis.as_ref().is_some_and(|axis| sorted(&axis.atoms) != sorted(own)) {
            return None;
        }
        shape.push(Axis { atoms: own.to_vec(), group: axis.as_ref().and_then(|axis| axis.group) });
    }
    atoms.is_empty().then_some(shape)
}
