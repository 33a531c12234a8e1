//! A stage's kernels: one text for as many dtypes as it serves.

use cannbot_spec::Types;
use serde::Serialize;

use super::Program;
use super::body::Body;
use super::names::listed;
use super::parameters::{Parameters, Scalar};

/// CANN cuts a kernel's name at 49 bytes, and this leaves room for a stage's number and two dtypes.
const MAX_STEM_LENGTH: usize = 20;

#[derive(Debug, Serialize)]
pub(super) struct Kernel {
    pub(super) name: String,
    /// `T` and `U` of the calls that it serves.
    #[serde(skip)]
    pub(super) types: Vec<Types>,
    decorator: String,
    head: String,
    pub(super) body: String,
}

pub(super) fn of(program: &Program, at: usize) -> (Vec<Kernel>, Parameters) {
    let mut parameters = Parameters::of(program, &program.stages[at]);
    let mut bodies: Vec<(String, Vec<Types>)> = Vec::new();
    for types in program.spec.types() {
        let mut lines = Body::new(program, at, types, &mut parameters).write();
        lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
        let body = lines.join("\n");
        match bodies.iter_mut().find(|(own, _)| *own == body) {
            Some((_, served)) => served.push(types),
            None => bodies.push((body, vec![types])),
        }
    }
    let number = if program.stages.len() > 1 { format!("_{}", at + 1) } else { String::new() };
    let stem = &program.spec.name()[..program.spec.name().len().min(MAX_STEM_LENGTH)];
    let kernel = |(index, (body, types)): (usize, (String, Vec<Types>))| {
        let dtypes = match (index, types[0]) {
            (0, _) => String::new(),
            (_, Types { t, .. }) if program.spec.second_dtypes.is_empty() => format!("_{t}"),
            (_, Types { t, u }) => format!("_{t}_{u}"),
        };
        let name = format!("{stem}_kernel{number}{dtypes}");
        Kernel { head: head(program, at, &name, &parameters), decorator: decorator(&parameters), name, types, body }
    };
    (bodies.into_iter().enumerate().map(kernel).collect(), parameters)
}

/// A size of 1 would become a constant, and so a kernel that nobody has checked.
fn decorator(parameters: &Parameters) -> String {
    let wholes = parameters.scalars.iter().filter(|(scalar, _)| !matches!(scalar, Scalar::Real(_)));
    match Vec::from_iter(wholes.map(|(_, name)| format!("\"{name}\""))) {
        names if names.is_empty() => "@triton.jit".to_owned(),
        names => listed("", "@triton.jit(do_not_specialize=[", &names, "])"),
    }
}

fn head(program: &Program, at: usize, name: &str, parameters: &Parameters) -> String {
    let pointers = parameters.pointers.iter().map(|(_, name)| format!("{name}: tl.tensor"));
    let scalars = parameters.scalars.iter().map(|(scalar, name)| match scalar {
        Scalar::Real(_) => format!("{name}: tl.float32"),
        _ => format!("{name}: tl.int32"),
    });
    let blocks = program.tilings[at].constants([0, 0]).into_iter().map(|(name, _)| format!("{name}: tl.constexpr"));
    listed("", &format!("def {name}("), &Vec::from_iter(pointers.chain(scalars).chain(blocks)), ") -> None:")
}
