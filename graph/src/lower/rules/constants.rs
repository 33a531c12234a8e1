//! Operators whose results are known before the model runs.

use cannbot_base::{DType, Shape, Tensor};
use cannbot_onnx::{Constant, proto};
use cannbot_spec::ir::resolve::Sliced;

use super::Table;
use crate::lower::call::{Call, Meaning, Ruled, invalid, required, unsupported};

pub(super) const RULES: Table = &[
    ("Constant", constant),
    ("ConstantOfShape", filled),
    ("EyeLike", eye),
    ("Range", range),
    ("Shape", shape),
    ("Size", size),
];

fn tensor_attribute(call: &mut Call<'_, '_>) -> Ruled<Option<Constant>> {
    let tensor = call.attribute("value", proto::ATTRIBUTE_TENSOR)?.and_then(|attribute| attribute.t.as_deref());
    tensor.map(|tensor| Constant::of(tensor).or_else(|lacked| unsupported(format!("it gives {lacked}")))).transpose()
}

fn constant(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let vector = |length: usize| Shape::flat(length as u64);
    let forms = [
        tensor_attribute(call)?,
        call.optional_number("value_float")?.map(|value| Constant::from_floats(Shape::default(), &[value as f32])),
        call.optional_integer("value_int")?.map(|value| Constant::from_integers(Shape::default(), &[value])),
        (call.attribute("value_floats", proto::ATTRIBUTE_FLOATS)?)
            .map(|own| Constant::from_floats(vector(own.floats.len()), &own.floats)),
        (call.attribute("value_ints", proto::ATTRIBUTE_INTS)?)
            .map(|own| Constant::from_integers(vector(own.ints.len()), &own.ints)),
    ];
    let found = forms.into_iter().flatten().next();
    found.map_or_else(|| unsupported("it gives a string or a sparse tensor"), |own| Ok(Meaning::Constant(own)))
}

fn filled(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let element = tensor_attribute(call)?.unwrap_or_else(|| Constant::from_floats(Shape::default(), &[0.0]));
    required(element.only(), "value of one element")?;
    let dims = call.known(0)?.integers();
    let shape = call.room_for(&dims, element.dtype())?;
    let bytes = element.bytes().repeat(shape.elements() as usize);
    Ok(Meaning::Constant(Constant::from_bytes(element.dtype(), shape, bytes)))
}

fn eye(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let [rows, columns] = call.dims(0)?[..] else { return invalid("its input is no matrix") };
    let (dtype, diagonal) = (call.named_dtype("dtype")?.unwrap_or(call.dtype(0)?), call.integer("k", 0)?);
    call.ignore(0);
    let (shape, columns) = (call.room_for(&[rows as i64, columns as i64], dtype)?, columns as i64);
    let element = |at: usize| f64::from(u8::from(at as i64 % columns - at as i64 / columns == diagonal));
    Ok(Meaning::Constant(Tensor::from_fn(dtype, shape, element).into()))
}

fn range(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let (dtype, start, limit, step) =
        (call.dtype(0)?, call.known_number(0)?, call.known_number(1)?, call.known_number(2)?);
    call.only("stash_type", 1)?;
    if step == 0.0 {
        return invalid("its step is 0");
    } else if start.abs().max(limit.abs()) > 2f64.powi(f64::MANTISSA_DIGITS as i32) && dtype == DType::Int64 {
        return unsupported("it counts beyond 2^53");
    }
    let shape = call.room_for(&[((limit - start) / step).ceil().max(0.0) as i64], dtype)?;
    Ok(Meaning::Constant(Tensor::from_fn(dtype, shape, |at| start + at as f64 * step).into()))
}

fn shape(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let dims = Vec::from_iter(call.dims(0)?.into_iter().map(u64::cast_signed));
    call.ignore(0);
    let Sliced { first, count } =
        Sliced::new(dims.len() as u64, call.optional_integer("start")?, call.optional_integer("end")?, 1);
    Ok(Meaning::Constant(Constant::from_integers(Shape::flat(count), &dims[first as usize..][..count as usize])))
}

fn size(call: &mut Call<'_, '_>) -> Ruled<Meaning> {
    let elements: u64 = call.dims(0)?.iter().product();
    call.ignore(0);
    Ok(Meaning::Constant(Constant::from_integers(Shape::default(), &[elements.cast_signed()])))
}
