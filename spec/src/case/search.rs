//! Finding shapes that fit a spec. Each guess is tried against the patterns and the formula, so all results bind.

use cannbot_base::{Result, Shape};

use super::{Known, Shapes, Sizes};
use crate::ir::Op;
use crate::{Dim, Spec, TensorDecl};

/// How far past the smallest size that is large enough a search goes, one step at a time.
const MAX_STEPS: u64 = 16;
const LARGEST_START: u64 = 1 << 12;

impl Spec {
    /// The shapes that are tested when a request or a spec names none.
    pub const DEFAULT_SHAPES: [[u64; 2]; 2] = [[4, 2048], [32, 4096]];

    /// The cases that were asked for, or the default ones.
    pub fn cases_or_default(&self) -> Vec<Shapes> {
        if !self.cases.is_empty() {
            return self.cases.clone();
        }
        if let Some(shapes) = self.product_example() {
            return vec![shapes];
        }
        let shapes = Self::DEFAULT_SHAPES.iter().filter_map(|dims| self.shapes_like(&Shape::new(dims.to_vec()).ok()?));
        let mut cases: Vec<Shapes> = shapes.collect();
        cases.dedup();
        cases
    }

    fn product_example(&self) -> Option<Shapes> {
        let none = vec![None; self.inputs.len()];
        self.has_products().then(|| self.shapes_for_products(&none, Self::DEFAULT_PRODUCT)).flatten()
    }

    /// Shapes of the inputs that fit the spec with these sizes, if there are any.
    pub fn shapes_for(&self, sizes: &Sizes) -> Option<Shapes> {
        let known = Known { rest: Some(sizes.rest.clone()), named: sizes.named.iter().copied().map(Some).collect() };
        self.shapes_around(&self.first_shape(sizes)?, &known)
    }

    /// Shapes that fit the spec and whose first is `first`, if there are any.
    pub fn shapes_with_first(&self, first: &Shape) -> Option<Shapes> {
        self.shapes_around(first, &self.known([(&self.inputs[0], first)].into_iter()).ok()?)
    }

    /// Shapes that fit the spec, and whose first is `wanted` or else the nearest with at least as many elements.
    pub fn shapes_like(&self, wanted: &Shape) -> Option<Shapes> {
        self.shapes_with_first(wanted).or_else(|| {
            let example = self.cases.first().and_then(|shapes| self.sizes_of(shapes).ok());
            let starts: Vec<Sizes> = [self.smallest_sizes(), example].into_iter().flatten().collect();
            let grown = starts.iter().find_map(|start| self.grow(start, wanted.elements()));
            grown.or_else(|| self.shapes_for(starts.first()?))
        })
    }

    /// A spec without cases must leave the tests some shape to choose.
    pub(crate) fn check_some_shape_fits(&self) -> Result<()> {
        if self.product_example().is_some() || self.smallest_sizes().is_some() {
            return Ok(());
        }
        let sizes = Sizes { rest: vec![8, 8], named: vec![8; self.dims.len()] };
        let shapes = self.inputs.iter().map(|input| self.shape_or_rest(input, &sizes)).collect::<Result<Shapes>>();
        let tried = shapes.and_then(|shapes| self.fit(&shapes).map_err(|unfit| self.explain(unfit)));
        tried.map(drop).map_err(|error| {
            let error = error.with_help("no shape that was tried fits; if one does, give it under `cases`");
            match error.place() {
                Some(_) => error,
                None => self.at(&self.path_to(&self.inputs[0], "type"), error),
            }
        })
    }

    fn shape_or_rest(&self, input: &TensorDecl, sizes: &Sizes) -> Result<Shape> {
        match self.held_to(input) {
            Some(pattern) => self.shape_of(input, pattern, sizes),
            None => Shape::new(sizes.rest.clone()),
        }
    }

    fn first_shape(&self, sizes: &Sizes) -> Option<Shape> {
        self.shape_or_rest(&self.inputs[0], sizes).ok()
    }

