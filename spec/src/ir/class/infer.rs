//! The class of each node, from the inputs' types.

use std::ops::Index;

use super::{Class, Entry, Size, place};
use crate::ir::{Axes, Axis, BinaryOp, Extent, Graph, NodeId, Op, View};
use crate::{Dim, Spec};

/// How a graph's convolutions give their results.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConvResults {
    AsInPyTorch,
    /// A transposed one has one more axis for the phases of each stride, as the compiler lays it out.
    InPlanes,
}

pub struct Classes {
    /// For each input with brackets, the node of each entry; `None` for `...`.
    patterns: Vec<Option<Vec<Option<NodeId>>>>,
    convs: ConvResults,
    by_node: Vec<Class>,
}

impl Classes {
    /// Those of all its nodes. `graph` gains the nodes of the inputs' dimensions.
    pub fn new(spec: &Spec, graph: &mut Graph, convs: ConvResults) -> Self {
        let mut classes = Self::empty(spec, graph, convs);
        classes.extend(graph, graph.len());
        classes
    }

    pub(crate) fn empty(spec: &Spec, graph: &mut Graph, convs: ConvResults) -> Self {
        let mut entry = |dim: &Dim| spec.dimension(graph, dim);
        let patterns = spec.inputs.iter().map(|input| Some(input.pattern.as_ref()?.0.iter().map(&mut entry).collect()));
        Self { patterns: patterns.collect(), convs, by_node: Vec::new() }
    }

    /// Takes in the first so many nodes of a graph, which may have grown.
    pub(crate) fn extend(&mut self, graph: &Graph, count: usize) {
        for (id, node) in graph.nodes().take(count).skip(self.by_node.len()) {
            let known = Known { graph, classes: self };
            let class = match node.op {
                _ if node.uniform => Some(Class::Entries(Vec::new())),
                Op::Input(index) => self.patterns[index].as_ref().map(|pattern| {
                    let rest = Entry { is_rest: true, ..Entry::of(Size::Of(first_node(graph), usize::MAX)) };
                    let entries = pattern.iter().map(|size| size.map_or(rest.clone(), |size| known.entry(size)));
                    Class::Entries(entries.collect())
                }),
                op => known.class(id, op),
            };
            self.by_node.push(class.unwrap_or(Class::Of(id)));
        }
    }

    /// States what does not follow from the node's operation. It holds for the nodes that are taken in later.
    pub(crate) fn assume(&mut self, id: NodeId, class: Class) {
        self.by_node[id.index()] = class;
    }
}

impl Index<NodeId> for Classes {
    type Output = Class;

    fn index(&self, id: NodeId) -> &Class {
        &self.by_node[id.index()]
    }
}

fn first_node(graph: &Graph) -> NodeId {
    graph.nodes().next().expect("a graph has an input").0
}

struct Known<'a> {
    graph: &'a Graph,
    classes: &'a Classes,
}

