//! A tensor whose elements are known. It shares them, with its copies and with the file that it came from.

use cannbot_base::{DType, Error, Result, Shape, Tensor};
use prost::bytes::Bytes;

use crate::proto;

/// The most that one tensor of a model may have.
pub const MAX_ELEMENTS: u64 = 1 << 32;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Constant {
    dtype: DType,
    shape: Shape,
    bytes: Bytes,
}

/// Sizes that a tensor can have.
pub fn checked_dims(dims: &[i64]) -> Result<Vec<u64>> {
    let sizes: Option<Vec<u64>> = dims.iter().map(|&dim| u64::try_from(dim).ok()).collect();
    let shown = || format!("{:?}", &dims[..dims.len().min(2 * Shape::MAX_RANK)]);
    let sizes = sizes.ok_or_else(|| Error::input(format!("the shape {} has a negative dimension", shown())))?;
    match sizes.iter().try_fold(1u64, |product, &size| product.checked_mul(size.max(1))) {
        Some(..=MAX_ELEMENTS) => Ok(sizes),
        _ => Err(Error::input(format!("the shape {} is over the limit of 2^32 elements", shown()))),
    }
}

impl proto::Tensor {
    /// Moves the elements of a dtype that the chip has into `raw_data`, and checks that all are there.
    pub(crate) fn normalise(&mut self) -> Result<()> {
        let elements: u64 = checked_dims(&self.dims)?.iter().product();
        let Ok(dtype) = proto::dtype(self.data_type.into()) else { return Ok(()) };
        let (floats, narrow, wide) = (
            std::mem::take(&mut self.float_data),
            std::mem::take(&mut self.int32_data),
            std::mem::take(&mut self.int64_data),
        );
        let raw = self.raw_data.take().filter(|raw| !raw.is_empty()).unwrap_or_else(|| match dtype {
            DType::Float32 => floats.into_iter().flat_map(f32::to_le_bytes).collect(),
            DType::Int64 => wide.into_iter().flat_map(i64::to_le_bytes).collect(),
            _ => narrow.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.bytes())).collect(),
        });
        let (needed, found) = (elements * dtype.bytes() as u64, self.raw_data.insert(raw).len() as u64);
        match needed == found {
            true => Ok(()),
            false => Err(Error::input(format!("{dtype}{:?} takes {needed} bytes, and it has {found}", self.dims))),
        }
    }
}

impl Constant {
    /// Of a model that was read. The error names what the chip lacks.
    pub fn of(tensor: &proto::Tensor) -> Result<Self, String> {
        let dtype = proto::dtype(tensor.data_type.into())?;
        let shape = Shape::new(tensor.dims.iter().map(|&dim| dim as u64).collect());
        let shape = shape.map_err(|_| format!("{} dimensions", tensor.dims.len()))?;
        Ok(Self { dtype, shape, bytes: tensor.raw_data.clone().unwrap_or_default() })
    }

    pub fn to_proto(&self, name: &str) -> proto::Tensor {
        proto::Tensor {
            name: name.to_owned(),
            dims: self.shape.dims().iter().map(|&dim| dim.cast_signed()).collect(),
            data_type: proto::data_type(self.dtype),
            raw_data: Some(self.bytes.clone()),
            ..proto::Tensor::default()
        }
    }

    pub fn from_bytes(dtype: DType, shape: Shape, bytes: Vec<u8>) -> Self {
        assert_eq!(bytes.len() as u64, shape.bytes(dtype), "the bytes of {dtype}{shape}");
        Self { dtype, shape, bytes: bytes.into() }
    }

    pub fn from_floats(shape: Shape, values: &[f32]) -> Self {
        let bytes = Vec::from_iter(values.iter().map(|value| value.to_le_bytes()));
        Self::from_bytes(DType::Float32, shape, bytes.into_flattened())
    }

    /// Of int64.
    pub fn from_integers(shape: Shape, values: &[i64]) -> Self {
        Self::from_bytes(DType::Int64, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn to_tensor(&self) -> Tensor {
        Tensor::from_bytes(self.dtype, self.shape.clone(), self.bytes.to_vec()).expect("its bytes were counted")
    }

    pub fn floats(&self) -> Vec<f32> {
        match self.dtype {
            DType::Float32 => self.bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            _ => self.to_tensor().values().map(|value| value as f32).collect(),
        }
    }

    pub fn integers(&self) -> Vec<i64> {
        match self.dtype {
            DType::Int64 => self.bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect(),
            _ => self.to_tensor().values().map(|value| value as i64).collect(),
        }
    }

    /// Its element, if it has just one.
    pub fn only(&self) -> Option<f64> {
        (self.shape.elements() == 1).then(|| self.to_tensor().get(0))
    }

    /// The shape has as many elements.
    #[must_use]
    pub fn reshaped(&self, shape: Shape) -> Self {
        assert_eq!(shape.elements(), self.shape.elements());
        Self { shape, ..self.clone() }
    }

    #[must_use]
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == self.dtype { self.clone() } else { self.to_tensor().cast(dtype).into() }
    }
}

impl From<Tensor> for Constant {
    fn from(tensor: Tensor) -> Self {
        Self::from_bytes(tensor.dtype(), tensor.shape().clone(), tensor.bytes().to_vec())
    }
}
