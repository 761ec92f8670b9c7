//! The calls that change the table of descriptors: closing, duplicating, pipes, locks, limits.
//!
//! - Assumes: the table keeps to the policy's `open_files`.
//! - Does not trust: numbers and addresses.

use super::{Handled, Syscall};
use wardian_vfs::{Errno, Lock, Node, OwnLimits};

impl Syscall<'_> {
    pub(super) fn fd_close(&mut self, fd: u32) -> Handled {
        let closed = self.host.os.descriptors.close(fd)?;
        self.release(closed);
        Ok(())
    }

    pub(super) fn fd_duplicate(&mut self, fd: u32, lowest: u32, out: u32) -> Handled {
        let descriptors = &mut self.host.os.descriptors;
        descriptors.get(fd)?;
        let copy = descriptors.free_number(lowest)?;
        self.memory.write(out, &copy.to_le_bytes())?;
        self.fd_duplicate_to(fd, copy)
    }

    pub(super) fn fd_duplicate_to(&mut self, fd: u32, copy: u32) -> Handled {
        let closed = self.host.os.descriptors.duplicate(fd, copy)?;
        self.release(closed);
        Ok(())
    }

    fn release(&mut self, closed: Option<Node>) {
        if let Some(Node::Private(id)) = closed {
            self.host.os.tree.workspace.release(id);
        }
    }

    pub(super) fn fd_pipe(&mut self, out: u32) -> Handled {
        self.memory.bytes(out, 8)?;
        let ends = self.host.os.descriptors.open_pipe()?;
        Ok(self.memory.write(out, ends.map(u32::to_le_bytes).as_flattened())?)
    }

    pub(super) fn fd_grow_pipe(&mut self, fd: u32) -> Handled {
        let Node::Pipe(id) = self.node(fd)? else { return Err(Errno::Invalid.into()) };
        self.host.os.descriptors.pipe(id)?.grow();
        Ok(())
    }

    pub(super) fn set_own_limits(&mut self, descriptors: u32, file_bytes: u64) -> Handled {
        self.host.os.descriptors.own_limits = OwnLimits { descriptors, file_bytes };
        Ok(())
    }

    /// Never waits: only another of the guest's threads could give the lock up.
    pub(super) fn fd_lock(&mut self, fd: u32, kind: u32) -> Handled {
        let locks = [None, Some(Lock::Shared), Some(Lock::Exclusive)];
        let lock = *locks.get(kind as usize).ok_or(Errno::Invalid)?;
        Ok(self.host.os.descriptors.set_lock(fd, lock)?)
    }
}
