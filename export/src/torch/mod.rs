//! A PyTorch extension around the operator's own kernel and tiling.

mod autograd;
mod check;
mod cpp;
mod parameters;
mod python;
mod shapes;
mod sizes;

use cannbot_base::{DType, Result, text};
use cannbot_compiler::{Files, Signature, cpp_type, wrap_cpp};
use cannbot_spec::ir::{BinaryOp, Combine, Kind, Op};
use cannbot_spec::{Element, Spec};
use serde_json::{Value, json};

use self::autograd::Autograd;
pub(crate) use self::check::check;
use self::parameters::Parameters;
use crate::Subject;

/// Each template with the file that it becomes; `*` stands for the package's name.
const FILES: [(&str, &str); 16] = [
    ("README.md", "README.md"),
    ("gitignore", ".gitignore"),
    ("build.sh", "build.sh"),
    ("run.sh", "run.sh"),
    ("setup.py", "setup.py"),
    ("find_torch.py", "find_torch.py"),
    ("CMakeLists.txt", "CMakeLists.txt"),
    ("package/__init__.py", "*/__init__.py"),
    ("package/_library.py", "*/_library.py"),
    ("test.py", "tests/test_*.py"),
    ("csrc/launch.h", "csrc/launch.h"),
    ("csrc/shapes.h", "csrc/shapes.h"),
    ("csrc/signature.h", "csrc/signature.h"),
    ("csrc/ops.h", "csrc/ops.h"),
    ("csrc/ops.cpp", "csrc/ops.cpp"),
    ("csrc/npu.cpp", "csrc/npu.cpp"),
];

/// The Python package, and the namespace under `torch.ops`. Two extensions never share one.
fn package(spec: &Spec) -> String {
    format!("cannbot_{}", spec.name())
}

fn launch_file(spec: &Spec) -> String {
    format!("csrc/{}_launch.asc", spec.name())
}

pub(crate) fn has_gradient(subject: &Subject<'_>) -> bool {
    Autograd::of(subject).gradient().is_some()
}

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let (spec, autograd, package) = (subject.spec, Autograd::of(subject), package(subject.spec));
    let mut ops = vec![(spec, operator_fields(spec, "../../.."))];
    ops.extend(autograd.gradient().map(|own| (own, operator_fields(own, &format!("../../../../{}", own.name())))));
    let fields = json!({
        "name": spec.name(),
        "package": package,
        "namespace": package,
        "distribution": package.trim_end_matches('_'),
        "arch": subject.chip.arch,
        "ops": Vec::from_iter(ops.iter().map(|(_, fields)| fields)),
        "autograd": autograd.fields(),
        "has_status": ops.iter().any(|(own, _)| has_status(own)),
        "takes_lists": ops.iter().flat_map(|(own, _)| &own.inputs).any(|input| input.entry != input.name),
    });
    let render = |template: &str, fields: &Value| -> Result<String> {
        let text = subject.templates.render(&format!("export/torch/{template}"), fields)?;
        Ok(if template.starts_with("csrc/") { wrap_cpp(&text) } else { text })
    };
    let shared = FILES.iter().map(|(template, file)| Ok((file.replace('*', &package), render(template, &fields)?)));
    let launches = ops
        .iter()
        .map(|(own, op)| Ok((launch_file(own), render("csrc/launch.asc", &json!({"namespace": package, "op": op}))?)));
    shared.chain(launches).collect()
}

/// `folder` is the operator's, seen from `csrc`.
fn operator_fields(spec: &Spec, folder: &str) -> Value {
    let (signature, parameters) = (Signature::of(spec), Parameters::of(spec));
    let dtype =
        |&dtype: &DType| json!({"cpp_type": cpp_type(Element::Fixed(dtype)), "tag": dtype.name().to_uppercase()});
    json!({
        "name": spec.name(),
        "title": signature.title,
        "folder": folder,
        "inputs": signature.inputs,
        "tensors": signature.tensors,
        "attrs": signature.attrs,
        "dtypes": Vec::from_iter(spec.dtypes.iter().map(dtype)),
        "second_dtypes": Vec::from_iter(spec.second_dtypes.iter().map(dtype)),
        "dtypes_text": text::join(&spec.dtypes, ", "),
        "formula": Vec::from_iter(spec.formula()),
        "flat": spec.is_flat(),
        "staged": is_staged(spec),
        "has_status": has_status(spec),
        "schema": parameters.schema(),
        "inference": shapes::inference(spec, &signature),
        "cpp": cpp::fields(&parameters, &signature),
        "python": python::fields(&parameters),
    })
}

fn is_staged(spec: &Spec) -> bool {
    spec.reference().is_none() && !spec.is_flat()
}

/// Whether the kernel may meet an index outside its range or an integer beyond 32 bits. Asking it takes a wait.
fn has_status(spec: &Spec) -> bool {
    let for_types = |types| {
        let kinds = spec.kinds(types);
        let is_integer = |dtype: DType| !dtype.is_float() && dtype != DType::Bool;
        let takes_integers = spec.inputs.iter().any(|input| is_integer(input.element.resolve(types)));
        spec.graph.live_nodes().filter(|(_, node)| !node.uniform).any(|(id, node)| {
            // Places along an axis, and their sums and differences, are small.
            let grows = matches!(
                node.op,
                Op::Cast(..)
                    | Op::Binary(BinaryOp::Mul | BinaryOp::Pow, ..)
                    | Op::Reduce(Combine::Sum | Combine::Product, ..)
                    | Op::Scan(Combine::Sum | Combine::Product, ..)
            );
            matches!(node.op, Op::Gather { .. } | Op::Scatter { .. })
                || (kinds[id.index()] == Kind::Integer(DType::Int64) && (takes_integers || grows))
        })
    };
    is_staged(spec) && spec.types().into_iter().any(for_types)
}
