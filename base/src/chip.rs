//! The chip table, read from `base/data/chips.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::profile::CacheState;
use crate::{DType, Error, Result, text};

/// The unit in which local buffers are aligned and plain copies move.
pub const BLOCK_BYTES: u64 = 32;
/// What one repeat of a vector instruction covers.
pub const REPEAT_BYTES: u64 = 256;
/// The unit of the L2 cache.
pub const LINE_BYTES: u64 = 512;
/// The rows of a fractal, which is what the Cube unit's buffers move and multiply. Each row is one block.
pub const FRACTAL_ROWS: u64 = 16;
const MIB: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chip {
    pub name: String,
    /// The value of the vendor compiler's `--npu-arch`.
    pub arch: String,
    pub cube_cores: u32,
    pub vector_cores: u32,
    pub clock_mhz: f64,
    pub l2_mib: u64,
    /// Peak bandwidths of the whole chip, in 10^9 bytes a second.
    pub memory_gbps: f64,
    pub l2_gbps: f64,
    /// The part of `memory_gbps` that copies reach.
    #[serde(default = "usual_sustained_share")]
    pub sustained_share: f64,
    pub core: Architecture,
}

/// What the cores of all chips of one generation have in common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub ub_kib: u64,
    pub ub_reserved_kib: u64,
    pub l1_kib: u64,
    pub l0a_kib: u64,
    pub l0b_kib: u64,
    pub l0c_kib: u64,
    pub launch_us: f64,
    pub launch_us_per_core: f64,
    pub core_read_gbps: f64,
    pub core_write_gbps: f64,
    #[serde(default = "usual_memory")]
    pub memory: Memory,
    pub timing: Timing,
    #[serde(default = "usual_cube")]
    pub cube: Cube,
}

/// The small buffers of a cube core, and what its instructions cost. The table gives each figure's source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cube {
    pub bias_table_kib: u64,
    pub fixpipe_buffer_kib: u64,
    pub mmad_startup_cycles: u64,
    pub mmad_latency_cycles: u64,
    pub l0a_bytes_per_cycle: u64,
    pub l0b_bytes_per_cycle: u64,
    pub table_bytes_per_cycle: u64,
    pub load_latency_cycles: u64,
    pub l1_bytes_per_cycle: f64,
    pub line_cycles: f64,
    pub missed_line_cycles: f64,
    pub fixpipe_elements_per_cycle: u64,
}

/// How the caches and memory behave in the simulator's timing model. The table gives each figure's source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub cold_launch_us_per_core: f64,
    pub hot_launch_us_per_core: f64,
    pub inherited_mib: u64,
    pub l2_usable_share: f64,
    pub miss_latency_us: f64,
    pub copy_cycles: u64,
    pub uncached_row_bytes: u64,
    pub same_address_penalty: f64,
    pub scalar_cache_kib: u64,
}

// For a chip in an archived round that is older than these figures.
fn usual_memory() -> Memory {
    Chip::default().core.memory
}

fn usual_cube() -> Cube {
    Chip::default().core.cube
}

fn usual_sustained_share() -> f64 {
    TABLE.sustained_share
}

/// What instructions cost in the simulator's timing model. The table gives each figure's source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub copy_latency_us: f64,
    pub vector_startup_cycles: u64,
    pub bank_groups: u64,
    pub scalar_access_cycles: u64,
    pub scalar_block_cycles: u64,
    pub issue_cycles: u64,
    #[serde(default)]
    pub queue_cycles: u64,
    pub cross_core_sync_us: f64,
    repeat_cycles: BTreeMap<String, [u64; 2]>,
}

impl Timing {
    /// The cycles that one repeat of a vector instruction takes, without bank conflicts.
    pub fn cycles_per_repeat(&self, instruction: &str, element_bytes: usize) -> u64 {
        self.repeat_cycles.get(instruction).map_or(1, |cycles| cycles[usize::from(element_bytes > 2)])
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    default: String,
    architectures: BTreeMap<String, Architecture>,
    sustained_share: f64,
    chips: BTreeMap<String, Row>,
    unmodelled: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    arch: String,
    cube_cores: u32,
    vector_cores: u32,
    clock_mhz: f64,
    l2_mib: u64,
    memory_gbps: f64,
    l2_gbps: f64,
    sustained_share: Option<f64>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("../data/chips.yaml")).expect("the chip table is valid"));

