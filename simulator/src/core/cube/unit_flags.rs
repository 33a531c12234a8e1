//! Unit flags, with which `Mmad` and `Fixpipe` hand L0C to each other a fractal at a time and need no event.

use std::ops::Range;
use std::sync::Arc;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::DEADLOCK;

use super::fractal::RESULT_FRACTAL;
use super::invalid;
use crate::abi::Args;
use crate::core::Core;
use crate::launch::mail::Token;
use crate::memory::space::Space;
use crate::timing::Mark;
use crate::trouble::{Outcome, trouble};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UnitFlag {
    Off,
    Keeps,
    HandsOver,
}

pub(super) fn read(args: &mut Args<'_>) -> Outcome<UnitFlag> {
    match args.integer() {
        0 => Ok(UnitFlag::Off),
        2 => Ok(UnitFlag::Keeps),
        3 => Ok(UnitFlag::HandsOver),
        other => Err(invalid(format!("`unitFlag` is {other}"), "use 0 for none, 2 to keep L0C and 3 to hand it over")),
    }
}

/// The instruction that takes over can start with the one that hands over, and cannot end before it.
struct Handover {
    started: Token,
    ended: Mark,
}

#[derive(Default, Clone)]
struct Unit {
    is_full: bool,
    handover: Option<Arc<Handover>>,
}

/// By fractal of L0C.
#[derive(Default)]
pub(super) struct Units(Vec<Unit>);

/// What an instruction has to do about its units once it is issued.
#[derive(Default)]
pub(super) struct Turn {
    follows: Vec<Arc<Handover>>,
    /// When it started, if it hands over.
    started: Option<Mark>,
}

impl Core {
    fn units(&mut self, bytes: Range<usize>) -> &mut [Unit] {
        let l0c = self.launch.layout.bytes(Space::L0c);
        let units = &mut self.cube.units.0;
        units.resize(l0c.len() / RESULT_FRACTAL, Unit::default());
        let end = (bytes.end - l0c.start).div_ceil(RESULT_FRACTAL);
        units.get_mut((bytes.start - l0c.start) / RESULT_FRACTAL..end).unwrap_or_default()
    }

    pub(super) fn await_units(
        &mut self,
        pipe: Pipe,
        flag: UnitFlag,
        spans: impl Iterator<Item = Range<usize>>,
    ) -> Outcome<Turn> {
        let (mut turn, name, reads) = (Turn::default(), self.name, pipe == Pipe::Fixpipe);
        if flag == UnitFlag::Off {
            return Ok(turn);
        }
        // After a refused call the flags are wrong through no fault of this one.
        let is_strict = !self.derailed;
        for span in spans {
            for unit in self.units(span) {
                if unit.is_full != reads && is_strict {
                    let (state, other) = if reads { ("filled", "Mmad") } else { ("emptied", "Fixpipe") };
                    let message = format!("`{name}` waits for a unit flag of L0C that no `{other}` has {state}");
                    let help =
                        "give the last `Mmad` and the last `Fixpipe` of a result `unitFlag` 3, and the same size";
                    return Err(trouble(&DEADLOCK, message, help).fatal());
                }
                let is_new = |new: &Arc<Handover>| !turn.follows.iter().any(|known| Arc::ptr_eq(known, new));
                turn.follows.extend(unit.handover.take().filter(is_new));
            }
        }
        turn.follows.iter().for_each(|handover| self.acquire(pipe, &handover.started));
        turn.started = (flag == UnitFlag::HandsOver).then(|| self.trace.mark(self.id, pipe));
        Ok(turn)
    }

    pub(super) fn pass_units(&mut self, pipe: Pipe, turn: Turn, spans: impl Iterator<Item = Range<usize>>) {
        turn.follows.iter().for_each(|handover| self.trace.wait(pipe, handover.ended));
        if let Some(mark) = turn.started {
            let Token { clock, mark: ended } = self.release(pipe);
            let handover = Some(Arc::new(Handover { started: Token { clock, mark }, ended }));
            spans.for_each(|span| {
                self.units(span).fill(Unit { is_full: pipe == Pipe::Cube, handover: handover.clone() })
            });
        }
    }
}
