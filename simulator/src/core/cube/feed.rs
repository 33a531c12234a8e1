//! What fills L1 and the two tables: matrices from global memory, constants, biases and scales.

use cannbot_base::profile::Pipe;
use half::f16;

use super::fractal::{FRACTAL, into_strips};
use super::{SHORT, SIZE, invalid};
use crate::abi::{Args, Global, Local};
use crate::core::Core;
use crate::core::copy::Shape;
use crate::element::Element::{self, *};
use crate::memory::local::{BLOCK, Parcel};
use crate::memory::space::Space;
use crate::memory::{Access, Rows};
use crate::timing::Port;
use crate::trouble::{Outcome, unsupported};
use crate::vector::check_dtype;

pub(super) const UP_TO_32_BITS: &[Element] = &[I4, I8, U8, I16, U16, F16, BF16, I32, U32, F32];

impl Core {
    pub(super) fn copy_to_nz(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, src) = (args.local("dst"), args.global());
        check_dtype(self.name, dst.element, UP_TO_32_BITS)?;
        // The call counts a pair of int4b_t as one element.
        let size = dst.element.bytes();
        let (matrices, count) = (args.within("ndNum", SIZE)?, args.within("nValue", 0..=16384)?);
        let length = args.within("dValue", SHORT)? * size;
        let source_step = args.within("srcNdMatrixStride", SHORT)? * size;
        let pitch = args.within("srcDValue", SHORT)? * size;
        let strip_pitch = args.within("dstNzC0Stride", 0..=16384)? * BLOCK;
        let row_pitch = args.within("dstNzNStride", 0..=16384)? * BLOCK;
        let target_step = args.within("dstNzMatrixStride", SHORT)? * size;
        let start = self.operand(&dst, &[Space::L1], BLOCK)?;
        if matrices == 0 || count == 0 || length == 0 {
            return Ok(());
        }
        if matrices > 1 && !target_step.is_multiple_of(BLOCK) {
            let message = format!("`dstNzMatrixStride` is {target_step} bytes, which is no multiple of {BLOCK}");
            return Err(invalid(message, "start each matrix on a block"));
        }
        let strips = length.div_ceil(BLOCK);
        if count > 1 && row_pitch == 0 || strips > 1 && strip_pitch == 0 {
            return Err(invalid("a stride of the target is 0", "set `dstNzNStride` and `dstNzC0Stride`"));
        }
        if count * strips * BLOCK > self.launch.layout.bytes(Space::L1).len() {
            let message = format!("a matrix of {count} rows of {length} bytes is larger than L1");
            return Err(invalid(message, "copy one tile at a time"));
        }
        let source = Rows { start: src.address, length, count, pitch };
        self.locate(&src, Access::Read, (matrices - 1) * source_step + source.reach())?;
        self.issue(Pipe::Mte2);
        for matrix in 0..matrices {
            let strip = move |strip| {
                let start = start + matrix * target_step + strip * strip_pitch;
                Rows { start, length: BLOCK, count, pitch: row_pitch }.spans()
            };
            let target = (0..strips).flat_map(strip);
            self.touch(Pipe::Mte2, &dst, Access::Write, target.clone())?;
            let source = Rows { start: source.start + matrix * source_step, ..source };
            if let Some(rows) = self.fetch(&src, source, Port::L1ByRows)? {
                self.local.unpack(&rows.rearranged(|rows| into_strips(rows, length, BLOCK)), target);
            }
        }
        Ok(())
    }

    /// Reads global memory for MTE2's latest instruction. A run for timing only gets nothing.
    pub(super) fn fetch(&mut self, src: &Global, rows: Rows, port: Port) -> Outcome<Option<Parcel>> {
        let allocation = self.locate(&Global { address: rows.start, ..*src }, Access::Read, rows.reach())?;
        self.polled.clear();
        self.note_read(src, allocation, rows, port);
        if self.skips_data {
            return Ok(None);
        }
        let mut parcel = Parcel { bytes: Vec::with_capacity(rows.count * rows.length), ..Parcel::default() };
        for span in rows.spans() {
            let at = parcel.bytes.len();
            // SAFETY: the span lies in the allocation. Another core's write just now is a race that gets reported.
            parcel.bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(span.start as *const u8, span.len()) });
            for gap in allocation.unwritten(span.clone()) {
                parcel.origin = Some(self.site);
                parcel.unknown.resize(rows.count * rows.length, 0);
                parcel.unknown[at + gap.start - span.start..][..gap.len()].fill(!0);
            }
        }
        if parcel.origin.is_some() {
            if allocation.holds_input() {
                self.dma.padded_inputs.insert(self.site);
            } else {
                parcel.poison();
            }
        }
        Ok(Some(parcel))
    }

    pub(super) fn fill(&mut self, args: &mut Args<'_>) -> Outcome {
        let (dst, value) = (args.local("dst"), args.scalar());
        check_dtype(self.name, dst.element, &[I16, U16, F16, BF16, I32, U32, F32])?;
        let (pipe, unit) = if dst.space() == Space::L1 { (Pipe::Mte2, BLOCK) } else { (Pipe::Mte1, FRACTAL) };
        let start = self.operand(&dst, &[Space::L1, Space::L0a, Space::L0b], unit)?;
        let mut field = |name| args.within(name, 0..=i16::MAX as usize);
        let (count, length) = (field("repeatTimes")?, field("blockNum")? * unit);
        let target = Rows { start, length, count, pitch: length + field("dstGap")? * unit };
        if count == 0 || length == 0 {
            return Ok(());
        }
        self.issue(pipe);
        self.touch(pipe, &dst, Access::Write, target.spans())?;
        // No figure is published for L1, which is taken to fill as fast as L0A.
        self.charge_from_l1(pipe, if dst.space() == Space::L0b { Space::L0b } else { Space::L0a }, count * length);
        if !self.skips_data {
            let row = value.as_bytes().repeat(length / dst.element.bytes());
            (0..count).for_each(|index| self.local.write(target.row(index).start, &row));
        }
        Ok(())
    }

    /// A `DataCopy` between two buffers of a cube core.
    pub(in crate::core) fn copy_to_table(&mut self, dst: &Local, src: &Local, shape: Shape) -> Outcome {
        if dst.space() == Space::L0c {
            return Err(unsupported("a copy into L0C"));
        }
        let widens = dst.space() == Space::BiasTable && (src.element, dst.element) == (F16, F32);
        let to = self.operand(dst, &[Space::BiasTable, Space::FixpipeBuffer], dst.space().copy_unit())?;
        let source = shape.source(self.operand(src, &[Space::L1], BLOCK)?);
        if !widens {
            check_dtype(self.name, src.element, &[dst.element])?;
        }
        if shape.is_empty() {
            return Ok(());
        }
        let growth = usize::from(widens) * shape.length;
        let target = Rows { length: shape.length + growth, pitch: shape.target_pitch + growth, ..shape.target(to) };
        let pipe = if dst.space() == Space::BiasTable { Pipe::Mte1 } else { Pipe::Fixpipe };
        self.move_from_l1(pipe, (dst, target.spans()), (src, source.spans()), |parcel| match widens {
            true => widen(parcel),
            false => parcel,
        })?;
        self.charge_from_l1(pipe, dst.space(), shape.count * shape.length);
        Ok(())
    }
}

fn widen(halves: Parcel) -> Parcel {
    let to_float = |half: &[u8; 2]| f16::from_le_bytes(*half).to_f32().to_le_bytes();
    Parcel {
        bytes: halves.bytes.as_chunks().0.iter().flat_map(to_float).collect(),
        unknown: halves.unknown.iter().flat_map(|&bits| [bits; 2]).collect(),
        origin: halves.origin,
    }
}
