//! Reads what the runtime says of a failure: a device log, or what a program printed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cannbot_base::{Error, Result, text};
use regex_lite::Regex;
use serde::Serialize;

use super::codes::{self, Blame, Code};

const MAX_LOG_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: u64 = 1 << 16;
/// Up to this size a file is decoded whole, as one that was saved from a terminal may need.
const SMALL_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 2000;
const MAX_DEPTH: usize = 4;
const MAX_FAULTS: usize = 16;

/// Pieces of a core's own words, whose wording changes between versions, and what they usually mean.
const CAUSES: [(&[&str], &str); 11] = [
    (&["ECC", "parity"], HARDWARE),
    (
        &["DDR address of the MTE", "MTE accesses an invalid GM"],
        "a copy leaves a global tensor: check offsets, the tail, and cores with no work",
    ),
    (
        &["address of the MTE instruction", "on-chip buffer", "MTE to read UB", "MTE to write UB"],
        "a copy runs past the Unified Buffer",
    ),
    (&["not aligned", "unaligned"], "a local operand is off a 32-byte boundary"),
    (
        &["scalar to access", "scalar to read/write"],
        "GetValue or SetValue is out of range, or the buffers exceed the Unified Buffer",
    ),
    (
        &["UB is out of", "UB access address overflow"],
        "a vector instruction's count or stride runs past the Unified Buffer",
    ),
    (
        &["burst length", "burst num", "parameter is invalid"],
        "a parameter of a copy or a vector instruction is 0 or too large",
    ),
    (
        &["exceeds 48 bits", "invalid GM address"],
        "a global pointer is wild: the arguments or the tiling do not match the kernel's",
    ),
    (&["conflict", "confilict"], "operands overlap, or two pipes are not ordered"),
    (&["flag counter"], "cross-core flags are set and never waited for"),
    (&["timeout or trap"], "the core hung, or an assert or Trap stopped it"),
];
const HARDWARE: &str = "the card's memory is faulty: no kernel causes this";

/// What one or more cores reported in the same words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CoreFault {
    pub said: String,
    pub cause: Option<&'static str>,
    /// The block indices, where they were told.
    pub blocks: Vec<u32>,
}

#[derive(Debug, Default, Serialize)]
pub struct Reading {
    /// In the order in which they first appear.
    pub codes: Vec<&'static Code>,
    pub faults: Vec<CoreFault>,
    pub kernel: Option<String>,
    /// The first line that is marked as an error.
    pub first_error: Option<String>,
}

impl Reading {
    pub fn of(said: &str) -> Self {
        let mut reading = Self::default();
        said.lines().for_each(|line| reading.take(line));
        reading
    }

    /// A log, or every log under a folder.
    pub fn from_path(path: &Path) -> Result<Self> {
        let (mut files, mut reading, mut left) = (Vec::new(), Self::default(), MAX_LOG_BYTES);
        collect(path, MAX_DEPTH, &mut files)?;
        if files.is_empty() {
            return Err(Error::input(format!("{} holds no .log file", path.display()))
                .with_help("device logs are in ~/ascend/log/debug"));
        }
        let size = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
        if files.iter().map(size).sum::<u64>() > MAX_LOG_BYTES {
            return Err(Error::input(format!(
                "{} is over the limit of {}",
                path.display(),
                text::byte_size(MAX_LOG_BYTES)
            )));
        }
        for file in &files {
            if let Some(source) = file.is_file().then(|| text::read(file, SMALL_BYTES).ok()).flatten() {
                source.text.lines().for_each(|line| reading.take(line));
                continue;
            }
            let unreadable = |cause| Error::unreadable(file, &cause);
            let (mut reader, mut line) = (BufReader::new(File::open(file).map_err(unreadable)?), Vec::new());
            while let length @ 1.. =
                (&mut reader).take(MAX_LINE_BYTES.min(left)).read_until(b'\n', &mut line).map_err(unreadable)?
            {
                left -= length as u64;
                reading.take(&String::from_utf8_lossy(&line));
                line.clear();
            }
        }
        Ok(reading)
    }

    pub fn is_empty(&self) -> bool {
        self.codes.is_empty() && self.faults.is_empty() && self.first_error.is_none()
    }

    /// The code that tells most: a core's failure brings codes of every later call with it, and EZ9999 heads anything.
    pub fn main_code(&self) -> Option<&'static Code> {
        self.codes.iter().copied().min_by_key(|code| (!code.is_numeric(), code.blame != Blame::Kernel))
    }

    pub fn blame(&self) -> Blame {
        match self.main_code() {
            _ if self.faults.iter().any(|fault| fault.cause == Some(HARDWARE)) => Blame::Environment,
            _ if !self.faults.is_empty() => Blame::Kernel,
            code => code.map_or(Blame::Environment, |code| code.blame),
        }
    }

    fn take(&mut self, line: &str) {
        // A bare number may be a process or an address, so one counts only behind a word for a result.
        static CODE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?i:result|ret|retcode|code|gave|error|status|err|returned)(?: is)?[ =:\[]+(\d{6})\b|\b(E[A-Z0-9]\d{4})[:\[)]";
            Regex::new(pattern).expect("the pattern is valid")
        });
        if ["[INFO]", "[DEBUG]", "[EVENT]", "[WARNING]"].iter().any(|level| line.starts_with(level)) {
            return;
        }
        let line = &super::station::plain(line.trim().as_bytes());
        for code in CODE.captures_iter(line).filter_map(|found| codes::find(found.get(1).or(found.get(2))?.as_str())) {
            self.codes.extend(Some(code).filter(|code| !self.codes.contains(code)));
        }
        if line.starts_with("[ERROR]") {
            self.first_error.get_or_insert_with(|| line[..line.floor_char_boundary(400)].to_owned());
        }
        let after = |key: &str, ends: &[char]| line.split_once(key).and_then(|(_, rest)| rest.split(ends).next());
        self.kernel = self.kernel.take().or_else(|| after("fault kernel_name=", &[',', ' ']).map(str::to_owned));
        let Some((_, rest)) = line.split_once("errorStr:") else { return };
        let end = ["fixp_error", "subErrType", "[FUNC"].iter().filter_map(|next| rest.find(next)).min();
        let said = rest[..rest.floor_char_boundary(end.unwrap_or(400).min(400))].trim().trim_end_matches('.');
        if self.faults.len() < MAX_FAULTS && self.faults.iter().all(|fault| fault.said != said) {
            let cause = CAUSES.iter().find(|(pieces, _)| pieces.iter().any(|piece| said.contains(piece)));
            self.faults.push(CoreFault {
                said: said.to_owned(),
                cause: cause.map(|(_, cause)| *cause),
                blocks: Vec::new(),
            });
        }
        let block = after(" blk:", &[',']).and_then(|block| block.parse::<u16>().ok()).map(u32::from);
        for fault in self.faults.iter_mut().filter(|fault| fault.said == said) {
            fault.blocks.extend(block.filter(|block| !fault.blocks.contains(block)));
        }
    }
}

fn collect(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = path.read_dir().map_err(|cause| Error::unreadable(path, &cause))?;
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|own| {
        if own.is_dir() { depth > 0 } else { own.is_file() && own.extension().is_some_and(|ending| ending == "log") }
    });
    paths.sort();
    paths.iter().try_for_each(|own| collect(own, depth.saturating_sub(1), files))?;
    match files.len() > MAX_FILES {
        true => Err(Error::input(format!("there are over {MAX_FILES} logs"))
            .with_help("name the one of the process that failed")),
        false => Ok(()),
    }
}
