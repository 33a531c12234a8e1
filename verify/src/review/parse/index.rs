//! What a translation unit defines, by name. Namespaces are flattened, so a name may have several meanings.

use std::collections::HashMap;

use super::mask::Side;
use super::syntax::Node;

#[derive(Clone)]
pub struct Function<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    pub class: Option<&'a str>,
    pub side: Side,
    pub template_parameters: Vec<Node<'a>>,
    pub parameters: Vec<Node<'a>>,
    pub body: Node<'a>,
    /// The innermost namespace.
    pub namespace: &'a str,
}

pub struct Class<'a> {
    pub name: &'a str,
    pub template_parameters: Vec<Node<'a>>,
    pub bases: Vec<Node<'a>>,
    pub members: Vec<Variable<'a>>,
    pub aliases: Vec<(&'a str, Node<'a>)>,
}

/// One declarator of a declaration, a member or a parameter.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub declaration: Node<'a>,
    pub declarator: Node<'a>,
    pub initializer: Option<Node<'a>>,
}

#[derive(Clone, Copy)]
pub enum Global<'a> {
    Variable(Variable<'a>),
    Alias(Node<'a>),
}

#[derive(Default)]
pub struct Index<'a> {
    pub functions: Vec<Function<'a>>,
    pub classes: Vec<Class<'a>>,
    named_functions: HashMap<&'a str, Vec<usize>>,
    named_classes: HashMap<&'a str, Vec<usize>>,
    globals: HashMap<&'a str, Vec<Global<'a>>>,
}

impl<'a> Variable<'a> {
    pub fn all_in(declaration: Node<'a>) -> impl Iterator<Item = Self> {
        let defaults = declaration.fields("default_value");
        let declarators = declaration.fields("declarator");
        (0..declarators.len()).map(move |at| {
            let end = declarators.get(at + 1).map_or(usize::MAX, |next| next.start());
            let default = defaults.iter().find(|value| (declarators[at].start()..end).contains(&value.start()));
            let initializer = declarators[at].field("value").or(default.copied());
            Self { declaration, declarator: declarators[at], initializer }
        })
    }

    pub fn name(self) -> &'a str {
        self.declarator.name()
    }

    /// Whether the declarator makes it a `pointer_declarator`, an `array_declarator` or the like.
    pub fn is(self, kind: &str) -> bool {
        self.declarator.name_path().any(|node| node.kind() == kind)
    }

    pub fn is_constant(self) -> bool {
        self.declaration.has_keyword("constexpr") || self.declaration.has_keyword("const")
    }
}

impl<'a> Index<'a> {
    pub(super) fn of(roots: impl Iterator<Item = Node<'a>>) -> Self {
        let mut index = Self::default();
        roots.for_each(|root| index.add(root, &Place::default()));
        index
    }

    pub fn functions_named(&self, name: &str) -> impl Iterator<Item = &Function<'a>> {
        self.named_functions.get(name).into_iter().flatten().map(|&at| &self.functions[at])
    }

    /// The class of this name, unless specialisations or namespaces give it several meanings.
    pub fn class(&self, name: &str) -> Option<&Class<'a>> {
        only(self.named_classes.get(name)?).map(|at| &self.classes[at])
    }

    pub fn global(&self, name: &str) -> Option<Global<'a>> {
        only(self.globals.get(name)?)
    }

    fn add(&mut self, node: Node<'a>, place: &Place<'a>) {
        match node.kind() {
            "function_definition" => self.add_function(node, place),
            "class_specifier" | "struct_specifier" => self.add_class(node, place),
            "template_declaration" => {
                let template_parameters = node.field("parameters").map_or_else(Vec::new, Node::children);
                self.add_children(node, &Place { template_parameters, ..*place });
            }
            "namespace_definition" => {
                let namespace = node.field("name").map_or("", Node::text);
                self.add_children(node, &Place { namespace, ..Place::default() });
            }
            "declaration" | "field_declaration" | "alias_declaration" | "type_definition" => {
                node.field("type").into_iter().for_each(|ty| self.add(ty, place));
                if place.class.is_none() && place.template_parameters.is_empty() {
                    let globals: Vec<_> = match alias(node) {
                        Some((name, ty)) => vec![(name, Global::Alias(ty))],
                        None => variables(node).map(|variable| (variable.name(), Global::Variable(variable))).collect(),
                    };
                    globals.into_iter().for_each(|(name, global)| self.globals.entry(name).or_default().push(global));
                }
            }
            "translation_unit" | "declaration_list" | "linkage_specification" | "ERROR" => {
                self.add_children(node, place)
            }
            _ => {}
        }
    }

    fn add_children(&mut self, node: Node<'a>, place: &Place<'a>) {
        node.children().into_iter().for_each(|child| self.add(child, place));
    }

    fn add_function(&mut self, node: Node<'a>, place: &Place<'a>) {
        let signature = node.name_path().find(|part| part.kind() == "function_declarator");
        let (Some(signature), Some(body)) = (signature, node.field("body")) else { return };
        let owner = signature.scope().map(Node::name).filter(|owner| self.named_classes.contains_key(owner));
        let mut parameters = signature.field("parameters").map_or_else(Vec::new, Node::children);
        parameters.retain(|parameter| parameter.text() != "void");
        let function = Function {
            node,
            name: signature.name(),
            class: place.class.or(owner),
            side: node.side(),
            template_parameters: place.template_parameters.clone(),
            parameters,
            body,
            namespace: place.namespace,
        };
        self.named_functions.entry(function.name).or_default().push(self.functions.len());
        self.functions.push(function);
        // A structure that is declared inside a function still gives its members their order.
        let local = body.children().into_iter().filter(|statement| statement.kind() == "struct_specifier");
        local.for_each(|structure| self.add_class(structure, &Place::default()));
    }

    fn add_class(&mut self, node: Node<'a>, place: &Place<'a>) {
        let Some(body) = node.field("body") else { return };
        let name = node.field("name").map_or("", Node::name);
        let items = body.children();
        let clause = node.children().into_iter().filter(|child| child.kind() == "base_class_clause");
        self.named_classes.entry(name).or_default().push(self.classes.len());
        self.classes.push(Class {
            name,
            template_parameters: place.template_parameters.clone(),
            bases: clause.flat_map(Node::children).filter(|base| base.kind() != "access_specifier").collect(),
            members: items
                .iter()
                .filter(|item| item.kind() == "field_declaration")
                .flat_map(|item| variables(*item))
                .collect(),
            aliases: items.iter().filter_map(|item| alias(*item)).collect(),
        });
        self.add_children(body, &Place { class: Some(name), namespace: place.namespace, ..Place::default() });
    }
}

#[derive(Default)]
struct Place<'a> {
    namespace: &'a str,
    class: Option<&'a str>,
    template_parameters: Vec<Node<'a>>,
}

/// The name and the type of a `using` or a `typedef`.
pub fn alias(node: Node<'_>) -> Option<(&str, Node<'_>)> {
    let name = match node.kind() {
        "alias_declaration" => node.field("name")?,
        "type_definition" => node.field("declarator")?,
        _ => return None,
    };
    Some((name.text(), node.field("type")?))
}

fn variables(declaration: Node<'_>) -> impl Iterator<Item = Variable<'_>> {
    Variable::all_in(declaration).filter(|variable| !variable.is("function_declarator"))
}

fn only<T: Copy>(items: &[T]) -> Option<T> {
    if let [item] = items { Some(*item) } else { None }
}
