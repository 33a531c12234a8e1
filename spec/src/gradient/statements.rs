//! Which nodes get a statement of their own, under what name and in what order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::forms::{Form, Piece, form};
use super::tape::Tape;
use super::text::{Term, Text, Tidy};
use crate::ir::{BinaryOp, Kind, NodeId, Op, View};
use crate::lower::{Claim, Value};

/// The longest expression that is written where it is used: several times, once if it has a good name, and once.
const LONGEST_REPEATED: usize = 14;
const LONGEST_WITH_NAME: usize = 24;
const LONGEST_INLINE: usize = 72;
/// The longest name that is made up of others.
const LONGEST_DESCRIPTION: usize = 24;
/// Leaves room for a number, within the limit on a name.
const LONGEST_STEM: usize = 40;

const VERBS: [(BinaryOp, &str); 4] =
    [(BinaryOp::Add, "plus"), (BinaryOp::Sub, "minus"), (BinaryOp::Mul, "times"), (BinaryOp::Div, "over")];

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
        let is_arithmetic = matches!(form, Form::Arithmetic(..)) && !self.tape.graph()[id].uniform;
        let longest = match (self.tape.tracer.name(id), self.uses[&id]) {
            (Some((Claim::User, _)), _) => 0,
            (Some(_), 1) => LONGEST_WITH_NAME,
            (None, 1) => LONGEST_INLINE,
            _ if is_arithmetic => 0,
            _ => LONGEST_REPEATED,
        };
        let is_short = term.text.code.len() <= longest || crate::check_name(&term.text.code).is_ok();
        if pieces.is_none() && !is_output && is_short {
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
                if is_ours && is_safe {
                    return self.tidy.binary(op, &self.term(a), &self.term(b));
                }
                let text = self.term(a).text.infix(op, &self.term(b).text);
                if self.starts_with_integers(a) { Term::closed(text) } else { text.into() }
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

    /// Whether a product's first factor is a tensor that could wrap.
    fn starts_with_integers(&self, mut id: NodeId) -> bool {
        while let Op::Binary(BinaryOp::Mul | BinaryOp::Div, first, _) = self.tape.op(id) {
            id = first;
        }
        self.kinds[id.index()].is_integer() && !self.tape.graph()[id].uniform
    }

    fn name(&mut self, id: NodeId) -> String {
        if let Some((name, _)) = self.wanted.outputs.iter().find(|(_, node)| *node == id) {
            return name.clone();
        } else if !self.uses.contains_key(&id) {
            return "_".to_owned();
        }
        let stem = match self.tape.tracer.name(id) {
            Some((Claim::User, name)) if self.tape.spec.inputs.iter().any(|input| input.name == name) => {
                format!("new_{name}")
            }
            Some((_, name)) => name.to_owned(),
            None => self.described(id),
        };
        self.free_name(&stem)
    }

    /// A name for what nobody has named: `sigmoid_x`, `x_plus_bias`, `mask`, or failing that `part`.
    fn described(&self, id: NodeId) -> String {
        let written = |node| self.uses.contains_key(&node).then(|| self.term(node).text.code);
        let word = |node| written(node).filter(|code| crate::check_name(code).is_ok());
        let of =
            |function: &str, node| word(node).map_or(format!("{function}_part"), |own| format!("{function}_{own}"));
        let called = self.tape.tracer.calls(id).find(|call| !call.function.starts_with('_'));
        let piece = self.tape.tracer.cut(id).and_then(|call| call.pieces.iter().position(|&piece| piece == id));
        let described = match (called.map(|call| (&call.function, &call.arguments[0])), self.tape.op(id)) {
            (Some((_, Value::Node(whole))), _) if let Some(at) = piece => word(*whole).map(|own| format!("{own}_{at}")),
            (_, op) if op.is_condition() => Some("mask".to_owned()),
            (_, Op::View(View::Reshape(_) | View::Insert(_), a)) => word(a).map(|own| format!("{own}_shaped")),
            (Some((function, Value::Node(first))), _) => Some(of(function, *first)),
            (None, Op::Unary(function, a)) => Some(of(function.name(), a)),
            (None, Op::Binary(function, a, b)) => {
                let verb = VERBS.into_iter().find(|&(own, _)| own == function);
                verb.zip(word(a).zip(word(b))).map(|((_, verb), (a, b))| format!("{a}_{verb}_{b}"))
            }
            _ => None,
        };
        let prefix = if self.turns.get(&id).is_some_and(Option::is_some) { "grad_" } else { "" };
        let suits = |name: &String| name.len() <= LONGEST_DESCRIPTION && name.starts_with(prefix);
        described.filter(suits).unwrap_or_else(|| format!("{prefix}part"))
    }

    fn free_name(&mut self, stem: &str) -> String {
        let numbered = (2..).map(|number| format!("{}_{number}", &stem[..stem.len().min(LONGEST_STEM)]));
        let mut names =
            Some(stem.to_owned()).filter(|stem| crate::check_name(stem).is_ok()).into_iter().chain(numbered);
        names.find(|name| self.wanted.taken.insert(name.clone())).expect("numbers never run out")
    }
}
