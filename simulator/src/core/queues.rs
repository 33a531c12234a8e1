//! Queues: buffers that pass from one pipe to another and back, with an event each way.

use std::collections::VecDeque;
use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{BUFFER_LEAK, DEADLOCK, QUEUE_MISUSE};

use super::Core;
use super::buffers::{GM, space_at, view_of};
use super::pipes::Event;
use crate::abi::{Args, Local};
use crate::launch::mail::Token;
use crate::memory::space::Space;
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble, unsupported};

pub(super) struct Queue {
    /// Indices of its slots.
    slots: Range<usize>,
    /// Where the search for a free slot starts.
    cursor: usize,
    pub position: i64,
    /// From the pipe that fills a buffer to the one that empties it.
    handover: Event,
    depth: usize,
    waiting: VecDeque<usize>,
    /// Whether `EnQue` was ever called on it.
    has_carried: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Free,
    Held,
    Queued,
    /// Its pipe or its pool was reset.
    Retired,
}

/// One buffer of a queue.
pub(super) struct Slot {
    bytes: Range<usize>,
    state: State,
    /// Where it was last allocated or freed.
    site: SiteId,
    /// The event that `EnQue` or `FreeTensor` set, and that `DeQue` or `AllocTensor` will wait for.
    pending: Option<(Event, usize, Token)>,
    tag: i64,
}

fn handover(source: i64, destination: i64) -> Event {
    match (Space::at(source), Space::at(destination)) {
        (None, Some(Space::Ub)) => Event(Pipe::Mte2, Pipe::Vector),
        (None, Some(Space::L1)) => Event(Pipe::Mte2, Pipe::Mte1),
        (None, _) => Event(Pipe::Mte2, Pipe::Cube),
        (Some(Space::Ub), None) => Event(Pipe::Vector, Pipe::Mte3),
        (Some(Space::L0c), _) => Event(Pipe::Cube, Pipe::Fixpipe),
        (Some(Space::L1), Some(Space::FixpipeBuffer)) => Event(Pipe::Mte1, Pipe::Fixpipe),
        (Some(Space::L1), Some(Space::L0a | Space::L0b | Space::BiasTable)) => Event(Pipe::Mte1, Pipe::Cube),
        _ => Event(Pipe::Mte2, Pipe::Mte3),
    }
}

impl Core {
    /// Makes a queue from one position to another, with no buffers yet, and returns its number.
    pub(super) fn add_queue(&mut self, [source, destination]: [i64; 2], depth: usize) -> Outcome<usize> {
        let position = if Space::at(destination).is_none() { source } else { destination };
        let first = self.buffers.slots.len();
        space_at(position)?;
        let handover = handover(source, destination);
        self.buffers.queues.push(Queue {
            slots: first..first,
            cursor: first,
            position,
            handover,
            depth,
            waiting: VecDeque::new(),
            has_carried: false,
        });
        Ok(self.buffers.queues.len())
    }

    pub(super) fn add_slot(&mut self, number: usize, bytes: Range<usize>) -> Outcome {
        if number != self.buffers.queues.len() {
            return Err(unsupported("placing the buffers of two queues in turn"));
        }
        self.buffers.slots.push(Slot { bytes, state: State::Free, site: self.site, pending: None, tag: 0 });
        self.buffers.queues[number - 1].slots.end += 1;
        Ok(())
    }

