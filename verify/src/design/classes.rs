//! The classes of shapes that every formula is tried on, each with a few members that fit the spec.

use cannbot_base::Shape;
use cannbot_spec::{Dim, Shapes, Spec};
use indexmap::{IndexMap, IndexSet};

use super::geometry::{Fit, Geometry};
use super::products::Sides;
use crate::suite::Purpose;

/// A member of a class is shortened until it has no more elements than this, if the spec lets it.
const MAX_WORK: u64 = 1 << 15;
const MAX_MEMBERS: usize = 12;
const MAX_EXAMPLES: usize = 3;
const SMALL_PRIMES: [u64; 4] = [3, 5, 2, 7];

/// The spec's first few cases that differ in more than their sizes. One of a single axis is given a second.
pub(super) fn geometries(spec: &Spec) -> Vec<Geometry<'_>> {
    let mut examples: IndexMap<Vec<Vec<bool>>, Shapes> = IndexMap::new();
    for shapes in spec.cases_or_default() {
        let form = shapes.iter().map(|shape| shape.dims().iter().map(|&size| size == 1).collect()).collect();
        examples.entry(form).or_insert(shapes);
    }
    let geometry = |shapes: &Shapes| {
        let own = Geometry::new(spec, shapes)?;
        let small = own.fit(&vec![3; own.count()]).filter(|_| own.main.len() < 2);
        let deeper = small.and_then(|small| reranked(spec, &small.binding.inputs, &[2], 0).into_iter().next());
        deeper.and_then(|shapes| Geometry::new(spec, &shapes)).or(Some(own))
    };
    examples.values().take(MAX_EXAMPLES).filter_map(geometry).collect()
}

