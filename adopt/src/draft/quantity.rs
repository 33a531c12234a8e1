//! Which of a spec's sizes and attributes a variable holds, by its name and by the value that its author gave it.

use cannbot_base::Shape;
use cannbot_spec::{Binding, Spec};

use super::code::plain;

// Names that say it whatever the value, and names that say it if the value agrees.
const SIZE: &str = "totallength totallen totalnum totalcount totalelements totalelems total numel numelements \
    elementcount elementnum elemcount elemnum";
const PERHAPS_SIZE: &str =
    "n size length len count elements totalsize datasize datalength srcsize calcount inputlength";
const ROWS: &str = "rows rownum numrows rowcount nrows totalrows";
const PERHAPS_ROWS: &str = "m batch batchsize height outer outter rowlength tokens";
const COLUMNS: &str = "cols columns colnum columnnum numcols numcolumns colcount ncols hidden hiddensize";
const PERHAPS_COLUMNS: &str = "n d h width inner rowlength rowlen columnlength dim lastdim";
/// A value with such a name equals a tensor's size only by chance.
const NO_SIZE: [&str; 8] = ["tile", "block", "core", "buf", "byte", "tmp", "workspace", "max"];

/// Stands for a value that is worked out from others, and agrees with no size.
pub(super) const DERIVED: Option<i64> = Some(-1);

pub(super) struct Quantities<'a> {
    spec: &'a Spec,
    cases: Vec<Binding>,
}

type Measure = fn(&Shape) -> u64;

struct Candidate {
    code: String,
    values: Vec<u64>,
    is_sure: bool,
    is_likely: bool,
}

impl<'a> Quantities<'a> {
    pub(super) fn of(spec: &'a Spec) -> Self {
        let cases = spec.cases_or_default();
        Self { spec, cases: cases.iter().filter_map(|shapes| spec.bind(spec.types()[0], shapes).ok()).collect() }
    }

    /// As a binding writes it. `value` is `None` if it comes from outside, or there is no host to give one.
    pub(super) fn named(&self, name: &str, value: Option<i64>) -> Option<String> {
        let name = plain(name);
        let is_attr = |attr: &&String| plain(attr) == name || (attr.as_str(), name.as_str()) == ("eps", "epsilon");
        if let Some(attr) = self.spec.attrs().keys().find(is_attr) {
            return Some(format!("spec.{attr}"));
        }
        let candidates = self.candidates(&name);
        let agrees = |own: &&Candidate| own.values.iter().any(|&size| value == i64::try_from(size).ok());
        let varies = |own: &&Candidate| own.values.iter().any(|&size| size != own.values[0]);
        let sizes = || candidates.iter().filter(|own| own.code.ends_with(".size"));
        let by_value =
            || sizes().filter(varies).find(agrees).filter(|_| !NO_SIZE.iter().any(|word| name.contains(word)));
        let without_value = || sizes().find(|own| own.is_likely && value.is_none() && self.is_element_wise());
        let found = (candidates.iter().filter(|own| own.is_sure || own.is_likely).find(agrees))
            .or_else(|| candidates.iter().find(|own| own.is_sure))
            .or_else(by_value)
            .or_else(without_value);
        found.map(|own| own.code.clone())
    }

    /// For one of the names and values whose product is the first input's size, unless that fits every case as it is.
    pub(super) fn as_factor(&self, place: usize, factors: &[(&str, Option<i64>)]) -> Option<String> {
        let product = factors.iter().try_fold(1u64, |all, (_, value)| all.checked_mul(u64::try_from((*value)?).ok()?));
        let is_needed = self.cases.iter().any(|case| Some(case.inputs[0].elements()) != product);
        let is_tiling = |(name, _): &(&str, _)| NO_SIZE.iter().any(|word| plain(name).contains(word));
        let members: &[&str] = if factors.len() == 2 && self.has_rows(0) { &["rows", "columns"] } else { &["size"] };
        let is_told = is_needed && members.len() == factors.len() && !factors.iter().any(is_tiling);
        is_told.then(|| format!("spec.{}.{}", self.spec.inputs[0].name, members[place]))
    }

    fn has_rows(&self, input: usize) -> bool {
        self.cases.iter().any(|case| case.inputs[input].dims().len() > 1)
    }

    fn is_element_wise(&self) -> bool {
        let mut ops = self.spec.graph.live_nodes().map(|(_, node)| node.op);
        self.spec.reference().is_none() && ops.all(|op| op.is_element_wise() || op.sources().is_empty())
    }

    fn candidates(&self, name: &str) -> Vec<Candidate> {
        let is_in = |list: &str| list.split(' ').any(|known| known == name);
        let mut candidates = Vec::new();
        for (index, dim) in self.spec.dims.iter().enumerate() {
            let own = plain(dim);
            candidates.push(Candidate {
                code: format!("spec.{dim}"),
                values: self.cases.iter().map(|case| case.sizes.named[index]).collect(),
                is_sure: name == own,
                is_likely: ["size", "dim", "len", "length"].iter().any(|word| name.replacen(word, "", 1) == own),
            });
        }
        let columns = |shape: &Shape| shape.dims().last().copied().unwrap_or(1);
        let rows = |shape: &Shape| shape.dims().iter().rev().skip(1).product();
        let measures: [(_, Measure, _, _); 3] = [
            ("size", Shape::elements, SIZE, PERHAPS_SIZE),
            ("rows", rows, ROWS, PERHAPS_ROWS),
            ("columns", columns, COLUMNS, PERHAPS_COLUMNS),
        ];
        for (index, input) in self.spec.inputs.iter().enumerate() {
            candidates.extend(measures.map(|(member, measure, sure, likely)| Candidate {
                code: format!("spec.{}.{member}", input.name),
                values: self.cases.iter().map(|case| measure(&case.inputs[index])).collect(),
                is_sure: is_in(sure) && (member == "size" || self.has_rows(index)),
                is_likely: is_in(likely),
            }));
        }
        candidates
    }
}

/// Whether a name is that of a number of cores or of blocks.
pub(super) fn counts_cores(name: &str) -> bool {
    const NAMES: &str = "cores corenum corecount numcores blocks blockdim blocknum numblocks";
    let name = plain(name);
    let name =
        ["used", "use", "max", "vector", "aiv"].iter().find_map(|start| name.strip_prefix(start)).unwrap_or(&name);
    NAMES.split(' ').any(|known| known == name)
}
