//! Inputs with `like`, whose shapes follow from those of the others.

use cannbot_base::{Error, Result, Shape};

use super::{Shapes, Sizes, Unfit};
use crate::ir::{Graph, NodeId, Op};
use crate::{Spec, TensorDecl};

impl Spec {
    fn modelled_inputs(&self) -> impl Iterator<Item = (usize, &TensorDecl)> {
        self.inputs.iter().enumerate().filter(|(_, input)| input.like.is_some())
    }

    pub(crate) fn check_likes(&self) -> Result<()> {
        let Some((index, input)) = self.modelled_inputs().next() else { return Ok(()) };
        let message = match (index, self.reference()) {
            (0, _) => "the first input cannot have `like`",
            (_, Some(_)) => "`like` needs `compute`: nothing can be inferred from Python",
            _ => return Ok(()),
        };
        Err(self.at(&self.path_to(input, "like"), Error::input(message)))
    }

    /// The graph that gives the shapes of these nodes, one for each input with `like`. It reads none of those inputs.
    pub(crate) fn models_in(&self, graph: &Graph, models: Vec<NodeId>) -> Graph {
        let mut own = if models.is_empty() { Graph::default() } else { graph.clone() };
        for ((index, _), &model) in self.modelled_inputs().zip(&models) {
            for (id, node) in graph.nodes() {
                if let Op::View(tie, given) = node.op
                    && graph[given].op == Op::Input(index)
                {
                    own.replace(id, Op::View(tie, model));
                }
            }
        }
        own.outputs = models;
        own
    }

    /// The same shapes, with those of the inputs with `like` put right. `None` if the others do not fit.
    pub fn following(&self, mut shapes: Shapes) -> Option<Shapes> {
        if !self.models.outputs.is_empty() {
            let modelled = self.modelled(&shapes, &self.sizes_of(&shapes).ok()?).ok()?;
            self.modelled_inputs().zip(modelled).for_each(|((index, _), shape)| shapes[index] = shape);
        }
        Some(shapes)
    }

    fn modelled(&self, shapes: &[Shape], sizes: &Sizes) -> Result<Shapes, Unfit> {
        let attrs: Vec<f64> = self.attrs().values().copied().collect();
        let resolved = self.models.resolve(shapes, &attrs, &sizes.named).map_err(Unfit::Formula)?;
        Ok(self.models.outputs.iter().map(|model| resolved.shapes[model.index()].clone()).collect())
    }

    pub(super) fn check_modelled(&self, shapes: &[Shape], sizes: &Sizes) -> Result<(), Unfit> {
        for ((index, input), wanted) in self.modelled_inputs().zip(self.modelled(shapes, sizes)?) {
            let (name, shape, like) = (&input.name, &shapes[index], input.like.as_deref().unwrap_or_default());
            if *shape != wanted {
                let message = format!("the shape {shape} of `{name}` is not that of `{like}`, which is {wanted}");
                return Err(Unfit::Signature(Error::input(message)));
            }
        }
        Ok(())
    }
}
