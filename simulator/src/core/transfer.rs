//! Moves the bytes of a copy between global memory and a core.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::UNINITIALIZED_READ;
use multiversion::multiversion;

use super::copy::{Filler, Padding, Shape};
use super::{Core, check_alignment};
use crate::abi::{Global, Local};
use crate::element::Element;
use crate::hazard::global::Effect;
use crate::launch::mail::MAX_SIGNAL_BYTES;
use crate::memory::global::Allocation;
use crate::memory::local::BLOCK;
use crate::memory::{Access, Rows};
use crate::timing::{Port, Transfer};
use crate::trouble::{Outcome, trouble};
use crate::vector;

/// Tells whether two racing copies wrote the same.
#[multiversion(targets("x86_64+avx2"))]
fn checksum(earlier_rows: u64, bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let (mut sums, mut weighted) = ([0u64; 8], [0u64; 8]);
    for block in blocks {
        for (lane, word) in block.as_chunks::<8>().0.iter().enumerate() {
            sums[lane] = sums[lane].rotate_left(1).wrapping_add(u64::from_le_bytes(*word));
            weighted[lane] = weighted[lane].wrapping_add(sums[lane]);
        }
    }
    let words = sums.into_iter().chain(weighted).chain(rest.iter().map(|&byte| byte.into()));
    words.fold(earlier_rows, |hash, word| (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)) | 1
}

impl Core {
    pub(super) fn copy_in(&mut self, dst: &Local, src: &Global, shape: Shape, padding: &Padding) -> Outcome {
        if shape.is_empty() {
            return Ok(());
        }
        let source = shape.source(src.address);
        let allocation = self.locate(src, Access::Read, source.reach())?;
        let length = (padding.left + shape.length + padding.right).next_multiple_of(BLOCK);
        let target = Rows { length, ..shape.target(check_alignment(self, dst, BLOCK)?) };
        self.issue(Pipe::Mte2);
        self.touch(Pipe::Mte2, dst, Access::Write, target.spans())?;
        let may_be_flags = matches!(src.element, Element::I32 | Element::U32)
            && !self.is_cube()
            && shape.count == 1
            && shape.length <= MAX_SIGNAL_BYTES.max(self.vector_cores() * BLOCK);
        let flags = may_be_flags.then(|| self.read_flags(source.row(0)));
        if !may_be_flags {
            self.polled.clear();
        }
        self.note_read(src, allocation, source, if self.is_cube() { Port::L1 } else { Port::Plain });
        if self.skips_data {
            return Ok(());
        }

        for row in 0..shape.count {
            let (from, to) = (source.row(row), target.row(row));
            let data = to.start + padding.left..to.start + padding.left + shape.length;
            // SAFETY: the row lies in the allocation. Another core's write at this moment is a race that gets reported.
            let bytes = unsafe { std::slice::from_raw_parts(from.start as *const u8, from.len()) };
            self.local.write(data.start, flags.as_deref().unwrap_or(bytes));
            for gap in allocation.unwritten(from.clone()) {
                self.bring_unwritten(
                    allocation,
                    gap.start - from.start + data.start..gap.end - from.start + data.start,
                );
            }
            for side in [to.start..data.start, data.end..to.end].into_iter().filter(|side| !side.is_empty()) {
                self.pad(side, &padding.filler, data.start..data.start + dst.element.bytes());
            }
        }
        Ok(())
    }

    /// Checks, logs and charges the read that MTE2's latest instruction makes.
    pub(super) fn note_read(&mut self, src: &Global, allocation: &Allocation, rows: Rows, port: Port) {
        self.check_against_cache(rows, Access::Read);
        self.log_global(Pipe::Mte2, allocation.start(), rows, Effect::Read, self.site);
        self.charge_copy(src, Access::Read, rows, port);
    }

    fn charge_copy(&mut self, tensor: &Global, access: Access, rows: Rows, port: Port) {
        let bypasses_l2 = tensor.bypasses_l2[access as usize];
        self.trace.transfer(self.name, Transfer { access, rows, bypasses_l2, port });
    }

    /// Hosts often allocate more than they fill, and the vendor's examples count on zeros there.
    fn bring_unwritten(&mut self, allocation: &Allocation, bytes: Range<usize>) {
        if allocation.holds_input() {
            self.dma.padded_inputs.insert(self.site);
            self.local.set_unknown(bytes, self.site);
        } else {
            self.local.spoil(bytes, self.site);
        }
    }

