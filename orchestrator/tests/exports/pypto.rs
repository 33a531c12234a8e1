//! `cannbot export pypto`.

use serde_json::Value;

use crate::is_thorough;
use crate::support::{Project, Reply};

fn spec(dtypes: &str, inputs: &str, outputs: &str, compute: &str) -> String {
    format!("{{name: op, dtypes: [{dtypes}], inputs: {{{inputs}}}, outputs: {{{outputs}}}, compute: '{compute}'}}")
}

impl Project {
    /// Gives the operator's folder, and the path of its implementation.
    fn write_pypto(&self, order: &str) -> (String, String) {
        let dir = self.sources(order);
        let reply = self.export(&["pypto", &dir, "--no-check"]).expect_exit(0);
        assert_eq!(reply.result()["checked"], "written");
        let implementation = format!("{dir}/export/pypto/{}_impl.py", reply.result()["op"].as_str().unwrap());
        (dir, implementation)
    }

    /// Runs the export's own test on the cases with this text in their label. Gives what it printed if it fails.
    fn failure_of_pypto(&self, implementation: &str, only: &str) -> String {
        let (folder, name) = implementation.trim_end_matches("_impl.py").rsplit_once('/').unwrap();
        let mut command = self.command(&std::env::var("CANNBOT_PYPTO_PYTHON").unwrap());
        let output =
            command.arg(format!("{folder}/test_{name}.py")).args(["--verifier", "--only", only]).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(1), "{printed}");
        printed
    }
}

fn messages(reply: &Reply) -> String {
    reply.findings().iter().map(|finding| &finding["message"]).filter_map(Value::as_str).collect()
}

