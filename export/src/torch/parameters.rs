//! An operator's arguments as PyTorch has them, under names that its schemas and Python both take.

use std::collections::{BTreeMap, BTreeSet};

use cannbot_base::text::join;
use cannbot_spec::{Element, Spec, TensorDecl};

/// The keywords of Python and of schemas, and the names that the generated functions use themselves.
const RESERVED: &str = "as assert async await break class continue del elif except finally for from global import in is \
    lambda nonlocal pass raise try while with yield __debug__ Ellipsis NoneType self torch Sequence ctx _grads _library _ops";

pub(super) struct Parameters<'a> {
    pub(super) spec: &'a Spec,
    /// The operator's own name.
    pub(super) function: String,
    /// The dtype variables that no required input gives, each with its argument.
    pub(super) dtypes: Vec<(Element, String)>,
    /// By the spec's name of a tensor, a list or an attribute.
    names: BTreeMap<&'a str, String>,
}

impl<'a> Parameters<'a> {
    pub(super) fn of(spec: &'a Spec) -> Self {
        let is_reserved = |name: &str| RESERVED.split_whitespace().any(|word| word == name);
        let own = spec.tensors().flat_map(|tensor| [&tensor.entry, &tensor.name]).chain(spec.attrs().keys());
        let own: BTreeSet<&str> = own.map(String::as_str).collect();
        let is_free = |name: &String| !own.contains(name.as_str());
        let free = |name: &str| {
            std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")))
                .find(is_free)
                .unwrap_or_default()
        };
        let names = own.iter().map(|&name| (name, if is_reserved(name) { free(name) } else { name.to_owned() }));

        let is_open = |variable| !spec.inputs.iter().any(|input| input.element == variable && input.default.is_none());
        let variables = [(Element::Generic, &spec.dtypes), (Element::Second, &spec.second_dtypes)];
        let open = variables.into_iter().filter(|&(variable, choices)| choices.len() > 1 && is_open(variable));
        let dtypes = open.zip(["dtype", "second_dtype"]).map(|((variable, _), name)| (variable, free(name))).collect();

        // `torch.ops.<namespace>.name` is the namespace's own name, and a `_` at the end would mean "in place".
        let is_taken = is_reserved(spec.name()) || spec.name() == "name";
        let function = format!("{}{}", spec.name(), if is_taken { "_op" } else { "" });
        Self { spec, function, dtypes, names: names.collect() }
    }

    pub(super) fn name(&self, in_spec: &str) -> &str {
        &self.names[in_spec]
    }

    /// The outputs that the operator returns. An alias among them would keep torch.compile from tracing it.
    pub(super) fn returned(&self) -> impl Iterator<Item = &'a TensorDecl> {
        self.spec.outputs.iter().filter(|output| output.overwrites.is_none())
    }

    pub(super) fn is_written(&self, input: usize) -> bool {
        self.spec.outputs.iter().any(|output| output.overwrites == Some(input))
    }

    /// The members of a list are arguments of their own.
    pub(super) fn schema(&self) -> String {
        let mut arguments = Vec::new();
        for ((index, input), set) in self.spec.inputs.iter().enumerate().zip('a'..) {
            let mark = match input.default {
                Some(_) => "?".to_owned(),
                None if self.is_written(index) => format!("({set}!)"),
                None => String::new(),
            };
            arguments.push((format!("Tensor{mark} {}", self.name(&input.name)), input.default.map(|_| "None".into())));
        }
        for (name, &value) in self.spec.attrs() {
            // A schema has no word for infinity.
            let default = (value.is_normal() || value == 0.0).then(|| format!("{value:?}"));
            arguments.push((format!("float {}", self.name(name)), default));
        }
        arguments.extend(self.dtypes.iter().map(|(_, name)| (format!("ScalarType? {name}"), Some("None".into()))));
        let returns = match self.returned().count() {
            1 => "Tensor".to_owned(),
            count => format!("({})", vec!["Tensor"; count].join(", ")),
        };
        format!("{}({}) -> {returns}", self.function, join(with_last_defaults(arguments, "="), ", "))
    }
}

/// An argument keeps its default only if all after it have one.
pub(super) fn with_last_defaults(arguments: Vec<(String, Option<String>)>, sign: &str) -> Vec<String> {
    let last_required = arguments.iter().rposition(|(_, default)| default.is_none());
    let spelled = arguments.into_iter().enumerate().map(|(index, (argument, default))| match default {
        Some(default) if Some(index) > last_required => format!("{argument}{sign}{default}"),
        _ => argument,
    });
    spelled.collect()
}
