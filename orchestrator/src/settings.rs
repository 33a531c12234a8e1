//! Settings: flags, then `CANNBOT_*` variables, then the project's `cannbot.yaml`, then the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cannbot_agents::{ApiKey, Limits, ModelConfig};
use cannbot_base::yaml::{self, Step};
use cannbot_base::{Chip, Error, Result, text};
use cannbot_device::Npu;
use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::rig::{DeviceChoice, Rig};

const FORMAT: u32 = 1;
const FILE_NAME: &str = "cannbot.yaml";
/// A variable that switches off every model, whatever else is set.
pub(crate) const NO_MODEL: &str = "CANNBOT_NO_MODEL";

/// Which chip a command is for.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct SocFlag {
    /// The chip [default: the detected one, else Ascend910B2]
    #[arg(long, value_name = "NAME", env = "CANNBOT_SOC")]
    soc: Option<String>,
}

impl SocFlag {
    /// The chip that the flag or its variable names.
    pub(crate) fn named(&self) -> Result<Option<Chip>> {
        self.soc.as_deref().filter(|name| !name.is_empty()).map(Chip::named).transpose()
    }

    pub(crate) fn flag(&self) -> Option<String> {
        self.soc.as_ref().map(|soc| format!("--soc={soc}"))
    }

    pub(crate) fn or_default(&self, settings: &Settings) -> Result<Chip> {
        self.named()?.map_or_else(|| settings.chip(), Ok)
    }
}

/// Where kernels run.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct DeviceFlag {
    /// auto, sim, npu or ssh://HOST [default: auto]
    #[arg(long, env = "CANNBOT_DEVICE")]
    device: Option<String>,

    /// With npu or ssh://HOST, work inside this running Docker container
    #[arg(long, value_name = "NAME", env = "CANNBOT_CONTAINER")]
    container: Option<String>,

    /// Use this card, even if it is busy [default: the first that is healthy and idle]
    #[arg(long, value_name = "N", env = "CANNBOT_CARD")]
    card: Option<u32>,

    /// Stop a run on a card after this long [default: 180]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    device_timeout: Option<u64>,

    #[arg(long, hide = true)]
    assigned_card: Option<u32>,
}

impl DeviceFlag {
    pub(crate) fn is_given(&self) -> bool {
        self.device.is_some()
    }
}

/// Which model plays the roles. With none, none is called.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct ModelFlags {
    /// The model, such as deepseek-chat or ollama/qwen3:8b; its key goes in CANNBOT_API_KEY
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,

    /// Where the model is served
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
}

impl ModelFlags {
    pub(crate) fn flags(&self) -> Vec<String> {
        let flags = [("model", &self.model), ("base-url", &self.base_url)].into_iter();
        flags.filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    out: Option<PathBuf>,
    soc: Option<String>,
    pub(crate) device: DeviceChoice,
    pub(crate) model: ModelConfig,
    pub(crate) roles: BTreeMap<String, ModelConfig>,
    pub(crate) budget: Limits,
}

/// One `cannbot.yaml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SettingsFile {
    #[serde(rename = "format")]
    _format: Option<u32>,
    /// Where operators go.
    out: Option<PathBuf>,
    /// The chip, such as Ascend910B2.
    soc: Option<String>,
    /// auto, sim, npu or ssh://HOST.
    device: Option<String>,
    /// The running Docker container in which that device has its CANN.
    container: Option<String>,
    /// The model of every role that has none of its own.
    model: Option<String>,
    provider: Option<String>,
    base_url: Option<String>,
    #[schemars(with = "Option<String>")]
    api_key: Option<ApiKey>,
    context_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
    extra_body: Option<Map<String, Value>>,
    retries: Option<u32>,
    backoff_seconds: Option<f64>,
    idle_seconds: Option<f64>,
    timeout_seconds: Option<f64>,
    /// What is different for one role.
    roles: BTreeMap<String, ModelConfig>,
    /// What the models of one run may spend.
    budget: Option<Limits>,
}

