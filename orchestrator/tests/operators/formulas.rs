//! Seeded random formulas on random shapes. CANNBOT_TEST_FORMULAS sets how many operators are tried.

use std::fmt::Write;

use fastrand::Rng;

use crate::{Project, build_in};

const OUTPUTS: usize = 3;
const UNARY: &str = "abs exp expm1 log log1p sqrt rsqrt sin cos tanh erf sigmoid floor ceil round sign relu gelu silu \
    softplus trunc atan erfc mish -";

struct Writer {
    rng: Rng,
    names: Vec<String>,
}

impl Writer {
    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        self.rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
    }

    fn value(&mut self, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        match if depth == 0 { 0 } else { self.rng.u8(..16) } {
            0 if self.rng.u8(..4) == 0 => self.pick("0 1 2 3 0.5 0.1 1.702 1e-3 (-2) alpha").to_owned(),
            0 => self.rng.choice(&self.names).unwrap().clone(),
            1..=5 => format!("{}({})", self.pick(UNARY), self.value(below)),
            6..=10 => format!("({} {} {})", self.value(below), self.pick("+ + - - * * * / // % **"), self.value(below)),
            11 => format!("{}({}, {})", self.pick("maximum minimum"), self.value(below), self.value(below)),
            12 => format!("clip({}, {}, {})", self.value(below), self.pick("-1 0 None"), self.pick("1 6 alpha")),
            13 => format!("cast({}, {})", self.value(below), self.pick("T float16 bfloat16 float32")),
            14 => format!("({} * {})", self.condition(below), self.value(below)),
            _ => format!("where({}, {}, {})", self.condition(below), self.value(below), self.value(below)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        match if depth == 0 { 0 } else { self.rng.u8(..5) } {
            3 => format!("({} {} {})", self.condition(below), self.pick("& | ^"), self.condition(below)),
            4 => format!("(~{})", self.condition(below)),
            _ => format!("({} {} {})", self.value(below), self.pick("< <= > >= == !="), self.value(below)),
        }
    }
}

fn random_spec(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), names: ["a", "b", "c"].map(String::from).to_vec() };
    let dtype = ["float16", "bfloat16", "float32"][seed as usize % 3];
    let shape: Vec<u32> = (0..writer.rng.usize(1..=4)).map(|_| writer.rng.u32(1..24)).collect();
    let inputs = "{a: 'T[...]', b: 'T[...]', c: 'T[...]'}";
    let mut spec = format!("name: random\ndtypes: [{dtype}]\ninputs: {inputs}\nattrs: {{alpha: 1.25}}\n");
    writeln!(
        spec,
        "cases: [{{a: {shape:?}, b: {shape:?}, c: {shape:?}}}]\noutputs: {{y0: T, y1: T, y2: T}}\ncompute: |"
    )
    .unwrap();
    for name in ["s".to_owned()].into_iter().chain((0..OUTPUTS).map(|index| format!("y{index}"))) {
        writeln!(spec, "  {name} = {}", writer.value(3)).unwrap();
        writer.names.push(name);
    }
    spec
}

#[test]
fn random_formulas_agree_with_the_reference() {
    let count = std::env::var("CANNBOT_TEST_FORMULAS").map_or(6, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for seed in 0..count {
        let reply = build_in(&Project::new(), &random_spec(seed));
        // A random formula may well be ill-conditioned, or slower than its cheapest form. Any other remark is our fault.
        let is_excused = |rule: &serde_json::Value| rule == "ill-conditioned" || rule == "far-from-roofline";
        if reply.code != 0 || !reply.findings().iter().all(|finding| is_excused(&finding["rule"])) {
            failures.push(format!(
                "{}{} {}\n",
                random_spec(seed),
                reply.result()["message"],
                reply.result()["findings"]
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn formulas_that_strain_the_buffers_agree_with_the_reference() {
    let many_rows = Vec::from_iter((0..34).map(|row| format!("w[{row}]"))).join(" + x * ");
    for (signature, formula) in [
        // A line that is spread in two passes, and is a term of a sum in between.
        (
            "dtypes: [float32], inputs: {x: 'T[N, D]'}, cases: [{x: [2, 60000]}]",
            "m = mean(x, -1, keepdims=True); t = m + 2.0 * mean(where(x > m, x, 0.0), -1, keepdims=True); y = (x - m) * t",
        ),
        // The index needs a larger slot than the source, which is widened through another buffer.
        (
            "dtypes: [int16], inputs: {t: 'T[V]', i: {type: 'int32[K]', range: [0, V]}}, cases: [{t: [12000], i: [64000]}]",
            "y = t[i[::4]]",
        ),
        // More rows than a core can keep.
        (
            "dtypes: [float32], inputs: {x: 'T[N, D]', w: 'T[34, D]'}, cases: [{x: [512, 64], w: [34, 64]}]",
            &format!("y = max(x, -1, keepdims=True) * (x * {many_rows})"),
        ),
    ] {
        let spec = format!("{{name: op, {signature}, outputs: {{y: T}}, compute: '{formula}'}}");
        build_in(&Project::new(), &spec).expect_exit(0);
    }
}