pub(super) fn classes(spec: &Spec, geometries: &[Geometry<'_>]) -> IndexMap<Purpose, Vec<Shapes>> {
    let mut classes: IndexMap<Purpose, IndexSet<Shapes>> = IndexMap::new();
    // A product has three sizes to be past a fractal in, and a convolution more.
    let most = if spec.has_products() { 2 * MAX_WORK } else { MAX_WORK };
    for geometry in geometries {
        for (class, sizes) in wanted_sizes(spec, geometry) {
            classes.entry(class).or_default().extend(shortened(geometry, sizes, most));
        }
        let Some(base) = shortened(geometry, geometry.sizes(5, 3, 37), most) else { continue };
        classes.entry(Purpose::Broadcast).or_default().extend(broadcasts(spec, &base));
        let ranks = [(&[2][..], 0), (&[], 1), (&[], Shape::MAX_RANK), (&[2, 1, 3], 0)];
        let ranks = ranks.into_iter().flat_map(|(added, dropped)| reranked(spec, &base, added, dropped));
        classes.entry(Purpose::Rank).or_default().extend(ranks);
    }
    classes.retain(|_, members| !members.is_empty());
    classes.into_iter().map(|(class, members)| (class, members.into_iter().take(MAX_MEMBERS).collect())).collect()
}

fn wanted_sizes(spec: &Spec, geometry: &Geometry<'_>) -> Vec<(Purpose, Vec<u64>)> {
    let count = geometry.count();
    let with = |size: usize, value| {
        let mut sizes = geometry.sizes(3, 2, 19);
        sizes[size] = value;
        sizes
    };
    let primes = |skipped| SMALL_PRIMES.into_iter().cycle().skip(skipped).take(count).collect();
    let mut wanted: Vec<_> = (0..count).map(|size| (Purpose::Empty, with(size, 0))).collect();
    wanted.extend([(Purpose::Single, vec![1; count]), (Purpose::Small, primes(0)), (Purpose::Small, primes(1))]);
    if let Some(sides) = Sides::of(spec, geometry) {
        wanted.extend(sides.classes());
        return wanted;
    }
    wanted.extend((0..count).filter(|_| count > 1).map(|size| (Purpose::Small, with(size, 1))));
    // One more or less than a block and a repeat, in each width of element.
    let unaligned = [(13, 5, 33), (7, 3, 65), (17, 9, 15), (3, 7, 127), (9, 2, 257), (33, 11, 9)];
    wanted.extend(unaligned.map(|(first, others, last)| (Purpose::Unaligned, geometry.sizes(first, others, last))));
    wanted.extend(
        [(8, 4, 64), (4, 16, 32)].map(|(first, others, last)| (Purpose::Block, geometry.sizes(first, others, last))),
    );
    wanted.push((Purpose::LongRow, geometry.sizes(1, 1, 20_011)));
    if geometry.main.len() > 1 {
        wanted.extend(
            [(1031, 5), (517, 16), (2053, 2)].map(|(first, last)| (Purpose::ManyRows, geometry.sizes(first, 2, last))),
        );
        wanted
            .extend([(3, 4099), (2, 6145)].map(|(first, last)| (Purpose::FewLongRows, geometry.sizes(first, 1, last))));
    }
    let is_end = |size: &usize| [geometry.main.first(), geometry.main.last()].contains(&Some(size));
    wanted.extend((0..count).filter(|size| !is_end(size)).map(|size| (Purpose::LongAxis, with(size, 263))));
    wanted
}

pub(super) fn shortened(geometry: &Geometry<'_>, mut sizes: Vec<u64>, most: u64) -> Option<Shapes> {
    loop {
        let fit = geometry.fit(&sizes);
        match sizes.iter_mut().max().filter(|longest| **longest > 3) {
            Some(longest) if fit.as_ref().is_none_or(|fit| fit.work > most) => *longest = (*longest / 2) | 1,
            _ => return fit.map(|fit| fit.binding.inputs),
        }
    }
}

/// Each input without brackets as a scalar, a row, a column and the whole, and two of them as an outer product.
pub(super) fn broadcasts(spec: &Spec, base: &Shapes) -> Vec<Shapes> {
    let open: Vec<usize> = (0..base.len()).filter(|&input| base.len() > 1 && spec.inputs[input].is_free()).collect();
    let whole = base.iter().max_by_key(|shape| shape.elements()).map_or(&[][..], Shape::dims);
    let with_ones = |dims: &[u64], is_one: &dyn Fn(usize) -> bool| -> Vec<u64> {
        dims.iter().rev().enumerate().map(|(from_end, &size)| if is_one(from_end) { 1 } else { size }).rev().collect()
    };
    let forms = |dims: &[u64]| {
        let row = dims.last().copied().into_iter().collect();
        [row, with_ones(dims, &|at| at == 0), Vec::new(), whole.to_vec(), with_ones(dims, &|at| at == 1)]
    };
    let mut changes: Vec<Vec<(usize, Vec<u64>)>> = Vec::new();
    if let [a, .., b] = open[..] {
        changes.push(vec![(a, with_ones(whole, &|at| at % 2 == 0)), (b, with_ones(whole, &|at| at % 2 == 1))]);
    }
    for form in 0..forms(&[]).len() {
        changes.extend(open.iter().rev().map(|&input| vec![(input, forms(base[input].dims())[form].clone())]));
    }
    let changed = |change: Vec<(usize, Vec<u64>)>| {
        let mut shapes = base.clone();
        for (input, dims) in change {
            shapes[input] = Shape::new(dims).ok()?;
        }
        other_fit(spec, base, shapes)
    };
    changes.into_iter().filter_map(changed).collect()
}

fn other_fit(spec: &Spec, base: &Shapes, changed: Shapes) -> Option<Shapes> {
    spec.following(changed).filter(|shapes| shapes != base && Fit::of(spec, shapes).is_some())
}

/// With axes added to the front of `...` or dropped from it. Inputs without brackets follow: the deepest, or all.
fn reranked(spec: &Spec, base: &Shapes, added: &[u64], dropped: usize) -> Option<Shapes> {
    let deepest = base.iter().map(|shape| shape.dims().len()).max()?;
    let with = |all_follow: bool| {
        let shape = |(input, shape): (&cannbot_spec::TensorDecl, &Shape)| {
            let mut dims = shape.dims().to_vec();
            let span = match &input.pattern {
                Some(pattern) => {
                    let start = pattern.0.iter().position(|dim| matches!(dim, Dim::Rest));
                    start.map(|start| (start, dims.len() - pattern.rank().0))
                }
                None => (all_follow || dims.len() == deepest).then_some((0, dims.len())),
            };
            if let Some((start, length)) = span {
                dims.splice(start..start + dropped.min(length), added.iter().copied());
            }
            Shape::new(dims).ok()
        };
        other_fit(spec, base, spec.inputs.iter().zip(base).map(shape).collect::<Option<_>>()?)
    };
    with(false).or_else(|| with(true))
}
