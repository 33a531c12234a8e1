//! A first binding, read from the sources: from the launch in their own host program if there is one, and else from
//! the names of the kernel's parameters. What cannot be told is left `null`.

mod arguments;
mod code;
mod host;
mod kernel;
mod quantity;
mod slice;
mod tensors;
#[cfg(test)]
mod tests;

use cannbot_base::{Chip, Result, Source};
use cannbot_compiler::Templates;
use cannbot_spec::Spec;
use cannbot_verify::review::parse::Program;
use indexmap::IndexSet;
use serde_json::{Value, json};

use self::arguments::{Entry, Reader};
use self::code::{Code, Slot};
use self::host::Host;
use self::quantity::Quantities;
use self::slice::Slice;
use crate::{binding, words};

/// The text of `binding.yaml`. `wanted` names the kernel, where the sources have several.
pub fn draft(
    sources: &[Source],
    defines: &[String],
    wanted: Option<&str>,
    (spec, chip, templates): (&Spec, &Chip, &Templates),
) -> Result<String> {
    let program = Program::parse(sources, chip, defines)?;
    let index = program.whole_index();
    let (code, quantities) = (&Code { program: &program, index: &index }, &Quantities::of(spec));
    let kernel = kernel::choose(code, spec, wanted)?;
    let launch = kernel::launch(code, kernel, spec);
    let host = launch.as_ref().map(|launch| Host::before(launch.site.clone(), code, quantities));
    let mut slice = host.as_ref().map(Slice::new);
    let template_arguments = &kernel::template_arguments(kernel, slice.as_mut(), spec);
    let launch = launch.as_ref().zip(host.as_ref());
    let mut found = Reader { code, spec, quantities, kernel, template_arguments, launch }.read(slice);

    let name = kernel::full_name(kernel, template_arguments);
    let values = found.entries.iter().filter_map(|entry| entry.value.as_ref());
    let follows_dtype = name.iter().chain(&found.setup).chain(values).any(|code| words(code).any(|word| word == "T"));
    let open = template_arguments.iter().map(|(name, value)| value.as_deref().unwrap_or(name));
    let remark = if name.is_none() {
        format!("{}<{}>", kernel.name, cannbot_base::text::join(open, ", "))
    } else {
        String::new()
    };
    let by_dtype = (spec.dtypes.len() > 1 && !follows_dtype && name.is_some()).then(|| {
        let entry = |(dtype, own): (cannbot_base::DType, Option<_>)| {
            let value = own.and_then(|own| kernel::full_name(own, template_arguments));
            let remark = if value.is_none() { "or take this dtype out of spec.yaml, and `cannbot update`" } else { "" };
            line(&Entry { name: dtype.to_string(), value, remark: remark.to_owned() })
        };
        Vec::from_iter(kernel::by_dtype(code, kernel, spec).into_iter().map(entry))
    });
    let units = IndexSet::<&str>::from_iter([code.unit_of(kernel.node)].into_iter().chain(found.units));
    let renamed = code.defined_twice(units[0], &Vec::from_iter(units.iter().copied().skip(1)));
    for (&parameter, entry) in kernel.parameters.iter().zip(&mut found.entries) {
        let Slot { type_name, is_pointer, .. } = Slot::of_parameter(parameter);
        if let Some(value) = entry.value.as_mut().filter(|_| !is_pointer && renamed.contains(&type_name)) {
            *value = format!("reinterpret_cast<const {type_name}OfKernel&>({value})");
        }
    }
    let lines = |entries: &[Entry]| Vec::from_iter(entries.iter().map(line));
    let fields = json!({
        "format": binding::FORMAT,
        "example": spec.inputs[0].name,
        "sources": Vec::from_iter(units.iter().map(|unit| scalar(unit))),
        "renamed": renamed,
        "defines": Vec::from_iter(defines.iter().map(|define| scalar(define))),
        "kernel": line(&Entry { name: "kernel".to_owned(), value: name, remark }),
        "by_dtype": by_dtype,
        "setup": found.setup,
        "tiling": found.tiling.map_or(Value::Null, |(name, fields)| json!({"type": scalar(&name), "fields": lines(&fields)})),
        "blocks": line(&Entry { name: "blocks".to_owned(), value: found.blocks, remark: String::new() }),
        "arguments": lines(&found.entries),
        "cleared": found.cleared,
    });
    templates.render("adopted/binding.yaml", &fields)
}

fn line(Entry { name, value, remark }: &Entry) -> String {
    let remark = if remark.is_empty() { String::new() } else { format!("  # {}", slice::one_line(remark)) };
    format!("{}: {}{remark}", scalar(name), value.as_deref().map_or("null".to_owned(), scalar))
}

/// Quoted unless YAML reads it as it stands.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || c == '(' || c == '_')
        && !text.contains(|c: char| c.is_control() || c == '#')
        && !text.contains(": ")
        && !text.ends_with([':', ' '])
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { json!(text).to_string() }
}
