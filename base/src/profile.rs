//! Where the time of one kernel launch goes, whether modelled or measured.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, text};

/// What the L2 cache holds when a launch starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CacheState {
    /// Between other kernels, which have just written a part of its inputs.
    #[default]
    InModel,
    /// Nothing of use: the cache has been flushed.
    Cold,
    /// What the same launch left there, as in a benchmark's loop.
    Hot,
}

impl CacheState {
    pub const ALL: [Self; 3] = [Self::InModel, Self::Cold, Self::Hot];

    pub fn name(self) -> &'static str {
        match self {
            Self::InModel => "in-model",
            Self::Cold => "cold",
            Self::Hot => "hot",
        }
    }
}

impl fmt::Display for CacheState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for CacheState {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || Error::input(format!("`{name}` is no cache state: use {}", text::join(Self::ALL, ", ")));
        Self::ALL.into_iter().find(|state| state.name() == name).ok_or_else(unknown)
    }
}

/// What a run on the simulator assumes and records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profiling {
    pub cache: CacheState,
    /// Skips the arithmetic and the checks of data. The times are those of a full run; the outputs mean nothing.
    pub timing_only: bool,
    pub timeline: bool,
}

/// The in-order queues of a core, which run beside each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Pipe {
    Scalar,
    #[serde(rename = "VEC")]
    Vector,
    Cube,
    Mte1,
    Mte2,
    Mte3,
    Fixpipe,
}

impl Pipe {
    pub const ALL: [Self; 7] =
        [Self::Scalar, Self::Vector, Self::Cube, Self::Mte1, Self::Mte2, Self::Mte3, Self::Fixpipe];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "SCALAR",
            Self::Vector => "VEC",
            Self::Cube => "CUBE",
            Self::Mte1 => "MTE1",
            Self::Mte2 => "MTE2",
            Self::Mte3 => "MTE3",
            Self::Fixpipe => "FIXPIPE",
        }
    }
}

impl fmt::Display for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchProfile {
    pub kernel: String,
    /// From the start of the task to the end of its last core, launch cost included.
    pub duration_us: f64,
    /// The part of the duration that is spent launching.
    pub launch_us: f64,
    /// One entry for each launched core.
    pub cores: Vec<CoreProfile>,
    /// What the model assumed. A measured launch has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
}

impl LaunchProfile {
    /// The most of its Unified Buffer that any core allocated.
    pub fn peak_ub_bytes(&self) -> u64 {
        self.cores.iter().map(|core| core.ub_bytes).max().unwrap_or(0)
    }

    /// A count of [`CoreProfile`], summed over the cores.
    pub fn total(&self, count: impl Fn(&CoreProfile) -> u64) -> u64 {
        self.cores.iter().map(count).sum()
    }

    /// The core that runs longest.
    pub fn slowest_core(&self) -> Option<&CoreProfile> {
        self.cores.iter().max_by(|a, b| a.time_us.total_cmp(&b.time_us))
    }
}

/// What each pipe did and when.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// By core, pipe and time. At most [`Timeline::MAX_SPANS`].
    pub spans: Vec<Span>,
    /// Whether spans were left out. The first cores and the earliest spans are the ones kept.
    pub truncated: bool,
}

impl Timeline {
    pub const MAX_SPANS: usize = 20_000;
}

/// Times count from the start of the task, so the first span starts after the launch cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub core: u32,
    pub pipe: Pipe,
    pub start_us: f64,
    pub end_us: f64,
    /// The call, or `scalar` for the kernel's own code.
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CoreProfile {
    /// From the core's first instruction to the end of its last.
    pub time_us: f64,
    /// How long each pipe was working.
    pub busy_us: BTreeMap<Pipe, f64>,
    /// The vector unit's cycles at its documented throughput: no start-up cost and no bank conflicts.
    pub vector_cycles: u64,
    /// The lanes that element-wise and reducing instructions worked on, casts included.
    #[serde(default)]
    pub vector_operations: u64,
    pub gm_read_bytes: u64,
    pub gm_written_bytes: u64,
    /// The part of the bytes read and written that stayed within the L2 cache.
    #[serde(default)]
    pub l2_hit_bytes: u64,
    /// The most of the Unified Buffer that was allocated at once.
    pub ub_bytes: u64,
    /// Only a modelled cube core has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cube: Option<CubeProfile>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CubeProfile {
    /// The Cube unit's cycles at its documented throughput, for whole fractals.
    pub cycles: u64,
    /// The multiply-accumulates that were asked for.
    pub macs: u64,
}
