//! The scalar unit's loads and stores, through tensors and through raw pointers, and its cache of global memory.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{
    GM_OUT_OF_BOUNDS, INVALID_ARGUMENT, MISALIGNED_ADDRESS, PIPE_RACE, UB_OUT_OF_BOUNDS,
};

use super::{Core, check_alignment};
use crate::abi::{Args, Global, Kind};
use crate::element::Element;
use crate::hazard::global::{CACHE_LINE, Effect};
use crate::launch::STACK_BYTES;
use crate::memory::space::Space;
use crate::memory::{Access, Rows};
use crate::sites::{Frame, SiteId, image_holding};
use crate::trouble::{Outcome, trouble};

/// How a scalar gets to memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// Through a tensor's own calls, which the vendor's compiler orders against the other pipes.
    Guarded,
    Raw,
    Uncached,
}

struct DirtyLine {
    allocation: usize,
    /// One bit for each byte that was stored.
    stored: u64,
    site: SiteId,
}

#[derive(Default)]
pub(super) struct ScalarUnit {
    /// By their first addresses.
    dirty: BTreeMap<usize, DirtyLine>,
    /// For timing, the line that was last loaded into each slot of the cache.
    held: HashMap<usize, usize>,
    /// What the latest `DataCacheCleanAndInvalid` dropped, until the next load.
    refreshed: Range<usize>,
    /// The addresses that `operator()` has lately handed out.
    references: [usize; 4],
    /// For each place that loads, its entry in the log and the epoch in which that was made.
    loads: HashMap<SiteId, (usize, u64)>,
    /// The program's own constants and variables.
    statics: Range<usize>,
    /// Where a refused access goes.
    void: Vec<u64>,
}

impl Core {
    /// Calls that answer with an address, at which the header then loads or stores.
    pub(super) fn scalar_call(&mut self, args: &mut Args<'_>) -> Option<i64> {
        let (access, route) = match self.name {
            "GetValue" => (Some(Access::Read), Route::Guarded),
            "SetValue" => (Some(Access::Write), Route::Guarded),
            "ReadGmByPassDCache" => (Some(Access::Read), Route::Uncached),
            "WriteGmByPassDCache" => (Some(Access::Write), Route::Uncached),
            "operator()" => (None, Route::Guarded),
            "GetPhyAddr" => {
                let tensor = args.local("tensor");
                // No pointer reaches the buffers of a cube core, whose addresses are plain offsets.
                let base = match tensor.space() {
                    Space::Ub => self.local.base() as i64,
                    space => -(self.launch.layout.bytes(space).start as i64),
                };
                return Some(base.wrapping_add(tensor.view.address));
            }
            "DataCacheCleanAndInvalid" => {
                let line = args.global().address / CACHE_LINE * CACHE_LINE;
                self.clean_and_invalidate(if args.flag() { 0..usize::MAX } else { line..line + CACHE_LINE });
                return Some(0);
            }
            _ => return None,
        };
        let (size, is_local) = (args.integer() as usize, args.peek() == Some(Kind::Local));
        let outcome = match is_local {
            true if !self.has_spaces(args) => Ok(None),
            true if self.is_cube() => {
                let message = format!("`{}` cannot reach {}", self.name, args.local("the tensor").space());
                Err(trouble(&INVALID_ARGUMENT, message, "a scalar reaches only global memory and the Unified Buffer"))
            }
            true => self.local_element(args, size, access).map(Some),
            false => self.global_element(args, size, access, route).map(Some),
        };
        let address = outcome.unwrap_or_else(|trouble| {
            self.report(trouble);
            self.derailed = true;
            None
        });
        let address = address.unwrap_or_else(|| {
            self.scalar.void = vec![0; size.div_ceil(8)];
            self.scalar.void.as_mut_ptr() as usize
        });
        if access.is_none() {
            self.scalar.references.rotate_right(1);
            self.scalar.references[0] = address;
        }
        Some(address as i64)
    }

    fn local_element(&mut self, args: &mut Args<'_>, size: usize, access: Option<Access>) -> Outcome<usize> {
        let mut tensor = args.local("the tensor");
        tensor.view.address = tensor.view.address.saturating_add(args.integer().saturating_mul(size as i64));
        let start = check_alignment(self, &tensor, tensor.element.bytes())?;
        self.check_bounds(&tensor, access.unwrap_or(Access::Read), start..start + size)?;
        if let Some(access) = access {
            self.local_scalar(start..start + size, access, Route::Guarded);
        }
        Ok(self.local.base() + start)
    }

