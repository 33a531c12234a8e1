//! The gradient's file: its tensors, their types and its cases.

use std::collections::{BTreeMap, HashSet};

use cannbot_base::yaml::Step;
use cannbot_base::{Error, Phrase, Result, Shape, text};

use super::statements::{self, Wanted};
use super::tape::Tape;
use super::text::Text;
use super::{LeftOut, SUFFIX, name_of};
use crate::file::{CaseEntry, Description, TensorEntry};
use crate::ir::{Extent, Graph, NodeId, Op, View};
use crate::lower::Claim;
use crate::{Requested, Spec, SpecFile};

const LONGEST_DIMENSION: usize = 32;

/// The gradient of a float output, which comes in.
pub(super) struct Seed {
    /// Among the operator's outputs.
    index: usize,
    pub(super) output: NodeId,
    pub(super) node: NodeId,
}

/// How a type says that a tensor has an output's shape.
enum Shaped {
    Brackets(String),
    Like(NodeId),
}

pub(super) fn seeds(tape: &mut Tape<'_>) -> Result<Vec<Seed>> {
    let spec = tape.spec;
    let mut seeds = Vec::new();
    for (index, tensor) in spec.outputs.iter().enumerate() {
        if !tensor.element.resolve(spec.types()[0]).is_float() {
            continue;
        }
        check_free(spec, &tensor.name)?;
        // All that the rules need to know of it is that it is real, and its shape.
        let (output, unknown) = (tape.graph().outputs[index], tape.push(Op::Attr(spec.attrs().len() + index)));
        let shape = [Extent::Span { of: output, from: 0, to: None }].into_iter().collect();
        let node = tape.push(Op::View(View::Broadcast(shape), unknown));
        tape.tracer.claim(node, Claim::Given, name_of(&tensor.name));
        seeds.push(Seed { index, output, node });
    }
    Ok(seeds)
}

/// The names that carry over from the operator.
fn given_names(spec: &Spec) -> impl Iterator<Item = &String> {
    let inputs = spec.inputs.iter().flat_map(|input| [&input.name, &input.entry]);
    inputs.chain(spec.attrs().keys()).chain(spec.file.params.keys()).chain(&spec.dims)
}

fn check_free(spec: &Spec, tensor: &str) -> Result<()> {
    let name = name_of(tensor);
    if given_names(spec).all(|own| *own != name) {
        return Ok(());
    }
    let error = Error::input(format!("the gradient of `{tensor}` needs the name `{name}`, which is taken"));
    let section = if spec.attrs().contains_key(&name) { "attrs" } else { "inputs" };
    Err(spec.at(&[Step::Value(section), Step::Key(&name)], error.with_help(format!("give `{name}` another name"))))
}

pub(super) fn file(
    tape: &mut Tape<'_>,
    seeds: &[Seed],
    gradients: &BTreeMap<usize, NodeId>,
    left_out: &[LeftOut],
) -> Result<SpecFile> {
    let spec = tape.spec;
    gradients.keys().try_for_each(|&input| check_free(spec, &spec.inputs[input].name))?;
    let mut file = SpecFile {
        name: format!("{}{SUFFIX}", spec.name()),
        description: Some(description(spec, left_out)),
        dtypes: spec.file.dtypes.clone(),
        inputs: spec.file.inputs.clone(),
        attrs: spec.attrs().clone(),
        cases: cases(spec, seeds)?,
        ..SpecFile::default()
    };
    spec.inputs.iter().for_each(|input| file.inputs[&input.entry].type_text = input.type_text());
    let mut shapes = Vec::from_iter(seeds.iter().map(|seed| shaped(tape, seed)));
    bracket_first_model(tape, &mut file, &mut shapes);

    // The forward formula's own inputs with `like` keep theirs, in the new names.
    let modelled = spec.inputs.iter().filter(|input| input.like.is_some());
    let mut models = Vec::from_iter(modelled.map(|input| input.name.clone()).zip(tape.tracer.models.clone()));
    for (seed, shaped) in seeds.iter().zip(shapes) {
        let (name, mut type_text) =
            (name_of(&spec.outputs[seed.index].name), spec.outputs[seed.index].element.to_string());
        match shaped {
            Shaped::Brackets(brackets) => type_text += &brackets,
            Shaped::Like(model) => models.push((name.clone(), model)),
        }
        file.inputs.insert(name, type_text.as_str().into());
    }
    for input in gradients.keys().map(|&input| &spec.inputs[input]) {
        let entry = TensorEntry::from(file.inputs[&input.entry].type_text.as_str());
        file.outputs.insert(name_of(&input.name), entry);
    }

    let alias = |seed: &Seed| {
        let output = &spec.outputs[seed.index].name;
        file.outputs.contains_key(&name_of(output)).then(|| name_of(&format!("new_{output}")))
    };
    let taken = given_names(spec).chain(file.inputs.keys()).chain(file.outputs.keys());
    let wanted = Wanted {
        outputs: file.outputs.keys().cloned().zip(gradients.values().copied()).collect(),
        models: models.iter().map(|&(_, model)| model).collect(),
        seeds: seeds.iter().map(|seed| (seed.node, alias(seed))).collect(),
        taken: taken.cloned().collect(),
    };
    let written = statements::write(tape, wanted);
    file.compute = written.compute;
    models.iter().zip(written.models).for_each(|((name, _), like)| file.inputs[name].like = Some(like));
    keep_params(spec, &mut file);
    Ok(file)
}

