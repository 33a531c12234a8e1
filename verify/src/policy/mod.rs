//! What a kernel or a tiling that a model wrote may contain.
//!
//! They are compiled together with the generated host. These rules keep them from reaching its data, its files or
//! the simulator, so that the only way to an output is a kernel that computes it.

mod device;
mod edits;

use std::path::{Path, PathBuf};

use cannbot_base::rules::gates::{FORBIDDEN_CODE, FORBIDDEN_IMPORT, FORBIDDEN_INCLUDE};
use cannbot_base::{Error, Finding, Location, Result, Source};

pub use self::edits::{Edited, check_edits};

const HEADERS: &str = "kernel_operator.h cstdint cstddef cstdio cmath cfloat climits algorithm limits type_traits \
    stdint.h stddef.h math.h";

/// Language features that reach outside, and the library calls that the host and the simulator themselves import.
const WORDS: &str = "asm __asm __asm__ extern main host __attribute __attribute__ __declspec gnu __gnu__ clang _Clang \
    _Pragma __has_include FILE stdin stdout stderr exit getenv sscanf vfprintf vsnprintf strlen strcmp strncmp strtod \
    strtoull memcmp";
const PREFIXES: &str = "acl ACL cannbot Cannbot CANNBOT __builtin_ __asan __sanitizer __isoc fopen fread fwrite fclose fseek \
    ftell fprintf";
const BUILTINS: &str = "__builtin_inff __builtin_inf __builtin_nanf __builtin_nan __builtin_huge_valf __builtin_expect \
    __builtin_bit_cast";

/// What the generated host and the simulator's headers need from the system.
const IMPORTS: &str = "fopen fread fwrite fclose fseek ftell fprintf vfprintf printf puts putchar snprintf vsnprintf \
    sscanf getenv stdout stderr exit abort strlen strcmp strncmp strtod strtoull memcmp bcmp memcpy memmove memset";
/// What a tiling may need to work out constants from attributes.
const MATH: &str = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow sin cos sincos tan asin acos atan atan2 sinh cosh \
    tanh asinh acosh atanh erf erfc floor ceil round lround llround trunc rint nearbyint fabs fmod fmax fmin ldexp frexp";
/// Stands for an apostrophe that may separate digits. C++ has no use for it.
const SEPARATOR: char = '`';
const RUNTIME_PREFIXES: &str = "__cxa_ __gxx_personality _Unwind_ _ITM_ __gmon_start__ __stack_chk_ _ZSt9terminate \
    _Znw _Zdl _ZTVN10__cxxabiv1 __aarch64_ __getauxval";

const MODULES: [&str; 4] = ["numpy", "math", "itertools", "functools"];
/// Ways to a file, to the interpreter, or to an answer that differs from call to call.
const PYTHON_WORDS: &str = "open eval exec getattr globals vars sys os ctypes ctypeslib loadtxt genfromtxt fromfile tofile \
    memmap savetxt random";

/// Reads the files that a model may write. `own_headers` are the operator's headers, which they may include.
pub fn check_sources(sources: &[Source], own_headers: &[Source]) -> Vec<Finding> {
    let names: Vec<String> = own_headers.iter().map(|header| header.name.to_string()).collect();
    sources.iter().flat_map(|source| check_lines(source, &names)).chain(device::check(sources, own_headers)).collect()
}

fn check_lines(source: &Source, own_headers: &[String]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let code = without_comments_and_strings(&source.text);
    for (index, (line, written)) in code.lines().zip(source.text.lines()).enumerate() {
        let place = Location { file: source.name.to_string(), line: index as u32 + 1, column: None };
        let finding = match line.trim_start().strip_prefix('#') {
            _ if written.trim_end().ends_with('\\') => Some(forbidden("a line that ends in a backslash")),
            // The compiler ends a line there, and so a comment.
            _ if written.trim_end().contains('\r') => Some(forbidden("a carriage return inside a line")),
            Some(directive) => check_directive(directive.trim(), written, own_headers),
            None => check_code(line),
        };
        findings.extend(finding.map(|finding| finding.at(place)));
    }
    findings
}

fn forbidden(what: &str) -> Finding {
    let help = "write only the kernel and its tiling: constexpr and templates in place of macros, and no host calls";
    Finding::new(&FORBIDDEN_CODE, format!("{what} is not allowed in a kernel or a tiling that a model writes"), help)
}

