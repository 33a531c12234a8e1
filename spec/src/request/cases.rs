//! From the shapes and named dimensions that a request gives to whole cases, with a shape for every input.

use cannbot_base::{Error, Result, Shape, phrase, text};

use super::owner::{Owner, names_tensor};
use super::params::NamedSizes;
use super::reader::{Reader, Stated, disagreement, distinct};
use super::shapes::Mentions;
use super::vocabulary::Class;
use crate::{Pattern, Shapes, Spec};

/// What a request says of the tensors' shapes.
#[derive(Debug, Default)]
pub(super) struct Given {
    /// For each input, one shape for each case, or one for all, or none.
    inputs: Vec<Vec<Stated<Shape>>>,
    outputs: Vec<(usize, Stated<Shape>)>,
}

impl Given {
    /// For each case, the inputs' shapes as far as they are given.
    pub(super) fn cases(&self) -> impl Iterator<Item = Vec<Option<&Stated<Shape>>>> {
        let count = self.inputs.iter().map(Vec::len).max().unwrap_or(0);
        (0..count).map(|case| self.inputs.iter().map(|shapes| shapes.get(case).or(shapes.first())).collect())
    }

    pub(super) fn has_differing_shapes(&self) -> bool {
        self.cases().any(|case| !case.iter().flatten().is_sorted_by(|a, b| a.value == b.value))
    }

    pub(super) fn lacks(&self, input: usize) -> bool {
        self.inputs[input].is_empty()
    }

    pub(super) fn first_input(&self) -> &[Stated<Shape>] {
        &self.inputs[0]
    }
}

/// Whether it has several inputs, which all say `[...]`.
pub(super) fn shares_one_shape(spec: &Spec) -> bool {
    spec.inputs.len() > 1 && spec.inputs.iter().all(|input| input.pattern.as_ref().is_some_and(Pattern::is_open))
}

