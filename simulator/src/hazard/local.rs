//! Races between the pipes of a core in its local memory.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use multiversion::multiversion;

use super::clock::{Clock, PIPES};
use crate::memory::Access;
use crate::memory::local::{BLOCK, blocks_of};

/// An earlier access that nothing orders before the present one.
pub(crate) struct Rival {
    pub pipe: Pipe,
    pub access: Access,
    pub instruction: u32,
    pub shared: Range<usize>,
}

/// The latest reads, or the latest writes, of one pipe.
#[derive(Default)]
struct Track {
    /// For each block, the number of the instruction. Empty until the pipe is used.
    latest: Vec<u32>,
    newest: u32,
    /// The instruction and its bytes, for blocks that it touched only in part. It ends with the last such block.
    partial: Vec<(u32, u32)>,
}

pub(crate) struct LocalHistory {
    blocks: usize,
    tracks: [[Track; 2]; PIPES],
    /// The pipes that have touched it.
    users: Vec<Pipe>,
}

#[multiversion(targets("x86_64+avx2"))]
fn greatest(numbers: &[u32]) -> u32 {
    numbers.iter().fold(0, |greatest, &number| greatest.max(number))
}

/// One bit for each byte of the block that the span covers.
fn bytes_in(block: usize, span: &Range<usize>) -> u32 {
    let below = |at: usize| (1u64 << at.saturating_sub(block * BLOCK).min(BLOCK)) - 1;
    (below(span.end) - below(span.start)) as u32
}

impl Track {
    fn bytes(&self, block: usize) -> u32 {
        self.partial.get(block).filter(|(by, _)| *by == self.latest[block]).map_or(!0, |(_, bytes)| *bytes)
    }

    fn record(&mut self, span: &Range<usize>) {
        let (instruction, blocks) = (self.newest, blocks_of(span));
        if !self.partial.is_empty() || !(span.start | span.end).is_multiple_of(BLOCK) {
            for edge in [blocks.start, blocks.end - 1] {
                let bytes = bytes_in(edge, span) | if self.latest[edge] == instruction { self.bytes(edge) } else { 0 };
                if bytes != !0 && self.partial.len() <= edge {
                    self.partial.resize(edge + 1, (0, 0));
                }
                if let Some(entry) = self.partial.get_mut(edge) {
                    *entry = (instruction, bytes);
                }
            }
        }
        self.latest[blocks].fill(instruction);
    }
}

impl LocalHistory {
    pub(crate) fn new(bytes: usize) -> Self {
        Self { blocks: bytes / BLOCK, tracks: Default::default(), users: Vec::new() }
    }

    /// Looks for an access that `clock` does not know to have finished.
    pub(crate) fn rival(&self, pipe: Pipe, clock: &Clock, access: Access, span: &Range<usize>) -> Option<Rival> {
        let conflicting: &[Access] =
            if access == Access::Write { &[Access::Write, Access::Read] } else { &[Access::Write] };
        // The compiler orders vector instructions among themselves, and `Mmad` has a rule of its own. Of the rest,
        // only copies overtake each other.
        let orders_itself = !matches!(pipe, Pipe::Mte2 | Pipe::Mte3);
        for &other in self.users.iter().filter(|&&other| other != pipe || !orders_itself) {
            let finished = clock.finished(other);
            for &earlier in conflicting {
                let track = &self.tracks[other as usize][earlier as usize];
                if track.newest <= finished
                    || span.len() > BLOCK && greatest(&track.latest[blocks_of(span)]) <= finished
                {
                    continue;
                }
                let clashes =
                    |&block: &usize| track.latest[block] > finished && track.bytes(block) & bytes_in(block, span) != 0;
                if let Some(first) = blocks_of(span).find(clashes) {
                    let instruction = track.latest[first];
                    let end =
                        (first..blocks_of(span).end).take_while(|&block| track.latest[block] == instruction).count()
                            + first;
                    let shared = span.start.max(first * BLOCK)..span.end.min(end * BLOCK);
                    return Some(Rival { pipe: other, access: earlier, instruction, shared });
                }
            }
        }
        None
    }

    pub(crate) fn record(
        &mut self,
        pipe: Pipe,
        instruction: u32,
        access: Access,
        spans: impl Iterator<Item = Range<usize>>,
    ) {
        if !self.users.contains(&pipe) {
            self.users.push(pipe);
        }
        let track = &mut self.tracks[pipe as usize][access as usize];
        track.latest.resize(self.blocks, 0);
        track.newest = instruction;
        // Spans that repeat or continue each other are recorded as one.
        let last = spans.reduce(|pending, span| {
            if (pending.start..=pending.end).contains(&span.start) {
                return pending.start..pending.end.max(span.end);
            }
            track.record(&pending);
            span
        });
        if let Some(span) = last {
            track.record(&span);
        }
    }
}