impl Chip {
    /// Looks a chip up by name, in any case and with or without `Ascend` in front.
    pub fn named(name: &str) -> Result<Self> {
        let wanted = lookup_key(name);
        if let Some(chip) = Self::all().find(|chip| lookup_key(&chip.name) == wanted) {
            return Ok(chip);
        }
        let message = match TABLE.unmodelled.iter().find(|(prefix, _)| wanted.starts_with(&lookup_key(prefix))) {
            Some((_, arch)) => format!("{name} is a {arch} chip, which the compiler and the simulator do not model"),
            None => format!("unknown chip `{name}`"),
        };
        Err(Error::input(message).with_help(format!("the modelled chips are {}", text::join(TABLE.chips.keys(), ", "))))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.chips.iter().map(|(name, row)| Self {
            name: name.clone(),
            arch: row.arch.clone(),
            cube_cores: row.cube_cores,
            vector_cores: row.vector_cores,
            clock_mhz: row.clock_mhz,
            l2_mib: row.l2_mib,
            memory_gbps: row.memory_gbps,
            l2_gbps: row.l2_gbps,
            sustained_share: row.sustained_share.unwrap_or(TABLE.sustained_share),
            core: TABLE.architectures[&row.arch].clone(),
        })
    }

    pub fn ub_bytes(&self) -> u64 {
        self.core.ub_kib * 1024
    }

    /// The Unified Buffer without the scratch that the vendor's API keeps at its top.
    pub fn usable_ub_bytes(&self) -> u64 {
        (self.core.ub_kib - self.core.ub_reserved_kib) * 1024
    }

    /// The multiply-accumulates a second of all cube cores together, for operands of a type that they multiply.
    pub fn peak_macs_per_second(&self, operands: DType) -> Option<f64> {
        let depth = match operands {
            DType::Int8 => 32,
            DType::Float16 | DType::BFloat16 => 16,
            DType::Float32 => 4,
            _ => return None,
        };
        Some((FRACTAL_ROWS * FRACTAL_ROWS * depth) as f64 * f64::from(self.cube_cores) * self.clock_mhz * 1e6)
    }

    /// The cost of launching a kernel on so many cores.
    pub fn launch_us(&self, cache: CacheState, cores: u32) -> f64 {
        let per_core = match cache {
            CacheState::InModel => self.core.launch_us_per_core,
            CacheState::Cold => self.core.memory.cold_launch_us_per_core,
            CacheState::Hot => self.core.memory.hot_launch_us_per_core,
        };
        self.core.launch_us + per_core * f64::from(cores)
    }

    /// The bandwidth of memory that all cores share.
    pub fn sustained_gbps(&self) -> f64 {
        self.memory_gbps * self.sustained_share
    }

    /// How much of one launch's data the L2 cache holds.
    pub fn usable_l2_bytes(&self) -> u64 {
        ((self.l2_mib * MIB) as f64 * self.core.memory.l2_usable_share) as u64
    }

    /// How much of its input a launch finds in the L2 cache because another kernel has left it there.
    pub fn inherited_bytes(&self, cache: CacheState) -> u64 {
        if cache == CacheState::InModel { self.usable_l2_bytes().min(self.core.memory.inherited_mib * MIB) } else { 0 }
    }
}

impl Default for Chip {
    fn default() -> Self {
        Self::named(&TABLE.default).expect("the default chip is in the table")
    }
}

fn lookup_key(name: &str) -> String {
    name.trim().to_lowercase().trim_start_matches("ascend").replace([' ', '_', '-'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_loosely() {
        assert_eq!(Chip::named("910b4-1").unwrap().name, "Ascend910B4-1");
        assert_eq!(Chip::named("ascend910B2").unwrap(), Chip::default());
        assert_eq!(Chip::default().usable_ub_bytes(), 184 * 1024);
    }

    #[test]
    fn peaks_are_the_published_ones() {
        let teraflops = |name, dtype| Some((Chip::named(name).unwrap().peak_macs_per_second(dtype)? * 2e-12).round());
        assert_eq!(teraflops("910B1", DType::Float16), Some(364.0));
        assert_eq!(teraflops("910B4", DType::BFloat16), Some(270.0));
        assert_eq!(teraflops("910B1", DType::Int32), None);
    }

    #[test]
    fn other_generations_are_refused_by_name() {
        assert!(Chip::named("Ascend310P3").unwrap_err().message().contains("dav-2002"));
        assert!(Chip::named("H100").unwrap_err().message().contains("unknown chip"));
    }
}
