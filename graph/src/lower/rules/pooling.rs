//! Pooling. The language pads both ends alike, by at most half a window, so any other padding is done beforehand.

use cannbot_base::{DType, Tensor};

use super::Table;
use super::sliding::{Slide, Sliding};
use crate::formula;
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, invalid, unsupported};

pub(super) const RULES: Table = &[("MaxPool", max_pool), ("AveragePool", average_pool)];

struct Pool {
    sliding: Sliding,
    rounds_up: bool,
}

impl Pool {
    fn read(call: &mut Call<'_, '_>) -> Ruled<Self> {
        let sliding = Sliding::read(call, None)?.padded();
        let pool = Self { rounds_up: call.flag("ceil_mode", false)? && sliding.auto_pad == "NOTSET", sliding };
        match pool.sliding.slides.iter().find(|&&slide| pool.count(slide) < 1) {
            Some(slide) => invalid(format!("a window of {} does not fit an axis of {}", slide.reach(), slide.length)),
            None => Ok(pool),
        }
    }

    /// No window that rounding up adds starts in the padding at the end.
    fn count(&self, slide: Slide) -> i64 {
        let room = slide.length + slide.pads[0] + slide.pads[1] - slide.reach();
        let steps = (room + if self.rounds_up { slide.stride - 1 } else { 0 }).div_euclid(slide.stride);
        steps + 1 - i64::from(self.rounds_up && steps * slide.stride >= slide.length + slide.pads[0])
    }

    fn is_plain(&self) -> bool {
        self.sliding.is_symmetric() && self.sliding.slides.iter().all(|slide| 2 * slide.pads[0] <= slide.size)
    }

    /// `function(x, size, stride` and what the language itself pads, or `x` padded with `fill` for every window.
    fn opening(&self, function: &str, fill: &str) -> String {
        let sliding = &self.sliding;
        let start = format!("{function}{}d(", sliding.slides.len());
        let window =
            format!("{}, stride={}", sliding.spelled(|slide| slide.size), sliding.spelled(|slide| slide.stride));
        if self.is_plain() {
            let rounding = if self.rounds_up { ", ceil_mode=True" } else { "" };
            return format!("{start}$0, {window}{}{rounding}", sliding.argument("padding", 0, |slide| slide.pads[0]));
        }
        let reaching = |&slide: &Slide| {
            let end = (self.count(slide) - 1) * slide.stride + slide.reach() - slide.length - slide.pads[0];
            Slide { pads: [slide.pads[0], if self.rounds_up { end } else { slide.pads[1] }], ..slide }
        };
        let padded = Sliding { slides: sliding.slides.iter().map(reaching).collect(), ..*sliding };
        format!("{start}pad($0, {}, constant_values={fill}), {window}", padded.widths())
    }
}

fn max_pool(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (pool, dtype) = (Pool::read(call)?, call.dtype(0)?);
    // It orders the indices, which are not supported.
    call.integer("storage_order", 0)?;
    let least = if dtype.is_float() { "-inf".to_owned() } else { dtype.round(f64::MIN).to_string() };
    let dilation = pool.sliding.argument("dilation", 1, |slide| slide.dilation);
    call.on_first(Kind::Window, format!("{}{dilation})", pool.opening("max_pool", &least)))
}

fn average_pool(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (pool, dtype, counts_padding) =
        (Pool::read(call)?, call.float_dtype()?, call.flag("count_include_pad", false)?);
    if pool.sliding.slides.iter().any(|slide| slide.dilation > 1) {
        return unsupported("its `dilations` are not supported");
    }
    let opening = pool.opening("avg_pool", &formula::real(0.0));
    if pool.is_plain() {
        return call.on_first(
            Kind::Window,
            format!("{opening}, count_include_pad={})", if counts_padding { "True" } else { "False" }),
        );
    }
    call.tensor(0, "x")?;
    let slides = &pool.sliding.slides;
    let shape = call.room_for(&Vec::from_iter(slides.iter().map(|&slide| pool.count(slide))), DType::Float32)?;
    let covered = |(slide, place): (&Slide, u64)| {
        let ([before, after], start) =
            (if counts_padding { slide.pads } else { [0; 2] }, place as i64 * slide.stride - slide.pads[0]);
        ((start + slide.size).min(slide.length + after) - start.max(-before)).max(0) as f64
    };
    let count = |at: usize| slides.iter().zip(shape.coordinates(at as u64)).map(covered).product();
    let counts = call.table("counts", Tensor::from_fn(DType::Float32, shape.clone(), count).into());
    Meaning::of(Kind::Window, format!("{opening}, divisor_override=1) / {counts}"), dtype)
}
