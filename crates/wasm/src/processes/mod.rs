//! A call's processes. Each is an instance, and they take turns on the call's thread.
//!
//! - Assumes: the first process is the one that replies, and the only one that a session keeps.
//! - Does not trust: any of them. All that they use counts against the call.

mod copied_pages;
mod lifecycle;
mod news;
mod scheduler;
mod signals;
mod start;
mod table;

pub(super) use scheduler::take_turns;
pub(super) use signals::Signal;
pub(super) use start::{Beginning, Nursery};
pub(super) use table::{Processes, Selection};
