//! A call's processes. Each is an instance, and they take turns on the call's thread.
//!
//! - Assumes: the first process is the one that replies, and the only one that a session keeps.
//! - Does not trust: any of them. All that they use counts against the call.

mod child;
mod copied_pages;
mod lifecycle;
mod remote;
mod scheduler;

pub(super) use child::new_child;
pub(super) use remote::new_remote_child;
pub(super) use scheduler::{check_fuel, take_turns};
