//! Larger shapes than those that were asked for. On a small shape the launch hides what a kernel wastes.

use cannbot_base::bound::Bound;
use cannbot_base::{Finding, Result, Shape};
use cannbot_spec::{Shapes, Sizes, Spec};

use super::{Stopwatch, Timing, Work};
use crate::suite::{Case, Purpose};

/// A case is large when its work takes this many times as long as a launch of every core.
const LARGE_LAUNCHES: f64 = 2.0;
/// Each shape of a sweep is this many times the one before.
const STEP: u64 = 4;
const MAX_SMALLER_SHAPES: usize = 3;
const MAX_DIRECTIONS: usize = 3;
const MAX_DOUBLINGS: u32 = 24;

/// The size that grows.
#[derive(Clone, Copy)]
enum Direction {
    /// An axis in front of those that `...` stands for.
    NewAxis,
    Rest(usize),
    Named(usize),
}

pub(super) struct Sweep<'a> {
    pub(super) watch: Stopwatch<'a>,
    pub(super) start: &'a Case,
}

/// The timings from the smallest to the large one.
pub(super) type Swept = Result<Vec<Timing>, Vec<Finding>>;

impl Sweep<'_> {
    /// Nobody asked for these shapes, so a kernel is held to the best of the ways in which its case can grow.
    pub(super) fn run(&self, with_smaller: bool) -> Result<Swept> {
        let mut best: Option<(Direction, u64, Timing)> = None;
        let large = self.directions().into_iter().filter_map(|way| Some((way, self.large_factor(way)?)));
        for (direction, factor) in large.take(MAX_DIRECTIONS) {
            let Some(case) = self.grown(direction, factor).filter(|_| factor > 1) else { break };
            let timing = match self.watch.time(&case)? {
                Ok(timing) => timing,
                Err(errors) => return Ok(Err(errors)),
            };
            let is_fast_enough = !timing.is_too_slow();
            if best.as_ref().is_none_or(|(.., best)| timing.share_of_bound() > best.share_of_bound()) || is_fast_enough
            {
                best = Some((direction, factor, timing));
            }
            if is_fast_enough {
                break;
            }
        }
        let Some((direction, factor, large)) = best else { return Ok(Ok(Vec::new())) };
        let factors = std::iter::successors(Some(factor / STEP), |factor| Some(factor / STEP));
        let factors = factors.take_while(|&factor| with_smaller && factor > 1).take(MAX_SMALLER_SHAPES);
        let mut timings = vec![large];
        for case in factors.filter_map(|factor| self.grown(direction, factor)) {
            timings.extend(self.watch.time(&case)?);
        }
        timings.reverse();
        Ok(Ok(timings))
    }

    /// More rows come first: they are what grows with a batch.
    fn directions(&self) -> Vec<Direction> {
        let Ok(binding) = self.start.bind_for_timing(self.watch.host.spec) else { return Vec::new() };
        let Sizes { rest, named } = binding.sizes;
        let leading = if rest.len() > 1 { Direction::Rest(0) } else { Direction::NewAxis };
        let others = (usize::from(rest.len() > 1)..rest.len()).map(Direction::Rest);
        [leading].into_iter().chain((0..named.len()).map(Direction::Named)).chain(others).collect()
    }

    fn grown(&self, direction: Direction, factor: u64) -> Option<Case> {
        let spec = self.watch.host.spec;
        let start = self.start.bind_for_timing(spec).ok()?;
        if factor == 1 {
            return Some(self.start.clone());
        }
        let mut sizes = start.sizes;
        match direction {
            Direction::NewAxis => sizes.rest.insert(0, factor),
            Direction::Rest(axis) => sizes.rest[axis] = sizes.rest[axis].checked_mul(factor)?,
            Direction::Named(index) => sizes.named[index] = sizes.named[index].checked_mul(factor)?,
        }
        let shapes = spec.shapes_for(&sizes).or_else(|| with_leading_axes(spec, &start.inputs, factor))?;
        let case = Case { attrs: self.start.attrs.clone(), ..Case::new(spec, start.types, shapes, Purpose::Added) };
        case.bind(spec).is_ok().then_some(case)
    }

    /// The least power of two that makes the case large.
    fn large_factor(&self, direction: Direction) -> Option<u64> {
        let Stopwatch { host, chip, cache, .. } = self.watch;
        for factor in (0..MAX_DOUBLINGS).map(|power| 1 << power) {
            let work = Work::of(host.spec, &self.grown(direction, factor)?.bind_for_timing(host.spec).ok()?, chip);
            let bound = Bound::on_cores(chip, cache, work.demand, chip.vector_cores);
            if bound.us() >= bound.launch_us * (1.0 + LARGE_LAUNCHES) {
                return Some(factor);
            }
        }
        None
    }
}

/// For inputs whose sizes agree only through the formula: every first axis as long as the first input's grows.
fn with_leading_axes(spec: &Spec, shapes: &[Shape], factor: u64) -> Option<Shapes> {
    let leading = *shapes[0].dims().first()?;
    let grow = |shape: &Shape| match shape.dims() {
        [first, others @ ..] if *first == leading => Shape::new([&[first.checked_mul(factor)?], others].concat()).ok(),
        _ => Some(shape.clone()),
    };
    spec.following(shapes.iter().map(grow).collect::<Option<_>>()?).filter(|shapes| spec.sizes_of(shapes).is_ok())
}
