//! Binding a spec to concrete dtypes, shapes and attribute values.

mod like;
mod partial;
mod products;
mod search;

use std::ops::Range;
use std::sync::LazyLock;

use cannbot_base::{Error, Result, Shape, text};

use crate::ir::{Graph, Misfit, NodeId, Resolved};
use crate::lower::{self, Names};
use crate::syntax::{self, Expr};
use crate::{Dim, Pattern, Spec, TensorDecl, Types};

/// What a value between two operations takes for each element.
const INTERMEDIATE_BYTES: u64 = 4;

/// One shape for each input, in the spec's order.
pub type Shapes = Vec<Shape>;

/// Everything that is fixed for one call of an operator, but the elements.
#[derive(Debug, Clone, PartialEq)]
pub struct Binding {
    pub types: Types,
    pub inputs: Shapes,
    pub outputs: Shapes,
    /// In the order of the spec's attributes. No shape depends on them.
    pub attrs: Vec<f64>,
    pub sizes: Sizes,
}

/// What `...` and each dimension name stand for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sizes {
    /// Where no input has `...`, the shape of the first that has no brackets.
    pub rest: Vec<u64>,
    /// In the order of the spec's dimension names.
    pub named: Vec<u64>,
}

/// [`Sizes`], as far as some of the inputs tell them.
#[derive(Clone)]
struct Known {
    rest: Option<Vec<u64>>,
    named: Vec<Option<u64>>,
}

impl Known {
    fn or(&self, rest: &[u64], named: impl Fn(usize) -> u64) -> Sizes {
        let named = self.named.iter().enumerate().map(|(index, size)| size.unwrap_or_else(|| named(index)));
        Sizes { rest: self.rest.as_deref().unwrap_or(rest).to_vec(), named: named.collect() }
    }
}

/// Why shapes do not fit. Finding a statement takes time, so a search leaves that undone.
enum Unfit {
    Signature(Error),
    Formula(Misfit),
}

impl Spec {
    /// Checks that shapes fit the spec and the limit on bytes. Attributes start at their defaults.
    pub fn bind(&self, types: impl Into<Types>, shapes: &[Shape]) -> Result<Binding> {
        self.bind_within(types.into(), shapes, Shape::MAX_CASE_BYTES)
    }

    /// As [`Self::bind`], for a call whose elements are never held.
    pub fn bind_for_timing(&self, types: impl Into<Types>, shapes: &[Shape]) -> Result<Binding> {
        self.bind_within(types.into(), shapes, Shape::MAX_TIMED_BYTES)
    }

    fn bind_within(&self, types: Types, shapes: &[Shape], max_bytes: u64) -> Result<Binding> {
        let types = self.built_types(types)?;
        let (sizes, outputs, resolved) = self.fit(shapes).map_err(|unfit| self.explain(unfit))?;
        let attrs = self.attrs().values().copied().collect();
        let binding = Binding { types, inputs: shapes.to_vec(), outputs, attrs, sizes };
        let limit = text::byte_size(max_bytes);
        if self.bytes(&binding) > max_bytes {
            let (shape, bytes, dtype) = (&shapes[0], text::byte_size(self.bytes(&binding)), types.t);
            return Err(Error::input(format!(
                "the tensors of shape {shape} take {bytes} in {dtype}; the limit is {limit}"
            )));
        }
        let largest = shapes.iter().chain(&binding.outputs).map(Shape::elements).max().unwrap_or(0);
        let allowed = largest.max(max_bytes / INTERMEDIATE_BYTES);
        match self.graph.nodes().zip(&resolved.shapes).find(|(_, shape)| shape.elements() > allowed) {
            Some(((node, _), shape)) => {
                let bytes = text::byte_size(shape.elements() * INTERMEDIATE_BYTES);
                let message = format!("a value of shape {shape} would take {bytes}; the limit is {limit}");
                Err(self.at_node(node, Error::input(message)))
            }
            None => Ok(binding),
        }
    }

    fn built_types(&self, Types { t, u }: Types) -> Result<Types> {
        let refuse = |what: String, whose, known| {
            Err(Error::input(format!("`{}` is not built for {what}", self.name()))
                .with_help(format!("{whose} are {}", text::join(known, ", "))))
        };
        match () {
            () if !self.dtypes.contains(&t) => refuse(t.to_string(), "its dtypes", &self.dtypes),
            () if self.second_dtypes.is_empty() => Ok(t.into()),
            () if !self.second_dtypes.contains(&u) => {
                refuse(format!("U = {u}"), "the dtypes of U", &self.second_dtypes)
            }
            () => Ok(Types { t, u }),
        }
    }

    /// The shape of every node and the value of every uniform one, for a binding of this spec.
    pub fn resolved(&self, binding: &Binding) -> Resolved {
        let resolved = self.graph.resolve(&binding.inputs, &binding.attrs, &binding.sizes.named);
        resolved.expect("the shapes were bound, and none depends on an attribute")
    }

