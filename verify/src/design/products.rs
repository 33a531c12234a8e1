//! Sizes for a formula with matrix products or convolutions, chosen by what each is to the Cube unit.

use cannbot_spec::Spec;
use cannbot_spec::ir::{NodeId, Op, Resolved};

use super::geometry::Geometry;
use crate::suite::Purpose;

/// The rows and the columns that the Cube unit multiplies at once.
const FRACTAL: u64 = 16;
/// What the simulator spends, in the time of one element: on a product of two fractals, on unfolding a fractal of an
/// image, and on starting a tap and a matrix.
const PER_PRODUCT: f64 = 16.0;
const PER_UNFOLDING: f64 = 64.0;
const PER_TAP: f64 = 128.0;
const PER_MATRIX: f64 = 512.0;

/// A value for each [`Side`], in its order.
pub(super) type Block = [u64; 5];

/// Either side of a fractal of 16 by 16, and of the 8 and 32 that it is deep in float32 and int8.
const CLASSES: [(Purpose, Block); 19] = [
    (Purpose::Small, [1, 1, 77, 100, 3]),
    (Purpose::Small, [1, 77, 1, 100, 1]),
    (Purpose::Small, [2, 33, 35, 1, 2]),
    (Purpose::Unaligned, [2, 15, 33, 17, 3]),
    (Purpose::Unaligned, [1, 17, 15, 33, 2]),
    (Purpose::Unaligned, [3, 33, 17, 15, 3]),
    (Purpose::Unaligned, [2, 47, 31, 65, 1]),
    (Purpose::Unaligned, [1, 129, 65, 31, 1]),
    (Purpose::Unaligned, [2, 9, 9, 7, 4]),
    (Purpose::Block, [2, 16, 16, 16, 3]),
    (Purpose::Block, [1, 32, 48, 64, 1]),
    (Purpose::LongRow, [1, 1, 1, 20_011, 1]),
    (Purpose::LongRow, [1, 3, 5, 2053, 2]),
    (Purpose::ManyRows, [1, 1031, 5, 9, 2]),
    (Purpose::ManyRows, [2, 517, 16, 3, 3]),
    (Purpose::FewLongRows, [1, 3, 2053, 9, 1]),
    (Purpose::FewLongRows, [1, 1, 517, 40, 1]),
    (Purpose::LongAxis, [67, 5, 7, 9, 2]),
    (Purpose::LongAxis, [1, 9, 3, 2, 7]),
];

/// What grows with a size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Side {
    Batch,
    /// For a convolution, the image.
    Rows,
    /// For a convolution, the channels of the result, and then those of the image.
    Columns,
    Depth,
    Taps,
}

/// Where several grow with one size, it is the first of them.
const SIDES: [Side; 5] = [Side::Taps, Side::Depth, Side::Columns, Side::Batch, Side::Rows];

/// What the products of a call cost, as a number of elements.
pub(super) fn work(spec: &Spec, resolved: &Resolved) -> u64 {
    let cost = |id: NodeId, op: Op| {
        let [batch, rows, columns, depth, taps] = block(resolved, id, op)?;
        let (groups, columns, depth, unfolding) = match op {
            Op::Conv { conv, groups, .. } => match resolved.scalars[groups.index()] as u64 {
                groups if conv.transposed => (groups, columns, depth / groups, PER_UNFOLDING),
                groups => (groups, columns / groups, depth, PER_UNFOLDING),
            },
            _ => (1, columns, depth, 0.0),
        };
        let [rows, columns, depth] = [rows, columns, depth].map(|size| size.div_ceil(FRACTAL) as f64);
        let each = PER_TAP + rows * depth * (unfolding + columns * PER_PRODUCT);
        // One channel by one is vector work, on whole rows.
        let is_depthwise = groups > 1 && groups == resolved.dims(id)[1];
        let each = if is_depthwise { rows * PER_PRODUCT / 4.0 } else { each };
        let starts = if is_depthwise { 0.0 } else { PER_MATRIX };
        Some(batch as f64 * groups as f64 * (starts + taps as f64 * each))
    };
    spec.graph.live_nodes().filter_map(|(id, node)| cost(id, node.op)).sum::<f64>() as u64
}

