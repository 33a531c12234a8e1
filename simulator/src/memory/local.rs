//! A core's own memory, with a shadow that says which bits hold no value.

use std::ops::Range;

use crate::sites::SiteId;

pub(crate) const BLOCK: usize = cannbot_base::chip::BLOCK_BYTES as usize;

/// What memory that nothing wrote holds: a NaN in every floating-point type.
const POISON: u8 = 0xFF;

/// Bytes on their way from one place to another, with their shadow.
#[derive(Default, Clone)]
pub(crate) struct Parcel {
    pub bytes: Vec<u8>,
    pub unknown: Vec<u8>,
    /// The call that first read the unwritten memory, if any bit is unknown.
    pub origin: Option<SiteId>,
}

impl Parcel {
    /// Moves the bytes about, and their shadow with them.
    pub(crate) fn rearranged(self, change: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        let unknown = if self.origin.is_some() { change(&self.unknown) } else { Vec::new() };
        Self { bytes: change(&self.bytes), unknown, origin: self.origin }
    }

    /// Makes the unknown bits those of fresh memory.
    pub(crate) fn poison(&mut self) {
        self.bytes.iter_mut().zip(&self.unknown).for_each(|(byte, unknown)| *byte |= POISON & unknown);
    }

    pub(crate) fn add_known(&mut self, bytes: impl Iterator<Item = u8>) {
        self.bytes.extend(bytes);
        if self.origin.is_some() {
            self.unknown.resize(self.bytes.len(), 0);
        }
    }

    pub(crate) fn add_unknown(&mut self, length: usize, origin: SiteId) {
        if length > 0 {
            self.origin.get_or_insert(origin);
            self.unknown.resize(self.bytes.len(), 0);
            self.bytes.resize(self.bytes.len() + length, POISON);
            self.unknown.resize(self.bytes.len(), !0);
        }
    }
}

pub(crate) struct LocalMemory {
    /// Wide words, so that any element is aligned.
    words: Vec<u128>,
    /// A set bit for each bit of memory that was never written, or was computed from one.
    unknown: Vec<u8>,
    /// Not zero for each block that has an unknown bit. Most calls look no further than this.
    tainted: Vec<u8>,
    /// For each block, the call that first read the unwritten memory from which its unknown bits come.
    origins: Vec<Option<SiteId>>,
}

pub(crate) fn blocks_of(range: &Range<usize>) -> Range<usize> {
    range.start / BLOCK..range.end.div_ceil(BLOCK)
}

/// Without an early exit, so that it is vectorised.
#[inline]
fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}

impl LocalMemory {
    pub(crate) fn new(bytes: usize) -> Self {
        Self {
            words: vec![u128::from_ne_bytes([POISON; 16]); bytes / 16],
            unknown: vec![!0; bytes],
            tainted: vec![1; bytes / BLOCK],
            origins: vec![None; bytes / BLOCK],
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.unknown.len()
    }

    /// Where raw pointers find it.
    pub(crate) fn base(&mut self) -> usize {
        self.words.as_mut_ptr() as usize
    }

    pub(crate) fn bytes(&self, range: Range<usize>) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[range]
    }

