//! Seeded random graphs of every primitive, on awkward shapes, against the reference.
//!
//! CANNBOT_TEST_GRAPHS sets how many are tried, and CANNBOT_TEST_FIRST_GRAPH the seed of the first.

mod products;
mod steps;
mod writer;

use std::io::Write;

use cannbot_base::{Source, npy};
use cannbot_spec::Spec;
use cannbot_verify::design;
use cannbot_verify::judge::Yardstick;
use cannbot_verify::suite::{Case, Purpose, Values};

use self::writer::{Graph, Signature};
use crate::Project;

/// Graphs that share an operator, and so one run of the C++ compiler.
const PACKED: u64 = 8;
const OTHER_VALUES: [Values; 7] =
    [Values::Ties, Values::Peaks, Values::Edge, Values::Nan, Values::Masked, Values::Offset, Values::Infinite];
/// Stops before the designed cases, which are many.
const SOURCES_ONLY: &str = "format: 1\nname: sources\nstages:
  - {id: write, title: {en: Write, zh: 生成}, role: architect, steps: [write_spec, freeze_spec, write_project], gate: spec_frozen}";

/// What is wrong with the operator of a spec, if anything.
fn fault(text: &str, turn: u64) -> Option<String> {
    let spec = Spec::parse(Source::new("spec.yaml", text)).unwrap_or_else(|error| panic!("{text}{error}"));
    let project = Project::new();
    project.write("spec.yaml", text);
    project.write(".cannbot/workflows/sources.yaml", SOURCES_ONLY);
    let written = project.run(&["run", "--spec", "spec.yaml", "--workflow", "sources"]);
    if !project.path("ops/graph/graph_kernel.asc").exists() {
        return Some(format!("no kernel: {} {}", written.result(), written.stderr));
    }
    // No settings that the tuner could find may change a result.
    let mut random = fastrand::Rng::with_seed(turn);
    let tuning = (turn % 3 == 2).then(|| crate::tune::impose_random_settings(&project, "graph", &mut random));
    let tuning = tuning.map(|settings| format!(" whose TuningFor ends in `{settings}`")).unwrap_or_default();
    let case = |shapes: &Vec<_>| Case::new(&spec, spec.types()[0], shapes.clone(), Purpose::Requested);
    let special = Case { values: OTHER_VALUES[turn as usize % OTHER_VALUES.len()], ..case(&spec.cases[0]) };
    let mut cases = spec.cases.iter().map(case).chain([special]);
    cases.find_map(|case| Some(format!("in the case {case}{tuning}, {}", fault_in(&project, &spec, &case)?)))
}

fn fault_in(project: &Project, spec: &Spec, case: &Case) -> Option<String> {
    let (binding, drawn) = (case.bind(spec).unwrap(), design::inputs(spec, case, 0).unwrap());
    let answer = drawn.answer.unwrap().unwrap();
    assert!(!answer.has_wide_integer, "{}has an int64 too wide in the case {case}", spec.source.text);
    let mut args = ["exec", "ops/graph", "--dtype", case.dtype.name()].map(String::from).to_vec();
    for (input, tensor) in spec.inputs.iter().zip(&drawn.inputs) {
        npy::write(&project.path(format!("{}.npy", input.name)), tensor).unwrap();
        args.push(format!("--input={0}={0}.npy", input.name));
    }
    args.extend(spec.outputs.iter().map(|output| format!("--output={0}={0}.npy", output.name)));
    let reply = project.run(&args.iter().map(String::as_str).collect::<Vec<_>>());
    if reply.code != 0 || !reply.findings().is_empty() {
        return Some(format!("{} {}", reply.result()["message"], reply.result()["findings"]));
    }
    let yardstick = Yardstick::new(spec, &binding, &drawn.inputs);
    spec.outputs.iter().zip(&answer.outputs).enumerate().find_map(|(index, (output, reference))| {
        let saved = npy::read(&project.path(format!("{}.npy", output.name))).unwrap();
        let got = if saved.dtype() == reference.dtype() { saved } else { saved.cast(reference.dtype()) };
        assert_eq!(got.shape(), reference.shape());
        Some(format!("`{}`: {}", output.name, yardstick.compare(index, &got, reference).0.breach?.en))
    })
}

/// Each failure is printed as it is found, and its spec saved for `cannbot run --spec`.
fn report(name: &str, text: &str, fault: &str) -> String {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("graphs/{name}.yaml"));
    cannbot_base::fs::write(&path, text).unwrap();
    // Written directly, since the test harness holds back what a test prints.
    std::io::stderr().write_all(format!("# {}\n{text}# {fault}\n\n", path.display()).as_bytes()).unwrap();
    path.display().to_string()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn random_graphs_agree_with_the_reference() {
    let first = setting("CANNBOT_TEST_FIRST_GRAPH", 0);
    let seeds: Vec<u64> = (first..first + setting("CANNBOT_TEST_GRAPHS", 3 * PACKED)).collect();
    let mut failures = Vec::new();
    for seeds in seeds.chunk_by(|a, b| a / PACKED == b / PACKED) {
        let turn = seeds[0] / PACKED;
        let signature = Signature::new(turn);
        let graphs: Vec<Graph> = seeds.iter().map(|&seed| Graph::new(&signature, seed)).collect();
        let Some(together) = fault(&signature.spec(&graphs), turn) else { continue };
        let before = failures.len();
        for (seed, graph) in seeds.iter().zip(graphs.chunks(1)).filter(|_| graphs.len() > 1) {
            let text = signature.spec(graph);
            failures.extend(fault(&text, turn).map(|alone| report(&format!("graph_{seed}"), &text, &alone)));
        }
        if failures.len() == before {
            failures.push(report(&format!("graphs_from_{}", seeds[0]), &signature.spec(&graphs), &together));
        }
    }
    assert!(failures.is_empty(), "{} of {} graphs fail:\n{}", failures.len(), seeds.len(), failures.join("\n"));
}

#[test]
fn the_graphs_hold_every_primitive() {
    let mut seen = std::collections::BTreeSet::new();
    for turn in 0..12 {
        let signature = Signature::new(turn);
        let graphs: Vec<Graph> = (0..PACKED).map(|at| Graph::new(&signature, turn * PACKED + at)).collect();
        let spec = Spec::parse(Source::new("spec.yaml", signature.spec(&graphs))).unwrap();
        let names = spec.graph.live_nodes().map(|(_, node)| format!("{:?}", node.op));
        seen.extend(
            names.flat_map(|name| name.split(|c: char| !c.is_alphabetic()).map(String::from).collect::<Vec<_>>()),
        );
    }
    let wanted = "Size Arange Unary Binary Compare Logic Not Select Cast Reshape Broadcast Permute Move Insert Squeeze Slice \
        Along Concat Reduce Scan Gather Scatter Window Matmul Conv Sum Product Max Min";
    assert_eq!(wanted.split(' ').filter(|name| !seen.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}
