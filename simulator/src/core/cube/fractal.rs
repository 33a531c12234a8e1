//! Fractals, which are 16 rows of one block each, and matrices that are stored as strips one block wide (NZ).

use crate::memory::local::BLOCK;

pub(super) const ROWS: usize = cannbot_base::chip::FRACTAL_ROWS as usize;
pub(super) const FRACTAL: usize = ROWS * BLOCK;
/// A fractal of L0C has 16 columns of four bytes.
pub(super) const RESULT_ROW: usize = ROWS * 4;
pub(super) const RESULT_FRACTAL: usize = ROWS * RESULT_ROW;

/// Cuts rows of `length` bytes into strips of `width`. Zeros fill up the last strip.
pub(super) fn into_strips(rows: &[u8], length: usize, width: usize) -> Vec<u8> {
    let count = rows.len() / length;
    let mut strips = vec![0; length.next_multiple_of(width) * count];
    for (index, row) in rows.chunks_exact(length).enumerate() {
        for (strip, piece) in row.chunks(width).enumerate() {
            let target = &mut strips[(strip * count + index) * width..];
            // A copy of a known size needs no call.
            match (piece.first_chunk::<BLOCK>(), target.first_chunk_mut()) {
                (Some(block), Some(target)) if piece.len() == BLOCK => *target = *block,
                _ => target[..piece.len()].copy_from_slice(piece),
            }
        }
    }
    strips
}

/// A matrix as strips of `rows` blocks, whose elements have so many bits.
#[derive(Clone, Copy)]
pub(super) struct Strips<'a> {
    pub bytes: &'a [u8],
    pub rows: usize,
    pub bits: usize,
}

impl Strips<'_> {
    /// The fractal of a strip that starts at row `16 * band`.
    pub(super) fn fractal(&self, band: usize, strip: usize) -> &[u8] {
        &self.bytes[(strip * self.rows + band * ROWS) * BLOCK..][..FRACTAL]
    }

    /// The same of the transposed matrix, whose rows are this one's columns.
    pub(super) fn transposed(&self, band: usize, strip: usize) -> [u8; FRACTAL] {
        match self.bits {
            4 => self.transposed_nibbles(band, strip),
            8 => self.transposed_by::<1>(band, strip),
            16 => self.transposed_by::<2>(band, strip),
            _ => self.transposed_by::<4>(band, strip),
        }
    }

    fn transposed_by<const SIZE: usize>(&self, band: usize, strip: usize) -> [u8; FRACTAL] {
        let (mut fractal, width) = ([0; FRACTAL], BLOCK / SIZE);
        let elements = self.bytes.as_chunks::<SIZE>().0;
        for (index, row) in fractal.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
            let column = band * ROWS + index;
            let square = &elements[(column / width * self.rows + strip * width) * width..][..width * width];
            for (lane, element) in row.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                *element = square[lane * width + column % width];
            }
        }
        fractal
    }

    fn transposed_nibbles(&self, band: usize, strip: usize) -> [u8; FRACTAL] {
        const WIDTH: usize = 2 * BLOCK;
        let nibble = |lane: usize| {
            let (column, row) = (band * ROWS + lane / WIDTH, strip * WIDTH + lane % WIDTH);
            let at = (column / WIDTH * self.rows + row) * WIDTH + column % WIDTH;
            self.bytes[at / 2] >> (at % 2 * 4) & 15
        };
        std::array::from_fn(|byte| nibble(2 * byte) | nibble(2 * byte + 1) << 4)
    }
}
