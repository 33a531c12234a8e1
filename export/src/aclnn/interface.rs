//! What CANN is told of an operator: its type, its ports and attributes, and the dtypes that go together.

use std::collections::HashSet;
use std::ops::Range;

use cannbot_base::{Error, Result};
use cannbot_spec::{Element, Param, Spec, TensorDecl, Types};
use cannbot_verify::suite::Case;
use serde::{Deserialize, Serialize};

use super::names;
use super::prototype::Prototype;
use crate::Subject;

pub(crate) struct Interface {
    pub(crate) op_type: String,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) attrs: Vec<Attr>,
    /// One for each column of the definition's lists of dtypes and formats.
    pub(crate) pairings: Vec<Types>,
}

/// An input or an output of the definition.
pub(crate) struct Port {
    pub(crate) name: String,
    pub(crate) param_type: ParamType,
    /// Its tensors among the spec's inputs, or among its outputs: several for a list.
    pub(crate) members: Range<usize>,
    pub(crate) element: Element,
    /// One for each pairing.
    pub(crate) formats: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ParamType {
    #[default]
    Required,
    Optional,
    Dynamic,
}

pub(crate) struct Attr {
    pub(crate) name: String,
    pub(crate) kind: AttrKind,
    pub(crate) is_required: bool,
    pub(crate) default: Option<Param>,
    pub(crate) meaning: Meaning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AttrKind {
    Float,
    Int,
    Bool,
    String,
    ListInt,
    ListFloat,
    ListBool,
}

pub(crate) enum Meaning {
    /// The spec's attribute with this index.
    Attr(usize),
    /// A param: the kernel is built for this value, and a call with another is refused.
    Fixed(Param),
}

impl Interface {
    /// By the operator's prototype if it has one, and otherwise by its spec alone.
    pub(crate) fn of(subject: &Subject<'_>) -> Result<Self> {
        let path = subject.dir.join(Prototype::FILE);
        let interface = match path.exists() {
            true => {
                Prototype::read_one(&path)?.interface(subject.spec).map_err(|error| error.context(path.display()))?
            }
            false => Self::of_spec(subject.spec),
        };
        interface.check_variables(subject.spec)?;
        Ok(interface)
    }

