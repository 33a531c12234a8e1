//! Values that are fixed when an operator is built, `axis=1` or `沿最后一维`, and named dimensions, `D=4096`.

use cannbot_base::{Result, phrase, text};
use indexmap::IndexMap;

use super::formula::Formula;
use super::item::{Item, Kind};
use super::literal::Entry;
use super::products::PRODUCT_SIZES;
use super::reader::{Reader, Stated, is_glue};
use super::settings::AttributeValue;
use super::vocabulary::{Class, DATA, Meaning, param_of, squash};
use crate::{Dim, Param, Spec};

const AXIS: &str = "axis";
pub(super) const WINDOW: &str = "kernel_size";

/// By the spec's own names.
pub(super) type Params = IndexMap<String, Stated<Param>>;
pub(super) type NamedSizes = IndexMap<String, Stated<u64>>;

fn number(value: f64) -> Param {
    if value.fract() == 0.0 { Param::Integer(value as i64) } else { Param::Number(value) }
}

fn list(entries: &[Entry]) -> Option<Param> {
    entries.iter().map(|entry| entry.value.map(number)).collect::<Option<_>>().map(Param::List)
}

impl Reader<'_> {
    /// Takes from `values` those that go by the name of a param.
    pub(super) fn params(&mut self, subject: &Spec, values: &mut Vec<AttributeValue>) -> Result<Params> {
        let mut stated: IndexMap<String, Vec<Stated<Param>>> = IndexMap::new();
        for own in values.extract_if(.., |value| subject.file.params.contains_key(&value.word)) {
            stated.entry(own.word).or_default().push(Stated { value: number(own.stated.value), span: own.stated.span });
        }
        for index in 0..self.items.len() {
            let Some((word, value, last)) = self.param_at(index, subject).filter(|_| !self.items[index].used) else {
                continue;
            };
            let lead = self.before(index, is_glue).filter(|&lead| self.items[lead].is(Class::Along));
            let span = self.use_between(lead.unwrap_or(index), last);
            match param_of(&subject.file, &word) {
                Some(name) => stated.entry(name.clone()).or_default().push(Stated { value, span }),
                None if is_called(AXIS, &word) && value == Param::Integer(-1) && works_on_rows(subject) => {}
                None => {
                    let (name, known) = (subject.name(), text::join(subject.file.params.keys(), ", "));
                    let message = phrase!("`{name}` has no parameter `{word}`", "`{name}` 没有参数 `{word}`");
                    let help = match known.is_empty() {
                        true => super::refusal::formula_form(),
                        false => phrase!("its parameters are: {known}", "它的参数有：{known}"),
                    };
                    return Err(self.refuse_with(&span, &message, &help));
                }
            }
        }
        let mut params = Params::new();
        for (name, mut values) in stated {
            self.agreed(&values)?;
            self.check_param(subject, &name, &values[0])?;
            params.insert(name, values.swap_remove(0));
        }
        Ok(params)
    }

    /// The word for a parameter that an item starts to give a value, the value, and the last item of that.
    fn param_at(&self, index: usize, subject: &Spec) -> Option<(String, Param, usize)> {
        let item = &self.items[index];
        let own = param_of(&subject.file, &item.text);
        match &item.kind {
            Kind::Term(Meaning::Setting(setting)) => return Some((setting.param.clone(), setting.is.clone(), index)),
            Kind::Term(Meaning::Variant(variant)) => {
                let (name, value) = variant.sets.iter().find(|(name, _)| subject.file.params.contains_key(*name))?;
                return Some((name.clone(), value.clone(), index));
            }
            // `第 0 维`
            _ if item.is(Class::Ordinal) => {
                let Kind::Number(axis) = self.items.get(index + 1)?.kind else { return None };
                let is_axis = |noun: &Item| noun.is(Class::Rank) || is_called(AXIS, &noun.text);
                return self.holds(Some(index + 2), is_axis).then(|| (AXIS.to_owned(), number(axis), index + 2));
            }
            // `3x3 max pooling`: too short for a shape of its input.
            Kind::List(entries) if subject.file.params.contains_key(WINDOW) && item.text.contains('×') => {
                let is_short =
                    subject.inputs[0].pattern.as_ref().is_some_and(|pattern| entries.len() < pattern.rank().0);
                return list(entries).filter(|_| is_short).map(|sizes| (WINDOW.to_owned(), sizes, index));
            }
            Kind::Term(Meaning::Param) => {}
            // `kernel` and `dims` are everyday words too.
            _ => {
                let is_led = self.holds(self.before(index, is_glue), |lead| lead.is(Class::Along));
                own.filter(|_| {
                    is_led
                        || self.holds(Some(index + 1), |next| {
                            next.text == "=" || (item.is(Class::Noun) && matches!(next.kind, Kind::Number(_)))
                        })
                })?;
            }
        }
        let is_flag = own.is_some_and(|name| matches!(subject.file.params[name], Param::Flag(_)));
        let takes_word = own.is_some_and(|name| matches!(subject.file.params[name], Param::Text(_)));
        let place = self.after(index, |next| next.is(Class::Link) || next.is_quote());
        let value = place.map(|place| &self.items[place]).filter(|next| !next.used).and_then(|next| match &next.kind {
            _ if next.text.eq_ignore_ascii_case("true") => Some(Param::Flag(true)),
            _ if next.text.eq_ignore_ascii_case("false") => Some(Param::Flag(false)),
            _ if is_flag => None,
            _ if takes_word => next.is_word.then(|| Param::Text(next.text.to_lowercase())),
            _ if own.is_some_and(|name| name == "padding") && matches!(&*next.text, "same" | "valid") => {
                Some(Param::Text(next.text.clone()))
            }
            _ if next.text.eq_ignore_ascii_case("none") => Some(Param::None),
            Kind::Number(value) => Some(number(*value)),
            Kind::List(entries) => list(entries),
            _ => None,
        });
        let in_front = || self.free_number(index.checked_sub(1)?).filter(|_| own.is_some_and(|name| is_count(name)));
        match value.zip(place) {
            // `32 groups`
            _ if !self.holds(Some(index + 1), |next| next.is(Class::Link)) && in_front().is_some() => {
                Some((item.text.clone(), number(in_front()?), index - 1))
            }
            Some((value, place)) => Some((item.text.clone(), value, place)),
            None if is_flag && !self.holds(Some(index + 1), |next| matches!(&*next.text, "=" | ":")) => {
                Some((item.text.clone(), Param::Flag(true), index))
            }
            None => None,
        }
    }

    /// The language checks a value that goes to one of its functions, but not one that the formula only compares.
    fn check_param(&self, subject: &Spec, name: &str, Stated { value, span }: &Stated<Param>) -> Result<()> {
        let default = &subject.file.params[name];
        let compared = format!("{name} == \"");
        let words = subject.file.compute.split(&compared).skip(1).filter_map(|rest| rest.split('"').next());
        let mut allowed: Vec<Param> = words.map(|word| Param::Text(word.to_owned())).collect();
        let is_allowed = match (default, value) {
            (Param::Flag(_), _) | (_, Param::Flag(_)) => matches!((default, value), (Param::Flag(_), Param::Flag(_))),
            _ => allowed.is_empty() || value == default || allowed.contains(value),
        };
        if is_allowed {
            return Ok(());
        }
        allowed.insert(0, default.clone());
        let allowed = text::join(allowed.iter().map(Param::to_string).collect::<indexmap::IndexSet<_>>(), ", ");
        let message = phrase!("`{name}` cannot be {value}", "`{name}` 不能取 {value}");
        Err(self.refuse_with(span, &message, &phrase!("it can be: {allowed}", "可以取：{allowed}")))
    }

    /// Values for the spec's dimension names, and for the names in the request's own shapes.
    pub(super) fn named_sizes(&mut self, subject: Option<&Spec>) -> Result<NamedSizes> {
        let mut stated: IndexMap<String, Vec<Stated<u64>>> = IndexMap::new();
        let dims: Vec<&str> = match subject {
            Some(spec) => spec.dims.iter().map(String::as_str).collect(),
            None => PRODUCT_SIZES.into_iter().filter(|_| self.formula.is_some_and(Formula::has_products)).collect(),
        };
        for index in self.unused(|item| item.kind != Kind::Variable) {
            let (name, needs_link) = match &self.items[index] {
                Item { kind: Kind::Term(Meaning::Dimension(name)), .. } => (name.to_string(), false),
                Item { text, is_word: true, .. } => (text.clone(), true),
                _ => continue,
            };
            let is_in_shape =
                |item: &Item| matches!(&item.kind, Kind::List(entries) if entries.iter().any(|own| own.text == name));
            let is_spelled = self.items.iter().any(is_in_shape);
            let name = if is_spelled || dims.contains(&&*name) { name } else { name.to_uppercase() };
            let is_known = is_spelled || dims.contains(&&*name);
            let place = self
                .after(index, |next| next.is(Class::Link))
                .filter(|&place| is_known && (place > index + 1 || !needs_link));
            if let Some((place, entry)) = place.and_then(|place| Some((place, self.number_entry(place)?))) {
                let value = self.dimension(&entry, &NamedSizes::new())?;
                stated.entry(name).or_default().push(Stated { value, span: self.use_between(index, place) });
            }
        }
        let one = |(name, mut values): (String, Vec<_>)| self.agreed(&values).map(|_| (name, values.swap_remove(0)));
        stated.into_iter().map(one).collect()
    }
}

fn is_called(param: &str, word: &str) -> bool {
    squash(word) == param || DATA.params[param].iter().any(|other| squash(other) == squash(word))
}

fn is_count(param: &str) -> bool {
    param.starts_with("num_") || param == "groups"
}

/// `x: T[..., D]`: such an operator has no axis to choose, and its own is the last.
fn works_on_rows(spec: &Spec) -> bool {
    spec.inputs[0].pattern.as_ref().is_some_and(|pattern| matches!(pattern.0[..], [Dim::Rest, Dim::Name(_)]))
}
