//! The calls that take a path. There are no links, so their lookup flags mean nothing.

use super::descriptors::{APPEND, RIGHT_TO_READ, RIGHT_TO_WRITE};
use super::table::Descriptor;
use super::{Answer, Call};
use crate::python::guest::World;
use crate::python::tree::{FileType, Node, Place};
use crate::workspace::Errno;

const CREATE: u32 = 1;
const ONLY_FOLDER: u32 = 2;
const EXCLUSIVE: u32 = 4;
const TRUNCATE: u32 = 8;

fn locate<'p>(world: &mut World, fd: u32, path: &'p str) -> Result<Place<'p>, Errno> {
    world.tree.locate(&world.descriptors.get(fd)?.node, path)
}

impl Call<'_> {
    fn find(&mut self, fd: u32, at: u32, length: u32) -> Result<Node, Errno> {
        let place = locate(&mut self.guest.world, fd, self.memory.path(at, length)?)?;
        self.guest.world.tree.at(&place)
    }

    pub(super) fn path_filestat_get(
        &mut self,
        fd: u32,
        _lookup: u32,
        at: u32,
        length: u32,
        out: u32,
    ) -> Answer {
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
    ) -> Answer {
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
    ) -> Answer {
        let world = &mut self.guest.world;
        let place = locate(world, fd, self.memory.path(at, length)?)?;
        // Whatever can fail goes first, so that a refused open changes nothing.
        self.memory.bytes(out, 4)?;
        let (number, slot) = world.descriptors.vacancy()?;
        let (tree, now) = (&mut world.tree, world.clock.wall());
        let node = match tree.at(&place) {
            Ok(_) if how & CREATE != 0 && how & EXCLUSIVE != 0 => return Err(Errno::Exists.into()),
            Err(Errno::NotFound) if how & CREATE != 0 && how & ONLY_FOLDER == 0 => {
                if place.must_be_folder {
                    return Err(Errno::IsFolder.into());
                }
                let (folder, name) = place.in_workspace()?;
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

    pub(super) fn path_create_directory(&mut self, fd: u32, at: u32, length: u32) -> Answer {
        let world = &mut self.guest.world;
        let place = locate(world, fd, self.memory.path(at, length)?)?;
        if world.tree.at(&place).is_ok() {
            return Err(Errno::Exists.into());
        }
        let (folder, name) = place.in_workspace()?;
        world.tree.workspace.create_folder(folder, name, world.clock.wall())?;
        Ok(())
    }

    pub(super) fn path_remove_directory(&mut self, fd: u32, at: u32, length: u32) -> Answer {
        self.remove(fd, at, length, true)
    }

    pub(super) fn path_unlink_file(&mut self, fd: u32, at: u32, length: u32) -> Answer {
        self.remove(fd, at, length, false)
    }

    fn remove(&mut self, fd: u32, at: u32, length: u32, expect_folder: bool) -> Answer {
        let world = &mut self.guest.world;
        let place = locate(world, fd, self.memory.path(at, length)?)?;
        world.tree.at(&place)?;
        let (folder, name) = place.in_workspace()?;
        Ok(world.tree.workspace.remove(folder, name, expect_folder, world.clock.wall())?)
    }

    pub(super) fn path_rename(
        &mut self,
        fd: u32,
        at: u32,
        length: u32,
        to_fd: u32,
        to_at: u32,
        to_length: u32,
    ) -> Answer {
        let world = &mut self.guest.world;
        let from = locate(world, fd, self.memory.path(at, length)?)?;
        let to = locate(world, to_fd, self.memory.path(to_at, to_length)?)?;
        let moved = world.tree.file_type(&world.tree.at(&from)?)?;
        if to.must_be_folder && moved != FileType::Folder {
            return Err(Errno::NotFolder.into());
        }
        let now = world.clock.wall();
        Ok(world.tree.workspace.rename(from.in_workspace()?, to.in_workspace()?, now)?)
    }
}