fn check_directive(directive: &str, written: &str, own_headers: &[String]) -> Option<Finding> {
    let words: Vec<&str> =
        directive.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    match words[..] {
        ["pragma", "once" | "unroll"] => None,
        ["include", ..] => {
            let allowed = || HEADERS.split(' ').chain(own_headers.iter().map(String::as_str));
            let written: String = written.split("//").next().unwrap_or_default().split_whitespace().collect();
            let names =
                |header: &str| written == format!("#include\"{header}\"") || written == format!("#include<{header}>");
            let help = format!("the headers that it may include are {}", cannbot_base::text::join(allowed(), ", "));
            (!allowed().any(names)).then(|| Finding::new(&FORBIDDEN_INCLUDE, "this header may not be included", help))
        }
        _ => Some(forbidden(&format!("`#{}`", words.first().unwrap_or(&"")))),
    }
}

fn check_code(line: &str) -> Option<Finding> {
    if let Some(symbol) = ["#", "%:", "<<<", "R\"", "\\"].into_iter().find(|symbol| line.contains(symbol)) {
        return Some(forbidden(&format!("`{symbol}`")));
    } else if line.contains(SEPARATOR) {
        return Some(forbidden("`'` straight after a digit or a letter"));
    }
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.find(|word| is_forbidden(word)).map(|word| forbidden(&format!("`{word}`")))
}

fn is_forbidden(word: &str) -> bool {
    let is_in = |list: &str| list.split(' ').any(|known| known == word);
    is_in(WORDS) || (PREFIXES.split(' ').any(|prefix| word.starts_with(prefix)) && !is_in(BUILTINS))
}

/// Blanks comments and what is between quotes, keeping the lines.
fn without_comments_and_strings(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let hidden = match c {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            // After a letter or a digit, an apostrophe may separate digits, so it hides nothing and is refused.
            '\'' if code.ends_with(|before: char| before.is_alphanumeric() || before == '_' || before == '.') => {
                code.push(SEPARATOR);
                1
            }
            '"' | '\'' => {
                code.push(c);
                quoted_length(rest, c)
            }
            _ => {
                code.push(c);
                rest = &rest[c.len_utf8()..];
                continue;
            }
        };
        code.push(' ');
        code.extend(rest[..hidden].matches('\n'));
        rest = &rest[hidden..];
    }
    code
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        if c == '\n' {
            return at;
        } else if c == quote && !escaped {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    text.len()
}

/// Holds the built program to the allow-list, whatever its source looked like.
pub fn check_program(imports: &[String], included: &[PathBuf], folder: &Path) -> Vec<Finding> {
    let outside = included.iter().filter(|file| file.parent() != Some(folder)).map(|file| {
        let message = format!("the build read {}, which is outside the operator's folder", file.display());
        Finding::new(&FORBIDDEN_INCLUDE, message, "include only the operator's own headers and kernel_operator.h")
    });
    let unknown = imports.iter().filter(|symbol| !is_allowed_import(symbol)).map(|symbol| {
        let message = format!("the program imports `{symbol}`, which is not on the allow-list");
        Finding::new(&FORBIDDEN_IMPORT, message, "a tiling does arithmetic on shapes, and a kernel calls only Ascend C")
    });
    outside.chain(unknown).collect()
}

fn is_allowed_import(symbol: &str) -> bool {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    // glibc has checked, versioned and float forms of the same calls.
    let plain = symbol.trim_start_matches("__isoc23_").trim_start_matches("__isoc99_").trim_start_matches("__");
    let plain = plain.trim_end_matches("_chk").trim_end_matches("64");
    IMPORTS.split(' ').chain(MATH.split(' ')).any(|known| known == plain || plain.strip_suffix('f') == Some(known))
        || RUNTIME_PREFIXES.split(' ').any(|prefix| symbol.starts_with(prefix))
}

