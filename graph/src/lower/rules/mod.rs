//! What each of ONNX's operators means.

mod constants;
mod element_wise;
mod indices;
mod layout;
mod norms;
mod pooling;
mod products;
mod quantisation;
mod reductions;
mod resize;
mod sliding;

use cannbot_onnx::proto;

use super::call::{Call, Meaning, Ruled, unsupported};

type Rule = fn(&mut Call<'_, '_>) -> Ruled<Meaning>;

/// Rules, each with the operators that it serves.
type Table = &'static [(&'static str, Rule)];

const TABLES: [Table; 10] = [
    constants::RULES,
    element_wise::RULES,
    indices::RULES,
    layout::RULES,
    norms::RULES,
    pooling::RULES,
    products::RULES,
    quantisation::RULES,
    reductions::RULES,
    resize::RULES,
];

/// Before it, these had meanings that no attribute gives away.
const OLDEST_OPSET: i64 = 7;
const CHANGED_SINCE_OLDER: [&str; 7] = ["BatchNormalization", "Cast", "Concat", "Dropout", "PRelu", "Tile", "Upsample"];

fn all() -> impl Iterator<Item = (&'static str, Rule)> {
    let listed = TABLES.into_iter().flatten().flat_map(|&(types, rule)| types.split(' ').map(move |own| (own, rule)));
    listed.chain(element_wise::UNARY.iter().map(|&(op_type, _)| (op_type, element_wise::unary as Rule)))
}

/// The operators that have a rule, sorted.
pub fn operator_types() -> Vec<&'static str> {
    let mut types = Vec::from_iter(all().map(|(op_type, _)| op_type));
    types.sort_unstable();
    types
}

pub(super) fn find(node: &proto::Node, opset: i64) -> Ruled<Rule> {
    static BY_TYPE: std::sync::LazyLock<std::collections::HashMap<&str, Rule>> =
        std::sync::LazyLock::new(|| all().collect());
    match BY_TYPE.get(&*node.op_type).filter(|_| node.is_standard()) {
        None => unsupported("this operator is not supported"),
        Some(_) if opset < OLDEST_OPSET && CHANGED_SINCE_OLDER.contains(&&*node.op_type) => {
            unsupported(format!("it is supported from opset {OLDEST_OPSET} on"))
        }
        Some(&rule) => Ok(rule),
    }
}
