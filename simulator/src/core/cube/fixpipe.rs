//! The way out of L0C, to global memory or to L1.

use std::ops::Range;

use bytemuck::{cast_slice, pod_read_unaligned};
use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::OPERAND_OVERLAP;

use super::fractal::{RESULT_FRACTAL, RESULT_ROW, ROWS, into_strips};
use super::quantize::{Conversion, Scales};
use super::{SHORT, SIZE, invalid, unit_flags};
use crate::abi::{Args, Global, Kind, Local};
use crate::core::{Core, check_alignment};
use crate::element::Element;
use crate::memory::local::{BLOCK, Parcel};
use crate::memory::space::Space;
use crate::memory::{Access, Rows};
use crate::timing::Port;
use crate::trouble::{Outcome, trouble};

#[derive(Default)]
pub(super) struct Registers {
    /// How many matrices leave as ND, and their pitches: in bytes of L0C, and in elements of the target.
    matrices: Option<[usize; 3]>,
    parameter: u64,
    /// The parameters by column.
    table: Option<Local>,
}

enum Target {
    Global(Global),
    L1(Local),
}

/// A matrix in L0C, of strips 16 wide.
#[derive(Clone, Copy)]
struct Source {
    start: usize,
    rows: usize,
    columns: usize,
    strip_pitch: usize,
}

impl Source {
    fn spans(self) -> impl Iterator<Item = Range<usize>> + Clone {
        let (length, count) = (self.rows * RESULT_ROW, self.columns.div_ceil(ROWS));
        Rows { start: self.start, length, count, pitch: self.strip_pitch }.spans()
    }

    /// The bytes of some columns, row by row.
    fn pieces(self, columns: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        (0..self.rows).flat_map(move |row| {
            columns.clone().step_by(ROWS).map(move |column| {
                let start = self.start + column / ROWS * self.strip_pitch + row * RESULT_ROW;
                start..start + 4 * ROWS.min(columns.end - column)
            })
        })
    }
}

/// Some columns of a matrix and where they go: as rows, or as strips of `width` columns.
struct Part {
    columns: Range<usize>,
    width: Option<usize>,
    target: Rows,
}

/// As NZ, a strip is 16 wide, 8 if it is split, and 32 for bytes as long as that many are left.
fn parts_of_nz(source: Source, size: usize, splits: bool, start: usize, pitch: usize) -> Vec<Part> {
    let width = if splits || size == 1 { BLOCK / size } else { ROWS };
    let whole = source.columns / width * width;
    let part = |columns: Range<usize>, width: usize, start| {
        let target = Rows { start, length: source.rows * width * size, count: columns.len() / width, pitch };
        (!columns.is_empty()).then_some(Part { columns, width: Some(width), target })
    };
    part(0..whole, width, start)
        .into_iter()
        .chain(part(whole..source.columns, ROWS, start + whole / width * pitch))
        .collect()
}

impl Core {
    pub(super) fn configure_fixpipe(&mut self, args: &mut Args<'_>) -> Outcome {
        match self.name {
            "SetFixpipePreQuantFlag" => self.cube.fixpipe.parameter = args.integer() as u64,
            "SetFixpipeNz2ndFlag" => {
                let (count, pitch) = (args.within("ndNum", SHORT)?, args.within("srcNdStride", 0..=512)?);
                self.cube.fixpipe.matrices = Some([count, pitch * RESULT_FRACTAL, args.within("dstNdStride", SHORT)?]);
            }
            _ => {
                if args.flag() {
                    self.cube.units = Default::default();
                }
                let table = args.peek().map(|_| args.local("quantPre"));
                let table = table.filter(|table| table.space() == Space::FixpipeBuffer);
                if let Some(table) = &table {
                    check_alignment(self, table, Space::FixpipeBuffer.copy_unit())?;
                }
                self.cube.fixpipe.table = table;
            }
        }
        Ok(())
    }

