//! The scripts in an operator's folder, which judge it with NumPy and none of cannbot's own gates.

use std::process::Command;

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Shape, text};
use cannbot_compiler::Templates;
use serde_json::{Map, Value, json};

use crate::outside::{Call, Fixture};
use crate::support::available;
use crate::{Project, built};

const SPEC: &str = "{name: op, dtypes: [bfloat16, float32], inputs: {x: 'T[..., D]', b: {type: 'T[..., D]', range: [1, 4]}}, attrs: {alpha: 0.3},
    outputs: {y: T, z: float16}, cases: [{x: [3, 500], b: [3, 500]}],
    compute: 'g = gelu(x) + alpha / D; y = where((x < 1) | ~(b > 2), g * tanh(b), x % b); z = cast(atan(x), T) ** 2 - log1p(b)'}";

/// An optional input, indices in a second dtype, a reduction, an output in place and one of integers.
const STAGED: &str = "{name: op, dtypes: {T: [float16], U: [int32]}, attrs: {alpha: 0.3},
    inputs: {x: 'T[N, D]', table: 'T[V, D]', rows: 'U[N]', bias: {type: 'T[D]', default: 2}},
    outputs: {x: T, best: int64}, cases: [{x: [5, 40], table: [7, 40], rows: [5], bias: [40]}],
    compute: 's = table[rows] + bias; best = argmax(x, 1); x = x - alpha * mean(s, -1, keepdims=True)'}";

fn has_numpy() -> bool {
    available("Python with NumPy", Command::new(python()).args(["-c", "import numpy"]))
}

fn python() -> String {
    std::env::var("CANNBOT_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

fn succeeds(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}

/// Runs the folder's own script on a few of its cases: each starts the simulator anew.
fn run_cases(project: &Project) -> Result<String, String> {
    let mut suite: Value = serde_json::from_str(&project.read("ops/op/tests/cases.json")).unwrap();
    let cases = suite["cases"].as_array_mut().unwrap();
    let first_omitting = cases.iter().find(|case| case["omitted"].is_array()).cloned();
    cases.retain(|case| ["requested", "attributes", "empty"].iter().any(|kept| case["purpose"] == *kept));
    cases.extend(first_omitting);
    project.write("ops/op/tests/cases.json", suite.to_string());
    let mut command = project.command(&python());
    command.args(["ops/op/scripts/run_cases.py", env!("CARGO_BIN_EXE_cannbot"), "sim", "--cache-dir"]);
    succeeds(command.args([project.path("cache"), project.path("ops/op")]).arg("--"))
}

/// The folder's own tests, on the cases that [`run_cases`] has left in it. `None` without pytest.
fn pytest(project: &Project) -> Option<Result<String, String>> {
    let (cache, folder) = (project.path("cache"), project.path("ops/op"));
    let host = [env!("CARGO_BIN_EXE_cannbot"), "sim", "--cache-dir", cache.to_str()?, folder.to_str()?, "--"];
    let mut command = project.command("python3");
    command.env("HOST_COMMAND", shlex::try_join(host).unwrap()).args(["-m", "pytest", "-x", "ops/op/tests"]);
    available("Python with NumPy and pytest", Command::new("python3").args(["-c", "import numpy, pytest"]))
        .then(|| succeeds(&mut command))
}

#[test]
fn numpy_passes_a_right_kernel_and_fails_a_wrong_one() {
    if !has_numpy() {
        return;
    }
    let project = built(SPEC);
    assert!(run_cases(&project).unwrap().contains(" passed, 0 failed"));
    assert!(pytest(&project).is_none_or(|ran| ran.unwrap().contains(" passed")));
    project.edit("ops/op/op_kernel.asc", "CMPMODE::GT, compareCount", "CMPMODE::LT, compareCount");
    assert!(run_cases(&project).unwrap_err().contains("relative error"));
    assert!(pytest(&project).is_none_or(|ran| ran.unwrap_err().contains("relative error")));
}

#[test]
fn numpy_wraps_a_literal_as_the_language_does() {
    if has_numpy() {
        let spec = "{name: op, dtypes: [int8], inputs: {x: 'T[...]'}, outputs: {y: T}, compute: y = x * 3 + 200, cases: [{x: [64]}]}";
        assert!(run_cases(&built(spec)).unwrap().contains(" passed, 0 failed"));
    }
}

#[test]
fn numpy_judges_a_kernel_of_several_stages() {
    if !has_numpy() {
        return;
    }
    let project = built(STAGED);
    assert!(run_cases(&project).unwrap().contains(" passed, 0 failed"));
    project.edit("ops/op/scripts/golden.py", r#"{"bias": 2.0}"#, r#"{"bias": 2.1}"#);
    assert!(run_cases(&project).unwrap_err().contains("x: the mean relative error"));
}

#[test]
fn each_golden_program_agrees_with_the_libraries_own_functions() {
    if !has_numpy() {
        return;
    }
    let (project, fixture, templates) = (Project::new(), Fixture::load(), Templates::load(&Overrides::none()).unwrap());
    for (number, row) in fixture.rows.iter().enumerate() {
        let Call { spec, binding, inputs } = fixture.call(row).unwrap();
        let files = cannbot_compiler::scaffold(&spec, &Chip::default(), &templates).unwrap();
        for script in ["golden.py", "numerics.py"] {
            project.write(&format!("{number}/{script}"), &files[&format!("scripts/{script}")]);
        }
        let inputs = spec.inputs.iter().zip(&inputs).map(|(input, tensor)| {
            (input.name.clone(), json!([tensor.dtype(), tensor.shape(), text::join(tensor.values(), " ")]))
        });
        let dims = spec.dims.iter().cloned().zip(binding.sizes.named.iter().map(|size| json!(size)));
        let (inputs, dims): (Map<_, _>, Map<_, _>) = (inputs.collect(), dims.collect());
        let call = json!({"inputs": inputs, "dims": dims, "types": {"T": binding.types.t, "U": binding.types.u}});
        project.write(&format!("{number}/call.json"), call.to_string());
    }
    let arguments = ["-c", include_str!("fixtures/run_goldens.py"), &fixture.rows.len().to_string()];
    let printed = succeeds(project.command(&python()).args(arguments)).unwrap();
    assert_eq!(printed.lines().count(), fixture.rows.len(), "{printed}");
    let failures = fixture.rows.iter().zip(printed.lines()).filter_map(|(row, line)| {
        let outputs: Vec<(Shape, String)> = serde_json::from_str(line).unwrap();
        let numbers = |(shape, values): (Shape, String)| {
            (shape, values.split_whitespace().map(|value| value.parse().unwrap()).collect())
        };
        row.disagreement(&outputs.into_iter().map(numbers).collect::<Vec<_>>())
    });
    assert_eq!(text::join(failures, "\n"), "");
}

#[test]
fn the_generated_scripts_pass_their_linters() {
    let project: Project = built(SPEC);
    let linters: [&[&str]; 3] = [
        &["shellcheck", "-x", "build.sh", "run.sh", "scripts/device.sh"],
        &[
            "ruff",
            "check",
            "--isolated",
            "--no-cache",
            "--select",
            "E4,E7,E9,F,B",
            "--ignore",
            "B905",
            "scripts",
            "tests",
        ],
        &["mypy", "--strict", "--cache-dir", "/dev/null", "scripts"],
    ];
    for linter in linters.into_iter().filter(|linter| available(linter[0], Command::new(linter[0]).arg("--version"))) {
        succeeds(project.command(linter[0]).args(&linter[1..]).current_dir(project.path("ops/op"))).unwrap();
    }
}
