//! The operations that move or combine elements.

use cannbot_base::DType;

use super::Fault;
use super::fold::Fold;
use super::integer::Span;
use super::number::Arithmetic;
use super::offsets::{Offsets, around, strides};
use super::walk::{Value, Walk};
use crate::ir::resolve::position;
use crate::ir::{Axis, Combine, CompareOp, Kind, NodeId, Op, Slide, View, Window};

const INDEX: Kind = Kind::Integer(DType::Int64);

/// One node, whose operands are held whole.
struct Task<'w, 'a, N> {
    walk: &'w Walk<'a, N>,
    kind: Kind,
    dims: &'w [u64],
    count: usize,
}

impl<'a, N: Arithmetic> Walk<'a, N> {
    pub(super) fn restructured(&self, id: NodeId) -> Result<Value<'a, N>, Fault> {
        let shape = &self.resolved.shapes[id.index()];
        let task =
            Task { walk: self, kind: self.kinds[id.index()], dims: shape.dims(), count: shape.elements() as usize };
        Ok(Value::from(match self.graph[id].op {
            _ if task.count == 0 => Vec::new(),
            Op::Arange(_) => (0..task.count as i64).map(|at| N::from_span(at.into())).collect(),
            Op::View(view, a) => match (task.view(view, a)?, self.value(a)) {
                (Some(mut offsets), Some(value)) => (0..task.count).map(|_| value.get(offsets.step())).collect(),
                (_, value) => return Ok(value.expect("it is held until its last reader").clone()),
            },
            Op::Concat(axis, a, b) => task.concat(task.axis(axis)?, [a, b]),
            Op::Reduce(combine, _, a) => task.reduce(combine, a),
            Op::Scan(combine, axis, a) => task.scan(combine, task.axis(axis)?, a),
            Op::Gather { axis, source, index } => task.gather(task.axis(axis)?, source, index)?,
            Op::Scatter { combine, axis, target, index, updates } => {
                task.scatter(combine, task.axis(axis)?, [target, index, updates])?
            }
            Op::Window(window, a) => task.window(window, a),
            Op::Matmul(a, b) | Op::Conv { x: a, weight: b, .. } => self.product(id, [a, b]),
            op => match self.extreme_test(id) {
                Some((a, extreme)) => task.is_extreme(a, extreme),
                None => unreachable!("{op:?} is part of a chain"),
            },
        }))
    }
}

impl<N: Arithmetic> Task<'_, '_, N> {
    fn axis(&self, axis: Axis) -> Result<usize, Fault> {
        position(axis, self.dims.len()).map_err(Fault::Misfit)
    }

    fn dims_of(&self, id: NodeId) -> &[u64] {
        self.walk.resolved.dims(id)
    }

    fn count_of(&self, id: NodeId) -> usize {
        self.walk.resolved.shapes[id.index()].elements() as usize
    }

    /// `None` if the elements keep their order.
    fn view(&self, view: View, a: NodeId) -> Result<Option<Offsets>, Fault> {
        let (mut steps, mut first) = (strides(self.dims_of(a)), 0);
        match view {
            View::Reshape(_) | View::Insert(_) | View::Squeeze(_) | View::Along { .. } => return Ok(None),
            View::Broadcast(_) => {}
            View::Permute(axes) => {
                steps = axes.into_iter().map(|axis| Ok(steps[self.axis(axis)?])).collect::<Result<_, Fault>>()?;
            }
            View::Move { from, to } => {
                let step = steps.remove(self.axis(from)?);
                steps.insert(self.axis(to)?, step);
            }
            View::Slice { axis, start, stop, step } => {
                let at = self.axis(axis)?;
                let sliced = self.walk.resolved.slice(self.dims_of(a)[at], start, stop, step).map_err(Fault::Misfit)?;
                first = sliced.first as isize * steps[at];
                steps[at] = steps[at].saturating_mul(step as isize);
            }
        }
        Ok(Some(Offsets::new(self.dims, &steps, first)))
    }

    fn concat(&self, axis: usize, parts: [NodeId; 2]) -> Vec<N> {
        let [outer, ..] = around(self.dims, axis);
        let parts = parts.map(|part| (self.walk.reader(part, self.kind), self.count_of(part) / outer));
        let mut values = Vec::with_capacity(self.count);
        for row in 0..outer {
            parts.iter().for_each(|(read, length)| values.extend((row * length..(row + 1) * length).map(read)));
        }
        values
    }

    fn reduce(&self, combine: Combine, a: NodeId) -> Vec<N> {
        let (read, mut offsets) = (self.walk.reader(a, self.kind), Offsets::broadcast(self.dims, self.dims_of(a)));
        let mut folds = vec![Fold::new(combine, self.kind); self.count];
        (0..self.count_of(a)).for_each(|at| folds[offsets.step()].include(read(at)));
        folds.iter().map(Fold::value).collect()
    }

    fn scan(&self, combine: Combine, axis: usize, a: NodeId) -> Vec<N> {
        let (read, [outer, length, inner]) = (self.walk.reader(a, self.kind), around(self.dims, axis));
        let (mut values, mut folds) = (Vec::with_capacity(self.count), Vec::new());
        for _ in 0..outer {
            folds.clear();
            folds.resize(inner, Fold::new(combine, self.kind));
            for _ in 0..length {
                for fold in &mut folds {
                    fold.include(read(values.len()));
                    values.push(fold.value());
                }
            }
        }
        values
    }

    /// The offsets in `tensor` of the lines along an axis, for each element of `dims`; and the step along a line.
    fn lines(&self, tensor: NodeId, axis: usize, dims: &[u64]) -> (Offsets, usize) {
        let mut steps = strides(self.dims_of(tensor));
        let step = std::mem::take(&mut steps[axis]);
        (Offsets::new(dims, &steps, 0), step as usize)
    }

