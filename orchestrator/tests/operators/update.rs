//! `cannbot update`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Project;

const SPEC: &str = "name: twice\ndtypes: [float32]\ninputs:\n  x: T[...]\noutputs:\n  y: T\ncompute: y = x * 2\n\
    cases:\n  - {x: [64]}\n";
const KERNEL: &str = "ops/twice/twice_kernel.asc";
const SAVED_SPEC: &str = "ops/twice/spec.yaml";

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    paths.flat_map(read).collect()
}

fn line_with(text: &str, part: &str) -> String {
    text.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part} in {text}")).to_owned()
}

#[test]
fn a_hand_edit_survives_a_new_dtype() {
    let project = crate::built(SPEC);
    project.edit(
        KERNEL,
        "AscendC::TPipe pipe;",
        "AscendC::TPipe pipe;\n    AscendC::PipeBarrier<PIPE_ALL>();  // mine",
    );
    project.write(KERNEL, project.read(KERNEL).replace('\n', "\r\n"));
    project.edit(SAVED_SPEC, "[float32]", "[float32, bfloat16]  # for training");
    std::fs::rename(project.path("ops/twice"), project.path("moved")).unwrap();

    let reply = project.run(&["update", "moved"]).expect_exit(0);
    let (result, kernel) = (reply.result(), project.read("moved/twice_kernel.asc"));
    assert_eq!((&result["dtypes"][1], &result["kernel_author"]), (&"bfloat16".into(), &"user".into()));
    assert_eq!(result["changes"]["kept"], serde_json::json!(["twice_kernel.asc"]));
    assert!(result["changes"]["spec"].as_str().unwrap().contains("+dtypes: [float32, bfloat16]"));
    assert!(
        kernel.contains("// mine") && kernel.contains("Cast") && project.read("moved/spec.yaml").contains("training")
    );
    let again = project.run(&["update", "moved"]).expect_exit(0);
    assert_eq!(
        (&again.result()["changes"]["generated"], &again.result()["cases"]),
        (&serde_json::json!([]), &result["cases"])
    );
}

#[test]
fn a_conflict_is_reported_and_changes_nothing() {
    let project = Project::new();
    project.sources(SPEC);
    let generated = line_with(&project.read(KERNEL), "Muls(");
    project.edit(KERNEL, &generated, &format!("{generated}  // mine"));
    project.edit(SAVED_SPEC, "x * 2", "abs(x)");
    let before = contents(&project.path("ops"));

    let reply = project.run(&["update", "ops/twice"]).expect_exit(1);
    assert_eq!((reply.errors(), &reply.findings()[0]["file"]), (vec!["merge-conflict"], &"twice_kernel.asc".into()));
    let line = reply.findings()[0]["line"].as_u64().unwrap() as usize;
    assert!(project.read(KERNEL).lines().skip(line - 1).take(3).any(|line| line.ends_with("// mine")));
    project.run(&["update", "ops/twice", "--dry-run", "--conflicts=generated"]).expect_exit(0);
    assert_eq!(contents(&project.path("ops")), before);

    project.run(&["update", "ops/twice", "--conflicts=generated"]);
    assert!(project.read(KERNEL).contains("Abs(") && !project.read(KERNEL).contains("// mine"));
}

#[test]
fn new_templates_reach_a_folder_and_files_that_are_no_longer_needed_go() {
    let project = Project::new();
    project.sources(&SPEC.replace("x * 2", "sum(x, axis=-1)"));
    project.edit("ops/twice/run.sh", "set -euo pipefail", "set -euo pipefail\nulimit -c 0");
    project.edit("ops/twice/tile_plan.h", "#pragma once", "#pragma once  // mine");
    let template = include_str!("../../../templates/project/run.sh.hbs");
    project.write(".cannbot/templates/project/run.sh.hbs", format!("{template}# newer\n"));
    project.write(SAVED_SPEC, SPEC);

    project.run(&["update", "ops/twice"]);
    let script = project.read("ops/twice/run.sh");
    assert!(script.contains("ulimit") && script.ends_with("# newer\n"), "{script}");
    assert!(project.path("ops/twice/tile_plan.h").exists() && !project.path("ops/twice/tile_core.h").exists());
}

#[test]
fn a_gradient_is_added_to_an_operator_and_follows_its_spec() {
    let project = Project::new();
    project.sources(SPEC);
    assert_eq!(project.run(&["update", "ops/twice", "--backward"]).result()["gradient"]["verdict"], "PASS");
    project.edit(SAVED_SPEC, "x * 2", "x * 3");
    let reply = project.run(&["update", "ops/twice", "--backward", "--dry-run"]).expect_exit(0);
    let change = reply.result()["gradient"]["changes"]["spec"].as_str().unwrap();
    assert!(change.lines().any(|line| line.starts_with('+') && line.contains("grad_x") && line.contains('3')), "{change}");
}

#[test]
fn a_spec_that_cannot_be_taken_up_changes_nothing() {
    let project = Project::new();
    project.sources(SPEC);
    for (old, new, cause) in [("x * 2", "x * z", "`z`"), ("twice", "thrice", "now names thrice")] {
        project.write(SAVED_SPEC, SPEC.replace(old, new));
        let before = contents(&project.path("ops"));
        assert!(project.run(&["update", "ops/twice"]).expect_exit(2).message().contains(cause));
        assert_eq!(contents(&project.path("ops")), before);
    }
}
