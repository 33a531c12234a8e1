//! `cannbot run --from`. The Python with PyTorch is that of CANNBOT_PYTHON, or `python3`.

mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::{Project, Reply, available};

const FIND_TORCH: &str = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))";

fn python() -> String {
    std::env::var("CANNBOT_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

fn project() -> Option<Project> {
    available("PyTorch", Command::new(python()).args(["-c", FIND_TORCH])).then(Project::new)
}

fn run_with(project: &Project, variables: &[(&str, &str)], args: &[&str]) -> Reply {
    Reply::of(
        project.cannbot().env("CANNBOT_PYTHON", python()).envs(variables.iter().copied()).arg("--json").args(args),
    )
}

fn import(project: &Project, path: &str) -> Reply {
    run_with(project, &[], &["run", "--from", path, "--max-elements", "20000"])
}

fn against_pytorch(result: &Value) -> &[Value] {
    result["origin"]["results"].as_array().unwrap()
}

const GATED_NORM: &str = r#"
import math
import torch
from sizes import gate  # The driver has a module of this name too.

class Model(torch.nn.Module):
    def __init__(self, width, floor=0.5, area=4.0):
        super().__init__()
        self.table = torch.nn.Embedding(3_000_000, width)
        self.register_buffer("seen", torch.zeros(width))
        self.floor, self.area = floor, area

    def forward(self, tokens, x):
        print("chatter")
        shares = torch.softmax(gate(x) + self.table(tokens), dim=-1)
        self.seen += x.mean(0)
        return shares * (1 - self.floor) / math.sqrt(self.area)

def get_inputs():
    return [torch.randint(0, 3_000_000, (500_001,)), torch.rand(500_001, 4096)]

def get_init_inputs():
    return [4096]
"#;

#[test]
fn a_huge_model_becomes_a_readable_spec_and_stays_its_judge() {
    let Some(project) = project() else { return };
    project.write("models/gated.py", GATED_NORM);
    project.write("models/sizes.py", "def gate(x):\n    return x * x.sigmoid()\n");
    let reply = import(&project, "models/gated.py").expect_exit(0);

    let spec = project.read("ops/gated/spec.yaml");
    for line in [
        "tokens: int64[N]",
        "x: T[N, D]",
        "weight: T[M, D]",
        "attrs:\n  floor: 0.5\noutputs:\n  seen: T\n",
        "shares = softmax(x * sigmoid(x) + take(weight, tokens, axis=0), axis=-1)",
        "y = shares * (1 - floor) / 2.0",
    ] {
        assert!(spec.contains(line), "no `{line}` in\n{spec}");
    }
    let results = against_pytorch(reply.result());
    assert_eq!(results.iter().map(|result| result["signed"] == true).collect::<Vec<_>>(), [false, true]);
    assert_eq!(results[0]["shapes"][1], json!([500_001, 4096]));
    let size = |axis: usize| results[0]["reduced_to"][1][axis].as_u64().unwrap();
    assert!(size(0) * size(1) <= 20_000 && size(0) % 2 == 1 && size(1) % 64 == 0, "{}", results[0]);
    assert!(project.read("ops/gated/docs/WALKTHROUGH.md").contains("| reduced to ["));

    std::fs::remove_dir_all(project.path("models")).unwrap();
    let again = run_with(&project, &[], &["verify", "ops/gated"]).expect_exit(0);
    assert_eq!(against_pytorch(again.result()), results);

    project.write("broken/torch.py", "raise ImportError('not here')");
    let hidden = project.path("broken");
    let without =
        run_with(&project, &[("PYTHONPATH", hidden.to_str().unwrap())], &["verify", "ops/gated"]).expect_exit(3);
    assert!(without.message().contains("cannot import torch"), "{}", without.message());

    project.write("ops/gated/origin/sizes.py", "def gate(x):\n    return x\n");
    assert_eq!(project.run(&["verify", "ops/gated"]).expect_exit(1).errors(), ["frozen-file-changed"]);
}

const DENSE: &str = r#"
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(8192, 8192)

    def forward(self, x):
        return torch.nn.functional.gelu(self.dense(x))

def get_inputs():
    return [torch.rand(1001, 8192)]
"#;

#[test]
fn a_square_layer_is_judged_at_sizes_that_all_differ() {
    let Some(project) = project() else { return };
    project.write("dense.py", DENSE);
    let reply = import(&project, "dense.py").expect_exit(0);
    let spec = project.read("ops/dense/spec.yaml");
    for line in ["x: T[M, K]", "weight: T[N, K]", "y = gelu(linear(x, weight, bias))"] {
        assert!(spec.contains(line), "no `{line}` in\n{spec}");
    }
    let shapes = &against_pytorch(reply.result())[0]["reduced_to"];
    let [m, k, n] = [(0, 0), (0, 1), (1, 0)].map(|(input, axis): (usize, usize)| shapes[input][axis].as_u64().unwrap());
    assert!(n * k <= 20_000 && m * n * k <= 128 * 20_000 && m % 2 == 1 && n != k, "{shapes}");
}

/// The graph differs from the code only below zero, where the file's own inputs never go.
#[test]
fn a_wrong_translation_fails_although_the_kernel_meets_its_spec() {
    let Some(project) = project() else { return };
    let code = "import torch\n\
                def ramp(x):\n    return x.abs() if torch.compiler.is_exporting() else x.relu()\n\
                def get_inputs():\n    return [torch.rand(4, 100)]\n";
    project.write("ramp.py", code);
    let reply = import(&project, "ramp.py").expect_exit(1);
    assert_eq!(reply.errors(), ["differs-from-origin"]);
    assert_eq!(reply.result()["cases"]["failed"], 1);
    assert!(reply.findings()[0]["help"].as_str().unwrap().contains("the import is wrong"));
    assert_eq!(project.run(&["resume", "ops/ramp"]).expect_exit(1).errors(), ["differs-from-origin"]);
}

#[test]
fn a_tasks_cases_are_grouped_into_few_operators() {
    let Some(project) = project() else { return };
    project.write(
        "task/proto.yaml",
        "operator:\n  attrs: [{name: gain, type: float}]\n  inputs: [{name: xs}, {name: bias}]\n  outputs: [{name: ys}]\n  \
         schema: amplify(Tensor[] xs, Tensor? bias, float gain) -> Tensor[] ys\n",
    );
    project.write(
        "task/cases.yaml",
        "cases:\n\
         - {input_shape: [[[9, 33]], null], dtype: [float16], attrs: {gain: 2}, value_range: [-1, 1]}\n\
         - {input_shape: [[[3, 5, 700001]], null], dtype: [float32], attrs: {gain: .nan}, value_range: [-.inf, .inf]}\n\
         - {input_shape: [[[7, 8], [8]], [8]], dtype: [float32, int8], attrs: {gain: 1e-3}, value_range: [[-4, 4], [0, 9]]}\n",
    );
    project.write(
        "task/golden.py",
        "def amplify(xs, bias=None, gain=1.0):\n    return [x * gain if bias is None else x * gain + bias for x in xs]\n\
         def get_input(xs, bias, **attrs):\n    return [xs, bias if bias is None else bias - 5]\n",
    );
    let reply = import(&project, "task").expect_exit(0);
    let operators = reply.result()["operators"].as_array().unwrap();
    let cases = |operator: &Value| against_pytorch(operator).iter().map(|own| own["case"].clone()).collect::<Value>();
    assert_eq!(operators.iter().map(cases).collect::<Value>(), json!([[1, 2], [3]]));
    assert_eq!(operators[0]["dtypes"], json!(["float16", "float32"]));
    assert!(project.read("ops/amplify_v1/spec.yaml").contains("xs_0: T[...]\nattrs:\n  gain: 2.0\n"));
    // A row that was longer than the Unified Buffer still is.
    let row = against_pytorch(&operators[0])[1]["reduced_to"][0][2].as_u64().unwrap();
    assert!((49_153..100_000).contains(&row) && row % 64 == 700_001 % 64, "{row}");
}

#[test]
fn what_cannot_be_imported_is_named_and_leaves_no_folder() {
    let Some(project) = project() else { return };
    let inputs = "def get_inputs():\n    return [torch.rand(3, 3)]\n";
    for (code, causes) in [
        (
            "def f(x):\n    return torch.dropout(x @ x, 0.5, True).sort().values.lgamma()\n",
            &["`aten.dropout` (it is random", "`aten.sort`", "`aten.lgamma`"][..],
        ),
        ("", &["no `Model`"]),
        ("raise ValueError('no weights')\n", &["ValueError: no weights", "bad.py:2"]),
    ] {
        project.write("bad.py", format!("import torch\n{code}{inputs}"));
        let reply = import(&project, "bad.py").expect_exit(2);
        assert!(causes.iter().all(|cause| reply.message().contains(cause)), "{}", reply.message());
    }
    project.write("bad.py", "while True:\n    print('again')\n");
    let looping = run_with(&project, &[("CANNBOT_IMPORT_SECONDS", "3")], &["run", "--from", "bad.py"]).expect_exit(2);
    assert!(looping.message().contains("still running"), "{}", looping.message());
    assert!(!project.path("ops").exists());
}

#[test]
fn a_wrong_path_or_a_missing_python_is_refused_at_once() {
    let project = Project::new();
    project.write("task/golden.py", "");
    project.write("model.txt", "");
    for (path, cause) in [("task", "no proto.yaml"), ("model.txt", "neither a .py file"), ("absent.py", "absent.py")] {
        assert!(import(&project, path).expect_exit(2).message().contains(cause));
    }
    let reply = run_with(&project, &[("CANNBOT_PYTHON", "no-such-python")], &["run", "--from", "task/golden.py"]);
    assert!(reply.expect_exit(3).result()["help"].as_str().unwrap().contains("CANNBOT_PYTHON"));
}

#[test]
fn code_that_cuts_its_gradient_gets_none_derived() {
    let Some(project) = project() else { return };
    let code = "import torch\n\ndef through(x):\n    return x + (torch.round(x) - x).detach()\n\n\
                def get_inputs():\n    return [torch.randn(8)]\n";
    project.write("through.py", code);
    let reply = run_with(&project, &[], &["run", "--from", "through.py", "--backward"]).expect_exit(2);
    assert!(reply.message().contains("`detach`") && !project.path("ops").exists(), "{}", reply.message());
}
