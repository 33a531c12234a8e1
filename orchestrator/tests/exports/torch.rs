//! `cannbot export torch`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::stand_ins::StandIn;
use crate::{ONE_OF_EACH_FAMILY, Project, Reply, is_thorough};

const AFFINE: &str = "name: affine
dtypes: [float16]
inputs: {x: 'T[..., D]', gamma: 'T[D]', bias: {type: 'T[D]', default: 0}}
attrs: {lambda: 0.5}
outputs: {y: T}
compute: y = x * gamma * lambda + bias
cases: [{x: [3, 40], gamma: [40], bias: [40]}]";

const AFFINE_GRAD: &str = "name: affine_grad
dtypes: [float16]
inputs: {x: 'T[..., D]', gamma: 'T[D]', bias: {type: 'T[D]', default: 0}, grad_y: 'T[..., D]'}
attrs: {lambda: 0.5}
outputs: {grad_x: T, grad_bias: T}
compute: |
  grad_x = grad_y * gamma * lambda
  grad_bias = sum(reshape(grad_y, [-1, D]), 0)
cases: [{x: [3, 40], gamma: [40], bias: [40], grad_y: [3, 40]}]";

/// Keywords for names, a list, a tensor written in place, an index, and a dtype that no input gives.
const AWKWARD: &str = "name: class
dtypes: {T: [float32], U: [float16, int32]}
inputs: {in: {type: 'T[N, D]', count: 2}, self: 'T[N, D]', torch: {type: 'int32[M]', range: [0, N]}}
attrs: {dtype: .inf, dtype_: 1.0e-6}
outputs: {self: T, from: U}
compute: |
  from = cast(take(in[0], torch, 0), U)
  self = minimum(self + in[1], dtype) + dtype_
cases: [{in: [5, 16], self: [5, 16], torch: [3]}]";

fn written(project: &Project, dir: &str, file: &str) -> String {
    project.export(&["torch", dir, "--no-check"]).expect_exit(0);
    project.read(&format!("{dir}/export/torch/{file}"))
}

fn checks(reply: &Reply) -> String {
    reply.result()["checks"].to_string()
}

#[test]
fn the_schema_has_names_and_defaults_that_pytorch_can_read() {
    let project = Project::new();
    let source = written(&project, &project.sources(AWKWARD), "csrc/ops.cpp");
    let schema = "class_op(Tensor in_0, Tensor in_1, Tensor(c!) self_, Tensor torch_, float dtype, float dtype_=1e-6, \
                  ScalarType? dtype__=None) -> Tensor";
    assert!(source.contains(schema) && source.contains("/*hasStatus=*/true"), "{source}");
    let softmax = written(&project, &project.sources("softmax"), "csrc/ops.cpp");
    assert!(softmax.contains("/*hasStatus=*/false"), "a call that cannot fail does not wait");
}

#[test]
fn autograd_goes_through_a_gradient_that_fits_and_says_why_not_otherwise() {
    let library = |gradient: Option<&str>| {
        let project = Project::new();
        gradient.map(|spec| project.sources(spec));
        written(&project, &project.sources(AFFINE), "cannbot_affine/_library.py")
    };
    let wired = library(Some(AFFINE_GRAD));
    assert!(wired.contains("grad_x,  # x\n        None,  # gamma\n        None if ctx.omitted[2] else grad_bias"));
    assert!(library(None).contains("affine has no gradient: no affine_grad lay beside"));
    assert!(library(Some(&AFFINE_GRAD.replace("grad_y", "dy"))).contains("affine_grad takes `dy`"));
    assert!(library(Some(&AFFINE_GRAD.replace("default: 0", "default: 1"))).contains("default for `bias`"));
}

#[test]
fn a_gradient_of_an_earlier_formula_is_named() {
    let project = Project::new();
    let spec = "name: power\ndtypes: [float32]\ninputs: {x: 'T[...]'}\noutputs: {y: T}\ncompute: y = x * x\n";
    let dir = project.sources(spec);
    project.run(&["run", "--workflow=sources", "--spec=order.yaml", "--backward", "--force"]);
    let lags =
        || project.export(&["torch", &dir, "--no-check"]).expect_exit(0).result().to_string().contains("now gives");
    assert!(!lags());
    project.edit(&format!("{dir}/spec.yaml"), "x * x", "x * x * x");
    project.run(&["update", &dir]);
    assert!(lags());
}

