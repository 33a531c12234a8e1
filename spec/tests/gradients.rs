//! Derived gradients: against PyTorch's autograd, against finite differences, and as their user reads them.

mod support;

use cannbot_base::data::Overrides;
use cannbot_base::{DType, Result, Shape, Tensor, text};
use cannbot_spec::gradient::{self, name_of};
use cannbot_spec::ir::{Op, UnaryOp};
use cannbot_spec::{Binding, Catalog, Spec, evaluate, lower};
use fastrand::Rng;
use support::outside::{Call, Fixture};
use support::{assert_none, parse, pick, with_compute};

const WITHOUT_GRADIENT: &str = "floor_divide one_hot equal greater greater_equal is_finite less less_equal logical_and \
    logical_not logical_or not_equal sign int8_matmul dequantize quantize quantize_per_channel argmax argmin ceil \
    floor round trunc";

fn catalog() -> Catalog {
    Catalog::load(&Overrides::none()).unwrap()
}

fn autograd() -> Fixture {
    Fixture::parse(include_str!("fixtures/expected_gradients.jsonl"))
}

/// A gradient for each float output. `fixtures/expected_gradients.py` has the same.
fn incoming(spec: &Spec, binding: &Binding) -> Vec<Tensor> {
    let floats =
        spec.outputs.iter().zip(&binding.outputs).filter(|(own, _)| own.element.resolve(binding.types).is_float());
    let tensor = |(number, (_, shape)): (usize, (_, &Shape))| {
        Tensor::from_fn(DType::Float32, shape.clone(), |at| ((at * 7 + number * 3) % 11) as f64 / 4.0 - 1.125)
    };
    floats.enumerate().map(tensor).collect()
}

/// The derived spec, and the reference's outputs for it.
fn gradients(Call { spec, binding, inputs }: &Call) -> Result<(Spec, Vec<Tensor>)> {
    let derived = gradient::derive(spec)?.spec;
    let inputs = [inputs.clone(), incoming(spec, binding)].concat();
    let shapes = Vec::from_iter(inputs.iter().map(|input| input.shape().clone()));
    let outputs = evaluate::reference(&derived, &derived.bind(binding.types, &shapes)?, &inputs)?;
    Ok((derived, outputs))
}

#[test]
fn gradients_agree_with_autograd() {
    let fixture = autograd();
    assert_none(fixture.rows.iter().filter_map(|row| match fixture.call(row).and_then(|call| gradients(&call)) {
        Ok((_, outputs)) => {
            row.disagreement(&Vec::from_iter(outputs.iter().map(|own| (own.shape().clone(), own.values().collect()))))
        }
        Err(error) => Some(format!("{}: {error}", row.label())),
    }));
}

#[test]
fn every_operator_is_held_to_autograd_or_refused_with_its_place() {
    let rows = autograd().rows;
    assert_none(catalog().entries().iter().filter_map(|entry| {
        let name = &entry.file.name;
        let is_listed = WITHOUT_GRADIENT.split_whitespace().any(|own| own == name);
        let is_right = match gradient::derive(&entry.spec().unwrap()) {
            Ok(_) => !is_listed && rows.iter().any(|row| row.op.as_ref() == Some(name)),
            Err(error) => is_listed && error.place().is_some() && error.message().contains("has no gradient"),
        };
        (!is_right).then(|| name.clone())
    }));
}

/// The slopes of the outputs, weighted by the incoming gradients, either side of an element; and how far rounding the
/// outputs to float32 can have moved them.
fn slopes(Call { spec, binding, inputs }: &Call, input: usize, at: usize) -> ([f64; 2], f64) {
    const STEP: f64 = 1.0 / 1024.0;
    let weights = incoming(spec, binding).remove(0);
    let [below, here, above] = [-STEP, 0.0, STEP].map(|step| {
        let mut moved = inputs.clone();
        moved[input].set(at, inputs[input].get(at) + step);
        evaluate::reference(spec, binding, &moved).unwrap().remove(0)
    });
    let over = |term: &dyn Fn(usize) -> f64| (0..weights.len()).map(term).sum::<f64>() / STEP;
    let slope = |low: &Tensor, high: &Tensor| over(&|at| weights.get(at) * (high.get(at) - low.get(at)));
    let noise = over(&|at| (weights.get(at) * here.get(at)).abs() * f64::from(f32::EPSILON));
    ([slope(&below, &here), slope(&here, &above)], noise)
}

