//! A spec's graph as a NumPy program, for the `golden.py` of an operator's folder.

use std::collections::HashSet;

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_spec::ir::{Axes, BinaryOp, Combine, Convolution, Extent, Graph, Kind, NodeId, Op, UnaryOp, View, Window};
use cannbot_spec::{Element, Spec};
use serde::Serialize;

use super::text::{ATOM, MAX_INLINE_LENGTH, Text, atom, bracketed, call, common, infix};

/// Python's keywords, and the names that the program itself uses.
const TAKEN: &str = "as assert async await break class continue del elif except finally for from global import in is \
    lambda nonlocal pass raise try while with yield given int np numerics real types";

#[derive(Debug, Serialize)]
pub(crate) struct Line {
    name: String,
    code: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Program {
    variables: Vec<Line>,
    outputs: Vec<Line>,
    needs_numerics: bool,
}

struct Printer<'a> {
    spec: &'a Spec,
    graph: &'a Graph,
    /// For each meaning of `T` and `U`, the kind of every node.
    kinds: Vec<Vec<Kind>>,
    texts: Vec<Text>,
}

pub(crate) fn program(spec: &Spec) -> Program {
    let graph = &spec.graph;
    let kinds = spec.types().into_iter().map(|types| spec.kinds(types)).collect();
    let mut printer = Printer { spec, graph, kinds, texts: vec![Text::default(); graph.len()] };
    let mut taken: HashSet<String> = TAKEN.split_whitespace().map(str::to_owned).collect();
    let uses = graph.use_counts();
    let mut variables = Vec::new();
    for (id, node) in graph.live_nodes() {
        let mut text = printer.node(id);
        let assigned = graph.assignments.iter().find(|assignment| assignment.value == id);
        let own_name = printer.given_name(node.op).or(assigned.map(|assignment| assignment.name.as_str()));
        let is_shared = uses[id.index()] > 1 && !node.op.operands().is_empty();
        if own_name.is_some() || is_shared || text.code.len() > MAX_INLINE_LENGTH {
            let stem = own_name.unwrap_or("term");
            let numbered = (1..).map(|number| format!("{stem}_{number}"));
            let free = own_name.map(str::to_owned).into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
            let name = free.expect("numbers never run out");
            variables.push(Line { name: name.clone(), code: text.code });
            text = atom(name);
        }
        printer.texts[id.index()] = text;
    }
    let outputs = spec.outputs.iter().zip(&graph.outputs);
    let outputs: Vec<Line> =
        outputs.map(|(output, &id)| Line { name: output.name.clone(), code: printer.code(id).to_owned() }).collect();
    let needs_numerics = variables.iter().chain(&outputs).any(|line| line.code.contains("numerics."));
    Program { variables, outputs, needs_numerics }
}

pub(crate) fn python_float(value: f64) -> String {
    format!("{value:?}").replace("inf", "np.inf").replace("NaN", "np.nan")
}

fn tuple(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn ufunc(combine: Combine) -> &'static str {
    match combine {
        Combine::Sum => "np.add",
        Combine::Product => "np.multiply",
        Combine::Max => "np.maximum",
        Combine::Min => "np.minimum",
    }
}

