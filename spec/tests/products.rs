//! Matrix products and convolutions: their shapes, their dtypes, and the evaluator against plain loops.

mod support;

use cannbot_base::{DType, Shape, Tensor, text};
use cannbot_spec::ir::Stepping;
use cannbot_spec::{Spec, evaluate};
use fastrand::Rng;
use support::{parse, pick};

fn spec(dtype: &str, inputs: &str, compute: &str, case: &str) -> cannbot_base::Result<Spec> {
    parse(&format!(
        "{{name: t, dtypes: [{dtype}], inputs: {{{inputs}}}, outputs: {{y: float32}}, cases: [{case}], compute: 'y = {compute}'}}"
    ))
}

#[test]
fn the_cube_takes_the_dtype_that_the_factors_are_stored_in() {
    let inputs = "x: T, w: T, q: int8, b: bfloat16, f: float32, n: int32";
    let rows = [
        ("x @ w.mT", Some(DType::Float16)),
        ("x.float() @ w.float()", Some(DType::Float16)),
        ("exp(f) @ w", Some(DType::Float16)),
        ("b @ q", Some(DType::BFloat16)),
        ("x @ b", Some(DType::Float32)),
        ("(x * 2).float() @ w", Some(DType::Float32)),
        ("exp(b) @ (q * f)", Some(DType::BFloat16)),
        ("exp(b) @ exp(x)", Some(DType::Float32)),
        ("cast(x * 9, int8) @ q.int()", Some(DType::Int8)),
        ("q @ n", None),
        ("cast(q, uint8) @ q", None),
    ];
    for (compute, expected) in rows {
        let spec = spec("float16", inputs, compute, "").unwrap();
        assert_eq!(spec.cube_dtype(spec.graph.outputs[0], spec.types()[0]), expected, "{compute}");
    }
}

#[test]
fn a_row_times_a_matrix_holds_for_every_rank() {
    let spec = spec("float16", "x: 'T[..., K]', w: 'T[K, N]'", "x @ w", "").unwrap();
    for (x, y) in [("5", "3"), ("2,5", "2,3"), ("4,0,5", "4,0,3")] {
        let binding = spec.bind(DType::Float16, &[x, "5,3"].map(|dims| dims.parse().unwrap())).unwrap();
        assert_eq!(binding.outputs[0], y.parse().unwrap());
    }
}

#[test]
fn a_spec_without_cases_gets_shapes_that_tell_the_axes_apart() {
    let rows = [
        ("x: T, w: T, b: T", "gelu(x @ w + b)", "[64, 256] [256, 96] [96]"),
        ("x: 'T[B, M, K]', w: 'T[N, K]'", "linear(x, w)", "[2, 64, 256] [96, 256]"),
        ("q: T, k: T, v: T", "softmax(q @ k.mT) @ v", "[64, 256] [96, 256] [96, 256]"),
        ("x: T, w: T, b: T", "conv2d(x, w, b, groups=4)", "[2, 16, 28, 28] [32, 4, 3, 3] [32]"),
        ("x: 'T[N, C, L]', w: 'T[C, 1, 5]'", "conv1d(x, w, groups=C)", "[2, 16, 200] [16, 1, 5]"),
        ("x: T, w: T", "conv_transpose3d(x, w, stride=2)", "[2, 16, 10, 10, 10] [16, 32, 3, 3, 3]"),
    ];
    for (inputs, compute, expected) in rows {
        let cases = spec("float16", inputs, compute, "").unwrap().cases_or_default();
        assert_eq!(text::join(&cases[0], " "), expected, "{compute}");
    }
}

