//! Which kernel is meant, and how it is named for each dtype.

use cannbot_base::{DType, Error, Result, text};
use cannbot_compiler::cpp_type;
use cannbot_spec::{Element, Spec};
use cannbot_verify::review::parse::{Function, Global, Node, alias};

use super::code::{Code, Slot, plain};
use super::host::{Host, Name, Origin, Piece, type_parameter};
use super::slice::Slice;
use crate::words;

pub(super) fn choose<'a>(code: &Code<'a>, spec: &Spec, wanted: Option<&str>) -> Result<&'a Function<'a>> {
    let kernels = code.kernels();
    let names = || kernels.iter().map(|kernel| kernel.name);
    if kernels.is_empty() {
        return Err(
            Error::input("the sources define no kernel").with_help("a kernel is a function marked `__global__`")
        );
    } else if let Some(wanted) = wanted {
        let error = Error::input(format!("there is no kernel `{wanted}`; there are {}", text::join(names(), ", ")));
        return kernels.iter().copied().find(|kernel| kernel.name == wanted).ok_or(error);
    }
    let tests: [&dyn Fn(&Function<'_>) -> bool; 3] = [
        &|kernel| plain(kernel.name).contains(&plain(spec.name())),
        &|kernel| dtype_in_name(kernel.name) == Some(spec.dtypes[0]),
        &|kernel| code.launch_of(kernel.name).is_some(),
    ];
    let mut left = kernels.clone();
    for test in tests {
        if left.iter().any(|kernel| test(kernel)) {
            left.retain(|kernel| test(kernel));
        }
    }
    match left[..] {
        [kernel] => Ok(kernel),
        _ => Err(Error::input(format!("the sources define several kernels: {}", text::join(names(), ", ")))
            .with_help("name one with --kernel; an operator that takes several launches cannot be adopted")),
    }
}

fn dtype_in_name(name: &str) -> Option<DType> {
    name.rsplit('_').find_map(|word| word.parse().ok())
}

pub(super) fn type_of(dtype: DType) -> &'static str {
    cpp_type(Element::Fixed(dtype))
}

/// Each of its template parameters with what it is given, if that can be told. The spec's own type becomes `T`.
pub(super) fn template_arguments<'a>(
    kernel: &Function<'a>,
    mut slice: Option<&mut Slice<'_, 'a>>,
    spec: &Spec,
) -> Vec<(&'a str, Option<String>)> {
    let host = slice.as_ref().map(|slice| slice.host);
    let given = |index: usize| {
        let host = host?;
        Some((host, Piece { node: *host.sites[0].template_arguments.get(index)?, frame: Some(0) }))
    };
    let (mut arguments, mut generic) = (Vec::new(), None);
    for (index, &parameter) in kernel.template_parameters.iter().enumerate() {
        let is_type = type_parameter(parameter).is_some();
        let name = type_parameter(parameter).unwrap_or(Slot::of_parameter(parameter).name);
        let has_default = ["default_type", "default_value"].iter().any(|field| parameter.field(field).is_some());
        let value = match given(index) {
            None if has_default && (index > 0 || !is_type) => break,
            None => (is_type && generic.replace(name.to_owned()).is_none()).then(|| "T".to_owned()),
            Some((host, piece)) if is_type => {
                let written = type_given(host, piece);
                let is_specs = written == "T" || spec.dtypes.iter().any(|&dtype| type_of(dtype) == written);
                let is_t = is_specs && *generic.get_or_insert(written.clone()) == written;
                Some(if is_t { "T".to_owned() } else { written })
            }
            Some((host, piece)) => {
                host.constant(piece).map(|value| value.to_string()).or_else(|| slice.as_mut()?.take_constant(piece))
            }
        };
        arguments.push((name, value));
    }
    arguments
}

fn type_given<'a>(host: &Host<'a>, piece: Piece<'a>) -> String {
    let written = piece.node.text();
    let is_open = matches!(host.name(piece), Some(Name::Local(at)) if matches!(host.locals[at].origin, Origin::Type));
    let local = host.statements.iter().rev().filter_map(|own| alias(own.node));
    let local = local.filter(|(name, _)| *name == written).map(|(_, aliased)| aliased).next();
    match (local, host.code.index.global(written)) {
        _ if is_open => "T",
        (Some(aliased), _) | (_, Some(Global::Alias(aliased))) => aliased.text(),
        _ => written,
    }
    .to_owned()
}

pub(super) fn full_name(kernel: &Function<'_>, arguments: &[(&str, Option<String>)]) -> Option<String> {
    let space = if kernel.namespace.is_empty() { String::new() } else { format!("{}::", kernel.namespace) };
    let values = arguments.iter().map(|(_, value)| value.as_deref()).collect::<Option<Vec<_>>>()?;
    let list = if values.is_empty() { String::new() } else { format!("<{}>", values.join(", ")) };
    Some(format!("{space}{}{list}", kernel.name))
}

/// For a kernel that is no template: each dtype of the spec with the kernel that is evidently written for it.
pub(super) fn by_dtype<'a>(
    code: &Code<'a>,
    kernel: &'a Function<'a>,
    spec: &Spec,
) -> Vec<(DType, Option<&'a Function<'a>>)> {
    let own = dtype_in_name(kernel.name).or_else(|| commonest_dtype(code, kernel, spec));
    let sibling = |dtype| {
        let is_alike = |other: &&Function<'_>| other.parameters.len() == kernel.parameters.len();
        code.kernels().into_iter().filter(is_alike).find(|other| dtype_in_name(other.name) == Some(dtype))
    };
    spec.dtypes.iter().map(|&dtype| (dtype, if own == Some(dtype) { Some(kernel) } else { sibling(dtype) })).collect()
}

/// Of its entry, or else of the sources' global tensors.
fn commonest_dtype(code: &Code<'_>, kernel: &Function<'_>, spec: &Spec) -> Option<DType> {
    let members = code.index.classes.iter().flat_map(|class| &class.members);
    let tensors =
        members.filter_map(|member| member.declaration.field("type")).filter(|own| own.name() == "GlobalTensor");
    let commonest = |texts: Vec<&str>| {
        let count =
            |dtype: DType| texts.iter().flat_map(|text| words(text)).filter(|word| *word == type_of(dtype)).count();
        spec.dtypes.iter().copied().filter(|&dtype| count(dtype) > 0).max_by_key(|&dtype| count(dtype))
    };
    let in_entry =
        kernel.node.descendants().filter(|node| node.kind() == "template_type" && node.name() == "GlobalTensor");
    commonest(in_entry.chain(tensors).map(Node::text).collect()).or_else(|| commonest(vec![kernel.node.text()]))
}
