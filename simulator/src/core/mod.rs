//! One core: its state, and the calls that a kernel makes on it.

mod access;
mod buffers;
mod copy;
mod cross_core;
mod cube;
mod dump;
mod pipes;
mod queues;
mod scalar;
mod service;
mod signals;
mod team;
mod transfer;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cannbot_base::Severity;
use cannbot_base::chip::Timing;
use cannbot_base::rules::simulator::{INVALID_ARGUMENT, KERNEL_TRAP, UNINITIALIZED_READ};
use corosensei::Yielder;

pub(crate) use self::access::check_alignment;
use crate::Fault;
use crate::abi::{Args, Kind};
use crate::hazard::global::GlobalAccess;
use crate::hazard::local::LocalHistory;
use crate::launch::console::Output;
use crate::launch::{Launch, Pause, Team};
use crate::memory::local::LocalMemory;
use crate::sites::{Frame, SiteId, Sites};
use crate::timing::Trace;
use crate::trouble::{Outcome, Trouble, trouble, unsupported};
use crate::vector;

/// The clock that `GetSystemCycle` reads.
const SYSTEM_COUNTER_MHZ: f64 = 50.0;

thread_local! {
    static CURRENT: Cell<*mut Core> = const { Cell::new(std::ptr::null_mut()) };
}

/// Never inlined, as a fibre may wake on another thread than the one whose address the caller has kept.
#[inline(never)]
fn set_current(core: *mut Core) -> *mut Core {
    CURRENT.replace(core)
}

/// What is left of a core when its kernel has returned.
pub(crate) struct Remains {
    pub sites: Sites,
    pub log: Vec<GlobalAccess>,
    pub trace: Trace,
}

pub(crate) struct Core {
    launch: &'static Launch<'static>,
    yielder: *const Yielder<(), Pause>,
    /// The upper end of the fibre's stack.
    stack_top: usize,
    id: usize,
    team: Team,
    /// Whether the kernel has said which cores it runs on.
    knows_team: bool,
    /// Whether the kernel's kind gives it the hardware's signals between cores.
    may_signal: bool,
    /// Whether all earlier cores have stopped in this round.
    has_turn: bool,
    /// Whether the run is for timing only, so that nothing is moved or computed.
    pub skips_data: bool,

    /// The call being run, and where it is made.
    pub name: &'static str,
    pub site: SiteId,
    sites: Sites,
    reported: HashSet<(&'static str, Severity, SiteId)>,
    /// A call was refused, so what it should have written is missing through no fault of later ones.
    derailed: bool,

    /// The Unified Buffer, and on a cube core its own buffers too.
    pub local: LocalMemory,
    history: LocalHistory,
    /// Races between two copies in, with the bytes that they leave in doubt. One matters once those are read.
    doubts: Vec<(Range<usize>, Box<Trouble>)>,
    log: Vec<GlobalAccess>,
    pub trace: Trace,
    pipes: pipes::Pipes,
    buffers: buffers::Buffers,
    inbox: cross_core::Inbox,
    marks: service::Marks,
    /// What it last saw at addresses that it may be polling.
    polled: HashMap<usize, Vec<u8>>,
    scalar: scalar::ScalarUnit,
    dma: copy::Registers,
    pub vector: vector::Registers,
    cube: cube::Registers,
    system_workspace: usize,
}

impl Core {
    /// Runs the kernel as core `id`, on the fibre that `yielder` belongs to.
    pub(crate) fn run(launch: &'static Launch<'static>, id: usize, yielder: &Yielder<(), Pause>) -> Remains {
        let ub_bytes = launch.chip.ub_bytes() as usize;
        let core = Box::into_raw(Box::new(Self {
            launch,
            yielder,
            stack_top: &raw const ub_bytes as usize,
            id,
            // A core past the first round is there because an earlier one has named the team.
            team: if id < launch.blocks { Team::VECTOR } else { launch.team() },
            knows_team: id >= launch.blocks,
            may_signal: true,
            has_turn: false,
            skips_data: launch.profiling.timing_only,
            name: "",
            site: SiteId::default(),
            sites: Sites::default(),
            reported: HashSet::new(),
            derailed: false,
            local: LocalMemory::new(ub_bytes),
            history: LocalHistory::new(ub_bytes),
            doubts: Vec::new(),
            log: Vec::new(),
            trace: Trace::new(launch.profiling.timeline),
            pipes: Default::default(),
            buffers: Default::default(),
            inbox: Default::default(),
            marks: Default::default(),
            polled: HashMap::new(),
            scalar: Default::default(),
            dma: Default::default(),
            vector: Default::default(),
            cube: Default::default(),
            system_workspace: 0,
        }));
        set_current(core);
        launch.kernel.run();
        set_current(std::ptr::null_mut());
        // SAFETY: it came from the box above, and the kernel can make no more calls.
        let Self { sites, log, trace, .. } = *unsafe { Box::from_raw(core) };
        Remains { sites, log, trace }
    }

    /// The core whose kernel is running on this thread.
    ///
    /// # Safety
    /// The reference must be the only one, and end before the kernel goes on.
    pub(crate) unsafe fn current<'a>() -> Option<&'a mut Self> {
        // SAFETY: it is set only while its core lives.
        unsafe { CURRENT.get().as_mut() }
    }

    pub(crate) fn timing(&self) -> &'static Timing {
        &self.launch.chip.core.timing
    }

    /// Starts a call, after `blocks` basic blocks of the kernel's own code.
    fn enter(&mut self, name: &'static str, frame: Frame, blocks: u64) {
        self.name = name;
        self.site = self.sites.intern(name, frame);
        self.trace.scalar(blocks * self.timing().scalar_block_cycles);
    }

