//! The sizes that can vary in a spec's shapes, read off one call that fits.

use cannbot_base::Shape;
use cannbot_spec::ir::Resolved;
use cannbot_spec::{Binding, Dim, Shapes, Sizes, Spec, TensorDecl};

/// How far above a wanted size the search for one that fits goes.
const NEARBY: u64 = 8;
/// The least value of a size is looked for up to here, and then among the divisors of one that fits.
const SMALL: u64 = 12;
/// Of so many equal axes, every subset is tried to find those that must agree.
const MAX_EQUAL: usize = 10;

#[derive(Debug, Clone, Copy)]
enum Extent {
    /// One of the sizes.
    Free(usize),
    /// Broadcast, so it stays 1.
    One,
    /// An expression in brackets.
    Computed,
}

pub(super) struct Geometry<'a> {
    spec: &'a Spec,
    inputs: Vec<Vec<Extent>>,
    /// How many of the sizes are those of `...`. The spec's dimension names come next.
    rest: usize,
    example: Vec<u64>,
    least: Vec<u64>,
    /// Whether a size is a multiple of its least value.
    is_stepped: Vec<bool>,
    /// The sizes of the largest input, outermost first.
    pub(super) main: Vec<usize>,
}

/// A call that fits, and what it costs.
#[derive(Debug, Clone)]
pub(super) struct Fit {
    pub(super) binding: Binding,
    /// The elements of its largest tensor or intermediate, or as many as its products cost.
    pub(super) work: u64,
}

impl Fit {
    /// Tries the quick checks first, since a refusal by `bind` looks for its place in the file.
    pub(super) fn of(spec: &Spec, shapes: &[Shape]) -> Option<Self> {
        let attrs: Vec<f64> = spec.attrs().values().copied().collect();
        let resolved = spec.graph.resolve(shapes, &attrs, &spec.sizes_of(shapes).ok()?.named).ok()?;
        let work = resolved
            .shapes
            .iter()
            .chain(shapes)
            .map(Shape::elements)
            .max()?
            .max(super::products::work(spec, &resolved));
        let binding = (work <= super::MAX_DESIGNED_BYTES).then(|| spec.bind(spec.types()[0], shapes).ok())??;
        super::is_affordable(spec, &binding).then_some(Self { binding, work })
    }
}

impl<'a> Geometry<'a> {
    /// Axes of inputs without brackets are taken to be one size where the example has them equal.
    pub(super) fn new(spec: &'a Spec, example: &[Shape]) -> Option<Self> {
        let sizes = spec.sizes_of(example).ok()?;
        let rest = if spec.rest_input().is_some() { &sizes.rest[..] } else { &[] };
        let mut own = Self {
            spec,
            inputs: vec![Vec::new(); example.len()],
            rest: rest.len(),
            example: [rest, &sizes.named].concat(),
            least: Vec::new(),
            is_stepped: Vec::new(),
            main: Vec::new(),
        };
        let mut order: Vec<usize> = (0..example.len()).filter(|&input| spec.inputs[input].like.is_none()).collect();
        order.sort_by_key(|&input| std::cmp::Reverse((example[input].elements(), example[input].dims().len())));
        let largest = order[0];
        order.sort_by_key(|&input| spec.inputs[input].pattern.is_none());
        for input in order {
            own.inputs[input] = match &spec.inputs[input].pattern {
                Some(pattern) => pattern.0.iter().flat_map(|dim| own.declared(dim)).collect(),
                None if spec.has_products() => own.unrelated(example[input].dims(), input == largest || input == 0),
                None => own.inferred(example[input].dims(), input == largest),
            };
        }
        if spec.has_products() {
            own.tie_equal_sizes();
        }
        let axes = own.inputs[largest].iter().enumerate();
        own.main = axes.filter_map(|(axis, extent)| extent.size().or_else(|| own.size_behind(largest, axis))).collect();
        own.find_least();
        Some(own)
    }

    fn declared(&self, dim: &Dim) -> Vec<Extent> {
        match dim {
            Dim::Rest => (0..self.rest).map(Extent::Free).collect(),
            Dim::Name(name) => self
                .spec
                .dims
                .iter()
                .position(|own| own == name)
                .map(|at| Extent::Free(self.rest + at))
                .into_iter()
                .collect(),
            Dim::Computed(..) => vec![Extent::Computed],
        }
    }

