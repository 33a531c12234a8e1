//! The arguments of a call from C++. Layouts mirror `include/cannbot/gate.h`.
//!
//! Our own headers build every call, so a word of the wrong kind is a defect here and panics.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::ops::RangeInclusive;

use cannbot_base::rules::simulator::INVALID_ARGUMENT;

use crate::element::Element;
use crate::memory::space::Space;
use crate::trouble::{Outcome, trouble};
use crate::vector::convert;

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Word {
    kind: u32,
    element: u32,
    bits: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Integer,
    Value,
    Local,
    Global,
    Pointer,
}

/// Bytes of local memory. A slice keeps the limits of the buffer that it was cut from.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LocalView {
    pub address: i64,
    pub bytes: i64,
    pub begin: i64,
    pub end: i64,
    /// The number of the queue buffer that it lies in, or 0.
    pub buffer: i32,
    pub position: i32,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Local {
    pub view: LocalView,
    pub element: Element,
    /// What the vendor's documents call this parameter.
    pub role: &'static str,
}

impl Local {
    /// A tensor that has no memory counts as one of the Unified Buffer.
    pub(crate) fn space(&self) -> Space {
        Space::at(self.view.position.into()).unwrap_or(Space::Ub)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Global {
    pub address: usize,
    /// The pointer that the address was derived from, which decides the allocation.
    pub origin: usize,
    pub element: Element,
    /// Whether reads, and whether writes, go past the L2 cache.
    pub bypasses_l2: [bool; 2],
}

#[repr(C, align(8))]
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scalar {
    pub bytes: [u8; 8],
    pub element: Element,
}

impl Scalar {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.element.bytes()]
    }

    pub(crate) fn as_integer(&self) -> i64 {
        let mut value = [0];
        convert::load_integers(self.element, self.as_bytes(), &mut value);
        value[0]
    }

    pub(crate) fn as_float(&self) -> f32 {
        let mut value = [0.0];
        convert::load_floats(self.element, self.as_bytes(), &mut value);
        value[0]
    }
}

/// Which lanes a vector call works on.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Extent {
    Count(i64),
    /// The form of the call that takes a count, told to use the mask register instead.
    CountInRegister,
    Repeats(Mask, i64),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Mask {
    FirstLanes(i64),
    Bits(u128),
    InRegister,
}

pub(crate) struct Args<'a>(&'a [Word]);

impl<'a> Args<'a> {
    /// # Safety
    /// The pointers in `words` must be valid for what their call reads and writes through them.
    pub(crate) unsafe fn new(words: &'a [Word]) -> Self {
        Self(words)
    }

    pub(crate) fn peek(&self) -> Option<Kind> {
        let kinds = [Kind::Integer, Kind::Value, Kind::Local, Kind::Global, Kind::Pointer];
        self.0.first().map(|word| kinds[word.kind as usize])
    }

    pub(crate) fn remaining(&self) -> usize {
        self.0.len()
    }

    /// How many of the remaining words are of this kind.
    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.0.iter().filter(|word| word.kind == kind as u32).count()
    }

    /// Where the remaining tensors lie, of those that have local memory.
    pub(crate) fn spaces(&self) -> impl Iterator<Item = Space> {
        let tensors = self.0.iter().filter(|word| word.kind == Kind::Local as u32);
        tensors.filter_map(|word| Space::at(Self::read::<LocalView>(word.bits).position.into()))
    }

    #[inline]
    fn next(&mut self, kind: Kind) -> (u64, Element) {
        assert_eq!(self.peek(), Some(kind), "the headers and the simulator disagree on a call");
        let word = self.0[0];
        self.0 = &self.0[1..];
        (word.bits, Element::from_code(word.element))
    }

    fn read<T: Copy>(address: u64) -> T {
        // SAFETY: `new` requires the pointer to be valid, and the callers name the type that the headers pass.
        unsafe { (address as *const T).read_unaligned() }
    }

    pub(crate) fn integer(&mut self) -> i64 {
        self.next(Kind::Integer).0 as i64
    }

    pub(crate) fn flag(&mut self) -> bool {
        self.integer() != 0
    }

    /// An integer that must lie in the range of the vendor's parameter.
    pub(crate) fn within(&mut self, name: &str, range: RangeInclusive<usize>) -> Outcome<usize> {
        within(name, self.integer(), range)
    }

    pub(crate) fn scalar(&mut self) -> Scalar {
        let (bits, element) = self.next(Kind::Value);
        Scalar { bytes: bits.to_le_bytes(), element }
    }

    pub(crate) fn local(&mut self, role: &'static str) -> Local {
        let (address, element) = self.next(Kind::Local);
        Local { view: Self::read(address), element, role }
    }

    /// A tensor, or the integer that stands in its place when a call uses a register instead.
    pub(crate) fn local_or_register(&mut self, role: &'static str) -> Option<Local> {
        if self.peek() == Some(Kind::Local) {
            return Some(self.local(role));
        }
        self.integer();
        None
    }

    pub(crate) fn global(&mut self) -> Global {
        let (view, element) = self.next(Kind::Global);
        let [address, origin, bypass] = Self::read::<[usize; 3]>(view);
        Global { address, origin, element, bypasses_l2: [bypass & 1 != 0, bypass & 2 != 0] }
    }

    pub(crate) fn address(&mut self) -> usize {
        self.next(Kind::Pointer).0 as usize
    }

    /// What the next pointer points at.
    pub(crate) fn pointee<T: Copy>(&mut self) -> T {
        Self::read(self.address() as u64)
    }

    /// Stores a result through the next pointer.
    pub(crate) fn give<T>(&mut self, value: T) {
        // SAFETY: as for `read`.
        unsafe { (self.address() as *mut T).write_unaligned(value) }
    }

    pub(crate) fn bytes(&mut self) -> &'a [u8] {
        // SAFETY: `new` requires the pointer to be valid, and the headers pass a C string here.
        unsafe { CStr::from_ptr(self.address() as *const c_char) }.to_bytes()
    }

    pub(crate) fn text(&mut self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub(crate) fn extent(&mut self) -> Extent {
        let [form, low, high, repeats] = self.pointee::<[i64; 4]>();
        match form {
            0 => Extent::Count(low),
            1 => Extent::CountInRegister,
            2 => Extent::Repeats(Mask::FirstLanes(low), repeats),
            3 => Extent::Repeats(Mask::Bits(u128::from(high as u64) << 64 | u128::from(low as u64)), repeats),
            _ => Extent::Repeats(Mask::InRegister, repeats),
        }
    }
}

pub(crate) fn within(name: &str, value: i64, range: RangeInclusive<usize>) -> Outcome<usize> {
    usize::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
        trouble(
            &INVALID_ARGUMENT,
            format!("`{name}` is {value}, outside {} to {}", range.start(), range.end()),
            "keep it in range, splitting the call if need be: the instruction's field drops the upper bits",
        )
    })
}
