//! How CANN spells an operator's names and dtypes.

use cannbot_base::{Chip, DType};

/// What CANN's generators cannot take for a parameter: they write it into C++ and into Python as it is.
const RESERVED: &str = "alignas alignof and as asm assert async auto await bool break case catch char class compl concept \
    const const_cast constexpr continue decltype def default del delete do double dynamic_cast elif else enum except \
    executor explicit export extern false finally float for friend from global goto if impl_mode import in inline int is \
    kernel_name lambda long mutable namespace new noexcept nonlocal not not_eq nullptr operator or pass private protected \
    public raise register reinterpret_cast requires return short signed sizeof static static_assert static_cast stream \
    struct switch template this thread_local throw tiling true try typedef typeid typename union unsigned using virtual \
    void volatile while with workspace workspace_size xor yield";

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.split_whitespace().any(|word| word == name)
}

/// `add_rms_norm` gives `AddRmsNorm`.
pub(super) fn upper_camel(name: &str) -> String {
    name.split('_').filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// By CANN's rule for an operator's files and entry: `GRUCell` gives `gru_cell`, and `Conv2D` gives `conv2_d`.
pub(super) fn snake(op_type: &str) -> String {
    let letters: Vec<char> = op_type.chars().collect();
    let starts_word = |at: usize| {
        let follows_small = !letters[at - 1].is_ascii_uppercase() && letters[at - 1] != '_';
        let leads_small =
            letters[at - 1].is_ascii_uppercase() && letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        letters[at].is_ascii_uppercase() && (follows_small || leads_small)
    };
    let spelled = |at: usize| (at > 0 && starts_word(at)).then_some('_').into_iter().chain(letters[at].to_lowercase());
    (0..letters.len()).flat_map(spelled).collect()
}

/// The chip's family.
pub(super) fn compute_unit(chip: &Chip) -> &'static str {
    if chip.name.contains("910_93") { "ascend910_93" } else { "ascend910b" }
}

/// What follows `ge::DT_` and `ACL_`.
pub(super) fn tag(dtype: DType) -> String {
    match dtype {
        DType::Float32 => "FLOAT".to_owned(),
        DType::BFloat16 => "BF16".to_owned(),
        _ => dtype.name().to_uppercase(),
    }
}

/// A dtype that an Atlas A2 kernel can be built for.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct GraphType {
    /// What follows `ge::DT_`.
    pub(super) tag: &'static str,
    pub(super) number: u64,
    pub(super) cpp: &'static str,
}

const fn graph_type(tag: &'static str, number: u64, cpp: &'static str) -> GraphType {
    GraphType { tag, number, cpp }
}

pub(super) static GRAPH_TYPES: [GraphType; 13] = [
    graph_type("FLOAT", 0, "float"),
    graph_type("FLOAT16", 1, "half"),
    graph_type("INT8", 2, "int8_t"),
    graph_type("INT32", 3, "int32_t"),
    graph_type("UINT8", 4, "uint8_t"),
    graph_type("INT16", 6, "int16_t"),
    graph_type("UINT16", 7, "uint16_t"),
    graph_type("UINT32", 8, "uint32_t"),
    graph_type("INT64", 9, "int64_t"),
    graph_type("UINT64", 10, "uint64_t"),
    graph_type("DOUBLE", 11, "double"),
    graph_type("BOOL", 12, "bool"),
    graph_type("BF16", 27, "bfloat16_t"),
];

impl GraphType {
    pub(super) fn tagged(tag: &str) -> Option<&'static Self> {
        GRAPH_TYPES.iter().find(|own| own.tag == tag)
    }

    /// As the command line spells it.
    pub(super) fn name(&self) -> String {
        match self.tag {
            "FLOAT" => "float32".to_owned(),
            "BF16" => "bfloat16".to_owned(),
            "DOUBLE" => "float64".to_owned(),
            tag => tag.to_lowercase(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_cut_as_cann_cuts_them() {
        let pairs = [("AddCustom", "add_custom"), ("Conv2DCustom", "conv2_d_custom"), ("GRUCell", "gru_cell")];
        for (op_type, name) in pairs.into_iter().chain([("AbcAAc", "abc_a_ac"), ("top_k", "top_k"), ("X", "x")]) {
            assert_eq!(snake(op_type), name);
        }
        assert_eq!(upper_camel("add_rms__norm2"), "AddRmsNorm2");
        assert!(DType::ALL.into_iter().all(|dtype| GraphType::tagged(&tag(dtype)).unwrap().name() == dtype.name()));
    }
}
