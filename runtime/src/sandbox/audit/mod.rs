//! One record for every run, refused ones included. `docs/audit.md` describes the format.
//!
//! - Assumes: a sink that reports success has stored the record.
//! - Does not trust: that it succeeds, or stays out of the sandbox.

mod file;
mod record;

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

pub use file::AuditFile;
pub use record::Record;
pub(crate) use record::{Draft, FileDigest, RecordKind, ToolUse};

use wardian_base::hash::sha256_hex;
use wardian_base::lock::lock_while_blocking;
use wardian_base::per_process::PerProcess;
use wardian_base::{Error, ErrorKind, Result, fork};
use wardian_data::Policy;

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
pub(crate) struct AuditLog {
    sink: Box<dyn AuditSink>,
    /// Records that the sink has not taken. Nothing new starts while there are any, which bounds it.
    unwritten: PerProcess<Mutex<VecDeque<Record>>>,
    policy_name: String,
    policy_hash: String,
    includes_code: bool,
}

impl AuditLog {
    pub fn new(sink: Box<dyn AuditSink>, policy: &Policy) -> Result<Self> {
        Ok(Self {
            sink,
            unwritten: PerProcess::new(),
            policy_name: policy.name.clone(),
            policy_hash: sha256_hex(policy.to_toml()?),
            includes_code: policy.audit.include_code,
        })
    }

    /// Succeeds only if all earlier runs are recorded, and the sink is ready for another.
    pub fn check(&self) -> Result<()> {
        self.in_turn(|unwritten| self.drain(unwritten).and_then(|()| self.sink.check()))
    }

    fn submit(&self, record: Record) -> Result<()> {
        self.in_turn(|unwritten| {
            unwritten.push_back(record);
            self.drain(unwritten)
        })
    }

    fn drain(&self, unwritten: &mut VecDeque<Record>) -> io::Result<()> {
        while let Some(record) = unwritten.front() {
            self.sink.write(record)?;
            unwritten.pop_front();
        }
        Ok(())
    }

    /// Gives the sink to one thread at a time.
    fn in_turn(&self, act: impl FnOnce(&mut VecDeque<Record>) -> io::Result<()>) -> Result<()> {
        thread_local! {
            static HELD: Cell<*const AuditLog> = const { Cell::new(std::ptr::null()) };
        }
        struct Restore(*const AuditLog);
        impl Drop for Restore {
            fn drop(&mut self) {
                HELD.set(self.0);
            }
        }
        let unwritten = self.unwritten.get();
        let earlier = Restore(HELD.replace(self));
        let done = match std::ptr::eq(earlier.0, self) {
            true => Err(io::Error::other("a sink cannot use the sandbox that it records")),
            false => fork::allow(|| act(&mut lock_while_blocking(&unwritten))),
        };
        done.map_err(|cause| {
            Error::new(ErrorKind::Audit, format!("cannot write the audit log: {cause}"))
        })
    }
}
