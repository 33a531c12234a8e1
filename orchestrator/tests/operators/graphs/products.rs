//! Seeded random matrix products and convolutions, on awkward shapes, against the reference.
//!
//! CANNBOT_TEST_PRODUCTS sets how many operators of each sort are tried. Each operator holds four.

use std::fmt::Write;

use cannbot_base::text::join;
use fastrand::Rng;

use super::writer::pick;
use super::{fault, report, setting};

const DTYPES: [&str; 4] = ["float16", "int8", "float32", "bfloat16"];
const PACKED: usize = 4;
const CASES: usize = 3;
/// Around a fractal, a square of bytes, a tile and a line of the cache.
const SIDES: [u64; 14] = [1, 1, 2, 7, 15, 16, 17, 31, 33, 48, 65, 129, 257, 300];
/// Several panels, a split, and rows too far apart for one copy.
const DEPTHS: [u64; 4] = [520, 1031, 4099, 70_001];

/// An operator that is put together from several.
#[derive(Default)]
struct Operator {
    inputs: Vec<String>,
    outputs: Vec<String>,
    compute: String,
    cases: [Vec<String>; CASES],
}

impl Operator {
    /// `sizes` gives each case's value of a dimension's first letter.
    fn input(&mut self, name: &str, dims: &[String], sizes: impl Fn(usize, &str) -> u64) {
        self.inputs.push(format!("{name}: 'T[{}]'", dims.join(", ")));
        for (number, case) in self.cases.iter_mut().enumerate() {
            case.push(format!("{name}: [{}]", join(dims.iter().map(|dim| sizes(number, dim)), ", ")));
        }
    }

    fn output(&mut self, number: usize, dtype: &str, expression: &str) {
        self.outputs.push(format!("y{number}: {}", if dtype == "int8" { "int32" } else { "T" }));
        writeln!(self.compute, "  y{number} = {expression}").unwrap();
    }

    fn spec(&self, dtype: &str) -> String {
        let cases = join(self.cases.iter().map(|case| format!("  - {{{}}}\n", case.join(", "))), "");
        let (inputs, outputs) = (self.inputs.join(", "), self.outputs.join(", "));
        format!(
            "name: graph\ndtypes: [{dtype}]\ninputs: {{{inputs}}}\noutputs: {{{outputs}}}\ncases:\n{cases}compute: |\n{}",
            self.compute
        )
    }
}

/// A factor with the axes `R` and `C`, as it is stored and as it is then seen.
const FACTORS: [(&str, &str); 9] = [
    ("R C", "$"),
    ("C R", "$.mT"),
    ("B R C", "$"),
    ("B C R", "$.mT"),
    ("R B C", "swapaxes($, 0, 1)"),
    ("R C B", "moveaxis($, -1, 0)"),
    ("R C", "flip($, 0)"),
    ("B 1 C R", "flip($, -1).mT"),
    ("C R", "maximum($, 0).mT"),
];

fn add_matmul(operator: &mut Operator, rng: &mut Rng, number: usize, dtype: &str) {
    let mut sizes = [(); CASES].map(|()| [rng.u64(1..4), pick(rng, &SIDES), pick(rng, &SIDES), pick(rng, &SIDES)]);
    sizes[CASES - 1] = [rng.u64(1..3), pick(rng, &SIDES[..8]), pick(rng, &DEPTHS), pick(rng, &SIDES[..8])];
    let size = |case: usize, dim: &str| "BMKN".find(&dim[..1]).map_or(1, |at| sizes[case][at]);
    let mut factor = |name: &str, rows: &str, columns: &str| {
        let ((stored, seen), name) = (pick(rng, &FACTORS), format!("{name}{number}"));
        let dim = |axis: &str| match axis {
            "1" => "1".to_owned(),
            _ => format!("{}{number}", axis.replace('R', rows).replace('C', columns)),
        };
        operator.input(&name, &Vec::from_iter(stored.split(' ').map(dim)), size);
        seen.replace('$', &name)
    };
    let product = format!("{} @ {}", factor("a", "M", "K"), factor("b", "K", "N"));
    let epilogues = ["$", "$ + c", "relu($ + c)", "relu($)", "c + $", "tanh($ / 99) * c", "softmax($ / 99 + c)"];
    let epilogue = pick(rng, &epilogues[..if dtype == "int8" { 5 } else { 7 }]);
    operator.input(&format!("c{number}"), &[format!("N{number}")], size);
    operator.output(number, dtype, &epilogue.replace('c', &format!("c{number}")).replace('$', &product));
}

