//! Maps a session's blocks over a slot's memory, and asks the kernel which pages were written to.
//!
//! - Assumes: a slot's memory never moves, and beyond the snapshot is plain anonymous memory.
//! - Does not trust: that the call ends well. No slot goes back with a block still in it, since the
//!   next run would see it.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};

use crate::base::arena::Block;
use crate::base::per_process::PerProcess;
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

/// Linux's `pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    regions: u64,
    most_regions: u64,
    most_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    reported: u64,
}

/// The numbers of the pages from `first` up that may have been written to. The snapshot and the
/// blocks are private mappings of files, so a write makes a page anonymous.
pub(super) fn written_pages(memory: &[u8], first: usize) -> Option<Vec<usize>> {
    const PAGEMAP_SCAN: u32 = 0xc060_6610;
    const OF_A_FILE: u64 = 1 << 2;
    const PRESENT_OR_SWAPPED: u64 = 1 << 3 | 1 << 4;
    static PAGEMAP: PerProcess<File> = PerProcess::new();
    let pagemap = PAGEMAP.get_or_try(|_| File::open("/proc/self/pagemap")).ok()?;
    let base = memory.as_ptr().addr() as u64;
    let (mut start, end) = (base + (first * PAGE) as u64, base + memory.len() as u64);
    let (mut regions, mut written) = (vec![[0u64; 3]; 256], Vec::new());
    while start < end {
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start,
            end,
            regions: regions.as_mut_ptr().expose_provenance() as u64,
            most_regions: regions.len() as u64,
            inverted: OF_A_FILE,
            all_of: OF_A_FILE,
            any_of: PRESENT_OR_SWAPPED,
            ..Scan::default()
        };
        // SAFETY: The kernel writes only to `scan`, and to as many regions as there are.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
        let number = |address: u64| (address - base) as usize / PAGE;
        let found = regions.get(..usize::try_from(count).ok()?)?;
        written.extend(found.iter().flat_map(|[from, to, _]| number(*from)..number(*to)));
        start = Some(scan.walk_end).filter(|walked| *walked > start)?;
    }
    Some(written)
}
