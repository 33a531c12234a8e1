//! Joins a prototype with a spec that says what it computes: the spec takes the prototype's names, order and dtypes.

use std::collections::HashMap;

use cannbot_base::{DType, Error, Result, Source, text};
use cannbot_spec::file::TensorEntry;
use cannbot_spec::request::Aspect;
use cannbot_spec::{Element, Param, Spec, SpecFile};
use indexmap::{IndexMap, IndexSet};

use super::rename::rename;
use super::{Attribute, Prototype, Tensor, plain, real};
use crate::aclnn::interface::{AttrKind, ParamType};

/// Those in which axes lie as a spec without a word on layouts has them.
const CHANNELS_FIRST: [&str; 5] = ["ND", "NCHW", "NCDHW", "NCL", "NC"];
const CHANNELS_LAST: [&str; 3] = ["NHWC", "NDHWC", "HWCN"];

pub struct Fitted {
    pub spec: Spec,
    /// Each thing that was decided on the way, for the user to see.
    pub notes: Vec<String>,
}

impl Prototype {
    /// `unstated` is what nobody has asked of the spec, which the prototype's defaults may then decide. `is_namesake`
    /// says that the spec was taken for the prototype's name alone.
    pub fn fit(&self, meaning: &Spec, unstated: &[Aspect], is_namesake: bool) -> Result<Fitted> {
        let mut fitting =
            Fitting { prototype: self, file: meaning.file.clone(), names: HashMap::new(), notes: Vec::new() };
        let fitted = fitting.run(unstated).and_then(|spec| self.check_formats(&spec, is_namesake).map(|()| spec));
        let spec = fitted.map_err(|error| {
            let help = error.help().unwrap_or("say what it computes with --spec, in the prototype's names");
            Error::input(format!("{} does not fit `{}`: {}", self.signature(), meaning.name(), error.message()))
                .with_help(help)
        })?;
        Ok(Fitted { spec, notes: fitting.notes })
    }

    fn check_formats(&self, spec: &Spec, is_namesake: bool) -> Result<()> {
        for column in 0..self.input_desc[0].format.len() {
            let is_alike =
                spec.is_flat() && self.tensors().all(|own| own.format[column] == self.input_desc[0].format[column]);
            let is_plain =
                |format: &str| CHANNELS_FIRST.contains(&format) || (CHANNELS_LAST.contains(&format) && !is_namesake);
            if let Some(odd) = self.tensors().find(|tensor| !is_alike && !is_plain(&tensor.format[column])) {
                return Err(Error::input(format!("`{}` is {}, and the formula does not know that layout", odd.name, odd.format[column]))
                    .with_help("write a spec for NHWC axes; a blocked format suits only an element-wise formula with all tensors in it"));
            }
        }
        Ok(())
    }
}

struct Fitting<'a> {
    prototype: &'a Prototype,
    file: SpecFile,
    /// The prototype's name for each of the spec's.
    names: HashMap<String, String>,
    notes: Vec<String>,
}

