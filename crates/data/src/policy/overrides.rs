//! The operator's flags or arguments, over a policy.
//!
//! - Assumes: they come from the operator, never from a request.
//! - Does not trust: that they are in range.

use std::time::Duration;

use super::Policy;
use wardian_base::Result;

/// Limits that take the place of a policy's. Unlike a request's, they may be looser.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// For `limits.timeout`.
    pub timeout: Option<Duration>,
    /// For `limits.fuel`.
    pub fuel: Option<u64>,
    /// For `limits.memory`.
    pub memory: Option<u64>,
    /// For `limits.output`.
    pub output: Option<u64>,
}

impl Overrides {
    /// Fails if a limit is out of its range.
    pub fn apply(self, mut policy: Policy) -> Result<Policy> {
        let limits = &mut policy.limits;
        limits.timeout = self.timeout.unwrap_or(limits.timeout);
        limits.fuel = self.fuel.unwrap_or(limits.fuel);
        limits.memory = self.memory.unwrap_or(limits.memory);
        limits.output = self.output.unwrap_or(limits.output);
        policy.validate().map(|()| policy)
    }
}
