//! Links, which exist only in the tree of names.
//!
//! Each name of a file comes back as an artifact of its own, so each counts against the quotas as a
//! copy would. A symbolic link counts as a file that holds its target.
//!
//! - Assumes: a name is one part of a path.
//! - Does not trust: what a target says. Only `lookup` reads it.

use super::{InodeId, InodeKind, Workspace};
use crate::fault::Errno;
use crate::metadata::Timestamp;

pub(super) const LONGEST_TARGET: usize = 4096;

impl Workspace {
    pub fn link_target(&self, id: InodeId) -> Option<&str> {
        if let InodeKind::Link(target) = &self.inodes.get(&id)?.kind { Some(target) } else { None }
    }

    pub fn create_symbolic_link(
        &mut self,
        (folder, name): (InodeId, &str),
        target: &str,
        now: Timestamp,
    ) -> Result<(), Errno> {
        if target.is_empty() || target.contains('\0') {
            return Err(Errno::NotFound);
        } else if target.len() > LONGEST_TARGET {
            return Err(Errno::NameTooLong);
        }
        self.create(folder, name, InodeKind::Link(target.into()), now).map(drop)
    }

    pub fn create_hard_link(
        &mut self,
        (folder, name): (InodeId, &str),
        id: InodeId,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let kind = &self.inode(id)?.kind;
        if !matches!(kind, InodeKind::File { .. } | InodeKind::Link(_)) {
            return Err(Errno::NotPermitted);
        }
        self.check_new_name(folder, name, kind)?;
        self.inode_mut(id)?.changed_in = self.generation;
        self.attach(folder, name, id, now)
    }
}