/// Holds a gradient to finite differences at a few elements, and gives at how many they could tell: where the formula
/// is finite and has no kink. An input that is left out must have a slope of 0.
fn smooth_points(call: &Call, rng: &mut Rng) -> Result<usize, String> {
    let (derived, outputs) = match gradients(call) {
        Ok((derived, outputs)) => (Some(derived), outputs),
        Err(error) if error.message().contains("has no gradient:") => (None, Vec::new()),
        Err(error) => return Err(error.to_string()),
    };
    let mut count = 0;
    for (index, tensor) in call.inputs.iter().enumerate().filter(|(_, own)| own.dtype().is_float() && !own.is_empty()) {
        let name = name_of(&call.spec.inputs[index].name);
        let place = derived.iter().flat_map(|spec| &spec.outputs).position(|output| output.name == name);
        if place.is_some_and(|place| outputs[place].shape() != tensor.shape()) {
            return Err(format!("{name} has another shape than its input"));
        }
        for _ in 0..3 {
            let at = rng.usize(..tensor.len());
            let ([left, right], noise) = slopes(call, index, at);
            let (found, slope) = (place.map_or(0.0, |place| outputs[place].get(at)), left.midpoint(right));
            let limit = 0.01 * slope.abs() + 1e-4;
            if (left - right).abs() < limit && noise < limit {
                count += 1;
                if (found - slope).abs() > 2.0 * limit || found.is_nan() {
                    let compute = derived.map(|spec| spec.file.compute).unwrap_or_default();
                    return Err(format!("{name}[{at}] is {found}, and the slope is {slope}, with\n{compute}"));
                }
            }
        }
    }
    Ok(count)
}

/// No two are equal, and they stay exact in float32 when a step is added.
fn drawn(shape: &Shape, rng: &mut Rng) -> Tensor {
    Tensor::from_fn(DType::Float32, shape.clone(), |_| f64::from(rng.i32(-1 << 17..1 << 17) | 1) / 65536.0)
}

#[test]
fn each_function_s_gradient_is_its_slope() {
    let (fixture, mut rng, mut count) = (Fixture::load(), Rng::with_seed(1), 0);
    assert_none(fixture.rows.iter().filter(|row| row.formula.is_some()).filter_map(|row| {
        let mut call = fixture.call(row).unwrap();
        // As in PyTorch, an update that is overwritten has a gradient, and it has no slope.
        if incoming(&call.spec, &call.binding).is_empty() || row.label() == "scatter(a, 1, repeats, b)" {
            return None;
        }
        let floats = call.inputs.iter_mut().filter(|input| input.dtype().is_float());
        floats.for_each(|input| *input = drawn(input.shape(), &mut rng));
        smooth_points(&call, &mut rng).map(|own| count += own).err().map(|why| format!("{}: {why}", row.label()))
    }));
    assert!(count > 600, "only {count} points were smooth");
}

