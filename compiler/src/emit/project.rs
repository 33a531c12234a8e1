//! The project around a kernel. It depends on the spec alone, whoever writes the kernel.

use cannbot_base::{Chip, DType, Result, Shape, Tensor, text};
use cannbot_spec::{Dim, Element, Pattern, Spec, TensorDecl};
use serde_json::{Value, json};

use super::names::Signature;
use super::{cpp_type, numpy, wrap_cpp};
use crate::{Files, Templates};

/// Each template with the file that it becomes; `*` stands for the operator's name.
pub(crate) const SCAFFOLD: [(&str, &str); 16] = [
    ("host/host.asc", "*_host.asc"),
    ("host/problem.h", "*_problem.h"),
    ("host/host_utils.h", "host_utils.h"),
    ("project/CMakeLists.txt", "CMakeLists.txt"),
    ("project/legacy/CMakeLists.txt", "legacy/CMakeLists.txt"),
    ("project/legacy/entry.cpp.in", "legacy/entry.cpp.in"),
    ("project/legacy/main.cpp.in", "legacy/main.cpp.in"),
    ("project/build.sh", "build.sh"),
    ("project/run.sh", "run.sh"),
    ("project/gitignore", ".gitignore"),
    ("project/scripts/device.sh", "scripts/device.sh"),
    ("project/scripts/golden.py", "scripts/golden.py"),
    ("project/scripts/numerics.py", "scripts/numerics.py"),
    ("project/scripts/precision.py", "scripts/precision.py"),
    ("project/scripts/run_cases.py", "scripts/run_cases.py"),
    ("project/tests/test.py", "tests/test_*.py"),
];

pub(crate) const SKELETON: [(&str, &str); 2] =
    [("skeleton/kernel.asc", "*_kernel.asc"), ("skeleton/tiling.h", "*_tiling.h")];

pub(crate) const ADOPTIVE: [(&str, &str); 3] = [
    ("adopted/tiling.h", "*_tiling.h"),
    ("adopted/call.h", "adopted_call.h"),
    ("adopted/legacy.txt", "legacy/CMakeLists.txt"),
];

/// `adopted` has the include folders of an adopted kernel.
pub(crate) fn render(
    files: &[(&str, &str)],
    spec: &Spec,
    chip: &Chip,
    templates: &Templates,
    adopted: Option<&[String]>,
) -> Result<Files> {
    let signature = Signature::of(spec);
    let is_formula = spec.reference().is_none();
    let is_flat = spec.is_flat();
    let has_second = !spec.second_dtypes.is_empty();
    let dtype = |dtype: DType| json!({"name": dtype, "cpp_type": cpp_type(Element::Fixed(dtype)), "tag": dtype.name().to_uppercase()});
    let dtypes = |dtypes: &[DType]| dtypes.iter().copied().map(dtype).collect::<Vec<_>>();
    let default = |(name, &value): (&String, &f64)| json!({"name": name, "value": numpy::python_float(value)});
    let fields = json!({
        "op": signature,
        "first": signature.inputs[0],
        "chip": chip,
        "dtypes": dtypes(&spec.dtypes),
        "second_dtypes": dtypes(&spec.second_dtypes),
        "variables": if has_second { "T, U" } else { "T" },
        "addresses": Vec::from_iter(signature.tensors.iter().map(|own| format!("{}Addr", own.stem)).chain((!is_flat).then(|| "workspace".to_owned()))),
        "entries": entry_fields(spec),
        "formula": spec.formula().collect::<Vec<_>>(),
        "usable_ub_kib": chip.usable_ub_bytes() / 1024,
        "reference": spec.reference(),
        "adopted": adopted.map(|includes| json!({"includes": includes})),
        "flat": is_flat,
        "staged": is_formula && !is_flat,
        "pattern": is_flat.then(|| pattern_fields(spec, &signature)),
        "buffers": buffer_fields(spec, &signature),
        "optional": spec.inputs.iter().filter_map(|input| Some(default((&input.name, input.default.as_ref()?)))).collect::<Vec<_>>(),
        "defaults": spec.attrs().iter().map(default).collect::<Vec<_>>(),
        "golden": numpy::program(spec),
    });
    let render = |(template, file): (&str, &str)| {
        let text = templates.render(template, &fields)?;
        Ok((
            file.replace('*', spec.name()),
            if [".h", ".asc", ".cpp.in"].iter().any(|ending| template.ends_with(ending)) {
                wrap_cpp(&text)
            } else {
                text
            },
        ))
    };
    files.iter().copied().map(render).collect()
}

