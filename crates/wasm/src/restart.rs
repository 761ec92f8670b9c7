//! Keeps the memory of a call that is suspended, so that a resume need not run it again.
//!
//! - Assumes: the pages go back on top of those that the call began with.
//! - Does not trust: how many the guest has changed, or pages that come from a saved session.

use super::pages::unreadable;
use wardian_base::headroom;
use wardian_run::{Deadline, PAGE, Pages, Stop};

const ENTRY_BYTES: usize = 4 + PAGE;
const PAGES_PER_STEP: usize = 256;

/// Of the pages that were `written`, those that differ from `start`. `None` if they need more than
/// `room`.
pub(super) async fn changed_pages(
    start: &Pages,
    (memory, snapshot): (&[u8], &[u8]),
    written: &[usize],
    room: u64,
    deadline: &mut Deadline,
) -> Result<Option<Vec<u8>>, Stop> {
    let mut buffer = Box::new([0; PAGE]);
    let mut changed = Vec::new();
    for step in written.chunks(PAGES_PER_STEP) {
        deadline.checkpoint().await?;
        for &number in step {
            let before = start.page(number, snapshot, &mut buffer).map_err(unreadable)?;
            if memory.as_chunks().0[number] != *before {
                changed.push(number);
            }
        }
    }
    let bytes = changed.len() * ENTRY_BYTES;
    if bytes as u64 > room || headroom::require(2 * bytes, "keep a suspended call").is_err() {
        return Ok(None);
    }
    let mut entries = Vec::with_capacity(bytes);
    for step in changed.chunks(PAGES_PER_STEP) {
        deadline.checkpoint().await?;
        for &number in step {
            entries.extend((number as u32).to_le_bytes());
            entries.extend(&memory.as_chunks::<PAGE>().0[number]);
        }
    }
    Ok(Some(entries))
}

pub(super) async fn put_back(
    entries: &[u8],
    memory: &mut [u8],
    deadline: &mut Deadline,
) -> Result<(), Stop> {
    let pages = memory.as_chunks_mut::<PAGE>().0;
    for step in entries.as_chunks::<ENTRY_BYTES>().0.chunks(PAGES_PER_STEP) {
        deadline.checkpoint().await?;
        for entry in step {
            let (number, content) = entry.split_first_chunk().ok_or(Stop::Diverged)?;
            let page = pages.get_mut(u32::from_le_bytes(*number) as usize).ok_or(Stop::Diverged)?;
            page.copy_from_slice(content);
        }
    }
    Ok(())
}
