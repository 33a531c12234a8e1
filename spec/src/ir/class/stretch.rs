//! Along which axes one shape broadcasts to another, where that is the same in every call.

use super::{Axes, Axis, Class};
use crate::ir::PerAxis;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stretch {
    /// The axes of the larger shape that the smaller lacks or has at size 1.
    pub(crate) axes: Axes,
    /// Those that it lacks.
    pub(crate) added: Option<Axes>,
}

fn sorted(axes: impl IntoIterator<Item = Axis>) -> Option<Axes> {
    let mut axes: PerAxis<Axis> = axes.into_iter().collect();
    axes.sort_unstable();
    (!axes.is_empty()).then_some(Axes::Listed(axes))
}

impl Class {
    /// `None` if only a call can tell, and for the class itself.
    pub(crate) fn stretch_to(&self, larger: &Self) -> Option<Stretch> {
        match self {
            Self::Entries(entries) if entries.is_empty() => Some(Stretch { axes: Axes::All, added: Some(Axes::All) }),
            _ if *self == larger.reduced(Axes::All) => Some(Stretch { axes: Axes::All, added: None }),
            Self::Reduced(whole, axes) if **whole == *larger => {
                Some(Stretch { axes: sorted(axes.iter().copied())?, added: None })
            }
            _ => self.stretched_entries(larger),
        }
    }

    fn stretched_entries(&self, larger: &Self) -> Option<Stretch> {
        let (own, all) = (self.entries()?, larger.entries()?);
        let added = all.len().checked_sub(own.len()).filter(|_| all.len() <= cannbot_base::Shape::MAX_RANK)?;
        let rest = all.iter().position(|entry| entry.is_rest);
        let mut axes = Vec::new();
        for (at, entry) in all.iter().enumerate() {
            match at.checked_sub(added).map(|at| &own[at]) {
                Some(own) if own == entry => continue,
                Some(own) if own.is_rest || !own.sizes.is_empty() => return None,
                _ if entry.is_rest => return None,
                _ => {}
            }
            let from_end = rest.is_some_and(|rest| rest < at) || (at + 1 == all.len() && axes.is_empty());
            axes.push(at as Axis - if from_end { all.len() as Axis } else { 0 });
        }
        Some(Stretch { axes: sorted(axes)?, added: sorted(0..added as Axis) })
    }
}
