//! Why a request is refused, in its own language.

use cannbot_base::{Error, Language, Phrase, Result, phrase, text};

use super::item::{Item, Kind};
use super::operator::is_operator;
use super::reader::Reader;
use super::vocabulary::{Class, Meaning, Reason};
use crate::Spec;
use crate::syntax::Span;

pub(super) fn plain(language: Language, message: &Phrase, help: &Phrase) -> Error {
    Error::input(message.get(language)).with_help(help.get(language))
}

pub(super) fn formula_form() -> Phrase {
    phrase!(
        "any other operator can be given as a formula: \"my_op: y = minimum(abs(x), 6), float16, [4, 2048]\"",
        "其他算子可以用公式描述：\"my_op：y = minimum(abs(x), 6)，float16，[4, 2048]\""
    )
}

pub(super) fn use_a_spec() -> Phrase {
    phrase!("write a spec, and pass it with --spec FILE", "请编写 spec，并通过 --spec FILE 传入")
}

fn explain(reason: Reason, word: &str) -> (Phrase, Phrase) {
    match reason {
        Reason::Unsupported => (
            phrase!(
                "`{word}` is not supported: this version has no sorting or random numbers",
                "不支持 `{word}`：当前版本没有排序和随机数"
            ),
            phrase!("`cannbot list` shows the catalogue", "运行 `cannbot list` 查看算子目录"),
        ),
        Reason::Negation => (
            phrase!(
                "`{word}` negates or excludes something, which is not read",
                "`{word}` 表示否定或排除，无法据此生成算子"
            ),
            phrase!(
                "say only what you want: \"relu, float32 and bfloat16\"",
                "请只写需要的内容：\"relu 算子，float32 和 bfloat16\""
            ),
        ),
        Reason::Gradient => (
            phrase!(
                "`{word}` asks for a gradient, which this version does not derive",
                "`{word}` 要求梯度，当前版本不会自动求导"
            ),
            phrase!(
                "give it as a formula: \"relu_grad: dx = where(x > 0, dy, 0)\"",
                "请直接给出公式：\"relu_grad：dx = where(x > 0, dy, 0)\""
            ),
        ),
        Reason::Inverse => (
            phrase!("`{word}` could mean a reciprocal or an inverse function", "`{word}` 既可能指倒数，也可能指反函数"),
            formula_form(),
        ),
        Reason::InPlace => (
            phrase!(
                "`{word}` asks for an in-place operator, which only a spec can state",
                "`{word}` 要求原地计算，这只能在 spec 中声明"
            ),
            phrase!(
                "give an output the name of an input, and pass --spec FILE",
                "让输出与输入同名，并通过 --spec FILE 传入"
            ),
        ),
        Reason::Vague => (
            phrase!("`{word}` could mean several operators", "`{word}` 可能指多个算子"),
            phrase!("name one; `cannbot list` shows the catalogue", "请指明其中一个；运行 `cannbot list` 查看算子目录"),
        ),
        Reason::Sequence => (
            phrase!(
                "`{word}` describes several steps, which only a formula can state",
                "`{word}` 描述了多个步骤，请改用公式"
            ),
            formula_form(),
        ),
        Reason::NotInCatalogue => (
            phrase!("no operator of the catalogue is exactly `{word}`", "算子目录中没有与 `{word}` 完全对应的算子"),
            formula_form(),
        ),
        Reason::ReductionOrPair => (
            phrase!(
                "`{word}` could be a reduction, or compare two tensors",
                "`{word}` 既可能指归约，也可能指比较两个张量"
            ),
            phrase!(
                "ask for `reduce_max` or `reduce_min` along an axis, or for `maximum` or `minimum` of two tensors",
                "沿轴归约请使用 `reduce_max` 或 `reduce_min`，两个张量逐元素比较请使用 `maximum` 或 `minimum`"
            ),
        ),
        Reason::Float64 => (
            phrase!("`{word}`: the chip has no float64 vector arithmetic", "`{word}`：芯片不支持 float64 向量运算"),
            phrase!("use float32", "请使用 float32"),
        ),
        Reason::OtherDtype => (
            phrase!("the dtype `{word}` is not supported", "不支持数据类型 `{word}`"),
            phrase!(
                "name one of float16, bfloat16, float32, int8, uint8, int16, int32, int64 and bool",
                "请从 float16、bfloat16、float32、int8、uint8、int16、int32、int64 和 bool 中指定"
            ),
        ),
    }
}

