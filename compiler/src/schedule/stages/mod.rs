//! The schedules for everything but flat element-wise work: `map` with broadcasting, `move`, `rows`, `columns`, `scan`,
//! `gather`, `scatter`, `window`, `cube` and `depthwise`.
//!
//! Each stage of the partition becomes a class whose functions hold the formula. How a tile is moved, reduced or
//! gathered is in the tile headers, and which way a call takes is decided by the tiling, from the shapes.

mod code;
mod describe;
mod entry;
mod products;
mod program;
mod render;
mod shapes;
mod tiling;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};

use cannbot_base::{Chip, Error, Result};
use cannbot_spec::ir::{Kind, NodeId, Op};
use cannbot_spec::{Element, Spec, Types};
use indexmap::IndexMap;

use self::code::InStage;
use self::program::Form;
use self::shapes::HostShapes;
use crate::emit::expression::Printer;
use crate::emit::names::{Signature, Stems};
use crate::partition::{self, Access, Facts, Place, Stage, Work};
use crate::passes::{self, Lowered, Typing};
use crate::vector::{Program, Registers, Scalar};
use crate::{Compiled, Templates};

/// With more, even the smallest tiles might not fit beside a gather's source.
const MAX_BUFFERS: usize = 64;
/// A tile holds at least one window's row.
const MAX_WINDOW_WIDTH: u64 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Schedule {
    Map,
    /// `rows` or `columns`, as the call's shapes decide.
    Reduce,
    Scan,
    Gather,
    Scatter,
    Window,
    /// A stage of a product or a convolution, which has no formula.
    Product,
}

/// A load or a store, as the generated code names it.
struct Operand {
    /// The tensor or the statement that it stands for.
    name: String,
    field: String,
    /// Positions have none.
    memory: Option<String>,
    /// Lanes in the workspace, and positions, have none.
    element: Option<Element>,
    is_source: bool,
}

struct Operands {
    loads: Vec<Operand>,
    stores: Vec<Operand>,
}

impl Operands {
    fn source(&self) -> Option<&Operand> {
        self.loads.iter().find(|load| load.is_source)
    }
}

struct Function {
    form: Form,
    program: Program,
    registers: Registers,
    lines: Vec<String>,
}

/// A stage's code for those meanings of `T` and `U` that share it.
struct Variant {
    types: Vec<Types>,
    functions: Vec<Function>,
}

/// A scalar that the host computes for a stage.
struct Field {
    name: String,
    is_integer: bool,
    code: String,
}

struct Scheduled<'a> {
    stage: &'a Stage,
    schedule: Schedule,
    operands: Operands,
    variants: Vec<Variant>,
    /// Host statements that `fields` need.
    terms: Vec<String>,
    fields: Vec<Field>,
}

/// Everything that has been decided about one operator.
struct Staged<'a> {
    spec: &'a Spec,
    chip: &'a Chip,
    signature: &'a Signature,
    facts: &'a Facts,
    shapes: HostShapes<'a>,
    /// The name of everything that the workspace holds.
    held: IndexMap<Place, String>,
    stages: Vec<Scheduled<'a>>,
}

/// The statements that work out every shape from the inputs', and the variable that then has each output's.
pub(crate) fn shape_code(spec: &Spec, signature: &Signature) -> Result<(Vec<String>, Vec<String>)> {
    let facts = partition::run(spec)?.facts;
    let mut shapes = HostShapes::new(spec, signature, &facts);
    let results = facts.graph.outputs.iter().map(|&output| shapes.name(output).to_owned()).collect();
    let reads_output =
        |line: &str| signature.outputs.iter().any(|own| line.contains(&format!("problem.{}Shape", own.stem)));
    shapes.printer.lines.retain(|line| !reads_output(line));
    // A term that only the stages need is left out.
    let mut lines: Vec<String> = Vec::new();
    for line in shapes.printer.lines.into_iter().rev() {
        let term = line.strip_prefix("const auto ").and_then(|rest| rest.split(' ').next());
        let mut words = lines.iter().flat_map(|later| later.split(|c: char| !c.is_ascii_alphanumeric()));
        if term.is_none_or(|term| words.any(|word| word == term)) {
            lines.insert(0, line);
        }
    }
    Ok((lines, results))
}

pub(crate) fn compile(spec: &Spec, chip: &Chip, templates: &Templates) -> Result<Compiled> {
    let partition = partition::run(spec)?;
    let (signature, facts) = (Signature::of(spec), &partition.facts);
    let shapes = HostShapes::new(spec, &signature, facts);
    let held = workspace::held_names(facts, &partition.stages, signature.stems.clone());
    let mut staged = Staged { spec, chip, signature: &signature, facts, shapes, held, stages: Vec::new() };
    staged.stages = partition.stages.iter().map(|stage| staged.schedule(stage)).collect::<Result<_>>()?;
    Ok(Compiled { kernel: staged.files(templates)?, plan: staged.plan() })
}