    fn pad(&mut self, side: Range<usize>, filler: &Filler, first_element: Range<usize>) {
        let (size, mut element) = (first_element.len(), [0; 8]);
        match filler {
            Filler::FirstElement if self.local.is_known(first_element.clone()) => {
                element[..size].copy_from_slice(self.local.bytes(first_element));
            }
            Filler::Value(value) => element = *value,
            _ => return self.local.spoil(side, self.site),
        }
        self.local
            .bytes_mut(side.clone())
            .chunks_exact_mut(size)
            .for_each(|lane| lane.copy_from_slice(&element[..size]));
        self.local.set_known(side);
    }

    pub(super) fn copy_out(&mut self, dst: &Global, src: &Local, shape: Shape) -> Outcome {
        if shape.is_empty() {
            return Ok(());
        }
        let target = shape.target(dst.address);
        let allocation = self.locate(dst, Access::Write, target.reach())?;
        let source = shape.source(check_alignment(self, src, BLOCK)?);
        self.issue(Pipe::Mte3);
        self.touch(Pipe::Mte3, src, Access::Read, source.spans())?;
        if !self.skips_data && !self.local.is_known(source.start..source.start + source.reach()) {
            (0..shape.count).for_each(|row| self.check_row_is_known(source.row(row)));
        }
        if self.note_write(Pipe::Mte3, dst, allocation, target, Port::Plain) {
            self.land(allocation, target, source, None);
        }
        Ok(())
    }

    /// Checks, logs and charges the write that a pipe's latest instruction makes. Returns whether to carry it out.
    pub(super) fn note_write(
        &mut self,
        pipe: Pipe,
        dst: &Global,
        allocation: &Allocation,
        rows: Rows,
        port: Port,
    ) -> bool {
        self.check_against_cache(rows, Access::Write);
        let effect = if self.dma.atomic.is_some() { Effect::Atomic } else { Effect::Write };
        self.log_global(pipe, allocation.start(), rows, effect, self.site);
        self.charge_copy(dst, Access::Write, rows, port);
        self.polled.clear();
        if rows.reach() <= MAX_SIGNAL_BYTES && !dst.element.is_float() {
            self.announce_store(pipe, rows.start..rows.start + rows.reach());
        }
        if self.skips_data {
            allocation.mark_stale();
        }
        !self.skips_data
    }

    /// Stores rows of `bytes`, or without them rows of local memory.
    pub(super) fn land(&mut self, allocation: &Allocation, target: Rows, source: Rows, bytes: Option<&[u8]>) {
        if self.dma.atomic.is_some() {
            self.await_turn();
            if let Some(gap) = target.spans().flat_map(|span| allocation.unwritten(span)).next() {
                let start = allocation.describe(gap.start, gap.len());
                self.report_unknown(
                    "to global memory",
                    format!("the atomic update starts from {start}, which nothing has written"),
                    None,
                );
            }
        }
        let bytes = bytes.unwrap_or_else(|| self.local.bytes(0..self.local.len()));
        if let Some(access) = self.log.last_mut().filter(|_| self.dma.atomic.is_none()) {
            access.checksum = source.spans().fold(0, |sum, span| checksum(sum, &bytes[span]));
        }
        allocation.mark_written(target.spans());
        for row in 0..target.count {
            let (from, to) = (&bytes[source.row(row)], target.row(row));
            // SAFETY: as in `copy_in`.
            let to = unsafe { std::slice::from_raw_parts_mut(to.start as *mut u8, to.len()) };
            match self.dma.atomic {
                Some((operation, element)) => vector::accumulate(operation, element, to, from),
                None => to.copy_from_slice(from),
            }
        }
    }

    /// `DataCopy` moves whole blocks, and the vendor's examples let it take the unwritten rest of the last one along.
    fn check_row_is_known(&mut self, row: Range<usize>) {
        let Some(first) = self.local.first_unknown(row.clone()) else { return };
        let rest = first..row.end;
        if self.name == "DataCopy"
            && rest.len() < BLOCK
            && self.local.unknown(rest.clone()).iter().all(|&bits| bits != 0)
        {
            let message = format!("`DataCopy` fills its last block with {} bytes that hold no value", rest.len());
            let help = "that is harmless if they are padding; `DataCopyPad` writes only the bytes that it is asked for";
            self.report(trouble(&UNINITIALIZED_READ, message, help).warning());
        } else {
            self.check_known(row, "to global memory");
        }
    }
}
