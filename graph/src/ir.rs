//! A model at one gear: tensors with their types, and nodes that each have a formula in the spec language.

use std::ops::{Index, IndexMut};

use cannbot_base::{DType, Shape};
use cannbot_onnx::Constant;
use serde::Serialize;

use crate::formula::Formula;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(usize);

impl ValueId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) dtype: DType,
    pub(crate) shape: Shape,
}

/// Why a tensor has no type.
#[derive(Debug, Clone)]
pub(crate) enum Untyped {
    /// It has something that the chip lacks, such as float64.
    Foreign(String),
    /// It comes of a node that is not supported.
    Unknown,
}

#[derive(Debug, Clone)]
pub(crate) struct Value {
    pub(crate) name: String,
    pub(crate) of_type: Result<Type, Untyped>,
    pub(crate) constant: Option<Constant>,
    /// The dtype that kernels hold it in, if that is not its own.
    pub(crate) stored: Option<DType>,
    /// Whether the file has no such tensor.
    pub(crate) is_derived: bool,
    /// Whether its shape rests on a guess about a node that is not supported.
    pub(crate) is_guessed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    /// The same elements in another shape. It needs no launch and no memory.
    View,
    Transpose(Vec<usize>),
    ElementWise,
    /// With its epsilon. Its operands are the input, the scale, the shift, the mean and the variance.
    BatchNorm(f64),
    Reduction,
    /// It moves elements: a slice, a gather, a concatenation.
    Layout,
    Window,
    /// Its first two operands are the factors.
    Product {
        is_convolution: bool,
        layer: Option<Layer>,
    },
    /// It is not supported, or the shape of an input is not known.
    Foreign,
}

/// A product of an input `$0` with weights `$1`, and perhaps a bias `$2` with one element for each channel.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Layer {
    /// The expression without the bias.
    pub(crate) product: String,
    /// Whether the weights' first axis is the result's channels and the second the input's, or the other way round.
    pub(crate) is_output_first: bool,
    pub(crate) groups: u64,
    /// How many axes follow the channels.
    pub(crate) trailing: usize,
    /// Whether some sums have fewer terms than others.
    pub(crate) pads: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Operand {
    pub(crate) value: ValueId,
    /// What a spec calls it.
    pub(crate) role: &'static str,
}

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) op_type: String,
    /// The places in the file of the nodes that it stands for, in order.
    pub(crate) sources: Vec<usize>,
    pub(crate) kind: Kind,
    pub(crate) operands: Vec<Operand>,
    /// One for each of the formula's results.
    pub(crate) outputs: Vec<ValueId>,
    pub(crate) formula: Formula,
    /// The float that it takes factors in and stores, if that was chosen.
    pub(crate) precision: Option<DType>,
    pub(crate) is_quantised: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unsupported {
    pub node: String,
    pub op_type: String,
    pub reason: String,
}

/// A pass only adds values, so an id means one tensor before it and after it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Graph {
    pub(crate) values: Vec<Value>,
    /// Each stands after those that it reads.
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<ValueId>,
    pub(crate) outputs: Vec<ValueId>,
}

impl Graph {
    pub(crate) fn add(&mut self, name: &str, of_type: Result<Type, Untyped>) -> ValueId {
        let name = name.to_owned();
        self.values.push(Value { name, of_type, constant: None, stored: None, is_derived: false, is_guessed: false });
        ValueId(self.values.len() - 1)
    }

    pub(crate) fn add_constant(&mut self, name: &str, constant: Constant) -> ValueId {
        let id = self.add(name, Ok(Type { dtype: constant.dtype(), shape: constant.shape().clone() }));
        self[id].constant = Some(constant);
        id
    }

