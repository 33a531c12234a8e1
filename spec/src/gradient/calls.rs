//! Each operation of the IR as a call in the language, which is how it is looked up and how it is written.

use super::tape::Tape;
use crate::ir::{Combine, CompareOp, Convolution, Extent, LogicOp, NodeId, Op, Slide, Stepping, View, Window};
use crate::lower::{Traced, Value};

pub(super) fn comparison(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Lt => "less",
        CompareOp::Le => "less_equal",
        CompareOp::Gt => "greater",
        CompareOp::Ge => "greater_equal",
        CompareOp::Eq => "equal",
        CompareOp::Ne => "not_equal",
    }
}

fn reduction(combine: Combine) -> &'static str {
    match combine {
        Combine::Max => "amax",
        Combine::Min => "amin",
        Combine::Sum | Combine::Product => combine.name(),
    }
}

fn shape(extents: &[Extent], tape: &mut Tape<'_>) -> Value {
    let mut value = |extent: &Extent| match *extent {
        Extent::Inferred => tape.integer(-1),
        Extent::Size(size) => Value::Node(size),
        Extent::Span { of, from, to } => Value::Sizes { of, from, to },
    };
    match extents {
        [span @ Extent::Span { .. }] => value(span),
        _ => Value::List(extents.iter().map(value).collect()),
    }
}

