//! The text that the compiler writes. Snapshots show a change; whether it is right is for the end-to-end tests.

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, Source};
use cannbot_compiler::{Compiled, Templates};
use cannbot_spec::{Catalog, Spec};
use serde_json::json;

fn templates() -> Templates {
    Templates::load(&Overrides::none()).unwrap()
}

fn compile(dtypes: &str, compute: &str) -> Compiled {
    let text = format!(
        "{{name: op, dtypes: [{dtypes}], inputs: {{x: 'T[...]', b: 'T[...]'}}, attrs: {{alpha: 2}}, outputs: {{y: T}}, compute: '{compute}'}}"
    );
    cannbot_compiler::compile(&Spec::parse(Source::new("spec", text)).unwrap(), &Chip::default(), &templates()).unwrap()
}

fn calls(compute: &str) -> Vec<String> {
    let steps = compile("float32", compute).plan.steps;
    steps.into_iter().flat_map(|step| step.calls).flat_map(|(name, times)| vec![name; times]).collect()
}

#[test]
fn a_kernel_and_its_tiling() {
    let compiled = compile("float16, float32", "g = minimum(b, alpha * 3); y = where(x > 0, g, 0.5) * sigmoid(x)");
    insta::assert_snapshot!("kernel", compiled.kernel["op_kernel.asc"]);
    insta::assert_snapshot!("tiling", compiled.kernel["op_tiling.h"]);
}

#[test]
fn a_kernel_of_stages() {
    let compiled = compile("float16", "p = softmax(x * alpha, -1); y = p - sum(p * b)");
    insta::assert_snapshot!("stages", compiled.kernel["op_kernel.asc"]);
}

#[test]
fn what_can_share_a_pass_shares_a_stage() {
    for (compute, stages) in [
        ("y = softmax(x + b, -1)", 1),
        ("y = (x - mean(x, -1, keepdims=True)) * rsqrt(var(x, -1, keepdims=True) + alpha) * b", 1),
        ("y = flip(x, -1) * b", 1),
        ("y = cumsum(exp(x), -1) * b", 1),
        ("y = cumsum(softmax(x, -1), -1)", 2),
    ] {
        assert_eq!(compile("float32", compute).plan.stages.len(), stages, "{compute}");
    }
}

#[test]
fn common_patterns_take_the_fewest_instructions() {
    assert_eq!(calls("y = leaky_relu(x, alpha)"), ["LeakyRelu"]);
    assert_eq!(calls("y = abs(x - alpha * b)"), ["Axpy", "Abs"]);
    assert_eq!(calls("y = x * sigmoid(1.702 * x)"), ["Muls", "Exp", "Adds", "Div"]);
    assert_eq!(calls("y = x / 4 + sqrt(alpha)"), ["Muls", "Adds"]);
    assert_eq!(calls("y = x ** 4"), ["Mul", "Mul"]);
}

#[test]
fn half_is_widened_only_where_it_would_round_twice() {
    let inside = |compute| compile("float16", compute).plan.variants[0].computes_in.name();
    for exact in ["y = abs(x)", "y = relu(x + b)", "y = clip(x, -alpha, alpha)", "y = where(x > 0.5, x * b, 0)"] {
        assert_eq!(inside(exact), "float16", "{exact}");
    }
    for inexact in
        ["y = x * b + x", "y = x * 0.1", "y = where(x > alpha, x, b)", "y = where(x + b > 1, x, b)", "y = exp(x)"]
    {
        assert_eq!(inside(inexact), "float32", "{inexact}");
    }
}

#[test]
fn a_long_formula_keeps_its_tile() {
    let tile = |terms| {
        compile("float32", &format!("y = x{}", "; y = tanh(y) * b".repeat(terms))).plan.variants[0].max_tile_length
    };
    assert_eq!(tile(20), tile(2));
}

