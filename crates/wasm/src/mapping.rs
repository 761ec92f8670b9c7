//! Maps a session's blocks over a slot's memory, and asks the kernel which pages were written to.
//!
//! - Assumes: a slot's memory never moves, and beyond the snapshot is plain anonymous memory.
//! - Does not trust: that the call ends well. No slot goes back with a block still in it, since the
//!   next run would see it.

use std::ops::Range;
use std::sync::LazyLock;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use tokio::sync::OwnedSemaphorePermit;

use wardian_base::arena::Block;
use wardian_base::turns::Turns;
use wardian_base::{Result, system};
use wardian_run::functions::Nesting;
use wardian_run::{PAGE, Pages};

const READ_AND_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const IN_PLACE: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED).union(MapFlags::NORESERVE);

/// Linux's default limit.
const USUAL_MOST_MAPPINGS: usize = 65_530;
/// So many runs of blocks need no room, since the number of slots bounds them.
const FEW_RUNS: usize = 8;

/// Room for runs of blocks, in half of the mappings that the process may have. A run and the gap
/// after it take two.
static ROOM: LazyLock<Turns> = LazyLock::new(|| {
    let most = system::most_mappings().unwrap_or(USUAL_MOST_MAPPINGS);
    Turns::new(most.clamp(4, 1 << 24) / 4)
});

/// The blocks that one mapping can hold, each with the index of its chunk.
pub(super) fn runs<'a, 'b>(
    blocks: &'a [(usize, &'b Block)],
) -> impl Iterator<Item = &'a [(usize, &'b Block)]> {
    blocks.chunk_by(|(_, one), (_, next)| next.follows(one))
}

pub(super) struct Mappings {
    /// Nothing is mapped below this address of the guest's.
    start: usize,
    has_mapped: bool,
    runs_left: usize,
    _room: Option<OwnedSemaphorePermit>,
}

impl Mappings {
    /// Waits until the process has room for the mappings of `pages`, since copying them instead
    /// would cost each call the whole session. A nested call might wait for ever, and so copies.
    pub async fn for_pages(start: usize, pages: &Pages, nesting: Nesting) -> Result<Self> {
        let blocks = pages.blocks();
        let mappable = runs(&blocks).filter(|run| run[0].1.place().is_some()).count();
        let wanted = mappable.saturating_sub(FEW_RUNS / 2).min(ROOM.count()) as u32;
        let room = match wanted {
            0 => None,
            _ if nesting.is_awaited() => ROOM.try_take(wanted),
            _ => Some(ROOM.take_several(wanted).await?),
        };
        let runs_left = FEW_RUNS + room.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        Ok(Self { start, has_mapped: false, runs_left, _room: room })
    }

    /// Maps `first` and the blocks that follow it. False if they must be copied.
    pub fn map(&mut self, memory: &mut [u8], range: Range<usize>, first: &Block) -> bool {
        assert!(range.start >= self.start, "a block lies in the snapshot");
        let Some((file, offset)) = first.place().filter(|_| self.runs_left > 0) else {
            return false;
        };
        self.runs_left -= 1;
        self.has_mapped = true;
        let part = &mut memory[range];
        let address = part.as_mut_ptr().cast();
        let length = part.len();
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
    let Range { start, end } = memory[first * PAGE..].as_ptr_range();
    let parts = system::anonymous_parts(start.addr()..end.addr())?;
    let numbers = |part: Range<usize>| first + part.start / PAGE..first + part.end / PAGE;
    Some(parts.into_iter().flat_map(numbers).collect())
}
