//! What is known of each node's shape before any call. Nodes of one class always have one shape; nodes of two classes
//! may have too, which costs a fusion, or a sum in a gradient, and never a result.

mod infer;
mod stretch;

use std::collections::BTreeSet;

pub use self::infer::{Classes, ConvResults};
pub(crate) use self::stretch::Stretch;
use super::{Axes, Axis, NodeId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Value(NodeId),
    /// One dimension of a node, with nothing else known of it.
    Of(NodeId, usize),
    Sliced(Box<Entry>, Option<NodeId>, Option<NodeId>, i32),
    Pooled(Box<Entry>, [u16; 4], bool),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Whether it stands for all the dimensions of `...`.
    is_rest: bool,
    /// The sizes that broadcast to it. With none, it is 1.
    sizes: BTreeSet<Size>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Entries(Vec<Entry>),
    Of(NodeId),
    /// With these axes, or all for none, at size 1.
    Reduced(Box<Class>, Vec<Axis>),
    /// With every axis but this at size 1.
    Along(Box<Class>, Axis),
    /// With the axes at size 1 that the second lacks or has at size 1.
    SummedTo(Box<Class>, Box<Class>),
    Squeezed(Box<Class>, Vec<Axis>),
    Joined(BTreeSet<Class>),
}

impl Entry {
    const ONE: Self = Self { is_rest: false, sizes: BTreeSet::new() };

    fn of(size: Size) -> Self {
        Self { is_rest: false, sizes: [size].into() }
    }

    fn value(&self) -> Option<NodeId> {
        match self.sizes.first() {
            Some(&Size::Value(size)) if self.sizes.len() == 1 => Some(size),
            _ => None,
        }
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

    pub fn rank(&self) -> Option<usize> {
        self.entries().filter(|entries| entries.iter().all(|entry| !entry.is_rest)).map(<[Entry]>::len)
    }

    pub fn is_one(&self, axis: Axis) -> bool {
        self.entry(axis) == Some(&Entry::ONE)
    }

    /// Whether an axis is sure to be as long as a uniform node says.
    pub fn has_size(&self, axis: Axis, size: NodeId) -> bool {
        self.size(axis) == Some(size)
    }

    /// The uniform node that an axis is sure to be as long as.
    pub(crate) fn size(&self, axis: Axis) -> Option<NodeId> {
        self.entry(axis)?.value()
    }

    pub(crate) fn with_size(&self, axis: Axis, size: NodeId) -> Option<Self> {
        self.with(axis, Entry::of(Size::Value(size)))
    }

    /// The entries of a type's brackets, if each is `...`, 1 or as `spell` writes its size.
    pub(crate) fn brackets(&self, spell: impl Fn(NodeId) -> Option<String>) -> Option<Vec<String>> {
        let spelled = |entry: &Entry| match (entry.is_rest, entry.sizes.len()) {
            (true, count) => (count == 1).then(|| "...".to_owned()),
            (false, 0) => Some("1".to_owned()),
            (false, _) => spell(entry.value()?),
        };
        self.entries()?.iter().map(spelled).collect()
    }

    pub fn has_axis_of(&self, other: &Self, axis: Axis) -> bool {
        self.entry(axis).is_some_and(|entry| other.entry(axis) == Some(entry))
    }

    /// Whether it is one whole row of `other`.
    pub fn is_row_of(&self, other: &Self) -> bool {
        let is_flat = self.rank().is_some_and(|rank| (0..rank.saturating_sub(1)).all(|axis| self.is_one(axis as Axis)));
        is_flat && self.has_axis_of(other, -1) && other.covers(self)
    }

    /// Whether the axes are sure to be the last one alone.
    pub fn is_last(&self, axes: Axes) -> bool {
        listed(axes).len() == 1 && self.includes_last(axes)
    }

    fn with(&self, axis: Axis, entry: Entry) -> Option<Self> {
        let mut entries = self.entries()?.to_vec();
        entries[self.place(axis)?] = entry;
        Some(Self::Entries(entries))
    }

    /// For each entry, whether it is among the axes.
    fn mask(&self, axes: Axes) -> Option<Vec<bool>> {
        if let Axes::Stretched(_) = axes {
            return None;
        }
        let places: Vec<usize> = listed(axes).into_iter().map(|axis| self.place(axis)).collect::<Option<_>>()?;
        Some((0..self.entries()?.len()).map(|at| axes == Axes::All || places.contains(&at)).collect())
    }

    /// Whether the axes are sure to include the last one.
    pub fn includes_last(&self, axes: Axes) -> bool {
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

    pub fn squeezed(&self, axes: Axes) -> Self {
        match self.entries().zip(self.mask(axes)) {
            _ if axes == Axes::All => Self::Entries(Vec::new()),
            Some((entries, mask)) => Self::Entries(
                entries.iter().zip(mask).filter(|(_, gone)| !gone).map(|(entry, _)| entry.clone()).collect(),
            ),
            None => Self::Squeezed(Box::new(self.clone()), listed(axes)),
        }
    }

    /// Whether `other` broadcasts to this shape.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (_, Self::Entries(entries)) if entries.is_empty() => true,
            (_, Self::Joined(parts)) => parts.iter().all(|part| self.covers(part)),
            (Self::Joined(parts), _) if parts.iter().any(|part| part.covers(other)) => true,
            (_, Self::Reduced(whole, _) | Self::Along(whole, _) | Self::SummedTo(whole, _)) => self.covers(whole),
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
