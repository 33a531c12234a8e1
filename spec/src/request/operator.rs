//! Which operator is asked for: one of the catalogue, or a formula. Also its name and its attributes.

use cannbot_base::{DType, Language, Result, Shape, Tensor, phrase, text};
use indexmap::IndexMap;

use super::formula::Formula;
use super::item::{Item, Kind};
use super::reader::{Reader, Stated, is_glue};
use super::settings::AttributeValue;
use super::vocabulary::{Class, DATA, Meaning, Reason, attribute_of, is_filler};
use super::{Aspect, general_spec, refusal};
use crate::catalog::Entry;
use crate::{Spec, SpecFile, TensorDecl, check_name, evaluate};

const UNNAMED: &str = "custom_op";

/// A spec without dtypes or cases of the request's, and what in it is a default.
type Draft = (SpecFile, Vec<Aspect>);

impl<'a> Reader<'a> {
    /// `where` names an operator only if nothing else does, and `max` is a reduction once it has an axis.
    pub(super) fn settle_operator_words(&mut self) {
        let has_axis = self.items.iter().any(|item| item.is(Class::Along) || item.gives_param());
        for item in self.items.iter_mut().filter(|_| has_axis && self.formula.is_none()) {
            let reduction = DATA.with_axis.get(&item.text.to_lowercase());
            item.kind = reduction.map_or(item.kind.clone(), |name| Kind::Term(Meaning::Operator(name.clone())));
        }
        let mentions = self.unused(is_operator);
        for &index in mentions.iter().filter(|_| self.formula.is_some() || mentions.len() > 1) {
            let is_first_word = index == 0 && self.formula.is_none();
            if is_filler(&self.items[index].text) && !is_first_word {
                self.items[index].kind = Kind::Term(Meaning::Word(Class::Filler));
            }
        }
    }

