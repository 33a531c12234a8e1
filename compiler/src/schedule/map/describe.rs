//! The plan of a `map` kernel, for the documents.

use cannbot_base::{DType, Phrase, phrase};

use super::MapKernel;
use super::layout::{BANK_SKEW_BYTES, Precision};
use crate::{BufferPlan, Plan, Variant, plan};

impl MapKernel<'_> {
    pub(super) fn plan(&self) -> Plan {
        Plan {
            schedule: "map".to_owned(),
            steps: plan::steps(self.spec, plan::calls(self.program.instructions.iter())),
            variants: self.precisions.iter().map(|&precision| self.variant(precision)).collect(),
            notes: self.notes(),
            stages: Vec::new(),
        }
    }

    fn variant(&self, precision: Precision) -> Variant {
        let max_tile_length = self.layout.max_tile_length(precision, self.chip);
        let buffers = self.layout.buffers.iter().map(|buffer| BufferPlan {
            name: buffer.name.clone(),
            position: buffer.position().to_owned(),
            copies: buffer.copies(),
            bytes: buffer.bytes(precision, max_tile_length),
        });
        Variant {
            dtype: precision.dtype,
            computes_in: precision.real,
            buffers: buffers.filter(|buffer| buffer.bytes > 0).collect(),
            max_tile_length,
            cycles_per_element: self.cycles_per_element(precision),
        }
    }

    fn notes(&self) -> Vec<Phrase> {
        let mut notes: Vec<Phrase> =
            self.precisions.iter().filter_map(|&precision| self.precision_note(precision)).collect();
        notes.extend(plan::expansion_notes(self.spec));
        if self.layout.is_skewed() {
            notes.push(phrase!(
                "A gap of {BANK_SKEW_BYTES} bytes between buffers puts the two sources of an instruction in different bank groups where it can.",
                "缓冲区之间留出 {BANK_SKEW_BYTES} 字节间隔，尽量使同一条指令的两个源操作数位于不同的 bank group。"
            ));
        }
        for (_, input) in self.spec.inputs.iter().enumerate().filter(|(index, _)| !self.program.reads(*index)) {
            let name = &input.name;
            notes.push(phrase!(
                "No output depends on `{name}`, so it is never copied in.",
                "没有输出依赖 `{name}`，因此不搬入该输入。"
            ));
        }
        notes
    }

    fn precision_note(&self, precision: Precision) -> Option<Phrase> {
        match precision.dtype {
            DType::Float16 if precision.real == DType::Float16 => Some(phrase!(
                "float16 is computed as it is: the formula rounds at most once, so float32 would gain nothing.",
                "float16 直接计算：公式至多舍入一次，升到 float32 不会更精确。"
            )),
            DType::Float16 => Some(phrase!(
                "float16 is widened to float32, and the result is rounded once.",
                "float16 先升为 float32 计算，结果只舍入一次。"
            )),
            DType::BFloat16 => Some(phrase!(
                "bfloat16 is widened to float32, since the chip has no bfloat16 vector arithmetic.",
                "芯片没有 bfloat16 矢量运算，因此 bfloat16 先升为 float32 计算。"
            )),
            _ => None,
        }
    }
}
