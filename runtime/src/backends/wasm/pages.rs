//! Writes a session's pages over a fresh instance, and captures them after the call.
//!
//! Between calls nothing is on the C stack, so these pages are the interpreter's whole state.
//!
//! - Assumes: the pages came from an instance of this snapshot.
//! - Does not trust: how many the guest has changed.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::base::budget::Budget;
use crate::base::headroom;
use crate::run::{Deadline, PAGE, Page, Pages, Stop};

const ZEROS: [u8; PAGE] = [0; PAGE];
/// Between two looks at the deadline, the executor and the budget.
const PAGES_PER_STEP: usize = 512;

impl Pages {
    /// `memory` is a fresh instance's, grown to `memory_bytes`.
    pub(super) async fn write_to(
        &self,
        memory: &mut [u8],
        deadline: &mut Deadline,
    ) -> Result<(), Stop> {
        for step in self.changed.chunks(PAGES_PER_STEP) {
            deadline.checkpoint().await?;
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
        stack_bytes: usize,
        can_ask_kernel: bool,
        budget: &Budget,
        deadline: &mut Deadline,
    ) -> Result<Self, Stop> {
        let written = can_ask_kernel.then(|| written_pages(memory)).flatten();
        let most = budget.limit().saturating_add(self.changed.len() as u64 * Page::HELD);
        let mut earlier = self.changed.iter().peekable();
        let (mut changed, mut compared) = (Vec::new(), 0);
        for (number, page) in memory.as_chunks().0.iter().enumerate().skip(stack_bytes / PAGE) {
            let before = earlier.next_if(|(earlier, _)| *earlier as usize == number);
            if written.as_ref().is_some_and(|written| !written[number]) {
                continue;
            }
            compared += 1;
            if compared % PAGES_PER_STEP == 0 {
                deadline.checkpoint().await?;
                headroom::require(PAGES_PER_STEP * PAGE, "keep the session").map_err(Stop::Host)?;
            }
            if let Some(unchanged) = before.filter(|(_, before)| before.bytes == *page) {
                changed.push(unchanged.clone());
            } else if page != snapshot.as_chunks().0.get(number).unwrap_or(&ZEROS) {
                changed.push((number as u32, Page::new(page, budget)));
                if budget.used() > most {
                    return Err(Stop::SessionsFull(budget.limit()));
                }
            }
        }
        Ok(Self::new(memory.len(), changed, budget))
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
