//! Matrix products and convolutions: their shapes, and the dtype in which the Cube unit takes their operands.

use std::collections::BTreeSet;

use cannbot_base::DType;
use tinyvec::ArrayVec;

use super::resolve::broadcast;
use super::{Graph, Kind, NodeId, Op, Resolved};
use crate::{Element, Types};

/// How a convolution's kernel moves along one axis. The padding is zeros, on both sides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stepping {
    pub stride: u16,
    pub dilation: u16,
    pub padding: u16,
    /// Added to the end of a transposed convolution's result.
    pub output_padding: u16,
}

/// Over the last one, two or three axes of `x: [N, C, ...]`. The weight is `[O, C / groups, ...]`, or
/// `[C, O / groups, ...]` if the convolution is transposed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub steps: ArrayVec<[Stepping; 3]>,
    pub transposed: bool,
}

impl Stepping {
    /// From the kernel's first tap to its last.
    pub fn reach(self, taps: u64) -> u64 {
        u64::from(self.dilation).saturating_mul(taps.saturating_sub(1)).saturating_add(1)
    }

    /// The length of the result, by PyTorch's rule. `None` if it would have no element.
    pub fn count(self, length: u64, taps: u64, transposed: bool) -> Option<u64> {
        let (stride, margin) = (u64::from(self.stride), 2 * u64::from(self.padding));
        let (last, reach) = (length.checked_sub(1).filter(|_| taps > 0)?, self.reach(taps));
        if transposed {
            let whole = last.checked_mul(stride)?.checked_add(reach)?.checked_add(self.output_padding.into())?;
            whole.checked_sub(margin).filter(|&count| count > 0)
        } else {
            Some(length.checked_add(margin)?.checked_sub(reach)? / stride + 1)
        }
    }
}

impl Convolution {
    /// The shape of the result, or why there is none.
    pub fn shape(&self, x: &[u64], weight: &[u64], groups: u64) -> Result<Vec<u64>, String> {
        let rank = self.steps.len() + 2;
        if x.len() != rank || weight.len() != rank {
            return Err(format!("the input {x:?} and the weight {weight:?} must have {rank} dimensions each"));
        }
        if groups == 0 || !weight[0].is_multiple_of(groups) {
            return Err(format!("the first axis of the weight {weight:?} cannot be split into {groups} groups"));
        }
        let [whole, grouped] = [weight[0], weight[1].saturating_mul(groups)];
        let (taken, given) = if self.transposed { (whole, grouped) } else { (grouped, whole) };
        if x[1] != taken {
            let split = if groups == 1 { String::new() } else { format!(" in {groups} groups") };
            return Err(format!(
                "the weight {weight:?}{split} takes {taken} channels, and the input {x:?} has {}",
                x[1]
            ));
        }
        let lengths = self.steps.iter().zip(x[2..].iter().zip(&weight[2..])).map(|(step, (&length, &taps))| {
            step.count(length, taps, self.transposed).ok_or_else(|| {
                let (dilation, padding) = (step.dilation, step.padding);
                format!(
                    "a kernel of {taps} with dilation {dilation} and padding {padding} does not fit an axis of {length}"
                )
            })
        });
        [Ok(x[0]), Ok(given)].into_iter().chain(lengths).collect()
    }
}

pub(super) fn matmul_shape(a: &[u64], b: &[u64]) -> Result<Vec<u64>, String> {
    let (Some((left, &[rows, depth])), Some((right, &[height, columns]))) =
        (a.split_last_chunk(), b.split_last_chunk())
    else {
        return Err(format!("this matrix product needs two dimensions or more on each side, not {a:?} and {b:?}"));
    };
    if depth != height {
        return Err(format!("the shapes {a:?} and {b:?} cannot be multiplied: {depth} columns meet {height} rows"));
    }
    let batch = broadcast(left, right).map_err(|_| format!("the batch axes of {a:?} and {b:?} do not broadcast"))?;
    Ok([&batch[..], &[rows, columns]].concat())
}

impl Op {
    /// The two tensors that a matrix product or a convolution multiplies.
    pub fn factors(self) -> Option<[NodeId; 2]> {
        match self {
            Self::Matmul(a, b) | Self::Conv { x: a, weight: b, .. } => Some([a, b]),
            _ => None,
        }
    }
}

impl Resolved {
    /// The most terms that one element of a `Matmul` or a `Conv` sums; 0 for any other node.
    pub fn depth(&self, id: NodeId, op: Op) -> u64 {
        match op {
            Op::Matmul(a, _) => self.dims(a)[self.dims(a).len() - 1],
            Op::Conv { weight, .. } => {
                self.shapes[weight.index()].elements().checked_div(self.dims(id)[1]).unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// The multiply-accumulates of a node. A convolution's padding counts, and the gaps of a transposed one do not.
    pub fn macs(&self, id: NodeId, op: Op) -> u64 {
        match op {
            Op::Conv { conv, x, weight, .. } if conv.transposed => {
                self.shapes[x.index()].elements().saturating_mul(self.dims(weight)[1..].iter().product())
            }
            _ => self.shapes[id.index()].elements().saturating_mul(self.depth(id, op)),
        }
    }
}

impl Graph {
    /// The dtype in which the Cube unit takes both factors of a `Matmul` or a `Conv`. A factor that is computed is
    /// rounded to it; the sums are float32, or int32 for int8. `None` for any other node, and for a product of
    /// integers that are not both int8.
    pub fn cube_dtype(&self, product: NodeId, inputs: &[Element], types: Types) -> Option<DType> {
        let (factors, kinds) = (self[product].op.factors()?, self.kinds(inputs, types));
        let stored = factors.map(|factor| self.stored_dtype(factor, &kinds, inputs, types));
        if stored == [Some(DType::Int8); 2] {
            return Some(DType::Int8);
        } else if kinds[product.index()].is_integer() {
            return None;
        }
        let mut floats: Vec<DType> = stored.into_iter().flatten().filter(|dtype| dtype.is_float()).collect();
        if floats.is_empty() {
            floats = self.inputs_of(factors).map(|input| inputs[input].resolve(types)).collect();
            floats.retain(|dtype| matches!(dtype, DType::Float16 | DType::BFloat16));
        }
        floats.dedup();
        Some(if let [only] = floats[..] { only } else { DType::Float32 })
    }

    /// The dtype that holds a node's values exactly, seen through views and through casts that lose nothing.
    /// `None` for a real number that is computed.
    pub fn stored_dtype(&self, node: NodeId, kinds: &[Kind], inputs: &[Element], types: Types) -> Option<DType> {
        match (self[node].op, kinds[node.index()]) {
            (Op::View(_, source), _) => self.stored_dtype(source, kinds, inputs, types),
            (Op::Cast(to, source), _) => {
                let (to, from) = (to.resolve(types), self.stored_dtype(source, kinds, inputs, types));
                from.filter(|&from| widens(from, to)).or(Some(to))
            }
            (_, Kind::Integer(dtype)) => Some(dtype),
            (Op::Input(index), _) => Some(inputs[index].resolve(types)),
            _ => None,
        }
    }

    /// The inputs whose elements some nodes are computed from.
    fn inputs_of(&self, roots: [NodeId; 2]) -> impl Iterator<Item = usize> {
        let (mut seen, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(self[id].op.sources());
            }
        }
        seen.into_iter().filter_map(|id| if let Op::Input(index) = self[id].op { Some(index) } else { None })
    }
}

/// Whether every value of one dtype is a value of another.
fn widens(from: DType, to: DType) -> bool {
    from == to || (from.bytes() < to.bytes() && (to.is_float() || !from.is_float()))
}
