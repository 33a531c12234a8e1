//! Calling an operator's host program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cannbot_base::profile::LaunchProfile;
use cannbot_base::rules::gates::{BAD_TILING_REPORT, MISSING_OUTPUT, OUTPUT_NOT_FROM_KERNEL};
use cannbot_base::rules::process::NONZERO_EXIT;
use cannbot_base::{DType, Error, Finding, Result, Shape, Tensor};
use cannbot_device::npu::{EXIT_REFUSED, Slot};
use cannbot_device::sim::{Limits, Program, RunOptions};
use cannbot_spec::{Binding, Spec};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::suite::Case;

/// A run gets the default time limit, and this much more for each GiB of its tensors.
const TIME_PER_GIB: Duration = Duration::from_secs(600);
/// Keeps a command line well within the system's limit.
const SHAPES_PER_PROCESS: usize = 512;

/// What the host prints for `--describe`. The lengths count elements of the flattened first output.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiling {
    pub branch: String,
    pub cores: u32,
    #[serde(default)]
    pub core_length: Option<u64>,
    #[serde(default)]
    pub tile_length: Option<u64>,
    #[serde(default)]
    pub bypasses_l2: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reached: Vec<String>,
    /// All that the kernel has.
    #[serde(default, skip_serializing)]
    pub branches: Vec<String>,
}

/// One stage of a kernel, whose work is a matrix that is cut into tiles.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    pub schedule: String,
    pub cores: u64,
    pub rows: u64,
    pub columns: u64,
    pub tile_rows: u64,
    pub tile_columns: u64,
    /// Of a matrix product: how many terms each result sums, and how many of them a tile holds.
    #[serde(skip_serializing_if = "is_zero")]
    pub depth: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub tile_depth: u64,
    pub in_slots: u32,
    pub out_slots: u32,
    pub bypasses_l2: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tiling {
    /// The branches that this shape takes.
    pub fn reached(&self) -> &[String] {
        if self.reached.is_empty() { std::slice::from_ref(&self.branch) } else { &self.reached }
    }

    /// Of a core that has a full share.
    pub fn tiles(&self) -> u64 {
        self.lengths().map_or(0, |(core, tile)| core.div_ceil(tile))
    }

    /// Where no tile is stated, a core's share counts as one.
    pub(crate) fn lengths(&self) -> Option<(u64, u64)> {
        self.core_length.zip(self.tile_length.or(self.core_length)).filter(|&(core, tile)| core > 0 && tile > 0)
    }
}

/// A built operator.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub spec: &'a Spec,
    pub program: &'a Program,
}

pub enum Input<'a> {
    Tensor(&'a Tensor),
    /// A `.npy` file that ends in the elements, just as the device wants them.
    File(PathBuf),
    /// An optional input, which the host fills with its default.
    Omitted,
}

/// One finished call. Its outputs are files, removed when it is dropped.
pub struct Call {
    scratch: TempDir,
    pub findings: Vec<Finding>,
    pub launches: Vec<LaunchProfile>,
    /// Whether the program ended well and left every output.
    pub is_complete: bool,
    /// What the host said, if it refused the call or the kernel reported its inputs.
    pub refusal: Option<String>,
}

impl Call {
    /// The findings but the one that only tells of a refusal's exit code.
    pub fn findings_beside_refusal(&self) -> Vec<Finding> {
        let is_refusal = |finding: &&Finding| self.refusal.is_some() && finding.rule == &NONZERO_EXIT;
        self.findings.iter().filter(|finding| !is_refusal(finding)).cloned().collect()
    }

    pub fn output_path(&self, index: usize) -> PathBuf {
        self.scratch.path().join(output_file(index))
    }

    pub fn output(&self, index: usize, dtype: DType, shape: &Shape) -> Result<Tensor> {
        let path = self.output_path(index);
        Tensor::from_bytes(
            dtype,
            shape.clone(),
            std::fs::read(&path).map_err(|cause| Error::io("read", &path, &cause))?,
        )
    }
}

pub(crate) fn input_file(index: usize) -> String {
    format!("input{index}.bin")
}

fn output_file(index: usize) -> String {
    format!("output{index}.bin")
}

pub(crate) fn as_text(args: &[OsString]) -> Vec<String> {
    args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect()
}

