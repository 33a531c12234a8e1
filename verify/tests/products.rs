//! The designed cases and the precision rule on products, with float32 arithmetic standing in for kernels.

use cannbot_base::{DType, Source, Tensor};
use cannbot_spec::{Binding, Spec, evaluate};
use cannbot_verify::design;
use cannbot_verify::judge::Yardstick;
use cannbot_verify::suite::{Case, Purpose, Values};

const MATRICES: (&str, &str) = ("x: 'T[M, K]', w: 'T[K, N]'", "x: [16, 2048], w: [2048, 24]");
const IMAGES: (&str, &str) = ("x: 'T[N, C, H, W]', w: 'T[O, C, KH, KW]'", "x: [1, 16, 9, 9], w: [8, 16, 3, 3]");
const HEADS: (&str, &str) = ("x: 'T[L, D]', w: 'T[S, D]', v: 'T[S, D]'", "x: [16, 32], w: [200, 32], v: [200, 32]");
const ATTENTION: &str = "scaled_dot_product_attention(x, w, v)";

fn spec(dtype: DType, (inputs, case): (&str, &str), compute: &str) -> Spec {
    let text = format!(
        "{{name: t, dtypes: [{dtype}], inputs: {{{inputs}}}, outputs: {{y: T}}, compute: 'y = {compute}', cases: [{{{case}}}]}}"
    );
    Spec::parse(Source::new("spec", text)).unwrap_or_else(|error| panic!("{compute}: {error}"))
}

fn cases(spec: &Spec) -> Vec<Case> {
    design::spec_cases(spec).cases().iter().filter(|case| case.purpose != Purpose::Empty).cloned().collect()
}

fn passes(spec: &Spec, case: &Case, kernel: impl Fn(&Binding, &[Tensor]) -> Tensor) -> bool {
    let (binding, drawn) = (case.bind(spec).unwrap(), design::inputs(spec, case, 1).unwrap());
    let (got, reference) = (kernel(&binding, &drawn.inputs), drawn.answer.unwrap().unwrap().outputs);
    Yardstick::new(spec, &binding, &drawn.inputs).compare(0, &got, &reference[0]).0.breach.is_none()
}

fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.values().map(|value| value as f32).collect()
}

/// Sums each of so many shares of the terms in blocks, and then the shares.
fn sum(terms: &[f32], block: usize, shares: usize) -> f32 {
    let share = |terms: &[f32]| terms.chunks(block).map(|block| block.iter().sum::<f32>()).sum::<f32>();
    terms.chunks(terms.len().div_ceil(shares)).map(share).sum()
}

fn product(binding: &Binding, inputs: &[Tensor], sum: impl Fn(&[f32]) -> f32) -> Tensor {
    let (x, w) = (floats(&inputs[0]), floats(&inputs[1]));
    let [depth, columns] = [0, 1].map(|axis| binding.inputs[1].dims()[axis] as usize);
    Tensor::from_fn(binding.types.t, binding.outputs[0].clone(), |at| {
        let term = |k| x[at / columns * depth + k] * w[k * columns + at % columns];
        sum(&(0..depth).map(term).collect::<Vec<_>>()).into()
    })
}

#[test]
fn a_correct_product_passes_in_whatever_order_it_sums() {
    for (dtype, block, shares) in [(DType::Float32, 1, 1), (DType::Float32, 8, 5), (DType::Float16, 16, 3)] {
        let spec = spec(dtype, MATRICES, "x @ w");
        for case in cases(&spec) {
            let kernel = |binding: &Binding, inputs: &[Tensor]| product(binding, inputs, |own| sum(own, block, shares));
            assert!(passes(&spec, &case, kernel), "{case} in blocks of {block}");
        }
    }
}

#[test]
fn attention_passes_whether_it_rounds_before_or_after_it_divides() {
    for (dtype, divides_last) in [(DType::Float16, true), (DType::BFloat16, true), (DType::Float16, false)] {
        let kernel = |binding: &Binding, inputs: &[Tensor]| {
            let ([q, k, v], width) = ([0, 1, 2].map(|at| floats(&inputs[at])), binding.outputs[0].dims()[1] as usize);
            let row = |query: &[f32]| -> Vec<f32> {
                let score =
                    |key: &[f32]| key.iter().zip(query).map(|(a, b)| a * b).sum::<f32>() / (width as f32).sqrt();
                let scores: Vec<f32> = k.chunks(width).map(score).collect();
                let peak = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                let grown: Vec<f32> = scores.iter().map(|score| (score - peak).exp()).collect();
                let total: f32 = grown.iter().sum();
                let (before, after) = if divides_last { (1.0, total) } else { (total, 1.0) };
                let weights: Vec<f32> = grown.iter().map(|own| dtype.round((own / before).into()) as f32).collect();
                let column =
                    |at: usize| weights.iter().zip(v[at..].iter().step_by(width)).map(|(a, b)| a * b).sum::<f32>();
                (0..width).map(|at| column(at) / after).collect()
            };
            let y: Vec<f32> = q.chunks(width).flat_map(row).collect();
            Tensor::from_fn(dtype, binding.outputs[0].clone(), |at| y[at].into())
        };
        let spec = spec(dtype, HEADS, ATTENTION);
        for case in cases(&spec) {
            assert!(passes(&spec, &case, kernel), "{case}, dividing last: {divides_last}");
        }
    }
}

