//! Products that are written with their axes, diagonals, and what any product says about its factors' axes.

use cannbot_base::text;

use super::{result, whole};
use crate::import::graph::{Argument, Facts, Node};
use crate::import::translate::{Translated, Translator};

impl Translator<'_> {
    /// Offers letters for a tensor's last axes. `_` passes one over, and an axis keeps its first offer.
    pub(super) fn suggest(&mut self, tensor: Option<&Facts>, letters: &str) {
        let labels = tensor.iter().flat_map(|facts| facts.labels.iter().rev());
        for (label, letter) in labels.zip(letters.chars().rev()).filter(|(_, letter)| *letter != '_') {
            self.letters.entry(label.clone()).or_insert(letter);
        }
    }

    /// For the products among the table's rows.
    pub(in crate::import) fn note_product(&mut self, node: &Node) {
        let is_matrix = |name| self.facts(node.arg(name)).is_some_and(|facts| facts.rank() > 1);
        let (outermost, factors): (i64, &[(&str, &str)]) = match node.op.as_str() {
            "linear" => (-1, &[("input", "BMK"), ("weight", "NK")]),
            "matmul" | "linalg_matmul" if is_matrix("self") && is_matrix("other") => {
                (-2, &[("self", "BMK"), ("other", "KN")])
            }
            "matmul" | "linalg_matmul" | "mv" => (0, &[("self", "MK")]),
            "mm" | "bmm" | "_int_mm" => (0, &[("self", "BMK"), ("mat2", "KN")]),
            "addmm" => (0, &[("mat1", "MK"), ("mat2", "KN")]),
            "baddbmm" | "addbmm" => (0, &[("batch1", "BMK"), ("batch2", "KN")]),
            "addmv" | "bilinear" => (0, &[]),
            "scaled_dot_product_attention" => {
                let has_groups = *node.arg("enable_gqa") == Argument::Flag(true);
                (if has_groups { -3 } else { -2 }, &[("query", "BHLE"), ("key", "GSE")])
            }
            _ => return,
        };
        self.reach.note(outermost);
        factors.iter().for_each(|(name, letters)| self.suggest(self.facts(node.arg(name)), letters));
    }

    pub(super) fn einsum(&mut self, node: &Node) -> Translated {
        let Argument::Text(equation) = node.arg("equation") else { return Err("it has no equation".to_owned()) };
        let equation = equation.replace(|c: char| !c.is_ascii_alphabetic() && !",.->".contains(c), "");
        let operands = node.arg("tensors").items();
        for (operand, subscripts) in operands.iter().zip(equation.split([',', '-'])) {
            let named = subscripts.rsplit('.').next().unwrap_or_default();
            self.suggest(self.facts(operand), &named.to_uppercase());
        }
        Ok(self.contraction(&equation, operands))
    }

    fn contraction(&mut self, equation: &str, operands: &[Argument]) -> String {
        self.reach.note(0);
        let operands = text::join(operands.iter().map(|operand| self.spell(operand)), ", ");
        self.terms.add(format!("einsum(\"{equation}\", {operands})"))
    }

    pub(super) fn tensordot(&mut self, node: &Node) -> Translated {
        let (left, right) = (self.tensor(node, "self")?, self.tensor(node, "other")?);
        let summed = |of: &Facts, name| -> Vec<usize> {
            let axes = node.args.get(name).map_or(&[Argument::Integer(-1)][..], Argument::items);
            axes.iter().filter_map(Argument::integer).map(|axis| of.position(axis)).collect()
        };
        if left.rank() == 0 || right.rank() == 0 {
            return self.expand(node, "{self} * {other}", &[]);
        }
        let mut alphabet = 'a'..='z';
        let [ours, mut theirs]: [Vec<char>; 2] = [left, right].map(|of| alphabet.by_ref().take(of.rank()).collect());
        if theirs.len() < right.rank() {
            return Err("its tensors have too many axes".to_owned());
        }
        for (our, their) in summed(left, "dims_self").into_iter().zip(summed(right, "dims_other")) {
            theirs[their] = ours[our];
        }
        let kept = ours.iter().chain(&theirs).filter(|letter| ours.contains(letter) != theirs.contains(letter));
        let equation =
            format!("{},{}->{}", String::from_iter(&ours), String::from_iter(&theirs), String::from_iter(kept));
        Ok(self.contraction(&equation, &[node.arg("self").clone(), node.arg("other").clone()]))
    }

    pub(super) fn chained_product(&mut self, node: &Node) -> Translated {
        self.reach.note(0);
        let factors = node.args.values().next().ok_or("it has no factors")?.items();
        Ok(self.terms.add(text::join(factors.iter().map(|factor| self.spell(factor)), " @ ")))
    }

    /// The main diagonal of the last two axes, taken out or laid in.
    pub(super) fn diagonal(&mut self, node: &Node) -> Translated {
        let (from, to) = (self.tensor(node, "self").or_else(|_| self.tensor(node, "A"))?, result(node)?);
        let matrices = if to.rank() > from.rank() { to } else { from };
        let is_last = |name| whole(node, name).map_or(true, |axis| matrices.position(axis) + 2 >= matrices.rank());
        let is_main = ["diagonal", "offset"].iter().all(|name| whole(node, name).unwrap_or(0) == 0);
        if !(is_main && is_last("dim1") && is_last("dim2")) {
            return Err("it takes only the main diagonal of the last two axes".to_owned());
        }
        self.reach.note(0);
        let source = node.args.values().next().ok_or("it has no tensor")?;
        let [rows, columns] = [-2, -1].map(|axis| matrices.shape[matrices.position(axis)]);
        let count = self.size(source, if rows < columns { -2 } else { -1 })?;
        let body = match node.op.as_str() {
            _ if to.rank() > from.rank() => "where(arange({n})[:, None] == arange({n}), {x}[..., None], 0)",
            "trace" => "sum({x}[arange({n}), arange({n})])",
            _ => "{x}[..., arange({n}), arange({n})]",
        };
        self.expand(node, body, &[("x", &self.spell(source)), ("n", &count)])
    }
}
