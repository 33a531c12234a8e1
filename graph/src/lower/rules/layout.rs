//! Operators that give elements new places.

use cannbot_base::{DType, text};
use cannbot_onnx::checked_dims;
use cannbot_spec::ir::resolve::broadcast;

use super::Table;
use crate::formula::{self, list};
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Refusal, Ruled, axes, invalid, required, shape, unsupported};

pub(super) const RULES: Table = &[
    ("Identity", |call| call.unchanged()),
    ("Dropout", dropout),
    ("Reshape", reshape),
    ("Flatten", flatten),
    ("Squeeze", squeeze),
    ("Unsqueeze", unsqueeze),
    ("Transpose", transpose),
    ("Concat", concatenate),
    ("Split", split),
    ("Slice", slice),
    ("Expand", expand),
    ("Tile", tile),
    ("Pad", pad),
    ("Trilu", triangle),
    ("DepthToSpace SpaceToDepth", blocks),
];

/// No axis is this long.
const ENDLESS: i64 = (1 << 30) - 1;

/// `$0[:, :, part]`.
pub(super) fn part_of(tensor: &str, axis: usize, part: &str) -> String {
    format!("{tensor}[{}{part}]", ":, ".repeat(axis))
}

/// The widths before and after each axis, as `pad` takes them.
pub(super) fn widths(pairs: impl IntoIterator<Item = [i64; 2]>) -> String {
    list(pairs.into_iter().map(list))
}

fn dropout(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    call.optional_integer("seed")?;
    call.optional_number("ratio")?;
    call.ignore(1);
    if call.has(2) && call.known_number(2)? != 0.0 {
        return unsupported("it is in training mode");
    } else if !call.wants(1) || call.opset() < 12 {
        return call.unchanged();
    }
    call.tensor(0, "x")?;
    let (lines, dtypes) = ("$y = $0\n$y1 = isnan($0) | ($0 == $0)".to_owned(), vec![call.dtype(0)?, DType::Bool]);
    Ok(Meaning::Computed { kind: Kind::ElementWise, lines, dtypes })
}

fn reshape(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (from, mut to) = (call.dims(0)?, required(call.list("shape", 1)?, "shape")?);
    if !call.flag("allowzero", false)? {
        to.iter_mut().zip(&from).filter(|(size, _)| **size == 0).for_each(|(size, own)| *size = own.cast_signed());
    }
    let (elements, inferred) = (from.iter().product::<u64>(), to.iter().position(|&size| size == -1));
    inferred.into_iter().for_each(|axis| to[axis] = 1);
    let mut dims = checked_dims(&to)?;
    if let Some(axis) = inferred {
        (dims[axis], to[axis]) = (elements / dims.iter().product::<u64>().max(1), -1);
    }
    match dims.iter().product::<u64>() == elements {
        true => call.view(dims),
        false => invalid(format!("the shape {from:?} cannot become {to:?}")),
    }
}

fn flatten(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dims = call.dims(0)?;
    let cut = if call.integer("axis", 1)? == dims.len() as i64 { dims.len() } else { call.axis(1)? };
    call.view(vec![dims[..cut].iter().product(), dims[cut..].iter().product()])
}

fn squeeze(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dims = call.dims(0)?;
    let dropped = match call.list("axes", 1)?.filter(|listed| !listed.is_empty()) {
        Some(listed) => axes(&listed, dims.len())?,
        None => (0..dims.len()).filter(|&axis| dims[axis] == 1).collect(),
    };
    match dropped.iter().find(|&&axis| dims[axis] != 1) {
        Some(axis) => invalid(format!("axis {axis} of {dims:?} cannot be dropped")),
        None => call.view((0..dims.len()).filter(|axis| !dropped.contains(axis)).map(|axis| dims[axis]).collect()),
    }
}

fn unsqueeze(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (mut dims, listed) = (call.dims(0)?, required(call.list("axes", 1)?, "axes")?);
    let mut added = axes(&listed, dims.len() + listed.len())?;
    added.sort_unstable();
    added.into_iter().for_each(|axis| dims.insert(axis, 1));
    call.view(dims)
}