fn shaped(tape: &mut Tape<'_>, seed: &Seed) -> Shaped {
    let (spec, class) = (tape.spec, tape.class(seed.output));
    let declared = spec.outputs[seed.index].pattern.as_ref().filter(|own| !own.is_open());
    let found = || class.brackets(|size| Some(dimension(spec, tape.graph(), size)?.code));
    if let Some(brackets) = declared.map(ToString::to_string).or_else(|| Some(format!("[{}]", found()?.join(", ")))) {
        return Shaped::Brackets(brackets);
    }
    Shaped::Like(tape.plainest_of_shape(seed.output, seed.output))
}

fn dimension(spec: &Spec, graph: &Graph, size: NodeId) -> Option<Text> {
    match graph[size].op {
        Op::Dim(index) => Some(Text::atom(&spec.dims[index])),
        Op::Integer(value @ 0..) => Some(Text::atom(value.to_string())),
        Op::Binary(op, a, b) => Some(dimension(spec, graph, a)?.infix(op, &dimension(spec, graph, b)?)),
        _ => None,
    }
    .filter(|text| !text.code.contains(',') && text.code.len() <= LONGEST_DIMENSION)
}

/// Where no type has `...` yet, that is the plainest way to give a gradient the shape of an input without brackets.
fn bracket_first_model(tape: &Tape<'_>, file: &mut SpecFile, shapes: &mut [Shaped]) {
    let free_input = |shaped: &Shaped| {
        let Shaped::Like(model) = *shaped else { return None };
        let Op::Input(index) = tape.op(model) else { return None };
        let input = &tape.spec.inputs[index];
        (input.is_free() && input.default.is_none() && input.name == input.entry).then_some((model, &input.name))
    };
    let Some((model, name)) = shapes.iter().find_map(free_input).filter(|_| tape.spec.rest_input().is_none()) else {
        return;
    };
    file.inputs[name].type_text += "[...]";
    for shaped in shapes.iter_mut().filter(|shaped| matches!(shaped, Shaped::Like(own) if *own == model)) {
        *shaped = Shaped::Brackets("[...]".to_owned());
    }
}

/// The formula is written for the params' values, so only those stay that a type, a range or a count reads.
fn keep_params(spec: &Spec, file: &mut SpecFile) {
    let texts =
        file.inputs.values().flat_map(|own| own.range.iter().flatten().chain([&own.type_text]).chain(&own.count));
    let words: HashSet<&str> = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    file.params = spec.file.params.clone().into_iter().filter(|(name, _)| words.contains(name.as_str())).collect();
}

fn cases(spec: &Spec, seeds: &[Seed]) -> Result<Vec<CaseEntry>> {
    let names = Vec::from_iter(seeds.iter().map(|seed| name_of(&spec.outputs[seed.index].name)));
    let case = |requested: &Requested| {
        let outputs = spec.bind(spec.types()[0], &requested.shapes)?.outputs;
        let given = spec.inputs.iter().map(|input| input.name.as_str()).zip(&requested.shapes);
        let seeded = names.iter().zip(seeds).map(|(name, seed)| (name.as_str(), &outputs[seed.index]));
        Ok(CaseEntry { attrs: requested.attrs.clone(), ..CaseEntry::new(given.chain(seeded)) })
    };
    // A gradient holds each input twice. Shapes that nobody asked for are not worth a refusal.
    let has_room = |shapes: &[Shape]| {
        spec.bind(spec.types()[0], shapes).is_ok_and(|own| 2 * spec.bytes(&own) <= Shape::MAX_CASE_BYTES)
    };
    let requested = spec.requested_or_default();
    requested.iter().filter(|own| !spec.cases.is_empty() || has_room(&own.shapes)).map(case).collect()
}

fn description(spec: &Spec, left_out: &[LeftOut]) -> Description {
    let params = text::join(spec.file.params.iter().map(|(name, value)| format!("{name} = {value}")), ", ");
    let name = if params.is_empty() { spec.name().to_owned() } else { format!("{} ({params})", spec.name()) };
    let (mut en, mut zh) = (format!("The gradient of {name}"), format!("{name} 的梯度"));
    if !left_out.is_empty() {
        let names = text::join(left_out.iter().map(|input| &input.name), ", ");
        en += &format!(". Left out: {names}");
        zh += &format!("。不含：{names}");
    }
    Description(Phrase { en, zh })
}
