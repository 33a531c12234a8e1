//! A second export, and the edits that were made to the first.

use crate::{Project, Reply};

const README: &str = "ops/abs/export/torch/README.md";
const RECORD: &str = "ops/abs/.cannbot/exports/torch.json";

fn export(project: &Project, route: &str, flags: &[&str]) -> Reply {
    project.export(&[&[route, "ops/abs", "--no-check"], flags].concat())
}

/// A project whose README is generated from this text.
fn generate(project: &Project, text: &str) {
    project.write(".cannbot/templates/export/torch/README.md.hbs", text);
}

#[test]
fn an_edit_is_kept_beside_new_text_and_a_conflict_changes_nothing() {
    let project = Project::new();
    project.sources("abs");
    generate(&project, "one\ntwo\nthree\nfour\nfive\n");
    export(&project, "torch", &[]).expect_exit(0);
    project.write(README, "\u{feff}mine\r\ntwo\r\nthree\r\nfour\r\nfive\r\n");
    generate(&project, "one\ntwo\nthree\nfour\nnew\n");
    assert_eq!(export(&project, "torch", &[]).expect_exit(0).result()["kept"][0], "export/torch/README.md");
    assert_eq!(project.read(README), "mine\ntwo\nthree\nfour\nnew\n");

    generate(&project, "theirs\ntwo\nthree\nfour\nnew\n");
    project.write(".cannbot/templates/export/torch/run.sh.hbs", "echo other\n");
    let folder = || [README, RECORD, "ops/abs/export/torch/run.sh"].map(|file| project.read(file));
    let before = folder();
    assert_eq!(export(&project, "torch", &[]).expect_exit(1).errors(), ["merge-conflict"]);
    assert_eq!(folder(), before);
    export(&project, "torch", &["--conflicts", "mine"]).expect_exit(0);
    assert!(project.read(README).starts_with("mine\n") && folder()[2] == "echo other\n");
}

#[test]
fn a_record_of_format_1_is_read_and_a_newer_one_refused() {
    let (project, record) = (Project::new(), include_str!("fixtures/record-format-1.json"));
    project.sources("abs");
    project.write("ops/abs/.cannbot/exports/onnx.json", record);
    project.write("ops/abs/export/onnx/outdated.txt", "no longer generated\n");
    project.write("ops/abs/export/onnx/README.md", "an older text\n");
    project.write("ops/abs/export/onnx/abs.onnx", "an older model");
    assert_eq!(export(&project, "onnx", &[]).expect_exit(0).result()["kept"], serde_json::json!([]));
    assert!(!project.path("ops/abs/export/onnx/outdated.txt").exists());

    project.write("ops/abs/.cannbot/exports/onnx.json", record.replace("\"format\": 1", "\"format\": 2"));
    assert!(export(&project, "onnx", &[]).expect_exit(2).message().contains("format 2 is newer"));
}

#[test]
fn a_changed_model_is_kept_whole_or_is_a_conflict() {
    let (project, model) = (Project::new(), "ops/abs/export/onnx/abs.onnx");
    project.sources("abs");
    export(&project, "onnx", &[]).expect_exit(0);
    let generated = std::fs::read(project.path(model)).unwrap();
    project.write(model, "mine");
    assert_eq!(export(&project, "onnx", &[]).expect_exit(0).result()["kept"][0], "export/onnx/abs.onnx");

    project.write("ops/abs/.cannbot/exports/onnx.json", {
        let mut record: serde_json::Value = project.read("ops/abs/.cannbot/exports/onnx.json").parse().unwrap();
        record["files"]["export/onnx/abs.onnx"] = "the hash of an older model".into();
        record.to_string()
    });
    assert_eq!(export(&project, "onnx", &[]).expect_exit(1).errors(), ["merge-conflict"]);
    assert_eq!(project.read(model), "mine");
    export(&project, "onnx", &["--conflicts", "generated"]).expect_exit(0);
    assert_eq!(std::fs::read(project.path(model)).unwrap(), generated);
}
