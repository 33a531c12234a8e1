//! The operators of a model that is quantised already.

use cannbot_base::DType;

use super::Table;
use crate::formula::along;
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, axis, unsupported};

pub(super) const RULES: Table =
    &[("QuantizeLinear", quantise), ("DequantizeLinear", dequantise), ("DynamicQuantizeLinear", quantise_dynamically)];

/// The input, the scale, and the zero point if there is one.
fn operands(call: &mut Call<'_, '_>) -> Ruled<(String, String, Option<String>)> {
    call.only("block_size", 0)?;
    let (x, rank, along_axis) = (call.tensor(0, "x")?, call.rank(0)?, call.integer("axis", 1)?);
    let mut parameter = |input: usize, role: &'static str| match call.dims(input)?[..] {
        [] => call.exact_operand(input),
        [1] if rank > 0 => call.exact_operand(input),
        [_] => axis(along_axis, rank).and_then(|axis| Ok(along(&call.tensor(input, role)?, rank - 1 - axis))),
        _ => unsupported("a scale for each block is not supported"),
    };
    let scale = parameter(1, "scale")?;
    let zero = parameter(2, "zero_point");
    Ok((x, scale, call.has(2).then_some(zero).transpose()?))
}

fn quantise(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.flag("saturate", true)?;
    call.only("precision", 0)?;
    let named = call.named_dtype("output_dtype")?;
    let dtype = if call.has(2) { call.dtype(2)? } else { named.unwrap_or(DType::UInt8) };
    let (x, scale, zero) = operands(call)?;
    let shift = zero.map(|zero| format!(" + {zero}")).unwrap_or_default();
    Meaning::of(Kind::ElementWise, format!("cast(round({x} / {scale}){shift}, {dtype})"), dtype)
}

fn dequantise(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dtype = call.named_dtype("output_dtype")?.unwrap_or(call.dtype(1)?);
    let lines = match operands(call)? {
        (x, scale, Some(zero)) => format!("(cast({x}, int32) - {zero}) * {scale}"),
        (x, scale, None) => format!("{x} * {scale}"),
    };
    Meaning::of(Kind::ElementWise, lines, dtype)
}

fn quantise_dynamically(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let lines = "$low = minimum(amin($0), 0)
        $span = maximum(amax($0), 0) - $low
        $y1 = cast(where($span == 0, 1, $span) / 255, float32)
        $y2 = cast(round(-$low / $y1), uint8)
        $y = cast(round($0 / $y1) + $y2, uint8)";
    call.tensor(0, "x")?;
    let dtypes = vec![DType::UInt8, DType::Float32, DType::UInt8];
    Ok(Meaning::Computed { kind: Kind::Reduction, lines: lines.to_owned(), dtypes })
}
