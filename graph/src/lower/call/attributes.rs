//! A node's attributes, by their types.

use cannbot_base::DType;
use cannbot_onnx::proto::{self, Attribute};

use super::{Call, MAX_LIST, Ruled, axis, invalid, required, unsupported};
use crate::formula;

impl<'c> Call<'c, '_> {
    pub(in crate::lower) fn attribute(&mut self, name: &str, kind: i32) -> Ruled<Option<&'c Attribute>> {
        let Some(at) = self.node.attribute.iter().position(|attribute| attribute.name == name) else { return Ok(None) };
        self.is_attribute_read[at] = true;
        let attribute = &self.node.attribute[at];
        if attribute.kind == kind { Ok(Some(attribute)) } else { invalid(format!("its `{name}` has the wrong type")) }
    }

    pub(in crate::lower) fn optional_integer(&mut self, name: &str) -> Ruled<Option<i64>> {
        Ok(self.attribute(name, proto::ATTRIBUTE_INT)?.map(|attribute| attribute.i.unwrap_or(0)))
    }

    pub(in crate::lower) fn required_integer(&mut self, name: &str) -> Ruled<i64> {
        required(self.optional_integer(name)?, name)
    }

    pub(in crate::lower) fn integer(&mut self, name: &str, default: i64) -> Ruled<i64> {
        Ok(self.optional_integer(name)?.unwrap_or(default))
    }

    pub(in crate::lower) fn flag(&mut self, name: &str, default: bool) -> Ruled<bool> {
        Ok(self.integer(name, default.into())? != 0)
    }

    /// For an attribute that is supported only at its default.
    pub(in crate::lower) fn only(&mut self, name: &str, default: i64) -> Ruled<()> {
        match self.integer(name, default)? {
            value if value == default => Ok(()),
            value => unsupported(format!("`{name}` = {value} is not supported")),
        }
    }

    pub(in crate::lower) fn optional_number(&mut self, name: &str) -> Ruled<Option<f64>> {
        Ok(self.attribute(name, proto::ATTRIBUTE_FLOAT)?.map(|attribute| attribute.f.unwrap_or(0.0).into()))
    }

    pub(in crate::lower) fn number(&mut self, name: &str, default: f64) -> Ruled<f64> {
        Ok(self.optional_number(name)?.unwrap_or(default))
    }

    /// A float attribute, spelled.
    pub(in crate::lower) fn real(&mut self, name: &str, default: f64) -> Ruled<String> {
        self.number(name, default).map(formula::real)
    }

    pub(in crate::lower) fn integers(&mut self, name: &str) -> Ruled<Option<Vec<i64>>> {
        match self.attribute(name, proto::ATTRIBUTE_INTS)? {
            Some(attribute) if attribute.ints.len() as u64 > MAX_LIST => invalid(format!("its `{name}` is too long")),
            attribute => Ok(attribute.map(|attribute| attribute.ints.clone())),
        }
    }

    /// One of the supported words, the first by default.
    pub(in crate::lower) fn word(&mut self, name: &str, supported: &[&'static str]) -> Ruled<&'static str> {
        let attribute = self.attribute(name, proto::ATTRIBUTE_STRING)?;
        let Some(word) = attribute.and_then(|own| own.s.as_ref()).filter(|word| !word.is_empty()) else {
            return Ok(supported[0]);
        };
        let word = String::from_utf8_lossy(word);
        let found = supported.iter().find(|own| **own == word).copied();
        found.map_or_else(|| unsupported(format!("`{name}` = {} is not supported", word.escape_debug())), Ok)
    }

    /// An attribute that names a dtype.
    pub(in crate::lower) fn named_dtype(&mut self, name: &str) -> Ruled<Option<DType>> {
        let number = self.optional_integer(name)?.filter(|&number| number != 0);
        number
            .map(|number| proto::dtype(number).or_else(|lacked| unsupported(format!("it gives {lacked}"))))
            .transpose()
    }

    /// The attribute `axis`, counted from the front of the first input.
    pub(in crate::lower) fn axis(&mut self, default: i64) -> Ruled<usize> {
        axis(self.integer("axis", default)?, self.rank(0)?)
    }
}
