//! White-box cases for a kernel in stages. The operator's own host is asked how it tiles a few hundred shapes.

use std::collections::{BTreeMap, BTreeSet};

use cannbot_base::Result;
use cannbot_spec::ir::Op;
use cannbot_spec::{Binding, Spec, Types};

use super::boundaries::TILES_TO_REUSE;
use super::classes;
use super::geometry::{Fit, Geometry};
use super::products::Sides as ProductSides;
use super::roles::Roles;
use crate::host::{Host, Stage, Tiling};
use crate::suite::{Case, Purpose, Values};

/// No candidate has more elements.
const MAX_WORK: u64 = 1 << 21;
/// A case up to this size is run in every dtype, and a larger one in the first that asks for it.
const CHEAP_WORK: u64 = 1 << 15;
/// What the cases beyond the smallest of each branch may hold together.
const BUDGET: u64 = 3 << 19;
/// With products, each of many stages has branches that only large shapes reach. This limits even their smallest cases.
const REACH_WITH_PRODUCTS: u64 = 3 << 20;
const RANDOM_CANDIDATES: usize = 48;
const MAX_VARIED_SIZES: usize = 5;
const MAX_BROADCASTS: usize = 5;
/// How many sizes one round of the search for a boundary tries.
const PROBES: u64 = 12;

/// What a stage does with a shape. The first five begin at a boundary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    Reached,
    TwoCores,
    SplitRows,
    SplitColumns,
    SplitDepth,
    /// Takes just these branches together.
    Combination,
    RaggedBothWays,
    ReusesBuffers,
}

/// A branch, and what its stage does there.
type Feature = (Trait, String);

struct Probe {
    geometry: usize,
    sizes: Vec<u64>,
    fit: Fit,
    features: BTreeSet<Feature>,
}

struct Search<'a> {
    host: &'a Host<'a>,
    geometries: Vec<Geometry<'a>>,
}

pub(super) fn cases(host: &Host<'_>) -> Result<Vec<Case>> {
    let spec = host.spec;
    let mut geometries = classes::geometries(spec);
    let base = geometries.first().and_then(|first| first.fit(&first.sizes(5, 3, 37)));
    let broadcasts = base.map_or_else(Vec::new, |base| classes::broadcasts(spec, &base.binding.inputs));
    geometries.extend(broadcasts.iter().take(MAX_BROADCASTS).filter_map(|shapes| Geometry::new(spec, shapes)));
    let search = Search { host, geometries };
    let candidates = search.candidates();

    // Each dtype of T and of U, though not each pairing.
    let (firsts, seconds) = (&spec.dtypes, &spec.second_dtypes);
    let pairing = |turn: usize| {
        let t = firsts[turn % firsts.len()];
        Types { t, u: seconds.get(turn % seconds.len().max(1)).copied().unwrap_or(t) }
    };
    let pairings: Vec<Types> = (0..firsts.len().max(seconds.len())).map(pairing).collect();
    let reach = if spec.has_products() { REACH_WITH_PRODUCTS } else { u64::MAX };
    let mut chooser = Chooser { budget: BUDGET, reach, ..Chooser::default() };
    let mut found = Vec::new();
    for &types in &pairings {
        found.push(search.probe(types, candidates.clone())?);
    }
    let mut wanted: Vec<(&Feature, usize, &Probe)> = Vec::new();
    for (turn, probes) in found.iter().enumerate() {
        let mut smallest: BTreeMap<&Feature, &Probe> = BTreeMap::new();
        for probe in probes {
            probe.features.iter().for_each(|feature| _ = smallest.entry(feature).or_insert(probe));
        }
        wanted.extend(smallest.into_iter().map(|(feature, probe)| (feature, turn, probe)));
    }
    // The dtypes take turns at being first, and so at running the large cases.
    let rank = |feature: &Feature| wanted.iter().position(|(own, ..)| *own == feature).unwrap_or(0);
    let mut order: Vec<_> = wanted
        .iter()
        .map(|&(feature, turn, probe)| (feature, turn, probe, (turn + rank(feature)) % pairings.len()))
        .collect();
    order.sort_by_key(|&(feature, _, probe, place)| (feature.0 != Trait::Reached, place, probe.fit.work));
    order.retain(|&(feature, turn, probe, _)| chooser.takes(feature, turn, probe));

    let mut cases = Vec::new();
    for (turn, &types) in pairings.iter().enumerate() {
        let own: Vec<_> = order.iter().filter(|own| own.1 == turn).map(|own| (own.0, own.2)).collect();
        for ((feature, probe), sides) in own.iter().zip(search.boundaries(types, &own)?) {
            let purpose = match feature.0 {
                Trait::Reached | Trait::Combination => Purpose::Branch,
                Trait::TwoCores => Purpose::Core,
                _ => Purpose::Tile,
            };
            let case = |fit: &Fit| Case::new(spec, types, fit.binding.inputs.clone(), purpose);
            let first = sides.reached.as_ref().unwrap_or(&probe.fit);
            cases.push(case(first));
            cases.extend(sides.short.as_ref().filter(|short| short.work <= 4 * CHEAP_WORK).map(case));
            // A maximum, or a sum of exponentials, shows a lost tail only if the peak is there.
            if first.work <= 4 * CHEAP_WORK && combines(spec, &first.binding) {
                cases.push(Case { values: Values::Peaks, ..case(first) });
            }
        }
    }
    Ok(cases)
}

