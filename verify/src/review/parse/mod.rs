//! From source text to syntax trees, one translation unit at a time.

mod constant;
mod index;
mod lexer;
mod mask;
mod preprocess;
mod syntax;

use std::collections::{BTreeMap, HashSet};

use cannbot_base::{Chip, Error, Result, Source, text};

pub use constant::apply;
pub(super) use constant::{Term, evaluate};
pub use index::{Class, Function, Global, Index, Variable, alias};
pub use lexer::integer;
use lexer::{Token, TokenKind, lines, tokens};
pub(super) use mask::CORE_KIND;
pub use mask::Side;
use preprocess::{Macro, Preprocessor, quoted_include, resolve};
pub(super) use preprocess::{Macros, quoted_includes};
pub use syntax::{CallSyntax, File, Node};

/// Headers count once for each unit that includes them.
const MAX_PREPROCESSED_BYTES: usize = 64 << 20;

pub struct Program<'s> {
    pub sources: &'s [Source],
    /// One for each source, or several where units see it through different macros.
    pub files: Vec<File>,
    pub(super) units: Vec<Unit<'s>>,
    /// Values taken for macros that conditions test and nothing defines.
    pub assumed: BTreeMap<&'s str, &'s str>,
    tokens: Vec<Vec<Token<'s>>>,
}

/// A source that no other includes, with all that it includes.
pub(super) struct Unit<'s> {
    files: Vec<usize>,
    pub macros: Macros<'s>,
}

impl<'s> Program<'s> {
    pub fn parse(sources: &'s [Source], chip: &'s Chip, defines: &'s [String]) -> Result<Self> {
        let predefined = predefined(chip, defines)?;
        let tokens: Vec<_> = sources.iter().map(|source| tokens(&source.text)).collect();
        let includes = |file: usize| lines(&tokens[file]).filter_map(quoted_include).map(move |name| (file, name));
        let included: HashSet<usize> =
            (0..sources.len()).flat_map(includes).filter_map(|(file, name)| resolve(sources, file, name)).collect();
        // Included files come last, and make a unit only if none has reached them.
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|file| included.contains(file));

        let (mut files, mut units, mut assumed) = (Vec::<File>::new(), Vec::new(), BTreeMap::new());
        let mut versions: Vec<Vec<usize>> = vec![Vec::new(); sources.len()];
        let mut bytes = 0;
        for root in order {
            if !versions[root].is_empty() {
                continue;
            }
            let mut preprocessor = Preprocessor::new(sources, &tokens, predefined.clone());
            preprocessor.enter(root);
            assumed.extend(preprocessor.assumed);
            let mut unit = Unit { files: Vec::new(), macros: preprocessor.macros };
            for (source, masked) in preprocessor.files {
                bytes += masked.text.len();
                if bytes > MAX_PREPROCESSED_BYTES {
                    let limit = text::byte_size(MAX_PREPROCESSED_BYTES as u64);
                    return Err(Error::input(format!("with their includes, the sources exceed the limit of {limit}")));
                }
                let known = versions[source].iter().copied().find(|&version| files[version].masked == masked);
                unit.files.push(known.unwrap_or(files.len()));
                if known.is_none() {
                    versions[source].push(files.len());
                    files.push(File::parse(&sources[source], masked)?);
                }
            }
            units.push(unit);
        }
        Ok(Self { sources, files, units, assumed, tokens })
    }

    pub(super) fn index(&self, unit: &Unit) -> Index<'_> {
        Index::of(unit.files.iter().map(|&file| self.files[file].root()))
    }

    /// Of all units at once, each source as the first of them sees it.
    pub fn whole_index(&self) -> Index<'_> {
        let mut seen = HashSet::new();
        Index::of(self.files.iter().filter(|file| seen.insert(&file.source.name)).map(File::root))
    }

    /// The source to compile in order to get this file.
    pub fn unit_with<'p>(&'p self, file: &'p File) -> &'p str {
        let has_it = |unit: &&Unit| unit.files.iter().any(|&own| self.files[own].source.name == file.source.name);
        self.units.iter().find(has_it).and_then(|unit| self.name_of(unit)).unwrap_or(&file.source.name)
    }

    pub fn unit_with_macro(&self, name: &str) -> Option<&str> {
        self.name_of(self.units.iter().find(|unit| unit.macros.contains_key(name))?)
    }

    /// A file is added after all that it includes.
    fn name_of(&self, unit: &Unit) -> Option<&str> {
        Some(&self.files[*unit.files.last()?].source.name)
    }

    /// Of a macro that is a whole number, or arithmetic on such macros.
    pub fn macro_value(&self, name: &str) -> Option<i64> {
        fn value(macros: &Macros<'_>, name: &str, expansions: &mut u32) -> Option<i64> {
            *expansions = expansions.checked_sub(1)?;
            evaluate(&macros.get(name)?.body, &mut |term| match term {
                Term::Name(inner) => value(macros, inner, expansions),
                Term::Defined(_) | Term::SizeOf(_) => None,
            })
        }
        self.units.iter().find_map(|unit| value(&unit.macros, name, &mut { preprocess::MAX_EXPANSIONS }))
    }

    /// Every word of every source, those in macros and in branches that are switched off too.
    pub fn words(&self) -> impl Iterator<Item = &'s str> {
        self.tokens.iter().flatten().filter(|token| token.kind == TokenKind::Word).map(|token| token.text)
    }

    /// The first words of each logical line of a source, such as `["#", "pragma", "once"]`.
    pub(super) fn line_starts(&self, source: usize) -> impl Iterator<Item = Vec<&'s str>> {
        lines(&self.tokens[source]).map(|line| line.iter().take(8).map(|token| token.text).collect())
    }
}

pub(super) fn is_header(source: &Source) -> bool {
    source.name.ends_with(".h") || source.name.ends_with(".hpp")
}

fn predefined<'s>(chip: &'s Chip, defines: &'s [String]) -> Result<Macros<'s>> {
    let arch = chip.arch.trim_start_matches("dav-");
    // The vendor's compiler defines the first two for dav-2201, and its CMake examples the third.
    let mut values = vec![("__NPU_ARCH__", arch), ("__CCE_AICORE__", "220"), ("NPU_ARCH", arch)];
    for define in defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        if !matches!(tokens(name)[..], [word] if word.kind == TokenKind::Word && word.text == name) {
            return Err(
                Error::input(format!("`{name}` is not a macro name")).with_help("write -D NAME or -D NAME=VALUE")
            );
        }
        values.push((name, value));
    }
    Ok(values.into_iter().map(|(name, value)| (name, Macro { takes_arguments: false, body: tokens(value) })).collect())
}
