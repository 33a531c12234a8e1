//! Order between the pipes of a core: flags and barriers.

use std::collections::BTreeMap;
use std::fmt;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{DEADLOCK, INVALID_ARGUMENT, UNMATCHED_FLAG};

use super::Core;
use crate::abi::Args;
use crate::hazard::clock::{Clock, PIPES};
use crate::hazard::pipe_spelling;
use crate::launch::mail::Token;
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};

pub(super) const EVENT_IDS: usize = 8;

/// A `HardEvent`: the second pipe waits for the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event(pub Pipe, pub Pipe);

impl Event {
    pub(super) fn from_code(code: i64) -> Outcome<Self> {
        let pipes = pipe_from_code(code >> 4).zip(pipe_from_code(code & 15));
        pipes.map(|(from, to)| Self(from, to)).ok_or_else(|| {
            trouble(&INVALID_ARGUMENT, "the event does not name two pipes", "use a `HardEvent` such as `MTE2_V`")
        })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", pipe_spelling(self.0), pipe_spelling(self.1))
    }
}

/// Reads a `pipe_t`. `PIPE_ALL` is none.
pub(super) fn pipe_from_code(code: i64) -> Option<Pipe> {
    let numbered = [Pipe::Scalar, Pipe::Vector, Pipe::Cube, Pipe::Mte1, Pipe::Mte2, Pipe::Mte3];
    if code == 10 { Some(Pipe::Fixpipe) } else { numbered.get(usize::try_from(code).ok()?).copied() }
}

#[derive(Default)]
pub(super) struct Pipes {
    /// Where each pipe's instructions were issued. They are numbered from 1.
    issued: [Vec<SiteId>; PIPES],
    /// What each pipe's next instruction comes after.
    clocks: [Clock; PIPES],
    flags: BTreeMap<(Event, usize), (Token, SiteId)>,
    /// Counts the times that the scalar unit has waited or signalled.
    pub scalar_epoch: u64,
}

impl Pipes {
    pub(super) fn latest(&self, pipe: Pipe) -> u32 {
        self.issued[pipe as usize].len() as u32
    }

    pub(super) fn site(&self, pipe: Pipe, instruction: u32) -> SiteId {
        self.issued[pipe as usize][instruction as usize - 1]
    }

    pub(super) fn clock(&self, pipe: Pipe) -> &Clock {
        &self.clocks[pipe as usize]
    }

    /// The scalar unit issues everything, so what it has waited for comes before.
    pub(super) fn inherit(&mut self, pipe: Pipe) {
        if let Ok([scalar, own]) = self.clocks.get_disjoint_mut([Pipe::Scalar as usize, pipe as usize]) {
            own.join(scalar);
        }
    }
}

impl Core {
    /// Makes the present call the pipe's next instruction.
    pub(crate) fn issue(&mut self, pipe: Pipe) {
        self.pipes.inherit(pipe);
        self.pipes.issued[pipe as usize].push(self.site);
    }

    pub(super) fn release(&mut self, pipe: Pipe) -> Token {
        self.pipes.inherit(pipe);
        let mut clock = self.pipes.clock(pipe).clone();
        clock.advance(pipe, self.pipes.latest(pipe));
        self.pipes.scalar_epoch += u64::from(pipe == Pipe::Scalar);
        Token { clock, mark: self.trace.mark(self.id, pipe) }
    }

    pub(super) fn acquire(&mut self, pipe: Pipe, token: &Token) {
        let clock = &mut self.pipes.clocks[pipe as usize];
        match token.mark.core as usize {
            sender if sender == self.id => clock.join(&token.clock),
            sender => clock.import(self.id, sender, &token.clock),
        }
        self.pipes.scalar_epoch += u64::from(pipe == Pipe::Scalar);
        self.trace.wait(pipe, token.mark);
    }

    /// A flag that is set and at once waited for.
    pub(crate) fn order(&mut self, first: Pipe, second: Pipe) {
        let token = self.release(first);
        self.acquire(second, &token);
    }

    /// A barrier on all pipes.
    pub(super) fn drain(&mut self) {
        for pipe in Pipe::ALL {
            if self.pipes.latest(pipe) > self.pipes.clock(Pipe::Scalar).finished(pipe) {
                self.order(pipe, Pipe::Scalar);
            }
        }
    }

    pub(super) fn flag_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let outcome = match self.name {
            "SetFlag" | "WaitFlag" => self.flag(args),
            "PipeBarrier" => self.barrier(args.integer()),
            _ => return None,
        };
        Some(outcome.map(|()| 0))
    }

    fn barrier(&mut self, code: i64) -> Outcome {
        match pipe_from_code(code) {
            None => self.drain(),
            Some(Pipe::Scalar) => {
                let help = "remove it: scalar code runs in order";
                self.report(trouble(&INVALID_ARGUMENT, "the chip has no barrier on the scalar pipe", help));
            }
            Some(pipe) => {
                let latest = self.pipes.latest(pipe);
                self.pipes.clocks[pipe as usize].advance(pipe, latest);
                // Vector instructions and loads never overlap each other.
                if !matches!(pipe, Pipe::Vector | Pipe::Mte1) {
                    let landed = self.trace.mark(self.id, pipe);
                    self.trace.wait(pipe, landed);
                }
            }
        }
        Ok(())
    }

    /// A core skips a flag between pipes that it does not have.
    fn flag(&mut self, args: &mut Args<'_>) -> Outcome {
        let (event, id) = (Event::from_code(args.integer())?, args.within("eventID", 0..=EVENT_IDS - 1)?);
        let lacks = |pipe| match pipe {
            Pipe::Vector => self.is_cube(),
            Pipe::Cube | Pipe::Mte1 | Pipe::Fixpipe => !self.is_cube() && self.knows_team,
            _ => false,
        };
        if lacks(event.0) || lacks(event.1) {
            return Ok(());
        }
        if self.name == "WaitFlag" {
            return self.lower_flag(event, id);
        }
        self.raise_flag(event, id);
        Ok(())
    }

    pub(super) fn raise_flag(&mut self, event: Event, id: usize) {
        let token = self.release(event.0);
        if let Some((_, earlier)) = self.pipes.flags.insert((event, id), (token, self.site)) {
            let message = format!("flag {id} of {event} is set again before anything has waited for it");
            let help = "wait for it first, or use another id: `AllocEventID` reserves one, `FetchEventID` does not";
            self.report(trouble(&UNMATCHED_FLAG, message, help).see(earlier, "first set here"));
        }
    }

    pub(super) fn lower_flag(&mut self, event: Event, id: usize) -> Outcome {
        let Some((token, _)) = self.pipes.flags.remove(&(event, id)) else {
            let message = format!("`{}` waits for flag {id} of {event}, which nothing has set", self.name);
            let help =
                "set it first; a loop that waits at the top needs one `SetFlag` before it and one `WaitFlag` after";
            return Err(trouble(&DEADLOCK, message, help).fatal());
        };
        self.acquire(event.1, &token);
        Ok(())
    }

    pub(super) fn check_flags_are_clear(&mut self) {
        for ((event, id), (_, site)) in std::mem::take(&mut self.pipes.flags) {
            let message = format!("flag {id} of {event} is still set when the kernel ends");
            let help = "wait for it before returning: it would let a wait in the next kernel pass";
            self.report(trouble(&UNMATCHED_FLAG, message, help).at(site));
        }
    }
}
