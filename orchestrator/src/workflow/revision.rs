//! What a revised operator takes over from its folder, so that neither a hand edit nor a model's kernel is lost.
//! `cannbot update` and a chat's follow-ups both come this way.

use std::path::Path;

use cannbot_base::data::Overrides;
use cannbot_base::rules::gates::MERGE_CONFLICT;
use cannbot_base::{Chip, Finding, Phrase, Result, phrase, text};
use cannbot_compiler::{Files, Templates};
use cannbot_export::aclnn::Prototype;
use cannbot_spec::{Spec, SpecFile, Types};
use cannbot_verify::suite::{Case, Purpose};

use crate::operator::{Brief, Kept, Merge, OnConflict, Operator, State};

/// Working it out changes no file.
pub(crate) struct Revision {
    pub(crate) kept: Kept,
    pub(crate) conflicts: Vec<Finding>,
    /// The files that are generated differently now.
    pub(crate) changed: Vec<String>,
    /// Cases that were added, and that the new spec has no room for.
    misfits: Vec<Case>,
    /// Whether the PyTorch code that it was imported from stops being its judge.
    loses_origin: bool,
    base: Files,
}

/// What a run writes for a spec, the tuning table aside: what stands around the kernel, and the kernel.
pub(super) fn project(spec: &Spec, chip: &Chip, templates: &Templates, state: &State) -> Result<(Files, Files)> {
    if let Some(adoption) = &state.brief.adoption {
        return Ok((
            cannbot_compiler::adoptive_scaffold(spec, chip, templates, &adoption.original.includes)?,
            Files::new(),
        ));
    }
    // Where the compiler refuses a new spec, the run says so, or has a model write the kernel.
    let compiled = state.plan.as_ref().and_then(|_| cannbot_compiler::compile(spec, chip, templates).ok());
    let mut kernel =
        compiled.map_or_else(|| cannbot_compiler::skeleton(spec, chip, templates), |own| Ok(own.kernel))?;
    kernel.remove(&cannbot_compiler::tuning::file(spec));
    Ok((cannbot_compiler::scaffold(spec, chip, templates)?, kernel))
}

impl Revision {
    pub(crate) fn of(
        operator: &Operator,
        state: &State,
        (spec, chip): (&Spec, &Chip),
        on_conflict: OnConflict,
    ) -> Result<Self> {
        let templates = Templates::load(&Overrides::in_project(Path::new(".")))?;
        let generate = |spec: &Spec, chip: &Chip| {
            project(spec, chip, &templates, state)
                .map(|(scaffold, kernel)| Files::from_iter(scaffold.into_iter().chain(kernel)))
        };
        let base = match operator.generated()? {
            Some(base) => base,
            None => operator.recover_generated(state, generate(&operator.spec, &Chip::named(&state.soc)?)?)?,
        };
        let (new, own_files) = (generate(spec, chip)?, operator.editable_files());
        // A skeleton has nothing to say against a kernel that was written in its place.
        let choice = |file: &String| {
            if state.plan.is_none() && own_files.contains(file) { OnConflict::Mine } else { on_conflict }
        };
        let Merge { edited, mut outdated, mut conflicts, .. } = Merge::of(operator.dir(), &base, &new, choice)?;
        if operator.is_adopted() && !operator.has_generated_launch() && signature(spec) != signature(&operator.spec) {
            let file = cannbot_adopt::launch_file(spec);
            let message =
                format!("you have edited {file}, which counts on the dtypes, tensors and attributes as they were");
            let help = "`--conflicts generated` writes it anew from binding.yaml; `--conflicts mine` leaves it to you";
            match on_conflict {
                OnConflict::Generated => outdated.push(file),
                OnConflict::Stop => conflicts.push(Finding::new(&MERGE_CONFLICT, message, help)),
                OnConflict::Mine | OnConflict::Mark => {}
            }
        }
        let has_own_kernel = operator.is_adopted() || own_files.iter().any(|file| edited.contains_key(file));

        let fits = |case: &Case| spec.types().contains(&case.types()) && case.bind(spec).is_ok();
        let mut suite = state.frozen.as_ref().map(|frozen| frozen.suite.clone()).unwrap_or_default();
        suite.extend(operator.added_cases()?);
        let (cases, misfits) =
            suite.cases().iter().filter(|case| case.purpose == Purpose::Added).cloned().partition(fits);

        let is_same_operator = meaning(spec) == meaning(&operator.spec);
        let origin = state.frozen.as_ref().and_then(|frozen| frozen.origin.clone());
        let keeps_origin = is_same_operator && operator.spec.types().iter().all(|types| spec.types().contains(types));
        let mut tuned = state.tuned.clone();
        tuned.retain(|own| is_same_operator && chip.name == state.soc && fits(&own.case));
        Ok(Self {
            changed: new
                .iter()
                .filter(|(file, text)| base.get(*file) != Some(text))
                .map(|(file, _)| file.clone())
                .collect(),
            loses_origin: origin.is_some() && !keeps_origin,
            kept: Kept {
                by_model: has_own_kernel && (state.has_models_work() || state.brief.kept.by_model),
                files: edited,
                cases,
                outdated,
                tuned,
                origin: origin.filter(|_| keeps_origin),
            },
            conflicts,
            misfits,
            base,
        })
    }

    /// What is not taken over.
    pub(crate) fn notices(&self) -> Vec<Phrase> {
        let cases = text::join(&self.misfits, "; ");
        let misfits =
            phrase!("These added cases do not fit the new spec: {cases}", "以下追加用例不符合新规格：{cases}");
        let origin = phrase!(
            "The spec no longer says what the imported PyTorch code does, so that code stops being its judge.",
            "规格已与导入的 PyTorch 代码不一致，因此不再与该代码比对。"
        );
        (!cases.is_empty()).then_some(misfits).into_iter().chain(self.loses_origin.then_some(origin)).collect()
    }

    /// The brief of the run that carries it out.
    pub(crate) fn begin(self, operator: &Operator, brief: Brief) -> Result<Brief> {
        // Once that run has frozen its spec, the base of an older folder could no longer be recovered.
        operator.record_generated(self.base)?;
        let freeform = brief.freeform && self.kept.by_model;
        let prototype =
            operator.dir().join(Prototype::FILE).exists().then(|| operator.read(Prototype::FILE)).transpose()?;
        let prototype = prototype.map(|own| own.text.to_string());
        Ok(Brief { kept: self.kept, freeform, prototype, wish: None, aim: None, ..brief })
    }
}

fn signature(spec: &Spec) -> (Vec<Types>, Vec<&String>) {
    (spec.types(), spec.tensors().map(|tensor| &tensor.name).chain(spec.attrs().keys()).collect())
}

/// What it computes, whatever its dtypes, shapes and limits.
fn meaning(spec: &Spec) -> (SpecFile, Vec<&str>) {
    let SpecFile { params, inputs, attrs, outputs, reference, .. } = spec.file.clone();
    (SpecFile { params, inputs, attrs, outputs, reference, ..SpecFile::default() }, spec.formula().collect())
}
