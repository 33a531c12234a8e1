//! The part of the author's host program that works out some of a launch's arguments, rewritten to take its sizes from
//! the spec.

use std::collections::BTreeSet;

use cannbot_verify::review::parse::{Node, Variable};
use indexmap::IndexSet;

use super::code::{Slot, plain, uncast};
use super::host::{Host, Local, Name, Origin, Piece};

/// A slice with more variables is no short binding.
const MAX_VARIABLES: usize = 200;

#[derive(Clone)]
pub(super) struct Slice<'h, 'a> {
    pub(super) host: &'h Host<'a>,
    variables: IndexSet<Name<'a>>,
    /// Beside the declarations.
    statements: BTreeSet<usize>,
    /// The sources that define what it uses.
    pub(super) units: IndexSet<&'a str>,
}

impl<'h, 'a> Slice<'h, 'a> {
    pub(super) fn new(host: &'h Host<'a>) -> Self {
        Self { host, variables: IndexSet::new(), statements: BTreeSet::new(), units: IndexSet::new() }
    }

    /// Takes in all that an expression needs, and gives its text. `None` if it comes from a file or the command line.
    pub(super) fn take(&mut self, piece: Piece<'a>) -> Option<String> {
        let mut piece = piece;
        // A number that is only handed on needs no variable.
        for _ in 0..MAX_VARIABLES {
            let Some(name) = self.host.name(piece) else { break };
            if let Some(quantity) = self.host.quantity(name) {
                return Some(quantity);
            }
            let is_plain =
                |own: &Piece<'_>| ["identifier", "number_literal", "field_expression"].contains(&own.node.kind());
            let is_number = matches!(name, Name::Local(_)) && self.host.slot(name).is_some_and(Slot::is_number);
            match self.host.initial(name).filter(|own| is_number && is_plain(own) && self.host.is_unchanged(name)) {
                Some(initial) => piece = initial,
                None => break,
            }
        }
        let mut grown = self.clone();
        grown.gather_unless_read(piece)?;
        *self = grown;
        Some(self.text(piece))
    }

    /// For a template's argument, which cannot follow the spec.
    pub(super) fn take_constant(&mut self, piece: Piece<'a>) -> Option<String> {
        let mut names = piece.descendants().filter_map(|part| self.host.name(part));
        (!names.any(|name| self.follows_spec(name))).then(|| self.take(piece))?
    }

    pub(super) fn take_variable(&mut self, name: Name<'a>) -> Option<String> {
        let mut grown = self.clone();
        grown.need(name)?;
        *self = grown;
        Some(self.spelling(name))
    }

    fn gather(&mut self, piece: Piece<'a>) -> Option<()> {
        for part in piece.descendants().filter(|part| part.node.kind().ends_with("identifier")) {
            match self.host.name(part) {
                Some(name) => self.need(name)?,
                None => self.units.extend(self.host.code.unit_defining(part.node.text())),
            }
        }
        Some(())
    }

    fn need(&mut self, name: Name<'a>) -> Option<()> {
        let host = self.host;
        if !self.variables.insert(name) || host.quantity(name).is_some() {
            return Some(());
        } else if self.variables.len() > MAX_VARIABLES {
            return None;
        }
        match name {
            Name::Global(global) => {
                self.units.insert(host.code.unit_of(host.global(global)?.declaration));
                host.initial(name).map_or(Some(()), |initial| self.gather(initial))?;
            }
            Name::Local(index) => match host.locals[index].origin {
                Origin::Declared(variable, statement) => {
                    let statement = host.statements[statement];
                    let parts = variable.declaration.field("type").into_iter().chain([variable.declarator]);
                    parts.map(|node| statement.part(node)).try_for_each(|part| self.gather_unless_read(part))?;
                }
                Origin::Passed(piece) => return self.gather(piece),
                Origin::Type => return Some(()),
                Origin::Unknown => return None,
            },
        }
        for index in host.writers(name) {
            // A function that reads a file may take its size by reference, and leaves it as it was.
            let is_size = host.slot(name).is_some_and(Slot::is_number) && host.initial(name).is_some();
            if !(is_size && reads_file(host.statements[index])) && self.statements.insert(index) {
                self.gather_unless_read(host.statements[index])?;
            }
        }
        Some(())
    }

