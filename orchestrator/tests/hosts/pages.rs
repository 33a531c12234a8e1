//! Runs what the skills and the tutorial show. Each page starts in an empty folder, and goes from top to bottom.
//!
//! - A block with `file=PATH` is written there. Code must be in such a block, and a command must follow it.
//! - Each line of an `sh` block must exit with 0, or as its `# exit N` says. `sh npu` gets the stand-ins for a card,
//!   and `sh onnx` a `python3` that has that package.
//! - Each line of a `text` block must be in what the `sh` block before it printed.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::stand_ins::StandIn;
use crate::support::available;
use crate::{Project, repository, tree};

/// The words behind its opening fence, and its text.
type Block = (String, String);

fn blocks(page: &Path) -> Vec<Block> {
    let text = std::fs::read_to_string(page).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2);
    fenced
        .map(|block| block.split_once('\n').unwrap())
        .map(|(info, body)| (info.to_owned(), format!("{body}\n")))
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let skills = tree(&repository("skills")).into_keys().filter(|path| path.is_file());
    [repository("docs/tutorial.md")].into_iter().chain(skills).collect()
}

fn run_page(page: &Path) -> Result<(), String> {
    let (project, machine) = (Project::new(), StandIn::new());
    let binaries = Path::new(env!("CARGO_BIN_EXE_cannbot")).parent().unwrap();
    let (mut printed, mut unused) = (String::new(), None);
    let has_torch =
        blocks(page).iter().all(|(info, _)| !["sh torch", "sh npu"].contains(&info.as_str())) || machine.add_torch();
    let python = PathBuf::from(std::env::var_os("CANNBOT_ONNX_PYTHON").unwrap_or_else(|| "python3".into()));
    let has_onnx = blocks(page).iter().all(|(info, _)| info != "sh onnx")
        || available("Python with onnx", std::process::Command::new(&python).args(["-c", "import onnx"]));
    for (info, body) in blocks(page).into_iter().filter(|_| has_torch && has_onnx) {
        match (info.split_once(" file="), info.as_str()) {
            (Some((_, file)), _) => {
                project.write(file, body);
                unused = Some(file.to_owned());
            }
            (_, "sh" | "sh torch" | "sh npu" | "sh onnx") => {
                (printed, unused) = (String::new(), None);
                for line in body.lines() {
                    let line = &if info == "sh onnx" {
                        line.replace("python3", &python.to_string_lossy())
                    } else {
                        line.to_owned()
                    };
                    let mut command = project.command("bash");
                    command
                        .args(["-c", line])
                        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
                    command.env("XDG_DATA_HOME", project.path(".data"));
                    command.envs(std::env::var_os("CANNBOT_PYTHON").map(|python| ("CANNBOT_PYTHON", python)));
                    if info == "sh npu" {
                        machine.install(&mut command);
                    }
                    let (output, expected) =
                        (command.output().unwrap(), line.split_once("# exit ").map_or("0", |(_, rest)| &rest[..1]));
                    printed += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
                    if output.status.code() != expected.parse().ok() {
                        return Err(format!("`{line}` ended with {}:\n{printed}", output.status));
                    }
                }
            }
            (_, "text") => {
                if let Some(line) = body.lines().find(|line| line.trim() != "..." && !printed.contains(line)) {
                    return Err(format!("`{line}` is not in:\n{printed}"));
                }
            }
            _ => return Err(format!("nothing runs a block of `{info}`")),
        }
    }
    unused.map_or(Ok(()), |file| Err(format!("no command follows {file}")))
}

#[test]
fn every_kernel_and_command_that_is_shown_runs() {
    let needs = "python3 -c 'import numpy, pytest' && git --version";
    if !available("git, and Python with NumPy and pytest", std::process::Command::new("bash").args(["-c", needs])) {
        return;
    }
    let (waiting, failures) = (Mutex::new(pages()), Mutex::new(String::new()));
    let work = || {
        while let Some(page) = { waiting.lock().unwrap().pop() } {
            let failure = run_page(&page).err().map(|failure| format!("{}: {failure}\n", page.display()));
            failures.lock().unwrap().extend(failure);
        }
    };
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn the_chinese_tutorial_shows_the_same() {
    assert_eq!(blocks(&repository("docs/tutorial.zh.md")), blocks(&repository("docs/tutorial.md")));
}

#[test]
fn every_skill_leads_to_a_command_and_names_only_what_exists() {
    let project = Project::new();
    let listed = project.run(&["docs"]).expect_exit(0);
    let skills = listed.result()["skills"].as_array().unwrap();
    // Codex keeps about this much of the list of skills.
    assert!(skills.len() >= 20 && listed.result()["skills"].to_string().chars().count() < 8000);
    for skill in skills {
        let own = pages().into_iter().filter(|page| page.parent().unwrap().ends_with(skill["name"].as_str().unwrap()));
        assert!(
            own.flat_map(|page| blocks(&page)).any(|(info, body)| info.starts_with("sh") && body.contains("cannbot ")),
            "{skill}"
        );
    }
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for mention in text.split('`').filter_map(|code| code.strip_prefix("cannbot ")) {
            let command = mention.split_whitespace().next().filter(|word| !word.starts_with('-'));
            let help =
                String::from_utf8(project.cannbot().args(command).arg("--help").output().unwrap().stdout).unwrap();
            let mut flags = mention.split_whitespace().filter(|word| word.starts_with("--"));
            assert!(!help.is_empty() && flags.all(|flag| help.contains(flag)), "{}: {mention}", page.display());
        }
        for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(page.parent().unwrap().join(link).exists(), "{}: {link}", page.display());
        }
    }
}