#[test]
fn a_lost_term_fails_on_the_requested_shape() {
    let faults = [
        (MATRICES, "x @ w", "x[:, :-1] @ w[:-1]"),
        (MATRICES, "sigmoid(tanh(x) @ w)", "sigmoid(tanh(x)[:, 1:] @ w[1:])"),
        (IMAGES, "conv2d(x, w, padding=1)", "conv2d(x, where(arange(w.size).reshape(w.shape) == 8, 0, w), padding=1)"),
        (IMAGES, "conv2d(x, w, padding=1)", "conv2d(F.pad(x, [1, 1, 1, 1], \"replicate\"), w)"),
        (HEADS, ATTENTION, "scaled_dot_product_attention(x, w[:-1], v[:-1])"),
    ];
    for ((tensors, right, wrong), dtype) in faults.into_iter().flat_map(|row| DType::FLOATS.map(|dtype| (row, dtype))) {
        let [right, kernel] = [right, wrong].map(|compute| spec(dtype, tensors, compute));
        let case = Case::new(&right, dtype, right.cases[0].clone(), Purpose::Requested);
        let run = |spec, binding: &Binding, inputs: &[Tensor]| {
            evaluate::working_precision(spec, binding, inputs).unwrap().remove(0)
        };
        assert!(passes(&right, &case, |binding, inputs| run(&right, binding, inputs)), "{wrong} in {dtype}");
        assert!(!passes(&right, &case, |binding, inputs| run(&kernel, binding, inputs)), "{wrong} in {dtype}");
    }
}

#[test]
fn partial_sums_that_are_kept_in_float16_fail() {
    let spec = spec(DType::Float16, MATRICES, "x @ w");
    let case = Case::new(&spec, DType::Float16, spec.cases[0].clone(), Purpose::Requested);
    let narrow =
        |terms: &[f32]| terms.chunks(512).map(|part| DType::Float16.round(sum(part, 16, 1).into()) as f32).sum();
    assert!(!passes(&spec, &case, |binding, inputs| product(binding, inputs, narrow)));
}

#[test]
fn each_size_varies_alone_even_where_the_case_has_them_equal() {
    let open = spec(DType::Float16, ("x: T, w: T, b: T", "x: [64, 64], w: [64, 64], b: [64]"), "gelu(x @ w + b)");
    let sizes = |case: &Case| [case.shapes[0].dims(), case.shapes[1].dims()].concat();
    let met: Vec<Vec<u64>> = cases(&open).iter().map(sizes).collect();
    for wanted in [[15, 17, 17, 33], [1, 100, 100, 77], [77, 100, 100, 1], [33, 1, 1, 35]] {
        assert!(met.contains(&wanted.to_vec()), "{wanted:?}");
    }
    let tensors = ("x: 'T[N, C, L]', w: 'T[O, C // 4, K]'", "x: [2, 16, 50], w: [8, 4, 3]");
    let grouped = cases(&spec(DType::Float16, tensors, "conv1d(x, w, dilation=3, groups=4)"));
    for taps in [1, 2, 3, 7] {
        assert!(grouped.iter().any(|case| case.shapes[1].dims()[2] == taps && case.shapes[1].dims()[0] >= 4), "{taps}");
    }
}

#[test]
fn results_stay_finite_in_float16_through_many_layers() {
    let spec =
        spec(DType::Float16, ("x: 'T[M, K]', w: 'T[K, K]'", "x: [4, 256], w: [256, 256]"), "relu(relu(x @ w) @ w) @ w");
    for values in [Values::Signed, Values::Large, Values::Offset] {
        let case = Case { values, ..Case::new(&spec, DType::Float16, spec.cases[0].clone(), Purpose::Requested) };
        let answer = design::inputs(&spec, &case, 0).unwrap().answer.unwrap().unwrap();
        assert!(!answer.has_wide_factor && answer.outputs[0].values().all(f64::is_finite), "{case}");
    }
}
