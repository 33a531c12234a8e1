//! The `atc` command for the written model, and its config files.

use std::collections::HashMap;

use cannbot_base::{DType, Result, Shape, text};
use cannbot_compiler::{Files, Templates};
use cannbot_onnx::proto;
use serde_json::json;

use crate::analysis::Analysis;
use crate::ir::Kind;

/// The opsets that ATC's parser takes.
const OPSETS: std::ops::RangeInclusive<i64> = 11..=18;
const SWITCHES: &str = "fusion_switch.cfg";
const KEPT: &str = "keep_dtype.cfg";
const CUSTOMISED: &str = "customize_dtypes.cfg";

/// By their paths in the model's folder. `operators` are the folders of those that the model needs, from there.
pub fn scripts(
    analysis: &Analysis<'_>,
    written: &proto::Model,
    operators: &[String],
    templates: &Templates,
) -> Result<Files> {
    let (model, options) = (analysis.model, analysis.options);
    let (kept, customised) = dtype_lists(analysis, written);
    let configs = [
        ("fusion_switch_file", SWITCHES, options.switches.for_atc.clone().unwrap_or_default()),
        ("keep_dtype", KEPT, kept),
        ("customize_dtypes", CUSTOMISED, customised),
    ];
    let configs = Vec::from_iter(configs.into_iter().filter(|(.., text)| !text.is_empty()));
    let mode = match options.precision.usual {
        Some(DType::Float16) => "fp16",
        Some(DType::BFloat16) => "mixed_bfloat16",
        _ => "origin",
    };
    let quoted = |flag: String| shlex::try_quote(&flag.replace('\0', "")).unwrap_or_default().into_owned();
    let flags = shape_flags(analysis).into_iter().chain([format!("--precision_mode_v2={mode}")]).map(quoted);
    let fields = json!({
        "name": model.name,
        "soc": options.chip.name,
        "operators": operators,
        "flags": Vec::from_iter(flags.chain(configs.iter().map(|(flag, file, _)| format!("--{flag}={file}")))),
        "odd_opset": (!OPSETS.contains(&model.opset)).then_some(model.opset),
    });
    let mut files = Files::from_iter(configs.into_iter().map(|(_, file, text)| (file.to_owned(), text)));
    for script in ["atc.sh", "build.sh", "env.sh"] {
        files.insert(script.to_owned(), templates.render(&format!("graph/{script}"), &fields)?);
    }
    Ok(files)
}

/// A size that differs between the gears is -1, and the gears give its values.
fn shape_flags(analysis: &Analysis<'_>) -> Vec<String> {
    let (mut shapes, mut open) = (Vec::new(), Vec::new());
    for (at, name) in analysis.model.input_names().into_iter().enumerate() {
        let Some(by_gear) =
            analysis.plans.iter().map(|plan| plan.gear.shapes[at].as_ref()).collect::<Option<Vec<&Shape>>>()
        else {
            continue;
        };
        let mut size = |axis: usize| {
            let sizes = Vec::from_iter(by_gear.iter().map(|shape| shape.dims().get(axis).copied().unwrap_or(1)));
            if sizes.iter().all(|&size| size == sizes[0]) {
                return sizes[0].to_string();
            }
            open.push(((at, axis, by_gear[0].dims().len()), sizes));
            "-1".to_owned()
        };
        shapes.push(format!("{name}:{}", text::join((0..by_gear[0].dims().len()).map(&mut size), ",")));
    }
    let mut flags = Vec::from_iter((!shapes.is_empty()).then(|| format!("--input_shape={}", shapes.join(";"))));
    let gears = (0..analysis.plans.len()).map(|gear| text::join(open.iter().map(|(_, sizes)| sizes[gear]), ","));
    match &open[..] {
        [] => {}
        [(_, batches), ..] if open.iter().all(|((_, axis, _), sizes)| *axis == 0 && sizes == batches) => {
            flags.push(format!("--dynamic_batch_size={}", text::join(batches, ",")));
        }
        [((image, 2, 4), _), ((same, 3, 4), _)] if image == same => {
            flags.push(format!("--dynamic_image_size={}", text::join(gears, ";")));
        }
        _ => flags.extend([format!("--dynamic_dims={}", text::join(gears, ";")), "--input_format=ND".to_owned()]),
    }
    flags
}

/// For the nodes with a precision of their own that stay the vendor's. ATC has other names for the types, so each node
/// is listed by its name.
fn dtype_lists(analysis: &Analysis<'_>, written: &proto::Model) -> (String, String) {
    let (model, precision, graph) = (analysis.model, &analysis.options.precision, &analysis.plans[0].lowered.graph);
    let remaining = written.graph.iter().flat_map(|graph| &graph.node);
    let writers: HashMap<&str, &proto::Node> =
        remaining.flat_map(|node| node.writes().map(move |name| (name, node))).collect();
    let typed = graph.values.iter().filter(|value| !value.is_derived && value.of_type.is_ok());
    let dtypes: HashMap<&str, DType> = typed.map(|value| (&*value.name, value.dtype())).collect();
    let (mut kept, mut customised) = (String::new(), String::new());
    for node in
        graph.nodes.iter().filter(|node| node.kind != Kind::View && precision.of(model, node) != precision.usual)
    {
        let is_itself = |own: &&&proto::Node| own.op_type == node.op_type;
        let own = writers.get(&*graph[node.outputs[0]].name).filter(is_itself);
        let Some(own) = own.filter(|own| !own.name.contains(char::is_control)) else { continue };
        let Some(float) = precision.of(model, node) else {
            kept += &format!("{}\n", own.name);
            continue;
        };
        let listed = |names: &[String]| {
            let each = names.iter().filter(|name| !name.is_empty()).map(|name| dtypes.get(&**name));
            let each: Vec<DType> =
                each.map(|dtype| dtype.map(|&own| if own.is_float() { float } else { own })).collect::<Option<_>>()?;
            Some(text::join(each, ","))
        };
        match listed(&own.input).zip(listed(&own.output)) {
            Some((inputs, outputs)) => {
                customised += &format!("{}::InputDtype:{inputs},OutputDtype:{outputs}\n", own.name)
            }
            // A list needs every tensor's dtype, and the node's own are the safest.
            None => kept += &format!("{}\n", own.name),
        }
    }
    (kept, customised)
}
