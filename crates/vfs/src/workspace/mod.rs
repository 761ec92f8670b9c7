//! A run's private files.
//!
//! Names, folders, links, modes and times live in memory, and only contents go to the disk, under
//! numbers. So no name or link that a guest chose reaches the host's file system, the quotas are
//! exact, and a copy of a workspace costs no I/O.
//!
//! - Assumes: an inode's number comes from this workspace.
//! - Does not trust: names, sizes and times.

mod changes;
mod content;
mod directory;
mod links;
mod listing;
mod merge;
mod mount;
mod names;
mod saved;
mod store;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use changes::{Change, TooLong};
pub use directory::{PrivateDirectory, sweep};
pub use merge::Conflict;
pub use mount::Mounted;
pub use saved::{Content, Contents, SavedWorkspace, mounted_again};
pub use store::SharedDirectory;
use store::{Blob, Store};
pub use transfer::BYTES_PER_STEP;
pub(crate) use transfer::about;

use super::fault::Errno;
pub use super::metadata::Timestamp;
use super::metadata::{FileType, Metadata};
use wardian_data::{LONGEST_NAME, policy};

pub type InodeId = u64;

/// The working directory, whose new files come back as artifacts.
pub const WORK: InodeId = 1;
/// `/tmp`, which shares the quotas and gives no artifacts.
pub const SCRATCH: InodeId = 2;

#[derive(Clone)]
pub struct Workspace {
    quota: Quota,
    /// Copies share it until one of them changes it.
    inodes: Arc<BTreeMap<InodeId, Inode>>,
    last_id: InodeId,
    /// What counts against the quotas.
    bytes: u64,
    entries: usize,
    /// The part of `bytes` that is in memory.
    link_bytes: u64,
    store: Store,
    /// A file is an artifact if it changed in the current generation.
    generation: u64,
    /// The last one in which anything did.
    changed_in: u64,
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
    kind: InodeKind,
    /// The folder that holds a folder. `None` for the two roots.
    parent: Option<InodeId>,
    /// Zero for what was deleted but is still open.
    names: u32,
    mode: u16,
    descriptors: u32,
    accessed: Timestamp,
    modified: Timestamp,
    changed_in: u64,
}

#[derive(Clone)]
enum InodeKind {
    Folder(BTreeMap<Arc<str>, InodeId>),
    /// An empty file needs no blob.
    File {
        size: u64,
        blob: Option<Arc<Blob>>,
    },
    Link(Arc<str>),
    Mount(Mounted),
    /// Only its name. The table of descriptors holds what is in it.
    Pipe,
}

impl Workspace {
    pub fn new(policy: &policy::Workspace, now: Timestamp) -> Self {
        let root = || Inode { names: 1, ..Inode::new(InodeKind::Folder(BTreeMap::new()), now, 0) };
        Self {
            quota: Quota {
                enabled: policy.enabled,
                bytes: policy.size,
                entries: policy.entries as usize,
                depth: policy.depth as usize,
            },
            inodes: BTreeMap::from([(WORK, root()), (SCRATCH, root())]).into(),
            last_id: SCRATCH,
            bytes: 0,
            entries: 0,
            link_bytes: 0,
            store: Store::default(),
            generation: 0,
            changed_in: 0,
        }
    }

    /// For a session's, before it has any file.
    pub fn keep_files_in(&mut self, directory: &SharedDirectory) {
        self.store = Store::inside(directory);
    }

    pub fn metadata(&self, id: InodeId) -> Result<Metadata, Errno> {
        let &Inode { ref kind, mode, names, accessed, modified, .. } = self.inode(id)?;
        let size = match kind {
            InodeKind::Folder(_) => 4096,
            InodeKind::Mount(mounted) => return mounted.metadata(),
            _ => kind.bytes(),
        };
        let file_type = kind.file_type();
        Ok(Metadata { file_type, size, mode, names, is_own: true, accessed, modified })
    }

    /// About what the tree takes, with every name at its longest.
    pub fn memory_bytes(&self) -> u64 {
        ((self.entries + 2) * (2 * size_of::<Inode>() + LONGEST_NAME + 64)) as u64 + self.link_bytes
    }

    pub fn set_mode(&mut self, id: InodeId, mode: u16) -> Result<(), Errno> {
        match self.inode_mut(id)? {
            Inode { kind: InodeKind::Link(_), .. } => return Err(Errno::NotSupported),
            inode => inode.mode = mode & 0o7777,
        }
        Ok(())
    }

    pub fn mounted(&self, id: InodeId) -> Option<&Mounted> {
        if let InodeKind::Mount(mounted) = &self.inodes.get(&id)?.kind {
            Some(mounted)
        } else {
            None
        }
    }

    /// The paths of the mounts whose source is gone.
    pub fn missing_mounts(&self) -> Vec<String> {
        let is_missing = |id| self.mounted(id).is_some_and(Mounted::is_missing);
        self.list(is_missing).files.into_iter().map(|(path, _)| path).collect()
    }

    pub fn has_mounts(&self) -> bool {
        self.inodes.values().any(|inode| matches!(inode.kind, InodeKind::Mount(_)))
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
        let is_unused = |inode: &Inode| inode.names == 0 && inode.descriptors == 0;
        if self.inodes.get(&id).is_some_and(is_unused)
            && let Some(Inode { kind, .. }) = Arc::make_mut(&mut self.inodes).remove(&id)
        {
            self.bytes -= kind.bytes();
            self.entries -= 1;
            self.link_bytes -= kind.link_bytes();
            if let InodeKind::File { blob: Some(blob), .. } = kind {
                self.store.discard(blob);
            }
        }
    }

    fn inode(&self, id: InodeId) -> Result<&Inode, Errno> {
        self.inodes.get(&id).ok_or(Errno::NotFound)
    }

    fn inode_mut(&mut self, id: InodeId) -> Result<&mut Inode, Errno> {
        Arc::make_mut(&mut self.inodes).get_mut(&id).ok_or(Errno::NotFound)
    }

    fn mark_changed(&mut self, id: InodeId, now: Timestamp) -> Result<(), Errno> {
        let generation = self.generation;
        self.changed_in = generation;
        let inode = self.inode_mut(id)?;
        // The import system trusts a folder whose time has not moved, even under a fixed clock.
        let is_folder = matches!(inode.kind, InodeKind::Folder(_));
        let least = if is_folder { inode.modified.saturating_add(1000) } else { 0 };
        inode.modified = now.max(least);
        inode.changed_in = generation;
        Ok(())
    }
}

impl Inode {
    fn new(kind: InodeKind, now: Timestamp, changed_in: u64) -> Self {
        let mode = kind.file_type().usual_mode();
        let accessed = now;
        let modified = now;
        Self { kind, parent: None, names: 0, mode, descriptors: 0, accessed, modified, changed_in }
    }
}

impl InodeKind {
    /// What each of its names counts against the quota on size.
    fn bytes(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Link(target) => target.len() as u64,
            Self::Folder(_) | Self::Mount(_) | Self::Pipe => 0,
        }
    }

    fn link_bytes(&self) -> u64 {
        if let Self::Link(_) = self { self.bytes() } else { 0 }
    }

    fn file_type(&self) -> FileType {
        match self {
            Self::Folder(_) => FileType::Folder,
            Self::Link(_) => FileType::Link,
            Self::Pipe => FileType::Pipe,
            Self::File { .. } | Self::Mount(_) => FileType::File,
        }
    }
}
