//! Barriers and flags between cores.

use std::collections::HashMap;
use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{DEADLOCK, INVALID_ARGUMENT};

use super::pipes::pipe_from_code;
use super::{Core, check_alignment};
use crate::abi::Args;
use crate::launch::Pause;
use crate::launch::mail::Channel;
use crate::memory::Access;
use crate::memory::local::BLOCK;
use crate::memory::space::Space;
use crate::trouble::{Outcome, trouble};

const MAX_FLAG: usize = 15;

/// How many letters a core has taken from each channel and sender.
#[derive(Default)]
pub(super) struct Inbox(HashMap<(Channel, usize), usize>);

/// A wait ends once every core of one such group has written.
type Senders = (Channel, Range<usize>);

impl Core {
    pub(super) fn cross_core_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let outcome = match self.name {
            "SyncAll" if args.remaining() == 1 => self.hardware_barrier(args.flag()),
            "SyncAll" => self.software_barrier(args),
            "CrossCoreSetFlag" => self.set_cross_core_flag(args),
            "CrossCoreWaitFlag" => self.wait_cross_core_flag(args),
            "IBSet" | "IBWait" => self.block_event(args),
            "NotifyNextBlock" => {
                self.drain();
                self.send(Channel::NextBlock, Pipe::Scalar);
                Ok(())
            }
            "Arrive" | "Wait" => self.group_barrier(args),
            "WaitPreBlock" => {
                self.drain();
                self.receive(&[(Channel::NextBlock, self.id.saturating_sub(1)..self.id)])
            }
            _ => return None,
        };
        Some(outcome.map(|()| 0))
    }

    pub(super) fn send(&mut self, channel: Channel, pipe: Pipe) {
        let token = self.release(pipe);
        self.launch.mail().send(channel, self.id, self.launch.round(), token);
        self.launch.note_progress();
    }

    pub(super) fn receive(&mut self, groups: &[Senders]) -> Outcome {
        self.receive_any(groups).map(drop)
    }

    /// Waits on the scalar unit for a letter from each sender of any one group, and returns that group's index.
    pub(super) fn receive_any(&mut self, groups: &[Senders]) -> Outcome<usize> {
        let launch = self.launch;
        loop {
            let mail = launch.mail();
            let letter = |channel, sender| {
                mail.receive(
                    channel,
                    sender,
                    self.inbox.0.get(&(channel, sender)).copied().unwrap_or(0),
                    launch.round(),
                )
            };
            let complete = groups.iter().enumerate().find_map(|(group, (channel, senders))| {
                let tokens: Option<Vec<_>> =
                    senders.clone().map(|sender| Some((sender, letter(*channel, sender)?.clone()))).collect();
                Some((group, *channel, tokens?))
            });
            let absent = groups
                .iter()
                .find_map(|(channel, senders)| senders.clone().find(|&sender| letter(*channel, sender).is_none()));
            drop(mail);
            if let Some((group, channel, tokens)) = complete {
                for (sender, token) in tokens {
                    *self.inbox.0.entry((channel, sender)).or_default() += 1;
                    self.acquire(Pipe::Scalar, &token);
                }
                launch.note_progress();
                return Ok(group);
            }
            let message =
                format!("`{}` waits for core {}, which never gets there", self.name, absent.unwrap_or(self.id));
            let help = "make every core take part the same number of times, also one that has no work";
            self.pause(Pause::Waiting(self.fault(*trouble(&DEADLOCK, message, help))));
        }
    }

    fn check_all_run_at_once(&self) -> Outcome {
        let (blocks, concurrent) = (self.launch.blocks, self.launch.concurrent_blocks(self.team));
        if blocks <= concurrent {
            return Ok(());
        }
        let message = format!("`{}` waits for {blocks} blocks, and the chip runs only {concurrent} at once", self.name);
        Err(trouble(&DEADLOCK, message, "launch at most as many blocks as the chip has cores").fatal())
    }

    /// The vendor's documents ask for a mixed kernel, though one of its examples does without.
    fn check_may_signal(&mut self) {
        if !self.may_signal {
            let message = format!("`{}` may hang: only a mixed kernel is sure to have the signals it uses", self.name);
            let help = match self.is_cube() {
                true => "declare the kernel `__mix__(1, 0)` instead of `__cube__`",
                false => "declare the kernel `__mix__(0, 1)` instead of `__vector__`",
            };
            self.report(trouble(&DEADLOCK, message, help).warning());
        }
    }

    fn hardware_barrier(&mut self, vectors_only: bool) -> Outcome {
        self.check_may_signal();
        self.check_all_run_at_once()?;
        if !vectors_only && self.team.cubes == 0 && self.launch.team.get().is_some() {
            return Err(trouble(
                &DEADLOCK,
                "`SyncAll<false>` waits for cube cores, and the kernel has none",
                "use `SyncAll<true>`",
            )
            .fatal());
        }
        if vectors_only && self.is_cube() {
            return Ok(());
        }
        let cubes = if vectors_only { 0 } else { self.team.cubes * self.launch.blocks };
        let channel = Channel::HardwareBarrier(vectors_only);
        self.drain();
        self.send(channel, Pipe::Scalar);
        self.receive(&[(channel, 0..self.vector_cores() + cubes)])
    }

    /// Checks the two workspaces of a call that signals through memory, and returns the bytes of the global one.
    fn workspaces(&mut self, args: &mut Args<'_>, global_bytes: usize, local_bytes: usize) -> Outcome<Range<usize>> {
        let (global, local) = (args.global(), args.local("ubWorkspace"));
        if local.space() != Space::Ub {
            let message = format!("`ubWorkspace` of `{}` lies in {}", self.name, local.space());
            return Err(trouble(&INVALID_ARGUMENT, message, "give it the position `VECIN`"));
        }
        let start = check_alignment(self, &local, BLOCK)?;
        self.check_bounds(&local, Access::Write, start..start + local_bytes)?;
        self.local.spoil(start..start + local_bytes, self.site);
        let bytes = global.address..global.address + global_bytes;
        if !self.locate(&global, Access::Write, global_bytes)?.unwritten(bytes.clone()).is_empty() {
            self.report_unknown("to a scalar", "the global workspace must start as zeros".to_owned(), None);
        }
        self.launch.mail().note_signal(bytes.clone());
        Ok(bytes)
    }

    fn software_barrier(&mut self, args: &mut Args<'_>) -> Outcome {
        self.check_all_run_at_once()?;
        if self.is_cube() {
            return Ok(());
        }
        let cores = match args.within("usedCores", 0..=self.vector_cores())? {
            0 => self.vector_cores(),
            used => used,
        };
        self.drain();
        if let Err(trouble) = self.workspaces(args, cores * BLOCK, cores * BLOCK) {
            self.report(trouble);
        }
        self.send(Channel::SoftwareBarrier, Pipe::Scalar);
        self.receive(&[(Channel::SoftwareBarrier, 0..cores)])
    }

    /// The cores that arrive go by their numbers in their group.
    fn group_barrier(&mut self, args: &mut Args<'_>) -> Outcome {
        self.check_all_run_at_once()?;
        let (channel, arriving) = (Channel::Group(args.address()), args.within("arriveSize", 1..=self.vector_cores())?);
        if self.name == "Wait" {
            return self.receive(&[(channel, 0..arriving)]);
        }
        let (index, token) = (args.within("arriveIndex", 0..=arriving - 1)?, self.release(Pipe::Mte3));
        self.launch.mail().send(channel, index, self.launch.round(), token);
        self.launch.note_progress();
        Ok(())
    }

    fn block_event(&mut self, args: &mut Args<'_>) -> Outcome {
        let block = args.within("blockIdx", 0..=self.vector_cores().saturating_sub(1))?;
        let id = args.within("eventID", 0..=u16::MAX.into())?;
        self.drain();
        if let Err(trouble) = self.workspaces(args, (id * self.vector_cores() + block + 1) * BLOCK, BLOCK) {
            self.report(trouble);
        }
        // Any core may set a block's event.
        let channel = Channel::Event(block, id);
        if self.name == "IBSet" {
            self.send(channel, Pipe::Scalar);
            return Ok(());
        }
        let setters = std::iter::once(block).chain(0..self.vector_cores());
        self.receive(&setters.map(|core| (channel, core..core + 1)).collect::<Vec<_>>())
    }

    fn set_cross_core_flag(&mut self, args: &mut Args<'_>) -> Outcome {
        self.check_may_signal();
        let mode = args.within("modeId", 0..=2)?;
        // The cores of one block always run together.
        if mode == 0 || self.team.cubes == 0 {
            self.check_all_run_at_once()?;
        }
        let pipe = pipe_from_code(args.integer()).ok_or_else(|| {
            trouble(&INVALID_ARGUMENT, "a cross-core flag is set by one pipe", "name the pipe whose work it announces")
        })?;
        self.send(Channel::Flag(mode, args.within("flagId", 0..=MAX_FLAG)?), pipe);
        Ok(())
    }

    /// The flag's setters chose the mode: all cores of one kind, the vector cores of a block, or its other kind.
    fn wait_cross_core_flag(&mut self, args: &mut Args<'_>) -> Outcome {
        self.check_may_signal();
        let id = args.within("flagId", 0..=MAX_FLAG)?;
        let (vectors, block, team) = (self.vector_cores(), self.place().0, self.team);
        let block_vectors = block * team.vectors..(block + 1) * team.vectors;
        let senders = if self.is_cube() {
            [vectors..vectors + self.launch.blocks, 0..0, block_vectors]
        } else {
            [0..vectors, block_vectors, vectors + block..vectors + block + team.cubes]
        };
        let groups = senders.into_iter().enumerate().filter(|(_, senders)| !senders.is_empty());
        let mut groups: Vec<_> = groups.map(|(mode, senders)| (Channel::Flag(mode, id), senders)).collect();
        // A hang is blamed on the first group. In a mixed block that is most likely the other kind of core.
        if team.cubes > 0 && team.vectors > 0 {
            groups.rotate_right(1);
        }
        self.receive(&groups)
    }
}
