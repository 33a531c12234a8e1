//! Matrix products and convolutions.

use cannbot_base::{DType, text};
use cannbot_onnx::proto;

use super::Table;
use super::sliding::{Slide, Sliding, per_axis, shared};
use crate::formula::{self, along, list};
use crate::ir::{Kind, Layer};
use crate::lower::call::{Call, Meaning, Ruled, invalid, required, unsupported};

pub(super) const RULES: Table = &[
    ("MatMul", matmul),
    ("MatMulInteger", integer_matmul),
    ("Gemm", gemm),
    ("Einsum", einsum),
    ("Conv", convolution),
    ("ConvTranspose", transposed_convolution),
];

fn factors(call: &mut Call<'_, '_>) -> Ruled<()> {
    call.tensor(0, if call.constant(0).is_some() { "weight" } else { "x" })?;
    call.tensor(1, if call.constant(1).is_some() { "weight" } else { "x" }).map(drop)
}

fn of_matrices(lines: String, layer: Option<Layer>, dtype: DType) -> Ruled<Meaning> {
    Meaning::of(Kind::Product { is_convolution: false, layer }, lines, dtype)
}

fn dense(product: String, is_output_first: bool) -> Layer {
    Layer { product, is_output_first, groups: 1, trailing: 0, pads: false }
}

fn check_depth(a: &[u64], b: &[u64], depths: [Option<&u64>; 2]) -> Ruled<()> {
    match depths {
        [Some(left), Some(right)] if left == right => Ok(()),
        _ => invalid(format!("the shapes {a:?} and {b:?} cannot be multiplied")),
    }
}

fn matmul(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (a, b) = (call.dims(0)?, call.dims(1)?);
    check_depth(&a, &b, [a.last(), b.get(b.len().saturating_sub(2))])?;
    factors(call)?;
    let product = "$0 @ $1".to_owned();
    of_matrices(product.clone(), (b.len() == 2).then(|| dense(product, false)), call.dtype(0)?)
}

fn integer_matmul(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    factors(call)?;
    let mut shifted = |factor: usize| match call.has(factor + 2) {
        true => {
            let by_row = usize::from(factor == 0 && call.rank(2)? == 1 && call.rank(0)? > 1);
            Ok(format!("(cast(${factor}, int32) - {})", along(&call.tensor(factor + 2, "zero_point")?, by_row)))
        }
        false => Ruled::Ok(format!("${factor}")),
    };
    of_matrices(format!("{} @ {}", shifted(0)?, shifted(1)?), None, DType::Int32)
}

fn gemm(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (dtype, a, b) = (call.float_dtype()?, call.dims(0)?, call.dims(1)?);
    let (turns_a, turns_b) = (call.flag("transA", false)?, call.flag("transB", false)?);
    let depths = [a.get(usize::from(!turns_a)), b.get(usize::from(turns_b))];
    check_depth(&a, &b, depths.map(|depth| depth.filter(|_| a.len() == 2 && b.len() == 2)))?;
    let (alpha, beta) = (call.number("alpha", 1.0)?, call.number("beta", 1.0)?);
    factors(call)?;
    let turn = |is_turned: bool| if is_turned { ".T" } else { "" };
    let times = |factor: f64| if factor == 1.0 { String::new() } else { format!(" * {}", formula::real(factor)) };
    let product = format!("$0{} @ $1{}{}", turn(turns_a), turn(turns_b), times(alpha));
    call.ignore(2);
    let has_bias = call.has(2) && beta != 0.0;
    let is_layer = !turns_a && (!has_bias || (beta == 1.0 && call.dims(2)? == [b[usize::from(!turns_b)]]));
    let lines =
        if has_bias { format!("{product} + {}{}", call.tensor(2, "bias")?, times(beta)) } else { product.clone() };
    of_matrices(lines, is_layer.then(|| dense(product, turns_b)), dtype)
}

fn einsum(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dtype = call.float_dtype()?;
    let equation = call.attribute("equation", proto::ATTRIBUTE_STRING)?.and_then(|own| own.s.as_ref());
    let equation = String::from_utf8_lossy(required(equation, "equation")?).replace(' ', "");
    if !equation.chars().all(|c| c.is_ascii_alphabetic() || ",.->".contains(c)) {
        return invalid(format!("`{}` is no equation", equation.escape_debug()));
    }
    let operands: Vec<String> = (0..call.input_count()).map(|input| call.tensor(input, "x")).collect::<Ruled<_>>()?;
    let lines = format!("einsum(\"{equation}\", {})", text::join(&operands, ", "));
    if operands.len() == 1 { Meaning::of(Kind::Reduction, lines, dtype) } else { of_matrices(lines, None, dtype) }
}

