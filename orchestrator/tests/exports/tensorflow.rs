//! The route `tensorflow`.

use std::fs::File;
use std::process::Command;

use cannbot_base::Shape;
use cannbot_base::text::join;
use cannbot_spec::Spec;
use serde_json::{Value, json};

use crate::is_thorough;
use crate::support::{Project, available};
use crate::triton::{awkward, broadcasting, failures, families, spec};

const CALLS: usize = 2000;

/// Shapes of few and small sizes, so that many fit.
fn random_calls(inputs: usize) -> Vec<Vec<Shape>> {
    let mut state: u64 = 11;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    let mut shape = |_| {
        let sizes = Vec::from_iter((0..below(4)).map(|_| [0, 1, 1, 2, 2, 2, 3, 4, 4, 4][below(10) as usize]));
        Shape::new(sizes).unwrap()
    };
    (0..CALLS).map(|_| (0..inputs).map(&mut shape).collect()).collect()
}

fn answers(project: &Project, driver: &mut Command) -> Vec<Value> {
    let output = driver.stdin(File::open(project.path("calls")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn both_hosts_take_the_shapes_that_the_spec_takes_and_launch_alike() {
    let needs = "g++ --version && python3 -c 'import numpy'";
    if !available("g++, and Python with NumPy", Command::new("bash").args(["-c", needs])) {
        return;
    }
    let compute = "y = softmax(x[..., :D] * g + x[..., 1::2]) / (1 - np ** D); z = amax(x[..., 1:]) * sum(w @ w.mT, keepdims=True)";
    let halves = spec(
        "halves",
        "float32",
        r#"x: "T[..., 2 * D]", g: T, w: T"#,
        "y: T, z: T",
        compute,
        "x: [4, 6], g: [3], w: [2, 2]",
    );
    for order in [broadcasting(), halves] {
        let project = Project::new();
        project.write("driver.py", include_str!("plans/driver.py"));
        project.write("driver.cpp", include_str!("plans/driver.cpp"));
        let dir = project.sources(&order);
        let spec = Spec::read(&project.path(&dir).join("spec.yaml")).unwrap();
        let (package, calls) = (format!("{}_triton", spec.name()), random_calls(spec.inputs.len()));
        let line = |call: &Vec<Shape>| join(call.iter().map(|shape| join(shape.dims(), " ") + ";"), "") + "\n";
        project.write("calls", calls.iter().map(line).collect::<String>());
        for route in ["triton", "tensorflow"] {
            project.run(&["export", route, &dir, "--no-check"]).expect_exit(0);
        }
        let flags = [format!("-DPACKAGE={package}"), format!("-I{dir}/export/tensorflow")];
        let mut build = project.command("g++");
        assert!(build.args(["-std=c++14", "-Wall", "-Werror", "driver.cpp"]).args(flags).status().unwrap().success());

        let python = answers(
            &project,
            project.command("python3").args(["-B", "driver.py", &format!("{dir}/export/triton/{package}")]),
        );
        let cpp = answers(&project, &mut Command::new(project.path("a.out")));
        assert!(python.len() == CALLS && cpp.len() == CALLS && cpp.iter().filter(|plan| !plan.is_null()).count() > 20);
        for ((call, python), cpp) in calls.iter().zip(python).zip(cpp) {
            assert_eq!(python, cpp, "{call:?}");
            let outputs = cpp[0].as_array().map(|shapes| json!(shapes[call.len()..][..spec.outputs.len()]));
            assert_eq!(outputs, spec.bind(spec.dtypes[0], call).ok().map(|binding| json!(binding.outputs)), "{call:?}");
        }
    }
}

#[test]
fn the_three_deliverables_name_one_operator_and_its_arguments_suit_tensorflow() {
    let project = Project::new();
    let dir = project.sources(&awkward());
    project.run(&["export", "tensorflow", &dir, "--no-check"]).expect_exit(0);
    let read = |file: &str| project.read(&format!("{dir}/export/tensorflow/{file}"));
    let supported: Value = serde_json::from_str(&read("ge_op/npu_supported_ops.json")).unwrap();
    assert_eq!(supported, json!({"LambdaTriton": {"isGray": false, "isHeavy": false}}));
    assert!(read("ge_op/lambda_op.cpp").contains("REG_AUTO_MAPPING_OP(LambdaTriton);"));
    for declared in [r#"REGISTER_OP("LambdaTriton")"#, r#".Input("class_1: T")"#, r#".Output("name_1: float32")"#] {
        assert!(read("tf_op/lambda_op.cc").contains(declared), "{declared}");
    }
}

#[test]
#[ignore = "needs .ci/exports"]
fn the_library_builds_loads_and_infers_shapes() {
    for order in if is_thorough() { families().collect() } else { vec![awkward()] } {
        let project = Project::new();
        let reply = project.export(&["tensorflow", &project.sources(&order), "--check"]).expect_exit(0);
        assert_eq!(reply.result()["checked"], "compiled", "{order}");
    }
}

#[test]
#[ignore = "needs .ci/exports"]
fn a_source_that_does_not_build_and_a_wrong_shape_are_found() {
    let missing_header = ("tf_op/lambda_op.cc", "../plan/plan.h", "plan.h", "does not build");
    // It takes a whole build, which CI has no time for.
    let wrong_shape = ("plan/plan.h", "Shape{tl_size},  // name", "Shape{rows_size},", "infers a wrong shape");
    for (file, right, wrong, said) in [missing_header].into_iter().chain(is_thorough().then_some(wrong_shape)) {
        let project = Project::new();
        let dir = project.sources(&awkward());
        project.export(&["tensorflow", &dir, "--no-check"]).expect_exit(0);
        project.edit(&format!("{dir}/export/tensorflow/{file}"), right, wrong);
        let reply = project.export(&["tensorflow", &dir, "--check"]).expect_exit(1);
        assert!(reply.result()["checked"] == "written" && failures(&reply).contains(said), "{}", failures(&reply));
    }
}