fn random_expression(rng: &mut Rng, unary: &[&str], names: &[String], depth: u32) -> String {
    if depth == 0 {
        return pick(rng, names).clone();
    }
    let [a, b] = [(); 2].map(|()| {
        let depth = rng.u32(..depth);
        random_expression(rng, unary, names, depth)
    });
    let (axis, number) = (pick(rng, &["0", "-1", "1", "(0, -1)"]), pick(rng, &["1", "2", "-1", "0.5", "-3.0"]));
    match rng.u8(..20) {
        0..4 => format!("{}({a})", pick(rng, unary)),
        4 => format!("where({a} < {number}, {b}, {})", pick(rng, &["0", "x", "-y"])),
        5 => format!("{}({a}, {b})", pick(rng, &["maximum", "minimum"])),
        6 | 7 => {
            let function = pick(rng, &["sum", "mean", "amax", "amin", "prod", "var", "logsumexp"]);
            format!("{function}({a}, axis={axis}, keepdims={})", pick(rng, &["True", "True", "False"]))
        }
        8 => format!("{}({a}, {axis})", pick(rng, &["softmax", "log_softmax", "cumsum", "flip", "sum"])),
        9 => format!("({a}){}", pick(rng, &[".mT", "[..., ::-1]", "[:1]", "[None]", "[-1]", "[..., 1:]", ".sum()"])),
        10 => format!("({a} @ ({b}){})", pick(rng, &["", ".mT"])),
        11 => format!("({number} {} {a})", pick(rng, &["+", "-", "*", "/"])),
        12 => format!("(({a}) {} {number})", pick(rng, &["-", "*", "/", "**", "%"])),
        13 => format!("({a} * rsqrt(mean(square({a}), {axis}, True) + 0.5))"),
        _ => format!("({a} {} {b})", pick(rng, &["+", "-", "*", "/", "*", "-"])),
    }
}

/// Outside a function's domain, or at the end of a root's, 0 times NaN reaches elements that the outputs do not.
fn is_inside_domains(Call { spec, binding, inputs }: &Call) -> bool {
    let numbers = Vec::from_iter(spec.graph.live_nodes().filter(|(_, node)| !node.op.is_condition()));
    let mut steps = spec.clone();
    steps.graph.outputs = numbers.iter().map(|(id, _)| *id).collect();
    steps.outputs = vec![spec.outputs[0].clone(); numbers.len()];
    numbers.iter().zip(evaluate::reference(&steps, binding, inputs).unwrap()).all(|((_, node), values)| {
        let is_root = matches!(node.op, Op::Unary(UnaryOp::Sqrt, _));
        values.values().all(|value| value.is_finite() && !(is_root && value == 0.0))
    })
}

#[test]
fn the_gradients_of_random_formulas_are_their_slopes() {
    const SIGNATURES: [[&str; 3]; 5] = [
        ["T", "T", "T"],
        ["T[...]", "T[...]", "T"],
        ["T[..., D]", "T[D]", "T[..., 1]"],
        ["T[N, D]", "T[D]", "T[N, 1]"],
        ["T[B, N, D]", "T[N, D]", "T[B, 1, E]"],
    ];
    const SHAPES: [&[u64]; 9] = [&[3, 3], &[2, 3, 3], &[3], &[3, 1], &[2, 1, 3], &[2, 3, 1], &[1, 1], &[2, 3], &[]];
    let is_unary =
        |function: &&str| lower::is_element_wise(function) && with_compute(&format!("out = {function}(x)")).is_ok();
    let (unary, mut rng, mut count) = (Vec::from_iter(lower::function_names().filter(is_unary)), Rng::with_seed(1), 0);
    let formulas = std::env::var("CANNBOT_TEST_FORMULAS").map_or(600, |count| count.parse().unwrap());
    assert_none((0..formulas).filter_map(|_| {
        let mut names = ["x", "y", "z"].map(str::to_owned).to_vec();
        let mut compute = String::new();
        for name in ["a", "b", "out"] {
            compute += &format!("{name} = {}; ", random_expression(&mut rng, &unary, &names, 3));
            names.extend([name, name].map(str::to_owned));
        }
        let [x, y, z] = pick(&mut rng, &SIGNATURES);
        let signature = format!("inputs: {{x: '{x}', y: '{y}', z: '{z}'}}, outputs: {{out: T}}");
        let spec = parse(&format!("{{name: t, dtypes: [float32], {signature}, compute: '{compute}'}}")).ok()?;
        let mut shapes = || [(); 3].map(|()| Shape::new(pick(&mut rng, &SHAPES).to_vec()).unwrap());
        let binding = (0..200).find_map(|_| spec.bind(DType::Float32, &shapes()).ok())?;
        let inputs = binding.inputs.iter().map(|shape| drawn(shape, &mut rng)).collect();
        let why = format!("{signature} on {}: {compute}", text::join(&binding.inputs, " "));
        let call = Call { spec, binding, inputs };
        is_inside_domains(&call).then_some(())?;
        smooth_points(&call, &mut rng).map(|own| count += own).err().map(|error| format!("{why}\n{error}"))
    }));
    assert!(count > formulas, "only {count} points were smooth");
}

