//! What sort of number each node holds. It can depend on what `T` stands for, so one graph serves floats and integers.

use cannbot_base::DType;

use super::{BinaryOp, Combine, Graph, NodeId, Op, UnaryOp};
use crate::{Element, Types};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Not rounded until it is cast or stored.
    Real,
    /// Wraps at the dtype's width after each operation, as in NumPy. A bool tensor arrives as uint8.
    Integer(DType),
    Condition,
}

impl Kind {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Integer(DType::UInt8),
            _ if dtype.is_float() => Self::Real,
            _ => Self::Integer(dtype),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer(_))
    }

    fn promoted(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) if a != b && a.bytes() == b.bytes() => Self::Integer(DType::Int16),
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(if a.bytes() < b.bytes() { b } else { a }),
            _ => Self::Real,
        }
    }
}

impl UnaryOp {
    /// Whether an integer operand gives an integer.
    pub fn keeps_integers(self) -> bool {
        matches!(self, Self::Neg | Self::Abs | Self::Sign | Self::Floor | Self::Ceil | Self::Round | Self::Trunc)
    }
}

impl BinaryOp {
    /// Whether two integers give an integer. A power of integers is a real number unless it is written out as products.
    pub fn keeps_integers(self) -> bool {
        !matches!(self, Self::Div | Self::Pow)
    }
}

impl Graph {
    /// The kind of every node. `inputs` are the element types of the spec's inputs.
    ///
    /// An operand whose kind differs from the result's is converted first; so are the two sides of a comparison, to
    /// [`Self::common_kind`]. An output is converted as by a cast to its dtype.
    pub fn kinds(&self, inputs: &[Element], types: Types) -> Vec<Kind> {
        const WIDEST: Kind = Kind::Integer(DType::Int64);
        let mut kinds: Vec<Kind> = Vec::with_capacity(self.len());
        for (_, node) in self.nodes() {
            let of = |id: NodeId| kinds[id.index()];
            kinds.push(match node.op {
                Op::Input(index) => Kind::of(inputs[index].resolve(types)),
                Op::Cast(to, _) => Kind::of(to.resolve(types)),
                Op::Attr(_) | Op::Number(_) => Kind::Real,
                Op::Dim(_) | Op::Integer(_) | Op::Size(..) | Op::Arange(_) => WIDEST,
                Op::Truth(_) | Op::Compare(..) | Op::Logic(..) | Op::Not(_) => Kind::Condition,
                Op::Unary(function, a) if function.keeps_integers() => of(a),
                Op::Binary(function, a, b) if function.keeps_integers() => self.common_kind(&kinds, a, b),
                Op::Unary(..) | Op::Binary(..) | Op::Window(..) => Kind::Real,
                Op::Select(_, a, b) | Op::Concat(_, a, b) => self.common_kind(&kinds, a, b),
                Op::Reduce(Combine::Sum | Combine::Product, _, a) | Op::Scan(Combine::Sum | Combine::Product, _, a)
                    if of(a).is_integer() =>
                {
                    WIDEST
                }
                Op::View(_, a) | Op::Reduce(_, _, a) | Op::Scan(_, _, a) => of(a),
                Op::Gather { source, .. } => of(source),
                Op::Scatter { target, updates, .. } => self.common_kind(&kinds, target, updates),
                Op::Matmul(a, b) | Op::Conv { x: a, weight: b, .. } if of(a).is_integer() && of(b).is_integer() => {
                    Kind::Integer(DType::Int32)
                }
                Op::Matmul(..) | Op::Conv { .. } => Kind::Real,
            });
        }
        kinds
    }

    /// NumPy's promotion. A uniform integer is Python's: it takes the width of an integer tensor that it meets.
    pub fn common_kind(&self, kinds: &[Kind], a: NodeId, b: NodeId) -> Kind {
        let is_weak = |id: NodeId| self.is_python_scalar(id) && kinds[id.index()].is_integer();
        match (is_weak(a), is_weak(b)) {
            (true, false) => kinds[b.index()],
            (false, true) => kinds[a.index()],
            _ => kinds[a.index()].promoted(kinds[b.index()]),
        }
    }

    /// A uniform value stays one when it is spread over a shape, as the border of a pad is, or chosen by a condition.
    fn is_python_scalar(&self, id: NodeId) -> bool {
        match self[id].op {
            Op::View(_, a) => self.is_python_scalar(a),
            Op::Select(_, a, b) => self[a].uniform && self[b].uniform,
            _ => self[id].uniform,
        }
    }
}
