//! A value in a kernel, the dtype that it is held in, and the conversions that the chip has.

use cannbot_base::DType;
use cannbot_compiler::text::{Text, atom, call};
use cannbot_spec::Element;
use cannbot_spec::ir::Kind;

use super::arithmetic::{Arithmetic, Written};
use super::python;

pub(super) const FLOAT: Element = Element::Fixed(DType::Float32);
pub(super) const INT32: Element = Element::Fixed(DType::Int32);
pub(super) const BOOL: Element = Element::Fixed(DType::Bool);
const HALF: Element = Element::Fixed(DType::Float16);

/// The longest axis whose places are counted. It leaves float32 room to add to a place.
pub(super) const MAX_COUNT: f64 = (1 << 23) as f64;

/// The least and the most that an integer, or a literal, can be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Bounds(pub(super) f64, pub(super) f64);

impl Bounds {
    pub(super) const ANY: Self = Self(f64::MIN, f64::MAX);

    pub(super) fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self(0.0, 1.0),
            DType::UInt8 => Self(0.0, dtype.max_value()),
            _ if dtype.is_float() => Self::ANY,
            _ => Self(-dtype.max_value() - 1.0, dtype.max_value()),
        }
    }

    pub(super) fn literal(self) -> Option<f64> {
        (self.0.total_cmp(&self.1).is_eq()).then_some(self.0)
    }

    pub(super) fn magnitude(self) -> f64 {
        self.0.abs().max(self.1.abs())
    }

    pub(super) fn is_exact(self) -> bool {
        self.magnitude() < 2.0 * MAX_COUNT
    }

    pub(super) fn lies_in(self, other: Self) -> bool {
        other.0 <= self.0 && self.1 <= other.1
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// Of a function that has its extremes at the corners.
    pub(super) fn combined(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let corners = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)];
        corners.map(|(a, b)| function(a, b)).map(|own| Self(own, own)).into_iter().reduce(Self::or).unwrap_or(self)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Value {
    pub(super) text: Text,
    /// `None` for one of Python's numbers.
    pub(super) held: Option<Element>,
    pub(super) bounds: Bounds,
}

impl Value {
    pub(super) fn new(text: Text, held: Element) -> Self {
        Self { text, held: Some(held), bounds: Bounds::ANY }
    }

    pub(super) fn condition(text: Text) -> Self {
        Self::new(text, BOOL).within(Bounds(0.0, 1.0))
    }

    pub(super) fn literal(value: f64) -> Self {
        Self { text: atom(python::float(value)), held: None, bounds: Bounds(value, value) }
    }

    pub(super) fn within(self, bounds: Bounds) -> Self {
        Self { bounds, ..self }
    }

    /// The same elements after an operation that only moves them.
    pub(super) fn moved(&self, code: String) -> Self {
        Self { text: atom(code), ..*self }
    }

    pub(super) fn is_scalar(&self) -> bool {
        self.held.is_none()
    }

    /// For the operations that take a tensor or a float, and no int.
    pub(super) fn as_float(&self) -> Text {
        let is_whole = self.is_scalar() && self.bounds.literal().is_none() && self.bounds != Bounds::ANY;
        if is_whole { call("float", &[&self.text]) } else { self.text.clone() }
    }

    pub(super) fn is_variable(&self) -> bool {
        self.text.code.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }
}