    pub(super) fn fixpipe(&mut self, args: &mut Args<'_>) -> Outcome {
        let dst = if args.peek() == Some(Kind::Global) {
            Target::Global(args.global())
        } else {
            Target::L1(args.local("dst"))
        };
        let (src, as_rows, splits) = (args.local("src"), args.flag(), args.flag());
        let columns = args.within("nSize", SIZE)?;
        let rows = args.within("mSize", if as_rows { 0..=8192 } else { SHORT })?;
        let strip_pitch = args.within("srcStride", SHORT)? * RESULT_ROW;
        let stride = args.within("dstStride", 0..=u32::MAX as usize)?;
        let unit_flag = unit_flags::read(args)?;
        let (element, start) = match &dst {
            Target::Global(dst) => (dst.element, dst.address),
            Target::L1(dst) => (dst.element, self.operand(dst, &[Space::L1], BLOCK)?),
        };
        let conversion = Conversion::read(args, src.element, element)?;
        let table = args.peek().map(|_| args.local("cbufWorkspace"));
        let first = Source { start: self.operand(&src, &[Space::L0c], RESULT_ROW)?, rows, columns, strip_pitch };
        let [count, source_pitch, target_pitch] = match self.cube.fixpipe.matrices {
            _ if !as_rows => [1, 0, 0],
            Some(matrices) => matrices,
            None => return Err(invalid("nothing has said how many matrices to move", "call `SetFixpipeNz2ndFlag`")),
        };
        // The vendor's form with a tensor of scales does nothing in a mode that takes none.
        if rows == 0 || columns == 0 || count == 0 || table.is_some() && conversion.scales != Scales::ByColumn {
            return Ok(());
        }
        check_layout(&dst, element, [as_rows, splits], columns, stride)?;

        let source = move |matrix: usize| Source { start: first.start + matrix * source_pitch, ..first };
        let read = (0..count).flat_map(move |matrix| source(matrix).spans());
        let turn = self.await_units(Pipe::Fixpipe, unit_flag, read.clone())?;
        self.issue(Pipe::Fixpipe);
        self.touch(Pipe::Fixpipe, &src, Access::Read, read.clone())?;
        let parameters = self.parameters(conversion.scales, table, columns)?;
        let size = element.bytes();
        for matrix in 0..count {
            let start = start + matrix * target_pitch * size;
            let plain = Rows { start, length: columns * size, count: rows, pitch: stride * size };
            let parts = match as_rows {
                true => vec![Part { columns: 0..columns, width: None, target: plain }],
                false => parts_of_nz(first, size, splits, start, stride * BLOCK),
            };
            for part in parts {
                let parcel = (!self.skips_data).then(|| self.convert(source(matrix), &part, &conversion, &parameters));
                self.deliver(&dst, part.target, parcel, rows * part.columns.len())?;
            }
        }
        self.pass_units(Pipe::Fixpipe, turn, read);
        Ok(())
    }

    /// One parameter for each column, with its shadow.
    fn parameters(&mut self, scales: Scales, in_l1: Option<Local>, columns: usize) -> Outcome<Parcel> {
        if scales != Scales::ByColumn {
            return Ok(Parcel {
                bytes: self.cube.fixpipe.parameter.to_le_bytes().repeat(columns),
                ..Parcel::default()
            });
        }
        let (table, start) = match (in_l1, self.cube.fixpipe.table) {
            (Some(table), _) => (table, self.operand(&table, &[Space::L1], BLOCK)?),
            // The register keeps only the address, so the tensor may have gone back to its queue.
            (None, Some(table)) => (table, table.view.address as usize),
            (None, None) => {
                let help = "pass `cbufWorkspace`, or copy them to the Fixpipe buffer and call `SetFixPipeConfig`";
                return Err(invalid("the mode scales each column, and is given no scales", help));
            }
        };
        let bytes = std::iter::once(start..start + 8 * columns);
        self.touch(Pipe::Fixpipe, &table, Access::Read, bytes.clone())?;
        if in_l1.is_some() {
            self.charge_from_l1(Pipe::Fixpipe, Space::FixpipeBuffer, 8 * columns);
        }
        Ok(if self.skips_data { Parcel::default() } else { self.local.pack(bytes, self.site) })
    }

