//! The calls on links and modes.
//!
//! - Assumes: the tree confines each path, whatever a link says.
//! - Does not trust: paths, targets, flags and addresses.

use super::{Handled, Syscall};
use wardian_vfs::{Errno, LastLink, Location, Node};

impl Syscall<'_> {
    pub(super) fn path_symlink(
        &mut self,
        target_at: u32,
        target_length: u32,
        fd: u32,
        at: u32,
        length: u32,
    ) -> Handled {
        let location = self.locate_new_link(fd, at, length)?;
        let target = self.memory.path(target_at, target_length)?;
        let os = &mut self.host.os;
        let place = os.tree.vacant(&location)?;
        Ok(os.tree.workspace.create_symbolic_link(place, target, os.clock.wall())?)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI's signature")]
    pub(super) fn path_link(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
        to_fd: u32,
        to_at: u32,
        to_length: u32,
    ) -> Handled {
        let node = self.find(fd, lookup, at, length)?;
        let location = self.locate_new_link(to_fd, to_at, to_length)?;
        let os = &mut self.host.os;
        let place = os.tree.vacant(&location)?;
        let Node::Private(id) = node else { return Err(Errno::OtherDevice.into()) };
        Ok(os.tree.workspace.create_hard_link(place, id, os.clock.wall())?)
    }

    fn locate_new_link(&mut self, fd: u32, at: u32, length: u32) -> Result<Location, Errno> {
        let location = self.locate(fd, at, length, LastLink::Keep)?;
        if location.must_be_folder {
            return self.host.os.tree.vacant(&location).and(Err(Errno::NotFound));
        }
        Ok(location)
    }

    pub(super) fn path_readlink(
        &mut self,
        fd: u32,
        at: u32,
        length: u32,
        buffer: u32,
        room: u32,
        out: u32,
    ) -> Handled {
        let target = match self.find(fd, 0, at, length)? {
            Node::Private(id) => self.host.os.tree.workspace.link_target(id),
            _ => None,
        };
        let target = target.ok_or(Errno::Invalid)?.as_bytes();
        let count = room.min(target.len() as u32);
        self.memory.write(buffer, &target[..count as usize])?;
        Ok(self.memory.write(out, &count.to_le_bytes())?)
    }

    pub(super) fn fd_set_mode(&mut self, fd: u32, mode: u32) -> Handled {
        let node = self.node(fd)?;
        self.set_mode(&node, mode)
    }

    pub(super) fn path_set_mode(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
        mode: u32,
    ) -> Handled {
        let node = self.find(fd, lookup, at, length)?;
        self.set_mode(&node, mode)
    }

    fn set_mode(&mut self, node: &Node, mode: u32) -> Handled {
        match node {
            Node::Private(id) => Ok(self.host.os.tree.workspace.set_mode(*id, mode as u16)?),
            Node::Device(_) | Node::Pipe(_) => Err(Errno::NotPermitted.into()),
            _ => Err(Errno::ReadOnly.into()),
        }
    }
}