impl Reader<'_> {
    /// Refuses the words that are understood, and that ask for what cannot be built.
    pub(super) fn refuse_by_name(&mut self, subject: Option<&Spec>) -> Result<()> {
        let is_in_place = subject.is_some_and(|spec| spec.outputs.iter().any(|output| output.overwrites.is_some()));
        for index in self.unused(|item| item.kind == Kind::Term(Meaning::Refused(Reason::InPlace))) {
            self.items[index].used = is_in_place && !self.items[index].text.contains('_');
        }
        let refused = self.items.iter().filter(|item| !item.used).filter_map(|item| match item.kind {
            Kind::Term(Meaning::Refused(reason)) => Some((reason, &item.span)),
            _ => None,
        });
        let Some((reason, span)) = refused.min_by_key(|(reason, _)| *reason) else { return Ok(()) };
        let (message, help) = explain(reason, self.typed(span));
        Err(self.refuse_with(span, &self.with_unknown_words(message), &help))
    }

    pub(super) fn two_operators(&self, a: &Span, b: &Span) -> Error {
        let (first, second) = (self.typed(a), self.typed(b));
        let message = phrase!(
            "the request names two operators, `{first}` and `{second}`, and one run builds one",
            "需求中出现了 `{first}` 和 `{second}` 两个算子，而一次只能生成一个"
        );
        self.refuse_with(b, &self.with_unknown_words(message), &formula_form())
    }

    pub(super) fn no_operator(&self) -> Error {
        let help = phrase!(
            "a request looks like \"abs, float16, shape [4, 2048]\" or \"my_op: y = x * sigmoid(x), float32\"; \
             `cannbot list` shows the catalogue",
            "需求形如 \"abs 算子，float16，shape [4, 2048]\" 或 \"my_op：y = x * sigmoid(x)，float32\"；\
             运行 `cannbot list` 查看算子目录"
        );
        let message = match self.source.text.trim().is_empty() {
            true => phrase!("the request is empty", "需求为空"),
            false => phrase!("the request names no operator and has no formula", "需求中没有算子名称，也没有公式"),
        };
        plain(self.language, &message, &help)
    }

    /// Refuses whatever no step of the reading has used, unless it cannot change the meaning.
    pub(super) fn refuse_leftovers(&self) -> Result<()> {
        let leftovers: Vec<usize> = self.unused(|_| true).into_iter().filter(|&at| !self.is_harmless(at)).collect();
        let spans = self.runs(&leftovers);
        let Some((first, last)) = spans.first().zip(spans.last()) else { return Ok(()) };
        let words = self.quoted(&spans);
        let is_number = |&at: &usize| matches!(self.items[at].kind, Kind::Number(_) | Kind::Share(_) | Kind::List(_));
        if leftovers.iter().all(is_number) {
            let message = phrase!("it is not clear what {words} belongs to", "不清楚 {words} 指的是什么");
            let help = phrase!(
                "write a shape as [4, 2048], an attribute as alpha=0.2, a tolerance as `tolerance 1e-3`, \
                 and arithmetic as a formula: y = x + 1",
                "形状请写成 [4, 2048]，属性写成 alpha=0.2，精度写成 `精度 1e-3`，运算写成公式：y = x + 1"
            );
            return Err(self.refuse_with(&(first.start..last.end), &message, &help));
        }
        let unknown = leftovers.iter().map(|&at| &self.items[at]).filter(|item| item.kind == Kind::Unknown);
        let misspelt = (spans.iter().map(|span| self.typed(span)).chain(unknown.map(|item| item.text.as_str())))
            .filter(|word| word.chars().count() > 2 && self.vocabulary.word(word).is_none());
        let near = misspelt.filter_map(|word| text::closest(word, self.vocabulary.suggestions())).next();
        let Phrase { en, zh } = formula_form();
        let help = match near {
            Some(near) => phrase!("did you mean `{near}`? Otherwise, {en}", "是否想写 `{near}`？此外，{zh}"),
            None => Phrase { en, zh },
        };
        Err(self.refuse_with(&(first.start..last.end), &phrase!("not understood: {words}", "无法理解：{words}"), &help))
    }

    fn is_harmless(&self, index: usize) -> bool {
        let item = &self.items[index];
        match &item.kind {
            Kind::Formula | Kind::Punctuation => true,
            // `平方和` is a sum of squares.
            Kind::Term(_) if item.text == "和" => !self.holds(index.checked_sub(1), is_operator),
            _ if item.is(Class::Elements) => self.holds(index.checked_sub(1), Item::is_dtype),
            Kind::Term(Meaning::Word(class)) => {
                !matches!(
                    class,
                    Class::Limit
                        | Class::NameLabel
                        | Class::LengthLabel
                        | Class::Rank
                        | Class::Counter
                        | Class::TimeLabel
                        | Class::ToleranceLabel
                        | Class::RtolLabel
                        | Class::AtolLabel
                        | Class::Range
                        | Class::Domain
                        | Class::Along
                        | Class::Ordinal
                        | Class::From
                        | Class::Into
                ) || (*class == Class::LengthLabel && self.items[index..].iter().any(|item| item.used))
            }
            // A name of the formula must be introduced or described, or it may be a lost part of the formula.
            Kind::Variable => {
                let in_list = |item: &Item| {
                    item.kind == Kind::Variable
                        || item.is_any(&[Class::And, Class::Link])
                        || matches!(&*item.text, "," | "、")
                };
                let describes = |next: &Item| !matches!(next.kind, Kind::Punctuation | Kind::Formula);
                item.text == "a"
                    || self.holds(self.before(index, in_list), |head| head.is_any(&[Class::Input, Class::Output]))
                    || self.holds(self.after(index, |next| next.is(Class::Link)), |next| describes(next))
            }
            _ => false,
        }
    }

    fn with_unknown_words(&self, message: Phrase) -> Phrase {
        let words = self.quoted(&self.runs(&self.unused(|item| item.kind == Kind::Unknown)));
        let Phrase { en, zh } = &message;
        if words.is_empty() {
            message
        } else {
            phrase!("{en}; also not understood: {words}", "{zh}；另外无法理解：{words}")
        }
    }

    /// The places of some items, with neighbours joined.
    fn runs(&self, indices: &[usize]) -> Vec<Span> {
        let runs = indices.chunk_by(|a, b| a + 1 == *b);
        runs.map(|run| self.items[run[0]].span.start..self.items[run[run.len() - 1]].span.end).collect()
    }

    fn quoted(&self, spans: &[Span]) -> String {
        let visible = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
        let quote = |span| format!("`{}`", self.typed(span).chars().map(visible).collect::<String>());
        text::join(spans.iter().map(quote), self.language.pick(", ", "、"))
    }
}
