//! Operations on the tree of names, within the quotas on entries and depth.
//!
//! - Assumes: a name is one part of a path, and is not `.` or `..`.
//! - Does not trust: its length, and what a rename would do to the depth.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Inode, InodeId, InodeKind, SCRATCH, Timestamp, Workspace};
use crate::fault::Errno;
use wardian_data::LONGEST_NAME;

impl Workspace {
    pub fn children(&self, folder: InodeId) -> Result<&BTreeMap<Arc<str>, InodeId>, Errno> {
        match &self.inode(folder)?.kind {
            InodeKind::Folder(children) => Ok(children),
            _ => Err(Errno::NotFolder),
        }
    }

    pub fn child(&self, folder: InodeId, name: &str) -> Result<InodeId, Errno> {
        self.children(folder)?.get(name).copied().ok_or(Errno::NotFound)
    }

    pub fn create_file(
        &mut self,
        folder: InodeId,
        name: &str,
        now: Timestamp,
    ) -> Result<InodeId, Errno> {
        self.create(folder, name, InodeKind::File { size: 0, blob: None }, now)
    }

    pub fn create_folder(
        &mut self,
        folder: InodeId,
        name: &str,
        now: Timestamp,
    ) -> Result<InodeId, Errno> {
        self.create(folder, name, InodeKind::Folder(BTreeMap::new()), now)
    }

    pub fn create_pipe(
        &mut self,
        (folder, name): (InodeId, &str),
        now: Timestamp,
    ) -> Result<(), Errno> {
        self.create(folder, name, InodeKind::Pipe, now).map(drop)
    }

    pub(super) fn create(
        &mut self,
        folder: InodeId,
        name: &str,
        kind: InodeKind,
        now: Timestamp,
    ) -> Result<InodeId, Errno> {
        self.check_new_name(folder, name, &kind)?;
        self.bytes += kind.bytes();
        self.entries += 1;
        self.last_id += 1;
        self.link_bytes += kind.link_bytes();
        Arc::make_mut(&mut self.inodes)
            .insert(self.last_id, Inode::new(kind, now, self.generation));
        self.attach(folder, name, self.last_id, now)?;
        Ok(self.last_id)
    }

    pub(super) fn check_new_name(
        &self,
        folder: InodeId,
        name: &str,
        kind: &InodeKind,
    ) -> Result<(), Errno> {
        if self.children(folder)?.contains_key(name) {
            return Err(Errno::Exists);
        }
        self.check_place(folder, name, usize::from(matches!(kind, InodeKind::Folder(_))))?;
        if self.entries >= self.quota.entries || kind.bytes() > self.quota.bytes - self.bytes {
            return Err(Errno::NoSpace);
        }
        Ok(())
    }

    /// `None` for the two roots.
    pub fn parent(&self, folder: InodeId) -> Result<Option<InodeId>, Errno> {
        let inode = self.inode(folder)?;
        if inode.names == 0 { Err(Errno::NotFound) } else { Ok(inode.parent) }
    }

    pub fn remove(
        &mut self,
        folder: InodeId,
        name: &str,
        expect_folder: bool,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let id = self.child(folder, name)?;
        match (&self.inode(id)?.kind, expect_folder) {
            (InodeKind::Mount(mounted), _) if !mounted.is_missing() => return Err(Errno::ReadOnly),
            (InodeKind::File { .. } | InodeKind::Link(_) | InodeKind::Pipe, true) => {
                return Err(Errno::NotFolder);
            }
            (InodeKind::Folder(_), false) => return Err(Errno::IsFolder),
            (InodeKind::Folder(children), true) if !children.is_empty() => {
                return Err(Errno::NotEmpty);
            }
            _ => {}
        }
        self.detach(folder, name, now)?;
        self.free_if_unused(id);
        Ok(())
    }

    /// With all that it holds.
    pub fn remove_all(&mut self, folder: InodeId, name: &str, now: Timestamp) -> Result<(), Errno> {
        let id = self.child(folder, name)?;
        let inside = self.children(id).ok().map(|all| all.keys().cloned().collect::<Vec<_>>());
        inside.iter().flatten().try_for_each(|name| self.remove_all(id, name, now))?;
        self.remove(folder, name, inside.is_some(), now)
    }