/// Reads a model's Python. It is also written to scripts/golden.py, which the user runs with no sandbox.
pub fn check_reference(code: &str) -> Result<()> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let refuse = |what: &str| {
        Err(Error::input(format!("`{what}` is not allowed in a reference that a model writes"))
            .with_help(format!("compute the outputs from the inputs alone, and import only {}", MODULES.join(", "))))
    };
    // After a quote, a `#` may be inside a string, with code behind it.
    let lines = code.lines().map(|line| match line.split_once('#') {
        Some((before, after)) if !(before.contains(['"', '\'']) && after.contains(['"', '\''])) => before,
        _ => line,
    });
    for statement in lines.flat_map(|line| line.split([';', ':'])) {
        let is_forbidden = |word: &&str| word.starts_with("__") || PYTHON_WORDS.split(' ').any(|known| known == *word);
        let imported = match statement.trim().split_once(char::is_whitespace) {
            Some(("import", modules)) => modules.split(',').collect(),
            Some(("from", rest)) if rest.contains("import") => vec![rest],
            _ => Vec::new(),
        };
        let mut packages = imported.into_iter().filter_map(|module| module.trim().split(|c| !in_word(c)).next());
        let unknown = packages.find(|package| !MODULES.contains(package));
        if let Some(word) = unknown.or_else(|| statement.split(|c| !in_word(c)).find(is_forbidden)) {
            return refuse(word);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(text: &str) -> Vec<&'static str> {
        check_sources(&[Source::new("k.asc", text)], &[Source::new("k_tiling.h", "inline int Planned() { return 1; }")])
            .iter()
            .map(|finding| finding.rule.id)
            .collect()
    }

    #[test]
    fn ordinary_code_is_allowed() {
        let text = "#pragma once\n#include <cstdio>  // printf\n# include \"k_tiling.h\"\n// the host calls fopen\n\
            /* asm\n#define */ float inf = __builtin_inff(); char c = '\"';\nstd::printf(\"{\\\"exit\\\":%d}\\n\", 1);\n";
        assert_eq!(rules(text), [""; 0]);
    }

    #[test]
    fn ways_out_are_refused_however_they_are_spelt() {
        let ways = [
            "std::fopen(p, m);",
            "getenv(name);",
            "#define A B",
            "/* */ #/**/define A",
            "%:define A",
            "int fo\\\npen;",
            "// comment \\\nstill",
            "auto s = R\"(\")\"; fread(a); // \"",
            "int a = 1'0; fread(a); int b = 1'0;",
            "namespace h = host;",
            "[[gnu::constructor]] void f();",
            "aclrtMemcpy(a, b);",
            "k<<<1, 0, s>>>();",
            "__builtin_fwrite(a);",
            "auto file = fopen64(p, m);",
            "// comment\r#define A",
            "struct Last { ~Last() { Compute(); } };",
        ];
        for way in ways {
            assert!(rules(way).contains(&"forbidden-code"), "{way}");
        }
        for include in ["#include \"../x.h\"", "#include </etc/passwd>", "#include \"k_tiling.h/../../x\""] {
            assert_eq!(rules(include), ["forbidden-include"], "{include}");
        }
    }

    #[test]
    fn device_code_calls_no_host_code() {
        let host = "inline float Scale(double base) { return std::log(base); }\n\
            constexpr int Twice(int n) { return 2 * n; }\n";
        let with = |body: &str| rules(&format!("{host}struct K {{ __aicore__ inline void Run() {{ {body} }} }};"));
        assert_eq!(with("auto exp = AscendC::Exp(a); Run(Twice(~mask), sqrt(x), exp);"), [""; 0]);
        for call in
            ["y = std::erf(x);", "y = tanh(x);", "auto f = expf;", "y = Scale(x);", "Planned();", "memcpy(y, x, n);"]
        {
            assert_eq!(with(call), ["forbidden-code"], "{call}");
        }
        assert_eq!(rules("const auto f = [](float x) { return std::erf(x); };"), ["forbidden-code"]);
    }

    #[test]
    fn any_text_gets_an_answer() {
        let pieces =
            ["{", "}", "(", ")", ";", "~", "f", "'", "\"", "/*", "*/", "//", "\n", "\\", "#", "值", "::", "[]="];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let findings = check_sources(&[Source::new("k.asc", text.as_str())], &[]);
            let mut lines = findings.iter().map(|finding| finding.location.as_ref().unwrap().line as usize);
            assert!(lines.all(|line| (1..=text.lines().count()).contains(&line)), "{text:?}");
        }
    }

    #[test]
    fn a_reference_is_plain_numpy() {
        let check =
            |body: &str| check_reference(&format!("import numpy as np, math  # os\ndef reference(x):\n    {body}"));
        assert!(check("from numpy.lib.stride_tricks import sliding_window_view; return np.abs(x)").is_ok());
        for body in ["import os", "from pathlib import Path", "x = 1; import math, ctypes", "open('a')", "x.__class__"]
        {
            assert!(check(body).is_err(), "{body}");
        }
    }

    #[test]
    fn imports_are_allow_listed() {
        assert!(
            ["sqrtf", "__isoc99_sscanf", "__printf_chk", "fopen64", "__isoc23_strtoull@GLIBC_2.38"]
                .into_iter()
                .all(is_allowed_import)
        );
        assert!(
            !["system", "open", "dlopen", "syscall", "socket", "mmap64", "freopen"].into_iter().any(is_allowed_import)
        );
    }
}
