//! INT8 after training. A layer rounds its input, multiplies in int8 and scales back, all in one kernel, so tensors
//! between layers stay floats.
//!
//! That lets each channel of the input have a scale of its own, which the weights make up for. A channel's range is
//! shared evenly between the two, as in SmoothQuant.

use cannbot_base::{DType, Shape};
use cannbot_onnx::Constant;

use crate::calibration::{Calibration, Channel};
use crate::formula::Formula;
use crate::ir::{Graph, Layer, Node};

const MOST: f32 = 127.0;
/// An input that is never negative uses all 256 values, moved down by this.
const OFFSET: f32 = 128.0;
/// Clipping costs far more than rounding, so inputs may be this much larger than any sample's.
const HEADROOM: f32 = 1.5;
/// A channel's weights count for at least this much of the mean channel's.
const LEAST_SHARE: f32 = 0.25;
/// The Cube unit's sums are exact up to so many terms.
const MAX_DEPTH: u64 = 131_071;

/// What a layer's kernel takes in place of its weights and its bias.
struct Quantised {
    weights: Vec<u8>,
    input_scales: Vec<f32>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    offset: f32,
}

/// Each layer that was calibrated and is not exempt stays at its place, with other operands.
pub(crate) fn quantise(graph: &mut Graph, calibration: &Calibration, is_exempt: impl Fn(&Node) -> bool) {
    for at in 0..graph.nodes.len() {
        let node = &graph.nodes[at];
        let Some((layer, channels)) = node.layer().cloned().zip(calibration.layers.get(&node.sources[0])) else {
            continue;
        };
        let constants: Option<Vec<&Constant>> = node.inputs().skip(1).map(|own| graph[own].constant.as_ref()).collect();
        let Some(constants) = constants.filter(|own| suits(&layer, own[0], channels) && !is_exempt(node)) else {
            continue;
        };
        let (shape, name) = (constants[0].shape().clone(), format!("{}/int8", graph[node.outputs[0]].name));
        let Quantised { weights, input_scales, scales, bias, offset } = Quantised::of(&layer, &constants, channels);
        let vector = |values: &[f32]| Constant::from_floats(Shape::flat(values.len() as u64), values);
        let operands = [
            graph.derive(&name, "weight", Constant::from_bytes(DType::Int8, shape, weights)),
            graph.derive(&name, "bias", vector(&bias)),
            graph.derive(&name, "x_scale", vector(&input_scales)),
            graph.derive(&name, "scale", vector(&scales)),
        ];
        let [bias, input_scale, scale] = ["$2", "$3", "$4"].map(|operand| layer.by_channel(operand));
        let shift = if offset == 0.0 { String::new() } else { format!(" - {offset}") };
        let lines = format!(
            "$quantised = cast(round($0 * {input_scale}{shift}), int8)\n{} * {scale} + {bias}",
            layer.product.replace("$0", "$quantised")
        );
        let node = &mut graph.nodes[at];
        node.operands.splice(1.., operands);
        (node.formula, node.is_quantised) = (Formula::of_one(&lines), true);
    }
}

/// A depthwise convolution runs on the vector unit, where int8 gains nothing. `Gemm`'s `alpha` would scale the offset too.
fn suits(layer: &Layer, weights: &Constant, channels: &[Channel]) -> bool {
    let (outputs, inputs) = layer.channels(weights.shape());
    let is_depthwise = layer.groups > 1 && inputs as u64 == layer.groups;
    let depth = weights.shape().elements() / outputs.max(1) as u64;
    weights.dtype().is_float()
        && inputs == channels.len()
        && !is_depthwise
        && (1..=MAX_DEPTH).contains(&depth)
        && !layer.product.contains('*')
}

impl Quantised {
    fn of(layer: &Layer, constants: &[&Constant], channels: &[Channel]) -> Self {
        let (shape, mut weights) = (constants[0].shape(), constants[0].floats());
        let outputs = layer.channels(shape).0;
        // Padding is zeros of int8, which stand for 0 only without an offset.
        let offset = if !layer.pads && channels.iter().all(|channel| channel.least >= 0.0) { OFFSET } else { 0.0 };
        let input_scales = input_scales(layer, shape, &mut weights, channels, MOST + offset);

        let mut scales = vec![f32::MIN_POSITIVE; outputs];
        for (output, input, run) in layer.runs(shape, &mut weights) {
            run.iter_mut().for_each(|weight| *weight /= input_scales[input]);
            scales[output] = run.iter().fold(scales[output], |most, weight| most.max(weight.abs() / MOST));
        }
        // The bias takes back the offset, and what rounding the weights adds on average.
        let mut bias =
            constants.get(1).map_or(vec![0.0; outputs], |bias| bias.floats().into_iter().map(f64::from).collect());
        for (output, input, run) in layer.runs(shape, &mut weights) {
            let mean = if layer.is_output_first || layer.trailing == 0 { channels[input].mean() } else { 0.0 };
            for weight in run {
                let level = (*weight / scales[output]).round_ties_even();
                let rounded = f64::from(level) * f64::from(scales[output]);
                bias[output] += (f64::from(*weight) - rounded) * mean * f64::from(input_scales[input])
                    + rounded * f64::from(offset);
                *weight = level;
            }
        }
        let weights = weights.into_iter().map(|level| (level as i8).cast_unsigned()).collect();
        Self { weights, input_scales, scales, bias: bias.into_iter().map(|own| own as f32).collect(), offset }
    }
}

/// What each channel is multiplied by, so that none that was seen exceeds `levels`.
fn input_scales(layer: &Layer, shape: &Shape, weights: &mut [f32], channels: &[Channel], levels: f32) -> Vec<f32> {
    // Each output gets a scale of its own, so a weight counts by its share of that output's largest.
    let mut largest = vec![f32::MIN_POSITIVE; layer.channels(shape).0];
    let most_of = |run: &[f32]| run.iter().fold(0.0, |most: f32, weight| most.max(weight.abs()));
    layer.runs(shape, weights).for_each(|(output, _, run)| largest[output] = largest[output].max(most_of(run)));
    let mut shares = vec![0.0f32; channels.len()];
    layer
        .runs(shape, weights)
        .for_each(|(output, input, run)| shares[input] = shares[input].max(most_of(run) / largest[output]));

    let floored = |values: Vec<f32>, of_mean: f32| {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        let least = if mean.is_normal() { of_mean * mean } else { 1.0 };
        Vec::from_iter(values.into_iter().map(|value| value.max(least)))
    };
    // A channel that was quiet in the samples may not be so later.
    let ranges = floored(channels.iter().map(|channel| channel.most.max(-channel.least)).collect(), 1.0);
    let shares = floored(shares, LEAST_SHARE);
    let widest = ranges.iter().zip(&shares).map(|(range, share)| (range * share).sqrt()).fold(0.0, f32::max);
    ranges.iter().zip(&shares).map(|(range, share)| levels / (HEADROOM * widest * (range / share).sqrt())).collect()
}
