//! Maps a session's blocks over a slot's memory, and asks the kernel which pages were written to.
//!
//! - Assumes: a slot's memory never moves, and beyond the snapshot is plain anonymous memory.
//! - Does not trust: that the call ends well. No slot goes back with a block still in it, since the
//!   next run would see it.

use std::ops::Range;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};

use crate::base::arena::Block;
use crate::base::system;
use crate::run::PAGE;

const READ_AND_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const IN_PLACE: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED).union(MapFlags::NORESERVE);

pub(super) struct Mapper {
    /// Nothing is mapped below this address of the guest's.
    start: usize,
    has_mapped: bool,
}

impl Mapper {
    pub fn new(start: usize) -> Self {
        Self { start, has_mapped: false }
    }

    /// Maps `first` and the blocks that follow it. False if that was refused.
    pub fn map(&mut self, memory: &mut [u8], range: Range<usize>, first: &Block) -> bool {
        assert!(range.start >= self.start, "a block lies in the snapshot");
        self.has_mapped = true;
        let (part, (file, offset)) = (&mut memory[range], first.place());
        let (address, length) = (part.as_mut_ptr().cast(), part.len());
        // SAFETY: We have borrowed these pages exclusively, and they stay readable and writable. The
        // caller keeps the blocks for as long as the guest runs.
        unsafe { mmap(address, length, READ_AND_WRITE, IN_PLACE, file, offset) }.is_ok()
    }

    /// False if the slot must never be used again.
    pub fn unmap(&mut self, memory: &mut [u8]) -> bool {
        if !std::mem::take(&mut self.has_mapped) {
            return true;
        }
        let part = &mut memory[self.start..];
        // SAFETY: As above. This is the mapping that Wasmtime made there.
        unsafe { mmap_anonymous(part.as_mut_ptr().cast(), part.len(), READ_AND_WRITE, IN_PLACE) }
            .is_ok()
    }
}

/// The numbers of the pages from `first` up that may have been written to. The snapshot and the
/// blocks are private mappings of files, so a write makes a page anonymous.
pub(super) fn written_pages(memory: &[u8], first: usize) -> Option<Vec<usize>> {
    let parts = system::anonymous_parts(&memory[first * PAGE..])?;
    let numbers = |part: Range<usize>| first + part.start / PAGE..first + part.end / PAGE;
    Some(parts.into_iter().flat_map(numbers).collect())
}
