//! The operators whose meaning depends on ranks, sizes or dtypes, and so does not fit the table.

mod convolutions;
mod indices;
mod layout;
mod networks;
mod products;

use cannbot_base::{DType, text};

use super::graph::{Argument, Facts, Node};
use super::translate::{Translated, Translator};

impl Translator<'_> {
    /// `None` leaves the node to the table. `item` is which of the operator's results is wanted.
    pub(super) fn apply_rule(&mut self, node: &Node, item: Option<i64>) -> Option<Translated> {
        Some(match (node.op.as_str(), item) {
            ("input" | "number", _) => match node.arg("name") {
                Argument::Text(name) => Ok(self.terms.given(name, node.op == "number")),
                _ => Err(String::new()),
            },
            ("constant", _) => self.constant(node),
            ("sym_size", _) => whole(node, "dim").and_then(|axis| self.size(node.arg("self"), axis)),
            ("item" | "_local_scalar_dense", _) => self.expand(node, "reshape({self}, [])", &[]),
            ("to" | "_to_copy" | "type_as", _) => self.converted(node, "self"),
            ("nan_to_num", _) => self.nan_to_num(node),
            ("copy", _) => self.copy(node),
            ("expand" | "broadcast_to", _) => self.expand_sizes(node),
            ("broadcast_tensors", Some(item)) => self.broadcast_together(node, item),
            ("squeeze", _) => self.squeeze(node),
            ("slice", _) => self.slice(node),
            ("select" | "unbind", _) => self.select(node, item),
            ("split" | "split_with_sizes", Some(item)) => self.split(node, item),
            ("slice_scatter", _) => self.slice_scatter(node),
            ("select_scatter", _) => self.select_scatter(node),
            ("gather", _) => self.gather(node, "index"),
            ("take_along_dim", _) if *node.arg("dim") != Argument::None => self.gather(node, "indices"),
            ("scatter" | "scatter_add" | "scatter_reduce", _) => self.scatter(node),
            ("index", _) => self.index(node),
            ("index_put", _) => self.index_put(node),
            ("layer_norm" | "rms_norm", _) | ("native_layer_norm", Some(0)) => self.layer_norm(node),
            ("group_norm", _) => self.group_norm(node),
            ("batch_norm" | "instance_norm", _) => self.channel_norm(node),
            (op, Some(0)) if op.contains("batch_norm") => self.channel_norm(node),
            ("_weight_norm", _) | ("_weight_norm_interface", Some(0)) => self.weight_norm(node),
            ("einsum", _) => self.einsum(node),
            ("tensordot" | "inner", _) => self.tensordot(node),
            ("linalg_multi_dot" | "chain_matmul", _) => self.chained_product(node),
            ("diag" | "diag_embed" | "diagonal" | "linalg_diagonal" | "trace", _) => self.diagonal(node),
            (op, _) if convolutions::OPERATORS.contains(&op) => self.convolution(node),
            ("prelu", _) => self.prelu(node),
            ("cross_entropy_loss" | "nll_loss" | "nll_loss2d" | "nll_loss_nd", _) => self.class_loss(node),
            _ => return None,
        })
    }

    fn constant(&mut self, node: &Node) -> Translated {
        let (Some(facts), values @ [_, ..]) = (&node.tensor, node.arg("values").items()) else {
            return Err("a tensor of over 16 elements must be an argument, a parameter or a buffer".to_owned());
        };
        let spell = |value: &Argument| match value.number() {
            Some(number) if facts.dtype == "float32" => format!("{:?}", number as f32).to_lowercase(),
            _ => self.spell(value),
        };
        let listed = text::join(values.iter().map(spell), ", ");
        Ok(self.terms.add(match facts.rank() {
            0 => listed,
            1 => format!("array([{listed}])"),
            _ => format!("reshape(array([{listed}]), {:?})", facts.shape),
        }))
    }

    /// An argument in the node's own dtype. Floats mean real numbers, so a cast between them stays only if it is there
    /// for its rounding: to a 16-bit dtype that no input has.
    fn converted(&mut self, node: &Node, name: &str) -> Translated {
        let (from, to) = (self.tensor(node, name)?, result(node)?);
        let mut inputs = self.graph.nodes.iter().filter(|own| own.op == "input").flat_map(|own| &own.tensor);
        let rounds = to.chip_dtype().is_some_and(|own| own.bytes() == 2) && inputs.all(|own| own.dtype != to.dtype);
        let body = match (from.kind(), to.kind()) {
            _ if from.dtype == to.dtype || (&*from.dtype, &*to.dtype) == ("int32", "int64") => "{value}".to_owned(),
            (_, "bool") => "{value} != 0".to_owned(),
            ("real", "real") if !rounds && !to.dtype.starts_with("float8") => "{value}".to_owned(),
            ("bool" | "integer", "real") if !rounds => "cast({value}, float32)".to_owned(),
            _ => {
                format!("cast({{value}}, {})", to.chip_dtype().ok_or_else(|| format!("the chip has no {}", to.dtype))?)
            }
        };
        self.expand(node, &body, &[("value", &self.spell(node.arg(name)))])
    }

    fn nan_to_num(&mut self, node: &Node) -> Translated {
        let largest = result(node)?.chip_dtype().unwrap_or(DType::Float32).max_value();
        let or = |name, default: f64| match node.arg(name) {
            Argument::None => format!("{default:?}"),
            given => self.spell(given),
        };
        let [nan, posinf, neginf] = [or("nan", 0.0), or("posinf", largest), or("neginf", -largest)];
        let body =
            "where(isnan({self}), {nan}, where({self} == inf, {posinf}, where({self} == -inf, {neginf}, {self})))";
        self.expand(node, body, &[("nan", &nan), ("posinf", &posinf), ("neginf", &neginf)])
    }
}

fn whole(node: &Node, name: &str) -> Result<i64, String> {
    node.arg(name).integer().ok_or_else(|| format!("its `{name}` is not a fixed number"))
}

fn result(node: &Node) -> Result<&Facts, String> {
    node.tensor.as_ref().ok_or_else(|| "it gives no tensor".to_owned())
}
