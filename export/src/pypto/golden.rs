//! The formula in plain PyTorch, in float32 as the kernel is.

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_compiler::text::{ATOM, MAX_INLINE_LENGTH, Text, atom, bracketed, call, common, infix};
use cannbot_spec::ir::{Axes, BinaryOp, Combine, Extent, Kind, NodeId, Op, UnaryOp, View};
use cannbot_spec::{Dim, Element, Spec, Types};

use super::python::{self, Body, Signature, list, torch_dtype, tuple};

struct Golden<'a> {
    spec: &'a Spec,
    signature: &'a Signature,
    types: &'a [Types],
    /// For each of `types`, the kind of every node.
    kinds: Vec<Vec<Kind>>,
    texts: Vec<Text>,
    body: Body,
}

/// The body of the golden, for the dtypes that have a kernel.
pub(super) fn body(spec: &Spec, signature: &Signature, types: &[Types]) -> Vec<String> {
    let (graph, kinds) = (&spec.graph, types.iter().map(|&types| spec.kinds(types)).collect());
    let texts = vec![Text::default(); graph.len()];
    let mut golden = Golden { spec, signature, types, kinds, texts, body: signature.body.beside() };
    golden.fill_optional();
    let uses = graph.use_counts();
    for (id, node) in graph.live_nodes() {
        let mut text = golden.node(id);
        let name = match node.op {
            Op::Input(index) => Some(format!("{}_wide", signature.inputs[index])),
            Op::Dim(index) => Some(spec.dims[index].clone()),
            _ => python::assigned(graph, id).map(str::to_owned),
        };
        let is_plain = !text.code.contains(['(', '[', ' ']);
        let is_long = text.code.len() > MAX_INLINE_LENGTH;
        if !is_plain && (name.is_some() || uses[id.index()] > 1 || is_long) {
            text = golden.body.assign(name.as_deref().unwrap_or(python::stem(node.op)), &text.code);
        }
        golden.texts[id.index()] = text;
    }
    let results = spec.outputs.iter().zip(&graph.outputs).map(|(output, &id)| golden.cast(id, output.element));
    let results = format!("return {}", join(results, ", "));
    [golden.body.lines, vec![results]].concat()
}