    fn either(&self, a: N, b: N) -> N {
        match self.kind {
            Kind::Integer(_) => N::from_span(a.span().hull(b.span())),
            _ => N::from_ends([0.0, 1.0]).select(a, b),
        }
    }

    fn gather(&self, axis: usize, source: NodeId, index: NodeId) -> Result<Vec<N>, Fault> {
        let (read, indices) = (self.walk.reader(source, self.kind), self.walk.reader(index, INDEX));
        let (mut lines, step) = self.lines(source, axis, self.dims);
        let (mut offsets, length) = (Offsets::broadcast(self.dims_of(index), self.dims), self.dims_of(source)[axis]);
        let element = |_| {
            let line = lines.step();
            let mut taken = places(indices(offsets.step()).span(), length)?.map(|place| read(line + place * step));
            let first = taken.next().expect("an index in range names a place");
            Ok(taken.fold(first, |a, b| self.either(a, b)))
        };
        (0..self.count).map(element).collect()
    }

    fn scatter(&self, combine: Option<Combine>, axis: usize, operands: [NodeId; 3]) -> Result<Vec<N>, Fault> {
        let [target, index, updates] = operands;
        let (indices, update) = (self.walk.reader(index, INDEX), self.walk.reader(updates, self.kind));
        let (mut lines, step) = self.lines(target, axis, self.dims_of(index));
        let mut values: Vec<N> = (0..self.count).map(self.walk.reader(target, self.kind)).collect();
        let begun = |combine, value: &N| {
            let mut fold = Fold::new(combine, self.kind);
            fold.include(*value);
            fold
        };
        let mut folds: Vec<Fold<N>> =
            combine.map_or_else(Vec::new, |combine| values.iter().map(|value| begun(combine, value)).collect());
        for at in 0..self.count_of(index) {
            let (line, span) = (lines.step(), indices(at).span());
            let is_certain = span.point().is_some();
            for place in places(span, self.dims[axis])?.map(|place| line + place * step) {
                let unchanged = || combine.map_or(values[place], |combine| Fold::new(combine, self.kind).value());
                let term = if is_certain { update(at) } else { self.either(update(at), unchanged()) };
                match folds.get_mut(place) {
                    Some(fold) => fold.include(term),
                    None => values[place] = term,
                }
            }
        }
        values.iter_mut().zip(&folds).for_each(|(value, fold)| *value = fold.value());
        Ok(values)
    }

    fn window(&self, window: Window, a: NodeId) -> Vec<N> {
        let (read, from) = (self.walk.reader(a, self.kind), self.dims_of(a));
        let (first, steps) = (from.len() - window.slides.len(), strides(from));
        // For each of three axes and each window along it, the offsets of its places.
        let mut axes = [(); 3].map(|()| vec![vec![0]]);
        for ((windows, slide), axis) in axes.iter_mut().zip(window.slides).zip(first..) {
            let offsets = |at| covered(slide, at, from[axis]).map(|place| place * steps[axis] as usize).collect();
            *windows = (0..self.dims[axis]).map(offsets).collect();
        }
        let plane = from[first..].iter().product::<u64>() as usize;
        let mut values = Vec::with_capacity(self.count);
        for start in (0..self.count_of(a)).step_by(plane) {
            for (outer, middle) in axes[0].iter().flat_map(|outer| axes[1].iter().map(move |middle| (outer, middle))) {
                let rows: Vec<usize> = outer.iter().flat_map(|a| middle.iter().map(move |b| start + a + b)).collect();
                for inner in &axes[2] {
                    let mut fold = Fold::new(window.combine, self.kind);
                    rows.iter().for_each(|row| inner.iter().for_each(|place| fold.include(read(row + place))));
                    values.push(fold.value());
                }
            }
        }
        values
    }

    /// Some element is the extreme, so one that alone can be it is it.
    fn is_extreme(&self, a: NodeId, extreme: NodeId) -> Vec<N> {
        let [read, best] = [a, extreme].map(|id| self.walk.reader(id, Kind::Real));
        let mut offsets = Offsets::broadcast(self.dims_of(extreme), self.dims);
        let mut candidates = vec![(0, 0); self.count_of(extreme)];
        let test = |at| {
            let line = offsets.step();
            let truth = read(at).compare(CompareOp::Eq, best(line));
            if truth.ends()[1] == 1.0 {
                candidates[line] = (candidates[line].0 + 1, at);
            }
            truth
        };
        let mut values: Vec<N> = (0..self.count).map(test).collect();
        for (line, &(count, at)) in candidates.iter().enumerate() {
            if count == 1 && best(line).ends() != [f64::NEG_INFINITY, f64::INFINITY] {
                values[at] = N::from_real(1.0);
            }
        }
        values
    }
}

/// The places along an axis that an index can name.
#[inline]
fn places(index: Span, length: u64) -> Result<impl Iterator<Item = usize>, Fault> {
    let size = length as i64;
    let (low, high) = (index.low.max(-size), index.high.min(size - 1));
    if low > high {
        return Err(Fault::IndexOutOfRange { index: index.low, length: length as usize });
    }
    Ok((low..high + 1).map(move |place| if place < 0 { place + size } else { place } as usize))
}

/// The places of one window that are not in the padding.
fn covered(slide: Slide, window: u64, length: u64) -> impl Iterator<Item = usize> {
    let padded =
        (0..u64::from(slide.size)).map(move |at| window * u64::from(slide.stride) + at * u64::from(slide.dilation));
    padded
        .filter_map(move |place| place.checked_sub(slide.padding.into()).filter(|&place| place < length))
        .map(|place| place as usize)
}
