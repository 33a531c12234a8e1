//! The machine with CANN that a command uses beside the simulator, if it uses one.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cannbot_base::{Cancel, Chip, Error, ErrorKind, Finding, Result};
use cannbot_device::npu::{Delivery, Deployed, Need, Place, Slot, Station, Survey};
use serde::{Deserialize, Serialize};

use crate::operator::{Evidence, Operator};

const DEFAULT_LIMIT_S: u64 = 180;
/// For all the cases of an export, some of which convert a model each.
const DELIVERY_LIMIT_S: u64 = 3600;

/// What the flags and the settings say of the device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeviceChoice {
    /// `None` if nothing names one.
    pub(crate) device: Option<String>,
    pub(crate) container: Option<String>,
    pub(crate) card: Option<u32>,
    pub(crate) limit_s: Option<u64>,
    /// The one card that a batch's job may use, if it is free.
    #[serde(skip)]
    pub(crate) assigned: Option<u32>,
}

enum Kind {
    Auto,
    Simulator,
    Named(Place),
}

pub(crate) struct Rig {
    station: Arc<Station>,
    pub(crate) survey: Survey,
    choice: DeviceChoice,
    /// Why `auto` only compiles here. A device that was named runs the kernel, or fails.
    pub(crate) idle_because: Option<String>,
    /// With the hash of its sources.
    built: Mutex<Option<(String, Arc<Deployed>)>>,
}

impl DeviceChoice {
    fn kind(&self) -> Result<Kind> {
        let place = match self.device.as_deref().unwrap_or_default() {
            "" | "auto" => return Ok(Kind::Auto),
            "sim" | "simulator" => return Ok(Kind::Simulator),
            "npu" => Place::default(),
            url if url.starts_with("ssh://") => Place::behind_ssh(url)?,
            other => {
                return Err(Error::input(format!("unknown device `{other}`"))
                    .with_help("the devices are auto, sim, npu and ssh://HOST"));
            }
        };
        place.inside(self.container.as_deref()).map(Kind::Named)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.kind().map(drop)
    }

    /// Whether it is `npu` or a host.
    pub(crate) fn is_named(&self) -> bool {
        matches!(self.kind(), Ok(Kind::Named(_)))
    }

    /// The same choice as flags.
    pub(crate) fn flags(&self) -> Vec<String> {
        let numbers = [
            ("card", self.card.map(u64::from)),
            ("assigned-card", self.assigned.map(u64::from)),
            ("device-timeout", self.limit_s),
        ];
        let numbers = numbers.map(|(name, number)| (name, number.map(|number| number.to_string())));
        let all = [("device", self.device.clone()), ("container", self.container.clone())].into_iter().chain(numbers);
        all.filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
    }
}

impl Rig {
    /// The machine as it is, whatever is wrong with it. `None` for the simulator alone.
    pub(crate) fn connect(choice: &DeviceChoice, cancel: &Cancel) -> Result<Option<Self>> {
        let place = match choice.kind()? {
            Kind::Auto if Survey::is_worthwhile_here() => Place::default(),
            Kind::Auto | Kind::Simulator => return Ok(None),
            Kind::Named(place) => place,
        };
        let (survey, station) =
            match Station::connect(&place, cancel).and_then(|station| Ok((station.survey()?, station))) {
                // Nobody asked for it, and the simulator does not need it.
                Err(error) if !choice.is_named() && error.kind() == ErrorKind::Environment => return Ok(None),
                reached => reached?,
            };
        Ok(Some(Self {
            station: station.into(),
            survey,
            choice: choice.clone(),
            idle_because: None,
            built: Mutex::default(),
        }))
    }

    /// A machine that can build. `wanted` is the chip that the user named.
    pub(crate) fn open(choice: &DeviceChoice, wanted: Option<&Chip>, cancel: &Cancel) -> Result<Option<Self>> {
        Self::connect(choice, cancel)?.map_or(Ok(None), |rig| rig.accept(wanted))
    }

    /// The same for an operator that exists, which was made for the chip `own`.
    pub(crate) fn open_for(
        operator: &Operator,
        own: &Chip,
        choice: &DeviceChoice,
        wanted: Option<&Chip>,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let Some(mut rig) = Self::connect(choice, cancel)? else { return Ok(None) };
        rig.survey.assume(wanted.unwrap_or(own));
        // The build.sh of the first release cannot be told to use CANN, so `auto` leaves such a folder to the simulator.
        Ok(rig.accept(wanted)?.filter(|_| choice.is_named() || operator.has_card_flags()))
    }