    fn gather_unless_read(&mut self, piece: Piece<'a>) -> Option<()> {
        (!reads_file(piece)).then(|| self.gather(piece))?
    }

    /// Its statements, as C++.
    pub(super) fn setup(&self) -> Vec<String> {
        let host = self.host;
        let spaces = IndexSet::<_>::from_iter(host.sites.iter().map(|site| site.within.namespace));
        let spaces = spaces.into_iter().filter(|name| !name.is_empty() && !self.variables.is_empty());
        let mut lines = Vec::from_iter(spaces.map(|name| format!("using namespace {name};")));

        let globals = self.variables.iter().filter_map(|&name| match name {
            Name::Global(global) => Some((name, host.global(global)?)),
            Name::Local(_) => None,
        });
        let mut globals = Vec::from_iter(globals);
        globals.sort_by_key(|(_, variable)| variable.declarator.start());
        // A global that follows the spec is declared again, which hides it.
        let globals = globals.into_iter().filter(|(name, _)| self.follows_spec(*name));
        lines.extend(globals.map(|(name, variable)| self.declaration(name, variable, None)));
        for (index, &statement) in host.statements.iter().enumerate() {
            if statement.node.kind() != "declaration" && self.statements.contains(&index) {
                lines.extend(self.statement(statement).lines().map(str::to_owned));
            }
            for (at, local) in
                host.locals.iter().enumerate().filter(|(at, _)| self.variables.contains(&Name::Local(*at)))
            {
                if let Origin::Declared(variable, own) = local.origin
                    && own == index
                {
                    lines.push(self.declaration(Name::Local(at), variable, statement.frame));
                }
            }
        }
        lines
    }

