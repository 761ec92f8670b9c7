//! The calls that take a path. There are no links, so their lookup flags mean nothing.
//!
//! - Assumes: the tree confines each path.
//! - Does not trust: paths, flags and addresses.

use super::descriptors::{APPEND, RIGHT_TO_READ, RIGHT_TO_WRITE};
use super::{Handled, Syscall};
use crate::run::OsState;
use crate::vfs::{Descriptor, Errno, FileType, Location, Node};

const CREATE: u32 = 1;
const ONLY_FOLDER: u32 = 2;
const EXCLUSIVE: u32 = 4;
const TRUNCATE: u32 = 8;

fn locate<'p>(os: &mut OsState, fd: u32, path: &'p str) -> Result<Location<'p>, Errno> {
    os.tree.locate(&os.descriptors.get(fd)?.node, path)
}

impl Syscall<'_> {
    fn find(&mut self, fd: u32, at: u32, length: u32) -> Result<Node, Errno> {
        let location = locate(&mut self.host.os, fd, self.memory.path(at, length)?)?;
        self.host.os.tree.at(&location)
    }

    pub(super) fn path_filestat_get(
        &mut self,
        fd: u32,
        _lookup: u32,
        at: u32,
        length: u32,
        out: u32,
    ) -> Handled {
        let node = self.find(fd, at, length)?;
        self.write_filestat(&node, out)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI's signature")]
    pub(super) fn path_filestat_set_times(
        &mut self,
        fd: u32,
        _lookup: u32,
        at: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Handled {
        let node = self.find(fd, at, length)?;
        self.set_times(&node, accessed, modified, which)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI's signature")]
    pub(super) fn path_open(
        &mut self,
        fd: u32,
        _lookup: u32,
        at: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inherited: u64,
        flags: u32,
        out: u32,
    ) -> Handled {
        let os = &mut self.host.os;
        let location = locate(os, fd, self.memory.path(at, length)?)?;
        // Whatever can fail goes first, so that a refused open changes nothing.
        self.memory.bytes(out, 4)?;
        let (number, slot) = os.descriptors.lowest_free()?;
        let (tree, now) = (&mut os.tree, os.clock.wall());
        let node = match tree.at(&location) {
            Ok(_) if how & CREATE != 0 && how & EXCLUSIVE != 0 => return Err(Errno::Exists.into()),
            Err(Errno::NotFound) if how & CREATE != 0 && how & ONLY_FOLDER == 0 => {
                if location.must_be_folder {
                    return Err(Errno::IsFolder.into());
                }
                let (folder, name) = location.in_workspace()?;
                Node::Private(tree.workspace.create_file(folder, name, now)?)
            }
            found => found?,
        };
        let writable = rights & RIGHT_TO_WRITE != 0;
        let changes = writable || how & TRUNCATE != 0;
        match (tree.file_type(&node)?, &node) {
            (FileType::Folder, _) if changes => return Err(Errno::IsFolder.into()),
            (FileType::Folder, _) => {}
            _ if how & ONLY_FOLDER != 0 => return Err(Errno::NotFolder.into()),
            (_, Node::Private(id)) if how & TRUNCATE != 0 => {
                tree.workspace.set_size(*id, 0, now)?
            }
            (_, Node::Packed(..) | Node::Mounted(_)) if changes => {
                return Err(Errno::ReadOnly.into());
            }
            _ => {}
        }
        if let Node::Private(id) = node {
            tree.workspace.retain(id);
        }
        let descriptor = Descriptor::new(node, rights & RIGHT_TO_READ != 0, writable);
        *slot = Some(Descriptor { append: flags & APPEND != 0, ..descriptor });
        Ok(self.memory.write(out, &number.to_le_bytes())?)
    }

    pub(super) fn path_create_directory(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        let os = &mut self.host.os;
        let location = locate(os, fd, self.memory.path(at, length)?)?;
        if os.tree.at(&location).is_ok() {
            return Err(Errno::Exists.into());
        }
        let (folder, name) = location.in_workspace()?;
        os.tree.workspace.create_folder(folder, name, os.clock.wall())?;
        Ok(())
    }

    pub(super) fn path_remove_directory(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        self.remove(fd, at, length, true)
    }

    pub(super) fn path_unlink_file(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        self.remove(fd, at, length, false)
    }

    fn remove(&mut self, fd: u32, at: u32, length: u32, expect_folder: bool) -> Handled {
        let os = &mut self.host.os;
        let location = locate(os, fd, self.memory.path(at, length)?)?;
        os.tree.at(&location)?;
        let (folder, name) = location.in_workspace()?;
        Ok(os.tree.workspace.remove(folder, name, expect_folder, os.clock.wall())?)
    }

    pub(super) fn path_rename(
        &mut self,
        fd: u32,
        at: u32,
        length: u32,
        to_fd: u32,
        to_at: u32,
        to_length: u32,
    ) -> Handled {
        let os = &mut self.host.os;
        let from = locate(os, fd, self.memory.path(at, length)?)?;
        let to = locate(os, to_fd, self.memory.path(to_at, to_length)?)?;
        let moved = os.tree.file_type(&os.tree.at(&from)?)?;
        if to.must_be_folder && moved != FileType::Folder {
            return Err(Errno::NotFolder.into());
        }
        let now = os.clock.wall();
        Ok(os.tree.workspace.rename(from.in_workspace()?, to.in_workspace()?, now)?)
    }
}
