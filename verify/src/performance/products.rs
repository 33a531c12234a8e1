//! What a matrix product or a convolution costs, on the Cube unit or on the vector unit.

use cannbot_base::{Chip, DType};
use cannbot_spec::ir::{NodeId, Op, Resolved};

/// The rows and the columns that the Cube unit multiplies at once.
const FRACTAL: u64 = 16;

/// A product as so many products of matrices, each with its rows, depth and columns.
fn matrices(resolved: &Resolved, id: NodeId, op: Op, [left, right]: [NodeId; 2]) -> (u64, [u64; 3]) {
    let product = |dims: &[u64]| dims.iter().product::<u64>();
    let (result, right) = (resolved.dims(id), resolved.dims(right));
    match op {
        Op::Conv { conv, groups, .. } => {
            let (groups, unfolded) = (resolved.scalars[groups.index()] as u64, product(&right[1..]));
            let windows = if conv.transposed { resolved.dims(left) } else { result };
            let (places, filters) = (windows[0] * product(&windows[2..]), right[0] / groups);
            let taps = product(&right[2..]);
            (groups, if conv.transposed { [places, filters * taps, right[1]] } else { [places, unfolded, filters] })
        }
        _ => {
            let (batch, columns) = (product(&right[..right.len() - 2]), result[result.len() - 1]);
            (batch, [product(result) / (batch * columns).max(1), resolved.depth(id, op), columns])
        }
    }
}

/// The cycles of one Cube unit, on whole fractals. `None` for operands that it does not multiply.
pub(super) fn cube_cycles(chip: &Chip, resolved: &Resolved, id: NodeId, op: Op, operands: DType) -> Option<f64> {
    let per_cycle = chip.peak_macs_per_second(operands)? / (f64::from(chip.cube_cores) * chip.clock_mhz * 1e6);
    let (count, [rows, depth, columns]) = matrices(resolved, id, op, op.factors()?);
    let fractal_depth = per_cycle.round() as u64 / (FRACTAL * FRACTAL);
    let fractals = [count, rows.div_ceil(FRACTAL), depth.div_ceil(fractal_depth), columns.div_ceil(FRACTAL)];
    Some(fractals.into_iter().map(|count| count as f64).product())
}
