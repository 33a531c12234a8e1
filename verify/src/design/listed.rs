//! Cases for a kernel that is meant for some shapes only.

use cannbot_spec::Spec;

use super::{ALL_VALUES_ELEMENTS, drawn_cases, spec_cases, value_kinds};
use crate::suite::{Case, Purpose, Suite, Values};

/// The spec's own shapes, with every kind of value. Of the large ones, only the smallest gets them all.
pub fn listed_cases(spec: &Spec) -> Suite {
    let listed = spec.requested_or_default();
    let smallest = listed.iter().map(|own| own.shapes[0].elements()).min().unwrap_or(0);
    let mut suite = Suite::default();
    for types in spec.types() {
        for requested in listed.iter().cloned() {
            let case = Case { attrs: requested.attrs, ..Case::new(spec, types, requested.shapes, Purpose::Requested) };
            let elements = case.shape().elements();
            let is_cheap =
                elements <= ALL_VALUES_ELEMENTS || (elements == smallest && elements <= 16 * ALL_VALUES_ELEMENTS);
            let kinds = if is_cheap { value_kinds(spec) } else { vec![Values::Signed] };
            suite.extend(kinds.into_iter().map(|values| Case { values, ..case.clone() }));
        }
    }
    suite
}

/// The designed cases at other shapes. Only a generated kernel is expected to report an index out of range.
pub fn unlisted_cases(spec: &Spec, seed: u64) -> Vec<Case> {
    let drawn = drawn_cases(spec, seed).into_iter().map(|case| Case { purpose: Purpose::Core, ..case });
    let mut cases = Vec::from_iter(spec_cases(spec).cases().iter().cloned().chain(drawn));
    cases.retain(|case| case.purpose != Purpose::Requested && !case.values.is_stray_index());
    cases
}
