//! Pooling. The language pads both ends alike, by at most half a window, so any other padding is done beforehand.

use cannbot_base::{DType, Tensor, text};

use super::Table;
use super::layout::part_of;
use super::sliding::{Slide, Sliding};
use crate::ir::Kind;
use crate::lower::call::{Call, Meaning, Ruled, unsupported};

pub(super) const RULES: Table = &[("MaxPool", max_pool), ("AveragePool", average_pool)];

const MAX_DILATED_SIZE: i64 = 31;
const MAX_COUNTS: u64 = 1 << 20;

struct Pool {
    sliding: Sliding,
    rounds_up: bool,
}

impl Pool {
    fn read(call: &mut Call<'_, '_>) -> Ruled<Self> {
        let sliding = Sliding::read(call, None)?.padded();
        let pool = Self { rounds_up: call.flag("ceil_mode", false)? && !sliding.auto_pad.starts_with("SAME"), sliding };
        let is_uneven = |slide: &Slide| (slide.length - slide.reach()) % slide.stride != 0;
        if pool.rounds_up && pool.sliding.auto_pad == "VALID" && pool.sliding.slides.iter().any(is_uneven) {
            return unsupported("runtimes differ on `ceil_mode` with the padding VALID");
        } else if pool.rounds_up && !pool.is_plain() {
            call.depend_on_sizes();
        }
        match pool.sliding.slides.iter().find(|&&slide| pool.count(slide) < 1) {
            Some(slide) => {
                unsupported(format!("a window of {} does not fit an axis of {}", slide.reach(), slide.length))
            }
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
        format!("{start}{}, {window}", self.padded(fill))
    }

    /// The input, padded so that every window lies within it.
    fn padded(&self, fill: &str) -> String {
        let reaching = |&slide: &Slide| {
            let end = (self.count(slide) - 1) * slide.stride + slide.reach() - slide.length - slide.pads[0];
            Slide { pads: [slide.pads[0], if self.rounds_up { end } else { slide.pads[1] }], ..slide }
        };
        let padded = Sliding { slides: self.sliding.slides.iter().map(reaching).collect(), ..self.sliding };
        format!("pad($0, {}, constant_values={fill})", padded.widths())
    }

    /// The language sums no dilated window, so each axis is a sum of slices. Gives the lines, and the name of the sum.
    fn dilated_sum(&self) -> (String, String) {
        let (mut sum, mut lines) = ("$padded".to_owned(), format!("$padded = {}\n", self.padded("0.0")));
        for (axis, &slide) in (2..).zip(&self.sliding.slides) {
            let span = (self.count(slide) - 1) * slide.stride + 1;
            let starts = (0..slide.size).map(|tap| tap * slide.dilation);
            let terms = text::join(
                starts.map(|start| part_of(&sum, axis, &format!("{start}:{}:{}", start + span, slide.stride))),
                " + ",
            );
            sum = format!("$along_{axis}");
            lines += &format!("{sum} = {terms}\n");
        }
        (lines, sum)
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
    let is_dilated = pool.sliding.slides.iter().any(|slide| slide.dilation > 1);
    if is_dilated && pool.sliding.slides.iter().any(|slide| slide.size > MAX_DILATED_SIZE) {
        return unsupported(format!("a dilated window is over {MAX_DILATED_SIZE} wide"));
    }
    let opening = pool.opening("avg_pool", "0.0");
    if pool.is_plain() && !is_dilated {
        return call.on_first(
            Kind::Window,
            format!("{opening}, count_include_pad={})", if counts_padding { "True" } else { "False" }),
        );
    }
    call.tensor(0, "x")?;
    let slides = &pool.sliding.slides;
    let shape = call.room_for(&Vec::from_iter(slides.iter().map(|&slide| pool.count(slide))), DType::Float32)?;
    if shape.elements() > MAX_COUNTS {
        return unsupported(format!("it is dilated or pads unevenly, and has over {MAX_COUNTS} windows"));
    }
    let covered = |&slide: &Slide| {
        let [before, after] = if counts_padding { slide.pads } else { [0; 2] };
        let taps_below =
            |start: i64, end: i64| (end - start + slide.dilation - 1).div_euclid(slide.dilation).clamp(0, slide.size);
        let starts = (0..pool.count(slide)).map(|place| place * slide.stride - slide.pads[0]);
        Vec::from_iter(
            starts.map(|start| (taps_below(start, slide.length + after) - taps_below(start, -before)) as f64),
        )
    };
    let by_axis = Vec::from_iter(slides.iter().map(covered));
    let count =
        |at: usize| by_axis.iter().zip(shape.coordinates(at as u64)).map(|(own, place)| own[place as usize]).product();
    let counts = call.table("counts", Tensor::from_fn(DType::Float32, shape.clone(), count).into());
    let (lines, sum) =
        if is_dilated { pool.dilated_sum() } else { (String::new(), format!("{opening}, divisor_override=1)")) };
    Meaning::of(Kind::Window, format!("{lines}{sum} / {counts}"), dtype)
}
