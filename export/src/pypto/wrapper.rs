//! The function that a model calls: it checks the tensors, works out sizes and scalars, and lays the tensors on the frame.

use std::collections::{HashMap, HashSet};

use cannbot_base::text::join;
use cannbot_compiler::text::{ATOM, MAX_INLINE_LENGTH, Text, atom};
use cannbot_spec::Spec;
use cannbot_spec::ir::{Kind, NodeId, Op, View};

use super::frame::Frame;
use super::infer::places;
use super::python::{self, Body, Signature, tuple};
use super::shapes::{Axis, Size, SizeId, atoms_of};

pub(super) struct Wrapper<'a> {
    pub(super) spec: &'a Spec,
    pub(super) frame: &'a Frame,
    pub(super) signature: &'a Signature,
    pub(super) body: Body,
    /// The variables that a kernel can ask for, with their types.
    pub(super) scalars: Vec<(String, &'static str)>,
    sizes: HashMap<SizeId, String>,
    products: HashMap<Vec<SizeId>, String>,
    uniforms: HashMap<NodeId, Text>,
    /// Where each slice starts.
    offsets: HashMap<NodeId, String>,
    kinds: Vec<Kind>,
    uses: Vec<usize>,
}

impl<'a> Wrapper<'a> {
    /// With every size and scalar defined that a kernel can need.
    pub(super) fn new(spec: &'a Spec, frame: &'a Frame, signature: &'a Signature) -> Self {
        let mut wrapper = Self {
            spec,
            frame,
            signature,
            body: signature.body.beside(),
            scalars: signature.attrs.iter().map(|name| (name.clone(), "float")).collect(),
            sizes: HashMap::new(),
            products: HashMap::new(),
            uniforms: HashMap::new(),
            offsets: HashMap::new(),
            kinds: spec.kinds(spec.types()[0]),
            uses: spec.graph.use_counts(),
        };
        let (required, optional): (Vec<_>, Vec<_>) =
            (0..spec.inputs.len()).partition(|&input| spec.inputs[input].default.is_none());
        required.into_iter().chain(optional).for_each(|input| wrapper.accept(input));
        for (a, b) in &frame.shapes.equal {
            let [a, b] = [a, b].map(|sizes| match sizes[..] {
                [size] if a.len() == b.len() && [a[0], b[0]].iter().all(|&own| frame.shapes.is_group(own)) => {
                    wrapper.size(size)
                }
                _ => wrapper.product(sizes),
            });
            wrapper.refuse_if(
                &format!("{a} != {b}"),
                "ValueError",
                &format!("the sizes {{{a}}} and {{{b}}} must be equal"),
            );
        }
        let ports = frame.loads.values().map(|port| port.extents.clone());
        for extents in frame.nodes.iter().map(|&id| frame.extents(id)).chain(ports) {
            extents.iter().for_each(|sizes| drop(wrapper.product(sizes)));
        }
        for operand in frame.nodes.iter().flat_map(|&id| spec.graph[id].op.sources()).chain(spec.graph.outputs.clone())
        {
            if spec.graph[operand].uniform {
                wrapper.uniform(operand);
            }
        }
        for &id in &frame.nodes {
            if let (Op::View(View::Slice { start, .. }, source), Some(&axis)) =
                (spec.graph[id].op, frame.worked(id).first())
            {
                let start = start.map_or_else(|| "0".to_owned(), |start| wrapper.whole(start));
                let clamped = format!("range({})[{start}:].start", wrapper.extent(&frame.extents(source)[axis]));
                let offset =
                    if start.parse::<u64>().is_ok() { start } else { wrapper.define("offset", &clamped, "int") };
                wrapper.offsets.insert(id, offset);
            }
        }
        wrapper
    }

    /// The size of one of the frame's axes.
    pub(super) fn extent(&self, sizes: &[SizeId]) -> &str {
        &self.products[sizes]
    }

    pub(super) fn offset(&self, slice: NodeId) -> &str {
        &self.offsets[&slice]
    }

    pub(super) fn scalar(&self, id: NodeId) -> Text {
        self.uniforms[&id].clone()
    }

    fn refuse_if(&mut self, condition: &str, error: &str, message: &str) {
        let prefix = if message.contains('{') { "f" } else { "" };
        self.body.lines.extend([format!("if {condition}:"), format!("    raise {error}({prefix}\"{message}\")")]);
    }

    fn accept(&mut self, input: usize) {
        let (declared, name) = (&self.spec.inputs[input], &self.signature.inputs[input]);
        let (shape, dtype) = (&self.frame.shapes.inputs[input], self.signature.dtype(declared.element));
        if let Some(value) = declared.default {
            let shape = if declared.pattern.is_some() { self.shape(shape, false) } else { "()".to_owned() };
            let filled =
                format!("{}.new_full({shape}, {}, dtype={dtype})", self.signature.inputs[0], python::float(value));
            self.body.lines.extend([format!("if {name} is None:"), format!("    {name} = {filled}")]);
        }
        let is_new = atoms_of(shape).iter().any(|atom| !self.sizes.contains_key(&atom.size));
        let is_own = |axis: &Axis| match axis.atoms[..] {
            [atom] => !self.sizes.contains_key(&atom.size) && !self.frame.shapes.origins(atom.size).is_empty(),
            _ => false,
        };
        let are_distinct = HashSet::<SizeId>::from_iter(shape.iter().flat_map(Axis::sizes)).len() == shape.len();
        let tells_all = shape.iter().all(is_own) && are_distinct && dtype == format!("{name}.dtype");
        let rank = shape.iter().filter(|axis| axis.group.is_none()).count();
        if self.frame.shapes.lifted.contains(&input) {
            self.body.lines.push(format!("{name} = lifted({name}, {rank})"));
        } else if is_new && rank > 0 {
            let (test, more) = if rank < shape.len() { ("<", " or more") } else { ("!=", "") };
            let message = format!("{name} must have {rank}{more} dimensions, not {{{name}.dim()}}");
            self.refuse_if(&format!("{name}.dim() {test} {rank}"), "ValueError", &message);
        }
        let shape = self.shape(shape, false);
        if !tells_all {
            self.body.lines.push(format!("check_tensor(\"{name}\", {name}, {shape}, {dtype})"));
        }
    }

