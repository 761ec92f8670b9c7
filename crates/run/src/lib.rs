//! What both backends need: the job, its deadline, its host functions, its output, and why it
//! stopped.
//!
//! - Assumes: the sandbox has admitted the job.
//! - Does not trust: everything that comes back from a guest.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]
#![forbid(unsafe_code)]

mod backend;
mod clock;
mod deadline;
mod entropy;
pub mod functions;
mod invocation;
mod job;
mod journal;
mod link;
mod os_state;
mod output;
mod pages;
mod progress;
mod protocol;
pub mod records;
mod remote;
mod rows;
mod saved;
mod script_file;
mod settings;
mod shell;
mod stop;
mod suspension;
mod trial;
mod work;

pub use backend::{Backend, Ended, KeptMemory};
pub use clock::Stopwatch;
pub use deadline::Deadline;
pub use entropy::{Entropy, random_id};
pub use invocation::{Invocation, Texts};
pub use job::{Awaited, Continuation, End, Job, Journaling, Start};
pub use journal::{Journal, Next};
pub use link::{Letter, Link, Side};
pub use os_state::OsState;
pub use output::{Capture, add_output};
pub use pages::{PAGE, PAGES_IN_A_CHUNK, Pages, first_mappable_chunk, snapshot_page};
pub use progress::{LoggedCall, Progress};
pub use protocol::{ClaimedOutcome, Need, PROTOCOL_VERSIONS};
pub use remote::{ProgramEnd, ProgramHost, ProgramStreams, RemoteProgram};
pub use rows::RowResult;
pub use rows::{Breaks, Rows};
pub use saved::{Loading, SavedOs, SavedSuspension, Saving};
pub use script_file::ScriptFile;
pub use settings::{Settings, settings_for, settings_of_children};
pub use shell::{
    LARGEST_ENVIRONMENT, MachineClaim, Shell, USUAL_VARIABLES, exit_code_of, explain_exit_code,
};
pub use stop::Stop;
pub use suspension::{Replays, RestartPoint, StoppingPlace, Suspension, Used};
pub use trial::{Groundwork, Prepared, Role, Task, Trial};
pub use work::{Dialect, Order, Resumption, Script, Work};
