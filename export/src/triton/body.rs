//! The statements that compute a stage's terms, for one meaning of `T` and `U`.

use std::collections::BTreeMap;

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_compiler::text::{MAX_INLINE_LENGTH, Text, atom};
use cannbot_spec::ir::{Kind, NodeId, Op};
use cannbot_spec::{Element, Types};

use super::Program;
use super::arithmetic::{Form, Value, apply, triton_dtype};
use super::names::Names;
use super::parameters::{Parameters, Scalar};
use super::poly::{Poly, Symbol};
use super::stage::{Stage, Term};
use super::tiling::Tiling;

pub(super) const INDEX: Kind = Kind::Integer(DType::Int32);

pub(super) struct Body<'a> {
    pub(super) program: &'a Program,
    pub(super) stage: &'a Stage,
    pub(super) tiling: &'a Tiling,
    pub(super) types: Types,
    pub(super) parameters: &'a mut Parameters,
    pub(super) kinds: Vec<Kind>,
    pub(super) lines: Vec<String>,
    pub(super) indent: usize,
    /// The terms that are in scope.
    pub(super) values: BTreeMap<usize, Value>,
    uses: Vec<usize>,
}

/// The places that a tile's two dimensions go along.
pub(super) type Axes = [Option<Symbol>; 2];

impl<'a> Body<'a> {
    pub(super) fn new(program: &'a Program, at: usize, types: Types, parameters: &'a mut Parameters) -> Self {
        let (stage, tiling) = (&program.stages[at], &program.tilings[at]);
        let (kinds, uses, lines, values) = (program.spec.kinds(types), stage.use_counts(), Vec::new(), BTreeMap::new());
        Self { program, stage, tiling, types, parameters, kinds, lines, indent: 1, values, uses }
    }

    pub(super) fn line(&mut self, line: impl AsRef<str>) {
        self.lines.push(format!("{}{}", "    ".repeat(self.indent), line.as_ref()));
    }

    /// What is computed inside a loop or a branch is out of scope after it.
    pub(super) fn nested(&mut self, head: String, inside: impl FnOnce(&mut Self)) {
        let outside = self.values.clone();
        self.line(head);
        self.indent += 1;
        inside(self);
        self.indent -= 1;
        self.values = outside;
    }

    pub(super) fn assign(&mut self, name: &str, value: &Value) -> Value {
        self.line(format!("{name} = {}", value.text.code));
        Value::new(name, value.kind)
    }

    pub(super) fn size(&mut self, size: &Poly, name: &str) -> String {
        match size.constant() {
            Some(size) => size.to_string(),
            None => self.parameters.scalar(self.program, Scalar::Size(size.clone()), name),
        }
    }

    pub(super) fn tile_axes(&self) -> Axes {
        [self.tiling.rows, Some(self.tiling.columns)].map(|axis| axis.map(Symbol::Axis))
    }

    /// The variable that has the places along an axis.
    pub(super) fn axis_name(&self, axis: Symbol) -> String {
        match (axis, self.tile_axes()) {
            (_, [None, Some(only)]) if only == axis => "elements".to_owned(),
            (_, [Some(rows), _]) if rows == axis => "rows".to_owned(),
            (_, [_, Some(columns)]) if columns == axis => "columns".to_owned(),
            (Symbol::Axis(_), _) if self.tiling.outer.len() == 1 => "batch".to_owned(),
            (Symbol::Axis(axis), _) => format!("batch{}", self.tiling.outer.partition_point(|&own| own < axis)),
            _ => "depth".to_owned(),
        }
    }

    fn oriented(&self, prefix: &str, axis: Symbol, axes: Axes) -> String {
        let suffix = match axes {
            [Some(first), _] if first == axis => "[:, None]",
            [Some(_), Some(second)] if second == axis => "[None, :]",
            _ => "",
        };
        format!("{prefix}{}{suffix}", self.axis_name(axis))
    }

    /// An offset or a position, as summands. `owner` names its strides.
    pub(super) fn summands(&mut self, place: &Poly, axes: Axes, owner: &str) -> Vec<String> {
        let mut moving = Vec::from_iter(place.symbols().filter(|symbol| !matches!(symbol, Symbol::Size(_))));
        moving.sort_by_key(|&symbol| (axes.iter().position(|&own| own == Some(symbol)), symbol));
        moving.dedup();
        let start = moving.iter().fold(place.clone(), |place, &symbol| place.without(symbol));
        let mut summands = Vec::from_iter((!start.is(0)).then(|| self.size(&start, &format!("{owner}_start"))));
        for symbol in moving {
            let (variable, role) = match symbol {
                Symbol::Term(term) => (self.value(term).text.code, "place".to_owned()),
                _ => (self.oriented("", symbol, axes), self.axis_name(symbol).trim_end_matches('s').to_owned()),
            };
            summands.push(match place.stride(symbol) {
                stride if stride.is(1) => variable,
                stride => format!("{variable} * {}", self.size(&stride, &format!("{owner}_{role}_stride"))),
            });
        }
        summands
    }

    fn place(&mut self, place: &Poly) -> Text {
        match &self.summands(place, self.tile_axes(), "place")[..] {
            [] => Value::integer(0).text,
            [only] if !only.contains(" * ") => atom(only.clone()),
            summands => Text { code: summands.join(" + "), power: 1 },
        }
    }