    fn define(&mut self, stem: &str, code: &str, annotation: &'static str) -> String {
        let name = self.body.assign(stem, code).code;
        self.scalars.push((name.clone(), annotation));
        name
    }

    /// An int or, for a group, a shape.
    fn size(&mut self, size: SizeId) -> String {
        if let Some(known) = self.sizes.get(&size) {
            return known.clone();
        }
        let (frame, inputs) = (self.frame, &self.signature.inputs);
        let (definition, stem) = &frame.shapes.sizes[size];
        let code = match definition {
            Size::Literal(literal) => return literal.to_string(),
            Size::Given { input, at } => format!("{}.shape[{at}]", inputs[*input]),
            Size::Group { input, from, to } => python::span(&inputs[*input], *from, *to),
            Size::Widest(origins) => {
                let is_group = frame.shapes.is_group(size);
                let shapes = origins.iter().map(|&own| if is_group { self.size(own) } else { tuple([self.size(own)]) });
                format!("torch.broadcast_shapes({}){}", join(shapes, ", "), if is_group { "" } else { "[0]" })
            }
            Size::Value(id) => self.whole(*id),
            Size::Sliced { of, start, stop } => {
                let [start, stop] = [start, stop].map(|bound| bound.map(|id| self.whole(id)).unwrap_or_default());
                format!("len(range({})[{start}:{stop}])", self.product(&[*of]))
            }
            Size::Sum(a, b) => format!("{} + {}", self.product(a), self.product(b)),
            Size::Share { of, by } => format!("share({}, {})", self.product(of), self.product(by)),
        };
        let name = self.define(stem, &code, "int");
        self.sizes.insert(size, name.clone());
        name
    }

    /// A variable or a literal.
    pub(super) fn product(&mut self, sizes: &[SizeId]) -> String {
        if let Some(known) = self.products.get(sizes) {
            return known.clone();
        }
        let shapes = &self.frame.shapes;
        let product = match sizes {
            [] => "1".to_owned(),
            &[size] if !shapes.is_group(size) => self.size(size),
            _ => {
                let factor = |&size: &SizeId| match shapes.is_group(size) {
                    true => format!("math.prod({})", self.size(size)),
                    false => self.size(size),
                };
                let code = join(sizes.iter().map(factor), " * ");
                let leads = shapes.inputs[0].len() > 1
                    && atoms_of(&shapes.inputs[0]).first().map(|own| own.size) == Some(sizes[0]);
                self.define(if leads { "rows" } else { "count" }, &code, "int")
            }
        };
        self.products.insert(sizes.to_vec(), product.clone());
        product
    }

    pub(super) fn shape(&mut self, shape: &[Axis], is_widened: bool) -> String {
        let shapes = &self.frame.shapes;
        let seen = |size| if is_widened { shapes.widest(size) } else { size };
        let entries = shape.iter().map(|axis| match axis.group {
            Some(group) if axis.atoms.is_empty() => format!("*[1] * len({})", self.size(group)),
            Some(group) => format!("*{}", self.size(seen(group))),
            None => self.product(&Vec::from_iter(axis.sizes().into_iter().map(seen))),
        });
        tuple(entries)
    }

    fn whole(&mut self, id: NodeId) -> String {
        let code = self.uniform(id).code;
        if self.kinds[id.index()].is_integer() { code } else { format!("int({code})") }
    }

    fn uniform(&mut self, id: NodeId) -> Text {
        if let Some(known) = self.uniforms.get(&id) {
            return known.clone();
        }
        let (graph, shapes, kind) = (&self.spec.graph, &self.frame.shapes, self.kinds[id.index()]);
        let op = graph[id].op;
        let mut text = match op {
            Op::Attr(index) => atom(self.signature.attrs[index].clone()),
            Op::Dim(index) => atom(self.product(shapes.dims[index].as_slice())),
            Op::Size(axes, a) => {
                let counted = places(shapes.of(a), axes).unwrap_or_default();
                atom(self.product(&Vec::from_iter(counted.into_iter().flat_map(|at| shapes.of(a)[at].sizes()))))
            }
            _ => {
                let operands = Vec::from_iter(op.operands().into_iter().map(|operand| self.uniform(operand)));
                python::scalar(graph, op, kind, &Vec::from_iter(&operands))
            }
        };
        let is_worked_out = !op.sources().is_empty() && (text.power < ATOM || text.code.ends_with(')'));
        let name = python::assigned(graph, id);
        if is_worked_out && (name.is_some() || self.uses[id.index()] > 1 || text.code.len() > MAX_INLINE_LENGTH / 2) {
            let annotation = match kind {
                Kind::Real => "float",
                Kind::Integer(_) => "int",
                Kind::Condition => "bool",
            };
            text = atom(self.define(name.unwrap_or("scalar"), &text.code, annotation));
        }
        self.uniforms.insert(id, text.clone());
        text
    }
}
