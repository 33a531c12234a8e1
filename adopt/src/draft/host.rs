//! What the author's own host program does before it launches the kernel, and what its variables hold.

use cannbot_verify::review::parse::{Function, Global, Node, Variable, apply, integer};

use super::code::{Code, Site, Slot, uncast};
use super::quantity::Quantities;

/// The function with the launch, and its callers.
const MAX_FRAMES: usize = 4;
/// How far one name is followed to another, and an expression into its parts.
const MAX_DEPTH: usize = 24;
const MAX_FACTOR_DEPTH: usize = 8;
const READING_METHODS: [&str; 5] = ["size", "data", "length", "Get", "get"];
const PRINTING: [&str; 5] = ["printf", "fprintf", "free", "assert", "sizeof"];

/// A piece of code, and the frame whose variables it sees. A global's initial value has none.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub(super) node: Node<'a>,
    pub(super) frame: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Local(usize),
    Global(&'a str),
}

pub(super) struct Local<'a> {
    pub(super) frame: usize,
    pub(super) slot: Slot<'a>,
    pub(super) origin: Origin<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    /// In the statement with this index.
    Declared(Variable<'a>, usize),
    Passed(Piece<'a>),
    /// A template's type.
    Type,
    /// A parameter for which no caller is found.
    Unknown,
}

pub(super) struct Host<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) quantities: &'a Quantities<'a>,
    /// The launch, then the call of the function that it is in, and so on.
    pub(super) sites: Vec<Site<'a>>,
    /// In the order in which they run.
    pub(super) statements: Vec<Piece<'a>>,
    pub(super) locals: Vec<Local<'a>>,
    /// The variables whose product is the number of elements of the first tensor that is allocated.
    factors: Vec<Name<'a>>,
}

impl<'a> Piece<'a> {
    pub(super) fn part(self, node: Node<'a>) -> Self {
        Self { node, ..self }
    }

    pub(super) fn descendants(self) -> impl Iterator<Item = Self> {
        self.node.descendants().map(move |node| self.part(node))
    }

    /// The arguments of each call in it whose name passes the test.
    pub(super) fn calls(self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Vec<Self>> {
        let calls = self.node.descendants().filter_map(Node::as_call).filter(move |call| is_wanted(call.callee.name()));
        calls.map(move |call| call.arguments.into_iter().map(|node| self.part(node)).collect())
    }
}

impl<'a> Host<'a> {
    pub(super) fn before(launch: Site<'a>, code: &'a Code<'a>, quantities: &'a Quantities<'a>) -> Self {
        let sites = std::iter::successors(Some(launch), |site| code.caller_of(site.within)).take(MAX_FRAMES).collect();
        let mut host =
            Self { code, quantities, sites, statements: Vec::new(), locals: Vec::new(), factors: Vec::new() };
        (0..host.sites.len()).rev().for_each(|frame| host.enter(frame));
        let mut passed = host.sites[0].arguments.iter().map(|&node| Piece { node, frame: Some(0) });
        let bytes = passed.find_map(|pointer| host.runtime_call("aclrtMalloc", 0, pointer)?.get(1).copied());
        host.factors = bytes.and_then(|bytes| host.factors_of(bytes, MAX_FACTOR_DEPTH)).unwrap_or_default();
        host
    }

    fn factors_of(&self, piece: Piece<'a>, depth: usize) -> Option<Vec<Name<'a>>> {
        let (node, depth) = (uncast(piece.node), depth.checked_sub(1)?);
        let operand = |field| self.factors_of(piece.part(node.field(field)?), depth);
        match (node.kind(), self.name(piece.part(node))) {
            ("sizeof_expression" | "number_literal", _) => Some(Vec::new()),
            ("binary_expression", _) if node.operator() == "*" => Some([operand("left")?, operand("right")?].concat()),
            (_, name) => {
                let inner = self.initial(name?).and_then(|initial| self.factors_of(initial, depth));
                inner.filter(|inner| !inner.is_empty()).or(Some(vec![name?]))
            }
        }
    }

    /// The arguments of the first call of the runtime, before or after the launch, that starts so and has this device
    /// memory at that place.
    pub(super) fn runtime_call(&self, start: &'static str, place: usize, memory: Piece<'a>) -> Option<Vec<Piece<'a>>> {
        let identity = |piece: Piece<'a>| {
            let picks = piece
                .node
                .descendants()
                .filter(|own| ["subscript_argument_list", "field_identifier"].contains(&own.kind()));
            Some((self.root(piece)?, Vec::from_iter(picks.map(Node::text))))
        };
        let wanted = identity(memory)?;
        let bodies =
            self.sites.iter().enumerate().map(|(frame, site)| Piece { node: site.within.body, frame: Some(frame) });
        let mut calls = bodies.flat_map(|body| body.calls(|name| name.starts_with(start) && !name.ends_with("Host")));
        calls.find(|call| call.get(place).and_then(|&own| identity(own)).as_ref() == Some(&wanted))
    }