#[test]
fn gradients_read_as_a_person_would_write_them() {
    const SHOWN: &str = "softmax layer_norm rms_norm gelu swiglu huber_loss cross_entropy reduce_max embedding \
        linear_relu attention conv2d sgd";
    let catalog = catalog();
    let written = [
        "{name: gated, dtypes: [float16, int32], inputs: {x: T, w: T, n: int32}, attrs: {cap: 30}, outputs: {y: T},
          compute: 's = x * w - n; y = cap * tanh(s / cap) + x / (1 + exp(-x))'}",
        "{name: rope, dtypes: [float32], inputs: {x: 'T[S, D]', c: 'T[S, D]'}, outputs: {y: T},
          compute: 'y = x * c + concatenate([-x[:, D // 2:], x[:, :D // 2]], 1)'}",
    ];
    let specs = SHOWN.split_whitespace().map(|name| catalog.get(name).unwrap().spec().unwrap());
    let derived = specs.chain(written.map(|text| parse(text).unwrap())).map(|spec| gradient::derive(&spec).unwrap());
    insta::assert_snapshot!(text::join(derived.map(|gradient| gradient.spec.source.text), "\n"));
}

#[test]
fn what_has_no_gradient_is_named_with_its_place() {
    let spec = |rest: &str| format!("name: op\ndtypes: [float32]\n{}\n", rest.replace("; ", "\n"));
    let many = text::join((0..16).map(|at| format!("x{at}: T")), ", ");
    let refused = [
        ("inputs: {x: T}; outputs: {y: T}; compute: |;   a = x * 2;   y = floor(a)", "through `floor`", 7),
        ("inputs: {x: T}; outputs: {y: int32}; compute: y = x * 2", "reaches no float output", 5),
        ("inputs: {x: int32}; outputs: {y: T}; compute: y = x / 2", "`x` is not a float", 3),
        ("inputs:;   x: T;   grad_y: T; outputs: {y: T}; compute: y = x * grad_y", "`grad_y`, which is taken", 5),
        ("inputs: {x: T}; attrs: {grad_x: 1}; outputs: {y: T}; compute: y = x", "`grad_x`, which is taken", 4),
        (&format!("inputs: {{{many}}}; outputs: {{y: T}}; compute: y = x0"), "17 inputs are over the limit", 5),
        ("inputs: {x: T}; outputs: {y: T}; cases: [{x: [2]}]; reference: 'def reference(x): return x'", "Python", 6),
    ];
    for (rest, message, line) in refused {
        let error = gradient::derive(&parse(&spec(rest)).unwrap()).unwrap_err();
        let place = error.place().map(|(source, span)| source.position(span.start).0);
        assert!(error.message().contains(message) && place == Some(line), "{}", error.render());
    }
    let partly = spec("inputs: {x: T, t: T, n: int8, u: T}; outputs: {y: T}; compute: y = where(t > n, x, 0)");
    let notes = gradient::derive(&parse(&partly).unwrap()).unwrap().left_out.into_iter().map(|input| input.note.en);
    let compared = "`t` reaches the outputs only through a comparison, in `y = where(t > n, x, 0)`";
    assert_eq!(Vec::from_iter(notes), [compared, "`n` is not a float", "`u` is not read"]);
}

