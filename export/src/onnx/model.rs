//! A model of one node, for one of the frozen cases.

use cannbot_base::{Error, Result, Shape};
use cannbot_onnx::proto::{ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS, Attribute, Graph, Model, Node, OperatorSet, ValueInfo};
use cannbot_spec::TensorDecl;
use cannbot_verify::suite::Case;

use super::{DOMAIN, VERSION, real};
use crate::Subject;
use crate::aclnn::{Interface, Port};

/// The newest that both of the vendor's guides name, and the format that came with it.
const ONNX_OPSET: i64 = 15;
const IR_VERSION: i64 = 8;

/// The first that was asked for.
pub(super) fn case<'a>(subject: &Subject<'a>, interface: &Interface) -> Result<&'a Case> {
    let usable = subject.suite.cases().iter().filter(|case| interface.pairings.contains(&case.types()));
    let first = usable.min_by_key(|case| !case.is_as_requested());
    first.ok_or_else(|| Error::input("no frozen case has dtypes that the operator's definition pairs"))
}

/// Of the node's inputs or outputs, which are in the order of the ports.
pub(super) fn names(ports: &[Port], tensors: &[TensorDecl]) -> Vec<String> {
    ports.iter().flat_map(|port| &tensors[port.members.clone()]).map(|tensor| tensor.name.clone()).collect()
}

pub(super) fn of(subject: &Subject<'_>, interface: &Interface) -> Result<Model> {
    let spec = subject.spec;
    let binding = case(subject, interface)?.bind(spec)?;
    let described = |tensors: &[TensorDecl], shapes: &[Shape]| {
        let each = tensors.iter().zip(shapes);
        each.map(|(own, shape)| ValueInfo::tensor(&own.name, own.element.resolve(binding.types), shape.dims()))
            .collect()
    };
    let attributes = interface.attrs.iter().filter_map(|attr| Some(attribute(&attr.name, binding.attrs[real(attr)?])));
    let node = Node {
        input: names(&interface.inputs, &spec.inputs),
        output: names(&interface.outputs, &spec.outputs),
        // ATC makes a node of each input, so this name must be no tensor's.
        name: format!("/{}", interface.op_type),
        op_type: interface.op_type.clone(),
        attribute: attributes.collect(),
        domain: DOMAIN.to_owned(),
        ..Node::default()
    };
    let graph = Graph {
        node: vec![node],
        name: spec.name().to_owned(),
        input: described(&spec.inputs, &binding.inputs),
        output: described(&spec.outputs, &binding.outputs),
        ..Graph::default()
    };
    let sets =
        [("", ONNX_OPSET), (DOMAIN, VERSION)].map(|(domain, version)| OperatorSet { domain: domain.into(), version });
    Ok(Model {
        ir_version: IR_VERSION,
        producer_name: "cannbot".into(),
        graph: Some(graph),
        opset_import: sets.into(),
        ..Model::default()
    })
}

/// ATC hands a plugin six digits of a float, and all of a list's.
fn attribute(name: &str, value: f64) -> Attribute {
    let (name, value) = (name.to_owned(), value as f32);
    match format!("{value:.5e}").parse() == Ok(value) {
        true => Attribute { name, f: Some(value), kind: ATTRIBUTE_FLOAT, ..Attribute::default() },
        false => Attribute { name, floats: vec![value], kind: ATTRIBUTE_FLOATS, ..Attribute::default() },
    }
}
