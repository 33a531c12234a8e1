//! What requests say of matrix products and convolutions alone: `3x3`, `[8, 64] @ [64, 32]`, `y = x @ w, K=512`.

use cannbot_base::{DType, Error, Result, Shape, phrase};

use super::cases::{Given, inputs_help};
use super::item::Kind;
use super::params::{NamedSizes, Params, WINDOW};
use super::reader::{Reader, Stated};
use super::vocabulary::{Class, DATA, Meaning};
use super::{general_spec, to_spec};
use crate::file::CaseEntry;
use crate::ir::Op;
use crate::{Dim, Param, Shapes, Spec, SpecFile};

/// What a formula's first matrix product is sized by.
pub(super) const PRODUCT_SIZES: [&str; 3] = ["M", "K", "N"];

/// The names in a weight's type for the sizes of a convolution's kernel.
fn kernel_dims(spec: &Spec) -> Vec<&String> {
    let weight = spec.graph.live_nodes().find_map(|(_, node)| match node.op {
        Op::Conv { weight, .. } => Some(spec.graph[weight].op),
        _ => None,
    });
    let Some(Op::Input(input)) = weight else { return Vec::new() };
    let dims = spec.inputs[input].pattern.iter().flat_map(|pattern| pattern.0.iter().skip(2));
    dims.filter_map(|dim| if let Dim::Name(name) = dim { Some(name) } else { None }).collect()
}

/// A convolution's `kernel_size` is read as a param, though it is part of the weight's shape.
pub(super) fn with_kernel_size(spec: &Spec) -> Spec {
    let mut spec = spec.clone();
    if !kernel_dims(&spec).is_empty() {
        spec.file.params.entry(WINDOW.to_owned()).or_insert(Param::None);
    }
    spec
}

impl Reader<'_> {
    /// `matmul` in int8 is an operator of its own, since its result is int32.
    pub(super) fn settle_int8_operator(&mut self) {
        if self.items.iter().any(|item| item.kind == Kind::Term(Meaning::Dtypes(vec![DType::Int8]))) {
            for item in &mut self.items {
                if let Kind::Term(Meaning::Operator(name)) = &mut item.kind {
                    DATA.with_int8.get(name).into_iter().for_each(|sibling| name.clone_from(sibling));
                }
            }
        }
    }

    /// Takes a sign between two shapes as what parts one factor's from the other's.
    pub(super) fn claim_product_signs(&mut self) {
        for index in self.unused(|item| matches!(&*item.text, "@" | "x" | "×" | "*")) {
            let is_shape = |at| self.holds(at, |item| matches!(item.kind, Kind::List(_)));
            let is_labelled = self.items[..index].iter().any(|item| item.is(Class::Tensor) && !item.used);
            if is_shape(index.checked_sub(1)) && is_shape(Some(index + 1)) && !is_labelled {
                self.items[index].kind = Kind::Term(Meaning::Word(Class::And));
            }
        }
    }

    /// Moves a convolution's `kernel_size` from the params to the sizes.
    pub(super) fn kernel_sizes(&self, subject: &Spec, params: &mut Params, sizes: &mut NamedSizes) -> Result<()> {
        let stated = (!subject.file.params.contains_key(WINDOW)).then(|| params.shift_remove(WINDOW)).flatten();
        let Some(Stated { value, span }) = stated else { return Ok(()) };
        let names = kernel_dims(subject);
        let given = if let Param::List(given) = value { given } else { vec![value; names.len()] };
        let count = names.len();
        for (at, name) in names.into_iter().enumerate() {
            let Some(&Param::Integer(size @ 1..)) = given.get(at).filter(|_| given.len() == count) else {
                let message = phrase!(
                    "the kernel's size is one whole number above 0, or {count} of them",
                    "卷积核的大小应为一个或 {count} 个正整数"
                );
                return Err(self.refuse(&span, &message));
            };
            let size = Stated { value: size as u64, span: span.clone() };
            self.agreed(&[sizes.entry(name.clone()).or_insert(size.clone()).clone(), size])?;
        }
        Ok(())
    }

    /// A formula's cases. What it means by `@` depends on the ranks of the first, so that goes into the file.
    pub(super) fn product_cases(&self, file: &mut SpecFile, given: &Given, sizes: &NamedSizes) -> Result<Vec<Shapes>> {
        let general = general_spec(file)?;
        let stated = PRODUCT_SIZES.map(|name| sizes.get(name));
        let wanted = [0, 1, 2].map(|at| stated[at].map_or(Spec::DEFAULT_PRODUCT[at], |size| size.value));
        let mut partial: Vec<_> = given.cases().collect();
        if partial.is_empty() && stated.iter().any(Option::is_some) {
            partial.push(vec![None; general.inputs.len()]);
        }
        for case in partial {
            let spans = case.iter().flatten().map(|shape| &shape.span).chain(sizes.values().map(|size| &size.span));
            let span = spans.min_by_key(|span| span.start).cloned().unwrap_or_default();
            let shapes: Vec<Option<Shape>> = case.iter().map(|shape| shape.map(|shape| shape.value.clone())).collect();
            let complete = shapes.iter().cloned().collect::<Option<Shapes>>();
            let Some(shapes) = complete.or_else(|| general.shapes_for_products(&shapes, wanted)) else {
                let message = phrase!("no shapes were found for the other inputs", "无法推出其余输入的形状");
                return Err(self.refuse_with(&span, &message, &inputs_help(&general)));
            };
            file.cases.push(CaseEntry::new(file.inputs.keys().map(String::as_str).zip(&shapes)));
            let spec = to_spec(file).map_err(|error| Error::input(error.message()).at(&self.source, span))?;
            self.check_product_sizes(&spec, &shapes, stated)?;
        }
        Ok(to_spec(file)?.cases)
    }

    fn check_product_sizes(&self, spec: &Spec, shapes: &[Shape], stated: [Option<&Stated<u64>>; 3]) -> Result<()> {
        let resolved = spec.resolved(&spec.bind(spec.types()[0], shapes)?);
        let first = spec.graph.live_nodes().find(|(_, node)| matches!(node.op, Op::Matmul(..)));
        let found = first.and_then(|(id, node)| {
            let &[rows, columns] = resolved.dims(id).last_chunk()?;
            let all_rows = resolved.shapes[id.index()].elements() / columns.max(1);
            Some([[rows, all_rows], [resolved.depth(id, node.op); 2], [columns; 2]])
        });
        let is_met = |at: usize, size: &Stated<u64>| found.is_some_and(|found| found[at].contains(&size.value));
        match (0..3).find_map(|at| stated[at].filter(|size| !is_met(at, size))) {
            Some(Stated { span, .. }) => {
                let typed = self.typed(span);
                let message = phrase!(
                    "`{typed}` does not fit the formula's first matrix product",
                    "`{typed}` 与公式中的第一个矩阵乘不符"
                );
                Err(self.refuse_with(span, &message, &inputs_help(spec)))
            }
            None => Ok(()),
        }
    }
}