    /// Chooses what the first input leaves open: as in the spec's first case, or else from that input's own sizes.
    pub(super) fn shapes_around(&self, first: &Shape, known: &Known) -> Option<Shapes> {
        let attempt = |sizes: Sizes, open: &dyn Fn(usize) -> Vec<u64>| {
            let shape = |(index, input)| match self.held_to(input) {
                _ if index == 0 => Some(first.clone()),
                Some(pattern) => self.shape_of(input, pattern, &sizes).ok(),
                None => Shape::new(open(index)).ok(),
            };
            let shapes = self.following(self.inputs.iter().enumerate().map(shape).collect::<Option<_>>()?)?;
            self.fit(&shapes).is_ok().then_some(shapes)
        };
        let as_in_example = |example: &Shapes, follows: bool| {
            let old = self.sizes_of(example).ok()?;
            let renamed = old.named.iter().zip(&known.named).filter_map(|(old, new)| Some((old, new.as_ref()?)));
            let changes: Vec<_> =
                example[0].dims().iter().rev().zip(first.dims().iter().rev()).chain(renamed).collect();
            let changed = |size: u64| {
                changes.iter().find(|(old, _)| follows && **old == size && size != 1).map_or(size, |(_, new)| **new)
            };
            let all_changed = |dims: &[u64]| match follows && dims == example[0].dims() {
                true => first.dims().to_vec(),
                false => dims.iter().copied().map(changed).collect(),
            };
            let sizes = known.or(&all_changed(&old.rest), |index| changed(old.named[index]));
            attempt(sizes, &|index| all_changed(example[index].dims()))
        };
        let guessed = |size: u64| {
            let opens = [first.dims(), &[size], &[]];
            opens.iter().find_map(|open| attempt(known.or(open, |_| size), &|_| open.to_vec()))
        };
        let mut sizes: Vec<u64> = first.dims().iter().rev().copied().chain([1]).collect();
        sizes.dedup();
        let example = self.cases.first();
        (example.and_then(|example| as_in_example(example, true).or_else(|| as_in_example(example, false))))
            .or_else(|| sizes.into_iter().find_map(guessed))
    }

    /// Small sizes that fit: one size for all, and then 1 wherever that still fits.
    fn smallest_sizes(&self) -> Option<Sizes> {
        let fits = |sizes: &Sizes| self.shapes_for(sizes).is_some();
        // What a size must be a multiple of is usually written in the formula.
        let literals = self.graph.live_nodes().filter_map(|(_, node)| match node.op {
            Op::Integer(value) => u64::try_from(value).ok().filter(|value| (2..LARGEST_START).contains(value)),
            _ => None,
        });
        let literals: Vec<u64> = literals.take(8).collect();
        let product = literals.iter().fold(1, |product: u64, &literal| product.saturating_mul(literal));
        let mut candidates: Vec<u64> =
            [1, 2, 3, 4, 8, 12, 16, 60, 64, 256, product].into_iter().chain(literals).collect();
        candidates.sort_unstable();
        candidates.dedup();
        let has_rest = self.inputs.iter().any(|input| input.pattern.as_ref().is_none_or(|own| own.rank().1));
        let ranks: &[usize] = if has_rest { &[1, 2, 3, 4, 5, 6, 0] } else { &[0] };
        let alike =
            |size| ranks.iter().map(move |&rank| Sizes { rest: vec![size; rank], named: vec![size; self.dims.len()] });
        let mut sizes = candidates.into_iter().flat_map(alike).find(fits)?;
        for slot in 0..sizes.rest.len() + sizes.named.len() {
            sizes = Some(sizes.with(slot, |_| 1)).filter(|smaller| *smaller != sizes && fits(smaller)).unwrap_or(sizes);
        }
        Some(sizes)
    }

    /// Multiplies one size of the first input, the last that allows it, until that input has so many elements.
    fn grow(&self, start: &Sizes, elements: u64) -> Option<Shapes> {
        let slots = |dim: &Dim| match dim {
            Dim::Rest => (0..start.rest.len()).collect(),
            Dim::Name(name) => vec![start.rest.len() + self.dim_index(name)],
            Dim::Computed(..) => Vec::new(),
        };
        let own = self.held_to(&self.inputs[0]).map_or(&[Dim::Rest][..], |pattern| &pattern.0);
        let others = 0..start.rest.len() + start.named.len();
        others.chain(own.iter().flat_map(slots)).rev().find_map(|slot| {
            let with = |factor: u64| start.with(slot, |size| size.max(1).saturating_mul(factor));
            let (mut low, mut high) = (0, elements);
            while low < high {
                let middle = low.midpoint(high);
                match self.first_shape(&with(middle)).is_none_or(|shape| shape.elements() >= elements) {
                    true => high = middle,
                    false => low = middle + 1,
                }
            }
            let found = (low..low + MAX_STEPS).find_map(|factor| self.shapes_for(&with(factor)));
            found.filter(|shapes| shapes[0].elements() >= elements)
        })
    }
}

impl Sizes {
    /// With one size changed, counting through `rest` and then `named`.
    fn with(&self, slot: usize, change: impl Fn(u64) -> u64) -> Self {
        let mut sizes = self.clone();
        sizes.rest.iter_mut().chain(&mut sizes.named).skip(slot).take(1).for_each(|size| *size = change(*size));
        sizes
    }
}
