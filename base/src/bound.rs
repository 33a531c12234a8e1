//! The least time in which a chip can do some work. It uses the timing model's constants, so no modelled time is less.

use serde::{Deserialize, Serialize};

use crate::Chip;
use crate::profile::CacheState;

/// What a launch has to do. A byte counts once, however often it is read or written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// Those that count as both read and written, as in an update in place.
    #[serde(default)]
    pub updated_bytes: u64,
    /// Of all cores together, at the documented throughput.
    pub vector_cycles: u64,
    /// The same for the Cube units.
    #[serde(default)]
    pub cube_cycles: u64,
}

impl Demand {
    /// The bytes that must come from memory or go to it, even with the best use of cache hints.
    fn beyond_l2(&self, chip: &Chip, cache: CacheState) -> u64 {
        let (read, written, held) = (self.read_bytes, self.written_bytes, chip.usable_l2_bytes());
        match cache {
            CacheState::InModel => read.saturating_sub(chip.inherited_bytes(cache)).saturating_add(written),
            CacheState::Cold => read.saturating_add(written.saturating_sub(held)),
            CacheState::Hot => read.saturating_add(written).saturating_sub(held + held.min(self.updated_bytes)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// With work for the Cube unit, each is a cube core with its vector cores.
    pub cores: u32,
    pub launch_us: f64,
    pub memory_us: f64,
    pub compute_us: f64,
}

impl Bound {
    pub fn on_cores(chip: &Chip, cache: CacheState, demand: Demand, cores: u32) -> Self {
        let has_cube = demand.cube_cycles > 0;
        let cores = cores.clamp(1, if has_cube { chip.cube_cores } else { chip.vector_cores });
        let vectors = f64::from(if has_cube { chip.vector_cores / chip.cube_cores } else { 1 });
        let cube_gbps = |bytes_per_cycle: f64| if has_cube { bytes_per_cycle * chip.clock_mhz / 1e3 } else { 0.0 };
        let read_gbps = vectors * chip.core.core_read_gbps + cube_gbps(chip.core.cube.l1_bytes_per_cycle);
        let write_gbps =
            vectors * chip.core.core_write_gbps + cube_gbps(chip.core.cube.fixpipe_elements_per_cycle as f64 * 4.0);
        let cycles = (demand.vector_cycles as f64 / vectors).max(demand.cube_cycles as f64);
        let (read, written) = (demand.read_bytes as f64, demand.written_bytes as f64);
        let one_core = (read / read_gbps).max(written / write_gbps);
        let shared =
            (demand.beyond_l2(chip, cache) as f64 / chip.sustained_gbps()).max((read + written) / chip.l2_gbps);
        Self {
            cores,
            launch_us: chip.launch_us(cache, cores),
            memory_us: shared.max(one_core / f64::from(cores)) / 1e3,
            compute_us: cycles / chip.clock_mhz / f64::from(cores),
        }
    }

    /// On the number of cores that is fastest.
    pub fn attainable(chip: &Chip, cache: CacheState, demand: Demand) -> Self {
        let on = |cores| Self::on_cores(chip, cache, demand, cores);
        (2..=chip.vector_cores).map(on).fold(on(1), |best, next| if next.us() < best.us() { next } else { best })
    }

    pub fn us(&self) -> f64 {
        self.launch_us + self.memory_us.max(self.compute_us)
    }
}