fn truth(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

impl<'a> Printer<'a> {
    fn given_name(&self, op: Op) -> Option<&'a str> {
        match op {
            Op::Input(index) => Some(&self.spec.inputs[index].name),
            Op::Attr(index) => self.spec.attrs().get_index(index).map(|(name, _)| name.as_str()),
            Op::Dim(index) => Some(&self.spec.dims[index]),
            _ => None,
        }
    }

    fn code(&self, id: NodeId) -> &str {
        &self.texts[id.index()].code
    }

    fn can_be(&self, id: NodeId, test: impl Fn(Kind) -> bool) -> bool {
        self.kinds.iter().any(|kinds| test(kinds[id.index()]))
    }

    /// An operand, converted wherever NumPy's own promotion would give another type than the language's.
    fn operand(&self, user: NodeId, id: NodeId) -> Text {
        let (graph, text) = (self.graph, &self.texts[id.index()]);
        let op = graph[user].op;
        let is_literal = graph.literal(id).is_some();
        let is_real = !self.can_be(user, |kind| kind != Kind::Real);
        // Python's numbers take the type of the array that they meet, but not where there is none.
        let meets_array = graph[id].uniform && !graph[user].uniform && matches!(op, Op::Binary(..) | Op::Select(..));
        let becomes_real = is_real && self.can_be(id, Kind::is_integer) && !is_literal && !meets_array;
        let becomes_array = is_real && is_literal && matches!(op, Op::View(..));
        if becomes_array || (becomes_real && op.is_element_wise()) {
            return call("real", &[text]);
        }
        let peers = match op {
            Op::Binary(_, a, b) | Op::Select(_, a, b) | Op::Concat(_, a, b) => [a, b],
            Op::Scatter { target, updates, .. } => [target, updates],
            _ => return text.clone(),
        };
        let narrows = |kinds: &Vec<Kind>| {
            let (own, result) = (kinds[id.index()], kinds[user.index()]);
            own == Kind::Integer(DType::Int64) && result.is_integer() && result != own
        };
        // NumPy refuses a Python integer that the array's type cannot hold, where the language wraps it.
        let wraps = |kinds: &Vec<Kind>| match (graph[id].op, kinds[user.index()]) {
            (Op::Integer(value), Kind::Integer(dtype)) => dtype.round(value as f64) != value as f64,
            _ => false,
        };
        let is_converted = (!graph[id].uniform && self.kinds.iter().any(narrows)) || self.kinds.iter().any(wraps);
        match peers.into_iter().find(|&peer| peer != id) {
            Some(peer) if peers.contains(&id) && is_converted => {
                call("numerics.like", &[text, &self.texts[peer.index()]])
            }
            _ => text.clone(),
        }
    }

    fn node(&self, id: NodeId) -> Text {
        let op = self.graph[id].op;
        if let Some(name) = self.given_name(op) {
            return atom(format!("given[\"{name}\"]"));
        }
        let owned: Vec<Text> = op.sources().into_iter().map(|operand| self.operand(id, operand)).collect();
        let operands: Vec<&Text> = owned.iter().collect();
        let all = || join(owned.iter().map(|text| &text.code), ", ");
        // NumPy would add uint8 up as uint64.
        let summed = |combine, a| match combine {
            Combine::Sum | Combine::Product if self.can_be(a, |kind| kind == Kind::Integer(DType::UInt8)) => {
                format!("numerics.widened({})", all())
            }
            _ => all(),
        };
        common(op, &operands).unwrap_or_else(|| match op {
            Op::Size(axes, a) => self.size(axes, a),
            Op::Arange(count) => atom(format!("np.arange({})", self.whole(count))),
            Op::View(view, _) => atom(self.view(view, operands[0])),
            Op::Concat(axis, ..) => atom(format!("np.concatenate([{}], axis={axis})", all())),
            Op::Reduce(combine, axes, a) => {
                let axes = self.axis_argument(axes, operands[0]);
                atom(format!("np.{}({}, {axes}, keepdims=True)", combine.name(), summed(combine, a)))
            }
            Op::Scan(combine @ (Combine::Sum | Combine::Product), axis, a) => {
                atom(format!("np.cum{}({}, axis={axis})", combine.name(), summed(combine, a)))
            }
            Op::Scan(combine, axis, _) => atom(format!("{}.accumulate({}, axis={axis})", ufunc(combine), all())),
            Op::Gather { axis, .. } => atom(format!("np.take_along_axis({}, axis={axis})", all())),
            Op::Scatter { combine, axis, .. } => {
                let combine = combine.map(|combine| format!(", combine={}", ufunc(combine))).unwrap_or_default();
                atom(format!("numerics.scatter({}, axis={axis}{combine})", all()))
            }
            Op::Window(window, a) if self.can_be(a, Kind::is_integer) => slide(window, &call("real", &operands)),
            Op::Window(window, _) => slide(window, operands[0]),
            Op::Matmul(..) => atom(format!("numerics.matmul({})", self.factors(id))),
            Op::Conv { conv, groups, .. } => convolve(conv, &self.factors(id), &self.whole(groups)),
            _ => self.element_wise(op, &operands),
        })
    }

    /// A product's factors. In float32, one that is computed is rounded as the Cube unit takes it.
    fn factors(&self, product: NodeId) -> String {
        let (types, inputs) = (self.spec.types(), self.spec.input_elements());
        let taken = |types| self.spec.cube_dtype(product, types).unwrap_or(DType::Int32);
        let dtype = match types.iter().all(|&types| taken(types) == types.t) {
            true => "types[\"T\"]".to_owned(),
            false => {
                let entries = types.iter().map(|&own| format!("(\"{}\", \"{}\"): \"{}\"", own.t, own.u, taken(own)));
                format!("{{{}}}[types[\"T\"], types[\"U\"]]", join(entries, ", "))
            }
        };
        let factor = |id: NodeId| {
            let is_rounded = |(&types, kinds): (_, &Vec<Kind>)| {
                taken(types).bytes() == 2 && self.graph.stored_dtype(id, kinds, &inputs, types).is_none()
            };
            match types.iter().zip(&self.kinds).any(is_rounded) {
                true => format!("numerics.factor({}, {dtype})", self.code(id)),
                false => self.code(id).to_owned(),
            }
        };
        join(self.graph[product].op.sources().into_iter().map(factor), ", ")
    }

    fn element_wise(&self, op: Op, operands: &[&Text]) -> Text {
        let is_safe_divisor = |id| self.graph.literal(id).is_some_and(|divisor| divisor != 0.0);
        match op {
            Op::Number(literal) => atom(python_float(literal.value())),
            Op::Integer(value) => atom(value.to_string()),
            Op::Truth(value) => atom(truth(value).to_owned()),
            Op::Unary(function @ (UnaryOp::Erf | UnaryOp::Erfc), _) => {
                call(&format!("numerics.{}", function.name()), operands)
            }
            Op::Unary(UnaryOp::Atan, _) => call("np.arctan", operands),
            Op::Unary(function, _) => call(&format!("np.{}", function.name()), operands),
            Op::Binary(BinaryOp::FloorDiv, _, b) if is_safe_divisor(b) => infix("//", 2, operands),
            Op::Binary(function, ..) => call(&format!("np.{}", function.name()), operands),
            Op::Logic(function, ..) => infix(function.symbol(), 0, operands),
            Op::Not(_) => call("np.logical_not", operands),
            Op::Cast(Element::Fixed(dtype), _) => {
                atom(format!("numerics.cast({}, \"{dtype}\", real)", operands[0].code))
            }
            Op::Cast(variable, _) => atom(format!("numerics.cast({}, types[\"{variable}\"], real)", operands[0].code)),
            _ => call("np.where", operands),
        }
    }

    fn shape(&self, id: NodeId) -> String {
        match self.graph[id].uniform {
            true => "()".to_owned(),
            false => format!("{}.shape", bracketed(&self.texts[id.index()], ATOM)),
        }
    }

    fn axis_argument(&self, axes: Axes, of: &Text) -> String {
        match axes {
            Axes::All => "axis=None".to_owned(),
            Axes::Listed(axes) if axes.len() == 1 => format!("axis={}", axes[0]),
            Axes::Listed(axes) => format!("axis={}", tuple(axes)),
            Axes::Stretched(like) => format!("axis=numerics.stretched_axes({}, {})", of.code, self.shape(like)),
        }
    }

    fn size(&self, axes: Axes, of: NodeId) -> Text {
        let Axes::Listed(axes) = axes else { return atom(format!("np.size({})", self.code(of))) };
        let code = join(axes.iter().map(|axis| format!("{}[{axis}]", self.shape(of))), " * ");
        Text { code, power: if axes.len() == 1 { ATOM } else { 2 } }
    }

    /// A uniform value where Python wants an int.
    fn whole(&self, id: NodeId) -> String {
        match self.can_be(id, |kind| kind == Kind::Real) {
            true => format!("int({})", self.code(id)),
            false => self.code(id).to_owned(),
        }
    }

    fn extents(&self, extents: &[Extent]) -> String {
        let span = |of, from, to: Option<i8>| match (from, to.map(|to| to.to_string()).unwrap_or_default()) {
            (0, to) if to.is_empty() => self.shape(of),
            (0, to) => format!("{}[:{to}]", self.shape(of)),
            (from, to) => format!("{}[{from}:{to}]", self.shape(of)),
        };
        match *extents {
            [Extent::Span { of, from, to }] => span(of, from, to),
            _ => tuple(extents.iter().map(|&extent| match extent {
                Extent::Inferred => "-1".to_owned(),
                Extent::Size(size) => self.whole(size),
                Extent::Span { of, from, to } => format!("*{}", span(of, from, to)),
            })),
        }
    }

    fn view(&self, view: View, source: &Text) -> String {
        let a = &source.code;
        match view {
            View::Reshape(extents) if extents.len() > 1 && extents.contains(&Extent::Inferred) => {
                format!("numerics.reshape({a}, {})", self.extents(&extents))
            }
            View::Reshape(extents) => format!("np.reshape({a}, {})", self.extents(&extents)),
            View::Broadcast(extents) => format!("numerics.spread({a}, {})", self.extents(&extents)),
            View::Permute(axes) => format!("np.transpose({a}, {})", tuple(axes)),
            View::Move { from, to } => format!("np.moveaxis({a}, {from}, {to})"),
            View::Insert(axis) => format!("np.expand_dims({a}, {axis})"),
            View::Squeeze(axes) => format!("np.squeeze({a}, {})", self.axis_argument(axes, source)),
            View::Along { like, axis } => format!("numerics.along({a}, {}, axis={axis})", self.shape(like)),
            View::Slice { axis, start, stop, step } => {
                let [start, stop] = [start, stop].map(|bound| bound.map(|id| self.whole(id)).unwrap_or_default());
                let step = if step == 1 { String::new() } else { format!(":{step}") };
                let (before, after) = match usize::try_from(axis) {
                    Ok(axis) => (":, ".repeat(axis), String::new()),
                    Err(_) => ("..., ".to_owned(), ", :".repeat(usize::from(axis.unsigned_abs()) - 1)),
                };
                format!("{}[{before}{start}:{stop}{step}{after}]", bracketed(source, ATOM))
            }
        }
    }
}

fn slide(window: Window, source: &Text) -> Text {
    let slides = window.slides.iter().map(|slide| {
        format!("numerics.Slide({}, {}, {}, {})", slide.size, slide.stride, slide.dilation, slide.padding)
    });
    let (combine, ceil_mode) = (ufunc(window.combine), truth(window.ceil_mode));
    atom(format!("numerics.window({}, {combine}, [{}], ceil_mode={ceil_mode})", source.code, join(slides, ", ")))
}

fn convolve(conv: Convolution, factors: &str, groups: &str) -> Text {
    let steps = conv.steps.iter().map(|step| {
        format!("numerics.Stepping({}, {}, {}, {})", step.stride, step.dilation, step.padding, step.output_padding)
    });
    let function = if conv.transposed { "conv_transpose" } else { "conv" };
    atom(format!("numerics.{function}({factors}, [{}], groups={groups})", join(steps, ", ")))
}
