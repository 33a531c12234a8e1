//! Example shapes for a formula with matrix products or convolutions, whose inputs cannot all have one shape.

use cannbot_base::Shape;
use indexmap::IndexSet;

use super::Shapes;
use crate::ir::{NodeId, Op};
use crate::{Spec, TensorDecl};

/// How many partial choices a search tries before it gives up.
const MAX_TRIES: usize = 1000;
const CHANNELS: [u64; 2] = [16, 32];
/// Of an image of one, two and three dimensions.
const LENGTHS: [u64; 3] = [200, 28, 10];
const TAPS: u64 = 3;

struct Search<'a> {
    spec: &'a Spec,
    /// The rows, depth and columns of the first matrix product.
    sizes: [u64; 3],
    /// The inputs that have no shape yet, the last to be read first.
    pending: Vec<usize>,
    shapes: Vec<Option<Shape>>,
    tries: usize,
}

impl Spec {
    /// The rows, depth and columns of a matrix product of which nothing is said. They differ, to tell the axes apart.
    pub const DEFAULT_PRODUCT: [u64; 3] = [64, 256, 96];

    /// Shapes that fit, for the inputs that are given none.
    pub(crate) fn shapes_for_products(&self, given: &[Option<Shape>], mut sizes: [u64; 3]) -> Option<Shapes> {
        if let Some(&[rows, depth]) = given[0].as_ref().and_then(|first| first.dims().last_chunk()) {
            sizes = [rows, depth, sizes[2]];
        }
        let first_read = |input: &usize| {
            let is_input = |id: &NodeId| self.graph[*id].op == Op::Input(*input);
            self.graph.live_nodes().position(|(_, node)| node.op.operands().iter().any(is_input))
        };
        let is_open = |&input: &usize| given[input].is_none() && self.inputs[input].like.is_none();
        let mut pending: Vec<usize> = (0..given.len()).filter(is_open).collect();
        pending.sort_by_cached_key(|input| std::cmp::Reverse((*input > 0, first_read(input), *input)));
        Search { spec: self, sizes, pending, shapes: given.to_vec(), tries: 0 }.run()
    }
}

