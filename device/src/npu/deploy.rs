//! Building an operator on a station with its own build.sh, and running its host on a card.
//!
//! Only what the sources can be blamed for becomes a finding. All else is an error of the environment.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cannbot_base::rules::gates::DEVICE_FAULT;
use cannbot_base::rules::process::{COMPILE_ERROR, NONZERO_EXIT, TIMEOUT};
use cannbot_base::{Chip, Error, Finding, Location, Result, text};
use regex_lite::Regex;

use super::codes::Blame;
use super::log::Reading;
use super::station::{Said, Shell};
use super::{Card, Station};
use crate::sim::Outcome;

const SOURCES: &str = "operator";
/// Where one call has its files.
pub(super) const CALL: &str = "call";
pub(super) const BUILD_LIMIT: Duration = Duration::from_secs(1800);
const TIME_TO_SETTLE: Duration = Duration::from_secs(5);
const MAX_ERRORS: usize = 10;
/// How an operator's host ends if it does not take its arguments.
pub const EXIT_REFUSED: i32 = 2;
/// A failure of these comes before any kernel, whatever its code.
const SETTING_UP: [&str; 5] =
    ["aclInit", "aclrtSetDevice", "aclrtCreateStream", "aclrtMalloc", "aclGetDeviceCapability"];

/// What is sent.
pub struct Package<'a> {
    pub dir: &'a Path,
    /// Relative to it.
    pub files: Vec<String>,
    /// Those of them whose compile errors are the author's to mend.
    pub authored: Vec<String>,
    /// What build.sh makes in `build/npu`.
    pub host: String,
    /// Whether the host knows `--card` and `--repeat`.
    pub takes_card: bool,
}

/// A built operator. A station holds one at a time.
pub struct Deployed {
    station: Arc<Station>,
    host: String,
    pub(super) takes_card: bool,
}

/// A built operator, and the card that it is to run on.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub(super) deployed: &'a Deployed,
    pub card: &'a Card,
    /// For one run of the host.
    pub(super) limit: Duration,
}

impl Station {
    pub fn deploy(self: &Arc<Self>, package: &Package<'_>, chip: &Chip) -> Result<Result<Deployed, Vec<Finding>>> {
        let mut shell = self.shell();
        shell.empty_folder(SOURCES)?;
        package.files.iter().try_for_each(|file| shell.put(&package.dir.join(file), &format!("{SOURCES}/{file}")))?;
        let soc = format!("SOC_VERSION={}", chip.name);
        let built =
            shell.run(BUILD_LIMIT, SOURCES, &["env", "CANNBOT_DEVICE=npu", "LC_ALL=C", &soc, "bash", "build.sh"])?;
        let host = format!("{SOURCES}/build/npu/{}", package.host);
        if built.status == 0 && shell.ask(&["test", "-x", &host])?.status == 0 {
            return Ok(Ok(Deployed {
                station: self.clone(),
                host: format!("../{host}"),
                takes_card: package.takes_card,
            }));
        }
        let errors = compile_errors(&built.text, package);
        if errors.is_empty() {
            let message = format!(
                "on {}, build.sh made no {}, and not for an error in the kernel:\n{}",
                self.place,
                package.host,
                built.ending()
            );
            return Err(Error::environment(message)
                .with_help("`cannbot doctor` with the same --device checks the installation"));
        }
        Ok(Err(errors))
    }

    /// The card that was asked for, whatever its state; or else the first that is healthy and idle, of all or of the
    /// one that was `assigned`.
    pub fn choose_card(&self, asked: Option<u32>, assigned: Option<u32>) -> Result<Card> {
        let look = || {
            self.shell()
                .cards()
                .map(|all| Vec::from_iter(all.into_iter().filter(|card| assigned.is_none_or(|own| own == card.index))))
        };
        let is_fit = |card: &Card| asked.map_or(card.is_free(), |index| card.index == index);
        let mut cards = look()?;
        // The load of work that has just ended, perhaps our own, shows for a moment longer.
        if !cards.iter().any(is_fit) && cards.iter().any(|card| is_fit(&Card { busy_percent: 0, ..card.clone() })) {
            std::thread::sleep(TIME_TO_SETTLE);
            cards = look()?;
        }
        let chosen = cards.iter().find(|card| is_fit(card));
        chosen.cloned().ok_or_else(|| {
            let lack = asked.map_or("no card is free".to_owned(), |index| format!("there is no card {index}"));
            Error::environment(format!("on {}, {lack}: {}", self.place, text::join(&cards, "; "))).with_help(
                "wait, and `cannbot resume` a run; or share a card with --card N, which makes its times unreliable",
            )
        })
    }
}

/// bisheng is clang. An error inside the vendor's headers is placed by the first note that names one of the files.
fn compile_errors(log: &str, package: &Package<'_>) -> Vec<Finding> {
    static DIAGNOSTIC: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.+?):(\d+):(\d+): (fatal error|error|warning|note): (.*)").expect("the pattern is valid")
    });
    let (mut errors, mut open) = (Vec::new(), None);
    for found in log.lines().filter_map(|line| DIAGNOSTIC.captures(line)) {
        if &found[4] != "note" {
            // The simulator's build found every header of the operator's, so a missing one is the installation's.
            open = (&found[4] == "error").then(|| found[5].to_owned());
        }
        let is_this =
            |file: &&String| Path::new(&found[1]).ends_with(Path::new(SOURCES).join(file)) || found[1] == ***file;
        if let Some(file) = package.authored.iter().find(is_this)
            && let Some(message) = open.take()
        {
            let location =
                Location { file: file.clone(), line: found[2].parse().unwrap_or(1), column: found[3].parse().ok() };
            let error =
                Finding::new(&COMPILE_ERROR, message, "the simulator's compiler takes this, and CANN's does not")
                    .at(location);
            errors.extend(Some(error).filter(|error| !errors.contains(error) && errors.len() < MAX_ERRORS));
        }
    }
    errors
}

