//! A monitor's process, which ends when it is dropped.
//!
//! - Assumes: nothing else in this process waits for it.
//! - Does not trust: how much it has written.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

/// The end of its log has the cause of a failure.
const MOST_TO_QUOTE: u64 = 2000;

pub(super) struct Process {
    child: Child,
    owner: u32,
    /// What it has said, and during a boot the guest's console too.
    log: File,
}

impl Process {
    pub fn new(child: Child, log: File) -> Self {
        Self { child, owner: std::process::id(), log }
    }

    pub fn is_ours(&self) -> bool {
        self.owner == std::process::id()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&mut self, signal: Signal) -> io::Result<()> {
        // Its number may then be another's.
        if self.has_ended() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Adds what it has said. Only for a VM that has run no one's code yet.
    pub fn explain(&mut self, error: io::Error) -> io::Error {
        let _ = self.child.kill();
        let length = self.log.metadata().map_or(0, |found| found.len());
        let _ = self.log.seek(io::SeekFrom::Start(length.saturating_sub(MOST_TO_QUOTE)));
        let mut said = Vec::new();
        let _ = (&self.log).take(MOST_TO_QUOTE).read_to_end(&mut said);
        io::Error::other(format!("{error}\n{}", String::from_utf8_lossy(&said)).trim().to_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_ours() && self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
