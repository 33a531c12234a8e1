//! Places in the program, known by their call stacks.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use crate::CallStack;

/// Enough to climb out of a high-level call into the user's source.
const MAX_FRAMES: usize = 24;
const RECENT: usize = 32;

/// A frame pointer of the program: the caller's frame pointer, then the return address.
#[derive(Clone, Copy)]
pub(crate) struct Frame(*const [usize; 2]);

impl Frame {
    /// # Safety
    /// `pointer` must be a live frame of the program, which keeps frame pointers.
    pub(crate) unsafe fn new(pointer: *const c_void) -> Self {
        Self(pointer.cast())
    }

    fn return_offsets(self) -> impl Iterator<Item = u64> {
        static PROGRAM: OnceLock<Range<usize>> = OnceLock::new();
        let mut frame = self.0;
        std::iter::from_fn(move || {
            // SAFETY: the first frame is live, and the walk goes on only into callers that are part of the program.
            let [caller, address] = unsafe { frame.read() };
            let program = PROGRAM.get_or_init(|| image_holding(address).unwrap_or_default());
            frame = caller as *const _;
            program.contains(&address).then(|| (address - program.start) as u64)
        })
        .take(MAX_FRAMES)
    }

    pub(crate) fn stack(self) -> CallStack {
        CallStack(self.return_offsets().collect())
    }
}

/// The addresses of the loaded library or executable that `address` lies in.
pub(crate) fn image_holding(address: usize) -> Option<Range<usize>> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, images: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `images` is the vector below.
        unsafe {
            let base = (*info).dlpi_addr as usize;
            let segments = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let end = segments.iter().map(|segment| (segment.p_vaddr + segment.p_memsz) as usize).max();
            (*images.cast::<Vec<Range<usize>>>()).push(base..base.wrapping_add(end.unwrap_or(0)));
        }
        0
    }
    let mut images: Vec<Range<usize>> = Vec::new();
    // SAFETY: `visit` treats the pointer as what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut images).cast()) };
    images.into_iter().find(|image| image.start != 0 && image.contains(&address))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(u32);

/// The places from which one core has made calls.
#[derive(Default)]
pub(crate) struct Sites {
    by_hash: HashMap<u64, SiteId>,
    /// Spares a scalar loop the map.
    recent: [(u64, SiteId); RECENT],
    sites: Vec<(&'static str, CallStack)>,
    /// The place on another core that this one is working for.
    principal: Option<CallStack>,
}

impl Sites {
    pub(crate) fn intern(&mut self, call: &'static str, frame: Frame) -> SiteId {
        let mix = |hash: u64, offset: u64| (hash ^ offset).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        let hash = match &self.principal {
            Some(stack) => stack.0.iter().copied().fold(call.as_ptr() as u64, mix),
            None => frame.return_offsets().fold(call.as_ptr() as u64, mix),
        };
        let recent = &mut self.recent[hash as usize % RECENT];
        if recent.0 != hash {
            let site = self.by_hash.entry(hash).or_insert_with(|| {
                self.sites.push((call, self.principal.clone().unwrap_or_else(|| frame.stack())));
                SiteId(self.sites.len() as u32 - 1)
            });
            *recent = (hash, *site);
        }
        recent.1
    }

    /// From now on, calls count as made from there.
    pub(crate) fn stand_in_for(&mut self, principal: CallStack) {
        self.principal = Some(principal);
    }

    pub(crate) fn has_call(&self, call: &str) -> bool {
        self.sites.iter().any(|(name, _)| *name == call)
    }

    /// The name of the call that is made there.
    pub(crate) fn call(&self, site: SiteId) -> &'static str {
        self.sites[site.0 as usize].0
    }

    pub(crate) fn stack(&self, site: SiteId) -> CallStack {
        self.sites[site.0 as usize].1.clone()
    }
}
