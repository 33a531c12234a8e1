//! The vector unit.

mod cast;
mod compare;
mod compute;
pub(crate) mod convert;
mod cost;
mod dequantize;
mod elementwise;
mod gather;
mod lanes;
mod math;
mod overlap;
mod reduce;
mod sort;
mod transpose;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::UNSUPPORTED_DTYPE;
use cannbot_base::text;

pub(crate) use self::math::{Binary, accumulate};
use crate::abi::Args;
use crate::core::Core;
use crate::element::Element;
use crate::trouble::{Outcome, trouble};

pub(crate) struct Registers {
    /// Whether the mask is a number of lanes for the whole call, and not a bit for each lane of a repeat.
    counting: bool,
    mask: u128,
    compare: compare::Register,
    /// Whether a 16-bit float that overflows becomes the largest finite value, and NaN becomes 0.
    pub saturating: bool,
    /// Whether integers that overflow saturate.
    saturating_integers: bool,
    scale: Option<dequantize::Scale>,
    /// The results that the scalar unit can read: of the latest sum, extreme and merge.
    sum: Option<i64>,
    extreme: Option<i64>,
    merged: Option<i64>,
}

impl Default for Registers {
    fn default() -> Self {
        Self {
            counting: false,
            mask: !0,
            compare: Default::default(),
            saturating: false,
            saturating_integers: false,
            scale: None,
            sum: None,
            extreme: None,
            merged: None,
        }
    }
}

impl Registers {
    pub(crate) fn reset_mask(&mut self) {
        (self.counting, self.mask) = (false, !0);
    }
}

pub(crate) fn call(core: &mut Core, args: &mut Args<'_>) -> Outcome<i64> {
    match core.name {
        "SetMaskCount" => core.vector.counting = true,
        "SetMaskNorm" => core.vector.counting = false,
        "SetVectorMask" => {
            core.vector.mask = u128::from(args.integer() as u64) << 64 | u128::from(args.integer() as u64)
        }
        "Cast" => cast::cast(core, args)?,
        "Compare" | "Compares" | "CompareScalar" => compare::compare(core, args)?,
        "Select" => compare::select(core, args)?,
        "GetCmpMask" | "SetCmpMask" => compare::move_register(core, args)?,
        "Duplicate" => elementwise::duplicate(core, args)?,
        "CreateVecIndex" => elementwise::count_up(core, args)?,
        "SetDeqScale" => dequantize::set_scale(core, args),
        "CastDequant" | "CastDeq" => dequantize::cast(core, args)?,
        "ScalarCast" => return cast::cast_scalar(args),
        "SetSaturationFlag" | "GetSaturationFlag" => {
            let flag = if args.flag() { &mut core.vector.saturating_integers } else { &mut core.vector.saturating };
            *flag = if args.peek().is_some() { args.flag() } else { *flag };
            return Ok((*flag).into());
        }
        "ReduceSum" | "ReduceMax" | "ReduceMin" => reduce::whole(core, args)?,
        "GetReduceRepeatSumSpr" => return Ok(core.read_result(core.vector.sum)),
        "GetReduceRepeatMaxMinSpr" => return Ok(core.read_result(core.vector.extreme)),
        "GetMrgSortResult" => return Ok(core.read_result(core.vector.merged)),
        name if name.contains("Reduce") => reduce::by_groups(core, args)?,
        "Copy" => gather::copy(core, args)?,
        "Brcb" => gather::broadcast(core, args)?,
        "Gather" => gather::elements(core, args)?,
        "Gatherb" => gather::blocks(core, args)?,
        "GatherMask" => return gather::by_mask(core, args),
        "Transpose" => transpose::transpose(core, args)?,
        "TransDataTo5HD" => transpose::transpose_lists(core, args)?,
        "Sort32" => sort::sort(core, args)?,
        "MrgSort" => sort::merge(core, args)?,
        _ => elementwise::run(core, args)?,
    }
    Ok(0)
}

pub(crate) fn check_dtype(name: &str, element: Element, supported: &[Element]) -> Outcome {
    if supported.contains(&element) {
        return Ok(());
    }
    let help = format!("`{name}` takes {}; `Cast` to one of them and back", text::join(supported, ", "));
    Err(trouble(&UNSUPPORTED_DTYPE, format!("the chip has no `{name}` for {element}"), help))
}

impl Core {
    /// Reads a register of the vector unit, for which the compiler makes the scalar unit wait.
    fn read_result(&mut self, register: Option<i64>) -> i64 {
        self.need_data();
        self.order(Pipe::Vector, Pipe::Scalar);
        register.unwrap_or_else(|| {
            self.report_unknown("to a scalar", "the register holds no result of written data".to_owned(), None);
            -1
        })
    }
}
