//! Test cases, and `tests/cases.json`, where they are kept.

use std::collections::BTreeMap;
use std::fmt;

use cannbot_base::{DType, Error, Phrase, Result, Shape, phrase};
use cannbot_spec::{Binding, Shapes, Spec, Types};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::design::roles::Roles;
use crate::precision::Limits;

pub const FORMAT: u32 = 1;
pub const MAX_CASES: usize = 2000;

/// What kind of numbers a case's inputs hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    #[default]
    Signed,
    Large,
    Tiny,
    /// Zeros, the ends of the dtype, ties, and the formula's own constants with their neighbours.
    Edge,
    Infinite,
    Nan,
    /// A few small whole numbers: equal elements abound, and sums are exact.
    Ties,
    /// Far from zero and close together, which a variance in one pass cannot bear.
    Offset,
    /// All of one sign, with the extremes at the ends of the axes: padding must not win, nor a tail be lost.
    Peaks,
    /// With -inf here and there, and in whole rows.
    Masked,
    IndexPastEnd,
    IndexBeforeStart,
}

impl Values {
    /// Those that each element can be drawn from alone.
    pub const OF_POINTS: [Self; 6] = [Self::Signed, Self::Large, Self::Tiny, Self::Edge, Self::Infinite, Self::Nan];

    /// Whether NaNs and infinities are fair answers.
    pub(crate) fn is_special(self) -> bool {
        matches!(self, Self::Edge | Self::Infinite | Self::Nan | Self::Masked)
    }

    pub(crate) fn plants_infinities(self) -> bool {
        matches!(self, Self::Infinite | Self::Masked)
    }

    pub(crate) fn is_for_floats(self) -> bool {
        matches!(self, Self::Infinite | Self::Nan | Self::Offset | Self::Peaks | Self::Masked)
    }

    pub(crate) fn is_stray_index(self) -> bool {
        matches!(self, Self::IndexPastEnd | Self::IndexBeforeStart)
    }

    pub fn name(self) -> Phrase {
        match self {
            Self::Signed => phrase!("signed", "正负值"),
            Self::Large => phrase!("large", "大值"),
            Self::Tiny => phrase!("tiny", "极小值"),
            Self::Edge => phrase!("edge", "边界值"),
            Self::Infinite => phrase!("infinite", "无穷大"),
            Self::Nan => phrase!("NaN", "NaN"),
            Self::Ties => phrase!("ties", "相等值"),
            Self::Offset => phrase!("offset", "大偏移"),
            Self::Peaks => phrase!("peaks", "末端极值"),
            Self::Masked => phrase!("masked", "含 -inf 掩码"),
            Self::IndexPastEnd => phrase!("index past the end", "索引越过末尾"),
            Self::IndexBeforeStart => phrase!("index before the start", "索引越过开头"),
        }
    }
}

/// Why a case is there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Requested,
    Empty,
    Single,
    Small,
    Unaligned,
    Block,
    ManyRows,
    LongRow,
    FewLongRows,
    LongAxis,
    Broadcast,
    Rank,
    StrayIndex,
    Values,
    Attributes,
    Branch,
    Tile,
    Core,
    /// By the user or the tester.
    #[default]
    Added,
}

