//! Exit codes.
//!
//! - Assumes: scripts rely on them, so they never change.
//! - Does not trust: a guest's own code, which may equal one of ours.

use std::io;

use wardian::{Outcome, Status};

use crate::terminal;

pub const OK: u8 = 0;
pub const EXCEPTION: u8 = 1;
pub const USAGE: u8 = 2;
pub const LIMIT: u8 = 124;
pub const HOST_FAILURE: u8 = 125;
pub const REJECTED: u8 = 126;
// As a shell reports death by SIGINT and by SIGPIPE.
pub const INTERRUPTED: u8 = 130;
pub const CLOSED_PIPE: u8 = 141;

/// Something that the user asked for cannot be done as asked.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn code_for(outcome: &Outcome) -> u8 {
    match outcome.status {
        Status::Ok => OK,
        Status::Exception => EXCEPTION,
        // The system keeps only the low byte, as it would of Python's own code.
        Status::Exited => outcome.exit_code.map_or(EXCEPTION, |code| code as u8),
        Status::Timeout | Status::OutOfFuel | Status::OutOfMemory => LIMIT,
        Status::Cancelled => INTERRUPTED,
        Status::Rejected => REJECTED,
        _ => HOST_FAILURE,
    }
}

/// Tells the user why the command failed, and gives the code for that.
pub fn report(error: &anyhow::Error) -> u8 {
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return CLOSED_PIPE;
    }
    terminal::note(&format!("{error:#}"));
    let kind = error.downcast_ref().map(wardian::Error::kind);
    let is_usage = error.is::<Usage>() || kind == Some(wardian::ErrorKind::Config);
    if is_usage { USAGE } else { HOST_FAILURE }
}
