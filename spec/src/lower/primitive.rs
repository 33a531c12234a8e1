//! The functions whose body in the library is `...`: most stand for one operation of the IR.

use cannbot_base::Shape;

use super::value::{MAX_ITEMS, too_long};
use super::{Given, Lowering, Value};
use crate::ir::resolve::position;
use crate::ir::{Axes, Axis, Combine, Convolution, Extent, NodeId, Op, PerAxis, Slide, Stepping, View, Window};
use crate::syntax::Parsed;

impl Lowering<'_> {
    pub(super) fn primitive(&mut self, name: &str, given: &[Given]) -> Parsed<Value> {
        match (name, given) {
            ("len", [list]) => self.items(list).map(|items| self.integer(items.len() as i64)),
            ("range", [start, stop, step]) => self.range(start, stop, step),
            ("zip", [lists]) => self.zip(lists),
            ("_fixed_rank", [x]) => {
                let x = self.node(x)?;
                Ok(self.fixed_rank(x).map_or(Value::None, |rank| self.integer(rank as i64)))
            }
            ("_usual_rank", [x]) => self.node(x).map(|x| self.integer(self.usual_rank(x) as i64)),
            ("_least_rank", [x]) => self.node(x).map(|x| self.integer(self.least_rank(x) as i64)),
            ("_known_size", [x, axis]) => {
                let (x, axis) = (self.node(x)?, self.axis(axis)?);
                Ok(match self.spelled_size(x, axis as usize).and_then(|size| size.parse().ok()) {
                    Some(size) => self.integer(size),
                    None => self.size_of(x, axis),
                })
            }
            ("_loose_axes", [x, index, axis]) => {
                let (x, index) = (self.node(x)?, self.node(index)?);
                let sizes = |at| self.spelled_size(x, at).zip(self.spelled_size(index, at));
                let is_loose = |&at: &usize| sizes(at).is_some_and(|(own, other)| own != other);
                let loose: Vec<usize> = self.other_axes(index, axis)?.into_iter().filter(is_loose).collect();
                Ok(Value::List(loose.into_iter().map(|at| self.integer(at as i64)).collect()))
            }
            ("_sort", [x]) => Ok(Value::Text(self.sort(&x.value).to_owned())),
            ("_is_scalar", [x]) => Ok(self.truth(matches!(x.value, Value::Node(node) if self.graph[node].uniform))),
            ("_is_literal", [x]) => Ok(self.truth(self.is_literal(&x.value))),
            ("_refuse", [given @ Given { value: Value::Text(message), .. }]) => Err(given.mistake(message)),
            _ => self.operation(name, given).map(Value::Node),
        }
    }

    fn operation(&mut self, name: &str, given: &[Given]) -> Parsed<NodeId> {
        let op = match (name, given) {
            ("where", [condition, then, otherwise]) => return self.select(condition, then, otherwise),
            ("concatenate", [tensors, axis]) => return self.concatenate(tensors, axis),
            ("_arange", [count]) => Op::Arange(self.size(count)?),
            ("size", [x, axis]) => Op::Size(self.axes(axis)?, self.node(x)?),
            ("_reduce", [how, x, axis]) => Op::Reduce(combine(how)?, self.axes(axis)?, self.number(x)?),
            ("_sum_stretched", [x, shape]) => {
                Op::Reduce(Combine::Sum, Axes::Stretched(self.of_shape(shape)?), self.number(x)?)
            }
            ("_transposed", [x]) => return self.node(x).map(|x| self.transposed(x)),
            ("_scan", [how, x, axis]) => Op::Scan(combine(how)?, self.axis(axis)?, self.number(x)?),
            ("_fold", [how, items]) => {
                let (op, mut result) = (combine(how)?.binary(), None);
                for item in self.items(items)? {
                    let item = self.number(&item)?;
                    result = Some(result.map_or(item, |so_far| self.push(Op::Binary(op, so_far, item))));
                }
                return result.ok_or_else(|| items.mistake("the list is empty"));
            }
            ("_scatter", [how, x, axis, index, updates]) => {
                let (combine, axis) = (how.present().map(combine).transpose()?, self.axis(axis)?);
                let (x, index, updates) = (self.node(x)?, self.number(index)?, self.node(updates)?);
                return Ok(self.moving([x, updates], |[target, updates]| Op::Scatter {
                    combine,
                    axis,
                    target,
                    index,
                    updates,
                }));
            }
            ("_window", [how, x, settings @ .., ceil_mode]) => {
                let slides = self.slides(settings)?.into_iter().collect();
                Op::Window(Window { combine: combine(how)?, slides, ceil_mode: self.flag(ceil_mode)? }, self.number(x)?)
            }
            ("einsum", [equation, operands]) => return self.einsum(equation, operands),
            ("_matmul", [a, b]) => Op::Matmul(self.number(a)?, self.number(b)?),
            ("_conv", [transposed, x, weight, groups, settings @ ..]) => {
                let conv = self.convolution(transposed, settings)?;
                if let Some(count @ ..1) = self.known_integer(&groups.value) {
                    return Err(groups.mistake(format!("a convolution has one group or more, not {count}")));
                }
                Op::Conv { conv, x: self.number(x)?, weight: self.number(weight)?, groups: self.size(groups)? }
            }
            _ => {
                let x = self.node(&given[0])?;
                return self.rearranged(name, x, &given[1..]);
            }
        };
        Ok(self.graph.push(op))
    }

    fn rearranged(&mut self, name: &str, x: NodeId, given: &[Given]) -> Parsed<NodeId> {
        let view = match (name, given) {
            ("cast", [dtype]) => return Ok(self.cast(x, dtype.element()?)),
            ("reshape", [shape]) => match self.extents(shape)? {
                extents if extents.iter().filter(|&&extent| extent == Extent::Inferred).count() > 1 => {
                    return Err(shape.mistake("only one size can be -1"));
                }
                extents => View::Reshape(extents),
            },
            ("broadcast_to", [shape]) => {
                // PyTorch's -1 keeps a size, and so does broadcasting with 1.
                let one = Extent::Size(self.graph.integer(1));
                let extents = self.extents(shape)?.into_iter();
                View::Broadcast(extents.map(|extent| if extent == Extent::Inferred { one } else { extent }).collect())
            }
            ("permute", [axes]) => View::Permute(self.axis_list(axes)?),
            ("moveaxis", [from, to]) => View::Move { from: self.axis(from)?, to: self.axis(to)? },
            ("swapaxes", [a, b]) => return self.swapped(x, a, b),
            ("expand_dims", [axes]) => {
                let mut axes = self.axis_list(axes)?;
                axes.sort_unstable_by_key(|&axis| (axis < 0, axis.abs()));
                return Ok(axes.into_iter().fold(x, |x, axis| self.view(x, View::Insert(axis))));
            }
            ("_squeeze", [axes]) => View::Squeeze(self.axes(axes)?),
            ("_along", [like, axis]) => View::Along { like: self.node(like)?, axis: self.axis(axis)? },
            ("_slice", [axis, start, stop, step]) => return self.slice(x, self.axis(axis)?, [start, stop, step]),
            ("_crop", [like, but]) => return self.cropped(x, like, but),
            ("take_along_axis", [index, axis]) => {
                let (axis, index) = (self.axis(axis)?, self.number(index)?);
                return Ok(self.moving([x], |[source]| Op::Gather { axis, source, index }));
            }
            _ => unreachable!("`{name}` is declared as a primitive, with {} more arguments", given.len()),
        };
        Ok(self.view(x, view))
    }

    /// A node that has this shape.
    fn of_shape(&mut self, shape: &Given) -> Parsed<NodeId> {
        match self.extents(shape)? {
            extents if extents.contains(&Extent::Inferred) => Err(shape.mistake("a size cannot be -1 here")),
            extents => Ok(match extents[..] {
                [Extent::Span { of, from: 0, to: None }] => of,
                _ => {
                    let zero = self.graph.integer(0);
                    self.view(zero, View::Broadcast(extents))
                }
            }),
        }
    }

    /// `x.mT`. It undoes another, and goes into the factors of a product, where it costs nothing.
    fn transposed(&mut self, x: NodeId) -> NodeId {
        match self.graph[x].op {
            Op::View(view @ View::Move { .. }, a) if view.swaps_last_axes() => a,
            Op::View(view, a) if view.swaps_last_axes() && self.fixed_rank(a).is_some() => a,
            Op::Matmul(a, b) => {
                let (a, b) = (self.transposed(a), self.transposed(b));
                self.graph.push(Op::Matmul(b, a))
            }
            _ => self.view(x, View::Move { from: -1, to: -2 }),
        }
    }

    /// Moves elements. Conditions travel as 1 and 0, and are conditions again afterwards.
    fn moving<const N: usize>(&mut self, sources: [NodeId; N], op: impl FnOnce([NodeId; N]) -> Op) -> NodeId {
        let are_conditions = sources.iter().all(|&source| self.graph[source].op.is_condition());
        let op = op(sources.map(|source| self.as_number(source)));
        let moved = self.graph.push(op);
        if are_conditions { self.as_condition(moved) } else { moved }
    }

    pub(super) fn view(&mut self, x: NodeId, view: View) -> NodeId {
        self.moving([x], |[x]| Op::View(view, x))
    }

    /// `None` if there is nothing to join.
    pub(super) fn joined(&mut self, parts: &[NodeId], axis: Axis) -> Option<NodeId> {
        let are_conditions = parts.iter().all(|&part| self.graph[part].op.is_condition());
        let parts: Vec<NodeId> = parts.iter().map(|&part| self.as_number(part)).collect();
        let whole = parts.into_iter().reduce(|a, b| self.graph.push(Op::Concat(axis, a, b)))?;
        Some(if are_conditions { self.as_condition(whole) } else { whole })
    }

    fn concatenate(&mut self, tensors: &Given, axis: &Given) -> Parsed<NodeId> {
        let mut parts = Vec::new();
        for part in self.items(tensors)? {
            let part = self.node(&part)?;
            let flat = View::Reshape([Extent::Inferred].into_iter().collect());
            parts.push(if axis.present().is_some() { part } else { self.view(part, flat) });
        }
        let axis = axis.present().map_or(Ok(0), |axis| self.axis(axis))?;
        self.joined(&parts, axis).ok_or_else(|| tensors.mistake("the list is empty"))
    }

    /// Two moves serve every rank, but only where it is known which axis comes first.
    fn swapped(&mut self, x: NodeId, a: &Given, b: &Given) -> Parsed<NodeId> {
        let mut axes = [self.axis(a)?, self.axis(b)?];
        axes.sort_unstable_by_key(|&axis| (axis < 0, axis));
        let [first, last] = axes;
        if self.fixed_rank(x).is_some() || (first >= 0 && last < -1) {
            let rank = self.usual_rank(x).min(Shape::MAX_RANK);
            let place = |axis| position(axis, rank).map_err(|message| a.mistake(message));
            let mut order: PerAxis<Axis> = (0..rank as Axis).collect();
            order.swap(place(first)?, place(last)?);
            return Ok(self.view(x, View::Permute(order)));
        }
        let moved = self.view(x, View::Move { from: last, to: first });
        let is_done = first == last || first + 1 == last;
        Ok(if is_done { moved } else { self.view(moved, View::Move { from: first + 1, to: last }) })
    }

    /// A tensor's axes but one, if its rank is fixed.
    fn other_axes(&self, x: NodeId, but: &Given) -> Parsed<Vec<usize>> {
        let rank = self.fixed_rank(x).filter(|&rank| rank <= Shape::MAX_RANK).unwrap_or(0);
        let but = but.present().map(|axis| self.axis(axis)).transpose()?.and_then(|axis| position(axis, rank).ok());
        Ok((0..rank).filter(|&at| Some(at) != but).collect())
    }

    fn cropped(&mut self, mut x: NodeId, like: &Given, but: &Given) -> Parsed<NodeId> {
        let (whole, like) = (x, self.node(like)?);
        for at in self.other_axes(like, but)? {
            if self.spelled_size(whole, at).is_none_or(|size| Some(size) != self.spelled_size(like, at)) {
                let stop = Some(self.graph.push(Op::Size(Axes::one(at as Axis), like)));
                x = self.view(x, View::Slice { axis: at as Axis, start: None, stop, step: 1 });
            }
        }
        Ok(x)
    }

    /// Lists with a number for each axis. `limits` has what each is called, and its least value.
    fn per_axis_settings(&self, settings: &[Given], owner: &str, limits: [(&str, u16); 4]) -> Parsed<Vec<Vec<u16>>> {
        let read_list = |(list, (name, least)): (&Given, (&str, u16))| {
            let read = |item: Given| {
                let value = self.whole(&item, &format!("{owner}'s {name}"))?;
                let refusal = || item.mistake(format!("{owner}'s {name} is {least} to {}, not {value}", u16::MAX));
                u16::try_from(value).ok().filter(|&value| value >= least).ok_or_else(refusal)
            };
            let Value::List(items) = &list.value else { return Err(list.expected("a list of integers")) };
            items.iter().map(|item| Given::new(item.clone(), &list.span)).map(read).collect()
        };
        settings.iter().zip(limits).map(read_list).collect()
    }

    fn convolution(&self, transposed: &Given, settings: &[Given]) -> Parsed<Convolution> {
        let limits = [("stride", 1), ("padding", 0), ("dilation", 1), ("output padding", 0)];
        let lists = self.per_axis_settings(settings, "a convolution", limits)?;
        let stepping = |at: usize| Stepping {
            stride: lists[0][at],
            padding: lists[1][at],
            dilation: lists[2][at],
            output_padding: lists[3][at],
        };
        let conv =
            Convolution { steps: (0..lists[0].len()).map(stepping).collect(), transposed: self.flag(transposed)? };
        match conv.steps.iter().find(|step| step.output_padding >= step.stride.max(step.dilation)) {
            Some(Stepping { output_padding, .. }) => Err(settings[3].mistake(format!(
                "an output padding of {output_padding} must be less than the stride or the dilation"
            ))),
            None => Ok(conv),
        }
    }

    fn slides(&self, settings: &[Given]) -> Parsed<Vec<Slide>> {
        let limits = [("size", 1), ("stride", 1), ("padding", 0), ("dilation", 1)];
        let lists = self.per_axis_settings(settings, "a window", limits)?;
        let slide = |at: usize| Slide {
            size: lists[0][at],
            stride: lists[1][at],
            padding: lists[2][at],
            dilation: lists[3][at],
        };
        let slides: Vec<Slide> = (0..lists[0].len()).map(slide).collect();
        match slides.iter().find(|slide| slide.padding > slide.size / 2) {
            Some(Slide { size, padding, .. }) => {
                Err(settings[2].mistake(format!("a padding of {padding} is more than half the window of {size}")))
            }
            None => Ok(slides),
        }
    }

    fn range(&mut self, start: &Given, stop: &Given, step: &Given) -> Parsed<Value> {
        let whole = |given| self.whole(given, "an integer");
        let (first, end) = if stop.present().is_some() { (whole(start)?, whole(stop)?) } else { (0, whole(start)?) };
        let stride =
            Some(whole(step)?).filter(|&stride| stride != 0).ok_or_else(|| step.mistake("a step cannot be 0"))?;
        let values = std::iter::successors(Some(first), |value| value.checked_add(stride));
        let values: Vec<i64> =
            values.take_while(|value| end.cmp(value) == stride.cmp(&0)).take(MAX_ITEMS + 1).collect();
        match values.len() {
            ..=MAX_ITEMS => Ok(Value::List(values.into_iter().map(|value| self.integer(value)).collect())),
            _ => Err(too_long(&start.span)),
        }
    }

    fn zip(&mut self, lists: &Given) -> Parsed<Value> {
        let Value::List(columns) = &lists.value else { return Err(lists.expected("two lists or more")) };
        let mut rows: Option<Vec<Vec<Value>>> = None;
        for column in columns {
            let column = Given::new(column.clone(), &lists.span);
            let count = match &rows {
                Some(rows) => rows.len(),
                None => self.items(&column)?.len(),
            };
            let rows = rows.get_or_insert_with(|| vec![Vec::new(); count]);
            rows.iter_mut().zip(self.unpacked(&column, count)?).for_each(|(row, item)| row.push(item.value));
        }
        Ok(Value::List(rows.into_iter().flatten().map(Value::List).collect()))
    }

    fn sort(&self, value: &Value) -> &'static str {
        match *value {
            Value::Node(node) if self.graph[node].op.is_condition() => "condition",
            Value::Node(node) => self.is_integer(node).map_or("number", |is| if is { "integer" } else { "real" }),
            _ if value.is_list() => "list",
            _ => "other",
        }
    }
}

fn combine(given: &Given) -> Parsed<Combine> {
    match if let Value::Text(name) = &given.value { name.as_str() } else { "" } {
        "sum" | "add" => Ok(Combine::Sum),
        "prod" | "multiply" => Ok(Combine::Product),
        "max" | "amax" => Ok(Combine::Max),
        "min" | "amin" => Ok(Combine::Min),
        _ => Err(given.expected("sum, prod, max or min")),
    }
}
