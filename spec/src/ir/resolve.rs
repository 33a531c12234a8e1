//! The shape of every node and the value of every uniform one, for one call. This is where shapes are found to misfit.

use cannbot_base::Shape;

use super::product::matmul_shape;
use super::{Axes, Axis, Extent, Graph, NodeId, Op, View};

#[derive(Debug, Clone, Default)]
pub struct Resolved {
    /// By node. A dead node has no dimensions.
    pub shapes: Vec<Shape>,
    /// By node; NaN for one that is not uniform. A condition is 0 or 1.
    pub scalars: Vec<f64>,
}

/// Why a node has no shape for this call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Misfit {
    pub node: NodeId,
    pub message: String,
}

type Fitted<T> = Result<T, String>;

/// The elements that a Python slice takes from an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sliced {
    pub first: u64,
    pub count: u64,
}

impl Sliced {
    pub fn new(length: u64, start: Option<i64>, stop: Option<i64>, step: i64) -> Self {
        let length = length as i64;
        let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let place = |bound: i64| if bound < 0 { bound.saturating_add(length) } else { bound }.clamp(low, high);
        let (from, to) = if step > 0 { (low, high) } else { (high, low) };
        let (from, to) = (start.map_or(from, place), stop.map_or(to, place));
        let count = ((to - from) * step.signum()).max(0).unsigned_abs().div_ceil(step.unsigned_abs());
        Self { first: if count == 0 { 0 } else { from as u64 }, count }
    }
}

/// The axis counted from the front.
pub fn position(axis: Axis, rank: usize) -> Fitted<usize> {
    let from_front = if axis < 0 { i64::from(axis) + rank as i64 } else { axis.into() };
    (usize::try_from(from_front).ok().filter(|&at| at < rank))
        .ok_or_else(|| format!("axis {axis} does not exist in a tensor of {rank} dimensions"))
}

impl Axes {
    /// For each axis of a tensor, whether it is one of these.
    pub fn mask(self, rank: usize) -> Fitted<Vec<bool>> {
        let axes = match self {
            Self::All => return Ok(vec![true; rank]),
            Self::Listed(axes) => axes,
            Self::Stretched(_) => return Err("the axes of `sum_to_size` depend on the sizes of a call".to_owned()),
        };
        let mut mask = vec![false; rank];
        for axis in axes {
            if std::mem::replace(&mut mask[position(axis, rank)?], true) {
                return Err(format!("axis {axis} is named twice for a tensor of {rank} dimensions"));
            }
        }
        Ok(mask)
    }
}

pub fn broadcast(a: &[u64], b: &[u64]) -> Fitted<Vec<u64>> {
    let rank = a.len().max(b.len());
    let size = |dims: &[u64], axis: usize| (axis + dims.len()).checked_sub(rank).map_or(1, |at| dims[at]);
    let joined = (0..rank).map(|axis| match (size(a, axis), size(b, axis)) {
        (1, size) | (size, 1) => Ok(size),
        (left, right) if left == right => Ok(left),
        _ => Err(format!("the shapes {a:?} and {b:?} do not broadcast")),
    });
    joined.collect()
}

impl Graph {
    /// `attrs` and `dims` are the values of the spec's attributes and dimension names.
    pub fn resolve(&self, inputs: &[Shape], attrs: &[f64], dims: &[u64]) -> Result<Resolved, Misfit> {
        let mut resolved = Resolved { shapes: vec![Shape::default(); self.len()], scalars: vec![f64::NAN; self.len()] };
        for (id, node) in self.live_nodes() {
            let misfit = |message| Misfit { node: id, message };
            match node.op {
                Op::Input(index) => resolved.shapes[id.index()] = inputs[index].clone(),
                Op::Attr(index) => resolved.scalars[id.index()] = attrs[index],
                Op::Dim(index) => resolved.scalars[id.index()] = dims[index] as f64,
                op if node.uniform => resolved.scalars[id.index()] = resolved.scalar(op).map_err(misfit)?,
                op => {
                    let dims = resolved.shape(op).map_err(misfit)?;
                    resolved.shapes[id.index()] = Shape::new(dims).map_err(|error| misfit(error.to_string()))?;
                }
            }
        }
        Ok(resolved)
    }
}

impl Resolved {
    pub fn dims(&self, id: NodeId) -> &[u64] {
        self.shapes[id.index()].dims()
    }

    /// The value of a uniform node that stands where a whole number must.
    pub fn whole(&self, id: NodeId) -> Fitted<i64> {
        match self.scalars[id.index()] {
            value if value.fract() == 0.0 => Ok(value as i64),
            value => Err(format!("expected a whole number, found {value}")),
        }
    }

