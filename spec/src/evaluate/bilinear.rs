//! Matrix products and convolutions of float64 tensors, on a GEMM library.

use std::ops::Range;

use super::offsets::Offsets;
use crate::ir::{Convolution, NodeId, Op, Resolved};

/// How many elements a block of unfolded image holds, so that it stays in the cache.
const BLOCK_ELEMENTS: usize = 1 << 17;

/// A `Matmul` or a `Conv` with its shapes. It can be applied to any two tensors of those shapes.
pub(super) struct Bilinear<'a> {
    conv: Option<Convolution>,
    left: &'a [u64],
    right: &'a [u64],
    result: &'a [u64],
}

/// A matrix within a slice, by the steps between its rows and between its columns.
#[derive(Clone, Copy)]
struct Matrix<'a>(&'a [f64], [usize; 2]);

/// Writes `a · b` to the rows of `c`, which are `step` apart.
fn gemm([rows, depth, columns]: [usize; 3], a: Matrix<'_>, b: Matrix<'_>, c: &mut [f64], step: usize) {
    let end = |[down, across]: [usize; 2], rows: usize, columns: usize| (rows - 1) * down + (columns - 1) * across;
    assert!(end(a.1, rows, depth) < a.0.len() && end(b.1, depth, columns) < b.0.len());
    assert!(end([step, 1], rows, columns) < c.len() && columns <= step);
    let [[a_down, a_across], [b_down, b_across]] = [a.1, b.1].map(|steps| steps.map(usize::cast_signed));
    let (a, b, c, step) = (a.0.as_ptr(), b.0.as_ptr(), c.as_mut_ptr(), step.cast_signed());
    // SAFETY: the assertions keep each matrix within its slice, and the rows of `c` apart.
    unsafe {
        matrixmultiply::dgemm(rows, depth, columns, 1.0, a, a_down, a_across, b, b_down, b_across, 0.0, c, step, 1)
    }
}

fn elements(dims: &[u64]) -> usize {
    dims.iter().product::<u64>() as usize
}

impl<'a> Bilinear<'a> {
    pub(super) fn new(op: Op, id: NodeId, [left, right]: [NodeId; 2], resolved: &'a Resolved) -> Self {
        let conv = if let Op::Conv { conv, .. } = op { Some(conv) } else { None };
        Self { conv, left: resolved.dims(left), right: resolved.dims(right), result: resolved.dims(id) }
    }

    pub(super) fn count(&self) -> usize {
        elements(self.result)
    }

    pub(super) fn is_convolution(&self) -> bool {
        self.conv.is_some()
    }

    /// Infinities and NaNs spread as IEEE arithmetic has it. As in PyTorch, a convolution's padding is multiplied, and
    /// the gaps of a transposed one are not.
    pub(super) fn apply(&self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let mut result = vec![0.0; self.count()];
        match self.conv {
            _ if a.is_empty() || b.is_empty() || result.is_empty() => {}
            None => self.multiply(a, b, &mut result),
            Some(conv) => self.convolve(conv, a, b, &mut result),
        }
        result
    }

    fn multiply(&self, a: &[f64], b: &[f64], result: &mut [f64]) {
        let split = |dims: &'a [u64]| dims.split_at(dims.len() - 2);
        let [(mut left, size), (mut right, _), (mut batch, matrix)] = [self.left, self.right, self.result].map(split);
        let (mut rows, depth, columns) = (size[0] as usize, size[1] as usize, matrix[1] as usize);
        // Matrices that meet the same one are a single taller matrix.
        while let ([others @ .., last], None | Some(1)) = (left, right.last()) {
            rows *= *last as usize;
            (left, right, batch) = (others, &right[..right.len().saturating_sub(1)], &batch[..batch.len() - 1]);
        }
        let [mut left, mut right] = [left, right].map(|own| Offsets::broadcast(own, batch));
        for matrix in result.chunks_exact_mut(rows * columns) {
            let a = Matrix(&a[left.step() * rows * depth..], [depth, 1]);
            let b = Matrix(&b[right.step() * depth * columns..], [columns, 1]);
            gemm([rows, depth, columns], a, b, matrix, columns);
        }
    }

