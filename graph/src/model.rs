//! A model as its file has it, with what a user must supply.

use std::collections::HashSet;
use std::path::Path;

use cannbot_base::{DType, Error, Result, npy, text};
use cannbot_onnx::{Constant, checked_dims, proto};
use cannbot_spec::import::names;
use indexmap::IndexMap;

/// Later ones may have changed what an operator means.
const NEWEST_OPSET: i64 = 28;

/// By the names of a model's inputs or outputs.
pub type Tensors = IndexMap<String, Constant>;

pub struct Model {
    /// The file's, as a plain word.
    pub name: String,
    /// The version of ONNX's own operators.
    pub opset: i64,
    pub(crate) proto: proto::Model,
    /// Those of the graph that have no initializer.
    pub(crate) inputs: Vec<proto::ValueInfo>,
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::new(&stem, cannbot_onnx::read(path)?).map_err(|error| error.context(path.display()))
    }

    pub(crate) fn new(name: &str, proto: proto::Model) -> Result<Self> {
        let graph = proto.graph.as_ref().expect("a model that was read has a graph");
        let standard = proto.opset_import.iter().find(|set| matches!(&*set.domain, "" | "ai.onnx"));
        let opset = match standard.map(|set| set.version) {
            Some(version @ 1..=NEWEST_OPSET) => version,
            Some(version) => {
                return Err(Error::input(format!(
                    "it has opset {version}, and the newest that is known is {NEWEST_OPSET}"
                ))
                .with_help("export it with opset 17, which ATC takes too"));
            }
            None if proto.opset_import.is_empty() => {
                return Err(Error::input("it names no opset: it may be cut short"));
            }
            None => 0,
        };
        for tensor in graph.input.iter().chain(&graph.output).chain(&graph.value_info) {
            // Some exporters write -1 for a size that is open.
            let fixed = tensor.dimensions().unwrap_or_default().iter().filter_map(|dim| dim.dim_value);
            checked_dims(&Vec::from_iter(fixed.filter(|&size| size != -1)))
                .map_err(|error| error.context(format!("the tensor `{}`", tensor.name.escape_debug())))?;
        }
        let mut taken: HashSet<&str> = graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let inputs = graph.input.iter().filter(|input| taken.insert(&input.name)).cloned().collect();
        Ok(Self { name: names::word(name, "model"), opset, proto, inputs })
    }

    pub(crate) fn graph(&self) -> &proto::Graph {
        self.proto.graph.as_ref().expect("a model that was read has a graph")
    }

    pub fn input_names(&self) -> Vec<&str> {
        self.inputs.iter().map(|input| &*input.name).collect()
    }

    pub fn output_names(&self) -> Vec<&str> {
        self.graph().output.iter().map(|output| &*output.name).collect()
    }

    pub(crate) fn input(&self, name: &str) -> Result<&proto::ValueInfo> {
        self.inputs.iter().find(|input| input.name == name).ok_or_else(|| {
            let known = text::join(self.input_names().into_iter().map(str::escape_debug), ", ");
            Error::input(format!("the model has no input `{name}`")).with_help(format!("its inputs are: {known}"))
        })
    }

    /// A `.npy` file for each input. NumPy has no bfloat16, so that travels as float32.
    pub fn read_inputs(&self, files: &[(&str, &Path)]) -> Result<Tensors> {
        let mut tensors = Tensors::new();
        for &(name, path) in files {
            let lacking = |lacked| Error::input(format!("the input `{name}` is {lacked}, which the chip lacks"));
            let (wanted, tensor) = (dtype_of(self.input(name)?).map_err(lacking)?, Constant::from(npy::read(path)?));
            let tensor = match (wanted, tensor.dtype()) {
                (DType::BFloat16, DType::Float32) => tensor.cast(DType::BFloat16),
                (wanted, found) if wanted != found => {
                    let numpy = wanted.name().replace("bfloat16", "float32");
                    return Err(Error::input(format!("{} is {found}, and `{name}` must be {wanted}", path.display()))
                        .with_help(format!("save it with .astype(numpy.{numpy})")));
                }
                _ => tensor,
            };
            if tensors.insert(name.to_owned(), tensor).is_some() {
                return Err(Error::input(format!("the input `{name}` is given twice")));
            }
        }
        match self.input_names().into_iter().find(|name| !tensors.contains_key(*name)).map(str::escape_debug) {
            Some(name) => Err(Error::input(format!("the input `{name}` is missing"))),
            None => Ok(tensors),
        }
    }
}

/// The error names what the chip lacks.
pub(crate) fn dtype_of(tensor: &proto::ValueInfo) -> Result<DType, String> {
    proto::dtype(tensor.tensor_type().ok_or("a sequence, a map or an optional")?.elem_type.into())
}
