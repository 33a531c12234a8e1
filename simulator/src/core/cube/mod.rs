//! A cube core's instructions. Matrices go from global memory to L1, from there to L0A and L0B, are multiplied into
//! L0C, and leave through the Fixpipe.

mod feed;
mod fixpipe;
mod fractal;
mod image;
mod load;
mod mmad;
mod product;
mod quantize;
mod unit_flags;

use std::ops::{Range, RangeInclusive};

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::INVALID_ARGUMENT;
use cannbot_base::text;

use super::{Core, check_alignment};
use crate::abi::{Args, Local};
use crate::memory::space::Space;
use crate::trouble::{Outcome, Trouble, trouble};

const BYTE: RangeInclusive<usize> = 0..=u8::MAX as usize;
const SHORT: RangeInclusive<usize> = 0..=u16::MAX as usize;
/// What the fields of 12 bits hold.
const SIZE: RangeInclusive<usize> = 0..=4095;

#[derive(Default)]
pub(super) struct Registers {
    image: image::Registers,
    fixpipe: fixpipe::Registers,
    hf32: bool,
    hf32_ties_to_zero: bool,
    units: unit_flags::Units,
    /// The bytes that the latest `Mmad` wrote, if it is too small for the hardware to order the next one after it.
    small_product: Option<Range<usize>>,
}

impl Registers {
    pub(super) fn reset(&mut self) {
        self.image = Default::default();
    }
}

fn invalid(message: impl Into<String>, help: impl Into<String>) -> Box<Trouble> {
    trouble(&INVALID_ARGUMENT, message, help)
}

impl Core {
    pub(super) fn cube_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let action: fn(&mut Self, &mut Args<'_>) -> Outcome = match self.name {
            "DataCopy (Nd2Nz)" => Self::copy_to_nz,
            "Fill" => Self::fill,
            "LoadData" => Self::load,
            "LoadDataWithTranspose" => Self::load_transposed,
            "LoadDataWithSparse" => Self::load_sparse,
            "LoadData (3D)" => Self::load_image,
            "SetFmatrix" | "SetLoadDataPaddingValue" | "SetLoadDataRepeat" | "SetLoadDataBoundary" => {
                |core, args| core.cube.image.set(core.name, args)
            }
            "Mmad" | "MmadWithSparse" => Self::mmad,
            "SetHF32Mode" => |core, args| {
                core.cube.hf32 = args.flag();
                Ok(())
            },
            "SetHF32TransMode" => |core, args| {
                core.cube.hf32_ties_to_zero = args.flag();
                Ok(())
            },
            "Fixpipe" | "DataCopy (CO12Dst)" => Self::fixpipe,
            "SetFixpipeNz2ndFlag" | "SetFixpipePreQuantFlag" | "SetFixPipeConfig" => Self::configure_fixpipe,
            _ => return None,
        };
        Some(if self.is_cube() { action(self, args) } else { Ok(()) }.map(|()| 0))
    }

    /// The address of a tensor that must lie in one of `spaces`, on a multiple of `boundary`.
    fn operand(&self, tensor: &Local, spaces: &[Space], boundary: usize) -> Outcome<usize> {
        self.check_is_held(tensor)?;
        if spaces.contains(&tensor.space()) {
            return check_alignment(self, tensor, boundary);
        }
        let (name, role, wanted) = (self.name, tensor.role, text::join(spaces, " or "));
        let positions = text::join(spaces.iter().map(|space| space.positions()), " or ");
        let message = format!("`{role}` of `{name}` lies in {}, and must lie in {wanted}", tensor.space());
        Err(invalid(message, format!("give it the position {positions}")))
    }

    /// Charges the latest instruction for bringing so many bytes out of L1.
    fn charge_from_l1(&mut self, pipe: Pipe, target: Space, bytes: usize) {
        let costs = &self.launch.chip.core.cube;
        let per_cycle = match target {
            Space::L0a => costs.l0a_bytes_per_cycle,
            Space::L0b => costs.l0b_bytes_per_cycle,
            _ => costs.table_bytes_per_cycle,
        };
        self.trace.stream(pipe, self.name, (bytes as u64).div_ceil(per_cycle), costs.load_latency_cycles);
    }
}