fn transpose(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let rank = call.rank(0)?;
    let order = axes(&call.integers("perm")?.unwrap_or_else(|| (0..rank as i64).rev().collect()), rank)?;
    match order.len() == rank {
        true if order.is_sorted() => call.unchanged(),
        true => call.on_first(Kind::Transpose(order.clone()), format!("transpose($0, {})", list(order))),
        false => invalid(format!("{} axes cannot transpose {rank} dimensions", order.len())),
    }
}

fn concatenate(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let axis = call.axis(i64::MAX)?;
    if call.input_count() == 1 {
        return call.unchanged();
    }
    (0..call.input_count()).try_for_each(|input| call.tensor(input, "x").map(drop))?;
    Ok(Meaning::Joined(axis))
}

fn split(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (axis, count) = (call.axis(0)?, call.output_count() as i64);
    let length = call.dims(0)?[axis].cast_signed();
    call.only("num_outputs", count)?;
    let most = (length + count - 1) / count;
    let even = || (0..count).map(|part| (length - part * most).clamp(0, most)).collect();
    let sizes = call.list("split", 1)?.unwrap_or_else(even);
    let fits = sizes.iter().all(|size| (0..=length).contains(size)) && sizes.iter().sum::<i64>() == length;
    if !fits || sizes.len() as i64 != count {
        return invalid(format!("an axis of {length} cannot be cut into {count} parts of {sizes:?}"));
    }
    let (mut lines, mut start) = (Vec::new(), 0);
    for (part, size) in sizes.into_iter().enumerate() {
        let taken = part_of("$0", axis, &format!("{start}:{}", start + size));
        lines.extend(call.wants(part).then(|| format!("{} = {taken}", formula::result(part))));
        start += size;
    }
    call.on_first(Kind::Layout, text::join(lines, "\n"))
}

/// An end that any axis would reach is left out, and so is one that was read off the shape. The text then suits every gear.
fn slice(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dims = call.dims(0)?;
    let (starts, ends) = (required(call.list("starts", 1)?, "starts")?, required(call.list("ends", 2)?, "ends")?);
    let sliced = axes(&call.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect()), dims.len())?;
    let steps = call.known_integers(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), sliced.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return invalid("its starts, ends, axes and steps differ in number, or a step is 0");
    }
    let mut parts = vec![":".to_owned(); sliced.iter().max().map_or(0, |last| last + 1)];
    for (at, &axis) in sliced.iter().enumerate() {
        let (length, step) = (dims[axis].cast_signed(), steps[at].clamp(-ENDLESS, ENDLESS));
        if (step < 0 && starts[at] < -length) || ends[at] == length {
            call.depend_on_sizes();
        }
        // Going backwards, ONNX starts at the first element where Python would take none.
        let start = match starts[at] {
            0 if step > 0 => String::new(),
            start if step < 0 && start < -length => "0".to_owned(),
            start => start.clamp(-ENDLESS, ENDLESS).to_string(),
        };
        let end = match ends[at] {
            ENDLESS.. if step < 0 => {
                return unsupported("runtimes differ on a backward slice that ends at the largest integer");
            }
            end if (step > 0 && (end >= ENDLESS || end == length)) || (step < 0 && end <= -ENDLESS) => String::new(),
            end => end.max(-ENDLESS).to_string(),
        };
        parts[axis] = if step == 1 { format!("{start}:{end}") } else { format!("{start}:{end}:{step}") };
    }
    match parts.iter().all(|part| part == ":") {
        true => call.unchanged(),
        false => call.on_first(Kind::Layout, format!("$0{}", list(parts))),
    }
}

