//! `cannbot export onnx`.

use crate::{ONE_OF_EACH_FAMILY, Project, Reply, is_thorough};

const SCALED: &str = "name: scaled_sum
dtypes: [float16, float32]
inputs: {x: 'T[N, 3]', ys: {type: 'T[N, 3]', count: 2}, bias: {type: 'T[3]', default: 0}}
attrs: {scale: 0.5, offset: 0.123456789}
outputs: {z: T}
compute: z = (x + ys[0] + ys[1]) * scale + bias + offset
cases: [{x: [77, 3], ys: [77, 3], bias: [3]}]";

/// Replaces the last bytes of the model that are `old`.
fn plant(project: &Project, model: &str, old: &[u8], new: &[u8]) {
    let mut bytes = std::fs::read(project.path(model)).unwrap();
    let at = bytes.windows(old.len()).rposition(|window| window == old).unwrap();
    bytes[at..at + old.len()].copy_from_slice(new);
    project.write(model, bytes);
}

fn fault(reply: Reply) -> String {
    reply.expect_exit(1).findings()[0]["message"].as_str().unwrap().to_owned()
}

#[test]
fn what_no_node_can_express_is_refused_by_name() {
    let project = Project::new();
    for (order, said) in [
        ("sgd", "writes `param` in place"),
        (
            "name: to\ndtypes: [int8, int32]\ninputs: {x: float32}\noutputs: {y: T}\ncompute: y = x",
            "do not settle its dtypes",
        ),
        ("name: constant\ninputs: {x: float32}\noutputs: {y: float32}\ncompute: y = x", "`Constant`"),
    ] {
        let dir = project.sources(order);
        assert!(project.export(&["onnx", &dir]).expect_exit(2).message().contains(said), "{order}");
        assert!(!project.path(&dir).join("export").exists());
    }
}

#[test]
fn the_atc_command_names_the_model_and_the_plugins_folder() {
    let project = Project::new();
    let dir = project.sources(SCALED);
    project.export(&["onnx", &dir, "--no-check"]).expect_exit(0);
    let script =
        format!("atc() {{ echo \"$* $ASCEND_CUSTOM_OPP_PATH\"; }}; export -f atc; bash {dir}/export/onnx/convert.sh");
    let said = String::from_utf8(project.command("bash").args(["-c", &script]).output().unwrap().stdout).unwrap();
    assert!(said.contains("onnx/scaled_sum.onnx") && said.contains("onnx/build/vendor"), "{said}");
}

#[test]
fn the_model_is_held_to_the_plugin_and_the_spec_even_without_onnx() {
    let project = Project::new();
    let dir = project.sources(SCALED);
    let export = |flags: &[&str]| {
        Reply::of(
            project.cannbot().env("CANNBOT_ONNX_PYTHON", "false").args(["--json", "export", "onnx", &dir]).args(flags),
        )
    };
    assert_eq!(export(&[]).expect_exit(0).result()["checked"], "written");
    assert!(export(&["--check"]).expect_exit(3).message().contains("onnx"));
    let [plugin, model] = ["_plugin.cc", ".onnx"].map(|ending| format!("{dir}/export/onnx/scaled_sum{ending}"));
    let source = project.read(&plugin);
    assert!(source.contains("DynamicInputRegisterByIndex(\"ys\", 2, 1)") && source.contains("{\"scale\", 0.5}"));

    project.write(&plugin, source.replace("::1::", "::2::"));
    assert!(fault(export(&[])).contains("does not map its node cannbot::1::ScaledSum"));
    project.write(&plugin, source);
    plant(&project, &model, &[8, 77], &[8, 78]);
    assert!(fault(export(&[])).contains("`z` has the shape [78, 3], and the spec gives [77, 3]"));
    project.write(&model, "text");
    assert!(fault(export(&[])).contains("no ONNX model"));
}

#[test]
#[ignore = "needs .ci/exports"]
fn onnx_accepts_the_models_and_rejects_a_wrong_attribute_or_dtype() {
    let project = Project::new();
    for order in ONE_OF_EACH_FAMILY.into_iter().filter(|_| is_thorough()).chain([SCALED]) {
        let passed = project.export(&["onnx", &project.sources(order), "--check"]).expect_exit(0);
        assert_eq!(passed.result()["checked"], "compiled", "{order}");
    }
    let model = "ops/scaled_sum/export/onnx/scaled_sum.onnx";
    for (right, wrong, said) in [(&b"offset"[..], &b"offsat"[..], "offsat"), (&[8, 10, 18], &[8, 6, 18], "elem type")] {
        plant(&project, model, right, wrong);
        assert!(fault(project.export(&["onnx", "ops/scaled_sum"])).contains(said), "{said}");
        plant(&project, model, wrong, right);
    }
}