    /// A convolution unfolds blocks of its input and multiplies; a transposed one multiplies and folds into its result.
    fn convolve(&self, conv: Convolution, x: &[f64], weight: &[f64], result: &mut [f64]) {
        let (image, windows) = if conv.transposed { (self.result, self.left) } else { (self.left, self.result) };
        let (plane, places, taps) = (elements(&image[2..]), elements(&windows[2..]), elements(&self.right[2..]));
        let (channels, groups) = (self.right[1] as usize, (image[1] / self.right[1]) as usize);
        let (filters, depth) = (self.right[0] as usize / groups, channels * taps);
        let block = (BLOCK_ELEMENTS / depth).clamp(1, places);
        let mut unfolded = vec![0.0; depth * block];
        for first in (0..places).step_by(block) {
            let width = block.min(places - first);
            let offsets = self.tap_offsets(conv, &image[2..], &windows[2..], first..first + width);
            for group in 0..image[0] as usize * groups {
                let weight = &weight[group % groups * filters * depth..];
                let (image_at, windows_at) = (group * channels * plane, group * filters * places + first);
                let unfolded = &mut unfolded[..depth * width];
                if conv.transposed {
                    let x = Matrix(&x[windows_at..], [places, 1]);
                    gemm([depth, filters, width], Matrix(weight, [1, depth]), x, unfolded, width);
                    fold(unfolded, &offsets, result[image_at..].chunks_exact_mut(plane));
                } else {
                    unfold(x[image_at..].chunks_exact(plane), &offsets, unfolded);
                    let (weight, unfolded) = (Matrix(weight, [depth, 1]), Matrix(unfolded, [width, 1]));
                    gemm([filters, depth, width], weight, unfolded, &mut result[windows_at..], places);
                }
            }
        }
    }

    /// For each tap and then each of some windows, its offset in a plane of the image, unless it is in the padding.
    fn tap_offsets(&self, conv: Convolution, image: &[u64], windows: &[u64], some: Range<usize>) -> Vec<Option<usize>> {
        let kernel = &self.right[2..];
        let coordinates = |at: usize, dims: &[u64]| -> Vec<u64> {
            (0..dims.len()).map(|axis| (at / elements(&dims[axis + 1..])) as u64 % dims[axis]).collect()
        };
        let windows: Vec<Vec<u64>> = some.map(|window| coordinates(window, windows)).collect();
        let offset = |tap: &[u64], window: &[u64]| {
            conv.steps.iter().enumerate().try_fold(0, |offset, (axis, step)| {
                let padded = window[axis] * u64::from(step.stride) + tap[axis] * u64::from(step.dilation);
                let place = padded.checked_sub(step.padding.into()).filter(|&place| place < image[axis])?;
                Some(offset * image[axis] as usize + place as usize)
            })
        };
        let mut offsets = Vec::with_capacity(elements(kernel) * windows.len());
        for tap in (0..elements(kernel)).map(|tap| coordinates(tap, kernel)) {
            offsets.extend(windows.iter().map(|window| offset(&tap, window)));
        }
        offsets
    }

    /// For each element of a convolution's result, the sum of the weights of its channel.
    pub(super) fn channel_totals(&self, weight: &[f64]) -> impl Iterator<Item = f64> + use<> {
        let (taps, plane) = (elements(&self.right[2..]), elements(&self.result[2..]));
        let [first, second, channels] = [self.right[0], self.right[1], self.result[1]].map(|size| size as usize);
        let mut totals = vec![0.0; channels];
        for (at, kernel) in weight.chunks_exact(taps).enumerate() {
            let channel = match self.conv.is_some_and(|conv| conv.transposed) {
                true => at / second / (first * second / channels) * second + at % second,
                false => at / second,
            };
            totals[channel] += kernel.iter().sum::<f64>();
        }
        (0..self.count()).map(move |at| totals[at / plane % channels])
    }
}

fn unfold<'a>(planes: impl Iterator<Item = &'a [f64]>, offsets: &[Option<usize>], unfolded: &mut [f64]) {
    for (plane, rows) in planes.zip(unfolded.chunks_exact_mut(offsets.len())) {
        rows.iter_mut().zip(offsets).for_each(|(value, offset)| *value = offset.map_or(0.0, |at| plane[at]));
    }
}

fn fold<'a>(unfolded: &[f64], offsets: &[Option<usize>], planes: impl Iterator<Item = &'a mut [f64]>) {
    for (plane, rows) in planes.zip(unfolded.chunks_exact(offsets.len())) {
        rows.iter().zip(offsets).for_each(|(value, offset)| offset.iter().for_each(|&at| plane[at] += value));
    }
}
