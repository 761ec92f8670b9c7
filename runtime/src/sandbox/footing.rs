//! What a call gets from the place where it runs, and what it leaves there.
//!
//! - Assumes: that place is a session, or none.
//! - Does not trust: what is left, which a guest made.

use std::sync::Arc;

use super::interpreter::Interpreter;
use wardian_run::functions::Bindings;
use wardian_run::{End, Journaling, KeptMemory, OsState, Start, Suspension};

/// All of a job that its caller does not decide.
pub(crate) struct Footing {
    pub start: Start,
    pub end: End,
    pub journal: Option<Journaling>,
    pub os: OsState,
    /// A loaded session may have another than the sandbox's.
    pub interpreter: Arc<Interpreter>,
    pub functions: Arc<Bindings>,
}

/// What is left of a call once its outcome is whole.
#[expect(clippy::large_enum_variant, reason = "in a session, the large one is the usual one")]
pub(crate) enum Remains {
    Nothing,
    State(OsState, KeptMemory),
    Suspension(Box<Suspension>),
}