fn add_convolution(operator: &mut Operator, rng: &mut Rng, number: usize, dtype: &str) {
    let (rank, is_transposed) = (pick(rng, &[1, 2, 2, 3]), rng.bool());
    let mut per_axis = |choices: &[u64]| Vec::from_iter((0..rank).map(|_| pick(rng, choices)));
    let (strides, dilations, paddings) = (per_axis(&[1, 1, 2, 2, 3]), per_axis(&[1, 1, 2, 3]), per_axis(&[0, 0, 1, 2]));
    let extras: Vec<u64> = strides.iter().map(|&stride| rng.u64(..stride)).collect();
    let is_depthwise = rng.u8(..4) == 0;

    // The batch, groups, the channels and the filters of a group, then the image's sizes and the kernel's.
    let sizes = [(); CASES].map(|()| {
        let channels = if is_depthwise { 1 } else { pick(rng, &[1, 3, 8, 17, 40]) };
        let filters = pick(rng, if is_depthwise { &[1, 1, 2, 3] } else { &[1, 5, 16, 35] });
        let kernel: Vec<u64> = (0..rank).map(|_| pick(rng, &[1, 2, 3, 3, 5][..7 - rank.max(2)])).collect();
        let image = (0..rank).map(|axis| dilations[axis] * kernel[axis] + 4 + rng.u64(..[600, 24, 5][rank - 1]));
        let image: Vec<u64> = image.collect();
        [
            vec![rng.u64(1..3), pick(rng, &[1, 1, 2, if is_depthwise { 19 } else { 3 }]), channels, filters],
            image,
            kernel,
        ]
        .concat()
    });
    let size = |case: usize, dim: &str| {
        let [batch, groups, channels, filters] = sizes[case][..4].try_into().unwrap();
        match dim.split_at(1) {
            ("N", _) => batch,
            ("C", _) => groups * channels,
            ("O", _) => groups * filters,
            ("G", _) => groups,
            ("P", _) => {
                if is_transposed {
                    filters
                } else {
                    channels
                }
            }
            (letter, rest) => sizes[case][4 + rest[..1].parse::<usize>().unwrap() + usize::from(letter == "K") * rank],
        }
    };
    let dims = |first: [&str; 2], letter: &str| {
        let axes = (0..rank).map(|axis| format!("{letter}{axis}"));
        Vec::from_iter(first.map(str::to_owned).into_iter().chain(axes).map(|dim| format!("{dim}_{number}")))
    };
    operator.input(&format!("x{number}"), &dims(["N", "C"], "S"), size);
    operator.input(&format!("w{number}"), &dims([if is_transposed { "C" } else { "O" }, "P"], "K"), size);
    operator.input(&format!("g{number}"), &[format!("G_{number}")], size);
    let groups = format!("{}_{number}", if is_depthwise { "C" } else { "G" });
    let (name, extra) = if is_transposed {
        ("conv_transpose", format!(", output_padding={extras:?}"))
    } else {
        ("conv", String::new())
    };
    let x = pick(rng, &["x$", "x$", "maximum(x$, 0)"]).replace('$', &number.to_string());
    let settings = format!("stride={strides:?}, padding={paddings:?}, dilation={dilations:?}, groups={groups}{extra}");
    operator.output(number, dtype, &format!("{name}{rank}d({x}, w{number}, {settings})"));
}

fn agree(sort: &str, add: fn(&mut Operator, &mut Rng, usize, &str)) {
    let first = setting("CANNBOT_TEST_FIRST_GRAPH", 0);
    let failure = |seed: u64| {
        let (mut operator, mut rng, dtype) =
            (Operator::default(), Rng::with_seed(seed), DTYPES[seed as usize % DTYPES.len()]);
        (0..PACKED).for_each(|number| add(&mut operator, &mut rng, number, dtype));
        let text = operator.spec(dtype);
        Some(report(&format!("{sort}_{seed}"), &text, &fault(&text, seed)?))
    };
    let seeds = first..first + setting("CANNBOT_TEST_PRODUCTS", DTYPES.len() as u64);
    assert_eq!(seeds.filter_map(failure).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn random_matrix_products_agree_with_the_reference() {
    agree("matmul", add_matmul);
}

#[test]
fn random_convolutions_agree_with_the_reference() {
    agree("convolution", add_convolution);
}
