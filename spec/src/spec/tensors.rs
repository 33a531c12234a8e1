//! Reading the inputs and outputs, and checking the names and expressions in their types.

use cannbot_base::yaml::Step;
use cannbot_base::{Error, Result};
use indexmap::{IndexMap, IndexSet};

use super::{MAX_TENSORS, Spec, check_name};
use crate::file::TensorEntry;
use crate::lower::{self, Names};
use crate::signature::{Solved, parse_type};
use crate::syntax;
use crate::{Dim, Param, TensorDecl};

impl Spec {
    pub(super) fn read_signature(&mut self) -> Result<()> {
        self.inputs = self.read_tensors("inputs", &self.file.inputs)?;
        self.outputs = self.read_tensors("outputs", &self.file.outputs)?;
        let dims = self.inputs.iter().flat_map(|input| &input.pattern).flat_map(|pattern| &pattern.0);
        let names = dims.filter_map(|dim| if let Dim::Name(name) = dim { Some(name.clone()) } else { None });
        self.dims = names.collect::<IndexSet<_>>().into_iter().collect();
        for (input, pattern) in self.inputs.iter().enumerate().filter_map(|(at, own)| Some((at, own.pattern.as_ref()?)))
        {
            for (index, dim) in pattern.0.iter().enumerate() {
                let is_known =
                    |name: &str| self.file.params.contains_key(name) || self.dims.iter().any(|own| own == name);
                if let Some((name, expr)) = dim.solvable_for(is_known) {
                    self.solved.push(Solved {
                        dim: self.dims.len(),
                        input,
                        axis: pattern.axis(index),
                        expr: expr.clone(),
                    });
                    self.dims.push(name.to_owned());
                }
            }
        }
        self.check_names()?;
        self.check_expressions()?;
        if self.inputs[0].default.is_some() {
            let error = Error::input("the first input cannot be optional").with_help("list a required one first");
            return Err(self.at(&self.path_to(&self.inputs[0], "default"), error));
        }
        Ok(())
    }

    fn read_tensors(&self, section: &str, entries: &IndexMap<String, TensorEntry>) -> Result<Vec<TensorDecl>> {
        let mut tensors = Vec::new();
        for (name, entry) in entries {
            let path = |key| [Step::Value(section), Step::Value(name), Step::Value(key)];
            let refuse = |key, message: String| self.at(&path(key), Error::input(message));
            let expression = |key, text: &str| {
                syntax::parse_expression(&text.replace(".inf", "inf"))
                    .map_err(|mistake| self.at(&path(key), mistake.error))
            };
            let (element, pattern) = parse_type(&entry.type_text)
                .map_err(|mistake| self.inside(&path("type"), &entry.type_text, mistake))?;
            let flag =
                |name: &str| if let Param::Flag(flag) = self.file.params.get(name)? { Some(*flag) } else { None };
            let mut pattern = pattern.map(|pattern| pattern.settled(flag));
            for dim in pattern.iter_mut().flat_map(|pattern| &mut pattern.0) {
                if let Dim::Name(name) = dim
                    && self.file.params.contains_key(name)
                {
                    *dim = Dim::Computed(expression("type", name)?, name.clone());
                }
            }
            let like = entry.like.as_ref().map(|like| expression("like", like)).transpose()?;
            if like.is_some() && (pattern.is_some() || entry.default.is_some() || entry.count.is_some()) {
                return Err(refuse("like", "a tensor with `like` has no brackets, default or count".to_owned()));
            }
            let of_inputs =
                [("range", entry.range.is_some()), ("default", entry.default.is_some()), ("like", like.is_some())];
            for (key, is_given) in of_inputs {
                if is_given && section == "outputs" {
                    return Err(refuse(key, format!("only inputs have a {key}")));
                }
            }
            let range = match &entry.range {
                Some([low, high]) => Some([expression("range", low)?, expression("range", high)?]),
                None => None,
            };
            let members = match &entry.count {
                Some(text) => match lower::literal(&expression("count", text)?, self, Names::Sizes) {
                    Ok(count) if (1.0..=MAX_TENSORS as f64).contains(&count) && count.fract() == 0.0 => {
                        (0..count as usize).map(|index| format!("{name}_{index}")).collect()
                    }
                    Ok(count) => {
                        return Err(refuse("count", format!("a list has 1 to {MAX_TENSORS} tensors, not {count}")));
                    }
                    Err(mistake) => return Err(self.at(&path("count"), mistake.error)),
                },
                None => vec![name.clone()],
            };
            for member in members {
                let overwrites = self.inputs.iter().position(|input| input.name == member && input.entry == *name);
                match overwrites.map(|index| &self.inputs[index]) {
                    Some(input) if input.element != element => {
                        let message = format!("`{name}` is written in place, so it must be {} too", input.element);
                        return Err(refuse("type", message));
                    }
                    Some(input) if input.default.is_some() => {
                        return Err(refuse("type", format!("`{name}` is optional, so it cannot be written in place")));
                    }
                    _ => {}
                }
                let (pattern, range, default) = (pattern.clone(), range.clone(), entry.default);
                tensors.push(TensorDecl {
                    name: member,
                    entry: name.clone(),
                    element,
                    pattern,
                    range,
                    overwrites,
                    default,
                    like: entry.like.clone(),
                });
            }
        }
        if tensors.len() > MAX_TENSORS {
            let error = Error::input(format!("{} {section} are over the limit of {MAX_TENSORS}", tensors.len()));
            return Err(self.at(&[Step::Key(section)], error));
        }
        Ok(tensors)
    }

