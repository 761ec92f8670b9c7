//! An amount that many holders share, such as the bytes of all of a sandbox's sessions.
//!
//! - Assumes: each holder takes its share before it takes the resource.
//! - Does not trust: amounts, which a guest or a client can influence, so a sum never wraps.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// Clones are the same budget.
#[derive(Clone, Debug)]
pub struct Budget {
    used: Arc<AtomicU64>,
    /// The part of that which has been taken on trial, and may well be refused.
    unsettled: Arc<AtomicU64>,
    limit: u64,
}

/// Part of a budget, until it is dropped.
#[derive(Debug)]
pub struct Share {
    of: Arc<AtomicU64>,
    amount: u64,
}

impl Budget {
    /// With nothing in use.
    pub fn new(limit: u64) -> Self {
        Self { used: Arc::default(), unsettled: Arc::default(), limit }
    }

    /// What all shares may add up to.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// So little that its holder is not to blame if the whole is used up.
    pub fn modest_share(&self) -> u64 {
        self.limit / 64
    }

    /// What they add up to now.
    pub fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    /// A share, if there is room for it.
    pub fn take(&self, amount: u64) -> Option<Share> {
        let add = |used: u64| used.checked_add(amount).filter(|total| *total <= self.limit);
        self.used.fetch_update(SeqCst, SeqCst, add).ok()?;
        Some(Share { of: self.used.clone(), amount })
    }

    /// Says that so much of what is used is on trial, until the result is dropped.
    pub fn note_unsettled(&self, amount: u64) -> Share {
        self.unsettled.fetch_add(amount, SeqCst);
        Share { of: self.unsettled.clone(), amount }
    }

    pub fn unsettled(&self) -> u64 {
        self.unsettled.load(SeqCst)
    }

    /// A share even beyond the limit, for a caller that checks [`used`](Self::used) itself.
    pub fn overdraw(&self, amount: u64) -> Share {
        self.used.fetch_add(amount, SeqCst);
        Share { of: self.used.clone(), amount }
    }
}

impl Share {
    pub fn amount(&self) -> u64 {
        self.amount
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(self.amount, SeqCst);
    }
}