fn block(resolved: &Resolved, id: NodeId, op: Op) -> Option<Block> {
    let (result, right) = (resolved.dims(id), resolved.dims(op.factors()?[1]));
    let product = |dims: &[u64]| dims.iter().product::<u64>();
    Some(match op {
        Op::Conv { conv, .. } => {
            let [columns, depth] = if conv.transposed { [1, 0] } else { [0, 1] }.map(|axis| right[axis]);
            [result[0], product(&result[2..]), columns, depth, product(&right[2..])]
        }
        _ => {
            let (batch, columns) = (product(&right[..right.len() - 2]), result[result.len() - 1]);
            [batch, product(result) / (batch * columns).max(1), columns, resolved.depth(id, op), 1]
        }
    })
}

/// The side of each of a geometry's sizes.
pub(super) struct Sides<'a> {
    spec: &'a Spec,
    sides: Vec<Side>,
}

impl<'a> Sides<'a> {
    /// `None` for a formula with no product.
    pub(super) fn of(spec: &'a Spec, geometry: &Geometry<'_>) -> Option<Self> {
        let blocks = |resolved: Resolved| -> Vec<Block> {
            spec.graph.live_nodes().filter_map(|(id, node)| block(&resolved, id, node.op)).collect()
        };
        let before = Some(blocks(geometry.doubled(&[])?)).filter(|blocks| !blocks.is_empty())?;
        let side = |size: usize| {
            let after = geometry.doubled(&[size]).map(blocks).unwrap_or_default();
            let grows =
                |side: &Side| before.iter().zip(&after).any(|(old, new)| new[*side as usize] > old[*side as usize]);
            SIDES.into_iter().find(grows).unwrap_or(Side::Batch)
        };
        Some(Self { spec, sides: (0..geometry.count()).map(side).collect() })
    }

    /// Of several sizes on one side the last is the block's, and the others differ from it and stay small.
    pub(super) fn sizes(&self, block: Block) -> Vec<u64> {
        let reaches = self.spec.graph.live_nodes().filter_map(|(_, node)| match node.op {
            Op::Conv { conv, .. } if !conv.transposed => conv.steps.iter().map(|step| step.reach(block[4])).max(),
            _ => None,
        });
        let margin: u64 = reaches.map(|reach| reach - 1).sum();
        let size = |(at, &side): (usize, &Side)| {
            let (value, later) =
                (block[side as usize], self.sides[at + 1..].iter().filter(|&&own| own == side).count() as u64);
            match side {
                Side::Rows if later > 0 => value.min(1 + 2 * later) + margin,
                Side::Rows => value + margin,
                Side::Batch | Side::Taps if later > 0 => value.min(4).saturating_sub(later % 2).max(1),
                _ if later > 0 && value > 1 => value.min(64) + 16 * (later % 2),
                _ => value,
            }
        };
        self.sides.iter().enumerate().map(size).collect()
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = (Purpose, Vec<u64>)> {
        CLASSES.into_iter().map(|(class, block)| (class, self.sizes(block)))
    }

    /// For the search for branches: every pairing of few and many rows, columns and terms.
    pub(super) fn grid(&self) -> Vec<Vec<u64>> {
        let mut grid = Vec::new();
        for rows in [1, 17, 131, 601, 1101, 6211] {
            for columns in [1, 17, 261, 1101, 6211] {
                let forms = [(1, 9, 1), (5, 9, 3), (1, 71, 3), (53, 71, 1), (1, 601, 1), (1, 4099, 1), (1, 33_001, 1)];
                grid.extend(forms.map(|(batch, depth, taps)| self.sizes([batch, rows, columns, depth, taps])));
            }
        }
        grid
    }
}
