//! Shapes for all the inputs, from those of some and the values of some dimension names.

use cannbot_base::{Error, Result, Shape};

use super::Shapes;
use crate::{Spec, TensorDecl};

impl Spec {
    /// What is left open follows the spec's first case. Where nothing fits, the result is one that `bind` explains.
    pub fn shapes_from(&self, given: &[Option<Shape>], named: &[Option<u64>]) -> Result<Shapes> {
        let present = || self.inputs.iter().zip(given).filter_map(|(input, shape)| Some((input, shape.as_ref()?)));
        let mut known = self.known(present())?;
        for ((name, known), &wanted) in self.dims.iter().zip(&mut known.named).zip(named) {
            if let Some((found, wanted)) = known.zip(wanted).filter(|(found, wanted)| found != wanted) {
                return Err(Error::input(format!("`{name}` is given as {wanted}, but the shapes make it {found}")));
            }
            *known = known.or(wanted);
        }
        let only_first = given[0].as_ref().filter(|_| present().count() == 1);
        if self.has_products() && self.inputs.iter().all(|input| input.pattern.is_none()) {
            let shapes = self.shapes_for_products(given, Self::DEFAULT_PRODUCT);
            return shapes.map_or_else(|| self.complete(given), Ok);
        }
        // The first input's sizes say nothing of a product's columns or of a kernel.
        let only_first = only_first.filter(|_| !self.has_products());
        if let Some(shapes) = only_first.and_then(|first| self.shapes_around(first, &known)) {
            return Ok(shapes);
        }
        let example = self.cases_or_default().into_iter().next();
        let example = example.ok_or_else(|| Error::input("each input needs a shape"))?;
        let usual = self.sizes_of(&example)?;
        // Of a square kernel, or of a sequence that attends to itself, one size is enough.
        let twin = |index: usize| {
            let is_twin = |other: &usize| usual.named[*other] == usual.named[index] && self.has_products();
            (0..self.dims.len()).filter(is_twin).find_map(|other| known.named[other])
        };
        let sizes = known.or(&usual.rest, |index| twin(index).unwrap_or(usual.named[index]));
        let open = present().find(|(input, _)| self.held_to(input).is_none()).map(|(_, shape)| shape);
        let shape = |(index, input): (usize, &TensorDecl)| match (&given[index], self.held_to(input)) {
            (Some(shape), _) => Ok(shape.clone()),
            (None, Some(pattern)) => self.shape_of(input, pattern, &sizes),
            (None, None) => Ok(open.unwrap_or(&example[index]).clone()),
        };
        let shapes: Shapes = self.inputs.iter().enumerate().map(shape).collect::<Result<_>>()?;
        let followed = self.following(shapes.clone()).unwrap_or(shapes);
        Ok(given.iter().zip(followed).map(|(given, followed)| given.clone().unwrap_or(followed)).collect())
    }
}
