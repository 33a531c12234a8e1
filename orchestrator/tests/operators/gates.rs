//! The gates can fail: each fault that is planted in a generated operator is caught and diagnosed.

use cannbot_base::rules::{self, Rule};

use crate::{Project, Reply, build_in, built};

const KERNEL: &str = "ops/op/op_kernel.asc";
const TILING: &str = "ops/op/op_tiling.h";
const BARRIER: &str = "AscendC::PipeBarrier<PIPE_V>();";

fn operator(dtype: &str, compute: &str, more: &str) -> String {
    format!(
        "{{name: op, dtypes: [{dtype}], inputs: {{x: T}}, outputs: {{y: T}}, cases: [{{x: [4, 2048]}}], compute: '{compute}', {more}}}"
    )
}

/// Verifies with one edit, and takes the edit back.
fn verify_with(project: &Project, file: &str, old: &str, new: &str) -> Reply {
    let original = project.read(file);
    project.edit(file, old, new);
    let reply = project.run(&["verify", "ops/op"]);
    project.write(file, original);
    reply
}

#[track_caller]
fn expect_caught(reply: Reply, rule: &str, help: &str) {
    let reply = reply.expect_exit(1);
    let is_it =
        |finding: &serde_json::Value| finding["rule"] == rule && finding["help"].as_str().unwrap().contains(help);
    assert!(reply.result()["verdict"] == "FAIL" && reply.findings().iter().any(is_it), "{:#}", reply.result());
}

#[test]
fn planted_faults_are_caught_with_their_causes() {
    let project = built(&operator("float16", "y = abs(x)", ""));
    let abs = "AscendC::Abs(yLocal, xLocal, count);";
    let copy_out = "AscendC::DataCopyPad(yGm[offset], yLocal, Exactly<T>(count));";
    let faults = [
        (KERNEL, "AscendC::Abs(", "AscendC::Relu(", "wrong-result", "only negative inputs"),
        (KERNEL, "offset < length;", "offset + tiling.tileLength <= length;", "output-not-written", "tail is dropped"),
        (KERNEL, copy_out, "AscendC::DataCopy(yGm[offset], yLocal, count);", "copy-truncated", ""),
        (
            KERNEL,
            abs,
            &format!("{abs} if (count > 1000) yLocal.SetValue(1000, Real(77));"),
            "wrong-result",
            "single elements",
        ),
        (KERNEL, copy_out, "", "output-not-written", "never copied out"),
        (
            KERNEL,
            "? remaining : tiling.coreLength;",
            "? remaining : tiling.coreLength - 1;",
            "output-not-written",
            "split over cores",
        ),
        (
            KERNEL,
            "GetBlockIdx()) * tiling.coreLength;",
            "GetBlockIdx()) * (tiling.coreLength + 1);",
            "output-not-written",
            "split over cores",
        ),
        (KERNEL, "? remaining : tiling.coreLength;", "? remaining : tiling.coreLength + 1;", "cross-core-race", ""),
        (KERNEL, "xGm[offset]", "xGm[0]", "wrong-result", "first tile"),
        (KERNEL, "xQueue.FreeTensor(xLocal);", "", "deadlock", ""),
        (KERNEL, abs, "AscendC::Abs(yLocal, xLocal, count)", "compile-error", ""),
        (
            TILING,
            "DivideUp(tiling.totalLength, tiling.coreLength));",
            "tiling.totalLength / tiling.coreLength);",
            "output-not-from-kernel",
            "",
        ),
        (TILING, "184 * 1024", "200 * 1024", "ub-overflow", ""),
    ];
    for (file, old, new, rule, help) in faults {
        expect_caught(verify_with(&project, file, old, new), rule, help);
    }
    project.run(&["verify", "ops/op"]).expect_clean();
}

