//! A graph evaluated node by node with the spec language's reference, and how near a result is to that.

use std::collections::HashMap;

use cannbot_base::Result;
use cannbot_onnx::Constant;
use cannbot_spec::evaluate;
use serde::Serialize;

use crate::definition::{Bound, Fragment, Specs};
use crate::ir::{Graph, Kind, Node, ValueId};

pub(crate) type Known = HashMap<ValueId, Constant>;

pub(crate) fn call<'a>(bound: &Bound, inputs: impl Iterator<Item = &'a Constant>) -> Result<Vec<Constant>> {
    let inputs = Vec::from_iter(inputs.map(Constant::to_tensor));
    Ok(evaluate::reference(&bound.spec, &bound.binding, &inputs)?.into_iter().map(Constant::from).collect())
}

/// Adds the nodes' outputs to what is known, and drops each tensor after its last reader unless it is to be kept.
/// `before` sees each node, with its operands known.
pub(crate) fn evaluate(
    graph: &Graph,
    nodes: &[&Node],
    known: &mut Known,
    is_kept: impl Fn(ValueId) -> bool,
    specs: &mut Specs,
    mut before: impl FnMut(&Node, &Known) -> Result<()>,
) -> Result<()> {
    let last_reader: HashMap<ValueId, usize> =
        nodes.iter().enumerate().flat_map(|(at, node)| node.inputs().map(move |input| (input, at))).collect();
    for (at, node) in nodes.iter().enumerate() {
        before(node, known)?;
        let elements = |value: &ValueId| graph[*value].constant.as_ref().unwrap_or_else(|| &known[value]);
        let outputs = if node.kind == Kind::View {
            vec![elements(&node.operands[0].value).reshaped(graph[node.outputs[0]].shape().clone())]
        } else {
            let fragment = Fragment::of_node(graph, node);
            let named =
                |error: cannbot_base::Error| error.context(format!("`{}`", graph[node.outputs[0]].name.escape_debug()));
            call(&*specs.of(graph, &fragment)?, fragment.inputs.iter().map(elements)).map_err(named)?
        };
        known.extend(node.outputs.iter().copied().zip(outputs));
        node.inputs()
            .filter(|input| last_reader[input] == at && !is_kept(*input))
            .for_each(|input| drop(known.remove(&input)));
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Closeness {
    pub cosine: f64,
    /// The length of the difference, over the reference's.
    pub error: f64,
}

impl Closeness {
    /// Over all the pairs, each a result and its reference. An infinity or a NaN must be in both, or in neither.
    pub(crate) fn of<'a>(pairs: impl IntoIterator<Item = (&'a Constant, &'a Constant)>) -> Self {
        let [mut product, mut found, mut wanted, mut difference] = [0.0; 4];
        for (a, b) in pairs.into_iter().flat_map(|(a, b)| a.floats().into_iter().zip(b.floats())) {
            let (a, b) = (f64::from(a), f64::from(b));
            if a.is_finite() && b.is_finite() {
                [product, found, wanted, difference] =
                    [product + a * b, found + a * a, wanted + b * b, difference + (a - b).powi(2)];
            } else if a != b && !(a.is_nan() && b.is_nan()) {
                return Self { cosine: 0.0, error: 1.0 };
            }
        }
        match (difference, f64::sqrt(found) * f64::sqrt(wanted)) {
            (0.0, _) => Self { cosine: 1.0, error: 0.0 },
            (_, 0.0) => Self { cosine: 0.0, error: 1.0 },
            (_, lengths) => Self { cosine: (product / lengths).min(1.0), error: f64::sqrt(difference / wanted) },
        }
    }

    /// A cosine is blind to scale, so the error may be only twice what that angle alone would give.
    pub(crate) fn most_error(cosine: f64) -> f64 {
        2.0 * (2.0 * (1.0 - cosine)).sqrt()
    }

    pub(crate) fn reaches(self, cosine: f64) -> bool {
        self.cosine >= cosine && self.error <= Self::most_error(cosine)
    }
}
