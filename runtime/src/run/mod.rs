//! What both backends need: the job, its deadline, its host functions, its output, and why it
//! stopped.
//!
//! - Assumes: the sandbox has admitted the job.
//! - Does not trust: everything that comes back from a guest.

mod clock;
mod deadline;
mod entropy;
pub(crate) mod functions;
mod job;
mod os_state;
mod output;
mod pages;
mod progress;
mod protocol;
mod settings;
mod stop;

pub(crate) use deadline::Deadline;
pub(crate) use entropy::Entropy;
pub(crate) use job::{Continuation, Job};
pub(crate) use os_state::OsState;
pub(crate) use output::Capture;
pub(crate) use pages::{PAGE, Page, Pages};
pub(crate) use progress::{LoggedCall, Progress};
pub(crate) use protocol::{ClaimedOutcome, Need, PROTOCOL_VERSIONS};
pub(crate) use settings::settings_for;
pub(crate) use stop::Stop;
