//! A session's interpreter between two calls, as the pages that differ from the snapshot.
//!
//! - Assumes: they only ever go back into an instance of that same snapshot.
//! - Does not trust: their contents, which the host never interprets.

use std::sync::Arc;

use crate::base::budget::{Budget, Share};

pub(crate) const PAGE: usize = 4096;

/// It counts against the budget once, however many states share it.
pub(crate) struct Page {
    pub bytes: [u8; PAGE],
    _share: Share,
}

#[derive(Default)]
pub(crate) struct Pages {
    /// The size that the memory had grown to.
    pub memory_bytes: usize,
    /// By page number, in order. A page that did not change is shared with the state before.
    pub changed: Vec<(u32, Arc<Page>)>,
    index_share: Option<Share>,
}

impl Page {
    /// With the allocator's own header.
    pub const HELD: u64 = size_of::<Self>() as u64 + 32;

    /// It may overdraw the budget.
    pub fn new(bytes: &[u8; PAGE], budget: &Budget) -> Arc<Self> {
        Arc::new(Self { bytes: *bytes, _share: budget.overdraw(Self::HELD) })
    }
}

impl Pages {
    pub fn new(memory_bytes: usize, mut changed: Vec<(u32, Arc<Page>)>, budget: &Budget) -> Self {
        changed.shrink_to_fit();
        let index_share = Some(budget.overdraw(size_of_val(&*changed) as u64));
        Self { memory_bytes, changed, index_share }
    }

    pub fn bytes(&self) -> u64 {
        (self.changed.len() * PAGE) as u64
    }

    /// What dropping this would give back to the budget.
    pub fn unshared_bytes(&self) -> u64 {
        let own = self.changed.iter().filter(|(_, page)| Arc::strong_count(page) == 1).count();
        own as u64 * Page::HELD + self.index_share.as_ref().map_or(0, Share::amount)
    }
}
