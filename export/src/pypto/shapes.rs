//! Shapes that hold for every call: which size each axis has, and which axes run side by side.

use std::collections::BTreeSet;

use cannbot_spec::ir::NodeId;

pub(super) type SizeId = usize;

/// How the wrapper comes by a size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Size {
    Literal(u64),
    /// `input.shape[at]`.
    Given {
        input: usize,
        at: isize,
    },
    /// `input.shape[from:to]`: any number of dimensions, which the kernel sees as one.
    Group {
        input: usize,
        from: isize,
        to: Option<isize>,
    },
    /// What several given sizes, or groups, broadcast to.
    Widest(BTreeSet<SizeId>),
    /// A uniform node.
    Value(NodeId),
    Sliced {
        of: SizeId,
        start: Option<NodeId>,
        stop: Option<NodeId>,
    },
    Sum(Vec<SizeId>, Vec<SizeId>),
    /// The `-1` of a reshape.
    Share {
        of: Vec<SizeId>,
        by: Vec<SizeId>,
    },
}

/// A stretch of a tensor's coordinates that no operation cuts up. Those with one lane lie on one axis of the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Atom {
    pub(super) lane: usize,
    pub(super) size: SizeId,
}

/// One axis of a tensor, or a group of them. With no atom, its size is 1.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) atoms: Vec<Atom>,
    /// The group that has as many dimensions as this stands for.
    pub(super) group: Option<SizeId>,
}

impl Axis {
    pub(super) fn of(atoms: Vec<Atom>) -> Self {
        Self { atoms, group: None }
    }

    pub(super) fn sizes(&self) -> Vec<SizeId> {
        sizes_of(&self.atoms)
    }
}

pub(super) fn sizes_of(atoms: &[Atom]) -> Vec<SizeId> {
    atoms.iter().map(|atom| atom.size).collect()
}

pub(super) fn atoms_of(shape: &[Axis]) -> Vec<Atom> {
    shape.iter().flat_map(|axis| axis.atoms.iter().copied()).collect()
}

#[derive(Debug, Clone, Default)]
pub(super) struct Shapes {
    /// By node.
    pub(super) nodes: Vec<Vec<Axis>>,
    pub(super) inputs: Vec<Vec<Axis>>,
    /// Each with the stem of its name.
    pub(super) sizes: Vec<(Size, String)>,
    /// The size that each of the spec's dimension names has, if an input gives it.
    pub(super) dims: Vec<Option<SizeId>>,
    /// Products of sizes that the kernel takes to be equal, and the wrapper has to check.
    pub(super) equal: BTreeSet<(Vec<SizeId>, Vec<SizeId>)>,
    /// The reshapes that cut atoms up. They can only be done to a tensor in memory.
    pub(super) recut: BTreeSet<NodeId>,
    /// The inputs that broadcasting may give further dimensions.
    pub(super) lifted: BTreeSet<usize>,
    /// For each lane, an earlier one that it has turned out to be, or itself.
    lanes: Vec<usize>,
}

impl Shapes {
    pub(super) fn of(&self, node: NodeId) -> &[Axis] {
        &self.nodes[node.index()]
    }

    pub(super) fn atoms(&self, node: NodeId) -> Vec<Atom> {
        atoms_of(self.of(node))
    }

    pub(super) fn size(&mut self, size: Size, stem: &str) -> SizeId {
        self.sizes.iter().position(|(own, _)| *own == size).unwrap_or_else(|| {
            self.sizes.push((size, stem.to_owned()));
            self.sizes.len() - 1
        })
    }

    /// An atom on a lane of its own.
    pub(super) fn atom(&mut self, size: SizeId) -> Atom {
        self.lanes.push(self.lanes.len());
        Atom { lane: self.lanes.len() - 1, size }
    }

    pub(super) fn lane(&self, atom: Atom) -> usize {
        let mut lane = atom.lane;
        while self.lanes[lane] != lane {
            lane = self.lanes[lane];
        }
        lane
    }

    pub(super) fn align(&mut self, a: Atom, b: Atom) {
        let (a, b) = (self.lane(a), self.lane(b));
        self.lanes[a.max(b)] = a.min(b);
    }

    /// The inputs' sizes that this one is broadcast from. None, if it is worked out in another way.
    pub(super) fn origins(&self, size: SizeId) -> BTreeSet<SizeId> {
        match &self.sizes[size].0 {
            Size::Given { .. } | Size::Group { .. } => BTreeSet::from([size]),
            Size::Widest(origins) => origins.clone(),
            _ => BTreeSet::new(),
        }
    }

    pub(super) fn is_group(&self, size: SizeId) -> bool {
        self.origins(size).iter().any(|&origin| matches!(self.sizes[origin].0, Size::Group { .. }))
    }

    /// The size that the kernel sees in this one's place: the wrapper expands inputs whose own sizes are broadcast.
    pub(super) fn widest(&self, size: SizeId) -> SizeId {
        let own = self.origins(size);
        let wider = (0..self.sizes.len()).filter(|&other| !own.is_disjoint(&self.origins(other)));
        wider.max_by_key(|&other| self.origins(other).len()).unwrap_or(size)
    }
}
