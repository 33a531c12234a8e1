//! `cannbot run --from op.json`, and the workflows that end in an export.

use serde_json::{Value, json};

use crate::support::{Project, Reply};

fn tensor(name: &str, dtypes: &[&str]) -> Value {
    json!({"name": name, "param_type": "required", "format": ["ND"], "type": dtypes})
}

fn prototype(op: &str, inputs: &[Value], outputs: &[Value], attrs: &[Value]) -> Value {
    json!([{"op": op, "language": "cpp", "input_desc": inputs, "output_desc": outputs, "attr": attrs}])
}

/// Takes it as far as the sources.
fn start(project: &Project, prototype: &Value, more: &[&str]) -> Reply {
    project.sources("abs");
    project.write("op.json", prototype.to_string());
    project.run(&[&["run", "--from=op.json", "--workflow=sources"], more].concat())
}

/// The definition that an export gives, without its white space.
fn definition(project: &Project, name: &str) -> String {
    project.export(&["aclnn", &format!("ops/{name}"), "--no-check"]).expect_exit(0);
    project.read(&format!("ops/{name}/export/aclnn/op_host/{name}_def.cpp")).split_whitespace().collect()
}

#[test]
fn the_workflow_takes_a_prototype_to_a_project_that_was_run() {
    let (project, float) = (Project::new(), ["float"]);
    let slope = json!({"name": "alpha", "param_type": "optional", "type": "float", "default_value": "0.25"});
    project.write(
        "op.json",
        prototype("LeakyReluCustom", &[tensor("features", &float)], &[tensor("x", &float)], &[slope]).to_string(),
    );
    let reply = project.run(&["run", "--from=op.json", "[2, 100]"]).expect_exit(0);
    assert!(reply.events.iter().any(|event| event.to_string().contains("taken for the catalogue's `leaky_relu`")));
    assert_eq!((&reply.result()["checked"], &reply.result()["kind"]), (&json!("run"), &json!("aclnn")));
    assert!(project.read("ops/leaky_relu_custom/spec.yaml").contains("x = leaky_relu(features, alpha)"));
    assert!(
        project.read("ops/leaky_relu_custom/docs/report.html").contains("export/aclnn was run against the reference")
    );

    let entry = "ops/leaky_relu_custom/export/aclnn/op_kernel/leaky_relu_custom.cpp";
    project.replace(entry, "return;", "return;;");
    assert_eq!(project.run(&["resume", "ops/leaky_relu_custom"]).expect_exit(0).result()["checked"], "written");
}

#[test]
fn order_pairings_formats_and_attributes_are_kept() {
    let project = Project::new();
    let (reals, indices) = (["fp16", "float", "fp16"], ["int32", "int64", "int32"]);
    let mut table = tensor("x", &reals);
    table["format"] = json!(["ND", "ND", "NCHW"]);
    let axis = json!({"name": "dim", "param_type": "optional", "type": "int", "default_value": 1});
    let given = prototype("TakeRows", &[tensor("at", &indices), table], &[tensor("picked", &reals)], &[axis]);
    let spec = "name: any\ndtypes: {T: [bf16], U: [int32]}\nparams: {axis: 1}\n\
                inputs: {x: 'T[A, B]', at: {type: 'U[N]', range: [0, 'x.shape[axis]']}}\noutputs: {y: T}\ncompute: y = take(x, at, axis=axis)";
    project.write("meaning.yaml", spec);
    start(&project, &given, &["--spec=meaning.yaml"]);
    let expected = "Input(\"at\").ParamType(REQUIRED).DataType({ge::DT_INT32,ge::DT_INT64,ge::DT_INT32})\
        .Format({ge::FORMAT_ND,ge::FORMAT_ND,ge::FORMAT_ND}).AutoContiguous();\
        this->Input(\"x\").ParamType(REQUIRED).DataType({ge::DT_FLOAT16,ge::DT_FLOAT,ge::DT_FLOAT16})\
        .Format({ge::FORMAT_ND,ge::FORMAT_ND,ge::FORMAT_NCHW})";
    let written = definition(&project, "take_rows");
    assert!(written.contains(expected) && written.contains("Attr(\"dim\").AttrType(OPTIONAL).Int(1)"), "{written}");
    assert!(project.read("ops/take_rows/export/aclnn/op_host/take_rows_tiling.cpp").contains("built for dim = 1"));

    project.replace("ops/take_rows/prototype.json", "picked", "other");
    assert!(project.export(&["aclnn", "ops/take_rows"]).expect_exit(2).message().contains("disagree on the outputs"));
}

#[test]
fn a_meaning_is_never_guessed() {
    let half = ["half"];
    let [x, y, z, w] = ["x", "y", "z", "w"].map(|name| [tensor(name, &half)]);
    let mut optional = y[0].clone();
    optional["param_type"] = "optional".into();
    let mode = json!({"name": "mode", "type": "string"});
    let refusals = [
        (prototype("Mystery", &x, &z, &[]), "does not say what Mystery computes"),
        (prototype("AddCustom", &x, &z, &[]), "has 1 inputs"),
        (prototype("Div", &[&y[..], &w[..]].concat(), &z, &[]), "neither by name nor by place"),
        (prototype("Add", &[x[0].clone(), optional], &z, &[]), "`y` is optional"),
        (prototype("Gelu", &x, &z, &[mode]), "what the attribute `mode` does"),
        (prototype("Gelu", &x, &[tensor("z", &["half", "float"])], &[]), "lists 2 dtypes"),
        (prototype("Gelu", &[tensor("x", &["complex64"])], &z, &[]), "complex64"),
        (prototype("Gelu; rm", &x, &z, &[]), "cannot be a name"),
        (json!({"op": "Gelu", "input_desc": x, "output_desc": z, "attrs": []}), "has no key `attrs`"),
    ];
    for (given, reason) in refusals {
        let project = Project::new();
        let reply = start(&project, &given, &[]).expect_exit(2);
        assert!(reply.message().contains(reason), "{}", reply.message());
        assert_eq!(project.path("ops").read_dir().unwrap().count(), 1);
    }

    let (project, by) = (Project::new(), json!({"name": "by", "type": "float"}));
    start(&project, &prototype("Mystery", &[&w[..], &x[..]].concat(), &z, &[by]), &["y = x - by * w"]);
    assert!(project.read("ops/mystery/spec.yaml").contains("z = x - by * w"));
    let written = definition(&project, "mystery");
    assert!(written.find("Input(\"w\")").unwrap() < written.find("Input(\"x\")").unwrap());
}