#[test]
fn faults_in_a_reduction_are_caught_with_their_causes() {
    let project = built(&operator("float16", "y = sum(x, -1)", ""));
    let reduce = "Reduce<Combine::SUM, float>(core, line0, temp0, tile);";
    let over = |columns: &str| format!("Tile cut = tile; cut.columns = {columns}; {}", reduce.replace("tile)", "cut)"));
    let through_half = format!(
        "{reduce} const auto halves = core.scratch.ReinterpretCast<half>();
        AscendC::Cast(halves, line0, AscendC::RoundMode::CAST_RINT, line.columns); Barrier();
        AscendC::Cast(line0, halves, AscendC::RoundMode::CAST_NONE, line.columns); Barrier();"
    );
    let faults = [
        // Only where a row is longer than a tile, which no requested shape is.
        (reduce, over("tile.columns - (tile.column != 0 && tile.columns > 1)"), "wrong-result", "one is dropped"),
        (reduce, over("tile.pitch"), "uninitialized-read", ""),
        (reduce, through_half, "wrong-result", ""),
        ("line, 0, core.grid.parts);", "line, 0, core.grid.parts - 1);".to_owned(), "wrong-result", "one is dropped"),
    ];
    for (old, new, rule, help) in faults {
        expect_caught(verify_with(&project, KERNEL, old, &new), rule, help);
    }
    let coverage = project.read("ops/op/docs/WALKTHROUGH.md");
    assert!(coverage.contains("| 1.streamed |") && coverage.contains("| 1.split |"), "{coverage}");
}

#[test]
fn an_index_out_of_range_must_be_reported() {
    let project = built(
        "{name: op, dtypes: [float16], inputs: {x: 'T[V]', i: 'int32[N]'}, outputs: {y: T}, compute: 'y = x[i]', \
         cases: [{x: [50], i: [70]}]}",
    );
    let reply = verify_with(&project, "ops/op/op_host.asc", "CheckStatus(device, workspace);", "");
    expect_caught(reply, "wrong-result", "check each index");
}

#[test]
fn a_bias_of_twice_the_tolerance_is_caught_in_every_dtype() {
    for (dtype, stated, limit) in [
        ("float16", "", 2f64.powi(-10)),
        ("bfloat16", "", 2f64.powi(-7)),
        ("float32", "", 2f64.powi(-13)),
        ("float32", "tolerance: 0.01", 0.01),
    ] {
        let project = built(&operator(dtype, "y = exp(x)", stated));
        let exp = "AscendC::Exp(yLocal, xLocal, count);";
        let biased =
            |share: f64| format!("{exp} {BARRIER} AscendC::Muls(yLocal, yLocal, {:?}f, count);", 1.0 + share * limit);
        expect_caught(verify_with(&project, KERNEL, exp, &biased(2.0)), "wrong-result", "same share");
        if !stated.is_empty() {
            assert_eq!(verify_with(&project, KERNEL, exp, &biased(0.5)).expect_clean().result()["tolerance"], limit);
        }
    }
}

#[test]
fn subtle_numerical_faults_are_caught() {
    let project = built(&operator("float32", "y = where(x >= a, x, 0)", "attrs: {a: 0.75}"));
    expect_caught(verify_with(&project, KERNEL, "CMPMODE::GE", "CMPMODE::GT"), "wrong-result", "");
    expect_caught(verify_with(&project, KERNEL, "tiling.aScalar", "0.75f"), "wrong-result", "");

    // gelu through 1 + erf loses its negative tail; this is what the kernel would then compute.
    let project = built(&operator("float32", "y = gelu(x)", ""));
    let other = built(&operator("float32", "y = (erf(x * sqrt(0.5)) * 0.5 + 0.5) * x", ""));
    [KERNEL, TILING].into_iter().for_each(|file| project.write(file, other.read(file)));
    expect_caught(project.run(&["verify", "ops/op"]), "wrong-result", "");
}

