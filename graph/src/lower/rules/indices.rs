//! Operators that read or write by index.

use cannbot_base::text;

use super::Table;
use super::layout::part_of;
use crate::formula::along;
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, axis, invalid, shape};

pub(super) const RULES: Table = &[
    ("Gather", gather),
    ("GatherElements", gather_elements),
    ("Scatter ScatterElements", scatter),
    ("GatherND", gather_rows),
    ("ScatterND", scatter_rows),
    ("OneHot", one_hot),
];

fn gather(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (axis, dtype) = (call.axis(0)?, call.dtype(0)?);
    let source = call.tensor(0, if call.constant(0).is_some() { "table" } else { "x" })?;
    let length = call.dims(0)?[axis] as f64;
    let lines = match call.constant(1).filter(|index| index.shape().dims().is_empty()).and_then(|index| index.only()) {
        Some(index) if (-length..length).contains(&index) => {
            call.ignore(1);
            part_of(&source, axis, &(index as i64).to_string())
        }
        Some(index) => return invalid(format!("the index {index} is outside an axis of {length}")),
        None => format!("take({source}, {}, {axis})", call.tensor(1, "index")?),
    };
    Meaning::of(Kind::Layout, lines, dtype)
}

fn gather_elements(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (axis, dims, index_dims) = (call.axis(0)?, call.dims(0)?, call.dims(1)?);
    let (mut source, index) = (call.tensor(0, "x")?, call.tensor(1, "index")?);
    // Where the index is shorter, ONNX takes from the start of an axis and does not broadcast.
    for at in (0..dims.len().min(index_dims.len())).filter(|&at| at != axis && index_dims[at] < dims[at]) {
        source = part_of(&source, at, &format!(":{index}.shape[{at}]"));
    }
    Meaning::of(Kind::Layout, format!("take_along_axis({source}, {index}, {axis})"), call.dtype(0)?)
}

fn scatter(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let axis = call.axis(0)?;
    let operands =
        format!("{}, {axis}, {}, {}", call.tensor(0, "x")?, call.tensor(1, "index")?, call.tensor(2, "updates")?);
    Meaning::of(Kind::Layout, scattering(call, &operands)?, call.dtype(0)?)
}

fn scattering(call: &mut Call<'_, '_>, operands: &str) -> Ruled<String> {
    Ok(match call.word("reduction", &["none", "add", "mul", "max", "min"])? {
        "none" => format!("scatter({operands})"),
        "mul" => format!("scatter_reduce({operands}, \"prod\")"),
        reduction => format!("scatter_reduce({operands}, \"{reduction}\")"),
    })
}

/// Lines that make `$rows` of the operand `$0`, and `$row` of the coordinates along the last axis of `$1`. The first
/// axes of both are batches. Also gives how many axes of `$0` the rows stand for.
fn as_rows(call: &mut Call<'_, '_>, batches: i64) -> Ruled<(String, usize)> {
    let (dims, index_dims) = (call.dims(0)?, call.dims(1)?);
    let batches =
        usize::try_from(batches).ok().filter(|&own| own < index_dims.len() && dims.starts_with(&index_dims[..own]));
    let covered = batches.map(|own| own..own + index_dims[index_dims.len() - 1] as usize);
    let Some(covered) = covered.filter(|own| !own.is_empty() && own.end <= dims.len()) else {
        return invalid(format!("indices of {index_dims:?} do not fit a tensor of {dims:?}"));
    };
    call.tensor(0, "x")?;
    call.tensor(1, "index")?;
    let place = |axis: usize| match axis.checked_sub(covered.start) {
        // This wraps a negative coordinate, and reports one that is out of range.
        Some(at) => format!("take(arange($0.shape[{axis}]), $1[..., {at}], 0)"),
        None => along(&format!("arange($0.shape[{axis}])"), index_dims.len() - 2 - axis),
    };
    let steps = (1..covered.end).map(|axis| format!("$row = $row * $0.shape[{axis}] + {}\n", place(axis)));
    let rows = text::join((0..covered.end).map(|axis| format!("$0.shape[{axis}]")), " * ");
    Ok((format!("$row = {}\n{}$rows = reshape($0, [{rows}, -1])", place(0), String::from_iter(steps)), covered.end))
}

fn gather_rows(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let batches = call.integer("batch_dims", 0)?;
    let (rows, covered) = as_rows(call, batches)?;
    let lines = format!("{rows}\nreshape(take($rows, ravel($row), 0), $1.shape[:-1] + $0.shape[{covered}:])");
    Meaning::of(Kind::Layout, lines, call.dtype(0)?)
}

fn scatter_rows(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let ((rows, _), updates) = (as_rows(call, 0)?, call.tensor(2, "updates")?);
    let scattered = scattering(call, "$rows, 0, broadcast_to(ravel($row)[:, None], $new_rows.shape), $new_rows")?;
    let lines =
        format!("{rows}\n$new_rows = reshape({updates}, [$row.size, $rows.shape[1]])\nreshape({scattered}, $0.shape)");
    Meaning::of(Kind::Layout, lines, call.dtype(0)?)
}

fn one_hot(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let rank = call.rank(0)? + 1;
    let axis = axis(call.integer("axis", -1)?, rank)?;
    let depth = shape(&[call.known_number(1)? as i64])?.elements();
    let (index, values) = (call.tensor(0, "index")?, call.tensor(2, "values")?);
    let classes = along(&format!("arange({depth})"), rank - 1 - axis);
    let lines = format!(
        "$label = expand_dims(cast({index}, int32), {axis})
        where(where($label < 0, $label + {depth}, $label) == {classes}, {values}[1], {values}[0])"
    );
    Meaning::of(Kind::Layout, lines, call.dtype(2)?)
}
