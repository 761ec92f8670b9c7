//! The names whose sessions have ended, so that the next call of each can be told.
//!
//! - Assumes: a rare false memory does no harm.
//! - Does not trust: how many names there are, and how long. The oldest are forgotten.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, RandomState};

/// In each of the two sets, which then take about 5 MiB together.
const MOST_NAMES: usize = 200_000;

#[derive(Default)]
pub(super) struct EndedNames {
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl EndedNames {
    pub fn add(&mut self, name: impl Hash) {
        if self.newer.len() == MOST_NAMES {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(self.hasher.hash_one(name));
    }

    /// Says whether it was among them.
    pub fn take(&mut self, name: impl Hash) -> bool {
        let hash = self.hasher.hash_one(name);
        self.newer.remove(&hash) || self.older.remove(&hash)
    }
}