/// A product shows a lost term on any values.
fn combines(spec: &Spec, binding: &Binding) -> bool {
    let reduces = || spec.graph.live_nodes().any(|(_, node)| matches!(node.op, Op::Reduce(..) | Op::Window(..)));
    Roles::new(spec, binding).line > 1 && (!spec.has_products() || reduces())
}

#[derive(Default)]
struct Chooser<'a> {
    budget: u64,
    reach: u64,
    met: BTreeSet<(&'a Feature, usize)>,
}

impl<'a> Chooser<'a> {
    fn takes(&mut self, feature: &'a Feature, turn: usize, probe: &'a Probe) -> bool {
        let is_met = self.met.contains(&(feature, turn));
        let is_met_elsewhere = self.met.range((feature, 0)..=(feature, usize::MAX)).next().is_some();
        let work = probe.fit.work;
        let is_taken = match feature.0 {
            _ if is_met => false,
            Trait::Reached if !is_met_elsewhere || work <= 4 * CHEAP_WORK => work <= self.reach.max(CHEAP_WORK),
            _ => work <= self.budget && (!is_met_elsewhere || work <= CHEAP_WORK),
        };
        if is_taken {
            self.budget = self.budget.saturating_sub(work);
            self.reach = self.reach.saturating_sub(work);
            self.met.extend(probe.features.iter().map(|feature| (feature, turn)));
        }
        is_taken
    }
}

/// The calls on either side of where a feature begins.
#[derive(Default)]
struct Sides {
    short: Option<Fit>,
    reached: Option<Fit>,
}

