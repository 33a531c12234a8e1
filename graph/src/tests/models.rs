//! Models for the tests, and what the tests do with them.

use cannbot_base::{Cancel, Chip, DType, Result, Shape};
use cannbot_onnx::proto::{self, Attribute, Dimension, OperatorSet, ValueInfo};
use cannbot_onnx::{Constant, Message};

use crate::definition::Specs;
use crate::ir::Graph;
use crate::reference::{self, Known};
use crate::summary::Summary;
use crate::{Analysis, Model, Options, Sizing, Tensors};

pub(super) struct Builder {
    pub(super) graph: proto::Graph,
    random: fastrand::Rng,
}

impl Builder {
    /// With the input `x`. A size of 0 is the open dimension `n`.
    pub(super) fn new(dims: &[i64]) -> Self {
        let dim = |&size: &i64| Dimension {
            dim_value: (size != 0).then_some(size),
            dim_param: (size == 0).then(|| "n".into()),
        };
        let input = vec![ValueInfo::with_dimensions("x", DType::Float32, dims.iter().map(dim).collect())];
        Self { graph: proto::Graph { input, ..proto::Graph::default() }, random: fastrand::Rng::with_seed(1) }
    }

    fn constant(&mut self, constant: &Constant) -> String {
        let name = format!("c{}", self.graph.initializer.len());
        self.graph.initializer.push(constant.to_proto(&name));
        name
    }

    /// Drawn from `least` to 1.
    pub(super) fn weights(&mut self, dims: &[u64], least: f32) -> String {
        let shape = Shape::new(dims.to_vec()).unwrap();
        let values = Vec::from_iter((0..shape.elements()).map(|_| least + (1.0 - least) * self.random.f32()));
        self.constant(&Constant::from_floats(shape, &values))
    }

    pub(super) fn integers(&mut self, values: &[i64]) -> String {
        self.constant(&Constant::from_integers(Shape::flat(values.len() as u64), values))
    }

    /// The node and its output are named like `Relu_3`. An attribute whose name ends in `s`, or is `perm`, is a list.
    pub(super) fn add(&mut self, op_type: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let attribute = |&(name, values): &(&str, &[i64])| match name.ends_with('s') && name != "axis"
            || ["perm", "kernel_shape"].contains(&name)
        {
            true => Attribute {
                name: name.into(),
                ints: values.to_vec(),
                kind: proto::ATTRIBUTE_INTS,
                ..Attribute::default()
            },
            false => {
                Attribute { name: name.into(), i: Some(values[0]), kind: proto::ATTRIBUTE_INT, ..Attribute::default() }
            }
        };
        let name = format!("{op_type}_{}", self.graph.node.len());
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![name.clone()],
            name: name.clone(),
            op_type: op_type.into(),
            attribute: attributes.iter().map(attribute).collect(),
            ..proto::Node::default()
        });
        name
    }

    pub(super) fn norm(&mut self, x: &str, channels: u64) -> String {
        let [gamma, beta, mean, variance] = [-1.0, -1.0, -1.0, 0.1].map(|least| self.weights(&[channels], least));
        self.add("BatchNormalization", &[x, &gamma, &beta, &mean, &variance], &[])
    }

    pub(super) fn file(mut self, outputs: &[&str]) -> proto::Model {
        self.graph.output = outputs.iter().map(|&name| ValueInfo { name: name.into(), of_type: None }).collect();
        let opset_import = vec![OperatorSet { domain: String::new(), version: 17 }];
        proto::Model { ir_version: 8, graph: Some(self.graph), opset_import, ..proto::Model::default() }
    }
}

/// Two convolutions with norms and a residual, pooled and classified.
pub(super) fn residual_block() -> proto::Model {
    let mut model = Builder::new(&[0, 4, 6, 6]);
    let [first, second, last] = [&[8, 2, 3, 3][..], &[4, 8, 1, 1], &[3, 4]].map(|dims| model.weights(dims, -1.0));
    let y = model.add("Conv", &["x", &first], &[("pads", &[1; 4]), ("group", &[2])]);
    let y = model.norm(&y, 8);
    let y = model.add("Relu", &[&y], &[]);
    let y = model.add("Conv", &[&y, &second], &[]);
    let y = model.norm(&y, 4);
    let y = model.add("Add", &[&y, "x"], &[]);
    let y = model.add("Relu", &[&y], &[]);
    let y = model.add("MaxPool", &[&y], &[("kernel_shape", &[6, 6])]);
    let shape = model.integers(&[0, -1]);
    let y = model.add("Reshape", &[&y, &shape], &[]);
    let y = model.add("Gemm", &[&y, &last], &[("transB", &[1])]);
    let y = model.add("Softmax", &[&y], &[]);
    model.file(&[&y])
}

pub(super) fn load(file: &proto::Model) -> Result<Model> {
    Model::new("test", cannbot_onnx::decode(file.encode_to_vec())?)
}

pub(super) fn options(chip: &Chip) -> Options<'_> {
    let (switches, precision) = Default::default();
    Options { chip, switches, precision, calibration: None, profile: None, templates: None }
}

/// With a gear for each size of `n`.
pub(super) fn analyse<'a>(model: &'a Model, sizes: &[u64], options: &'a Options<'a>) -> Result<Analysis<'a>> {
    let sizing = Sizing { gears: sizes.iter().map(|&size| vec![("n".to_owned(), size)]).collect(), shapes: Vec::new() };
    Analysis::new(model, sizing.gears(model, None)?, None, options, &Cancel::default())
}

/// Each group's operator types.
pub(super) fn grouping(summary: &Summary) -> Vec<String> {
    summary.groups.iter().map(|group| group.op_types.join(" ")).collect()
}

pub(super) fn drawn(dims: &[u64], seed: u64) -> Tensors {
    let (shape, mut random) = (Shape::new(dims.to_vec()).unwrap(), fastrand::Rng::with_seed(seed));
    let values = Vec::from_iter((0..shape.elements()).map(|_| 2.0 * random.f32() - 1.0));
    [("x".to_owned(), Constant::from_floats(shape, &values))].into()
}

pub(super) fn evaluated(graph: &Graph, inputs: &Tensors) -> Vec<Constant> {
    let mut known: Known = [(graph.inputs[0], inputs["x"].clone())].into();
    let is_kept = |value| graph.outputs.contains(&value);
    reference::evaluate(
        graph,
        &Vec::from_iter(&graph.nodes),
        &mut known,
        is_kept,
        &mut Specs::default(),
        |_, _| Ok(()),
    )
    .unwrap();
    graph.outputs.iter().map(|output| known[output].clone()).collect()
}
