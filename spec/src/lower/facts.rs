//! What is known about a node before any call: its rank, its kind and its dtype.

use std::ops::Range;

use cannbot_base::DType;

use super::Lowering;
use crate::ir::resolve::Sliced;
use crate::ir::{Axes, Axis, Extent, Kind, NodeId, Op, View};
use crate::{Element, Pattern, Spec, TensorDecl, Types};

/// That of the default shapes.
const DEFAULT_RANK: usize = 2;

/// The inputs of the spec that is being lowered.
#[derive(Default)]
pub(super) struct Inputs<'a> {
    elements: Vec<Element>,
    patterns: Vec<Option<&'a Pattern>>,
    /// As in the spec's first case.
    usual_ranks: Vec<usize>,
    /// What `T` and `U` may stand for.
    variables: [Vec<DType>; 2],
}

impl<'a> Inputs<'a> {
    pub(super) fn of(spec: &'a Spec) -> Self {
        let usual_rank = |input: &TensorDecl| {
            let case = spec.file.cases.first().map(|case| &case.shapes);
            let shape = case.and_then(|shapes| shapes.get(&input.name).or(shapes.get(&input.entry)));
            match input.pattern.as_ref().map_or((0, true), Pattern::rank) {
                (least, true) => shape.map_or(least.max(DEFAULT_RANK), Vec::len),
                (rank, false) => rank,
            }
        };
        let dtypes = |words: &Vec<String>| words.iter().filter_map(|word| DType::parse(word)).collect();
        Self {
            elements: spec.inputs.iter().map(|input| input.element).collect(),
            patterns: spec.inputs.iter().map(|input| input.pattern.as_ref()).collect(),
            usual_ranks: spec.inputs.iter().map(usual_rank).collect(),
            variables: [&spec.file.dtypes.t, &spec.file.dtypes.u].map(dtypes),
        }
    }

    pub(super) fn integers(count: usize) -> Self {
        let (elements, usual_ranks) = (vec![Element::Generic; count], vec![DEFAULT_RANK; count]);
        Self { elements, patterns: vec![None; count], usual_ranks, variables: [vec![DType::Int32], Vec::new()] }
    }

    pub(super) fn element(&self, input: usize) -> Element {
        self.elements[input]
    }

    pub(super) fn is_bool(&self, element: Element) -> bool {
        match element {
            Element::Generic => self.variables[0] == [DType::Bool],
            Element::Second => self.variables[1] == [DType::Bool],
            Element::Fixed(dtype) => dtype == DType::Bool,
        }
    }

    /// One meaning of `T` and `U` for each way in which they can be floats or integers.
    fn samples(&self) -> Vec<Types> {
        let [ts, us] = self.variables.each_ref().map(|dtypes| {
            let integer = dtypes.iter().copied().find(|dtype| !dtype.is_float());
            let has_float = dtypes.is_empty() || dtypes.iter().any(|dtype| dtype.is_float());
            integer.into_iter().chain(has_float.then_some(DType::Float32)).collect::<Vec<_>>()
        });
        ts.iter().flat_map(|&t| us.iter().map(move |&u| Types { t, u })).collect()
    }
}