/// Leaves the casts from floats to bytes to the stores, but for those that are woven: their lanes must be alike.
fn quantisations(scheduled: &Scheduled<'_>, lowered: &mut Lowered, types: Types) -> Vec<Option<&'static str>> {
    let stores = scheduled.stage.stores.iter().zip(&scheduled.operands.stores).enumerate();
    let woven = tiling::woven_place(scheduled);
    let quantisation = |(index, (access, store)): (usize, (&Access, &Operand))| {
        let dtype = store.element.filter(|_| Some(access.place) != woven)?.resolve(types);
        lowered.drop_quantisation(index, dtype).map(crate::vector::round_mode)
    };
    stores.map(quantisation).collect()
}

impl<'a> Staged<'a> {
    fn schedule(&self, stage: &'a Stage) -> Result<Scheduled<'a>> {
        let schedule = match stage.anchor.map(|anchor| self.facts.graph[anchor].op) {
            _ if stage.work != Work::Formula => Schedule::Product,
            Some(Op::Reduce(..)) => Schedule::Reduce,
            Some(Op::Scan(..)) => Schedule::Scan,
            Some(Op::Gather { .. }) => Schedule::Gather,
            Some(Op::Scatter { .. }) => Schedule::Scatter,
            Some(Op::Window(window, _))
                if window.slides.last().is_some_and(|slide| slide.reach() > MAX_WINDOW_WIDTH) =>
            {
                return Err(Error::input(format!("a pooling window is wider than the limit of {MAX_WINDOW_WIDTH}"))
                    .with_help("reshape, and reduce over an axis instead"));
            }
            Some(_) => Schedule::Window,
            None => Schedule::Map,
        };
        let mut stems = Stems::default();
        let loads = stage.loads.iter().map(|load| self.operand(load, "in", &mut stems)).collect();
        let stores = stage.stores.iter().map(|store| self.operand(store, "out", &mut stems)).collect();
        let (variants, terms, fields) = Default::default();
        let mut scheduled =
            Scheduled { stage, schedule, operands: Operands { loads, stores }, variants, terms, fields };
        if schedule == Schedule::Product {
            return Ok(scheduled);
        }

        let positions: Vec<usize> =
            (0..stage.loads.len()).filter(|&load| stage.loads[load].place == Place::Positions).collect();
        let stored: Vec<Option<Element>> = scheduled.operands.stores.iter().map(|store| store.element).collect();
        let mut lowered_alike: Vec<(Vec<Kind>, usize)> = Vec::new();
        for (types, kinds) in &self.facts.kinds {
            let local: Vec<Kind> = stage.computes.iter().map(|node| kinds[node.index()]).collect();
            let key = [&local[..], &[Kind::of(types.t), Kind::of(types.u)]].concat();
            let variant = match lowered_alike.iter().find(|(other, _)| *other == key) {
                Some(&(_, variant)) => variant,
                None => {
                    let stored_as = self.stored_kinds(stage, &stored, kinds);
                    let mut lowered = passes::run(
                        &stage.graph,
                        &Typing { types: *types, kinds: &local, stored: &stored_as, positions: &positions },
                    )?;
                    lowered.drop_final_casts(stored.iter().copied());
                    let quantisations = quantisations(&scheduled, &mut lowered, *types);
                    let variant = self.variant(&mut scheduled, &lowered, &quantisations)?;
                    lowered_alike.push((key, variant));
                    variant
                }
            };
            scheduled.variants[variant].types.push(*types);
        }
        Ok(scheduled)
    }

    /// An integer part of a real concatenation is converted on its way to the workspace.
    fn stored_kinds(&self, stage: &Stage, stored: &[Option<Element>], kinds: &[Kind]) -> Vec<Option<Element>> {
        let in_workspace = |store: &Access| {
            (kinds[store.node.index()] == Kind::Real).then_some(Element::Fixed(cannbot_base::DType::Float32))
        };
        stage.stores.iter().zip(stored).map(|(store, element)| element.or_else(|| in_workspace(store))).collect()
    }

    fn operand(&self, access: &Access, suffix: &str, stems: &mut Stems) -> Operand {
        let tensor = |index: usize| {
            let (decl, name) =
                (self.spec.tensors().nth(index).expect("a tensor of the spec"), &self.signature.tensors[index]);
            (decl.name.clone(), Some(format!("{}Gm", name.stem)), Some(decl.element))
        };
        let (name, memory, element) = match access.place {
            Place::Input(index) => tensor(index),
            Place::Output(index) => tensor(self.spec.inputs.len() + index),
            Place::Workspace(_) => (self.held[&access.place].clone(), Some("workspace".to_owned()), None),
            Place::Factor(_, element) | Place::Planes(_, element) => {
                (self.held[&access.place].clone(), Some(workspace::memory_of(element)), Some(element))
            }
            Place::Positions => ("positions".to_owned(), None, None),
        };
        Operand { field: stems.take(&format!("{name}_{suffix}")), name, memory, element, is_source: access.is_source }
    }

    /// Writes the stage's code for one lowering of it, and gives the variant that has this code.
    fn variant(
        &self,
        scheduled: &mut Scheduled<'_>,
        lowered: &Lowered,
        quantisations: &[Option<&'static str>],
    ) -> Result<usize> {
        let overwrites = |store: &Access| matches!(store.place, Place::Output(index) if self.spec.outputs[index].overwrites.is_some());
        let in_place: Vec<bool> = scheduled.stage.stores.iter().map(overwrites).collect();
        let build = |form| (form, program::build(scheduled.stage, lowered, &in_place, form));
        let mut programs = match scheduled.schedule {
            Schedule::Map | Schedule::Gather | Schedule::Window => vec![build(Form::OneTile)],
            _ => vec![build(Form::Streamed)],
        };
        if scheduled.schedule == Schedule::Reduce && program::has_several_passes(&programs[0].1) {
            programs.insert(0, build(Form::OneTile));
        }
        let fields = self.name_fields(scheduled, lowered, &programs);
        let mut functions = Vec::new();
        for (form, program) in programs {
            let registers = Registers::allocate(&program);
            let buffers = registers.temps + registers.masks + registers.lines + registers.line_masks;
            if buffers > MAX_BUFFERS {
                return Err(Error::input(format!(
                    "the formula needs {buffers} local buffers at once; a stage can have {MAX_BUFFERS}"
                ))
                .with_help("use each intermediate value soon after it is computed"));
            }
            let setting = InStage {
                schedule: scheduled.schedule,
                form,
                quantisations,
                operands: &scheduled.operands,
                fields: &fields,
            };
            let lines = setting.function(&lowered.graph, &program, &registers, self.signature);
            functions.push(Function { form, program, registers, lines });
        }
        let is_same = |variant: &Variant| {
            variant.functions.iter().map(|own| &own.lines).eq(functions.iter().map(|new| &new.lines))
        };
        Ok(scheduled.variants.iter().position(is_same).unwrap_or_else(|| {
            scheduled.variants.push(Variant { types: Vec::new(), functions });
            scheduled.variants.len() - 1
        }))
    }

    /// Gives each scalar of the programs a field of the stage's tiling.
    fn name_fields(
        &self,
        scheduled: &mut Scheduled<'_>,
        lowered: &Lowered,
        programs: &[(Form, Program)],
    ) -> BTreeMap<NodeId, String> {
        let instructions = programs.iter().flat_map(|(_, program)| &program.instructions);
        let nodes: Vec<NodeId> = instructions
            .filter_map(|own| if let Some(Scalar::Host(node)) = own.scalar { Some(node) } else { None })
            .collect();
        let global = |op: Op| {
            if let Op::Attr(index) | Op::Dim(index) = op { Some(scheduled.stage.scalars[index]) } else { None }
        };
        let prefix = format!("scalar{}Term", scheduled.terms.len());
        // A field is float32 anyway.
        let unconverted = |node: NodeId| if let Op::Cast(_, a) = lowered.graph[node].op { a } else { node };
        let roots: BTreeSet<NodeId> = nodes.iter().copied().map(unconverted).collect();
        let printer = Printer::of(&prefix, &lowered.graph, roots.into_iter().collect(), |leaf| {
            self.shapes.printer.text(global(leaf).expect("a leaf")).clone()
        });
        let integers = lowered.integers();
        let mut names = BTreeMap::new();
        for node in nodes {
            let (is_integer, code) =
                (integers[node.index()], printer.narrowed(unconverted(node), integers[node.index()]));
            let known = scheduled.fields.iter().position(|field| field.code == code).unwrap_or_else(|| {
                let graph = &self.facts.graph;
                let name = match global(lowered.graph[unconverted(node)].op).map(|id| (id, graph[id].op)) {
                    Some((_, Op::Attr(index))) => self.spec.attrs().get_index(index).map_or("", |(name, _)| name),
                    Some((_, Op::Dim(index))) => self.spec.dims[index].as_str(),
                    Some((_, Op::Size(..))) => "size",
                    other => other
                        .and_then(|(id, _)| graph.assignments.iter().find(|own| own.value == id))
                        .map_or("derived", |own| &own.name),
                };
                let mut stems = Stems::default();
                let mut fresh = std::iter::repeat_with(|| format!("{}Scalar", stems.take(name)));
                let name =
                    fresh.find(|name| scheduled.fields.iter().all(|field| field.name != *name)).unwrap_or_default();
                scheduled.fields.push(Field { name, is_integer, code });
                scheduled.fields.len() - 1
            });
            names.insert(node, scheduled.fields[known].name.clone());
        }
        scheduled.terms.extend(printer.lines);
        names
    }
}

impl Scheduled<'_> {
    fn is_cube(&self) -> bool {
        matches!(self.stage.work, Work::Product { .. })
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.variants.iter().flat_map(|variant| &variant.functions)
    }
}
