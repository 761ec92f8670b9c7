//! Plumbing that knows nothing of guests, and what it takes to live in someone else's process.
//!
//! - Assumes: the application may fork, or run under caps on its resources, without telling us.
//! - Takes no untrusted input of its own.

pub(crate) mod after_children;
pub(crate) mod arena;
pub(crate) mod budget;
pub(crate) mod cache;
mod cancel;
pub(crate) mod error;
pub(crate) mod executor;
pub(crate) mod fair_turns;
pub(crate) mod fork;
pub(crate) mod hash;
pub(crate) mod headroom;
pub(crate) mod in_order;
pub(crate) mod line;
pub(crate) mod lock;
pub(crate) mod notices;
#[cfg(test)]
pub(crate) mod own_process;
pub(crate) mod per_process;
pub(crate) mod pip;
pub(crate) mod system;
pub(crate) mod turns;
pub mod units;
pub(crate) mod workers;

pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Result};