    pub(crate) fn call(&mut self, name: &'static str, mut args: Args<'_>, frame: Frame, blocks: u64) -> i64 {
        self.enter(name, frame, blocks);
        self.dispatch(&mut args).unwrap_or_else(|trouble| {
            self.report(trouble);
            self.derailed = true;
            0
        })
    }

    fn dispatch(&mut self, args: &mut Args<'_>) -> Outcome<i64> {
        if let Some(answer) = self.scalar_call(args).or_else(|| self.query()) {
            return Ok(answer);
        }
        self.trace.scalar(self.timing().issue_cycles);
        match self.name {
            "RunOn" => {
                let cubes = args.within("the cube cores", 0..=1)?;
                self.join(Team { cubes, vectors: args.within("the vector cores", 0..=2)? });
                self.may_signal = args.flag();
            }
            "Return" => self.finish(),
            "InitSocState" => self.reset_registers(),
            "SetSysWorkSpacePtr" => self.system_workspace = args.address(),
            "Print" => self.print(args.bytes().to_vec()),
            "Trap" => return Err(trouble(&KERNEL_TRAP, args.text(), "mend what the kernel checks for").fatal()),
            "Unsupported" => return Err(unsupported(&format!("`{}`", args.text()))),
            "Reject" | "Warn" => {
                let rule = cannbot_base::rules::find(&args.text()).unwrap_or(&INVALID_ARGUMENT);
                let found = trouble(rule, args.text(), args.text());
                if self.name == "Reject" {
                    return Err(found);
                }
                self.report(found.warning());
            }
            "DumpTensor" if !self.has_spaces(args) => {}
            "DumpTensor" => {
                self.need_data();
                self.dump(args)?;
            }
            _ => {
                if let Some(outcome) = self.queue_call(args) {
                    self.trace.scalar(self.timing().queue_cycles);
                    return outcome;
                }
                let units = [Self::buffer_call, Self::flag_call, Self::cross_core_call, Self::service_call];
                if let Some(outcome) = units.into_iter().find_map(|unit| unit(self, args)) {
                    return outcome;
                }
                if !self.has_spaces(args) {
                    return self.skip(args);
                }
                if let Some(outcome) = self.copy_call(args).or_else(|| self.cube_call(args)) {
                    return outcome;
                }
                if self.is_cube() && args.count(Kind::Local) > 0 {
                    return self.refuse_vector_work(args);
                }
                return vector::call(self, args);
            }
        }
        Ok(0)
    }

    fn reset_registers(&mut self) {
        self.cube.reset();
        self.vector.reset_mask();
        self.dma.end_atomics();
    }

    /// Calls that read a register.
    fn query(&self) -> Option<i64> {
        let (block, lane) = self.place();
        let answer = match self.name {
            "GetBlockIdx" if !self.is_cube() => self.id,
            "GetBlockIdx" | "block_idx" => block,
            "GetBlockNum" => self.launch.blocks,
            "GetSubBlockIdx" => lane,
            "GetSubBlockNum" if self.is_cube() => 1,
            "GetSubBlockNum" => self.team.vectors,
            "CoreType" => 2 - usize::from(self.is_cube()),
            "GetSysWorkSpacePtr" => self.system_workspace,
            "GetSystemCycle" => {
                (self.trace.busiest_cycles() as f64 / self.launch.chip.clock_mhz * SYSTEM_COUNTER_MHZ) as usize
            }
            _ => return None,
        };
        Some(answer as i64)
    }

    fn finish(&mut self) {
        for (_, race) in std::mem::take(&mut self.doubts) {
            self.report(race.warning().note("nothing reads them"));
        }
        self.check_leaks();
        self.check_flags_are_clear();
        self.drain();
        self.write_back_all();
    }

    pub(crate) fn print(&self, text: Vec<u8>) {
        self.launch.console.emit(self.id, Output::Text(text));
    }

    fn fault(&self, trouble: Trouble) -> Fault {
        Fault {
            finding: trouble.finding.with_note(format!("on core {}", self.id)),
            stack: self.sites.stack(trouble.site.unwrap_or(self.site)),
            related: trouble.related.into_iter().map(|(site, label)| (self.sites.stack(site), label)).collect(),
        }
    }

    /// Says that what follows may depend on data. A run that has skipped the data ends here, and a full one takes over.
    pub(crate) fn need_data(&self) {
        if self.skips_data {
            self.launch.reporter.give_up();
        }
    }

    /// Reports a finding. If it is fatal, the core never runs again.
    #[expect(clippy::boxed_local, reason = "every caller has it from an `Outcome`")]
    pub(crate) fn report(&mut self, trouble: Box<Trouble>) {
        if trouble.fatal {
            self.launch.console.emit(self.id, Output::Fatal(self.fault(*trouble)));
            loop {
                self.pause(Pause::Failed);
            }
        }
        let finding = &trouble.finding;
        let follows = self.derailed && finding.rule == &UNINITIALIZED_READ;
        if !follows && self.reported.insert((finding.rule.id, finding.severity, trouble.site.unwrap_or(self.site))) {
            self.launch.console.emit(self.id, Output::Fault(self.fault(*trouble)));
        }
    }

    /// Lets the other cores run until the next round.
    fn pause(&mut self, reason: Pause) {
        let this = set_current(std::ptr::null_mut());
        // SAFETY: the yielder lives as long as the fibre that this runs on.
        unsafe { &*self.yielder }.suspend(reason);
        set_current(this);
        self.has_turn = false;
    }

    /// Makes what follows come after all that earlier cores do in this round, and before what later ones do in turn.
    fn await_turn(&mut self) {
        if !std::mem::replace(&mut self.has_turn, true) {
            self.launch.console.await_turn(self.id);
        }
    }
}