#[test]
fn an_incoming_gradient_must_have_its_output_s_shape() {
    let spec = gradient::derive(&catalog().get("reduce_sum").unwrap().spec().unwrap()).unwrap().spec;
    let [x, right, turned] = [&[2, 3, 4][..], &[2, 3], &[3, 2]].map(|dims| Shape::new(dims.to_vec()).unwrap());
    assert_eq!(spec.shapes_with_first(&x), Some(vec![x.clone(), right]));
    let error = spec.bind(DType::Float32, &[x, turned]).unwrap_err();
    assert_eq!(error.message(), "the shape [3, 2] of `grad_y` is not that of `y`, which is [2, 3]");
}

#[test]
fn like_is_refused_where_it_cannot_hold() {
    let refused = [
        ("x: {type: T, like: g}, g: T", "first input"),
        ("x: T, g: {type: 'T[N]', like: x}", "no brackets"),
        ("x: T, g: {type: T, like: g}", "unknown name `g`"),
        ("x: T, g: {type: T, like: y}", "unknown name `g`"),
        ("x: T, g: {type: T, like: 'x +'}", "expected a value"),
    ];
    for (inputs, message) in refused {
        let text = format!("{{name: op, dtypes: [half], inputs: {{{inputs}}}, outputs: {{y: T}}, compute: y = x * g}}");
        let error = parse(&text).unwrap_err();
        assert!(error.message().contains(message) && error.place().is_some(), "{}", error.render());
    }
}

#[test]
fn a_gradient_has_a_gradient() {
    let mut rng = Rng::with_seed(1);
    for name in ["softmax", "gelu", "swiglu", "logsumexp", "std"] {
        let spec = gradient::derive(&catalog().get(name).unwrap().spec().unwrap()).unwrap().spec;
        let shapes = spec.shapes_with_first(&Shape::new(vec![3, 4]).unwrap()).unwrap();
        let inputs = shapes.iter().map(|shape| drawn(shape, &mut rng)).collect();
        let call = Call { binding: spec.bind(DType::Float32, &shapes).unwrap(), spec, inputs };
        assert!(smooth_points(&call, &mut rng).unwrap() > 0, "{name}");
    }
}

#[test]
fn names_of_the_user_s_hide_nothing_that_a_gradient_needs() {
    let spec = parse(
        "{name: op, dtypes: [float32], inputs: {pi: 'T[N]', inf: 'T[N]', part: 'T[N]', sigmoid: 'T[N]'},
          outputs: {y: T},
          compute: 'grad_pi = erf(pi) * inf; part = part * grad_pi; grad_y = gelu(part); y = silu(grad_y * sigmoid)'}",
    )
    .unwrap();
    let (mut rng, shapes) = (Rng::with_seed(1), vec![Shape::flat(5); 4]);
    let inputs = shapes.iter().map(|shape| drawn(shape, &mut rng)).collect();
    let call = Call { binding: spec.bind(DType::Float32, &shapes).unwrap(), spec, inputs };
    assert!(smooth_points(&call, &mut rng).unwrap() > 6);
}

#[test]
fn tails_keep_their_digits() {
    let cases = [
        ("tanh(x)", 20.0, 1.6993417021166355e-17),
        ("sigmoid(x)", 50.0, 1.9287498479639178e-22),
        ("1 / (1 + exp(-x))", -200.0, 1.3838965267367376e-87),
        ("x / (1 + abs(x))", 1e7, 9.999998000000302e-15),
        ("gelu(x)", -8.0, -3.979607261086796e-14),
        ("where(x > 0, x, exp(x))", 200.0, 1.0),
    ];
    for (expression, x, slope) in cases {
        let text = format!(
            "{{name: op, dtypes: [float32], inputs: {{x: T}}, outputs: {{y: T}}, compute: 'y = {expression}'}}"
        );
        let spec = gradient::derive(&parse(&text).unwrap()).unwrap().spec;
        let found = f64::from(support::evaluate::<f32>(&spec, &[vec![x], vec![1.0]])[0]);
        assert!((found - slope).abs() <= 1e-4 * slope.abs() + 1e-45, "{expression}: {found:e}");
    }
}