#[test]
fn the_longest_tile_fills_the_usable_buffer() {
    let chip = Chip::default();
    for entry in Catalog::load(&Overrides::none()).unwrap().entries() {
        let compiled = cannbot_compiler::compile(&entry.spec().unwrap(), &chip, &templates()).unwrap();
        for variant in compiled.plan.variants {
            let bytes: u64 = variant.buffers.iter().map(|buffer| buffer.copies * buffer.bytes).sum();
            let share = bytes as f64 / chip.usable_ub_bytes() as f64;
            assert!((0.9..=1.0).contains(&share), "{} in {}: {share}", entry.file.name, variant.dtype);
        }
    }
}

#[test]
fn users_text_stays_text_in_markdown() {
    let project = tempfile::tempdir().unwrap();
    cannbot_base::fs::write(&project.path().join(".cannbot/templates/t.hbs"), "{{text a}}\n{{fenced \"text\" a}}")
        .unwrap();
    let render = |text: &str| {
        Templates::load(&Overrides::in_project(project.path())).unwrap().render("t", &json!({"a": text})).unwrap()
    };
    assert_eq!(render("<b>|[x](y) ```"), "\\<b>\\|[x]\\(y) \\`\\`\\`\n````text\n<b>|[x](y) ```\n````");
    assert!(render("`a|b` is x * y < 1").starts_with("`a\\|b` is x * y < 1\n"));
}

fn compile_product(inputs: &str, compute: &str) -> Compiled {
    let text = format!(
        "{{name: op, dtypes: [float16, bfloat16], inputs: {{{inputs}}}, outputs: {{y: T}}, compute: '{compute}'}}"
    );
    cannbot_compiler::compile(&Spec::parse(Source::new("spec", text)).unwrap(), &Chip::default(), &templates()).unwrap()
}

#[test]
fn a_product_takes_no_pass_that_the_cube_unit_can_do_without() {
    let matrices = "x: 'T[B, M, K]', w: 'T[N, K]', b: 'T[N]'";
    let images = "x: 'T[N, C, H, W]', w: 'T[O, C, R, S]', d: 'T[C, 1, R, S]'";
    for (inputs, compute, schedule) in [
        (matrices, "y = relu(linear(x, w, b))", "cube"),
        (matrices, "y = swapaxes(x, 0, 1)[::2] @ w.mT", "cube"),
        (matrices, "y = x.mT @ x", "cube"),
        (matrices, "y = linear(x, w, b) @ w", "cube + cube"),
        (matrices, "y = x[..., ::2] @ w[:, ::2].mT", "move + move + cube"),
        (matrices, "y = gelu(linear(x, w, b))", "cube + map"),
        (matrices, "y = softmax(x @ w.mT) @ w", "cube + rows + cube"),
        (images, "y = relu(conv2d(x, w))", "cube + map"),
        (images, "y = relu(conv2d(x, w, stride=2, padding=1))", "planes + cube + map"),
        (images, "y = relu(conv2d(x, d, groups=C))", "depthwise + map"),
    ] {
        assert_eq!(compile_product(inputs, compute).plan.schedule, schedule, "{compute}");
    }
}

#[test]
fn a_kernel_of_cube_and_vector_stages() {
    let compiled = compile_product("x: 'T[..., K]', w: 'T[K, N]', b: 'T[N]'", "y = abs(x @ w + b)");
    insta::assert_snapshot!("mixed", compiled.kernel["op_kernel.asc"]);
}

#[test]
fn a_convolution_of_wide_integers_is_refused_by_name() {
    let text = "{name: op, dtypes: [int32], inputs: {x: 'T[N, C, L]', w: 'T[O, C, K]'}, outputs: {y: T}, compute: 'y = conv1d(x, w)'}";
    let spec = Spec::parse(Source::new("spec", text)).unwrap();
    let error = cannbot_compiler::compile(&spec, &Chip::default(), &templates()).unwrap_err();
    assert!(error.message().contains("integers in `y = conv1d(x, w)`"), "{error}");
}