impl Golden<'_> {
    fn fill_optional(&mut self) {
        for (input, name) in self.spec.inputs.iter().zip(&self.signature.inputs) {
            let Some(value) = input.default else { continue };
            let shape = tuple(input.pattern.iter().flat_map(|pattern| &pattern.0).map(|dim| self.dimension(dim)));
            let (first, dtype) = (&self.signature.inputs[0], self.signature.dtype(input.element));
            let filled = format!("    {name} = {first}.new_full({shape}, {}, dtype={dtype})", python::float(value));
            self.body.lines.extend([format!("if {name} is None:"), filled]);
        }
    }

    /// An entry of a type, from the first required input that has it too.
    fn dimension(&self, dim: &Dim) -> String {
        let spelling = |dim: &Dim| match dim {
            Dim::Rest => String::new(),
            Dim::Name(text) | Dim::Computed(_, text) => text.clone(),
        };
        let required = self.spec.inputs.iter().zip(&self.signature.inputs).filter(|(input, _)| input.default.is_none());
        let mut found = required.filter_map(|(input, name)| {
            let pattern = input.pattern.as_ref()?;
            let at = pattern.0.iter().position(|own| spelling(own) == spelling(dim))?;
            let after = (pattern.0.len() - 1 - at) as isize;
            Some(match dim {
                Dim::Rest => format!("*{}", python::span(name, at as isize, (after > 0).then_some(-after))),
                _ => format!("{name}.shape[{}]", pattern.axis(at)),
            })
        });
        found.next().unwrap_or_else(|| spelling(dim))
    }

    fn can_be(&self, id: NodeId, test: impl Fn(Kind) -> bool) -> bool {
        self.kinds.iter().any(|kinds| test(kinds[id.index()]))
    }

    fn is_always_float(&self, element: Element) -> bool {
        self.types.iter().all(|&types| element.resolve(types).is_float())
    }

    /// A node as a tensor, on which a method can be called.
    fn tensor(&self, id: NodeId) -> String {
        let text = &self.texts[id.index()];
        if self.spec.graph[id].uniform { format!("torch.tensor({})", text.code) } else { bracketed(text, ATOM) }
    }

    fn whole(&self, id: NodeId) -> String {
        let code = &self.texts[id.index()].code;
        if self.can_be(id, Kind::is_integer) { code.clone() } else { format!("int({code})") }
    }

    fn cast(&self, id: NodeId, to: Element) -> String {
        match self.is_always_float(to) || to == Element::Fixed(DType::Bool) {
            true => format!("{}.to({})", self.tensor(id), self.signature.dtype(to)),
            false => format!("cast({}, {})", self.tensor(id), self.signature.dtype(to)),
        }
    }

    fn widened(&self, tensor: &str, element: Element) -> Text {
        let is_integer =
            |&types: &Types| !matches!(element.resolve(types), DType::Bool) && !element.resolve(types).is_float();
        atom(match element {
            Element::Fixed(DType::Float32) => tensor.to_owned(),
            _ if self.is_always_float(element) => format!("{tensor}.float()"),
            _ if self.types.iter().all(is_integer) => tensor.to_owned(),
            _ => format!("widened({tensor})"),
        })
    }

    fn node(&self, id: NodeId) -> Text {
        let (graph, op) = (&self.spec.graph, self.spec.graph[id].op);
        let operands = Vec::from_iter(op.sources().into_iter().map(|operand| &self.texts[operand.index()]));
        atom(match op {
            Op::Input(index) => return self.widened(&self.signature.inputs[index], self.spec.inputs[index].element),
            Op::Attr(index) => self.signature.attrs[index].clone(),
            Op::Dim(index) => self.dimension(&Dim::Name(self.spec.dims[index].clone())),
            Op::Size(Axes::All, a) => format!("{}.numel()", self.tensor(a)),
            Op::Size(Axes::Listed(axes), a) => {
                let code = join(axes.iter().map(|axis| format!("{}.shape[{axis}]", self.tensor(a))), " * ");
                return Text { code, power: if axes.len() == 1 { ATOM } else { 2 } };
            }
            _ if graph[id].uniform => return python::scalar(graph, op, self.kinds[0][id.index()], &operands),
            Op::Arange(count) => format!("torch.arange({})", self.whole(count)),
            Op::Cast(to, a) => return self.widened(&self.cast(a, to), to),
            Op::View(view, a) => self.view(view, &self.tensor(a)),
            Op::Concat(axis, a, b) => format!("torch.cat([{}, {}], dim={axis})", self.tensor(a), self.tensor(b)),
            Op::Reduce(Combine::Product, Axes::All, a) => {
                format!("{0}.prod().reshape([1] * {0}.dim())", self.tensor(a))
            }
            Op::Reduce(Combine::Product, Axes::Listed(axes), a) => {
                self.tensor(a) + &join(axes.iter().map(|axis| format!(".prod(dim={axis}, keepdim=True)")), "")
            }
            Op::Reduce(combine, axes, a) => {
                let dims = match axes {
                    Axes::Listed(axes) if axes.len() == 1 => axes[0].to_string(),
                    Axes::Listed(axes) => tuple(axes),
                    _ => "()".to_owned(),
                };
                format!(
                    "{}.{}(dim={dims}, keepdim=True)",
                    self.tensor(a),
                    ["sum", "prod", "amax", "amin"][combine as usize]
                )
            }
            Op::Scan(_, axis, a) => format!("{}.cumsum(dim={axis})", self.tensor(a)),
            Op::Gather { axis, source, index } => {
                format!("take({}, {}, {axis})", self.tensor(source), self.tensor(index))
            }
            Op::Matmul(a, b) => return infix("@", 2, &[&self.factor(id, a), &self.factor(id, b)]),
            _ => return self.element_wise(op, &operands),
        })
    }

    /// The Cube takes a computed factor in its own dtype, and sums int8 in int32.
    fn factor(&self, product: NodeId, id: NodeId) -> Text {
        let (spec, tensor) = (self.spec, self.tensor(id));
        if self.can_be(product, Kind::is_integer) {
            let is_mixed = self.can_be(product, |kind| kind == Kind::Real);
            return atom(format!("{tensor}.{}()", if is_mixed { "double" } else { "int" }));
        } else if self.can_be(id, Kind::is_integer) {
            return atom(format!("{tensor}.float()"));
        }
        let taken = |types| spec.cube_dtype(product, types).unwrap_or(DType::Float32);
        let is_rounded = |(&types, kinds): (_, &Vec<Kind>)| {
            taken(types).bytes() == 2 && spec.graph.stored_dtype(id, kinds, &spec.input_elements(), types).is_none()
        };
        if !self.types.iter().zip(&self.kinds).any(is_rounded) {
            return self.texts[id.index()].clone();
        }
        let entry =
            |&types: &Types| format!("{}: {}", self.signature.key(spec, Some(types)), torch_dtype(taken(types)));
        let dtype = match self.types.iter().all(|&types| taken(types) == types.t) {
            true => self.signature.dtype(Element::Generic),
            false => format!("{{{}}}[{}]", join(self.types.iter().map(entry), ", "), self.signature.key(spec, None)),
        };
        atom(format!("{tensor}.to({dtype}).float()"))
    }

    fn element_wise(&self, op: Op, operands: &[&Text]) -> Text {
        let graph = &self.spec.graph;
        if let Some(root) = python::rsqrt(graph, op, operands[operands.len() - 1], "torch") {
            return root;
        }
        match op {
            Op::Unary(UnaryOp::Sign, a) => atom(format!("torch.where({0}.isnan(), {0}, {0}.sign())", self.tensor(a))),
            Op::Binary(function @ (BinaryOp::Max | BinaryOp::Min), a, b) if graph[a].uniform || graph[b].uniform => {
                let (tensor, limit) = if graph[a].uniform { (b, operands[0]) } else { (a, operands[1]) };
                let side = if function == BinaryOp::Max { "min" } else { "max" };
                atom(format!("{}.clamp({side}={})", self.tensor(tensor), limit.code))
            }
            Op::Binary(BinaryOp::Pow, a, _) if self.can_be(a, Kind::is_integer) && !graph[a].uniform => {
                atom(format!("torch.pow({}.float(), {})", self.tensor(a), operands[1].code))
            }
            Op::Binary(BinaryOp::Pow, ..) => call("torch.pow", operands),
            Op::Binary(BinaryOp::FloorDiv, ..) => infix("//", 2, operands),
            Op::Binary(BinaryOp::Mod, ..) => infix("%", 2, operands),
            // PyTorch would wrap a literal into the dtype of the tensor.
            Op::Compare(function, a, b)
                if graph.literal(b).is_some_and(|own| !(0.0..=127.0).contains(&own)) && self.is_narrow(a) =>
            {
                infix(function.symbol(), 0, &[&atom(format!("{}.double()", self.tensor(a))), operands[1]])
            }
            Op::Logic(function, a, b) => infix(function.symbol(), 0, &[&atom(self.tensor(a)), &atom(self.tensor(b))]),
            Op::Not(a) => Text { code: format!("~{}", self.tensor(a)), power: ATOM - 1 },
            Op::Select(condition, ..) if graph[condition].uniform => {
                call("torch.where", &[&atom(self.tensor(condition)), operands[1], operands[2]])
            }
            Op::Select(..) => call("torch.where", operands),
            Op::Unary(function, _) if function != UnaryOp::Neg => call(&format!("torch.{}", function.name()), operands),
            Op::Binary(function @ (BinaryOp::Max | BinaryOp::Min), ..) => {
                call(&format!("torch.{}", function.name()), operands)
            }
            _ => common(op, operands).expect("the frame has refused all else"),
        }
    }

    fn is_narrow(&self, id: NodeId) -> bool {
        self.can_be(id, |kind| matches!(kind, Kind::Integer(dtype) if dtype.bytes() < 4))
    }

    fn extents(&self, extents: &[Extent]) -> String {
        tuple(extents.iter().map(|&extent| match extent {
            Extent::Inferred => "-1".to_owned(),
            Extent::Size(size) => self.whole(size),
            Extent::Span { of, from, to } => {
                format!("*{}", python::span(&self.tensor(of), from.into(), to.map(isize::from)))
            }
        }))
    }

    fn view(&self, view: View, a: &str) -> String {
        match view {
            View::Reshape(extents) => format!("{a}.reshape({})", self.extents(&extents)),
            View::Broadcast(extents) => {
                format!("{a}.expand(torch.broadcast_shapes({a}.shape, {}))", self.extents(&extents))
            }
            View::Permute(axes) => format!("{a}.permute({})", list(axes)),
            View::Move { from, to } => format!("{a}.movedim({from}, {to})"),
            View::Insert(axis) => format!("{a}.unsqueeze({axis})"),
            View::Squeeze(Axes::Listed(axes)) if axes.len() == 1 => format!("{a}.squeeze({})", axes[0]),
            View::Squeeze(Axes::Listed(axes)) => format!("{a}.squeeze({})", tuple(axes)),
            View::Squeeze(_) => format!("{a}.reshape(())"),
            View::Along { like, axis } => format!("along({a}, {}.dim(), {axis})", self.tensor(like)),
            View::Slice { axis, start, stop, .. } => {
                let [start, stop] = [start, stop].map(|bound| bound.map(|id| self.whole(id)).unwrap_or_default());
                match usize::try_from(axis) {
                    Ok(before) => format!("{a}[{}{start}:{stop}]", ":, ".repeat(before)),
                    Err(_) => format!("{a}[..., {start}:{stop}{}]", ", :".repeat(usize::from(axis.unsigned_abs()) - 1)),
                }
            }
        }
    }
}
