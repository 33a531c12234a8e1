//! Which values a gradient passes through, and why an input has none.

use cannbot_base::{Error, Phrase, Result, phrase, text};

use super::LeftOut;
use super::tape::Tape;
use crate::ir::{BinaryOp, Kind, Node, NodeId, Op, Origin, UnaryOp};

pub(super) struct Activity {
    /// For each forward node, a bit for each input that it varies with smoothly.
    inputs: Vec<u32>,
}

fn is_step(op: Op) -> bool {
    use UnaryOp::{Ceil, Floor, Round, Sign, Trunc};
    matches!(op, Op::Unary(Sign | Floor | Ceil | Round | Trunc, _) | Op::Binary(BinaryOp::FloorDiv, ..))
}

impl Activity {
    pub(super) fn of(tape: &Tape<'_>) -> Self {
        let (kinds, mut inputs) = (tape.kinds(), Vec::<u32>::new());
        for &id in &tape.forward {
            inputs.push(match tape.op(id) {
                op if kinds[id.index()] != Kind::Real || is_step(op) => 0,
                Op::Input(index) => 1 << index,
                op => op.sources().iter().fold(0, |all, source| all | inputs[source.index()]),
            });
        }
        Self { inputs }
    }

    pub(super) fn is_active(&self, node: NodeId) -> bool {
        self.inputs.get(node.index()).is_some_and(|&inputs| inputs != 0)
    }

    fn varies_with(&self, node: NodeId, input: usize) -> bool {
        self.inputs[node.index()] & (1 << input) != 0
    }

    /// The inputs that have no gradient. It is an error if that is all of them.
    pub(super) fn left_out(&self, tape: &Tape<'_>) -> Result<Vec<LeftOut>> {
        let (spec, mut left_out, mut place) = (tape.spec, Vec::new(), None);
        for (index, input) in spec.inputs.iter().enumerate() {
            if let Some((Phrase { en, zh }, node)) = self.obstacle(tape, index) {
                let name = input.name.clone();
                left_out.push(LeftOut { note: phrase!("`{name}` {en}", "`{name}` {zh}"), name });
                place = place.or(node);
            }
        }
        if left_out.len() < spec.inputs.len() {
            return Ok(left_out);
        }
        let reasons = text::join(left_out.iter().map(|input| &input.note.en), "; ");
        let error = Error::input(format!("`{}` has no gradient: {reasons}", spec.name()))
            .with_help("a gradient needs a float output that varies smoothly with a float input");
        Err(match place {
            Some(node) => spec.at_origin(&Origin { function: None, ..tape.graph()[node].origin.clone() }, error),
            None => spec.at(&spec.path_to(&spec.inputs[0], "type"), error),
        })
    }

    /// What keeps an input from having a gradient, and the node at which it does.
    fn obstacle(&self, tape: &Tape<'_>, input: usize) -> Option<(Phrase, Option<NodeId>)> {
        let (spec, graph) = (tape.spec, tape.graph());
        let types = spec.types()[0];
        if !spec.inputs[input].element.resolve(types).is_float() {
            return Some((phrase!("is not a float", "不是浮点数"), None));
        }
        let reached = spec.outputs.iter().zip(&graph.outputs).filter(|(_, node)| self.varies_with(**node, input));
        let (floats, integers): (Vec<_>, Vec<_>) = reached.partition(|(own, _)| own.element.resolve(types).is_float());
        if !floats.is_empty() {
            return None;
        }
        let stops = |&(id, node): &(NodeId, &Node)| {
            !self.is_active(id) && node.op.sources().iter().any(|&source| self.varies_with(source, input))
        };
        let Some((id, node)) = graph.computed_nodes().find(stops) else {
            return Some(match integers.first() {
                Some(&(_, &node)) => (phrase!("reaches no float output", "不影响任何浮点输出"), Some(node)),
                None => (phrase!("is not read", "未被读取"), None),
            });
        };
        let named = |name: &str| phrase!("`{name}`", "`{name}`");
        let Phrase { en, zh } = match node.op {
            Op::Unary(function, _) => named(function.name()),
            Op::Binary(function, ..) => named(function.name()),
            Op::Cast(..) => phrase!("a cast to an integer", "转换为整数"),
            _ => phrase!("a comparison", "比较"),
        };
        let statement = &graph.assignments[node.origin.statement].text;
        let reason =
            phrase!("reaches the outputs only through {en}, in `{statement}`", "仅经由 `{statement}` 中的{zh}影响输出");
        Some((reason, Some(id)))
    }
}
