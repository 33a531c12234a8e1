//! One kernel's work: some axes, and what is stored for each place along them.

use std::collections::{BTreeMap, BTreeSet};

use cannbot_spec::ir::NodeId;

use super::poly::{Poly, Symbol};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Buffer {
    Input(usize),
    Output(usize),
    /// A value that one kernel leaves for later ones.
    Value(NodeId),
    /// One side of a matrix product, in the dtype in which the Cube takes it.
    Factor(NodeId, usize),
    /// Each program's share of a reduction over all axes.
    Partials(NodeId),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Access {
    pub(super) buffer: Buffer,
    pub(super) offset: Poly,
}

/// Terms refer to earlier ones by their places in the stage. The nodes say what is computed, and of which kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Term {
    /// The host computes it.
    Scalar(NodeId),
    Load(Access),
    Apply(NodeId, Vec<usize>),
    /// A reduction along the swept axis.
    Fold(NodeId, usize),
    /// A reduction over all axes, from its partials.
    Total(NodeId),
    Product {
        node: NodeId,
        factors: [Access; 2],
        depth: Poly,
    },
    /// From here on they are places.
    Position(Poly),
    /// An index that a tensor holds, brought into an axis of this length.
    Picked(usize, Poly),
    /// From a place among axes of these sizes to the place in a tensor that steps along some of them.
    Spread {
        place: Poly,
        steps: Poly,
        sizes: Vec<Poly>,
    },
    /// `place // pitch % size`
    Digit {
        place: Poly,
        pitch: Poly,
        size: Poly,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Store {
    pub(super) access: Access,
    pub(super) value: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Sweep {
    pub(super) axis: usize,
    /// Whether its elements are neighbours in what is reduced.
    pub(super) is_innermost: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Stage {
    /// Their sizes, of which none is known to be 1.
    pub(super) axes: Vec<Poly>,
    /// The axis that is reduced. One program goes along all of it, in a pass for each level of reductions.
    pub(super) sweep: Option<Sweep>,
    pub(super) terms: Vec<Term>,
    /// For each term, the axes along which it varies.
    pub(super) varies: Vec<BTreeSet<usize>>,
    /// What the spec calls some terms.
    pub(super) names: BTreeMap<usize, String>,
    pub(super) stores: Vec<Store>,
}

impl Term {
    pub(super) fn accesses(&self) -> &[Access] {
        match self {
            Self::Load(access) => std::slice::from_ref(access),
            Self::Product { factors, .. } => factors,
            _ => &[],
        }
    }

    /// Its offsets and positions.
    pub(super) fn places(&self) -> Vec<&Poly> {
        match self {
            Self::Position(place) | Self::Spread { place, .. } | Self::Digit { place, .. } => vec![place],
            _ => self.accesses().iter().map(|access| &access.offset).collect(),
        }
    }

    pub(super) fn places_mut(&mut self) -> Vec<&mut Poly> {
        match self {
            Self::Position(place) | Self::Spread { place, .. } | Self::Digit { place, .. } => vec![place],
            Self::Load(access) => vec![&mut access.offset],
            Self::Product { factors, .. } => factors.iter_mut().map(|factor| &mut factor.offset).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn operands(&self) -> Vec<usize> {
        let term = |symbol| if let Symbol::Term(term) = symbol { Some(term) } else { None };
        match self {
            Self::Apply(_, operands) => operands.clone(),
            Self::Fold(_, operand) | Self::Picked(operand, _) => vec![*operand],
            _ => self.places().into_iter().flat_map(Poly::symbols).filter_map(term).collect(),
        }
    }
}

impl Stage {
    /// Adds a term, unless it is there already.
    pub(super) fn push(&mut self, term: Term) -> usize {
        self.terms.iter().position(|own| *own == term).unwrap_or_else(|| {
            let mut varies = self.axes_of(term.places());
            varies.extend(term.operands().into_iter().flat_map(|operand| &self.varies[operand]));
            varies.retain(|&axis| !(matches!(term, Term::Fold(..)) && self.is_swept(axis)));
            self.varies.push(varies);
            self.terms.push(term);
            self.terms.len() - 1
        })
    }

    /// The axes that some places depend on.
    pub(super) fn axes_of<'a>(&self, places: impl IntoIterator<Item = &'a Poly>) -> BTreeSet<usize> {
        let axes = |symbol| match symbol {
            Symbol::Axis(axis) => BTreeSet::from([axis]),
            Symbol::Term(term) => self.varies[term].clone(),
            Symbol::Size(_) | Symbol::Depth => BTreeSet::new(),
        };
        places.into_iter().flat_map(Poly::symbols).flat_map(axes).collect()
    }

    pub(super) fn is_swept(&self, axis: usize) -> bool {
        self.sweep.is_some_and(|sweep| sweep.axis == axis)
    }

    pub(super) fn factors(&self) -> Option<&[Access; 2]> {
        self.terms.iter().find_map(|term| if let Term::Product { factors, .. } = term { Some(factors) } else { None })
    }

    pub(super) fn has_partials(&self) -> bool {
        self.stores.iter().any(|store| matches!(store.access.buffer, Buffer::Partials(_)))
    }

    pub(super) fn reads(&self) -> BTreeSet<Buffer> {
        let read = |term: &Term| match *term {
            Term::Total(node) => vec![Buffer::Partials(node)],
            _ => term.accesses().iter().map(|access| access.buffer).collect(),
        };
        self.terms.iter().flat_map(read).collect()
    }

    pub(super) fn writes(&self, buffer: Buffer) -> bool {
        self.stores.iter().any(|store| store.access.buffer == buffer)
    }

    /// For each term, how many terms and stores read it.
    pub(super) fn use_counts(&self) -> Vec<usize> {
        let mut uses = vec![0; self.terms.len()];
        let stored = self.stores.iter().map(|store| store.value);
        self.terms.iter().flat_map(Term::operands).chain(stored).for_each(|term| uses[term] += 1);
        uses
    }
}