    pub(crate) fn accept(mut self, wanted: Option<&Chip>) -> Result<Option<Self>> {
        wanted.into_iter().for_each(|chip| self.survey.assume(chip));
        let survey = &self.survey;
        let same_chip = match wanted.zip(survey.chip()).filter(|(wanted, found)| wanted.name != found.name) {
            Some((wanted, found)) => {
                Err(Error::input(format!("{} is asked for, and {} has {}", wanted.name, survey.place, found.name))
                    .with_help("name no chip, and the card's is taken"))
            }
            None => Ok(()),
        };
        if self.choice.is_named() {
            return survey.require(Need::Build).and(same_chip).map(|()| Some(self));
        } else if survey.require(Need::Build).is_err() {
            return Ok(None);
        }
        let usable = survey
            .require(Need::Profile)
            .and(same_chip)
            .and_then(|()| self.station.choose_card(self.choice.card, self.choice.assigned));
        self.idle_because = usable.err().map(|error| error.message().to_owned());
        Ok(Some(self))
    }

    /// Whether kernels run on a card, and are not only compiled.
    pub(crate) fn runs(&self) -> bool {
        self.idle_because.is_none()
    }

    /// The chip that they run on.
    pub(crate) fn chip(&self) -> Option<Chip> {
        self.survey.chip().filter(|_| self.runs())
    }

    /// Whether this machine's card has yet to pass the cases.
    pub(crate) fn is_owed(&self, evidence: &Evidence) -> bool {
        let is_here = evidence
            .device
            .as_ref()
            .is_some_and(|own| own.place == self.survey.place && own.cann == self.survey.cann_version());
        self.runs() && !(is_here && evidence.on_card().is_some() && evidence.device_agrees())
    }

    /// The cards that jobs may share out. Where there is none, the error says why.
    pub(crate) fn free_cards(&self) -> Result<Vec<u32>> {
        self.survey.require(Need::Run)?;
        let first = self.station.choose_card(self.choice.card, self.choice.assigned)?.index;
        let others =
            self.survey.cards.iter().filter(|card| self.choice.card.is_none() && card.is_free() && card.index != first);
        Ok([first].into_iter().chain(others.map(|card| card.index)).collect())
    }

    /// Builds with CANN, unless these very sources are built there already.
    pub(crate) fn build(&self, operator: &Operator, chip: &Chip) -> Result<Result<Arc<Deployed>, Vec<Finding>>> {
        let (sources, mut built) =
            (operator.sources_hash()?, self.built.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, deployed)) = built.as_ref().filter(|(known, _)| *known == sources) {
            return Ok(Ok(deployed.clone()));
        }
        *built = None;
        let deployed = self.station.deploy(&operator.package()?, chip)?.map(Arc::new);
        *built = deployed.as_ref().ok().map(|deployed| (sources, deployed.clone()));
        Ok(deployed)
    }

    /// Builds an export, and runs its cases on a card that is free then. Gives the card and what the run said last.
    pub(crate) fn try_export(&self, delivery: &Delivery, chip: &Chip) -> Result<Result<(u32, String), Finding>> {
        self.survey.require(Need::Run)?;
        if let Some(finding) = self.station.deliver(delivery, chip)? {
            return Ok(Err(finding));
        }
        let card = self.station.choose_card(self.choice.card, self.choice.assigned)?;
        let limit = Duration::from_secs(self.choice.limit_s.unwrap_or(DELIVERY_LIMIT_S));
        Ok(self.station.run_delivered(delivery, chip, &card, limit)?.map(|said| (card.index, said)))
    }

    /// Does some work with the operator on a card that is free now. The simulator must have run it first.
    pub(crate) fn with_card<T>(
        &self,
        deployed: &Deployed,
        need: Need,
        work: impl FnOnce(Slot<'_>) -> Result<T>,
    ) -> Result<T> {
        self.survey.require(need)?;
        let card = self.station.choose_card(self.choice.card, self.choice.assigned)?;
        work(deployed.on(&card, Duration::from_secs(self.choice.limit_s.unwrap_or(DEFAULT_LIMIT_S))))
    }
}