    fn global_element(
        &mut self,
        args: &mut Args<'_>,
        size: usize,
        access: Option<Access>,
        route: Route,
    ) -> Outcome<usize> {
        let mut tensor = args.global();
        tensor.address = tensor.address.wrapping_add((args.integer() as usize).wrapping_mul(size));
        match access {
            Some(access) => self.global_scalar(&tensor, size, access, route)?,
            None => drop(self.locate(&tensor, Access::Read, size)?),
        }
        Ok(tensor.address)
    }

    /// A load or a store in the kernel's own code, which is carried out when this returns.
    pub(crate) fn raw_access(&mut self, bytes: Range<usize>, write: bool, frame: Frame, blocks: u64) {
        let is_void = self.scalar.void.as_ptr() as usize == bytes.start;
        if self.stack_top.wrapping_sub(bytes.start) < STACK_BYTES
            || self.scalar.statics.contains(&bytes.start)
            || is_void
        {
            return self.trace.scalar(blocks * self.timing().scalar_block_cycles);
        }
        let (access, name) = if write { (Access::Write, "*pointer =") } else { (Access::Read, "*pointer") };
        let route = if self.scalar.references.contains(&bytes.start) { Route::Guarded } else { Route::Raw };
        self.enter(name, frame, blocks);
        let (offset, size) = (bytes.start.wrapping_sub(self.local.base()), self.launch.layout.bytes(Space::Ub).end);
        if offset < size && bytes.len() <= size - offset {
            self.local_scalar(offset..offset + bytes.len(), access, route);
        } else if self.launch.memory.near(bytes.start).is_some() {
            let tensor =
                Global { address: bytes.start, origin: bytes.start, element: Element::Other, bypasses_l2: [false; 2] };
            if let Err(trouble) = self.global_scalar(&tensor, bytes.len(), access, route) {
                self.report(trouble);
            }
        } else if let Some(image) = image_holding(bytes.start) {
            self.scalar.statics = image;
        } else if offset.wrapping_add(size) < 3 * size {
            let message = format!(
                "a pointer {} byte {} of the Unified Buffer, which holds {size}",
                access.verb(),
                offset as isize
            );
            self.report(trouble(&UB_OUT_OF_BOUNDS, message, "check the index").fatal());
        } else {
            let which = if bytes.start < 4096 { "a null pointer" } else { "a pointer that is in no device allocation" };
            let help =
                "a kernel reaches only memory from `aclrtMalloc`; copy the data there, or pass a struct by value";
            self.report(
                trouble(&GM_OUT_OF_BOUNDS, format!("the kernel {} through {which}", access.verb()), help).fatal(),
            );
        }
    }

    fn local_scalar(&mut self, bytes: Range<usize>, access: Access, route: Route) {
        // Even a store has to wait for whatever touched these bytes before.
        self.need_data();
        self.trace.scalar(self.timing().scalar_access_cycles);
        while let Some(rival) = self.history.rival(Pipe::Scalar, self.pipes.clock(Pipe::Scalar), access, &bytes) {
            if route == Route::Raw {
                self.report_race(Pipe::Scalar, "local memory", access, &rival);
                break;
            }
            self.order(rival.pipe, Pipe::Scalar);
        }
        if access == Access::Read {
            self.raise_doubts(&bytes);
            return self.check_known(bytes, "to a scalar");
        }
        // A load has ended when the next instruction is issued, so only a store can race with that.
        if route == Route::Raw {
            self.issue(Pipe::Scalar);
            self.history.record(Pipe::Scalar, self.pipes.latest(Pipe::Scalar), access, std::iter::once(bytes.clone()));
        }
        self.local.set_known(bytes);
    }

    fn global_scalar(&mut self, tensor: &Global, size: usize, access: Access, route: Route) -> Outcome {
        let allocation = self.locate(tensor, access, size)?;
        let bytes = tensor.address..tensor.address + size;
        if !bytes.start.is_multiple_of(tensor.element.bytes()) {
            let message = format!(
                "`{}` {} a {} at {}",
                self.name,
                access.verb(),
                tensor.element,
                allocation.describe(bytes.start, size)
            );
            return Err(trouble(&MISALIGNED_ADDRESS, message, "a scalar's address must be a multiple of its size"));
        }
        self.trace.scalar(self.timing().scalar_access_cycles);
        match (access, route) {
            (Access::Read, _) => {
                if allocation.is_stale() {
                    self.need_data();
                }
                self.charge_load(bytes.start, route);
                let refreshed = self.scalar.refreshed.contains(&bytes.start);
                if route == Route::Uncached || refreshed {
                    self.scalar.refreshed = 0..0;
                    self.poll(bytes.clone());
                } else if !self.skips_data {
                    self.log_load(allocation.start(), bytes.clone(), route);
                }
                if !allocation.unwritten(bytes.clone()).is_empty() {
                    self.report_unknown(
                        "to a scalar",
                        format!("nothing has written {}", allocation.describe(bytes.start, size)),
                        None,
                    );
                }
            }
            (Access::Write, Route::Uncached) => {
                allocation.mark_written(std::iter::once(bytes.clone()));
                self.issue(Pipe::Scalar);
                self.log_global(
                    Pipe::Scalar,
                    allocation.start(),
                    Rows::one(bytes.start, size),
                    Effect::Write,
                    self.site,
                );
                self.announce_store(Pipe::Scalar, bytes);
            }
            (Access::Write, _) => {
                allocation.mark_written(std::iter::once(bytes.clone()));
                for line in lines_of(&bytes) {
                    let fresh = DirtyLine { allocation: allocation.start(), stored: 0, site: self.site };
                    self.scalar.dirty.entry(line).or_insert(fresh).stored |= bytes_in(line, &bytes);
                }
            }
        }
        Ok(())
    }

