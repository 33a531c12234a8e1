//! Each role at honest work.

use serde_json::json;

use crate::crew::*;
use crate::scripted::Step;

#[test]
fn a_request_becomes_a_spec_that_is_repaired_from_the_diagnostics() {
    let misspelt = SPEC.replace("abs(x)", "abss(x)");
    let remark = |line| {
        let remark = json!({"file": "spec.yaml", "line": line, "message": "the gain\nis unused", "help": "ask"});
        Step::call("submit_review", json!({"findings": [remark]}))
    };
    let crew = Crew::new(
        Script::default()
            .task(Role::Architect, [submit_spec(&misspelt), submit_spec(SPEC)])
            .task(Role::Reviewer, [remark(500), remark(7)]),
    );
    let reply = crew.run(WORDY).expect_exit(0);
    let complaint = &crew.told(Role::Architect)[0];
    ["spec.yaml:7", "abss(x)", "`abs`"].iter().for_each(|part| assert_has(complaint, part));
    assert!(crew.asked(Role::Architect)[0].mentions("y = |x| in float32"));
    assert_eq!(crew.read("spec.yaml"), SPEC);
    assert_eq!(reply.result()["kernel_author"], "compiler");
    assert!(crew.asked(Role::Developer).is_empty());

    assert_has(&crew.told(Role::Reviewer)[0], "spec.yaml:500 is not a line");
    let remark = finding(&reply, "reviewer-remark");
    assert_eq!((&remark["line"], &remark["message"]), (&json!(7), &json!("the gain is unused")));
    assert_eq!(reply.result()["verdict"], "PASS_WITH_NOTES");

    let walkthrough = crew.read("docs/WALKTHROUGH.md");
    for (role, turns) in [("analyst", 1), ("architect", 2), ("tester", 1), ("reviewer", 2)] {
        let (usage, input, output) = (&reply.result()["usage"][role], turns * 100, turns * 10);
        assert_eq!([&usage["turns"], &usage["input_tokens"], &usage["output_tokens"]], [turns, input, output]);
        assert_has(&walkthrough, &format!("| {role} | {turns} | {input} | {output} |"));
        assert_has(&crew.read("docs/report.html"), &format!("<td>{role}</td><td>{turns}</td><td>{input}</td>"));
    }
    assert_eq!(crew.project.path("ops").read_dir().unwrap().count(), 1);
}

#[test]
fn an_ambiguous_request_ends_in_the_question_and_leaves_no_folder() {
    for role in [Role::Analyst, Role::Architect] {
        let question = Step::call("ask_user", json!({"question": "按行还是按列？"}));
        let crew = Crew::new(Script::default().task(role, [question]));
        assert_has(crew.run(WORDY).expect_exit(2).message(), "按行还是按列？");
        assert!(!crew.project.path("ops").exists());
    }
}

#[test]
fn a_chip_that_is_not_modelled_is_refused_before_a_model_can_overlook_it() {
    let crew = Crew::new(Script::default());
    assert_has(crew.run(&format!("{WORDY}，在Ascend310P3上")).expect_exit(2).message(), "Ascend310P3");
    assert!(crew.model.requests().is_empty());
}

#[test]
fn a_planted_race_is_mended_in_the_debug_stage() {
    let mend = edit(COMPUTE, &format!("{BARRIER}\n        {COMPUTE}"));
    let racing = kernel_with(&format!("{BARRIER}\n        "), "");
    let crew = Crew::new(Script::writing(&racing).task(Role::Developer, [mend, run_cases()]));
    let reply = crew.freeform().expect_exit(0);
    assert_eq!(course(&reply), "implementation verify! debug verify performance report");

    let line = racing.lines().position(|line| line.contains(COMPUTE)).unwrap() + 1;
    let repair = task_of(crew.asked(Role::Developer).last().unwrap());
    ["pipe-race", &format!("{KERNEL_FILE}:{line}")].iter().for_each(|part| assert_has(&repair, part));
    assert_has(crew.told(Role::Developer).last().unwrap(), " 0 failed, 0 not run");
    assert_eq!(crew.read(KERNEL_FILE), KERNEL);
    assert_eq!(reply.result()["kernel_author"], "model");
    assert_has(&crew.read("docs/DEBUG.md"), "pipe-race");
}

#[test]
fn a_repair_for_the_worse_is_rolled_back() {
    let partly_right = kernel_with(COMPUTE, "Abs(tile, tile, count < 64 ? count : 64);");
    let worse = write(KERNEL_FILE, &kernel_with(COMPUTE, "Exp(tile, tile, count);"));
    let crew = Crew::new(Script::writing(&partly_right).task(Role::Developer, [worse.step()]));
    let reply = crew.freeform().expect_exit(1);
    assert_eq!(course(&reply), "implementation verify! debug verify! debug! report");
    assert_eq!(crew.read(KERNEL_FILE), partly_right);
    assert!(reply.result()["cases"]["passed"].as_u64() > Some(5));
    assert_has(&crew.read("docs/WALKTHROUGH.md"), "A repair was rolled back");
    assert_has(&task_of(crew.asked(Role::Developer).last().unwrap()), "A repair was rolled back");
}

