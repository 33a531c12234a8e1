//! The kernel, the tiling, and as much of the tile headers as they use.

use std::collections::BTreeSet;

use cannbot_base::text::join;
use cannbot_base::{DType, Result};
use cannbot_spec::ir::Op;
use cannbot_spec::{Element, Types};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::program::Form;
use super::shapes::wrong_ranks;
use super::tiling::{BRANCHES, exchanges};
use super::workspace::memory_of;
use super::{Function, Schedule, Scheduled, Staged, Variant};
use crate::emit::{cpp_type, expression, wrap_cpp};
use crate::passes::MAX_COUNT;
use crate::{Files, Templates};

/// The parts of the tile headers that are left out unless the generated code names them.
const OPTIONAL_PARTS: &str = "Reshaped Broadcast Permuted Inserted Squeezed Moved Unsqueezed Sliced Along Counting \
    Concatenated Scanned Gathered Scattered Pooled Positions RoundTo Spread Scan Gatherer Scatterer Pool Watch LineAt \
    MarkPart ReduceWhole WithLine Quantised Multiplied PlanProduct PlanDepthwise StretchedAxes";
/// Each optional header, with a name that the code has if it needs it.
const OPTIONAL_HEADERS: [(&str, &str); 6] = [
    ("tile_rows.h", "LineAt"),
    ("tile_reduce.h", "LineAt"),
    ("tile_scan.h", "Scan"),
    ("tile_gather.h", "Gatherer"),
    ("tile_scatter.h", "Scatterer"),
    ("tile_window.h", "Pool"),
];
const COMMON_HEADERS: [&str; 4] = ["tile_types.h", "tile_layout.h", "tile_launch.h", "tile_describe.h"];

/// The headers of one kind of stage.
struct Family {
    /// What the tiling includes, and what the kernel does.
    planner: Option<&'static str>,
    kernel: Option<&'static str>,
    /// Those that only other headers include.
    inner: &'static [&'static str],
}

const VECTOR: Family = Family {
    planner: Some("tile_plan.h"),
    kernel: None,
    inner: &["tile_space.h", "tile_buffers.h", "tile_sizes.h", "tile_vector.h", "tile_convert.h", "tile_core.h"],
};
const CUBE: Family = Family {
    planner: Some("tile_product_plan.h"),
    kernel: Some("tile_multiply.h"),
    inner: &["tile_product.h", "tile_cube.h"],
};
const CONVOLUTION: Family =
    Family { planner: Some("tile_convolution_plan.h"), kernel: None, inner: &["tile_convolution.h", "tile_taps.h"] };
const PLANES: Family = Family { planner: None, kernel: Some("tile_planes.h"), inner: &[] };
const SLABS: Family = Family { planner: Some("tile_slab_plan.h"), kernel: Some("tile_slab.h"), inner: &[] };

