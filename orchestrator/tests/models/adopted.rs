//! A model at work on a kernel that a person wrote.

use serde_json::json;

use crate::by_hand::{KERNEL, LARGE, SPEC, adopt, kernel_with};
use crate::crew::{Crew, Role, Script, assert_has, course, finish};
use crate::scripted::Step;

fn edit(file: &str, old: &str, new: &str) -> Step {
    Step::call("edit_file", json!({"path": file, "old": old, "new": new}))
}

#[test]
fn it_mends_and_tunes_and_hands_back_a_patch() {
    let script = Script::default()
        .task(Role::Developer, [edit("adopted/scale.asc", "Adds(", "Muls("), finish()])
        .task(Role::Tuner, [edit("adopted/scale.asc", "CORES = 1", "CORES = 32"), finish()]);
    let (crew, kernel) = (Crew::new(script), kernel_with("Muls(", "Adds(").replace("CORES = 32", "CORES = 1"));
    let reply = adopt(&crew.project, &kernel, &SPEC.replace("  - {x: [32, 4096]}\n", &LARGE.replace("512", "128")))
        .expect_exit(0);
    assert_eq!(course(&reply), "implementation verify! debug verify performance report");
    assert_eq!(crew.project.read("mine/scale.asc"), kernel);
    let patch = crew.project.read("ops/scale/adopted.patch");
    ["--- a/scale.asc", "+constexpr uint32_t CORES = 32;", "-        Adds("]
        .iter()
        .for_each(|part| assert_has(&patch, part));
    let [before, after] = ["before", "after"].map(|when| &reply.result()["adopted"][when]);
    let time = |standing: &serde_json::Value| standing["timings"][0]["duration_us"].as_f64().unwrap();
    assert!(before["cases"]["failed"].as_u64() > Some(0) && time(before) > 4.0 * time(after), "{before} {after}");
}

#[test]
fn the_architect_finishes_a_binding_and_is_held_to_the_policy() {
    let binding = |setup: &str| {
        let text = format!(
            "sources: [scale.asc]\nkernel: scale\nsetup: |\n  ScaleTilingData t = {{uint32_t(spec.x.size / CORES), spec.factor}};\n  \
             {setup}\nblocks: CORES\narguments: {{in: gm.x, out: gm.y, tiling: t}}"
        );
        Step::call("submit_binding", json!({"binding": text}))
    };
    let crew =
        Crew::new(Script::default().task(Role::Binder, [binding("fopen(\"input0.bin\", \"rb\");"), binding("")]));
    let reply = adopt(&crew.project, &KERNEL[..KERNEL.find("int main").unwrap()], SPEC).expect_exit(0);
    assert_has(&crew.told(Role::Binder)[0], "`fopen` is not allowed");
    assert_eq!(reply.result()["kernel_author"], "model");
}