impl Purpose {
    pub fn name(self) -> Phrase {
        match self {
            Self::Requested => phrase!("requested shape", "需求中的 shape"),
            Self::Empty => phrase!("empty tensor", "空张量"),
            Self::Small => phrase!("small or odd shape", "小尺寸或不规则 shape"),
            Self::Block => phrase!("block or repeat boundary", "block 或 repeat 边界"),
            Self::Single => phrase!("smallest shape", "最小 shape"),
            Self::Unaligned => phrase!("unaligned rows", "非对齐的行"),
            Self::ManyRows => phrase!("many short rows", "大量短行"),
            Self::LongRow => phrase!("one long row", "单个长行"),
            Self::FewLongRows => phrase!("few long rows", "少量长行"),
            Self::LongAxis => phrase!("another long axis", "其他轴较长"),
            Self::Broadcast => phrase!("broadcast", "广播"),
            Self::Rank => phrase!("other ranks", "其他维数"),
            Self::StrayIndex => phrase!("index out of range", "索引越界"),
            Self::Branch => phrase!("tiling branch", "tiling 分支"),
            Self::Values => phrase!("special values", "特殊取值"),
            Self::Attributes => phrase!("other attribute values", "其他属性值"),
            Self::Tile => phrase!("tile boundary", "tile 边界"),
            Self::Core => phrase!("core boundary", "分核边界"),
            Self::Added => phrase!("added", "追加用例"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub dtype: DType,
    /// What `U` stands for, if the spec has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_dtype: Option<DType>,
    /// Of the inputs, by name.
    pub shapes: IndexMap<String, Shape>,
    #[serde(default)]
    pub values: Values,
    /// Those that differ from their defaults.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub attrs: IndexMap<String, f64>,
    /// The optional inputs that are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    #[serde(default)]
    pub purpose: Purpose,
}

pub(crate) fn distinct_shapes<'a>(shapes: impl Iterator<Item = &'a Shape>) -> String {
    cannbot_base::text::join(shapes.collect::<indexmap::IndexSet<_>>(), " ")
}

impl Case {
    pub fn new(spec: &Spec, types: impl Into<Types>, shapes: Shapes, purpose: Purpose) -> Self {
        let Types { t: dtype, u } = types.into();
        let second_dtype = (!spec.second_dtypes.is_empty()).then_some(u);
        let shapes = spec.inputs.iter().map(|input| input.name.clone()).zip(shapes).collect();
        Self {
            dtype,
            second_dtype,
            shapes,
            values: Values::Signed,
            attrs: IndexMap::new(),
            omitted: Vec::new(),
            purpose,
        }
    }

    pub fn types(&self) -> Types {
        Types { t: self.dtype, u: self.second_dtype.unwrap_or(self.dtype) }
    }

    /// `float16`, or `float16/int32` with a second dtype.
    pub fn dtypes(&self) -> String {
        cannbot_base::text::join([self.dtype].into_iter().chain(self.second_dtype), "/")
    }

    /// The inputs' shapes, each once.
    pub fn shapes_text(&self) -> String {
        distinct_shapes(self.shapes.values())
    }

    /// A requested shape with plain values: what is timed, and what must have an answer.
    pub fn is_as_requested(&self) -> bool {
        (self.purpose, self.values) == (Purpose::Requested, Values::Signed)
    }

    /// The first input's.
    pub fn shape(&self) -> Shape {
        self.shapes.values().next().cloned().unwrap_or_default()
    }

    /// Whether the two would test the same thing.
    pub fn repeats(&self, other: &Self) -> bool {
        (self.types(), self.values, &self.omitted) == (other.types(), other.values, &other.omitted)
            && (&self.shapes, &self.attrs) == (&other.shapes, &other.attrs)
    }

    pub fn bind(&self, spec: &Spec) -> Result<Binding> {
        self.bind_by(spec, |shapes| spec.bind(self.types(), shapes))
    }

    pub fn bind_for_timing(&self, spec: &Spec) -> Result<Binding> {
        self.bind_by(spec, |shapes| spec.bind_for_timing(self.types(), shapes))
    }

    fn bind_by(&self, spec: &Spec, bind: impl FnOnce(&[Shape]) -> Result<Binding>) -> Result<Binding> {
        let shape = |name: &String| {
            self.shapes.get(name).cloned().ok_or_else(|| Error::input(format!("no shape for `{name}`")))
        };
        let shapes: Shapes = spec.inputs.iter().map(|input| shape(&input.name)).collect::<Result<_>>()?;
        let is_optional =
            |name: &&String| spec.inputs.iter().any(|input| input.name == **name && input.default.is_some());
        if let Some(name) = self.omitted.iter().find(|name| !is_optional(name)) {
            return Err(Error::input(format!("`{name}` is not an optional input, so it cannot be omitted")));
        }
        let mut binding = bind(&shapes)?;
        for (name, &value) in &self.attrs {
            binding.attrs[spec.attr_index(name)?] = value;
        }
        Ok(binding)
    }

    /// The same for the same case, whatever other cases there are.
    pub(crate) fn seed(&self, salt: u64) -> u64 {
        let digest = cannbot_base::hash::of_parts([self.to_string(), salt.to_string()]);
        u64::from_str_radix(&digest[..12], 16).unwrap_or(salt)
    }
}

/// `float16 [4, 2048] signed`, with any attributes after it.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shapes: indexmap::IndexSet<&Shape> = self.shapes.values().collect();
        write!(f, "{} {} {}", self.dtypes(), cannbot_base::text::join(shapes, " "), self.values.name().en)?;
        self.attrs.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        self.omitted.iter().try_for_each(|name| write!(f, " without {name}"))
    }
}

