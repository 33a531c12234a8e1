//! The buffers of a core. They lie one after another in one range of addresses, which starts with the Unified Buffer.

use std::fmt;
use std::ops::Range;

use cannbot_base::Chip;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Ub,
    L1,
    L0a,
    L0b,
    L0c,
    BiasTable,
    FixpipeBuffer,
    /// Where `LoadDataWithSparse` keeps two bits for each byte of L0B.
    SparseIndices,
}

use Space::*;

impl Space {
    pub(crate) const ALL: [Self; 8] = [Ub, L1, L0a, L0b, L0c, BiasTable, FixpipeBuffer, SparseIndices];

    /// Reads a `TPosition`. Global memory is none.
    pub(crate) fn at(position: i64) -> Option<Self> {
        Some(match position {
            1 | 3 | 5 | 12 | 13 => L1,
            2 => L0a,
            4 => L0b,
            6 => BiasTable,
            7 => L0c,
            9..=11 => Ub,
            14 => FixpipeBuffer,
            _ => return None,
        })
    }

    /// The bytes in which a `DataCopy` into it counts.
    pub(crate) fn copy_unit(self) -> usize {
        match self {
            BiasTable => 64,
            FixpipeBuffer => 128,
            _ => 32,
        }
    }

    /// The positions that name it in source code.
    pub(crate) fn positions(self) -> &'static str {
        match self {
            Ub => "`VECIN`, `VECOUT` or `VECCALC`",
            L1 => "`A1`, `B1` or `C1`",
            L0a => "`A2`",
            L0b | SparseIndices => "`B2`",
            L0c => "`CO1`",
            BiasTable => "`C2`",
            FixpipeBuffer => "`C2PIPE2GM`",
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Ub => "the Unified Buffer",
            L1 => "L1",
            L0a => "L0A",
            L0b => "L0B",
            L0c => "L0C",
            BiasTable => "the bias table",
            FixpipeBuffer => "the Fixpipe buffer",
            SparseIndices => "the buffer of sparse indices",
        })
    }
}

/// Where each space starts, and where the last one ends.
pub(crate) struct Layout([usize; Space::ALL.len() + 1]);

impl Layout {
    pub(crate) fn of(chip: &Chip) -> Self {
        let (core, cube) = (&chip.core, &chip.core.cube);
        let mut starts = [0; Space::ALL.len() + 1];
        for space in Space::ALL {
            let kib = match space {
                Ub => core.ub_kib,
                L1 => core.l1_kib,
                L0a => core.l0a_kib,
                L0b => core.l0b_kib,
                L0c => core.l0c_kib,
                BiasTable => cube.bias_table_kib,
                FixpipeBuffer => cube.fixpipe_buffer_kib,
                SparseIndices => core.l0b_kib / 4,
            };
            starts[space as usize + 1] = starts[space as usize] + kib as usize * 1024;
        }
        Self(starts)
    }

    pub(crate) fn bytes(&self, space: Space) -> Range<usize> {
        self.0[space as usize]..self.0[space as usize + 1]
    }

    pub(crate) fn end(&self) -> usize {
        self.0[Space::ALL.len()]
    }

    /// The space that an address lies in, and its offset there.
    pub(crate) fn place(&self, address: usize) -> (Space, usize) {
        let space = Space::ALL.into_iter().rfind(|&space| self.0[space as usize] <= address).unwrap_or(Ub);
        (space, address - self.0[space as usize])
    }

    pub(crate) fn describe(&self, bytes: &Range<usize>) -> String {
        let (space, start) = self.place(bytes.start);
        format!("bytes {start}..{} of {space}", start + bytes.len())
    }
}
