//! One run of python/driver.py, in the sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use cannbot_base::{DType, Error, Result, Shape, Tensor};
use cannbot_device::sim::Limits;
use cannbot_spec::import::{self, Graph};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Call;

const SCRIPTS: [(&str, &str); 9] = [
    ("driver.py", include_str!("python/driver.py")),
    ("answers.py", include_str!("python/answers.py")),
    ("axes.py", include_str!("python/axes.py")),
    ("calls.py", include_str!("python/calls.py")),
    ("examine.py", include_str!("python/examine.py")),
    ("serving.py", include_str!("python/serving.py")),
    ("sizes.py", include_str!("python/sizes.py")),
    ("sources.py", include_str!("python/sources.py")),
    ("work.py", include_str!("python/work.py")),
];
const EXIT_ENVIRONMENT: i32 = 3;
const TIME_VARIABLE: &str = "CANNBOT_IMPORT_SECONDS";
/// The time limit is this, and so much more for each call.
const BASE_SECONDS: u64 = 120;
const SECONDS_PER_CALL: u64 = 30;
const INSTALL: &str = "install what is missing (`pip install torch`), or set CANNBOT_PYTHON to a Python that has it";

#[derive(Serialize)]
pub(super) struct Request<'a> {
    pub(super) file: &'a str,
    #[serde(skip)]
    pub(super) files: &'a BTreeMap<String, String>,
    /// Where else the file's own imports are looked for.
    pub(super) folders: &'a [&'a Path],
    pub(super) function: Option<&'a str>,
    pub(super) calls: &'a [Call],
    pub(super) seed: u64,
    /// These two are for deciding the sizes. With 0, the calls have theirs, and no graph is wanted.
    pub(super) max_elements: u64,
    pub(super) buffer_bytes: u64,
}

#[derive(Deserialize)]
pub(super) struct Reply {
    pub(super) torch: String,
    /// Of the module or function.
    pub(super) name: String,
    pub(super) neighbours: Vec<String>,
    pub(super) calls: Vec<Replied>,
}

#[derive(Deserialize)]
pub(super) struct Replied {
    pub(super) graph: Option<Graph>,
    pub(super) sizes: Value,
    pub(super) answers: Vec<Answer>,
}

/// One set of inputs, and what the code makes of them. Names are Python's.
#[derive(Debug, Deserialize)]
pub(super) struct Answer {
    pub(super) is_signed: bool,
    pub(super) in_float64: bool,
    pub(super) inputs: IndexMap<String, Saved>,
    /// As text, since JSON has no infinities.
    pub(super) numbers: IndexMap<String, String>,
    pub(super) returned: Vec<Given>,
    pub(super) changed: IndexMap<String, Given>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Given {
    pub(super) expected: Saved,
    /// Computed in float32.
    pub(super) baseline: Saved,
}

#[derive(Debug, Deserialize)]
pub(super) struct Saved {
    file: String,
    dtype: String,
    shape: Vec<u64>,
    /// `None` if the chip has no such tensor.
    #[serde(skip)]
    pub(super) tensor: Option<Tensor>,
}

impl Answer {
    pub(super) fn shapes(&self) -> IndexMap<String, Shape> {
        let shape = |(name, saved): (&String, &Saved)| Some((name.clone(), saved.tensor.as_ref()?.shape().clone()));
        self.inputs.iter().filter_map(shape).collect()
    }

    fn load(&mut self, folder: &Path) {
        let results = self.returned.iter_mut().chain(self.changed.values_mut());
        for saved in self.inputs.values_mut().chain(results.flat_map(|own| [&mut own.expected, &mut own.baseline])) {
            saved.tensor = DType::parse(&saved.dtype).and_then(|dtype| {
                let shape = Shape::new(saved.shape.clone()).ok()?;
                Tensor::from_bytes(dtype, shape, fs::read(folder.join(Path::new(&saved.file).file_name()?)).ok()?).ok()
            });
        }
    }
}

impl Request<'_> {
    pub(super) fn send(&self) -> Result<Reply> {
        let scratch = cannbot_base::fs::scratch_dir()?;
        let folder = scratch.path();
        let write = |name: &str, contents: &str| cannbot_base::fs::write(&folder.join(name), contents);
        SCRIPTS.iter().chain(&import::SCRIPTS).try_for_each(|(name, text)| write(&format!("scripts/{name}"), text))?;
        self.files.iter().try_for_each(|(name, text)| write(&format!("source/{name}"), text))?;
        write("request.json", &serde_json::to_string(self).map_err(|cause| Error::input(cause.to_string()))?)?;

        let limits = Limits { time: self.time_limit()?, ..Limits::default() };
        let ran = cannbot_device::python::run(&folder.join("scripts/driver.py"), folder, &limits)?;
        match (fs::read_to_string(folder.join("failure.txt")), fs::read(folder.join("reply.json"))) {
            (Ok(failure), _) if ran.exit_code == Some(EXIT_ENVIRONMENT) => {
                Err(Error::environment(failure).with_help(INSTALL))
            }
            (Ok(failure), _) => Err(Error::input(failure)),
            (_, Ok(json)) => {
                let mut reply: Reply = serde_json::from_slice(&json)
                    .map_err(|cause| Error::input(format!("its graph cannot be read: {cause}")))?;
                reply.calls.iter_mut().flat_map(|call| &mut call.answers).for_each(|answer| answer.load(folder));
                Ok(reply)
            }
            _ => {
                let cause = ran.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it ended the process");
                Err(Error::input(format!("Python did not finish: {cause}")).with_help(format!(
                    "the file runs in a sandbox, without the network or other processes; {TIME_VARIABLE} is its time limit"
                )))
            }
        }
    }

    fn time_limit(&self) -> Result<Duration> {
        let seconds = match std::env::var(TIME_VARIABLE) {
            Ok(text) => {
                text.parse().map_err(|_| Error::input(format!("{TIME_VARIABLE} is not a number of seconds")))?
            }
            Err(_) => BASE_SECONDS + SECONDS_PER_CALL * self.calls.len() as u64,
        };
        Ok(Duration::from_secs(seconds))
    }
}
