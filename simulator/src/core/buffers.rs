//! Who has which bytes of local memory: the pipe, its pools and static tensors.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cannbot_base::profile::Pipe;
use cannbot_base::rules::simulator::{DEADLOCK, INVALID_ARGUMENT, MISALIGNED_ADDRESS, QUEUE_MISUSE, UB_OVERFLOW};

use super::Core;
use super::pipes::{EVENT_IDS, Event};
use super::queues::{Queue, Slot};
use crate::abi::{Args, Kind, LocalView};
use crate::memory::local::BLOCK;
use crate::memory::space::Space;
use crate::sites::SiteId;
use crate::trouble::{Outcome, trouble};

/// Values of `TPosition`.
pub(super) const GM: i64 = 0;
const VECCALC: i64 = 11;

const MAX_BUFFERS: usize = 64;
/// On a cube core a `TPipe` reserves and sets the first ids of this event, and waits for them when it ends.
const PRIMED: (Event, usize) = (Event(Pipe::Cube, Pipe::Mte1), 3);

/// The bytes of a pool, or those of a pipe in one space. A pipe has a region for each space, in their order.
struct Region {
    bytes: Range<usize>,
    next: usize,
    is_pool: bool,
    buffers: usize,
}

/// Regions, queues and their slots are numbered from 1, as 0 is what an object holds before it is initialised.
#[derive(Default)]
pub(super) struct Buffers {
    /// The address of the live `TPipe`, and its first region.
    pipe: Option<(usize, usize)>,
    regions: Vec<Region>,
    pub queues: Vec<Queue>,
    pub slots: Vec<Slot>,
    /// One bit for each id that is reserved.
    event_ids: BTreeMap<Event, u8>,
    /// The end of the highest static tensor in the Unified Buffer.
    static_end: usize,
    /// Where the static tensors of a cube core's buffers start.
    static_starts: BTreeSet<usize>,
    /// The call that reached into the reserved top of the Unified Buffer.
    in_reserve: Option<SiteId>,
}

impl Buffers {
    fn first_free_id(&self, event: Event) -> Outcome<usize> {
        let id = self.event_ids.get(&event).map_or(0, |taken| taken.trailing_ones() as usize);
        if id < EVENT_IDS {
            return Ok(id);
        }
        let help = "release ids when they are done with, and give the queues of one position at most 8 buffers in all";
        Err(trouble(&DEADLOCK, format!("all {EVENT_IDS} ids of the event {event} are in use"), help).fatal())
    }

    pub(super) fn reserve_id(&mut self, event: Event) -> Outcome<usize> {
        let id = self.first_free_id(event)?;
        *self.event_ids.entry(event).or_default() |= 1 << id;
        Ok(id)
    }

    pub(super) fn release_id(&mut self, event: Event, id: usize) {
        *self.event_ids.entry(event).or_default() &= !(1 << id);
    }

    /// Whole fractals often reach past the size that a static tensor names, also in the vendor's examples. That harms
    /// nothing as long as no other tensor starts there.
    pub(super) fn has_room_after(&self, view: &LocalView, end: usize) -> bool {
        let (begin, starts) = (view.begin as usize, &self.static_starts);
        view.buffer == 0
            && starts.contains(&begin)
            && starts.range(view.end as usize..).next().is_none_or(|&next| next >= end)
    }

    fn add_region(&mut self, bytes: Range<usize>, is_pool: bool) -> usize {
        self.regions.push(Region { next: bytes.start, bytes, is_pool, buffers: 0 });
        self.regions.len()
    }

    fn region(&mut self, number: i64) -> Outcome<&mut Region> {
        self.regions.get_mut((number as usize).wrapping_sub(1)).ok_or_else(|| {
            trouble(&QUEUE_MISUSE, "the pool has no memory yet", "call `InitBufPool` on it first").fatal()
        })
    }
}

pub(super) fn view_of(bytes: &Range<usize>, position: i64, slot: usize) -> LocalView {
    let (begin, end) = (bytes.start as i64, bytes.end as i64);
    LocalView { address: begin, bytes: end - begin, begin, end, buffer: slot as i32, position: position as i32 }
}

pub(super) fn space_at(position: i64) -> Outcome<Space> {
    let help = "use a position such as `VECIN`, `A1` or `CO1`";
    Space::at(position).ok_or_else(|| trouble(&INVALID_ARGUMENT, "the position has no local memory", help).fatal())
}

impl Core {
    pub(super) fn buffer_call(&mut self, args: &mut Args<'_>) -> Option<Outcome<i64>> {
        let outcome = match self.name {
            "TPipe" => Ok(self.open_pipe(args.address())),
            "Destroy" => Ok(self.close_pipe(args.address(), args.flag())),
            "GetTPipePtr" => Ok(self.buffers.pipe.map_or(0, |(address, _)| address)),
            "InitBuffer" => self.init_buffer(args),
            "InitBufPool" => self.init_pool(args),
            "InitBufHandle" => self.place_in_pool(args),
            "GetCurAddr" => self.buffers.region(args.integer()).map(|region| region.bytes.start),
            "Reset" => self.reset(args.integer()),
            "LocalTensor" => self.place_static(args),
            "PopStackBuffer" => Ok(self.pop_stack(args)),
            "FetchEventID" => Event::from_code(args.integer()).and_then(|event| self.buffers.first_free_id(event)),
            "AllocEventID" => Event::from_code(args.integer()).and_then(|event| self.buffers.reserve_id(event)),
            "ReleaseEventID" => Event::from_code(args.integer()).and_then(|event| {
                self.buffers.release_id(event, args.within("id", 0..=EVENT_IDS - 1)?);
                Ok(0)
            }),
            _ => return None,
        };
        Some(outcome.map(|answer| answer as i64))
    }

