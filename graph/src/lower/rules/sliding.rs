//! How a window or a kernel slides: the attributes that pooling and convolutions share.

use super::layout::widths;
use crate::formula::list;
use crate::lower::call::{Call, Ruled, invalid, unsupported};

const MAX_STEP: i64 = u16::MAX as i64;

/// Along one axis.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slide {
    pub(super) length: i64,
    pub(super) size: i64,
    pub(super) stride: i64,
    pub(super) dilation: i64,
    pub(super) pads: [i64; 2],
}

pub(super) struct Sliding {
    pub(super) slides: Vec<Slide>,
    pub(super) auto_pad: &'static str,
}

impl Slide {
    pub(super) fn reach(self) -> i64 {
        (self.size - 1) * self.dilation + 1
    }
}

/// A list with so many numbers for each axis, within bounds.
pub(super) fn per_axis(call: &mut Call<'_, '_>, name: &str, count: usize, least: i64) -> Ruled<Option<Vec<i64>>> {
    match call.integers(name)?.filter(|given| !given.is_empty()) {
        Some(given) if given.len() != count || given.iter().any(|&own| own < least) => {
            invalid(format!("its `{name}` cannot be {given:?}"))
        }
        Some(given) if given.iter().any(|&own| own > MAX_STEP) => {
            unsupported(format!("its `{name}` is over {MAX_STEP}"))
        }
        given => Ok(given),
    }
}

impl Sliding {
    /// The pads are as stated. `kernel` stands in for the attribute `kernel_shape`.
    pub(super) fn read(call: &mut Call<'_, '_>, kernel: Option<&[u64]>) -> Ruled<Self> {
        let dims = call.dims(0)?;
        let axes @ 1..=3 = dims.len().saturating_sub(2) else { return unsupported("it must slide along 1 to 3 axes") };
        let stated = per_axis(call, "kernel_shape", axes, 1)?;
        let sizes = kernel.map(|kernel| kernel.iter().map(|size| size.cast_signed()).collect()).or(stated);
        let Some(sizes): Option<Vec<i64>> = sizes.filter(|sizes: &Vec<i64>| sizes.len() == axes && !sizes.contains(&0))
        else {
            return invalid(format!("its kernel does not fit an input of {dims:?}"));
        };
        let strides = per_axis(call, "strides", axes, 1)?.unwrap_or_else(|| vec![1; axes]);
        let dilations = per_axis(call, "dilations", axes, 1)?.unwrap_or_else(|| vec![1; axes]);
        let auto_pad = call.word("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?;
        let pads =
            per_axis(call, "pads", 2 * axes, 0)?.filter(|_| auto_pad == "NOTSET").unwrap_or_else(|| vec![0; 2 * axes]);
        if auto_pad.starts_with("SAME") && strides.iter().any(|&stride| stride > 1) {
            call.depend_on_sizes();
        }
        let slide = |at: usize| Slide {
            length: dims[at + 2].cast_signed(),
            size: sizes[at],
            stride: strides[at],
            dilation: dilations[at],
            pads: [pads[at], pads[axes + at]],
        };
        Ok(Self { slides: (0..axes).map(slide).collect(), auto_pad })
    }

    /// With the pads that `auto_pad` asks of a pooling or a plain convolution.
    pub(super) fn padded(mut self) -> Self {
        for slide in self.slides.iter_mut().filter(|_| self.auto_pad.starts_with("SAME")) {
            let count = (slide.length + slide.stride - 1) / slide.stride;
            slide.pads = shared(((count - 1) * slide.stride + slide.reach() - slide.length).max(0), self.auto_pad);
        }
        self
    }

    pub(super) fn is_symmetric(&self) -> bool {
        self.slides.iter().all(|slide| slide.pads[0] == slide.pads[1])
    }

    /// The pads of every axis, as `pad` takes them.
    pub(super) fn widths(&self) -> String {
        widths([[0; 2]; 2].into_iter().chain(self.slides.iter().map(|slide| slide.pads)))
    }

    /// One number if all the axes have it, and else a list.
    pub(super) fn spelled(&self, of: impl Fn(&Slide) -> i64) -> String {
        let values = Vec::from_iter(self.slides.iter().map(of));
        if values.iter().all(|&value| value == values[0]) { values[0].to_string() } else { list(values) }
    }

    /// `, name=value`, unless that is the default.
    pub(super) fn argument(&self, name: &str, default: i64, of: impl Fn(&Slide) -> i64) -> String {
        let value = self.spelled(of);
        if value == default.to_string() { String::new() } else { format!(", {name}={value}") }
    }
}

/// Padding for both ends. An odd one goes to the end for `SAME_UPPER`, and otherwise to the start.
pub(super) fn shared(total: i64, auto_pad: &str) -> [i64; 2] {
    let half = total.div_euclid(2);
    if auto_pad == "SAME_UPPER" { [half, total - half] } else { [total - half, half] }
}
