//! What the vendor's toolkit has and our headers lack.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::sim::source;

const HEADER_FOLDERS: [&str; 11] = [
    "acl",
    "adv_api",
    "aicpu_api",
    "basic_api",
    "c_api",
    "lib",
    "platform",
    "simt_api",
    "tensor_api",
    "tiling",
    "utils",
];
/// The graph engine, operator registration and built-in operators, of which only the shape types are modelled.
const FRAMEWORK_FOLDERS: [&str; 8] = ["aclnn", "aclnnop", "exe_graph", "ge", "graph", "hccl", "opdev", "register"];
const SHAPE_HEADERS: [&str; 2] = ["graph/tensor.h", "graph/types.h"];
const NAMESPACES: [&str; 5] = ["AscendC", "platform_ascendc", "matmul_tiling", "optiling", "ge::"];
/// Families with too many names to list: the runtime, built-in operators, and the pointer-style API.
const PREFIXES: [&str; 5] = ["aclrt", "aclnn", "aclprof", "aclmdl", "asc_"];

static NAMES: LazyLock<HashMap<&str, HashSet<&str>>> = LazyLock::new(|| {
    let sections =
        include_str!("../../../data/vendor-names.txt").split('[').filter_map(|section| section.split_once(']'));
    sections.map(|(title, names)| (title, names.split_whitespace().collect())).collect()
});

static OUR_WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| words_of_headers(|_| true));

/// The names that only the high-level API has, and those to which it adds forms.
static HIGH_LEVEL: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let basic = words_of_headers(|path| path.starts_with("basic") || path.starts_with("cannbot"));
    // A program includes Matmul's headers itself.
    let mut names = words_of_headers(|path| {
        path.parent() == Some(Path::new("adv_api")) || path.ends_with("kernel_tiling/kernel_tiling.h")
    });
    names.retain(|name| NAMES["declared"].contains(name.as_str()) && !basic.contains(name));
    names.extend(
        ["ArithProgression", "Axpy", "Ceil", "Fill", "InitGlobalMemory", "Pattern", "SelectWithBytesMask"]
            .map(str::to_owned),
    );
    names
});

fn words_of_headers(is_wanted: impl Fn(&Path) -> bool) -> HashSet<String> {
    let headers = cannbot_simulator::headers().filter(|(path, _)| is_wanted(path));
    let code: Vec<_> = headers.map(|(_, bytes)| source::without_comments(&String::from_utf8_lossy(bytes))).collect();
    let words: HashSet<&str> = code.iter().flat_map(|code| source::words(code)).collect();
    words.into_iter().map(str::to_owned).collect()
}

/// Whether code may call the high-level API, whose headers add half again to the time that ours take to compile.
pub(super) fn needs_high_level(text: &str) -> bool {
    let code = source::without_comments(text);
    // Only the high-level `Exp` takes a number after its type.
    let has_terms = |rest: &str| {
        rest.trim_start()
            .strip_prefix('<')
            .and_then(|rest| rest.split('>').next())
            .is_some_and(|list| list.contains(','))
    };
    source::words(&code).any(|word| HIGH_LEVEL.contains(word)) || code.split("Exp").skip(1).any(has_terms)
}

/// The ways in which g++ and clang++ say that they do not know a name. The first group that matches is the name.
static UNKNOWN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^'([\w:]+)' (?:was not declared|has not been declared|is not a member|does not name|in namespace|in '|is not a namespace)",
        r"has no member named '(\w+)'",
        r"no arguments to '(\w+)' that depend",
        r"^(?:no (?:member|type|template|namespace) named|use of undeclared identifier|unknown (?:type|template) name) '(\w+)'",
    ];
    Regex::new(&forms.join("|")).expect("it is valid")
});

