//! What all of a sandbox's sessions may hold together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(crate) struct Budgets {
    pub sessions: Budget,
    pub checkpoint_bytes: Budget,
}

#[derive(Default)]
pub(crate) struct Budget(Arc<AtomicU64>);

/// Part of a budget, until it is dropped.
#[derive(Debug)]
pub(crate) struct Share {
    of: Arc<AtomicU64>,
    amount: u64,
}

impl Budget {
    pub fn take(&self, amount: u64, limit: u64) -> Option<Share> {
        let add = |used: u64| used.checked_add(amount).filter(|total| *total <= limit);
        self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, add).ok()?;
        Some(Share { of: self.0.clone(), amount })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(self.amount, Ordering::SeqCst);
    }
}
