//! Resampling. Along each axis it is a gather by a table of places, and for the smooth modes a weighted sum.

use cannbot_base::{DType, Shape, Tensor, text};
use cannbot_onnx::proto;

use super::Table;
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, axes, invalid, shape, unsupported};

pub(super) const RULES: Table = &[("Resize Upsample", resize)];

const COORDINATES: [&str; 6] =
    ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric", "tf_half_pixel_for_nn"];
const ROUNDINGS: [&str; 4] = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];

const MAX_LENGTH: u32 = 1 << 18;
const LEAST_FILTERED_SCALE: f64 = 1.0 / 64.0;

struct Method {
    mode: &'static str,
    coordinates: &'static str,
    rounding: &'static str,
    cubic: f64,
    excludes_outside: bool,
    antialiases: bool,
}

/// Of one axis. `exact` is the new length before it is rounded down.
#[derive(Clone, Copy)]
struct Stretch {
    length: f64,
    scale: f64,
    exact: f64,
    is_by_size: bool,
}

impl Method {
    /// Where a place of the result lies in the input.
    fn source(&self, place: f64, Stretch { length, scale, exact, is_by_size }: Stretch) -> f64 {
        // A place that falls on an element must not come out just before it.
        let shrunk =
            |place: f64| if is_by_size { place * length / exact } else { f64::from(place as f32 / scale as f32) };
        match self.coordinates {
            "asymmetric" => shrunk(place),
            "align_corners" | "pytorch_half_pixel" if exact <= 1.0 => 0.0,
            "align_corners" => place * (length - 1.0) / (exact - 1.0),
            "half_pixel_symmetric" => length / 2.0 * (1.0 - exact.floor() / exact) + shrunk(place + 0.5) - 0.5,
            "tf_half_pixel_for_nn" => shrunk(place + 0.5),
            _ => shrunk(place + 0.5) - 0.5,
        }
    }

    /// The places of the input that make one of the result, with their weights.
    fn taps(&self, place: f64, stretch: Stretch) -> Vec<(f64, f64)> {
        let (at, a) = (self.source(place, stretch), self.cubic);
        let cubic = |far: f64| match far <= 1.0 {
            true => ((a + 2.0) * far - (a + 3.0)) * far * far + 1.0,
            false => ((a * far - 5.0 * a) * far + 8.0 * a) * far - 4.0 * a,
        };
        // Against aliasing, the filter is as much wider as the image shrinks.
        let narrowing = if self.antialiases { stretch.scale.min(1.0) } else { 1.0 };
        let filtered = |reach: f64, weight: &dyn Fn(f64) -> f64| {
            let tap =
                |own: f64| (own, Some((own - at).abs() * narrowing).filter(|&far| far < reach).map_or(0.0, weight));
            let side = (reach / narrowing).ceil() as i32;
            (1 - side..=side).map(|step| tap(at.floor() + f64::from(step))).collect()
        };
        let mut taps = match (self.mode, self.rounding) {
            ("linear", _) => filtered(1.0, &|far| 1.0 - far),
            ("cubic", _) => filtered(2.0, &cubic),
            (_, "floor") => vec![(at.floor(), 1.0)],
            (_, "ceil") => vec![(at.ceil(), 1.0)],
            (_, "round_prefer_ceil") => vec![((at + 0.5).floor(), 1.0)],
            _ => vec![((at - 0.5).ceil(), 1.0)],
        };
        let is_excluded = |own: &f64| self.excludes_outside && !(0.0..stretch.length).contains(own);
        let total: f64 = taps.iter().filter(|(own, _)| !is_excluded(own)).map(|(_, weight)| weight).sum();
        taps.iter_mut().for_each(|(own, weight)| *weight = if is_excluded(own) { 0.0 } else { *weight / total });
        taps.into_iter().map(|(own, weight)| (own.clamp(0.0, stretch.length - 1.0), weight)).collect()
    }
}

