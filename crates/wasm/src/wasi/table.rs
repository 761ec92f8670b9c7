//! The calls that change the table of descriptors: closing, duplicating, pipes, limits.
//!
//! - Assumes: the table keeps to the policy's `open_files`.
//! - Does not trust: numbers and addresses.

use super::{Handled, Syscall};
use wardian_vfs::{Errno, Node, OwnLimits, identity};

/// How `fd_pass` treats the descriptor that it was given.
const KEEP: u32 = 0;
const CLOSE: u32 = 1;

impl Syscall<'_> {
    pub(super) fn fd_close(&mut self, fd: u32) -> Handled {
        // Its locks go, even if the file stays open.
        let file = identity(&self.node(fd)?);
        self.host.processes.announce(file);
        let closed = self.host.os.descriptors.close(fd)?;
        self.host.release(closed);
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
        self.host.release(closed);
        Ok(())
    }

    /// Takes the place of a socket that carries descriptors. A call's processes trust each other.
    pub(super) fn fd_pass(&mut self, from: u32, fd: u32, to: u32, how: u32, out: u32) -> Handled {
        self.memory.bytes(out, 4)?;
        if ![KEEP, CLOSE].contains(&how) {
            return Err(Errno::Invalid.into());
        }
        let descriptors = &mut self.host.os.descriptors;
        let copy = descriptors.copy_between(from, fd, to)?;
        if how == CLOSE {
            descriptors.close_for(from, fd)?;
        }
        Ok(self.memory.write(out, &copy.to_le_bytes())?)
    }

    pub(super) fn fd_pipe(&mut self, out: u32) -> Handled {
        self.memory.bytes(out, 8)?;
        let ends = self.host.os.descriptors.open_pipe()?;
        Ok(self.memory.write(out, ends.map(u32::to_le_bytes).as_flattened())?)
    }

    /// Fails for a named pipe until its other end has been opened.
    pub(super) fn fd_meet(&mut self, fd: u32) -> Handled {
        let file = self.host.os.descriptors.get(fd)?;
        if file.awaits_other_end {
            self.host.processes.listen_to(identity(&file.node));
            return Err(Errno::Again.into());
        }
        Ok(())
    }

    pub(super) fn fd_grow_pipe(&mut self, fd: u32) -> Handled {
        let Node::Pipe(id) = self.node(fd)? else { return Err(Errno::Invalid.into()) };
        self.host.os.descriptors.pipe(id)?.grow();
        self.host.processes.announce(identity(&Node::Pipe(id)));
        Ok(())
    }

    pub(super) fn set_own_limits(&mut self, descriptors: u32, file_bytes: u64) -> Handled {
        self.host.os.descriptors.own_limits = OwnLimits { descriptors, file_bytes };
        Ok(())
    }
}
