//! How a stage's axes become a tile and the loops around it, and how large a tile the Unified Buffer holds.

use cannbot_base::{Chip, DType};
use cannbot_spec::Spec;
use cannbot_spec::ir::{BinaryOp, Kind, Op, UnaryOp};

use super::arithmetic::is_byte;
use super::partition::dtype_of;
use super::poly::{Poly, Symbol};
use super::sizes::Sizes;
use super::stage::{Access, Buffer, Stage, Store, Term};

/// A kernel is built for each of these widths below its widest, so that short rows still fill a tile.
const WIDTHS: [u64; 3] = [32, 256, 1024];
const LEAST_TILE: u64 = 64;
const LARGEST_TILE: u64 = 8192;
/// The side of a tile of a product. Two pairs of factors of this side and depth fill L0A and L0B in 16 bits.
const CUBE_SIDE: u64 = 128;
/// Tiles for conversions, masks and broadcasts.
const SPARE: u64 = 2;
const BLOCK_BYTES: u64 = 32;
/// For each element of a cast to 8 bits.
const NARROWING_BYTES: u64 = 8;

#[derive(Debug, Clone)]
pub(super) struct Tiling {
    /// A tile has one place along each of these axes.
    pub(super) outer: Vec<usize>,
    /// `None` if a tile has one dimension.
    pub(super) rows: Option<usize>,
    pub(super) columns: usize,
    /// Rows and columns of a tile, the narrowest first.
    pub(super) blocks: Vec<[u64; 2]>,
    /// How many terms of a product are summed at a time.
    pub(super) depth: Option<u64>,
}

impl Tiling {
    /// The stage's axes are merged where they can be, and given one of size 1 where a tile needs it.
    pub(super) fn of(stage: &mut Stage, spec: &Spec, sizes: &Sizes, chip: &Chip) -> Self {
        let mut outer = merge_axes(stage);
        let mut take = |stage: &mut Stage, fits: &dyn Fn(&Stage, usize) -> bool| {
            outer.iter().rposition(|&axis| fits(stage, axis)).map(|at| outer.remove(at))
        };
        let (rows, columns) = match (stage.factors().cloned(), stage.sweep) {
            (Some(factors), _) => {
                let [rows, columns] = [0, 1].map(|side| {
                    let is_own = |stage: &Stage, axis| {
                        let is_direct = factors[side].offset.symbols().any(|own| own == Symbol::Axis(axis));
                        is_direct && !stage.axes_of([&factors[1 - side].offset]).contains(&axis)
                    };
                    take(stage, &is_own).unwrap_or_else(|| add_axis(stage, Some(side)))
                });
                (Some(rows), columns)
            }
            (None, Some(sweep)) => match take(stage, &|_, _| true) {
                Some(other) if !sweep.is_innermost => (Some(sweep.axis), other),
                other => (Some(other.unwrap_or_else(|| add_axis(stage, None))), sweep.axis),
            },
            (None, None) => {
                let columns = take(stage, &|_, _| true).unwrap_or_else(|| add_axis(stage, None));
                (take(stage, &|_, _| true), columns)
            }
        };
        let fitting = chip.usable_ub_bytes() / bytes_for_each_element(stage, spec, sizes, columns);
        let elements = (1 << fitting.max(1).ilog2()).clamp(LEAST_TILE, LARGEST_TILE);
        let depth = stage.factors().map(|[factor, _]| CUBE_SIDE * 2 / most_bytes(spec, factor.buffer).max(2));
        let blocks = blocks(stage, spec, rows, columns, elements);
        Self { outer, rows, columns, blocks, depth }
    }

    /// Whether a load's stride along the columns is 1 in some calls and 0 in the others.
    pub(super) fn may_repeat(&self, access: &Access, sizes: &Sizes) -> bool {
        let stride = access.offset.stride(Symbol::Axis(self.columns));
        !stride.is(1) && sizes.is_step(&stride)
    }

    /// What a kernel is built with for one of the blocks.
    pub(super) fn constants(&self, [rows, columns]: [u64; 2]) -> Vec<(&'static str, u64)> {
        let sides =
            if self.rows.is_some() { vec![("ROWS", rows), ("COLUMNS", columns)] } else { vec![("BLOCK", columns)] };
        sides.into_iter().chain(self.depth.map(|depth| ("DEPTH", depth))).collect()
    }
}

/// Tiles of at most so many elements.
fn blocks(stage: &Stage, spec: &Spec, rows: Option<usize>, columns: usize, elements: u64) -> Vec<[u64; 2]> {
    if stage.factors().is_some() {
        let columns = (elements / 32).clamp(32, CUBE_SIDE);
        return vec![[(elements / columns).clamp(16, CUBE_SIDE), columns]];
    }
    // Triton-Ascend 3.2 crashes on an index that is loaded as a tile of 1 by 1.
    let has_index = rows.is_some() && stage.terms.iter().any(|term| matches!(term, Term::Picked(..)));
    // A cast to 8 bits takes room for 32 rows, unless the tile has just one.
    let narrows = narrows(stage, spec);
    let least_rows = if has_index { 2 } else { 1 };
    let widest = if has_index && narrows { WIDTHS[0] } else { elements / least_rows };
    let block = |width| {
        let is_low = rows.is_none_or(|axis| stage.axes[axis].is(1)) || (narrows && width > WIDTHS[0]);
        [if is_low { least_rows } else { elements / width }, width]
    };
    match (rows, stage.axes[columns].constant()) {
        (_, Some(size)) => vec![block(size.unsigned_abs().min(widest).next_power_of_two().max(WIDTHS[0]))],
        (None, None) => vec![block(widest)],
        (Some(_), None) => WIDTHS.into_iter().filter(|&width| width < widest).chain([widest]).map(block).collect(),
    }
}

