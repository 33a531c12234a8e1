//! Places in one block of memory for the tensors between launches. Two share bytes if they are never live at once.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::ir::{Graph, ValueId};

/// As in the vendor's Graph Engine.
pub(crate) const ALIGNMENT: u64 = 512;
/// The most pairs of tensors that are live together, which bounds the planner's time and memory. Past it, those that
/// live longest share their bytes with none.
const MAX_PAIRS: usize = 1 << 23;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Buffer {
    pub tensor: String,
    pub offset: u64,
    /// Rounded up to the alignment.
    pub bytes: u64,
    /// The first and the last group that need it.
    pub first: usize,
    pub last: usize,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Memory {
    pub(crate) buffers: Vec<Buffer>,
    /// For each tensor that is not constant. A view has its source's.
    pub(crate) buffer_of: HashMap<ValueId, usize>,
}

impl Memory {
    /// Each step reads some tensors and writes others. The model's inputs are live from the start, and its outputs to the end.
    pub(crate) fn plan<'a>(graph: &Graph, steps: impl ExactSizeIterator<Item = [&'a [ValueId]; 2]>) -> Self {
        let (owners, end, mut memory) = (graph.owners(), steps.len().saturating_sub(1), Self::default());
        let mut need = |value: ValueId, step: usize| {
            let owner = owners[value.index()];
            if graph[owner].constant.is_none() {
                let index = *memory.buffer_of.entry(owner).or_insert(memory.buffers.len());
                if index == memory.buffers.len() {
                    let (tensor, bytes) =
                        (graph[owner].name.clone(), graph[owner].stored_bytes().next_multiple_of(ALIGNMENT));
                    memory.buffers.push(Buffer { tensor, offset: 0, bytes, first: step, last: step });
                }
                memory.buffers[index].last = step;
                memory.buffer_of.insert(value, index);
            }
        };
        graph.inputs.iter().for_each(|&input| need(input, 0));
        steps
            .enumerate()
            .for_each(|(step, tensors)| tensors.into_iter().flatten().for_each(|&tensor| need(tensor, step)));
        graph.outputs.iter().for_each(|&output| need(output, end));
        let most_live = MAX_PAIRS / memory.buffers.len().max(1);
        place(&mut memory.buffers, most_live);
        memory
    }

    pub(crate) fn planned_bytes(&self) -> u64 {
        self.buffers.iter().map(|buffer| buffer.offset + buffer.bytes).max().unwrap_or(0)
    }

    pub(crate) fn bytes_without_reuse(&self) -> u64 {
        self.buffers.iter().map(|buffer| buffer.bytes).sum()
    }

    /// The most that is live at once, which no plan can go below.
    pub(crate) fn live_bytes(&self) -> u64 {
        let changes =
            self.buffers.iter().flat_map(|own| [(own.first, own.bytes as i64), (own.last + 1, -(own.bytes as i64))]);
        let mut changes = Vec::from_iter(changes);
        changes.sort_unstable();
        let (peak, _) =
            changes.into_iter().fold((0, 0), |(peak, live), (_, change)| (peak.max(live + change), live + change));
        peak as u64
    }
}

/// The largest go first, each to the lowest gap that holds it. The buffers are in the order of their first steps.
pub(crate) fn place(buffers: &mut [Buffer], most_live: usize) {
    let (mut neighbours, mut is_apart) = (vec![Vec::new(); buffers.len()], vec![false; buffers.len()]);
    let mut live = BTreeSet::<(usize, usize)>::new();
    for (index, buffer) in buffers.iter().enumerate() {
        live = live.split_off(&(buffer.first, 0));
        for &(_, other) in &live {
            neighbours[index].push(other as u32);
            neighbours[other].push(index as u32);
        }
        live.insert((buffer.last, index));
        if let Some((_, longest)) = (live.len() > most_live).then(|| live.pop_last()).flatten() {
            is_apart[longest] = true;
        }
    }
    let (apart, mut sharing): (Vec<_>, Vec<_>) = (0..buffers.len()).partition(|&index| is_apart[index]);
    sharing.sort_by_key(|&index| std::cmp::Reverse(buffers[index].bytes));
    let (mut is_placed, mut end) = (vec![false; buffers.len()], 0);
    for index in sharing {
        let placed = neighbours[index].iter().map(|&other| other as usize).filter(|&other| is_placed[other]);
        let mut taken = Vec::from_iter(placed.map(|other| (buffers[other].offset, buffers[other].bytes)));
        taken.sort_unstable();
        let (mut offset, bytes) = (0, buffers[index].bytes);
        for (start, length) in taken {
            if start >= offset + bytes {
                break;
            }
            offset = offset.max(start + length);
        }
        (buffers[index].offset, is_placed[index], end) = (offset, true, end.max(offset + bytes));
    }
    for index in apart {
        (buffers[index].offset, end) = (end, end + buffers[index].bytes);
    }
}
