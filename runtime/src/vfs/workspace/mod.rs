//! A run's private files.
//!
//! Names, folders and times live in memory, and only contents go to the disk, under numbers. So no
//! name that a guest chose reaches the host's file system, there are no links to follow, the
//! quotas are exact, and a copy of a workspace costs no I/O.
//!
//! - Assumes: an inode's number comes from this workspace.
//! - Does not trust: names, sizes and times.

mod content;
mod directory;
mod mount;
mod names;
mod store;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use directory::{PrivateDirectory, sweep};
pub(crate) use mount::Mounted;
use store::{Blob, Store};
pub(crate) use transfer::{BYTES_PER_STEP, Refusal};

use super::fault::Errno;
use crate::data::{LONGEST_NAME, policy};

pub(crate) type InodeId = u64;
/// Nanoseconds since 1970.
pub(crate) type Timestamp = u64;

/// The working directory, whose new files come back as artifacts.
pub(crate) const WORK: InodeId = 1;
/// `/tmp`, which shares the quotas and gives no artifacts.
pub(crate) const SCRATCH: InodeId = 2;

#[derive(Clone)]
pub(crate) struct Workspace {
    quota: Quota,
    inodes: BTreeMap<InodeId, Inode>,
    last_id: InodeId,
    bytes: u64,
    store: Store,
    /// A file is an artifact if it changed in the current generation.
    generation: u64,
}

#[derive(Clone, Copy)]
struct Quota {
    enabled: bool,
    bytes: u64,
    entries: usize,
    depth: usize,
}

#[derive(Clone)]
struct Inode {
    kind: Kind,
    /// `None` for the two roots, and for what was deleted but is still open.
    parent: Option<InodeId>,
    descriptors: u32,
    accessed: Timestamp,
    modified: Timestamp,
    changed_in: u64,
}

#[derive(Clone)]
enum Kind {
    Folder(BTreeMap<Arc<str>, InodeId>),
    /// An empty file needs no blob.
    File {
        size: u64,
        blob: Option<Arc<Blob>>,
    },
    Mount(Mounted),
}

#[derive(Clone, Copy)]
pub(crate) struct Metadata {
    pub is_folder: bool,
    pub size: u64,
    pub accessed: Timestamp,
    pub modified: Timestamp,
}

impl Workspace {
    pub fn new(policy: &policy::Workspace, now: Timestamp) -> Self {
        let root = || Inode::new(Kind::Folder(BTreeMap::new()), None, now, 0);
        Self {
            quota: Quota {
                enabled: policy.enabled,
                bytes: policy.size,
                entries: policy.entries as usize,
                depth: policy.depth as usize,
            },
            inodes: BTreeMap::from([(WORK, root()), (SCRATCH, root())]),
            last_id: SCRATCH,
            bytes: 0,
            store: Store::default(),
            generation: 0,
        }
    }

    pub fn metadata(&self, id: InodeId) -> Result<Metadata, Errno> {
        let inode = self.inode(id)?;
        let (is_folder, size) = match &inode.kind {
            Kind::Folder(_) => (true, 4096),
            Kind::File { size, .. } => (false, *size),
            Kind::Mount(mounted) => return mounted.metadata(),
        };
        Ok(Metadata { is_folder, size, accessed: inode.accessed, modified: inode.modified })
    }

    /// About what the tree takes, with every name at its longest.
    pub fn memory_bytes(&self) -> u64 {
        (self.inodes.len() * (2 * size_of::<Inode>() + LONGEST_NAME + 64)) as u64
    }

    pub fn mounted(&self, id: InodeId) -> Option<&Mounted> {
        if let Kind::Mount(mounted) = &self.inodes.get(&id)?.kind { Some(mounted) } else { None }
    }

    pub fn set_times(
        &mut self,
        id: InodeId,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
    ) -> Result<(), Errno> {
        let inode = self.inode_mut(id)?;
        inode.accessed = accessed.unwrap_or(inode.accessed);
        inode.modified = modified.unwrap_or(inode.modified);
        Ok(())
    }

    /// Keeps an inode, and its share of the quotas, until [`release`](Self::release).
    pub fn retain(&mut self, id: InodeId) {
        if let Ok(inode) = self.inode_mut(id) {
            inode.descriptors += 1;
        }
    }

    pub fn release(&mut self, id: InodeId) {
        if let Ok(inode) = self.inode_mut(id) {
            inode.descriptors -= 1;
            self.free_if_unused(id);
        }
    }

    fn free_if_unused(&mut self, id: InodeId) {
        let is_unused = |inode: &Inode| inode.parent.is_none() && inode.descriptors == 0;
        if id > SCRATCH
            && self.inodes.get(&id).is_some_and(is_unused)
            && let Some(Inode { kind: Kind::File { size, blob }, .. }) = self.inodes.remove(&id)
        {
            self.bytes -= size;
            blob.into_iter().for_each(|blob| self.store.discard(blob));
        }
    }

    fn inode(&self, id: InodeId) -> Result<&Inode, Errno> {
        self.inodes.get(&id).ok_or(Errno::NotFound)
    }

    fn inode_mut(&mut self, id: InodeId) -> Result<&mut Inode, Errno> {
        self.inodes.get_mut(&id).ok_or(Errno::NotFound)
    }

    fn mark_changed(&mut self, id: InodeId, now: Timestamp) -> Result<(), Errno> {
        let generation = self.generation;
        let inode = self.inode_mut(id)?;
        // The import system trusts a folder whose time has not moved, even under a fixed clock.
        let is_folder = matches!(inode.kind, Kind::Folder(_));
        let least = if is_folder { inode.modified.saturating_add(1000) } else { 0 };
        inode.modified = now.max(least);
        inode.changed_in = generation;
        Ok(())
    }
}

impl Inode {
    fn new(kind: Kind, parent: Option<InodeId>, now: Timestamp, changed_in: u64) -> Self {
        Self { kind, parent, descriptors: 0, accessed: now, modified: now, changed_in }
    }
}
