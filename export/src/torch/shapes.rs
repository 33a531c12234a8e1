//! The C++ that works out the shapes of a call and checks that they fit: `Spec::bind` on symbolic sizes.

use std::collections::{BTreeSet, HashMap};

use cannbot_base::text::join;
use cannbot_compiler::Signature;
use cannbot_spec::ir::{Axes, Combine, Extent, Graph, NodeId, Op, Stepping, View};
use cannbot_spec::{Dim, Pattern, Spec, TensorDecl};

use super::cpp::braced;
use super::sizes::Scalar;

/// A size whose code is longer gets a variable.
const MAX_INLINE_LENGTH: usize = 80;

struct Writer<'a> {
    spec: &'a Spec,
    /// The spec's, with the sizes in the tensors' brackets added.
    graph: Graph,
    lines: Vec<String>,
    /// The variables, by their code.
    defined: HashMap<String, String>,
    /// The variables that are known to broadcast to a variable.
    covered: HashMap<String, BTreeSet<String>>,
    inputs: Vec<String>,
    shapes: HashMap<NodeId, String>,
    scalars: HashMap<NodeId, Scalar>,
}

/// The body of the function that `Signature::infer` points to.
pub(super) fn inference(spec: &Spec, signature: &Signature) -> Vec<String> {
    let inputs = (0..spec.inputs.len()).map(|index| format!("given.Of({index})")).collect();
    let (lines, defined, covered, shapes, scalars) = Default::default();
    let mut writer = Writer { spec, graph: spec.graph.clone(), lines, defined, covered, inputs, shapes, scalars };
    writer.take_inputs(signature);
    for (id, node) in spec.graph.live_nodes().filter(|(_, node)| !node.uniform && !matches!(node.op, Op::Input(_))) {
        let shape = writer.shape_of(node.op);
        // The reshape through which an input with `like` is read would let any shape of as many elements pass.
        if let Op::View(_, source) = node.op
            && let Op::Input(input) = spec.graph[source].op
            && spec.inputs[input].like.is_some()
        {
            writer.lines.push(format!("given.Fit({input}, {shape});"));
        }
        writer.shapes.insert(id, shape);
    }
    writer.check_axes_of_sizes();
    let outputs = Vec::from_iter((0..spec.outputs.len()).map(|index| writer.output(index)));
    writer.lines.push(format!("return {};", braced(writer.inputs.iter().chain(&outputs))));
    without_unread_variables(writer.lines)
}

/// What only checks a shape stays as a statement.
fn without_unread_variables(lines: Vec<String>) -> Vec<String> {
    let words = Vec::from_iter(lines.iter().flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric())));
    let shortened = |line: &String| {
        let (name, code) = line.strip_prefix("const Shape ")?.split_once(" = ")?;
        (words.iter().filter(|word| **word == name).count() == 1).then(|| code.to_owned())
    };
    lines.iter().map(|line| shortened(line).unwrap_or_else(|| line.clone())).collect()
}

fn axes_of(axes: Axes, shape: &str) -> String {
    match axes {
        Axes::All => format!("AllAxes({shape})"),
        Axes::Listed(axes) => braced(axes),
        Axes::Stretched(_) => unreachable!("only a sum has these, and it is written as `SummedTo`"),
    }
}

