//! Sizes for a model's open dimensions. A gear is one set of them, for which everything has a shape.

use cannbot_base::{Error, Result, Shape, text};
use cannbot_onnx::{checked_dims, proto};
use indexmap::IndexMap;

use crate::model::{Model, Tensors};

const MAX_GEARS: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct Gear {
    /// By the dimension's name. One without a name is called `INPUT:AXIS`.
    pub sizes: IndexMap<String, u64>,
    /// Those that nobody gave.
    pub assumed: Vec<String>,
    /// For each input. `None` for one that is no tensor of a dtype that the chip has.
    pub(crate) shapes: Vec<Option<Shape>>,
}

/// What a user has said about sizes.
#[derive(Debug, Clone, Default)]
pub struct Sizing {
    /// Inputs that have one shape in every gear.
    pub shapes: Vec<(String, Shape)>,
    pub gears: Vec<Vec<(String, u64)>>,
}

/// The name of a dimension that is open.
pub(crate) fn open_name(input: &str, axis: usize, dim: &proto::Dimension) -> Option<String> {
    let named = dim.dim_param.clone().filter(|name| !matches!(&**name, "" | "?" | "-1" | "None"));
    dim.dim_value.is_none_or(|size| size < 0).then(|| named.unwrap_or_else(|| format!("{input}:{axis}")))
}

/// A batch of one, of photographs or of short texts.
fn usual_size(axis: usize, rank: usize) -> u64 {
    match (axis, rank) {
        (0, 2..) => 1,
        (1, 4) => 3,
        (_, 4) => 224,
        _ => 128,
    }
}

impl Sizing {
    /// That of the given tensors comes first.
    pub fn gears(&self, model: &Model, given: Option<&Tensors>) -> Result<Vec<Gear>> {
        let mut gears = Vec::from_iter(given.map(|tensors| Gear::of_tensors(model, tensors)).transpose()?);
        let unnamed = (self.gears.is_empty() && (given.is_none() || !self.shapes.is_empty())).then(Vec::new);
        for sizes in self.gears.iter().chain(&unnamed) {
            let gear = Gear::new(model, &self.shapes, sizes)?;
            if gears.iter().all(|known| known.shapes != gear.shapes) {
                gears.push(gear);
            }
        }
        match gears.len() {
            ..=MAX_GEARS => Ok(gears),
            count => Err(Error::input(format!("{count} gears are over the limit of {MAX_GEARS}"))),
        }
    }
}

impl Gear {
    pub(crate) fn of_tensors(model: &Model, tensors: &Tensors) -> Result<Self> {
        let shapes = tensors.iter().map(|(name, tensor)| (name.clone(), tensor.shape().clone()));
        Self::new(model, &Vec::from_iter(shapes), &[])
    }

    pub(crate) fn new(model: &Model, shapes: &[(String, Shape)], sizes: &[(String, u64)]) -> Result<Self> {
        let (mut gear, open) = (Self::default(), open_names(model));
        for (name, size) in sizes {
            if !open.contains(name) {
                let known = if open.is_empty() { "none".to_owned() } else { text::join(&open, ", ") };
                return Err(Error::input(format!("the model has no open dimension `{name}`"))
                    .with_help(format!("its open dimensions: {}", known.escape_debug())));
            }
            gear.bind(name, *size)?;
        }
        shapes.iter().try_for_each(|(name, shape)| gear.fit(model.input(name)?, shape))?;
        for input in &model.inputs {
            let given = shapes.iter().find(|(name, _)| *name == input.name).map(|(_, shape)| Ok(shape.clone()));
            let is_usable = crate::model::dtype_of(input).is_ok();
            let shape = is_usable.then(|| given.unwrap_or_else(|| gear.shape_of(input))).transpose();
            gear.shapes
                .push(shape.map_err(|error| error.context(format!("the input `{}`", input.name.escape_debug())))?);
        }
        Ok(gear)
    }

    fn bind(&mut self, name: &str, size: u64) -> Result<()> {
        match self.sizes.insert(name.to_owned(), size).filter(|&other| other != size) {
            Some(other) => {
                Err(Error::input(format!("the dimension `{}` is both {other} and {size}", name.escape_debug())))
            }
            None => Ok(()),
        }
    }

    fn fit(&mut self, input: &proto::ValueInfo, shape: &Shape) -> Result<()> {
        let Some(dims) = input.dimensions() else { return Ok(()) };
        let open = Vec::from_iter(dims.iter().enumerate().map(|(axis, dim)| open_name(&input.name, axis, dim)));
        let agrees = |axis: usize| open[axis].is_some() || dims[axis].dim_value == Some(shape.dims()[axis] as i64);
        if dims.len() != shape.dims().len() || !(0..dims.len()).all(agrees) {
            let spelled =
                open.iter().zip(dims).map(|(name, dim)| name.clone().or(dim.dim_value.map(|own| own.to_string())));
            let (name, wanted) = (&input.name, text::join(spelled.flatten(), ", "));
            return Err(Error::input(format!(
                "`{name}` has the shape {shape}, and must be [{}]",
                wanted.escape_debug()
            )));
        }
        open.iter()
            .zip(shape.dims())
            .try_for_each(|(name, &size)| name.iter().try_for_each(|name| self.bind(name, size)))
    }

    fn shape_of(&mut self, input: &proto::ValueInfo) -> Result<Shape> {
        let unranked = || Error::input("the file states no shape for it").with_help("give one with --shape NAME=DIMS");
        let dims = input.dimensions().ok_or_else(unranked)?;
        let mut size = |(axis, dim): (usize, &proto::Dimension)| {
            let Some(name) = open_name(&input.name, axis, dim) else { return dim.dim_value.unwrap_or(0) };
            self.assumed.extend((!self.sizes.contains_key(&name)).then(|| name.clone()));
            i64::try_from(*self.sizes.entry(name).or_insert(usual_size(axis, dims.len()))).unwrap_or(i64::MAX)
        };
        Shape::new(checked_dims(&Vec::from_iter(dims.iter().enumerate().map(&mut size)))?)
    }

    /// The shape that a file states for any tensor, if the gear settles it.
    pub(crate) fn stated_shape(&self, tensor: &proto::ValueInfo) -> Option<Shape> {
        let size = |dim: &proto::Dimension| match dim.dim_value {
            Some(size) => u64::try_from(size).ok(),
            None => self.sizes.get(dim.dim_param.as_ref()?).copied(),
        };
        Shape::new(tensor.dimensions()?.iter().map(size).collect::<Option<_>>()?).ok()
    }

    /// `batch=1, seq=128`.
    pub fn label(&self) -> String {
        text::join(self.sizes.iter().map(|(name, size)| format!("{}={size}", name.escape_debug())), ", ")
    }
}

pub(crate) fn open_names(model: &Model) -> Vec<String> {
    let mut names = indexmap::IndexSet::new();
    for input in &model.inputs {
        let dims = input.dimensions().unwrap_or_default().iter().enumerate();
        names.extend(dims.filter_map(|(axis, dim)| open_name(&input.name, axis, dim)));
    }
    names.into_iter().collect()
}
