//! The most specific types that hold for several calls of one formula.

use cannbot_base::DType;
use indexmap::{IndexMap, IndexSet};

use super::formula::Formula;
use super::names::Names;
use crate::Element;

const REST: &str = "...";
const LAST_AXES: [&str; 5] = ["D", "E", "G", "H", "W"];
const OTHER_AXES: [&str; 8] = ["N", "M", "K", "L", "P", "Q", "R", "S"];

pub(super) struct Elements {
    /// For each input, then each output.
    pub(super) of_tensors: Vec<Element>,
    /// What `T` and then `U` stand for.
    pub(super) variables: Vec<Vec<DType>>,
}

/// `None` if the dtypes vary in more ways than `T` and `U` can say.
pub(super) fn elements(calls: &[&Formula<'_>]) -> Option<Elements> {
    let rows: Vec<Vec<DType>> = calls.iter().map(|call| call.dtypes()).collect();
    let columns: Vec<Vec<DType>> = (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at]).collect()).collect();
    let (inputs, outputs) = columns.split_at(calls[0].inputs.len());
    let varies = |column: &&Vec<DType>| column.iter().any(|&dtype| dtype != column[0]);
    let first_float = inputs.iter().find(|column| column.iter().any(|dtype| dtype.is_float()));
    let variables: IndexSet<&Vec<DType>> = first_float.into_iter().chain(inputs.iter().filter(varies)).collect();
    // A bool tensor is a condition and any other a number, so no variable stands for both.
    let has_bool = variables.iter().any(|column| column.contains(&DType::Bool));
    if variables.len() > 2 || has_bool || outputs.iter().filter(varies).any(|column| !variables.contains(&column)) {
        return None;
    }
    let element = |column: &Vec<DType>| match variables.iter().position(|own| *own == column) {
        Some(0) => Element::Generic,
        Some(_) => Element::Second,
        None => Element::Fixed(column[0]),
    };
    let listed = |column: &&Vec<DType>| DType::ALL.into_iter().filter(|dtype| column.contains(dtype)).collect();
    Some(Elements {
        of_tensors: columns.iter().map(element).collect(),
        variables: variables.iter().map(listed).collect(),
    })
}

/// For each input, how many of its axes stand before and after `...`, if it has one.
type Layout = Vec<Option<(usize, usize)>>;

struct Labels<'a> {
    /// By call, then input, then axis.
    calls: Vec<Vec<&'a [String]>>,
}

impl Labels<'_> {
    fn rank(&self, call: usize, input: usize) -> usize {
        self.calls[call][input].len()
    }

    /// `None` if the ranks vary in a way that one `...` cannot say.
    fn layout(&self, leading: usize, trailing: usize) -> Option<Layout> {
        let (inputs, calls) = (0..self.calls[0].len(), 0..self.calls.len());
        let varies = |&input: &usize| calls.clone().any(|call| self.rank(call, input) != self.rank(0, input));
        let mut open: Vec<usize> = inputs.clone().filter(varies).collect();
        let is_needed = !open.is_empty();
        // A formula that names no axis from the start holds with any number of axes there.
        if !is_needed && leading == 0 {
            let highest = inputs.clone().map(|input| self.rank(0, input)).max();
            open = inputs.clone().filter(|&input| Some(self.rank(0, input)) == highest).collect();
        }
        let least = |input: usize| calls.clone().map(|call| self.rank(call, input)).min().unwrap_or(0);
        let found = open.iter().copied().min_by_key(|&input| std::cmp::Reverse(least(input))).and_then(|anchor| {
            let longest = least(anchor).saturating_sub(leading + trailing);
            let last_start = |length| if is_needed { least(anchor) - length } else { 0 };
            let lengths = (usize::from(!is_needed)..=longest).rev();
            let mut places = lengths.flat_map(|length| {
                (leading.min(last_start(length))..=last_start(length)).map(move |start| (start, length))
            });
            places.find_map(|(start, length)| self.around(&open, anchor, (start, least(anchor) - start - length)))
        });
        found.or_else(|| (!is_needed).then(|| vec![None; inputs.len()]))
    }

    fn rest(&self, call: usize, input: usize, (before, after): (usize, usize)) -> Option<&[String]> {
        self.calls[call][input].get(before..self.rank(call, input).checked_sub(after)?)
    }

    /// The layout in which each open input holds what the anchor holds at `place`, and no other axis does.
    fn around(&self, open: &[usize], anchor: usize, place: (usize, usize)) -> Option<Layout> {
        let (calls, length) = (0..self.calls.len(), self.rest(0, anchor, place)?.len());
        let mut layout = vec![None; self.calls[0].len()];
        for &input in open {
            let named = self.rank(0, input).checked_sub(length)?;
            let agrees =
                |own: &_| calls.clone().all(|call| self.rest(call, input, *own) == self.rest(call, anchor, place));
            layout[input] = Some((0..=named).map(|before| (before, named - before)).find(agrees)?);
        }
        let is_free = |call: usize| {
            let count =
                |label: &String| self.calls[call].iter().flat_map(|own| own.iter()).filter(|own| *own == label).count();
            let is_own =
                |label: &String| label == "1" || (label.starts_with(char::is_alphabetic) && count(label) == open.len());
            self.rest(call, anchor, place).is_some_and(|rest| rest.iter().all(is_own))
        };
        calls.clone().all(is_free).then_some(layout)
    }

    /// An input's entries: for each the label in every call, or `None` for `...`.
    fn entries(&self, input: usize, place: Option<(usize, usize)>) -> Vec<Option<Vec<&str>>> {
        let (before, after) = place.unwrap_or((self.rank(0, input), 0));
        let at = |position: &dyn Fn(usize) -> usize| {
            Some(self.calls.iter().map(|call| call[input][position(call[input].len())].as_str()).collect())
        };
        let leading = (0..before).map(|axis| at(&|_| axis));
        leading.chain(place.map(|_| None)).chain((1..=after).rev().map(|back| at(&|rank| rank - back))).collect()
    }
}

