//! The catalogue's operators in every dtype, and requests as people type them.
//!
//! Each operator takes seconds, so one in twelve is run unless CANNBOT_TEST_CATALOG is `all`.

use std::sync::Mutex;

use cannbot_spec::Catalog;
use cannbot_spec::catalog::Entry;
use serde_json::{Value, json};

use crate::{GATED, Project, build_in};

/// Why an operator does not pass in all its dtypes. A note on speed is the only finding that it may earn.
fn failure(project: &Project, entry: &Entry) -> Option<String> {
    let (spec, reply) = (entry.spec().unwrap(), project.run(&["run", &format!("{}, all dtypes", entry.file.name)]));
    let result = reply.result();
    let passes = reply.code == 0
        && result["op"] == spec.name()
        && result["dtypes"] == json!(spec.dtypes)
        && reply.findings().iter().all(|finding| finding["rule"] == "far-from-roofline");
    (!passes).then(|| format!("{}: {} {} {}", spec.name(), result["verdict"], result["message"], result["findings"]))
}

#[test]
fn catalogue_operators_pass_in_each_of_their_dtypes() {
    let catalog = Catalog::load(&cannbot_base::data::Overrides::none()).unwrap();
    assert!(catalog.entries().len() >= 125);
    let step = if std::env::var("CANNBOT_TEST_CATALOG").is_ok_and(|wanted| wanted == "all") { 1 } else { 12 };
    let waiting = Mutex::new(catalog.entries().iter().step_by(step));
    let work = || {
        let project = Project::new();
        let entries = std::iter::from_fn(|| waiting.lock().unwrap().next());
        entries.filter_map(|entry| failure(&project, entry)).collect::<Vec<_>>()
    };
    let failures: Vec<String> = std::thread::scope(|scope| {
        let workers = [scope.spawn(work), scope.spawn(work)];
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_residual_and_its_norm_are_one_stage() {
    let project = Project::new();
    let reply = build_in(&project, include_str!("fixtures/add_rms_norm.yaml")).expect_exit(0);
    assert!(reply.findings().iter().all(|finding| finding["rule"] == "far-from-roofline"), "{:#}", reply.result());
    let state: Value = serde_json::from_str(&project.read("ops/add_rms_norm/.cannbot/state.json")).unwrap();
    assert_eq!(state["plan"]["stages"].as_array().map(Vec::len), Some(1), "{:#}", state["plan"]);
}

#[test]
fn parts_that_alternate_are_stored_as_one_run() {
    let reply = build_in(
        &Project::new(),
        "{name: op, dtypes: [float16, int8], inputs: {x: 'T[..., D]'}, outputs: {y: T}, cases: [{x: [512, 1000]}],
          compute: 'y = stack([x, flip(x, -1), -x], -1)'}",
    )
    .expect_exit(0);
    let timing = &reply.result()["timings"][0];
    assert!(timing["duration_us"].as_f64().unwrap() < 4.0 * timing["bound_us"].as_f64().unwrap(), "{timing}");
}

#[test]
fn work_after_a_whole_reduction_is_shared_out() {
    let spec = "{name: op, dtypes: [float32], inputs: {x: 'T[...]', z: 'T[...]'}, outputs: {y: T},
                 cases: [{x: [512, 1024], z: [512, 1024]}], compute: 'r = x * z; y = x - norm(x) / (norm(r) + 1) * r'}";
    let reply = build_in(&Project::new(), spec).expect_exit(0);
    assert!(reply.result()["timings"][0]["working_cores"].as_f64() > Some(16.0), "{:#}", reply.result());
}

#[test]
fn a_spec_with_two_inputs_and_an_attribute_passes() {
    build_in(&Project::new(), GATED).expect_clean();
}

#[test]
fn requests_are_built_or_refused_as_their_lines_say() {
    for line in include_str!("fixtures/requests.jsonl").lines() {
        let (project, case) = (Project::new(), serde_json::from_str::<Value>(line).unwrap());
        let reply = project.run(&["run", case["request"].as_str().unwrap()]);
        if case["refuse"].is_string() {
            assert!(!reply.expect_exit(2).message().is_empty() && !project.path("ops").exists(), "{line}");
            continue;
        }
        let reply = reply.expect_clean();
        for field in ["op", "dtypes", "shapes"].into_iter().filter(|field| !case[field].is_null()) {
            assert_eq!(reply.result()[field], case[field], "{line}");
        }
    }
}

#[test]
fn signatures_beyond_the_catalogue_pass() {
    let specs = [
        // More inputs and outputs than the chip has queues for, in several dtypes; one input is never read.
        "{name: many, dtypes: [float16, float32], inputs: {a: 'T[...]', b: 'T[...]', c: 'bfloat16[...]', d: 'T[...]',
          e: 'float32[...]', f: 'T[...]', g: 'T[...]'},
          outputs: {p: T, q: float32, r: T, s: bfloat16, t: T, u: float16},
          compute: 'p = a * b + c; q = d - e * f; r = a; s = p; t = d + 2.5; u = a > b'}",
        // An output that reads no input, and inputs that broadcast.
        "{name: loose, dtypes: [float16], inputs: {a: T, b: float32, unread: T}, outputs: {p: T, q: T}, compute: 'p = a * b; q = 2.5'}",
        // Literals and sizes that wrap into a narrow dtype.
        "{name: narrow, dtypes: [uint8, int8], inputs: {x: 'T[..., D]'}, outputs: {p: T, q: T, r: T}, cases: [{x: [2, 300]}],
          compute: 'p = x // -4; q = minimum(x, D) % 200; r = maximum(x, where(x > 9, 130, -3))'}",
        // Names that mean something to C++, Python, CMake or the templates.
        "{name: test, dtypes: [bfloat16], inputs: {int: T, count: T, _1: T}, attrs: {errno: 2, lambda: .inf}, outputs: {half: T},
          compute: 'temp0 = int * errno; Count = minimum(count, lambda); half = temp0 + Count * _1'}",
        // Dimensions as values, a range, and scalars that the host computes.
        "{name: scalars, dtypes: [float32, float16], inputs: {x: {type: 'T[..., 2, D]', range: [0, D]}}, attrs: {a: 1.5, b: -3},
          outputs: {y: T, z: T}, cases: [{x: [3, 2, 100]}], compute: 'k = maximum(a, b) * sign(b) + b % a + b // a + sqrt(D);
          y = where((a > 1) & (x > 1), x / D, k) + cast(a / 7, T); z = where(b > a, x, cast(x * 3, bfloat16))'}",
    ];
    for spec in specs {
        // Twelve tensors leave each a short tile, so the first spec earns its note on speed.
        let reply = build_in(&Project::new(), spec).expect_exit(0);
        assert!(reply.findings().iter().all(|finding| finding["rule"] == "far-from-roofline"), "{:#}", reply.result());
    }
}