    /// The size that an expression such as `2 * D` grows with.
    fn size_behind(&self, input: usize, axis: usize) -> Option<usize> {
        let length = |sizes: &[u64]| Some(self.shapes(sizes)?[input].dims()[axis]);
        let doubled = |size: usize| length(&self.changed(&self.example, size, 2 * self.example[size])[0]);
        (0..self.count()).rfind(|&size| doubled(size) > length(&self.example))
    }

    fn inferred(&mut self, dims: &[u64], is_largest: bool) -> Vec<Extent> {
        let mut extents: Vec<Extent> = Vec::new();
        for (from_end, &size) in dims.iter().rev().enumerate() {
            let is_free =
                |own: &usize| self.example[*own] == size && extents.iter().all(|taken| taken.size() != Some(*own));
            let aligned = self.inputs.iter().filter_map(|other| other.iter().rev().nth(from_end)?.size());
            let elsewhere = (0..self.example.len()).filter(|_| size > 1);
            extents.push(match aligned.chain(elsewhere).find(is_free) {
                Some(known) => Extent::Free(known),
                None if size == 1 && !is_largest => Extent::One,
                None => {
                    self.example.push(size);
                    Extent::Free(self.example.len() - 1)
                }
            });
        }
        extents.reverse();
        extents
    }

    fn unrelated(&mut self, dims: &[u64], can_grow_from_one: bool) -> Vec<Extent> {
        let extent = |&size: &u64| {
            if size == 1 && !can_grow_from_one {
                return Extent::One;
            }
            self.example.push(size);
            Extent::Free(self.example.len() - 1)
        };
        dims.iter().map(extent).collect()
    }

    /// The place of a product's axis says nothing of its size. So equal sizes are one only if they must change together.
    fn tie_equal_sizes(&mut self) {
        let (count, declared) = (self.count(), self.rest + self.spec.dims.len());
        let mut leaders: Vec<Option<usize>> = vec![None; count];
        for size in 0..count {
            let is_open = |other: &usize| leaders[*other].is_none() && self.example[*other] == self.example[size];
            let equal: Vec<usize> = (size..count).filter(is_open).collect();
            if leaders[size].is_some() {
                continue;
            }
            let members = |subset: u32| (0..equal.len()).filter(move |at| subset & (1 << at) != 0).map(|at| equal[at]);
            let mut subsets: Vec<u32> = (1..1 << equal.len().min(MAX_EQUAL)).step_by(2).collect();
            subsets.sort_by_key(|subset| subset.count_ones());
            let tied = subsets
                .into_iter()
                .map(|subset| Vec::from_iter(members(subset)))
                .find(|own| self.doubled(own).is_some());
            for member in tied.unwrap_or(equal) {
                leaders[member] = Some(if member < declared { member } else { size });
            }
        }
        let kept: Vec<usize> = (0..count).filter(|&size| leaders[size] == Some(size)).collect();
        for extent in self.inputs.iter_mut().flatten() {
            let place = extent.size().and_then(|size| kept.iter().position(|&own| Some(own) == leaders[size]));
            *extent = place.map_or(*extent, Extent::Free);
        }
        self.example = kept.into_iter().map(|size| self.example[size]).collect();
    }

    /// The example's nodes with some sizes twice as large, if that fits.
    pub(super) fn doubled(&self, doubled: &[usize]) -> Option<Resolved> {
        let mut sizes = self.example.clone();
        doubled.iter().for_each(|&size| sizes[size] *= 2);
        let attrs: Vec<f64> = self.spec.attrs().values().copied().collect();
        self.spec.graph.resolve(&self.shapes(&sizes)?, &attrs, self.named(&sizes)).ok()
    }

