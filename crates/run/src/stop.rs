//! Why the host ends a guest.
//!
//! - Assumes: each backend turns it into an outcome or an error.
//! - Takes no untrusted input.

use wardian_base::Error;
/// Why the host ends a guest. As a trap, it is nothing that the guest can catch.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the deadline passed")]
    Timeout,
    #[error("the run was cancelled")]
    Cancelled,
    #[error("the guest exited with {0}")]
    Exit(i32),
    #[error("the guest aborted")]
    Aborted,
    /// What the host holds for it counts too.
    #[error("the guest reached its limit on memory")]
    OutOfMemory,
    /// With the limit.
    #[error("the sessions' budget is spent")]
    SessionsFull(u64),
    /// The guest broke the protocol.
    #[error("{0}")]
    Misbehaved(String),
    #[error("the host function {0}() panicked")]
    Panicked(String),
    #[error("the call waits for the application")]
    Suspended,
    #[error("the call did not repeat what it had done before it was suspended")]
    Diverged,
    #[error(transparent)]
    Host(Error),
}