impl Settings {
    pub(crate) fn load() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let project = SettingsFile::read(Path::new(FILE_NAME))?;
        let user = config_dir().map_or(Ok(SettingsFile::default()), |dir| SettingsFile::read(&dir.join(FILE_NAME)))?;
        let variables = ModelConfig {
            model: variable("CANNBOT_MODEL"),
            provider: variable("CANNBOT_PROVIDER"),
            base_url: variable("CANNBOT_BASE_URL"),
            api_key: variable("CANNBOT_API_KEY").map(ApiKey::from),
            ..ModelConfig::default()
        };
        Ok(Self {
            model: variables.or(&project.model_config().or(&user.model_config())),
            out: project.out.or(user.out),
            soc: project.soc.or(user.soc),
            device: DeviceChoice {
                device: project.device.or(user.device),
                container: project.container.or(user.container),
                ..DeviceChoice::default()
            },
            roles: user.roles.into_iter().chain(project.roles).collect(),
            budget: project.budget.or(user.budget).unwrap_or_default(),
        })
    }

    #[must_use]
    pub(crate) fn with_model(mut self, flags: &ModelFlags) -> Self {
        let ModelFlags { model, base_url } = flags.clone();
        // The variable's key is the user's word for this very call, wherever the flags send it.
        let api_key = std::env::var("CANNBOT_API_KEY").ok().filter(|key| !key.trim().is_empty()).map(ApiKey::from);
        self.model = ModelConfig { model, base_url, api_key, ..ModelConfig::default() }.or(&self.model);
        self
    }

    pub(crate) fn with_device(mut self, flags: &DeviceFlag) -> Result<Self> {
        let (DeviceFlag { device, container, card, device_timeout, assigned_card }, below) =
            (flags.clone(), self.device);
        let container = container.or(below.container).filter(|name| !name.is_empty());
        self.device = DeviceChoice {
            device: device.or(below.device),
            container,
            card: card.or(below.card),
            limit_s: device_timeout.or(below.limit_s),
            assigned: assigned_card,
        };
        self.device.check().map(|()| self)
    }

    pub(crate) fn model_for(&self, role: &str) -> Option<ModelConfig> {
        let config = self.roles.get(role).map_or_else(|| self.model.clone(), |own| self.model.for_role(own));
        let is_named = config.model.as_ref().is_some_and(|name| !name.is_empty() && name != "none");
        (is_named && path_variable(NO_MODEL).is_none()).then_some(config)
    }

    /// Where operators go.
    pub(crate) fn out(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| "ops".into())
    }

    /// The chip that the user named: the one `given` in a flag or a request, else that of the settings files.
    pub(crate) fn named_chip(&self, given: Option<Chip>) -> Result<Option<Chip>> {
        given.map(Ok).or_else(|| self.soc.as_deref().map(Chip::named)).transpose()
    }

    /// The chip that is `wanted`, else that of the rig's card, else [`Self::chip`].
    pub(crate) fn chip_for(&self, wanted: Option<Chip>, rig: Option<&Rig>) -> Result<Chip> {
        wanted.or_else(|| rig?.chip()).map_or_else(|| self.chip(), Ok)
    }

    /// The chip of the settings files, else the detected one, else the default.
    pub(crate) fn chip(&self) -> Result<Chip> {
        // On a machine whose own chip is not modelled, the simulator is still of use.
        let detected = || Npu::find()?.modelled_chip().ok()?;
        Ok(self.named_chip(None)?.or_else(detected).unwrap_or_default())
    }
}

/// An empty variable is not set.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn config_home() -> Option<PathBuf> {
    path_variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The user's own folder of settings.
pub(crate) fn config_dir() -> Option<PathBuf> {
    Some(config_home()?.join("cannbot"))
}

impl SettingsFile {
    fn read(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::default());
        }
        let source = text::read(path, yaml::MAX_BYTES)?;
        if yaml::is_blank(&source) {
            return Ok(Self::default());
        }
        let parse = || {
            yaml::check_format(&source, FORMAT)?;
            let file: Self = yaml::parse(&source)?;
            let at_soc = |error: Error| error.at(&source, yaml::span(&source, &[Step::Value("soc")]));
            file.soc.as_deref().map(Chip::named).transpose().map_err(at_soc)?;
            Ok(file)
        };
        // An error would quote its line, and that may be the one with the key.
        parse()
            .map_err(|error: Error| if source.text.contains("key") { Error::input(error.to_string()) } else { error })
    }

    fn model_config(&self) -> ModelConfig {
        ModelConfig {
            model: self.model.clone(),
            provider: self.provider.clone(),
            base_url: self.base_url.clone(),
            api_key: self.api_key.clone(),
            context_tokens: self.context_tokens,
            max_output_tokens: self.max_output_tokens,
            extra_body: self.extra_body.clone(),
            retries: self.retries,
            backoff_seconds: self.backoff_seconds,
            idle_seconds: self.idle_seconds,
            timeout_seconds: self.timeout_seconds,
        }
    }
}