impl Lowering<'_> {
    /// Whether a number is an integer; `None` if that depends on `T` or `U`.
    pub(super) fn is_integer(&self, node: NodeId) -> Option<bool> {
        if self.is_literal_minded() {
            return Some(false);
        }
        let kind = |types| self.graph.kinds(&self.inputs.elements, types)[node.index()];
        let answers: Vec<bool> = self.inputs.samples().into_iter().map(kind).map(Kind::is_integer).collect();
        answers.iter().all(|&answer| answer == answers[0]).then_some(answers[0])
    }

    /// The dtype of an input or a cast, also through views. What is computed has none until it is stored.
    pub(super) fn element_of(&self, mut node: NodeId) -> Option<Element> {
        loop {
            match self.graph[node].op {
                Op::Input(index) => return self.inputs.elements.get(index).copied(),
                Op::Cast(to, _) => return Some(to),
                Op::View(_, source) | Op::Gather { source, .. } => node = source,
                op => return op.is_condition().then_some(Element::Fixed(DType::Bool)),
            }
        }
    }

    pub(super) fn reads_attribute(&self, node: NodeId) -> bool {
        let mut reads: Vec<bool> = Vec::new();
        for (_, node) in self.graph.nodes().take(node.index() + 1) {
            let inherits = node.uniform && node.op.sources().iter().any(|source| reads[source.index()]);
            reads.push(inherits || matches!(node.op, Op::Attr(_)));
        }
        reads[node.index()]
    }

    /// How an input's type spells its size on an axis, if it fixes the rank.
    pub(super) fn spelled_size(&self, node: NodeId, axis: usize) -> Option<String> {
        let Op::Input(index) = self.graph[node].op else { return None };
        self.inputs.patterns[index].filter(|pattern| !pattern.rank().1)?.0.get(axis).map(ToString::to_string)
    }

    /// The axes of `of.shape[from:to]`, if they are the same in every call.
    pub(super) fn spanned(&self, of: NodeId, from: Axis, to: Option<Axis>) -> Option<Range<Axis>> {
        match (self.fixed_rank(of), from, to) {
            (Some(rank), ..) => {
                let Sliced { first, count } = Sliced::new(rank as u64, Some(from.into()), to.map(i64::from), 1);
                Some(Axis::try_from(first).ok()?..Axis::try_from(first + count).ok()?)
            }
            (None, ..0, None) => Some(from..0),
            (None, _, Some(to)) if (from < 0) == (to < 0) => Some(from..to),
            _ => None,
        }
    }

    /// The rank, if the types allow only one.
    pub(super) fn fixed_rank(&self, node: NodeId) -> Option<usize> {
        self.rank(node, |input| {
            let (rank, is_open) = self.inputs.patterns.get(input).copied()??.rank();
            (!is_open).then_some(rank)
        })
    }

    /// The lowest rank that the types allow.
    pub(super) fn least_rank(&self, node: NodeId) -> usize {
        let of_input =
            |input: usize| Some(self.inputs.patterns.get(input).copied().flatten().map_or(0, |own| own.rank().0));
        self.rank(node, of_input).unwrap_or(0)
    }

    pub(super) fn usual_rank(&self, node: NodeId) -> usize {
        self.rank(node, |input| self.inputs.usual_ranks.get(input).copied()).unwrap_or(DEFAULT_RANK)
    }

    fn rank(&self, node: NodeId, of_input: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        let mut ranks: Vec<Option<usize>> = Vec::new();
        for (_, node) in self.graph.nodes().take(node.index() + 1) {
            let rank = |node: NodeId| ranks[node.index()];
            let spelled = |extents: &[Extent]| -> Option<usize> {
                let length = |extent: &Extent| match *extent {
                    Extent::Span { of, from, to } => {
                        Some(Sliced::new(rank(of)? as u64, Some(from.into()), to.map(i64::from), 1).count as usize)
                    }
                    _ => Some(1),
                };
                extents.iter().map(length).sum()
            };
            let larger = |a: Option<usize>, b: Option<usize>| Some(a?.max(b?));
            ranks.push(match node.op {
                _ if node.uniform => Some(0),
                Op::Input(index) => of_input(index),
                Op::Arange(_) => Some(1),
                Op::Conv { conv, .. } => Some(conv.steps.len() + 2),
                Op::View(View::Reshape(extents), _) => spelled(&extents),
                Op::View(View::Broadcast(extents), a) => larger(spelled(&extents), rank(a)),
                Op::View(View::Permute(axes), _) => Some(axes.len()),
                Op::View(View::Insert(_), a) => rank(a).map(|rank| rank + 1),
                Op::View(View::Squeeze(Axes::All), _) => Some(0),
                Op::View(View::Squeeze(Axes::Listed(axes)), a) => rank(a).map(|rank| rank.saturating_sub(axes.len())),
                Op::View(View::Along { like, .. }, _) => rank(like),
                op => op.sources().into_iter().map(rank).fold(Some(0), larger),
            });
        }
        ranks[node.index()]
    }
}