impl Arithmetic<'_> {
    pub(super) fn named(&mut self, stem: &str, value: Value) -> Value {
        match value.is_scalar() || value.is_variable() {
            true => value,
            false => Value { text: self.body.assign(stem, &value.text.code), ..value },
        }
    }

    pub(super) fn held(&self, value: &Value) -> Option<DType> {
        value.held.map(|element| element.resolve(self.types))
    }

    pub(super) fn converted(&self, value: &Value, to: Element) -> Value {
        match value.held == Some(to) {
            true => value.clone(),
            false => {
                Value { held: Some(to), ..value.moved(format!("pypto.cast({}, {})", value.text.code, self.dtype(to))) }
            }
        }
    }

    pub(super) fn float(&mut self, value: &Value) -> Value {
        let Some(dtype) = self.held(value).filter(|_| value.held != Some(FLOAT)) else { return value.clone() };
        let code = match dtype {
            DType::Bool => format!("pypto.where({}, 1.0, 0.0)", value.text.code),
            DType::Int8 | DType::UInt8 => self.converted(&self.converted(value, HALF), FLOAT).text.code,
            _ => self.converted(value, FLOAT).text.code,
        };
        let name = &value.text.code;
        let text = match self.floats.get(name) {
            Some(known) => known.clone(),
            None if value.is_variable() => {
                let text = self.body.assign(&format!("{}_f32", name.trim_end_matches("_block")), &code);
                self.floats.insert(name.clone(), text.clone());
                text
            }
            None => atom(code),
        };
        Value::new(text, FLOAT).within(value.bounds)
    }

    /// As it is if an operation takes its dtype, and else in float32.
    pub(super) fn held_as(&mut self, value: &Value, takes: impl Fn(DType) -> bool) -> Value {
        if self.held(value).is_some_and(takes) { value.clone() } else { self.float(value) }
    }

    pub(super) fn condition(&mut self, value: &Value) -> Value {
        match self.held(value) {
            Some(DType::Bool) => Value::condition(value.text.clone()),
            _ => Value::condition(atom(format!("pypto.ne({}, 0.0)", self.float(value).text.code))),
        }
    }

    pub(super) fn int32(&mut self, value: &Value) -> Written<Value> {
        match (self.held(value), value.bounds.literal()) {
            (None, Some(literal)) => Ok(value.moved((literal as i64 as i32).to_string())),
            (None | Some(DType::Int32), _) => Ok(value.clone()),
            _ => self.stored(value, INT32),
        }
    }

    /// The language's cast. An integer stays in whichever dtype holds it.
    pub(super) fn cast(&mut self, value: &Value, from: Kind, to: Element) -> Written<Value> {
        let dtype = to.resolve(self.types);
        let limits = Bounds::of(dtype);
        match dtype {
            _ if value.held == Some(to) && to != FLOAT => Ok(value.clone()),
            DType::Bool => Ok(self.condition(value)),
            _ if dtype.is_float() => {
                let real = self.float(value).within(Bounds::ANY);
                Ok(self.converted(&real, to))
            }
            _ if from != Kind::Real && value.bounds.lies_in(limits) => Ok(value.clone()),
            _ if from != Kind::Real => Err("PyPTO has no cast that wraps an integer"),
            DType::Int64 => Err("PyPTO has no cast from a float to int64 that saturates"),
            DType::Int32 => Ok(Value::new(call("to_int32", &[&self.float(value).text]), INT32).within(limits)),
            _ => {
                let code = format!("saturated({}, {:?}, {:?})", self.float(value).text.code, limits.0, limits.1);
                Ok(Value::new(atom(code), FLOAT).within(limits))
            }
        }
    }

    /// A value that a dtype can hold, in that dtype.
    pub(super) fn stored(&mut self, value: &Value, to: Element) -> Written<Value> {
        let dtype = to.resolve(self.types);
        if value.held == Some(to) || (self.held(value) == Some(dtype) && !dtype.is_float()) {
            return Ok(value.clone());
        } else if self.held(value) == Some(DType::Int32) && matches!(dtype, DType::Int16 | DType::Int64) {
            return Ok(self.converted(value, to));
        } else if !dtype.is_float() && !value.bounds.is_exact() {
            return Err("PyPTO does this only in float32, which does not hold these integers");
        }
        let real = self.float(value);
        Ok(match dtype {
            DType::Int8 | DType::UInt8 => self.converted(&self.converted(&real, HALF), to),
            _ => self.converted(&real, to),
        })
    }
}