fn resize(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let is_old = call.op_type() == "Upsample" || call.opset() < 11;
    // These two matter only for `tf_crop_and_resize`.
    call.optional_number("extrapolation_value")?;
    call.ignore(1);
    let method = Method {
        mode: call.word("mode", &["nearest", "linear", "cubic"])?,
        coordinates: if is_old { "asymmetric" } else { call.word("coordinate_transformation_mode", &COORDINATES)? },
        rounding: if is_old { "floor" } else { call.word("nearest_mode", &ROUNDINGS)? },
        cubic: call.number("cubic_coeff_a", -0.75)?,
        excludes_outside: call.flag("exclude_outside", false)?,
        antialiases: call.flag("antialias", false)?,
    };
    let dtype = if method.mode == "nearest" { call.dtype(0)? } else { call.float_dtype()? };
    let (rank, mut stretches) = (call.rank(0)?, stretches(call, is_old)?);
    stretches.retain(|(_, stretch)| stretch.scale != 1.0);
    if stretches.is_empty() {
        return call.unchanged();
    }
    let (mut source, mut lines) = (call.tensor(0, "x")?, Vec::new());
    for (axis, stretch) in stretches {
        let uses_length = method.coordinates == "align_corners"
            || (method.coordinates == "pytorch_half_pixel" && stretch.exact < 2.0);
        if uses_length && stretch.exact.fract() != 0.0 {
            return unsupported(format!("runtimes differ on `{}` with a length that is not whole", method.coordinates));
        }
        if stretch.exact > MAX_LENGTH.into() {
            return unsupported(format!("it gives an axis of over {MAX_LENGTH}"));
        } else if method.antialiases && stretch.scale < LEAST_FILTERED_SCALE {
            return unsupported(format!("with `antialias`, its scales must be at least {LEAST_FILTERED_SCALE}"));
        }
        // The old nearest mode rounds up when it shrinks.
        let method =
            Method { rounding: if is_old && stretch.scale < 1.0 { "ceil" } else { method.rounding }, ..method };
        let (count, width) = (stretch.exact as i64, method.taps(0.0, stretch).len() as i64);
        let table = call.room_for(&[count, width, 4], DType::Int64).and_then(|_| shape(&[count, width]))?;
        let taps = Vec::from_iter((0..count).flat_map(|place| method.taps(place as f64, stretch)));
        let places = |shape: Shape| Tensor::from_fn(DType::Int32, shape, |at| taps[at].0).into();
        let taken = if width == 1 {
            format!("take({source}, {}, {axis})", call.table("places", places(Shape::flat(count as u64))))
        } else {
            let weights = Tensor::from_fn(DType::Float32, table.clone(), |at| taps[at].1).into();
            let (places, weights) = (call.table("places", places(table)), call.table("shares", weights));
            let lined_up = ", None".repeat(rank - 1 - axis);
            format!("sum(take({source}, {places}, {axis}) * {weights}[:, :{lined_up}], axis={})", axis + 1)
        };
        source = format!("$along_{axis}");
        lines.push((source.clone(), taken));
    }
    lines.last_mut().into_iter().for_each(|(target, _)| "$y".clone_into(target));
    Meaning::of(
        Kind::Window,
        text::join(lines.iter().map(|(target, taken)| format!("{target} = {taken}")), "\n"),
        dtype,
    )
}

fn stretches(call: &mut Call<'_, '_>, is_old: bool) -> Ruled<Vec<(usize, Stretch)>> {
    let dims = call.dims(0)?;
    let resized = axes(&call.integers("axes")?.unwrap_or_else(|| (0..dims.len() as i64).collect()), dims.len())?;
    let input = if is_old { 1 } else { 2 };
    let scales = match call.attribute("scales", proto::ATTRIBUTE_FLOATS)? {
        Some(attribute) => attribute.floats.clone(),
        None if call.has(input) => call.known(input)?.floats(),
        None => Vec::new(),
    };
    let sizes = call.known_integers(3)?.unwrap_or_default();
    let ratios = sizes.iter().zip(&resized).map(|(&size, &axis)| size as f64 / dims[axis] as f64);
    let common = match call.word("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])? {
        "not_larger" => ratios.reduce(f64::min),
        "not_smaller" => ratios.reduce(f64::max),
        _ => None,
    };
    let stretch = |(at, &axis): (usize, &usize)| {
        let length = dims[axis] as f64;
        let in_proportion =
            common.map(|scale| Stretch { length, scale, exact: (scale * length).round(), is_by_size: false });
        let by_size = sizes.get(at).map(|&size| Stretch {
            length,
            scale: size as f64 / length,
            exact: size as f64,
            is_by_size: true,
        });
        let by_scale = scales.get(at).map(|&scale| {
            // Runtimes take the length in float32, where 0.7 of 10 is 7.
            let (scale, rounded) = (f64::from(scale), f64::from(scale * length as f32));
            Stretch {
                length,
                scale,
                exact: if rounded.fract() == 0.0 { rounded } else { scale * length },
                is_by_size: false,
            }
        });
        in_proportion
            .or(by_size)
            .or(by_scale)
            .filter(|own| own.scale.is_finite() && own.exact >= 1.0 && length > 0.0)
            .map(|own| (axis, own))
    };
    let stretches = resized.iter().enumerate().map(stretch).collect::<Option<_>>();
    stretches.map_or_else(|| invalid("it needs a scale or a size above 0 for each axis"), Ok)
}
