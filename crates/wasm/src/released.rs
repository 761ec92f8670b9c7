//! The pages that a guest says it has no more use for.
//!
//! - Assumes: losing them can harm only that guest.
//! - Does not trust: the ranges, their order and their number.

use std::ops::Range;

use wardian_run::{PAGE, PAGES_IN_A_CHUNK};

/// As many as an honest guest with 4 GiB could name. Any more just stay in the session.
const MOST_RANGES: usize = 1 << 17;

/// Ranges of the pages' numbers.
#[derive(Default)]
pub(super) struct Released(Vec<Range<usize>>);

impl Released {
    /// Only whole pages count.
    pub fn add(&mut self, at: u32, length: u32) {
        let start = at as usize;
        let end = at as usize + length as usize;
        let pages = start.div_ceil(PAGE)..end / PAGE;
        if !pages.is_empty() && self.0.len() < MOST_RANGES {
            self.0.push(pages);
        }
    }

    /// In order, without overlaps, and within a memory of `bytes`.
    pub fn tidied(mut self, bytes: usize) -> Self {
        self.0.sort_by_key(|range| range.start);
        let mut end = 0;
        self.0.retain_mut(|range| {
            *range = range.start.max(end)..range.end.min(bytes / PAGE);
            end = end.max(range.end);
            range.start < range.end
        });
        self
    }

    /// The places in one chunk, in order. It has been [tidied](Self::tidied).
    pub fn in_chunk(&self, index: usize) -> Vec<u8> {
        let start = index * PAGES_IN_A_CHUNK;
        let end = (index + 1) * PAGES_IN_A_CHUNK;
        let first = self.0.partition_point(|range| range.end <= start);
        let ranges = self.0[first..].iter().take_while(|range| range.start < end);
        let numbers = ranges.flat_map(|range| range.start.max(start)..range.end.min(end));
        numbers.map(|number| (number - start) as u8).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_pages_within_the_memory_count_and_each_once() {
        let mut released = Released::default();
        for (at, length) in [(4097, 12288), (8192, 4096), (1, 4096), (28672, u32::MAX)] {
            released.add(at, length);
        }
        let released = released.tidied(9 * PAGE);
        assert_eq!(released.in_chunk(0), [2, 3, 7, 8]);
        assert!(released.in_chunk(1).is_empty());
    }
}
