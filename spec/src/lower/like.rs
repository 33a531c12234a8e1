//! Inputs with `like`. Each is read through a reshape to the value that it names, which ties their shapes.

use super::{Lowering, Scope, Value};
use crate::Spec;
use crate::ir::{Extent, NodeId, Op, View};
use crate::syntax::{self, Expr, ExprKind, Mistake, Parsed, Statement};

#[derive(Clone)]
pub(super) struct Modelled {
    index: usize,
    name: String,
    like: Expr,
    /// The value of `like`, once that is known.
    pub(super) model: Option<NodeId>,
}

impl Lowering<'_> {
    pub(super) fn withhold_modelled(&mut self, spec: &Spec, scope: &mut Scope) -> Parsed<()> {
        for (index, input) in spec.inputs.iter().enumerate() {
            let Some(like) = &input.like else { continue };
            scope.shift_remove(&input.name);
            let (name, like) = (input.name.clone(), syntax::parse_expression(like)?);
            self.modelled.push(Modelled { index, name, like, model: None });
        }
        Ok(())
    }

    /// Brings each into scope whose `like` has no name that one of the `remaining` statements assigns.
    pub(super) fn release_modelled(&mut self, remaining: &[Statement], scope: &mut Scope) -> Parsed<()> {
        let is_assigned = |name: &String| remaining.iter().flat_map(|own| &own.targets.names).any(|own| own.0 == *name);
        for at in 0..self.modelled.len() {
            let Modelled { index, name, like, model: None } = self.modelled[at].clone() else { continue };
            let mut waits = false;
            like.walk(&mut |part| waits |= matches!(&part.kind, ExprKind::Name(name) if is_assigned(name)));
            if waits {
                continue;
            }
            let model = self.given(&like, scope).and_then(|given| self.number(&given)).map_err(|mistake| Mistake {
                error: mistake.error.context(format!("in the `like` of `{name}`")),
                span: 0..0,
            })?;
            let given = self.graph.push(Op::Input(index));
            let shape = [Extent::Span { of: model, from: 0, to: None }].into_iter().collect();
            let tied = self.graph.push(Op::View(View::Reshape(shape), given));
            let value = if self.inputs.is_bool(self.inputs.element(index)) { self.as_condition(tied) } else { tied };
            scope.insert(name.clone(), Value::Node(value));
            self.modelled[at].model = Some(model);
            self.note_given(&Scope::from([(name, Value::Node(value))]));
        }
        Ok(())
    }
}
