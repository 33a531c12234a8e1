//! Loads of whole fractals into L0A and L0B.

use std::ops::Range;

use cannbot_base::profile::Pipe;

use super::feed::UP_TO_32_BITS;
use super::fractal::{FRACTAL, ROWS, Strips};
use super::{BYTE, SHORT, invalid};
use crate::abi::{Args, Kind, Local};
use crate::core::Core;
use crate::element::Element::*;
use crate::memory::local::{BLOCK, Parcel};
use crate::memory::space::Space;
use crate::memory::{Access, Rows};
use crate::timing::Port;
use crate::trouble::Outcome;
use crate::vector::check_dtype;

pub(super) const L0: &[Space] = &[Space::L0a, Space::L0b];

/// The parameters that the loads share. The source's are in squares, the target's gap in fractals.
struct Repeats {
    first: usize,
    count: usize,
    stride: usize,
    gap: usize,
}

impl Repeats {
    fn read(args: &mut Args<'_>) -> Outcome<Self> {
        Ok(Self {
            first: args.within("startIndex", SHORT)?,
            count: args.within("repeatTimes", BYTE)?,
            stride: args.within("srcStride", SHORT)?,
            gap: args.within("dstGap", SHORT)?,
        })
    }

    fn source(&self, start: usize, square: usize) -> Rows {
        Rows { start: start + self.first * square, length: square, count: self.count, pitch: self.stride * square }
    }

    fn target(&self, start: usize) -> Rows {
        Rows { start, length: FRACTAL, count: self.count, pitch: (self.gap + 1) * FRACTAL }
    }
}

/// Transposes each square of a parcel, which is as many fractals as make its sides equal.
fn transpose_squares(parcel: Parcel, bits: usize) -> Parcel {
    let width = 8 * BLOCK / bits;
    let side = width.max(ROWS);
    parcel.rearranged(|bytes| {
        let mut fractals = Vec::with_capacity(bytes.len() / FRACTAL);
        for bytes in bytes.chunks_exact(side * side * bits / 8) {
            let square = Strips { bytes, rows: side, bits };
            for band in 0..side / ROWS {
                fractals.extend((0..side / width).map(|strip| square.transposed(band, strip)));
            }
        }
        fractals.into_flattened()
    })
}

impl Core {
    /// One instruction that reads L1, changes the bytes and writes them to another buffer.
    pub(super) fn move_from_l1(
        &mut self,
        pipe: Pipe,
        (dst, target): (&Local, impl Iterator<Item = Range<usize>> + Clone),
        (src, source): (&Local, impl Iterator<Item = Range<usize>> + Clone),
        change: impl FnOnce(Parcel) -> Parcel,
    ) -> Outcome {
        self.issue(pipe);
        self.touch(pipe, src, Access::Read, source.clone())?;
        self.touch(pipe, dst, Access::Write, target.clone())?;
        if !self.skips_data {
            let parcel = change(self.local.pack(source, self.site));
            self.local.unpack(&parcel, target);
        }
        Ok(())
    }

    pub(super) fn load(&mut self, args: &mut Args<'_>) -> Outcome {
        let dst = args.local("dst");
        if args.peek() == Some(Kind::Global) {
            return self.load_from_global(&dst, args);
        }
        let (src, repeats, transposes) = (args.local("src"), Repeats::read(args)?, args.flag());
        check_dtype(self.name, dst.element, UP_TO_32_BITS)?;
        if transposes && dst.element.bits() != 16 {
            let message = format!("`ifTranspose` is set for {}, and works only on 16-bit types", dst.element);
            return Err(invalid(message, "use `LoadDataWithTranspose`"));
        }
        let target = repeats.target(self.operand(&dst, L0, FRACTAL)?);
        let source = repeats.source(self.operand(&src, &[Space::L1], BLOCK)?, FRACTAL);
        if repeats.count > 0 {
            let change = |parcel| if transposes { transpose_squares(parcel, 16) } else { parcel };
            self.move_from_l1(Pipe::Mte1, (&dst, target.spans()), (&src, source.spans()), change)?;
            self.charge_from_l1(Pipe::Mte1, dst.space(), repeats.count * FRACTAL);
        }
        Ok(())
    }