    fn convert(&self, source: Source, part: &Part, conversion: &Conversion, parameters: &Parcel) -> Parcel {
        let (columns, mut sums) = (part.columns.clone(), Vec::with_capacity(source.rows * part.columns.len()));
        source.pieces(columns.clone()).for_each(|piece| sums.extend_from_slice(cast_slice(self.local.bytes(piece))));
        let own = 8 * columns.start..8 * columns.end;
        let words: Vec<u64> = parameters.bytes[own.clone()].chunks(8).map(pod_read_unaligned).collect();
        let mut parcel = Parcel { bytes: conversion.apply(sums, &words, self.vector.saturating), ..Parcel::default() };
        let size = parcel.bytes.len() / (source.rows * columns.len());

        if parameters.origin.is_some() || source.spans().any(|span| self.local.may_be_unknown(span)) {
            let sums = self.local.pack(source.pieces(columns.clone()), self.site);
            let lacks = |shadow: &[u8], bytes: Range<usize>| {
                shadow.get(bytes).is_some_and(|bits| bits.iter().any(|&bits| bits != 0))
            };
            parcel.origin = sums.origin.or(parameters.origin.filter(|_| lacks(&parameters.unknown, own.clone())));
            if parcel.origin.is_some() {
                let doubt = |index: usize| {
                    let scale = own.start + index % columns.len() * 8;
                    lacks(&sums.unknown, 4 * index..4 * index + 4) || lacks(&parameters.unknown, scale..scale + 8)
                };
                parcel.unknown = (0..parcel.bytes.len()).map(|byte| if doubt(byte / size) { !0 } else { 0 }).collect();
            }
        }
        match part.width {
            Some(width) => parcel.rearranged(|rows| into_strips(rows, columns.len() * size, width * size)),
            None => parcel,
        }
    }

    fn deliver(&mut self, dst: &Target, target: Rows, parcel: Option<Parcel>, elements: usize) -> Outcome {
        if target.count > 1 && target.pitch < target.length {
            let Rows { length, pitch, .. } = target;
            let message = format!("`{}` writes runs of {length} bytes that are {pitch} apart", self.name);
            let help = "`dstStride` counts the elements of a row for ND, and the blocks of a strip for NZ";
            return Err(trouble(&OPERAND_OVERLAP, message, help));
        }
        let costs = &self.launch.chip.core.cube;
        let cycles = (elements as u64).div_ceil(costs.fixpipe_elements_per_cycle);
        let dst = match dst {
            Target::Global(dst) => dst,
            Target::L1(dst) => {
                self.touch(Pipe::Fixpipe, dst, Access::Write, target.spans())?;
                self.trace.stream(Pipe::Fixpipe, self.name, cycles, costs.load_latency_cycles);
                parcel.inspect(|parcel| self.local.unpack(parcel, target.spans()));
                return Ok(());
            }
        };
        let allocation = self.locate(&Global { address: target.start, ..*dst }, Access::Write, target.reach())?;
        let parcel = parcel.unwrap_or_default();
        if let Some(first) = parcel.unknown.iter().position(|&bits| bits != 0) {
            let (row, count) = (first / target.length, parcel.unknown.iter().filter(|&&bits| bits != 0).count());
            let place = allocation.describe(target.row(row).start + first % target.length, dst.element.bytes());
            let place = format!("{count} of the bytes that it writes hold no value, the first at {place}");
            self.report_unknown("to global memory", place, parcel.origin);
        }
        if self.note_write(Pipe::Fixpipe, dst, allocation, target, Port::Fixpipe(cycles as u32)) {
            let rows = Rows { start: 0, pitch: target.length, ..target };
            self.land(allocation, target, rows, Some(&parcel.bytes));
        }
        Ok(())
    }
}

fn check_layout(
    dst: &Target,
    element: Element,
    [as_rows, splits]: [bool; 2],
    columns: usize,
    stride: usize,
) -> Outcome {
    let width = if splits { ROWS / 2 } else { ROWS };
    let (message, help) = match dst {
        Target::L1(_) if as_rows || element.bits() == 32 => {
            ("L1 takes a result only as NZ, and only in 8 or 16 bits".to_owned(), "use `CFG_NZ`, and set `quantPre`")
        }
        _ if splits && (as_rows || element != Element::F32) => {
            ("`isChannelSplit` works only on float that leaves as NZ".to_owned(), "clear it, or use `CFG_NZ`")
        }
        _ if stride == 0 => ("`dstStride` is 0".to_owned(), "give the elements of a row, or the blocks of a strip"),
        _ if !as_rows && !columns.is_multiple_of(width) => {
            (format!("`nSize` is {columns}, and NZ takes a multiple of {width}"), "round it up, or write ND")
        }
        Target::Global(dst) if !as_rows && !dst.address.is_multiple_of(BLOCK) => {
            (format!("`dst` is NZ, and starts at no multiple of {BLOCK} bytes"), "check the offset of the slice")
        }
        _ => return Ok(()),
    };
    Err(invalid(message, help))
}
