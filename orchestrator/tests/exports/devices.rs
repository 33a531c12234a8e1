//! `cannbot export --device`, against stand-ins, and what is said of an operator that has not passed.

use crate::stand_ins::StandIn;
use crate::{Project, Reply};

const HALVE: &str = "halve: y = x * 0.5, float32, [4, 256]";
const GRADIENT: &str = "name: halve_grad\ninputs: {x: 'float32[...]', grad_y: 'float32[...]'}\n\
                        outputs: {grad_x: float32}\ncompute: grad_x = grad_y * 0.5";
const FOLDER: &str = "ops/halve/export/torch";

fn warnings(reply: &Reply) -> String {
    let warnings = reply.findings().iter().filter(|finding| finding["severity"] == "warning");
    cannbot_base::text::join(warnings.map(|finding| finding["message"].as_str().unwrap()), "; ")
}

#[test]
fn an_export_is_run_on_a_free_card_by_its_own_scripts_and_doubts_are_said() {
    let (machine, project) = (StandIn::new(), Project::new());
    let warned = || warnings(&project.export(&["torch", "ops/halve", "--no-check"]).expect_exit(0));
    project.run(&["run", HALVE]).expect_exit(0);
    assert_eq!(warned(), "");
    let spec = project.read("ops/halve/spec.yaml");
    project.write("ops/halve/spec.yaml", spec.replace("0.5", "0.25"));
    assert!(warned().starts_with("the spec.yaml of halve was edited"));
    project.write("ops/halve/spec.yaml", spec);
    project.sources(GRADIENT);
    assert_eq!(warned(), "halve_grad has not been verified");

    machine.set("cards", "OK 1\nOK 0\n");
    let export = |device: &str, build: &str, run: &str| {
        project.write(&format!("{FOLDER}/build.sh"), format!("{build}\n"));
        project.write(&format!("{FOLDER}/run.sh"), format!("{run}\n"));
        let mut command = project.cannbot();
        machine.install(&mut command).env("CANNBOT_TORCH_PYTHON", "false");
        Reply::of(command.args(["--json", "export", "torch", "ops/halve", "--check", "--device", device]))
    };

    let build = "test -f ../../tests/cases.json -a -f ../../../halve_grad/halve_grad_kernel.asc -a ! -e ../../.cannbot";
    let passed =
        export("ssh://atlas", build, "echo noise; echo \"$SOC_VERSION $ASCEND_RT_VISIBLE_DEVICES\"").expect_exit(0);
    assert_eq!([&passed.result()["checked"], &passed.result()["device"]], ["run", "npu"]);
    assert_eq!(passed.result()["checks"][0], "run.sh on card 1 of atlas: Ascend910B3 1.");

    // From here on, no gradient has to pass the simulator first.
    std::fs::remove_dir_all(project.path("ops/halve_grad")).unwrap();
    for (build, run, said) in
        [("echo broken; false", "", "build.sh ended with status 1:\nbroken"), ("", "echo 2 failed; false", "2 failed")]
    {
        let failed = export("npu", build, run).expect_exit(1);
        assert!(failed.findings()[0]["message"].as_str().unwrap().contains(said), "{:#}", failed.result());
        assert!(failed.result()["checked"] == "written" && failed.result()["device"].is_null());
    }
    assert!(export("npu", "echo no torch_npu; exit 3", "").expect_exit(3).message().contains("no torch_npu"));
    export("npu", "", "echo 'aclrtSetDevice(id) gave 507033'; false").expect_exit(3);
    machine.set("cards", "OK 1\n");
    assert!(export("npu", "", "").expect_exit(3).message().contains("no card is free"));

    let tiling = project.read("ops/halve/halve_tiling.h");
    project.write("ops/halve/halve_tiling.h", format!("#include \"gone.h\"\n{tiling}"));
    let refused = export("npu", "touch \"$STAND_IN/built\"", "").expect_exit(1);
    assert!(refused.findings()[0]["message"].as_str().unwrap().contains("halve fails on the simulator"));
    assert!(!machine.path("built").exists() && warnings(&refused).contains("not the ones that were verified"));
    project.run(&["resume", "ops/halve"]).expect_exit(1);
    assert_eq!(warned(), "the run of halve did not pass");
}
