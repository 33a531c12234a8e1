//! The operators whose meaning is a row of aten.def, which also describes the notation.

use std::sync::LazyLock;

use cannbot_base::text;

use super::graph::{Argument, Node};
use super::terms::fill;
use super::translate::{Translated, Translator};

struct Row {
    names: Vec<&'static str>,
    tests: Vec<&'static str>,
    body: &'static str,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let lines = include_str!("aten.def").lines().filter(|line| !line.starts_with('#'));
    let row = |(head, body): (&'static str, &'static str)| {
        let (names, tests) = head.split_once(" if ").unwrap_or((head, ""));
        Row { names: names.split(' ').collect(), tests: tests.split_terminator(", ").collect(), body }
    };
    lines.filter_map(|line| line.split_once(": ")).map(row).collect()
});

/// Arguments that name axes, and those that only make sense at one rank.
const AXES: [&str; 10] =
    ["dim", "dims", "dim0", "dim1", "axis0", "axis1", "start_dim", "end_dim", "source", "destination"];
const OF_ONE_RANK: [&str; 7] = ["kernel_size", "output_size", "pad", "padding", "diagonal", "repeats", "vec2"];

impl Translator<'_> {
    /// `None` if no row fits. `item` is which of the operator's results is wanted.
    pub(super) fn look_up(&mut self, node: &Node, item: Option<i64>) -> Option<Translated> {
        let keys = match item {
            Some(item) => vec![format!("{}[{item}]", node.op), format!("{}[]", node.op)],
            None => vec![node.op.clone()],
        };
        let mut node = node.clone();
        node.args.extend(item.map(|item| ("item".to_owned(), Argument::Integer(item))));
        let mut rows = ROWS.iter().filter(|row| keys.iter().any(|key| row.names.contains(&key.as_str())));
        rows.find_map(|row| {
            row.tests.iter().all(|test| self.passes(&node, test)).then_some(())?;
            if let Some(reason) = row.body.strip_prefix('!') {
                return Some(Err(reason.to_owned()));
            }
            let formula = self.expand(&node, row.body, &[]).ok()?;
            self.note_axes(&node);
            self.note_product(&node);
            Some(self.reduced_loss(&node, formula))
        })
    }

    fn note_axes(&mut self, node: &Node) {
        let axes = AXES.iter().flat_map(|name| node.arg(name).items()).filter_map(Argument::integer);
        axes.for_each(|axis| self.reach.note(axis));
        if ["mT", "mH", "adjoint"].contains(&&*node.op) {
            self.reach.note(-2);
        }
        if OF_ONE_RANK.iter().any(|name| node.args.contains_key(*name)) || ["t", "numpy_T"].contains(&&*node.op) {
            self.reach.note(0);
        }
    }

    fn passes(&mut self, node: &Node, test: &str) -> bool {
        if let Some((name, wanted)) = test.split_once('~') {
            let Some(attribute) = self.producer(node.arg(name)).filter(|own| own.value.is_some()) else {
                return self.is(node.arg(name), wanted);
            };
            let holds = attribute.value.as_ref().is_some_and(|value| self.is(value, wanted));
            let subject = if let Argument::Text(name) = attribute.arg("name") { name } else { name };
            self.conditions.insert(format!("{subject} {} {wanted}", if holds { "==" } else { "!=" }));
            return holds;
        }
        let (subject, wanted) = test.split_once('=').unwrap_or((test, "True"));
        match subject.split_once('.') {
            Some((name, "kind")) => self.facts(node.arg(name)).map_or("None", |facts| facts.kind()) == wanted,
            Some((name, _)) => node.arg(name).items().len().to_string() == wanted,
            None if subject == "kind" => node.tensor.as_ref().is_some_and(|facts| facts.kind() == wanted),
            None => self.is(node.arg(subject), wanted),
        }
    }

    /// A list is a number if all its items are.
    fn is(&self, argument: &Argument, wanted: &str) -> bool {
        match (argument, wanted.parse::<f64>()) {
            (Argument::List(items), Ok(_)) => !items.is_empty() && items.iter().all(|item| self.is(item, wanted)),
            (_, Ok(wanted)) => argument.number() == Some(wanted),
            _ => self.spell(argument) == wanted,
        }
    }

    /// Fills in a body with the node's arguments and with `known`. An error names one that is None.
    pub(super) fn expand(&mut self, node: &Node, body: &str, known: &[(&str, &str)]) -> Translated {
        let mut locals: Vec<(&str, String)> = known.iter().map(|&(name, text)| (name, text.to_owned())).collect();
        let mut value = String::new();
        for statement in body.split("; ") {
            let (name, template) = statement.split_once(" = ").unwrap_or(("", statement));
            let formula = fill(template, |key| match locals.iter().rfind(|(own, _)| *own == key) {
                Some((_, text)) => Ok(Some(text.clone())),
                None if key.starts_with(['#', '@']) => Ok(None),
                None => self.placeholder(node, key).map(Some).ok_or_else(|| format!("its `{key}` is None")),
            })?;
            value = self.terms.add(formula);
            if !name.is_empty() {
                self.terms.call(&value, name);
                locals.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn placeholder(&self, node: &Node, key: &str) -> Option<String> {
        if key == "axes" {
            let axis = Some(node.arg("dim")).filter(|dim| !dim.items().is_empty());
            let axis = axis.map(|dim| format!(", axis={}", self.spell_short(dim))).unwrap_or_default();
            return Some(axis + &self.placeholder(node, ",keepdims:keepdim=False")?);
        }
        if let Some(keyword) = key.strip_prefix(',') {
            let (names, default) = keyword.split_once('=').unwrap_or((keyword, "None"));
            let (keyword, name) = names.split_once(':').unwrap_or((names, names));
            let is_left_out = *node.arg(name) == Argument::None || self.is(node.arg(name), default);
            let value = self.spell_short(node.arg(name));
            return Some(if is_left_out { String::new() } else { format!(", {keyword}={value}") });
        }
        let argument = Some(node.arg(key.trim_end_matches('?'))).filter(|own| **own != Argument::None)?;
        let is_condition = matches!(argument, Argument::Flag(_)) || self.kind(argument) == Some("bool");
        let test = if key.ends_with('?') && !is_condition { " != 0" } else { "" };
        Some(self.spell(argument) + test)
    }

    /// A list of one item is that item.
    fn spell_short(&self, argument: &Argument) -> String {
        match argument.items() {
            [only] => self.spell(only),
            _ => self.spell(argument),
        }
    }

    pub(super) fn spell(&self, argument: &Argument) -> String {
        match argument {
            Argument::None => "None".to_owned(),
            Argument::Flag(flag) => if *flag { "True" } else { "False" }.to_owned(),
            Argument::Integer(value) => value.to_string(),
            Argument::Real { real } => real.replace("e-0", "e-"),
            Argument::Text(text) => format!("\"{}\"", text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
            Argument::List(items) => format!("[{}]", text::join(items.iter().map(|item| self.spell(item)), ", ")),
            Argument::Node { node } => self.texts.get(*node).cloned().unwrap_or_default(),
        }
    }

    fn reduced_loss(&mut self, node: &Node, losses: String) -> Translated {
        let Some(reduction) = node.arg("reduction").integer() else { return Ok(losses) };
        let weighted = self.expand(node, "{weight} * {losses}", &[("losses", &losses)]).unwrap_or(losses);
        let body = ["{losses}", "mean({losses})", "sum({losses})"].get(reduction as usize).ok_or("its reduction")?;
        self.expand(node, body, &[("losses", &weighted)])
    }
}