fn expand(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (from, wanted) = (call.dims(0)?, shape(&call.known(1)?.integers())?);
    let to = broadcast(&from, wanted.dims()).map_err(Refusal::Invalid)?;
    // At another gear it may have something to repeat.
    if to.iter().product::<u64>() == from.iter().product::<u64>() && call.is_static() {
        return call.view(to);
    }
    let size = |axis: usize| match from.iter().rposition(|&own| own == to[axis]) {
        _ if to[axis] == 1 || (axis + from.len()).checked_sub(to.len()).is_some_and(|at| from[at] == to[axis]) => {
            "1".to_owned()
        }
        Some(other) if !call.is_static() => format!("$0.shape[{other}]"),
        _ => to[axis].to_string(),
    };
    let lines = format!("broadcast_to($0, {})", list((0..to.len()).map(size)));
    call.on_first(Kind::Layout, lines)
}

fn tile(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let repeats = checked_dims(&call.known(1)?.integers())?;
    match repeats.len() == call.rank(0)? {
        true if repeats.iter().all(|&count| count == 1) => call.unchanged(),
        true => call.on_first(Kind::Layout, format!("tile($0, {})", list(repeats))),
        false => invalid("it needs one count for each axis"),
    }
}

fn pad(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (rank, mode) = (call.rank(0)?, call.word("mode", &["constant", "reflect", "edge", "wrap"])?);
    let flat = required(call.list("pads", 1)?, "pads")?;
    let padded = axes(&call.known_integers(3)?.unwrap_or_else(|| (0..rank as i64).collect()), rank)?;
    if flat.len() != 2 * padded.len() || flat.iter().any(|width| width.unsigned_abs() > u32::MAX.into()) {
        return invalid(format!("{flat:?} are no widths for {} axes", padded.len()));
    }
    let mut pairs = vec![[0; 2]; rank];
    padded.iter().enumerate().for_each(|(at, &axis)| pairs[axis] = [flat[at], flat[padded.len() + at]]);
    let attribute = call.optional_number("value")?;
    if flat.iter().all(|&width| width == 0) {
        call.ignore(2);
        return call.unchanged();
    }
    let x = call.tensor(0, "x")?;
    let value = if call.has(2) { Some(call.operand(2)?) } else { attribute.map(formula::real) };
    let how = match value.filter(|_| mode == "constant") {
        Some(value) => format!("constant_values={value}"),
        None => format!("\"{mode}\""),
    };
    Meaning::of(Kind::Layout, format!("pad({x}, {}, {how})", widths(pairs)), call.dtype(0)?)
}

fn triangle(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let function = if call.flag("upper", true)? { "triu" } else { "tril" };
    let reach: u64 = call.dims(0)?.iter().sum();
    let diagonal = if call.has(1) { call.known_number(1)?.clamp(-(reach as f64), reach as f64) } else { 0.0 };
    call.on_first(Kind::Layout, format!("{function}($0, {})", diagonal as i64))
}

fn blocks(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let side = call.required_integer("blocksize")?;
    if call.rank(0)? != 4 || !(1..=i64::from(u16::MAX)).contains(&side) {
        return invalid(format!("it needs four dimensions, and cannot have blocks of {side}"));
    }
    let [n, c, h, w] = [0, 1, 2, 3].map(|axis| format!("$0.shape[{axis}]"));
    let spread = format!("[{n}, -1, {h} * {side}, {w} * {side}]");
    let (apart, order, joined) = match (call.op_type(), call.word("mode", &["DCR", "CRD"])?) {
        ("DepthToSpace", "DCR") => (format!("[{n}, {side}, {side}, -1, {h}, {w}]"), [0, 3, 4, 1, 5, 2], spread),
        ("DepthToSpace", _) => (format!("[{n}, -1, {side}, {side}, {h}, {w}]"), [0, 1, 4, 2, 5, 3], spread),
        (_, mode) => (
            format!("[{n}, {c}, {h} // {side}, {side}, {w} // {side}, {side}]"),
            if mode == "DCR" { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] },
            format!("[{n}, -1, {h} // {side}, {w} // {side}]"),
        ),
    };
    call.on_first(Kind::Layout, format!("reshape(transpose(reshape($0, {apart}), {}), {joined})", list(order)))
}