    /// A load from a line that the scalar cache does not hold waits as long as a copy does.
    fn charge_load(&mut self, address: usize, route: Route) {
        let (chip, line) = (self.launch.chip, address / CACHE_LINE);
        let slots = (chip.core.memory.scalar_cache_kib as usize * 1024 / CACHE_LINE).max(1);
        if self.scalar.held.insert(line % slots, line) != Some(line) || route == Route::Uncached {
            self.trace.scalar((self.timing().copy_latency_us * chip.clock_mhz) as u64);
        }
    }

    /// Logs a load, as part of the last one from the same place if it continues that.
    fn log_load(&mut self, allocation: usize, bytes: Range<usize>, route: Route) {
        let epoch = self.pipes.scalar_epoch + u64::from(self.pipes.latest(Pipe::Mte3));
        if let Some(&(entry, _)) = self.scalar.loads.get(&self.site).filter(|(_, made)| *made == epoch)
            && self.log[entry].allocation == allocation
            && self.log[entry].rows.absorb(&bytes)
        {
            return;
        }
        self.issue(Pipe::Scalar);
        self.scalar.loads.insert(self.site, (self.log.len(), epoch));
        let effect = if route == Route::Guarded { Effect::GuardedRead } else { Effect::Read };
        self.log_global(Pipe::Scalar, allocation, Rows::one(bytes.start, bytes.len()), effect, self.site);
    }

    fn clean_and_invalidate(&mut self, lines: Range<usize>) {
        self.trace.scalar(self.timing().scalar_access_cycles);
        let dirty: Vec<_> = self.scalar.dirty.extract_if(lines.clone(), |_, _| true).collect();
        if !dirty.is_empty() {
            self.issue(Pipe::Scalar);
        }
        for (line, DirtyLine { allocation, mut stored, site }) in dirty {
            while stored != 0 {
                let first = stored.trailing_zeros() as usize;
                let length = (stored >> first).trailing_ones() as usize;
                stored &= !bytes_in(0, &(first..first + length));
                self.log_global(Pipe::Scalar, allocation, Rows::one(line + first, length), Effect::WriteBack, site);
            }
            if self.name != "Return" {
                self.announce_store(Pipe::Scalar, line..line + CACHE_LINE);
            }
        }
        self.scalar.refreshed = lines;
    }

    pub(super) fn write_back_all(&mut self) {
        self.clean_and_invalidate(0..usize::MAX);
    }

    /// Copies go past the scalar cache, so they neither see nor replace what is still in it.
    pub(super) fn check_against_cache(&mut self, rows: Rows, access: Access) {
        let clash = |span: Range<usize>| {
            let mut lines = self.scalar.dirty.range(span.start / CACHE_LINE * CACHE_LINE..span.end);
            lines.find(|(line, dirty)| dirty.stored & bytes_in(**line, &span) != 0).map(|(_, dirty)| dirty.site)
        };
        if let Some(site) = rows.spans().take_while(|_| !self.scalar.dirty.is_empty()).find_map(clash) {
            let message = format!(
                "`{}` {} global memory for which a scalar store is still in the cache",
                self.name,
                access.verb()
            );
            self.report(
                trouble(&PIPE_RACE, message, "call `DataCacheCleanAndInvalid` after the store")
                    .see(site, "stored here"),
            );
        }
    }
}

fn lines_of(bytes: &Range<usize>) -> impl Iterator<Item = usize> {
    (bytes.start / CACHE_LINE * CACHE_LINE..bytes.end).step_by(CACHE_LINE)
}

/// One bit for each byte of the line that the range covers.
fn bytes_in(line: usize, bytes: &Range<usize>) -> u64 {
    let below = |at: usize| (1u128 << at.saturating_sub(line).min(CACHE_LINE)) - 1;
    (below(bytes.end) - below(bytes.start)) as u64
}
