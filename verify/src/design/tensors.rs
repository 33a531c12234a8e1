//! Inputs that are drawn as whole tensors, since an output depends on more than one point of them.

use cannbot_base::{DType, Result, Shape, Tensor};
use cannbot_spec::evaluate::{self, Answer, Fault};
use cannbot_spec::{Binding, Spec};
use fastrand::Rng;

use super::roles::{Role, Roles};
use super::values::{Domain, domains};
use crate::suite::{Case, Values};

/// Squares of this size can be summed in float32, and it fits float16.
const CEILING_IN_TOTALS: f64 = 3e4;
/// The product of two numbers of this size fits float16.
const CEILING_IN_PRODUCTS: f64 = 200.0;
/// With more infinities than one in so many, a product's inputs are too large.
const OVERFLOW_RARITY: usize = 256;
/// A product of draws stays within so many powers of two of 1, in any order.
const PRODUCT_REACH: f64 = 100.0;
/// With more NaNs than one in so many, ordinary values are outside the formula's domain.
const NAN_RARITY: usize = 4;
/// How many inputs are tried alone as the one that must be positive.
const MAX_SUSPECTS: usize = 6;

/// What an input without a range is held to, when free draws leave the formula's domain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Restraint {
    Free,
    Positive,
    /// Floats from 0 to 1, and integers from 1 to 2.
    Unit,
    /// The same floats, and integers all 0.
    Least,
    /// Floats that are halved so many times.
    Shrunk(i32),
}

struct Drawer<'a> {
    binding: &'a Binding,
    kind: Values,
    roles: Roles,
    domains: Vec<Domain>,
    /// The input that gets the shape of a row of -inf, an offset or peaks.
    main: Option<usize>,
    has_products: bool,
}

/// The freest draw that has an answer, and few NaNs in it unless the case is about those.
pub(super) fn inputs(
    spec: &Spec,
    binding: &Binding,
    case: &Case,
    seed: u64,
) -> Result<(Vec<Tensor>, Result<Answer, Fault>)> {
    let roles = Roles::new(spec, binding);
    let has_products = spec.has_products();
    let ceiling = match roles.line {
        _ if has_products => CEILING_IN_PRODUCTS,
        0 => f64::INFINITY,
        _ => CEILING_IN_TOTALS,
    };
    let domains = domains(spec, binding, case, &roles, ceiling)?;
    let free =
        || (0..domains.len()).filter(|&input| domains[input].range.is_none() && domains[input].constant.is_none());
    let floats = free().filter(|&input| domains[input].dtype.is_float());
    let floats =
        floats.filter(|&input| case.values != Values::Masked || !has_products || roles.inputs[input].can_mask());
    let main = floats.rev().max_by_key(|&input| binding.inputs[input].elements());
    let count = domains.len();
    let alone =
        |own| (0..count).map(|input| if input == own { Restraint::Positive } else { Restraint::Free }).collect();
    let mut plans: Vec<Vec<Restraint>> = free().take(MAX_SUSPECTS).filter(|_| count > 1).map(alone).collect();
    plans.extend([Restraint::Positive, Restraint::Unit, Restraint::Least].map(|all| vec![all; count]));

    let drawer = Drawer { binding, kind: case.values, roles, domains, main, has_products };
    let attempt = |plan: &[Restraint]| {
        let mut rng = Rng::with_seed(seed);
        let inputs: Vec<Tensor> = (0..count).map(|input| drawer.tensor(input, plan[input], &mut rng)).collect();
        let answer = evaluate::answer(spec, binding, &inputs);
        (drawer.flaw(&answer), inputs, answer)
    };
    let mut best = attempt(&vec![Restraint::Free; count]);
    if best.0 == Flaw::Overflow {
        plans = [2, 4, 6, 9].map(|halvings| vec![Restraint::Shrunk(halvings); count]).into();
    }
    for plan in plans {
        if best.0 == Flaw::None {
            break;
        }
        best = std::cmp::min_by_key(best, attempt(&plan), |(flaw, ..)| *flaw);
    }
    Ok((best.1, best.2))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    Overflow,
    ManyNans,
    NoAnswer,
}

