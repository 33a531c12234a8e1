//! `cannbot graph` and `run --from`, end to end. onnxruntime and ONNX's own tests are the judges.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use cannbot_base::{DType, Shape, Tensor, npy};
use serde_json::Value;
use support::{Project, Reply, available};

const CANNBOT: &str = env!("CARGO_BIN_EXE_cannbot");

fn python() -> String {
    std::env::var("CANNBOT_ONNX_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

impl Project {
    /// With `<kind>.onnx`, unless the judges are missing.
    fn with_model(kind: &str) -> Option<Self> {
        let has_judges = available(
            "Python with onnx and onnxruntime",
            Command::new(python()).args(["-c", "import onnx, onnxruntime"]),
        );
        has_judges.then(Self::new).inspect(|project| drop(project.script("models.py", &format!("{kind} {kind}.onnx"))))
    }

    /// Gives the last line that it prints.
    #[track_caller]
    fn script(&self, script: &str, words: &str) -> String {
        let script = format!("{}/tests/graph/python/{script}", env!("CARGO_MANIFEST_DIR"));
        let words = words.split_whitespace().map(|word| word.replace("CANNBOT", CANNBOT));
        let output = self.command(&python()).arg(script).args(words).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
        printed.lines().next_back().unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn cosine(&self, words: &str) -> f64 {
        self.script("judge.py", words).parse().unwrap()
    }

    fn say(&self, words: &str) -> Reply {
        self.run(&Vec::from_iter(words.split_whitespace()))
    }

    fn save(&self, file: &str, dtype: DType, dims: &[u64], element: impl FnMut(usize) -> f64) {
        npy::write(&self.path(file), &Tensor::from_fn(dtype, Shape::new(dims.to_vec()).unwrap(), element)).unwrap();
    }

    fn save_images(&self, file: &str, count: u64, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        self.save(file, DType::Float32, &[count, 3, 32, 32], |_| 4.0 * random.f64() - 2.0);
    }
}

#[test]
fn a_convolutional_network_runs_in_float16_and_in_int8() {
    let Some(project) = Project::with_model("cnn") else { return };
    project.save_images("x.npy", 2, 0);
    let run = |flags: &str| {
        project.say(&format!("graph cnn.onnx --no-build --input image=x.npy --output logits=y.npy {flags}"))
    };
    let reply = run("--dtype fp16").expect_exit(0);
    let (result, figure) = (reply.result(), |value: &Value| value.as_f64().unwrap());
    assert!(project.cosine("output cnn.onnx y.npy image=x.npy") > 0.999_99);
    assert_eq!(
        (&result["removed"]["batch_norm"], &result["launches"]["before"], &result["launches"]["after"]),
        (&9.into(), &21.into(), &8.into())
    );
    assert!(figure(&result["memory"]["peak_bytes"]["after"]) <= 1.2 * figure(&result["memory"]["live_bytes"]));
    assert!(
        result["groups"]
            .as_array()
            .unwrap()
            .iter()
            .all(|group| figure(&group["added_error"]) < 2e-3 && figure(&group["duration_us"]) > 0.0)
    );
    assert_eq!(project.read("ops/cnn_graph/report.html").matches("<rect class=\"box").count(), 8);

    (1..4).for_each(|seed| project.save_images(&format!("samples/{seed}.npy"), 4, seed));
    let reply = run("--int8 samples --keep Gemm --min-cosine 0.9999999").expect_exit(1);
    assert_eq!(reply.errors(), ["differs-from-model"]);
    assert_eq!(reply.result()["groups"].as_array().unwrap().iter().filter(|group| group["int8"] == true).count(), 7);
    assert!(project.cosine("output cnn.onnx y.npy image=x.npy") > 0.999);
}

#[test]
fn an_encoder_is_built_for_two_gears_and_its_written_model_gives_the_same() {
    let Some(project) = Project::with_model("encoder") else { return };
    let save = |batch: u64, length: u64| {
        project.save("ids.npy", DType::Int64, &[batch, length], |at| (at * 37 % 100) as f64);
        project.save("mask.npy", DType::Int64, &[batch, length], |at| {
            f64::from(u8::from(at % length as usize + 3 < length as usize))
        });
    };
    let inputs = "ids=ids.npy mask=mask.npy";
    let graph = "graph encoder.onnx --dtype fp16 --top 1 --gear batch=1,sequence=8 --gear batch=2,sequence=19";
    save(2, 19);
    let reply =
        project.say(&format!("{graph} --input ids=ids.npy --input mask=mask.npy --output y.npy")).expect_exit(0);
    let built =
        Vec::from_iter(reply.result()["operators"].as_array().unwrap().iter().filter(|own| own["built"] == true));
    assert!(matches!(built[..], [only] if only["cases"].as_u64() >= Some(2)), "{built:?}");
    assert!(
        reply.result()["groups"].as_array().unwrap().iter().any(|group| group["patterns"][0] == "elementwise_chain")
    );
    assert!(project.cosine(&format!("output encoder.onnx y.npy {inputs}")) > 0.9999);
    save(1, 8);
    assert!(project.cosine(&format!("written encoder.onnx ops/encoder_graph CANNBOT {inputs}")) > 0.9999);
    assert!(project.read("ops/encoder_graph/atc.sh").contains("'--dynamic_dims=2,19,2,19;1,8,1,8'"));

    // A second run builds nothing anew, and keeps an edit.
    project.edit("ops/encoder_graph/atc.sh", "--framework=5", "--framework=5 --log=info");
    let again = project.say(&graph.replace("--top 1", "--top 1 --gear batch=2,sequence=19")).expect_exit(0);
    assert!(
        again.events.iter().any(|event| event["event"] == "operator_finished" && event["result"]["unchanged"] == true)
    );
    assert!(project.read("ops/encoder_graph/atc.sh").contains("--log=info"));
}

#[test]
fn a_small_model_is_one_operator_with_its_weights_beside_it() {
    let Some(project) = Project::with_model("gate") else { return };
    let reply = project.say("run --from gate.onnx").expect_exit(0);
    assert!(project.read("ops/gate/spec.yaml").contains("x: T[ROWS, 24]"), "{}", reply.result());
    project.save("x.npy", DType::Float32, &[5, 24], |at| (at as f64).sin());
    project
        .say("exec ops/gate --input x=x.npy --input constant_0=ops/gate/weights/constant_0.npy --output y=y.npy")
        .expect_exit(0);
    assert!(project.cosine("output gate.onnx y.npy x=x.npy") > 0.999_999);
}

#[test]
fn onnxs_own_node_tests_pass_or_are_refused_by_name() {
    let Some(project) = Project::with_model("gate") else { return };
    let every = std::env::var("CANNBOT_TEST_NODES").unwrap_or_else(|_| "50".to_owned());
    let counts: Value = serde_json::from_str(&project.script("node_tests.py", &format!("CANNBOT {every}"))).unwrap();
    assert!(
        counts["wrong"] == 0 && counts["pass"].as_u64() > Some(10) && counts["refused"].as_u64() > Some(0),
        "{counts}"
    );
    if every == "1" {
        let untested = cannbot_graph::operator_types()
            .into_iter()
            .filter(|own| !counts["types"].as_array().unwrap().contains(&(*own).into()));
        assert_eq!(Vec::from_iter(untested), [""; 0]);
    }
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let Some(project) = Project::with_model("gate") else { return };
    let model = std::fs::read(project.path("gate.onnx")).unwrap();
    project.write("cut.onnx", &model[..model.len() / 2]);
    project.save("wide.npy", DType::Float32, &[2, 25], |_| 0.0);
    project.save("half.npy", DType::Float16, &[2, 24], |_| 0.0);
    project.write("taken/gate_graph/notes.txt", "mine");
    for (words, said) in [
        ("graph cut.onnx", "cut short"),
        ("run --from cut.onnx", "cut short"),
        ("graph gate.onnx --input x=wide.npy", "[2, 25], and must be [rows, 24]"),
        ("graph gate.onnx --input half.npy", "must be float32"),
        ("graph gate.onnx --input z=wide.npy", "no input `z`"),
        ("graph gate.onnx --output y=y.npy", "`x` is missing"),
        ("graph gate.onnx --gear batch=2", "no open dimension `batch`"),
        ("graph gate.onnx --gear rows=99999999999", "over the limit"),
        ("graph gate.onnx --dtype int8", "--int8"),
        ("graph gate.onnx --int8 taken", "`x` is missing"),
        ("graph gate.onnx --keep Conv", "no operator type"),
        ("graph gate.onnx --out taken", "holds something else"),
    ] {
        let reply = project.say(words).expect_exit(2);
        assert!(reply.message().contains(said), "{words}: {}", reply.message());
    }
    assert!(!project.path("ops").exists());
}

#[test]
fn the_docs_list_the_operators_that_have_a_rule() {
    let page = include_str!("../../../docs/graph-operators.md");
    let rows = page.lines().filter(|line| line.starts_with("| ")).take_while(|line| !line.starts_with("| Refused"));
    let mut listed =
        Vec::from_iter(rows.flat_map(|row| row.split('`').skip(1).step_by(2)).flat_map(str::split_whitespace));
    listed.sort_unstable();
    assert_eq!(listed, cannbot_graph::operator_types());
}
