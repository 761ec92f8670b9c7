//! A machine that runs one program for a call whose other processes are in WebAssembly.
//!
//! - Assumes: the call's scheduler polls it, and ends it at the deadline.
//! - Does not trust: all that the program and its machine send.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Poll;

use super::invocation::Invocation;
use super::progress::Progress;
use super::shell::Shell;
use super::stop::Stop;
use wardian_base::Result;
use wardian_base::executor::BoxFuture;
use wardian_data::policy::Limits;
use wardian_data::{Isolation, Stream};
use wardian_vfs::workspace::Timestamp;
use wardian_vfs::{Errno, Workspace};

pub trait ProgramHost: Send + Sync {
    fn isolation(&self) -> Isolation;

    /// The names on its `PATH`. The first use may take minutes, to build and boot the machine.
    fn programs(self: Arc<Self>) -> BoxFuture<Result<BTreeSet<String>>>;

    /// Dropping the future kills the program.
    fn run_program(
        self: Arc<Self>,
        program: RemoteProgram,
        streams: Box<dyn ProgramStreams>,
    ) -> BoxFuture<Result<ProgramEnd, Stop>>;
}

pub struct RemoteProgram {
    /// Its `folder` is a whole path.
    pub invocation: Invocation,
    /// What to look for on the machine's own `PATH`, if it has nothing at the invocation's path.
    pub name: String,
    pub has_input: bool,
    /// Whether its output and its errors go to one place, and so must keep their order.
    pub shares_output: bool,
    /// A copy, which the program may change.
    pub files: Workspace,
    /// Only for its claim on a machine that has most of the files already.
    pub shell: Shell,
    /// The time of its changes, until it gives their own.
    pub now: Timestamp,
    pub limits: Limits,
    pub progress: Progress,
}

/// The descriptors and the signals of the process that stands for the program. Whoever is told to
/// wait is polled again when that may have changed.
pub trait ProgramStreams: Send + Sync {
    /// Its next input, which stays unread. At the end there is none.
    fn peek(&self) -> Poll<Result<Vec<u8>, Stop>>;
    fn consume(&self, count: usize) -> Result<(), Stop>;
    /// Gives how many of the bytes it took.
    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<Result<usize, Errno>, Stop>;
    fn take_signal(&self) -> Result<Option<u32>, Stop>;
}

pub enum ProgramEnd {
    /// With the reason, for a person or a model.
    Refused(String),
    Ran {
        /// As `waitpid` gives it.
        status: u32,
        /// `None` if not all of its changes could be taken.
        files: Option<Box<Workspace>>,
        shell: Shell,
    },
}