    /// Where a `View::Slice` of `source` starts, and how many elements it takes.
    pub fn slice(&self, length: u64, start: Option<NodeId>, stop: Option<NodeId>, step: i32) -> Fitted<Sliced> {
        let bound = |bound: Option<NodeId>| bound.map(|id| self.whole(id)).transpose();
        Ok(Sliced::new(length, bound(start)?, bound(stop)?, step.into()))
    }

    fn size(&self, id: NodeId) -> Fitted<u64> {
        let size = self.whole(id)?;
        u64::try_from(size).map_err(|_| format!("a size cannot be {size}"))
    }

    fn scalar(&self, op: Op) -> Fitted<f64> {
        let of = |id: NodeId| self.scalars[id.index()];
        let truth = |truth: bool| f64::from(u8::from(truth));
        Ok(match op {
            Op::Number(literal) => literal.value(),
            Op::Integer(value) => value as f64,
            Op::Truth(value) => truth(value),
            Op::Size(axes, a) => {
                let sizes = self.dims(a).iter().zip(axes.mask(self.dims(a).len())?);
                sizes.filter(|(_, counted)| *counted).map(|(&size, _)| size as f64).product()
            }
            Op::Unary(function, a) => function.apply(of(a)),
            Op::Binary(function, a, b) => function.apply(of(a), of(b)),
            Op::Compare(function, a, b) => truth(function.apply(of(a), of(b))),
            Op::Logic(function, a, b) => truth(function.apply(of(a) != 0.0, of(b) != 0.0)),
            Op::Not(a) => 1.0 - of(a),
            Op::Select(condition, a, b) => of(if of(condition) == 0.0 { b } else { a }),
            Op::Cast(_, a) => f64::from(of(a) as f32),
            _ => unreachable!("{op:?} is never uniform"),
        })
    }

    fn shape(&self, op: Op) -> Fitted<Vec<u64>> {
        match op {
            Op::Arange(count) => Ok(vec![self.whole(count)?.max(0) as u64]),
            Op::View(view, a) => self.viewed(view, self.dims(a)),
            Op::Concat(axis, a, b) => {
                let (a, b) = (self.dims(a), self.dims(b));
                let at = agreeing_axis(axis, a, b, "cannot be joined along")?;
                Ok(with(a, at, a[at] + b[at]))
            }
            Op::Reduce(_, Axes::Stretched(like), a) => {
                let (dims, like) = (self.dims(a), self.dims(like));
                match broadcast(dims, like).is_ok_and(|joined| joined == dims) {
                    true => Ok([&vec![1; dims.len() - like.len()], like].concat()),
                    false => Err(format!("the shape {dims:?} cannot be summed to {like:?}")),
                }
            }
            Op::Reduce(combine, axes, a) => {
                let sizes = self.dims(a).iter().zip(axes.mask(self.dims(a).len())?);
                let kept = sizes.map(|(&size, reduced)| match (size, reduced, combine) {
                    (0, true, super::Combine::Max | super::Combine::Min) => {
                        Err(format!("an empty axis has no {}", combine.name()))
                    }
                    _ => Ok(if reduced { 1 } else { size }),
                });
                kept.collect()
            }
            Op::Scan(_, axis, a) => position(axis, self.dims(a).len()).map(|_| self.dims(a).to_vec()),
            Op::Gather { axis, source, index } => {
                let (source, index) = (self.dims(source), self.dims(index));
                if source.len() != index.len() {
                    return Err(format!("the indices {index:?} must have as many dimensions as the tensor {source:?}"));
                }
                let at = position(axis, source.len())?;
                let dims = broadcast(&with(source, at, 1), index)?;
                match source[at] == 0 && !dims.contains(&0) {
                    true => Err("nothing can be taken from an empty axis".to_owned()),
                    false => Ok(dims),
                }
            }
            Op::Scatter { axis, target, index, updates, .. } => {
                let (target, index, updates) = (self.dims(target), self.dims(index), self.dims(updates));
                if index != updates {
                    return Err(format!("the indices {index:?} and the updates {updates:?} must have one shape"));
                }
                let at = agreeing_axis(axis, target, index, "cannot be scattered along")?;
                match target[at] == 0 && !index.contains(&0) {
                    true => Err("nothing can be scattered into an empty axis".to_owned()),
                    false => Ok(target.to_vec()),
                }
            }
            Op::Window(window, a) => {
                let mut dims = self.dims(a).to_vec();
                let first = position(-(window.slides.len() as Axis), dims.len())?;
                for (size, slide) in dims[first..].iter_mut().zip(window.slides) {
                    *size = (slide.count(*size, window.ceil_mode))
                        .ok_or_else(|| format!("a window of {} does not fit an axis of {size}", slide.reach()))?;
                }
                Ok(dims)
            }
            Op::Matmul(a, b) => matmul_shape(self.dims(a), self.dims(b)),
            Op::Conv { conv, x, weight, groups } => conv.shape(self.dims(x), self.dims(weight), self.size(groups)?),
            _ => op.operands().into_iter().try_fold(Vec::new(), |dims, operand| broadcast(&dims, self.dims(operand))),
        }
    }