/// What stands between each input's brackets. `None` if the inputs are to take any shape.
pub(super) fn patterns(calls: &[&Formula<'_>], names: &mut Names) -> Option<Vec<Vec<String>>> {
    let labels =
        Labels { calls: calls.iter().map(|call| call.inputs.iter().map(|own| &own.labels[..]).collect()).collect() };
    let reach = calls[0].translator.reach;
    let layout = labels.layout(reach.leading, reach.trailing)?;
    let inputs: Vec<_> = layout.iter().enumerate().map(|(input, &place)| labels.entries(input, place)).collect();

    let is_known = |entry: &Vec<&str>| inputs.iter().flatten().flatten().any(|other| other == entry);
    // The length of a vector of indices counts rows, if it does so in another input.
    let counts_rows =
        |entry: &Vec<&str>| inputs.iter().any(|own| own.iter().rev().skip(1).flatten().any(|other| other == entry));
    let mut named: IndexMap<Vec<&str>, String> = IndexMap::new();
    for (label, letter) in &calls[0].translator.letters {
        let entry = inputs.iter().flatten().flatten().find(|entry| entry[0] == label);
        let is_named = |entry: &&Vec<&str>| {
            label.parse::<u64>().is_err() && !multiple(entry).is_some_and(|(_, base)| is_known(&base))
        };
        if let Some(entry) = entry.filter(is_named).filter(|_| !names.has(&letter.to_string())) {
            named.insert(entry.clone(), names.claim(&letter.to_string()));
        }
    }
    let mut name = |entry: &Vec<_>, is_last: bool| {
        let claim = || {
            let letters = if is_last && !counts_rows(entry) { &LAST_AXES[..] } else { &OTHER_AXES };
            names.claim(letters.iter().find(|letter| !names.has(letter)).unwrap_or(&letters[0]))
        };
        named.entry(entry.clone()).or_insert_with(claim).clone()
    };
    let mut patterns = Vec::new();
    for entries in &inputs {
        let spell = |(axis, entry): (usize, &Option<Vec<_>>)| {
            let (Some(entry), is_last) = (entry, axis + 1 == entries.len()) else { return REST.to_owned() };
            match multiple(entry).filter(|(_, base)| is_known(base)) {
                Some((factor, base)) => format!("{factor} * {}", name(&base, is_last)),
                None if entry.iter().all(|label| *label == entry[0] && label.parse::<u64>().is_ok()) => {
                    entry[0].to_owned()
                }
                None => name(entry, is_last),
            }
        };
        patterns.push(entries.iter().enumerate().map(spell).collect());
    }
    Some(patterns)
}

/// The factor and the other labels, if every label is like `2*s9`.
fn multiple<'a>(labels: &[&'a str]) -> Option<(u64, Vec<&'a str>)> {
    let (factor, _) = labels[0].split_once('*')?;
    let bases = labels.iter().map(|label| label.strip_prefix(factor)?.strip_prefix('*'));
    Some((factor.parse().ok()?, bases.collect::<Option<_>>()?))
}

/// The entry for an axis, unless `...` hides it.
pub(super) fn entry(pattern: &[String], axis: i64) -> Option<String> {
    let is_named = |entry: &&String| *entry != REST;
    match usize::try_from(axis) {
        Ok(axis) => pattern.iter().take_while(is_named).nth(axis).cloned(),
        Err(_) => pattern.iter().rev().take_while(is_named).nth(axis.unsigned_abs() as usize - 1).cloned(),
    }
}
