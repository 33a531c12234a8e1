//! Norms, and the losses over classes.

use super::{result, whole};
use crate::import::graph::{Argument, Node};
use crate::import::translate::{Translated, Translator};

const STANDARDISED: &str = "normed = ({x} - mean({x}, axis={axes}, keepdims=True)) * \
                            rsqrt(var({x}, axis={axes}, keepdims=True) + {eps})";

fn axes(axes: impl IntoIterator<Item = i64>) -> String {
    match axes.into_iter().collect::<Vec<_>>()[..] {
        [only] => only.to_string(),
        ref several => format!("{several:?}"),
    }
}

impl Translator<'_> {
    /// A vector that is to meet axis 1 of a tensor of this rank. `None` if the argument is None.
    fn by_channel(&mut self, node: &Node, name: &str, rank: usize) -> Option<String> {
        self.reach.note(1);
        let subscript = if rank > 2 { format!("[:{}]", ", None".repeat(rank - 2)) } else { String::new() };
        self.expand(node, &format!("{{{name}}}{subscript}"), &[]).ok()
    }

    fn affine(&mut self, node: &Node, normed: String, channels_of_rank: Option<usize>) -> Translated {
        [("weight", "{x} * {by}"), ("bias", "{x} + {by}")].into_iter().try_fold(normed, |value, (name, body)| {
            let by = match channels_of_rank {
                Some(rank) => self.by_channel(node, name, rank),
                None => self.expand(node, &format!("{{{name}}}"), &[]).ok(),
            };
            by.map_or(Ok(value.clone()), |by| self.expand(node, body, &[("x", &value), ("by", &by)]))
        })
    }

    pub(super) fn layer_norm(&mut self, node: &Node) -> Translated {
        let count = node.arg("normalized_shape").items().len() as i64;
        self.reach.note(-count);
        let eps = match node.arg("eps") {
            Argument::None => format!("{:e}", f32::EPSILON),
            eps => self.spell(eps),
        };
        let root_mean_square = "normed = {x} * rsqrt(mean({x} ** 2, axis={axes}, keepdims=True) + {eps})";
        let body = if node.op == "rms_norm" { root_mean_square } else { STANDARDISED };
        let known = [("x", &*self.spell(node.arg("input"))), ("axes", &axes(-count..0)), ("eps", &eps)];
        let normed = self.expand(node, body, &known)?;
        self.affine(node, normed, None)
    }

    /// The parameters are applied to `[N, C, -1]`, so that one formula serves every rank.
    pub(super) fn group_norm(&mut self, node: &Node) -> Translated {
        let [batch, channels] = [self.size(node.arg("input"), 0)?, self.size(node.arg("input"), 1)?];
        let sizes = [("batch", &*batch), ("channels", &channels)];
        let body = "groups = reshape({input}, [{batch}, {num_groups}, {channels} // {num_groups}, -1])";
        let groups = self.expand(node, body, &sizes)?;
        let normed = self.expand(node, STANDARDISED, &[("x", &groups), ("axes", "[2, 3]")])?;
        let apart =
            self.expand(node, "reshape({x}, [{batch}, {channels}, -1])", &[sizes[0], sizes[1], ("x", &normed)])?;
        let scaled = self.affine(node, apart.clone(), Some(3))?;
        self.expand(node, "reshape({x}, {input}.shape)", &[("x", if scaled == apart { &normed } else { &scaled })])
    }

    pub(super) fn channel_norm(&mut self, node: &Node) -> Translated {
        let (rank, input) = (self.tensor(node, "input")?.rank(), self.spell(node.arg("input")));
        let normed = if ["training", "use_input_stats"].iter().any(|name| *node.arg(name) == Argument::Flag(true)) {
            let batch = (node.op != "instance_norm").then_some(0);
            self.expand(node, STANDARDISED, &[("x", &input), ("axes", &axes(batch.into_iter().chain(2..rank as i64)))])?
        } else {
            let [mean, var] = ["running_mean", "running_var"].map(|name| self.by_channel(node, name, rank));
            let (mean, var) = mean.zip(var).ok_or("it has no running statistics")?;
            self.expand(node, "normed = ({input} - {mean}) * rsqrt({var} + {eps})", &[("mean", &mean), ("var", &var)])?
        };
        self.affine(node, normed, Some(rank))
    }

    pub(super) fn weight_norm(&mut self, node: &Node) -> Translated {
        let (rank, kept) = (self.tensor(node, "v")?.rank() as i64, whole(node, "dim")?);
        self.reach.note(0);
        let others = axes((0..rank).filter(|&axis| axis != kept));
        self.expand(node, "{v} * ({g} / norm({v}, axis={axes}, keepdims=True))", &[("axes", &others)])
    }

    pub(super) fn prelu(&mut self, node: &Node) -> Translated {
        let slope = self.by_channel(node, "weight", result(node)?.rank()).ok_or("it has no weight")?;
        self.expand(node, "where({self} > 0, {self}, {slope} * {self})", &[("slope", &slope)])
    }

    pub(super) fn class_loss(&mut self, node: &Node) -> Translated {
        let rank = self.tensor(node, "self")?.rank();
        let (axis, reduction) = (i64::from(rank > 1), whole(node, "reduction")?);
        let body = if node.op == "cross_entropy_loss" { "log_p = log_softmax({self}, axis={axis})" } else { "{self}" };
        let axis_text = axis.to_string();
        let log_p = self.expand(node, body, &[("axis", &axis_text)])?;
        let weight = self.by_channel(node, "weight", rank);
        let weighted = match &weight {
            Some(weight) => self.expand(node, "{x} * {weight}", &[("x", &log_p), ("weight", weight)])?,
            None => log_p,
        };
        let known = [("axis", &*axis_text), ("log_p", &weighted)];
        let is_smoothed =
            ![Argument::None, Argument::Real { real: "0.0".into() }].contains(node.arg("label_smoothing"));
        let (picking, total) = match (self.kind(node.arg("target")) == Some("real"), weight.is_some()) {
            (true, _) => ("picked = sum({target} * {log_p}, axis={axis})", "mean({losses})"),
            (false, false) => (PICKED, "sum({losses}) / sum({kept})"),
            (false, true) => {
                (PICKED, "sum({losses}) / sum(where({kept}, take({weight}, where({kept}, {target}, 0)), 0))")
            }
        };
        let smoothing =
            "; picked = (1 - {label_smoothing}) * {picked} + {label_smoothing} * mean({log_p}, axis={axis})";
        let losses = if picking == PICKED { "where({kept}, -{picked}, 0)" } else { "-{picked}" };
        let reduced = ["{losses}", total, "sum({losses})"].get(reduction as usize).copied().ok_or("its reduction")?;
        let body = format!("{picking}{}; losses = {losses}; {reduced}", if is_smoothed { smoothing } else { "" });
        self.expand(node, &body, &known)
    }
}

const PICKED: &str = "kept = {target} != {ignore_index}; \
                      label = expand_dims(where({kept}, {target}, 0), {axis}); \
                      picked = squeeze(take_along_axis({log_p}, {label}, axis={axis}), {axis})";
