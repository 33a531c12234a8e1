//! A commit for each attempt, in a bare repository of the operator's own. The user's repository is never touched.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cannbot_base::{Error, Result, text};
use git2::{Commit, DiffFile, FileMode, Oid, Repository, RepositoryInitOptions, Signature};

use super::{JOURNALS, PRIVATE, SPEC, STATE, diff, is_source};

const BRANCH: &str = "refs/heads/main";
/// The folder as it was before each change that has not been undone, the newest at the tip.
const CHECKPOINTS: &str = "refs/heads/checkpoints";
const STATE_FILES: [&str; 3] = ["state.json", "generated.json", "discussion.json"];
const LEFT_OUT: [&str; 4] = [PRIVATE, "build", ".git", "__pycache__"];
/// Larger files are the user's data, which cannbot never overwrites.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 8;

pub(crate) struct Snapshots {
    dir: PathBuf,
    repository: Repository,
}

struct Change {
    path: String,
    then: Option<Vec<u8>>,
    now: Option<Vec<u8>>,
}

/// Whether a run writes or builds this file. An undo leaves the user's other files alone.
fn is_generated(path: &str) -> bool {
    match path.split_once('/') {
        None => is_source(path) || [SPEC, "README.md", "build.sh", "run.sh", cannbot_adopt::BINDING].contains(&path),
        Some(("docs", name)) => {
            ["ADOPTION.md", "DESIGN.md", "PLAN.md", "REVIEW.md", "WALKTHROUGH.md", "DEBUG.md", "report.html"]
                .contains(&name)
        }
        Some((folder, name)) => {
            [PRIVATE, "legacy", cannbot_adopt::FOLDER].contains(&folder)
                || (folder == "perf" && name.starts_with("round_"))
        }
    }
}

fn failed(cause: git2::Error) -> Error {
    Error::environment(format!("cannot use the snapshots: {}", cause.message()))
}

impl Snapshots {
    /// The caller holds the folder's lock.
    pub(super) fn open(dir: &Path) -> Result<Self> {
        let path = dir.join(PRIVATE).join("snapshots");
        // So any lock file here was left by a run that was killed.
        for stale in ["config.lock", "HEAD.lock", "refs/heads/main.lock", "refs/heads/checkpoints.lock"] {
            let _ = fs::remove_file(path.join(stale));
        }
        let objects = path.join("objects").read_dir().into_iter().flatten().flatten();
        for stale in objects.filter(|entry| entry.file_name().to_string_lossy().starts_with("tmp_object_")) {
            let _ = fs::remove_file(stale.path());
        }
        let create = |_| {
            Repository::init_opts(
                &path,
                RepositoryInitOptions::new().bare(true).external_template(false).initial_head("main"),
            )
        };
        Ok(Self { dir: dir.to_owned(), repository: Repository::open_bare(&path).or_else(create).map_err(failed)? })
    }

    /// Commits the folder, unless it is as the last snapshot has it, and gives the commit's id.
    pub(crate) fn take(&self, message: &str) -> Result<String> {
        self.commit(BRANCH, self.tree_of(&self.dir, 0)?, message).map_err(failed)
    }

    /// As [`Self::take`], with the run's state too, and as the point to which [`Self::undo`] goes back.
    pub(crate) fn take_with_state(&self, message: &str) -> Result<String> {
        let tree = self.whole_tree()?;
        if self.dir.join(STATE).is_file() {
            self.commit(CHECKPOINTS, tree, message).map_err(failed)?;
        }
        self.commit(BRANCH, tree, message).map_err(failed)
    }

    /// What has happened to the spec and the sources since the last change began, as a unified diff.
    pub(crate) fn last_change(&self) -> Result<Option<String>> {
        let now = self.whole_tree()?;
        let Some(checkpoint) = self.checkpoint(now) else { return Ok(None) };
        let mut text = String::new();
        for Change { path, then, now } in self.changes(&checkpoint, now).map_err(failed)? {
            if path == SPEC || is_source(&path) {
                let [then, now] = [then, now].map(Option::unwrap_or_default);
                text += &String::from_utf8_lossy(&diff::unified(&path, &then, &now)?);
            }
        }
        Ok(Some(text))
    }

    /// Takes back the last change, if there is one, and gives the snapshot that keeps what was undone.
    pub(crate) fn undo(&self) -> Result<Option<String>> {
        let now = self.whole_tree()?;
        let Some(checkpoint) = self.checkpoint(now) else { return Ok(None) };
        let undone = self.commit(BRANCH, now, "Before a change was undone").map_err(failed)?;
        // They record edits that are about to go.
        let _ = fs::remove_dir_all(self.dir.join(JOURNALS));
        for Change { path, then, .. } in self.changes(&checkpoint, now).map_err(failed)? {
            let file = self.dir.join(&path);
            match then {
                Some(contents) if is_generated(&path) || path.starts_with("scripts/") || path.starts_with("tests/") => {
                    cannbot_base::fs::write(&file, contents)?;
                }
                None if is_generated(&path) => {
                    fs::remove_file(&file).map_err(|cause| Error::io("remove", &file, &cause))?;
                    let _ = file.parent().map(fs::remove_dir);
                }
                _ => {}
            }
        }
        // Last, so that an undo that was killed can be done again.
        let stepped_back = match checkpoint.parent_id(0) {
            Ok(earlier) => self.repository.reference(CHECKPOINTS, earlier, true, "undo").map(drop),
            Err(_) => self.repository.find_reference(CHECKPOINTS).and_then(|mut reference| reference.delete()),
        };
        stepped_back.map(|()| Some(undone)).map_err(failed)
    }

