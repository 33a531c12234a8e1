//! What the inputs of a model's layers look like on real data, for quantising them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cannbot_base::{Cancel, Error, Result};
use cannbot_onnx::Constant;
use cannbot_spec::import::names;

use crate::definition::Specs;
use crate::gear::Gear;
use crate::ir::Node;
use crate::model::{Model, Tensors};
use crate::plan::Simplified;
use crate::reference::{self, Known};
use crate::switches::Switches;
use crate::{lower, run};

const MAX_SAMPLES: usize = 4096;

/// Of one channel of a layer's input, over all samples.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Channel {
    pub(crate) least: f32,
    pub(crate) most: f32,
    sum: f64,
    count: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Calibration {
    pub samples: usize,
    /// By the layer's place in the file.
    pub(crate) layers: HashMap<usize, Vec<Channel>>,
}

impl Channel {
    pub(crate) fn mean(self) -> f64 {
        self.sum / self.count.max(1) as f64
    }
}

impl Calibration {
    /// The folder has a `.npy` file for each sample, or a folder with one for each input.
    pub fn read(model: &Model, folder: &Path, cancel: &Cancel, progress: &dyn Fn(usize, usize)) -> Result<Self> {
        let (samples, mut calibration, mut specs) = (samples_in(folder)?, Self::default(), Specs::default());
        for (done, sample) in samples.iter().enumerate() {
            progress(done, samples.len());
            let added =
                read_sample(model, sample).and_then(|tensors| calibration.add(model, &tensors, &mut specs, cancel));
            added.map_err(|error| error.context(format!("the calibration sample {}", sample.display())))?;
        }
        Ok(calibration)
    }

    pub(crate) fn add(&mut self, model: &Model, inputs: &Tensors, specs: &mut Specs, cancel: &Cancel) -> Result<()> {
        let lowered = lower::lower(model, &Gear::of_tensors(model, inputs)?, Some(inputs), specs, cancel)?;
        run::check_supported(&lowered.unsupported)?;
        let Simplified { graph, .. } = Simplified::of(&lowered, &Switches::default());
        let mut known: Known = graph.inputs.iter().map(|&input| (input, inputs[&graph[input].name].clone())).collect();
        self.samples += 1;
        let observe = |node: &Node, known: &Known| {
            cancel.check()?;
            let input = node.layer().and_then(|layer| Some((layer.trailing, known.get(&node.operands[0].value)?)));
            input.map_or(Ok(()), |(trailing, input)| self.observe(node.sources[0], trailing, input))
        };
        reference::evaluate(&graph, &Vec::from_iter(&graph.nodes), &mut known, |_| false, specs, observe)
    }

    fn observe(&mut self, layer: usize, trailing: usize, input: &Constant) -> Result<()> {
        let (dims, values) = (input.shape().dims(), input.floats());
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::input("with it, a layer's input has an infinity or a NaN"));
        }
        let (count, inner) =
            (dims[dims.len() - 1 - trailing] as usize, dims[dims.len() - trailing..].iter().product::<u64>());
        let channels = self.layers.entry(layer).or_default();
        channels.resize(count, Channel::default());
        for (at, run) in values.chunks(inner.max(1) as usize).enumerate() {
            let channel = &mut channels[at % count];
            for &value in run {
                (channel.least, channel.most) = (channel.least.min(value), channel.most.max(value));
                (channel.sum, channel.count) = (channel.sum + f64::from(value), channel.count + 1);
            }
        }
        Ok(())
    }
}

/// Sorted, and without what is hidden or is no tensor.
fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(|cause| Error::unreadable(folder, &cause))?.flatten();
    let visible = entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.']) && entry.file_name() != "__MACOSX");
    let is_tensor =
        |path: &PathBuf| path.is_dir() || path.extension().is_some_and(|own| own.eq_ignore_ascii_case("npy"));
    let mut paths = Vec::from_iter(visible.map(|entry| entry.path()).filter(is_tensor).take(MAX_SAMPLES + 1));
    paths.sort();
    Ok(paths)
}

fn samples_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let samples = entries_of(folder)?;
    match samples.len() {
        0 => Err(Error::input(format!("{} holds no calibration tensors", folder.display()))
            .with_help("put a .npy file there for each sample, or a folder with INPUT.npy for each input")),
        1..=MAX_SAMPLES => Ok(samples),
        _ => Err(Error::input(format!("{} holds more samples than the limit of {MAX_SAMPLES}", folder.display()))),
    }
}

fn read_sample(model: &Model, sample: &Path) -> Result<Tensors> {
    let inputs = model.input_names();
    if !sample.is_dir() {
        return match inputs[..] {
            [only] => model.read_inputs(&[(only, sample)]),
            _ => Err(Error::input(format!("it is one tensor, and the model has {} inputs", inputs.len()))
                .with_help("give each sample a folder, with INPUT.npy for each input")),
        };
    }
    // An input's name may hold what a file's cannot.
    let files = entries_of(sample)?;
    let file_of = |name: &str, spell: fn(&str) -> String| {
        files.iter().find(|file| spell(&file.file_stem().unwrap_or_default().to_string_lossy()) == spell(name))
    };
    let find =
        |name| Some((name, file_of(name, str::to_owned).or(file_of(name, |own| names::word(own, "x")))?.as_path()));
    model.read_inputs(&Vec::from_iter(inputs.into_iter().filter_map(find)))
}
