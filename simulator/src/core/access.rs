//! The checks that every access to memory goes through.

use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{
    GM_OUT_OF_BOUNDS, MISALIGNED_ADDRESS, PIPE_RACE, UB_OUT_OF_BOUNDS, UNINITIALIZED_READ,
};

use super::Core;
use crate::abi::{Global, Local};
use crate::hazard::global::{Effect, GlobalAccess};
use crate::hazard::local::Rival;
use crate::hazard::remedy;
use crate::memory::global::Allocation;
use crate::memory::{Access, Rows};
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};

/// The address of a tensor that starts inside its space, on a multiple of `boundary`.
pub(crate) fn check_alignment(core: &Core, tensor: &Local, boundary: usize) -> Outcome<usize> {
    let (name, role, space) = (core.name, tensor.role, tensor.space());
    core.check_is_held(tensor)?;
    let base = core.launch.layout.bytes(space).start;
    let address = tensor.view.address.saturating_sub(base as i64);
    let Some(address) = usize::try_from(address).ok().filter(|&address| address < 1 << 32) else {
        let message = format!("`{role}` of `{name}` starts at byte {address}, outside {space}");
        return Err(trouble(&UB_OUT_OF_BOUNDS, message, "check the offset of the slice"));
    };
    if address.is_multiple_of(boundary) {
        return Ok(base + address);
    }
    let elements = boundary * 8 / tensor.element.bits();
    Err(trouble(
        &MISALIGNED_ADDRESS,
        format!("`{role}` of `{name}` starts at byte {address} of {space}, which is no multiple of {boundary}"),
        format!(
            "slice a tensor of {} at multiples of {elements} elements; pad each row to that length",
            tensor.element
        ),
    ))
}

impl Core {
    /// Checks that bytes lie in the tensor's buffer. If they at least lie in its space, the call goes on.
    pub(crate) fn check_bounds(&mut self, tensor: &Local, access: Access, bytes: Range<usize>) -> Outcome {
        let view = tensor.view;
        let (start, end) = (bytes.start as i64 - view.begin, bytes.end as i64 - view.begin);
        let size = view.end - view.begin;
        if start >= 0 && end <= size {
            return Ok(());
        }
        let fits_space = bytes.end <= self.launch.layout.bytes(tensor.space()).end;
        if start >= 0 && fits_space && self.buffers.has_room_after(&view, bytes.end) {
            return Ok(());
        }
        let (name, verb, role) = (self.name, access.verb(), tensor.role);
        let found = trouble(
            &UB_OUT_OF_BOUNDS,
            format!("`{name}` {verb} bytes {start}..{end} of `{role}`, whose buffer holds {size}"),
            "make the buffer larger, or check the count, the strides and the offset; `InitBuffer` takes bytes",
        )
        .note(format!("the buffer is {}", self.launch.layout.describe(&(view.begin as usize..view.end as usize))));
        if !fits_space {
            return Err(found);
        }
        self.report(found);
        Ok(())
    }

