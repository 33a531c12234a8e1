//! `cannbot export aclnn`, the way back, and the workflows that end in an export.

mod convert;
mod prototype;

use crate::is_thorough;
use crate::support::Project;

const AXPY: &str = "name: axpy\ndtypes: [float32]\ninputs: {x: 'T[...]', y: 'T[...]'}\nattrs: {alpha: 2.5}\noutputs: {z: T}\n\
                    compute: z = alpha * x + y\ncases: [{x: [3, 70], y: [3, 70]}]";
/// Flat, rows with optional inputs, columns, layout, a gather that can fault, a scan, pooling, lists, in place, two
/// dtypes, bool, and the Cube alone, with vector cores and in a convolution.
const FAMILIES: [&str; 14] = [
    "gelu, float16 and bfloat16",
    "layer_norm, float16, [8, 300]",
    "reduce_sum, axis 0, float32, [70, 90]",
    "transpose, float16, [70, 90]",
    "embedding, float16",
    "cumsum, float32, [8, 300]",
    "max_pool2d, float16, [2, 3, 20, 20]",
    "foreach_add, float16",
    "adamw, float32",
    "cast, float16 to int32",
    "where, float16",
    "matmul, float16",
    "linear_gelu, float16",
    "conv2d, float16",
];

impl Project {
    #[track_caller]
    fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} has no `{old}`:\n{text}");
        self.write(file, text.replacen(old, new, 1));
    }
}

#[test]
fn the_project_holds_the_kernel_with_its_edits_and_keeps_its_own() {
    let project = Project::new();
    let dir = project.sources("layer_norm, float16 and float32, [8, 300]");
    let export = || project.export(&["aclnn", &dir, "--no-check"]).expect_exit(0);
    assert_eq!(export().result()["checked"], "written");
    let file = |name: &str| format!("{dir}/export/aclnn/{name}");
    let definition = project.read(&file("op_host/layer_norm_def.cpp"));
    assert!(definition.contains("OP_ADD(LayerNorm)") && definition.contains("{ge::DT_FLOAT16, ge::DT_FLOAT}"));
    assert!(definition.contains("Input(\"gamma\")\n            .ParamType(OPTIONAL)"), "{definition}");

    project.replace(&format!("{dir}/layer_norm_kernel.asc"), "// The kernel of", "// My kernel of");
    project.replace(&file("op_host/layer_norm_def.cpp"), "// The definition of", "// My definition of");
    export();
    let kernel = project.read(&file("op_kernel/layer_norm_kernel.h"));
    assert!(kernel.contains("// My kernel of") && !kernel.contains("__global__"));
    assert!(project.read(&file("op_host/layer_norm_def.cpp")).contains("// My definition of"));
}

#[test]
fn names_that_cann_cannot_take_get_a_suffix_and_what_it_cannot_express_is_refused() {
    let project = Project::new();
    let dir = project.sources(
        "name: new\ndtypes: [half]\ninputs: {int: 'T[...]', a_b: 'T[...]', aB: 'T[...]'}\nattrs: {class: 1}\noutputs: {out: T}\n\
         compute: out = int + a_b * aB * class",
    );
    project.export(&["aclnn", &dir, "--no-check"]).expect_exit(0);
    let definition = project.read(&format!("{dir}/export/aclnn/op_host/new_def.cpp"));
    for name in ["int_arg", "a_b", "aB_arg", "class_arg", "out", "new_entry"] {
        assert!(definition.contains(&format!("\"{name}\"")), "{name} in {definition}");
    }

    let untold = "name: untold\ndtypes: [half, float]\ninputs: {x: 'float32[...]'}\noutputs: {y: float32}\ncompute: y = cast(x, T)";
    project.write("untold.yaml", untold);
    let refused = project.run(&["run", "--spec=untold.yaml", "--workflow=ops-registry-invoke"]).expect_exit(2);
    assert!(refused.message().contains("no required input or output is `T`") && !project.path("ops/untold").exists());
}

#[test]
fn a_missing_compiler_is_never_a_check() {
    let project = Project::new();
    let dir = project.sources(AXPY);
    let export = |flags: &[&str]| {
        crate::support::Reply::of(
            project.cannbot().env("CXX", "no-such-compiler").args(["--json", "export", "aclnn", &dir]).args(flags),
        )
    };
    assert_eq!(export(&[]).expect_exit(0).result()["checked"], "written");
    export(&["--check"]).expect_exit(3);
}

#[test]
#[ignore = "needs .ci/exports"]
fn the_check_finds_a_fault_in_each_part() {
    let project = Project::new();
    let dir = project.sources(AXPY);
    let faults = [
        ("op_host/axpy_tiling.cpp", "= Widened(", "= -Widened("),
        ("op_host/axpy_infershape.cpp", "target->SetDimNum(0);", "target->SetDimNum(1);"),
        ("op_host/axpy_infershape.cpp", "ge::DT_FLOAT)", "ge::DT_INT32)"),
        ("op_host/axpy_def.cpp", ".SetTiling(optiling::TilingAxpy)", ""),
        ("op_kernel/axpy.cpp", "(xAddr, yAddr,", "(yAddr, xAddr,"),
        ("op_kernel/axpy.cpp", "GET_TILING_DATA(", "GET_TILING("),
        ("tests/ut/test_axpy_host.cpp", "{{3, 70}}}", "{{3, 71}}}"),
    ];
    project.export(&["aclnn", &dir, "--no-check"]).expect_exit(0);
    for (file, old, new) in faults.into_iter().take(if is_thorough() { faults.len() } else { 1 }) {
        let file = format!("{dir}/export/aclnn/{file}");
        let sound = project.read(&file);
        project.replace(&file, old, new);
        assert!(!project.export(&["aclnn", &dir, "--check"]).expect_exit(1).errors().is_empty(), "{new}");
        project.write(&file, sound);
    }
}

/// The check converts the project, so each of these is a round trip too.
#[test]
#[ignore = "needs .ci/exports"]
fn operators_of_every_family_pass_their_cases() {
    let sample = ["name: pick\ndtypes: [half]\ninputs: {x: 'T[V, D]', at: {type: 'int32[N]', range: [0, V]}, \
                   bias: {type: 'T[D]', default: 3}}\noutputs: {y: T}\ncompute: y = x[at] + bias"];
    for order in if is_thorough() { &FAMILIES[..] } else { &sample[..] } {
        let project = Project::new();
        let reply = project.export(&["aclnn", &project.sources(order), "--check"]).expect_exit(0);
        assert_eq!(reply.result()["checked"], "run", "{order}");
    }
}