#[test]
fn any_rank_becomes_rows_that_a_loop_takes_in_blocks() {
    let project = Project::new();
    let (dir, implementation) = project.write_pypto("rms_norm");
    let text = project.read(&implementation);
    for line in [
        "x: pypto.Tensor([pypto.DYNAMIC, pypto.STATIC]),",
        "x_block = pypto.view(x, [block, D], [start, 0], valid_shape=[valid, D])",
        "gamma = x.new_full((D,), 1.0, dtype=x.dtype)",
        "arranged(x, [rows, D]),",
    ] {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
    for file in ["rms_norm_golden.py", "test_rms_norm.py", "README.md", "build.sh", "run.sh"] {
        assert!(project.path(format!("{dir}/export/pypto/{file}")).is_file(), "{file}");
    }
}

#[test]
fn a_dtype_that_pypto_cannot_compute_is_named_and_the_others_are_written() {
    let project = Project::new();
    let text = project.read(&project.write_pypto("add, float16, bfloat16, int32, int64").1);
    for line in ["torch.bfloat16: add_kernel,", "torch.int32: add_int32_kernel,", "torch.int64: \"PyPTO has no"] {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
}

#[test]
fn what_pypto_cannot_say_is_refused_by_name() {
    let square = r#"x: "T[N, N]""#;
    for (order, named) in [
        ("conv_transpose1d".to_owned(), "`conv_transpose1d`: it is a convolution"),
        ("cummax".to_owned(), "`cummax`: it is a scan"),
        ("flip".to_owned(), "`flip`: it slices with a step"),
        (spec("float32", square, "y: T", "y = x + x.T"), "`y = x + x.T`: it has one axis of a tensor in two places"),
        (spec("float32", square, "y: T", "y = x @ exp(x)"), "a right factor that is no input"),
        (spec("float32", "x: T, w: T", "y: T", "y = sum(x, -1, keepdims=True) + x * w"), "`sum`: it counts on a size"),
        (spec("int64", square, "y: T", "y = x * x"), "`op` in int64: PyPTO has no such arithmetic"),
    ] {
        let project = Project::new();
        let dir = project.sources(&order);
        let reply = project.export(&["pypto", &dir]).expect_exit(2);
        assert!(reply.message().contains(named), "{}", reply.message());
        assert!(!project.path(format!("{dir}/export/pypto")).exists());
    }
}

#[test]
fn without_pypto_nothing_is_called_checked() {
    let project = Project::new();
    let dir = project.sources("relu");
    let export = |flags: &[&str]| {
        Reply::of(
            project
                .cannbot()
                .env("CANNBOT_PYPTO_PYTHON", "false")
                .args(["--json", "export", "pypto", &dir])
                .args(flags),
        )
    };
    let reply = export(&[]).expect_exit(0);
    assert_eq!(reply.result()["checked"], "written");
    assert!(reply.result()["missing"][0]["install"].as_str().unwrap().contains("pip install pypto"));
    export(&["--check"]).expect_exit(3);
}

#[test]
#[ignore = "needs .ci/exports"]
fn the_verifier_passes_each_family_and_fails_a_planted_error() {
    let awkward = spec("float32", r#"lambda: "T[...]", block: "T[...]""#, "tile: T", "tile = lambda * 3 - abs(block)");
    let families = [
        (awkward.as_str(), "* 3.0", "* 3.1"),
        ("gelu, float16", "* 0.5", "* 0.55"),
        ("sgd, float32", "* lr", "* lr * 2.0"),
        ("where, float16", "x_f32, y_f32", "y_f32, x_f32"),
        ("softmax, bfloat16", "pypto.sum(", "pypto.amax("),
        ("layer_norm, float16", "+ beta_f32", "- beta_f32"),
        ("argmax, float32", "pypto.amax(", "pypto.amin("),
        ("cross_entropy, float32", "pypto.eq(places", "pypto.ge(places"),
        ("linear_relu, float16", "pypto.maximum(", "pypto.minimum("),
        ("dynamic_quant, float16", "pypto.round(", "pypto.floor("),
        ("embedding, float16", "place, pypto.DT_INT32", "place * 0.0, pypto.DT_INT32"),
        ("cumsum, float32", "pypto.cumsum(x, axis)", "pypto.cumsum(x, axis) - x"),
        ("concat, float16", "[x_block, y_block]", "[y_block, x_block]"),
        ("attention, float16", "pypto.exp(", "pypto.exp2("),
    ];
    for &(order, right, wrong) in &families[..if is_thorough() { families.len() } else { 1 }] {
        let project = Project::new();
        let (dir, implementation) = project.write_pypto(order);
        let reply = project.export(&["pypto", &dir, "--check"]).expect_exit(0);
        assert_eq!(reply.result()["checked"], "run", "{order}");
        let folder = std::fs::read_dir(project.path(format!("{dir}/export/pypto"))).unwrap();
        assert_eq!(folder.count(), reply.result()["files"].as_array().unwrap().len(), "the check has left litter");

        project.edit(&implementation, right, wrong);
        let cases: Value = serde_json::from_str(&project.read(&format!("{dir}/tests/cases.json"))).unwrap();
        let first = cases["cases"][0]["shapes"].as_object().unwrap().values().next().unwrap().to_string();
        let printed = project.failure_of_pypto(&implementation, &first.replace(',', ", "));
        assert!(printed.contains("PyPTO's verifier finds that"), "{order}: {printed}");
    }
}

#[test]
#[ignore = "needs .ci/exports"]
fn no_way_round_the_verifier_passes() {
    if !is_thorough() {
        return;
    }
    for (file, right, wrong, found) in [
        (
            "impl",
            "pypto.assemble(pypto.cast(y, x.dtype), [0, start]",
            "pypto.assemble(pypto.cast(y, x.dtype), [0, 0]",
            "verifier finds",
        ),
        ("impl", "if y.numel():", "y = torch.relu(x)\n    if False:", "no PyPTO kernel"),
        ("impl", "pypto.maximum(x_f32, 0.0)", "pypto.sqrt(x_f32 - 1e30)", "NaNs are in other places"),
        ("impl", "TILE_ELEMENTS = 4096", "TILE_ELEMENTS = 65536", "pass failed"),
        (
            "impl",
            "    kernel = kernel_for",
            "    raise NotImplementedError('PyPTO')\n    kernel = kernel_for",
            "has passed 0",
        ),
        ("golden", "clamp(min=0", "clamp(max=0", "the golden differs"),
    ] {
        let project = Project::new();
        let (dir, _) = project.write_pypto("relu, float32");
        project.edit(&format!("{dir}/export/pypto/relu_{file}.py"), right, wrong);
        let reply = project.export(&["pypto", &dir]).expect_exit(1);
        assert_eq!(reply.result()["checked"], "written");
        assert!(messages(&reply).contains(found), "{wrong}: {}", messages(&reply));
    }
}