    fn follows_spec(&self, name: Name<'a>) -> bool {
        let mut own = Self::new(self.host);
        own.need(name);
        let has_size = |name: &Name<'a>| {
            let mut parts = self.host.initial(*name).into_iter().flat_map(Piece::descendants);
            self.host.quantity(*name).is_some() || parts.any(|part| self.literal_size(part).is_some())
        };
        own.variables.iter().any(has_size)
    }

    fn declaration(&self, name: Name<'a>, variable: Variable<'a>, frame: Option<usize>) -> String {
        let whole = Piece { node: variable.declaration, frame };
        let type_name = variable.declaration.field("type").map(|node| self.text(whole.part(node))).unwrap_or_default();
        match self.host.quantity(name) {
            Some(quantity) => format!("{type_name} {} = {quantity};", self.spelling(name)),
            None => {
                let is_fixed = variable.declaration.has_keyword("constexpr") && !self.follows_spec(name);
                let qualifier = if is_fixed {
                    "constexpr "
                } else if variable.is_constant() {
                    "const "
                } else {
                    ""
                };
                let declarator = one_line(&self.text(whole.part(variable.declarator)));
                let (marks, rest) = declarator.split_at(declarator.find(|c| !"*& ".contains(c)).unwrap_or(0));
                format!("{qualifier}{type_name}{} {rest};", marks.trim_end())
            }
        }
    }

    fn statement(&self, statement: Piece<'a>) -> String {
        // Pinned memory would have to be freed, and a tiling does not need it.
        if let Some([pointer, bytes]) = statement.calls(|name| name == "aclrtMallocHost").next().as_deref()
            && let Some(pointer) = self.host.root(*pointer).map(|name| self.spelling(name))
        {
            return format!("{pointer} = static_cast<decltype({pointer})>(calloc({}, 1));", self.text(*bytes));
        }
        let (text, indent) = (self.text(statement), statement.node.location().column.unwrap_or(1) as usize - 1);
        if statement.node.kind() == "expression_statement" {
            return one_line(&text);
        }
        let outdent =
            |line: &str| line[line.len().saturating_sub(line.trim_start().len()).min(indent)..].trim_end().to_owned();
        cannbot_base::text::join(text.lines().map(outdent).filter(|line| !line.is_empty()), "\n")
    }

    /// Two functions may each have a variable of one name, and the binding has names of its own.
    fn spelling(&self, name: Name<'a>) -> String {
        let (index, locals) = match name {
            Name::Global(name) => return name.to_owned(),
            Name::Local(index) => (index, &self.host.locals),
        };
        let own = locals[index].slot.name;
        let is_declared = |local: &&Local<'_>| matches!(local.origin, Origin::Declared(..));
        let earlier = locals[..index].iter().filter(is_declared).filter(|local| local.slot.name == own).count();
        let is_taken =
            self.host.global(own).is_some() || ["spec", "chip", "gm", "scratch", "zeros", "copy"].contains(&own);
        match earlier + usize::from(is_taken) {
            0 => own.to_owned(),
            count => format!("{own}{}", count + 1),
        }
    }

    pub(super) fn text(&self, piece: Piece<'a>) -> String {
        let (whole, start) = (piece.node.text(), piece.node.start());
        let (mut text, mut done) = (String::new(), 0);
        for part in piece.descendants() {
            let at = part.node.start() - start;
            if let Some(replacement) = (at >= done).then(|| self.replacement(part)).flatten() {
                text.extend([&whole[done..at], &replacement]);
                done = at + part.node.text().len();
            }
        }
        text + &whole[done..]
    }

    fn replacement(&self, piece: Piece<'a>) -> Option<String> {
        let host = self.host;
        let is_in_lambda = || piece.node.ancestors().any(|own| own.kind() == "lambda_expression");
        if piece.node.kind() == "return_statement" && !is_in_lambda() {
            return Some("return {};".to_owned());
        } else if let Some(quantity) = self.literal_size(piece) {
            return Some(quantity);
        }
        let name @ Name::Local(index) = host.name(piece)? else { return None };
        let local = &host.locals[index];
        Some(match (local.origin, host.quantity(name)) {
            (Origin::Declared(..), _) => self.spelling(name),
            (Origin::Type, _) => "T".to_owned(),
            (_, Some(quantity)) => format!("{}({quantity})", cast_to(local.slot)),
            (Origin::Passed(passed), _) if passed.node.children().len() < 2 => self.text(passed),
            (Origin::Passed(passed), _) => format!("({})", self.text(passed)),
            (Origin::Unknown, _) => return None,
        })
    }

    /// A size that is written as a number where a field or a parameter tells what it is.
    fn literal_size(&self, piece: Piece<'a>) -> Option<String> {
        let (host, node) = (self.host, piece.node);
        let is_literal = |part: Node<'_>| ["number_literal", "binary_expression"].contains(&part.kind());
        let parent = node.descendants().all(is_literal).then(|| node.parent())??;
        let index = parent.children().iter().position(|own| own.id() == node.id())?;
        let (name, type_name) = match parent.kind() {
            "assignment_expression" if parent.operator() == "=" => (uncast(parent.field("left")?).name(), None),
            "initializer_list" => {
                let declaration = parent.ancestors().take(2).find(|own| own.kind() == "declaration")?;
                let class = host.code.index.class(declaration.field("type")?.name())?;
                let slot = Slot::of_variable(*class.members.get(index)?);
                (slot.name, Some(slot))
            }
            "argument_list" => {
                let function = host.code.index.functions_named(parent.parent()?.as_call()?.callee.name()).next()?;
                (Slot::of_parameter(*function.parameters.get(index)?).name, None)
            }
            _ => return None,
        };
        let quantity = host.quantities.named(name, host.constant(piece))?;
        Some(type_name.map_or(quantity.clone(), |slot| format!("{}({quantity})", cast_to(slot))))
    }
}

fn reads_file(piece: Piece<'_>) -> bool {
    let reads = |callee: &str| ["read", "fread", "load"].iter().any(|start| plain(callee).starts_with(start));
    piece.calls(reads).next().is_some()
}

fn cast_to(slot: Slot<'_>) -> String {
    format!("static_cast<{}>", slot.type_name)
}

pub(super) fn one_line(code: &str) -> String {
    cannbot_base::text::join(code.lines().map(str::trim), " ").replace("( ", "(")
}
