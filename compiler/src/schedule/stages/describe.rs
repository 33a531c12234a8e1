//! The plan of a staged kernel, for the documents.

use cannbot_base::{DType, Phrase, phrase};
use cannbot_spec::ir::{Kind, Op};
use indexmap::IndexSet;

use super::{Operand, Schedule, Scheduled, Staged};
use crate::partition::Work;
use crate::vector::{Call, StageCall};
use crate::{Plan, StagePlan};

/// What a stage with no formula calls, beside copies.
fn api_calls(work: Work) -> &'static [&'static str] {
    match work {
        Work::Product { .. } => &["LoadData", "Mmad", "Fixpipe"],
        Work::Depthwise(_) => &["Mul", "Add"],
        Work::Planes(_) => &["Gather"],
        Work::Formula => &[],
    }
}

impl Staged<'_> {
    pub(super) fn schedule_name(&self, scheduled: &Scheduled<'_>) -> &'static str {
        let stage = scheduled.stage;
        let mut calls = scheduled.functions().flat_map(|function| &function.program.instructions).map(|own| own.call);
        match (scheduled.schedule, stage.anchor.map(|anchor| self.facts.graph[anchor].op)) {
            (Schedule::Product, _) => match stage.work {
                Work::Planes(_) => "planes",
                Work::Depthwise(_) => "depthwise",
                _ => "cube",
            },
            (Schedule::Map, _)
                if calls.all(|call| matches!(call, Call::Stage(StageCall::Load(_) | StageCall::Store(_)))) =>
            {
                "move"
            }
            (Schedule::Map, _) => "map",
            (_, Some(Op::Reduce(_, axes, _))) if self.facts.includes_last(stage.space, axes) => "rows",
            (Schedule::Reduce, _) => "rows or columns",
            (Schedule::Scan, _) => "scan",
            (Schedule::Gather, _) => "gather",
            (Schedule::Scatter, _) => "scatter",
            (Schedule::Window, _) => "window",
        }
    }

    pub(super) fn plan(&self) -> Plan {
        let names = |operands: &[Operand]| {
            operands.iter().map(|own| own.name.clone()).collect::<IndexSet<_>>().into_iter().collect()
        };
        let stage = |scheduled: &Scheduled<'_>| StagePlan {
            schedule: self.schedule_name(scheduled).to_owned(),
            wave: scheduled.stage.wave + 1,
            reads: names(&scheduled.operands.loads),
            writes: names(&scheduled.operands.stores),
            tiles: scheduled.functions().map(|function| function.registers.temps).max().unwrap_or(0),
        };
        let stages: Vec<StagePlan> = self.stages.iter().map(stage).collect();
        let calls = self.stages.iter().flat_map(|own| {
            let statement = self.facts.graph[own.stage.space].origin.statement;
            let instructions = own.functions().take(1).flat_map(|function| &function.program.instructions);
            crate::plan::calls(instructions).chain(api_calls(own.stage.work).iter().map(move |&name| (statement, name)))
        });
        Plan {
            schedule: cannbot_base::text::join(stages.iter().map(|stage| &stage.schedule), " + "),
            steps: crate::plan::steps(self.spec, calls),
            variants: Vec::new(),
            notes: self.notes(),
            stages,
        }
    }

    fn product_notes(&self) -> Vec<Phrase> {
        let mut notes = Vec::new();
        if self.has_cube() {
            notes.push(phrase!(
                "The Cube unit sums in float32, or in int32 for int8. A factor that is computed is first rounded to the dtype of the product.",
                "Cube 单元以 float32 累加（int8 以 int32 累加）；由计算得到的因子先舍入到该乘积的 dtype。"
            ));
            notes.push(phrase!(
                "A cube core keeps one tile of sums in L0C. The factors pass through L1 and then L0A and L0B, each double-buffered; a transposed one is turned on the way. Few tiles with a long K are split along K, and the parts are added in a fixed order.",
                "每个 Cube 核在 L0C 中保存一个 tile 的累加结果。因子依次经过 L1 和 L0A、L0B（均为双缓冲），转置在搬运途中完成。tile 少而 K 很长时沿 K 切分，各部分按固定顺序相加。"
            ));
        }
        if self
            .stages
            .iter()
            .any(|own| self.shapes.convolver(own.stage.space).is_some() && own.stage.work != Work::Formula)
        {
            notes.push(phrase!(
                "A convolution never builds its matrix of patches. Each tap reads the padded input, shifted by a fixed offset.",
                "卷积不会生成 im2col 矩阵：每个卷积核位置按固定偏移读取填充后的输入。"
            ));
        }
        for pipeline in self.pipelines() {
            let numbers = (1..).zip(&self.stages).filter(|(_, own)| own.stage.pipeline == Some(pipeline - 1));
            let numbers = cannbot_base::text::join(numbers.map(|(number, _)| number), ", ");
            notes.push(phrase!(
                "A large product goes through stages {numbers} in slabs of rows, so the workspace holds only two slabs of it, and the stages overlap.",
                "较大的乘积按行分片依次经过阶段 {numbers}，因此 workspace 只需容纳其中两片，各阶段也能重叠执行。"
            ));
        }
        notes
    }

    fn notes(&self) -> Vec<Phrase> {
        let has = |schedule| self.stages.iter().any(|stage| stage.schedule == schedule);
        let mut notes = self.product_notes();
        if self.has_vector() {
            notes.push(phrase!(
                "Every element is widened to 32 bits as it is copied in, and rounded once as it is copied out.",
                "每个元素在搬入时扩展为 32 位，搬出时只舍入一次。"
            ));
        }
        notes.extend(crate::plan::expansion_notes(self.spec));
        if has(Schedule::Reduce) {
            notes.push(phrase!(
                "A reduction combines valid lanes only: in a tree within a tile, and in order across tiles and cores.",
                "归约只合并有效元素：tile 内按树形合并，tile 之间和核之间按固定顺序合并。"
            ));
        }
        if has(Schedule::Gather) || has(Schedule::Scatter) {
            notes.push(phrase!(
                "An index outside its range touches no memory, and makes the host end with an error.",
                "越界的索引不会访问内存，host 程序会报错退出。"
            ));
        }
        let stores_int64 = |types| {
            self.spec.tensors().any(|tensor| Kind::of(tensor.element.resolve(types)) == Kind::Integer(DType::Int64))
        };
        if self.spec.types().into_iter().any(stores_int64) {
            notes.push(phrase!(
                "The chip has no int64 arithmetic, so int64 is held in 32 bits. A value that does not fit makes the host end with an error.",
                "芯片没有 int64 运算，因此 int64 以 32 位保存；数值超出范围时 host 程序会报错退出。"
            ));
        }
        notes
    }
}
