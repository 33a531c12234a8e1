//! The stages of products and convolutions. They have no formula: the tile headers hold all their code.

use cannbot_base::DType;
use cannbot_spec::Element;
use cannbot_spec::ir::{Axes, BinaryOp, NodeId, Op};

use super::stage::Work;
use super::{Access, Facts, Level, Place, Stage};

impl Facts {
    /// The stage that stores `root` in a place, if that is a product with no more after it than Fixpipe and the bias
    /// table can do.
    pub(super) fn product_stage(&self, root: NodeId, place: Place) -> Option<Stage> {
        let store = Access { place, node: root, steps: Vec::new(), level: Level::Tile, is_source: false };
        let stored = match place {
            Place::Output(index) => Some(self.outputs[index]),
            Place::Factor(_, element) => Some(element),
            _ => None,
        };
        match self.graph[root].op {
            Op::Conv { .. } if stored.is_none() => return Some(self.convolution_stage(root, store)),
            Op::Matmul(..) if stored.is_none() => {}
            // Another reader would need the product in the workspace as well.
            _ if self.readers(root) > 1 => return None,
            _ => {}
        }
        let alone = |id: NodeId| (self.readers(id) == 1).then_some(id);
        let unrounded = match self.graph[root].op {
            Op::Cast(to, a) if stored.is_some_and(|element| self.are_alike(to, element)) => alone(a)?,
            _ => root,
        };
        let (biased, has_relu) = match self.graph[unrounded].op {
            Op::Binary(BinaryOp::Max, a, zero) if self.graph.literal(zero) == Some(0.0) => (alone(a)?, true),
            _ => (unrounded, false),
        };
        let (product, bias) = match self.graph[biased].op {
            Op::Binary(BinaryOp::Add, a, b) if matches!(self.graph[a].op, Op::Matmul(..)) => (alone(a)?, Some(b)),
            Op::Binary(BinaryOp::Add, a, b) => (alone(b)?, Some(a)),
            _ => (biased, None),
        };
        let Op::Matmul(a, b) = self.graph[product].op else { return None };
        let factors = self.factors[&product];
        let can_store =
            |taken: DType, stored: DType| if taken.is_float() { stored.is_float() } else { stored == DType::Int32 };
        let is_stored = stored.is_none_or(|stored| self.always(factors, stored, can_store));
        // Parts of integers are added in memory, where no ReLU can follow.
        if !is_stored || (has_relu && !self.always(factors, factors, |taken, _| taken.is_float())) {
            return None;
        }
        let mut loads = vec![self.matrix(a, factors), self.matrix(b, factors)];
        if let Some(bias) = bias {
            loads.push(self.bias(bias, product, factors)?);
        }
        Some(Stage::without_formula(Work::Product { factors, has_relu }, product, loads, store))
    }

    /// An input with one element for each column, in the type of the sums or of the factors. An integer bias is left to
    /// the vector unit, which wraps where the Cube unit saturates.
    fn bias(&self, bias: NodeId, product: NodeId, factors: Element) -> Option<Access> {
        let place @ Place::Input(index) = self.place(bias) else { return None };
        let suits = |taken: DType, given: DType| taken.is_float() && (given == taken || given == DType::Float32);
        let is_row = self.class(bias).is_row_of(self.class(product));
        (is_row && self.always(factors, self.inputs[index], suits)).then(|| source(place, bias))
    }

    fn convolution_stage(&self, id: NodeId, store: Access) -> Stage {
        let Op::Conv { conv, x, weight, groups } = self.graph[id].op else { unreachable!("{id:?} is no convolution") };
        let factors = self.factors[&id];
        let is_planes = !conv.transposed && conv.steps.iter().all(|step| step.stride == 1 && step.padding == 0);
        let planes = if is_planes { self.dense_factor(x, factors) } else { source(Place::Planes(id, factors), id) };
        let counts_channels = self.graph[groups].op == Op::Size(Axes::one(1), x) || self.class(x).has_size(1, groups);
        let is_depthwise = self.graph.literal(groups) != Some(1.0)
            && (counts_channels
                || if conv.transposed { self.class(weight).has_size(0, groups) } else { self.class(weight).is_one(1) });
        let work = if is_depthwise { Work::Depthwise(factors) } else { Work::Product { factors, has_relu: false } };
        Stage::without_formula(work, id, vec![self.dense_factor(weight, factors), planes], store)
    }

    /// The stage that lays out the input of a convolution.
    pub(super) fn planes_stage(&self, id: NodeId, element: Element) -> Stage {
        let Op::Conv { x, .. } = self.graph[id].op else { unreachable!("{id:?} is no convolution") };
        let place = match self.dense_factor(x, element).place {
            place @ Place::Input(_) => place,
            _ => self.place(x),
        };
        let store = Access { is_source: false, ..source(Place::Planes(id, element), id) };
        Stage::without_formula(Work::Planes(element), id, vec![source(place, x)], store)
    }
}

fn source(place: Place, node: NodeId) -> Access {
    Access { place, node, steps: Vec::new(), level: Level::Tile, is_source: true }
}