#[test]
fn frozen_cases_cannot_be_removed_and_added_ones_are_run() {
    let project = built(&operator("float16", "y = abs(x)", ""));
    let passed = || project.run(&["verify", "ops/op"]).expect_clean().result()["cases"]["passed"].as_u64().unwrap();
    let before = passed();
    project
        .write("ops/op/tests/cases.json", r#"{"format": 1, "cases": [{"dtype": "fp16", "shapes": {"x": [7, 11]}}]}"#);
    assert_eq!(passed(), before + 1);

    project.edit("ops/op/.cannbot/state.json", "y = abs(x)", "y = relu(x)");
    assert!(project.run(&["verify", "ops/op"]).expect_exit(2).message().contains("hash"));
}

#[test]
fn a_failure_goes_through_debug_to_a_report() {
    let project = Project::new();
    let template =
        include_str!("../../../templates/map/kernel.asc.hbs").replace("Gm[offset], Exactly", "Gm[0], Exactly");
    project.write(".cannbot/templates/map/kernel.asc.hbs", template);
    let reply = project.run(&["run", "绝对值 float32"]).expect_exit(1);
    let finished = reply.events.iter().filter(|event| event["event"] == "stage_finished");
    let verdicts: Vec<_> = finished.map(|event| event["verdict"].as_str().unwrap_or("-")).collect();
    assert_eq!(verdicts[..6], ["PASS", "PASS", "PASS", "FAIL", "FAIL", "-"]);
    let debug = project.read("ops/abs/docs/DEBUG.md");
    assert!(debug.contains("只有第一个 tile 正确") && debug.contains("（核 0，tile 1）"), "{debug}");
    assert!(project.read("ops/abs/README.md").contains("**FAIL**"));

    // Evidence holds only for the sources that it was gathered on.
    project.run(&["resume", "ops/abs"]).expect_exit(1);
    project.edit("ops/abs/abs_kernel.asc", "Gm[0], Exactly", "Gm[offset], Exactly");
    project.run(&["resume", "ops/abs"]).expect_clean();
    assert!(project.read("ops/abs/README.md").contains("**PASS**"));
}

/// A gate's example is a spec, or a diff against a copy of an operator for `y = abs(x)`.
fn run_example(example: &str, abs: &Project) -> Reply {
    let project = Project::new();
    let Some(diff) = example.strip_prefix("--- ") else { return build_in(&project, example) };
    assert!(project.command("cp").arg("-a").arg(abs.path("ops")).arg(".").status().unwrap().success());
    let side =
        |sign| diff.lines().filter_map(|line| line.strip_prefix(sign)).map(str::trim).collect::<Vec<_>>().join("\n");
    project.edit(&format!("ops/op/{}", diff.lines().next().unwrap()), &side('-'), &side('+'));
    project.run(&["resume", "ops/op"])
}

#[test]
fn the_examples_of_the_gates_rules_hold() {
    use rules::gates::*;
    let rules: [&Rule; 10] = [
        &WRONG_RESULT,
        &OUTPUT_NOT_WRITTEN,
        &MISSING_OUTPUT,
        &OUTPUT_NOT_FROM_KERNEL,
        &BAD_TILING_REPORT,
        &ILL_CONDITIONED,
        &FROZEN_FILE_CHANGED,
        &OVER_TIME_LIMIT,
        &FAR_FROM_ROOFLINE,
        &TOO_SLOW,
    ];
    let [usual, large] = ["", "cases: [{x: [1024, 4096]}]"].map(|cases| {
        built(&format!(
            "name: op\ndtypes: [float16]\ninputs: {{x: T}}\noutputs: {{y: T}}\ncompute: y = abs(x)\n{cases}"
        ))
    });
    for rule in rules {
        let reports = |reply: &Reply| reply.findings().iter().any(|finding| finding["rule"] == rule.id);
        let abs = if rule.id == TOO_SLOW.id { &large } else { &usual };
        let bad = run_example(rule.bad_example().unwrap(), abs);
        assert!(
            reports(&bad) && bad.code == i32::from(rule.severity == cannbot_base::Severity::Error),
            "{}: {:#}",
            rule.id,
            bad.result()
        );
        let good = run_example(rule.good_example().unwrap(), abs).expect_exit(0);
        assert!(!reports(&good), "{}: {:#}", rule.id, good.result());
    }
}

#[test]
fn a_kernel_that_did_not_build_is_verified_once_it_is_mended() {
    let project = Project::new();
    let template = include_str!("../../../templates/map/kernel.asc.hbs");
    project.write(".cannbot/templates/map/kernel.asc.hbs", template.replace("kernel.Process();", "kernel.Proces();"));
    build_in(&project, "abs, float16").expect_exit(1);
    project.edit("ops/abs/abs_kernel.asc", "Proces()", "Process()");
    project.run(&["resume", "ops/abs"]).expect_clean();
}
