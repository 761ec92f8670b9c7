//! One record for every run, refused ones included. `docs/audit.md` describes the format.

mod file;
mod record;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use file::AuditFile;
pub use record::Record;
pub(crate) use record::{Draft, Kind, ToolUse};

use crate::cache::sha256_hex;
use crate::{Error, Policy, Result};

/// Where audit records go. It is called on the thread of the run, one call at a time.
pub trait AuditSink: Send + Sync {
    /// Stores a record. The run's outcome is given to the caller only after this succeeds.
    ///
    /// After a failure the sandbox offers the same record again before each run, and runs nothing
    /// until it is taken.
    fn write(&self, record: &Record) -> io::Result<()>;

    /// Called before each run, which an error prevents.
    fn check(&self) -> io::Result<()> {
        Ok(())
    }
}

impl<S: AuditSink + ?Sized> AuditSink for Arc<S> {
    fn write(&self, record: &Record) -> io::Result<()> {
        S::write(self, record)
    }

    fn check(&self) -> io::Result<()> {
        S::check(self)
    }
}

/// A sandbox's link to its sink.
pub(crate) struct Trail {
    sink: Box<dyn AuditSink>,
    /// Records that the sink has not taken. Nothing new starts while there are any, which bounds it.
    unwritten: Mutex<VecDeque<Record>>,
    policy_name: String,
    policy_hash: String,
    includes_code: bool,
}

impl Trail {
    pub fn new(sink: Box<dyn AuditSink>, policy: &Policy) -> Result<Self> {
        Ok(Self {
            sink,
            unwritten: Mutex::default(),
            policy_name: policy.name.clone(),
            policy_hash: sha256_hex(policy.to_toml()?),
            includes_code: policy.audit.include_code,
        })
    }

    /// Succeeds only if all earlier runs are recorded, and the sink is ready for another.
    pub fn check(&self) -> Result<()> {
        let mut unwritten = self.unwritten();
        self.drain(&mut unwritten).and_then(|()| self.sink.check()).map_err(failed)
    }

    fn submit(&self, record: Record) -> Result<()> {
        let mut unwritten = self.unwritten();
        unwritten.push_back(record);
        self.drain(&mut unwritten).map_err(failed)
    }

    fn drain(&self, unwritten: &mut VecDeque<Record>) -> io::Result<()> {
        while let Some(record) = unwritten.front() {
            self.sink.write(record)?;
            unwritten.pop_front();
        }
        Ok(())
    }

    fn unwritten(&self) -> MutexGuard<'_, VecDeque<Record>> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("write the audit log")(cause)
}
