//! From wrong elements to the place and the likely cause.

mod evidence;

use cannbot_base::rules::gates::{OUTPUT_NOT_WRITTEN, WRONG_RESULT};
use cannbot_base::{Finding, Location, Phrase, phrase, text};
use serde::{Deserialize, Serialize};

pub(crate) use self::evidence::Evidence;
use crate::host::Tiling;
use crate::run::Verification;
use crate::suite::Case;

/// Fewer wrong elements than this fit any pattern by chance.
const PATTERN_ELEMENTS: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub output: String,
    pub breach: Phrase,
    pub wrong: usize,
    pub total: usize,
    /// The first few wrong elements.
    pub samples: Vec<Sample>,
    pub tiling: Option<Tiling>,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub index: Vec<u64>,
    /// The core, and the tile within it.
    pub place: Option<(u64, u64)>,
    /// The inputs at the same place, if they have the output's shape.
    pub inputs: String,
    /// As text, since JSON has no infinities.
    pub got: String,
    pub expected: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NothingWritten,
    TailDropped,
    CoreSplit,
    TileOffset,
    Shifted(isize),
    Bias(f64),
    SpecialValues,
    NegativeInputs,
    Isolated,
    Imprecise,
    RowTails,
    LaterRows,
    Combining,
    OnePass,
    Ties,
    TinyInputs,
    Rounding,
    Formula,
}

impl Cause {
    pub fn describe(self) -> Phrase {
        match self {
            Self::NothingWritten => phrase!("the output is never copied out", "输出从未被搬出"),
            Self::TailDropped => {
                phrase!("the tail is dropped: a length is rounded down", "尾部被丢弃：某个长度被向下取整")
            }
            Self::CoreSplit => phrase!(
                "the split over cores is off: check each core's start and length",
                "分核有误：请检查每个核的起点和长度"
            ),
            Self::TileOffset => phrase!(
                "only the first tile of a core is right: check the offsets and the reuse of buffers",
                "每个核只有第一个 tile 正确：请检查偏移和缓冲区复用"
            ),
            Self::Shifted(by) => phrase!(
                "the results are right but displaced by {by} element(s): an offset is off",
                "结果正确但错位了 {by} 个元素：某个偏移有误"
            ),
            Self::Bias(share) => phrase!(
                "every result is off by about the same share, {share:+.1e}: check the constants and the rounding mode",
                "所有结果的相对偏差都约为 {share:+.1e}：请检查常数和舍入模式"
            ),
            Self::SpecialValues => phrase!("only infinities or NaNs are mishandled", "只有无穷大或 NaN 处理有误"),
            Self::NegativeInputs => phrase!(
                "only negative inputs go wrong: an instruction or a comparison is not the formula's",
                "只有负数输入出错：某条指令或比较与公式不符"
            ),
            Self::Isolated => phrase!(
                "a few single elements are wrong: look for a stray write, or a rare branch",
                "个别元素出错：请排查多余的写入或少见的分支"
            ),
            Self::Imprecise => phrase!(
                "the results are close but not close enough: compute in float32, and avoid Rsqrt and Reciprocal",
                "结果接近但精度不足：请用 float32 计算，并避免 Rsqrt 和 Reciprocal"
            ),
            Self::RowTails => phrase!(
                "only the ends of rows are wrong: check the mask and the copy of a row's last block",
                "只有行尾出错：请检查 mask 和每行最后一个 block 的搬运"
            ),
            Self::LaterRows => phrase!(
                "only the first row is right: check the stride between rows, and what is reset for each",
                "只有第一行正确：请检查行间距，以及每行需要重置的状态"
            ),
            Self::Combining => phrase!(
                "the wrong elements are combined: one is dropped, or padding enters a sum or a maximum",
                "参与归约的元素有误：有元素被遗漏，或填充值进入了求和或最值"
            ),
            Self::OnePass => phrase!(
                "inputs far from zero go wrong: subtract the mean or the maximum first",
                "远离零的输入出错：请先减去均值或最大值"
            ),
            Self::TinyInputs => phrase!(
                "tiny inputs go wrong: check an epsilon, and what may underflow",
                "极小的输入出错：请检查 epsilon 以及可能下溢的中间结果"
            ),
            Self::Ties => phrase!(
                "equal elements are told apart wrongly: check which of them must win",
                "相等元素的取舍有误：请检查应当保留哪一个"
            ),
            Self::Rounding => {
                phrase!("the integers are off by one: check the rounding mode", "整数结果相差 1：请检查舍入模式")
            }
            Self::Formula => phrase!("the instructions do not compute the formula", "指令序列与公式不符"),
        }
    }

