//! What the sandbox asks of a backend.
//!
//! - Assumes: a backend enforces every limit of the job itself, and reuses no instance.
//! - Does not trust: all that the outcome says of the code.

use std::sync::Arc;

use crate::base::Result;
use crate::data::{Isolation, Outcome};
use crate::run::{Job, Need, OsState, Pages, Suspension};

pub(crate) trait Backend {
    /// The boundary that a job would run behind.
    fn isolation(&self) -> Isolation;

    /// Runs a job within its limits. Dropping the future stops it.
    fn run(&self, job: &mut Job, os: OsState) -> impl Future<Output = Result<Finished>> + Send;
}

pub(crate) struct Finished {
    /// Without its artifacts, which are still in the workspace.
    pub outcome: Outcome,
    pub os: OsState,
    /// For a session's call, the interpreter's memory, if the session can go on from here.
    pub pages: Option<Arc<Pages>>,
    /// Set if the outcome says so.
    pub suspension: Option<Box<Suspension>>,
    /// Set if none of the code ran, and another backend should run it.
    pub need: Option<Need>,
}

impl Finished {
    /// With nothing for a session to keep.
    pub fn new(outcome: Outcome, os: OsState) -> Self {
        Self { outcome, os, pages: None, suspension: None, need: None }
    }
}
