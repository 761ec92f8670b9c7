//! What all of a sandbox's sessions may hold together.
//!
//! - Assumes: the policy is valid.
//! - Takes no untrusted input.

use crate::base::budget::Budget;
use crate::data::Policy;
/// What all of a sandbox's sessions may hold together.
pub(crate) struct Budgets {
    pub sessions: Budget,
    pub checkpoints: Budget,
    pub memory: Budget,
}

impl Budgets {
    pub fn new(policy: &Policy) -> Self {
        Self {
            sessions: Budget::new(policy.sessions.max.into()),
            checkpoints: Budget::new(policy.sessions.checkpoints),
            memory: Budget::new(policy.session_memory()),
        }
    }
}
