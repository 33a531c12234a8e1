//! Global and local memory, each with a record of which bytes hold a value.

pub(crate) mod global;
mod intervals;
pub(crate) mod local;
pub(crate) mod mapping;
pub(crate) mod space;

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Access {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
        }
    }
}

/// Equal runs of bytes at a fixed distance from each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rows {
    pub start: usize,
    pub length: usize,
    pub count: usize,
    pub pitch: usize,
}

impl Rows {
    pub(crate) fn one(start: usize, length: usize) -> Self {
        Self { start, length, count: 1, pitch: length }
    }

    pub(crate) fn row(&self, index: usize) -> Range<usize> {
        let start = self.start + index * self.pitch;
        start..start + self.length
    }

    /// From the first byte of the first row to the last byte of the last.
    pub(crate) fn reach(&self) -> usize {
        self.count.saturating_sub(1) * self.pitch + self.length
    }

    /// Takes in a further run of bytes, if it is the last row again or can be the next one.
    pub(crate) fn absorb(&mut self, bytes: &Range<usize>) -> bool {
        let last = self.row(self.count - 1);
        if self.count == 1 && bytes.start >= last.end && bytes.len() == self.length {
            self.pitch = bytes.start - self.start;
        }
        let continues = *bytes == self.row(self.count);
        self.count += usize::from(continues);
        continues || *bytes == last
    }

    /// As one row, if the rows touch.
    pub(crate) fn joined(self) -> Self {
        if self.pitch == self.length { Self::one(self.start, self.reach()) } else { self }
    }

    /// The rows, joined where they touch.
    pub(crate) fn spans(self) -> impl Iterator<Item = Range<usize>> + Clone {
        let rows = self.joined();
        (0..rows.count).map(move |index| rows.row(index))
    }
}