    /// The caller also says what is known of the new bytes.
    pub(crate) fn bytes_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[range]
    }

    pub(crate) fn write(&mut self, at: usize, bytes: &[u8]) {
        self.bytes_mut(at..at + bytes.len()).copy_from_slice(bytes);
        self.set_known(at..at + bytes.len());
    }

    pub(crate) fn is_known(&self, range: Range<usize>) -> bool {
        self.first_unknown(range).is_none()
    }

    /// Goes by whole blocks. The range may reach past the end.
    pub(crate) fn may_be_unknown(&self, range: Range<usize>) -> bool {
        self.tainted.get(blocks_of(&range)).is_none_or(|blocks| !is_zero(blocks))
    }

    #[inline]
    pub(crate) fn first_unknown(&self, range: Range<usize>) -> Option<usize> {
        let blocks = blocks_of(&range);
        if is_zero(&self.tainted[blocks.clone()]) {
            return None;
        }
        (blocks.filter(|&block| self.tainted[block] != 0))
            .flat_map(|block| (block * BLOCK).max(range.start)..((block + 1) * BLOCK).min(range.end))
            .find(|&at| self.unknown[at] != 0)
    }

    pub(crate) fn unknown(&self, range: Range<usize>) -> &[u8] {
        &self.unknown[range]
    }

    /// The call to blame for the unknown bits of a range, which is `reader` if nothing read them before.
    pub(crate) fn origin(&self, range: Range<usize>, reader: SiteId) -> Option<SiteId> {
        self.first_unknown(range).map(|at| self.origins[at / BLOCK].unwrap_or(reader))
    }

    pub(crate) fn set_known(&mut self, range: Range<usize>) {
        let blocks = blocks_of(&range);
        if range.is_empty() || is_zero(&self.tainted[blocks.clone()]) {
            return;
        }
        self.unknown[range].fill(0);
        self.tainted[blocks.clone()].fill(0);
        self.summarise(blocks.start);
        self.summarise(blocks.end - 1);
    }

    pub(crate) fn set_unknown(&mut self, range: Range<usize>, origin: SiteId) {
        self.unknown[range.clone()].fill(!0);
        self.tainted[blocks_of(&range)].fill(1);
        self.origins[blocks_of(&range)].fill(Some(origin));
    }

    /// Fills bytes with nothing in particular.
    pub(crate) fn spoil(&mut self, range: Range<usize>, origin: SiteId) {
        if !range.is_empty() {
            self.bytes_mut(range.clone()).fill(POISON);
            self.set_unknown(range, origin);
        }
    }

    pub(crate) fn set_shadow(&mut self, at: usize, unknown: &[u8], origin: SiteId) {
        let range = at..at + unknown.len();
        self.unknown[range.clone()].copy_from_slice(unknown);
        blocks_of(&range).for_each(|block| self.summarise(block));
        self.origins[blocks_of(&range)].fill(Some(origin));
    }

    fn summarise(&mut self, block: usize) {
        self.tainted[block] = u8::from(!is_zero(&self.unknown[block * BLOCK..][..BLOCK]));
    }

    /// Reads several ranges, one after another, on behalf of `reader`.
    pub(crate) fn pack(&self, spans: impl IntoIterator<Item = Range<usize>>, reader: SiteId) -> Parcel {
        let mut parcel = Parcel::default();
        spans.into_iter().for_each(|span| self.add_to(&mut parcel, span, reader));
        parcel
    }

    #[inline]
    pub(crate) fn add_to(&self, parcel: &mut Parcel, span: Range<usize>, reader: SiteId) {
        parcel.bytes.extend_from_slice(self.bytes(span.clone()));
        parcel.origin = parcel.origin.or_else(|| self.origin(span.clone(), reader));
        if parcel.origin.is_some() {
            parcel.unknown.resize(parcel.bytes.len() - span.len(), 0);
            parcel.unknown.extend_from_slice(&self.unknown[span]);
        }
    }

    /// Reads the pieces of `SIZE` bytes that have these numbers, all of which lie in `hull`.
    pub(crate) fn pick<const SIZE: usize>(&self, numbers: &[u32], hull: Range<usize>, reader: SiteId) -> Parcel {
        let pick = |memory: &[u8]| {
            let pieces = memory.as_chunks::<SIZE>().0;
            numbers.iter().map(|&number| pieces[number as usize]).collect::<Vec<_>>().into_flattened()
        };
        let mut parcel = Parcel { bytes: pick(self.bytes(0..self.len())), ..Parcel::default() };
        if self.may_be_unknown(hull) {
            let unknown = pick(&self.unknown);
            if !is_zero(&unknown) {
                let first = unknown.iter().position(|&bits| bits != 0).unwrap_or(0);
                let start = numbers[first / SIZE] as usize * SIZE;
                (parcel.unknown, parcel.origin) = (unknown, self.origin(start..start + SIZE, reader));
            }
        }
        parcel
    }

    /// Deals a parcel's bytes out to several ranges.
    pub(crate) fn unpack(&mut self, parcel: &Parcel, spans: impl IntoIterator<Item = Range<usize>>) {
        let mut taken = 0;
        for span in spans {
            let part = taken..taken + span.len();
            taken = part.end;
            self.write(span.start, &parcel.bytes[part.clone()]);
            if let Some(origin) = parcel.origin {
                self.set_shadow(span.start, &parcel.unknown[part], origin);
            }
        }
    }
}
