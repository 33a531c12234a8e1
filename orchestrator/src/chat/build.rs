//! Taking a request or a revision through the workflow, with the user's word on the spec before it is frozen.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cannbot_base::{Chip, Error, ErrorKind, Result, phrase};
use cannbot_spec::Spec;
use cannbot_spec::request::Request;

use super::amendment::Amended;
use super::console::{Console, locked};
use super::session::{Next, Session};
use super::{inheritance, words};
use crate::commands::User;
use crate::operator::{Author, Brief, Operator, State};
use crate::team::tolerance;
use crate::workflow::{self, Intent, Order};

/// Something to build.
#[derive(Clone)]
pub(super) struct Commission {
    /// `None` if the architect is to write it from the brief's request.
    pub(super) spec: Option<Spec>,
    pub(super) brief: Brief,
    pub(super) chip: Option<Chip>,
    /// The folder whose operator this is a revision of.
    pub(super) revises: Option<PathBuf>,
}

impl Commission {
    pub(super) fn of_request(text: &str, reading: Option<Request>) -> Self {
        let brief = Brief { request: Some(text.to_owned()), ..Brief::default() };
        match reading {
            Some(Request { spec, defaults, soc, .. }) => {
                Self { spec: Some(spec), brief: Brief { defaults, ..brief }, chip: soc, revises: None }
            }
            None => Self { spec: None, brief, chip: None, revises: None },
        }
    }

    /// The operator as it stands, with the user's own edits to spec.yaml.
    pub(super) fn of_operator(operator: &Operator, state: &State) -> Result<Self> {
        Ok(Self {
            spec: Some(operator.saved_spec(state)?),
            brief: state.brief.clone(),
            chip: Some(Chip::named(&state.soc)?),
            revises: Some(operator.dir().to_owned()),
        })
    }

    pub(super) fn amended(mut self, amended: Amended, message: &str) -> Self {
        self.brief.defaults = amended.defaults;
        self.chip = amended.chip.or(self.chip);
        self.with_spec(amended.spec, message)
    }

    pub(super) fn with_spec(mut self, spec: Spec, message: &str) -> Self {
        let earlier = self.brief.request.take().map(|earlier| earlier + " → ").unwrap_or_default();
        self.brief.request = Some(earlier + message);
        Self { spec: Some(spec), ..self }
    }
}

/// What the user made of a spec.
enum Word {
    Yes(Spec),
    No,
    Correction(Spec, String),
}

struct Client {
    console: Arc<Console>,
    out: PathBuf,
    is_revision: bool,
    /// The tolerances that the user gave, if a model may have put the request into its own words.
    tolerances: Option<Mutex<Vec<f64>>>,
    word: Arc<Mutex<Option<Word>>>,
}

impl User for Client {
    fn ask(&self, question: &str) -> Result<String> {
        let answer = self.console.ask(question)?;
        self.tolerances.iter().for_each(|stated| locked(stated).extend(tolerance::in_answer(question, &answer)));
        Ok(answer)
    }

    fn confirm(&self, spec: &Spec) -> Result<()> {
        self.tolerances.iter().try_for_each(|stated| tolerance::check(spec, &locked(stated)))?;
        if let Some(reference) = spec.reference() {
            self.console.events.text(String::from_iter(crate::output::printable(reference.trim_end())));
        }
        let question =
            phrase!("Build this? Yes, no, or say what to change.", "按此规格生成吗？回答是、否，或直接说明要改什么。");
        let word = match self.console.offer(&question, true)? {
            Ok(true) if self.may_use(&self.out.join(spec.name()))? => Word::Yes(spec.clone()),
            Ok(_) => Word::No,
            Err(correction) => Word::Correction(spec.clone(), correction),
        };
        let is_agreed = matches!(word, Word::Yes(_));
        *locked(&self.word) = Some(word);
        if is_agreed { Ok(()) } else { Err(Error::input("the spec was not agreed")) }
    }
}

impl Client {
    fn may_use(&self, dir: &Path) -> Result<bool> {
        if self.is_revision || Operator::check_vacant(dir, false).is_ok() {
            return Ok(true);
        }
        let dir = dir.display();
        let question = phrase!(
            "{dir} exists. Replace it? What it holds now is kept in a snapshot.",
            "{dir} 已存在。要替换吗？现有内容会保存在快照中。"
        );
        self.console.agrees(&question, false)
    }
}