impl Drawer<'_> {
    fn flaw(&self, answer: &Result<Answer, Fault>) -> Flaw {
        let has_many_nans = |output: &Tensor| {
            output.dtype().is_float() && output.values().filter(|own| own.is_nan()).count() * NAN_RARITY > output.len()
        };
        let overflows = |output: &Tensor| {
            let infinite = || output.values().filter(|own| own.is_infinite()).count();
            self.has_products && !self.kind.plants_infinities() && infinite() * OVERFLOW_RARITY > output.len()
        };
        match answer {
            _ if self.kind.is_stray_index() => Flaw::None,
            Ok(Answer { has_wide_integer: true, .. }) | Err(_) => Flaw::NoAnswer,
            Ok(answer) if !self.kind.is_special() && answer.outputs.iter().any(has_many_nans) => Flaw::ManyNans,
            Ok(answer) if answer.has_wide_factor || answer.outputs.iter().any(overflows) => Flaw::Overflow,
            Ok(_) => Flaw::None,
        }
    }

    fn tensor(&self, input: usize, restraint: Restraint, rng: &mut Rng) -> Tensor {
        let (domain, role, shape) = (&self.domains[input], self.roles.inputs[input], &self.binding.inputs[input]);
        let mut tensor = Tensor::from_fn(domain.dtype, shape.clone(), |_| match domain.dtype {
            _ if domain.constant.is_some() => domain.draw(rng, self.kind),
            DType::Bool => self.truth(rng),
            _ if domain.dtype.is_float() => self.real(domain, role, restraint, rng),
            _ => self.integer(domain, role, restraint, rng),
        });
        if tensor.is_empty() || domain.constant.is_some() {
            return tensor;
        } else if !domain.dtype.is_float() && restraint != Restraint::Least {
            self.plant_ends(&mut tensor, domain, role, rng);
        } else if domain.range.is_none() && domain.dtype.is_float() {
            self.plant_specials(&mut tensor, self.main == Some(input), rng);
        }
        if self.main == Some(input) && matches!(restraint, Restraint::Free | Restraint::Shrunk(_)) && role.factors <= 1
        {
            self.reshape_values(&mut tensor, rng);
        }
        let halvings = self.halvings(role, restraint);
        if halvings > 0 && domain.range.is_none() && domain.dtype.is_float() {
            (0..tensor.len()).for_each(|at| tensor.set(at, tensor.get(at) * 0.5f64.powi(halvings)));
        }
        tensor
    }

    fn halvings(&self, role: Role, restraint: Restraint) -> i32 {
        let is_as_drawn = matches!(self.kind, Values::Tiny | Values::Ties);
        let for_sum = if is_as_drawn { 0 } else { role.halvings() };
        for_sum + if let Restraint::Shrunk(halvings) = restraint { halvings } else { 0 }
    }

    /// Large and tiny are nearly all true and nearly all false, so that `all` and `any` of a row go both ways.
    fn truth(&self, rng: &mut Rng) -> f64 {
        let is_rare = rng.u64(..2 * self.roles.line.max(4)) == 0;
        f64::from(match self.kind {
            Values::Large => !is_rare,
            Values::Tiny => is_rare,
            _ => rng.bool(),
        })
    }

    fn real(&self, domain: &Domain, role: Role, restraint: Restraint, rng: &mut Rng) -> f64 {
        let value = match self.kind {
            _ if domain.range.is_some() => return domain.draw(rng, self.kind),
            _ if matches!(restraint, Restraint::Unit | Restraint::Least) => return 0.02 + 0.96 * rng.f64(),
            _ if role.factors > 1 && self.kind != Values::Ties => {
                let reach = (PRODUCT_REACH / role.factors as f64).min(1.0);
                (reach * (2.0 * rng.f64() - 1.0)).exp2().copysign(rng.f64() - 0.5)
            }
            Values::Ties if role.factors > 1 => factor(role, rng),
            Values::Infinite | Values::Nan => domain.draw(rng, Values::Signed),
            kind => domain.draw(rng, kind),
        };
        if restraint == Restraint::Positive { value.abs() } else { value }
    }

    fn integer(&self, domain: &Domain, role: Role, restraint: Restraint, rng: &mut Rng) -> f64 {
        let kind = match self.kind {
            Values::Large | Values::Edge if self.roles.totals_integers || restraint != Restraint::Free => {
                Values::Signed
            }
            kind => kind,
        };
        let value = match restraint {
            Restraint::Least => return domain.range.as_ref().map_or(0.0, |range| range.start.ceil().max(0.0)),
            Restraint::Free if role.is_guarded && role.indexes.is_some() && kind == Values::Edge && rng.bool() => {
                rng.choice(&self.roles.landmarks).map_or(0.0, |mark| mark.trunc())
            }
            _ if domain.range.is_some() => domain.draw(rng, kind),
            Restraint::Unit => rng.u8(1..=2).into(),
            _ if role.factors > 1 => factor(role, rng),
            Restraint::Free | Restraint::Shrunk(_) => domain.draw(rng, kind),
            Restraint::Positive => domain.draw(rng, kind).abs(),
        };
        if role.divides_integers && domain.dtype.round(value) == 0.0 { 1.0 } else { value }
    }

    /// Both ends of a range, a duplicate, and the index that a case wants outside its axis.
    fn plant_ends(&self, tensor: &mut Tensor, domain: &Domain, role: Role, rng: &mut Rng) {
        let last = tensor.len() - 1;
        if let Some(range) = domain.range.clone().map(super::values::within_reach).filter(|_| !role.divides_integers) {
            tensor.set(rng.usize(..=last), range.start.ceil());
            tensor.set(rng.usize(..=last), range.end.ceil() - 1.0);
            if last > 2 {
                let at = rng.usize(..last);
                tensor.set(at + 1, tensor.get(at));
            }
        }
        match (self.kind, role.indexes) {
            (Values::IndexPastEnd, Some(length)) => tensor.set(last, length as f64),
            (Values::IndexBeforeStart, Some(length)) => tensor.set(0, -1.0 - length as f64),
            _ => {}
        }
    }

    /// So rarely that most rows have none: one is enough to hide all else in its row.
    fn plant_specials(&self, tensor: &mut Tensor, is_main: bool, rng: &mut Rng) {
        let special = match self.kind {
            Values::Infinite => f64::INFINITY,
            Values::Nan => f64::NAN,
            _ => return,
        };
        let rarity = 2 * self.roles.line.max(2) as usize * self.domains.len();
        let count = (tensor.len() / rarity).max(is_main.into());
        for _ in 0..count {
            let at = if rng.usize(..=count) == 0 { tensor.len() - 1 } else { rng.usize(..tensor.len()) };
            tensor.set(at, if rng.bool() { special } else { -special });
        }
    }

    fn reshape_values(&self, tensor: &mut Tensor, rng: &mut Rng) {
        let shape = tensor.shape().clone();
        match self.kind {
            Values::Offset => {
                let offset = match tensor.dtype() {
                    DType::Float32 => 1e4,
                    DType::Float16 => 1e3,
                    _ => 1e2,
                };
                (0..tensor.len()).for_each(|at| tensor.set(at, offset + rng.f64() * 8.0 - 4.0));
            }
            Values::Peaks => {
                let sign = if self.roles.seeks_least { 1.0 } else { -1.0 };
                (0..tensor.len()).for_each(|at| tensor.set(at, sign * (12.0 + 4.0 * rng.f64())));
                for axis in (0..shape.dims().len()).filter(|&axis| shape.dims()[axis] > 1) {
                    let ends = faces(&shape, axis, shape.dims()[axis] - 1).filter(|_| rng.u8(..4) > 0);
                    ends.collect::<Vec<_>>().into_iter().for_each(|at| tensor.set(at, sign * (0.5 + rng.f64())));
                }
                tensor.set(tensor.len() - 1, sign * 0.25);
            }
            Values::Masked => {
                (0..tensor.len()).filter(|_| rng.u8(..4) == 0).for_each(|at| tensor.set(at, f64::NEG_INFINITY));
                for axis in 0..shape.dims().len() {
                    let (length, step) = (shape.dims()[axis] as usize, stride(&shape, axis));
                    let last_start = tensor.len() - 1 - (length - 1) * step;
                    // The first line is all -inf, and the last starts so. A single line is only the second.
                    let masked = [(0, if last_start == 0 { 0 } else { length }), (last_start, length * 3 / 4)];
                    let places =
                        masked.into_iter().flat_map(|(start, count)| (0..count).map(move |at| start + at * step));
                    places.filter(|_| length > 1).for_each(|at| tensor.set(at, f64::NEG_INFINITY));
                }
            }
            _ => {}
        }
    }
}

/// Mostly 1 and -1, so that a product of many stays small.
fn factor(role: Role, rng: &mut Rng) -> f64 {
    let size = if rng.u64(..role.factors) < 3 { 2.0 } else { 1.0 };
    if rng.bool() { size } else { -size }
}

fn stride(shape: &Shape, axis: usize) -> usize {
    shape.dims()[axis + 1..].iter().product::<u64>() as usize
}

/// The offsets of the elements that have one coordinate along an axis.
fn faces(shape: &Shape, axis: usize, coordinate: u64) -> impl Iterator<Item = usize> {
    let (step, length) = (stride(shape, axis), shape.dims()[axis] as usize);
    let starts = (coordinate as usize * step..shape.elements() as usize).step_by(step * length);
    starts.flat_map(move |start| start..start + step)
}
