//! What is known of each node's shape before any call. Nodes of one class always have one shape; nodes of two classes
//! may have too, which costs a fusion and never a result.

use std::collections::BTreeSet;

use cannbot_spec::ir::{Axes, Axis, Extent, Graph, NodeId, Op, View};
use cannbot_spec::{Dim, Spec};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Value(NodeId),
    /// One dimension of a node, with nothing else known of it.
    Of(NodeId, usize),
    Sliced(Box<Entry>, Option<NodeId>, Option<NodeId>, i32),
    Pooled(Box<Entry>, [u16; 4], bool),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    /// Whether it stands for all the dimensions of `...`.
    is_rest: bool,
    /// The sizes that broadcast to it. With none, it is 1.
    sizes: BTreeSet<Size>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Entries(Vec<Entry>),
    Of(NodeId),
    /// With these axes, or all for none, at size 1.
    Reduced(Box<Class>, Vec<Axis>),
    /// With every axis but this at size 1.
    Along(Box<Class>, Axis),
    Squeezed(Box<Class>, Vec<Axis>),
    Joined(BTreeSet<Class>),
}

impl Entry {
    const ONE: Self = Self { is_rest: false, sizes: BTreeSet::new() };

    fn of(size: Size) -> Self {
        Self { is_rest: false, sizes: [size].into() }
    }

    fn at_one(&self) -> Self {
        Self { is_rest: self.is_rest, ..Self::ONE }
    }
}

fn listed(axes: Axes) -> Vec<Axis> {
    if let Axes::Listed(axes) = axes { axes.to_vec() } else { Vec::new() }
}

/// Which of so many places an axis names, unless `...` lies between it and the end that it counts from.
fn place(entries: &[Entry], axis: Axis, places: usize) -> Option<usize> {
    let at = usize::try_from(if axis < 0 { places as isize + isize::from(axis) } else { axis.into() }).ok()?;
    let passed =
        if axis < 0 { entries.get(at..)? } else { entries.get(..(at + entries.len() + 1).checked_sub(places)?)? };
    passed.iter().all(|entry| !entry.is_rest).then_some(at)
}

impl Class {
    fn entries(&self) -> Option<&[Entry]> {
        if let Self::Entries(entries) = self { Some(entries) } else { None }
    }

    fn place(&self, axis: Axis) -> Option<usize> {
        self.entries().and_then(|entries| place(entries, axis, entries.len()))
    }

    fn entry(&self, axis: Axis) -> Option<&Entry> {
        Some(&self.entries()?[self.place(axis)?])
    }

    pub(super) fn rank(&self) -> Option<usize> {
        self.entries().filter(|entries| entries.iter().all(|entry| !entry.is_rest)).map(<[Entry]>::len)
    }

    pub(super) fn is_one(&self, axis: Axis) -> bool {
        self.entry(axis) == Some(&Entry::ONE)
    }

    /// Whether an axis is sure to be as long as a uniform node says.
    pub(super) fn has_size(&self, axis: Axis, size: NodeId) -> bool {
        self.entry(axis) == Some(&Entry::of(Size::Value(size)))
    }

    pub(super) fn has_axis_of(&self, other: &Self, axis: Axis) -> bool {
        self.entry(axis).is_some_and(|entry| other.entry(axis) == Some(entry))
    }

    /// Whether it is one whole row of `other`.
    pub(super) fn is_row_of(&self, other: &Self) -> bool {
        let is_flat = self.rank().is_some_and(|rank| (0..rank.saturating_sub(1)).all(|axis| self.is_one(axis as Axis)));
        is_flat && self.has_axis_of(other, -1) && other.covers(self)
    }

    /// Whether the axes are sure to be the last one alone.
    pub(super) fn is_last(&self, axes: Axes) -> bool {
        listed(axes).len() == 1 && self.includes_last(axes)
    }

    fn with(&self, axis: Axis, entry: Entry) -> Option<Self> {
        let mut entries = self.entries()?.to_vec();
        entries[self.place(axis)?] = entry;
        Some(Self::Entries(entries))
    }

    /// For each entry, whether it is among the axes.
    fn mask(&self, axes: Axes) -> Option<Vec<bool>> {
        let places: Vec<usize> = listed(axes).into_iter().map(|axis| self.place(axis)).collect::<Option<_>>()?;
        Some((0..self.entries()?.len()).map(|at| axes == Axes::All || places.contains(&at)).collect())
    }

    /// Whether the axes are sure to include the last one.
    pub(super) fn includes_last(&self, axes: Axes) -> bool {
        axes == Axes::All
            || listed(axes).contains(&-1)
            || self.mask(axes).is_some_and(|mask| mask.last() == Some(&true))
    }