/// How the kernel slides, and the groups.
fn read_convolution(call: &mut Call<'_, '_>, is_transposed: bool) -> Ruled<(Sliding, u64)> {
    call.float_dtype()?;
    let (x, weight, groups) = (call.dims(0)?, call.dims(1)?, call.integer("group", 1)?);
    let sliding = Sliding::read(call, Some(weight.get(2..).unwrap_or_default()))?;
    let groups = u64::try_from(groups).ok().filter(|&groups| groups > 0 && weight[0].is_multiple_of(groups));
    let takes = |groups: &u64| if is_transposed { Some(weight[0]) } else { weight[1].checked_mul(*groups) };
    let Some(groups) = groups.filter(|groups| takes(groups) == Some(x[1])) else {
        return invalid(format!("weights of {weight:?} and its `group` do not fit an input of {x:?}"));
    };
    factors(call)?;
    if call.has(2) {
        if call.dims(2)? != [if is_transposed { weight[1].saturating_mul(groups) } else { weight[0] }] {
            return invalid(format!("its bias does not fit weights of {weight:?}"));
        }
        call.tensor(2, "bias")?;
    }
    Ok((sliding, groups))
}

fn settings(call: &Call<'_, '_>, sliding: &Sliding, groups: u64) -> Ruled<String> {
    let grouping = match groups {
        1 => String::new(),
        // Depthwise layers of any width then share an operator.
        _ if groups == call.dims(0)?[1] => ", groups=$0.shape[1]".to_owned(),
        _ => format!(", groups={groups}"),
    };
    let (stride, dilation) =
        (sliding.argument("stride", 1, |own| own.stride), sliding.argument("dilation", 1, |own| own.dilation));
    Ok(format!("{stride}{dilation}{grouping}"))
}

fn of_layer(call: &Call<'_, '_>, layer: Layer, has_channels_in_order: bool) -> Ruled<Meaning> {
    let lines = layer.expression(call.has(2));
    Meaning::of(
        Kind::Product { is_convolution: true, layer: has_channels_in_order.then_some(layer) },
        lines,
        call.dtype(0)?,
    )
}

fn convolution(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (sliding, groups) = read_convolution(call, false)?;
    let sliding = sliding.padded();
    let (x, padding) = match sliding.is_symmetric() {
        true => ("$0".to_owned(), sliding.argument("padding", 0, |slide| slide.pads[0])),
        false => (format!("pad($0, {})", sliding.widths()), String::new()),
    };
    let (trailing, pads) = (sliding.slides.len(), sliding.slides.iter().any(|slide| slide.pads != [0, 0]));
    let product = format!("conv{trailing}d({x}, $1{padding}{})", settings(call, &sliding, groups)?);
    of_layer(call, Layer { product, is_output_first: true, groups, trailing, pads }, true)
}

/// Its pads cut the result. Where the language cannot say how, it is cut, or widened with zeros, afterwards.
fn transposed_convolution(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (mut sliding, groups) = read_convolution(call, true)?;
    let trailing = sliding.slides.len();
    let extras = per_axis(call, "output_padding", trailing, 0)?.unwrap_or_else(|| vec![0; trailing]);
    let stated = per_axis(call, "output_shape", trailing, 1)?;
    for (at, slide) in sliding.slides.iter_mut().enumerate() {
        let whole = (slide.length - 1) * slide.stride + slide.reach() + extras[at];
        let same = sliding.auto_pad.starts_with("SAME").then_some(slide.length * slide.stride);
        if let Some(wanted) = stated.as_ref().map(|stated| stated[at]).or(same) {
            slide.pads = if wanted > whole { [0, whole - wanted] } else { shared(whole - wanted, sliding.auto_pad) };
        }
        if whole <= slide.pads[0] + slide.pads[1] {
            return unsupported("its result is empty");
        }
    }
    let opening = format!("conv_transpose{trailing}d($0, $1{}", settings(call, &sliding, groups)?);
    let is_plain = sliding.is_symmetric() && sliding.slides.iter().zip(&extras).all(|(own, &extra)| extra < own.stride);
    let product = if is_plain {
        let extra = if extras.iter().all(|&extra| extra == 0) {
            String::new()
        } else {
            format!(", output_padding={}", list(&extras))
        };
        format!("{opening}{}{extra})", sliding.argument("padding", 0, |slide| slide.pads[0]))
    } else {
        let cut = |(slide, extra): (&Slide, i64)| Slide { pads: [-slide.pads[0], extra - slide.pads[1]], ..*slide };
        let cuts = Sliding { slides: sliding.slides.iter().zip(extras).map(cut).collect(), ..sliding };
        format!("pad({opening}), {})", cuts.widths())
    };
    of_layer(call, Layer { product, is_output_first: false, groups, trailing, pads: true }, groups == 1)
}