    fn open_pipe(&mut self, address: usize) -> usize {
        if self.buffers.pipe.is_some_and(|(live, _)| live != address) {
            let help = "share one `TPipe`, or call `Destroy` on the first before making the second";
            self.report(trouble(
                &QUEUE_MISUSE,
                "a second `TPipe` is made while the first still holds the buffers",
                help,
            ));
        }
        let [region, ..] = Space::ALL.map(|space| self.buffers.add_region(self.launch.layout.bytes(space), false));
        self.buffers.pipe = Some((address, region));
        self.buffers.event_ids.clear();
        self.reset_registers();
        self.prime_pipe();
        region
    }

    pub(super) fn prime_pipe(&mut self) {
        if self.trace.cube.is_some() && self.buffers.pipe.is_some() {
            for id in 0..PRIMED.1 {
                *self.buffers.event_ids.entry(PRIMED.0).or_default() |= 1 << id;
                self.raise_flag(PRIMED.0, id);
            }
        }
    }

    fn close_pipe(&mut self, address: usize, drains: bool) -> usize {
        if self.buffers.pipe.take_if(|(live, _)| *live == address).is_some() {
            self.check_leaks();
            self.retire_queues(0..self.launch.layout.end());
            for id in 0..if self.trace.cube.is_some() { PRIMED.1 } else { 0 } {
                self.lower_flag(PRIMED.0, id).unwrap_or_else(|trouble| self.report(trouble));
            }
            self.buffers.in_reserve = None;
            if drains {
                self.drain();
            }
        }
        0
    }

    fn reset(&mut self, number: i64) -> Outcome<usize> {
        let is_pool = self.buffers.region(number)?.is_pool;
        for number in number..number + if is_pool { 1 } else { Space::ALL.len() as i64 } {
            let region = self.buffers.region(number)?;
            (region.next, region.buffers) = (region.bytes.start, 0);
            let bytes = region.bytes.clone();
            self.retire_queues(bytes);
        }
        if !is_pool {
            self.buffers.event_ids.clear();
            self.buffers.in_reserve = None;
            self.reset_registers();
        }
        Ok(0)
    }

    /// Takes `count` buffers of `size` bytes, rounded up to whole blocks, from a region.
    fn carve(&mut self, number: i64, space: Space, size: usize, count: usize) -> Outcome<Vec<Range<usize>>> {
        let first = self.buffers.region(number)?;
        first.buffers += count;
        let (is_pool, buffers) = (first.is_pool, first.buffers);
        let region = self.buffers.region(number + if is_pool { 0 } else { space as i64 })?;
        let (start, size) = (region.next, size.next_multiple_of(BLOCK));
        region.next += size * count;
        let (end, limit) = (region.next, region.bytes.clone());
        if is_pool && !limit.is_empty() && self.launch.layout.place(limit.start).0 != space {
            let message = format!("a buffer of {space} is taken from a pool that lies elsewhere");
            return Err(trouble(&INVALID_ARGUMENT, message, "give the pool and its buffers the same position").fatal());
        }
        if is_pool && end > limit.end {
            let message =
                format!("the buffers of a pool need {} bytes, and it holds {}", end - limit.start, limit.len());
            return Err(trouble(&UB_OVERFLOW, message, "give `InitBufPool` more, or make the tiles smaller").fatal());
        }
        if buffers > MAX_BUFFERS {
            let message = format!("the kernel has {buffers} buffers, and a pipe keeps track of {MAX_BUFFERS}");
            self.report(trouble(&INVALID_ARGUMENT, message, "slice one `TBuf` where there are many small ones"));
        }
        self.claim_up_to(space, end, size * count)?;
        Ok((0..count).map(|index| start + index * size..start + (index + 1) * size).collect())
    }

    fn claim_up_to(&mut self, space: Space, end: usize, added: usize) -> Outcome {
        self.infer_team(space)?;
        let bytes = self.launch.layout.bytes(space);
        let (end, size) = (end - bytes.start, bytes.len());
        let usable = if space == Space::Ub { self.launch.chip.usable_ub_bytes() as usize } else { size };
        let help = || format!("make the tiles smaller, so that all buffers together take at most {usable} bytes");
        if end > size {
            let message = format!("with these {added} bytes the buffers need {end}, and {space} holds {size}");
            return Err(trouble(&UB_OVERFLOW, message, help()).fatal());
        }
        if space != Space::Ub || self.is_cube() {
            return Ok(());
        }
        if end > usable && self.buffers.in_reserve.is_none() {
            self.buffers.in_reserve = Some(self.site);
            let message = format!("the buffers reach byte {end}, and the API keeps its scratch from byte {usable}");
            self.report(trouble(&UB_OVERFLOW, message, help()).warning());
        }
        self.trace.ub_bytes = self.trace.ub_bytes.max(end as u64);
        Ok(())
    }