impl Deployed {
    pub fn on<'a>(&'a self, card: &'a Card, limit: Duration) -> Slot<'a> {
        Slot { deployed: self, card, limit }
    }
}

impl Slot<'_> {
    /// Runs the host beside the `inputs`, each with its name there. The `outputs` come back into `folder`.
    pub fn run(
        &self,
        args: &[String],
        inputs: &[(String, PathBuf)],
        outputs: &[String],
        folder: &Path,
    ) -> Result<Outcome> {
        let mut shell = self.stage(inputs)?;
        let said = self.execute(&mut shell, self.limit, &self.host_words(args))?;
        let findings = Vec::from_iter(self.blame(&mut shell, &said)?);
        for output in outputs.iter().filter(|_| findings.is_empty()) {
            shell.get(&format!("{CALL}/{output}"), &folder.join(output))?;
        }
        let exit_code = (!said.is_out_of_time).then_some(said.status);
        Ok(Outcome {
            exit_code,
            stdout: String::new(),
            stderr: said.text,
            findings,
            launches: Vec::new(),
            skipped_data: false,
        })
    }

    pub(super) fn stage(&self, inputs: &[(String, PathBuf)]) -> Result<std::sync::MutexGuard<'_, Shell>> {
        let mut shell = self.deployed.station.shell();
        shell.empty_folder(CALL)?;
        inputs.iter().try_for_each(|(name, path)| shell.put(path, &format!("{CALL}/{name}")))?;
        Ok(shell)
    }

    pub(super) fn host_words(&self, args: &[String]) -> Vec<String> {
        let card = self.deployed.takes_card.then(|| ["--card".to_owned(), self.card.index.to_string()]);
        [self.deployed.host.clone()].into_iter().chain(card.into_iter().flatten()).chain(args.iter().cloned()).collect()
    }

    /// The vendor does not support the variable under its profiler, so only a host that knows no better gets it.
    pub(super) fn execute(&self, shell: &mut Shell, limit: Duration, words: &[String]) -> Result<Said> {
        let visible = format!("ASCEND_RT_VISIBLE_DEVICES={}", self.card.logical_id);
        let prefix = ["env", &visible].into_iter().filter(|_| !self.deployed.takes_card);
        shell.run(limit, CALL, &Vec::from_iter(prefix.chain(words.iter().map(String::as_str))))
    }

    pub(super) fn environment_fault(&self, what: &str, help: &str) -> Error {
        Error::environment(format!("on card {} of {}, {what}", self.card.index, self.deployed.station.place))
            .with_help(help)
    }

    /// The operator's fault, if the run failed by one.
    pub(super) fn blame(&self, shell: &mut Shell, said: &Said) -> Result<Option<Finding>> {
        const ELSEWHERE: &str = "this is not the kernel's fault; `cannbot doctor` checks the machine, and `cannbot resume` goes on with a run";
        let reading = Reading::of(&said.text);
        let failed_call = said.text.lines().find_map(|line| line.strip_prefix("error: "));
        match (said.status, failed_call) {
            // The launcher that ascendc_library makes tells of a wrong chip in this way, launches nothing, and succeeds.
            (0, None) if reading.first_error.is_none() => return Ok(None),
            // "cannot write" and its like are the disk's doing.
            (EXIT_REFUSED, Some(reason)) if !reason.starts_with("cannot ") => {
                return Ok(Some(Finding::new(&NONZERO_EXIT, format!("the host refused: {reason}"), "")));
            }
            _ => {}
        }
        let code = reading.main_code();
        let meaning = code.map(|code| format!("CANN gave {}: {}", code.code, code.meaning.trim_end_matches('.')));
        let was_setting_up = failed_call.is_some_and(|call| SETTING_UP.iter().any(|name| call.starts_with(name)));
        if was_setting_up || (reading.blame() == Blame::Environment && !said.is_out_of_time) {
            let meaning = meaning.unwrap_or_else(|| format!("the host ended with status {}", said.status));
            let advice = code.filter(|code| code.blame == Blame::Environment).and_then(|code| code.advice.as_deref());
            return Err(self.environment_fault(&format!("{meaning}\n{}", said.ending()), advice.unwrap_or(ELSEWHERE)));
        }
        let now = shell.cards()?.into_iter().find(|card| card.index == self.card.index);
        match now {
            Some(now) if now.health == self.card.health && now.processes <= self.card.processes => {}
            Some(now) => return Err(self.environment_fault(&format!("a run failed, and now {now}"), ELSEWHERE)),
            None => return Err(self.environment_fault("a run failed, and npu-smi no longer lists the card", ELSEWHERE)),
        }
        if said.is_out_of_time {
            let message =
                format!("on the card, the host did not end within {} s, and was stopped", self.limit.as_secs());
            return Ok(Some(Finding::new(
                &TIMEOUT,
                message,
                "look for a wait that depends on timing; --device-timeout raises the limit",
            )));
        }
        let cause =
            reading.faults.iter().find_map(|fault| fault.cause).or(code.and_then(|code| code.advice.as_deref()));
        let finding = Finding::new(
            &DEVICE_FAULT,
            meaning.unwrap_or_else(|| "the card stopped the kernel".to_owned()),
            cause.unwrap_or_default(),
        );
        Ok(Some(
            reading
                .faults
                .iter()
                .fold(finding, |finding, fault| finding.with_note(format!("the card says: {}", fault.said))),
        ))
    }
}
