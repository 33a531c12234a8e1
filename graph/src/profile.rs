//! What a model's nodes took on a card, from the profile of the model as the vendor's tools built it.

use std::collections::{BTreeSet, HashMap};

use cannbot_base::Shape;
use cannbot_device::msprof::{Capture, Launch};
use indexmap::IndexMap;

use crate::model::Model;
use crate::plan::Plan;

/// The vendor's names of operator types, where they are not ONNX's with a version or a rank behind.
const VENDOR_TYPES: [(&str, &str); 8] = [
    ("batchmatmul", "matmul"),
    ("gemm", "matmul"),
    ("realdiv", "div"),
    ("layernorm", "layernormalization"),
    ("bninference", "batchnormalization"),
    ("avgpool", "averagepool"),
    ("depthwiseconv", "conv"),
    ("stridedslice", "slice"),
];

/// `Conv2D`, `MatMulV3` and `TransposeD` give `conv`, `matmul` and `transpose`.
pub(crate) fn family(op_type: &str) -> String {
    let bare = op_type.strip_suffix('D').unwrap_or(op_type).trim_end_matches(|c: char| c.is_ascii_digit());
    let bare = bare.strip_suffix('V').unwrap_or(bare).to_lowercase();
    VENDOR_TYPES.iter().find(|(vendor, _)| *vendor == bare).map_or(bare, |(_, own)| (*own).to_owned())
}

fn median_us(launches: &[&Launch]) -> f64 {
    let mut times = Vec::from_iter(launches.iter().map(|launch| launch.duration_us));
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// ATC names a launch after its node, and a fused one after all its nodes, run together.
fn nodes_named(mut rest: &str, places: &HashMap<&str, usize>, lengths: &BTreeSet<usize>) -> Vec<usize> {
    let mut found = Vec::new();
    let first = |rest: &str| {
        let is_whole = |&length: &usize| !rest[length..].starts_with(|c: char| c.is_ascii_digit());
        let ends = lengths.range(..=rest.len()).rev().copied().filter(|&length| rest.is_char_boundary(length));
        ends.filter(is_whole).find_map(|length| Some((*places.get(&rest[..length])?, length)))
    };
    while let Some((place, length)) = first(rest) {
        found.push(place);
        rest = &rest[length..];
    }
    found
}

/// Gives a time to each group of which the profile has every node.
pub(crate) fn measure(model: &Model, plan: &mut Plan, capture: &Capture) {
    let places: HashMap<&str, usize> =
        model.graph().node.iter().enumerate().map(|(place, node)| (node.label(), place)).collect();
    let lengths = places.keys().map(|name| name.len()).filter(|&length| length > 0).collect();
    let mut by_name: IndexMap<&str, Vec<&Launch>> = IndexMap::new();
    capture.launches.iter().for_each(|launch| by_name.entry(&launch.node).or_default().push(launch));

    // Each launch, with the time that falls to each of its nodes.
    let (mut shares, mut by_kind) =
        (HashMap::<usize, Vec<(usize, f64)>>::new(), HashMap::<(String, Vec<&Shape>), Vec<&Launch>>::new());
    for (row, (name, launches)) in by_name.iter().enumerate() {
        let nodes = nodes_named(name, &places, &lengths);
        nodes
            .iter()
            .for_each(|&place| shares.entry(place).or_default().push((row, median_us(launches) / nodes.len() as f64)));
        for &launch in launches.iter().filter(|_| nodes.is_empty()) {
            for count in 1..=launch.inputs.len().min(2) {
                let shapes = launch.inputs[..count].iter().map(|input| &input.shape).collect();
                by_kind.entry((family(&launch.op_type), shapes)).or_default().push(launch);
            }
        }
    }
    let graph = &plan.graph;
    for group in plan.groups.iter_mut().filter(|group| !group.is_foreign) {
        let time_of = |&index: &usize| {
            let node = &graph.nodes[index];
            let named = Vec::from_iter(node.sources.iter().filter_map(|place| shares.get(place)).flatten().copied());
            let alike = |count| {
                by_kind.get(&(family(&node.op_type), node.inputs().take(count).map(|own| graph[own].shape()).collect()))
            };
            let by_shapes = || alike(2).or(alike(1)).map(|launches| vec![(by_name.len() + index, median_us(launches))]);
            Some(named).filter(|named| !named.is_empty()).or_else(by_shapes)
        };
        group.measured = group.nodes.iter().map(time_of).collect::<Option<Vec<_>>>().map(|times| {
            let rows = BTreeSet::from_iter(times.iter().flatten().map(|(row, _)| *row));
            (times.iter().flatten().map(|(_, us)| us).sum(), rows.len())
        });
    }
}