    fn enter(&mut self, frame: usize) {
        let (site, caller) = (self.sites[frame].clone(), self.sites.get(frame + 1).cloned());
        let Function { template_parameters, parameters, body, .. } = site.within;
        let (template_arguments, arguments) =
            caller.map(|own| (own.template_arguments, own.arguments)).unwrap_or_default();
        for (parameters, arguments) in [(template_parameters, template_arguments), (parameters, arguments)] {
            for (index, &parameter) in parameters.iter().enumerate() {
                let passed = arguments.get(index).map(|&node| Piece { node, frame: Some(frame + 1) });
                let passed = passed.or(parameter.field("default_value").map(|node| Piece { node, frame: None }));
                let slot = Slot::of_parameter(parameter);
                self.locals.push(match type_parameter(parameter) {
                    Some(name) => Local { frame, slot: Slot { name, ..slot }, origin: Origin::Type },
                    None => Local { frame, slot, origin: passed.map_or(Origin::Unknown, Origin::Passed) },
                });
            }
        }
        let blocks = Vec::from_iter(
            site.node.ancestors().filter(|own| own.kind() == "compound_statement" && body.contains(*own)),
        );
        let is_before = |statement: &Node<'_>| statement.start() < site.node.start() && !statement.contains(site.node);
        for node in blocks.into_iter().rev().flat_map(Node::children).filter(is_before) {
            let index = self.statements.len();
            self.statements.push(Piece { node, frame: Some(frame) });
            let local = |variable| Local {
                frame,
                slot: Slot::of_variable(variable),
                origin: Origin::Declared(variable, index),
            };
            self.locals.extend(Variable::all_in(node).filter(|_| node.kind() == "declaration").map(local));
        }
    }

    /// The variable that a bare name means.
    pub(super) fn name(&self, piece: Piece<'a>) -> Option<Name<'a>> {
        let node = if piece.node.kind() == "type_descriptor" { piece.node.first_child()? } else { piece.node };
        let is_qualified = || node.parent().is_some_and(|parent| parent.kind() == "qualified_identifier");
        if !["identifier", "type_identifier"].contains(&node.kind()) || is_qualified() {
            return None;
        }
        let local = self.locals.iter().rposition(|own| Some(own.frame) == piece.frame && own.slot.name == node.text());
        local.map(Name::Local).or_else(|| self.global(node.text()).map(|_| Name::Global(node.text())))
    }

    pub(super) fn global(&self, name: &str) -> Option<Variable<'a>> {
        match self.code.index.global(name)? {
            Global::Variable(variable) => Some(variable),
            Global::Alias(_) => None,
        }
    }

