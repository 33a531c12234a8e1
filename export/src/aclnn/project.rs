//! The registry-invoke project, laid out as msopgen and the vendor's examples have it.

use cannbot_base::{DType, Error, Result, Shape, Tensor, text};
use cannbot_compiler::{Files, Inference, wrap_cpp};
use cannbot_spec::{Element, Spec};
use serde_json::{Value, json};

use super::cores::Cores;
use super::interface::{Attr, AttrKind, Meaning, ParamType, Port};
use super::kernel::Kernel;
use super::names::{self, GraphType};
use super::{Interface, Prototype, caller};
use crate::Subject;

/// Each template with the file that it becomes; `*` stands for the operator's type in snake case.
const FILES: [(&str, &str); 16] = [
    ("README.md", "README.md"),
    ("CMakeLists.txt", "CMakeLists.txt"),
    ("build.sh", "build.sh"),
    ("run.sh", "run.sh"),
    ("gitignore", ".gitignore"),
    ("op_host/CMakeLists.txt", "op_host/CMakeLists.txt"),
    ("op_host/host.h", "op_host/*_host.h"),
    ("op_host/def.cpp", "op_host/*_def.cpp"),
    ("op_host/infershape.cpp", "op_host/*_infershape.cpp"),
    ("op_host/tiling.cpp", "op_host/*_tiling.cpp"),
    ("op_kernel/CMakeLists.txt", "op_kernel/CMakeLists.txt"),
    ("op_kernel/entry.cpp", "op_kernel/*.cpp"),
    ("examples/example.cpp", "examples/test_aclnn_*.cpp"),
    ("tests/CMakeLists.txt", "tests/CMakeLists.txt"),
    ("tests/unit.cpp", "tests/ut/test_*_host.cpp"),
    ("tests/runner.cpp", "tests/st/run_*.cpp"),
];

pub(crate) fn write(subject: &Subject<'_>) -> Result<Files> {
    let Subject { spec, dir, chip, templates, .. } = *subject;
    if let Some(member) = spec.inputs.iter().find(|input| input.default.is_some() && input.entry != input.name) {
        return Err(Error::input(format!("aclnn has no optional lists, and `{}` is one", member.entry))
            .with_help("remove its `default`"));
    }
    let interface = Interface::of(subject)?;
    if ["Attr", "Comment", "Input", "OpDef", "Option", "Output"].contains(&&*interface.op_type) {
        return Err(Error::input(format!("CANN's definitions have a `{}` of their own", interface.op_type))
            .with_help("give the operator another name"));
    }
    let inference = Inference::of(spec, chip, templates, "../op_kernel/")
        .map_err(|error| error.context("aclnn needs the outputs' shapes as C++"))?;
    let kernel = Kernel::read(spec, dir, &inference.header, &inference.support)?;
    let project = Project { spec, interface: &interface, inference: &inference, kernel: &kernel };
    let mut fields = project.fields();
    fields["unit"] = names::compute_unit(chip).into();
    fields["calls"] = caller::fields(subject, &interface, &inference)?;

    let extra = [
        (project.has_optional(), ("op_kernel/tiling_data.h", "op_kernel/*_tiling_data.h")),
        (project.prepares(), ("op_kernel/prologue.h", "op_kernel/*_prologue.h")),
        (dir.join(Prototype::FILE).exists(), ("tests/run_cases.py", "tests/st/run_prototype_cases.py")),
    ];
    fields["has_prototype"] = extra[2].0.into();
    let base = names::snake(&interface.op_type);
    let mut files: Files =
        kernel.files.iter().map(|(file, text)| (format!("op_kernel/{file}"), text.clone())).collect();
    files.insert(format!("op_host/{base}_shapes.h"), inference.header.clone());
    for (template, file) in FILES.into_iter().chain(extra.into_iter().filter(|(is_due, _)| *is_due).map(|(_, own)| own))
    {
        let text = templates.render(&format!("export/aclnn/{template}"), &fields)?;
        let is_cpp = template.ends_with(".cpp") || template.ends_with(".h");
        files.insert(file.replace('*', &base), if is_cpp { wrap_cpp(&text) } else { text });
    }
    Ok(files)
}

struct Project<'a> {
    spec: &'a Spec,
    interface: &'a Interface,
    inference: &'a Inference,
    kernel: &'a Kernel,
}

