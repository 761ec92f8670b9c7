//! An interpreter's memory between two calls, as the pages that differ from the snapshot.
//!
//! Between calls nothing is on the C stack, so these pages are the interpreter's whole state.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use wardian_guest_python::STACK_BYTES;

use super::watch::{Stop, Watch};
use crate::budget::{Budget, Share};
use crate::process::headroom;

const PAGE: usize = 4096;
const ZEROS: [u8; PAGE] = [0; PAGE];
/// Between two looks at the deadline, the executor and the budget.
const PAGES_PER_STEP: usize = 512;
/// With the allocator's own header.
const HELD_FOR_A_PAGE: u64 = size_of::<Page>() as u64 + 32;

/// It counts against the budget once, however many states share it.
struct Page {
    bytes: [u8; PAGE],
    _share: Share,
}

#[derive(Default)]
pub(crate) struct Pages {
    /// The size that the memory had grown to.
    pub(super) memory_bytes: usize,
    /// By page number, in order. A page that did not change is shared with the state before.
    changed: Vec<(u32, Arc<Page>)>,
    index_share: Option<Share>,
}

impl Pages {
    pub fn bytes(&self) -> u64 {
        (self.changed.len() * PAGE) as u64
    }

    /// What dropping this would give back to the budget.
    pub fn unshared_bytes(&self) -> u64 {
        let own = self.changed.iter().filter(|(_, page)| Arc::strong_count(page) == 1).count();
        own as u64 * HELD_FOR_A_PAGE + self.index_share.as_ref().map_or(0, Share::amount)
    }

    /// `memory` is a fresh instance's, grown to `memory_bytes`.
    pub(super) async fn write_to(&self, memory: &mut [u8], watch: &mut Watch) -> Result<(), Stop> {
        for step in self.changed.chunks(PAGES_PER_STEP) {
            watch.checkpoint().await?;
            for (number, page) in step {
                memory[*number as usize * PAGE..][..PAGE].copy_from_slice(&page.bytes);
            }
        }
        Ok(())
    }

    /// The state that follows this one. It may overdraw the budget by as much as it could replace.
    pub(super) async fn capture(
        &self,
        (memory, snapshot): (&[u8], &[u8]),
        can_ask_kernel: bool,
        budget: &Budget,
        watch: &mut Watch,
    ) -> Result<Self, Stop> {
        let written = can_ask_kernel.then(|| written_pages(memory)).flatten();
        let most = budget.limit().saturating_add(self.changed.len() as u64 * HELD_FOR_A_PAGE);
        let mut earlier = self.changed.iter().peekable();
        let (mut changed, mut compared) = (Vec::new(), 0);
        for (number, page) in memory.as_chunks().0.iter().enumerate().skip(STACK_BYTES / PAGE) {
            let before = earlier.next_if(|(earlier, _)| *earlier as usize == number);
            if written.as_ref().is_some_and(|written| !written[number]) {
                continue;
            }
            compared += 1;
            if compared % PAGES_PER_STEP == 0 {
                watch.checkpoint().await?;
                headroom::require(PAGES_PER_STEP * PAGE, "keep the session").map_err(Stop::Host)?;
            }
            if let Some(unchanged) = before.filter(|(_, before)| before.bytes == *page) {
                changed.push(unchanged.clone());
            } else if page != snapshot.as_chunks().0.get(number).unwrap_or(&ZEROS) {
                let _share = budget.overdraw(HELD_FOR_A_PAGE);
                if budget.used() > most {
                    return Err(Stop::SessionsFull(budget.limit()));
                }
                changed.push((number as u32, Arc::new(Page { bytes: *page, _share })));
            }
        }
        changed.shrink_to_fit();
        let index_share = Some(budget.overdraw(size_of_val(&*changed) as u64));
        Ok(Self { memory_bytes: memory.len(), changed, index_share })
    }
}

/// For each page, false if it cannot have been written to, which saves comparing all of them.
/// The snapshot is a private mapping of a file, so a write makes a page anonymous.
fn written_pages(memory: &[u8]) -> Option<Vec<bool>> {
    const PRESENT: u64 = 1 << 63;
    const SWAPPED: u64 = 1 << 62;
    const OF_A_FILE: u64 = 1 << 61;
    if rustix::param::page_size() != PAGE {
        return None;
    }
    let mut entries = vec![0; memory.len() / PAGE * 8];
    let offset = memory.as_ptr().addr() / PAGE * 8;
    File::open("/proc/self/pagemap").ok()?.read_exact_at(&mut entries, offset as u64).ok()?;
    let flags = entries.as_chunks().0.iter().map(|entry| u64::from_ne_bytes(*entry));
    Some(flags.map(|flags| flags & (PRESENT | SWAPPED) != 0 && flags & OF_A_FILE == 0).collect())
}
