//! The arithmetic of `Mmad`. Every type is multiplied as `f32`, in which the products of the narrower ones are exact.

use std::ops::Range;

use super::fractal::ROWS;
use crate::element::Element;
use crate::memory::local::{BLOCK, LocalMemory};
use crate::sites::SiteId;
use crate::vector::convert;

/// So many products of two int8_t add up to at most 2^24, below which `f32` holds every integer.
pub(super) const EXACT_DEPTH: usize = 1024;

/// A matrix in L0A or L0B, seen as lines that run along k: the rows of the left one, the columns of the right one.
pub(super) struct Factor {
    pub start: usize,
    pub element: Element,
    pub lines: usize,
    pub depth: usize,
    /// In blocks, from one band of 16 lines to the next, and from one block of a line to its next.
    pub band_pitch: usize,
    pub block_pitch: usize,
}

impl Factor {
    fn blocks_per_line(&self) -> usize {
        self.depth.div_ceil(self.element.per_block())
    }

    /// The numbers of a line's blocks.
    fn blocks(&self, line: usize) -> impl Iterator<Item = usize> {
        let (first, pitch) = (line / ROWS * self.band_pitch + line % ROWS, self.block_pitch);
        (0..self.blocks_per_line()).map(move |block| first + block * pitch)
    }

    /// From its first byte to its last.
    pub(super) fn bytes(&self) -> Range<usize> {
        let last = self.blocks(self.lines - 1).last().unwrap_or(0);
        self.start..self.start + (last + 1) * BLOCK
    }

    /// How far apart the lines of [`Self::values`] are.
    pub(super) fn pitch(&self) -> usize {
        self.blocks_per_line() * self.element.per_block()
    }

    pub(super) fn values(&self, memory: &LocalMemory) -> Vec<f32> {
        let (bytes, width) = (memory.bytes(self.bytes()), self.element.per_block());
        let stored: Vec<f32> = match self.element {
            Element::I8 => bytes.iter().map(|&byte| f32::from(byte as i8)).collect(),
            Element::I4 => {
                bytes.iter().flat_map(|&byte| [byte << 4, byte].map(|top| f32::from(top as i8 >> 4))).collect()
            }
            float => {
                let mut values = vec![0.0; bytes.len() / float.bytes()];
                convert::load_floats(float, bytes, &mut values);
                values
            }
        };
        let (eights, mut lines) = (stored.as_chunks::<8>().0, Vec::with_capacity(self.lines * self.pitch() / 8));
        for block in (0..self.lines).flat_map(|line| self.blocks(line)) {
            (0..width / 8).for_each(|part| lines.push(eights[block * (width / 8) + part]));
        }
        lines.into_flattened()
    }

    /// For each line that has an element with no value, the call to blame. What lies past the depth is never used.
    pub(super) fn doubtful_lines(&self, memory: &LocalMemory, reader: SiteId) -> Vec<Option<SiteId>> {
        if !memory.may_be_unknown(self.bytes()) {
            return vec![None; self.lines];
        }
        let length = self.element.span(self.depth);
        let blame = |(index, block): (usize, usize)| {
            let start = self.start + block * BLOCK;
            memory.origin(start..start + BLOCK.min(length - index * BLOCK), reader)
        };
        (0..self.lines).map(|line| self.blocks(line).enumerate().find_map(blame)).collect()
    }
}

/// Lines of values, `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub values: &'a [f32],
    pub pitch: usize,
}

/// Sets `sums[row * pitch + column]` to the product of a line of each side over `depth`.
pub(super) fn multiply(left: Lines<'_>, right: Lines<'_>, depth: Range<usize>, sums: &mut [f32], pitch: usize) {
    let (rows, columns) = (left.values.len() / left.pitch, right.values.len() / right.pitch);
    assert!(depth.end <= left.pitch.min(right.pitch) && columns <= pitch && rows * pitch <= sums.len());
    let (a, b) = (left.values[depth.start..].as_ptr(), right.values[depth.start..].as_ptr());
    let (a_pitch, b_pitch, c) = (left.pitch as isize, right.pitch as isize, sums.as_mut_ptr());
    // SAFETY: the assertion keeps all three matrices inside their slices.
    unsafe {
        matrixmultiply::sgemm(rows, depth.len(), columns, 1.0, a, a_pitch, 1, b, 1, b_pitch, 0.0, c, pitch as isize, 1)
    }
}

/// Rounds to the 11 bits of mantissa that HF32 has.
pub(super) fn round_to_hf32(values: &mut [f32], ties_to_zero: bool) {
    for value in values.iter_mut().filter(|value| value.is_finite()) {
        let bits = value.to_bits();
        *value = f32::from_bits((bits + 0x7FF + if ties_to_zero { 0 } else { bits >> 12 & 1 }) & !0xFFF);
    }
}

/// Puts back the zeros of a matrix that kept two of every four elements along k. Two bits say where each one was.
pub(super) fn expand_sparse(factor: &Factor, values: &[f32], indices: &[u8]) -> Vec<f32> {
    let mut full = vec![0.0; 2 * values.len()];
    for (line, (full, kept)) in full.chunks_mut(2 * factor.pitch()).zip(values.chunks(factor.pitch())).enumerate() {
        let places = factor.blocks(line).flat_map(|block| block * BLOCK..(block + 1) * BLOCK);
        for (lane, (value, at)) in kept.iter().zip(places).enumerate() {
            let index = usize::from(indices[at / 4] >> (at % 4 * 2) & 3).min(2);
            full[lane / 2 * 4 + lane % 2 + index] += value;
        }
    }
    full
}