    /// The functions of a kernel to look at first, the likeliest first.
    fn suspects(self) -> &'static [&'static str] {
        match self {
            Self::NothingWritten => &["CopyOut", "Process"],
            Self::TailDropped | Self::TileOffset | Self::LaterRows => &["Process"],
            Self::CoreSplit | Self::Shifted(_) => &["Init", "Process"],
            _ => &["Evaluate", "Compute", "Process"],
        }
    }
}

impl Sample {
    pub fn describe(&self, output: &str) -> Phrase {
        let Self { inputs, got, expected, .. } = self;
        let element = format!("{output}[{}]", text::join(&self.index, ", "));
        let place = self
            .place
            .map(|(core, tile)| phrase!(" (core {core}, tile {tile})", "（核 {core}，tile {tile}）"))
            .unwrap_or_default();
        let given =
            if inputs.is_empty() { Phrase::default() } else { phrase!(", for {inputs}", "，输入为 {inputs}") };
        Phrase::new(
            format!("{element}{} is {got}, expected {expected}{}", place.en, given.en),
            format!("{element}{}为 {got}，应为 {expected}{}", place.zh, given.zh),
        )
    }
}

impl Diagnosis {
    pub(crate) fn finding(&self, case: &Case, locate: &dyn Fn(&str) -> Option<Location>) -> Finding {
        let is_unwritten = self.samples.first().is_some_and(|sample| sample.got == UNWRITTEN);
        let rule = if is_unwritten { &OUTPUT_NOT_WRITTEN } else { &WRONG_RESULT };
        let first =
            self.samples.first().map(|sample| format!("; {}", sample.describe(&self.output).en)).unwrap_or_default();
        let mut finding = Finding::new(
            rule,
            format!("in the case {case}, {}{first}", self.breach.en),
            format!("likely cause: {}", self.cause.describe().en),
        );
        finding.location = self.cause.suspects().iter().find_map(|function| locate(function));
        finding.notes.push(format!("{} of the {} elements of `{}` are off", self.wrong, self.total, self.output));
        finding.notes.extend(self.samples.iter().skip(1).take(2).map(|sample| sample.describe(&self.output).en));
        finding
    }
}

/// For each of the commonest causes, the smallest failed case that is large enough to tell.
pub fn telling(verification: &Verification) -> Vec<(&Case, &Diagnosis)> {
    const MAX_CAUSES: usize = 2;
    let mut by_cause: Vec<Vec<(&Case, &Diagnosis)>> = Vec::new();
    for failure in verification.failures() {
        let Some(diagnosis) = &failure.diagnosis else { continue };
        let kind = std::mem::discriminant(&diagnosis.cause);
        match by_cause.iter_mut().find(|group| std::mem::discriminant(&group[0].1.cause) == kind) {
            Some(group) => group.push((&failure.case, diagnosis)),
            None => by_cause.push(vec![(&failure.case, diagnosis)]),
        }
    }
    // A small tensor is all tail.
    if by_cause.iter().any(|group| group[0].1.cause == Cause::TailDropped) {
        by_cause.retain(|group| group[0].1.cause != Cause::NothingWritten);
    }
    let commonest = by_cause.iter().map(Vec::len).max().unwrap_or(0);
    by_cause.retain(|group| group.len() * 3 >= commonest);
    by_cause.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let clearest = |group: Vec<_>| {
        group.into_iter().min_by_key(|(_, own): &(_, &Diagnosis)| (own.total < 2 * PATTERN_ELEMENTS, own.total))
    };
    by_cause.into_iter().take(MAX_CAUSES).filter_map(clearest).collect()
}

const UNWRITTEN: &str = "unwritten";