impl Search<'_> {
    /// The smallest first.
    fn candidates(&self) -> Vec<(usize, Vec<u64>, Fit)> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut wanted: Vec<(usize, Vec<u64>)> = Vec::new();
        for (index, geometry) in self.geometries.iter().enumerate() {
            let mut sizes = Vec::new();
            for size in (0..geometry.count()).take(MAX_VARIED_SIZES) {
                let powers = (1..=MAX_WORK.ilog2()).step_by(if index == 0 { 1 } else { 4 });
                for (others, power) in powers.flat_map(|power| [(1, power), (3, power)]) {
                    sizes.push(
                        (0..geometry.count()).map(|own| if own == size { (1 << power) + 1 } else { others }).collect(),
                    );
                }
            }
            let firsts = [2, 7, 49, 97, 193, 389, 1553, 6211, 24_847, 99_991].into_iter().filter(|_| index == 0);
            let lasts = [1, 2, 8, 16, 31, 64, 200, 1024, 1031, 4099, 8209, 16_411, 32_771, 65_537];
            sizes.extend(firsts.flat_map(|first| lasts.map(|last| geometry.sizes(first, 2, last))));
            sizes.extend(
                ProductSides::of(self.host.spec, geometry).filter(|_| index == 0).iter().flat_map(ProductSides::grid),
            );
            for _ in 0..if index == 0 { RANDOM_CANDIDATES } else { RANDOM_CANDIDATES / 4 } {
                let shares: Vec<f64> = (0..geometry.count()).map(|_| rng.f64().powi(2)).collect();
                let bits = rng.f64() * f64::from(MAX_WORK.ilog2()) / shares.iter().sum::<f64>();
                sizes.push(shares.iter().map(|share| (share * bits).exp2() as u64).collect());
            }
            wanted.extend(sizes.into_iter().map(|sizes| (index, sizes)));
        }
        let mut candidates = self.fitting(wanted);
        candidates.sort_by(|a, b| (a.2.work, &a.2.binding.inputs).cmp(&(b.2.work, &b.2.binding.inputs)));
        candidates.dedup_by(|a, b| a.2.binding.inputs == b.2.binding.inputs);
        candidates
    }

    fn fitting(&self, wanted: Vec<(usize, Vec<u64>)>) -> Vec<(usize, Vec<u64>, Fit)> {
        let fit = |(geometry, sizes): (usize, Vec<u64>)| {
            let fit = self.geometries[geometry].fit(&sizes).filter(|fit| (1..=MAX_WORK).contains(&fit.work))?;
            Some((geometry, sizes, fit))
        };
        wanted.into_iter().filter_map(fit).collect()
    }

    /// Empty if the host does not answer: the cases that follow from the spec then show why.
    fn probe(&self, types: Types, mut candidates: Vec<(usize, Vec<u64>, Fit)>) -> Result<Vec<Probe>> {
        candidates.iter_mut().for_each(|(.., fit)| fit.binding.types = types);
        let tilings = self.host.describe_bound(candidates.iter().map(|(.., fit)| &fit.binding))?.unwrap_or_default();
        let probe = |((geometry, sizes, fit), tiling)| Probe { geometry, sizes, fit, features: features(&tiling) };
        Ok(candidates.into_iter().zip(tilings).map(probe).collect())
    }

    /// Shortens the longest size of each probe to where its feature begins. All are asked about together.
    fn boundaries(&self, types: Types, chosen: &[(&Feature, &Probe)]) -> Result<Vec<Sides>> {
        let longest = |probe: &Probe| (0..probe.sizes.len()).max_by_key(|&size| probe.sizes[size]);
        let gap = |(feature, probe): &(&Feature, &Probe)| match longest(probe) {
            Some(size) if feature.0 < Trait::Combination => (size, 0, probe.sizes[size]),
            _ => (0, 0, 0),
        };
        let mut gaps: Vec<(usize, u64, u64)> = chosen.iter().map(gap).collect();
        let mut sides: Vec<Sides> = chosen.iter().map(|_| Sides::default()).collect();
        while gaps.iter().any(|(_, low, high)| high - low > 1) {
            let tries = |(&(size, low, high), (_, probe)): (&(usize, u64, u64), &(&Feature, &Probe))| {
                let steps = (high - low).min(PROBES);
                let with = |step: u64| {
                    let mut sizes = probe.sizes.clone();
                    sizes[size] = low + (high - low) * step / steps;
                    (probe.geometry, sizes)
                };
                self.fitting((1..steps).map(with).collect())
            };
            let tries: Vec<Vec<_>> = gaps.iter().zip(chosen).map(tries).collect();
            let mut answers = self.probe(types, tries.concat())?.into_iter();
            for (((gap, sides), (feature, _)), tried) in gaps.iter_mut().zip(&mut sides).zip(chosen).zip(&tries) {
                let before = *gap;
                for probe in answers.by_ref().take(tried.len()).collect::<Vec<_>>() {
                    match (probe.sizes[gap.0], probe.features.contains(*feature)) {
                        (size, _) if size >= gap.2 => {}
                        (size, true) => (gap.2, sides.reached) = (size, Some(probe.fit)),
                        (size, false) => (gap.1, sides.short) = (size, Some(probe.fit)),
                    }
                }
                if *gap == before {
                    gap.1 = gap.2;
                }
            }
        }
        Ok(sides)
    }
}

fn features(tiling: &Tiling) -> BTreeSet<Feature> {
    let mut features = BTreeSet::from([(Trait::Reached, tiling.branch.clone())]);
    let of_stages = tiling.reached().chunk_by(|a, b| a.split('.').next() == b.split('.').next());
    features.extend(of_stages.map(|branches| (Trait::Combination, branches.join(" "))));
    for branch in tiling.reached() {
        // A branch of a stage is named after the stage's number.
        let number = branch.split('.').next().and_then(|number| number.parse::<usize>().ok());
        let stage = number.and_then(|number| tiling.stages.get(number.checked_sub(1)?));
        let whole = Stage { cores: tiling.cores.into(), ..Stage::default() };
        features.extend(traits(stage.unwrap_or(&whole)).map(|own| (own, branch.clone())));
    }
    features
}

fn traits(stage: &Stage) -> impl Iterator<Item = Trait> + use<> {
    let tiles = |length: u64, tile: u64| if tile == 0 { 1 } else { length.div_ceil(tile) };
    let (down, across) = (tiles(stage.rows, stage.tile_rows), tiles(stage.columns, stage.tile_columns));
    let is_ragged = stage.rows > 1 && stage.columns > 1 && stage.columns % 2 == 1;
    let traits = [
        (Trait::Reached, true),
        (Trait::TwoCores, stage.cores > 1),
        (Trait::SplitRows, down > 1),
        (Trait::SplitColumns, across > 1),
        (Trait::SplitDepth, tiles(stage.depth, stage.tile_depth) > 1),
        (Trait::RaggedBothWays, is_ragged && down * across > 1),
        (Trait::ReusesBuffers, down * across > (TILES_TO_REUSE - 1) * stage.cores.max(1)),
    ];
    traits.into_iter().filter(|(_, holds)| *holds).map(|(own, _)| own)
}