    /// The catalogue operator whose params and tensors the request can name.
    pub(super) fn subject(&self) -> Option<&'a Entry> {
        let is_value = |index: usize| {
            self.holds(self.before(index, is_glue), |label| label.kind == Kind::Term(Meaning::Param))
                && self.holds(index.checked_sub(1), is_glue)
        };
        let mentions = self.unused(is_operator);
        let first = mentions
            .iter()
            .find(|&&index| !is_value(index) && !self.is_verb(index))
            .filter(|_| self.formula.is_none())?;
        let Kind::Term(Meaning::Operator(name)) = &self.items[*first].kind else { return None };
        self.vocabulary.catalog.get(name)
    }

    /// The first word of `add a relu operator`.
    fn is_verb(&self, index: usize) -> bool {
        self.items[index].text.eq_ignore_ascii_case("add")
            && self.holds(Some(index + 1), |next| matches!(&*next.text, "a" | "an"))
            && self.holds(Some(index + 2), is_operator)
            && self.holds(Some(index + 3), |next| next.is(Class::Noun))
    }

    /// The name that the request gives: `called my_op`, or `my_op:` in front of a formula.
    pub(super) fn name(&mut self) -> Result<Option<String>> {
        let mut names = Vec::new();
        for label in self.unused(|item| item.is(Class::NameLabel)) {
            let next = self.after(label, |item| item.is(Class::Link) || item.is_quote());
            let Some(next) = next.filter(|&next| self.items[next].is_word) else { continue };
            // In `算子名称：Abs` the name is also what says which operator.
            let is_only_operator = self.formula.is_none() && self.unused(is_operator) == [next];
            self.use_between(label, next - 1);
            if !is_only_operator {
                names.push(self.use_as_name(next));
            }
        }
        if let Some(formula) = self.formula {
            let spelled = |(value, span): &(String, _)| Stated { value: self.spelled(value), span: Clone::clone(span) };
            names.extend(formula.name.as_ref().map(spelled));
            let first = self.items.iter().position(|item| item.kind == Kind::Formula).unwrap_or(0);
            if let Some(index) = (0..first).rfind(|&index| names.is_empty() && self.names_formula(index, formula)) {
                names.push(self.use_as_name(index));
            }
        }
        for Stated { value, span } in &names {
            check_name(value).map_err(|error| error.at(&self.source, span.clone()))?;
        }
        self.agreed(&names)
    }

    fn use_as_name(&mut self, index: usize) -> Stated<String> {
        let value = match &self.items[index] {
            Item { kind: Kind::Term(Meaning::Operator(name)), is_word: false, .. } => name.clone(),
            item => self.spelled(&item.text),
        };
        Stated { value, span: self.use_between(index, index) }
    }

    /// `ReLU` is `relu`; a name of the user's own stays as typed.
    fn spelled(&self, name: &str) -> String {
        let lower = name.to_lowercase();
        let mut files = self.vocabulary.catalog.entries().iter().map(|entry| &entry.file);
        if files.any(|file| file.name == lower || file.aliases.contains(&lower)) { lower } else { name.to_owned() }
    }

    /// Whether the item, which stands before the formula, is its name and not a word that would change it.
    fn names_formula(&self, index: usize, formula: &Formula) -> bool {
        let item = &self.items[index];
        let is_quote = Item::is_quote;
        let is_noun = |item: &Item| item.is(Class::Noun);
        let has_colon = self.holds(self.after(index, |item| is_noun(item) || is_quote(item)), |next| next.text == ":");
        let by_noun = self.holds(self.after(index, |item| is_quote(item) || item.text == "激活"), is_noun)
            || self.holds(self.before(index, |item| is_quote(item) || item.text == ":"), is_noun);
        let leads = self.holds(self.after(index, |item| item.kind == Kind::Punctuation), |next| {
            next.kind == Kind::Formula || next.is(Class::FormulaLabel)
        });
        let is_coined = item.text.chars().skip(1).any(|c| !c.is_ascii_lowercase());
        match &item.kind {
            // `abs: x + y` may well mean abs(x + y), so such a name stands only if the two agree.
            Kind::Term(Meaning::Operator(_)) => !formula.is_bare && (has_colon || by_noun || leads),
            _ if !item.is_word => false,
            Kind::Term(Meaning::Refused(Reason::Gradient)) => is_coined && has_colon,
            Kind::Term(Meaning::Count(_) | Meaning::Dimension(_)) => has_colon,
            Kind::Unknown
            | Kind::Term(
                Meaning::Attribute | Meaning::Param | Meaning::Refused(Reason::Unsupported | Reason::NotInCatalogue),
            ) => has_colon || (is_coined && (by_noun || leads)) || (by_noun && self.language == Language::Chinese),
            _ => false,
        }
    }

    pub(super) fn operator(&mut self, name: Option<String>, values: Vec<AttributeValue>) -> Result<Option<Draft>> {
        let named = self.catalogue_entry()?;
        let (mut file, mut defaults) = match (self.formula, &named) {
            (Some(formula), _) => (self.with_formula(formula, named.as_ref(), &values)?, Vec::new()),
            (None, Some(entry)) => self.with_entry(entry.value, values)?,
            (None, None) => return Ok(None),
        };
        if let Some(name) = name {
            file.name = name;
        } else if file.name == UNNAMED {
            defaults.push(Aspect::Name);
        }
        Ok(Some((file, defaults)))
    }

    fn catalogue_entry(&mut self) -> Result<Option<Stated<&'a Entry>>> {
        let mut mentions = self.unused(is_operator);
        if let Some(&verb) = mentions.first().filter(|&&first| self.is_verb(first)) {
            self.use_between(verb, verb);
            mentions.remove(0);
        }
        let Some(&first) = mentions.first() else { return Ok(None) };
        for pair in mentions.windows(2) {
            let (a, b) = (&self.items[pair[0]], &self.items[pair[1]]);
            // `绝对值 abs` and a second sentence say it again; `log of log` applies it again.
            let is_apart = self.items[pair[0]..pair[1]].iter().any(|item| item.kind == Kind::Punctuation);
            let is_translated = pair[1] == pair[0] + 1 && Language::of(&a.text) != Language::of(&b.text);
            if a.kind != b.kind || !(is_apart || is_translated) {
                return Err(self.two_operators(&a.span, &b.span));
            }
        }
        let Kind::Term(Meaning::Operator(mut name)) = self.items[first].kind.clone() else { return Ok(None) };
        let mut variants = Vec::new();
        for index in 0..self.items.len() {
            match self.items[index].kind {
                Kind::Term(Meaning::Variant(variant)) if variant.of == name || variant.is == name => {
                    variants.push(Stated { value: &variant.is, span: self.use_between(index, index) });
                }
                _ => self.items[index].used |= mentions.contains(&index),
            }
        }
        name = self.agreed(&variants)?.cloned().unwrap_or(name);
        Ok(self.vocabulary.catalog.get(&name).map(|value| Stated { value, span: self.items[first].span.clone() }))
    }

    fn with_formula(
        &self,
        formula: &Formula,
        named: Option<&Stated<&Entry>>,
        values: &[AttributeValue],
    ) -> Result<SpecFile> {
        if let Some(AttributeValue { word, stated }) = values.iter().find(|value| !formula.free.contains(&value.word)) {
            let message = phrase!("the formula already gives `{word}` a value", "公式已经给 `{word}` 赋了值");
            return Err(self.refuse(&stated.span, &message));
        }
        let attrs = self.attributes(formula.free.iter(), values)?;
        let mut file = formula.to_file(attrs).map_err(|mistake| mistake.in_source(&self.source))?;
        named.map_or(UNNAMED, |entry| &entry.value.file.name).clone_into(&mut file.name);
        match named {
            Some(entry) if !agree(&general_spec(&file)?, &entry.value.spec()?) => {
                Err(self.two_operators(&entry.span, &formula.span))
            }
            _ => Ok(file),
        }
    }

    /// The values of those names that have any.
    fn attributes<'n>(
        &self,
        names: impl Iterator<Item = &'n String>,
        values: &[AttributeValue],
    ) -> Result<IndexMap<String, f64>> {
        let mut attrs = IndexMap::new();
        for name in names {
            let own: Vec<_> = values.iter().filter(|value| value.word == *name).map(|own| own.stated.clone()).collect();
            attrs.extend(self.agreed(&own)?.map(|value| (name.clone(), value)));
        }
        Ok(attrs)
    }

    fn with_entry(&mut self, entry: &'a Entry, mut values: Vec<AttributeValue>) -> Result<Draft> {
        let scalar_form = DATA.with_scalar.get(&entry.file.name).and_then(|name| self.vocabulary.catalog.get(name));
        let takes_all = |entry: &&Entry| values.iter().all(|value| attribute_of(entry, &value.word).is_some());
        let entry = scalar_form.filter(|_| !values.is_empty()).filter(takes_all).unwrap_or(entry);
        let mut file = entry.file.clone();
        for value in &mut values {
            let Some(attribute) = attribute_of(entry, &value.word) else {
                let (name, word, known) = (&file.name, &value.word, text::join(file.attrs.keys(), ", "));
                let message = phrase!("`{name}` has no attribute `{word}`", "`{name}` 没有属性 `{word}`");
                let help = match known.is_empty() {
                    true => refusal::formula_form(),
                    false => phrase!("its attributes are: {known}", "它的属性有：{known}"),
                };
                return Err(self.refuse_with(&value.stated.span, &message, &help));
            };
            value.word.clone_from(attribute);
        }
        values.extend(self.arguments(entry));
        let bounds = DATA.bounds.get(&file.name);
        let bounds =
            bounds.filter(|bounds| file.attrs.contains_key(&bounds.low) && file.attrs.contains_key(&bounds.high));
        if let Some(bounds) = bounds {
            for Stated { value: [low, high], span } in self.ranges(Class::Range)? {
                values.extend([(&bounds.low, low), (&bounds.high, high)].map(|(word, value)| AttributeValue {
                    word: word.clone(),
                    stated: Stated { value, span: span.clone() },
                }));
            }
            if bounds.open && !values.is_empty() {
                file.attrs.extend([(bounds.low.clone(), f64::NEG_INFINITY), (bounds.high.clone(), f64::INFINITY)]);
            }
        }
        let stated = self.attributes(file.attrs.keys(), &values)?;
        let defaults = file.attrs.keys().filter(|name| !stated.contains_key(*name)).cloned().map(Aspect::Attribute);
        let defaults = defaults.collect();
        file.attrs.extend(stated);
        if let Some((bounds, last)) = bounds.zip(values.last()) {
            let (low, high) = (file.attrs[&bounds.low], file.attrs[&bounds.high]);
            if low > high {
                let message =
                    phrase!("the lower bound {low} is above the upper bound {high}", "下界 {low} 大于上界 {high}");
                return Err(self.refuse(&last.stated.span, &message));
            }
        }
        Ok((file, defaults))
    }

    /// `LeakyReLU(0.2)`: attributes by position, as PyTorch's element-wise modules take them.
    fn arguments(&mut self, entry: &Entry) -> Vec<AttributeValue> {
        let mut values = Vec::new();
        for index in self.unused(|item| item.text.starts_with('(') && !item.after_space) {
            let Kind::List(entries) = &self.items[index].kind else { continue };
            let fits = entries.len() <= entry.file.attrs.len() && entries.iter().all(|entry| entry.value.is_some());
            if fits && entry.file.cases.is_empty() && self.holds(index.checked_sub(1), is_operator) {
                values.extend(entry.file.attrs.keys().zip(entries).filter_map(|(word, entry)| {
                    let stated = Stated { value: entry.value?, span: entry.span.clone() };
                    Some(AttributeValue { word: word.clone(), stated })
                }));
                self.use_between(index, index);
            }
        }
        values
    }
}