    /// A constant that the file lacks, named after the tensor that it helps to compute.
    pub(crate) fn derive(&mut self, result: &str, role: &'static str, constant: Constant) -> Operand {
        let value = self.add_constant(&format!("{result}/{role}"), constant);
        self[value].is_derived = true;
        Operand { value, role }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.values.len()).map(ValueId)
    }

    /// For each value, the nodes that read it, once for each operand.
    pub(crate) fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.values.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.inputs().for_each(|input| readers[input.0].push(index));
        }
        readers
    }

    pub(crate) fn output_mask(&self) -> Vec<bool> {
        let mut is_output = vec![false; self.values.len()];
        self.outputs.iter().for_each(|output| is_output[output.0] = true);
        is_output
    }

    /// For each value, the one whose memory it is a view of, or itself.
    pub(crate) fn owners(&self) -> Vec<ValueId> {
        let mut owners = Vec::from_iter(self.ids());
        for view in self.nodes.iter().filter(|node| node.kind == Kind::View) {
            owners[view.outputs[0].0] = owners[view.operands[0].value.0];
        }
        owners
    }
}

impl Value {
    /// Of a tensor that a supported node reads or writes.
    fn known(&self) -> &Type {
        self.of_type.as_ref().expect("a node is translated only if its tensors have types")
    }

    /// What it is known by at every gear. The name of a derived one may be that of a tensor of the file too.
    pub(crate) fn key(&self) -> (String, bool) {
        (self.name.clone(), self.is_derived)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.known().dtype
    }

    pub(crate) fn stored_dtype(&self) -> DType {
        self.stored.unwrap_or_else(|| self.dtype())
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.known().shape
    }

    pub(crate) fn is_float(&self) -> bool {
        self.of_type.as_ref().is_ok_and(|own| own.dtype.is_float())
    }

    /// 0 if it has no type.
    pub(crate) fn stored_bytes(&self) -> u64 {
        self.of_type.as_ref().map_or(0, |own| own.shape.bytes(self.stored_dtype()))
    }
}

impl Node {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = ValueId> {
        self.operands.iter().map(|operand| operand.value)
    }

    pub(crate) fn layer(&self) -> Option<&Layer> {
        if let Kind::Product { layer, .. } = &self.kind { layer.as_ref() } else { None }
    }

    pub(crate) fn is_product(&self) -> bool {
        matches!(self.kind, Kind::Product { .. })
    }

    /// Whether a kernel of ours can compute it, and one is needed.
    pub(crate) fn is_work(&self) -> bool {
        !matches!(self.kind, Kind::View | Kind::Foreign)
    }
}

impl Layer {
    /// An operand with one element for each channel, lined up with them.
    pub(crate) fn by_channel(&self, operand: &str) -> String {
        crate::formula::along(operand, self.trailing)
    }

    pub(crate) fn expression(&self, has_bias: bool) -> String {
        if has_bias { format!("{} + {}", self.product, self.by_channel("$2")) } else { self.product.clone() }
    }

    /// The weights in runs that each join one channel of the input to one of the result: `(output, input, run)`.
    pub(crate) fn runs<'a, T>(
        &self,
        shape: &Shape,
        weights: &'a mut [T],
    ) -> impl Iterator<Item = (usize, usize, &'a mut [T])> + use<'a, T> {
        let [first, second] = [0, 1].map(|axis| shape.dims()[axis] as usize);
        let (taps, is_output_first) = (shape.dims()[2..].iter().product::<u64>().max(1) as usize, self.is_output_first);
        let in_group = (first / self.groups as usize).max(1);
        weights.chunks_mut((second * taps).max(1)).enumerate().flat_map(move |(row, weights)| {
            weights.chunks_mut(taps).enumerate().map(move |(column, run)| match is_output_first {
                true => (row, row / in_group * second + column, run),
                false => (column, row, run),
            })
        })
    }

    /// Of the result, and of the input.
    pub(crate) fn channels(&self, weights: &Shape) -> (usize, usize) {
        let [first, second] = [0, 1].map(|axis| weights.dims()[axis] as usize);
        if self.is_output_first { (first, second * self.groups as usize) } else { (second, first) }
    }
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl IndexMut<ValueId> for Graph {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.0]
    }
}
