//! `cannbot convert`.

use std::path::Path;

use super::AXPY;
use crate::support::Project;

const FIXTURE: [&str; 3] = ["op_host/scaled_sum.cpp", "op_host/scaled_sum_tiling.h", "op_kernel/scaled_sum.cpp"];

fn fixture(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/exports/aclnn/scaled_sum").join(file))
        .unwrap()
}

/// As Windows saves it.
fn with_operator() -> Project {
    let project = Project::new();
    FIXTURE.iter().for_each(|file| {
        project.write(&format!("old/{file}"), format!("\u{feff}{}", fixture(file).replace('\n', "\r\n")))
    });
    project
}

#[test]
fn an_operator_in_the_older_style_runs_with_its_keys_attributes_and_workspace() {
    let project = with_operator();
    let before = FIXTURE.map(|file| project.read(&format!("old/{file}")));
    let reply = project.run(&["convert", "old", "--out=new", "--shape=x=2,64", "--attr=scale=3"]).expect_exit(0);
    assert_eq!(reply.result()["pairings"][1], serde_json::json!(["float32", "float32", "float32"]));
    assert_eq!(before, FIXTURE.map(|file| project.read(&format!("old/{file}"))));

    let bytes = |element: fn(f32) -> f32| Vec::from_iter((0..128_u8).flat_map(|at| element(at.into()).to_le_bytes()));
    project.write("x.bin", bytes(|at| at));
    project.write("y.bin", bytes(|at| 100.0 - at));
    let files = "--input x=x.bin --input y=y.bin --output z=z.bin --attr subtracts=true";
    project
        .run(&Vec::from_iter(["sim", "new", "-DPAIRING=1", "--"].into_iter().chain(files.split(' '))))
        .expect_exit(0);
    assert_eq!(std::fs::read(project.path("z.bin")).unwrap(), bytes(|at| 3.0 * at - (100.0 - at)));
}

#[test]
fn what_cannot_be_converted_is_named_and_nothing_is_written() {
    let project = with_operator();
    let refusal = |args: &[&str]| {
        let message = project.run(&[&["convert", "--out=new"], args].concat()).expect_exit(2).message().to_owned();
        assert!(!project.path("new").exists());
        message
    };
    assert!(refusal(&["old/op_kernel"]).contains("no source has OP_ADD"));
    assert!(refusal(&["old/op_host"]).contains("a `__global__` function `scaled_sum`"));
    assert!(refusal(&["old", "--shape=w=4"]).contains("no tensor `w`"));
    assert!(refusal(&["old", "--shape=x=4;"]).contains("is not a shape"));
    assert!(refusal(&["old", "--op=Other"]).contains("it has ScaledSum"));
    assert!(project.run(&["convert", "old", "--out=old"]).expect_exit(2).message().contains("not an empty folder"));

    project.write("old/op_host/other.cpp", "OP_ADD(Other);");
    assert!(refusal(&["old"]).contains("several operators: Other, ScaledSum"));
    project.replace("old/op_kernel/scaled_sum.cpp", "GM_ADDR z, ", "");
    assert!(refusal(&["old", "--op=scaled_sum"]).contains("has 4 parameters"));
}

#[test]
fn our_own_export_comes_back_with_the_shapes_of_its_example() {
    let project = Project::new();
    let dir = project.sources(AXPY);
    project.export(&["aclnn", &dir, "--no-check"]).expect_exit(0);
    let reply = project.run(&["convert", &format!("{dir}/export/aclnn"), "--out=back"]).expect_exit(0);
    assert_eq!(reply.result()["arguments"], serde_json::json!(["--shape", "x=3,70", "--shape", "y=3,70"]));
    assert!(project.read("back/axpy_launch.asc").contains("::axpy_entry<float>("));
}
