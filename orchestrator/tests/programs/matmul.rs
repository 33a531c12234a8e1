//! The high-level `Matmul` and its host tiling, against plain loops and the documented constraints.

use crate::places;
use crate::support::{Project, Reply};

fn simulate(source: &str) -> Reply {
    let project = Project::new();
    project.write("problem.h", include_str!("matmul/problem.h"));
    project.write("main.asc", source);
    project.run(&["sim", "main.asc"])
}

/// Every check of a program prints `ok` or what differs.
fn all_checks_hold(source: &str, checks: usize) {
    let reply = simulate(source);
    assert_eq!(places(&reply), [""; 0], "{:#}", reply.result());
    assert_eq!(reply.stderr, "ok\n".repeat(checks));
}

#[test]
fn random_products_in_every_dtype_and_format() {
    all_checks_hold(include_str!("matmul/random.asc"), 54);
}

#[test]
fn sums_policies_callbacks_and_scales_on_a_cube_core() {
    all_checks_hold(include_str!("matmul/cube.asc"), 7);
}

#[test]
fn a_cube_core_serves_its_vector_cores() {
    all_checks_hold(include_str!("matmul/mixed.asc"), 8);
}

#[test]
fn tilings_keep_the_documented_constraints() {
    all_checks_hold(include_str!("matmul/tilings.asc"), 1);
}

#[test]
fn misuse_is_reported_at_the_call() {
    let source = include_str!("matmul/misuse.asc");
    let marked = source.lines().zip(1..).filter_map(|(text, line)| Some((text.split_once("}  // ")?.1, line)));
    let expected: Vec<_> = marked.map(|(rule, line)| format!("{rule} main.asc:{line}")).collect();
    assert_eq!(places(&simulate(source)), expected);
}