impl Session {
    pub(super) fn build(&mut self, mut commission: Commission) -> Result<Next> {
        let out = match &commission.revises {
            Some(dir) => dir.parent().unwrap_or(Path::new(".")).to_owned(),
            None => self.out.clone(),
        };
        let order = self.order(&commission, &out)?;
        let word = Arc::default();
        let client = Client {
            console: Arc::clone(&self.console),
            out: out.clone(),
            is_revision: commission.revises.is_some(),
            tolerances: commission.spec.is_none().then(|| Mutex::new(self.tolerances.clone())),
            word: Arc::clone(&word),
        };
        let ending = workflow::start(order, &self.settings(), &self.context(Some(Box::new(client))));
        let word = locked(&word).take();
        let mut has_folder = false;
        match word {
            Some(Word::Yes(spec)) => {
                let dir = out.join(spec.name());
                has_folder = Operator::open(&dir).is_ok_and(|(own, _)| own.spec.source.text == spec.source.text);
                if has_folder {
                    self.current = Some(dir);
                }
            }
            Some(Word::No) => return Ok(self.drop_draft()),
            Some(Word::Correction(spec, correction)) => {
                if commission.spec.replace(spec).is_none() {
                    commission.brief.spec_author = Author::Model;
                }
                return self.correct(commission, correction);
            }
            None => {}
        }
        if !has_folder && ending.as_ref().is_err_and(|error| error.kind() != ErrorKind::Input) {
            self.unfinished = Next::Build(Box::new(commission));
        }
        self.announce(ending?);
        Ok(Next::Nothing)
    }

    fn order(&self, commission: &Commission, out: &Path) -> Result<Order> {
        let Commission { spec, brief, chip, revises } = commission.clone();
        let mut brief = Brief { language: self.console.language(), ..brief };
        let (chip, mut workflow) = (chip.or_else(|| self.chip.clone()), workflow::DEFAULT.to_owned());
        if let (Some(dir), Some(spec), Some(chip)) = (&revises, &spec, &chip) {
            if !dir.ends_with(spec.name()) {
                let (dir, name) = (dir.display(), spec.name());
                return Err(self.console.refusal(
                    &phrase!("{dir} holds an operator called {name}", "{dir} 中的算子名为 {name}"),
                    &phrase!("to revise it, give the folder that name", "若要修改它，请让目录与算子同名"),
                ));
            }
            let (operator, state) = Operator::open_locked(dir)?;
            brief = inheritance::inherit((&operator, &state), (spec, chip), brief, &self.console)?;
            workflow = state.workflow;
            let comments = |spec: &Spec| spec.source.text.matches('#').count();
            if Spec::read(&dir.join("spec.yaml")).is_ok_and(|saved| comments(&saved) > comments(spec)) {
                self.console.say(&phrase!(
                    "spec.yaml will be written anew, without its comments; /undo brings them back.",
                    "spec.yaml 将被重写，其中的注释不会保留；可用 /undo 找回。"
                ));
            }
        }
        let intent = match spec {
            Some(spec) => Intent::Agreed(Box::new(spec), Box::new(brief)),
            None => Intent::Request(brief.request.unwrap_or_default()),
        };
        // Whether a folder may be replaced is asked when the spec is confirmed, since only then is its name sure.
        Ok(Order { chip, out: out.to_owned(), workflow, force: true, ..Order::of(intent) })
    }

    /// Asks again for as long as the correction is not understood.
    fn correct(&mut self, draft: Commission, mut correction: String) -> Result<Next> {
        loop {
            let command = matches!(words::saying(&correction), Some(words::Saying::Command("quit")));
            if command || correction.starts_with('/') {
                self.drop_draft();
                return Ok(Next::Read(correction));
            }
            self.hear(&correction);
            match self.interpret(words::correction(&correction), Some(draft.clone())) {
                Ok(Next::Nothing) => return Ok(Next::Build(Box::new(draft))),
                Err(error) if error.kind() == ErrorKind::Input => self.console.complain(error),
                next => return next,
            }
            let question = phrase!("Say it another way, or answer no to drop it.", "请换一种说法，或回答“否”放弃。");
            correction = self.console.ask(question.get(self.console.language()))?;
            match words::yes_or_no(&correction) {
                Some(true) => return Ok(Next::Build(Box::new(draft))),
                Some(false) => return Ok(self.drop_draft()),
                None => {}
            }
        }
    }

    fn drop_draft(&mut self) -> Next {
        self.console.say(&phrase!("Nothing was built.", "没有生成任何内容。"));
        self.verdict = Err(Error::input(self.console.language().pick("the spec was turned down", "规格未被确认")));
        self.partner.note("The user turned the spec down, and nothing was built.");
        Next::Nothing
    }
}
