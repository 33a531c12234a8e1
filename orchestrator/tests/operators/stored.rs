//! What an earlier release stored must open whole. `fixtures/format-1` is kept as it was written.

use std::path::Path;

use crate::{Project, Reply};

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

fn stored_project() -> Project {
    let project = Project::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/operators/fixtures/format-1"), &project.path(""));
    project
}

#[test]
fn a_project_of_format_1_opens_whole() {
    let project = stored_project();
    let reported = project.run(&["resume", "operators/scaled"]).expect_clean();
    assert!(reported.events.iter().all(|event| event["event"] != "stage_started"));
    assert_eq!((&reported.result()["score"], &reported.result()["tolerance"]), (&100.into(), &0.001.into()));
    assert_eq!(
        project.run(&["verify", "operators/scaled"]).expect_clean().result()["cases"],
        reported.result()["cases"]
    );
    assert_eq!(project.run(&["run", "abs float32"]).expect_clean().result()["dir"], "operators/abs");
}

#[test]
fn a_project_of_format_1_is_updated_to_this_version() {
    let project = stored_project();
    let reply = project.run(&["update", "operators/scaled"]).expect_clean();
    assert_eq!(
        (&reply.result()["changes"]["kept"], &reply.result()["tolerance"]),
        (&serde_json::json!([]), &0.001.into())
    );
    assert!(project.read("operators/scaled/scaled_host.asc").contains("--card"));
}

#[test]
fn an_adoption_and_a_record_of_generated_files_of_format_1_open_whole() {
    let project = stored_project();
    let reported = project.run(&["resume", "operators/scale"]).expect_exit(0);
    assert!(reported.events.iter().all(|event| event["event"] != "stage_started"));
    assert_eq!(reported.result()["adopted"]["compiler"]["cases"], reported.result()["cases"]);
    project.edit("operators/scale/CMakeLists.txt", "Release CACHE", "Debug CACHE");
    let changes = &project.run(&["update", "operators/scale", "--dry-run"]).expect_exit(0).events;
    assert_eq!(changes.last().unwrap()["changes"]["kept"], serde_json::json!(["CMakeLists.txt"]));
    project.run(&["verify", "operators/scale"]).expect_exit(0);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    for file in ["cannbot.yaml", "operators/scaled/.cannbot/state.json", "operators/scaled/tests/cases.json"] {
        let project = stored_project();
        let text = project.read(file);
        project.write(
            file,
            ["\"format\":1", "\"format\": 1", "format: 1"]
                .iter()
                .fold(text, |text, old| text.replacen(old, &old.replace('1', "99"), 1)),
        );
        assert!(
            project.run(&["verify", "operators/scaled"]).expect_exit(2).message().contains("upgrade cannbot"),
            "{file}"
        );
    }
}

#[test]
fn a_lock_a_shard_and_an_installation_of_format_1_open_whole() {
    let project = stored_project();
    let locked = ["verify", "operators/scaled", "--lock", "stored.lock", "--max-regression", "100"];
    project.run(&locked).expect_clean();
    project.edit("stored.lock", "\"frozen\": \"", "\"frozen\": \"0");
    assert_eq!(project.run(&locked).expect_exit(1).errors(), ["differs-from-lock"]);

    assert_eq!(project.run(&["merge", "results.json"]).expect_clean().result()["operators"][0]["op"], "scaled");

    project.write(".cannbot/install.json", project.read("install.json"));
    project.write(".claude/skills/retired/SKILL.md", "A skill of an earlier release.\n");
    project
        .write(".mcp.json", r#"{"mcpServers": {"cannbot": {"type": "stdio", "command": "cannbot", "args": ["mcp"]}}}"#);
    project.run(&["init", "claude", "--uninstall"]).expect_exit(0);
    assert!(!project.path(".claude").exists() && project.read(".mcp.json") == "{}");
}

#[test]
fn the_records_of_headers_and_of_a_device_of_format_1_are_read() {
    let project = stored_project();
    let private = |file: &str| format!("operators/scaled/.cannbot/{file}");
    project.write(&private("headers.json"), r#"{"format": 1, "hashes": {"tile_more.h": "0"}}"#);
    project.write("operators/scaled/tile_more.h", "");
    project.edit("operators/scaled/scaled_tiling.h", "#pragma once", "#pragma once\n#include \"tile_more.h\"");
    assert_eq!(
        project.run(&["verify", "operators/scaled", "--strict"]).expect_exit(1).errors(),
        ["frozen-file-changed"]
    );

    // On this PATH there is no docker to start.
    project.write(
        &private("local/device.json"),
        r#"{"format": 1, "device": "npu", "container": "cann", "card": 1, "limit_s": 9}"#,
    );
    project.edit(&private("state.json"), "\"at\":null", "\"at\":[\"verify\",0]");
    let stopped =
        Reply::of(project.cannbot().env_remove("CANNBOT_DEVICE").env("PATH", project.path("operators")).args([
            "--json",
            "resume",
            "operators/scaled",
        ]));
    assert!(stopped.expect_exit(3).message().contains("cannot start docker"));
}
