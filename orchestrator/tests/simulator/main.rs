//! The simulator, as `cannbot sim` shows it.

mod cube;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cannbot_base::rules;
use support::{Project, Reply};

fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulator").join(relative)
}

fn simulate(project: &Project, source: &Path, more: &[&str]) -> Reply {
    project.run(&[&["sim", source.to_str().unwrap(), "--cache-dir", "cache"], more].concat())
}

#[test]
fn each_fault_is_reported_under_its_rule_and_its_fix_is_clean() {
    let sources = fixture("faults").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = sources.filter(|path| path.extension().is_some_and(|found| found == "asc")).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let (project, text) = (Project::new(), std::fs::read_to_string(&source).unwrap());
        let rule = text.lines().next().and_then(|line| line.strip_prefix("// expect: ")).unwrap();
        let faulty = simulate(&project, &source, &[]);
        assert_eq!(BTreeSet::from_iter(faulty.errors()), [rule].into(), "{}", source.display());
        let fixed = simulate(&project, &source, &["-DFIXED"]).expect_exit(0);
        assert!(fixed.findings().is_empty(), "{}", fixed.result());
    }
}

/// An example is the body of a kernel that runs on two cores, where `in` and `out` hold 1,024 floats each.
#[test]
fn the_examples_on_each_rules_page_are_what_they_claim() {
    let mut source = format!("#include \"{}\"\n", fixture("programs/harness.h").display());
    let examples = rules::simulator::ALL.iter().flat_map(|rule| [rule.bad_example(), rule.good_example()]);
    let examples: Vec<_> = examples.map(|example| example.expect("the page has both examples")).collect();
    for (number, example) in examples.iter().enumerate() {
        source += &format!("KERNEL(example{number})\n{{\n{example}}}\n");
    }
    source += "int main(int, char** argv)\n{\n";
    for number in 0..examples.len() {
        source += &format!("if (Scenario(argv) == {number}) RUN(example{number}, 2);\n");
    }
    let project = Project::new();
    project.write("examples.asc", source + "}\n");
    let run = |number: usize| simulate(&project, Path::new("examples.asc"), &["--", &number.to_string()]);
    for (index, rule) in rules::simulator::ALL.iter().enumerate() {
        assert_eq!(run(2 * index).errors(), [rule.id]);
        let good = run(2 * index + 1).expect_exit(0);
        assert!(good.findings().is_empty(), "{}", good.result());
    }
}

/// Runs each scenario of a program. Its findings must be just those that comments such as `// error: deadlock` mark.
/// A program checks its own results, and a wrong one is a finding too.
fn check_marks(name: &str, scenarios: usize) -> Vec<Reply> {
    let (project, source) = (Project::new(), fixture(&format!("programs/{name}.asc")));
    let text = std::fs::read_to_string(&source).unwrap();
    let marks = text.lines().zip(1..).filter_map(|(line, number)| {
        let mark = line.split_once("  // ")?.1;
        (mark.starts_with("error: ") || mark.starts_with("warning: ")).then(|| format!("{number}: {mark}"))
    });
    let replies: Vec<_> =
        (0..scenarios).map(|number| simulate(&project, &source, &["--", &number.to_string()])).collect();
    let findings: Vec<_> = replies.iter().flat_map(Reply::findings).collect();
    let word = |finding: &serde_json::Value, key: &str| finding[key].as_str().unwrap().to_owned();
    let found = findings
        .iter()
        .map(|finding| format!("{}: {}: {}", finding["line"], word(finding, "severity"), word(finding, "rule")));
    let messages: Vec<_> =
        findings.iter().map(|finding| format!("{}: {}", finding["line"], word(finding, "message"))).collect();
    assert_eq!(found.collect::<BTreeSet<_>>(), marks.collect(), "{messages:#?}");
    replies
}

#[test]
fn instructions_compute_what_the_vendor_documents() {
    check_marks("instructions", 1);
}

#[test]
fn special_values_follow_the_vendors_rules() {
    check_marks("special_values", 1);
}

#[test]
fn faults_from_the_field_are_found_in_all_their_forms() {
    check_marks("field_faults", 6);
}

#[test]
fn races_are_found_and_what_is_ordered_is_left_alone() {
    check_marks("ordering", 4);
}

#[test]
fn phases_strided_rows_and_spare_scratch_work_as_on_the_chip() {
    check_marks("phases", 1);
}

#[test]
fn unwritten_values_are_followed_lane_by_lane() {
    check_marks("unwritten", 1);
}

#[test]
fn the_runtime_takes_every_style_of_launch_and_checks_its_arguments() {
    let replies = check_marks("runtime", 4);
    let printed = "core 0 has 1.5\ncore 1 has 1.5\ncore 2 has 1.5\n\
        DumpTensor: desc=7, addr=0x0, data_type=int32, position=UB, dump_size=3\n[[5,6],\n[7,-]]\n";
    assert!(replies[0].stderr.contains(printed), "{}", replies[0].stderr);
}

#[test]
fn a_race_names_the_other_party_the_core_and_the_bytes() {
    let reply = simulate(&Project::new(), &fixture("faults/compute_before_copy_lands.asc"), &[]);
    let race = &reply.findings()[0];
    assert_eq!((&race["line"], &race["related"][0]["line"]), (&22.into(), &18.into()));
    assert_eq!(race["notes"], serde_json::json!(["both touch bytes 0..256 of the Unified Buffer", "on core 0"]));
    assert!(race["help"].as_str().unwrap().contains("MTE2_V"));
}

#[test]
fn no_arguments_bring_the_simulator_down() {
    check_survival("random_calls");
}

fn check_survival(name: &str) {
    let reply = simulate(&Project::new(), &fixture(&format!("programs/{name}.asc")), &[]);
    let is_a_fault_of_the_kernel = |id: &&str| rules::simulator::ALL.iter().any(|rule| rule.id == *id);
    assert!(reply.errors().iter().all(is_a_fault_of_the_kernel), "{}", reply.stderr);
    assert!(reply.stderr.contains("survived"), "{}", reply.stderr);
}
