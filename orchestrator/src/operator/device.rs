//! What of an operator's folder concerns a machine with CANN.

use std::path::Path;

use cannbot_base::Result;
use cannbot_device::npu::Package;
use serde::{Deserialize, Serialize};

use super::Operator;
use crate::rig::DeviceChoice;
use crate::stored;

/// It is not committed: a fresh clone must not be able to send cannbot to a host.
const REMEMBERED: &str = ".cannbot/local/device.json";
const FORMAT: u32 = 1;
/// Beside the folder's own sources.
const SENT_FOLDERS: [&str; 2] = ["legacy", "scripts"];

#[derive(Serialize, Deserialize)]
struct Remembered {
    format: u32,
    #[serde(flatten)]
    choice: DeviceChoice,
}

impl Operator {
    /// Whether its host has `--card` and `--repeat`, which those of the first release lack.
    pub(crate) fn has_card_flags(&self) -> bool {
        self.read(&self.host_file()).is_ok_and(|host| host.text.contains("\"--card\""))
    }

    fn host_file(&self) -> String {
        format!("{}_host.asc", self.spec.name())
    }

    pub(crate) fn package(&self) -> Result<Package<'_>> {
        let mut authored = [self.source_files()?, self.adopted_sources()].concat();
        let mut files = [authored.clone(), vec!["build.sh".to_owned()]].concat();
        for folder in SENT_FOLDERS {
            let entries =
                self.dir.join(folder).read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
            files.extend(entries.map(|entry| format!("{folder}/{}", entry.file_name().display())));
        }
        // An error in these means a CANN that cannbot's own code does not suit.
        authored.retain(|file| *file != self.host_file() && file != "host_utils.h");
        Ok(Package {
            dir: &self.dir,
            files,
            authored,
            host: format!("{}_host", self.spec.name()),
            takes_card: self.has_card_flags(),
        })
    }

    pub(crate) fn remember_device(&self, choice: &DeviceChoice) -> Result<()> {
        if !choice.is_named() && !self.dir.join(REMEMBERED).exists() {
            return Ok(());
        }
        self.write(REMEMBERED, &stored::to_text(&Remembered { format: FORMAT, choice: choice.clone() }))
    }

    /// The device that was named for a run which has not ended.
    pub(crate) fn device_of_stopped_run(dir: &Path) -> Option<DeviceChoice> {
        let Remembered { choice, .. } = stored::read(&dir.join(REMEMBERED), FORMAT, "a record of a device").ok()?;
        (choice.is_named() && !Self::open(dir).ok()?.1.progress.is_finished()).then_some(choice)
    }
}
