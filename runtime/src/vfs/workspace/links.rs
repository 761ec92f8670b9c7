//! Links, which exist only in the tree of names.
//!
//! Each name of a file comes back as an artifact of its own, so each counts against the quotas as a
//! copy would. A symbolic link counts as a file that holds its target.
//!
//! - Assumes: a target has at most 4,096 bytes.
//! - Does not trust: what a target says. Only `lookup` reads it.

use super::{InodeId, Kind, Workspace};
use crate::vfs::fault::Errno;
use crate::vfs::metadata::Timestamp;

impl Workspace {
    pub fn link_target(&self, id: InodeId) -> Option<&str> {
        if let Kind::Link(target) = &self.inodes.get(&id)?.kind { Some(target) } else { None }
    }

    pub fn create_symbolic_link(
        &mut self,
        (folder, name): (InodeId, &str),
        target: &str,
        now: Timestamp,
    ) -> Result<(), Errno> {
        if target.is_empty() || target.contains('\0') {
            return Err(Errno::NotFound);
        }
        self.create(folder, name, Kind::Link(target.into()), now).map(drop)
    }

    pub fn create_hard_link(
        &mut self,
        (folder, name): (InodeId, &str),
        id: InodeId,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let kind = &self.inode(id)?.kind;
        if !matches!(kind, Kind::File { .. } | Kind::Link(_)) {
            return Err(Errno::NotPermitted);
        }
        self.check_new_name(folder, name, kind)?;
        self.inode_mut(id)?.changed_in = self.generation;
        self.attach(folder, name, id, now)
    }

    /// Removes the symbolic link of this name, or those in the folder of this name.
    pub fn remove_links_at(&mut self, folder: InodeId, name: &str, now: Timestamp) {
        let Ok(id) = self.child(folder, name) else { return };
        let inside = self.children(id).into_iter().flatten().map(|(name, _)| (id, name.clone()));
        for (folder, name) in inside.chain([(folder, name.into())]).collect::<Vec<_>>() {
            if self.child(folder, &name).is_ok_and(|id| self.link_target(id).is_some()) {
                let _ = self.remove(folder, &name, false, now);
            }
        }
    }
}
