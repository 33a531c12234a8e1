//! `DumpTensor`, in the vendor's format.

use super::{Core, check_alignment};
use crate::abi::{Args, Kind};
use crate::element::Element;
use crate::memory::Access;
use crate::memory::space::Space;
use crate::trouble::{Outcome, unsupported};
use crate::vector::convert;

const MAX_RANK: usize = 8;
/// The vendor's buffer for a core's dumps holds 1 MiB.
const MAX_ELEMENTS: usize = 1 << 20;

impl Core {
    /// Shows whatever is there: looking at unwritten memory is what a dump is for.
    pub(super) fn dump(&mut self, args: &mut Args<'_>) -> Outcome {
        let (label, count) = (args.integer(), args.within("dumpSize", 0..=MAX_ELEMENTS)?);
        let (rank, sizes) = (args.within("the rank", 0..=MAX_RANK)?, args.pointee::<[u32; MAX_RANK]>());
        self.drain();
        let (element, position, address, bytes) = if args.peek() == Some(Kind::Local) {
            let tensor = args.local("the tensor");
            let start = check_alignment(self, &tensor, tensor.element.bytes())?;
            let span = start..start + tensor.element.span(count);
            self.check_bounds(&tensor, Access::Read, span.clone())?;
            if span.end > self.launch.layout.bytes(tensor.space()).end {
                return Err(unsupported("a dump past the end of its memory"));
            }
            let (space, offset) = self.launch.layout.place(start);
            let position = if space == Space::Ub { "UB".to_owned() } else { space.to_string() };
            (tensor.element, position, offset, self.local.bytes(span).to_vec())
        } else {
            let tensor = args.global();
            let length = tensor.element.span(count);
            let allocation = self.locate(&tensor, Access::Read, length)?;

            // SAFETY: the bytes lie in the allocation.
            let bytes = unsafe { std::slice::from_raw_parts(tensor.address as *const u8, length) };
            (tensor.element, "GM".to_owned(), tensor.address - allocation.start(), bytes.to_vec())
        };
        let values = format_values(element, &bytes, count)?;
        let shape: Vec<usize> =
            if rank == 0 { vec![count] } else { sizes[..rank].iter().map(|&size| size as usize).collect() };
        if shape
            .iter()
            .try_fold(1usize, |total, &size| total.checked_mul(size.max(1)))
            .is_none_or(|total| total > MAX_ELEMENTS)
        {
            return Err(unsupported("a dump whose shape has more than a million elements"));
        }
        let dtype = match element {
            Element::F16 => "float16".to_owned(),
            Element::F32 => "float32".to_owned(),
            other => other.to_string().replace("_t", ""),
        };
        let body = nest(&shape, &mut values.into_iter(), if rank == 0 { ", " } else { "," });
        let head = format!(
            "DumpTensor: desc={label}, addr={address:#x}, data_type={dtype}, position={position}, dump_size={count}"
        );
        self.print(format!("{head}\n{body}\n").into_bytes());
        Ok(())
    }
}

fn format_values(element: Element, bytes: &[u8], count: usize) -> Outcome<Vec<String>> {
    let mut words = vec![0u64; bytes.len().div_ceil(8)];
    let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
    aligned.copy_from_slice(bytes);
    if matches!(element, Element::F64 | Element::Other) {
        Err(unsupported(&format!("`DumpTensor` of {element}")))
    } else if element.is_float() {
        let mut values = vec![0.0; count];
        convert::load_floats(element, aligned, &mut values);
        Ok(values.iter().map(|value| format!("{value:.6}").to_lowercase()).collect())
    } else {
        let mut values = vec![0; count];
        convert::load_integers(element, aligned, &mut values);
        Ok(values
            .iter()
            .map(|&value| if element.is_signed() { value.to_string() } else { (value as u64).to_string() })
            .collect())
    }
}

/// Where the shape asks for more values than there are, it shows a dash.
fn nest(shape: &[usize], values: &mut impl Iterator<Item = String>, comma: &str) -> String {
    let Some((&size, inner)) = shape.split_first() else { return values.next().unwrap_or_else(|| "-".to_owned()) };
    let items: Vec<String> = (0..size).map(|_| nest(inner, values, comma)).collect();
    format!("[{}]", items.join(if inner.is_empty() { comma } else { ",\n" }))
}
