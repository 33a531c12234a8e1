//! The Cube unit.

use cannbot_base::Chip;
use cannbot_base::DType::Float16;
use serde_json::Value;

use crate::support::Project;
use crate::{check_marks, check_survival, fixture, simulate};

#[test]
fn every_layout_follows_its_index_formula() {
    let printed = &check_marks("cube_layouts", 1)[0].stderr;
    assert!(printed.contains("all agree"), "{printed}");
}

#[test]
fn each_fault_is_found_and_its_twin_is_clean() {
    let replies = check_marks("cube_faults", 7);
    assert!(replies[0].findings().is_empty(), "the twins: {}", replies[0].result());
}

#[test]
fn cube_and_vector_cores_work_together() {
    let printed = &check_marks("cube_mixed", 4)[0].stderr;
    assert!(printed.contains("all agree"), "{printed}");
}

#[test]
fn no_arguments_bring_the_simulator_down() {
    check_survival("cube_random_calls");
}

#[test]
fn times_follow_the_peak_the_overlap_and_the_alignment_of_rows() {
    let (project, source) = (Project::new(), fixture("programs/cube_pipeline.asc"));
    let launches = |more: &[&str]| {
        let reply = simulate(&project, &source, &[&["--cache", "hot"], more].concat()).expect_exit(0);
        assert!(reply.findings().is_empty() && reply.result()["timing_only"] == !more.is_empty());
        reply.result()["launches"].clone()
    };
    let full = launches(&[]);
    assert_eq!(launches(&["--timing-only"]), full);

    let number = |value: &Value| value.as_f64().unwrap();
    let (duration, busy) =
        (|at: usize| number(&full[at]["duration_us"]), |at: usize, pipe| number(&full[at]["cube_busy_us"][pipe]));
    let chip = Chip::default();
    let at_peak_us =
        128.0 * 256.0 * 2048.0 * f64::from(chip.cube_cores) / chip.peak_macs_per_second(Float16).unwrap() * 1e6;
    assert!((1.0..1.15).contains(&(busy(0, "CUBE") / at_peak_us)), "{full}");
    assert!(duration(1) > duration(0) * 1.5, "one buffer overlaps nothing: {full}");
    assert!(busy(2, "MTE2") > busy(0, "MTE2") * 1.1, "rows that straddle lines cost more: {full}");
}
