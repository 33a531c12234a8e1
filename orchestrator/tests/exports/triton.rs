//! The route `triton`.

use crate::is_thorough;
use crate::support::{Project, Reply};

/// A spec with one case. `inputs` and `outputs` are the insides of YAML maps.
pub(crate) fn spec(name: &str, dtypes: &str, inputs: &str, outputs: &str, compute: &str, case: &str) -> String {
    format!(
        "name: {name}\ndtypes: [{dtypes}]\ninputs: {{{inputs}}}\noutputs: {{{outputs}}}\nattrs: {{np: 0.5}}\n\
         compute: |\n  {compute}\ncases: [{{{case}}}]\n"
    )
}

/// Its names are keywords, and words of the generated code. It reduces along both axes.
pub(crate) fn awkward() -> String {
    spec(
        "lambda",
        "float16",
        r#"class: "T[rows, tl]", range: "T[tl]", fn: {type: "T[rows]", default: 2}"#,
        "tile: T, name: float32",
        "start = class * range + np; tile = tanh(start) * fn[:, None] / (1 - np ** 3); name = sum(start, 0) / rows",
        "class: [33, 70], range: [70], fn: [33]",
    )
}

pub(crate) fn broadcasting() -> String {
    spec(
        "spread",
        "float16, int32",
        r#"a: T, b: T, c: "T[D]""#,
        "y: T, z: bool",
        "y = (a + b) * a - c; z = a > b",
        "a: [3, 1, 70], b: [4, 70], c: [70]",
    )
}

/// Catalogue operators of every family that the route takes.
pub(crate) fn families() -> impl Iterator<Item = String> {
    const NAMES: &str =
        "gelu add where quantize adam swiglu softmax layer_norm argmax cross_entropy batch_matmul linear_gelu";
    NAMES.split(' ').map(str::to_owned).chain([awkward(), broadcasting()])
}

pub(crate) fn failures(reply: &Reply) -> String {
    let errors = reply.findings().iter().filter(|finding| finding["rule"] == "export-failed");
    errors.map(|finding| finding["message"].as_str().unwrap()).collect()
}

#[test]
fn what_no_kernel_can_express_is_refused_by_name() {
    let project = Project::new();
    for (name, dtype, compute, said) in [
        ("scan", "float16", "y = cumsum(x, -1)", "`cumsum`: it is a scan"),
        ("mirror", "float16", "y = flip(x, -1)", "`flip`: it reverses an axis"),
        ("wide", "int32", "y = x @ x.T", "it multiplies matrices of other integers than int8"),
    ] {
        let dir = project.sources(&spec(name, dtype, r#"x: "T[M, N]""#, "y: T", compute, "x: [4, 8]"));
        for route in ["triton", "tensorflow"] {
            let reply = project.run(&["export", route, &dir]).expect_exit(2);
            assert!(reply.message().contains(route) && reply.message().contains(said), "{}", reply.message());
        }
        assert!(!project.path(&dir).join("export").exists());
    }
}

#[test]
fn a_missing_tool_is_named_and_nothing_is_called_checked() {
    let project = Project::new();
    let dir = project.sources(&awkward());
    for (route, package) in [("triton", "triton-ascend"), ("tensorflow", "tensorflow-cpu")] {
        // It finds no module.
        let variable = format!("CANNBOT_{}_PYTHON", route.to_uppercase());
        let export = |flags: &[&str]| {
            Reply::of(project.cannbot().env(&variable, "false").args(["--json", "export", route, &dir]).args(flags))
        };
        let reply = export(&[]).expect_exit(0);
        let install = reply.result()["missing"][0]["install"].as_str().unwrap();
        assert!(reply.result()["checked"] == "written" && install.contains(package) && install.contains(&variable));
        export(&["--check"]).expect_exit(3);
    }
}

#[test]
fn a_norm_is_one_kernel_with_a_pass_for_each_reduction() {
    let project = Project::new();
    let dir = project.sources("layer_norm");
    project.run(&["export", "triton", &dir, "--no-check"]).expect_exit(0);
    let kernels = project.read(&format!("{dir}/export/triton/layer_norm_triton/kernels.py"));
    assert_eq!(kernels.matches("@triton.jit").count(), 1, "{kernels}");
    assert_eq!(kernels.matches("for start in range(0, D, COLUMNS):").count(), 3, "{kernels}");
}

#[test]
fn an_output_is_stored_over_its_input_only_where_no_tile_reads_another() {
    let project = Project::new();
    let (inputs, case) = (r#"x: "T[N, N]", z: "T[N, N]""#, "x: [8, 8], z: [8, 8]");
    let dir = project.sources(&spec("turn", "float32", inputs, "x: T, z: T", "z = 2 * z; x = x + x.T", case));
    project.run(&["export", "triton", &dir, "--no-check"]).expect_exit(0);
    assert!(
        project
            .read(&format!("{dir}/export/triton/turn_triton/launch.py"))
            .contains(r#"DIRECT: list[str] = ["z_out"]"#)
    );
}

#[test]
#[ignore = "needs .ci/exports"]
fn kernels_match_the_reference_and_fit_the_buffers() {
    for order in families().filter(|_| is_thorough()) {
        let project = Project::new();
        let reply = project.export(&["triton", &project.sources(&order), "--check"]).expect_exit(0);
        assert_eq!(reply.result()["checked"], "run", "{order}");
        assert_eq!(reply.result()["checks"].as_array().unwrap().len(), 2, "{order}");
    }
}

#[test]
#[ignore = "needs .ci/exports"]
fn a_wrong_kernel_and_a_tile_that_overflows_are_found() {
    let project = Project::new();
    let compute = "y = x * rsqrt(mean(x * x, -1, True) + np) * g";
    let dir = project.sources(&spec(
        "norm",
        "bfloat16",
        r#"x: "T[..., D]", g: "T[D]""#,
        "y: T",
        compute,
        "x: [2, 70000], g: [70000]",
    ));
    assert_eq!(project.export(&["triton", &dir, "--check"]).expect_exit(0).result()["checked"], "run");

    let package = format!("{dir}/export/triton/norm_triton");
    project.edit(&format!("{package}/kernels.py"), "D.to(tl.float32)", "(D + 1).to(tl.float32)");
    project.edit(&format!("{package}/stages.py"), r#""COLUMNS": 32}"#, r#""COLUMNS": 512}"#);
    let reply = project.export(&["triton", &dir, "--check"]).expect_exit(1);
    assert_eq!(reply.result()["checked"], "written");
    assert!(
        ["relative error", "ub overflow"].iter().all(|said| failures(&reply).contains(said)),
        "{}",
        failures(&reply)
    );
}
