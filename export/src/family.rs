//! What the routes that write a kernel of their own from the formula need to know of it first.

use cannbot_base::{Error, Result};
use cannbot_spec::Spec;
use cannbot_spec::ir::{NodeId, Op};

use crate::Route;

/// The heaviest work in a formula. Views and reads by index can stand in any of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    ElementWise,
    /// It has a reduction, along whichever axes.
    Rows,
    Matmul,
}

impl Family {
    /// A spec of no family is refused, with the name of the function that is beyond the route.
    pub(crate) fn of(spec: &Spec, route: Route) -> Result<Self> {
        if spec.reference().is_some() {
            let name = spec.name();
            return Err(Error::input(format!("the export `{route}` cannot express `{name}`: it has no formula"))
                .with_help(help(route)));
        }
        spec.graph.live_nodes().try_fold(Self::ElementWise, |family, (id, node)| {
            let beyond = match node.op {
                Op::Reduce(..) => return Ok(family.max(Self::Rows)),
                Op::Matmul(..) => return Ok(Self::Matmul),
                Op::Concat(..) => "joins tensors",
                Op::Scan(..) => "is a scan",
                Op::Scatter { .. } => "writes by index",
                Op::Window(..) => "pools",
                Op::Conv { .. } => "is a convolution",
                _ => return Ok(family),
            };
            Err(refusal(spec, route, id, beyond))
        })
    }
}

/// Names the function that a node came from, or else its statement. `reason` goes on from "it": "is a scan".
pub(crate) fn refusal(spec: &Spec, route: Route, node: NodeId, reason: &str) -> Error {
    let origin = &spec.graph[node].origin;
    let statement = || spec.graph.assignments.get(origin.statement).map(|assignment| assignment.text.as_str());
    let culprit = origin.function.as_deref().or_else(statement).unwrap_or(spec.name());
    Error::input(format!("the export `{route}` cannot express `{culprit}`: it {reason}")).with_help(help(route))
}

fn help(route: Route) -> String {
    format!(
        "`{route}` takes element-wise formulas, reductions and matrix products; `torch` and `aclnn` deliver the \
         Ascend C kernel, whatever it computes"
    )
}