    fn reduced(&self, axes: Axes) -> Self {
        match self.entries().zip(self.mask(axes)) {
            Some((entries, mask)) => {
                let kept =
                    entries.iter().zip(mask).map(|(entry, gone)| if gone { entry.at_one() } else { entry.clone() });
                Self::Entries(kept.collect())
            }
            None => Self::Reduced(Box::new(self.clone()), listed(axes)),
        }
    }

    pub(super) fn squeezed(&self, axes: Axes) -> Self {
        match self.entries().zip(self.mask(axes)) {
            _ if axes == Axes::All => Self::Entries(Vec::new()),
            Some((entries, mask)) => Self::Entries(
                entries.iter().zip(mask).filter(|(_, gone)| !gone).map(|(entry, _)| entry.clone()).collect(),
            ),
            None => Self::Squeezed(Box::new(self.clone()), listed(axes)),
        }
    }

    /// Whether `other` broadcasts to this shape.
    pub(super) fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (_, Self::Entries(entries)) if entries.is_empty() => true,
            (_, Self::Joined(parts)) => parts.iter().all(|part| self.covers(part)),
            (Self::Joined(parts), _) if parts.iter().any(|part| part.covers(other)) => true,
            (_, Self::Reduced(whole, _) | Self::Along(whole, _)) => self.covers(whole),
            (Self::Entries(_), Self::Entries(_)) => self.joined_entries(other).as_ref() == Some(self),
            _ => false,
        }
    }

    fn joined_entries(&self, other: &Self) -> Option<Self> {
        let (a, b) = (self.entries()?, other.entries()?);
        let (mut joined, shorter) = if a.len() < b.len() { (b.to_vec(), a) } else { (a.to_vec(), b) };
        for (entry, other) in joined.iter_mut().rev().zip(shorter.iter().rev()) {
            (entry.is_rest == other.is_rest).then(|| entry.sizes.extend(other.sizes.iter().cloned()))?;
        }
        Some(Self::Entries(joined))
    }

    fn joined(&self, other: &Self) -> Self {
        let parts = |class: &Self| if let Self::Joined(parts) = class { parts.clone() } else { [class.clone()].into() };
        match (self.covers(other), other.covers(self)) {
            (true, _) => self.clone(),
            (_, true) => other.clone(),
            _ => self.joined_entries(other).unwrap_or_else(|| Self::Joined(&parts(self) | &parts(other))),
        }
    }
}

/// By node. `graph` gains the nodes of the inputs' dimensions.
pub(super) fn classes(spec: &Spec, graph: &mut Graph) -> Vec<Class> {
    let mut entry = |dim: &Dim| spec.dimension(graph, dim);
    let patterns: Vec<Option<Vec<Option<NodeId>>>> =
        spec.inputs.iter().map(|input| Some(input.pattern.as_ref()?.0.iter().map(&mut entry).collect())).collect();
    let mut known = Known { graph, classes: Vec::new() };
    for (id, node) in known.graph.nodes() {
        let class = match node.op {
            _ if node.uniform => Some(Class::Entries(Vec::new())),
            Op::Input(index) => patterns[index].as_ref().map(|pattern| {
                let rest = Entry { is_rest: true, ..Entry::of(Size::Of(first_node(known.graph), usize::MAX)) };
                Class::Entries(pattern.iter().map(|size| size.map_or(rest.clone(), |size| known.entry(size))).collect())
            }),
            op => known.class(id, op),
        };
        known.classes.push(class.unwrap_or(Class::Of(id)));
    }
    known.classes
}

fn first_node(graph: &Graph) -> NodeId {
    graph.nodes().next().expect("a graph has an input").0
}

struct Known<'a> {
    graph: &'a Graph,
    classes: Vec<Class>,
}

impl Known<'_> {
    fn of(&self, id: NodeId) -> &Class {
        &self.classes[id.index()]
    }

    fn entry(&self, size: NodeId) -> Entry {
        let measured = match self.graph[size].op {
            Op::Size(Axes::Listed(axes), tensor) if axes.len() == 1 => self.of(tensor).entry(axes[0]).cloned(),
            _ => (self.graph.literal(size) == Some(1.0)).then_some(Entry::ONE),
        };
        measured.unwrap_or_else(|| Entry::of(Size::Value(size)))
    }

    fn class(&self, id: NodeId, op: Op) -> Option<Class> {
        match op {
            Op::Arange(count) => Some(Class::Entries(vec![self.entry(count)])),
            Op::View(view, a) => self.viewed(id, view, a),
            Op::Concat(axis, a, _) => self.of(a).with(axis, Entry::of(Size::Of(id, 0))),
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
            // As its results lie in planes.
            Op::Conv { conv, x, weight, .. } => {
                let phases = conv.steps.iter().filter(|step| conv.transposed && step.stride > 1).count();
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
