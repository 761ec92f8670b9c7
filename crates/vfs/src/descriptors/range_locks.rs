//! Locks on parts of a file, as `lockf` and SQLite take them. They belong to a process, which
//! loses them when it closes any descriptor of the file.
//!
//! - Assumes: whoever is refused waits outside.
//! - Does not trust: the ranges, and their number.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Descriptors, Lock, Pid};
use crate::fault::Errno;
use crate::tree::identity;

pub(super) const MOST_RANGE_LOCKS: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct RangeLock {
    pub process: Pid,
    pub kind: Lock,
    pub range: Range<u64>,
    pub(super) file: u64,
}

impl Descriptors {
    /// Another process's lock that keeps the running one from taking this.
    pub fn lock_in_the_way(
        &mut self,
        number: u32,
        kind: Lock,
        range: &Range<u64>,
    ) -> Result<Option<&RangeLock>, Errno> {
        let file = identity(&self.get(number)?.node);
        Ok(self.range_locks.iter().find(|other| {
            other.file == file
                && other.process != self.process
                && other.range.start < range.end
                && range.start < other.range.end
                && (other.kind, kind) != (Lock::Shared, Lock::Shared)
        }))
    }

    /// Takes the place of what the process has locked in that range. `None` unlocks it.
    pub fn lock_range(
        &mut self,
        number: u32,
        kind: Option<Lock>,
        range: Range<u64>,
    ) -> Result<(), Errno> {
        let file = identity(&self.get(number)?.node);
        if let Some(kind) = kind
            && self.lock_in_the_way(number, kind, &range)?.is_some()
        {
            return Err(Errno::Again);
        }
        let process = self.process;
        let mut locks = Vec::new();
        for lock in &self.range_locks {
            if (lock.process, lock.file) != (process, file) {
                locks.push(lock.clone());
                continue;
            }
            let before = lock.range.start..lock.range.end.min(range.start);
            let after = lock.range.start.max(range.end)..lock.range.end;
            let rest = [before, after].into_iter().filter(|part| !part.is_empty());
            locks.extend(rest.map(|range| RangeLock { range, ..*lock }));
        }
        locks.extend(kind.map(|kind| RangeLock { process, kind, range, file }));
        if locks.len() > MOST_RANGE_LOCKS {
            return Err(Errno::NoLocks);
        }
        self.range_locks = locks;
        Ok(())
    }
}