impl Fitting<'_> {
    fn run(&mut self, unstated: &[Aspect]) -> Result<Spec> {
        let prototype = self.prototype;
        self.drop_unused_inputs();
        self.file.inputs = self.matched(&prototype.input_desc, self.file.inputs.clone(), "input")?;
        self.file.outputs = self.matched(&prototype.output_desc, self.file.outputs.clone(), "output")?;
        self.match_attrs(unstated)?;
        let mut changed: Vec<_> =
            self.names.iter().filter(|(old, new)| old != new).map(|(old, new)| format!("{old} is {new}")).collect();
        changed.sort();
        if !changed.is_empty() {
            if self.file.reference.is_some() {
                return Err(Error::input(format!("Python cannot be renamed, and here {}", changed.join(", "))));
            }
            self.notes.push(format!("In the prototype's names, {}.", changed.join(", ")));
        }
        rename(&mut self.file, self.names.clone());
        let stated = self.file.dtypes.t.iter().map(|own| DType::parse(own)).collect::<Vec<_>>();
        self.set_dtypes()?;
        if !unstated.contains(&Aspect::Dtypes) && !self.file.dtypes.t.iter().map(|own| DType::parse(own)).eq(stated) {
            self.notes.push(format!("The dtypes are the prototype's: {}.", self.file.dtypes.t.join(", ")));
        }
        (self.file.name, self.file.aliases) = (prototype.spec_name(), Vec::new());

        let parse = |file: &SpecFile| Spec::parse(Source::new("spec.yaml", file.to_yaml()));
        // An operator's own example shapes may not suit the prototype's params.
        let without_cases = |error| match unstated.contains(&Aspect::Shapes) {
            true => parse(&SpecFile { cases: Vec::new(), ..self.file.clone() }),
            false => Err(error),
        };
        let spec = parse(&self.file).or_else(without_cases)?;
        prototype.interface(&spec).map(|_| spec).map_err(|error| Error::input(error.message()))
    }

    /// Optional inputs that the prototype has no place for are always their defaults.
    fn drop_unused_inputs(&mut self) {
        let (tensors, file) = (&self.prototype.input_desc, &mut self.file);
        let is_unused = |(name, entry): &(&String, &TensorEntry)| {
            entry.default.is_some() && tensors.iter().all(|own| own.name != **name)
        };
        let surplus = file.inputs.len().saturating_sub(tensors.len());
        let unused = file.inputs.iter().rev().filter(is_unused).take(surplus).filter(|_| file.reference.is_none());
        for (name, value) in
            unused.map(|(name, entry)| (name.clone(), entry.default.unwrap_or_default())).collect::<Vec<_>>()
        {
            file.inputs.shift_remove(&name);
            file.cases.iter_mut().for_each(|case| drop(case.shapes.shift_remove(&name)));
            file.compute = format!("{name} = {value}\n{}", file.compute);
            self.notes.push(format!("The prototype has no input for {name}, which is {value}."));
        }
    }

    /// The spec's tensors in the prototype's order: by name if they have the same names, and otherwise by place.
    fn matched(
        &mut self,
        tensors: &[Tensor],
        mut entries: IndexMap<String, TensorEntry>,
        side: &str,
    ) -> Result<IndexMap<String, TensorEntry>> {
        let own = text::join(entries.keys(), ", ");
        let places: Vec<Option<usize>> =
            tensors.iter().map(|tensor| entries.keys().position(|name| plain(name) == plain(&tensor.name))).collect();
        if tensors.len() != entries.len() {
            return Err(Error::input(format!(
                "the prototype has {} {side}s, and the meaning has {own}",
                tensors.len()
            )));
        } else if let Some(order) = places.iter().copied().collect::<Option<Vec<usize>>>() {
            entries = order
                .into_iter()
                .filter_map(|at| entries.get_index(at))
                .map(|(name, entry)| (name.clone(), entry.clone()))
                .collect();
        } else if places.iter().enumerate().any(|(at, place)| place.is_some_and(|place| place != at)) {
            return Err(Error::input(format!("its {side}s are {own}, which match neither by name nor by place")));
        }
        for (tensor, (name, entry)) in tensors.iter().zip(&mut entries) {
            let new = &tensor.name;
            if self.names.insert(name.clone(), new.clone()).is_some_and(|as_input| as_input != *new) {
                return Err(Error::input(format!(
                    "`{name}` is written in place, so the output `{new}` needs its input's name"
                )));
            } else if self.names.iter().any(|(old, own)| own == new && old != name) {
                return Err(Error::input(format!(
                    "`{new}` is an input and an output, and the meaning does not write it in place"
                )));
            } else if entry.count.is_some() != (tensor.param_type == ParamType::Dynamic) {
                return Err(Error::input(format!("`{new}` is a list in only one of them")));
            } else if side == "input" && tensor.param_type == ParamType::Optional && entry.default.is_none() {
                return Err(Error::input(format!("`{new}` is optional, and nothing says what it is when left out"))
                    .with_help(format!("pass --spec, with `{new}: {{type: ..., default: 0}}`")));
            }
            entry.default = entry.default.filter(|_| tensor.param_type == ParamType::Optional);
        }
        Ok(entries)
    }

    /// By name, or else as the only one of its kind on both sides.
    fn match_attrs(&mut self, unstated: &[Aspect]) -> Result<()> {
        let attrs = &self.prototype.attr;
        let mut free: IndexSet<String> = self.file.attrs.keys().chain(self.file.params.keys()).cloned().collect();
        let by_name = |attr: &Attribute| {
            free.iter().position(|name| plain(name) == plain(&attr.name)).and_then(|at| free.shift_remove_index(at))
        };
        let named: Vec<Option<String>> = attrs.iter().map(by_name).collect();
        for (attr, name) in attrs.iter().zip(&named) {
            let suits = |attr: &Attribute, name: &String| match self.file.params.get(name) {
                Some(Param::Flag(_)) => attr.kind == AttrKind::Bool,
                Some(value) => {
                    attr.kind != AttrKind::Float && attr.kind != AttrKind::Bool && attr.kind.holding(value).is_some()
                }
                None => attr.kind == AttrKind::Float,
            };
            let rivals = |name: &String| {
                attrs.iter().zip(&named).filter(|(own, named)| named.is_none() && suits(own, name)).count()
            };
            let name = match (name, &free.iter().filter(|name| suits(attr, name)).collect::<Vec<_>>()[..]) {
                (Some(name), _) => name.clone(),
                (None, &[only]) if rivals(only) == 1 => only.clone(),
                _ => return Err(Error::input(format!("nothing says what the attribute `{}` does", attr.name))),
            };
            free.shift_remove(&name);
            let default = attr.default_value.as_ref().filter(|_| unstated.contains(&Aspect::Attribute(name.clone())));
            match (self.file.params.get_mut(&name), default) {
                (Some(param), _) => {
                    *param = match (default, &*param) {
                        // A list of one axis or size stands where the formula has a number.
                        (Some(Param::List(items)), Param::Integer(_)) if items.len() == 1 => items[0].clone(),
                        (default, param) => default.unwrap_or(param).clone(),
                    };
                    self.notes.push(format!(
                        "The kernel is built for {} = {param}, and a call with another value is refused.",
                        attr.name
                    ));
                }
                (None, _) => self.file.attrs.extend(default.and_then(real).map(|value| (name.clone(), value))),
            }
            self.names.insert(name, attr.name.clone());
        }
        let reals = self.file.attrs.iter().map(|(name, &value)| (name, Param::Number(value)));
        for (name, value) in reals.chain(self.file.params.iter().map(|(name, value)| (name, value.clone()))) {
            let note = || format!("The prototype has no attribute for {name}, which is {value} in an aclnn call.");
            self.notes.extend(free.contains(name).then(note));
        }
        Ok(())
    }

    /// Each tensor becomes `T`, `U` or one dtype, as its list has it. It keeps its variable where that can be.
    fn set_dtypes(&mut self) -> Result<()> {
        let mut variables: [Option<&[DType]>; 2] = [None, None];
        let entries = self.file.inputs.values_mut().chain(self.file.outputs.values_mut());
        for (tensor, entry) in self.prototype.tensors().zip(entries) {
            let (old, dims) = entry.type_text.split_at(entry.type_text.find('[').unwrap_or(entry.type_text.len()));
            let own = [Element::Generic, Element::Second]
                .iter()
                .position(|element| old.trim().parse().ok() == Some(*element));
            let (list, is_constant) =
                (&tensor.dtypes[..], tensor.dtypes.iter().all(|dtype| *dtype == tensor.dtypes[0]));
            let kept = own.filter(|&at| variables[at].is_none_or(|known| known == list));
            let shared = || {
                variables.iter().position(|known| *known == Some(list)).or(variables.iter().position(Option::is_none))
            };
            let element = match kept.or_else(|| shared().filter(|_| !is_constant)) {
                Some(at) => {
                    variables[at] = Some(list);
                    ["T", "U"][at]
                }
                None if is_constant => list[0].name(),
                None => {
                    return Err(Error::input(format!(
                        "the dtypes of `{}` vary in a third way, and a spec has only T and U",
                        tensor.name
                    )));
                }
            };
            entry.type_text = format!("{element}{dims}");
        }
        let distinct =
            |list: &[DType]| Vec::from_iter(IndexSet::<String>::from_iter(list.iter().map(DType::to_string)));
        for (listed, variable) in [&mut self.file.dtypes.t, &mut self.file.dtypes.u].into_iter().zip(variables) {
            *listed = variable.map_or_else(|| listed.iter().take(1).cloned().collect(), distinct);
        }
        Ok(())
    }
}
