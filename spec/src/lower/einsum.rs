//! `einsum`, written with views, matrix products and sums. Operands are contracted from left to right.

use cannbot_base::Shape;

use super::{Given, Lowering, Value};
use crate::ir::{Axes, Axis, BinaryOp, Combine, CompareOp, Extent, NodeId, Op, PerAxis, View};
use crate::syntax::Parsed;

/// A tensor with a label for each axis. The axes of `...` are labelled with digits, counted from its end.
struct Term {
    node: NodeId,
    labels: Vec<char>,
}

impl Term {
    fn axis(&self, label: char) -> Axis {
        self.labels.iter().position(|&own| own == label).expect("the term has the label") as Axis
    }

    fn labels_where(&self, test: impl Fn(&char) -> bool) -> Vec<char> {
        self.labels.iter().copied().filter(test).collect()
    }
}

/// `rest` gives the number of axes that `...` stands for, from the number of letters.
fn labels(subscript: &str, rest: impl FnOnce(usize) -> usize) -> Result<Vec<char>, String> {
    let (before, after) = subscript.split_once("...").unwrap_or((subscript, ""));
    if let Some(other) = before.chars().chain(after.chars()).find(|label| !label.is_ascii_alphabetic()) {
        return Err(format!("a subscript is made of letters and one `...`, and `{subscript}` has `{other}`"));
    }
    let count = if subscript.contains("...") { rest(before.len() + after.len()) } else { 0 };
    let unnamed = (b'0'..=b'9').take(count).rev().map(char::from);
    Ok(before.chars().chain(unnamed).chain(after.chars()).collect())
}

/// Without `->`, the result has the axes of `...` and then the letters that stand once, in alphabetical order.
fn result_labels(subscript: Option<&str>, terms: &[Term]) -> Result<Vec<char>, String> {
    let all: Vec<char> = terms.iter().flat_map(|term| term.labels.clone()).collect();
    let count = |labels: &[char], label: char| labels.iter().filter(|&&own| own == label).count();
    let single = ('A'..='z').filter(|&label| count(&all, label) == 1);
    let implied: String = "...".chars().chain(single).collect();
    let result = labels(subscript.unwrap_or(&implied), |_| ('0'..='9').filter(|digit| all.contains(digit)).count())?;
    match result.iter().find(|&&label| !all.contains(&label) || count(&result, label) > 1) {
        Some(label) if all.contains(label) => Err(format!("the result names `{label}` twice")),
        Some(label) => Err(format!("the result has `{label}`, which no operand has")),
        None => Ok(result),
    }
}

fn check_rank(rank: usize) -> Result<(), String> {
    let limit = Shape::MAX_RANK;
    if rank <= limit { Ok(()) } else { Err(format!("this needs {rank} dimensions, over the limit of {limit}")) }
}

