//! Bad specs: what the user is told, and where.

mod support;

use cannbot_base::text;
use support::{parse, with_compute};

const GOOD: &str = "\
name: scale
dtypes: [float16]
inputs:
  x: T[..., D]
  b: T[..., D]
attrs:
  gain: 2.0
outputs:
  y: T
compute: |
  s = x + b  # 求和
  y = gain * s
cases:
  - {x: [4, 8], b: [4, 8]}
";

/// Each replaces the first text with the second, and must be shown where the third starts.
const EDITS: &[(&str, &str, &str)] = &[
    ("name: scale", "name: ../scale", "../scale"),
    ("name: scale", "name: scale\nname: again", "name: again"),
    ("name: scale", "name: scale\nformat: 2", "2\ndtypes"),
    ("inputs:", "imputs:", "imputs"),
    ("[float16]", "[float16, flaot32]", "flaot32"),
    ("[float16]", "[float64]", "float64"),
    ("[float16]", "[]", "dtypes"),
    ("  b: T", "  x: T", "x: T[..., D]\nattrs"),
    ("  b: T", "\tb: T", "\tb"),
    ("b: T[..., D]", "b: U[..., D]", "dtypes"),
    ("b: T[..., D]", "b: T[..., D", "[..., D\n"),
    ("b: T[..., D]", "b: T[..., ...]", "...]"),
    ("b: T[..., D]", "b: T[D]", "{x"),
    ("b: T[..., D]", "b: T[-1]", "T[-1]"),
    ("b: T[..., D]", "b: {type: T, range: [1, 1]}", "[1, 1]"),
    ("b: T[..., D]", "b: {type: T, rnage: [0, 1]}", "rnage"),
    ("gain: 2.0", "gain: high", "high"),
    ("gain: 2.0", "gain: .nan", ".nan"),
    ("gain: 2.0", "b: 2.0", "b: 2.0"),
    ("  y: T", "  y: T[E]", "T[E]"),
    ("  y: T", "  out: T", "out:"),
    ("gain * s", "gian * s", "gian"),
    ("gain * s", "sigmod(s)", "sigmod"),
    ("gain * s", "relu * s", "relu"),
    ("gain * s", "gain * (s", "(s\n"),
    ("gain * s", "gain *", "*\n"),
    ("gain * s", "2s", "2s"),
    ("gain * s", "gain × s", "×"),
    ("gain * s", "s ^ 2", "s ^"),
    ("gain * s", "s.abs", "s.abs"),
    ("gain * s", "sum(s, axis=2)", "sum"),
    ("gain * s", "max(s, axis=gain)", "gain)"),
    ("gain * s", "mean(s, -1, 1)", "1)"),
    ("gain * s", "s + b[:, :3]", "s + b["),
    ("gain * s", "s[:, :gain]", "gain]"),
    ("gain * s", "s[s > 0]", "s > 0"),
    ("gain * s", "take(s, b, 0)", "b, 0"),
    ("gain * s", "s[::0]", "0]"),
    ("gain * s", "s.ndim", "s.ndim"),
    ("gain * s", "split(s, 2)", "split"),
    ("gain * s", "squeeze(s)", "squeeze"),
    ("gain * s", "reshape(s, -1, -1)", "-1, -1"),
    ("gain * s", "scatter(s, int32(b), s)", "scatter"),
    ("gain * s", "max_pool1d(s, 2, padding=2)", "max_pool1d"),
    ("gain * s", "rms_norm(s, b, 0.5)", "0.5"),
    ("gain * s", "F.conv2d(s, b, stride=0)", "F.conv2d"),
    ("y = gain * s", "y, z = s", "s\ncases"),
    ("y = gain * s", "y[0] = s", "[0]"),
    ("  y: T", "  y: T[D]", "gain * s"),
    ("  y: T", "  y: T\n  x: float32", "float32"),
    ("b: T[..., D]", "b: {type: T, count: 0}", "0}"),
    ("x: T[..., D]", "x: {type: T, default: 1}", "1}"),
    ("attrs:", "params: {gain: 1}\nattrs:", "gain: 2.0"),
    ("b: [4, 8]", "b: [4, 8], attrs: {gian: 1}", "gian"),
    ("gain * s", "s @ 2", "s @ 2"),
    ("gain * s", "0 < s < 1", "< 1"),
    ("gain * s", "where(s > 0, s)", "where"),
    ("gain * s", "abs(s, 7)", "7"),
    ("gain * s", "elu(s, beta=7)", "7"),
    ("gain * s", "gelu(s, approximate='fast')", "'fast'"),
    ("gain * s", "cast(s, float64)", "float64"),
    ("y = gain * s", "gain * s", "* s"),
    ("cases:", "tolerance: 2\ncases:", "2\ncases"),
    ("cases:", "reference: pass\ncases:", "reference"),
    ("b: [4, 8]", "b: [4, -8]", "-8"),
    ("b: [4, 8]", "b: [8]", "{x"),
    ("b: [4, 8]", "c: [4, 8]", "c: "),
    (", b: [4, 8]", "", "{x"),
];