/// Cases, none of them twice. They can be added and not removed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Suite(Vec<Case>);

impl Suite {
    pub fn cases(&self) -> &[Case] {
        &self.0
    }

    pub fn contains(&self, case: &Case) -> bool {
        self.0.iter().any(|known| known.repeats(case))
    }

    pub fn extend(&mut self, cases: impl IntoIterator<Item = Case>) {
        for case in cases {
            if !self.contains(&case) {
                self.0.push(case);
            }
        }
    }

    /// Reads `tests/cases.json`.
    pub fn parse(text: &str, spec: &Spec) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            format: u32,
            cases: Vec<Case>,
        }
        let file: File = serde_json::from_str(text).map_err(|cause| Error::input(cause.to_string()))?;
        if file.format > FORMAT {
            return Err(Error::input(format!("format {} is newer than this cannbot reads", file.format))
                .with_help("upgrade cannbot"));
        } else if file.cases.len() > MAX_CASES {
            return Err(Error::input(format!("{} cases are over the limit of {MAX_CASES}", file.cases.len())));
        }
        for (index, case) in file.cases.iter().enumerate() {
            case.bind(spec).map_err(|error| error.context(format!("case {}", index + 1)))?;
        }
        Ok(Self(file.cases))
    }

    /// Writes `tests/cases.json`, a case a line. `limits` and each case's `derived` are for the NumPy scripts.
    pub fn to_json(&self, spec: &Spec) -> Result<String> {
        let dtypes =
            spec.types().into_iter().flat_map(|types| spec.outputs.iter().map(move |own| own.element.resolve(types)));
        let limits: BTreeMap<DType, Limits> =
            dtypes.map(|dtype| (dtype, Limits::new(dtype, spec.file.tolerance))).collect();
        let limits = limits.iter().map(|(dtype, limits)| format!("    \"{dtype}\": {}", json!(limits)));
        let line = |case: &Case| {
            let mut entry = json!(case);
            entry["derived"] = derived(spec, case)?;
            Ok(format!("    {entry}"))
        };
        let cases: Vec<String> = self.0.iter().map(line).collect::<Result<_>>()?;
        let (limits, cases) = (cannbot_base::text::join(limits, ",\n"), cases.join(",\n"));
        Ok(format!(
            "{{\n  \"format\": {FORMAT},\n  \"limits\": {{\n{limits}\n  }},\n  \"cases\": [\n{cases}\n  ]\n}}\n"
        ))
    }
}

fn derived(spec: &Spec, case: &Case) -> Result<Value> {
    let binding = case.bind(spec)?;
    let mut ranges = IndexMap::new();
    let roles = Roles::new(spec, &binding);
    for (index, input) in spec.inputs.iter().enumerate() {
        let range = roles.range(spec, &binding, index)?.map(crate::design::values::within_reach);
        ranges.extend(range.map(|range| (&input.name, [range.start, range.end])));
    }
    let outputs: IndexMap<_, _> = spec.outputs.iter().map(|output| &output.name).zip(&binding.outputs).collect();
    let dims: IndexMap<_, _> = spec.dims.iter().zip(&binding.sizes.named).collect();
    let mut derived = json!({"outputs": outputs, "dims": dims, "ranges": ranges});
    for (input, role) in spec.inputs.iter().zip(&roles.inputs).filter(|(_, role)| role.is_multiplied) {
        derived["factors"][&input.name] = json!(0.5f64.powi(role.halvings()));
    }
    Ok(derived)
}
