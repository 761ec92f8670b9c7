//! Puts a session's pages into a fresh instance, and captures them after the call.
//!
//! Between calls nothing is on the C stack, so these pages are the interpreter's whole state.
//!
//! - Assumes: the pages came from an instance of this snapshot.
//! - Does not trust: how many the guest has changed.

use super::mapping::Mapper;
use crate::base::arena::{BLOCK, Block};
use crate::base::budget::Budget;
use crate::base::{Error, headroom};
use crate::run::{Deadline, PAGE, PAGES_IN_A_CHUNK, Pages, Stop};

/// The kernel lets a process have only so many. The rest is copied.
const MOST_MAPPINGS: usize = 512;

fn unreadable(cause: std::io::Error) -> Stop {
    Stop::Host(Error::io("read the session's memory")(cause))
}

impl Pages {
    /// Gives the state that the call goes on to change. `memory` has grown to `memory_bytes`.
    pub(super) async fn write_to(
        &self,
        (memory, snapshot): (&mut [u8], &[u8]),
        mut mapper: Option<&mut Mapper>,
        budget: &Budget,
        deadline: &mut Deadline,
    ) -> Result<Self, Stop> {
        let mut pages = self.successor();
        for index in self.chunks_to_fold(snapshot) {
            deadline.checkpoint().await?;
            pages.fold(index, budget);
        }
        let blocks =
            pages.numbered_chunks().filter_map(|(at, it)| Some((at, it.block.as_deref()?)));
        let blocks: Vec<(usize, &Block)> = blocks.collect();
        for (count, run) in blocks.chunk_by(|(_, one), (_, next)| next.follows(one)).enumerate() {
            let (start, end) = (run[0].0 * BLOCK, memory.len());
            let range = start..end.min(start + run.len() * BLOCK);
            let mapper = mapper.as_mut().filter(|_| count < MOST_MAPPINGS);
            if mapper.is_some_and(|mapper| mapper.map(memory, range.clone(), run[0].1)) {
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

    /// `written` has the numbers of the pages that may have changed. It may overdraw the budget by
    /// as much as it could replace.
    pub(super) async fn capture(
        mut self,
        (memory, snapshot): (&[u8], &[u8]),
        mut written: Vec<usize>,
        budget: &Budget,
        deadline: &mut Deadline,
    ) -> Result<Self, Stop> {
        // The kernel may give up a page that has become all zeros.
        for (index, chunk) in self.numbered_chunks() {
            let first = index * PAGES_IN_A_CHUNK;
            written.extend(chunk.loose.iter().map(|(place, _)| first + usize::from(*place)));
        }
        written.sort();
        written.dedup();
        let most = budget.limit().saturating_add(self.bytes() + self.bytes() / 32);
        let (mut buffer, mut changed) = (Box::new([0; PAGE]), Vec::new());
        for numbers in
            written.chunk_by(|one, next| one / PAGES_IN_A_CHUNK == next / PAGES_IN_A_CHUNK)
        {
            deadline.checkpoint().await?;
            changed.clear();
            for &number in numbers {
                let before = self.page(number, snapshot, &mut buffer).map_err(unreadable)?;
                if memory.as_chunks().0[number] != *before {
                    changed.push((number % PAGES_IN_A_CHUNK) as u8);
                }
            }
            if changed.is_empty() {
                continue;
            }
            headroom::require(BLOCK, "keep the session").map_err(Stop::Host)?;
            let index = numbers[0] / PAGES_IN_A_CHUNK;
            let content = &memory[index * BLOCK..memory.len().min((index + 1) * BLOCK)];
            self.replace(index, (content, &changed), snapshot, budget);
            if budget.used() > most {
                return Err(Stop::SessionsFull(budget.limit()));
            }
        }
        Ok(self.finish(memory.len(), budget))
    }
}