impl Project<'_> {
    fn has_optional(&self) -> bool {
        self.spec.inputs.iter().any(|input| input.default.is_some())
    }

    fn always_prepares(&self) -> bool {
        self.kernel.has_status || self.kernel.needs_zeros
    }

    /// Whether some calls write the workspace before the kernel starts, which the operator's own host does for it.
    fn prepares(&self) -> bool {
        self.always_prepares() || self.has_optional()
    }

    fn fields(&self) -> Value {
        let Self { spec, interface, inference, kernel } = *self;
        let (base, cores, meeting) = (names::snake(&interface.op_type), kernel.cores, kernel.cores.meeting());
        // A single word may well be a function of the C library, or a namespace of CANN's.
        let is_clear = base.contains('_') && !names::is_reserved(&base) && base != format!("{}_kernel", spec.name());
        let ports = Vec::from_iter(interface.ports().enumerate().map(|(at, port)| self.port(at, port)));
        let (inputs, outputs) = ports.split_at(interface.inputs.len());
        let variables = [(Element::Generic, &spec.dtypes), (Element::Second, &spec.second_dtypes)];
        let variables = variables.into_iter().filter(|(_, dtypes)| !dtypes.is_empty());
        let variables = Vec::from_iter(variables.map(|(variable, dtypes)| self.variable(variable, dtypes)));
        let types = text::join(variables.iter().filter_map(|variable| variable["argument"].as_str()), ", ");
        let addresses = inference.tensor_stems.iter().map(|stem| format!("{stem}Addr"));
        let addresses = text::join(addresses.chain((!spec.is_flat()).then(|| "workspace".to_owned())), ", ");
        let optional = spec.inputs.iter().zip(&inference.tensor_stems).filter(|(input, _)| input.default.is_some());
        let usual_cores = if self.always_prepares() { meeting } else { cores };
        json!({
            "name": spec.name(),
            "title": inference.title,
            "op_type": interface.op_type,
            "base": base,
            "entry": if is_clear { base.clone() } else { format!("{base}_entry") },
            "has_own_entry": !is_clear,
            "formula": spec.formula().collect::<Vec<_>>(),
            "is_flat": spec.is_flat(),
            "has_in_place": interface.outputs.iter().any(|output| interface.is_in_place(output)),
            "is_staged": !spec.is_flat() && spec.reference().is_none(),
            "inputs": inputs,
            "outputs": outputs,
            "ports": ports,
            "attrs": Vec::from_iter(interface.attrs.iter().enumerate().map(|(at, attr)| self.attr(at, attr))),
            "variables": variables,
            "call": format!("{}_kernel<{types}>({addresses}, tilingData);", spec.name()),
            "fills": Vec::from_iter(optional.map(|(_, stem)| format!("callData.{stem}Filling.bytes != 0"))),
            "has_bool": spec.dtypes.iter().chain(&spec.second_dtypes).any(|&dtype| dtype == DType::Bool),
            "has_lists": interface.ports().any(|port| port.param_type == ParamType::Dynamic),
            "has_optional": self.has_optional(),
            "has_fixed_text": interface.attrs.iter().any(|attr| attr.kind == AttrKind::String),
            "has_fixed_list": interface.attrs.iter().any(|attr| attr.kind.item().is_some()),
            "needs_limits": spec.attrs().values().any(|&value| (value as f32).is_infinite()),
            "has_status": kernel.has_status,
            "needs_zeros": kernel.needs_zeros,
            "prepares": self.prepares(),
            "always_prepares": self.always_prepares(),
            "has_keys": self.has_optional() && usual_cores != meeting,
            "has_workspace": !spec.is_flat() || self.has_optional() || cores != Cores::Vector,
            "task_type": usual_cores.task_type(),
            "is_mixed": matches!(usual_cores, Cores::Mixed(..)),
            "meeting": {"task_type": meeting.task_type(), "has_cubes": meeting.counts().0 > 0, "vectors": meeting.counts().1},
            "is_cube_only": self.prepares() && cores.counts().1 == 0,
        })
    }

    fn port(&self, at: usize, port: &Port) -> Value {
        let Self { spec, interface, inference, .. } = *self;
        let is_input = at < interface.inputs.len();
        let (index, first) = if is_input { (at, 0) } else { (at - interface.inputs.len(), spec.inputs.len()) };
        let member = |(place, member): (usize, usize)| json!({"stem": inference.tensor_stems[first + member], "place": place, "flat": member});
        let dtypes = Vec::from_iter(interface.pairings.iter().map(|&types| port.element.resolve(types)));
        let stem = &inference.tensor_stems[first + port.members.start];
        let default = spec.inputs.get(port.members.start).and_then(|input| input.default).filter(|_| is_input);
        json!({
            "name": port.name,
            "index": index,
            "is_input": is_input,
            "param_type": format!("{:?}", port.param_type).to_uppercase(),
            "is_list": port.param_type == ParamType::Dynamic,
            // A copy of a tensor that is written in place would take the results with it.
            "is_contiguous": is_input && interface.outputs.iter().all(|output| !interface.is_in_place(output)),
            "stem": stem,
            "members": Vec::from_iter(port.members.clone().enumerate().map(member)),
            "dtypes": Vec::from_iter(dtypes.iter().map(|&dtype| format!("ge::DT_{}", names::tag(dtype)))),
            "dtype_names": dtypes,
            "formats": Vec::from_iter(port.formats.iter().map(|format| format!("ge::FORMAT_{format}"))),
            "type_text": spec.tensors().nth(first + port.members.start).map(|tensor| tensor.type_text().replace(['"', '\\'], "'")),
            "inferred": (!is_input).then(|| self.inferred_dtype(port, &dtypes)),
            "default": default.map(|value| self.filling(port.element, value)),
        })
    }

    /// Where an output's dtype comes from in a graph.
    fn inferred_dtype(&self, output: &Port, dtypes: &[DType]) -> Value {
        let leader = self.interface.leader(output.element).filter(|(at, _)| *at < self.interface.inputs.len());
        let is_constant = dtypes.iter().all(|dtype| *dtype == dtypes[0]);
        let code = match leader.filter(|_| !is_constant) {
            Some((at, port)) if port.param_type == ParamType::Dynamic => {
                format!("context->GetDynamicInputDataType({at}, 0)")
            }
            Some((at, _)) => format!("context->GetRequiredInputDataType({at})"),
            None => format!("ge::DT_{}", names::tag(dtypes[0])),
        };
        json!({"code": code, "is_free": leader.is_none() && !is_constant})
    }

    /// What an input that is left out is filled with, for each dtype that it can have.
    fn filling(&self, element: Element, value: f64) -> Value {
        let (dtypes, choice) = match element {
            Element::Generic => (self.spec.dtypes.clone(), "static_cast<int>(problem.dtype)"),
            Element::Second => (self.spec.second_dtypes.clone(), "static_cast<int>(problem.secondDtype)"),
            Element::Fixed(dtype) => (vec![dtype], "0"),
        };
        let pattern = |dtype: &DType| {
            let stored = Tensor::from_fn(*dtype, Shape::default(), |_| value);
            let bytes: Vec<u8> = stored.bytes().iter().copied().cycle().take(size_of::<u64>()).collect();
            format!(
                "{{{}, {:#X}}}",
                dtype.bytes(),
                bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
            )
        };
        json!({"value": value.to_string(), "patterns": text::join(dtypes.iter().map(pattern), ", "), "choice": choice})
    }

    fn attr(&self, index: usize, attr: &Attr) -> Value {
        let (stem, fixed) = match &attr.meaning {
            Meaning::Attr(index) => (Some(&self.inference.attr_stems[*index]), None),
            Meaning::Fixed(value) => (None, Some(value)),
        };
        let differs = fixed.map(|value| {
            let (literal, item) = (attr.kind.literal(value), attr.kind.cpp_type());
            match attr.kind {
                AttrKind::String => format!("std::strcmp(attrs->GetStr({index}), {literal}) != 0"),
                kind if kind.item().is_some() => {
                    format!("!Holds<{item}>(*attrs->GetAttrPointer<gert::ContinuousVector>({index}), {literal})")
                }
                _ => format!("*attrs->GetAttrPointer<{item}>({index}) != {literal}"),
            }
        });
        let complaint =
            fixed.map(|value| super::cpp::literal(&format!("the kernel is built for {} = {value}", attr.name)));
        let default = attr.default.as_ref().map(|value| match attr.kind.item() {
            Some(_) => format!("std::vector<{}>{}", attr.kind.cpp_type(), attr.kind.literal(value)),
            None => attr.kind.literal(value),
        });
        json!({
            "name": attr.name,
            "index": index,
            "attr_type": if attr.is_required { "REQUIRED" } else { "OPTIONAL" },
            "kind": format!("{:?}", attr.kind),
            "cpp_type": attr.kind.cpp_type(),
            "default": default.unwrap_or_default(),
            "stem": stem,
            "fixed": fixed.map(ToString::to_string),
            "differs": differs,
            "complaint": complaint,
        })
    }

    /// How the tiling and the entry learn what `T` or `U` stands for.
    fn variable(&self, variable: Element, dtypes: &[DType]) -> Value {
        let inputs = self.interface.inputs.len();
        let leader = self.interface.leader(variable);
        let description = leader.map(|(at, port)| match port.param_type {
            _ if at >= inputs => format!("GetOutputDesc({})", port.members.start),
            ParamType::Dynamic => format!("GetDynamicInputDesc({at}, 0)"),
            _ => format!("GetRequiredInputDesc({at})"),
        });
        let argument = match leader.map(|(_, port)| format!("DTYPE_{}", port.name.to_uppercase())) {
            Some(own) if dtypes.contains(&DType::Bool) => format!("typename KernelType<{own}>::Type"),
            Some(own) => own,
            None if dtypes[0] == DType::Bool => "uint8_t".to_owned(),
            None => GraphType::tagged(&names::tag(dtypes[0])).map_or("", |own| own.cpp).to_owned(),
        };
        let (field, enumeration) =
            if variable == Element::Second { ("secondDtype", "SecondDType") } else { ("dtype", "DType") };
        let choice = |&dtype: &DType| json!({"ge": names::tag(dtype), "tag": dtype.name().to_uppercase()});
        json!({
            "field": field,
            "enumeration": enumeration,
            "description": description,
            "argument": argument,
            "dtypes": Vec::from_iter(dtypes.iter().map(choice)),
        })
    }
}
