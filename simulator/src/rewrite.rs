//! Turns the constructs that a host compiler cannot express into plain C++, keeping every line's number: a launch,
//! `kernel<<<blocks, ub, stream>>>(arguments)`, and what a kernel's definition says of its cores and its workspace.

use std::borrow::Cow;
use std::ops::Range;

/// Rewrites `<<<...>>>` launches. Text that does not parse is left for the compiler to report.
pub fn rewrite_launches(text: &str) -> Cow<'_, str> {
    if !["<<<", "__mix__", "__cube__", "__vector__", "__kfc_workspace__"].iter().any(|mark| text.contains(mark)) {
        return Cow::Borrowed(text);
    }
    let tokens = Tokens::of(text);
    let (mut edits, mut workspaces): (Vec<Edit>, Vec<Edit>) = Default::default();
    for index in 0..tokens.spans.len() {
        match tokens.get(index) {
            "<" => edits.extend(tokens.launch(index).into_iter().flatten()),
            "__vector__" | "__cube__" | "__mix__" => edits.extend(tokens.kernel_kind(index)),
            "__kfc_workspace__" => workspaces.extend(tokens.workspace(index)),
            _ => {}
        }
    }
    // A kernel's kind must be its first statement, and the sort is stable.
    edits.append(&mut workspaces);
    if edits.is_empty() {
        return Cow::Borrowed(text);
    }
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut rewritten = String::with_capacity(text.len() + 128 * edits.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        if span.start >= copied {
            rewritten.push_str(&text[copied..span.start]);
            rewritten.push_str(&replacement);
            copied = span.end;
        }
    }
    Cow::Owned(rewritten + &text[copied..])
}

type Edit = (Range<usize>, String);

/// How many tokens a kernel's name, its launch configuration or its signature may take.
const MAX_TOKENS: usize = 4096;

/// Words, literals and single punctuation marks, without comments and white space.
struct Tokens<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
}