    fn load_from_global(&mut self, dst: &Local, args: &mut Args<'_>) -> Outcome {
        let (src, repeats) = (args.global(), Repeats::read(args)?);
        check_dtype(self.name, dst.element, &UP_TO_32_BITS[1..])?;
        let to_l1 = dst.space() == Space::L1;
        let start = self.operand(dst, &[Space::L1, Space::L0a, Space::L0b], if to_l1 { BLOCK } else { FRACTAL })?;
        if repeats.count == 0 {
            return Ok(());
        }
        let (target, mut source) = (repeats.target(start), repeats.source(src.address, FRACTAL));
        let descends = args.flag() && to_l1;
        if descends {
            source.start = source.start.wrapping_sub(source.reach() - FRACTAL);
        }
        self.issue(Pipe::Mte2);
        self.touch(Pipe::Mte2, dst, Access::Write, target.spans())?;
        if let Some(parcel) = self.fetch(&src, source, Port::L1)? {
            let last = repeats.count - 1;
            self.local.unpack(&parcel, (0..=last).map(|index| target.row(if descends { last - index } else { index })));
        }
        Ok(())
    }

    pub(super) fn load_transposed(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, src, repeats) = (args.local("dst"), args.local("src"), Repeats::read(args)?);
        let pitch = (args.within("dstFracGap", SHORT)? + 1) * FRACTAL;
        let types = [I4, I8, U8, F16, BF16, I32, U32, F32];
        check_dtype(self.name, dst.element, &types[usize::from(dst.space() == Space::L0a)..])?;
        let width = dst.element.per_block();
        let count = width.max(ROWS) / width.min(ROWS);
        let firsts = repeats.target(self.operand(&dst, L0, FRACTAL)?);
        let source = repeats.source(self.operand(&src, &[Space::L1], BLOCK)?, count * FRACTAL);
        if repeats.count > 0 {
            let square = move |index| Rows { start: firsts.row(index).start, length: FRACTAL, count, pitch }.spans();
            let target = (0..repeats.count).flat_map(square);
            let change = |parcel| transpose_squares(parcel, dst.element.bits());
            self.move_from_l1(Pipe::Mte1, (&dst, target), (&src, source.spans()), change)?;
            self.charge_from_l1(Pipe::Mte1, dst.space(), repeats.count * count * FRACTAL);
        }
        Ok(())
    }

    pub(super) fn load_sparse(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, src, indices) = (args.local("dst"), args.local("src"), args.local("idx"));
        let repeats = Repeats { stride: 1, gap: 0, ..Repeats::read(args)? };
        check_dtype(self.name, dst.element, &[I8])?;
        let target = repeats.target(self.operand(&dst, &[Space::L0b], FRACTAL)?);
        let source = repeats.source(self.operand(&src, &[Space::L1], BLOCK)?, FRACTAL);
        let index_source = repeats.source(self.operand(&indices, &[Space::L1], BLOCK)?, FRACTAL / 4);
        if repeats.count == 0 {
            return Ok(());
        }
        self.move_from_l1(Pipe::Mte1, (&dst, target.spans()), (&src, source.spans()), |parcel| parcel)?;
        self.touch(Pipe::Mte1, &indices, Access::Read, index_source.spans())?;
        self.charge_from_l1(Pipe::Mte1, Space::L0b, target.reach());
        if !self.skips_data {
            let parcel = self.local.pack(index_source.spans(), self.site);
            self.local.unpack(&parcel, [self.indices_of(target.start..target.start + target.reach())]);
        }
        Ok(())
    }

    /// Where the sparse indices of some bytes of L0B are kept.
    pub(super) fn indices_of(&self, bytes: Range<usize>) -> Range<usize> {
        let layout = &self.launch.layout;
        let start = layout.bytes(Space::SparseIndices).start + layout.place(bytes.start).1 / 4;
        start..start + bytes.len() / 4
    }
}