impl Staged<'_> {
    pub(super) fn files(&self, templates: &Templates) -> Result<Files> {
        let stages: Vec<Value> =
            self.stages.iter().enumerate().map(|(index, stage)| self.stage_fields(index, stage)).collect();
        let code = format!("{}{}", self.shapes.printer.lines.concat(), Value::from(stages.clone()));
        let words: BTreeSet<&str> = self
            .code_lines(&stages)
            .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
            .collect();
        let has = |schedule| self.stages.iter().any(|stage| stage.schedule == schedule);
        let is_used = |part: &str| {
            words.contains(part)
                || (part == "Gatherer" && has(Schedule::Gather))
                || (part == "Pool" && words.contains("PlanPlanes"))
        };
        let families = [
            (VECTOR, self.has_vector()),
            (CUBE, self.has_cube()),
            (CONVOLUTION, words.contains("Convolver")),
            (PLANES, words.contains("PlanPlanes") || words.contains("PlanDepthwise")),
            (SLABS, self.pipelines().next().is_some()),
        ];
        let families: Vec<Family> =
            families.into_iter().filter_map(|(family, is_used)| is_used.then_some(family)).collect();
        let planners: Vec<&str> = families.iter().filter_map(|family| family.planner).collect();
        let uses: Map<String, Value> =
            OPTIONAL_PARTS.split_whitespace().map(|part| (part.to_owned(), is_used(part).into())).collect();
        let optional = OPTIONAL_HEADERS.into_iter().filter(|(_, name)| is_used(name)).map(|(header, _)| header);
        let optional: Vec<&str> = optional.chain(families.iter().filter_map(|family| family.kernel)).collect();
        let factors: IndexSet<Element> = self.held.keys().filter_map(|place| place.element()).collect();
        let memory = |&element: &Element| json!({"name": memory_of(element), "cpp_type": cpp_type(element)});
        let stored = self.stored_dtypes();
        let format = |dtype: &DType| json!({"name": dtype, "bytes": dtype.bytes(), "is_integer": !dtype.is_float()});
        let waves = self.stages.last().map_or(0, |last| last.stage.wave);

        let fields = json!({
            "op": self.signature,
            "chip": self.chip,
            "usable_ub_kib": self.chip.usable_ub_bytes() / 1024,
            "usable_l2_mib": self.chip.usable_l2_bytes() >> 20,
            "formula": self.spec.formula().collect::<Vec<_>>(),
            "has_second": !self.spec.second_dtypes.is_empty(),
            "formats_of_t": words.contains("formatOfT").then(|| self.spec.dtypes.iter().map(format).collect::<Vec<_>>()),
            "formats_of_u": words.contains("formatOfU").then(|| self.spec.second_dtypes.iter().map(format).collect::<Vec<_>>()),
            "rounds_to_t": words.contains("storedT"),
            "rounds_to_u": words.contains("storedU"),
            "needs_inf": words.contains("FLOAT_INF"),
            "needs_nan": words.contains("FLOAT_NAN"),
            "uses": uses,
            "stores": DType::ALL.iter().map(|dtype| (dtype.name().to_uppercase(), stored.contains(dtype).into())).collect::<Map<_, _>>(),
            "has_faults": is_used("Watch") || has(Schedule::Gather) || has(Schedule::Scatter) || stored.contains(&DType::Int64),
            "synchronises": waves > 0 || words.contains("Exchange"),
            "has_vector": self.has_vector(),
            "has_cube": self.has_cube(),
            "has_products": has(Schedule::Product),
            "has_convolution": words.contains("PlanProduct"),
            "factor_memories": factors.iter().map(memory).collect::<Vec<_>>(),
            "pipelines": self.pipelines().collect::<Vec<_>>(),
            "entry": self.entry_lines(),
            "sustained_gbps": self.chip.sustained_gbps().round() as u64,
            "planners": planners,
            "headers": optional,
            "max_count": MAX_COUNT,
            "max_operands": self.stages.iter().map(|own| own.stage.loads.len() + own.stage.stores.len()).max(),
            "branches": BRANCHES.map(|name| json!({"name": name, "constant": name.to_uppercase()})),
            "helpers": expression::helpers(&code, templates)?,
            "wrong_ranks": wrong_ranks(self.spec, self.signature).join(" || "),
            "shape_lines": self.shapes.printer.lines,
            "workspace_lines": self.workspace_lines(),
            "stages": stages,
        });
        let name = self.spec.name();
        let own = [("kernel.asc", format!("{name}_kernel.asc")), ("tiling.h", format!("{name}_tiling.h"))];
        let inner = families.iter().flat_map(|family| family.inner).copied();
        let headers = COMMON_HEADERS.into_iter().chain(inner).chain(planners).chain(optional);
        let headers = headers.map(|header| (header, header.to_owned()));
        let render =
            |(template, file)| Ok((file, wrap_cpp(&templates.render(&format!("stages/{template}"), &fields)?)));
        own.into_iter().chain(headers).map(render).collect()
    }

    /// The generated statements, without the comments that quote the user's formula.
    fn code_lines<'a>(&'a self, stages: &'a [Value]) -> impl Iterator<Item = &'a str> {
        let planning =
            stages.iter().flat_map(|stage| stage["tiling"]["lines"].as_array()).flatten().filter_map(Value::as_str);
        let kernel = self.stages.iter().flat_map(Scheduled::functions).flat_map(|function| &function.lines);
        let lines = self.shapes.printer.lines.iter().chain(kernel).map(String::as_str).chain(planning);
        lines.filter(|line| !line.trim_start().starts_with("//"))
    }

    fn stored_dtypes(&self) -> BTreeSet<DType> {
        let casts = self
            .facts
            .graph
            .live_nodes()
            .filter_map(|(_, node)| if let Op::Cast(to, _) = node.op { Some(to) } else { None });
        let resolved = |element: Element| self.spec.types().into_iter().map(move |types| element.resolve(types));
        let rounded = casts.flat_map(resolved).filter(|dtype| dtype.is_float());
        let dtypes = self.spec.tensors().map(|tensor| tensor.element).flat_map(resolved).chain(rounded);
        dtypes.map(|dtype| if dtype == DType::Bool { DType::UInt8 } else { dtype }).collect()
    }

    fn stage_fields(&self, index: usize, scheduled: &Scheduled<'_>) -> Value {
        let number = index + 1;
        let variant = |(at, variant): (usize, &Variant)| {
            let function = |function: &Function| {
                let name = match (variant.functions.len(), function.form) {
                    (1, _) => "Compute",
                    (_, Form::OneTile) => "ComputeResident",
                    (_, Form::Streamed) => "ComputeStreamed",
                };
                json!({"name": name, "is_resident": name == "ComputeResident", "is_streamed": name == "ComputeStreamed", "lines": function.lines})
            };
            json!({
                "class": self.class(number, scheduled, at),
                "opening": self.opening(scheduled, at),
                "has_two_forms": variant.functions.len() > 1,
                "exchanges": variant.functions.iter().map(exchanges).max(),
                "functions": variant.functions.iter().map(function).collect::<Vec<_>>(),
            })
        };
        let names =
            |operands: &[super::Operand]| join(operands.iter().map(|own| &own.name).collect::<IndexSet<_>>(), ", ");
        let gathered = scheduled.operands.source().filter(|_| scheduled.schedule == Schedule::Gather);
        json!({
            "number": number,
            "schedule": self.schedule_name(scheduled),
            "writes": names(&scheduled.operands.stores),
            "waits": index > 0 && self.stages[index - 1].stage.wave < scheduled.stage.wave,
            "gathered": gathered.map(|source| json!({"memory": source.memory, "field": source.field})),
            "has_variants": scheduled.variants.len() > 1,
            "variants": scheduled.variants.iter().enumerate().map(variant).collect::<Vec<_>>(),
            "is_cube": scheduled.is_cube(),
            "walks": self.walks(scheduled),
            "tiling": self.stage_tiling(scheduled),
        })
    }

    /// The name of the class that holds one variant of a stage.
    pub(super) fn class(&self, number: usize, scheduled: &Scheduled<'_>, variant: usize) -> String {
        match &scheduled.variants[..] {
            [_] => format!("Stage{number}"),
            variants => format!("Stage{number}For{}", self.title(variants[variant].types[0])),
        }
    }

    /// The line that picks one of several variants.
    pub(super) fn opening(&self, scheduled: &Scheduled<'_>, variant: usize) -> String {
        let condition = self.condition(&scheduled.variants[variant].types);
        match variant {
            _ if variant + 1 == scheduled.variants.len() => "} else {".to_owned(),
            0 => format!("if constexpr ({condition}) {{"),
            _ => format!("}} else if constexpr ({condition}) {{"),
        }
    }

    fn title(&self, types: Types) -> String {
        let title = |dtype: DType| dtype.name()[..1].to_uppercase() + &dtype.name()[1..];
        if self.spec.second_dtypes.is_empty() { title(types.t) } else { title(types.t) + &title(types.u) }
    }

    fn condition(&self, types: &[Types]) -> String {
        let is = |variable: &str, dtype: DType| {
            format!("AscendC::IsSameType<{variable}, {}>::value", cpp_type(Element::Fixed(dtype)))
        };
        let test = |types: &Types| match self.spec.second_dtypes.is_empty() {
            true => is("T", types.t),
            false => format!("({} && {})", is("T", types.t), is("U", types.u)),
        };
        join(types.iter().map(test), " || ")
    }
}
