//! A parsed file, and nodes of its tree that know their text.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use cannbot_base::{Error, Location, Result, Source};
use tree_sitter::{Language, ParseOptions, ParseState, Parser, Tree};

use super::mask::{Masked, Side};

const MAX_BRACKET_DEPTH: isize = 128;
const MAX_TREE_DEPTH: u32 = 1000;
/// Real code parses in a small part of this. Only recovery from endless errors is slow.
const MAX_PARSE_TIME: Duration = Duration::from_secs(20);

/// The grammar's names. Asking tree-sitter for each took a third of a review's time.
struct Names {
    kinds: Vec<&'static str>,
    fields: BTreeMap<&'static str, u16>,
}

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let language = Language::new(tree_sitter_cpp::LANGUAGE);
    Names {
        kinds: (0..language.node_kind_count() as u16).map(|id| language.node_kind_for_id(id).unwrap_or("")).collect(),
        fields: (1..=language.field_count() as u16)
            .filter_map(|id| Some((language.field_name_for_id(id)?, id)))
            .collect(),
    }
});

pub struct File {
    pub source: Source,
    pub(super) masked: Masked,
    tree: Tree,
}

impl File {
    pub(super) fn parse(source: &Source, masked: Masked) -> Result<Self> {
        let too_deep = |what: String, at: usize| Error::input(format!("{what} levels deep")).at(source, at..at + 1);
        if masked.deepest.1 > MAX_BRACKET_DEPTH {
            return Err(too_deep(format!("brackets nest more than {MAX_BRACKET_DEPTH}"), masked.deepest.0));
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cpp::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        let started = Instant::now();
        let mut watch = |_: &ParseState| match started.elapsed() < MAX_PARSE_TIME {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let mut read = |at: usize, _| masked.text.as_bytes().get(at..).unwrap_or_default();
        let tree =
            (parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut watch))))
                .ok_or_else(|| Error::input(format!("{} is too far from C++ to be parsed", source.name)))?;
        let file = Self { source: source.clone(), masked, tree };
        let deep = file.root().with_depths().find(|(_, depth)| *depth > MAX_TREE_DEPTH).map(|(node, _)| node.start());
        deep.map_or(Ok(file), |at| Err(too_deep(format!("the syntax nests more than {MAX_TREE_DEPTH}"), at)))
    }

    pub fn root(&self) -> Node<'_> {
        Node { inner: self.tree.root_node(), file: self }
    }

    pub fn is_header(&self) -> bool {
        super::is_header(&self.source)
    }

    /// Whether brackets fail to pair up, as in a file that was cut short.
    pub fn has_open_brackets(&self) -> bool {
        self.masked.open_brackets != 0
    }

    /// Whether a macro body, or a branch that is switched off, uses the word.
    pub fn hides(&self, word: &str) -> bool {
        self.masked.hidden_words.binary_search_by(|hidden| hidden.as_str().cmp(word)).is_ok()
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    inner: tree_sitter::Node<'a>,
    pub file: &'a File,
}

