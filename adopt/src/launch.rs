//! From a binding to the source that launches the kernel.

use cannbot_base::{DType, Result, hash};
use cannbot_compiler::{Templates, cpp_type};
use cannbot_spec::{Dim, Element, Spec, TensorDecl, Types};
use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::binding::{Binding, Code};
use crate::words;

const SEAL: &str = "// As generated: ";
const SEAL_DIGITS: usize = 16;

pub fn launch_file(spec: &Spec) -> String {
    format!("{}_launch.asc", spec.name())
}

/// Whether nobody has edited a launch source. Its last line has the hash of the rest.
pub fn is_as_generated(text: &str) -> bool {
    text.rsplit_once(SEAL).is_some_and(|(body, digits)| digits.trim_end() == &hash::of_parts([body])[..SEAL_DIGITS])
}

impl Binding {
    /// A value that is still `null` comes out as an error of the compiler's.
    pub fn launch_source(&self, spec: &Spec, templates: &Templates) -> Result<String> {
        let code = |code: Option<&Code>| code.map_or("UNFINISHED_BINDING".to_owned(), |code| code.0.clone());
        let uses = |word: &str| self.code().any(|(_, code)| words(code).any(|own| own == word));
        let index = |name: &str| spec.tensors().position(|tensor| tensor.name == name);
        let tensor = |name: &str| json!({"name": name, "index": index(name)});
        let define =
            |define: &String| if define.contains('=') { define.replacen('=', " ", 1) } else { format!("{define} 1") };
        let type_of = |dtype: DType| cpp_type(Element::Fixed(dtype));
        let choice =
            |(index, types): (usize, Types)| json!({"index": index, "t": type_of(types.t), "u": type_of(types.u)});
        let kernel = |&dtype: &DType| json!({"type": type_of(dtype), "name": code(self.kernel_for(dtype))});
        let kernels: Vec<Value> = spec.dtypes.iter().map(kernel).collect();
        let named = |owner| IndexSet::<&str>::from_iter(self.members_of(owner).map(|(_, name)| name));
        let tiling = self.tiling.as_ref().map(|tiling| {
            let fields = tiling.fields.iter().map(|(name, value)| json!({"name": name, "value": code(value.as_ref())}));
            json!({"type": tiling.type_name.0, "fields": fields.collect::<Vec<_>>()})
        });
        let fields = json!({
            "defines": self.defines.iter().map(define).collect::<Vec<_>>(),
            "sources": self.sources,
            "members": named("spec").into_iter().filter_map(|name| member(spec, name)).collect::<Vec<_>>(),
            "uses": {"chip": uses("chip"), "scratch": uses("scratch"), "zeros": uses("zeros"), "copy": uses("copy")},
            "supports": self.supports.as_ref().map(|code| &code.0),
            "setup": self.setup.iter().flat_map(|code| code.0.lines()).collect::<Vec<_>>(),
            "tiling": tiling,
            "blocks": code(self.blocks.as_ref()),
            "tensors": named("gm").into_iter().map(tensor).collect::<Vec<_>>(),
            "cleared": self.cleared.iter().map(|name| tensor(name)).collect::<Vec<_>>(),
            "kernel": kernels.iter().all(|own| own["name"] == kernels[0]["name"]).then(|| &kernels[0]["name"]),
            "kernels": kernels,
            "arguments": self.arguments.values().map(|value| code(value.as_ref())).collect::<Vec<_>>(),
            "choices": spec.types().into_iter().enumerate().map(choice).collect::<Vec<_>>(),
        });
        let body = templates.render("adopted/launch.asc", &fields)?;
        Ok(format!("{body}{SEAL}{}\n", &hash::of_parts([&body])[..SEAL_DIGITS]))
    }
}

/// Only those that the binding names are declared, since the adopted sources may have macros such as `N`.
fn member(spec: &Spec, name: &str) -> Option<Value> {
    let as_dim = |(index, tensor): (usize, &TensorDecl)| {
        let pattern = tensor.pattern.as_ref()?;
        let at = pattern.0.iter().position(|dim| matches!(dim, Dim::Name(own) if own == name))?;
        Some(("uint64_t", format!("tensors[{index}].Dim({})", pattern.axis(at))))
    };
    let as_tensor = spec.tensors().position(|tensor| tensor.name == name);
    let (type_name, value) = (as_tensor.map(|index| ("Sizes", format!("tensors[{index}]"))))
        .or_else(|| spec.attrs().get_index_of(name).map(|index| ("float", format!("attrs[{index}]"))))
        .or_else(|| spec.tensors().enumerate().find_map(as_dim))?;
    Some(json!({"name": name, "type": type_name, "value": value}))
}
