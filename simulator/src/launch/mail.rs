//! What cores tell each other.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use crate::CallStack;
use crate::hazard::clock::Clock;
use crate::timing::Mark;

/// All that a pipe had done at some point. Whoever acquires it comes after that.
#[derive(Debug, Clone)]
pub(crate) struct Token {
    pub clock: Clock,
    pub mark: Mark,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Channel {
    /// By whether it is for the vector cores alone.
    HardwareBarrier(bool),
    SoftwareBarrier,
    /// A cross-core flag, by its mode and its number.
    Flag(usize, usize),
    /// `IBSet`, by its block and its number.
    Event(usize, usize),
    NextBlock,
    /// A `GroupBarrier`, by the address of its workspace.
    Group(usize),
    /// From a `Matmul` object to its cube core.
    Request,
    /// The way back, by the vector core's lane and the object's number.
    Answer(usize, usize),
}

/// What goes with a letter on [`Channel::Request`]: the header's own struct, and where it was sent from.
pub(crate) struct Request {
    pub bytes: Vec<u8>,
    pub stack: CallStack,
}

/// A small store to global memory, which another core may be polling.
#[derive(Clone)]
pub(crate) struct Store {
    pub bytes: Range<usize>,
    pub token: Token,
    /// What it replaced.
    pub before: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Mail {
    /// By channel and sender, each with the round in which it was sent.
    letters: HashMap<(Channel, usize), Vec<(u32, Token)>>,
    /// By their first address and their core.
    stores: BTreeMap<(usize, usize), Store>,
    /// Bytes of global memory that serve to synchronise cores.
    pub signals: Vec<Range<usize>>,
    /// By sender, those that have not been served.
    pub requests: HashMap<usize, VecDeque<Request>>,
}

/// The largest store that is taken for a possible signal.
pub(crate) const MAX_SIGNAL_BYTES: usize = 64;

impl Mail {
    pub(crate) fn send(&mut self, channel: Channel, sender: usize, round: u32, token: Token) {
        self.letters.entry((channel, sender)).or_default().push((round, token));
    }

    /// A letter arrives in the round after it was sent, however the threads ran.
    pub(crate) fn receive(&self, channel: Channel, sender: usize, index: usize, round: u32) -> Option<&Token> {
        let (sent, token) = self.letters.get(&(channel, sender))?.get(index)?;
        (*sent < round).then_some(token)
    }

    pub(crate) fn note_store(&mut self, store: Store) {
        self.stores.insert((store.bytes.start, store.token.mark.core as usize), store);
    }

    /// The latest small store of each core into these bytes.
    pub(crate) fn stores_into(&self, bytes: &Range<usize>) -> impl Iterator<Item = &Store> {
        let near = self.stores.range((bytes.start.saturating_sub(MAX_SIGNAL_BYTES), 0)..(bytes.end, 0));
        near.map(|(_, store)| store).filter(|store| store.bytes.end > bytes.start)
    }

    pub(crate) fn note_signal(&mut self, bytes: Range<usize>) {
        if !self.signals.contains(&bytes) {
            self.signals.push(bytes);
        }
    }
}
