//! Locks and semaphores. None of these waits: whoever is refused hears when to ask again.
//!
//! - Assumes: the table bounds the number of locks.
//! - Does not trust: descriptors, kinds, ranges and addresses.

use std::ops::Range;

use super::memory::structure;
use super::{Handled, Syscall};
use wardian_vfs::{Errno, Lock, identity};

/// By the guest's numbers for them.
const KINDS: [Option<Lock>; 3] = [None, Some(Lock::Shared), Some(Lock::Exclusive)];

fn kind_of(number: u32) -> Result<Option<Lock>, Errno> {
    KINDS.get(number as usize).copied().ok_or(Errno::Invalid)
}

/// A length of zero reaches past any end of the file.
fn range_of(start: u64, length: u64) -> Result<Range<u64>, Errno> {
    let end = if length == 0 { u64::MAX } else { start.saturating_add(length) };
    if start < end { Ok(start..end) } else { Err(Errno::Invalid) }
}

impl Syscall<'_> {
    pub(super) fn fd_lock(&mut self, fd: u32, kind: u32) -> Handled {
        let file = identity(&self.node(fd)?);
        let locked = self.host.os.descriptors.set_lock(fd, kind_of(kind)?);
        self.host.processes.note_attempt(file, locked.is_ok());
        Ok(locked?)
    }

    pub(super) fn fd_lock_range(&mut self, fd: u32, kind: u32, start: u64, length: u64) -> Handled {
        let file = identity(&self.node(fd)?);
        let range = range_of(start, length)?;
        let locked = self.host.os.descriptors.lock_range(fd, kind_of(kind)?, range);
        self.host.processes.note_attempt(file, locked.is_ok());
        Ok(locked?)
    }

    /// Gives that lock's kind, process, start and length, or else zeros.
    pub(super) fn fd_lock_in_the_way(
        &mut self,
        fd: u32,
        kind: u32,
        start: u64,
        length: u64,
        out: u32,
    ) -> Handled {
        let kind = kind_of(kind)?.ok_or(Errno::Invalid)?;
        let found =
            self.host.os.descriptors.lock_in_the_way(fd, kind, &range_of(start, length)?)?;
        let answer: [u8; 24] = found.map_or([0; 24], |lock| {
            let Range { start, end } = lock.range;
            let length = if end == u64::MAX { 0 } else { end - start };
            structure(&[
                (0, &[if lock.kind == Lock::Shared { 1 } else { 2 }]),
                (4, &lock.process.to_le_bytes()),
                (8, &start.to_le_bytes()),
                (16, &length.to_le_bytes()),
            ])
        });
        Ok(self.memory.write(out, &answer)?)
    }

    /// A semaphore is an open file whose offset is the count. So it is inherited, closed, limited
    /// and saved as any other is.
    pub(super) fn fd_count(&mut self, fd: u32, change: i32, most: u32, out: u32) -> Handled {
        self.memory.bytes(out, 4)?;
        let descriptors = &mut self.host.os.descriptors;
        let semaphore = descriptors.file_number(fd)?;
        let file = descriptors.get(fd)?;
        let Some(count) = file.offset.checked_add_signed(change.into()) else {
            self.host.processes.listen_to(semaphore);
            return Err(Errno::Again.into());
        };
        if count > most.into() {
            return Err(Errno::Overflow.into());
        }
        file.offset = count;
        if change > 0 {
            self.host.processes.announce(semaphore);
        } else if change == 0 {
            self.host.processes.listen_to(semaphore);
        }
        Ok(self.memory.write(out, &(count as u32).to_le_bytes())?)
    }
}