#[test]
fn what_does_not_fit_is_named() {
    let rows = [
        ("x @ w", "[2, 3, 4]", "[3, 4, 5]", "batch axes"),
        ("mm(x, w)", "[3, 4]", "[5, 4]", "4 columns meet 5 rows"),
        ("conv2d(x, w)", "[1, 3, 8, 8]", "[4, 2, 3, 3]", "takes 2 channels"),
        ("conv2d(x, w)", "[1, 3, 8, 8]", "[4, 3, 3]", "4 dimensions each"),
        ("conv1d(x, w, groups=0)", "[1, 3, 8]", "[4, 3, 3]", "one group or more"),
        ("conv1d(x, w, dilation=4)", "[1, 3, 8]", "[4, 3, 3]", "does not fit an axis of 8"),
        ("conv_transpose1d(x, w, padding=2)", "[1, 3, 2]", "[3, 3, 3]", "does not fit an axis of 2"),
        ("conv_transpose1d(x, w, output_padding=1)", "[1, 3, 8]", "[3, 3, 3]", "less than the stride"),
        ("einsum(\"ij,jk->il\", x, w)", "[3, 4]", "[4, 5]", "no operand has"),
        ("einsum(\"ij->j\", x, w)", "[3, 4]", "[4, 5]", "for 1 operands"),
        ("einsum(\"abcde,fghij\", x, w)", "[1, 1, 1, 1, 1]", "[1, 1, 1, 1, 1]", "limit of 8"),
        ("F.scaled_dot_product_attention(x, w, w, dropout_p=0.1)", "[3, 4]", "[5, 4]", "must be 0"),
        ("adaptive_avg_pool1d(x, 3) + w", "[3, 4]", "[1]", "cannot become"),
    ];
    for (compute, x, w, words) in rows {
        let error = spec("float16", "x: T, w: T", compute, &format!("{{x: {x}, w: {w}}}")).unwrap_err();
        assert!(error.message().contains(words), "{compute}: {error}");
    }
}

/// Every product of an element of the image and a weight, added to its place in the result.
fn by_loops([x, w]: &[Tensor; 2], y: &[u64], steps: [Stepping; 2], groups: u64, transposed: bool) -> Vec<i32> {
    let flat = |dims: &[u64], at: [u64; 4]| dims.iter().zip(at).fold(0, |flat, (size, at)| flat * size + at) as usize;
    let places = |dims: &[u64]| {
        let &[_, b, c, d] = dims else { panic!("four dimensions") };
        (0..dims.iter().product()).map(move |at: u64| [at / d / c / b, at / d / c % b, at / d % c, at % d])
    };
    let (xs, ws) = (x.shape().dims(), w.shape().dims());
    let (image, windows) = if transposed { (y, xs) } else { (xs, y) };
    let mut result = vec![0i32; y.iter().product::<u64>() as usize];
    for window @ [n, filter, row, column] in places(windows) {
        for [_, channel, down, across] in places(&[1, ws[1], ws[2], ws[3]]) {
            let along = |axis: usize, at: u64, tap: u64| {
                let Stepping { stride, dilation, padding, .. } = steps[axis];
                let place = (at * u64::from(stride) + tap * u64::from(dilation)).checked_sub(padding.into());
                place.filter(|&place| place < image[axis + 2])
            };
            let Some((row, column)) = along(0, row, down).zip(along(1, column, across)) else { continue };
            let pixel = [n, filter / (ws[0] / groups) * ws[1] + channel, row, column];
            let (from, to) = if transposed { (window, pixel) } else { (pixel, window) };
            let term =
                (x.get(flat(xs, from)) as i32).wrapping_mul(w.get(flat(ws, [filter, channel, down, across])) as i32);
            result[flat(y, to)] = result[flat(y, to)].wrapping_add(term);
        }
    }
    result
}