#[test]
fn each_mistake_is_named_and_located() {
    parse(GOOD).unwrap();
    let shown = EDITS.iter().map(|&(from, to, place)| {
        let text = GOOD.replacen(from, to, 1);
        let error = parse(&text).expect_err(to);
        assert_eq!(error.place().map(|(_, span)| span.start), text.find(place), "{to}: {error}");
        anstream::adapter::strip_str(&error.render()).to_string()
    });
    insta::assert_snapshot!(shown.collect::<Vec<_>>().join("\n\n"));
}

#[test]
fn limits_are_stated() {
    let repeated = |count: usize, line: fn(usize) -> String| text::join((0..count).map(line), "\n");
    let formulas = [
        (format!("out = {}x{}", "(".repeat(65), ")".repeat(65)), "limit of 64"),
        (format!("out = {}x", "-".repeat(30_000)), "limit of 64"),
        (format!("out = {}x", "x ** ".repeat(10_000)), "limit of 64"),
        (format!("out = {}x", "x if y else ".repeat(5_000)), "limit of 64"),
        (format!("out = {}x", "x + ".repeat(10_000)), "limit of 256"),
        (format!("out = x\n{}", repeated(400, |_| "out = mish(out)".to_owned())), "limit of 2000"),
        (format!("out = x\n{}", repeated(40, |_| "out = [out, out]".to_owned())), "limit of 256"),
        ("out = [0] * 10 ** 12".to_owned(), "limit of 256"),
        ("out = split(x, 10 ** 9)".to_owned(), "limit of 256"),
        (format!("out = {}x{}", "len([".repeat(9), " for n in range(99)])".repeat(9)), "limit of 200000"),
        (format!("out = x # {}", "长".repeat(30_000)), "limit of 65536 bytes"),
        (format!("out = x # {}", "x".repeat(300_000)), "limit of 256 KiB"),
    ];
    for (compute, limit) in formulas {
        let error = with_compute(&compute).unwrap_err();
        assert!(error.message().contains(limit), "{limit}: {error}");
    }
    let edits = [
        ("scale", "s".repeat(49), "limit of 48"),
        ("2.0", format!("{}{}", "[".repeat(50_000), "]".repeat(50_000)), "limit of 32"),
        ("  gain: 2.0", repeated(33, |index| format!("  a{index}: 1")), "limit of 32"),
        ("  b: T[..., D]", repeated(16, |index| format!("  b{index}: T")), "limit of 16"),
        ("  - {x: [4, 8], b: [4, 8]}", repeated(65, |n| format!("  - {{x: [{n}], b: [{n}]}}")), "limit of 64"),
        ("[4, 8]", "[1, 1, 1, 1, 1, 1, 1, 1, 1]".to_owned(), "limit is 8"),
        ("[4, 8]", "[32768, 32768]".to_owned(), "limit is 2 GiB"),
        ("[4, 8]", "[4294967296, 4294967296]".to_owned(), "limit is 2^40"),
    ];
    for (from, to, limit) in edits {
        let error = parse(&GOOD.replace(from, &to)).unwrap_err();
        assert!(error.message().contains(limit), "{limit}: {error}");
    }
}

#[test]
fn what_is_just_inside_the_limits_is_read() {
    with_compute(&format!("out = {}x{}", "sin(".repeat(64), ")".repeat(64))).unwrap();
    with_compute(&format!("out = {}x", "x + ".repeat(255))).unwrap();
    with_compute(&format!("out = x{}", ".abs()".repeat(255))).unwrap();
    with_compute(&format!("out = pad(x, [(1, 1)] * 4, 'reflect'){}", ".abs()".repeat(250))).unwrap();
}
