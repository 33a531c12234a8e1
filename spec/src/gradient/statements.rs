//! Which nodes get a statement of their own, under what name and in what order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::forms::{Form, Piece, form};
use super::tape::Tape;
use super::text::{Power, Term, Text, Tidy};
use crate::ir::{BinaryOp, Kind, NodeId, Op};
use crate::lower::Claim;

/// The longest expression that is written where it is used: several times, once if it has a good name, and once.
const LONGEST_REPEATED: usize = 12;
const LONGEST_WITH_NAME: usize = 40;
const LONGEST_INLINE: usize = 64;
/// Leaves room for a number, within the limit on a name.
const LONGEST_STEM: usize = 40;

/// What is to be written.
pub(super) struct Wanted {
    pub(super) outputs: Vec<(String, NodeId)>,
    /// The nodes whose shapes some inputs have.
    pub(super) models: Vec<NodeId>,
    /// The gradients that come in. Each has a second name if an output is about to take its first.
    pub(super) seeds: Vec<(NodeId, Option<String>)>,
    pub(super) taken: HashSet<String>,
}

pub(super) struct Written {
    pub(super) compute: String,
    pub(super) models: Vec<String>,
}

struct Layout<'t, 'a> {
    tape: &'t Tape<'a>,
    wanted: Wanted,
    kinds: Vec<Kind>,
    tidy: Tidy,
    uses: HashMap<NodeId, usize>,
    /// The first output that needs each node; `None` for one that needs no gradient, and so comes before them all.
    turns: HashMap<NodeId, Option<usize>>,
    terms: HashMap<NodeId, Term>,
    lines: Vec<(Option<usize>, String)>,
}

fn is_leaf(tape: &Tape<'_>, id: NodeId) -> bool {
    tape.op(id).is_literal()
        || matches!(tape.tracer.name(id), Some((Claim::Given, _)))
        || matches!(tape.op(id), Op::Input(_))
}

pub(super) fn write(tape: &mut Tape<'_>, wanted: Wanted) -> Written {
    let (mut forms, mut uses, mut turns) = (BTreeMap::new(), HashMap::new(), HashMap::new());
    let roots = wanted.outputs.iter().map(|(_, node)| *node).chain(wanted.models.iter().copied());
    for (turn, root) in roots.enumerate() {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            *uses.entry(id).or_default() += 1;
            if !is_leaf(tape, id) && !forms.contains_key(&id) {
                // The first piece of a tensor writes the statement for all.
                let first = tape.tracer.cut(id).and_then(|call| call.pieces.iter().copied().min());
                let own = first.filter(|&first| first != id).map_or_else(|| form(tape, id), Form::Same);
                pending.extend(own.nodes());
                forms.insert(id, own);
                turns.insert(id, Some(turn));
            }
        }
    }
    turns.extend(wanted.seeds.iter().map(|&(seed, _)| (seed, Some(0))));
    for (id, form) in &forms {
        if form.nodes().iter().all(|node| turns.get(node).is_none_or(Option::is_none)) {
            turns.insert(*id, None);
        }
    }
    let hides = |name: &str| {
        wanted.taken.contains(name) || forms.keys().any(|&id| tape.tracer.name(id).is_some_and(|(_, own)| own == name))
    };
    let tidy = Tidy { module: if ["pi", "inf", "nan"].into_iter().any(hides) { "math." } else { "" } };
    let (terms, lines) = Default::default();
    Layout { kinds: tape.kinds(), tape, wanted, tidy, uses, turns, terms, lines }.written(&forms)
}

impl Layout<'_, '_> {
    fn written(mut self, forms: &BTreeMap<NodeId, Form>) -> Written {
        for (seed, alias) in self.wanted.seeds.clone() {
            if let Some(alias) = alias.filter(|_| self.uses.contains_key(&seed)) {
                let name = self.free_name(&alias);
                self.lines.push((Some(0), format!("{name} = {}", self.term(seed).text.code)));
                self.terms.insert(seed, Text::atom(name).into());
            }
        }
        forms.iter().for_each(|(&id, form)| self.place(id, form));
        for (turn, (name, node)) in self.wanted.outputs.iter().enumerate() {
            let code = self.term(*node).text.code;
            if code != *name {
                self.lines.push((Some(turn), format!("{name} = {code}")));
            }
        }
        self.lines.sort_by_key(|(turn, _)| *turn);
        let models = self.wanted.models.iter().map(|&model| self.term(model).text.code).collect();
        Written { compute: self.lines.iter().map(|(_, line)| format!("{line}\n")).collect(), models }
    }