    /// Checks and records what the pipe's latest instruction does to a tensor.
    pub(crate) fn touch(
        &mut self,
        pipe: Pipe,
        tensor: &Local,
        access: Access,
        spans: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Outcome {
        if self.skips_data {
            return Ok(());
        }
        let spans = spans.filter(|span| !span.is_empty());
        let Some(hull) = spans.clone().reduce(|hull, span| hull.start.min(span.start)..hull.end.max(span.end)) else {
            return Ok(());
        };
        self.check_bounds(tensor, access, hull.clone())?;
        let clock = self.pipes.clock(pipe);
        if self.history.rival(pipe, clock, access, &hull).is_some()
            && let Some(rival) = spans.clone().find_map(|span| self.history.rival(pipe, clock, access, &span))
        {
            self.report_race(pipe, &format!("`{}`", tensor.role), access, &rival);
        }
        if access == Access::Read && !self.doubts.is_empty() {
            spans.clone().for_each(|span| self.raise_doubts(&span));
        }
        self.history.record(pipe, self.pipes.latest(pipe), access, spans);
        Ok(())
    }

    pub(super) fn report_race(&mut self, pipe: Pipe, what: &str, access: Access, rival: &Rival) {
        let site = self.pipes.site(rival.pipe, rival.instruction);
        let (other, doing) = (self.sites.call(site), if rival.access == Access::Read { "reading" } else { "writing" });
        let message = format!(
            "`{}` {} {what} on {pipe} while `{other}` on {} may still be {doing} it",
            self.name,
            access.verb(),
            rival.pipe
        );
        let found = trouble(&PIPE_RACE, message, remedy(rival.pipe, pipe))
            .see(site, format!("{} {} it here", rival.pipe, rival.access.verb()))
            .note(format!("both touch {}", self.launch.layout.describe(&rival.shared)));
        if rival.pipe != pipe {
            return self.report(found);
        }
        match self.doubts.iter_mut().find(|(_, known)| known.site == Some(self.site)) {
            Some((bytes, _)) => *bytes = bytes.start.min(rival.shared.start)..bytes.end.max(rival.shared.end),
            None => self.doubts.push((rival.shared.clone(), found.at(self.site))),
        }
    }

    /// Reports the races that have left any of these bytes in doubt.
    pub(super) fn raise_doubts(&mut self, read: &Range<usize>) {
        if self.doubts.is_empty() {
            return;
        }
        let raised: Vec<_> =
            self.doubts.extract_if(.., |(bytes, _)| bytes.start < read.end && read.start < bytes.end).collect();
        raised.into_iter().for_each(|(_, race)| self.report(race));
    }

    /// Reports that bytes of local memory hold no value as they go to `destination`.
    pub(crate) fn check_known(&mut self, bytes: Range<usize>, destination: &str) {
        if let Some(at) = self.local.first_unknown(bytes.clone()) {
            let origin = self.local.origin(bytes.clone(), self.site);
            let count = self.local.unknown(bytes.clone()).iter().filter(|&&bits| bits != 0).count();
            let (bytes, at) = (self.launch.layout.describe(&bytes), self.launch.layout.place(at).1);
            let place = format!("{count} of {bytes} hold no value, from byte {at}");
            self.report_unknown(destination, place, origin);
        }
    }

    pub(crate) fn report_unknown(&mut self, destination: &str, place: String, origin: Option<SiteId>) {
        let mut found = trouble(
            &UNINITIALIZED_READ,
            format!("`{}` passes a value that was never written, or one computed from it, {destination}", self.name),
            "fill the memory first (`Duplicate`, `aclrtMemset`), or leave out the lanes that hold no data",
        )
        .note(place);
        if let Some(origin) = origin.filter(|&origin| origin != self.site) {
            found = found.see(origin, format!("`{}` brings in the unwritten bytes", self.sites.call(origin)));
        }
        if origin.is_some_and(|origin| self.dma.padded_inputs.contains(&origin)) {
            found = found.warning().note("they lie past what the host copied into an input");
        }
        self.report(found);
    }

    /// The allocation that holds `bytes` bytes of a global tensor.
    pub(super) fn locate(&self, tensor: &Global, access: Access, bytes: usize) -> Outcome<&'static Allocation> {
        let (name, verb) = (self.name, access.verb());
        let Some(allocation) = self.launch.memory.near(tensor.origin) else {
            let (place, help) = if tensor.origin < 4096 {
                ("through a null pointer", "call `SetGlobalBuffer` first, with memory from `aclrtMalloc`")
            } else {
                (
                    "memory that is in no device allocation",
                    "check the offset, and that the host passes memory from `aclrtMalloc`",
                )
            };
            return Err(trouble(&GM_OUT_OF_BOUNDS, format!("`{name}` {verb} {place}"), help));
        };
        let Some(misfit) = allocation.misfit(tensor.address, bytes) else { return Ok(allocation) };
        let help = if allocation.is_freed() {
            "free it only after the last launch that uses it"
        } else {
            "shorten the last tile to what is left, and let a core that has no work return at once"
        };
        Err(trouble(&GM_OUT_OF_BOUNDS, format!("`{name}` {verb} {misfit}"), help))
    }

    /// Logs what the pipe's latest instruction does to global memory.
    pub(super) fn log_global(&mut self, pipe: Pipe, allocation: usize, rows: Rows, effect: Effect, site: SiteId) {
        if self.skips_data {
            return;
        }
        self.log.push(GlobalAccess {
            checksum: 0,
            allocation,
            rows,
            effect,
            core: self.id,
            pipe,
            instruction: self.pipes.latest(pipe),
            clock: self.pipes.clock(pipe).clone(),
            site,
            round: self.launch.round(),
        });
    }
}
