//! What this machine offers.

mod compiler;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use cannbot_base::{Chip, Phrase, Result, phrase};
use serde::{Deserialize, Serialize};

pub use self::compiler::{Compiler, Family};
use crate::npu::{Cann, Npu, Survey};
use crate::sim::Sandbox;

/// How long a tool may take to say what it is.
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// Of the names of variables that no tool is given.
const SECRET_ENDINGS: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub os: String,
    pub arch: String,
    pub cpu: Option<String>,
    pub threads: usize,
    pub compiler: Option<Compiler>,
    /// Why there is no compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler_problem: Option<String>,
    pub sandbox: Sandbox,
    pub cann: Option<Cann>,
    pub bisheng: Option<PathBuf>,
    pub cmake: Option<PathBuf>,
    pub python: Option<PathBuf>,
    pub npu: Option<Npu>,
    /// The machine with CANN that was used, which may be another than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ascend: Option<Survey>,
}

/// One line of a report on the environment.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Item {
    pub name: Phrase,
    pub found: Option<String>,
    /// Whether the simulator needs it.
    pub required: bool,
    /// What to do, or what is lost, when it is missing.
    pub remedy: Phrase,
}

impl Environment {
    pub fn probe() -> Self {
        Self::with(Survey::of_this_machine())
    }

    /// This machine, with CANN and the cards where `ascend` found them.
    pub fn with(ascend: Option<&Survey>) -> Self {
        let compiler = Compiler::find();
        let tool =
            |name: &str| ascend.map_or_else(|| which::which(name).ok(), |own| Some(own.tools.get(name)?.path.clone()));
        Self {
            os: file_field("/etc/os-release", "PRETTY_NAME", '=').unwrap_or_else(|| std::env::consts::OS.to_owned()),
            arch: std::env::consts::ARCH.to_owned(),
            cpu: file_field("/proc/cpuinfo", "model name", ':'),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            compiler_problem: compiler.as_ref().err().map(|error| error.message().to_owned()),
            compiler: compiler.ok(),
            sandbox: Sandbox::probe(),
            cann: ascend.and_then(|own| own.cann.clone()),
            bisheng: tool("bisheng"),
            cmake: tool("cmake"),
            python: tool("python3"),
            npu: ascend.and_then(Survey::npu),
            ascend: ascend.cloned(),
        }
    }

    /// The chip of the NPU that is here, if it tells its name. One that is not modelled is an error.
    pub fn chip(&self) -> Result<Option<Chip>> {
        self.npu.as_ref().map_or(Ok(None), Npu::modelled_chip)
    }

    pub fn items(&self) -> Vec<Item> {
        let item = |name, found, remedy| Item { name, found, required: false, remedy };
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let cpu = self.cpu.as_ref().map_or(String::new(), |cpu| format!(", {cpu}"));
        let problem = self.compiler_problem.as_ref().map_or(String::new(), |problem| format!(" ({problem})"));
        let own = vec![
            item(
                phrase!("system", "系统"),
                Some(format!("{}, {}{cpu} x{}", self.os, self.arch, self.threads)),
                Phrase::default(),
            ),
            Item {
                name: phrase!("C++ compiler", "C++ 编译器"),
                found: self.compiler.as_ref().map(Compiler::to_string),
                required: true,
                remedy: phrase!(
                    "install g++ 7 or clang++ 13, or later, or name one in CXX{problem}",
                    "请安装 g++ 7 或 clang++ 13 及以上版本，或通过 CXX 指定{problem}"
                ),
            },
            item(phrase!("sandbox", "沙箱"), Some(self.sandbox.to_string()), Phrase::default()),
        ];
        let without_ascend = || {
            vec![
                item(
                    phrase!("CANN", "CANN"),
                    self.cann.as_ref().map(Cann::to_string),
                    phrase!(
                        "needed only on an NPU: install the toolkit and source its set_env.sh",
                        "仅在 NPU 上需要：安装 toolkit 并 source 其 set_env.sh"
                    ),
                ),
                item(
                    phrase!("bisheng", "毕昇编译器"),
                    path(&self.bisheng),
                    phrase!("needed only on an NPU: it comes with CANN", "仅在 NPU 上需要：随 CANN 一起安装"),
                ),
                item(
                    phrase!("CMake", "CMake"),
                    path(&self.cmake),
                    phrase!(
                        "needed only on an NPU: install CMake 3.16 or later",
                        "仅在 NPU 上需要：安装 CMake 3.16 或更高版本"
                    ),
                ),
                item(
                    phrase!("Python", "Python"),
                    path(&self.python),
                    phrase!("needed only for an operator's own scripts", "仅算子目录中的脚本需要"),
                ),
                item(
                    phrase!("NPU", "NPU"),
                    self.npu.as_ref().map(Npu::to_string),
                    phrase!("kernels run on the simulator", "核函数在模拟器上运行"),
                ),
            ]
        };
        [own, self.ascend.as_ref().map_or_else(without_ascend, Survey::items)].concat()
    }
}

/// The value of the first `key<separator>value` line of a small file.
fn file_field(path: impl AsRef<std::path::Path>, key: &str, separator: char) -> Option<String> {
    let mut head = Vec::new();
    std::fs::File::open(path).ok()?.take(8192).read_to_end(&mut head).ok()?;
    let text = String::from_utf8_lossy(&head);
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    let (_, value) = fields.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// A wrapper or a shim may need any other variable, so the environment is not cleared.
pub fn withhold_secrets(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        if SECRET_ENDINGS.iter().any(|ending| name.to_string_lossy().to_uppercase().ends_with(ending)) {
            command.env_remove(name);
        }
    }
}

/// What a tool prints on both its streams, if it succeeds in time.
pub(crate) fn answer_of(command: &mut Command) -> Option<String> {
    withhold_secrets(command);
    let (stdout, end) = std::io::pipe().ok()?;
    // In a group of its own, Ctrl-C does not make a good tool look like a bad one.
    let spawned = command.process_group(0).stdin(Stdio::null()).stdout(end.try_clone().ok()?).stderr(end).spawn();
    // The command holds the writing ends until they are replaced.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = spawned.ok()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.take(1 << 20).read_to_end(&mut bytes).map(|_| bytes))
    });
    let bytes = receiver.recv_timeout(ANSWER_TIME);
    if bytes.is_err() {
        child.kill().ok()?;
    }
    child.wait().ok().filter(|status| status.success())?;
    Some(String::from_utf8_lossy(&bytes.ok()?.ok()?).into_owned())
}
