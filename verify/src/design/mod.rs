//! Test design: which shapes, values and attributes an operator is tried on.

mod boundaries;
mod branches;
mod classes;
mod coverage;
mod geometry;
mod listed;
mod pairwise;
pub(crate) mod points;
mod products;
pub(crate) mod roles;
mod tensors;
pub(crate) mod values;

use cannbot_base::chip::{BLOCK_BYTES, REPEAT_BYTES};
use cannbot_base::{DType, Result, Shape, Tensor};
use cannbot_spec::evaluate::{Answer, Fault};
use cannbot_spec::{Binding, Shapes, Sizes, Spec, Types};
use indexmap::IndexMap;

pub use self::coverage::{Branch, Coverage};
pub use self::listed::{listed_cases, unlisted_cases};
use self::points::Conditioning;
use self::roles::Roles;
use crate::host::Host;
use crate::suite::{Case, Purpose, Suite, Values};

/// Odd, and long enough to meet each special value many times.
const VALUE_CASE_ELEMENTS: u64 = 8191;
/// A requested shape up to this size is tried with every kind of value.
const ALL_VALUES_ELEMENTS: u64 = 1 << 18;
const MAX_DRAWN_WORK: u64 = 1 << 19;
/// No designed case holds more than this.
const MAX_DESIGNED_BYTES: u64 = 96 << 20;

/// The inputs of a case, one for each of the spec's. One that is left out holds its default.
pub struct Drawn {
    pub inputs: Vec<Tensor>,
    pub conditioning: Conditioning,
    /// Where whole tensors were drawn for a formula. Nothing then keeps them off the points that float32 cannot decide.
    pub answer: Option<Result<Answer, Fault>>,
}

pub fn inputs(spec: &Spec, case: &Case, seed: u64) -> Result<Drawn> {
    let (binding, seed) = (case.bind(spec)?, case.seed(seed));
    if spec.reference().is_some() || points::applies(spec, &binding, case.values) {
        let (inputs, conditioning) = points::inputs(spec, &binding, case, seed)?;
        return Ok(Drawn { inputs, conditioning, answer: None });
    }
    let (inputs, answer) = tensors::inputs(spec, &binding, case, seed)?;
    Ok(Drawn { inputs, conditioning: Conditioning::default(), answer: Some(answer) })
}

/// Whether one launch goes through stages, as for every formula that is not flat.
fn is_staged(spec: &Spec) -> bool {
    spec.reference().is_none() && !spec.is_flat()
}

/// The cases that follow from the spec alone, whatever the kernel.
pub fn spec_cases(spec: &Spec) -> Suite {
    let mut suite = Suite::default();
    for types in spec.types() {
        for requested in spec.requested_or_default() {
            let case = Case { attrs: requested.attrs, ..Case::new(spec, types, requested.shapes, Purpose::Requested) };
            let is_small = !is_staged(spec) && case.shape().elements() <= ALL_VALUES_ELEMENTS;
            let kinds = if is_small { value_kinds(spec) } else { vec![Values::Signed] };
            suite.extend(kinds.into_iter().map(|values| Case { values, ..case.clone() }));
        }
        if !is_staged(spec) {
            suite.extend(cases_by_count(spec, types));
        }
    }
    if spec.reference().is_none() {
        let classes = classes::classes(spec, &classes::geometries(spec));
        suite.extend(pairwise::cases(spec, &classes).into_iter().map(|(case, _)| case));
        suite.extend(cases_without_answers(spec, &classes).into_iter().filter(|_| is_staged(spec)));
    }
    suite
}

/// Cases at the branches and the tile and core boundaries of the tiling as it now is.
pub fn tiling_cases(host: &Host<'_>) -> Result<Vec<Case>> {
    if is_staged(host.spec) { branches::cases(host) } else { boundaries::cases(host) }
}

/// For a kernel whose work goes by the number of elements, or of which nothing is known.
fn cases_by_count(spec: &Spec, types: Types) -> Vec<Case> {
    let designed = designed_shapes(types.t).into_iter();
    let mut cases: Vec<Case> =
        designed.filter_map(|(dims, purpose)| case_like(spec, types, &Shape::new(dims).ok()?, purpose)).collect();
    cases.extend(varied_sizes(spec).into_iter().filter_map(|shapes| affordable(spec, types, shapes, Purpose::Small)));
    if let Some(case) = case_like(spec, types, &Shape::flat(VALUE_CASE_ELEMENTS), Purpose::Values) {
        cases.extend(value_kinds(spec).into_iter().map(|values| Case { values, ..case.clone() }));
        let attrs = Some(other_attributes(spec)).filter(|attrs| !attrs.is_empty());
        cases.extend(attrs.map(|attrs| Case { attrs, purpose: Purpose::Attributes, ..case }));
    }
    cases
}