impl<'a> Tokens<'a> {
    fn of(text: &'a str) -> Self {
        let mut spans = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let (length, kept) = next_token(&text[start..]);
            if kept {
                spans.push(start..start + length);
            }
            start += length;
        }
        Self { text, spans }
    }

    fn get(&self, index: usize) -> &'a str {
        self.spans.get(index).map_or("", |span| &self.text[span.clone()])
    }

    fn starts_with(&self, index: usize, marks: &str) -> bool {
        self.spans.get(index).is_some_and(|span| self.text[span.start..].starts_with(marks))
    }

    /// The edits for a launch whose `<<<` starts at `open`.
    fn launch(&self, open: usize) -> Option<Vec<Edit>> {
        if !self.starts_with(open, "<<<") {
            return None;
        }
        let (first, name) = self.callee(open.checked_sub(1)?)?;
        let close = (open + 3..open + MAX_TOKENS)
            .take_while(|&index| !matches!(self.get(index), "" | ";"))
            .find(|&index| self.starts_with(index, ">>>") && self.get(index + 3) == "(")?;
        let start = self.spans[first].start;
        let marks = |index: usize| self.spans[index].start..self.spans[index + 2].end;
        let mut edits = vec![
            (start..start, "::cannbot::Launch([=](auto&... cannbotArguments) { ".to_owned()),
            (marks(open), format!("(cannbotArguments...); }}, \"{name}\", ")),
            (marks(close), ")".to_owned()),
        ];
        // Once its type has been deduced, NULL is an integer and no longer converts to a pointer.
        let arguments = (close + 4..close + MAX_TOKENS).take_while(|&index| !matches!(self.get(index), "" | ";"));
        edits.extend(
            arguments.filter(|&index| self.get(index) == "NULL").map(|at| (self.spans[at].clone(), "nullptr".into())),
        );
        Some(edits)
    }

    /// The first token and the plain name of the kernel whose expression ends at `last`.
    fn callee(&self, last: usize) -> Option<(usize, &'a str)> {
        let (mut at, mut name) = (last, None);
        loop {
            match self.get(at) {
                ">" => at = self.opening(at, "<", ">")?.checked_sub(1)?,
                "]" => at = self.opening(at, "[", "]")?.checked_sub(1)?,
                ")" => {
                    at = self.opening(at, "(", ")")?;
                    let macro_name = at.checked_sub(1).map(|before| self.get(before)).filter(|word| is_name(word));
                    let inner = (at..last).map(|index| self.get(index)).find(|word| is_name(word));
                    return Some((at - usize::from(macro_name.is_some()), name.or(inner)?));
                }
                _ => {}
            }
            if !is_name(self.get(at)) {
                return None;
            }
            let name = *name.get_or_insert(self.get(at));
            if at < 2 || !(self.starts_with(at - 2, "::") || self.starts_with(at - 2, "##")) {
                return Some((at, name));
            }
            if at < 3 || !(is_name(self.get(at - 3)) || self.get(at - 3) == ">") {
                return Some((at - 2, name));
            }
            at -= 3;
        }
    }

    /// The bracket that the one at `close` closes. Comparisons inside parentheses are not brackets.
    fn opening(&self, close: usize, left: &str, right: &str) -> Option<usize> {
        let (mut depth, mut parentheses) = (0, 0);
        (close.saturating_sub(MAX_TOKENS)..=close).rev().find(|&index| {
            match self.get(index) {
                mark if mark == right && parentheses == 0 => depth += 1,
                mark if mark == left && parentheses == 0 => depth -= 1,
                ")" => parentheses += 1,
                "(" => parentheses -= 1,
                _ => {}
            }
            depth == 0
        })
    }

    /// The `{` of the kernel whose signature holds this token.
    fn kernel_body(&self, keyword: usize) -> Option<usize> {
        let in_signature = |&index: &usize| !matches!(self.get(index), "" | ";" | "{" | "}" | "define");
        let body = (keyword..keyword + MAX_TOKENS).find(|index| !in_signature(index))?;
        let before = (keyword.saturating_sub(MAX_TOKENS)..keyword).rev().take_while(in_signature);
        (self.get(body) == "{" && before.chain(keyword..body).any(|index| self.get(index) == "__global__"))
            .then_some(body)
    }

    /// Makes a kernel's first statement tell the simulator which cores it runs on.
    fn kernel_kind(&self, keyword: usize) -> Option<Edit> {
        let body = self.kernel_body(keyword)?;
        let kind = match self.get(keyword) {
            "__vector__" => "0, 1, false".to_owned(),
            "__cube__" => "1, 0, false".to_owned(),
            _ => {
                let ratio = (keyword + 2..body).map(|index| self.get(index)).take_while(|token| *token != ")");
                ratio.filter(|token| !token.contains('\n')).chain([", true"]).collect()
            }
        };
        Some(self.prologue(keyword, body, &format!("::cannbot::RunOn({kind});")))
    }

    /// Makes a kernel hand the start of the parameter that is marked at `keyword` to the system.
    fn workspace(&self, keyword: usize) -> Option<Edit> {
        let body = self.kernel_body(keyword)?;
        let name = self.get((keyword..body).find(|&index| matches!(self.get(index + 1), "," | ")" | "="))?);
        (is_name(name) && name != self.get(keyword))
            .then(|| self.prologue(keyword, body, &format!("::cannbot::SplitWorkspace({name});")))
    }

    /// Starts a body with a statement, under the same `#if` as the keyword in its signature if that ends before it.
    fn prologue(&self, keyword: usize, body: usize, statement: &str) -> Edit {
        let end = self.spans[body].end;
        let conditions = self.conditions(keyword, body);
        if conditions.is_empty() {
            return (end..end, format!(" {statement}"));
        }
        let line = self.text[..end].matches('\n').count() + 1;
        (end..end, format!("\n{}\n{statement}\n#endif\n#line {line}\n", conditions.join("\n")))
    }

    /// The `#if`, `#elif` and `#else` lines that lead to a token's branch, if its `#endif` comes before `limit`.
    fn conditions(&self, token: usize, limit: usize) -> Vec<&'a str> {
        let directive = |index: usize| if self.get(index) == "#" { self.get(index + 1) } else { "" };
        let nesting = |index: usize| match directive(index) {
            "if" | "ifdef" | "ifndef" => 1,
            "endif" => -1,
            _ => 0,
        };
        let (mut lines, mut depth) = (Vec::new(), 0);
        if (token..limit).map(nesting).sum::<i32>() >= 0 {
            return lines;
        }
        for index in (0..token).rev() {
            if depth == 0 && (nesting(index) == 1 || matches!(directive(index), "elif" | "else")) {
                let rest = &self.text[self.spans[index].start..];
                let is_end = |&(at, _): &(usize, &str)| !rest[..at].trim_end_matches('\r').ends_with('\\');
                lines.insert(0, &rest[..rest.match_indices('\n').find(is_end).map_or(rest.len(), |(at, _)| at)]);
            }
            depth += nesting(index);
            if depth == 1 {
                return lines;
            }
        }
        Vec::new()
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_name(token: &str) -> bool {
    const KEYWORDS: [&str; 8] = ["operator", "return", "else", "do", "if", "for", "while", "define"];
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && token.chars().all(is_word_character)
        && !KEYWORDS.contains(&token)
}

