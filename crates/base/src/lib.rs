//! Plumbing that knows nothing of guests, and what it takes to live in someone else's process.
//!
//! - Assumes: the application may fork, or run under caps on its resources, without telling us.
//! - Takes no untrusted input of its own.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]

pub mod after_children;
pub mod arena;
pub mod budget;
pub mod cache;
mod cancel;
pub mod error;
pub mod executor;
pub mod fair_turns;
pub mod fork;
pub mod hash;
pub mod headroom;
pub mod in_order;
pub mod line;
pub mod lock;
pub mod mapped;
pub mod notices;
pub mod own_process;
pub mod per_process;
pub mod pieces;
pub mod pip;
pub mod system;
pub mod turns;
pub mod units;
pub mod workers;

pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Result};
