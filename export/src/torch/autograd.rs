//! How the backward of an operator calls `<name>_grad`.

use cannbot_spec::{Element, Spec, TensorDecl};
use serde_json::{Value, json};

use super::parameters::Parameters;
use crate::Subject;

pub(super) struct Autograd<'a> {
    spec: &'a Spec,
    /// Or why there is none.
    wiring: Result<Wiring<'a>, String>,
}

pub(super) struct Wiring<'a> {
    pub(super) gradient: &'a Spec,
    /// For each of the gradient's inputs.
    pub(super) sources: Vec<Source>,
}

/// With its place among the forward's inputs or outputs.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Input(usize),
    Output(usize),
    GradientOf(usize),
}

fn is_in_place(spec: &Spec) -> bool {
    spec.outputs.iter().any(|output| output.overwrites.is_some())
}

fn place(tensors: &[TensorDecl], name: &str) -> Option<usize> {
    tensors.iter().position(|tensor| tensor.name == name)
}

fn differentiated(tensors: &[TensorDecl], name: &str) -> Option<usize> {
    place(tensors, name.strip_prefix("grad_")?)
}

impl<'a> Autograd<'a> {
    pub(super) fn of(subject: &Subject<'a>) -> Self {
        let (spec, name) = (subject.spec, subject.spec.name());
        let wiring = match subject.gradient {
            _ if is_in_place(spec) => Err("it writes in place".to_owned()),
            None => Err(format!("no {name}_grad lay beside its folder")),
            Some(gradient) => Wiring::of(spec, gradient).map_err(|misfit| format!("{name}_grad {misfit}")),
        };
        Self { spec, wiring }
    }

    pub(super) fn wiring(&self) -> Result<&Wiring<'a>, &str> {
        self.wiring.as_ref().map_err(String::as_str)
    }

    pub(super) fn gradient(&self) -> Option<&'a Spec> {
        self.wiring().ok().map(|wiring| wiring.gradient)
    }

    pub(super) fn fields(&self) -> Value {
        json!({
            "in_place": is_in_place(self.spec),
            "lack": self.wiring().err(),
            "wiring": self.wiring().ok().map(|wiring| wiring.fields(self.spec)),
        })
    }
}

impl<'a> Wiring<'a> {
    fn of(spec: &Spec, gradient: &'a Spec) -> Result<Self, String> {
        let source = |wanted: &TensorDecl| {
            let name = &wanted.name;
            match place(&spec.inputs, name) {
                Some(input) if spec.inputs[input].default.is_some_and(|own| wanted.default != Some(own)) => {
                    Err(format!("has not the same default for `{name}`"))
                }
                Some(input) => Ok(Source::Input(input)),
                None => (place(&spec.outputs, name).map(Source::Output))
                    .or(differentiated(&spec.outputs, name).map(Source::GradientOf))
                    .ok_or_else(|| format!("takes `{name}`, which is no input, output or `grad_<output>`")),
            }
        };
        let sources: Vec<Source> = gradient.inputs.iter().map(source).collect::<Result<_, _>>()?;
        let differs =
            |name: &&String| gradient.file.params.get(*name).is_some_and(|own| *own != spec.file.params[*name]);
        if gradient.name() != format!("{}_grad", spec.name()) {
            Err(format!("holds the operator {}", gradient.name()))
        } else if is_in_place(gradient) {
            Err("writes in place".to_owned())
        } else if !sources.iter().any(|source| matches!(source, Source::GradientOf(_))) {
            Err("takes no `grad_<output>`".to_owned())
        } else if let Some(odd) = gradient.outputs.iter().find(|own| differentiated(&spec.inputs, &own.name).is_none())
        {
            Err(format!("gives `{}`, which is no `grad_<input>`", odd.name))
        } else if let Some(odd) = gradient.attrs().keys().find(|name| !spec.attrs().contains_key(*name)) {
            Err(format!("has an attribute of its own, `{odd}`"))
        } else if let Some(odd) = spec.file.params.keys().find(differs) {
            Err(format!("was built with another `{odd}`"))
        } else {
            Ok(Self { gradient, sources })
        }
    }

    fn fields(&self, spec: &Spec) -> Value {
        let (forward, backward) = (Parameters::of(spec), Parameters::of(self.gradient));
        let (mut sources, mut saved, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
        for (input, &source) in self.gradient.inputs.iter().zip(&self.sources) {
            sources.push(match source {
                Source::GradientOf(output) => {
                    arguments.push(format!("_grads[{output}]"));
                    continue;
                }
                Source::Input(index) => format!("inputs[{index}]"),
                Source::Output(_) if spec.outputs.len() == 1 => "output".to_owned(),
                Source::Output(index) => format!("output[{index}]"),
            });
            saved.push(backward.name(&input.name));
            arguments.push(backward.name(&input.name).to_owned());
        }
        let dtype_place = |variable: Element| forward.dtypes.iter().position(|(own, _)| *own == variable);
        let attrs = self.gradient.attrs().keys().map(|name| spec.attrs().get_index_of(name));
        let dtypes = backward.dtypes.iter().map(|&(variable, _)| Some(spec.attrs().len() + dtype_place(variable)?));
        let scalars = Vec::from_iter(attrs.chain(dtypes));
        arguments.extend(scalars.iter().map(|at| at.map_or("None".to_owned(), |at| format!("ctx.scalars[{at}]"))));

        let of_input = |(index, input): (usize, &TensorDecl)| {
            let name = format!("grad_{}", input.name);
            let code = match (place(&self.gradient.outputs, &name), input.default) {
                (None, _) => "None".to_owned(),
                (Some(_), None) => name,
                (Some(_), Some(_)) => format!("None if ctx.omitted[{index}] else {name}"),
            };
            json!({"name": input.name, "code": code})
        };
        let others = spec.attrs().keys().chain(forward.dtypes.iter().map(|(_, name)| name));
        let others = others.map(|name| json!({"name": name, "code": "None"}));
        json!({
            "sources": sources,
            "saved": saved,
            "arguments": arguments,
            "has_scalars": !scalars.is_empty(),
            "has_optional": spec.inputs.iter().any(|input| input.default.is_some()),
            "results": Vec::from_iter(self.gradient.outputs.iter().map(|output| &output.name)),
            "gradients": Vec::from_iter(spec.inputs.iter().enumerate().map(of_input).chain(others)),
        })
    }
}
