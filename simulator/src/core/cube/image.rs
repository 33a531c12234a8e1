//! The 3D load, which unfolds an NC1HWC0 image in L1 into a matrix: a row for each place of the filter, and a column
//! for each channel under each of its taps. With a filter of one tap it copies or transposes an NZ matrix.

use std::ops::{Range, RangeInclusive};

use cannbot_base::profile::Pipe;

use super::fractal::{FRACTAL, ROWS, Strips};
use super::load::L0;
use super::{BYTE, SHORT, invalid};
use crate::abi::{Args, Local};
use crate::core::Core;
use crate::element::Element::{self, *};
use crate::memory::Access;
use crate::memory::local::{BLOCK, Parcel};
use crate::memory::space::Space;
use crate::trouble::Outcome;
use crate::vector::check_dtype;

const EXTENT: RangeInclusive<usize> = 0..=i16::MAX as usize;

#[derive(Default, Clone, Copy)]
struct FeatureMap {
    /// Height, then width.
    size: [usize; 2],
    /// Left, right, top, bottom.
    padding: [usize; 4],
}

#[derive(Clone, Copy)]
struct Repeat {
    stride: usize,
    count: usize,
    along_columns: bool,
}

impl Default for Repeat {
    fn default() -> Self {
        Self { stride: 0, count: 1, along_columns: false }
    }
}

#[derive(Default)]
pub(super) struct Registers {
    /// The left one and the right one.
    maps: [FeatureMap; 2],
    filler: [u8; 8],
    repeat: Repeat,
    /// The offset in L1 at which reads wrap round to its start, or 0.
    boundary: usize,
}

impl Registers {
    pub(super) fn set(&mut self, call: &str, args: &mut Args<'_>) -> Outcome {
        match call {
            "SetFmatrix" => {
                let map = &mut self.maps[usize::from(args.flag())];
                map.size = [args.within("l1H", EXTENT)?, args.within("l1W", EXTENT)?];
                for side in &mut map.padding {
                    *side = args.within("padList", BYTE)?;
                }
            }
            "SetLoadDataPaddingValue" => self.filler = args.scalar().bytes,
            "SetLoadDataRepeat" => {
                self.repeat = Repeat {
                    stride: args.within("repeatStride", SHORT)?,
                    count: args.within("repeatTime", BYTE)?,
                    along_columns: args.within("repeatMode", 0..=1)? == 1,
                }
            }
            _ => match args.within("boundaryValue", 0..=u32::MAX as usize)? {
                bytes @ 1..1024 => return Err(invalid(format!("the boundary is {bytes}"), "use 0, or at least 1024")),
                bytes => self.boundary = bytes,
            },
        }
        Ok(())
    }
}

/// How the filter moves along the height or the width.
#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    before: usize,
    stride: usize,
    taps: usize,
    dilation: usize,
    places: usize,
}

impl Axis {
    fn read(args: &mut Args<'_>, names: [&str; 3], size: usize, [before, after]: [usize; 2]) -> Outcome<Self> {
        // A stride or a dilation of 0 is in range, and nothing says that it differs from 1.
        let stride = args.within(names[0], 0..=63)?.max(1);
        let taps = args.within(names[1], BYTE)? + 256 * usize::from(args.flag());
        let dilation = args.within(names[2], BYTE)?.max(1);
        let room = (before + size + after).checked_sub(taps.saturating_sub(1) * dilation + 1);
        Ok(Self { size, before, stride, taps, dilation, places: room.map_or(0, |room| room / stride + 1) })
    }

    /// The index in the image, unless it is padding.
    fn index(&self, place: usize, tap: usize) -> Option<usize> {
        (place * self.stride + tap * self.dilation).checked_sub(self.before).filter(|&index| index < self.size)
    }
}

/// What some bytes of the matrix hold.
enum Piece {
    /// By their offsets from the start of the image.
    Image(Range<usize>),
    Padding(usize),
    /// They lie outside the matrix.
    Nothing(usize),
}

/// Adds a piece, as part of the last one if it continues that.
fn append(pieces: &mut Vec<Piece>, piece: Piece) {
    match (pieces.last_mut(), piece) {
        (Some(Piece::Image(last)), Piece::Image(next)) if last.end == next.start => last.end = next.end,
        (Some(Piece::Padding(last)), Piece::Padding(next)) | (Some(Piece::Nothing(last)), Piece::Nothing(next)) => {
            *last += next;
        }
        (_, piece) => pieces.push(piece),
    }
}

