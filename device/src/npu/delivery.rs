//! Building an export on a station, and running its cases there, with its own build.sh and run.sh.

use std::path::PathBuf;
use std::time::Duration;

use cannbot_base::rules::gates::EXPORT_FAILED;
use cannbot_base::{Chip, Error, Finding, Result};

use super::codes::Blame;
use super::deploy::BUILD_LIMIT;
use super::log::Reading;
use super::{Card, Station};

const ROOT: &str = "delivery";
/// How an export's scripts end if a tool is missing.
const EXIT_LACKING: i32 = 3;

/// What is sent.
pub struct Delivery {
    /// Each with its path there.
    pub files: Vec<(PathBuf, String)>,
    /// Where the scripts lie among them.
    pub folder: String,
}

impl Station {
    /// A finding if the export does not build.
    pub fn deliver(&self, delivery: &Delivery, chip: &Chip) -> Result<Option<Finding>> {
        let mut shell = self.shell();
        shell.empty_folder(ROOT)?;
        delivery.files.iter().try_for_each(|(from, to)| shell.put(from, &format!("{ROOT}/{to}")))?;
        drop(shell);
        Ok(self.run_script(delivery, "build.sh", chip, None, BUILD_LIMIT)?.err())
    }

    /// The last line that run.sh printed, if every case passed.
    pub fn run_delivered(
        &self,
        delivery: &Delivery,
        chip: &Chip,
        card: &Card,
        limit: Duration,
    ) -> Result<Result<String, Finding>> {
        self.run_script(delivery, "run.sh", chip, Some(card), limit)
    }

    fn run_script(
        &self,
        delivery: &Delivery,
        script: &str,
        chip: &Chip,
        card: Option<&Card>,
        limit: Duration,
    ) -> Result<Result<String, Finding>> {
        let soc = format!("SOC_VERSION={}", chip.name);
        let visible = card.map(|card| format!("ASCEND_RT_VISIBLE_DEVICES={}", card.logical_id));
        let variables = ["env", "CANNBOT_DEVICE=npu", &soc].into_iter().chain(visible.as_deref());
        let words = Vec::from_iter(variables.chain(["bash", script]));
        let said = self.shell().run(limit, &format!("{ROOT}/{}", delivery.folder), &words)?;
        let (place, ending) = (&self.place, said.ending());
        if said.status == 0 {
            return Ok(Ok(ending.lines().next_back().unwrap_or_default().to_owned()));
        } else if said.is_out_of_time {
            let message = format!("on {place}, {script} did not end within {} s:\n{ending}", limit.as_secs());
            return Ok(Err(Finding::new(&EXPORT_FAILED, message, "--device-timeout raises the limit for run.sh")));
        } else if said.status == EXIT_LACKING || blames_the_machine(&said.text) {
            return Err(Error::environment(format!(
                "the export is written, and on {place} {script} cannot work:\n{ending}"
            ))
            .with_help("`cannbot doctor` with the same --device checks the installation"));
        }
        let message = format!("on {place}, {script} ended with status {}:\n{ending}", said.status);
        Ok(Err(Finding::new(
            &EXPORT_FAILED,
            message,
            format!("copy the folder there, and `bash {script}` shows it all"),
        )))
    }
}

/// A failed case names no code of CANN's, and that is no fault of the machine.
fn blames_the_machine(said: &str) -> bool {
    let reading = Reading::of(said);
    reading.main_code().is_some() && reading.blame() == Blame::Environment
}
