//! What all of a sandbox's sessions may hold together.
//!
//! - Assumes: the policy is valid.
//! - Takes no untrusted input.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use crate::base::budget::Budget;
use crate::base::lock::lock;
use crate::data::Policy;

pub(crate) struct Budgets {
    pub sessions: Budget,
    pub checkpoints: Budget,
    pub memory: Budget,
    durable: Mutex<Vec<Weak<dyn Durable>>>,
}

/// A session that has its state on the disk too.
pub(crate) trait Durable: Send + Sync {
    /// `None` unless it could leave memory now.
    fn idle_since(&self) -> Option<Instant>;

    fn leave_memory(&self);
}

impl Budgets {
    pub fn new(policy: &Policy) -> Self {
        Self {
            sessions: Budget::new(policy.sessions.max.into()),
            checkpoints: Budget::new(policy.sessions.checkpoints),
            memory: Budget::new(policy.session_memory()),
            durable: Mutex::default(),
        }
    }

    pub fn add_durable(&self, session: Weak<dyn Durable>) {
        let mut all = lock(&self.durable);
        if all.len() == all.capacity() {
            all.retain(|session| session.strong_count() > 0);
        }
        all.push(session);
    }

    /// Has durable sessions leave memory, the longest unused first, until `bytes` are free.
    pub fn make_room(&self, bytes: u64) {
        let is_short = || self.memory.used().saturating_add(bytes) > self.memory.limit();
        if !is_short() {
            return;
        }
        let all: Vec<_> = lock(&self.durable).iter().filter_map(Weak::upgrade).collect();
        let dated = |session: Arc<dyn Durable>| Some((session.idle_since()?, session));
        let mut idle: Vec<_> = all.into_iter().filter_map(dated).collect();
        idle.sort_by_key(|(since, _)| *since);
        idle.iter().take_while(|_| is_short()).for_each(|(_, session)| session.leave_memory());
    }
}
