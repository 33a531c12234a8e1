//! Operators whose results each depend on one place of their inputs.

use cannbot_base::{DType, text};
use cannbot_onnx::Constant;

use super::Table;
use crate::formula;
use crate::ir::Kind::ElementWise;
use crate::lower::call::{Call, Meaning, Ruled, required, unsupported};

pub(super) const UNARY: &[(&str, &str)] = &[
    ("Abs", "abs($0)"),
    ("Acos", "acos($0)"),
    ("Acosh", "where($0 > 1e9, log($0) + log(2), log1p($0 - 1 + sqrt($0 - 1) * sqrt($0 + 1)))"),
    ("Asin", "asin($0)"),
    (
        "Asinh",
        "$size = abs($0)\n\
               sign($0) * where($size > 1e9, log($size) + log(2), log1p($size + $0 * $0 / (1 + sqrt(1 + $0 * $0))))",
    ),
    ("Atan", "atan($0)"),
    ("Atanh", "atanh($0)"),
    ("Ceil", "ceil($0)"),
    ("Cos", "cos($0)"),
    ("Cosh", "cosh($0)"),
    ("Erf", "erf($0)"),
    ("Exp", "exp($0)"),
    ("Floor", "floor($0)"),
    ("HardSwish", "hardswish($0)"),
    ("Log", "log($0)"),
    ("Mish", "mish($0)"),
    ("Neg", "-$0"),
    ("Not", "~$0"),
    ("Reciprocal", "1 / $0"),
    ("Relu", "relu($0)"),
    ("Round", "round($0)"),
    ("Sigmoid", "sigmoid($0)"),
    ("Sign", "sign($0)"),
    ("Sin", "sin($0)"),
    ("Sinh", "sinh($0)"),
    ("Softplus", "softplus($0)"),
    ("Softsign", "$0 / (1 + abs($0))"),
    ("Sqrt", "sqrt($0)"),
    ("Tan", "tan($0)"),
    ("Tanh", "tanh($0)"),
];

pub(super) const RULES: Table = &[
    ("Celu Elu Gelu HardSigmoid LeakyRelu Selu Shrink Swish ThresholdedRelu", activation),
    ("Add Sub Mul Div Mod PRelu", arithmetic),
    ("Pow", power),
    ("And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual", condition),
    ("IsInf IsNaN", classification),
    ("Max Mean Min Sum", variadic),
    ("Where", choice),
    ("Clip", clip),
    ("Cast CastLike", cast),
];

/// The language keeps an integer's power an integer up to this exponent.
const MAX_INTEGER_EXPONENT: f64 = 64.0;

pub(super) fn unary(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    if !["Abs", "Neg", "Not", "Relu", "Sign"].contains(&call.op_type()) {
        call.float_dtype()?;
    }
    let lines = UNARY.iter().find(|(op_type, _)| *op_type == call.op_type()).map_or("", |(_, lines)| lines);
    call.on_first(ElementWise, lines.to_owned())
}

fn activation(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.float_dtype()?;
    let lines = match call.op_type() {
        "Celu" => format!("maximum($0, 0) + minimum({0} * expm1($0 / {0}), 0)", call.real("alpha", 1.0)?),
        "Elu" => format!("elu($0, {})", call.real("alpha", 1.0)?),
        "Gelu" => format!("gelu($0, \"{}\")", call.word("approximate", &["none", "tanh"])?),
        "HardSigmoid" => format!("clip({} * $0 + {}, 0, 1)", call.real("alpha", 0.2)?, call.real("beta", 0.5)?),
        "LeakyRelu" => format!("leaky_relu($0, {})", call.real("alpha", 0.01)?),
        "Selu" => format!("{} * elu($0, {})", call.real("gamma", 1.050_701_022)?, call.real("alpha", 1.673_263_192)?),
        "Shrink" => {
            let (edge, bias) = (call.real("lambd", 0.5)?, call.real("bias", 0.0)?);
            format!("where($0 < -{edge}, $0 + {bias}, where($0 > {edge}, $0 - {bias}, 0))")
        }
        "Swish" => format!("$0 * sigmoid({} * $0)", call.real("alpha", 1.0)?),
        _ => format!("where($0 > {}, $0, 0)", call.real("alpha", 1.0)?),
    };
    call.on_first(ElementWise, lines)
}

fn arithmetic(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.check_broadcast()?;
    // In one order, so that sums which differ only in that share an operator.
    let is_swapped = matches!(call.op_type(), "Add" | "Mul") && call.is_later(1, 0)?;
    let (dtype, a, b) = (call.dtype(0)?, call.operand(is_swapped.into())?, call.operand((!is_swapped).into())?);
    // ONNX truncates where the language floors.
    let is_floored = format!("({a} % {b} != 0) & (({a} < 0) ^ ({b} < 0))");
    let lines = match call.op_type() {
        "Add" => format!("{a} + {b}"),
        "Sub" => format!("{a} - {b}"),
        "Mul" => format!("{a} * {b}"),
        "PRelu" => format!("where({a} < 0, {b} * {a}, {a})"),
        "Div" if dtype.is_float() => format!("{a} / {b}"),
        "Div" if dtype == DType::UInt8 => format!("{a} // {b}"),
        "Div" => format!("where({is_floored}, {a} // {b} + 1, {a} // {b})"),
        _ if !call.flag("fmod", false)? || dtype == DType::UInt8 => format!("{a} % {b}"),
        _ if dtype.is_float() => format!("$rest = abs({a}) % abs({b})\nwhere({a} < 0, -$rest, $rest)"),
        _ => format!("where({is_floored}, {a} % {b} - {b}, {a} % {b})"),
    };
    Meaning::of(ElementWise, lines, dtype)
}

