//! Which cores a kernel runs on, as each of the two ways to invoke it says so.

use super::cpp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cores {
    Vector,
    Cube,
    /// So many cube and vector cores make one block, and they can signal to each other.
    Mixed(u8, u8),
}

/// Each with what follows `KERNEL_TYPE_` and `ASCENDC_TPL_`, and the number that the latter stands for.
pub(super) const KINDS: [(Cores, &str, u64); 6] = [
    (Cores::Vector, "AIV_ONLY", 0),
    (Cores::Cube, "AIC_ONLY", 1),
    (Cores::Mixed(0, 1), "MIX_AIV_1_0", 4),
    (Cores::Mixed(1, 0), "MIX_AIC_1_0", 5),
    (Cores::Mixed(1, 1), "MIX_AIC_1_1", 6),
    (Cores::Mixed(1, 2), "MIX_AIC_1_2", 7),
];

impl Cores {
    pub(super) fn of_task_type(name: &str) -> Option<Self> {
        KINDS.iter().find(|(_, own, _)| name.ends_with(&format!("KERNEL_TYPE_{own}"))).map(|(cores, ..)| *cores)
    }

    pub(super) fn task_type(self) -> String {
        let (_, name, _) = KINDS.iter().find(|(cores, ..)| *cores == self).unwrap_or(&KINDS[5]);
        format!("KERNEL_TYPE_{name}")
    }

    /// From what stands before the name of a `__global__` function.
    pub(super) fn of_attributes(attributes: &str) -> Option<Self> {
        match cpp::calls(attributes, "__mix__").next().map(|call| call.arguments).as_deref() {
            Some([cubes, vectors]) => Some(Self::Mixed(cubes.parse().ok()?, vectors.parse().ok()?)),
            _ if cpp::has_word(attributes, "__cube__") => Some(Self::Cube),
            _ => cpp::has_word(attributes, "__vector__").then_some(Self::Vector),
        }
    }

    pub(super) fn attribute(self) -> String {
        match self {
            Self::Vector => "__vector__".to_owned(),
            Self::Cube => "__cube__".to_owned(),
            Self::Mixed(cubes, vectors) => format!("__mix__({cubes}, {vectors})"),
        }
    }

    /// For a kernel that does not say, from the calls in its code.
    pub(super) fn inferred(code: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| cpp::has_word(code, word));
        let uses_cube = has(&["REGIST_MATMUL_OBJ", "REGIST_MATMUL_OBJ_STATIC", "Mmad", "MatmulImpl"]);
        let uses_vector = has(&["REGIST_MATMUL_OBJ", "REGIST_MATMUL_OBJ_STATIC", "VECIN", "VECOUT", "VECCALC"]);
        match (uses_cube, uses_vector && !has(&["ASCENDC_CUBE_ONLY"]), has(&["SyncAll", "CrossCoreSetFlag"])) {
            (true, true, _) => Self::Mixed(1, 2),
            (true, false, true) => Self::Mixed(1, 0),
            (true, false, false) => Self::Cube,
            (false, _, true) => Self::Mixed(0, 1),
            (false, _, false) => Self::Vector,
        }
    }

    /// The least that has vector cores too, and lets all cores wait for each other.
    pub(super) fn meeting(self) -> Self {
        match self {
            Self::Vector => Self::Mixed(0, 1),
            Self::Cube | Self::Mixed(_, 0) => Self::Mixed(1, 2),
            mixed @ Self::Mixed(..) => mixed,
        }
    }

    /// How many cube and vector cores make one block.
    pub(super) fn counts(self) -> (u8, u8) {
        match self {
            Self::Vector => (0, 1),
            Self::Cube => (1, 0),
            Self::Mixed(cubes, vectors) => (cubes, vectors),
        }
    }
}
