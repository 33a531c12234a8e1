//! One launch. Each core is a fibre, and the launch goes in rounds: every core runs until it ends or has to wait.

pub(crate) mod console;
pub(crate) mod mail;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use cannbot_base::Chip;
use cannbot_base::profile::{LaunchProfile, Profiling};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use self::console::Console;
use self::mail::Mail;
use crate::core::{Core, Remains};
use crate::hazard::global::find_races;
use crate::memory::global::GlobalMemory;
use crate::memory::space::Layout;
use crate::reporter::Reporter;
use crate::{Config, Fault, program, timing};

pub(crate) const STACK_BYTES: usize = 1 << 20;
/// How many rounds cores may poll memory that nothing changes, before that counts as a hang.
const PATIENCE: u32 = 2000;

pub(crate) struct Kernel {
    name: String,
    entry: unsafe extern "C" fn(usize),
    body: usize,
}

impl Kernel {
    /// # Safety
    /// `entry` must be a C function that takes `body`, and may be called from any thread while the launch lasts.
    pub(crate) unsafe fn new(name: String, entry: usize, body: usize) -> Self {
        // SAFETY: the caller says what the address is.
        Self { name, entry: unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(entry) }, body }
    }

    pub(crate) fn run(&self) {
        // SAFETY: see `new`.
        unsafe { (self.entry)(self.body) }
    }
}

/// The cores that make one block. Vector cores are numbered first, through all blocks, and then cube cores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Team {
    pub cubes: usize,
    pub vectors: usize,
}

impl Team {
    pub(crate) const VECTOR: Self = Self { cubes: 0, vectors: 1 };
    pub(crate) const CUBE: Self = Self { cubes: 1, vectors: 0 };
}

/// Why a core stopped before its end, with the finding that is due if it never gets further.
pub(crate) enum Pause {
    Waiting(Fault),
    Polling(Fault),
    /// It has met a fatal fault.
    Failed,
}

pub(crate) struct Launch<'a> {
    pub chip: &'a Chip,
    pub layout: Layout,
    pub memory: &'a GlobalMemory,
    pub console: Console<'a>,
    pub kernel: Kernel,
    pub blocks: usize,
    /// A kernel declares it as it starts. Until then each block is taken to be one vector core.
    pub team: OnceLock<Team>,
    threads: usize,
    pub profiling: Profiling,
    pub reporter: &'a Reporter<'a>,
    mail: Mutex<Mail>,
    round: AtomicU32,
    progressed: AtomicBool,
}

struct Fibre {
    core: usize,
    /// Made when it first runs, so that a launch of many blocks holds few stacks.
    coroutine: Option<Coroutine<(), Pause, Remains>>,
    pause: Option<Pause>,
    remains: Option<Remains>,
}

// SAFETY: a fibre's stack holds its own core and C++ frames, and neither keeps anything of a thread across a pause.
unsafe impl Send for Fibre {}

impl<'a> Launch<'a> {
    pub(crate) fn new(
        config: &'a Config,
        memory: &'a GlobalMemory,
        reporter: &'a Reporter<'a>,
        kernel: Kernel,
        blocks: usize,
    ) -> Self {
        Self {
            chip: &config.chip,
            layout: Layout::of(&config.chip),
            memory,
            console: Console::new(reporter),
            kernel,
            blocks,
            team: OnceLock::new(),
            threads: config.threads.max(1),
            profiling: config.profiling,
            reporter,
            mail: Mutex::default(),
            round: AtomicU32::new(0),
            progressed: AtomicBool::new(false),
        }
    }

    pub(crate) fn mail(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().expect("no core panics while it holds the lock")
    }

    pub(crate) fn round(&self) -> u32 {
        self.round.load(Ordering::Relaxed)
    }