/// Empty tensors, and indices just outside their axes. The dtypes take turns.
fn cases_without_answers(spec: &Spec, classes: &IndexMap<Purpose, Vec<Shapes>>) -> Vec<Case> {
    let members = |class| classes.get(&class).into_iter().flatten().cloned();
    let mut wanted: Vec<_> = members(Purpose::Empty).map(|shapes| (shapes, Purpose::Empty, Values::Signed)).collect();
    for values in [Values::IndexPastEnd, Values::IndexBeforeStart] {
        let shapes = [Purpose::Unaligned, Purpose::LongRow, Purpose::ManyRows].map(|class| members(class).next());
        let shapes = shapes.into_iter().flatten().chain(members(Purpose::Single)).take(3);
        wanted.extend(
            shapes.filter(|shapes| has_index(spec, shapes)).map(|shapes| (shapes, Purpose::StrayIndex, values)),
        );
    }
    let case = |((shapes, purpose, values), types)| Case { values, ..Case::new(spec, types, shapes, purpose) };
    wanted.into_iter().zip(spec.types().into_iter().cycle()).map(case).collect()
}

fn has_index(spec: &Spec, shapes: &[Shape]) -> bool {
    roles(spec, shapes).inputs.iter().any(|role| role.indexes.is_some())
}

fn roles(spec: &Spec, shapes: &[Shape]) -> Roles {
    spec.bind(spec.types()[0], shapes).map(|binding| Roles::new(spec, &binding)).unwrap_or_default()
}

/// Shapes that nobody can foresee: a small one, and one that does not fit a core's buffer. They do not depend on what
/// the tiling says of itself.
pub fn drawn_cases(spec: &Spec, seed: u64) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(seed);
    if spec.has_products() {
        return drawn_products(spec, &mut random).unwrap_or_default();
    }
    let shapes = [[random.u64(2..9), random.u64(18..300)], [random.u64(200..300), random.u64(500..700)]];
    let shapes = shapes.into_iter().filter_map(|dims| Shape::new(dims.to_vec()).ok());
    let in_each_dtype =
        |shape: Shape| spec.types().into_iter().filter_map(move |types| case_like(spec, types, &shape, Purpose::Added));
    shapes.flat_map(in_each_dtype).collect()
}

fn drawn_products(spec: &Spec, random: &mut fastrand::Rng) -> Option<Vec<Case>> {
    let geometry = classes::geometries(spec).into_iter().next()?;
    let sides = products::Sides::of(spec, &geometry)?;
    let small = [1..4, 2..40, 2..40, 2..80, 1..4].map(|range| random.u64(range));
    let large = [1..3, 260..400, 260..400, 260..600, 1..3].map(|range| random.u64(range));
    let shapes = [small, large].map(|block| classes::shortened(&geometry, sides.sizes(block), MAX_DRAWN_WORK));
    let in_each_dtype = |shapes: Shapes| {
        spec.types().into_iter().filter_map(move |types| affordable(spec, types, shapes.clone(), Purpose::Added))
    };
    Some(shapes.into_iter().flatten().flat_map(in_each_dtype).collect())
}