/// The length of what starts `rest`, and whether it is a token.
fn next_token(rest: &str) -> (usize, bool) {
    let through = |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    let first = rest.chars().next().unwrap_or(' ');
    if rest.starts_with("//") {
        (through(2, "\n"), false)
    } else if rest.starts_with("/*") {
        (through(2, "*/"), false)
    } else if first == '"' || first == '\'' {
        let mut escaped = false;
        let close = rest[1..].find(|character| {
            let ends = !escaped && (character == first || character == '\n');
            escaped = !escaped && character == '\\';
            ends
        });
        (close.map_or(rest.len(), |at| at + 2), true)
    } else if is_word_character(first) {
        let is_number = first.is_ascii_digit();
        let length = rest.find(|next| !(is_word_character(next) || is_number && next == '\'')).unwrap_or(rest.len());
        let raw = matches!(&rest[..length], "R" | "LR" | "uR" | "UR" | "u8R");
        match rest[length..].strip_prefix('"').filter(|_| raw).and_then(|body| body.split_once('(')) {
            Some((delimiter, _)) => (through(length, &format!("){delimiter}\"")), true),
            None => (length, true),
        }
    } else {
        (first.len_utf8(), !first.is_whitespace() && first != '\\')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(callee: &str, name: &str, configuration: &str) -> String {
        format!(
            "::cannbot::Launch([=](auto&... cannbotArguments) {{ {callee}(cannbotArguments...); }}, \"{name}\", {configuration})"
        )
    }

    #[test]
    fn finds_the_whole_callee() {
        for callee in ["k", "ns::k", "::k", "k<half>", "a::k<B<int>, (1 > 2)>", "k<1,\n 2>\n", "(k)", "NAME(k)"] {
            let rewritten = rewrite_launches(&format!("if (x) {callee}<<<n >> 1, 0, s>>>(a);")).into_owned();
            assert_eq!(rewritten, format!("if (x) {}(a);", launch(callee, "k", "n >> 1, 0, s")), "{callee}");
        }
    }

    #[test]
    fn leaves_comments_strings_and_operators() {
        let text =
            "// k<<<1>>>()\n/* k<<<1>>>() */ \"k<<<1>>>(\\\")\"; R\"x(\" k<<<1>>>())x\"; operator<<<A<B<C>>>(a);";
        assert!(matches!(rewrite_launches(text), Cow::Borrowed(_)));
        assert!(rewrite_launches("f('\"', 1'000); k<<<1>>>(NULL);").ends_with("1)(nullptr);"));
    }

    #[test]
    fn definitions_declare_their_cores() {
        let text = "__global__ __mix__(1, 2) void a(); __mix__(0, 1) __global__ void b(int x)\n{ f(); }";
        assert_eq!(rewrite_launches(text), text.replace("{", "{ ::cannbot::RunOn(0,1, true);"));
    }

    #[test]
    fn a_kind_under_a_condition_keeps_it() {
        let text = "#if A\n__global__ __mix__(1, 1)\n#else\n__global__ __cube__\n#endif\nvoid k() { f(); }";
        let prologue = "\n#if A\n::cannbot::RunOn(1,1, true);\n#endif\n#line 6\n\
                        \n#if A\n#else\n::cannbot::RunOn(1, 0, false);\n#endif\n#line 6\n";
        assert_eq!(rewrite_launches(text), text.replace("{", &format!("{{{prologue}")));
    }

    #[test]
    fn a_workspace_is_split_after_the_kind_is_named() {
        for parameter in ["__kfc_workspace__ __gm__ uint8_t* w", "uint8_t* __kfc_workspace__ w"] {
            let text = format!("__global__ __cube__ void k({parameter}, int n) {{}}");
            let prologue = "{ ::cannbot::RunOn(1, 0, false); ::cannbot::SplitWorkspace(w);";
            assert_eq!(rewrite_launches(&text), text.replace("{", prologue));
        }
    }

    #[test]
    fn any_text_keeps_its_lines() {
        let pieces =
            ["<<<", ">>>", "(", ")", "<", ">", "k", "::", "\n", "\"", "/*", "*/", "中", "{", "__mix__ ", "__global__ "];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(rewrite_launches(&text).matches('\n').count(), text.matches('\n').count(), "{text}");
        }
    }
}