#[test]
fn without_pytorch_it_is_only_written() {
    let project = Project::new();
    let dir = project.sources("abs");
    let export = |flags: &[&str]| {
        Reply::of(
            project
                .cannbot()
                .env("CANNBOT_TORCH_PYTHON", "false")
                .args(["--json", "export", "torch", &dir])
                .args(flags),
        )
    };
    let written = export(&[]).expect_exit(0);
    assert_eq!([&written.result()["checked"], &written.result()["missing"][0]["tool"]], ["written", "PyTorch"]);
    assert!(export(&["--check"]).expect_exit(3).message().contains("PyTorch"));
}

#[test]
#[ignore = "needs .ci/exports"]
fn pytorch_loads_and_traces_it_with_its_backward() {
    let project = Project::new();
    let (dir, _) = (project.sources(AFFINE), project.sources(AFFINE_GRAD));
    let passed = project.export(&["torch", &dir, "--check"]).expect_exit(0);
    assert_eq!(passed.result()["checked"], "compiled");
    assert!(
        ["operator, with 4 of 4", "gradient, with 6 of 6", "backward too"]
            .iter()
            .all(|said| checks(&passed).contains(said))
    );

    let file = format!("{dir}/export/torch/csrc/ops.cpp");
    let source = project.read(&file);
    let mut faults = vec![("#include \"ops.h\"", "#include \"gone.h\"", "gone.h")];
    if is_thorough() {
        faults.extend([
            ("gammaShape, shape0}", "gammaShape, gammaShape}", "and the reference"),
            ("given.Fit(2, gammaShape);", "", "and the reference None"),
        ]);
    }
    for (right, wrong, said) in faults {
        project.write(&file, source.replacen(right, wrong, 1));
        let failed = project.export(&["torch", &dir]).expect_exit(1);
        assert!(failed.findings()[0]["message"].as_str().unwrap().contains(said), "{:#}", failed.result());
        assert_eq!(failed.result()["checked"], "written");
    }
}

#[test]
#[ignore = "needs .ci/exports"]
fn pytorch_traces_every_family() {
    let project = Project::new();
    for order in ONE_OF_EACH_FAMILY.into_iter().chain([AWKWARD]).filter(|_| is_thorough()) {
        let passed = project.export(&["torch", &project.sources(order), "--check"]).expect_exit(0);
        assert!(passed.result()["checked"] == "compiled" && !checks(&passed).contains("with 0 of"), "{order}");
    }
}

/// The export's own build.sh, CMakeLists.txt and test, with real CMake and PyTorch. torch_npu is a stand-in whose card
/// is the CPU, and bisheng one that sends each launch to the simulator.
fn machine_with_pytorch() -> StandIn {
    let (machine, own) = (StandIn::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/exports/stand_ins"));
    assert!(machine.add_torch());
    let link = |target: &Path, name: &str| {
        let path = machine.path(name);
        cannbot_base::fs::create_dir(path.parent().unwrap()).unwrap();
        symlink(target, path).unwrap();
    };
    std::fs::remove_file(machine.path("bin/cmake")).unwrap();
    link(&own.join("asc"), "asc");
    link(&own.join("cmake"), "cann/lib64/cmake/ASC");
    for header in ["core/npu/NPUFormat.h", "core/npu/NPUStream.h", "framework/OpCommand.h"] {
        link(&own.join("torch_npu.h"), &format!("python/include/torch_npu/csrc/{header}"));
    }
    machine.set("python/lib/empty.cpp", "");
    let empty = Command::new("c++")
        .current_dir(machine.path("python/lib"))
        .args(["-shared", "-olibtorch_npu.so", "empty.cpp"])
        .status();
    assert!(empty.unwrap().success());
    machine
}

#[test]
#[ignore = "needs .ci/exports"]
fn the_cases_pass_through_the_whole_extension_with_the_simulator_for_a_card() {
    if !is_thorough() {
        return;
    }
    let (project, machine) = (Project::new(), machine_with_pytorch());
    project.sources(AFFINE_GRAD);
    for dir in [AFFINE, AWKWARD].map(|spec| project.sources(spec)) {
        let passed = machine.run(&project, &["export", "torch", &dir, "--device", "npu"]).expect_exit(0);
        assert_eq!([&passed.result()["checked"], &passed.result()["device"]], ["run", "npu"]);
        assert!(checks(&passed).contains(" passed, 0 failed"));
    }
}
