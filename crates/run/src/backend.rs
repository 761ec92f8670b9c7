//! What the sandbox asks of a backend, and what it gets back.
//!
//! - Assumes: a backend enforces every limit of the job itself, and reuses no instance.
//! - Does not trust: all that the outcome says of the code.

use std::sync::Arc;

use super::job::Job;
use super::os_state::OsState;
use super::pages::Pages;
use super::suspension::Suspension;
use wardian_base::Result;
use wardian_data::{Isolation, Outcome, Stdin};

pub trait Backend {
    /// The boundary that a job would run behind.
    fn isolation(&self) -> Isolation;

    /// Runs a job within its limits. Dropping the future stops it.
    ///
    /// The outcome lacks its artifacts, which are still in the workspace.
    fn run(
        &self,
        job: &Job,
        os: OsState,
        stdin: Stdin,
    ) -> impl Future<Output = Result<(Outcome, Ended)>> + Send;
}

/// How a backend has left a call.
pub enum Ended {
    /// Only its files are left: it was to shut down, or it was stopped midway. A session keeps none
    /// of them.
    Done(OsState),
    /// It was to be kept, and a later call can go on from here.
    Kept(OsState, KeptMemory),
    /// It waits for an answer.
    Suspended(Box<Suspension>),
    /// None of its code ran, since that imports what only the microVM has. Its input is unread, and
    /// the text is the guest's own, about the interpreter that it would have run in.
    NeedsMicrovm(Stdin, String),
}

/// The interpreter's memory after a call.
pub enum KeptMemory {
    Captured(Arc<Pages>),
    /// The call was a command, or Python that was routed to the microVM.
    AsBefore,
}