struct Unfolding {
    height: Axis,
    width: Axis,
    /// The bytes of one pixel's channels.
    depth: usize,
}

impl Unfolding {
    /// The block of the matrix at a row and a strip. Channels that fill no block come last, several taps to a block.
    fn block(&self, row: usize, strip: usize, pieces: &mut Vec<Piece>) {
        let Self { height, width, depth } = self;
        let (taps, planes) = (height.taps * width.taps, depth / BLOCK);
        let (plane, size, first_tap) = match strip.checked_sub(planes * taps) {
            None => (strip / taps, BLOCK, strip % taps),
            Some(_) if depth.is_multiple_of(BLOCK) => (planes, BLOCK, taps),
            Some(past) => (planes, depth % BLOCK, past * BLOCK / (depth % BLOCK)),
        };
        for tap in first_tap..first_tap + BLOCK / size {
            let y = height.index(row / width.places, tap / width.taps);
            let piece = match y.zip(width.index(row % width.places, tap % width.taps)) {
                _ if tap >= taps || row >= height.places * width.places => Piece::Nothing(size),
                None => Piece::Padding(size),
                Some((y, x)) => {
                    let start = plane * height.size * width.size * BLOCK + (y * width.size + x) * size;
                    Piece::Image(start..start + size)
                }
            };
            append(pieces, piece);
        }
    }

    /// The cycles for a fractal of L0A whose rows start at `row` (asc-devkit, theoretical throughput).
    fn cycles(&self, row: usize) -> usize {
        let Axis { stride, places, .. } = self.width;
        let lines = ((row + ROWS - 1) / places).min(self.height.places - 1).saturating_sub(row / places) + 1;
        if stride.is_power_of_two() { (2 * stride + if lines > 1 { lines } else { 0 }).min(ROWS) } else { ROWS }
    }
}

fn check_channels(element: Element, channels: usize) -> Outcome {
    let (rest, least) = (channels % element.per_block(), if element == I4 { 8 } else { 4 });
    if rest == 0 || rest >= least && rest.is_power_of_two() {
        return Ok(());
    }
    let help = format!("pad the channels to a multiple of {}", element.per_block());
    Err(invalid(format!("`channelSize` is {channels}, which the load cannot lay out for {element}"), help))
}

impl Core {
    pub(super) fn load_image(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, src) = (args.local("dst"), args.local("src"));
        let (start, image) = (self.operand(&dst, L0, FRACTAL)?, self.operand(&src, &[Space::L1], BLOCK)?);
        let (element, to_right) = (dst.element, dst.space() == Space::L0b);
        let transposes = args.flag() || to_right;
        let types = [F16, BF16, I32, U32, F32, I8, U8, I4];
        check_dtype(self.name, element, if transposes { &types[..5] } else { &types })?;

        let FeatureMap { size, padding: [left, right, top, bottom] } = self.cube.image.maps[usize::from(args.flag())];
        let channels = args.within("channelSize", SHORT)?;
        let (columns, rows) = (args.within("kExtension", SHORT)?, args.within("mExtension", SHORT)?);
        let (first_column, first_row) = (args.within("kStartPt", SHORT)?, args.within("mStartPt", EXTENT)?);
        let width = Axis::read(args, ["strideW", "filterW", "dilationFilterW"], size[1], [left, right])?;
        let height = Axis::read(args, ["strideH", "filterH", "dilationFilterH"], size[0], [top, bottom])?;
        let (repeat, per_block) = (self.cube.image.repeat, element.per_block());
        if [size[0], size[1], channels, columns, rows, width.taps, height.taps, repeat.count].contains(&0) {
            return Ok(());
        }
        check_channels(element, channels)?;
        if width.places == 0 || height.places == 0 {
            return Err(invalid("the filter is larger than the padded image", "check `l1H`, `l1W` and `padList`"));
        }
        if !first_column.is_multiple_of(per_block) {
            let message = format!("`kStartPt` is {first_column}, which is no multiple of {per_block}");
            return Err(invalid(message, "start at a whole block of channels"));
        }