impl Lowering<'_> {
    pub(super) fn einsum(&mut self, equation: &Given, operands: &Given) -> Parsed<NodeId> {
        let Value::Text(text) = &equation.value else {
            return Err(equation.expected("an equation, such as \"ik,kj->ij\""));
        };
        let nodes: Vec<NodeId> =
            self.listed(operands)?.iter().map(|given| self.number(given)).collect::<Parsed<_>>()?;
        self.contracted(&text.replace(' ', ""), &nodes).map_err(|message| equation.mistake(message))
    }

    fn contracted(&mut self, equation: &str, nodes: &[NodeId]) -> Result<NodeId, String> {
        let (left, right) = equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
        let subscripts: Vec<&str> = left.split(',').collect();
        if subscripts.len() != nodes.len() {
            return Err(format!("the equation is for {} operands, and there are {}", subscripts.len(), nodes.len()));
        }
        let terms = subscripts.iter().zip(nodes).map(|(subscript, &node)| self.term(subscript, node));
        let mut terms: Vec<Term> = terms.collect::<Result<_, _>>()?;
        let result = result_labels(right, &terms)?;
        let mut so_far = terms.remove(0);
        so_far = self.diagonal(so_far);
        while !terms.is_empty() {
            let next = self.diagonal(terms.remove(0));
            let wanted: Vec<char> = terms.iter().flat_map(|term| &term.labels).chain(&result).copied().collect();
            so_far = self.pair(so_far, next, &wanted)?;
        }
        let total = self.summed(so_far, |label| !result.contains(label));
        Ok(self.arranged(&total, &result))
    }

    fn term(&mut self, subscript: &str, node: NodeId) -> Result<Term, String> {
        let labels = labels(subscript, |letters| self.usual_rank(node).saturating_sub(letters))?;
        check_rank(labels.len())?;
        let node = match self.fixed_rank(node) {
            Some(rank) if rank == labels.len() => node,
            Some(rank) => return Err(format!("`{subscript}` does not fit an operand of {rank} dimensions")),
            // The permutation changes nothing, but lets no other rank fit.
            None => self.view(node, View::Permute((0..labels.len() as Axis).collect())),
        };
        Ok(Term { node, labels })
    }

    /// Leaves one axis for each label.
    fn diagonal(&mut self, mut term: Term) -> Term {
        while let Some(again) = (1..term.labels.len()).find(|&at| term.labels[..at].contains(&term.labels[at])) {
            let axes = [term.axis(term.labels[again]), again as Axis];
            term.labels.remove(again);
            let [first, second] = axes.map(|axis| {
                let size = self.graph.push(Op::Size(Axes::one(axes[0]), term.node));
                let places = self.graph.push(Op::Arange(size));
                self.view(places, View::Along { like: term.node, axis })
            });
            let (is_on, zero) = (self.graph.push(Op::Compare(CompareOp::Eq, first, second)), self.graph.integer(0));
            let kept = self.graph.push(Op::Select(is_on, term.node, zero));
            term.node = self.total(kept, Axes::one(axes[1]));
        }
        term
    }

    fn total(&mut self, node: NodeId, axes: Axes) -> NodeId {
        let total = self.graph.push(Op::Reduce(Combine::Sum, axes, node));
        self.view(total, View::Squeeze(axes))
    }

    fn summed(&mut self, term: Term, is_summed: impl Fn(&char) -> bool) -> Term {
        let axes = term.labels_where(&is_summed).into_iter().map(|label| term.axis(label)).collect::<PerAxis<_>>();
        let node = if axes.is_empty() { term.node } else { self.total(term.node, Axes::Listed(axes)) };
        Term { node, labels: term.labels_where(|label| !is_summed(label)) }
    }

    /// The term with its axes in this order, and an axis of 1 for each label that it lacks.
    fn arranged(&mut self, term: &Term, order: &[char]) -> NodeId {
        let has = |label: &char| term.labels.contains(label);
        let axes: Vec<Axis> = order.iter().filter(|label| has(label)).map(|&label| term.axis(label)).collect();
        let mut node =
            if axes.is_sorted() { term.node } else { self.view(term.node, View::Permute(axes.into_iter().collect())) };
        for (axis, _) in (0..).zip(order).filter(|(_, label)| !has(label)) {
            node = self.view(node, View::Insert(axis));
        }
        node
    }

    /// The term as batches of matrices, whose rows and columns each stand for any number of its axes.
    fn matrices(&mut self, term: &Term, batch: &[char], sides: [&[char]; 2]) -> NodeId {
        let mut node = self.arranged(term, &[batch, sides[0], sides[1]].concat());
        if sides.iter().any(|side| side.len() > 1) {
            let sizes = sides.map(|side| Extent::Size(self.extent(term, side)));
            let leading = Extent::Span { of: node, from: 0, to: Some(batch.len() as Axis) };
            return self.view(node, View::Reshape([leading].into_iter().chain(sizes).collect()));
        }
        for (axis, _) in (batch.len() as Axis..).zip(sides).filter(|(_, side)| side.is_empty()) {
            node = self.view(node, View::Insert(axis));
        }
        node
    }

    /// The product of a term's sizes on some axes.
    fn extent(&mut self, term: &Term, labels: &[char]) -> NodeId {
        let mut axes: PerAxis<Axis> = labels.iter().map(|&label| term.axis(label)).collect();
        axes.sort_unstable();
        if axes.is_empty() { self.graph.integer(1) } else { self.graph.push(Op::Size(Axes::Listed(axes), term.node)) }
    }

    /// The product of two terms, summed over every label that is not wanted later.
    fn pair(&mut self, a: Term, b: Term, wanted: &[char]) -> Result<Term, String> {
        let a = self.summed(a, |label| !wanted.contains(label) && !b.labels.contains(label));
        let b = self.summed(b, |label| !wanted.contains(label) && !a.labels.contains(label));
        let depth = a.labels_where(|label| !wanted.contains(label));
        let batch = a.labels_where(|label| wanted.contains(label) && b.labels.contains(label));
        let [rows, columns] =
            [(&a, &b), (&b, &a)].map(|(own, other)| own.labels_where(|label| !other.labels.contains(label)));
        let labels = [&batch[..], &rows, &columns].concat();
        check_rank(labels.len())?;
        if depth.is_empty() {
            let [a, b] = [a, b].map(|term| self.arranged(&term, &labels));
            return Ok(Term { node: self.graph.push(Op::Binary(BinaryOp::Mul, a, b)), labels });
        }
        check_rank(batch.len() + 2)?;
        let (left, right) = (self.matrices(&a, &batch, [&rows, &depth]), self.matrices(&b, &batch, [&depth, &columns]));
        let mut node = self.graph.push(Op::Matmul(left, right));
        if rows.len() > 1 || columns.len() > 1 {
            let leading = (!batch.is_empty()).then_some(Extent::Span { of: node, from: 0, to: Some(-2) });
            let free = rows.iter().map(|&label| (&a, label)).chain(columns.iter().map(|&label| (&b, label)));
            let sizes = leading.into_iter().chain(free.map(|(term, label)| Extent::Size(self.extent(term, &[label]))));
            let shape = View::Reshape(sizes.collect());
            node = self.view(node, shape);
        } else {
            for (axis, _) in [(-2, &rows), (-1, &columns)].into_iter().filter(|(_, side)| side.is_empty()) {
                node = self.view(node, View::Squeeze(Axes::one(axis)));
            }
        }
        Ok(Term { node, labels })
    }
}