impl Reader<'_> {
    pub(super) fn given_shapes(&self, mentions: Mentions, spec: &Spec) -> Result<Given> {
        let mut given = Given { inputs: vec![Vec::new(); spec.inputs.len()], outputs: Vec::new() };
        let is_alike = spec.inputs.len() == 1 || shares_one_shape(spec);
        let mut unnamed = Vec::new();
        for (index, shape) in mentions {
            match self.owner(index, spec) {
                Owner::Inputs(inputs) => inputs.iter().for_each(|&input| given.inputs[input].push(shape.clone())),
                Owner::Output(output) => given.outputs.push((output, shape)),
                Owner::SomeInput(label) if !self.means_first_input(label, spec) => {
                    return Err(self.for_which_input(&shape, spec));
                }
                Owner::SomeInput(_) | Owner::Unnamed => unnamed.push((index, shape)),
            }
        }
        if let Some((_, other)) = disagreement(&unnamed, |from, to| self.items[from..to].iter().any(names_tensor)) {
            return Err(self.for_which_input(other, spec));
        }
        if given.inputs.iter().all(Vec::is_empty) && self.is_one_for_each_input(&unnamed, spec)? {
            given.inputs.iter_mut().zip(unnamed).for_each(|(own, (_, shape))| own.push(shape));
        } else if let (Some((_, shape)), false) = (unnamed.first(), given.lacks(0)) {
            return Err(self.for_which_input(shape, spec));
        } else if given.lacks(0) {
            given.inputs[0] = distinct(unnamed);
        }
        if given.inputs.iter().all(Vec::is_empty) && is_alike {
            given.inputs[0] = given.outputs.iter().map(|(_, shape)| shape.clone()).collect();
        }
        let count = given.cases().count();
        if let Some(short) = given.inputs.iter().find(|shapes| (2..count).contains(&shapes.len())) {
            let message = phrase!("the inputs have different numbers of shapes", "各输入的形状个数不一致");
            let help =
                phrase!("give each input one shape, or one for each case", "每个输入请给出一个形状，或每个用例各一个");
            return Err(self.refuse_with(&short[0].span, &message, &help));
        }
        Ok(given)
    }

    /// `input` does, unless that is a table; a letter that the spec lacks does only if all inputs have one shape.
    fn means_first_input(&self, label: usize, spec: &Spec) -> bool {
        let is_plain = spec.inputs.len() == 1 || spec.inputs[0].name == "x";
        shares_one_shape(spec) || (is_plain && !self.items[label].is(Class::Tensor))
    }

    /// `layer_norm [32, 4096], [4096]` is one case, and `add [1, 128] and [4, 2048]` two. What could be either is refused.
    fn is_one_for_each_input(&self, unnamed: &Mentions, spec: &Spec) -> Result<bool> {
        let shapes: Vec<Option<Shape>> =
            (0..spec.inputs.len()).map(|at| Some(unnamed.get(at)?.1.value.clone())).collect();
        let [(_, first), (_, second), ..] = &unnamed[..] else { return Ok(false) };
        if unnamed.len() > spec.inputs.len() {
            return Ok(false);
        }
        let fits = spec.complete(&shapes).and_then(|shapes| spec.bind(spec.types()[0], &shapes)).is_ok();
        let (a, b) = (first.value.dims(), second.value.dims());
        let is_said = self.items.iter().any(|item| item.is_any(&[Class::Respectively, Class::Broadcast]));
        let could_broadcast = shares_one_shape(spec) && a.ends_with(b);
        match () {
            () if is_said && unnamed.len() == spec.inputs.len() => Ok(true),
            () if fits && (a.len() != b.len() || a == b || spec.has_products()) => Ok(true),
            () if a != b && (fits || (could_broadcast && unnamed.len() == spec.inputs.len())) => {
                let (a, b, x, y) = (&first.value, &second.value, &spec.inputs[0].name, &spec.inputs[1].name);
                let message = phrase!(
                    "{a} and {b} could be two cases, or the shapes of two inputs",
                    "{a} 和 {b} 既可能是两个用例，也可能是两个输入的形状"
                );
                let help = phrase!(
                    "write `{x} {a}, {y} {b}` for one case, or `{x} {a} and {b}` for two",
                    "一个用例请写成 `{x} {a}，{y} {b}`，两个用例请写成 `{x} {a} 和 {b}`"
                );
                Err(self.refuse_with(&second.span, &message, &help))
            }
            () => Ok(false),
        }
    }

    fn for_which_input(&self, shape: &Stated<Shape>, spec: &Spec) -> Error {
        let value = &shape.value;
        let message = phrase!("it is not clear which input has the shape {value}", "不清楚 {value} 是哪个输入的形状");
        self.refuse_with(&shape.span, &message, &inputs_help(spec))
    }

    /// The cases, or none if the request says nothing of shapes.
    pub(super) fn cases(&self, given: &Given, sizes: &NamedSizes, spec: &Spec) -> Result<Vec<Shapes>> {
        let named: Vec<Option<u64>> = spec.dims.iter().map(|name| Some(sizes.get(name)?.value)).collect();
        let mut partial: Vec<_> = given.cases().collect();
        if partial.is_empty() && named.iter().any(Option::is_some) {
            partial.push(vec![None; spec.inputs.len()]);
        }
        let mut cases = Vec::new();
        for case in partial {
            let spans = case.iter().flatten().map(|shape| &shape.span).chain(sizes.values().map(|size| &size.span));
            let span = spans.min_by_key(|span| span.start).cloned().unwrap_or_default();
            let shapes: Vec<Option<Shape>> = case.iter().map(|shape| shape.map(|shape| shape.value.clone())).collect();
            let bound = spec.shapes_from(&shapes, &named).and_then(|shapes| {
                spec.types().into_iter().try_for_each(|types| spec.bind(types, &shapes).map(drop)).map(|()| shapes)
            });
            cases.push(bound.map_err(|error| {
                let help = error.help().map_or_else(|| inputs_help(spec).get(self.language).to_owned(), str::to_owned);
                Error::input(error.message()).with_help(help).at(&self.source, span)
            })?);
        }
        for (output, Stated { value, span }) in &given.outputs {
            let comes_out =
                |shapes: &Shapes| spec.bind(spec.types()[0], shapes).is_ok_and(|call| call.outputs[*output] == *value);
            if !cases.iter().any(comes_out) {
                let name = &spec.outputs[*output].name;
                let message = phrase!(
                    "no shape that is given for the inputs makes the output `{name}` {value}",
                    "所给的输入形状都不能使输出 `{name}` 的形状为 {value}"
                );
                return Err(self.refuse_with(span, &message, &inputs_help(spec)));
            }
        }
        Ok(cases)
    }
}

pub(super) fn inputs_help(spec: &Spec) -> cannbot_base::Phrase {
    let inputs = text::join(spec.inputs.iter().map(|input| format!("{}: {}", input.name, input.type_text())), ", ");
    let first = &spec.inputs[0].name;
    phrase!(
        "put an input's name before its shape, as in `{first} [4, 128]`; the inputs are {inputs}",
        "请把输入的名字写在形状前面，如 `{first} [4, 128]`；输入有 {inputs}"
    )
}