/// Whether it computes or stores integers of 8 bits.
fn narrows(stage: &Stage, spec: &Spec) -> bool {
    spec.types().into_iter().any(|types| {
        let kinds = spec.kinds(types);
        let computes = |term: &Term| matches!(term, Term::Apply(node, _) if is_byte(kinds[node.index()]));
        let stores = |store: &Store| is_byte(Kind::Integer(dtype_of(spec, store.access.buffer, types)));
        stage.terms.iter().any(computes) || stage.stores.iter().any(stores)
    })
}

fn places(stage: &mut Stage) -> Vec<&mut Poly> {
    let stored = stage.stores.iter_mut().map(|store| &mut store.access.offset);
    stage.terms.iter_mut().flat_map(Term::places_mut).chain(stored).collect()
}

/// Joins neighbouring axes that every offset walks as one. Gives those that are left, but the swept one.
fn merge_axes(stage: &mut Stage) -> Vec<usize> {
    let mut left: Vec<usize> = Vec::new();
    for axis in Vec::from_iter((0..stage.axes.len()).filter(|&axis| !stage.is_swept(axis))) {
        if let Some(&above) = left.last() {
            let (size, [outer, inner]) = (stage.axes[axis].clone(), [above, axis].map(Symbol::Axis));
            if places(stage).iter().all(|place| place.stride(outer) == &place.stride(inner) * &size) {
                places(stage).into_iter().for_each(|place| *place = place.without(outer));
                stage.varies.iter_mut().for_each(|axes| _ = axes.remove(&above));
                stage.axes[axis] = &size * &stage.axes[above];
                left.pop();
            }
        }
        left.push(axis);
    }
    left
}

/// An axis of size 1, along which the stores go, and one side of the product if there is one.
fn add_axis(stage: &mut Stage, side: Option<usize>) -> usize {
    let axis = stage.axes.len();
    let extend = |access: &mut Access| access.offset = &access.offset + &Symbol::Axis(axis).into();
    stage.axes.push(1.into());
    stage.stores.iter_mut().for_each(|store| extend(&mut store.access));
    for term in &mut stage.terms {
        if let (Term::Product { factors, .. }, Some(side)) = (term, side) {
            extend(&mut factors[side]);
        }
    }
    axis
}

fn most_bytes(spec: &Spec, buffer: Buffer) -> u64 {
    spec.types().into_iter().map(|types| dtype_of(spec, buffer, types).bytes() as u64).max().unwrap_or(0)
}

/// An estimate from above: loads and stores are double-buffered, and the other values share memory by their lives.
fn bytes_for_each_element(stage: &Stage, spec: &Spec, sizes: &Sizes, columns: usize) -> u64 {
    let loads = stage.terms.iter().filter(|term| matches!(term, Term::Load(_))).flat_map(Term::accesses);
    let accesses = Vec::from_iter(loads.chain(stage.stores.iter().map(|store| &store.access)));
    // Elements that are not neighbours take a 32-byte block each, and so does what is computed from them.
    let is_spaced = accesses.iter().any(|access| {
        let stride = access.offset.stride(Symbol::Axis(columns));
        !stride.is(0) && !sizes.is_step(&stride)
    });
    let moved = |access: &&Access| 2 * if is_spaced { BLOCK_BYTES } else { most_bytes(spec, access.buffer) };
    let buffers: u64 = accesses.iter().map(moved).sum();

    let (mut uses, mut alive, mut most) = (stage.use_counts(), 0, 0);
    let is_tile = |term: usize| u64::from(!stage.varies[term].is_empty());
    let mut totals = u64::from(stage.has_partials());
    for (at, term) in stage.terms.iter().enumerate() {
        totals += u64::from(matches!(term, Term::Fold(..)));
        alive += is_tile(at);
        most = most.max(alive + is_tile(at) * scratch(term, spec));
        for operand in term.operands() {
            uses[operand] -= 1;
            alive -= is_tile(operand) * u64::from(uses[operand] == 0);
        }
    }
    let has_longs = spec.types().into_iter().any(|types| {
        let kinds = spec.kinds(types);
        spec.graph.live_nodes().any(|(id, node)| !node.uniform && kinds[id.index()] == Kind::Integer(DType::Int64))
    });
    let buffers = buffers + if narrows(stage, spec) { NARROWING_BYTES } else { 0 };
    let dense = if has_longs { 8 } else { 4 };
    buffers + (most + totals + SPARE) * if is_spaced { BLOCK_BYTES } else { dense }
}

/// How many more tiles a term needs while it is computed.
fn scratch(term: &Term, spec: &Spec) -> u64 {
    match *term {
        Term::Apply(node, _) => match spec.graph[node].op {
            Op::Binary(BinaryOp::FloorDiv | BinaryOp::Mod | BinaryOp::Pow, ..) => 10,
            Op::Unary(UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sqrt | UnaryOp::Exp | UnaryOp::Log, _) => 0,
            Op::Unary(..) => 5,
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div, ..) => 0,
            _ => 2,
        },
        Term::Fold(..) => 2,
        Term::Picked(..) | Term::Spread { .. } | Term::Digit { .. } => 4,
        _ => 0,
    }
}