pub(super) fn is_operator(item: &Item) -> bool {
    matches!(item.kind, Kind::Term(Meaning::Operator(_)))
}

/// Whether two specs compute the same, judged on a spread of points.
fn agree(a: &Spec, b: &Spec) -> bool {
    const POINTS: [f64; 11] = [-7.5, 0.3, -1.25, 2.5, 0.9, -0.4, 9.0, -3.5, 1.7, 0.05, 4.25];
    let outputs = |spec: &Spec| {
        let shapes = spec.shapes_like(&Shape::new(vec![2, POINTS.len() as u64]).ok()?)?;
        let types = spec.types().into_iter().find(|types| types.t == DType::Float32)?;
        let tensor = |(index, (input, shape)): (usize, (&TensorDecl, &Shape))| {
            Tensor::from_fn(input.element.resolve(types), shape.clone(), |at| {
                POINTS[(at + at / POINTS.len() + 3 * index) % POINTS.len()]
            })
        };
        let inputs: Vec<Tensor> = spec.inputs.iter().zip(&shapes).enumerate().map(tensor).collect();
        evaluate::reference(spec, &spec.bind(types, &shapes).ok()?, &inputs).ok()
    };
    let is_close = |(a, b): (f64, f64)| a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-6 * b.abs();
    let is_alike = |(a, b): (&Tensor, &Tensor)| a.shape() == b.shape() && a.values().zip(b.values()).all(is_close);
    (a.inputs.len(), a.outputs.len()) == (b.inputs.len(), b.outputs.len())
        && outputs(a).zip(outputs(b)).is_some_and(|(a, b)| a.iter().zip(&b).all(is_alike))
}