impl Search<'_> {
    fn run(&mut self) -> Option<Shapes> {
        self.tries += 1;
        let so_far: Shapes = self.shapes.iter().map(|shape| shape.clone().unwrap_or_default()).collect();
        let Some(&input) = self.pending.last() else {
            return self.spec.following(so_far).filter(|shapes| self.spec.fit(shapes).is_ok());
        };
        if self.tries > MAX_TRIES || self.is_hopeless(&so_far) {
            return None;
        }
        self.pending.pop();
        let declared = |dims: Vec<u64>| self.declared(input, dims.clone()).map(|shape| (shape.dims() != dims, shape));
        let mut shapes: Vec<(bool, Shape)> = self.candidates(input).into_iter().filter_map(declared).collect();
        shapes.sort_by_key(|(is_altered, _)| *is_altered);
        for shape in shapes.into_iter().map(|(_, shape)| shape).collect::<IndexSet<_>>() {
            self.shapes[input] = Some(shape);
            if let Some(found) = self.run() {
                return Some(found);
            }
        }
        self.shapes[input] = None;
        self.pending.push(input);
        None
    }

    /// Whether the inputs that have their shapes already misfit among themselves.
    fn is_hopeless(&self, so_far: &[Shape]) -> bool {
        let (spec, attrs) = (self.spec, self.spec.attrs().values().copied().collect::<Vec<f64>>());
        let Ok(known) = spec.known(self.chosen()) else { return true };
        let Err(misfit) = spec.graph.resolve(so_far, &attrs, &known.or(&[], |_| 1).named) else { return false };
        let mut waits: Vec<bool> = Vec::new();
        for (_, node) in spec.graph.nodes() {
            waits.push(match node.op {
                Op::Input(input) => self.shapes[input].is_none(),
                Op::Dim(dim) => known.named[dim].is_none(),
                op => op.operands().iter().any(|operand| waits[operand.index()]),
            });
        }
        !waits[misfit.node.index()]
    }

    fn chosen(&self) -> impl Iterator<Item = (&TensorDecl, &Shape)> {
        self.spec.inputs.iter().zip(&self.shapes).filter_map(|(input, shape)| Some((input, shape.as_ref()?)))
    }

    /// The shape that an input's brackets make of these sizes, where earlier inputs have not settled its names.
    fn declared(&self, input: usize, dims: Vec<u64>) -> Option<Shape> {
        let (input, shape) = (&self.spec.inputs[input], Shape::new(dims).ok()?);
        let Some(pattern) = &input.pattern else { return Some(shape) };
        let known = self.spec.known(self.chosen().chain([(input, &shape)])).ok()?;
        self.spec.shape_of(input, pattern, &known.or(&[], |_| 1)).ok()
    }

    /// The product that an input is the main part of a factor of, and which factor.
    fn role(&self, input: usize) -> Option<(Op, usize)> {
        let graph = &self.spec.graph;
        let leads_to_input = |factor: NodeId| {
            let first_tensor = |id: &NodeId| graph[*id].op.sources().into_iter().find(|&own| !graph[own].uniform);
            std::iter::successors(Some(factor), first_tensor).any(|id| graph[id].op == Op::Input(input))
        };
        let side = |op: Op| Some((op, op.factors()?.into_iter().position(leads_to_input)?));
        graph.live_nodes().find_map(|(_, node)| side(node.op))
    }

    /// The likeliest first.
    fn candidates(&self, input: usize) -> Vec<Vec<u64>> {
        let [m, k, n] = self.sizes;
        let given = self.chosen().flat_map(|(_, shape)| shape.dims().iter().copied());
        let lengths: Vec<u64> = [n, k, m, CHANNELS[1]].into_iter().chain(given).collect();
        let any_pair = lengths.iter().flat_map(|&rows| [[rows, n], [n, rows], [m, rows]]);
        let mut candidates: Vec<Vec<u64>> = match self.role(input) {
            Some((Op::Conv { conv, groups, .. }, side)) => {
                return self.images(conv.steps.len(), side, self.spec.graph.literal(groups).map(|count| count as u64));
            }
            Some((_, 0)) => vec![vec![m, k], vec![k, m]],
            Some(_) => vec![vec![k, n], vec![n, k]],
            None => lengths.iter().flat_map(|&length| [vec![length], vec![length, 1, 1]]).collect(),
        };
        candidates.sort_by_key(Vec::len);
        candidates.extend(any_pair.map(Vec::from));
        let rank = self.spec.inputs[input].pattern.as_ref().map_or(0, |pattern| pattern.rank().0);
        let batched = |rank: usize| {
            candidates.iter().map(move |dims| [&vec![2; rank.saturating_sub(dims.len())], &dims[..]].concat())
        };
        batched(rank).chain(lengths.iter().map(|&length| vec![length])).chain(batched(rank.max(4))).collect()
    }

    /// For a convolution's input, which is side 0, or its weight.
    fn images(&self, rank: usize, side: usize, groups: Option<u64>) -> Vec<Vec<u64>> {
        let [few, many] = CHANNELS.map(|channels| channels.next_multiple_of(groups.unwrap_or(1)));
        if side == 0 {
            return [&[2, few][..], &[few]].map(|front| [front, &vec![LENGTHS[rank - 1]; rank]].concat()).to_vec();
        }
        let given: Vec<u64> = self.chosen().flat_map(|(_, shape)| shape.dims().iter().copied().take(2)).collect();
        let pairs = given.into_iter().chain([many]).flat_map(|taken| [[many, taken], [taken, many], [taken, taken]]);
        let fronts = pairs.map(|[first, second]| [first, groups.map_or(1, |groups| second / groups)]);
        [TAPS, 1]
            .into_iter()
            .flat_map(|taps| fronts.clone().map(move |front| [&front[..], &vec![taps; rank]].concat()))
            .collect()
    }
}