    /// The lanes of a tile that are inside the tensor. `None` for a scalar.
    pub(super) fn mask(&self, offset: &Poly, axes: Axes) -> Option<String> {
        let varies = self.stage.axes_of([offset]);
        let is_used = |axis: &Symbol| !matches!(axis, Symbol::Axis(axis) if !varies.contains(axis));
        match Vec::from_iter(axes.into_iter().flatten().filter(is_used))[..] {
            [] => None,
            [_, _] if axes == self.tile_axes() => Some("inside".to_owned()),
            ref used => Some(join(used.iter().map(|&axis| self.oriented("in_", axis, axes)), " & ")),
        }
    }

    /// The variable of a term, which is the same in every pass.
    pub(super) fn name(&mut self, term: usize, otherwise: &str) -> String {
        self.parameters.variable(self.stage.names.get(&term).map_or(otherwise, String::as_str), term)
    }

    /// A term's value, in a variable unless it is a scalar's.
    pub(super) fn settled(&mut self, term: usize) -> Value {
        let value = self.value(term);
        if Names::is_one(&value.text.code) || matches!(self.stage.terms[term], Term::Scalar(_)) {
            return value;
        }
        let name = self.name(term, "term");
        let value = self.assign(&name, &value);
        self.values.insert(term, value.clone());
        value
    }

    pub(super) fn value(&mut self, term: usize) -> Value {
        if let Some(value) = self.values.get(&term) {
            return value.clone();
        }
        let (program, stage) = (self.program, self.stage);
        let (value, own_name) = match &stage.terms[term] {
            Term::Scalar(node) => return self.scalar(*node),
            Term::Apply(node, operands) => (self.applied(*node, operands), None),
            Term::Position(place) => match place.constant() {
                Some(place) => return Value::integer(place),
                None => (Value::of(self.place(place), INDEX), None),
            },
            Term::Load(access) if self.tiling.may_repeat(access, &program.shapes.sizes) => {
                return self.repeated(term, access);
            }
            Term::Load(access) => {
                let load = format!("tl.load({})", self.transfer(access, self.tile_axes(), ""));
                (self.loaded(access.buffer, load), Some(program.buffers[&access.buffer].as_str()))
            }
            Term::Product { node, factors, depth } => return self.product(term, *node, factors, depth),
            Term::Total(node) => (self.total(*node), Some("total")),
            Term::Picked(index, length) => {
                let (index, length) = (self.value(*index).tensor().text.code, self.size(length, "length"));
                (Value::new(format!("fn.place_along({index}, {length})"), INDEX), Some("place"))
            }
            Term::Spread { place, steps, sizes } => {
                let (place, steps) = (self.place(place).code, self.size(steps, "steps"));
                let sizes = join(sizes.iter().map(|size| self.size(size, "joint")), ", ");
                (Value::new(format!("fn.spread({place}, {steps}, {sizes})"), INDEX), Some("place"))
            }
            Term::Digit { place, pitch, size } => {
                let (place, pitch, size) =
                    (self.place(place).code, self.size(pitch, "pitch"), self.size(size, "length"));
                (Value::new(format!("{place} // {pitch} % {size}"), INDEX), Some("place"))
            }
            Term::Fold(..) => unreachable!("a reduction is computed in a pass before it is used"),
        };
        let is_named = own_name.is_some() || stage.names.contains_key(&term);
        let value = match is_named || self.uses[term] > 1 || value.text.code.len() > MAX_INLINE_LENGTH {
            true if own_name.is_some() || !Names::is_one(&value.text.code) => {
                let name = self.name(term, own_name.unwrap_or("term"));
                self.assign(&name, &value)
            }
            _ => value,
        };
        self.values.insert(term, value.clone());
        value
    }

    fn scalar(&mut self, node: NodeId) -> Value {
        let (program, kind) = (self.program, self.kinds[node.index()]);
        let scalar = match (program.spec.graph[node].op, program.shapes.wholes.get(&node)) {
            (Op::Number(literal), _) => return Value::real(literal.value()),
            (Op::Truth(truth), _) => return Value::integer(truth.into()).is_true(),
            (_, Some(size)) => match size.constant() {
                Some(value) => return Value::integer(value),
                None => Scalar::Size(size.clone()),
            },
            _ if kind == Kind::Real => Scalar::Real(node),
            _ => Scalar::Whole(node),
        };
        let name = self.parameters.scalar(program, scalar, program.name_of(node).unwrap_or("scalar"));
        match kind {
            Kind::Real => Value { form: Form::Argument, ..Value::new(name, kind) },
            Kind::Integer(_) => Value::new(name, INDEX),
            Kind::Condition => Value::new(name, INDEX).is_true(),
        }
    }

    fn applied(&mut self, node: NodeId, operands: &[usize]) -> Value {
        let operands = Vec::from_iter(operands.iter().map(|&operand| self.value(operand)));
        match self.program.spec.graph[node].op {
            Op::Cast(Element::Fixed(DType::Float32), _) => operands[0].to(Kind::Real),
            Op::Cast(to, _) => {
                // Through a pointer, one kernel serves every meaning of `T`.
                let (dtype, typed) = (to.resolve(self.types), self.parameters.pointer_to(&self.program.spec, to));
                let spelled = typed.map_or(triton_dtype(dtype), |pointer| format!("{pointer}.dtype.element_ty"));
                operands[0].rounded(dtype, &spelled)
            }
            op => apply(op, self.kinds[node.index()], &operands),
        }
    }
}
