//! The adopted sources as syntax trees: their kernels, and where those are launched.

use cannbot_verify::review::parse::{Function, Index, Node, Program, Side, Variable};

/// A parameter of a kernel or a host function, or a member of a struct.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub(super) name: &'a str,
    /// Without `*`, `&` and qualifiers.
    pub(super) type_name: &'a str,
    pub(super) is_pointer: bool,
    pub(super) is_reference: bool,
    pub(super) is_array: bool,
}

/// A call of a function, or a launch of a kernel.
#[derive(Clone)]
pub(super) struct Site<'a> {
    pub(super) node: Node<'a>,
    pub(super) within: &'a Function<'a>,
    pub(super) template_arguments: Vec<Node<'a>>,
    pub(super) arguments: Vec<Node<'a>>,
}

pub(super) struct Launch<'a> {
    pub(super) site: Site<'a>,
    pub(super) blocks: Node<'a>,
    /// The launchers that CANN generates take a pointer where the kernel takes a struct.
    pub(super) is_generated: bool,
}

pub(super) struct Code<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) index: &'a Index<'a>,
}

impl<'a> Slot<'a> {
    pub(super) fn of(declaration: Node<'a>, declarator: Option<Node<'a>>) -> Self {
        let has = |kind: &str| declarator.is_some_and(|own| own.name_path().any(|node| node.kind().ends_with(kind)));
        let type_name = declaration.field("type").map_or("", Node::text);
        Self {
            name: declarator.filter(|_| has("identifier")).map_or("", Node::name),
            type_name,
            is_pointer: has("pointer_declarator") || type_name == "GM_ADDR",
            is_reference: has("reference_declarator"),
            is_array: has("array_declarator"),
        }
    }

    pub(super) fn of_parameter(parameter: Node<'a>) -> Self {
        Self::of(parameter, parameter.field("declarator"))
    }

    pub(super) fn of_variable(variable: Variable<'a>) -> Self {
        Self::of(variable.declaration, Some(variable.declarator))
    }

    pub(super) fn is_number(self) -> bool {
        let name = self.type_name.trim_start_matches("std::");
        let is_integer = ["int", "uint", "unsigned", "long", "short"].iter().any(|start| name.starts_with(start));
        !self.is_pointer && !self.is_array && (is_integer || ["size_t", "float", "double", "half"].contains(&name))
    }

    /// Its name in lower case and without `_`, as names are compared.
    pub(super) fn plain_name(self) -> String {
        plain(self.name)
    }
}

pub(super) fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

impl<'a> Code<'a> {
    pub(super) fn kernels(&self) -> Vec<&'a Function<'a>> {
        let mut kernels: Vec<&Function<'_>> = Vec::new();
        for function in self.index.functions.iter().filter(|function| function.side == Side::Kernel) {
            if kernels.iter().all(|known| known.name != function.name) {
                kernels.push(function);
            }
        }
        kernels
    }

    pub(super) fn host_functions(&self) -> impl Iterator<Item = &'a Function<'a>> + use<'a> {
        self.index.functions.iter().filter(|function| function.side == Side::Host)
    }

    fn host_nodes(&self) -> impl Iterator<Item = (&'a Function<'a>, Node<'a>)> + use<'a> {
        self.host_functions().flat_map(|function| function.body.descendants().map(move |node| (function, node)))
    }

    /// The first in the sources.
    pub(super) fn launch_of(&self, kernel: &str) -> Option<Launch<'a>> {
        self.host_nodes().find_map(|(within, node)| {
            let call = node.as_call()?;
            let by_name = call.callee.name().strip_prefix("aclrtlaunch_") == Some(kernel);
            let launch =
                if by_name { node.as_call()? } else { node.as_launch().filter(|own| own.callee.name() == kernel)? };
            let is_generated = by_name || call.callee.text().starts_with("ACLRT_LAUNCH_KERNEL");
            let arguments = call.arguments.get(if is_generated { 2 } else { 0 }..)?.to_vec();
            let site = Site { node, within, template_arguments: launch.template_arguments, arguments };
            Some(Launch { site, blocks: *launch.arguments.first()?, is_generated })
        })
    }

    /// The first in the sources.
    pub(super) fn caller_of(&self, function: &Function<'_>) -> Option<Site<'a>> {
        self.host_nodes().filter(|(within, _)| within.name != function.name).find_map(|(within, node)| {
            let call = node.as_call().filter(|call| call.callee.name() == function.name)?;
            Some(Site { node, within, template_arguments: call.template_arguments, arguments: call.arguments })
        })
    }

    /// The source that must be compiled for a function, a struct or a macro of this name to be there.
    pub(super) fn unit_defining(&self, name: &str) -> Option<&'a str> {
        let function = self.index.functions_named(name).find(|function| function.class.is_none()).map(|own| own.node);
        let member = || Some(self.index.class(name)?.members.first()?.declaration);
        let node = function.or_else(member);
        node.map(|node| self.unit_of(node)).or_else(|| self.program.unit_with_macro(name))
    }

    pub(super) fn unit_of(&self, node: Node<'a>) -> &'a str {
        self.program.unit_with(node.file)
    }
}

/// What stands inside brackets and casts.
pub(super) fn uncast(node: Node<'_>) -> Node<'_> {
    let inward = std::iter::successors(Some(node), |node| match node.kind() {
        "parenthesized_expression" => node.first_child(),
        "cast_expression" => node.field("value"),
        _ => node.as_call().filter(|call| call.callee.name().ends_with("_cast"))?.arguments.first().copied(),
    });
    inward.last().unwrap_or(node)
}
