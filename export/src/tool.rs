//! Runs the outside programs that check an export. They start compilers, so the simulator's sandbox cannot hold them.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cannbot_base::{Cancel, Error, Result};

use crate::Route;

const TIME_LIMIT: Duration = Duration::from_secs(900);
const TICK: Duration = Duration::from_millis(20);
const SHOWN_LINES: usize = 12;

/// A Python that has a route's packages.
pub(crate) struct Python(PathBuf);

pub(crate) struct Ran {
    pub(crate) succeeded: bool,
    /// Both streams.
    pub(crate) printed: String,
}

impl Python {
    /// The frameworks do not fit into one environment, so each route has a variable of its own.
    pub(crate) fn variable(route: Route) -> String {
        format!("CANNBOT_{}_PYTHON", route.name().to_uppercase())
    }

    /// The one in the route's variable, else the usual one, if it has all these modules. None of them is imported.
    pub(crate) fn with(route: Route, modules: &[&str], cancel: &Cancel) -> Result<Option<Self>> {
        const PROBE: &str = "import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))";
        let variable = Self::variable(route);
        let python = match std::env::var_os(&variable).filter(|path| !path.is_empty()) {
            Some(path) => which::which(&path).map_err(|_| {
                Error::environment(format!("{variable} names `{}`, which is no program", path.display()))
            })?,
            None => match cannbot_device::python::interpreter() {
                Ok(path) => path,
                Err(_) => return Ok(None),
            },
        };
        let python = Self(std::path::absolute(&python).unwrap_or(python));
        let scratch = cannbot_base::fs::scratch_dir()?;
        let probed = run(python.command(scratch.path()).args(["-c", PROBE]).args(modules), cancel)?;
        Ok(probed.succeeded.then_some(python))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn command(&self, work_dir: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.current_dir(work_dir).args(["-B", "-X", "utf8"]);
        command
    }
}

impl Ran {
    pub(crate) fn last_lines(&self) -> String {
        let lines: Vec<&str> = self.printed.trim_end().lines().collect();
        lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
    }
}

/// Whatever the program starts ends with it.
pub(crate) fn run(command: &mut Command, cancel: &Cancel) -> Result<Ran> {
    let scratch = cannbot_base::fs::scratch_dir()?;
    let (log, program) = (scratch.path().join("log"), PathBuf::from(command.get_program()));
    let failed = |cause| Error::io("run", &program, &cause);
    let file = File::create(&log).map_err(failed)?;
    cannbot_device::withhold_secrets(command);
    command.process_group(0).stdin(Stdio::null()).stdout(file.try_clone().map_err(failed)?).stderr(file);
    let (mut group, started) = (Group(command.spawn().map_err(failed)?), Instant::now());
    let status = loop {
        cancel.check()?;
        if let Some(status) = group.0.try_wait().map_err(failed)? {
            break status;
        } else if started.elapsed() > TIME_LIMIT {
            return Err(Error::environment(format!("{} did not end in {} s", program.display(), TIME_LIMIT.as_secs())));
        }
        std::thread::sleep(TICK);
    };
    let printed = String::from_utf8_lossy(&fs::read(&log).map_err(failed)?).into_owned();
    Ok(Ran { succeeded: status.success(), printed })
}

struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: `killpg` takes no pointers, and the group is the one that this child leads.
        unsafe { libc::killpg(self.0.id().cast_signed(), libc::SIGKILL) };
        let _ = self.0.wait();
    }
}
