//! A program's output streams, and who listens to them.
//!
//! - Assumes: a listener returns soon.
//! - Does not trust: the bytes that a listener hears.

use std::sync::Arc;

/// One of a program's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Descriptor 1.
    Stdout,
    /// Descriptor 2.
    Stderr,
}

/// Hears output as it is written.
pub type Listener = Arc<dyn Fn(Stream, &[u8]) + Send + Sync>;
