//! Follows includes and conditionals as the compiler would, and keeps the tokens that it would see.

use std::collections::{HashMap, HashSet};

use cannbot_base::Source;

use super::constant::{Term, evaluate};
use super::lexer::{Token, TokenKind, lines, tokens};
use super::mask::{Masked, mask};
use crate::review::sources::beside;

/// How many other macros one condition may expand.
pub(super) const MAX_EXPANSIONS: u32 = 64;

#[derive(Debug, Clone)]
pub(crate) struct Macro<'s> {
    pub takes_arguments: bool,
    pub body: Vec<Token<'s>>,
}

pub(crate) type Macros<'s> = HashMap<&'s str, Macro<'s>>;

/// The files that a text names in `#include "..."`, under any condition.
pub(crate) fn quoted_includes(text: &str) -> Vec<&str> {
    lines(&tokens(text)).filter_map(quoted_include).collect()
}

pub(super) fn quoted_include<'s>(line: &[Token<'s>]) -> Option<&'s str> {
    let [hash, word, name] = line else { return None };
    (hash.text == "#" && word.text == "include").then(|| name.text.strip_prefix('"')?.strip_suffix('"'))?
}

/// The source that an include means: the one beside the file, or else the only one whose name ends so.
pub(super) fn resolve(sources: &[Source], from: usize, include: &str) -> Option<usize> {
    let name = beside(&sources[from].name, include);
    sources.iter().position(|source| *source.name == name).or_else(|| {
        let suffix = format!("/{include}");
        let mut fits =
            (0..sources.len()).filter(|&at| *sources[at].name == *include || sources[at].name.ends_with(&suffix));
        fits.next().filter(|_| fits.next().is_none())
    })
}

/// One translation unit in the making. Each file enters it once, as if all had include guards.
pub(super) struct Preprocessor<'p, 's> {
    sources: &'s [Source],
    tokens: &'p [Vec<Token<'s>>],
    entered: HashSet<usize>,
    pub macros: Macros<'s>,
    pub files: Vec<(usize, Masked)>,
    /// Values given to macros that the build was expected to define.
    pub assumed: Vec<(&'s str, &'s str)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Active,
    Waiting,
    Finished,
}

impl<'p, 's> Preprocessor<'p, 's> {
    pub(super) fn new(sources: &'s [Source], tokens: &'p [Vec<Token<'s>>], macros: Macros<'s>) -> Self {
        Self { sources, tokens, entered: HashSet::new(), macros, files: Vec::new(), assumed: Vec::new() }
    }

    pub(super) fn enter(&mut self, file: usize) {
        if !self.entered.insert(file) {
            return;
        }
        let mut branches: Vec<Branch> = Vec::new();
        let (mut code, mut hidden) = (Vec::new(), Vec::new());
        for line in lines(&self.tokens[file]) {
            let active = branches.last().is_none_or(|branch| *branch == Branch::Active);
            if line[0].text != "#" {
                if active { &mut code } else { &mut hidden }.extend(line);
                continue;
            }
            let [_, directive, rest @ ..] = line else { continue };
            match (directive.text, branches.last_mut()) {
                ("if" | "ifdef" | "ifndef", _) if !active => branches.push(Branch::Finished),
                ("if" | "ifdef" | "ifndef", _) => branches.push(self.branch(directive.text, rest)),
                ("elif" | "else", Some(last @ Branch::Waiting)) => *last = self.branch(directive.text, rest),
                ("elif" | "else", Some(last)) => *last = Branch::Finished,
                ("endif", _) => drop(branches.pop()),
                ("define", _) => {
                    hidden.extend(rest);
                    self.macros.extend(definition(rest).filter(|_| active));
                }
                ("undef", _) if active => drop(rest.first().and_then(|name| self.macros.remove(name.text))),
                ("include", _) if active => {
                    if let Some(included) = quoted_include(line).and_then(|name| resolve(self.sources, file, name)) {
                        self.enter(included);
                    }
                }
                _ => {}
            }
        }
        self.files.push((file, mask(&self.sources[file].text, &code, &hidden, &self.macros)));
    }

    fn branch(&mut self, directive: &str, condition: &[Token<'s>]) -> Branch {
        let defined = condition.first().is_some_and(|name| self.macros.contains_key(name.text));
        let taken = match directive {
            "ifdef" => defined,
            "ifndef" => !defined,
            "else" => true,
            _ => {
                self.assume(condition);
                let mut expansions = MAX_EXPANSIONS;
                self.value(condition, &mut expansions) != Some(0)
            }
        };
        if taken { Branch::Active } else { Branch::Waiting }
    }

    /// `#if MODE == 1` on a macro that nothing defines expects it from the build. Read as 0 it would often
    /// hide every branch, so the first value that it is compared with stands in.
    fn assume(&mut self, condition: &[Token<'s>]) {
        if condition.iter().any(|token| token.text == "defined") {
            return;
        }
        for [name, operator, value] in condition.array_windows() {
            let compares = name.kind == TokenKind::Word && operator.text == "==" && value.kind == TokenKind::Number;
            if compares && !self.macros.contains_key(name.text) {
                self.macros.insert(name.text, Macro { takes_arguments: false, body: vec![*value] });
                self.assumed.push((name.text, value.text));
            }
        }
    }

    fn value(&self, tokens: &[Token<'s>], expansions: &mut u32) -> Option<i64> {
        evaluate(tokens, &mut |term| match term {
            Term::Defined(name) => Some(self.macros.contains_key(name).into()),
            Term::Name(name) => {
                *expansions = expansions.checked_sub(1)?;
                self.macros.get(name).map_or(Some(0), |found| self.value(&found.body, expansions))
            }
            Term::SizeOf(_) => None,
        })
    }
}

fn definition<'s>(line: &[Token<'s>]) -> Option<(&'s str, Macro<'s>)> {
    let (name, body) = line.split_first()?;
    let takes_arguments =
        body.first().is_some_and(|next| next.text == "(" && next.start == name.start + name.text.len());
    Some((name.text, Macro { takes_arguments, body: body.to_vec() }))
}