/// Only a formula says what infinities and NaNs should give, and a range excludes them.
pub fn value_kinds(spec: &Spec) -> Vec<Values> {
    use Values::{Edge, Infinite, Large, Masked, Nan, Offset, Peaks, Signed, Ties, Tiny};
    let is_free = |input: &cannbot_spec::TensorDecl| {
        let is_float = spec.types().into_iter().any(|types| input.element.resolve(types).is_float());
        is_float && spec.file.inputs[&input.entry].range.is_none()
    };
    let combines = || spec.cases_or_default().first().is_some_and(|shapes| roles(spec, shapes).line > 0);
    let (is_formula, has_free) = (spec.reference().is_none(), spec.inputs.iter().any(is_free));
    let can_mask = || {
        let Some(roles) = spec.cases_or_default().first().map(|shapes| roles(spec, shapes)) else { return false };
        let is_term = |(input, role): (_, &roles::Role)| is_free(input) && role.can_mask();
        !spec.has_products() || spec.inputs.iter().zip(&roles.inputs).any(is_term)
    };
    let groups: [(&[Values], bool); 6] = [
        (&[Signed, Large, Tiny], true),
        (&[Edge], is_formula),
        (&[Infinite, Nan], is_formula && has_free),
        (&[Ties], is_staged(spec)),
        (&[Offset, Peaks], is_staged(spec) && has_free && combines()),
        (&[Masked], is_staged(spec) && has_free && combines() && can_mask()),
    ];
    groups.into_iter().filter(|(_, applies)| *applies).flat_map(|(kinds, _)| kinds).copied().collect()
}

fn designed_shapes(dtype: DType) -> Vec<(Vec<u64>, Purpose)> {
    let mut shapes = vec![(vec![0], Purpose::Empty), (vec![3, 0], Purpose::Empty)];
    shapes.extend([vec![], vec![1], vec![17], vec![3, 5, 7]].map(|dims| (dims, Purpose::Small)));
    // A 16-bit tensor that is widened also meets the repeat boundary of float32.
    for elements in [BLOCK_BYTES / dtype.bytes() as u64, REPEAT_BYTES / 4, REPEAT_BYTES / dtype.bytes() as u64] {
        shapes.extend([elements - 1, elements, elements + 1].map(|count| (vec![count], Purpose::Block)));
    }
    shapes
}

/// Where shapes have structure, each free size in turn is made small or odd, or larger than the number of cores.
fn varied_sizes(spec: &Spec) -> Vec<Shapes> {
    let first = spec.cases.first().filter(|_| !spec.dims.is_empty());
    let Some(start) = first.and_then(|shapes| spec.sizes_of(shapes).ok()) else { return Vec::new() };
    let mut sizes = Vec::new();
    for size in [1, 3, 17, 101] {
        sizes.push(Sizes { rest: vec![size], ..start.clone() });
        sizes.push(Sizes { rest: vec![3], named: vec![size; start.named.len()] });
        for index in 0..start.named.len() {
            let mut varied = start.clone();
            varied.named[index] = size;
            sizes.push(varied);
        }
    }
    sizes.iter().filter_map(|sizes| spec.shapes_for(sizes)).collect()
}

/// Shows that attributes are read at run time. Each gets a value of its own, so that two cannot be swapped unseen.
fn other_attributes(spec: &Spec) -> IndexMap<String, f64> {
    let other = |(index, (name, &default)): (usize, (&String, &f64))| {
        let step = 1.0 + index as f64;
        let value = match default {
            _ if default.is_infinite() => default.signum() * (2.0 + step),
            // Python may use a whole number as a count.
            _ if default.fract() == 0.0 && spec.reference().is_some() => default,
            _ if default.abs() < 1e-3 => default + 0.125 * step,
            _ => default * (1.0 - 0.25 / step),
        };
        (name.clone(), value)
    };
    spec.attrs().iter().enumerate().map(other).filter(|(name, value)| spec.attrs()[name] != *value).collect()
}

fn case_like(spec: &Spec, types: Types, shape: &Shape, purpose: Purpose) -> Option<Case> {
    let shapes = spec.shapes_like(shape)?;
    let purpose = if purpose == Purpose::Empty && shapes[0].elements() > 0 { Purpose::Small } else { purpose };
    affordable(spec, types, shapes, purpose)
}

fn affordable(spec: &Spec, types: Types, shapes: Shapes, purpose: Purpose) -> Option<Case> {
    is_affordable(spec, &spec.bind(types, &shapes).ok()?).then(|| Case::new(spec, types, shapes, purpose))
}

fn is_affordable(spec: &Spec, binding: &Binding) -> bool {
    spec.bytes(binding) <= MAX_DESIGNED_BYTES && has_values(spec, binding)
}

/// Whether every range has something to draw.
fn has_values(spec: &Spec, binding: &Binding) -> bool {
    let has_values = |input| spec.range(input, binding).is_ok_and(|range| range.is_none_or(|range| !range.is_empty()));
    spec.inputs.iter().all(has_values)
}
