//! An msopgen prototype: an operator's names, arguments and dtypes, and nothing of what it computes.

mod fit;
mod read;
mod rename;

use cannbot_base::{DType, Error, Result, text};
use cannbot_spec::{Catalog, Element, Param, Spec, Types};
use serde::Serialize;

pub use self::fit::Fitted;
use super::interface::{self, Attr, AttrKind, Interface, Meaning, ParamType, Port};
use super::{cpp, names};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Prototype {
    op: String,
    input_desc: Vec<Tensor>,
    output_desc: Vec<Tensor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attr: Vec<Attribute>,
}

/// Its lists have one item for each pairing.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct Tensor {
    name: String,
    param_type: ParamType,
    format: Vec<String>,
    #[serde(rename = "type")]
    dtypes: Vec<DType>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct Attribute {
    name: String,
    param_type: ParamType,
    #[serde(rename = "type")]
    kind: AttrKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value: Option<Param>,
}

/// Without what case and underscores tell apart.
fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

fn real(value: &Param) -> Option<f64> {
    match *value {
        Param::Number(real) => Some(real),
        Param::Integer(whole) => Some(whole as f64),
        Param::Flag(flag) => Some(f64::from(u8::from(flag))),
        _ => None,
    }
}

impl Prototype {
    /// Where an operator's folder keeps it. Every export to aclnn follows that file.
    pub const FILE: &str = "prototype.json";

    pub fn op_type(&self) -> &str {
        &self.op
    }

    /// As msopgen reads it.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&[self]).expect("it holds only texts and numbers") + "\n"
    }

    /// The catalogue operator that its name means, with or without a `Custom`.
    pub fn namesake<'a>(&self, catalog: &'a Catalog) -> Option<&'a str> {
        let whole = plain(&self.op);
        let bare = whole.strip_suffix("custom").or(whole.strip_prefix("custom")).unwrap_or(&whole);
        let files = || catalog.entries().iter().map(|entry| &entry.file);
        let named = |name: &str| files().find(|file| plain(&file.name) == name);
        let aliased = || files().find(|file| file.aliases.iter().any(|alias| alias.is_ascii() && plain(alias) == bare));
        named(&whole).or_else(|| named(bare)).or_else(aliased).map(|file| file.name.as_str())
    }

    /// The request with a value for each attribute that it only names. A formula would take such a name for a tensor.
    pub fn with_attrs(&self, request: &str) -> String {
        let is_bare = |attr: &&Attribute| {
            let is_set = |at: usize| request[at + attr.name.len()..].trim_start().starts_with('=');
            attr.kind.is_real() && cpp::has_word(request, &attr.name) && !cpp::places(request, &attr.name).any(is_set)
        };
        let setting = |attr: &Attribute| {
            let value = attr.default_value.as_ref().and_then(real);
            format!(", {}={:?}", attr.name, value.unwrap_or(1.0))
        };
        format!("{request}{}", text::join(self.attr.iter().filter(is_bare).map(setting), ""))
    }

    /// `AddCustom(x, y) -> z`.
    pub fn signature(&self) -> String {
        let arguments = self.input_desc.iter().map(|own| &own.name).chain(self.attr.iter().map(|own| &own.name));
        let results = text::join(self.output_desc.iter().map(|own| &own.name), ", ");
        format!("{}({}) -> {results}", self.op, text::join(arguments, ", "))
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.input_desc.iter().chain(&self.output_desc)
    }

    /// For a spec that has its names, as one does that it has fitted.
    pub(super) fn interface(&self, spec: &Spec) -> Result<Interface> {
        let disagree = |what: String| {
            Error::input(format!("the prototype and the spec disagree on {what}"))
                .with_help(format!("make them agree, or remove {} to export by the spec alone", Self::FILE))
        };
        let columns = self.input_desc[0].dtypes.len();
        let side = |tensors: &[Tensor], mut ports: Vec<Port>, side: &str| {
            if !ports.iter().map(|port| &port.name).eq(tensors.iter().map(|tensor| &tensor.name)) {
                return Err(disagree(format!("the {side}, or their order")));
            }
            for (port, tensor) in ports.iter_mut().zip(tensors) {
                // An output is always written, so a call that leaves one out is refused.
                let is_lenient = side == "outputs"
                    && (port.param_type, tensor.param_type) == (ParamType::Required, ParamType::Optional);
                if port.param_type != tensor.param_type && !is_lenient {
                    return Err(disagree(format!("whether `{}` is required, optional or a list", port.name)));
                }
                (port.param_type, port.formats) = (tensor.param_type, tensor.format.clone());
            }
            Ok(ports)
        };
        let inputs = side(&self.input_desc, interface::ports(&spec.inputs, columns), "inputs")?;
        let outputs = side(&self.output_desc, interface::ports(&spec.outputs, columns), "outputs")?;

        let typed = || inputs.iter().chain(&outputs).zip(self.tensors());
        let pairing = |column: usize| {
            let of =
                |element| typed().find(|(port, _)| port.element == element).map(|(_, tensor)| tensor.dtypes[column]);
            let t = of(Element::Generic).unwrap_or(spec.dtypes[0]);
            let types = Types { t, u: of(Element::Second).or(spec.second_dtypes.first().copied()).unwrap_or(t) };
            let holds = spec.types().contains(&types)
                && typed().all(|(port, own)| port.element.resolve(types) == own.dtypes[column]);
            let listed = || text::join(self.tensors().map(|tensor| tensor.dtypes[column]), ", ");
            holds.then_some(types).ok_or_else(|| disagree(format!("the dtypes {}", listed())))
        };
        let pairings = (0..columns).map(pairing).collect::<Result<_>>()?;

        let attr = |own: &Attribute| {
            let variable = spec.attrs().get_index_of(&own.name).filter(|_| own.kind.is_real());
            let fixed = || own.kind.holding(spec.file.params.get(&own.name)?).map(Meaning::Fixed);
            Ok(Attr {
                name: own.name.clone(),
                kind: own.kind,
                is_required: own.param_type == ParamType::Required,
                default: own.default_value.clone(),
                meaning: variable
                    .map(Meaning::Attr)
                    .or_else(fixed)
                    .ok_or_else(|| disagree(format!("the attribute `{}`", own.name)))?,
            })
        };
        let attrs = self.attr.iter().map(attr).collect::<Result<_>>()?;
        Ok(Interface { op_type: self.op.clone(), inputs, outputs, attrs, pairings })
    }

    fn spec_name(&self) -> String {
        names::snake(&self.op)
    }
}
