//! What both backends need: the job, its deadline, its host functions, its output, and why it
//! stopped.
//!
//! - Assumes: the sandbox has admitted the job.
//! - Does not trust: everything that comes back from a guest.

mod backend;
mod clock;
mod deadline;
mod entropy;
pub(crate) mod functions;
mod job;
mod journal;
mod os_state;
mod output;
mod pages;
mod progress;
mod protocol;
mod rows;
mod saved;
mod settings;
mod shell;
mod stop;
mod suspension;
mod work;

pub(crate) use backend::{Backend, Ended, KeptMemory};
pub(crate) use deadline::Deadline;
pub(crate) use entropy::{Entropy, random_id};
pub(crate) use job::{Awaited, Continuation, End, Job, Journaling, Settings, Start};
pub(crate) use journal::{Journal, Next};
pub(crate) use os_state::OsState;
pub(crate) use output::{Capture, add_output};
pub(crate) use pages::{PAGE, PAGES_IN_A_CHUNK, Pages, first_mappable_chunk, snapshot_page};
pub(crate) use progress::{LoggedCall, Progress};
pub(crate) use protocol::{ClaimedOutcome, Need, PROTOCOL_VERSIONS};
pub use rows::RowResult;
pub(crate) use rows::{Breaks, Rows};
pub(crate) use saved::{Loading, SavedOs, SavedSuspension, Saving};
pub(crate) use settings::settings_for;
pub(crate) use shell::{MachineClaim, Shell};
pub(crate) use stop::Stop;
pub(crate) use suspension::{Replays, StoppingPlace, Suspension};
pub(crate) use work::{Order, Resumption, Script, Work};
