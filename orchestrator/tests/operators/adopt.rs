//! `cannbot adopt`, with no model.

use crate::by_hand::{KERNEL, LARGE, SPEC, adopt, kernel_with};
use crate::{Project, Reply};

fn finding<'a>(reply: &'a Reply, rule: &str) -> &'a serde_json::Value {
    let found = reply.findings().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {:#}", reply.result()))
}

#[test]
fn a_kernel_passes_at_its_shapes_and_the_original_is_untouched() {
    let (project, saved) = (Project::new(), format!("\u{feff}{}", KERNEL.replace('\n', "\r\n")));
    let reply = adopt(&project, &saved, SPEC).expect_exit(0);
    assert_eq!(project.read("mine/scale.asc"), saved);
    assert_eq!(project.path("mine").read_dir().unwrap().count(), 2);
    let adopted = &reply.result()["adopted"];
    assert_eq!(adopted["compiler"]["cases"], reply.result()["cases"]);
    assert!(adopted["compiler"]["timings"][0]["duration_us"].as_f64() > Some(0.0) && adopted["patch"].is_null());
    assert_eq!(finding(&reply, "unlisted-shapes")["severity"], "warning");

    // What the binding claims to support counts, and a claim that is too wide fails.
    project.edit("ops/scale/binding.yaml", "# supports: spec.x.size % 256 == 0", "supports: spec.x.size > 100");
    let reply = project.run(&["verify", "ops/scale"]).expect_exit(1);
    assert!(reply.result()["cases"]["passed"].as_u64() > Some(0) && reply.errors().contains(&"gm-out-of-bounds"));
}

#[test]
fn a_fault_is_diagnosed_in_the_authors_file_and_a_mend_comes_back_as_a_patch() {
    let project = Project::new();
    let reply = adopt(&project, kernel_with("x[at]", "x[0]").replace('\n', "\r\n"), SPEC).expect_exit(1);
    let wrong = finding(&reply, "wrong-result");
    assert_eq!(wrong["file"], "adopted/scale.asc");
    assert!(wrong["help"].as_str().unwrap().contains("only the first tile"), "{wrong}");
    assert!(wrong["message"].as_str().unwrap().contains("y[0, 1024]"), "{wrong}");
    assert!(reply.result()["timings"][0]["bottleneck"].is_string());

    project.edit("ops/scale/adopted/scale.asc", "x[0]", "x[at]");
    let reply = project.run(&["resume", "ops/scale"]).expect_exit(0);
    let adopted = &reply.result()["adopted"];
    assert_eq!((&adopted["before"]["cases"]["passed"], &adopted["after"]["cases"]["failed"]), (&0.into(), &0.into()));
    assert!(project.read("ops/scale/adopted.patch").contains("+        DataCopy(a, x[at], TILE);\r\n"));
}

#[test]
fn one_core_fails_the_performance_gate() {
    let spec = SPEC.replace("  - {x: [32, 4096]}\n", LARGE).replace("T[...]", "{type: 'T[...]', range: [-4, 4]}");
    let reply = adopt(&Project::new(), kernel_with("CORES = 32", "CORES = 1"), &spec).expect_exit(1);
    assert_eq!((reply.errors(), &reply.result()["cases"]["failed"]), (vec!["too-slow"], &0.into()));
}

#[test]
fn what_cannot_be_told_waits_in_the_binding() {
    let project = Project::new();
    let reply = adopt(&project, &KERNEL[..KERNEL.find("int main").unwrap()], SPEC).expect_exit(1);
    let open = finding(&reply, "binding-unfinished");
    assert!(open["file"] == "binding.yaml" && open["message"].as_str().unwrap().contains("`share`"), "{open}");
    project.edit("ops/scale/binding.yaml", "share: null", "share: spec.x.size / CORES");
    // A new spec keeps the binding.
    project.edit("ops/scale/spec.yaml", "[32, 4096]", "[16, 2048]");
    let reply = project.run(&["update", "ops/scale"]).expect_exit(0);
    assert_eq!(reply.result()["shapes"], serde_json::json!([[16, 2048]]));
    assert!(project.run(&["export", "torch", "ops/scale"]).expect_exit(2).message().contains("adopted"));
}

#[test]
fn a_host_in_a_source_of_its_own_may_repeat_the_kernels_definitions() {
    let (project, at) = (Project::new(), KERNEL.find("int main").unwrap());
    let tiling = "struct ScaleTilingData { uint32_t share; float factor; };\nconstexpr uint32_t CORES = 32;\n";
    let wrapper = "void scale_do(uint32_t cores, uint8_t* in, uint8_t* out, ScaleTilingData tiling)";
    let kernel =
        KERNEL[..at].replace("#include \"scale_tiling.h\"\n", tiling).replacen("constexpr uint32_t CORES = 32;", "", 1);
    project.write(
        "mine/scale.cpp",
        format!("{kernel}{wrapper} {{ scale<<<cores, nullptr, nullptr>>>(in, out, tiling); }}\n"),
    );
    let main = KERNEL[at..]
        .replace("{length / CORES, factor}", "Plan(length, factor)")
        .replace("scale<<<CORES, nullptr, nullptr>>>(", "scale_do(CORES, ");
    let plan = "ScaleTilingData Plan(uint32_t all, float by) { return {all / CORES, by}; }";
    project.write("mine/main.cpp", format!("#include \"acl/acl.h\"\n{tiling}{wrapper};\n{plan}\n{main}"));
    project.write("scale.yaml", SPEC);
    project.run(&["adopt", "mine", "--spec", "scale.yaml"]).expect_exit(0);
    assert!(project.read("ops/scale/binding.yaml").contains("renamed: [CORES, ScaleTilingData]"));
}

#[test]
fn bad_input_is_refused_with_nothing_written() {
    let project = Project::new();
    assert!(adopt(&project, "int main() {}", SPEC).expect_exit(2).message().contains("no kernel"));
    project.write("mine/scale.asc", KERNEL);
    project.write("binding.yaml", "sources: [../../etc/x.asc]\nkernel: k\nblocks: 1\narguments: {}\n");
    let refusals: [(&[&str], &str); 4] = [
        (&["gone.asc"], "cannot read"),
        (&["mine", "--kernel", "other"], "there are scale"),
        (&["mine", "--binding", "binding.yaml"], "outside"),
        (&["scale.yaml"], "neither a source file"),
    ];
    for (args, cause) in refusals {
        let reply = project.run(&[&["adopt", "--spec", "scale.yaml"], args].concat()).expect_exit(2);
        assert!(reply.message().contains(cause), "{}", reply.message());
    }
    assert!(!project.path("ops").exists());
}
