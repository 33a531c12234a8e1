use cannbot_base::Chip;
use cannbot_base::bound::{Bound, Demand};
use cannbot_base::profile::{CacheState, LaunchProfile, Pipe};

use super::{Places, Port, Trace, Transfer, replay};
use crate::memory::{Access, Rows};

const MIB: usize = 1 << 20;

fn copy(trace: &mut Trace, access: Access, start: usize, length: usize) {
    trace.transfer("copy", Transfer { access, rows: Rows::one(start, length), bypasses_l2: false, port: Port::Plain });
}

fn play(cache: CacheState, traces: &[Trace]) -> LaunchProfile {
    replay(&Chip::default(), cache, "kernel", &Vec::from_iter(traces), Places { vectors: traces.len(), cubes: 0 })
}

/// Each core reads so many mebibytes of its own.
fn readers(cores: usize, mib: usize) -> Vec<Trace> {
    let reader = |core| {
        let mut trace = Trace::new(false);
        (0..mib * 16).for_each(|part| copy(&mut trace, Access::Read, core * mib * MIB + part * MIB / 16, MIB / 16));
        trace
    };
    (0..cores).map(reader).collect()
}

fn gbps(profile: &LaunchProfile) -> f64 {
    profile.total(|core| core.gm_read_bytes) as f64 / (profile.duration_us - profile.launch_us) / 1e3
}

#[test]
fn one_core_is_held_by_its_port_and_many_by_memory_or_not_at_all() {
    let chip = Chip::default();
    for (cache, cores, expected) in [
        (CacheState::Cold, 1, chip.core.core_read_gbps),
        (CacheState::Cold, 48, chip.sustained_gbps()),
        (CacheState::Hot, 48, 48.0 * chip.core.core_read_gbps),
    ] {
        let reached = gbps(&play(cache, &readers(cores, 2)));
        assert!((0.95..=1.0).contains(&(reached / expected)), "{cache} on {cores}: {reached} for {expected}");
    }
}

#[test]
fn what_does_not_fit_in_l2_is_never_hot() {
    let traces = readers(48, 8);
    assert!(gbps(&play(CacheState::Hot, &traces)) <= Chip::default().sustained_gbps());
}

#[test]
fn pipes_overlap_unless_one_waits_for_the_other() {
    let time = |waits: bool| {
        let mut trace = Trace::new(false);
        copy(&mut trace, Access::Read, 0, MIB);
        if waits {
            let landed = trace.mark(0, Pipe::Mte2);
            trace.wait(Pipe::Vector, landed);
        }
        trace.compute(Pipe::Vector, "Add", 9000);
        play(CacheState::Cold, &[trace]).duration_us
    };
    assert!((time(true) - time(false) - 9000.0 / Chip::default().clock_mhz).abs() < 1e-9);
}

#[test]
fn no_launch_beats_its_bound() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let (mut demand, mut next) = (Demand::default(), 0);
        let mut traces: Vec<Trace> = (0..random.usize(1..=48)).map(|_| Trace::new(false)).collect();
        for trace in &mut traces {
            for _ in 0..random.usize(1..20) {
                let (length, cycles) = (random.usize(1..MIB / 2), random.u64(..2000));
                let (access, bytes) = match random.bool() {
                    true => (Access::Read, &mut demand.read_bytes),
                    false => (Access::Write, &mut demand.written_bytes),
                };
                *bytes += length as u64;
                copy(trace, access, next, length);
                next += length.next_multiple_of(512);
                trace.compute(Pipe::Vector, "Add", cycles);
                demand.vector_cycles += cycles;
            }
        }
        for cache in CacheState::ALL {
            let bound = Bound::attainable(&Chip::default(), cache, demand).us();
            assert!(play(cache, &traces).duration_us >= bound, "{cache}: {demand:?}");
        }
    }
}