    /// For a call that keeps something in the reserved top of the Unified Buffer.
    pub(crate) fn use_reserved_scratch(&mut self) {
        if let Some(site) = self.buffers.in_reserve {
            let usable = self.launch.chip.usable_ub_bytes();
            let message =
                format!("`{}` overwrites the scratch from byte {usable}, where the kernel has a buffer", self.name);
            let help = format!("make all buffers together take at most {usable} bytes");
            self.report(trouble(&UB_OVERFLOW, message, help).see(site, "this buffer reaches into the scratch"));
        }
    }

    fn init_buffer(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let region = args.integer();
        let size = args.within("len", 0..=u32::MAX as usize).map_err(|trouble| trouble.fatal())?;
        if args.peek() == Some(Kind::Integer) {
            let count = args.within("num", 1..=u8::MAX.into()).map_err(|trouble| trouble.fatal())?;
            let queue = self.add_queue([args.integer(), args.integer()], args.integer() as usize)?;
            let space = space_at(self.buffers.queues[queue - 1].position)?;
            self.carve(region, space, size, count)?.into_iter().try_for_each(|bytes| self.add_slot(queue, bytes))?;
            return Ok(queue);
        }
        let position = args.scalar().as_integer();
        args.give(view_of(&self.carve(region, space_at(position)?, size, 1)?[0], position, 0));
        Ok(0)
    }

    fn init_pool(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let (parent, size, shared) = (args.integer(), args.within("len", 0..=u32::MAX as usize)?, args.integer());
        if shared == 0 {
            let bytes = self.carve(parent, space_at(args.integer())?, size, 1)?.remove(0);
            return Ok(self.buffers.add_region(bytes, true));
        }
        let bytes = self.buffers.region(shared)?.bytes.clone();
        if size > bytes.len() {
            let message = format!("a pool of {size} bytes is laid over one of {}", bytes.len());
            return Err(trouble(&UB_OVERFLOW, message, "make the shared pool the larger of the two").fatal());
        }
        Ok(self.buffers.add_region(bytes.start..bytes.start + size.next_multiple_of(BLOCK), true))
    }

    fn place_in_pool(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let pool = self.buffers.region(args.integer())?.bytes.clone();
        let (address, size) = (args.integer() as usize, args.integer() as usize);
        let bytes = address..address + size;
        if bytes.start < pool.start || bytes.end > pool.end {
            let message = format!("a buffer is placed at bytes {bytes:?}, and its pool holds bytes {pool:?}");
            return Err(trouble(&UB_OVERFLOW, message, "give `InitBufPool` more, or make the tiles smaller").fatal());
        }
        if args.peek() == Some(Kind::Pointer) {
            args.give(view_of(&bytes, VECCALC, 0));
            return Ok(0);
        }
        let (queue, ends, depth) = (args.integer() as usize, [args.integer(), args.integer()], args.integer());
        let queue = if queue == 0 { self.add_queue(ends, depth as usize)? } else { queue };
        self.add_slot(queue, bytes)?;
        Ok(queue)
    }

    fn place_static(&mut self, args: &mut Args<'_>) -> Outcome<usize> {
        let position = args.integer();
        let space = space_at(position)?;
        let mut bounded = |name| args.within(name, 0..=u32::MAX as usize).map_err(|trouble| trouble.fatal());
        let (address, size) = (bounded("addr")?, bounded("tileSize")?);
        if !address.is_multiple_of(BLOCK) {
            let message = format!("a static tensor is placed at byte {address}, which is no multiple of {BLOCK}");
            self.report(trouble(&MISALIGNED_ADDRESS, message, "round the size of the tensor before it up to 32 bytes"));
        }
        let start = self.launch.layout.bytes(space).start + address;
        let bytes = start..start + size.next_multiple_of(BLOCK);
        self.claim_up_to(space, bytes.end, size)?;
        if space == Space::Ub {
            self.buffers.static_end = self.buffers.static_end.max(bytes.end);
        } else {
            self.buffers.static_starts.insert(start);
        }
        args.give(LocalView { bytes: size as i64, ..view_of(&bytes, position, 0) });
        Ok(0)
    }

    /// Where in a space the bytes start that the pipe has not handed out.
    pub(super) fn first_free_byte(&self, space: Space) -> usize {
        let region = self.buffers.pipe.map(|(_, first)| &self.buffers.regions[first - 1 + space as usize]);
        region.map_or(0, |region| region.next - region.bytes.start)
    }

    fn pop_stack(&mut self, args: &mut Args<'_>) -> usize {
        let start =
            self.buffers.pipe.map_or(self.buffers.static_end, |(_, region)| self.buffers.regions[region - 1].next);
        args.give(view_of(&(start..start.max(self.launch.chip.usable_ub_bytes() as usize)), VECCALC, 0));
        0
    }
}
