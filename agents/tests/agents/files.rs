//! The file tools, and the registry that holds them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use cannbot_agents::{Access, Folder, NoArguments, Reply, Tool, ToolError, Tools};
use serde_json::{Value, json};

/// `op/` is the folder. In it `.asc` files are writable and `hidden/` is closed.
struct Project {
    outer: tempfile::TempDir,
    tools: Tools<'static>,
}

impl Project {
    fn new() -> Self {
        let outer = tempfile::tempdir().unwrap();
        for (path, content) in [
            ("op/k.asc", "one\nDataCopy(x);\nthree\n"),
            ("op/spec.yaml", "name: abs\n"),
            ("op/hidden/golden.asc", "SECRET"),
            ("op2/other.asc", "SECRET"),
        ] {
            cannbot_base::fs::write(&outer.path().join(path), content).unwrap();
        }
        let rule = |path: &Path| match path.extension() {
            _ if path.starts_with("hidden") => Access::Hidden,
            Some(extension) if extension == "asc" => Access::Write,
            _ => Access::Read,
        };
        let tools = Tools::new().with_all(Folder::new(&outer.path().join("op"), rule).unwrap().tools());
        Self { outer, tools }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.outer.path().join("op").join(path)
    }

    fn content(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        self.tools.call(tool, arguments).map(|reply| reply.text).map_err(|error| match error {
            ToolError::Tell(text) => text,
            other => panic!("{other:?}"),
        })
    }

    fn edit(&self, old: &str, new: &str) -> Result<String, String> {
        self.call("edit_file", json!({"path": "k.asc", "old": old, "new": new}))
    }
}

#[test]
fn files_are_read_listed_searched_and_written() {
    let project = Project::new();
    let call = |tool, arguments| project.call(tool, arguments).unwrap();
    assert_eq!(call("read_file", json!({"path": "./k.asc", "from_line": 2, "to_line": 2})), "2\tDataCopy(x);\n");
    assert_eq!(call("read_file", json!({"path": project.path("spec.yaml")})), "1\tname: abs\n");
    assert!(call("read_file", json!({"path": "k.asc", "from_line": u64::MAX})).contains("has 3"));
    call("write_file", json!({"path": "new/算子.asc", "content": "  thrice\n"}));
    assert_eq!(call("search_files", json!({})), "k.asc\nnew/算子.asc\nspec.yaml");
    assert_eq!(call("search_files", json!({"pattern": "thr(ee|ice)"})), "k.asc:3: three\nnew/算子.asc:1: thrice");
    assert_eq!(call("search_files", json!({"pattern": "Copy(", "path": "k.asc"})), "k.asc:2: DataCopy(x);");
    assert!(project.call("read_file", json!({"path": "no.asc"})).unwrap_err().contains("no file `no.asc`"));
}

#[test]
fn no_path_leads_out_of_the_folder_or_past_the_rule() {
    let project = Project::new();
    for (link, target) in [
        ("out", "../op2"),
        ("out.asc", "../op2/other.asc"),
        ("dangling.asc", "../op2/new.asc"),
        ("golden.asc", "hidden/golden.asc"),
        ("spec.asc", "spec.yaml"),
        ("loop.asc", "loop.asc"),
    ] {
        symlink(target, project.path(link)).unwrap();
    }
    let absolute = project.outer.path().join("op2/other.asc").display().to_string();
    let named = [&absolute, "../op2/other.asc", "out.asc", "out/new.asc", "no/../../op2/other.asc", "golden.asc/"];
    let parts = "..|..|.||op|op2|out|hidden|no|other.asc|golden.asc|spec.asc|dangling.asc|loop.asc|k.asc";
    let parts: Vec<_> = parts.split('|').collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut jumble =
        || (0..random.usize(1..5)).map(|_| parts[random.usize(..parts.len())]).collect::<Vec<_>>().join("/");
    for path in named.map(str::to_owned).into_iter().chain((0..500).map(|_| format!("./{}", jumble()))) {
        let read = project.call("read_file", json!({"path": path}));
        let found = project.call("search_files", json!({"path": path, "pattern": "SECRET"}));
        let edited = project.call("edit_file", json!({"path": path, "old": "SECRET", "new": "changed"}));
        let written = project.call("write_file", json!({"path": path, "content": "x"}));
        assert!(!format!("{read:?} {found:?}").contains("SECRET") && edited.is_err(), "{path}");
        assert!(!named.contains(&path.as_str()) || read.is_err() && written.is_err(), "{path}");
    }
    let untouched = ["../op2/other.asc", "hidden/golden.asc", "spec.yaml"].map(|path| project.content(path));
    assert_eq!(untouched, ["SECRET", "SECRET", "name: abs\n"]);
    assert_eq!(["..", "../op2", "hidden"].map(|folder| project.path(folder).read_dir().unwrap().count()), [2, 1, 1]);
}