impl Tape<'_> {
    pub(super) fn as_call(&mut self, id: NodeId) -> Traced {
        use Value::Node;
        let op = self.op(id);
        let operands = || Vec::from_iter(op.operands().into_iter().map(Node));
        match op {
            Op::Unary(function, _) => Traced::new(function.name(), operands()),
            Op::Binary(function, ..) => Traced::new(function.name(), operands()),
            Op::Compare(function, ..) => Traced::new(comparison(function), operands()),
            Op::Logic(LogicOp::And, ..) => Traced::new("logical_and", operands()),
            Op::Logic(LogicOp::Or, ..) => Traced::new("logical_or", operands()),
            Op::Logic(LogicOp::Xor, ..) => Traced::new("logical_xor", operands()),
            Op::Not(_) => Traced::new("logical_not", operands()),
            Op::Select(..) => Traced::new("where", operands()),
            Op::Arange(_) => Traced::new("arange", operands()),
            Op::Matmul(..) => Traced::new("matmul", operands()),
            Op::Cast(to, a) => Traced::new("cast", [Node(a), Value::DType(to)]),
            Op::Size(axes, a) => Traced::new("size", [Node(a), self.axes(axes)]),
            Op::View(view, a) => self.view_call(view, Node(a)),
            Op::Concat(axis, ..) => Traced::new("concatenate", [Value::List(operands()), self.integer(axis)]),
            Op::Reduce(how, axes, a) => Traced::new(reduction(how), [Node(a), self.axes(axes), self.truth(true)]),
            Op::Scan(how, axis, a) => Traced::new(format!("cum{}", how.name()), [Node(a), self.integer(axis)]),
            Op::Gather { axis, source, index } => {
                Traced::new("take_along_axis", [Node(source), Node(index), self.integer(axis)])
            }
            Op::Scatter { combine, axis, target, index, updates } => {
                let mut arguments = vec![Node(target), self.integer(axis), Node(index), Node(updates)];
                let function = match combine {
                    None => "scatter",
                    Some(Combine::Sum) => "scatter_add",
                    Some(how) => {
                        arguments.push(Value::Text(reduction(how).to_owned()));
                        "scatter_reduce"
                    }
                };
                Traced::new(function, arguments)
            }
            Op::Window(window, a) => self.window_call(window, Node(a)),
            Op::Conv { conv, x, weight, groups } => self.conv_call(conv, [x, weight, groups].map(Node)),
            Op::Input(_) | Op::Attr(_) | Op::Dim(_) | Op::Number(_) | Op::Integer(_) | Op::Truth(_) => {
                unreachable!("{op:?} has a name, or is a literal")
            }
        }
    }

    /// What the rule for an operation is filed under, where the function that it is written as does more than it.
    pub(super) fn rule_name(&self, id: NodeId) -> Option<&'static str> {
        let node = &self.graph()[id];
        Some(match node.op {
            Op::View(view, _) if view.swaps_last_axes() => "transposition",
            Op::Scatter { combine, .. } => match combine {
                None if matches!(node.origin.function.as_deref(), Some("scatter_reduce" | "index_fill")) => "put_last",
                None => "put",
                Some(Combine::Sum) => "put_sum",
                Some(Combine::Product) => "put_prod",
                Some(Combine::Max | Combine::Min) => "put_extreme",
            },
            Op::Window(Window { combine: Combine::Sum, .. }, _) => "window_sum",
            Op::Window(..) => "window_max",
            Op::Conv { conv, .. } if conv.transposed => "conv_transpose",
            Op::Conv { .. } => "conv",
            _ => return None,
        })
    }

    fn view_call(&mut self, view: View, x: Value) -> Traced {
        match view {
            View::Reshape(extents) => Traced::new("reshape", [x, shape(&extents, self)]),
            View::Broadcast(extents) => Traced::new("broadcast_to", [x, shape(&extents, self)]),
            View::Permute(axes) => Traced::new("permute", [x, self.integers(axes)]),
            View::Move { from, to } => Traced::new("moveaxis", [x, self.integer(from), self.integer(to)]),
            View::Insert(axis) => Traced::new("expand_dims", [x, self.integer(axis)]),
            View::Squeeze(axes) => Traced::new("squeeze", [x, self.axes(axes)]),
            View::Along { like, axis } => Traced::new("_along", [x, Value::Node(like), self.integer(axis)]),
            View::Slice { axis, start, stop, step } => {
                let [start, stop] = [start, stop].map(|bound| bound.map_or(Value::None, Value::Node));
                Traced::new("_slice", [x, self.integer(axis), start, stop, self.integer(step)])
            }
        }
    }

    /// One number if it is the same along every axis.
    fn setting<T: Copy>(&mut self, axes: &[T], of: fn(T) -> u16) -> Value {
        match axes.iter().all(|&axis| of(axis) == of(axes[0])) {
            true => self.integer(of(axes[0])),
            false => self.integers(axes.iter().copied().map(of)),
        }
    }

    fn window_call(&mut self, Window { combine, slides, ceil_mode }: Window, x: Value) -> Traced {
        let settings: [fn(Slide) -> u16; 3] = [|own| own.stride, |own| own.padding, |own| own.dilation];
        let [stride, padding, dilation] = settings.map(|of| self.setting(&slides, of));
        let (sizes, ceil_mode) = (self.integers(slides.iter().map(|slide| slide.size)), self.truth(ceil_mode));
        if combine == Combine::Sum {
            let arguments = [x, sizes, stride, padding, ceil_mode, self.truth(true), self.integer(1)];
            return Traced::new(format!("avg_pool{}d", slides.len()), arguments);
        }
        Traced::new(format!("max_pool{}d", slides.len()), [x, sizes, stride, padding, dilation, ceil_mode])
    }

    fn conv_call(&mut self, Convolution { steps, transposed }: Convolution, [x, weight, groups]: [Value; 3]) -> Traced {
        let settings: [fn(Stepping) -> u16; 4] =
            [|own| own.stride, |own| own.padding, |own| own.dilation, |own| own.output_padding];
        let [stride, padding, dilation, extra] = settings.map(|of| self.setting(&steps, of));
        if transposed {
            let arguments = [x, weight, Value::None, stride, padding, extra, groups, dilation];
            return Traced::new(format!("conv_transpose{}d", steps.len()), arguments);
        }
        Traced::new(format!("conv{}d", steps.len()), [x, weight, Value::None, stride, padding, dilation, groups])
    }
}
