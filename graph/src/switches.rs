//! Which patterns may fuse. The file is ATC's `--fusion_switch_file`, so one serves both tools.

use std::collections::BTreeSet;
use std::path::Path;

use cannbot_base::{Error, Result, Source, text, yaml};
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;
const ALL: &str = "ALL";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pattern {
    FoldBatchNorm,
    ConvActivation,
    MatmulActivation,
    ResidualAdd,
    ElementwiseChain,
    Norm,
    Attention,
    Layout,
}

const PATTERNS: [(Pattern, &str); 8] = [
    (Pattern::FoldBatchNorm, "fold_batch_norm"),
    (Pattern::ConvActivation, "conv_activation"),
    (Pattern::MatmulActivation, "matmul_activation"),
    (Pattern::ResidualAdd, "residual_add"),
    (Pattern::ElementwiseChain, "elementwise_chain"),
    (Pattern::Norm, "norm"),
    (Pattern::Attention, "attention"),
    (Pattern::Layout, "layout"),
];

impl Pattern {
    pub(crate) fn name(self) -> &'static str {
        PATTERNS[self as usize].1
    }

    fn named(name: &str) -> Option<Self> {
        let bare = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        PATTERNS.into_iter().find(|(_, own)| bare(own) == bare(name)).map(|(pattern, _)| pattern)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Switches {
    off: BTreeSet<Pattern>,
    /// The file without our own patterns, if anything is left.
    pub(crate) for_atc: Option<String>,
}

impl Switches {
    pub(crate) fn allow(&self, pattern: Pattern) -> bool {
        !self.off.contains(&pattern)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::read(path, MAX_BYTES)?)
    }

    /// A pattern that is named holds against `ALL`, wherever it stands.
    pub(crate) fn parse(source: &Source) -> Result<Self> {
        let mut set: Vec<(Option<Pattern>, bool)> = Vec::new();
        let for_atc = match source.text.contains("\"Switch\"") || source.text.trim_start().starts_with('{') {
            true => read_json(&source.text, &mut set).map_err(|error| error.context(&source.name))?,
            false => read_lines(source, &mut set)?,
        };
        let last = |named| set.iter().rfind(|(own, _)| *own == named).map(|&(_, is_on)| is_on);
        let is_off = |&pattern: &Pattern| last(Some(pattern)).or(last(None)) == Some(false);
        Ok(Self { off: PATTERNS.into_iter().map(|(pattern, _)| pattern).filter(is_off).collect(), for_atc })
    }
}

/// Takes up one switch, and tells whether ATC is to have it. The names of ATC's passes start with a capital.
fn switch(name: &str, state: &str, set: &mut Vec<(Option<Pattern>, bool)>) -> Result<bool> {
    let is_on = match state.to_lowercase().as_str() {
        "on" => true,
        "off" => false,
        _ => return Err(Error::input(format!("`{}` must be `on` or `off`", name.escape_debug()))),
    };
    let pattern = Pattern::named(name);
    if pattern.is_some() || name.eq_ignore_ascii_case(ALL) {
        set.push((pattern, is_on));
        return Ok(name == ALL);
    }
    if name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Ok(true);
    }
    let names = PATTERNS.map(|(_, name)| name);
    Err(Error::input(format!("there is no pattern `{}`", name.escape_debug()))
        .with_help(format!("the patterns are {}", names.join(", ")))
        .suggesting(name, names))
}

fn read_lines(source: &Source, set: &mut Vec<(Option<Pattern>, bool)>) -> Result<Option<String>> {
    let (mut for_atc, mut start) = (String::new(), 0);
    for line in source.text.split_inclusive('\n') {
        let said = line.split('#').next().unwrap_or_default().trim();
        let located = |error: Error| error.at(source, start..start + line.trim_end().len());
        if !said.is_empty() {
            let parts = said
                .split_once([':', '：', '='])
                .map(|(name, state)| (name.trim(), state.trim().trim_matches(['"', '\''])));
            let (name, state) = parts.ok_or_else(|| located(Error::input("expected a name, `:` and `on` or `off`")))?;
            // ATC has `ALL` only in JSON.
            if switch(name, state, set).map_err(located)? && name != ALL {
                for_atc += &format!("{name}:{}\n", state.to_lowercase());
            }
        }
        start += line.len();
    }
    Ok(Some(for_atc).filter(|text| !text.is_empty()))
}

fn read_json(text: &str, set: &mut Vec<(Option<Pattern>, bool)>) -> Result<Option<String>> {
    let unfenced = yaml::unfenced(text);
    let parsed =
        jsonc_parser::parse_to_ast(unfenced.as_deref().unwrap_or(text), &Default::default(), &Default::default());
    let mut file = parsed.map_err(|cause| Error::input(cause.to_string()))?.value.map_or(Value::Null, Value::from);
    let misshapen = || Error::input("expected `Switch`, with `GraphFusion` or `UBFusion` and their switches inside");
    let mut is_for_atc = false;
    for (kind, section) in file.get_mut("Switch").and_then(Value::as_object_mut).ok_or_else(misshapen)? {
        let switches = section.as_object_mut().ok_or_else(misshapen)?;
        for (name, state) in std::mem::take(switches) {
            let is_only_for_atc = name == ALL && kind != "GraphFusion";
            if is_only_for_atc || switch(&name, state.as_str().unwrap_or_default(), set)? {
                is_for_atc = true;
                switches.insert(name, state);
            }
        }
    }
    Ok(is_for_atc.then(|| format!("{file:#}\n")))
}
