//! The calls that take a path.
//!
//! - Assumes: the tree confines each path.
//! - Does not trust: paths, flags and addresses.

use super::descriptors::{RIGHT_TO_READ, RIGHT_TO_WRITE};
use super::{Handled, Syscall};
use wardian_run::Stop;
use wardian_vfs::{
    CURRENT_DIRECTORY, Errno, FileType, LastLink, Location, Node, OpenFile, Permission, identity,
};

const CREATE: u32 = 1;
const ONLY_FOLDER: u32 = 2;
const EXCLUSIVE: u32 = 4;
const TRUNCATE: u32 = 8;

/// The one lookup flag.
const FOLLOW: u32 = 1;

impl Syscall<'_> {
    pub(super) fn locate(
        &mut self,
        fd: u32,
        at: u32,
        length: u32,
        last: LastLink,
    ) -> Result<Location, Errno> {
        let path = self.memory.path(at, length)?;
        let os = &mut self.host.os;
        let start = match fd {
            CURRENT_DIRECTORY => &os.descriptors.directory,
            _ => &os.descriptors.get(fd)?.node,
        };
        os.tree.locate(start, path, last)
    }

    /// A slash after a link's name asks for what it leads to.
    fn look_up(&mut self, fd: u32, lookup: u32, at: u32, length: u32) -> Result<Location, Errno> {
        let follows = lookup & FOLLOW != 0 || self.memory.path(at, length)?.ends_with('/');
        self.locate(fd, at, length, if follows { LastLink::Follow } else { LastLink::Keep })
    }

    pub(super) fn find(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
    ) -> Result<Node, Errno> {
        let location = self.look_up(fd, lookup, at, length)?;
        self.at_or_script(&location, at, length)
    }

    fn at_or_script(&mut self, location: &Location, at: u32, length: u32) -> Result<Node, Errno> {
        match (self.at(location), &self.host.os.script) {
            (Err(Errno::NotFound), Some(script)) => {
                script.at(self.memory.path(at, length)?, location).ok_or(Errno::NotFound)
            }
            (found, _) => found,
        }
    }

    /// An entry of `/dev/fd` leads to what the process has open.
    pub(super) fn at(&mut self, location: &Location) -> Result<Node, Errno> {
        match self.host.os.tree.at(location)? {
            Node::Descriptor(fd) => self.node(fd).or(Err(Errno::NotFound)),
            node => Ok(node),
        }
    }

    /// As `chdir`.
    pub(super) fn path_enter(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        let folder = self.find(fd, FOLLOW, at, length)?;
        self.host.os.tree.metadata(&folder)?.require_to_enter()?;
        self.host.os.descriptors.directory = folder;
        Ok(())
    }

    pub(super) fn path_of_directory(&mut self, buffer: u32, room: u32, out: u32) -> Handled {
        let os = &self.host.os;
        let path = os.tree.path_of(&os.descriptors.directory)?;
        if path.len() > room as usize {
            return Err(Errno::TooSmall.into());
        }
        self.memory.write(buffer, path.as_bytes())?;
        Ok(self.memory.write(out, &(path.len() as u32).to_le_bytes())?)
    }

    pub(super) fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
        out: u32,
    ) -> Handled {
        let node = self.find(fd, lookup, at, length)?;
        self.write_filestat(&node, out)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI's signature")]
    pub(super) fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        which: u32,
    ) -> Handled {
        let node = self.find(fd, lookup, at, length)?;
        self.set_times(&node, accessed, modified, which)
    }

    #[expect(clippy::too_many_arguments, reason = "WASI's signature")]
    pub(super) fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        at: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inherited: u64,
        flags: u32,
        out: u32,
    ) -> Handled {
        let must_be_new = how & CREATE != 0 && how & EXCLUSIVE != 0;
        let location = self.look_up(fd, if must_be_new { 0 } else { lookup }, at, length)?;
        // Whatever can fail goes first, so that a refused open changes nothing.
        self.memory.bytes(out, 4)?;
        let readable = rights & RIGHT_TO_READ != 0;
        let writable = rights & RIGHT_TO_WRITE != 0;
        let changes = writable || how & TRUNCATE != 0;
        // A program may write a file of the script's name, which then hides it.
        let found = match changes || how & CREATE != 0 {
            true => self.at(&location),
            false => self.at_or_script(&location, at, length),
        };
        let os = &mut self.host.os;
        let number = os.descriptors.number_for_new_file()?;
        let tree = &mut os.tree;
        let now = os.clock.wall();
        let node = match found {
            Ok(_) if must_be_new => return Err(Errno::Exists.into()),
            Err(Errno::NotFound) if how & CREATE != 0 && how & ONLY_FOLDER == 0 => {
                if location.must_be_folder {
                    return Err(Errno::IsFolder.into());
                }
                let (folder, name) = tree.changeable(&location)?;
                Node::Private(tree.workspace.create_file(folder, name, now)?)
            }
            found => found?,
        };
        let found = tree.metadata(&node)?;
        match (found.file_type, &node) {
            (FileType::Folder, _) if changes => return Err(Errno::IsFolder.into()),
            (FileType::Folder, _) => {}
            _ if how & ONLY_FOLDER != 0 => return Err(Errno::NotFolder.into()),
            (FileType::Link, _) => return Err(Errno::Loop.into()),
            (_, Node::Packed(..) | Node::Mounted(_) | Node::Script(_)) if changes => {
                return Err(Errno::ReadOnly.into());
            }
            _ if changes => found.require(Permission::Write)?,
            _ => {}
        }
        if readable {
            found.require(Permission::Read)?;
        }
        let node = if self.host.processes.is_first_running() { tree.lasting(node) } else { node };
        let is_script = matches!(node, Node::Script(_));
        let mut file = OpenFile::new(node, readable, writable);
        super::descriptors::set_flags(&mut file, flags);
        match file.node {
            Node::Private(id) if found.file_type == FileType::Pipe => {
                os.descriptors.join_named_pipe(id, &mut file);
                self.host.processes.announce(identity(&file.node));
            }
            Node::Private(id) => {
                // A fresh run's first slice then never waits for a disk, and may be an event loop's.
                self.host.deadline.end_slice();
                if how & TRUNCATE != 0 {
                    tree.workspace.set_size(id, 0, now)?;
                }
                tree.workspace.retain(id);
            }
            _ => {}
        }
        os.descriptors.insert(number, file);
        if is_script && !self.host.has_room_for(0) {
            return Err(Stop::OutOfMemory.into());
        }
        Ok(self.memory.write(out, &number.to_le_bytes())?)
    }

    pub(super) fn path_create_directory(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        let location = self.locate(fd, at, length, LastLink::Keep)?;
        let os = &mut self.host.os;
        let (folder, name) = os.tree.vacant(&location)?;
        os.tree.workspace.create_folder(folder, name, os.clock.wall())?;
        Ok(())
    }

    pub(super) fn path_create_pipe(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        let location = self.locate(fd, at, length, LastLink::Keep)?;
        let os = &mut self.host.os;
        let place = os.tree.vacant(&location)?;
        Ok(os.tree.workspace.create_pipe(place, os.clock.wall())?)
    }

    pub(super) fn path_remove_directory(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        self.remove(fd, at, length, true)
    }

    pub(super) fn path_unlink_file(&mut self, fd: u32, at: u32, length: u32) -> Handled {
        self.remove(fd, at, length, false)
    }

    fn remove(&mut self, fd: u32, at: u32, length: u32, expect_folder: bool) -> Handled {
        let location = self.locate(fd, at, length, LastLink::Keep)?;
        let os = &mut self.host.os;
        os.tree.at(&location)?;
        let (folder, name) = os.tree.changeable(&location)?;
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
        let from = self.locate(fd, at, length, LastLink::Keep)?;
        let to = self.locate(to_fd, to_at, to_length, LastLink::Keep)?;
        let os = &mut self.host.os;
        let moved = os.tree.file_type(&os.tree.at(&from)?)?;
        if to.must_be_folder && moved != FileType::Folder {
            return Err(Errno::NotFolder.into());
        }
        let from = os.tree.changeable(&from)?;
        let to = os.tree.changeable(&to)?;
        Ok(os.tree.workspace.rename(from, to, os.clock.wall())?)
    }
}
