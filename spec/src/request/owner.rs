//! Which tensor a shape or a dtype is given for: `gamma [4096]`, `x and residual are [8, 64]`, `int32 indices`.

use super::item::{Item, Kind};
use super::reader::{Reader, is_glue};
use super::vocabulary::{Class, Meaning, input_of};
use crate::Spec;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Owner {
    /// No word says so.
    Unnamed,
    /// `input`, `tensor`, or a letter that the spec does not have; with the item.
    SomeInput(usize),
    /// By their places among the spec's inputs.
    Inputs(Vec<usize>),
    Output(usize),
}

pub(super) fn names_tensor(item: &Item) -> bool {
    item.is_any(&[Class::Input, Class::Output, Class::Tensor]) || (item.kind == Kind::Variable && !item.used)
}

fn is_description(item: &Item) -> bool {
    item.is_dtype() || matches!(item.kind, Kind::List(_))
}

/// What may stand between a tensor's name and its shape or dtype.
fn is_lead_in(item: &Item) -> bool {
    is_glue(item) || item.is_any(&[Class::ShapeLabel, Class::DtypeLabel, Class::LengthLabel]) || item.text == "("
}

impl Reader<'_> {
    /// Takes `grad` or `weight` as the name of one of the subject's tensors where a shape or a dtype goes with it.
    pub(super) fn claim_tensor_names(&mut self, subject: &Spec) {
        for index in self.unused(|item| !item.is_any(&[Class::Input, Class::Output])).into_iter().rev() {
            let text = &self.items[index].text;
            let output = subject.outputs.iter().map(|output| &output.name).find(|name| *name == text);
            let Some(name) = input_of(subject, text).or(output).cloned() else { continue };
            let is_listed = self.holds(Some(index + 1), is_separator)
                && self.holds(self.after(index, is_separator), |next| next.is(Class::Tensor));
            let is_described = self.holds(self.after(index, is_lead_in), is_description)
                || self.holds(index.checked_sub(1), Item::is_dtype);
            let is_optional = subject.inputs.iter().any(|input| input.name == name && input.default.is_some());
            // `with bias`
            let is_extra = is_optional
                && self.holds(index.checked_sub(1), |word| matches!(&*word.text, "with" | "带"))
                && !self.holds(Some(index + 1), |next| next.is(Class::And));
            // `权重 gamma`
            let is_repeated =
                self.holds(Some(index + 1), |next| next.is(Class::Tensor) && next.text == name && *text != name);
            if is_repeated || (is_extra && !is_described) {
                let words = &mut self.items[index - usize::from(is_extra)..=index];
                words.iter_mut().for_each(|word| word.kind = Kind::Term(Meaning::Word(Class::Filler)));
            } else if is_listed || is_described {
                (self.items[index].kind, self.items[index].text) = (Kind::Term(Meaning::Word(Class::Tensor)), name);
            }
        }
        if subject.has_products() {
            self.claim_product_signs();
        }
    }

    /// The owner of the shape or dtype at an item: the last tensor that is named before it.
    pub(super) fn owner(&self, index: usize, spec: &Spec) -> Owner {
        let is_between = |item: &Item| {
            is_lead_in(item) || is_description(item) || is_separator(item) || matches!(item.kind, Kind::Number(_))
        };
        match self.before(index, |item| !names_tensor(item) && is_between(item)) {
            Some(label) if names_tensor(&self.items[label]) => self.named_at(label, spec),
            _ => Owner::Unnamed,
        }
    }

    /// As [`Self::owner`], but a dtype may also stand in front of its tensor, and a comma ends what a name covers.
    pub(super) fn dtype_owner(&self, index: usize, spec: &Spec) -> Owner {
        let is_in_list = |item: &Item| is_lead_in(item) || is_description(item) || item.is(Class::And);
        let label = self.before(index, |item| !names_tensor(item) && is_in_list(item));
        let label = label.filter(|&label| names_tensor(&self.items[label]));
        let has_shape = self.holds(self.after(index + 1, is_lead_in), |next| matches!(next.kind, Kind::List(_)));
        let trailing = Some(index + 1).filter(|&next| self.holds(Some(next), names_tensor) && !has_shape);
        // In `fp16 weight int32 index` the first name is taken, and in `weight fp16 index int32` it is not.
        let is_taken = |&label: &usize| {
            self.holds(label.checked_sub(1), Item::is_dtype)
                && self.dtype_owner(label - 1, spec) == self.named_at(label, spec)
        };
        let label = label.filter(|label| trailing.is_none() || !is_taken(label)).or(trailing);
        label.map_or(Owner::Unnamed, |label| self.named_at(label, spec))
    }

    fn named_at(&self, label: usize, spec: &Spec) -> Owner {
        let members = |item: &Item| -> Vec<usize> {
            let is_named = |&input: &usize| [&spec.inputs[input].name, &spec.inputs[input].entry].contains(&&item.text);
            (0..spec.inputs.len()).filter(is_named).filter(|_| names_tensor(item)).collect()
        };
        let item = &self.items[label];
        let mut inputs = members(item);
        if inputs.is_empty() {
            let output = spec.outputs.iter().position(|output| output.name == item.text);
            let output = output.or(item.is(Class::Output).then_some(0));
            return output.map_or(Owner::SomeInput(label), Owner::Output);
        }
        // `x and residual`
        let others = self.items[..label].iter().rev().take_while(|item| is_separator(item) || names_tensor(item));
        inputs.extend(others.flat_map(members));
        Owner::Inputs(inputs)
    }
}

pub(super) fn is_separator(item: &Item) -> bool {
    item.is(Class::And) || matches!(&*item.text, "," | "、" | "/")
}