    fn check_names(&self) -> Result<()> {
        let mut declared: IndexSet<(&str, &str, &str)> = IndexSet::new();
        for (section, tensors) in [("inputs", &self.inputs), ("outputs", &self.outputs)] {
            for tensor in tensors.iter().filter(|tensor| tensor.overwrites.is_none()) {
                declared.extend([&tensor.entry, &tensor.name].map(|name| (section, &*tensor.entry, name.as_str())));
            }
            if section == "inputs" {
                declared.extend(self.file.params.keys().map(|name| ("params", name.as_str(), name.as_str())));
                declared.extend(self.file.attrs.keys().map(|name| ("attrs", name.as_str(), name.as_str())));
            }
        }
        let mut seen: Vec<(&str, &str)> = self.dims.iter().map(|name| ("dimensions", name.as_str())).collect();
        for (section, key, name) in declared {
            let at = |error| self.at(&[Step::Value(section), Step::Key(key)], error);
            check_name(name).map_err(at)?;
            if (section, name) == ("inputs", "attrs") {
                return Err(at(Error::input(
                    "`attrs` cannot name an input: a case gives its attributes under that key",
                )));
            }
            if let Some((other, _)) = seen.iter().find(|(_, taken)| *taken == name) {
                return Err(at(Error::input(format!("`{name}` already names one of the {other}"))));
            }
            seen.push((section, name));
        }
        Ok(())
    }

    pub(crate) fn path_to<'a>(&self, tensor: &'a TensorDecl, key: &'a str) -> [Step<'a>; 3] {
        let is_input = self.inputs.iter().any(|input| std::ptr::eq(input, tensor));
        [Step::Value(if is_input { "inputs" } else { "outputs" }), Step::Value(&tensor.entry), Step::Value(key)]
    }

    /// Dimensions and ranges may use only names that some input binds. Those that use none are checked in full.
    fn check_expressions(&self) -> Result<()> {
        for tensor in self.tensors() {
            let at = |key, error| self.at(&self.path_to(tensor, key), error);
            for dim in tensor.pattern.iter().flat_map(|pattern| &pattern.0) {
                match dim {
                    Dim::Name(name) if !self.dims.contains(name) => {
                        return Err(at("type", Error::input(format!("no input has the dimension `{name}`"))));
                    }
                    Dim::Computed(expr, text) => {
                        let size =
                            lower::literal(expr, self, Names::Sizes).map_err(|mistake| at("type", mistake.error))?;
                        if size < 0.0 || size.fract() > 0.0 {
                            return Err(at("type", Error::input(format!("bad dimension `{text}`"))));
                        }
                    }
                    _ => {}
                }
            }
            if let Some([low, high]) = &tensor.range {
                let bound = |expr| lower::literal(expr, self, Names::All).map_err(|mistake| at("range", mistake.error));
                if bound(low)? >= bound(high)? {
                    return Err(at("range", Error::input("the range is empty").with_help("its upper end is excluded")));
                }
            }
        }
        Ok(())
    }
}