    pub(super) fn of_spec(spec: &Spec) -> Self {
        let (pairings, mut taken) = (spec.types(), HashSet::new());
        // CANN's generators spell a name in capitals and in camel case, where two must not become one.
        let mut fresh = |name: &str| {
            let mut name = if name.starts_with('_') { format!("arg{name}") } else { name.to_owned() };
            let is_own = |name: &str| name == "out" && spec.outputs.iter().all(|output| output.entry != name);
            while names::is_reserved(&name) || is_own(&name) || !taken.insert(name.replace('_', "").to_lowercase()) {
                name += "_arg";
            }
            name
        };
        let mut inputs = ports(&spec.inputs, pairings.len());
        inputs.iter_mut().for_each(|port| port.name = fresh(&port.name));
        let mut outputs = ports(&spec.outputs, pairings.len());
        for port in &mut outputs {
            let overwritten = spec.outputs[port.members.start].overwrites;
            let input = overwritten.and_then(|input| inputs.iter().find(|own| own.members.contains(&input)));
            port.name = input.map_or_else(|| fresh(&port.name), |input| input.name.clone());
        }
        let attr = |(index, (name, &default)): (usize, (&String, &f64))| Attr {
            name: fresh(name),
            kind: AttrKind::Float,
            is_required: false,
            default: Some(Param::Number(default)),
            meaning: Meaning::Attr(index),
        };
        let attrs = spec.attrs().iter().enumerate().map(attr).collect();
        Self { op_type: names::upper_camel(spec.name()), inputs, outputs, attrs, pairings }
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = &Port> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// The first port that every call has and whose dtype is this variable, counted through inputs and outputs.
    pub(super) fn leader(&self, variable: Element) -> Option<(usize, &Port)> {
        let is_always_there =
            |at: usize, port: &Port| at >= self.inputs.len() || port.param_type != ParamType::Optional;
        self.ports().enumerate().find(|&(at, port)| port.element == variable && is_always_there(at, port))
    }

    pub(super) fn is_in_place(&self, output: &Port) -> bool {
        self.inputs.iter().any(|input| input.name == output.name)
    }

    fn check_variables(&self, spec: &Spec) -> Result<()> {
        for (variable, dtypes) in [(Element::Generic, &spec.dtypes), (Element::Second, &spec.second_dtypes)] {
            if dtypes.len() > 1 && self.leader(variable).is_none() {
                let message = format!("aclnn tells dtypes by tensors, and no required input or output is `{variable}`");
                return Err(
                    Error::input(message).with_help(format!("give `{variable}` one dtype, or a required tensor"))
                );
            }
        }
        Ok(())
    }

    /// Whether a call can say what this case asks for.
    pub(super) fn takes(&self, spec: &Spec, case: &Case) -> bool {
        self.pairings.contains(&case.types())
            && case.attrs.keys().all(|name| self.real_attrs(spec).any(|own| own == name))
    }

    /// The spec's attributes to which a call can give any value.
    pub(super) fn real_attrs<'a>(&'a self, spec: &'a Spec) -> impl Iterator<Item = &'a String> {
        self.attrs.iter().filter_map(|attr| match (attr.kind, &attr.meaning) {
            (AttrKind::Float, &Meaning::Attr(index)) => Some(spec.attrs().get_index(index)?.0),
            _ => None,
        })
    }
}

/// Under the spec's names, with the members of each list together.
pub(super) fn ports(tensors: &[TensorDecl], pairings: usize) -> Vec<Port> {
    let mut start = 0;
    let port = |members: &[TensorDecl]| {
        let first = &members[0];
        let param_type = match first.default {
            _ if first.entry != first.name => ParamType::Dynamic,
            Some(_) => ParamType::Optional,
            None => ParamType::Required,
        };
        start += members.len();
        let (name, formats) = (first.entry.clone(), vec!["ND".to_owned(); pairings]);
        Port { name, param_type, members: start - members.len()..start, element: first.element, formats }
    };
    tensors.chunk_by(|a, b| a.entry == b.entry).map(port).collect()
}

impl Attr {
    /// What it is in the frozen cases that do not set it.
    pub(crate) fn usual(&self, spec: &Spec) -> Param {
        match self.meaning {
            Meaning::Attr(index) => Param::Number(spec.attrs()[index]),
            Meaning::Fixed(ref value) => value.clone(),
        }
    }
}

impl AttrKind {
    /// The value as this kind holds it, if it can.
    pub(super) fn holding(self, value: &Param) -> Option<Param> {
        let each = |kind: Self, items: &[Param]| items.iter().map(|item| kind.holding(item)).collect::<Option<_>>();
        Some(match (self, value) {
            (Self::Float, &Param::Integer(whole)) => Param::Number(whole as f64),
            (Self::Int, &Param::Number(real)) if real.fract() == 0.0 => Param::Integer(real as i64),
            (Self::Int, &Param::Flag(flag)) => Param::Integer(flag.into()),
            (Self::Bool, Param::Integer(0) | Param::Number(0.0)) => Param::Flag(false),
            (Self::Bool, Param::Integer(1) | Param::Number(1.0)) => Param::Flag(true),
            (Self::Float, Param::Number(_))
            | (Self::Int, Param::Integer(_))
            | (Self::Bool, Param::Flag(_))
            | (Self::String, Param::Text(_)) => value.clone(),
            (_, Param::List(items)) => Param::List(each(self.item()?, items)?),
            (_, single) => Param::List(each(self.item()?, std::slice::from_ref(single))?),
        })
    }

    /// Whether its values can stand for an attribute of a spec.
    pub(super) fn is_real(self) -> bool {
        matches!(self, Self::Float | Self::Int | Self::Bool)
    }

    /// Of a list.
    pub(crate) fn item(self) -> Option<Self> {
        match self {
            Self::ListInt => Some(Self::Int),
            Self::ListFloat => Some(Self::Float),
            Self::ListBool => Some(Self::Bool),
            _ => None,
        }
    }

    /// The C++ type of the value, or of each item.
    pub(crate) fn cpp_type(self) -> &'static str {
        match self.item().unwrap_or(self) {
            Self::Float => "float",
            Self::Int => "int64_t",
            Self::Bool => "bool",
            _ => "char",
        }
    }

    /// A value that it holds, in C++.
    pub(crate) fn literal(self, value: &Param) -> String {
        match self.holding(value).unwrap_or(Param::None) {
            Param::Number(real) if (real as f32).is_finite() => format!("{:?}f", real as f32),
            Param::Number(real) => {
                format!("{}std::numeric_limits<float>::infinity()", if real < 0.0 { "-" } else { "" })
            }
            Param::Text(text) => super::cpp::literal(&text),
            Param::List(items) => {
                let items = items.iter().map(|item| self.item().unwrap_or(self).literal(item));
                format!("{{{}}}", cannbot_base::text::join(items, ", "))
            }
            other => other.to_string(),
        }
    }
}