    /// Twice, since one size may have to be a multiple of another.
    fn find_least(&mut self) {
        let mut least = self.example.clone();
        for size in (0..self.count()).chain(0..self.count()) {
            let known = least[size];
            let divisors = (SMALL + 1..=known / 2).take(1 << 12).filter(|divisor| known.is_multiple_of(*divisor));
            let smaller = (1..known.min(SMALL + 1)).chain(divisors).flat_map(|value| self.changed(&least, size, value));
            let found = { smaller }.find(|sizes| self.is_valid(sizes));
            least = found.unwrap_or(least);
        }
        let is_stepped =
            |size: usize| !self.changed(&least, size, least[size] + 1).iter().any(|own| self.is_valid(own));
        self.is_stepped = (0..self.count()).map(is_stepped).collect();
        self.least = least;
    }

    /// With one size changed alone, and then with those that the example has equal to it.
    fn changed(&self, sizes: &[u64], size: usize, value: u64) -> Vec<Vec<u64>> {
        let with = |follows: &dyn Fn(usize) -> bool| {
            (0..sizes.len()).map(|at| if follows(at) { value } else { sizes[at] }).collect()
        };
        let mut tries: Vec<Vec<u64>> = vec![with(&|at| at == size), with(&|at| self.example[at] == self.example[size])];
        tries.dedup();
        tries
    }

    pub(super) fn count(&self) -> usize {
        self.example.len()
    }

    fn shapes(&self, sizes: &[u64]) -> Option<Shapes> {
        let known = Sizes { rest: sizes[..self.rest].to_vec(), named: self.named(sizes).to_vec() };
        let shape = |(input, extents): (&TensorDecl, &Vec<Extent>)| match &input.pattern {
            Some(pattern) => self.spec.shape_of(input, pattern, &known).ok(),
            None => Shape::new(extents.iter().map(|extent| extent.size().map_or(1, |size| sizes[size])).collect()).ok(),
        };
        self.spec.following(self.spec.inputs.iter().zip(&self.inputs).map(shape).collect::<Option<_>>()?)
    }

    fn named<'s>(&self, sizes: &'s [u64]) -> &'s [u64] {
        &sizes[self.rest..][..self.spec.dims.len()]
    }

    /// Whatever it costs: the example itself may be too large to run.
    fn is_valid(&self, sizes: &[u64]) -> bool {
        let attrs: Vec<f64> = self.spec.attrs().values().copied().collect();
        self.shapes(sizes).is_some_and(|shapes| {
            self.spec.graph.resolve(&shapes, &attrs, self.named(sizes)).is_ok()
                && self.spec.bind(self.spec.types()[0], &shapes).is_ok_and(|own| super::has_values(self.spec, &own))
        })
    }

    /// The call whose sizes are nearest to those wanted. A size of 0 is met exactly or not at all.
    pub(super) fn fit(&self, wanted: &[u64]) -> Option<Fit> {
        let snap = |(size, &value): (usize, &u64)| match value {
            0 => 0,
            _ if self.is_stepped[size] => value.next_multiple_of(self.least[size].max(1)),
            _ => value.max(self.least[size]),
        };
        let snapped: Vec<u64> = wanted.iter().enumerate().map(snap).collect();
        let shapes = self.shapes(&snapped);
        if shapes.iter().flatten().any(|shape| shape.elements() > super::MAX_DESIGNED_BYTES) {
            return None;
        }
        shapes.and_then(|shapes| Fit::of(self.spec, &shapes)).or_else(|| {
            let mut sizes = Some(self.least.clone()).filter(|_| !wanted.contains(&0))?;
            for (size, &value) in snapped.iter().enumerate() {
                let values = (value..value + NEARBY).chain([value.next_multiple_of(self.example[size].max(1))]);
                let found = values.flat_map(|value| self.changed(&sizes, size, value)).find(|own| self.is_valid(own));
                sizes = found.unwrap_or(sizes);
            }
            Fit::of(self.spec, &self.shapes(&sizes)?)
        })
    }

    /// Sizes for the largest input's first and last axes, and one for all the others.
    pub(super) fn sizes(&self, first: u64, others: u64, last: u64) -> Vec<u64> {
        let mut sizes = vec![others; self.count()];
        self.main.first().into_iter().for_each(|&size| sizes[size] = first);
        self.main.last().into_iter().for_each(|&size| sizes[size] = last);
        sizes
    }
}

impl Extent {
    fn size(self) -> Option<usize> {
        if let Self::Free(size) = self { Some(size) } else { None }
    }
}
