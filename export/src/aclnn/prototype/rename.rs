//! Gives a spec's tensors, attributes and params other names.

use std::collections::HashMap;

use cannbot_spec::SpecFile;
use indexmap::IndexMap;
use regex_lite::Captures;

use crate::aclnn::cpp;

/// All at once, so two names can change places. Any other name that is in the way gets an underscore.
pub(super) fn rename(file: &mut SpecFile, mut names: HashMap<String, String>) {
    let types = file
        .inputs
        .values()
        .chain(file.outputs.values())
        .flat_map(|entry| entry.type_text.split_once('['))
        .map(|(_, dims)| dims);
    let texts = [file.compute.as_str()]
        .into_iter()
        .chain(types)
        .chain(file.attrs.keys().chain(file.params.keys()).map(String::as_str));
    let used: Vec<&str> = texts.flat_map(cpp::words).collect();
    for taken in names.values().cloned().collect::<Vec<_>>() {
        if used.contains(&&*taken) && !names.contains_key(&taken) {
            let mut spare = format!("{taken}_");
            while used.contains(&&*spare) || names.values().any(|own| *own == spare) {
                spare.push('_');
            }
            names.insert(taken, spare);
        }
    }
    let lists = file.inputs.iter().chain(&file.outputs).filter(|(_, entry)| entry.count.is_some());
    let lists: Vec<(String, String)> =
        lists.filter_map(|(old, _)| Some((old.clone(), names.get(old)?.clone()))).collect();
    let renamed = |name: &str| {
        let member = name.rsplit_once('_').filter(|(_, place)| place.parse::<u8>().is_ok());
        let member =
            member.and_then(|(list, place)| Some(format!("{}_{place}", lists.iter().find(|(old, _)| old == list)?.1)));
        names.get(name).cloned().or(member).unwrap_or_else(|| name.to_owned())
    };

    file.compute = in_formula(&file.compute, &renamed);
    for entry in file.inputs.values_mut().chain(file.outputs.values_mut()) {
        if let Some((element, dims)) = entry.type_text.split_once('[') {
            entry.type_text = format!("{element}[{}", in_formula(dims, &renamed));
        }
        entry
            .range
            .iter_mut()
            .flatten()
            .chain(&mut entry.count)
            .chain(&mut entry.like)
            .for_each(|text| *text = in_formula(text, &renamed));
    }
    in_keys(&mut file.inputs, &renamed);
    in_keys(&mut file.outputs, &renamed);
    in_keys(&mut file.attrs, &renamed);
    in_keys(&mut file.params, &renamed);
    for case in &mut file.cases {
        in_keys(&mut case.shapes, &renamed);
        in_keys(&mut case.attrs, &renamed);
    }
}

fn in_keys<T>(map: &mut IndexMap<String, T>, renamed: &impl Fn(&str) -> String) {
    *map = map.drain(..).map(|(name, value)| (renamed(&name), value)).collect();
}

/// Functions, methods, keywords of calls, texts and comments stay as they are.
fn in_formula(text: &str, renamed: &impl Fn(&str) -> String) -> String {
    let mut depth = 0;
    let piece = |found: &Captures<'_>| {
        let (piece, rest) = (&found[0], found.get(0).map_or("", |own| text[own.end()..].trim_start_matches(' ')));
        depth += i32::from(piece == "(") - i32::from(piece == ")");
        let is_keyword = depth > 0 && rest.starts_with('=') && !rest.starts_with("==");
        if is_keyword || rest.starts_with('(') { piece.to_owned() } else { renamed(piece) }
    };
    cpp::regex(r#""[^"]*"|'[^']*'|#.*|\.?\w+|[()]"#).replace_all(text, piece).into_owned()
}

#[cfg(test)]
mod tests {
    use cannbot_base::Source;

    use super::*;

    #[test]
    fn names_change_places_and_make_room() {
        let text = "name: f\nparams: {axis: 0}\ninputs: {x: 'T[N, axis]', y: T}\noutputs: {z: T}\n\
                    compute: 'max = x.max(axis=axis); z = max(y, axis == 1) - max  # x'\ncases: [{x: [1], y: [2]}]";
        let mut file = SpecFile::parse(&Source::new("f", text)).unwrap();
        let names = [("x", "y"), ("y", "x"), ("z", "max"), ("axis", "N")];
        rename(&mut file, names.into_iter().map(|(old, new)| (old.to_owned(), new.to_owned())).collect());
        assert_eq!(file.compute, "max_ = y.max(axis=N); max = max(x, N == 1) - max_  # x");
        assert_eq!((&*file.inputs["y"].type_text, &file.cases[0].shapes["y"][..]), ("T[N_, N]", &[1][..]));
    }
}
