//! Sessions as bytes. `docs/sessions.md` has the format, which every later release must read.
//!
//! - Assumes: the caller may block.
//! - Does not trust: all that it reads.

mod folder;
mod guest;
mod lease;
mod log;
mod read;
mod shelf;
mod write;

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use folder::StoredGuest;
pub(crate) use log::Log;
pub(crate) use read::read;
pub(crate) use shelf::{Holding, Label, SessionFile, Shelf, Stored};
pub(crate) use write::write;

use wardian_data::Policy;
use wardian_run::functions::Bound;
use wardian_run::{SavedOs, SavedSuspension};

/// All of a session but its bulk. It is written as JSON.
#[derive(Serialize, Deserialize)]
struct Description {
    memory_bytes: usize,
    cells: u32,
    may_hold_input: bool,
    needs_entropy: bool,
    saved_at: SystemTime,
    functions: Vec<Bound>,
    defined: usize,
    /// Those that a client declared for this session alone.
    own_functions: Vec<OwnFunction>,
    os: SavedOs,
    suspended: Option<SavedSuspension>,
}

#[derive(Serialize, Deserialize)]
struct OwnFunction {
    name: String,
    description: String,
    is_awaitable: bool,
}

/// Room for two trees with the longest names and links.
fn longest_description(policy: &Policy) -> u64 {
    (16 << 20) + u64::from(policy.workspace.entries) * (10 << 10)
}