/// What stands in for a vendor header that we lack. With it the build goes on to the calls, which may well be modelled.
pub(super) fn stand_in(include: &str) -> Option<&'static str> {
    let (folder, file) = (include.split('/').next()?, include.rsplit('/').next()?);
    let is_placed = if include.contains('/') { HEADER_FOLDERS.contains(&folder) } else { file.starts_with("kernel_") };
    let is_placed = is_placed || SHAPE_HEADERS.contains(&include);
    if !is_placed || !NAMES["headers"].contains(file) || include.contains("..") {
        return None;
    }
    Some(if folder.starts_with("acl") {
        "#include \"acl/acl.h\"\n"
    } else if include.contains("tiling") || ["graph", "platform"].contains(&folder) {
        "#include \"tiling/tiling_api.h\"\n"
    } else {
        "#include \"kernel_operator.h\"\n"
    })
}

/// The real name that a compiler's error is about, if the error is only that we do not have it.
pub(super) fn missing_name(error: &str) -> Option<&str> {
    if let Some(header) = error.strip_suffix(": No such file or directory").or(error.strip_suffix("' file not found")) {
        let header = header.trim_start_matches('\'');
        return FRAMEWORK_FOLDERS.contains(&header.split_once('/')?.0).then_some(header);
    }
    let (complaint, suggestion) = error.split_once("; did you mean").unwrap_or((error, ""));
    let path = UNKNOWN_NAME.captures(complaint)?.iter().skip(1).flatten().next()?.as_str();
    let name = path.rsplit("::").next()?;
    let is_real = if name.starts_with("Matmul") && OUR_WORDS.contains(name) {
        // The program lacks an include.
        false
    } else if NAMESPACES.iter().any(|namespace| complaint.contains(namespace)) {
        NAMES["declared"].contains(name) || NAMES["members"].contains(name)
    } else if NAMES["declared"].contains(name) {
        // Otherwise the program lacks a namespace or an include.
        !OUR_WORDS.contains(name)
    } else {
        let is_typo =
            || suggestion.split('\'').nth(1).is_some_and(|known| strsim::damerau_levenshtein(name, known) <= 2);
        PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !OUR_WORDS.contains(name) && !is_typo()
    };
    (is_real && !suggestion.contains(&format!("::{name}'"))).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_names_are_told_from_typos() {
        let errors = [
            ("'Hccl' is not a member of 'AscendC'", Some("Hccl")),
            ("'Matmul' in namespace 'AscendC' does not name a template type", None),
            ("'SparseMatmulType' is not a member of 'AscendC'", Some("SparseMatmulType")),
            ("no template named 'Hccl' in namespace 'AscendC'", Some("Hccl")),
            ("unknown type name 'Mc2InitTiling'", Some("Mc2InitTiling")),
            ("'aclnnAddGetWorkspaceSize' was not declared in this scope", Some("aclnnAddGetWorkspaceSize")),
            ("'aclrtMaloc' was not declared in this scope; did you mean 'aclrtMalloc'?", None),
            ("'Sigmod' is not a member of 'AscendC'; did you mean 'Sigmoid'?", None),
            ("'Sigmoid' was not declared in this scope; did you mean 'AscendC::Sigmoid'?", None),
            ("'class Kernel' has no member named 'IterateAll'", None),
            ("graph/operator_reg.h: No such file or directory", Some("graph/operator_reg.h")),
            ("'lib/mine.h' file not found", None),
            ("expected ';' before 'Hccl'", None),
        ];
        for (error, name) in errors {
            assert_eq!(missing_name(error), name, "{error}");
        }
    }

    #[test]
    fn every_documented_high_level_call_brings_its_headers() {
        let page = include_str!("../../../../docs/simulator-high-level.md");
        let table = page.split("## Calls").nth(1).unwrap().split("\n## ").next().unwrap();
        let cells = table.lines().filter_map(|row| row.split('|').nth(2));
        let calls: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert!(calls.len() > 70);
        for call in calls {
            assert!(needs_high_level(call), "{call}");
        }
        assert!(!needs_high_level("Exp(y, x, n); Exp<half>(y, x, n); ReduceSum(y, x, w, n); // Tanh"));
    }

    #[test]
    fn only_the_vendors_headers_get_a_stand_in() {
        assert!(stand_in("lib/matmul_intf.h").is_some() && stand_in("kernel_tensor.h").is_some());
        assert!(
            ["lib/mine.h", "kernel_operater.h", "tensor.h", "mine/matmul_intf.h"]
                .iter()
                .all(|name| stand_in(name).is_none())
        );
    }
}
