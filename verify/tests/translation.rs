//! Each of PyTorch's operators means in its imported spec what it means in PyTorch. No kernel is built here.

#![expect(clippy::print_stdout, reason = "this is its own test harness")]

use std::path::Path;

use cannbot_base::{Chip, ErrorKind};
use cannbot_verify::origin::{self, Imported};

/// `None` if it was skipped.
type Test = fn() -> Option<()>;

const LIMIT: u64 = 20_000;
const TESTS: [(&str, Test); 3] = [
    ("specs_agree_with_pytorch", specs_agree_with_pytorch),
    ("convolutions_keep_their_kernels_while_equal_sizes_part", convolutions_keep_their_kernels_while_equal_sizes_part),
    ("attention_keeps_its_heads_while_its_scores_shrink", attention_keeps_its_heads_while_its_scores_shrink),
];

fn main() {
    cannbot_device::sim::child::run_if_requested();
    let filters: Vec<String> = std::env::args().skip(1).filter(|filter| !filter.starts_with('-')).collect();
    for (name, test) in
        TESTS.into_iter().filter(|(name, _)| filters.iter().all(|filter| name.contains(filter.as_str())))
    {
        println!("test {name} ... {}", test().map_or("skipped: no PyTorch", |()| "ok"));
    }
}

/// The operators, each of which has been held to PyTorch's answers. `None` without PyTorch.
fn faithful(path: &str, max_elements: u64) -> Option<Vec<Imported>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path);
    let imported = match origin::import(&path, &Chip::named("Ascend910B2").unwrap(), max_elements) {
        Err(error) if error.kind() == ErrorKind::Environment && std::env::var_os("CI").is_none() => return None,
        imported => imported.unwrap_or_else(|error| panic!("{}", error.render())),
    };
    let report = |Imported { spec, origin, answers }: &Imported| {
        let wrong = origin.mistranslations(spec, answers).unwrap_or_else(|error| vec![error.to_string()]);
        (!wrong.is_empty()).then(|| format!("{}\n{}\n", spec.source.text, wrong.join("\n")))
    };
    let reports: String = imported.iter().filter_map(report).collect();
    assert!(reports.is_empty(), "{reports}");
    Some(imported)
}

/// A model whose spec has these lines, and the reduced sizes of its first input.
fn reduced_model(file: &str, lines: &[&str]) -> Option<(Imported, Vec<u64>)> {
    let imported = faithful(&format!("models_of_torch/{file}"), LIMIT)?.remove(0);
    let text = imported.spec.source.text.to_string();
    for line in lines {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
    let shapes = &imported.spec.cases[0];
    assert!(shapes.iter().all(|shape| shape.elements() <= LIMIT), "{text}");
    let first = shapes[0].dims().to_vec();
    Some((imported, first))
}

fn specs_agree_with_pytorch() -> Option<()> {
    assert_eq!(faithful("operators_of_torch", origin::DEFAULT_MAX_ELEMENTS)?.len(), 11);
    Some(())
}

fn convolutions_keep_their_kernels_while_equal_sizes_part() -> Option<()> {
    let lines = [
        "x: T[N, 4 * M, H, W]",
        "down_weight: T[K, M, 5, 5]",
        "t = relu(conv2d(x, down_weight, bias, stride=2, padding=[2, 1], groups=4))",
        "y = conv_transpose2d(t, up_weight, stride=2, output_padding=1)",
    ];
    let (Imported { spec, origin, .. }, x) = reduced_model("hourglass.py", &lines)?;
    assert!(x[0] == 2 && x[1] > x[2] && x[2] != x[3], "{x:?}");
    // The frozen sizes serve for another seed.
    assert_eq!(origin.mistranslations(&spec, &origin.answers(1).unwrap()).unwrap(), Vec::<String>::new());
    Some(())
}

fn attention_keeps_its_heads_while_its_scores_shrink() -> Option<()> {
    let lines = ["x: T[B, M, K]", "in_proj_weight: T[3 * K, K]", "2, [4, -1])", "attention(q, k, v, attn_mask=~"];
    let (_, x) = reduced_model("masked_heads.py", &lines)?;
    assert!(x[0] * 4 * x[1] * x[1] <= LIMIT && x[1] % 2 == 1, "{x:?}");
    Some(())
}
