//! Which kind of core this is, and what it does with the calls of the other kind.

use cannbot_base::rules::simulator::INVALID_ARGUMENT;

use super::Core;
use crate::abi::Args;
use crate::hazard::local::LocalHistory;
use crate::launch::Team;
use crate::memory::local::LocalMemory;
use crate::memory::space::Space;
use crate::trouble::{Outcome, trouble, unsupported};

impl Core {
    pub(super) fn vector_cores(&self) -> usize {
        self.launch.blocks * self.team.vectors
    }

    pub(super) fn is_cube(&self) -> bool {
        self.id >= self.vector_cores()
    }

    /// The block that it belongs to, and its number among that block's cores of its kind.
    pub(super) fn place(&self) -> (usize, usize) {
        match self.id.checked_sub(self.vector_cores()) {
            Some(block) => (block, 0),
            None => (self.id / self.team.vectors, self.id % self.team.vectors),
        }
    }

    pub(super) fn join(&mut self, team: Team) {
        (self.team, self.knows_team) = (team, true);
        self.launch.team.get_or_init(|| team);
        if self.is_cube() && self.trace.cube.is_none() {
            self.trace.cube = Some(Default::default());
            if !self.skips_data {
                let bytes = self.launch.layout.end();
                (self.local, self.history) = (LocalMemory::new(bytes), LocalHistory::new(bytes));
            }
            self.prime_pipe();
        }
    }

    /// Whether it is the kind of core that has the memory of a call's tensors.
    pub(super) fn has_spaces(&self, args: &Args<'_>) -> bool {
        args.spaces().all(|space| (space != Space::Ub) == self.is_cube())
    }

    /// As with the vendor's headers, a core skips what only the other kind can do.
    pub(super) fn skip(&mut self, args: &Args<'_>) -> Outcome<i64> {
        if args.spaces().any(|space| space == Space::Ub) && args.spaces().any(|space| space != Space::Ub) {
            return Err(unsupported("a call on both the Unified Buffer and a buffer of a cube core"));
        }
        if self.team.cubes == 0 {
            let message = format!("`{}` does nothing: its tensors lie on a cube core, and there is none", self.name);
            self.report(
                trouble(&INVALID_ARGUMENT, message, "declare the kernel `__cube__` or `__mix__(1, 2)`").warning(),
            );
        }
        Ok(0)
    }

    pub(super) fn refuse_vector_work(&self, args: &Args<'_>) -> Outcome<i64> {
        let Some(space) = args.spaces().next() else { return Ok(0) };
        let message = format!("`{}` is given a tensor in {space}, which the vector unit cannot reach", self.name);
        Err(trouble(&INVALID_ARGUMENT, message, "pass the data through global memory to a vector core"))
    }

    /// The vendor's compiler tells from a kernel's instructions where it runs, if it does not say.
    pub(super) fn infer_team(&mut self, claimed: Space) -> Outcome {
        let has_both = if claimed == Space::Ub { self.is_cube() } else { self.trace.ub_bytes > 0 };
        if !self.knows_team && has_both {
            return Err(unsupported("a kernel with buffers on both kinds of core that is not declared `__mix__`"));
        }
        if !self.knows_team && claimed != Space::Ub {
            self.join(Team::CUBE);
            self.knows_team = false;
        }
        Ok(())
    }
}
