//! Which of a kernel's pointers is which of the spec's tensors.

use cannbot_spec::{Spec, TensorDecl};

use super::code::{Slot, plain};

const AFFIXES: [&str; 7] = ["gm", "global", "device", "dev", "addr", "ptr", "base"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

pub(super) struct Pointer<'a> {
    /// Among the kernel's parameters.
    pub(super) index: usize,
    pub(super) slot: Slot<'a>,
    /// As the host program copies it.
    pub(super) direction: Option<Direction>,
}

pub(super) struct Match<'s> {
    pub(super) index: usize,
    pub(super) tensor: &'s TensorDecl,
    pub(super) is_by_name: bool,
}

/// Whether a pointer's name says that it is no tensor.
pub(super) fn is_service(slot: Slot<'_>) -> bool {
    is_workspace(slot) || is_tiling(slot)
}

pub(super) fn is_workspace(slot: Slot<'_>) -> bool {
    ["workspace", "scratch"].iter().any(|word| slot.plain_name().contains(word))
}

pub(super) fn is_tiling(slot: Slot<'_>) -> bool {
    slot.plain_name().contains("tiling") || plain(slot.type_name).contains("tiling")
}

/// Empty if it cannot be told.
pub(super) fn assign<'s>(spec: &'s Spec, pointers: &[Pointer<'_>]) -> Vec<Match<'s>> {
    let inputs = Vec::from_iter(&spec.inputs);
    let is_apart = pointers.len() >= inputs.len() + spec.outputs.len();
    let outputs = Vec::from_iter(spec.outputs.iter().filter(|output| is_apart || output.overwrites.is_none()));
    let going = |direction| Vec::from_iter(pointers.iter().filter(|pointer| pointer.direction() == Some(direction)));
    let (all, tensors) = (Vec::from_iter(pointers), [inputs.clone(), outputs.clone()].concat());

    let by_name = paired(&tensors, &all, false).filter(|matches| {
        let is_turned = |own: &Match<'_>| {
            let is_input = inputs.iter().any(|input| input.name == own.tensor.name);
            let against = if is_input { Direction::Out } else { Direction::In };
            pointers.iter().any(|pointer| pointer.index == own.index && pointer.direction == Some(against))
        };
        !matches.iter().any(is_turned)
    });
    let by_direction = || {
        let (mut read, mut written) = (going(Direction::In), going(Direction::Out));
        let others = all.iter().filter(|pointer| pointer.direction().is_none());
        if pointers.len() == tensors.len() {
            // Inputs come first, as is the custom.
            others.for_each(|&other| if read.len() < inputs.len() { &mut read } else { &mut written }.push(other));
        }
        [&mut read, &mut written].into_iter().for_each(|some| some.sort_by_key(|pointer| pointer.index));
        Some(paired(&inputs, &read, true)?.into_iter().chain(paired(&outputs, &written, true)?).collect())
    };
    let by_order = || {
        let (read, written) = all.split_at_checked(inputs.len())?;
        Some(paired(&inputs, read, true)?.into_iter().chain(paired(&outputs, written, true)?).collect())
    };
    by_name.or_else(by_direction).or_else(by_order).unwrap_or_default()
}

/// Each tensor gets the pointer of its name. The rest may go by their order, if as many of each are left.
fn paired<'s>(tensors: &[&'s TensorDecl], pointers: &[&Pointer<'_>], may_go_by_order: bool) -> Option<Vec<Match<'s>>> {
    let (mut pointers, mut matches, mut unnamed) = (pointers.to_vec(), Vec::new(), Vec::new());
    for &tensor in tensors {
        match pointers.iter().position(|pointer| stem(pointer.slot.name) == stem(&tensor.name)) {
            Some(at) => matches.push(Match { index: pointers.remove(at).index, tensor, is_by_name: true }),
            None => unnamed.push(tensor),
        }
    }
    let is_told = unnamed.is_empty() || (may_go_by_order && unnamed.len() == pointers.len());
    let by_order = unnamed.into_iter().zip(pointers).map(|(tensor, pointer)| Match {
        index: pointer.index,
        tensor,
        is_by_name: false,
    });
    is_told.then(|| matches.into_iter().chain(by_order).collect())
}

fn stem(name: &str) -> String {
    let name = plain(name);
    let shorter = AFFIXES.iter().find_map(|affix| name.strip_suffix(affix).or(name.strip_prefix(affix)));
    shorter.filter(|rest| !rest.is_empty()).unwrap_or(&name).to_owned()
}

impl Pointer<'_> {
    fn direction(&self) -> Option<Direction> {
        let name = stem(self.slot.name);
        let is_out = ["out", "dst", "result"].iter().any(|word| name.starts_with(word) || name.ends_with(word));
        let is_in = ["src", "input"].iter().any(|word| name.starts_with(word)) || name == "in";
        self.direction.or(is_out.then_some(Direction::Out)).or(is_in.then_some(Direction::In))
    }
}