    pub fn rename(
        &mut self,
        (from_folder, from_name): (InodeId, &str),
        (to_folder, to_name): (InodeId, &str),
        now: Timestamp,
    ) -> Result<(), Errno> {
        let id = self.child(from_folder, from_name)?;
        let replaced = self.children(to_folder)?.get(to_name).copied();
        if replaced == Some(id) {
            return Ok(());
        }
        if self.mounted(id).is_some() {
            return Err(Errno::ReadOnly);
        }
        if self.ancestry(to_folder).any(|ancestor| ancestor == id) {
            return Err(Errno::Invalid);
        }
        let moved = self.subtree(id);
        let folders = moved.iter().filter(|(id, _)| self.children(*id).is_ok());
        self.check_place(to_folder, to_name, folders.map(|(_, depth)| *depth).max().unwrap_or(0))?;
        if replaced.is_some() {
            self.remove(to_folder, to_name, self.children(id).is_ok(), now)?;
        }
        self.detach(from_folder, from_name, now)?;
        for (id, _) in moved {
            self.inode_mut(id)?.changed_in = self.generation;
        }
        self.attach(to_folder, to_name, id, now)
    }

    /// Whether `folder` can take `name`, with `levels` of folders in it.
    fn check_place(&self, folder: InodeId, name: &str, levels: usize) -> Result<(), Errno> {
        if !self.quota.enabled {
            Err(Errno::ReadOnly)
        } else if name.len() > LONGEST_NAME {
            Err(Errno::NameTooLong)
        } else if self.ancestry(folder).last().is_none_or(|top| top > SCRATCH) {
            Err(Errno::NotFound)
        } else if self.ancestry(folder).skip(1).count() + levels > self.quota.depth {
            Err(Errno::NoSpace)
        } else {
            Ok(())
        }
    }

    /// `id`, its parent, and so on up.
    fn ancestry(&self, id: InodeId) -> impl Iterator<Item = InodeId> {
        std::iter::successors(Some(id), |id| self.inodes.get(id)?.parent)
    }

    /// `id` at depth 1, and everything below it.
    fn subtree(&self, id: InodeId) -> Vec<(InodeId, usize)> {
        let mut found = vec![(id, 1)];
        let mut next = 0;
        while let Some(&(id, depth)) = found.get(next) {
            let children = self.children(id).into_iter().flatten();
            found.extend(children.map(|(_, child)| (*child, depth + 1)));
            next += 1;
        }
        found
    }

    /// Only a name beyond the first is charged here.
    pub(super) fn attach(
        &mut self,
        folder: InodeId,
        name: &str,
        id: InodeId,
        now: Timestamp,
    ) -> Result<(), Errno> {
        self.children_mut(folder)?.insert(name.into(), id);
        let inode = self.inode_mut(id)?;
        inode.parent = Some(folder);
        inode.names += 1;
        if let (2.., bytes) = (inode.names, inode.kind.bytes()) {
            self.bytes += bytes;
            self.entries += 1;
        }
        self.mark_changed(folder, now)
    }

    fn detach(&mut self, folder: InodeId, name: &str, now: Timestamp) -> Result<(), Errno> {
        let id = self.children_mut(folder)?.remove(name).ok_or(Errno::NotFound)?;
        let inode = self.inode_mut(id)?;
        inode.parent = None;
        inode.names -= 1;
        if let (1.., bytes) = (inode.names, inode.kind.bytes()) {
            self.bytes -= bytes;
            self.entries -= 1;
        }
        self.mark_changed(folder, now)
    }

    fn children_mut(&mut self, folder: InodeId) -> Result<&mut BTreeMap<Arc<str>, InodeId>, Errno> {
        match &mut self.inode_mut(folder)?.kind {
            InodeKind::Folder(children) => Ok(children),
            _ => Err(Errno::NotFolder),
        }
    }
}
