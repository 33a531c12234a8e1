//! What a model may add to sources that a person wrote. Those have macros, files and launches of their own, so only
//! the lines that it has changed are held to the policy.

use std::collections::HashSet;
use std::ops::Range;

use cannbot_base::{Finding, Location, Source};

use super::{
    check_code, check_lines, device, forbidden, is_allowed_import, is_forbidden, without_comments_and_strings,
};

/// Parts of the names by which C++ reaches files. Their symbols are mangled, so the imports do not spell them.
const STREAMS: [&str; 5] = ["fstream", "filebuf", "filesystem", "istream", "cin"];

/// One file as a person last had it, and as it is now.
pub struct Edited {
    pub before: Source,
    pub after: Source,
    /// The lines that went and those that came in their place, counted from 0.
    pub hunks: Vec<(Range<usize>, Range<usize>)>,
}

/// `imports` are those of the program that was built from the files as they are now.
pub fn check_edits(files: &[Edited], imports: &[String]) -> Vec<Finding> {
    let (before, after): (Vec<Source>, Vec<Source>) =
        files.iter().map(|own| (own.before.clone(), own.after.clone())).unzip();
    let outward = ways_out(&after, imports);
    let [old, new] = [&before, &after].map(|sources| {
        let by_line =
            sources.iter().flat_map(|source| [check_lines(source, &[]), check_words(source, &outward)].concat());
        Vec::from_iter(by_line.chain(device::check(sources, &[])))
    });
    let mut findings = Vec::new();
    for file in files {
        let within = |lines: &Range<usize>, finding: &Finding| {
            finding
                .location
                .as_ref()
                .is_some_and(|at| *at.file == *file.after.name && lines.contains(&(at.line as usize - 1)))
        };
        for (gone, come) in &file.hunks {
            // A line may be changed and keep what it had, such as its `#define`.
            let mut had = Vec::from_iter(old.iter().filter(|own| within(gone, own)).map(|own| &own.message));
            let mut is_new = |finding: &&Finding| {
                had.iter().position(|message| **message == finding.message).map(|at| had.swap_remove(at)).is_none()
            };
            findings.extend(new.iter().filter(|own| within(come, own)).filter(&mut is_new).cloned());
        }
    }
    findings.dedup_by(|a, b| (&a.message, &a.location) == (&b.message, &b.location));
    findings
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Every such word of a line, and in directives too: the first alone could hide a new one behind an old one.
fn check_words(source: &Source, outward: &HashSet<String>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (line, number) in without_comments_and_strings(&source.text).lines().zip(1..) {
        let place = Location { file: source.name.to_string(), line: number, column: None };
        let refused = words(line).filter(|word| is_forbidden(word) || outward.contains(*word));
        let in_macro = line.trim_start().strip_prefix('#').and_then(check_code);
        findings.extend(
            refused.map(|word| forbidden(&format!("`{word}`"))).chain(in_macro).map(|own| own.at(place.clone())),
        );
    }
    findings
}

/// The library's names that lead outside, and those of the sources' own functions and macros that come to use one.
fn ways_out(sources: &[Source], imports: &[String]) -> HashSet<String> {
    let unlisted = imports.iter().filter(|symbol| !is_allowed_import(symbol) && !symbol.starts_with("_Z"));
    let plain = |symbol: &String| symbol.split('@').next().unwrap_or(symbol).trim_end_matches("_chk").to_owned();
    let mut outward: HashSet<String> = unlisted.map(plain).collect();
    outward.extend(outward.clone().iter().map(|name| name.trim_matches('_').trim_end_matches("64").to_owned()));
    // A tiling may allocate.
    outward.retain(|name| !["malloc", "calloc", "free"].contains(&name.as_str()));

    let mut definitions = Vec::new();
    for source in sources {
        let code = without_comments_and_strings(&source.text).replace("\\\n", " ");
        let is_stream = |word: &&str| STREAMS.iter().any(|part| word.ends_with(part));
        outward.extend(words(&code).filter(is_stream).map(str::to_owned));
        for line in
            code.lines().filter_map(|line| line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define"))
        {
            let mut all = words(line).map(str::to_owned);
            definitions.extend(all.next().map(|name| (name, Vec::from_iter(all))));
        }
        definitions.extend(device::host_functions(source));
    }
    loop {
        let leads_out = |body: &[String]| body.iter().any(|word| is_forbidden(word) || outward.contains(word));
        let (found, rest): (Vec<_>, Vec<_>) = definitions.into_iter().partition(|(_, body)| leads_out(body));
        if found.is_empty() {
            return outward;
        }
        outward.extend(found.into_iter().map(|(name, _)| name));
        definitions = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "#define TILE 128\n#define LOAD(p) Fetch(p)\nbool Fetch(char* p) { return open(p, 0); }\n\
        extern \"C\" __global__ __aicore__ void k(GM_ADDR x) {\n    Abs(a, b, TILE);\n}\n";

    /// The messages when one line is replaced.
    fn refusals(line: usize, text: &str) -> Vec<String> {
        let mut lines = Vec::from_iter(OWN.lines());
        lines[line] = text;
        let [before, after] = [OWN.to_owned(), lines.join("\n")].map(|text| Source::new("k.asc", text));
        let edited = Edited { before, after, hunks: vec![(line..line + 1, line..line + text.lines().count())] };
        check_edits(&[edited], &["open@GLIBC_2.2.5".to_owned()]).into_iter().map(|own| own.message).collect()
    }

    #[test]
    fn a_changed_line_may_keep_what_it_had() {
        assert_eq!(refusals(0, "#define TILE 256"), [""; 0]);
        assert_eq!(refusals(3, "extern \"C\" __global__ __aicore__ void k(GM_ADDR x, int n) {"), [""; 0]);
        assert_eq!(refusals(4, "    Relu(a, b, TILE);\n    PipeBarrier<PIPE_V>();"), [""; 0]);
    }

    #[test]
    fn a_changed_line_gains_no_way_out() {
        let ways = [
            (4, "open(a, 0);"),
            (4, "auto f = &Fetch;"),
            (4, "LOAD(a);"),
            (4, "std::ifstream in(a);"),
            (4, "y = std::erf(x);"),
            (0, "#define TILE fopen"),
            (0, "#define TILE fo ## pen"),
            (0, "#define TILE 1\n#define MORE 2"),
            (3, "extern \"C\" __global__ __aicore__ void k(GM_ADDR x) { aclrtMemcpy(x);"),
        ];
        for (line, way) in ways {
            assert!(!refusals(line, way).is_empty(), "{way}");
        }
    }
}