impl Host<'_> {
    /// The tiling of each case, or the findings that say why the host gave none.
    pub fn describe(&self, cases: &[Case]) -> Result<Result<Vec<Tiling>, Vec<Finding>>> {
        self.describe_bound(&cases.iter().map(|case| case.bind(self.spec)).collect::<Result<Vec<_>>>()?)
    }

    pub(crate) fn describe_bound<'b>(
        &self,
        bindings: impl IntoIterator<Item = &'b Binding>,
    ) -> Result<Result<Vec<Tiling>, Vec<Finding>>> {
        let mut tilings = Vec::new();
        for some in bindings.into_iter().collect::<Vec<_>>().chunks(SHAPES_PER_PROCESS) {
            match self.describe_at_once(&Vec::from_iter(some.iter().map(|case| self.problem_args(case))))? {
                Ok(described) => tilings.extend(described),
                Err(findings) => return Ok(Err(findings)),
            }
        }
        Ok(Ok(tilings))
    }

    /// Each of the cases is the host's arguments for it.
    pub(crate) fn describe_at_once(&self, cases: &[Vec<OsString>]) -> Result<Result<Vec<Tiling>, Vec<Finding>>> {
        let args = cases.iter().flat_map(|case| case.iter().cloned().chain(["--describe".into()])).collect();
        let scratch = cannbot_base::fs::scratch_dir()?;
        let ran = self.program.run(&RunOptions { args, ..RunOptions::in_folder(scratch.path()) })?;
        let tilings: Vec<Tiling> = ran.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Ok(match ran.exit_code {
            Some(0) if tilings.len() == cases.len() => Ok(tilings),
            Some(0) => Err(vec![Finding::new(
                &BAD_TILING_REPORT,
                format!("asked to describe {} shapes, the host printed {} readable lines", cases.len(), tilings.len()),
                "DescribeTiling must print one line of JSON with \"branch\" and \"cores\"",
            )]),
            _ => Err(ran.findings),
        })
    }

    pub(crate) fn limits(&self, binding: &Binding) -> Limits {
        let extra = TIME_PER_GIB.mul_f64(self.spec.bytes(binding) as f64 / f64::from(1 << 30));
        Limits { time: Limits::default().time + extra, ..Limits::default() }
    }

    pub(crate) fn problem_args(&self, binding: &Binding) -> Vec<OsString> {
        let shapes = self.spec.tensors().zip(binding.inputs.iter().chain(&binding.outputs));
        let shapes = shapes.map(|(tensor, shape)| ("--shape", format!("{}={}", tensor.name, shape.comma_separated())));
        let attrs =
            self.spec.attrs().keys().zip(&binding.attrs).map(|(name, value)| ("--attr", format!("{name}={value:?}")));
        let second = (!self.spec.second_dtypes.is_empty()).then(|| ("--second-dtype", binding.types.u.to_string()));
        let dtypes = [("--dtype", binding.types.t.to_string())].into_iter().chain(second);
        dtypes.chain(shapes).chain(attrs).flat_map(|(flag, value)| [flag.into(), value.into()]).collect()
    }

    pub fn call(&self, binding: &Binding, inputs: &[Input<'_>], threads: usize) -> Result<Call> {
        self.call_on(None, binding, inputs, threads)
    }

    /// On a card, or with none on the simulator.
    pub fn call_on(
        &self,
        card: Option<Slot<'_>>,
        binding: &Binding,
        inputs: &[Input<'_>],
        threads: usize,
    ) -> Result<Call> {
        let scratch = cannbot_base::fs::scratch_dir()?;
        let (mut args, mut sent) = (self.problem_args(binding), Vec::new());
        let mut name_file = |flag: &str, name: &str, path: &Path| {
            let mut value = OsString::from(format!("{name}="));
            value.push(path);
            args.extend([flag.into(), value]);
        };
        for (index, (decl, input)) in self.spec.inputs.iter().zip(inputs).enumerate() {
            let (name, path) = match input {
                Input::Omitted => continue,
                Input::File(path) => (format!("input{index}.npy"), path.clone()),
                Input::Tensor(tensor) => {
                    let path = scratch.path().join(input_file(index));
                    std::fs::write(&path, tensor.bytes()).map_err(|cause| Error::io("write", &path, &cause))?;
                    (input_file(index), path)
                }
            };
            name_file("--input", &decl.name, if card.is_some() { Path::new(&name) } else { &path });
            sent.push((name, path));
        }
        let outputs = Vec::from_iter((0..self.spec.outputs.len()).map(output_file));
        self.spec
            .outputs
            .iter()
            .zip(&outputs)
            .for_each(|(decl, file)| name_file("--output", &decl.name, Path::new(file)));

        let limits = self.limits(binding);
        let ran = match card {
            Some(card) => card.run(&as_text(&args), &sent, &outputs, scratch.path())?,
            None => self.program.run(&RunOptions { args, threads, limits, ..RunOptions::in_folder(scratch.path()) })?,
        };
        let said = ran.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        let said = said.trim_start_matches("error: ").replace(char::is_control, " ");
        let (is_complete, refusal) = (ran.exit_code == Some(0), (ran.exit_code == Some(EXIT_REFUSED)).then_some(said));
        let mut call = Call { scratch, findings: ran.findings, launches: ran.launches, is_complete, refusal };
        if call.is_complete {
            self.check_outputs(binding, &mut call, card.is_none());
        }
        Ok(call)
    }

    fn check_outputs(&self, binding: &Binding, call: &mut Call, sees_launches: bool) {
        let mut total = 0;
        for (index, (decl, shape)) in self.spec.outputs.iter().zip(&binding.outputs).enumerate() {
            let bytes = shape.bytes(decl.element.resolve(binding.types));
            total += bytes;
            if !call.output_path(index).symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == bytes) {
                let message = format!("the host did not save the {bytes} bytes of `{}`", decl.name);
                call.findings.push(Finding::new(
                    &MISSING_OUTPUT,
                    message,
                    "it must write each file that --output names",
                ));
                call.is_complete = false;
            }
        }
        if total > 0 && sees_launches && call.launches.is_empty() {
            let help = "the outputs must be computed on the device: the tiling's coreCount must be at least 1";
            call.findings.push(Finding::new(&OUTPUT_NOT_FROM_KERNEL, "no kernel was launched", help));
        }
    }
}