fn power(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.check_broadcast()?;
    let dtype = call.dtype(0)?;
    let is_small = |exponent: &f64| exponent.fract() == 0.0 && (1.0..=MAX_INTEGER_EXPONENT).contains(exponent);
    match call.constant(1).and_then(Constant::only).filter(is_small) {
        Some(exponent) if call.rank(1)? <= call.rank(0)? => {
            call.ignore(1);
            call.on_first(ElementWise, format!("$0 ** {exponent}"))
        }
        _ if dtype.is_float() => {
            Meaning::of(ElementWise, format!("{} ** {}", call.operand(0)?, call.operand(1)?), dtype)
        }
        _ => unsupported(format!("the exponent of {dtype} must be one constant, from 1 to {MAX_INTEGER_EXPONENT}")),
    }
}

fn condition(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.check_broadcast()?;
    let (a, b) = (call.exact_operand(0)?, call.exact_operand(1)?);
    let lines = match call.op_type() {
        "And" => format!("{a} & {b}"),
        "Or" => format!("{a} | {b}"),
        "Xor" => format!("{a} ^ {b}"),
        "Equal" if call.dtype(0)? == DType::Bool => format!("~({a} ^ {b})"),
        "Equal" => format!("{a} == {b}"),
        "Greater" => format!("{a} > {b}"),
        "GreaterOrEqual" => format!("{a} >= {b}"),
        "Less" => format!("{a} < {b}"),
        _ => format!("{a} <= {b}"),
    };
    Meaning::of(ElementWise, lines, DType::Bool)
}

fn classification(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.tensor(0, "x")?;
    let lines = match (call.op_type(), call.flag("detect_negative", true)?, call.flag("detect_positive", true)?) {
        ("IsNaN", ..) => "isnan($0)",
        (_, true, true) => "isinf($0)",
        (_, true, false) => "$0 == -inf",
        (_, false, true) => "$0 == inf",
        (_, false, false) => "$0 > inf",
    };
    Meaning::of(ElementWise, lines.to_owned(), DType::Bool)
}

fn variadic(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.check_broadcast()?;
    if call.input_count() <= 1 {
        return call.unchanged();
    }
    let terms: Vec<String> = (0..call.input_count()).map(|input| call.operand(input)).collect::<Ruled<_>>()?;
    let lines = match call.op_type() {
        "Sum" => text::join(&terms, " + "),
        "Mean" => format!("({}) / {}", text::join(&terms, " + "), terms.len()),
        op_type => {
            let function = if op_type == "Max" { "maximum" } else { "minimum" };
            terms.into_iter().reduce(|a, b| format!("{function}({a}, {b})")).unwrap_or_default()
        }
    };
    Meaning::of(ElementWise, lines, call.dtype(0)?)
}

fn choice(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.check_broadcast()?;
    let (dtype, mask, then, otherwise) = (call.dtype(1)?, call.tensor(0, "mask")?, call.operand(1)?, call.operand(2)?);
    let lines = match dtype {
        DType::Bool => format!("{mask} & {then} | ~{mask} & {otherwise}"),
        // Two literals have no dtype to wrap in.
        _ if !dtype.is_float() => format!("cast(where({mask}, {then}, {otherwise}), {dtype})"),
        _ => format!("where({mask}, {then}, {otherwise})"),
    };
    Meaning::of(ElementWise, lines, dtype)
}

fn clip(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    if call.input_count() == 1 && call.opset() >= 11 {
        return call.unchanged();
    }
    let x = call.tensor(0, "x")?;
    let (is_old, dtype) = (call.opset() < 11, call.dtype(0)?);
    let mut bound = |name: &str, input: usize, sign: f64| {
        // The chip holds an int64 in 32 bits, so such a bound is never met.
        let is_far = dtype == DType::Int64
            && call.constant(input).and_then(Constant::only).is_some_and(|own| sign * own > i32::MAX.into());
        call.ignore(input);
        match call.optional_number(name)?.or(is_old.then_some(sign * f64::from(f32::MAX))) {
            Some(value) => Ok(formula::real(value)),
            None if call.has(input) && !is_far => call.operand(input),
            None => Ok("None".to_owned()),
        }
    };
    let lines = match (bound("min", 1, -1.0)?, bound("max", 2, 1.0)?) {
        (least, most) if least == "None" && most == "None" => x,
        (least, most) => format!("clip({x}, {least}, {most})"),
    };
    Meaning::of(ElementWise, lines, call.dtype(0)?)
}

fn cast(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let to = if call.op_type() == "Cast" { required(call.named_dtype("to")?, "to")? } else { call.dtype(1)? };
    call.ignore(1);
    // These two matter only for 8-bit floats.
    call.flag("saturate", true)?;
    call.word("round_mode", &["up", "down", "nearest"])?;
    if to == call.dtype(0)? {
        return call.unchanged();
    }
    let x = call.tensor(0, "x")?;
    Meaning::of(ElementWise, if to == DType::Bool { format!("{x} != 0") } else { format!("cast({x}, {to})") }, to)
}
