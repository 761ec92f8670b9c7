//! The calls on an open descriptor that move no file data.
//!
//! - Assumes: the deadline was checked on entry.
//! - Does not trust: descriptors, offsets, cookies and addresses.

use super::memory::structure;
use super::{Handled, Syscall};
use wardian_run::Stop;
use wardian_vfs::{Device, Errno, FileType, Node, OpenFile, identity};

pub(super) const RIGHT_TO_READ: u64 = 1 << 1 | 1 << 14;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
const APPEND: u32 = 1;
const NONBLOCKING: u32 = 4;
/// The guest's one user, as its `pwd` module has it.
const USER: u32 = 1000;
const ALL_RIGHTS: u64 = (1 << 28) - 1;

pub(super) fn is_stream(node: &Node) -> bool {
    matches!(node, Node::Device(Device::Stdin | Device::Stdout | Device::Stderr) | Node::Pipe(_))
}

pub(super) fn set_flags(file: &mut OpenFile, flags: u32) {
    file.append = flags & APPEND != 0;
    file.may_block = flags & NONBLOCKING == 0;
}

impl Syscall<'_> {
    /// Rights only tell libc how the descriptor was opened. It takes a device that has the right
    /// to seek for no terminal.
    pub(super) fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Handled {
        let descriptor = self.host.os.descriptors.get(fd)?;
        let withheld = if descriptor.readable { 0 } else { RIGHT_TO_READ }
            | if descriptor.writable { 0 } else { RIGHT_TO_WRITE };
        let flags = if descriptor.append { APPEND } else { 0 }
            | if descriptor.may_block { 0 } else { NONBLOCKING };
        let stat: [u8; 24] = structure(&[
            (0, &[self.host.os.tree.file_type(&descriptor.node)? as u8]),
            (2, &[flags as u8]),
            (8, &(ALL_RIGHTS & !withheld).to_le_bytes()),
            (16, &ALL_RIGHTS.to_le_bytes()),
        ]);
        Ok(self.memory.write(out, &stat)?)
    }

    pub(super) fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Handled {
        set_flags(self.host.os.descriptors.get(fd)?, flags);
        Ok(())
    }

    pub(super) fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Handled {
        let mut node = self.node(fd)?;
        // Programs check that what they have opened is what they had looked at.
        if let Node::Pipe(id) = node
            && let Some(name) = self.host.os.descriptors.pipe(id)?.name
            && self.host.os.tree.workspace.metadata(name).is_ok()
        {
            node = Node::Private(name);
        }
        self.write_filestat(&node, out)
    }

    pub(super) fn write_filestat(&mut self, node: &Node, out: u32) -> Handled {
        let metadata = self.host.os.tree.metadata(node)?;
        // As when a shell redirects it from a file. Programs size their one read by this.
        let (file_type, size) = match (node, self.host.stdin.size) {
            (Node::Device(Device::Stdin), Some(size)) => (FileType::File, size),
            _ => (metadata.file_type, metadata.size),
        };
        let stat: [u8; 64] = structure(&[
            (0, &1u64.to_le_bytes()),
            (8, &identity(node).to_le_bytes()),
            (16, &[file_type as u8]),
            // WASI has no mode or owner, and leaves room here.
            (18, &metadata.mode.to_le_bytes()),
            (20, &(if metadata.is_own { USER } else { 0 }).to_le_bytes()),
            (24, &metadata.names.to_le_bytes()),
            (32, &size.to_le_bytes()),
            (40, &metadata.accessed.to_le_bytes()),
            (48, &metadata.modified.to_le_bytes()),
            (56, &metadata.modified.to_le_bytes()),
        ]);
        Ok(self.memory.write(out, &stat)?)
    }

    pub(super) fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Handled {
        let os = &mut self.host.os;
        let is_too_large = size > os.descriptors.own_limits.file_bytes;
        let descriptor = os.descriptors.get(fd)?;
        match descriptor.node {
            Node::Private(id) if is_too_large && size > os.tree.workspace.metadata(id)?.size => {
                Err(Errno::FileTooLarge.into())
            }
            Node::Private(id) if descriptor.writable => {
                Ok(os.tree.workspace.set_size(id, size, os.clock.wall())?)
            }
            _ => Err(Errno::Invalid.into()),
        }
    }

    pub(super) fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Handled {
        let node = self.node(fd)?;
        self.set_times(&node, accessed, modified, which)
    }

    /// `which` has two bits for each time: the given one, or now.
    pub(super) fn set_times(
        &mut self,
        node: &Node,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Handled {
        let Node::Private(id) = node else { return Err(Errno::ReadOnly.into()) };
        let now = self.host.os.clock.wall();
        let choose =
            |bits: u32, given| [None, Some(given), Some(now), Some(now)][bits as usize & 3];
        let workspace = &mut self.host.os.tree.workspace;
        Ok(workspace.set_times(*id, choose(which, accessed), choose(which >> 2, modified))?)
    }

    pub(super) fn fd_readdir(
        &mut self,
        fd: u32,
        at: u32,
        length: u32,
        cookie: u64,
        out: u32,
    ) -> Handled {
        let os = &mut self.host.os;
        let descriptor = os.descriptors.get(fd)?;
        let earlier = descriptor.listing.take();
        let node = descriptor.node.clone();
        let earlier = earlier.filter(|_| cookie > 0);
        let is_new = earlier.is_none();
        let listing = match earlier {
            Some(listing) => listing,
            None if matches!(node, Node::Descriptors) => {
                os.descriptors.share_listing(os.descriptors.list())
            }
            None => os.descriptors.share_listing(os.tree.list(&node)?),
        };
        let mut room = self.memory.bytes_mut(at, length)?;
        for (index, entry) in listing.entries.iter().enumerate().skip(cookie as usize) {
            let header: [u8; 24] = structure(&[
                (0, &(index as u64 + 1).to_le_bytes()),
                (8, &entry.identity.to_le_bytes()),
                (16, &(entry.name.len() as u32).to_le_bytes()),
                (20, &[entry.file_type as u8]),
            ]);
            // WASI wants the last entry cut off where the buffer ends.
            if std::io::Write::write_all(&mut room, &[&header, entry.name.as_bytes()].concat())
                .is_err()
            {
                break;
            }
        }
        let used = length - room.len() as u32;
        os.descriptors.get(fd)?.listing = (used == length).then_some(listing);
        // Not an error number, which `os.walk` and `glob` would take for an empty folder.
        if is_new && !self.host.has_room_for(0) {
            return Err(Stop::OutOfMemory.into());
        }
        Ok(self.memory.write(out, &used.to_le_bytes())?)
    }

    pub(super) fn fd_seek(&mut self, fd: u32, distance: i64, whence: u32, out: u32) -> Handled {
        let os = &mut self.host.os;
        let descriptor = os.descriptors.get(fd)?;
        if is_stream(&descriptor.node) {
            return Err(Errno::NotSeekable.into());
        }
        let from = match whence {
            0 => 0,
            1 => descriptor.offset,
            2 => os.tree.metadata(&descriptor.node)?.size,
            _ => return Err(Errno::Invalid.into()),
        };
        let offset = from.checked_add_signed(distance).filter(|offset| offset.cast_signed() >= 0);
        descriptor.offset = match os.tree.file_type(&descriptor.node)? {
            FileType::Device => 0,
            _ => offset.ok_or(Errno::Invalid)?,
        };
        Ok(self.memory.write(out, &descriptor.offset.to_le_bytes())?)
    }

    pub(super) fn fd_tell(&mut self, fd: u32, out: u32) -> Handled {
        self.fd_seek(fd, 0, 1, out)
    }

    pub(super) fn node(&mut self, fd: u32) -> Result<Node, Errno> {
        Ok(self.host.os.descriptors.get(fd)?.node.clone())
    }
}