        // All repeats make one matrix.
        let (down, across) = if repeat.along_columns { (1, repeat.count) } else { (repeat.count, 1) };
        let (own_bands, own_strips) = (rows.div_ceil(ROWS), columns.div_ceil(per_block));
        let (bands, strips) = (down * own_bands, across * own_strips);
        let row_of = |band: usize| first_row + (band / own_bands * repeat.stride + band % own_bands) * ROWS;
        // In L0A a transposed matrix keeps all 16 rows of its last band, which is what `kDirectionAlign` is for.
        let [outer, inner] = match (transposes, to_right) {
            (false, _) => [bands, strips],
            (true, false) => [(strips * per_block).div_ceil(ROWS), bands * ROWS / per_block],
            (true, true) => {
                [((bands - own_bands) * ROWS + rows).div_ceil(per_block), (strips * per_block).div_ceil(ROWS)]
            }
        };
        let target = start..start + outer * inner * FRACTAL;
        let unfolding = Unfolding { height, width, depth: element.span(channels) };
        self.issue(Pipe::Mte1);
        // Transposing an odd number of 32-bit strips leaves the second half of the last fractal as it is.
        let spare = if transposes && !(strips * per_block).is_multiple_of(ROWS) { FRACTAL / 2 } else { 0 };
        self.touch(Pipe::Mte1, &dst, Access::Write, std::iter::once(start..target.end - spare))?;
        let cycles = (0..bands).map(|band| unfolding.cycles(row_of(band)) + 2 * usize::from(to_right)).sum::<usize>();
        let latency = self.launch.chip.core.cube.load_latency_cycles;
        self.trace.stream(Pipe::Mte1, self.name, (cycles * strips) as u64, latency);
        if self.skips_data {
            return Ok(());
        }

        let mut pieces = Vec::new();
        for strip in 0..strips {
            let strip = first_column / per_block + strip / own_strips * repeat.stride + strip % own_strips;
            for band in 0..bands {
                let filled = ROWS.min(rows - band % own_bands * ROWS);
                (0..filled).for_each(|row| unfolding.block(row_of(band) + row, strip, &mut pieces));
                append(&mut pieces, Piece::Nothing((ROWS - filled) * BLOCK));
            }
        }
        append(&mut pieces, Piece::Nothing(2 * spare * bands));
        let matrix = self.read_pieces(&src, image, &pieces)?.rearranged(|bytes| {
            let matrix = Strips { bytes, rows: bands * ROWS, bits: element.bits() };
            let mut fractals = Vec::with_capacity(target.len());
            for (outer, inner) in (0..outer).flat_map(|outer| (0..inner).map(move |inner| (outer, inner))) {
                match (transposes, to_right) {
                    (false, _) => fractals.extend_from_slice(matrix.fractal(outer, inner)),
                    (true, false) => fractals.extend_from_slice(&matrix.transposed(outer, inner)),
                    (true, true) => fractals.extend_from_slice(&matrix.transposed(inner, outer)),
                }
            }
            fractals
        });
        self.local.unpack(&matrix, std::iter::once(start..target.end - spare));
        Ok(())
    }

    fn read_pieces(&mut self, src: &Local, image: usize, pieces: &[Piece]) -> Outcome<Parcel> {
        let (l1, Registers { boundary, filler, .. }) = (self.launch.layout.bytes(Space::L1).start, &self.cube.image);
        let (boundary, filler) = (*boundary, filler[..src.element.bytes()].to_vec());
        let spans = move |offsets: &Range<usize>| {
            let (mut next, end) = (image - l1 + offsets.start, image - l1 + offsets.end);
            std::iter::from_fn(move || {
                let at = next.checked_rem(boundary).unwrap_or(next);
                let length = if boundary == 0 { end - next } else { (end - next).min(boundary - at) };
                next += length;
                (length > 0).then_some(l1 + at..l1 + at + length)
            })
        };
        let read = pieces.iter().filter_map(|piece| if let Piece::Image(bytes) = piece { Some(bytes) } else { None });
        self.touch(Pipe::Mte1, src, Access::Read, read.flat_map(spans))?;
        let mut parcel = Parcel::default();
        for piece in pieces {
            match piece {
                Piece::Image(bytes) => spans(bytes).for_each(|span| self.local.add_to(&mut parcel, span, self.site)),
                Piece::Padding(length) => parcel.add_known(filler.iter().copied().cycle().take(*length)),
                Piece::Nothing(length) => parcel.add_unknown(*length, self.site),
            }
        }
        Ok(parcel)
    }
}