    pub(super) fn queue_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let action: fn(&mut Self, usize, &mut Args<'_>) -> Outcome<usize> = match self.name {
            "AllocTensor" => Self::allocate,
            "EnQue" => Self::enqueue,
            "DeQue" => Self::dequeue,
            "FreeTensor" => Self::free,
            "GetTensorCountInQue" => |core, queue, _| Ok(core.buffers.queues[queue].waiting.len()),
            "HasIdleBuffer" => |core, queue, _| Ok(core.free_slot(queue).is_some().into()),
            "FreeAllEvent" => |core, queue, _| {
                let slots = core.buffers.queues[queue].slots.clone();
                let free: Vec<_> = slots.filter(|&slot| core.buffers.slots[slot].state == State::Free).collect();
                free.into_iter().for_each(|slot| core.await_slot(slot));
                Ok(0)
            },
            "SetUserTag" | "GetUserTag" => return Some(Ok(self.user_tag(args))),
            _ => return None,
        };
        let queue = (args.integer() as usize).wrapping_sub(1);
        let slots = &self.buffers.slots;
        if self.buffers.queues.get(queue).is_none_or(|queue| slots[queue.slots.start].state == State::Retired) {
            let message = format!("`{}` is called on a queue that has no buffers", self.name);
            return Some(Err(trouble(
                &QUEUE_MISUSE,
                message,
                "call `InitBuffer` on it first, and again after a `Reset`",
            )
            .fatal()));
        }
        Some(action(self, queue, args).map(|answer| answer as i64))
    }

    fn user_tag(&mut self, args: &mut Args<'_>) -> i64 {
        let slot = (args.local("tensor").view.buffer as usize).wrapping_sub(1);
        self.buffers.slots.get_mut(slot).map_or(0, |slot| {
            if args.peek().is_some() {
                slot.tag = args.integer();
            }
            slot.tag
        })
    }

    fn free_slot(&self, queue: usize) -> Option<usize> {
        let Queue { slots, cursor, .. } = &self.buffers.queues[queue];
        (*cursor..slots.end).chain(slots.start..*cursor).find(|&slot| self.buffers.slots[slot].state == State::Free)
    }

    fn signal_slot(&mut self, slot: usize, event: Event) -> Outcome {
        let id = self.buffers.reserve_id(event)?;
        self.buffers.slots[slot].pending = Some((event, id, self.release(event.0)));
        Ok(())
    }

    fn await_slot(&mut self, slot: usize) {
        if let Some((event, id, token)) = self.buffers.slots[slot].pending.take() {
            self.acquire(event.1, &token);
            self.buffers.release_id(event, id);
        }
    }

    fn hand_out(&mut self, queue: usize, slot: usize, args: &mut Args<'_>) {
        self.await_slot(slot);
        self.buffers.slots[slot].state = State::Held;
        args.give(view_of(&self.buffers.slots[slot].bytes, self.buffers.queues[queue].position, slot + 1));
    }

    fn allocate(&mut self, queue: usize, args: &mut Args<'_>) -> Outcome<usize> {
        let Some(slot) = self.free_slot(queue) else {
            let slots = &self.buffers.slots[self.buffers.queues[queue].slots.clone()];
            let message =
                format!("`AllocTensor` waits for a free buffer, and the queue's {} are all taken", slots.len());
            let help = "free a tensor first, or give the queue more buffers in `InitBuffer`";
            return Err(trouble(&DEADLOCK, message, help).see(slots[0].site, "taken here, and not yet freed").fatal());
        };
        self.buffers.queues[queue].cursor = slot + 1;
        self.buffers.slots[slot].site = self.site;
        self.hand_out(queue, slot, args);
        Ok(0)
    }

    /// The slot of a tensor that the kernel holds and gives to its own queue.
    fn held_slot(&self, queue: usize, tensor: &Local) -> Outcome<usize> {
        let (name, slot) = (self.name, (tensor.view.buffer as usize).wrapping_sub(1));
        if !self.buffers.queues[queue].slots.contains(&slot) {
            let message = format!("`{name}` is given a tensor that is not from this queue");
            return Err(trouble(&QUEUE_MISUSE, message, "use the queue whose `AllocTensor` made it"));
        }
        let Slot { state, site, .. } = self.buffers.slots[slot];
        let (problem, help, label) = match state {
            State::Held => return Ok(slot),
            State::Queued => ("is still in the queue", "take it out with `DeQue` first", "allocated here"),
            State::Free | State::Retired => {
                ("is already freed", "free each tensor once, after its last use", "freed here")
            }
        };
        Err(trouble(&QUEUE_MISUSE, format!("`{name}` is given a tensor that {problem}"), help).see(site, label))
    }

    fn enqueue(&mut self, queue: usize, args: &mut Args<'_>) -> Outcome<usize> {
        let slot = self.held_slot(queue, &args.local("tensor"))?;
        let Queue { depth, waiting, has_carried, .. } = &mut self.buffers.queues[queue];
        *has_carried = true;
        waiting.push_back(slot);
        if *depth > 0 && waiting.len() > *depth {
            let message = format!("`EnQue` puts tensor {} into a queue of depth {depth}", waiting.len());
            self.report(trouble(
                &QUEUE_MISUSE,
                message,
                "call `DeQue` in between, or raise the depth in the queue's type",
            ));
        }
        self.buffers.slots[slot].state = State::Queued;
        self.signal_slot(slot, handover(args.integer(), args.integer()))?;
        Ok(0)
    }

    fn dequeue(&mut self, queue: usize, args: &mut Args<'_>) -> Outcome<usize> {
        let slot = self.buffers.queues[queue].waiting.pop_front().ok_or_else(|| {
            trouble(
                &QUEUE_MISUSE,
                "`DeQue` is called on an empty queue",
                "match each `DeQue` with one `EnQue` before it",
            )
            .fatal()
        })?;
        self.hand_out(queue, slot, args);
        Ok(0)
    }

    fn free(&mut self, queue: usize, args: &mut Args<'_>) -> Outcome<usize> {
        let slot = self.held_slot(queue, &args.local("tensor"))?;
        let Event(producer, consumer) = self.buffers.queues[queue].handover;
        (self.buffers.slots[slot].state, self.buffers.slots[slot].site) = (State::Free, self.site);
        self.signal_slot(slot, Event(consumer, producer))?;
        Ok(0)
    }

    pub(super) fn check_is_held(&self, tensor: &Local) -> Outcome {
        let (name, role) = (self.name, tensor.role);
        if i64::from(tensor.view.position) == GM {
            let message = format!("`{role}` of `{name}` is a tensor that has no memory");
            return Err(trouble(
                &QUEUE_MISUSE,
                message,
                "take it from a queue or a `TBuf` on which `InitBuffer` was called",
            ));
        }
        match self.buffers.slots.get((tensor.view.buffer as usize).wrapping_sub(1)) {
            Some(slot) if slot.state == State::Free => {
                let message = format!("`{name}` uses `{role}` after it was freed");
                Err(trouble(&QUEUE_MISUSE, message, "call `FreeTensor` after the last use")
                    .see(slot.site, "freed here"))
            }
            _ => Ok(()),
        }
    }

    /// Ends the queues that lie in these bytes, waiting for their events as the vendor's `Reset` does.
    pub(super) fn retire_queues(&mut self, bytes: Range<usize>) {
        for slot in 0..self.buffers.slots.len() {
            if bytes.contains(&self.buffers.slots[slot].bytes.start) {
                self.await_slot(slot);
                self.buffers.slots[slot].state = State::Retired;
            }
        }
    }

    pub(super) fn check_leaks(&mut self) {
        let queues = &self.buffers.queues;
        let carries = |outward: bool| {
            queues.iter().any(|queue| queue.has_carried && matches!(queue.handover, Event(Pipe::Vector, _)) == outward)
        };
        // The vendor's examples take scratch from a spare outward queue, once, and never give it back.
        let is_scratch = |queue: &Queue| {
            !queue.has_carried && matches!(queue.handover, Event(Pipe::Vector, _)) && carries(false) && carries(true)
        };
        let slots = queues
            .iter()
            .flat_map(|queue| self.buffers.slots[queue.slots.clone()].iter().map(move |slot| (queue, slot)));
        let taken = slots.filter(|(_, slot)| matches!(slot.state, State::Held | State::Queued));
        let leaks: Vec<_> = taken.map(|(queue, slot)| (slot.site, slot.bytes.clone(), is_scratch(queue))).collect();
        for (site, bytes, is_scratch) in leaks {
            let found = trouble(
                &BUFFER_LEAK,
                "this tensor is never freed",
                "call `FreeTensor` after its last use, on every path",
            );
            let found = if is_scratch { found.warning() } else { found };
            self.report(found.at(site).note(format!("its buffer is {}", self.launch.layout.describe(&bytes))));
        }
    }
}
