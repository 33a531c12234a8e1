//! Operators on the Cube unit: what is fused, what stays out of memory, and how near the model's limits they come.

use cannbot_base::{Chip, DType};
use serde_json::Value;

use crate::{Project, build_in};

fn timing(project: &Project, operator: &str, shapes: &str) -> Value {
    let flags = shapes.split(' ').flat_map(|shape| ["--shape", shape]);
    let args: Vec<&str> = ["perf", operator, "--dtype", "float16", "--no-archive"].into_iter().chain(flags).collect();
    project.run(&args).expect_exit(0).result()["timings"][0].clone()
}

#[test]
fn a_linear_layer_and_its_activation_are_one_launch() {
    let project = Project::new();
    build_in(&project, include_str!("fixtures/linear_gelu.yaml")).expect_clean();
    let sizes = "--dtype float16 --shape x=64,512 --shape w=512,512 --shape bias=512 --shape y=64,512 --time-only";
    let args: Vec<&str> =
        ["sim", "ops/linear_gelu/linear_gelu_host.asc", "--"].into_iter().chain(sizes.split(' ')).collect();
    assert_eq!(project.run(&args).expect_exit(0).result()["launches"].as_array().map(Vec::len), Some(1));
}

#[test]
fn a_large_product_nears_the_peak_and_a_skinny_one_the_bandwidth() {
    let (project, chip) = (Project::new(), Chip::default());
    build_in(&project, "matmul fp16 M=64 K=512 N=512").expect_clean();
    let seconds = |shapes| timing(&project, "ops/matmul", shapes)["duration_us"].as_f64().unwrap() * 1e-6;
    let macs = 4096_f64.powi(3) / seconds("a=4096,4096 b=4096,4096");
    assert!(macs > 0.7 * chip.peak_macs_per_second(DType::Float16).unwrap(), "{macs:e}");
    for (shapes, elements) in [("a=1,8192 b=8192,8192", 8192.0 * 8192.0), ("a=8,1000000 b=1000000,256", 264e6)] {
        let gbps = 2.0 * elements / seconds(shapes) * 1e-9;
        assert!(gbps > 0.8 * chip.sustained_gbps(), "{shapes}: {gbps}");
    }
}

#[test]
fn attention_keeps_only_slabs_of_its_scores() {
    // The first case has a last slab of rows that overlaps the one before it; the second has slabs of whole heads.
    let spec = "{name: op, dtypes: [float16], inputs: {q: 'T[H, L, E]', k: 'T[H, S, E]', v: 'T[H, S, E]'}, outputs: {y: T},
                 cases: [{q: [1, 1100, 8], k: [1, 1031, 8], v: [1, 1031, 8]}, {q: [5, 500, 8], k: [5, 500, 8], v: [5, 500, 8]}],
                 compute: 'y = scaled_dot_product_attention(q, k, v, is_causal=True)'}";
    let project = Project::new();
    build_in(&project, spec).expect_exit(0);
    assert!(project.read("ops/op/docs/DESIGN.md").matches("many_cores, slabs").count() >= 2);
    let long = timing(&project, "ops/op", "q=1,16384,16 k=1,16384,16 v=1,16384,16");
    assert!(long["workspace_bytes"].as_u64().unwrap() < 16384 * 16384 * 2 / 4, "{long:#}");
}

#[test]
fn a_chain_of_products_needs_no_vector_core() {
    let spec = "{name: op, dtypes: [float16], inputs: {q: 'T[B, D]', k: 'T[B, D, S]', w: 'T[S, N]'}, outputs: {y: T},
                 cases: [{q: [3, 20], k: [3, 20, 33], w: [33, 5]}], compute: 'y = ((q.unsqueeze(-2) @ k) @ w).squeeze(-2)'}";
    let project = Project::new();
    build_in(&project, spec).expect_exit(0);
    assert!(project.read("ops/op/op_kernel.asc").contains("__mix__(1, 0)"));
}