    fn term(&self, id: NodeId) -> Term {
        if let Some(term) = self.terms.get(&id) {
            return term.clone();
        }
        match (self.tape.op(id), self.tape.tracer.name(id)) {
            (Op::Number(literal), _) => self.tidy.number(literal.value(), true),
            (Op::Integer(value), _) => self.tidy.number(value as f64, false),
            (Op::Truth(truth), _) => Text::atom(if truth { "True" } else { "False" }).into(),
            (Op::Input(index), _) => Text::atom(&self.tape.spec.inputs[index].name).into(),
            (_, Some((_, name))) => Text::atom(name).into(),
            (op, None) => unreachable!("{op:?} is read before it is written"),
        }
    }

    fn place(&mut self, id: NodeId, form: &Form) {
        let pieces = self.tape.tracer.cut(id).map(|call| call.pieces.clone());
        if pieces.is_some() && self.terms.contains_key(&id) {
            return;
        }
        let term = self.expression(id, form);
        let is_output = self.wanted.outputs.iter().any(|(_, node)| *node == id);
        let longest = match self.tape.tracer.name(id) {
            Some((Claim::User, _)) => 0,
            _ if self.uses[&id] > 1 => LONGEST_REPEATED,
            Some(_) => LONGEST_WITH_NAME,
            None => LONGEST_INLINE,
        };
        if pieces.is_none() && !is_output && term.text.code.len() <= longest {
            self.terms.insert(id, term);
            return;
        }
        let mut names = Vec::new();
        for node in pieces.clone().unwrap_or(vec![id]) {
            let name = self.name(node);
            self.terms.insert(node, Text::atom(&name).into());
            names.push(name);
        }
        self.lines.push((self.turns[&id], format!("{} = {}", names.join(", "), term.text.code)));
    }

    fn expression(&self, id: NodeId, form: &Form) -> Term {
        let is_real = |node: NodeId| self.kinds[node.index()] == Kind::Real;
        let is_literal = |node| self.tape.op(node).is_literal();
        match *form {
            Form::Same(a) => self.term(a),
            Form::Negation(a) if is_real(a) => self.tidy.negated(&self.term(a)),
            Form::Negation(a) => self.term(a).text.negated().into(),
            Form::Arithmetic(op, a, b) => {
                // The user's own arithmetic stays as it was written, and a factor must not move to meet an integer.
                let is_ours = !self.tape.is_forward(id) || (op == BinaryOp::Mul && is_literal(a) && is_real(b));
                let is_safe = is_real(if is_literal(a) { b } else { a }) || op == BinaryOp::Sub && is_literal(b);
                match is_ours && is_safe {
                    true => self.tidy.binary(op, &self.term(a), &self.term(b)),
                    false => self.term(a).text.infix(op, &self.term(b).text).into(),
                }
            }
            Form::Pieces(ref pieces, power) => {
                let code = |piece: &Piece| match *piece {
                    Piece::Text(ref text) => text.clone(),
                    Piece::Node(node, least) => self.term(node).text.within(least),
                };
                Text { code: pieces.iter().map(code).collect(), power }.into()
            }
        }
    }

    fn name(&mut self, id: NodeId) -> String {
        if let Some((name, _)) = self.wanted.outputs.iter().find(|(_, node)| *node == id) {
            return name.clone();
        } else if !self.uses.contains_key(&id) {
            return "_".to_owned();
        }
        let stem = match self.tape.tracer.name(id) {
            Some((_, name)) => name.to_owned(),
            None => self.described(id),
        };
        self.free_name(&stem)
    }

    /// A name for what nobody has named: `sigmoid_x`, `mask`, `grad_part`.
    fn described(&self, id: NodeId) -> String {
        let called = self.tape.tracer.calls(id).find(|call| !call.function.starts_with('_'));
        let subject = |node: NodeId| {
            let Text { code, power } = self.term(node).text;
            if power == Power::Atom && crate::check_name(&code).is_ok() { code } else { "part".to_owned() }
        };
        match (called.map(|call| (&call.function, &call.arguments[0])), self.tape.op(id)) {
            (_, op) if op.is_condition() => "mask".to_owned(),
            _ if self.turns.get(&id).is_some_and(Option::is_some) => "grad_part".to_owned(),
            (Some((function, &crate::lower::Value::Node(first))), _) => format!("{function}_{}", subject(first)),
            (None, Op::Unary(function, a)) => format!("{}_{}", function.name(), subject(a)),
            _ => "part".to_owned(),
        }
    }

    fn free_name(&mut self, stem: &str) -> String {
        let numbered = (2..).map(|number| format!("{}_{number}", &stem[..stem.len().min(LONGEST_STEM)]));
        let mut names =
            Some(stem.to_owned()).filter(|stem| crate::check_name(stem).is_ok()).into_iter().chain(numbered);
        names.find(|name| self.wanted.taken.insert(name.clone())).expect("numbers never run out")
    }
}
