//! `DataCopy` and `DataCopyPad`.

use std::collections::HashSet;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{COPY_TRUNCATED, INVALID_ARGUMENT, OPERAND_OVERLAP};

use super::{Core, check_alignment};
use crate::abi::{Args, Global, Kind, Local, Scalar};
use crate::element::Element;
use crate::memory::local::BLOCK;
use crate::memory::space::Space;
use crate::memory::{Access, Rows};
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};
use crate::vector::{self, Binary};

const MAX_ROWS: usize = 4095;
const MAX_PADDED_ROW_BYTES: usize = (1 << 21) - 1;
const ATOMIC_TYPES: &[Element] = &[Element::F16, Element::BF16, Element::F32, Element::I8, Element::I16, Element::I32];

#[derive(Default)]
pub(super) struct Registers {
    /// How copies to global memory combine with what is there.
    pub atomic: Option<(Binary, Element)>,
    padding: Option<Scalar>,
    /// The copies that have read past what the host put into an input.
    pub padded_inputs: HashSet<SiteId>,
}

impl Registers {
    pub(super) fn end_atomics(&mut self) {
        self.atomic = None;
    }
}

enum Ends {
    In(Local, Global),
    Out(Global, Local),
    Within(Local, Local),
}

impl Ends {
    fn read(args: &mut Args<'_>) -> Self {
        if args.peek() == Some(Kind::Global) {
            return Self::Out(args.global(), args.local("src"));
        }
        let dst = args.local("dst");
        if args.peek() == Some(Kind::Global) {
            Self::In(dst, args.global())
        } else {
            Self::Within(dst, args.local("src"))
        }
    }
}

/// What a copy moves, in bytes. A pitch runs from the start of one row to the start of the next.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub count: usize,
    pub length: usize,
    pub source_pitch: usize,
    pub target_pitch: usize,
}

impl Shape {
    pub(super) fn source(&self, start: usize) -> Rows {
        Rows { start, length: self.length, count: self.count, pitch: self.source_pitch }
    }

    pub(super) fn target(&self, start: usize) -> Rows {
        Rows { start, length: self.length, count: self.count, pitch: self.target_pitch }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0 || self.length == 0
    }
}

/// What `DataCopyPad` puts around each row, on its way to whole blocks.
#[derive(Default)]
pub(super) struct Padding {
    pub left: usize,
    pub right: usize,
    pub filler: Filler,
}

#[derive(Default)]
pub(super) enum Filler {
    #[default]
    FirstElement,
    Value([u8; 8]),
    Arbitrary,
}

