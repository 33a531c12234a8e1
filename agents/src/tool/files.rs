//! Tools that read, search and change the text files of a [`Folder`].

use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;

use cannbot_base::{fs, text};
use regex_lite::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::folder::Place;
use super::{Access, Folder, Reply, Tool, ToolError};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PAGE_BYTES: usize = 32 << 10;
const MAX_LINE_BYTES: usize = 2000;
const MAX_MATCH_BYTES: usize = 200;
const MAX_MATCHES: usize = 100;
const MAX_PATTERN_BYTES: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    path: String,
    from_line: Option<usize>,
    to_line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchFiles {
    /// A regular expression. Omit it to list the files.
    pattern: Option<String>,
    /// A file or subfolder.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditFile {
    path: String,
    /// Must occur exactly once. No line numbers.
    old: String,
    new: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFile {
    path: String,
    content: String,
}

impl<'a> Folder<'a> {
    /// The names of [`Self::tools`].
    pub const TOOLS: [&'static str; 4] = ["read_file", "search_files", "edit_file", "write_file"];

    pub fn tools(self) -> [Tool<'a>; 4] {
        let folder = Rc::new(self);
        let [reader, searcher, editor, writer] = [(); 4].map(|()| folder.clone());
        let [read, search, edit, write] = Self::TOOLS;
        [
            Tool::new(read, "Read a text file, with line numbers.", move |arguments| reader.read(arguments)),
            Tool::new(search, "Find lines in the files, or list them.", move |arguments| searcher.search(arguments)),
            Tool::new(edit, "Replace one exact piece of a file.", move |arguments| editor.edit(arguments)),
            Tool::new(write, "Create a file, or replace all of it.", move |arguments| writer.write(arguments)),
        ]
    }

    fn read(&self, ReadFile { path, from_line, to_line }: ReadFile) -> Result<Reply, ToolError> {
        let content = load(&self.file(&path, Access::Read)?)?;
        let (first, total) = (from_line.unwrap_or(1).max(1), content.lines().count());
        let last = to_line.unwrap_or(total).min(total);
        if first > last {
            return Ok(Reply::text(format!("no lines in that range; `{path}` has {total}")));
        }
        let mut page = String::new();
        for (number, line) in (1..=last).zip(content.lines()).skip(first - 1) {
            if page.len() > MAX_PAGE_BYTES {
                let _ = writeln!(page, "[{total} lines in all; go on with from_line {number}]");
                break;
            }
            let _ = writeln!(page, "{number}\t{}", clip(line, MAX_LINE_BYTES));
        }
        Ok(Reply::text(page))
    }

    fn search(&self, SearchFiles { pattern, path }: SearchFiles) -> Result<Reply, ToolError> {
        let files = self.files(path.as_deref().unwrap_or("."))?;
        let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else {
            return Ok(listing(files.into_iter().map(|file| file.name), "no files"));
        };
        // `DataCopy(` is no regular expression, but it is clear what is meant.
        let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build();
        let regex = (compile(&pattern).or_else(|_| compile(&regex_lite::escape(&pattern))))
            .map_err(|cause| ToolError::tell(format!("bad pattern: {cause}")))?;
        let matches = files.iter().flat_map(|file| {
            // Binary and oversized files have no lines to find.
            let content = load(file).unwrap_or_default();
            let found = (1..).zip(content.lines()).filter(|(_, line)| regex.is_match(line)).take(MAX_MATCHES + 1);
            let show = |(number, line): (usize, &str)| {
                format!("{}:{number}: {}", file.name, clip(line.trim(), MAX_MATCH_BYTES))
            };
            found.map(show).collect::<Vec<_>>()
        });
        Ok(listing(matches, "no matches"))
    }

    fn edit(&self, EditFile { path, old, new }: EditFile) -> Result<Reply, ToolError> {
        let file = self.file(&path, Access::Write)?;
        let content = load(&file)?;
        let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
        if old.is_empty() || old == new {
            return Err(ToolError::tell("`old` must not be empty, nor the same as `new`"));
        }
        let line_of = |at: usize| content[..at].matches('\n').count() + 1;
        if let Some(at) = already_applied(&content, &old, &new) {
            return Ok(Reply::text(format!("no change: `{path}` already has the new text, at line {}", line_of(at))));
        }
        match (content.find(&old), content.rfind(&old)) {
            (Some(first), Some(last)) if first == last => {
                save(&file, &content.replacen(&old, &new, 1))?;
                Ok(Reply::text(format!("edited `{path}` at line {}", line_of(first))))
            }
            (Some(first), Some(last)) => Err(ToolError::tell(format!(
                "`old` occurs more than once, first at line {} and last at line {}; include more of its surroundings",
                line_of(first),
                line_of(last)
            ))),
            _ if new.is_empty() => Ok(Reply::text(format!("no change: `{path}` does not have the text to remove"))),
            _ => Err(ToolError::tell(format!("`old` is not in `{path}`; read it again, and mind the white space"))),
        }
    }

    fn write(&self, WriteFile { path, content }: WriteFile) -> Result<Reply, ToolError> {
        save(&self.file(&path, Access::Write)?, &content)?;
        Ok(Reply::text(format!("wrote `{path}`, {} lines", content.lines().count())))
    }
}

/// Where `new` stands, if the file looks as this edit would leave it. A run that is killed between an edit and its
/// record in the journal makes the edit again, and `old` may still be there, inside `new`.
fn already_applied(content: &str, old: &str, new: &str) -> Option<usize> {
    let at = content.find(new).filter(|_| !new.trim().is_empty())?;
    let inside = |found: usize| found >= at && found + old.len() <= at + new.len();
    [content.find(old), content.rfind(old)].into_iter().flatten().all(inside).then_some(at)
}

fn load(file: &Place) -> Result<Arc<str>, ToolError> {
    if !file.real.exists() {
        return Err(ToolError::tell(format!("there is no file `{}`; search_files lists the files", file.name)));
    }
    let relative = |message: &str| message.replace(&file.real.display().to_string(), &file.name);
    Ok(text::read(&file.real, MAX_FILE_BYTES).map_err(|error| ToolError::tell(relative(error.message())))?.text)
}

fn save(file: &Place, content: &str) -> Result<(), ToolError> {
    if content.len() as u64 > MAX_FILE_BYTES || content.contains('\0') {
        return Err(ToolError::tell(format!("a file must be text of at most {}", text::byte_size(MAX_FILE_BYTES))));
    }
    // A person's file stays as they saved it, so that a diff shows only what was changed.
    let saved = text::read_bytes(&file.real, MAX_FILE_BYTES).unwrap_or_default();
    let Ok((form, before)) = text::Form::decode(&saved) else { return Ok(fs::write(&file.real, content)?) };
    let content = if before.contains("\r\n") { &content.replace("\r\n", "\n").replace('\n', "\r\n") } else { content };
    Ok(fs::write(&file.real, form.encode(content))?)
}

fn clip(line: &str, max_bytes: usize) -> String {
    let kept = &line[..line.floor_char_boundary(max_bytes)];
    if kept.len() == line.len() { line.to_owned() } else { format!("{kept} [line cut]") }
}

fn listing(lines: impl Iterator<Item = String>, if_none: &str) -> Reply {
    let mut lines: Vec<String> = lines.take(MAX_MATCHES + 1).collect();
    if let Some(surplus) = lines.get_mut(MAX_MATCHES) {
        *surplus = "[there are more; narrow the search]".to_owned();
    }
    Reply::text(if lines.is_empty() { if_none.to_owned() } else { lines.join("\n") })
}
