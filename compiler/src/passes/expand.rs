//! Replaces the primitives that the chip lacks by their definitions in `expansions.def`.

use std::sync::LazyLock;

use cannbot_base::Source;
use cannbot_spec::ir::{BinaryOp, Graph, NodeId, Op};
use cannbot_spec::lower::Library;

static EXPANSIONS: LazyLock<Library> = LazyLock::new(|| {
    Library::parse(&Source::new("expansions.def", include_str!("../../expansions.def")))
        .expect("the expansions are valid")
});

const MAX_MULTIPLIED_EXPONENT: f64 = 64.0;

pub(super) fn run(source: &Graph) -> Graph {
    super::rewrite(source, |graph, _, op| {
        let name = match op {
            Op::Unary(function, _) => function.name(),
            Op::Binary(BinaryOp::Pow, base, exponent) => match (graph.literal(base), graph.literal(exponent)) {
                (_, Some(n)) if n.fract() == 0.0 && n != 0.0 && n.abs() <= MAX_MULTIPLIED_EXPONENT => {
                    return whole_power(graph, base, n as i32);
                }
                (Some(base), _) if base > 0.0 && base != 1.0 && base.is_finite() => "power_of_positive",
                _ => BinaryOp::Pow.name(),
            },
            Op::Binary(function, ..) => function.name(),
            _ => return graph.push(op),
        };
        let outer = graph.origin.clone();
        graph.origin.function.get_or_insert_with(|| name.trim_end_matches("_of_positive").into());
        EXPANSIONS.expand(graph, name, &op.operands()).unwrap_or_else(|| {
            graph.origin = outer;
            graph.push(op)
        })
    })
}

pub(crate) fn definition(name: &str, arity: usize) -> Option<Graph> {
    let mut graph = Graph::default();
    let inputs = Vec::from_iter((0..arity).map(|index| graph.push(Op::Input(index))));
    graph.outputs = vec![EXPANSIONS.expand(&mut graph, name, &inputs)?];
    Some(graph)
}

fn whole_power(graph: &mut Graph, base: NodeId, exponent: i32) -> NodeId {
    let (a, b) = match exponent {
        1 => return base,
        // Inverting first, since the power itself could underflow where its inverse is an ordinary number.
        ..=0 => {
            let one = graph.number(1.0);
            let inverse = graph.push(Op::Binary(BinaryOp::Div, one, base));
            return whole_power(graph, inverse, -exponent);
        }
        _ if exponent % 2 == 1 => (whole_power(graph, base, exponent - 1), base),
        _ => {
            let root = whole_power(graph, base, exponent / 2);
            (root, root)
        }
    };
    graph.push(Op::Binary(BinaryOp::Mul, a, b))
}