impl Core {
    pub(super) fn copy_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let outcome = match self.name {
            "DataCopy" => self.data_copy(args),
            "DataCopyPad" if self.is_cube() => Ok(()),
            "DataCopyPad" => self.data_copy_pad(args),
            "SetAtomicAdd" => self.set_atomic(Some(Binary::Add), args),
            "SetAtomicMax" => self.set_atomic(Some(Binary::Max), args),
            "SetAtomicMin" => self.set_atomic(Some(Binary::Min), args),
            "SetAtomicType" => self.set_atomic(self.dma.atomic.map(|(operation, _)| operation), args),
            "DisableDmaAtomic" => {
                self.dma.end_atomics();
                Ok(())
            }
            "SetPadValue" => {
                self.dma.padding = Some(args.scalar());
                Ok(())
            }
            _ => return None,
        };
        Some(outcome.map(|()| 0))
    }

    fn set_atomic(&mut self, operation: Option<Binary>, args: &mut Args<'_>) -> Outcome {
        let element = args.scalar().element;
        vector::check_dtype(self.name, element, ATOMIC_TYPES)?;
        self.dma.atomic = operation.map(|operation| (operation, element));
        Ok(())
    }

    fn data_copy(&mut self, args: &mut Args<'_>) -> Outcome {
        let ends = Ends::read(args);
        let bits = args.integer() as usize;
        let unit = if let Ends::Within(dst, _) = &ends { dst.space().copy_unit() } else { BLOCK };
        let shape = if args.remaining() == 1 {
            let count = args.within("count", 0..=u32::MAX as usize)?;
            let length = count * bits / 8 / unit * unit;
            if length * 8 != count * bits {
                let message = format!(
                    "`DataCopy` moves only {} of {count} elements, as it rounds down to {unit} bytes",
                    length * 8 / bits
                );
                let help = if self.is_cube() {
                    "round the count up"
                } else {
                    "use `DataCopyPad`, which takes a length in bytes"
                };
                self.report(trouble(&COPY_TRUNCATED, message, help));
                self.derailed = true;
            }
            Shape { count: 1, length, source_pitch: length, target_pitch: length }
        } else {
            let count = args.within("blockCount", 0..=MAX_ROWS)?;
            let mut bytes = |name, unit| args.within(name, 0..=u16::MAX.into()).map(|units| units * unit);
            let length = bytes("blockLen", unit)?;
            let source_pitch = length + bytes("srcGap", BLOCK)?;
            Shape { count, length, source_pitch, target_pitch: length + bytes("dstGap", unit)? }
        };
        match ends {
            Ends::In(local, _) | Ends::Out(_, local) if !matches!(local.space(), Space::Ub | Space::L1) => {
                let message = format!("`DataCopy` has no path between global memory and {}", local.space());
                Err(trouble(&INVALID_ARGUMENT, message, "go in through L1 and `LoadData`, and out through `Fixpipe`"))
            }
            Ends::Within(dst, src) if self.is_cube() => self.copy_to_table(&dst, &src, shape),
            Ends::Within(dst, src) if dst.element != src.element => {
                vector::check_dtype(self.name, src.element, &[dst.element])
            }
            Ends::In(dst, src) => self.copy_in(&dst, &src, shape, &Padding::default()),
            Ends::Out(dst, src) => self.copy_out(&dst, &src, shape),
            Ends::Within(dst, src) => self.copy_within(&dst, &src, shape),
        }
    }

    fn data_copy_pad(&mut self, args: &mut Args<'_>) -> Outcome {
        let ends = Ends::read(args);
        let widest = args.integer() as usize;
        let count = args.within("blockCount", 0..=MAX_ROWS)?;
        let length = args.within("blockLen", 0..=widest.min(MAX_PADDED_ROW_BYTES))?;
        let (source_gap, target_gap) = (args.within("srcStride", 0..=widest)?, args.within("dstStride", 0..=widest)?);
        let (Ends::In(local, _) | Ends::Out(_, local) | Ends::Within(local, _)) = &ends;
        if !length.is_multiple_of(local.element.bytes()) {
            let message = format!("`blockLen` is {length} bytes, which is no whole number of {}", local.element);
            return Err(trouble(
                &INVALID_ARGUMENT,
                message,
                "`blockLen` counts bytes: multiply the elements by their size",
            ));
        }
        match ends {
            Ends::In(dst, src) => {
                let padding = self.read_padding(dst.element, args)?;
                let target_pitch = (padding.left + length + padding.right).next_multiple_of(BLOCK) + target_gap * BLOCK;
                self.copy_in(
                    &dst,
                    &src,
                    Shape { count, length, source_pitch: length + source_gap, target_pitch },
                    &padding,
                )
            }
            Ends::Out(dst, src) => {
                let source_pitch = length.next_multiple_of(BLOCK) + source_gap * BLOCK;
                self.copy_out(&dst, &src, Shape { count, length, source_pitch, target_pitch: length + target_gap })
            }
            Ends::Within(..) => unreachable!("the headers have no such form"),
        }
    }

    fn read_padding(&self, element: Element, args: &mut Args<'_>) -> Outcome<Padding> {
        let (is_pad, size) = (args.flag(), element.bytes());
        let mut side = |name| args.within(name, 0..=BLOCK / size).map(|elements| elements * size);
        let (left, right) = (side("leftPadding")?, side("rightPadding")?);
        let value = args.scalar();
        if is_pad && size == 8 && value.bytes != [0; 8] {
            return Err(trouble(&INVALID_ARGUMENT, "a 64-bit type is padded with a value other than 0", "pad with 0"));
        }
        let filler = match if is_pad { Some(value) } else { self.dma.padding } {
            _ if left + right == 0 => Filler::FirstElement,
            Some(value) => Filler::Value(value.bytes),
            None => Filler::Arbitrary,
        };
        Ok(Padding { left, right, filler })
    }

    /// The vector unit copies inside the Unified Buffer.
    fn copy_within(&mut self, dst: &Local, src: &Local, shape: Shape) -> Outcome {
        if shape.is_empty() {
            return Ok(());
        }
        let (target, source) =
            (shape.target(check_alignment(self, dst, BLOCK)?), shape.source(check_alignment(self, src, BLOCK)?));
        self.issue(Pipe::Vector);
        self.touch(Pipe::Vector, src, Access::Read, source.spans())?;
        self.touch(Pipe::Vector, dst, Access::Write, target.spans())?;
        if shape.count == 1 && (source.start + 1..source.start + shape.length).contains(&target.start) {
            let help = "copy through a second buffer";
            self.report(trouble(
                &OPERAND_OVERLAP,
                "`DataCopy` overwrites bytes of `src` before it has read them",
                help,
            ));
        }
        self.vector_work(shape.count * shape.length.div_ceil(8 * BLOCK), 1, 1);
        if self.skips_data {
            return Ok(());
        }
        let parcel = self.local.pack(source.spans(), self.site);
        self.local.unpack(&parcel, target.spans());
        Ok(())
    }
}
