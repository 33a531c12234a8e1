//! Making a folder an operator's: all at once if it is new, and after a snapshot if it is not.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use cannbot_base::{Error, Result};
use cannbot_spec::Spec;

use super::{JOURNALS, Operator, PRIVATE, Snapshots, State, write_state};

/// What an earlier run wrote that would mislead beside a new one, until that replaces it.
const OUTDATED: [&str; 7] = [
    "docs/ADOPTION.md",
    "docs/DEBUG.md",
    "docs/REVIEW.md",
    "docs/WALKTHROUGH.md",
    "docs/report.html",
    ".cannbot/discussion.json",
    JOURNALS,
];

/// An operator's folder before it has its name. The same request finds it again, with the answers that it paid for.
pub(crate) struct Staging {
    dir: PathBuf,
    lock: File,
}

impl Staging {
    pub(crate) fn claim(out: &Path, subject: &str) -> Result<Self> {
        let dir = out.join(format!(".cannbot-draft-{}", &cannbot_base::hash::of_parts([subject])[..12]));
        Ok(Self { lock: lock(&dir)?, dir })
    }

    pub(crate) fn journals(&self) -> PathBuf {
        self.dir.join(JOURNALS)
    }

    /// Its parent goes too, if that holds nothing else.
    pub(crate) fn discard(self) {
        let _ = fs::remove_dir_all(&self.dir);
        let _ = self.dir.parent().map(fs::remove_dir);
    }
}

impl Operator {
    pub(crate) fn check_vacant(dir: &Path, force: bool) -> Result<()> {
        if let Some(file) = dir.ancestors().find(|path| path.exists() && !path.is_dir()) {
            return Err(Error::input(format!("{} is a file, not a folder", file.display())));
        }
        if force || is_vacant(dir) {
            return Ok(());
        }
        let help = "--force replaces it and keeps the old state in a snapshot; `cannbot resume` goes on with its run";
        Err(Error::input(format!("{} already exists", dir.display())).with_help(help))
    }

    pub(crate) fn create(dir: &Path, force: bool, spec: Spec, state: &State, staging: Option<Staging>) -> Result<Self> {
        Self::check_vacant(dir, force)?;
        let lock = if is_vacant(dir) {
            let claim = || Staging::claim(dir.parent().unwrap_or(Path::new(".")), spec.name());
            create_new(dir, state, staging.map_or_else(claim, Ok)?)?
        } else {
            take_over(dir, state, staging)?
        };
        Ok(Self {
            dir: dir.to_owned(),
            spec,
            answers: Default::default(),
            is_adopted: state.brief.adoption.is_some(),
            _lock: Some(lock),
        })
    }
}

fn is_vacant(dir: &Path) -> bool {
    dir.read_dir().map_or(!dir.exists(), |mut entries| entries.next().is_none())
}

/// The folder appears with its state inside, so whatever stops the run, it can be resumed.
fn create_new(dir: &Path, state: &State, staging: Staging) -> Result<File> {
    write_state(&staging.dir, state)?;
    let Err(cause) = fs::rename(&staging.dir, dir) else { return Ok(staging.lock) };
    staging.discard();
    Err(if is_vacant(dir) { Error::io("create", dir, &cause) } else { in_use(dir) })
}

/// Files that cannbot does not write stay where they are.
fn take_over(dir: &Path, state: &State, staging: Option<Staging>) -> Result<File> {
    let lock = lock(dir)?;
    Snapshots::open(dir)?.take_with_state("Before the folder was replaced with --force")?;
    for path in OUTDATED.map(|file| dir.join(file)) {
        let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        if let Some(cause) = removed.err().filter(|_| path.exists()) {
            return Err(Error::io("remove", &path, &cause));
        }
    }
    write_state(dir, state)?;
    if let Some(staging) = staging {
        // They are only a record by now, so it does no harm if they cannot be moved.
        let _ = fs::rename(staging.journals(), dir.join(JOURNALS));
        staging.discard();
    }
    Ok(lock)
}

/// The system drops the lock when the process ends, however it ends.
pub(crate) fn lock(dir: &Path) -> Result<File> {
    let local = dir.join(PRIVATE).join("local");
    cannbot_base::fs::create_dir(&local)?;
    let path = local.join("lock");
    let file = File::create(&path).map_err(|cause| Error::io("create", &path, &cause))?;
    match file.try_lock() {
        Ok(()) => {
            cannbot_base::fs::sweep_drafts(dir);
            Ok(file)
        }
        Err(TryLockError::WouldBlock) => Err(in_use(dir)),
        Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path, &cause)),
    }
}

fn in_use(dir: &Path) -> Error {
    Error::input(format!("another run is working in {}", dir.display()))
        .with_help("wait for it, or choose another --out")
}