#[test]
fn random_convolutions_of_integers_are_exact() {
    let mut rng = Rng::with_seed(9);
    for turn in 0..60 {
        let (transposed, groups, dtype) = (turn % 2 == 1, rng.u64(1..4), *pick(&mut rng, &[DType::Int8, DType::Int32]));
        let steps = [(); 2].map(|()| {
            let (stride, dilation, padding) = (rng.u16(1..4), rng.u16(1..3), rng.u16(0..3));
            Stepping { stride, dilation, padding, output_padding: if transposed { rng.u16(..stride) } else { 0 } }
        });
        // The first two are large enough to be unfolded in several blocks.
        let (channels, length, taps) = if turn < 2 { (20, 90, 3) } else { (rng.u64(1..4), rng.u64(5..12), 1) };
        let w = [groups * rng.u64(1..4), channels, rng.u64(taps..4), rng.u64(taps..4)];
        let x = [rng.u64(1..3), if transposed { w[0] } else { channels * groups }, length, length + 1];
        let both = |part: fn(&Stepping) -> u16| format!("{:?}", steps.each_ref().map(part));
        let function = if transposed { "conv_transpose2d" } else { "conv2d" };
        let extra =
            if transposed { format!(", output_padding={}", both(|own| own.output_padding)) } else { String::new() };
        let compute = format!(
            "{function}(x, w, stride={}, padding={}, dilation={}, groups={groups}{extra})",
            both(|own| own.stride),
            both(|own| own.padding),
            both(|own| own.dilation)
        );
        let text = format!(
            "{{name: t, dtypes: [{dtype}], inputs: {{x: T, w: T}}, outputs: {{y: int32}}, cases: [{{x: {x:?}, w: {w:?}}}], compute: 'y = {compute}'}}"
        );
        let spec = parse(&text).unwrap();
        let binding = spec.bind(dtype, &spec.cases[0]).unwrap();
        let most = dtype.max_value() as i32;
        let inputs = [x, w]
            .map(|dims| Tensor::from_fn(dtype, Shape::new(dims.to_vec()).unwrap(), |_| rng.i32(!most..=most).into()));
        let got = evaluate::reference(&spec, &binding, &inputs).unwrap().remove(0);
        let expected = by_loops(&inputs, got.shape().dims(), steps, groups, transposed);
        assert!(got.values().eq(expected.into_iter().map(f64::from)), "{text}");
    }
}

#[test]
fn the_bounds_hold_both_references_whatever_the_values() {
    let formulas = [
        ("x @ w", "[9, 70]", "[70, 11]"),
        ("tanh(x / 9) @ w", "[9, 70]", "[70, 11]"),
        ("scaled_dot_product_attention(x, w, w, is_causal=True)", "[2, 9, 16]", "[2, 33, 16]"),
        ("cast(round(tanh(x) * 90), int8) @ cast(w, int8)", "[9, 70]", "[70, 11]"),
        ("conv2d(sigmoid(x), w, padding=1, groups=2)", "[1, 4, 9, 9]", "[6, 2, 3, 3]"),
        ("conv_transpose1d(x, w, stride=2, groups=2)", "[1, 4, 39]", "[4, 3, 3]"),
    ];
    let mut rng = Rng::with_seed(4);
    for ((compute, x, w), dtype) in formulas.into_iter().flat_map(|row| DType::FLOATS.map(|dtype| (row, dtype))) {
        let spec = spec(dtype.name(), "x: T, w: T", compute, &format!("{{x: {x}, w: {w}}}")).unwrap();
        let binding = spec.bind(dtype, &spec.cases[0]).unwrap();
        for special in [0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
            let draw = |shape: &Shape| {
                let mut tensor = Tensor::from_fn(dtype, shape.clone(), |_| rng.f64() * 4.0 - 2.0);
                tensor.set(rng.usize(..tensor.len()), special);
                tensor
            };
            let inputs: Vec<Tensor> = binding.inputs.iter().map(draw).collect();
            let bounds = evaluate::bounds(&spec, &binding, &inputs).unwrap().remove(0);
            let ends =
                || bounds.low.values().zip(bounds.high.values()).map(|(low, high)| evaluate::Enclosure { low, high });
            for output in [evaluate::reference, evaluate::working_precision].map(|own| own(&spec, &binding, &inputs)) {
                let holds = ends().zip(output.unwrap()[0].values()).all(|(ends, value)| ends.contains(value));
                assert!(holds, "{compute} in {dtype} with {special}");
            }
            let limit = if dtype == DType::BFloat16 { 0.3 } else { 0.04 };
            assert!(special != 0.0 || ends().all(|own| own.high - own.low < limit), "{compute} in {dtype}");
        }
    }
}
