//! Narrows an operator to the params, dtypes and shapes that a request asks for.

use cannbot_base::{DType, Error, Result, Shape, phrase};

use super::cases::{Given, inputs_help, shares_one_shape};
use super::counts::Count;
use super::owner::Owner;
use super::params::{NamedSizes, Params};
use super::reader::{Reader, Stated};
use super::vocabulary::Class;
use super::{Aspect, dtypes, general_spec, shapes, to_spec};
use crate::file::CaseEntry;
use crate::{Element, Shapes, Sizes, Spec, SpecFile};

/// For an operator whose own cases do not fit the params that were asked for. Their sizes have many divisors.
const SPARE_SHAPES: [&[u64]; 4] = [&[6, 240, 60], &[2, 60, 24, 30], &[2, 12, 12, 20, 24], &[240, 360]];

/// What a request says beyond the operator and its attributes.
pub(super) struct Wishes {
    pub(super) params: Params,
    pub(super) sizes: NamedSizes,
    pub(super) shapes: shapes::Mentions,
    pub(super) dtypes: dtypes::Mentions,
    pub(super) counts: Vec<Count>,
}

impl Reader<'_> {
    /// The spec, and what in it the request left to a default.
    pub(super) fn specialize(&self, mut file: SpecFile, wishes: Wishes) -> Result<(Spec, Vec<Aspect>)> {
        let is_open = file.dtypes.t.is_empty();
        self.type_masks(&mut file, &wishes.dtypes)?;
        let unstated = file.params.keys().filter(|name| !wishes.params.contains_key(*name));
        let mut defaults: Vec<Aspect> = unstated.cloned().map(Aspect::Attribute).collect();
        let has_examples = !file.cases.is_empty();
        let mut general = self.with_params(&mut file, &wishes.params)?;

        let dtypes = self.dtypes(&wishes.dtypes, &general, is_open)?;
        let values = |stated: &[Stated<DType>]| stated.iter().map(|dtype| dtype.value).collect::<Vec<_>>();
        let (mut t, mut u) = (values(&dtypes.t), values(&dtypes.u));
        if t.is_empty() {
            t.push(general.dtypes.iter().copied().find(|&dtype| dtype == DType::Float16).unwrap_or(general.dtypes[0]));
            defaults.push(Aspect::Dtypes);
        }
        if u.is_empty() && !general.second_dtypes.is_empty() {
            u.push(general.second_dtypes[0]);
            defaults.push(Aspect::SecondDtypes);
        }
        // A product of integers is int32, and would wrap in a narrower `T`.
        if is_open && general.has_products() && t.iter().all(|dtype| !dtype.is_float()) {
            let generic = file.outputs.values_mut().filter(|output| output.type_text == "T");
            generic.for_each(|output| output.type_text = DType::Int32.to_string());
        }
        file.set_dtypes(&t);
        file.dtypes.u = u.iter().map(DType::to_string).collect();

        let given = self.given_shapes(wishes.shapes, &general)?;
        self.check_counts(&wishes.counts, &general, dtypes.t.len(), given.first_input())?;
        let is_asked = self.broadcast_word(&general)?;
        let broadcasts = shares_one_shape(&general) && (is_asked || given.has_differing_shapes());
        if broadcasts {
            for input in file.inputs.values_mut() {
                input.type_text.truncate(input.type_text.find('[').unwrap_or(input.type_text.len()));
            }
        }
        general = to_spec(&file)?;
        self.check_indices(&given, &general)?;
        let mut cases = match self.formula.is_some() && general.has_products() {
            true => self.product_cases(&mut file, &given, &wishes.sizes)?,
            false => self.cases(&given, &wishes.sizes, &general)?,
        };
        if cases.is_empty() {
            defaults.push(Aspect::Shapes);
            let spare =
                SPARE_SHAPES.iter().filter(|_| has_examples && general.cases.is_empty() && !general.has_products());
            let spare = spare.filter_map(|dims| general.shapes_with_first(&Shape::new(dims.to_vec()).ok()?)).next();
            cases = spare.map_or_else(|| general.cases_or_default(), |shapes| vec![shapes]);
            cases.iter_mut().take(usize::from(broadcasts)).for_each(|shapes| shorten_last(shapes, &general));
        }
        // Cases that were not asked for keep their attributes.
        if file.cases.is_empty() || broadcasts || !defaults.contains(&Aspect::Shapes) {
            file.cases = cases.iter().map(|shapes| general.case_entry(shapes)).collect();
        }
        Ok((to_spec(&file)?, defaults))
    }

    /// In `y = where(mask, x, 0), mask bool` only the input that is named is bool.
    fn type_masks(&self, file: &mut SpecFile, dtypes: &dtypes::Mentions) -> Result<()> {
        for (index, _) in dtypes.iter().filter(|(_, dtype)| self.formula.is_some() && dtype.value == Some(DType::Bool))
        {
            let Owner::Inputs(inputs) = self.dtype_owner(*index, &general_spec(file)?) else { continue };
            for input in inputs {
                file.inputs[input].type_text = file.inputs[input].type_text.replace('T', "bool");
            }
        }
        Ok(())
    }

    /// Sets the params, and drops the operator's own cases that they leave no room for.
    fn with_params(&self, file: &mut SpecFile, params: &Params) -> Result<Spec> {
        let Some(first) = params.values().next() else { return general_spec(file) };
        let before = general_spec(file)?;
        file.params.extend(params.iter().map(|(name, stated)| (name.clone(), stated.value.clone())));
        let fits = |case: &_| general_spec(&SpecFile { cases: vec![Clone::clone(case)], ..file.clone() }).is_ok();
        let mut kept: Vec<_> = file.cases.iter().filter(|case| fits(case)).cloned().collect();
        // A transposed factor, or a weight in groups, has the same sizes in another shape.
        if let Ok(after) = general_spec(&SpecFile { cases: Vec::new(), ..file.clone() })
            && after.has_products()
        {
            kept = before.cases.iter().filter_map(|shapes| reshaped(shapes, &before, &after)).collect();
        }
        file.cases = kept;
        let end = params.values().map(|stated| stated.span.end).max().unwrap_or(first.span.end);
        general_spec(file).map_err(|error| Error::input(error.message()).at(&self.source, first.span.start..end))
    }

    /// Whether the request asks for broadcasting, which takes two inputs.
    fn broadcast_word(&self, spec: &Spec) -> Result<bool> {
        let word = self.items.iter().find(|item| item.is(Class::Broadcast));
        match word.filter(|_| spec.inputs.len() == 1) {
            Some(word) => {
                let name = spec.name();
                let message =
                    phrase!("`{name}` has one input, so nothing can broadcast", "`{name}` 只有一个输入，无法广播");
                Err(self.refuse(&word.span, &message))
            }
            None => Ok(word.is_some()),
        }
    }

    /// Nothing in a formula says how many indices there are.
    fn check_indices(&self, given: &Given, spec: &Spec) -> Result<()> {
        let lacking = (0..spec.inputs.len()).find(|&at| spec.inputs[at].element == Element::Second && given.lacks(at));
        let Some((formula, index)) = self.formula.zip(lacking) else { return Ok(()) };
        let name = &spec.inputs[index].name;
        let message = phrase!("the indices `{name}` need a shape", "请给出下标 `{name}` 的形状");
        Err(self.refuse_with(&formula.span, &message, &inputs_help(spec)))
    }
}

/// The case of another spec that gives each dimension name the same size, if it fits.
fn reshaped(shapes: &Shapes, from: &Spec, to: &Spec) -> Option<CaseEntry> {
    let sizes = from.sizes_of(shapes).ok()?;
    let named = to.dims.iter().map(|name| Some(sizes.named[from.dims.iter().position(|own| own == name)?]));
    let shapes = to.shapes_for(&Sizes { named: named.collect::<Option<_>>()?, rest: sizes.rest })?;
    Some(to.case_entry(&shapes))
}

/// Makes a case broadcast, if it still fits then: its last input keeps only the last axis.
fn shorten_last(shapes: &mut Shapes, spec: &Spec) {
    let mut shorter = shapes.clone();
    if let Some(last) = shorter.last_mut() {
        *last = Shape::flat(last.dims().last().copied().unwrap_or(1));
    }
    if spec.bind(spec.types()[0], &shorter).is_ok() {
        *shapes = shorter;
    }
}