    /// What the inputs and outputs hold together.
    pub fn bytes(&self, binding: &Binding) -> u64 {
        let shapes = binding.inputs.iter().chain(&binding.outputs);
        self.tensors().zip(shapes).map(|(tensor, shape)| shape.bytes(tensor.element.resolve(binding.types))).sum()
    }

    fn explain(&self, unfit: Unfit) -> Error {
        match unfit {
            Unfit::Signature(error) => error,
            Unfit::Formula(Misfit { node, message }) => self.at_node(node, Error::input(message)),
        }
    }

    /// The sizes and the outputs' shapes that follow from the inputs' shapes.
    fn fit(&self, shapes: &[Shape]) -> Result<(Sizes, Shapes, Resolved), Unfit> {
        let sizes = self.sizes_of(shapes).map_err(Unfit::Signature)?;
        let attrs: Vec<f64> = self.attrs().values().copied().collect();
        self.check_modelled(shapes, &sizes)?;
        let resolved = self.graph.resolve(shapes, &attrs, &sizes.named).map_err(Unfit::Formula)?;
        let mut outputs = Vec::new();
        for (index, output) in self.outputs.iter().enumerate() {
            let declared = self.held_to(output).map(|pattern| self.shape_of(output, pattern, &sizes));
            let declared = declared.transpose().map_err(Unfit::Signature)?;
            let Some(&node) = self.graph.outputs.get(index) else {
                outputs.extend(declared);
                continue;
            };
            let (name, found) = (&output.name, &resolved.shapes[node.index()]);
            let overwritten = output.overwrites.map(|input| &shapes[input]).filter(|shape| *shape != found);
            let message = match (overwritten, declared.filter(|shape| shape != found)) {
                (Some(shape), _) => format!("`{name}` comes out as {found}, but is written in place of {shape}"),
                (_, Some(shape)) => format!("`{name}` comes out as {found}, but {} is {shape}", output.type_text()),
                (None, None) => {
                    outputs.push(found.clone());
                    continue;
                }
            };
            return Err(Unfit::Formula(Misfit { node, message }));
        }
        Ok((sizes, outputs, resolved))
    }

