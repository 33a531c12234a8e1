//! Instructions in which each lane of the result depends on the same lane of the sources.

use cannbot_base::rules::simulator::{INVALID_ARGUMENT, UNSUPPORTED_DTYPE};

use super::compute::{Instruction, Step, Step::*};
use super::convert;
use super::cost::charge;
use super::lanes::{self, NARROW, Operand, Run, WIDE};
use super::math::{Binary, Unary};
use super::{check_dtype, overlap};
use crate::abi::{Args, Extent, Kind, within};
use crate::core::Core;
use crate::element::Element::{self, *};
use crate::trouble::{Outcome, trouble, unsupported};

enum Types {
    Same(&'static [Element]),
    /// Of the destination and the sources.
    Pairs(&'static [(Element, Element)]),
}

const NUMBERS: Types = Types::Same(&[F16, F32, I16, I32]);
const FLOATS: Types = Types::Same(Element::FLOATS);
const BITS: Types = Types::Same(&[I16, U16]);
const SHIFTABLE: Types = Types::Same(&[I16, U16, I32, U32]);
const WIDENING: Types = Types::Pairs(&[(F16, F16), (F32, F32), (F32, F16)]);
const NARROWING: Types = Types::Pairs(&[(F16, F32), (I8, F16), (I8, I16)]);

fn definition(name: &str) -> Option<(&'static [Step], Types)> {
    Some(match name {
        "Abs" => (&[Apply(Unary::Abs)], FLOATS),
        "Exp" => (&[Apply(Unary::Exp)], FLOATS),
        "Ln" => (&[Apply(Unary::Ln)], FLOATS),
        "Reciprocal" => (&[Apply(Unary::Reciprocal)], FLOATS),
        "Rsqrt" => (&[Apply(Unary::Rsqrt)], FLOATS),
        "Sqrt" => (&[Apply(Unary::Sqrt)], FLOATS),
        "Relu" => (&[Apply(Unary::Relu)], Types::Same(&[F16, F32, I32])),
        "Not" => (&[Apply(Unary::Not)], BITS),
        "Add" | "Adds" => (&[Combine(Binary::Add)], NUMBERS),
        "Sub" => (&[Combine(Binary::Sub)], NUMBERS),
        "Mul" | "Muls" => (&[Combine(Binary::Mul)], NUMBERS),
        "Div" => (&[Combine(Binary::Div)], FLOATS),
        "Max" | "Maxs" => (&[Combine(Binary::Max)], NUMBERS),
        "Min" | "Mins" => (&[Combine(Binary::Min)], NUMBERS),
        "LeakyRelu" => (&[Combine(Binary::LeakyRelu)], FLOATS),
        "And" => (&[Combine(Binary::And)], BITS),
        "Or" => (&[Combine(Binary::Or)], BITS),
        "ShiftLeft" => (&[Combine(Binary::ShiftLeft)], SHIFTABLE),
        "ShiftRight" => (&[Combine(Binary::ShiftRight)], SHIFTABLE),
        "AddRelu" => (&[Combine(Binary::Add), Apply(Unary::Relu)], Types::Same(&[F16, F32, I16])),
        "SubRelu" => (&[Combine(Binary::Sub), Apply(Unary::Relu)], Types::Same(&[F16, F32, I16])),
        "AddReluCast" => (&[Combine(Binary::Add), Apply(Unary::Relu)], NARROWING),
        "SubReluCast" => (&[Combine(Binary::Sub), Apply(Unary::Relu)], NARROWING),
        "AddDeqRelu" => (&[Combine(Binary::Add), Apply(Unary::Relu)], Types::Pairs(&[(F16, I32)])),
        "MulCast" => (&[Combine(Binary::Mul)], Types::Pairs(&[(I8, F16), (U8, F16)])),
        "Axpy" | "MulAddDst" => (&[Combine(Binary::Mul), CombineWithDst(Binary::Add)], WIDENING),
        "FusedMulAdd" => (&[CombineWithDst(Binary::Mul), Combine(Binary::Add)], FLOATS),
        "MulAddRelu" | "FusedMulAddRelu" => {
            (&[CombineWithDst(Binary::Mul), Combine(Binary::Add), Apply(Unary::Relu)], FLOATS)
        }
        _ => return None,
    })
}

impl Types {
    fn check(&self, name: &str, dst: Element, src: Element) -> Outcome {
        match self {
            Self::Same(supported) => check_dtype(name, src, supported),
            Self::Pairs(pairs) if pairs.contains(&(dst, src)) => Ok(()),
            Self::Pairs(pairs) => {
                let known: Vec<_> = pairs.iter().map(|(dst, src)| format!("{src} to {dst}")).collect();
                let message = format!("the chip has no `{name}` from {src} to {dst}");
                Err(trouble(&UNSUPPORTED_DTYPE, message, format!("`{name}` goes from {}", known.join(", "))))
            }
        }
    }
}

pub(super) fn run(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let name = core.name;
    let (mut steps, types) = definition(name).ok_or_else(|| unsupported(&format!("`{name}`")))?;
    let extent = args.extent();
    let is_binary = args.count(Kind::Local) == 3;
    let (roles, limits) =
        if is_binary { (&["dst", "src0", "src1"][..], [NARROW; 2]) } else { (&["dst", "src"][..], [WIDE, NARROW]) };
    let mut operands = [Operand::read(args, roles[0], extent, limits)?; 3];
    let operands = &mut operands[..roles.len()];
    for (operand, role) in operands.iter_mut().zip(roles).skip(1) {
        *operand = Operand::read(args, role, extent, limits)?;
    }
    let scalar = (args.peek() == Some(Kind::Value)).then(|| args.scalar());
    if matches!(name, "And" | "Or") && matches!(operands[0].element(), I32 | U32) && matches!(extent, Extent::Count(_))
    {
        let message = format!("`{name}` takes {} as 16-bit lanes, so it covers half of `count`", operands[0].element());
        core.report(
            trouble(&UNSUPPORTED_DTYPE, message, "`ReinterpretCast` to uint16_t and double the count").warning(),
        );
        operands.iter_mut().for_each(|operand| operand.tensor.element = U16);
    }
    let element = operands[1].element();
    types.check(name, operands[0].element(), element)?;
    if let (Some(shift), "ShiftLeft" | "ShiftRight") = (scalar, name) {
        within("the shift", shift.as_integer(), 0..=element.bits())?;
        if args.peek().is_some() && args.flag() && element.is_signed() {
            steps = &[Combine(Binary::RoundingShiftRight)];
        }
    }
    let mut scale = 1.0;
    if name == "AddDeqRelu" {
        core.use_reserved_scratch();
        scale = super::dequantize::half_scale(core)?;
    }

    let lanes = lanes::resolve_for(core, extent, operands)?;
    let Some(runs) = begin(core, &lanes, operands)? else { return Ok(()) };
    let (dst, sources) = (operands[0], &operands[1..]);
    let saturating = if dst.element().is_float() || element.is_float() {
        core.vector.saturating
    } else {
        core.vector.saturating_integers
    };
    Instruction { steps, dst, sources, scalar, saturating, scale, bitwise: matches!(name, "And" | "Or" | "Not") }
        .execute(core, &lanes, &runs);
    Ok(())
}

/// Checks, issues and charges an instruction whose first operand is its destination. Returns the runs to compute.
pub(super) fn begin(core: &mut Core, lanes: &lanes::Lanes, operands: &[Operand]) -> Outcome<Option<Vec<Run>>> {
    if lanes.repeats == 0 {
        return Ok(None);
    }
    let (dst, sources) = (&operands[0], &operands[1..]);
    if dst.block_stride == 0 && lanes.mask_of(0) >> dst.element().per_block() != 0 {
        let message =
            format!("`{}` has a destination block stride of 0, so its blocks overwrite each other", core.name);
        return Err(trouble(&INVALID_ARGUMENT, message, "use a stride of at least 1"));
    }
    let runs = if core.skips_data { Vec::new() } else { lanes.runs(operands) };
    lanes::issue(core, &runs, Some(dst), sources)?;
    charge(core, core.name, lanes, &operands[..1], sources);
    if core.skips_data {
        return Ok(None);
    }
    let accumulates =
        matches!(core.name, "Add" | "Sub" | "Mul" | "Max" | "Min" | "AddRelu" | "SubRelu") && dst.element() != I16;
    for (index, source) in sources.iter().enumerate() {
        overlap::check(core, lanes, &runs, dst, source, accumulates && index == 1);
    }
    Ok(Some(runs))
}

pub(super) fn duplicate(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let mut operands = [Operand::read(args, "dst", extent, [WIDE, NARROW])?];
    let scalar = args.scalar();
    check_dtype(core.name, scalar.element, Element::MOVABLE)?;
    let lanes = lanes::resolve_for(core, extent, &mut operands)?;
    let word = u32::from_le_bytes(std::array::from_fn(|index| scalar.bytes[index]));
    for span in operands[0].spans(&begin(core, &lanes, &operands)?.unwrap_or_default()) {
        let bytes = core.local.bytes_mut(span.clone());
        match scalar.element.bytes() {
            2 => bytemuck::cast_slice_mut(bytes).fill(word as u16),
            _ => bytemuck::cast_slice_mut(bytes).fill(word),
        }
        core.local.set_known(span);
    }
    Ok(())
}

pub(super) fn count_up(core: &mut Core, args: &mut Args<'_>) -> Outcome {
    let extent = args.extent();
    let mut operands = [Operand::read(args, "dst", extent, [WIDE, NARROW])?];
    let (first, element) = (args.scalar(), operands[0].element());
    NUMBERS.check(core.name, element, element)?;
    let lanes = lanes::resolve_for(core, extent, &mut operands)?;
    for run in begin(core, &lanes, &operands)?.unwrap_or_default() {
        let (span, start) = (operands[0].span(run), run.repeat * lanes.per_repeat + run.lane);
        let (steps, bytes) = (start..start + run.count, core.local.bytes_mut(span.clone()));
        if element.is_float() {
            let first = first.as_float();
            let values: Vec<_> = steps.map(|step| first + step as u32 as f32).collect();
            convert::store_floats(element, &values, bytes, core.vector.saturating);
        } else {
            let first = first.as_integer();
            let values: Vec<_> = steps.map(|step| first + step as i64).collect();
            convert::store_integers(element, &values, bytes, core.vector.saturating_integers);
        }
        core.local.set_known(span);
    }
    Ok(())
}