/// A call, however the grammar took it: `q.EnQue<T>(x)` can also be read as two comparisons.
pub struct CallSyntax<'a> {
    pub callee: Node<'a>,
    pub template_arguments: Vec<Node<'a>>,
    pub arguments: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    fn wrap(self, inner: tree_sitter::Node<'a>) -> Self {
        Self { inner, file: self.file }
    }

    pub fn id(self) -> usize {
        self.inner.id()
    }

    pub fn kind(self) -> &'static str {
        NAMES.kinds.get(usize::from(self.inner.kind_id())).unwrap_or(&"ERROR")
    }

    pub fn start(self) -> usize {
        self.inner.start_byte()
    }

    /// The same for one piece of source, whichever unit it is seen through.
    pub fn place(self) -> (&'a str, usize) {
        (&self.file.source.name, self.start())
    }

    pub fn shares_line_with(self, other: Self) -> bool {
        self.place().0 == other.place().0 && self.inner.start_position().row == other.inner.start_position().row
    }

    pub fn contains(self, other: Self) -> bool {
        self.inner.byte_range().contains(&other.start())
    }

    pub fn text(self) -> &'a str {
        self.file.masked.text.get(self.inner.byte_range()).unwrap_or_default()
    }

    /// The text on one line and cut short, for a message.
    pub fn excerpt(self) -> String {
        let text = self.text().split_whitespace().collect::<Vec<_>>().join(" ");
        let kept = &text[..text.floor_char_boundary(60)];
        if kept.len() < text.len() { format!("{kept}...") } else { text }
    }

    pub fn location(self) -> Location {
        let at = self.inner.start_position();
        let before = self.file.source.text.get(self.start() - at.column..self.start()).unwrap_or_default();
        let column = Some(before.chars().count() as u32 + 1);
        Location { file: self.file.source.name.to_string(), line: at.row as u32 + 1, column }
    }

    pub fn has_error(self) -> bool {
        self.inner.has_error()
    }

    /// Text that the grammar could not place, or a token that it had to invent.
    pub fn is_error(self) -> bool {
        self.inner.is_error() || self.inner.is_missing()
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.inner.child_by_field_id(*NAMES.fields.get(name)?).map(|inner| self.wrap(inner))
    }

    pub fn fields(self, name: &str) -> Vec<Self> {
        self.inner.children_by_field_name(name, &mut self.inner.walk()).map(|inner| self.wrap(inner)).collect()
    }

    /// The named children.
    pub fn children(self) -> Vec<Self> {
        self.inner.named_children(&mut self.inner.walk()).map(|inner| self.wrap(inner)).collect()
    }

    pub fn first_child(self) -> Option<Self> {
        self.inner.named_child(0).map(|inner| self.wrap(inner))
    }

    pub fn parent(self) -> Option<Self> {
        self.inner.parent().map(|inner| self.wrap(inner))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn enclosing_function(self) -> Option<Self> {
        let mut path = std::iter::successors(Some(self.file.tree.root_node()), |node| {
            node.child_with_descendant(self.inner).filter(|_| *node != self.inner)
        });
        path.find(|node| node.kind() == "function_definition").map(|inner| self.wrap(inner))
    }

    /// Whether a direct child is this keyword.
    pub fn has_keyword(self, keyword: &str) -> bool {
        self.inner.children(&mut self.inner.walk()).any(|child| self.wrap(child).text() == keyword)
    }

    pub fn operator(self) -> &'a str {
        self.field("operator").map_or("", Self::text)
    }

    /// This node and all below it, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.with_depths().map(|(node, _)| node)
    }

    fn with_depths(self) -> impl Iterator<Item = (Self, u32)> {
        let (mut cursor, mut depth) = (Some(self.inner.walk()), 0);
        std::iter::from_fn(move || {
            let at = cursor.as_mut()?;
            let item = (self.wrap(at.node()), depth);
            if at.goto_first_child() {
                depth += 1;
                return Some(item);
            }
            while !at.goto_next_sibling() {
                if !at.goto_parent() {
                    cursor = None;
                    break;
                }
                depth -= 1;
            }
            Some(item)
        })
    }

    /// The last part of a name: `Add` in `AscendC::Add<T>`, `EnQue` in `queue.EnQue`, `x` in `*x[2] = {}`.
    pub fn name(self) -> &'a str {
        self.name_path().last().map_or("", Self::text)
    }

    /// The arguments in angle brackets on the last part of a name.
    pub fn template_arguments(self) -> Vec<Self> {
        let template = self.name_path().find(|node| node.kind().starts_with("template_"));
        template.and_then(|node| node.field("arguments")).map_or_else(Vec::new, Self::children)
    }

    /// What stands before the last `::` of a name.
    pub fn scope(self) -> Option<Self> {
        self.name_path().filter(|node| node.kind() == "qualified_identifier").last()?.field("scope")
    }

    /// The nodes from a declarator or a qualified name down to its bare name.
    pub fn name_path(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| match node.kind() {
            "field_expression" => node.field("field"),
            "type_descriptor" => node.field("type"),
            "qualified_identifier" | "template_function" | "template_method" | "template_type" => node.field("name"),
            "struct_specifier" | "class_specifier" | "enum_specifier" => node.field("name"),
            "reference_declarator" | "parenthesized_declarator" | "dependent_name" | "dependent_type" => {
                node.first_child()
            }
            _ => node.field("declarator"),
        })
    }

    pub fn as_call(self) -> Option<CallSyntax<'a>> {
        if self.kind() == "call_expression" {
            let callee = self.field("function")?;
            let arguments = self.field("arguments")?.children();
            return Some(CallSyntax { callee, template_arguments: callee.template_arguments(), arguments });
        }
        if self.kind() != "binary_expression" || self.operator() != ">" {
            return None;
        }
        let left = self.field("left").filter(|left| left.kind() == "binary_expression" && left.operator() == "<")?;
        let mut list = self.field("right").filter(|right| right.kind() == "parenthesized_expression")?.first_child()?;
        let mut arguments = Vec::new();
        while list.kind() == "comma_expression" {
            arguments.push(list.field("left")?);
            list = list.field("right")?;
        }
        arguments.push(list);
        Some(CallSyntax { callee: left.field("left")?, template_arguments: vec![left.field("right")?], arguments })
    }

    /// For `k<<<blocks, ...>>>(x)` and `ACLRT_LAUNCH_KERNEL(k)(blocks, ...)`: the call that names the kernel,
    /// with the number of blocks as its first argument.
    pub fn as_launch(self) -> Option<CallSyntax<'a>> {
        let outer = self.as_call()?;
        let inner = outer.callee.as_call()?;
        if inner.callee.text() == "ACLRT_LAUNCH_KERNEL" {
            return Some(CallSyntax { callee: *inner.arguments.first()?, ..outer });
        }
        let opening = outer.callee.field("arguments")?.start();
        self.file.masked.launches.binary_search(&opening).is_ok().then_some(inner)
    }

    /// What the qualifiers of a function definition say, those blanked in front of it included.
    pub(super) fn side(self) -> Side {
        let Masked { text, sides, .. } = &self.file.masked;
        let from = text.get(..self.start()).map_or(self.start(), |before| before.trim_end().len());
        let to = self.field("body").map_or(self.inner.end_byte(), Self::start);
        let marks = sides[sides.partition_point(|(at, _)| *at < from)..].iter().take_while(|(at, _)| *at < to);
        marks.map(|(_, side)| *side).max().unwrap_or(Side::Host)
    }
}