/// A kernel entry for each choice of dtypes, for the build that takes no templates.
fn entry_fields(spec: &Spec) -> Vec<Value> {
    let entry = |dtypes: &[DType]| {
        let types = Vec::from_iter(dtypes.iter().map(|&dtype| cpp_type(Element::Fixed(dtype))));
        json!({"name": format!("{}_kernel_{}", spec.name(), text::join(dtypes, "_")), "types": types})
    };
    let with_first = |&t: &DType| match &spec.second_dtypes[..] {
        [] => vec![entry(&[t])],
        seconds => seconds.iter().map(|&u| entry(&[t, u])).collect(),
    };
    spec.dtypes.iter().flat_map(with_first).collect()
}

/// A dimension name's value in C++ that has the `problem`.
pub(crate) fn dim_expression(spec: &Spec, signature: &Signature, dim: usize) -> String {
    let axis = |pattern: &Pattern| {
        let index = pattern.0.iter().position(|own| matches!(own, Dim::Name(name) if *name == spec.dims[dim]));
        index.map(|index| pattern.axis(index))
    };
    let mut inputs = spec.inputs.iter().zip(&signature.inputs);
    let first = inputs.find_map(|(input, name)| Some((&name.stem, axis(input.pattern.as_ref()?)?)));
    let (stem, axis) = first.expect("an input binds every dimension name");
    format!("static_cast<double>(problem.{stem}Shape.Dim({axis}))")
}

/// The host checks ranks, since it indexes dimensions. Sizes do not matter to a flat kernel.
fn pattern_fields(spec: &Spec, signature: &Signature) -> Option<Value> {
    let pattern = spec.pattern()?;
    let (rank, open) = pattern.rank();
    let test = format!("problem.{}Shape.rank {} {rank}", signature.inputs[0].stem, if open { "<" } else { "!=" });
    Some(json!({"text": pattern.to_string(), "misfit": test}))
}

/// How the host allocates and fills each tensor.
fn buffer_fields(spec: &Spec, signature: &Signature) -> Vec<Value> {
    let fields = |(index, tensor): (usize, &TensorDecl)| {
        let (bytes, dtypes, choice) = match tensor.element {
            Element::Generic => ("T_BYTES[t]".to_owned(), spec.dtypes.clone(), "t"),
            Element::Second => ("U_BYTES[u]".to_owned(), spec.second_dtypes.clone(), "u"),
            Element::Fixed(dtype) => (format!("sizeof({})", cpp_type(tensor.element)), vec![dtype], "0"),
        };
        let default = tensor.default.map(|value| {
            let bits = text::join(dtypes.iter().map(|&dtype| format!("{:#X}", bits(dtype, value))), ", ");
            json!({"value": value.to_string(), "bits": bits, "choice": choice})
        });
        json!({
            "name": tensor.name,
            "stem": signature.tensors[index].stem,
            "is_input": index < spec.inputs.len(),
            "element_bytes": bytes,
            "overwrites": tensor.overwrites.map(|input| &signature.inputs[input].stem),
            "default": default,
        })
    };
    spec.tensors().enumerate().map(fields).collect()
}

/// A value as the device stores it: a host has no 16-bit floats to convert to.
fn bits(dtype: DType, value: f64) -> u64 {
    let stored = Tensor::from_fn(dtype, Shape::default(), |_| value);
    stored.bytes().iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
