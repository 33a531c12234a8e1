//! `run --backward`: an operator and its gradient, through the same gates.
//!
//! Of the catalogue's gradients that of softmax is run through them, or all if CANNBOT_TEST_GRADIENTS is `all`.

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, DType, Shape, Tensor, npy};
use cannbot_compiler::Templates;
use cannbot_spec::{Catalog, Spec, gradient};
use serde_json::{Value, json};

use crate::{Project, Reply};

/// A project with the workflow `sources`, which builds nothing.
fn sources_only() -> Project {
    let project = Project::new();
    project.sources("abs");
    project
}

fn catalogue_gradients() -> Vec<Spec> {
    let catalog = Catalog::load(&Overrides::none()).unwrap();
    let derived = catalog.entries().iter().filter_map(|entry| gradient::derive(&entry.spec().unwrap()).ok());
    derived.map(|gradient| gradient.spec).collect()
}

/// The stages of the plan; none for a flat operator. The host launches the kernel in one place.
fn stages_in_one_launch(project: &Project, name: &str) -> usize {
    assert_eq!(project.read(&format!("ops/{name}/{name}_kernel.asc")).matches("__global__").count(), 1);
    let sources = ["kernel", "host"].map(|file| project.read(&format!("ops/{name}/{name}_{file}.asc"))).concat();
    assert_eq!(sources.matches("<<<").count(), 1);
    let state: Value = serde_json::from_str(&project.read(&format!("ops/{name}/.cannbot/state.json"))).unwrap();
    state["plan"]["stages"].as_array().map_or(0, Vec::len)
}

fn passes(result: &Value) -> bool {
    let is_on_speed = |finding: &Value| finding["rule"] == "far-from-roofline";
    result["cases"]["passed"].as_u64() > Some(0) && result["findings"].as_array().unwrap().iter().all(is_on_speed)
}

#[test]
fn the_compiler_takes_every_gradient_of_the_catalogue() {
    let (chip, templates) = (Chip::named("Ascend910B2").unwrap(), Templates::load(&Overrides::none()).unwrap());
    let gradients = catalogue_gradients();
    assert!(gradients.len() >= 170);
    for spec in gradients {
        let compiled = cannbot_compiler::compile(&spec, &chip, &templates);
        let plan = compiled.unwrap_or_else(|error| panic!("{}: {error}", spec.name())).plan;
        assert!(spec.name() != "softmax_grad" || plan.stages.len() == 1, "{plan:?}");
    }
}

#[test]
fn catalogue_gradients_pass_the_gates() {
    let is_asked = std::env::var("CANNBOT_TEST_GRADIENTS").is_ok_and(|wanted| wanted == "all");
    let wanted = catalogue_gradients().into_iter().filter(|spec| is_asked || spec.name() == "softmax_grad");
    let failure = |mut spec: Spec| {
        let project = Project::new();
        spec.file.dtypes.t.truncate(if is_asked { usize::MAX } else { 1 });
        let reply = crate::build_in(&project, &spec.file.to_yaml());
        assert!(spec.name() != "softmax_grad" || stages_in_one_launch(&project, spec.name()) == 1);
        (reply.code != 0 || !passes(reply.result())).then(|| format!("{}: {}", spec.name(), reply.result()["findings"]))
    };
    let failures = Vec::from_iter(wanted.filter_map(failure));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_gradient_of_a_chain_is_built_beside_it_as_one_launch() {
    let project = Project::new();
    let reply = project.run(&["run", "--backward", "chain: y = tanh(x * w) + x, fp32, [4, 256]"]).expect_clean();
    let (result, gradient) = (reply.result(), &reply.result()["gradient"]);
    assert_eq!([&result["op"], &result["dir"]], ["chain", "ops/chain"]);
    assert_eq!([&gradient["op"], &gradient["dir"], &gradient["verdict"]], ["chain_grad", "ops/chain_grad", "PASS"]);
    assert_eq!(stages_in_one_launch(&project, "chain_grad"), 0);

    for (name, value) in [("x", 0.5), ("w", 2.0), ("grad_y", 3.0)] {
        let tensor = Tensor::from_fn(DType::Float32, Shape::flat(5), |_| value);
        npy::write(&project.path(format!("{name}.npy")), &tensor).unwrap();
    }
    let inputs = ["--input=x=x.npy", "--input=w=w.npy", "--input=grad_y=grad_y.npy"];
    let outputs = ["--output=grad_x=grad_x.npy", "--output=grad_w=grad_w.npy"];
    project.run(&[&["exec", "ops/chain_grad"][..], &inputs, &outputs].concat()).expect_exit(0);
    let slope = 1.0 - 1f64.tanh().powi(2);
    for (name, expected) in [("grad_x", 3.0 * (2.0 * slope + 1.0)), ("grad_w", 1.5 * slope)] {
        let found = npy::read(&project.path(format!("{name}.npy"))).unwrap();
        assert!(found.len() == 5 && found.values().all(|value| (value - expected).abs() < 1e-5), "{name}");
    }
}

#[test]
fn a_broadcast_that_only_the_call_knows_is_summed_back() {
    let forward = "{name: op, dtypes: [float32], inputs: {x: T, w: T}, outputs: {y: T}, compute: 'y = x * w',
                    cases: [{x: [8, 1, 40], w: [5, 40]}]}";
    let project = Project::new();
    let spec = gradient::derive(&Spec::parse(cannbot_base::Source::new("spec.yaml", forward)).unwrap()).unwrap().spec;
    let reply = crate::build_in(&project, &spec.source.text).expect_exit(0);
    assert!(passes(reply.result()), "{:#}", reply.result());
    let cases = project.read("ops/op_grad/tests/cases.json");
    assert!(cases.contains("broadcast") && cases.contains("rank"), "{cases}");
}

fn written(project: &Project, order: &str) -> Reply {
    project.run(&["run", "--workflow=sources", "--backward", order])
}

#[test]
fn a_refusal_of_either_operator_leaves_nothing() {
    let project = sources_only();
    let reply = written(&project, "steps: y = floor(x * 4), fp16").expect_exit(2);
    assert!(reply.message().contains("only through `floor`") && !project.path("ops/steps").exists());

    project.write("ops/relu_grad/notes.txt", "mine");
    assert!(written(&project, "relu").expect_exit(2).message().contains("relu_grad"));
    assert!(!project.path("ops/relu").exists() && project.read("ops/relu_grad/notes.txt") == "mine");
}

#[test]
fn an_input_that_is_left_out_is_named() {
    let reply = written(&sources_only(), "embedding");
    assert_eq!(reply.result()["gradient"]["left_out"], json!(["index"]));
    let is_note = |event: &Value| event["text"].as_str().is_some_and(|text| text.contains("`index` is not a float"));
    assert!(reply.events.iter().any(is_note));
}

#[test]
fn a_batch_passes_the_flag_on() {
    let project = sources_only();
    project.write("list.txt", "relu, fp16\n");
    project.run(&["batch", "list.txt", "--workflow=sources", "--backward"]);
    assert!(project.read("ops/relu_grad/spec.yaml").contains("grad_x = where(x > 0, grad_y, 0)"));
}