    /// The pattern that a tensor is held to. Nothing can be inferred from Python, so there no brackets mean `[...]`.
    fn held_to<'a>(&self, tensor: &'a TensorDecl) -> Option<&'a Pattern> {
        static REST: LazyLock<Pattern> = LazyLock::new(|| Pattern(vec![Dim::Rest]));
        match &tensor.pattern {
            None => self.reference().map(|_| &*REST),
            // `y: T[...]` beside `x: T` has no `...` to agree with, and takes what `compute` gives.
            Some(pattern) if pattern.is_open() && self.reference().is_none() && self.rest_input().is_none() => None,
            Some(pattern) => Some(pattern),
        }
    }

    /// The first input that has `...`, with how many dimensions stand before it and after it.
    pub fn rest_input(&self) -> Option<(usize, usize, usize)> {
        self.inputs.iter().enumerate().find_map(|(index, input)| {
            let dims = &input.pattern.as_ref()?.0;
            let before = dims.iter().position(|dim| matches!(dim, Dim::Rest))?;
            Some((index, before, dims.len() - before - 1))
        })
    }

    /// Reads `...` and the dimension names off the inputs' shapes, and checks that all the shapes agree with them.
    pub fn sizes_of(&self, shapes: &[Shape]) -> Result<Sizes> {
        if shapes.len() != self.inputs.len() {
            return Err(Error::input(format!("expected {} shapes, one for each input", self.inputs.len())));
        }
        let given = || self.inputs.iter().zip(shapes);
        let open = given().find(|(input, _)| self.held_to(input).is_none() && input.like.is_none());
        let sizes = self.known(given())?.or(open.map_or(&[], |(_, shape)| shape.dims()), |_| 0);
        for (input, shape) in given() {
            let Some(pattern) = self.held_to(input) else { continue };
            let error = || misfit(input, shape, pattern);
            match self.shape_of(input, pattern, &sizes) {
                Ok(wanted) if wanted == *shape => {}
                Ok(wanted) => {
                    let hint = if pattern.is_open() { "; a type with no brackets would broadcast" } else { "" };
                    return Err(error().with_help(format!("here {pattern} is {wanted}{hint}")));
                }
                Err(_) => return Err(error()),
            }
        }
        Ok(sizes)
    }

    /// The first mention of a name is the one that holds.
    fn known<'a>(&self, given: impl Iterator<Item = (&'a TensorDecl, &'a Shape)>) -> Result<Known> {
        let mut known = Known { rest: None, named: vec![None; self.dims.len()] };
        let given: Vec<_> = given.collect();
        for &(input, shape) in &given {
            let Some(pattern) = self.held_to(input) else { continue };
            let (dims, (least, open)) = (shape.dims(), pattern.rank());
            if dims.len() < least || (dims.len() > least && !open) {
                return Err(misfit(input, shape, pattern));
            }
            for (index, dim) in pattern.0.iter().enumerate() {
                match dim {
                    Dim::Rest => _ = known.rest.get_or_insert_with(|| dims[index..][..dims.len() - least].to_vec()),
                    Dim::Name(name) => {
                        let size = dims[pattern.axis(index).rem_euclid(dims.len() as isize) as usize];
                        known.named[self.dim_index(name)].get_or_insert(size);
                    }
                    Dim::Computed(..) => {}
                }
            }
        }
        for solved in &self.solved {
            let source = given.iter().find(|(input, _)| input.name == self.inputs[solved.input].name);
            let Some(dims) = source.map(|(_, shape)| shape.dims()).filter(|_| known.named[solved.dim].is_none()) else {
                continue;
            };
            let at = |value| {
                self.scalar(&solved.expr, &known.or(&[], |dim| if dim == solved.dim { value } else { 1 }), None)
            };
            let size = dims[solved.axis.rem_euclid(dims.len() as isize) as usize] as f64;
            known.named[solved.dim] = Some(((size - at(0)?) / (at(1)? - at(0)?).max(1.0)) as u64);
        }
        Ok(known)
    }

    /// Gives a shape to each optional input that a call leaves out: what its brackets say, or else the first input's
    /// if that fits the formula.
    pub fn complete(&self, given: &[Option<Shape>]) -> Result<Shapes> {
        let present = self.inputs.iter().zip(given).filter_map(|(input, shape)| Some((input, shape.as_ref()?)));
        let sizes = self.known(present)?.or(&[], |_| 1);
        let with_open = |open: &Shape| -> Result<Shapes> {
            let shape = |(input, shape): (&TensorDecl, &Option<Shape>)| match (shape, self.held_to(input)) {
                (Some(shape), _) => Ok(shape.clone()),
                _ if input.default.is_none() => Err(Error::input(format!("the input `{}` is missing", input.name))),
                (None, Some(pattern)) => self.shape_of(input, pattern, &sizes),
                (None, None) => Ok(open.clone()),
            };
            self.inputs.iter().zip(given).map(shape).collect()
        };
        let alike = with_open(&given.first().cloned().flatten().unwrap_or_default())?;
        if self.fit(&alike).is_ok() { Ok(alike) } else { with_open(&Shape::default()) }
    }

    fn dim_index(&self, name: &str) -> usize {
        self.dims.iter().position(|own| own == name).expect("an input binds every dimension name")
    }

    /// Adds an entry of one of this spec's patterns to a graph, as a uniform node. `None` for `...`.
    pub fn dimension(&self, graph: &mut Graph, dim: &Dim) -> Option<NodeId> {
        let names = if self.solved.is_empty() { Names::Sizes } else { Names::All };
        match dim {
            Dim::Rest => None,
            Dim::Name(name) => lower::scalar(graph, &syntax::parse_expression(name).ok()?, self, names).ok(),
            Dim::Computed(expr, _) => lower::scalar(graph, expr, self, names).ok(),
        }
    }

    /// What a tensor's brackets come to with these sizes.
    pub fn shape_of(&self, tensor: &TensorDecl, pattern: &Pattern, sizes: &Sizes) -> Result<Shape> {
        let mut dims = Vec::new();
        for dim in &pattern.0 {
            match dim {
                Dim::Rest => dims.extend(&sizes.rest),
                Dim::Name(name) => dims.push(sizes.named[self.dim_index(name)]),
                Dim::Computed(expr, text) => match self.scalar(expr, sizes, None)? {
                    size if size >= 0.0 && size.fract() == 0.0 => dims.push(size as u64),
                    size => {
                        let name = &tensor.name;
                        return Err(Error::input(format!("the dimension `{text}` of `{name}` would be {size}")));
                    }
                },
            }
        }
        Shape::new(dims)
    }

    /// The value of a dimension, or of a bound if the inputs' shapes and the attributes are given.
    fn scalar(&self, expr: &Expr, sizes: &Sizes, binding: Option<&Binding>) -> Result<f64> {
        let mut graph = Graph::default();
        let names = if binding.is_some() { Names::All } else { Names::Sizes };
        let node = lower::scalar(&mut graph, expr, self, names).map_err(|mistake| mistake.error)?;
        graph.outputs.push(node);
        let (inputs, attrs) = binding.map_or((&[][..], &[][..]), |binding| (&binding.inputs, &binding.attrs));
        let resolved = graph.resolve(inputs, attrs, &sizes.named).map_err(|misfit| Error::input(misfit.message))?;
        Ok(resolved.scalars[node.index()])
    }

    /// The domain that tests draw an input from, if the spec gives one.
    pub fn range(&self, input: &TensorDecl, binding: &Binding) -> Result<Option<Range<f64>>> {
        let Some([low, high]) = &input.range else { return Ok(None) };
        Ok(Some(self.scalar(low, &binding.sizes, Some(binding))?..self.scalar(high, &binding.sizes, Some(binding))?))
    }
}

fn misfit(input: &TensorDecl, shape: &Shape, pattern: &Pattern) -> Error {
    Error::input(format!("the shape {shape} of `{}` does not fit {pattern}", input.name))
}
