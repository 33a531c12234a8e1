//! The reference evaluator: the same walk over the IR in three kinds of arithmetic.

pub mod accuracy;
mod bilinear;
mod chain;
mod enclosure;
mod fold;
mod integer;
mod number;
mod offsets;
mod product;
mod structure;
mod walk;

use cannbot_base::{Error, Tensor};

pub use self::chain::each;
pub use self::enclosure::Enclosure;
pub use self::number::Number;
use self::number::Single;
use self::walk::Walk;
use crate::{Binding, Spec};

/// Why a call has no outputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    IndexOutOfRange { index: i64, length: usize },
    Misfit(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::input(match fault {
            Fault::IndexOutOfRange { index, length } => format!("the index {index} is outside an axis of {length}"),
            Fault::Misfit(message) => message,
        })
    }
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub outputs: Vec<Tensor>,
    /// Whether some int64 on the way does not fit the 32 bits that the chip holds it in.
    pub has_wide_integer: bool,
    /// Whether some computed factor of a product does not fit the 16-bit float that the Cube unit takes it in.
    pub has_wide_factor: bool,
}

/// For each element of an output, the least and the most that a correct float32 kernel could store.
#[derive(Debug, Clone)]
pub struct Bounds {
    pub low: Tensor,
    pub high: Tensor,
}

/// The outputs in float64 and exact integers, each rounded once to its dtype.
pub fn reference(spec: &Spec, binding: &Binding, inputs: &[Tensor]) -> Result<Vec<Tensor>, Fault> {
    answer(spec, binding, inputs).map(|answer| answer.outputs)
}

/// The reference, and whether the chip can reach it.
pub fn answer(spec: &Spec, binding: &Binding, inputs: &[Tensor]) -> Result<Answer, Fault> {
    let mut walk = Walk::<f64>::new(spec, binding, inputs);
    let outputs = walk.outputs::<1>()?.into_iter().flatten().collect();
    Ok(Answer { outputs, has_wide_integer: walk.has_wide_integer, has_wide_factor: walk.has_wide_factor })
}

/// The outputs with every operation, a whole sum being one, correctly rounded to float32, and the factors of
/// products to the dtype that the Cube unit takes.
pub fn working_precision(spec: &Spec, binding: &Binding, inputs: &[Tensor]) -> Result<Vec<Tensor>, Fault> {
    Ok(Walk::<Single>::new(spec, binding, inputs).outputs::<1>()?.into_iter().flatten().collect())
}

/// The outputs in intervals. Ends that are both NaN mean NaN, and from -inf to inf means anything.
pub fn bounds(spec: &Spec, binding: &Binding, inputs: &[Tensor]) -> Result<Vec<Bounds>, Fault> {
    let ends = Walk::<Enclosure>::new(spec, binding, inputs).outputs()?;
    Ok(ends.into_iter().map(|[low, high]| Bounds { low, high }).collect())
}
