//! What a copy costs. It needs its core's port, the L2 cache and memory; the last two serve all cores in turn.

use cannbot_base::Chip;
use cannbot_base::chip::LINE_BYTES;
use cannbot_base::profile::CacheState;

use super::cache::{Cache, Traffic};
use super::{Places, Port, Trace, Transfer};
use crate::memory::Access;

const LINE: usize = LINE_BYTES as usize;

pub(super) struct MemorySystem<'a> {
    chip: &'a Chip,
    traces: &'a [&'a Trace],
    cache: Cache,
    /// For each core and transfer, how many other cores make the same read at the same point of their own work.
    rivals: Vec<Vec<u16>>,
    /// When each has served all that it was asked for.
    l2_free: f64,
    memory_free: f64,
}

pub(super) struct Served {
    /// When the pipe can start its next copy.
    pub free: f64,
    /// When the bytes have arrived.
    pub landed: f64,
    pub hit_bytes: u64,
}

/// What a transfer asks of each part, in bytes.
struct Load {
    port: u64,
    l2: u64,
    memory: f64,
    missed_share: f64,
}

impl<'a> MemorySystem<'a> {
    pub(super) fn new(chip: &'a Chip, state: CacheState, traces: &'a [&'a Trace], places: Places) -> Self {
        let rivals = places.waves(traces).flat_map(count_rivals).collect();
        let mut system = Self { chip, traces, cache: Cache::new(chip, state), rivals, l2_free: 0.0, memory_free: 0.0 };
        if state == CacheState::Hot {
            for wave in places.waves(traces) {
                for index in 0..most_transfers(wave) {
                    for transfer in wave.iter().filter_map(|trace| trace.transfers.get(index)) {
                        system.load(transfer);
                    }
                }
            }
        }
        system
    }

    /// Transfers must come in the order of their starts.
    pub(super) fn serve(&mut self, core: usize, index: usize, start: f64) -> Served {
        let (chip, transfer) = (self.chip, &self.traces[core].transfers[index]);
        let (load, costs) = (self.load(transfer), &chip.core.memory);
        let port_gbps = match transfer.access {
            Access::Read => chip.core.core_read_gbps,
            Access::Write => chip.core.core_write_gbps,
        };
        let contention = 1.0 + costs.same_address_penalty * f64::from(self.rivals[core][index]);
        let us = |bytes: f64, gbps: f64| bytes * contention / gbps / 1e3;

        let (cube, lines) = (&chip.core.cube, (load.port / LINE_BYTES) as f64);
        let port_us = match transfer.port {
            Port::Plain => us(load.port as f64, port_gbps),
            Port::Fixpipe(cycles) => us(load.port as f64, port_gbps).max(f64::from(cycles) / chip.clock_mhz),
            Port::L1 | Port::L1ByRows => {
                let per_line = cube.line_cycles + load.missed_share * cube.missed_line_cycles;
                let cycles = (transfer.bytes() as f64 / cube.l1_bytes_per_cycle).max(lines * per_line);
                cycles * contention / chip.clock_mhz
            }
        };
        let port_us = port_us.max(costs.copy_cycles as f64 / chip.clock_mhz);
        self.l2_free = self.l2_free.max(start) + us(load.l2 as f64, chip.l2_gbps);
        let mut free = self.l2_free.max(start + port_us);
        if load.memory > 0.0 {
            self.memory_free = self.memory_free.max(start) + us(load.memory, chip.sustained_gbps());
            free = free.max(self.memory_free);
        }
        let fetches = transfer.access == Access::Read && load.missed_share > 0.0;
        Served {
            free,
            landed: free + chip.core.timing.copy_latency_us + if fetches { costs.miss_latency_us } else { 0.0 },
            hit_bytes: (transfer.bytes() as f64 * (1.0 - load.missed_share)) as u64,
        }
    }

    fn load(&mut self, transfer: &Transfer) -> Load {
        let (mut traffic, mut touched, mut needed) = (Traffic::default(), 0, 0);
        for span in transfer.requests() {
            let lines = span.start / LINE..span.end.div_ceil(LINE);
            touched += lines.len() as u64;
            needed += span.len().div_ceil(LINE) as u64;
            self.cache.touch(lines, transfer.access, transfer.bypasses_l2, &mut traffic);
        }
        let missed_share = traffic.missed as f64 / touched as f64;
        let l2 = transfer.bytes() + (touched - needed) * LINE_BYTES;
        let memory = if transfer.bypasses_l2 {
            let rows = transfer.rows.spans().filter(|span| !span.len().is_multiple_of(LINE)).count() as u64;
            (l2 + rows * self.chip.core.memory.uncached_row_bytes) as f64 * missed_share
        } else {
            // A row that straddles a line more than it must pays for that line, even if its neighbour has fetched it.
            let straddled = if traffic.missed > 0 { touched - needed } else { 0 };
            ((traffic.moved + straddled.min(touched - traffic.missed)) * LINE_BYTES) as f64
        };
        Load { port: touched * LINE_BYTES, l2, memory, missed_share }
    }
}

fn most_transfers(traces: &[&Trace]) -> usize {
    traces.iter().map(|trace| trace.transfers.len()).max().unwrap_or(0)
}

fn count_rivals(wave: &[&Trace]) -> Vec<Vec<u16>> {
    let mut rivals: Vec<Vec<u16>> = wave.iter().map(|trace| vec![0; trace.transfers.len()]).collect();
    let mut set = |core: usize, index: usize, count| rivals[core][index] = count;
    let mut reads = Vec::new();
    for index in 0..most_transfers(wave) {
        reads.clear();
        reads.extend(wave.iter().enumerate().filter_map(|(core, trace)| {
            let read = trace.transfers.get(index).filter(|transfer| transfer.access == Access::Read)?;
            Some((read.rows.start / LINE, core))
        }));
        reads.sort_unstable();
        for same in reads.chunk_by(|left, right| left.0 == right.0) {
            same.iter().for_each(|&(_, core)| set(core, index, same.len() as u16 - 1));
        }
    }
    rivals
}
