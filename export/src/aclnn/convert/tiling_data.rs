//! The kernel's side of a tiling that `BEGIN_TILING_DATA_DEF` defines. CANN's build generates it; here it is written out.

use std::collections::HashSet;

use cannbot_base::text;

use super::macros::{Macros, number};
use super::sources::Sources;
use crate::aclnn::cpp;

/// The definition of each as a plain struct.
pub(super) fn structs(sources: &Sources) -> Vec<String> {
    let code = sources.code_of(|file| !sources.is_kernels(file));
    let (macros, field) = (Macros::of(&code), cpp::regex(r"\bTILING_DATA_FIELD_DEF(_ARR|_STRUCT)?\b"));
    let member = |text: &str, name: &str| {
        Some(match (name.rsplit('_').next()?, &cpp::calls(text, name).next()?.arguments[..]) {
            ("DEF", [kind, name]) => format!("{kind} {name}"),
            ("ARR", [kind, length, name]) => {
                let known = macros.expand(length).and_then(|length| number(&length));
                format!("{kind} {name}[{}]", known.map_or_else(|_| (*length).to_owned(), |length| length.to_string()))
            }
            ("STRUCT", [kind, name]) => format!("DIRECT_NESTED {} {name}", kind.trim_start_matches("optiling::")),
            _ => return None,
        })
    };
    let definition = |call: cpp::Call<'_>| {
        let body = code[call.span.end..].split("END_TILING_DATA_DEF").next()?;
        let members = field.find_iter(body).filter_map(|found| member(&body[found.start()..], found.as_str()));
        let members = text::join(members.map(|member| format!("    {member};\n")), "");
        Some(((*call.arguments.first()?).to_owned(), members))
    };
    let mut pending: Vec<(String, String)> =
        cpp::calls(&code, "BEGIN_TILING_DATA_DEF").filter_map(definition).collect();

    // The files are in no order, and a struct must follow those that it holds.
    let (mut written, mut seen) = (Vec::new(), HashSet::new());
    while !pending.is_empty() {
        let is_ready = |(_, members): &(String, String)| !pending.iter().any(|(name, _)| cpp::has_word(members, name));
        let (name, members) = pending.remove(pending.iter().position(is_ready).unwrap_or(0));
        written.extend(seen.insert(name.clone()).then(|| format!("struct {name} {{\n{members}}};")));
    }
    written
}

/// The struct that `GET_TILING_DATA` gives.
pub(super) fn default_struct(sources: &Sources) -> Option<String> {
    let code = sources.code_of(|_| true);
    let of_kernel = cpp::calls(&sources.files[&sources.kernel].code, "REGISTER_TILING_DEFAULT")
        .chain(cpp::calls(&code, "REGISTER_TILING_DEFAULT"));
    let of_host = cpp::calls(&code, "REGISTER_TILING_DATA_CLASS")
        .filter(|call| call.arguments.first() == Some(&&*sources.op_type));
    of_kernel.chain(of_host).find_map(|call| call.arguments.last().map(|name| (*name).to_owned()))
}