impl Known<'_> {
    fn of(&self, id: NodeId) -> &Class {
        &self.classes[id]
    }

    fn entry(&self, size: NodeId) -> Entry {
        let measured = match self.graph[size].op {
            Op::Size(Axes::Listed(axes), tensor) if axes.len() == 1 => self.of(tensor).entry(axes[0]).cloned(),
            Op::Binary(BinaryOp::Mul | BinaryOp::FloorDiv, whole, one) if self.graph[one].op == Op::Integer(1) => {
                Some(self.entry(whole))
            }
            _ => (self.graph.literal(size) == Some(1.0)).then_some(Entry::ONE),
        };
        measured.unwrap_or_else(|| Entry::of(Size::Value(size)))
    }

    fn class(&self, id: NodeId, op: Op) -> Option<Class> {
        match op {
            Op::Arange(count) => Some(Class::Entries(vec![self.entry(count)])),
            Op::View(view, a) => self.viewed(id, view, a),
            Op::Concat(axis, a, _) => self.of(a).with(axis, Entry::of(Size::Of(id, 0))),
            Op::Reduce(_, Axes::Stretched(like), a) => {
                Some(Class::SummedTo(Box::new(self.of(a).clone()), Box::new(self.of(like).clone())))
            }
            Op::Reduce(_, axes, a) => Some(self.of(a).reduced(axes)),
            Op::Scan(_, _, a) | Op::Scatter { target: a, .. } => Some(self.of(a).clone()),
            Op::Gather { axis, source, index } => Some(self.of(source).reduced(Axes::one(axis)).joined(self.of(index))),
            Op::Window(window, a) => {
                window.slides.iter().rev().zip(1..).try_fold(self.of(a).clone(), |class, (slide, back)| {
                    let key = [slide.size, slide.stride, slide.dilation, slide.padding];
                    class.with(
                        -back,
                        Entry::of(Size::Pooled(Box::new(class.entry(-back)?.clone()), key, window.ceil_mode)),
                    )
                })
            }
            Op::Matmul(a, b) if self.of(b).rank() == Some(2) => self.of(a).with(-1, self.of(b).entry(-1)?.clone()),
            Op::Matmul(a, b) => {
                let (a, b) = (self.of(a), self.of(b));
                a.entry(-2).and(b.entry(-1))?;
                a.with(-1, Entry::ONE)?.joined_entries(&b.with(-2, Entry::ONE)?)
            }
            Op::Conv { conv, x, weight, .. } => {
                let has_phases = conv.transposed && self.classes.convs == ConvResults::InPlanes;
                let phases = conv.steps.iter().filter(|step| has_phases && step.stride > 1).count();
                let known = [self.of(x).entry(0), self.of(weight).entry(0).filter(|_| !conv.transposed)];
                let entry =
                    |at: usize| known.get(at).copied().flatten().cloned().unwrap_or(Entry::of(Size::Of(id, at)));
                Some(Class::Entries((0..2 + phases + conv.steps.len()).map(entry).collect()))
            }
            _ => Some(op.operands().iter().fold(Class::Entries(Vec::new()), |class, &a| class.joined(self.of(a)))),
        }
    }

    fn viewed(&self, id: NodeId, view: View, a: NodeId) -> Option<Class> {
        let class = self.of(a);
        match view {
            View::Reshape(extents) => self.spelled(id, &extents),
            View::Broadcast(extents) => Some(class.joined(&self.spelled(id, &extents)?)),
            View::Permute(axes) => {
                let entries = class.entries().filter(|entries| entries.len() == axes.len())?;
                let moved = axes.iter().map(|&axis| Some(entries[class.place(axis)?].clone()));
                moved.collect::<Option<_>>().map(Class::Entries)
            }
            View::Move { from, to } => {
                let mut entries = class.entries()?.to_vec();
                let entry = entries.remove(class.place(from)?);
                entries.insert(place(&entries, to, entries.len() + 1)?, entry);
                Some(Class::Entries(entries))
            }
            View::Insert(axis) => match class {
                Class::Squeezed(whole, axes) if *axes == [axis] => Some((**whole).clone()),
                _ => {
                    let mut entries = class.entries()?.to_vec();
                    entries.insert(place(&entries, axis, entries.len() + 1)?, Entry::ONE);
                    Some(Class::Entries(entries))
                }
            },
            View::Squeeze(axes) => Some(class.squeezed(axes)),
            View::Slice { start: None, stop: None, step: -1 | 1, .. } => Some(class.clone()),
            View::Slice { axis, start, stop, step } => {
                class.with(axis, Entry::of(Size::Sliced(Box::new(class.entry(axis)?.clone()), start, stop, step)))
            }
            View::Along { like, axis } => {
                let laid = class.entry(0).and_then(|entry| self.of(like).reduced(Axes::All).with(axis, entry.clone()));
                let counts_axis = matches!(self.graph[a].op, Op::Arange(count)
                    if matches!(self.graph[count].op, Op::Size(axes, of) if axes == Axes::one(axis) && self.of(of) == self.of(like)));
                laid.or_else(|| counts_axis.then(|| Class::Along(Box::new(self.of(like).clone()), axis)))
            }
        }
    }

    fn spelled(&self, id: NodeId, extents: &[Extent]) -> Option<Class> {
        if let [Extent::Span { of, from: 0, to: None }] = extents {
            return Some(self.of(*of).clone());
        }
        let mut entries = Vec::new();
        for &extent in extents {
            match extent {
                Extent::Inferred => entries.push(Entry::of(Size::Of(id, entries.len()))),
                Extent::Size(size) => entries.push(self.entry(size)),
                Extent::Span { of, from, to } => {
                    let all = self.of(of).entries()?;
                    let bound = |axis: Axis| place(all, axis, all.len() + usize::from(axis >= 0));
                    entries.extend_from_slice(all.get(bound(from)?..to.map_or(Some(all.len()), bound)?)?);
                }
            }
        }
        Some(Class::Entries(entries))
    }
}