impl Writer<'_> {
    /// Nothing can be inferred from Python, so there no brackets mean `[...]`.
    fn pattern(&self, tensor: &TensorDecl) -> Option<Pattern> {
        tensor.pattern.clone().or_else(|| self.spec.reference().map(|_| Pattern(vec![Dim::Rest])))
    }

    fn take_inputs(&mut self, signature: &Signature) {
        let patterns = Vec::from_iter(self.spec.inputs.iter().map(|input| self.pattern(input)));
        for (index, pattern) in patterns.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?))) {
            let entry = |dim: &Dim| if let Dim::Computed(..) = dim { "\"\"".to_owned() } else { format!("\"{dim}\"") };
            self.lines.push(format!("given.Bind({index}, {});", braced(pattern.0.iter().map(entry))));
        }
        let mut alike: HashMap<String, String> = HashMap::new();
        for (index, pattern) in patterns.iter().enumerate() {
            let variable = format!("{}Shape", signature.inputs[index].stem);
            let code = match pattern {
                Some(pattern) => match alike.get(&pattern.to_string()) {
                    Some(twin) => {
                        self.lines.push(format!("given.Fit({index}, {twin});"));
                        self.inputs[index] = twin.clone();
                        continue;
                    }
                    None => format!("given.Fit({index}, {})", self.declared(pattern, "given.Rest()")),
                },
                None if self.spec.inputs[index].default.is_some() => format!("given.Any({index})"),
                None => format!("given.Of({index})"),
            };
            alike.extend(pattern.as_ref().map(|pattern| (pattern.to_string(), variable.clone())));
            self.lines.push(format!("const Shape {variable} = {code};"));
            self.inputs[index] = variable;
        }
    }

    fn output(&mut self, index: usize) -> String {
        let (spec, output) = (self.spec, &self.spec.outputs[index]);
        let has_rest = spec.reference().is_some() || spec.rest_input().is_some();
        let rest = match spec.inputs.iter().position(TensorDecl::is_free) {
            Some(open) if !has_rest => self.inputs[open].clone(),
            _ => "given.Rest()".to_owned(),
        };
        let pattern = self.pattern(output).filter(|pattern| has_rest || !pattern.is_open());
        let declared = pattern.map(|pattern| self.declared(&pattern, &rest));
        let shape = match spec.graph.outputs.get(index) {
            Some(&node) => self.name(node),
            None => declared.clone().unwrap_or(rest),
        };
        let overwritten = output.overwrites.map(|input| self.inputs[input].clone());
        for wanted in declared.into_iter().chain(overwritten).filter(|wanted| *wanted != shape) {
            self.lines.push(format!("given.Require({index}, {shape}, {wanted});"));
        }
        shape
    }

    /// A size that only enters the values must still be of an axis that exists.
    fn check_axes_of_sizes(&mut self) {
        for (id, node) in self.spec.graph.live_nodes() {
            let Op::Size(axes @ Axes::Listed(_), a) = node.op else { continue };
            let arguments = format!("({0}, {1})", self.name(a), axes_of(axes, &self.name(a)));
            if !self.scalars.contains_key(&id) && !self.lines.iter().any(|line| line.contains(&arguments)) {
                self.lines.push(format!("Positions{arguments};"));
            }
        }
    }

    fn declared(&mut self, pattern: &Pattern, rest: &str) -> String {
        let mut parts = Vec::new();
        for dim in &pattern.0 {
            parts.push(match self.spec.dimension(&mut self.graph, dim) {
                Some(size) => Part::Size(self.length(size)),
                None => Part::Span(rest.to_owned()),
            });
        }
        chained(&parts)
    }

    fn name(&self, id: NodeId) -> String {
        match self.graph[id].op {
            Op::Input(index) => self.inputs[index].clone(),
            _ => self.shapes.get(&id).cloned().unwrap_or_else(|| "Shape()".to_owned()),
        }
    }

    fn scalar(&mut self, id: NodeId) -> Scalar {
        if let Some(known) = self.scalars.get(&id) {
            return known.clone();
        }
        let mut scalar = match self.graph[id].op {
            Op::Dim(index) => Scalar::Whole(format!("given[\"{}\"]", self.spec.dims[index])),
            Op::Size(axes, a) => Scalar::Whole(format!("Count({}, {})", self.name(a), axes_of(axes, &self.name(a)))),
            op => Scalar::of(op, &Vec::from_iter(op.operands().into_iter().map(|operand| self.scalar(operand)))),
        };
        if let Some((named, line)) = scalar.named(&format!("size{}", self.scalars.len()), MAX_INLINE_LENGTH) {
            self.lines.push(line);
            scalar = named;
        }
        self.scalars.insert(id, scalar.clone());
        scalar
    }

    fn size(&mut self, id: NodeId) -> String {
        self.scalar(id).size()
    }

    /// A size that must not be negative.
    fn length(&mut self, id: NodeId) -> String {
        let is_safe = matches!(self.graph[id].op, Op::Dim(_) | Op::Size(..) | Op::Integer(0..));
        if is_safe { self.size(id) } else { format!("Length({})", self.size(id)) }
    }

    fn define(&mut self, code: String) -> String {
        let name = format!("shape{}", self.defined.len());
        let declare = |code: &String| {
            self.lines.push(format!("const Shape {name} = {code};"));
            name
        };
        self.defined.entry(code).or_insert_with_key(declare).clone()
    }

    fn covers(&self, wide: &str, narrow: &str) -> bool {
        wide == narrow || self.covered.get(wide).is_some_and(|own| own.contains(narrow))
    }

    fn cover(&mut self, wide: &str, narrow: &str) {
        let inner = self.covered.get(narrow).cloned().unwrap_or_default();
        self.covered.entry(wide.to_owned()).or_default().extend(inner.into_iter().chain([narrow.to_owned()]));
    }

    fn broadcast(&mut self, a: String, b: String) -> String {
        if self.covers(&a, &b) {
            return a;
        } else if self.covers(&b, &a) {
            return b;
        }
        let joined = self.define(format!("Broadcast({a}, {b})"));
        [a, b].iter().for_each(|part| self.cover(&joined, part));
        joined
    }

    fn shape_of(&mut self, op: Op) -> String {
        let code = match op {
            Op::Arange(count) => format!("Shape(1, {}.max(0))", self.size(count)),
            Op::View(view, a) => self.viewed(view, &self.name(a)),
            Op::Concat(axis, a, b) => format!("Concatenated({}, {}, {axis})", self.name(a), self.name(b)),
            Op::Reduce(_, Axes::Stretched(like), a) => format!("SummedTo({}, {})", self.name(a), self.name(like)),
            Op::Reduce(combine, axes, a) => {
                let function = if matches!(combine, Combine::Max | Combine::Min) { "Extreme" } else { "Reduced" };
                let source = self.name(a);
                let reduced = self.define(format!("{function}({source}, {})", axes_of(axes, &source)));
                self.cover(&source, &reduced);
                return reduced;
            }
            Op::Scan(_, axis, a) => {
                self.lines.push(format!("Positions({}, {{{axis}}});", self.name(a)));
                return self.name(a);
            }
            Op::Gather { axis, source, index } => {
                format!("Gathered({}, {}, {axis})", self.name(source), self.name(index))
            }
            Op::Scatter { axis, target, index, updates, .. } => {
                format!("Scattered({}, {axis})", join([target, index, updates].map(|id| self.name(id)), ", "))
            }
            Op::Window(window, a) => window.slides.iter().rev().zip(1..).fold(self.name(a), |shape, (slide, back)| {
                let (reach, ceil_mode) = (slide.reach(), window.ceil_mode);
                format!("Pooled({shape}, -{back}, {reach}, {}, {}, {ceil_mode})", slide.stride, slide.padding)
            }),
            Op::Matmul(a, b) => format!("Multiplied({}, {})", self.name(a), self.name(b)),
            Op::Conv { conv, x, weight, groups } => {
                let step = |own: &Stepping| braced([own.stride, own.dilation, own.padding, own.output_padding]);
                let (groups, steps) = (self.size(groups), braced(conv.steps.iter().map(step)));
                format!("Convolved({}, {}, {groups}, {steps}, {})", self.name(x), self.name(weight), conv.transposed)
            }
            _ => {
                let tensors = op.operands().into_iter().filter(|&operand| !self.graph[operand].uniform);
                let names = Vec::from_iter(tensors.map(|operand| self.name(operand)));
                return names.into_iter().reduce(|a, b| self.broadcast(a, b)).unwrap_or_else(|| "Shape()".to_owned());
            }
        };
        self.define(code)
    }

    fn viewed(&mut self, view: View, shape: &str) -> String {
        match view {
            View::Reshape(extents) => {
                let sides = extents.split(|extent| *extent == Extent::Inferred).map(|side| self.spelled(side));
                format!("Reshaped({shape}, {})", join(sides, ", "))
            }
            View::Broadcast(extents) => format!("Broadcast({shape}, {})", self.spelled(&extents)),
            View::Permute(axes) => format!("Permuted({shape}, {})", braced(axes)),
            View::Move { from, to } => format!("Moved({shape}, {from}, {to})"),
            View::Insert(axis) => format!("Inserted({shape}, {axis})"),
            View::Squeeze(axes) => format!("Squeezed({shape}, {})", axes_of(axes, shape)),
            View::Slice { axis, start, stop, step } => {
                let [start, stop] = [start, stop].map(|bound| bound.map_or("std::nullopt".into(), |id| self.size(id)));
                format!("Sliced({shape}, {axis}, {start}, {stop}, {step})")
            }
            View::Along { like, axis } => format!("Along({shape}, {}, {axis})", self.name(like)),
        }
    }

    fn spelled(&mut self, extents: &[Extent]) -> String {
        let part = |&extent: &Extent| match extent {
            Extent::Inferred => Part::Size("Length(-1)".to_owned()),
            Extent::Size(size) => Part::Size(self.length(size)),
            Extent::Span { of, from: 0, to: None } => Part::Span(self.name(of)),
            Extent::Span { of, from, to } => {
                Part::Span(format!("Span({}, {})", self.name(of), join([from].into_iter().chain(to), ", ")))
            }
        };
        chained(&Vec::from_iter(extents.iter().map(part)))
    }
}

enum Part {
    Size(String),
    Span(String),
}

fn chained(parts: &[Part]) -> String {
    let code = |(Part::Size(code) | Part::Span(code)): &Part| code.clone();
    let runs = parts.chunk_by(|a, b| matches!((a, b), (Part::Size(_), Part::Size(_)))).map(|run| match run {
        [Part::Span(span)] => span.clone(),
        sizes => format!("Shape{}", braced(sizes.iter().map(code))),
    });
    match Vec::from_iter(runs).as_slice() {
        [] => "Shape()".to_owned(),
        [only] => only.clone(),
        several => format!("Chain({})", braced(several)),
    }
}
