//! Reductions, softmax and scans.

use cannbot_base::{DType, Tensor};

use super::Table;
use super::layout::{part_of, widths};
use crate::formula::{along, list};
use crate::ir::Kind::Reduction;
use crate::lower::call::{Call, Meaning, Ruled, axes, axis, invalid, unsupported};

pub(super) const RULES: Table = &[
    ("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", reduce),
    ("ReduceSumSquare", reduce),
    ("GlobalAveragePool GlobalMaxPool", global_pool),
    ("ArgMax ArgMin", place_of_extreme),
    ("Softmax LogSoftmax Hardmax", softmax),
    ("CumSum", running_sum),
];

/// One axis as a number, and several as a list.
pub(super) fn spelled_axes(axes: impl IntoIterator<Item = usize>) -> String {
    match Vec::from_iter(axes)[..] {
        [axis] => axis.to_string(),
        ref axes => list(axes),
    }
}

fn keeping(call: &mut Call<'_, '_>) -> Ruled<&'static str> {
    Ok(if call.flag("keepdims", true)? { ", keepdims=True" } else { "" })
}

fn reduce(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (rank, dtype, keeping) = (call.rank(0)?, call.dtype(0)?, keeping(call)?);
    let (listed, may_be_none) = (call.list("axes", 1)?.unwrap_or_default(), call.flag("noop_with_empty_axes", false)?);
    let reduced = if listed.is_empty() && !may_be_none { (0..rank).collect() } else { axes(&listed, rank)? };
    let (function, term, then) = match &call.op_type()["Reduce".len()..] {
        "Max" if dtype == DType::Bool => ("any", "$0", ""),
        "Min" if dtype == DType::Bool => ("all", "$0", ""),
        "Max" => ("amax", "$0", ""),
        "Min" => ("amin", "$0", ""),
        "Prod" => ("prod", "$0", ""),
        "Sum" => ("sum", "$0", ""),
        "L1" => ("sum", "abs($0)", ""),
        "SumSquare" => ("sum", "$0 * $0", ""),
        _ if !dtype.is_float() => return unsupported(format!("it takes {dtype}")),
        "Mean" => ("mean", "$0", ""),
        "L2" => ("sum", "$0 * $0", "sqrt"),
        "LogSum" => ("sum", "$0", "log"),
        _ => ("logsumexp", "$0", ""),
    };
    if let Some(dims) = Some(call.dims(0)?).filter(|dims| reduced.iter().any(|&axis| dims[axis] == 0))
        && let Some(neutral) = [("amax", f64::NEG_INFINITY), ("logsumexp", f64::NEG_INFINITY), ("amin", f64::INFINITY)]
            .into_iter()
            .find(|(own, _)| *own == function)
    {
        let size = |axis: usize| {
            if reduced.contains(&axis) { (!keeping.is_empty()).then_some(1) } else { Some(dims[axis].cast_signed()) }
        };
        let shape = call.room_for(&Vec::from_iter((0..rank).filter_map(size)), dtype)?;
        call.ignore(0);
        return Ok(Meaning::Constant(Tensor::from_fn(dtype, shape, |_| neutral.1).into()));
    }
    let total = match reduced.is_empty() {
        true if (term, then) == ("$0", "") => return call.unchanged(),
        true => term.to_owned(),
        false => format!("{function}({term}, axis={}{keeping})", spelled_axes(reduced)),
    };
    call.on_first(Reduction, if then.is_empty() { total } else { format!("{then}({total})") })
}

fn global_pool(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let function = if call.op_type() == "GlobalMaxPool" { "amax" } else { "mean" };
    match call.rank(0)? {
        ..=2 => invalid("its input has no axis to pool"),
        rank => call.on_first(Reduction, format!("{function}($0, axis={}, keepdims=True)", spelled_axes(2..rank))),
    }
}

fn place_of_extreme(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (function, axis, keeping) = (call.op_type().to_lowercase(), call.axis(0)?, keeping(call)?);
    let x = call.tensor(0, "x")?;
    let lines = match call.flag("select_last_index", false)? {
        true => format!("{x}.shape[{axis}] - 1 - {function}(flip({x}, {axis}), axis={axis}{keeping})"),
        false => format!("{function}({x}, axis={axis}{keeping})"),
    };
    Meaning::of(Reduction, lines, DType::Int64)
}

/// Before opset 13, all the axes from the named one on count as one.
fn softmax(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.float_dtype()?;
    let (rank, is_old) = (call.rank(0)?, call.opset() < 13);
    let first = call.axis(if is_old { 1 } else { -1 })?;
    let over = first..if is_old { rank } else { first + 1 };
    let lines = match call.op_type() {
        "Softmax" => format!("softmax($0, {})", spelled_axes(over)),
        "LogSoftmax" => format!("log_softmax($0, {})", spelled_axes(over)),
        _ if over.len() > 1 => return unsupported("it is over several axes"),
        _ => {
            let places = along(&format!("arange($0.shape[{first}])"), rank - 1 - first);
            format!("where({places} == argmax($0, axis={first}, keepdims=True), 1.0, 0.0)")
        }
    };
    call.on_first(Reduction, lines)
}

fn running_sum(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let rank = call.rank(0)?;
    let axis = axis(call.known_number(1)? as i64, rank)?;
    let is_reversed = call.flag("reverse", false)?;
    let turned = |tensor: String| if is_reversed { format!("flip({tensor}, {axis})") } else { tensor };
    let mut terms = turned("$0".to_owned());
    if call.flag("exclusive", false)? {
        let shift = widths((0..rank).map(|at| [i64::from(at == axis), 0]));
        terms = part_of(&format!("pad({terms}, {shift})"), axis, ":-1");
    }
    call.on_first(Reduction, turned(format!("cumsum({terms}, {axis})")))
}
