//! Normalisations.

use cannbot_base::{DType, text};

use super::Table;
use super::layout::{part_of, widths};
use super::reductions::spelled_axes;
use crate::formula::{self, along};
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, axes, invalid, unsupported};

pub(super) const RULES: Table = &[
    ("BatchNormalization", batch),
    ("LayerNormalization", layer),
    ("RMSNormalization", root_mean_square),
    ("InstanceNormalization", instance),
    ("GroupNormalization", group),
    ("MeanVarianceNormalization", mean_and_variance),
    ("LpNormalization", length),
    ("LRN", local_response),
];

const EPSILON: f64 = 1e-5;
const MAX_NEIGHBOURS: i64 = 31;

/// How many axes follow the channels.
fn trailing(call: &Call<'_, '_>) -> Ruled<usize> {
    call.float_dtype()?;
    call.rank(0)?.checked_sub(2).map_or_else(|| invalid("its input has no channels"), Ok)
}

/// Lines that give `$centred` and `$spread`, its variance.
fn moments(x: &str, over: &str) -> String {
    format!(
        "$centred = {x} - mean({x}, axis={over}, keepdims=True)
        $spread = mean($centred * $centred, axis={over}, keepdims=True)"
    )
}

fn batch(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.only("training_mode", 0)?;
    call.only("spatial", 1)?;
    call.optional_number("momentum")?;
    if call.output_count() > 1 {
        return unsupported("it is in training mode");
    }
    let (trailing, epsilon, channels) = (trailing(call)?, call.number("epsilon", EPSILON)?, call.dims(0)?[1]);
    call.tensor(0, "x")?;
    for (input, role) in (1..).zip(["gamma", "beta", "running_mean", "running_var"]) {
        if call.dims(input)? != [channels] {
            return invalid(format!("its input {} must have one element for each of {channels} channels", input + 1));
        }
        call.tensor(input, role)?;
    }
    let [gamma, beta, mean, variance] = ["$1", "$2", "$3", "$4"].map(|operand| along(operand, trailing));
    let lines = format!("($0 - {mean}) * ({gamma} * rsqrt({variance} + {})) + {beta}", formula::real(epsilon));
    Meaning::of(Kind::BatchNorm(epsilon), lines, call.dtype(0)?)
}

fn layer(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.only("stash_type", 1)?;
    let (dtype, over, epsilon) =
        (call.float_dtype()?, spelled_axes(call.axis(-1)?..call.rank(0)?), call.real("epsilon", EPSILON)?);
    let (x, gamma) = (call.tensor(0, "x")?, call.tensor(1, "gamma")?);
    let shift = if call.has(2) { format!(" + {}", call.tensor(2, "beta")?) } else { String::new() };
    let results = [
        format!("$y = $centred * rsqrt($spread + {epsilon}) * {gamma}{shift}"),
        format!("$y1 = mean({x}, axis={over}, keepdims=True)"),
        format!("$y2 = rsqrt($spread + {epsilon})"),
    ];
    let wanted = results.into_iter().enumerate().filter(|(output, _)| call.wants(*output)).map(|(_, line)| line);
    let lines = format!("{}\n{}", moments(&x, &over), text::join(wanted, "\n"));
    Ok(Meaning::Computed { kind: Kind::Reduction, lines, dtypes: vec![dtype, DType::Float32] })
}

fn root_mean_square(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.only("stash_type", 1)?;
    let (over, epsilon) = (spelled_axes(call.axis(-1)?..call.rank(0)?), call.real("epsilon", EPSILON)?);
    let (x, gamma) = (call.tensor(0, "x")?, call.tensor(1, "gamma")?);
    let lines = format!("{x} * rsqrt(mean({x} * {x}, axis={over}, keepdims=True) + {epsilon}) * {gamma}");
    Meaning::of(Kind::Reduction, lines, call.dtype(1)?)
}

fn instance(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (trailing, epsilon, x) = (trailing(call)?, call.real("epsilon", EPSILON)?, call.tensor(0, "x")?);
    let (gamma, beta) = (along(&call.tensor(1, "gamma")?, trailing), along(&call.tensor(2, "beta")?, trailing));
    let moments = moments(&x, &spelled_axes(2..trailing + 2));
    Meaning::of(
        Kind::Reduction,
        format!("{moments}\n$centred * rsqrt($spread + {epsilon}) * {gamma} + {beta}"),
        call.dtype(0)?,
    )
}

/// Before opset 21, the scale and the shift are for each group.
fn group(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.only("stash_type", 1)?;
    let (trailing, epsilon, groups) =
        (trailing(call)?, call.real("epsilon", EPSILON)?, call.required_integer("num_groups")?);
    let (x, gamma, beta) = (call.tensor(0, "x")?, call.tensor(1, "gamma")?, call.tensor(2, "beta")?);
    let normed = format!("$centred * rsqrt($spread + {epsilon})");
    let result = match call.opset() < 21 {
        true => format!("reshape({normed} * {} + {}, {x}.shape)", along(&gamma, 1), along(&beta, 1)),
        false => format!("reshape({normed}, {x}.shape) * {} + {}", along(&gamma, trailing), along(&beta, trailing)),
    };
    let lines =
        format!("$grouped = reshape({x}, [{x}.shape[0], {groups}, -1])\n{}\n{result}", moments("$grouped", "2"));
    Meaning::of(Kind::Reduction, lines, call.dtype(0)?)
}

fn mean_and_variance(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.float_dtype()?;
    let over = spelled_axes(axes(&call.integers("axes")?.unwrap_or_else(|| vec![0, 2, 3]), call.rank(0)?)?);
    call.on_first(Kind::Reduction, format!("{}\n$centred / (sqrt($spread) + 1e-9)", moments("$0", &over)))
}

fn length(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.float_dtype()?;
    let (axis, order @ (1 | 2)) = (call.axis(-1)?, call.integer("p", 2)?) else { return invalid("`p` is 1 or 2") };
    let lines =
        format!("$length = norm($0, {order}, axis={axis}, keepdims=True)\nwhere($length == 0, 0, $0 / $length)");
    call.on_first(Kind::Reduction, lines)
}

fn local_response(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (rank, size) = (trailing(call)? + 2, call.required_integer("size")?);
    if !(1..=MAX_NEIGHBOURS).contains(&size) {
        return unsupported(format!("its `size` is not from 1 to {MAX_NEIGHBOURS}"));
    }
    let (alpha, beta, bias) = (call.real("alpha", 1e-4)?, call.real("beta", 0.75)?, call.real("bias", 1.0)?);
    let margins = widths((0..rank).map(|axis| if axis == 1 { [(size - 1) / 2, size / 2] } else { [0, 0] }));
    let neighbours = (0..size).map(|at| part_of("$squares", 1, &format!("{at}:{at} + $0.shape[1]")));
    let lines = format!(
        "$squares = pad($0 * $0, {margins})\n$0 / ({bias} + {alpha} / {size} * ({})) ** {beta}",
        text::join(neighbours, " + ")
    );
    call.on_first(Kind::Window, lines)
}
