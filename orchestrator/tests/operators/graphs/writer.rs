//! Writing random graphs as specs.

use std::fmt::Write;

use cannbot_base::{Shape, Source};
use cannbot_spec::Spec;
use cannbot_spec::ir::Kind;
use fastrand::Rng;

use super::steps::{FAMILIES, Growth, Takes};

const SMALL: [u64; 9] = [1, 2, 3, 3, 5, 7, 9, 17, 33];
/// Just over a repeat, the most repeats of one instruction, and tiles.
const LONG: [u64; 8] = [65, 129, 257, 263, 1031, 2053, 4099, 8209];
/// Just over a tile, and over the Unified Buffer.
const HUGE: [u64; 2] = [16_411, 49_157];
/// No value has more elements than so many times the largest input's.
const MAX_GROWTH: u64 = 4;
const MAX_INTEGER: f64 = 1e9;
const MAX_DRAWS: usize = 60;

/// The inputs and cases that the graphs of one operator share.
pub(super) struct Signature {
    header: String,
    inputs: Vec<Value>,
}

#[derive(Clone)]
struct Value {
    name: String,
    kind: Kind,
    /// In each case.
    shapes: Vec<Shape>,
    /// The most that it can be, if it is an integer.
    size: f64,
}

pub(super) struct Graph {
    statements: String,
    /// With their types.
    outputs: Vec<(String, &'static str)>,
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Signature {
    pub(super) fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed ^ 0x5eed);
        let t = ["float32", "float16", "bfloat16"][seed as usize % 3];
        let u = pick(rng, &["int32", "int32", "int64", "int8", "uint8", "int16"]);
        let (x, w) = pick(rng, &[("T[A, B, C]", "T[C]"), ("T[..., B, C]", "T"), ("T", "T[C]")]);
        let (index, spread) = (pick(rng, &["int32", "int64"]), rng.u8(1..8));
        let mut header = format!(
            "name: graph\ndtypes: {{T: [{t}], U: [{u}]}}\nattrs: {{alpha: 0.75}}\ninputs:\n  x: {x}\n  w: {w}\n  m: T\n  \
             k: {{type: 'U[A, B, C]', range: [{}, 100]}}\n  flag: bool[B, C]\n  i: {{type: '{index}[N]', range: [0, 100000]}}\n  \
             j: {{type: '{index}[2]', range: [-B, B]}}\ncases:\n",
            if u == "uint8" { 0 } else { -100 }
        );
        let long_sizes = [&SMALL[..], &LONG, if seed.is_multiple_of(4) { &HUGE } else { &LONG }];
        for (sizes, others) in long_sizes.into_iter().zip([&SMALL[..], &SMALL[..5], &[1, 1, 2]]) {
            let mut dims = [(); 3].map(|()| pick(rng, others));
            dims[pick(rng, &[0, 1, 2, 2])] = pick(rng, sizes);
            let m: Vec<u64> = (0..3).map(|axis| if spread >> axis & 1 == 1 { dims[axis] } else { 1 }).collect();
            let ([_, b, c], n) = (dims, pick(rng, &[1, 2, 3, 4]) * pick(rng, others));
            writeln!(
                header,
                "  - {{x: {dims:?}, w: [{c}], m: {m:?}, k: {dims:?}, flag: [{b}, {c}], i: [{n}], j: [2]}}"
            )
            .unwrap();
        }
        let mut signature = Self { header, inputs: Vec::new() };
        let input =
            |name| signature.value("", "probe", name, 100.0).map(|value| Value { name: name.to_owned(), ..value });
        signature.inputs = ["x", "x", "x", "k", "m", "w", "flag"].map(input).map(Option::unwrap).to_vec();
        signature
    }

    pub(super) fn spec(&self, graphs: &[Graph]) -> String {
        let outputs = graphs.iter().flat_map(|graph| &graph.outputs).map(|(name, dtype)| format!("{name}: {dtype}"));
        let statements: String = graphs.iter().map(|graph| graph.statements.as_str()).collect();
        format!("{}outputs: {{{}}}\ncompute: |\n{statements}", self.header, cannbot_base::text::join(outputs, ", "))
    }