#[test]
fn an_edit_needs_one_exact_match() {
    let project = Project::new();
    assert!(project.edit("e\n", "E\n").unwrap_err().contains("first at line 1 and last at line 3"));
    assert!(project.edit("four", "five").unwrap_err().contains("is not in"));
    assert!(project.edit("", "x").is_err() && project.edit("one", "one").is_err());
    assert_eq!(project.edit("three", "one").unwrap(), "edited `k.asc` at line 3");
    assert_eq!(project.content("k.asc"), "one\nDataCopy(x);\none\n");
}

#[test]
fn an_edit_made_twice_is_made_once() {
    for (old, new, expected) in [
        ("one", "1", "1\nDataCopy(x);\nthree\n"),
        ("(x);", "(x);\nBarrier();", "one\nDataCopy(x);\nBarrier();\nthree\n"),
        ("one\n", "one\none\n", "one\none\nDataCopy(x);\nthree\n"),
        ("DataCopy(x);\n", "", "one\nthree\n"),
        ("(x);\nthree", "three", "one\nDataCopythree\n"),
    ] {
        let project = Project::new();
        assert!(project.edit(old, new).unwrap().starts_with("edited"));
        assert!(project.edit(old, new).unwrap().starts_with("no change"));
        assert_eq!(project.content("k.asc"), expected);
    }
}

#[test]
fn a_file_saved_on_windows_is_edited_and_keeps_its_form() {
    let project = Project::new();
    fs::write(project.path("k.asc"), b"// \xcb\xe3\xd7\xd3\r\nold\r\n").unwrap();
    project.edit("算子\nold", "算子\nnew").unwrap();
    assert_eq!(fs::read(project.path("k.asc")).unwrap(), b"// \xcb\xe3\xd7\xd3\r\nnew\r\n");
}

#[test]
fn sizes_are_limited() {
    let project = Project::new();
    let write = |path: &str, content: String| project.call("write_file", json!({"path": path, "content": content}));
    assert!(write("k.asc", "x".repeat(2 << 20)).unwrap_err().contains("1 MiB"));
    assert!(
        write("a\0.asc", String::new()).is_err() && write(&format!("{}.asc", "a".repeat(300)), String::new()).is_err()
    );
    write("k.asc", "a line\n".repeat(100_000)).unwrap();
    let page = project.call("read_file", json!({"path": "k.asc"})).unwrap();
    assert!(page.len() < 40_000 && page.contains("go on with from_line"));
    assert_eq!(project.call("search_files", json!({"pattern": "line"})).unwrap().lines().count(), 101);
    fs::write(project.path("big.bin"), vec![1; 2 << 20]).unwrap();
    let refusal = project.call("read_file", json!({"path": "big.bin"})).unwrap_err();
    assert_eq!(refusal, "big.bin is larger than the limit of 1 MiB");
}

#[test]
fn schemas_hold_only_what_a_model_needs() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Severity {
        Error,
        Note,
    }
    /// Not for the model.
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Report {
        /// A few words.
        title: String,
        format: Option<Severity>,
        #[serde(default)]
        lines: Vec<i32>,
    }
    let report = |Report { title, format, lines }| Ok(Reply::text(format!("{title} {format:?} {lines:?}")));
    let tool = Tool::new("report", "", report);
    let properties = json!({
        "title": {"type": "string", "description": "A few words."},
        "format": {"type": "string", "enum": ["error", "note"]},
        "lines": {"type": "array", "items": {"type": "integer"}},
    });
    assert_eq!(*tool.schema(), json!({"type": "object", "properties": properties, "required": ["title"]}));
    assert_eq!(tool.call(json!({"title": "t", "format": "note"})).unwrap().text, "t Some(Note) []");
    let bare = Tool::new("bare", "", |NoArguments {}| Ok(Reply::text("")));
    assert_eq!(*bare.schema(), json!({"type": "object", "properties": {}}));
}
