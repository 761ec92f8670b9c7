//! Puts a session's pages into a fresh instance, and captures them after the call.
//!
//! Between calls nothing is on the C stack, so these pages are the interpreter's whole state.
//!
//! - Assumes: the pages came from an instance of this snapshot.
//! - Does not trust: how many the guest has changed.

use super::mapping::{Mappings, runs, written_pages};
use super::pool::Pool;
use super::released::Released;
use wardian_base::arena::BLOCK;
use wardian_base::budget::Budget;
use wardian_base::{Error, headroom};
use wardian_run::{Deadline, PAGE, PAGES_IN_A_CHUNK, Pages, Stop};

pub(super) fn unreadable(cause: std::io::Error) -> Stop {
    Stop::Host(Error::io("read the session's memory")(cause))
}

/// Gives the state that the call goes on to change. `memory` has grown to `memory_bytes`.
pub(super) async fn write(
    earlier: &Pages,
    (memory, snapshot): (&mut [u8], &[u8]),
    mut mappings: Option<&mut Mappings>,
    budget: &Budget,
    deadline: &mut Deadline,
) -> Result<Pages, Stop> {
    let mut pages = earlier.successor();
    for index in earlier.chunks_to_fold(snapshot) {
        deadline.checkpoint().await?;
        pages.fold(index, budget);
    }
    for run in runs(&pages.blocks()) {
        let start = run[0].0 * BLOCK;
        let end = memory.len();
        let range = start..end.min(start + run.len() * BLOCK);
        if mappings.as_mut().is_some_and(|mappings| mappings.map(memory, range.clone(), run[0].1)) {
            continue;
        }
        for (part, (_, block)) in memory[range].chunks_mut(BLOCK).zip(run) {
            deadline.checkpoint().await?;
            block.read(part, 0).map_err(unreadable)?;
        }
    }
    for (index, chunk) in pages.numbered_chunks().filter(|(_, it)| !it.loose.is_empty()) {
        deadline.checkpoint().await?;
        for (place, page) in &chunk.loose {
            let at = index * BLOCK + usize::from(*place) * PAGE;
            memory[at..][..PAGE].copy_from_slice(&page.bytes);
        }
    }
    Ok(pages)
}

/// The numbers of the pages from `first` up that may differ from `start`, in order.
pub(super) fn maybe_changed(start: &Pages, memory: &[u8], first: usize, pool: &Pool) -> Vec<usize> {
    let scanned = pool.scans_pages.then(|| written_pages(memory, first)).flatten();
    let mut written = scanned.unwrap_or_else(|| (first..memory.len() / PAGE).collect());
    // The kernel may give up a page that has become all zeros.
    for (index, chunk) in start.numbered_chunks() {
        let first = index * PAGES_IN_A_CHUNK;
        written.extend(chunk.loose.iter().map(|(place, _)| first + usize::from(*place)));
    }
    written.sort();
    written.dedup();
    written
}

/// `written` has the pages that [may have changed](maybe_changed). It may overdraw the budget by as
/// much as it could replace.
pub(super) async fn capture(
    mut pages: Pages,
    (memory, snapshot): (&[u8], &[u8]),
    written: Vec<usize>,
    released: Released,
    budget: &Budget,
    deadline: &mut Deadline,
) -> Result<Pages, Stop> {
    let released = released.tidied(memory.len());
    let chunk_at = |index: usize| &memory[index * BLOCK..memory.len().min((index + 1) * BLOCK)];
    let most = budget.limit().saturating_add(pages.bytes() + pages.bytes() / 32);
    let (mut buffer, mut changed) = (Box::new([0; PAGE]), Vec::new());
    for numbers in written.chunk_by(|one, next| one / PAGES_IN_A_CHUNK == next / PAGES_IN_A_CHUNK) {
        deadline.checkpoint().await?;
        changed.clear();
        let index = numbers[0] / PAGES_IN_A_CHUNK;
        let free = released.in_chunk(index);
        for &number in numbers {
            if free.binary_search(&((number % PAGES_IN_A_CHUNK) as u8)).is_ok() {
                continue;
            }
            let before = pages.page(number, snapshot, &mut buffer).map_err(unreadable)?;
            if memory.as_chunks().0[number] != *before {
                changed.push((number % PAGES_IN_A_CHUNK) as u8);
            }
        }
        if changed.is_empty() {
            continue;
        }
        headroom::require(BLOCK, "keep the session").map_err(Stop::Host)?;
        pages.replace(index, (chunk_at(index), &changed), snapshot, budget);
        pages.note_replaced(index, (changed.len(), &free), budget);
        if budget.used() > most && pages.bytes() > budget.modest_share() {
            return Err(Stop::SessionsFull(budget.limit()));
        }
    }
    for index in 0..pages.chunks.len() {
        if pages.chunks[index].is_none() {
            continue;
        }
        let free = released.in_chunk(index);
        if !free.is_empty() {
            deadline.checkpoint().await?;
            pages.release(index, chunk_at(index), &free, budget);
        }
    }
    Ok(pages.finish(memory.len(), budget))
}