    /// Says that something has happened which a waiting core may be waiting for.
    pub(crate) fn note_progress(&self) {
        self.progressed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn team(&self) -> Team {
        self.team.get().copied().unwrap_or(Team::VECTOR)
    }

    /// How many blocks the chip runs at once.
    pub(crate) fn concurrent_blocks(&self, team: Team) -> usize {
        (if team.cubes > 0 { self.chip.cube_cores } else { self.chip.vector_cores }) as usize
    }

    pub(crate) fn run(self) -> LaunchProfile {
        program::set_launching(true);
        let remains = self.run_cores();
        program::set_launching(false);

        let sites: Vec<_> = remains.iter().map(|core| &core.sites).collect();
        let logs = remains.iter().flat_map(|core| &core.log);
        for fault in find_races(logs, &sites, self.memory, &self.mail().signals) {
            self.reporter.fault(fault);
        }
        let traces: Vec<_> = remains.iter().map(|core| &core.trace).collect();
        let (team, blocks) = (self.team(), self.concurrent_blocks(self.team()));
        let places = timing::Places { vectors: blocks * team.vectors, cubes: blocks * team.cubes };
        timing::replay(self.chip, self.profiling.cache, &self.kernel.name, &traces, places)
    }

    fn run_cores(&self) -> Vec<Remains> {
        let mut fibres: Vec<Fibre> = Vec::new();
        let mut idle_rounds = 0;
        loop {
            let team = self.team();
            let fresh = fibres.len()..self.blocks * (team.cubes + team.vectors);
            if !fresh.is_empty() || self.progressed.swap(false, Ordering::Relaxed) {
                idle_rounds = 0;
            }
            fibres.extend(fresh.map(|core| Fibre { core, coroutine: None, pause: None, remains: None }));
            let live: Vec<&mut Fibre> = fibres.iter_mut().filter(|fibre| fibre.remains.is_none()).collect();
            if live.is_empty() {
                return fibres.into_iter().filter_map(|fibre| fibre.remains).collect();
            }
            let polling = live.iter().any(|fibre| matches!(fibre.pause, Some(Pause::Polling(_))));
            if idle_rounds > if polling { PATIENCE } else { 1 }
                && let Some(Pause::Waiting(fault) | Pause::Polling(fault)) = &live[0].pause
            {
                self.reporter.fatal(fault.clone());
            }
            self.run_round(live, if idle_rounds > 0 { 1 } else { self.threads });
            self.round.fetch_add(1, Ordering::Relaxed);
            idle_rounds += 1;
        }
    }

    fn run_round(&self, fibres: Vec<&mut Fibre>, threads: usize) {
        self.console.open_round(fibres.iter().map(|fibre| fibre.core));
        let helpers = threads.min(fibres.len()) - 1;
        let queue = Mutex::new(fibres.into_iter());
        let next = || queue.lock().expect("no thread panics while it holds the lock").next();
        let work = || {
            while let Some(fibre) = next() {
                self.resume(fibre);
                self.console.stopped(fibre.core);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                // With fewer threads the round only takes longer.
                drop(std::thread::Builder::new().spawn_scoped(scope, work));
            }
            work();
        });
    }

    fn resume(&self, fibre: &mut Fibre) {
        let coroutine = fibre.coroutine.get_or_insert_with(|| {
            let stack = DefaultStack::new(STACK_BYTES).expect("there is address space for a stack");
            // SAFETY: only the lifetime changes: `run_cores` outlives every fibre.
            let launch = unsafe { std::mem::transmute::<&Launch<'_>, &'static Launch<'static>>(self) };
            let core = fibre.core;
            Coroutine::with_stack(stack, move |yielder, ()| Core::run(launch, core, yielder))
        });
        match coroutine.resume(()) {
            CoroutineResult::Yield(pause) => fibre.pause = Some(pause),
            CoroutineResult::Return(remains) => {
                (fibre.coroutine, fibre.remains) = (None, Some(remains));
                self.note_progress();
            }
        }
    }
}