    pub(super) fn slot(&self, name: Name<'a>) -> Option<Slot<'a>> {
        match name {
            Name::Local(index) => Some(self.locals[index].slot),
            Name::Global(name) => self.global(name).map(Slot::of_variable),
        }
    }

    /// What a variable is given first.
    pub(super) fn initial(&self, name: Name<'a>) -> Option<Piece<'a>> {
        match name {
            Name::Global(name) => Some(Piece { node: self.global(name)?.initializer?, frame: None }),
            Name::Local(index) => match self.locals[index].origin {
                Origin::Declared(variable, statement) => Some(self.statements[statement].part(variable.initializer?)),
                Origin::Passed(piece) => Some(piece),
                Origin::Type | Origin::Unknown => None,
            },
        }
    }

    /// The variable whose memory an expression such as `&tiling.rows` or `(void*)buffer` is about.
    pub(super) fn root(&self, mut piece: Piece<'a>) -> Option<Name<'a>> {
        for _ in 0..MAX_DEPTH {
            piece = piece.part(uncast(piece.node));
            piece = match self.name(piece) {
                Some(name @ Name::Local(index)) if matches!(self.locals[index].origin, Origin::Passed(_)) => {
                    self.initial(name)?
                }
                Some(name) => return Some(name),
                None if piece.node.kind() == "call_expression" => {
                    piece.part(piece.node.field("function")?.field("argument")?)
                }
                None => piece.part(piece.node.field("argument")?),
            };
        }
        None
    }

    pub(super) fn constant(&self, piece: Piece<'a>) -> Option<i64> {
        self.constant_within(piece, &mut (MAX_DEPTH * MAX_DEPTH))
    }

    fn constant_within(&self, piece: Piece<'a>, steps: &mut usize) -> Option<i64> {
        *steps = steps.checked_sub(1)?;
        let node = uncast(piece.node);
        let mut operand = |field| self.constant_within(piece.part(node.field(field)?), steps);
        match (node.kind(), self.name(piece.part(node))) {
            ("number_literal", _) => integer(node.text()),
            ("binary_expression", _) => apply(node.operator(), operand("left")?, operand("right")?),
            (_, Some(name)) => self.constant_within(self.initial(name).filter(|_| self.is_unchanged(name))?, steps),
            _ => self.code.program.macro_value(node.text()),
        }
    }

    /// The size or the attribute of the spec that a variable stands for.
    pub(super) fn quantity(&self, name: Name<'a>) -> Option<String> {
        let slot = self.slot(name).filter(|slot| slot.is_number())?;
        let value = |name| self.initial(name).and_then(|piece| self.constant(piece));
        self.quantities.named(slot.name, value(name)).or_else(|| {
            let place = self.factors.iter().position(|factor| *factor == name)?;
            let factors = self.factors.iter().map(|&factor| Some((self.slot(factor)?.name, value(factor))));
            self.quantities.as_factor(place, &factors.collect::<Option<Vec<_>>>()?)
        })
    }

    pub(super) fn is_unchanged(&self, name: Name<'a>) -> bool {
        self.writers(name).next().is_none()
    }

    /// The indices of the statements that may change a variable, or that make a pointer to it.
    pub(super) fn writers(&self, name: Name<'a>) -> impl Iterator<Item = usize> {
        let is_writer =
            move |&index: &usize| self.statements[index].descendants().any(|piece| self.writes(piece, name));
        (0..self.statements.len()).filter(is_writer)
    }

    fn writes(&self, piece: Piece<'a>, name: Name<'a>) -> bool {
        let (node, is_it) = (piece.node, |node: Node<'a>| self.root(piece.part(node)) == Some(name));
        let is_number = self.slot(name).is_some_and(Slot::is_number);
        match node.kind() {
            "assignment_expression" => node.field("left").is_some_and(is_it),
            "update_expression" => node.field("argument").is_some_and(is_it),
            "init_declarator" => {
                let is_alias =
                    node.name_path().any(|own| ["pointer_declarator", "reference_declarator"].contains(&own.kind()));
                is_alias && node.field("value").map(uncast).is_some_and(|own| own.as_call().is_none() && is_it(own))
            }
            _ => node.as_call().is_some_and(|call| {
                let callee = call.callee.name();
                let is_method = call.callee.kind() == "field_expression";
                if is_method && !READING_METHODS.iter().any(|start| callee.starts_with(start)) && is_it(call.callee) {
                    return true;
                }
                let declared = self.code.index.functions_named(callee).next();
                let is_written = |(index, &argument): (usize, &Node<'a>)| {
                    let parameter = declared.and_then(|function| function.parameters.get(index));
                    let may_write = match parameter.map(|&own| (Slot::of_parameter(own), own.has_keyword("const"))) {
                        Some((slot, is_const)) => (slot.is_pointer || slot.is_reference) && !is_const,
                        None => {
                            let argument = uncast(argument);
                            let is_filled = callee.starts_with("Get") && is_method && argument.kind() == "identifier";
                            argument.operator() == "&" || is_filled || (!is_number && argument.operator() != "*")
                        }
                    };
                    may_write && is_it(argument)
                };
                let is_runtime = callee.starts_with("acl") && callee != "aclrtMallocHost" && !callee.contains("Get");
                let is_harmless = is_runtime || PRINTING.contains(&callee) || callee.ends_with("_cast");
                let considered = if callee == "aclrtMallocHost" { 1 } else { usize::MAX };
                !is_harmless && call.arguments.iter().enumerate().take(considered).any(is_written)
            }),
        }
    }
}

/// The name that `typename T` declares.
pub(super) fn type_parameter(parameter: Node<'_>) -> Option<&str> {
    parameter.kind().ends_with("type_parameter_declaration").then(|| parameter.first_child().map_or("", Node::text))
}