    fn viewed(&self, view: View, dims: &[u64]) -> Fitted<Vec<u64>> {
        let rank = dims.len();
        let mut result = dims.to_vec();
        match view {
            View::Reshape(extents) => return reshaped(dims, &self.spelled(&extents)?),
            View::Broadcast(extents) => {
                let wanted: Option<Vec<u64>> = self.spelled(&extents)?.into_iter().collect();
                return broadcast(dims, &wanted.ok_or("a broadcast cannot have a size of -1")?);
            }
            View::Permute(axes) if axes.len() == rank => {
                Axes::Listed(axes).mask(rank)?;
                return axes.into_iter().map(|axis| Ok(dims[position(axis, rank)?])).collect();
            }
            View::Permute(axes) => return Err(format!("{} axes cannot transpose the shape {dims:?}", axes.len())),
            View::Move { from, to } => {
                let size = result.remove(position(from, rank)?);
                result.insert(position(to, rank)?, size);
            }
            View::Insert(axis) => result.insert(position(axis, rank + 1)?, 1),
            View::Squeeze(axes) => {
                let (dropped, kept): (Vec<_>, Vec<_>) = dims.iter().zip(axes.mask(rank)?).partition(|(_, gone)| *gone);
                if let Some((size, _)) = dropped.iter().find(|(size, _)| **size != 1) {
                    return Err(format!("an axis of size {size} cannot be dropped from the shape {dims:?}"));
                }
                return Ok(kept.into_iter().map(|(&size, _)| size).collect());
            }
            View::Slice { axis, start, stop, step } => {
                let at = position(axis, rank)?;
                result[at] = self.slice(dims[at], start, stop, step)?.count;
            }
            View::Along { like, axis } => {
                let &[size] = dims else { return Err(format!("expected one dimension, found the shape {dims:?}")) };
                let ones = vec![1; self.dims(like).len()];
                return Ok(with(&ones, position(axis, ones.len())?, size));
            }
        }
        Ok(result)
    }

    /// `None` stands for -1.
    fn spelled(&self, extents: &[Extent]) -> Fitted<Vec<Option<u64>>> {
        let mut sizes = Vec::new();
        for &extent in extents {
            match extent {
                Extent::Inferred => sizes.push(None),
                Extent::Size(size) => sizes.push(Some(self.size(size)?)),
                Extent::Span { of, from, to } => {
                    let span = Sliced::new(self.dims(of).len() as u64, Some(from.into()), to.map(i64::from), 1);
                    sizes.extend(self.dims(of)[span.first as usize..][..span.count as usize].iter().copied().map(Some));
                }
            }
        }
        Ok(sizes)
    }
}

fn with(dims: &[u64], at: usize, size: u64) -> Vec<u64> {
    let mut dims = dims.to_vec();
    dims[at] = size;
    dims
}

/// The axis counted from the front, if the shapes agree on every other.
fn agreeing_axis(axis: Axis, a: &[u64], b: &[u64], verb: &str) -> Fitted<usize> {
    let at = position(axis, a.len())?;
    match a.len() == b.len() && with(a, at, 0) == with(b, at, 0) {
        true => Ok(at),
        false => Err(format!("the shapes {a:?} and {b:?} {verb} axis {axis}: they must agree on every other")),
    }
}

fn reshaped(dims: &[u64], wanted: &[Option<u64>]) -> Fitted<Vec<u64>> {
    let elements: u64 = dims.iter().product();
    let known = wanted.iter().flatten().try_fold(1u64, |product, &size| product.checked_mul(size));
    let left_over = known.and_then(|known| elements.checked_div(known)).unwrap_or(0);
    let result: Vec<u64> = wanted.iter().map(|size| size.unwrap_or(left_over)).collect();
    if result.iter().try_fold(1u64, |product, &size| product.checked_mul(size)) == Some(elements) {
        return Ok(result);
    }
    let spelled: Vec<i64> = wanted.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
    Err(format!("the shape {dims:?} cannot become {spelled:?}"))
}