#[test]
fn debugging_ends_at_its_limit() {
    let broken = |attempt| kernel_with(COMPUTE, &format!("Attempt{attempt}();"));
    let again = |script: Script, attempt| script.task(Role::Developer, [write(KERNEL_FILE, &broken(attempt)).step()]);
    let crew = Crew::new((1..9).fold(Script::writing(&broken(0)), again));
    let reply = crew.freeform().expect_exit(1);
    assert_eq!(course(&reply), "implementation! debug verify! debug verify! debug verify! report");
    assert_eq!(crew.read(KERNEL_FILE), broken(3));
    assert_eq!(finding(&reply, "compile-error")["file"], KERNEL_FILE);
    assert_eq!(reply.result()["cases"]["passed"], 0);
}

#[test]
fn an_objection_and_its_answer_go_to_the_walkthrough() {
    let objection = Step::call("object_to_design", json!({"objection": "One core is enough here."}));
    let crew = Crew::new(
        Script::default()
            .task(Role::Developer, [objection, sources(KERNEL, TILING).step()])
            .task(Role::Adviser, [Step::text("Agreed, for shapes this small.")]),
    );
    crew.freeform().expect_exit(0);
    assert!(crew.asked(Role::Adviser)[0].mentions("One core is enough here."));
    assert_eq!(crew.told(Role::Developer)[0], "Agreed, for shapes this small.");
    let walkthrough = crew.read("docs/WALKTHROUGH.md");
    ["One core is enough here.", "Agreed, for shapes this small."]
        .iter()
        .for_each(|part| assert_has(&walkthrough, part));
}

/// Has the tuner replace a kernel that is right and slow, and gives that kernel.
fn tune(tuned: &str) -> (Crew, String) {
    let wait = "for (uint32_t turn = 0; offset == 0 && turn < TILE_LENGTH; ++turn) {\n        }\n        ";
    let slow = kernel_with(COMPUTE, &format!("{wait}{COMPUTE}"));
    let crew = Crew::new(Script::writing(&slow).task(Role::Tuner, [write(KERNEL_FILE, tuned).step()]));
    let reply = crew.freeform().expect_exit(0);
    let notes = reply.findings().iter().filter(|finding| finding["rule"] == "far-from-roofline");
    let is_slow = notes.filter_map(|note| note["message"].as_str()).any(|message| message.contains("[4, 64]"));
    assert_eq!(is_slow, crew.read(KERNEL_FILE) == slow);
    (crew, slow)
}

#[test]
fn a_faster_kernel_is_kept() {
    let (crew, _) = tune(KERNEL);
    assert_eq!(crew.read(KERNEL_FILE), KERNEL);
    let time = |round| {
        let record: serde_json::Value =
            serde_json::from_str(&crew.read(&format!("perf/round_00{round}/timings.json"))).unwrap();
        record["timings"][0]["duration_us"].as_f64().unwrap()
    };
    assert!(time(2) < time(1));
}

#[test]
fn a_tuned_kernel_that_is_wrong_or_no_faster_is_rolled_back() {
    let slower = format!("for (uint32_t turn = 0; offset == 0 && turn < 2 * TILE_LENGTH; ++turn) {{}}\n{COMPUTE}");
    for (compute, reason) in [("", "it failed verification"), (slower.as_str(), "µs against")] {
        let (crew, slow) = tune(&kernel_with(COMPUTE, compute));
        assert_eq!(crew.read(KERNEL_FILE), slow);
        assert_has(&crew.read("docs/WALKTHROUGH.md"), reason);
    }
}

#[test]
fn a_remark_on_the_kernel_goes_back_to_the_developer_who_cannot_make_it_worse() {
    let remark = json!({"file": KERNEL_FILE, "line": 3, "message": "a late NaN is lost", "help": "carry it"});
    let twice = format!("{COMPUTE}\n        {COMPUTE}");
    for (change, is_kept) in [(twice.as_str(), true), ("Typo();", false)] {
        let script = Script::writing(KERNEL).task(Role::Developer, [edit(COMPUTE, change)]);
        let crew = Crew::new(script.task(Role::Reviewer, [Step::call("submit_review", json!({"findings": [remark]}))]));
        let reply = crew.freeform().expect_exit(0);
        assert!(crew.asked(Role::Developer).iter().any(|request| request.mentions("a late NaN is lost")));
        assert_eq!(crew.read(KERNEL_FILE) != KERNEL, is_kept);
        assert_eq!(crew.asked(Role::Reviewer).len(), 1 + usize::from(is_kept));
        assert_eq!(reply.findings().iter().all(|finding| finding["rule"] != "reviewer-remark"), is_kept);
    }
}

#[test]
fn the_architect_gives_a_prototype_its_meaning_and_not_its_names() {
    let crew = Crew::new(Script::default());
    let tensor = |name| json!([{"name": name, "format": ["ND"], "type": ["fp16"]}]);
    crew.project
        .write("op.json", json!({"op": "HowFar", "input_desc": tensor("a"), "output_desc": tensor("b")}).to_string());
    crew.project.run(&["run", "--from=op.json", "--workflow=ops-direct-invoke"]).expect_exit(0);
    let spec = crew.project.read("ops/how_far/spec.yaml");
    assert!(spec.contains("b = abs(a)") && spec.contains("[float16]"), "{spec}");
    assert!(crew.project.read("ops/how_far/prototype.json").contains("HowFar"));
}