    /// A file as the newest snapshot with this message has it.
    pub(super) fn newest(&self, message: &str, file: &str) -> Option<String> {
        let mut commits = std::iter::successors(self.tip(BRANCH), |commit| commit.parent(0).ok());
        let tree = commits.find(|commit| commit.message_bytes() == message.as_bytes())?.tree().ok()?;
        text::decode(self.repository.find_blob(tree.get_path(Path::new(file)).ok()?.id()).ok()?.content()).ok()
    }

    /// The newest from which anything has changed.
    fn checkpoint(&self, now: Oid) -> Option<Commit<'_>> {
        std::iter::successors(self.tip(CHECKPOINTS), |commit| commit.parent(0).ok()).find(|own| own.tree_id() != now)
    }

    /// The spec comes first.
    fn changes(&self, checkpoint: &Commit<'_>, now: Oid) -> Result<Vec<Change>, git2::Error> {
        let (then, now) = (checkpoint.tree()?, self.repository.find_tree(now)?);
        let contents = |file: DiffFile<'_>| {
            file.exists()
                .then(|| Ok::<_, git2::Error>(self.repository.find_blob(file.id())?.content().to_vec()))
                .transpose()
        };
        let mut changes = Vec::new();
        for delta in self.repository.diff_tree_to_tree(Some(&then), Some(&now), None)?.deltas() {
            let path = delta.new_file().path().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
            changes.push(Change { path, then: contents(delta.old_file())?, now: contents(delta.new_file())? });
        }
        changes.sort_by_key(|change| change.path != SPEC);
        Ok(changes)
    }

    fn whole_tree(&self) -> Result<Oid> {
        let tree = self.tree_of(&self.dir, 0)?;
        let with_state = || {
            let mut private = self.repository.treebuilder(None)?;
            for name in STATE_FILES {
                if let Ok(contents) = fs::read(self.dir.join(PRIVATE).join(name)) {
                    private.insert(name, self.repository.blob(&contents)?, FileMode::Blob.into())?;
                }
            }
            let mut root = self.repository.treebuilder(Some(&self.repository.find_tree(tree)?))?;
            root.insert(PRIVATE, private.write()?, FileMode::Tree.into())?;
            root.write()
        };
        with_state().map_err(failed)
    }

    fn tip(&self, branch: &str) -> Option<Commit<'_>> {
        self.repository.find_reference(branch).and_then(|branch| branch.peel_to_commit()).ok()
    }

    /// Puts files back as a snapshot has them.
    pub(crate) fn restore(&self, snapshot: &str, files: &[String]) -> Result<()> {
        let contents = |file: &String| -> Result<Vec<u8>, git2::Error> {
            let entry = self.repository.find_commit(Oid::from_str(snapshot)?)?.tree()?.get_path(Path::new(file))?;
            Ok(self.repository.find_blob(entry.id())?.content().to_vec())
        };
        files.iter().try_for_each(|file| cannbot_base::fs::write(&self.dir.join(file), contents(file).map_err(failed)?))
    }

    fn commit(&self, branch: &str, tree: Oid, message: &str) -> Result<String, git2::Error> {
        let parent = self.tip(branch);
        if let Some(same) = parent.as_ref().filter(|parent| parent.tree_id() == tree) {
            return Ok(same.id().to_string());
        }
        let author = Signature::now("cannbot", "cannbot@localhost")?;
        let (tree, parents) = (self.repository.find_tree(tree)?, Vec::from_iter(&parent));
        Ok(self.repository.commit(Some(branch), &author, &author, message, &tree, &parents)?.to_string())
    }

    /// Built by hand, so that no ignore file or setting of the user's can leave anything out.
    fn tree_of(&self, folder: &Path, depth: usize) -> Result<Oid> {
        let mut tree = self.repository.treebuilder(None).map_err(failed)?;
        for entry in folder.read_dir().map_err(|cause| Error::io("read", folder, &cause))?.flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let unreadable = |cause| Error::io("read", &path, &cause);
            let metadata = entry.metadata().map_err(unreadable)?;
            let blob = |bytes: &[u8]| self.repository.blob(bytes).map_err(failed);
            let (id, mode) = if LEFT_OUT.iter().any(|left_out| name.eq_ignore_ascii_case(left_out)) {
                continue;
            } else if metadata.is_symlink() {
                (blob(fs::read_link(&path).map_err(unreadable)?.as_os_str().as_encoded_bytes())?, FileMode::Link)
            } else if metadata.is_dir() && depth < MAX_DEPTH {
                (self.tree_of(&path, depth + 1)?, FileMode::Tree)
            } else if metadata.is_file() && metadata.len() <= MAX_FILE_BYTES {
                let is_program = metadata.permissions().mode() & 0o100 != 0;
                (
                    blob(&fs::read(&path).map_err(unreadable)?)?,
                    if is_program { FileMode::BlobExecutable } else { FileMode::Blob },
                )
            } else {
                continue;
            };
            tree.insert(&name, id, mode.into()).map_err(failed)?;
        }
        tree.write().map_err(failed)
    }
}