    /// What an expression gives after some statements, unless it does not fit a case, is empty or is too large.
    fn value(&self, statements: &str, name: &str, expression: &str, size: f64) -> Option<Value> {
        let statements = format!("{statements}  {name} = {expression}\n");
        let text = self.spec(&[Graph { statements, outputs: vec![(name.to_owned(), "float32")] }]);
        let spec = Spec::parse(Source::new("spec.yaml", text)).ok()?;
        let types = spec.types()[0];
        let shape = |shapes: &Vec<Shape>| {
            let binding = spec.bind(types, shapes).ok()?;
            let largest = spec.resolved(&binding).shapes.iter().map(Shape::elements).max()?;
            let fits = largest <= (MAX_GROWTH * shapes[0].elements()).max(1 << 14) && binding.outputs[0].elements() > 0;
            fits.then(|| binding.outputs[0].clone())
        };
        let shapes = spec.cases.iter().map(shape).collect::<Option<_>>()?;
        let kind = spec.kinds(types)[spec.graph.assignments.last()?.value.index()];
        let is_usable = !spec.graph[spec.graph.outputs[0]].uniform && (!kind.is_integer() || size <= MAX_INTEGER);
        is_usable.then(|| Value {
            name: name.to_owned(),
            kind,
            shapes,
            size: if kind.is_integer() { size } else { 1.0 },
        })
    }
}

impl Graph {
    pub(super) fn new(signature: &Signature, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (mut values, mut statements) = (signature.inputs.clone(), String::new());
        let mut last = values[rng.usize(..values.len())].clone();
        for turn in 0..rng.usize(2..=6) {
            let name = format!("g{seed}_{turn}");
            let mut family = pick(rng, &FAMILIES);
            let draw = |attempt: usize| {
                // A family gets a few draws, or those that fit less often would be rare.
                if attempt % 6 == 5 || (attempt == 0 && rng.u8(..4) == 0) {
                    family = pick(rng, &FAMILIES[..if attempt == 0 { 2 } else { FAMILIES.len() }]);
                }
                let (takes, growth, template) = pick(rng, family);
                let other = &values[rng.usize(..values.len())];
                let expression = filled(template, &last, other, rng).filter(|_| last.is(takes))?;
                Some((signature.value(&statements, &name, &expression, last.grown(growth, other))?, expression))
            };
            let Some((value, expression)) = (0..MAX_DRAWS).find_map(draw) else { continue };
            writeln!(statements, "  {name} = {expression}").unwrap();
            values.push(value.clone());
            last = value;
        }
        // One graph in four also gives out a value on its way.
        let own = &values[signature.inputs.len()..];
        let extra = own.first().filter(|_| own.len() > 1 && rng.u8(..4) == 0);
        let outputs =
            own.last().into_iter().chain(extra).map(|value| (value.name.clone(), value.stored_as(rng))).collect();
        Self { statements, outputs }
    }
}

impl Value {
    fn is(&self, takes: Takes) -> bool {
        match self.kind {
            _ if takes == Takes::Anything => true,
            Kind::Real => matches!(takes, Takes::Numbers | Takes::Reals),
            Kind::Integer(_) => matches!(takes, Takes::Numbers | Takes::Integers),
            Kind::Condition => takes == Takes::Conditions,
        }
    }

    fn grown(&self, growth: Growth, other: &Self) -> f64 {
        let elements = self.shapes.iter().chain(&other.shapes).map(Shape::elements).max().unwrap_or(1) as f64;
        match growth {
            Growth::None => self.size,
            Growth::Sum => self.size + other.size + 1e4,
            Growth::Product => self.size * other.size,
            Growth::Total => self.size.max(other.size) * (elements + 1.0),
            Growth::Fresh => elements.max(256.0),
        }
    }

    fn stored_as(&self, rng: &mut Rng) -> &'static str {
        match self.kind {
            Kind::Real => pick(rng, &["T", "T", "float32"]),
            Kind::Integer(dtype) => pick(rng, &[dtype.name(), dtype.name(), "int32"]),
            Kind::Condition => "bool",
        }
    }
}

/// `None` if the step needs more axes than the value has.
fn filled(template: &str, value: &Value, other: &Value, rng: &mut Rng) -> Option<String> {
    let choose = |(at, piece): (usize, &str)| match at % 2 {
        0 => piece.to_owned(),
        _ => pick(rng, &piece.split(';').collect::<Vec<_>>()).to_owned(),
    };
    let mut text: String = template.split(['{', '}']).enumerate().map(choose).collect();
    let rank = value.shapes[0].dims().len() as i64;
    let mut axes: Vec<i64> = (0..rank).map(|axis| if rng.bool() { axis } else { axis - rank }).collect();
    rng.shuffle(&mut axes);
    for (place, mark) in ["$a", "$b"].into_iter().enumerate().filter(|(_, mark)| template.contains(mark)) {
        text = text.replace(mark, &axes.get(place).or(axes.first())?.to_string());
    }
    Some(text.replace("$p", &format!("{axes:?}")).replace("$v", &value.name).replace("$u", &other.name))
}
