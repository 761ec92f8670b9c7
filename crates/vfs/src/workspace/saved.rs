//! A workspace as a saved session describes it. These types are part of that format.
//!
//! - Assumes: the reader has bounded the description's size.
//! - Does not trust: any of it. The tree's shape, its names and its quotas are all checked again.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::links::LONGEST_TARGET;
use super::mount::Mounted;
use super::store::{Blob, SharedDirectory, Store};
use super::{Inode, InodeId, InodeKind, SCRATCH, Timestamp, WORK, Workspace};
use crate::attachments::damaged;
use wardian_base::units::format_size;
use wardian_base::{Error, Result};
use wardian_data::{policy, split_name};

/// Far beyond any real count, and far from overflowing.
const LARGEST_COUNTER: u64 = 1 << 56;

#[derive(Serialize, Deserialize)]
pub struct SavedWorkspace {
    last_id: InodeId,
    generation: u64,
    inodes: Vec<SavedInode>,
}

#[derive(Serialize, Deserialize)]
struct SavedInode {
    id: InodeId,
    mode: u16,
    accessed: Timestamp,
    modified: Timestamp,
    changed_in: u64,
    kind: SavedKind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedKind {
    Folder(Vec<(Arc<str>, InodeId)>),
    /// An empty one has no content, and its key means nothing.
    File {
        size: u64,
        key: u64,
    },
    Link(Arc<str>),
    Mount(PathBuf),
    Pipe,
}

/// The bytes of a file, which no one changes while this exists.
pub struct Content {
    pub size: u64,
    blob: Arc<Blob>,
}

impl Content {
    pub fn open(&self) -> io::Result<File> {
        Store::default().file(&self.blob)?.try_clone()
    }
}

/// Writes the bytes that have this key and this size into a new file.
type Fill<'a> = &'a dyn Fn(u64, u64, &File) -> Result<()>;

/// Makes each content once, however many workspaces have it.
pub struct Contents<'a> {
    fill: Fill<'a>,
    store: Store,
    made: HashMap<(u64, u64), Arc<Blob>>,
}

impl<'a> Contents<'a> {
    pub fn new(fill: Fill<'a>, directory: &SharedDirectory) -> Self {
        Self { fill, store: Store::inside(directory), made: HashMap::new() }
    }

    fn get(&mut self, key: u64, size: u64) -> Result<Arc<Blob>> {
        if let Some(blob) = self.made.get(&(key, size)) {
            return Ok(blob.clone());
        }
        let unwritten = || Error::io("fill the workspace");
        let blob = self.store.create(Some(key)).map_err(unwritten())?;
        (self.fill)(key, size, self.store.file(&blob).map_err(unwritten())?)?;
        self.made.insert((key, size), blob.clone());
        Ok(blob)
    }
}

/// Its source may be gone, which costs the session only that file.
pub fn mounted_again(
    path: &std::path::Path,
    policy: &policy::Workspace,
) -> Result<Mounted, String> {
    let granted = Mounted::granted(path, &policy.mount_roots);
    granted.map_err(|why| format!("it mounts {path:?}, but {why}"))
}

impl Workspace {
    /// Adds its files to `contents`, by their keys.
    pub fn saved(&self, contents: &mut BTreeMap<u64, Content>) -> SavedWorkspace {
        let describe = |(&id, inode): (&InodeId, &Inode)| {
            let kind = match &inode.kind {
                InodeKind::Folder(children) => {
                    SavedKind::Folder(children.clone().into_iter().collect())
                }
                InodeKind::File { size, blob } => {
                    let content =
                        |blob: &Arc<Blob>| (blob.key, Content { size: *size, blob: blob.clone() });
                    contents.extend(blob.as_ref().map(content));
                    SavedKind::File { size: *size, key: blob.as_ref().map_or(0, |blob| blob.key) }
                }
                InodeKind::Link(target) => SavedKind::Link(target.clone()),
                InodeKind::Mount(mounted) => SavedKind::Mount(mounted.host_path()),
                InodeKind::Pipe => SavedKind::Pipe,
            };
            let &Inode { mode, accessed, modified, changed_in, .. } = inode;
            SavedInode { id, mode, accessed, modified, changed_in, kind }
        };
        let inodes = self.inodes.iter().map(describe).collect();
        SavedWorkspace { last_id: self.last_id, generation: self.generation, inodes }
    }

    /// `open` has an id for each open file.
    pub fn restore(
        saved: SavedWorkspace,
        open: impl Iterator<Item = InodeId>,
        policy: &policy::Workspace,
        contents: &mut Contents<'_>,
    ) -> Result<Self> {
        let (mut workspace, keys) = Self::restore_tree(saved, open, policy).map_err(Error::load)?;
        for (id, key) in keys {
            if let Ok(Inode { kind: InodeKind::File { size, blob }, .. }) = workspace.inode_mut(id)
            {
                *blob = Some(contents.get(key, *size)?);
            }
        }
        workspace.store = contents.store.clone();
        Ok(workspace)
    }

    /// Also gives the key of each file that is not empty.
    fn restore_tree(
        saved: SavedWorkspace,
        open: impl Iterator<Item = InodeId>,
        policy: &policy::Workspace,
    ) -> Result<(Self, Vec<(InodeId, u64)>), String> {
        let SavedWorkspace { last_id, generation, inodes } = saved;
        let mut workspace = Self {
            last_id,
            generation,
            changed_in: generation,
            inodes: Arc::default(),
            ..Self::new(policy, 0)
        };
        if inodes.len() > workspace.quota.entries + 2 {
            return Err(workspace.does_not_fit());
        }
        let mut keys = Vec::new();
        for SavedInode { id, mode, accessed, modified, changed_in, kind } in inodes {
            let kind = match kind {
                SavedKind::Folder(children) => InodeKind::Folder(children.into_iter().collect()),
                SavedKind::File { size, key } => {
                    keys.extend((size > 0).then_some((id, key)));
                    InodeKind::File { size, blob: None }
                }
                SavedKind::Link(target) if (1..=LONGEST_TARGET).contains(&target.len()) => {
                    InodeKind::Link(target)
                }
                SavedKind::Link(_) => return Err(damaged("a link has a bad target")),
                SavedKind::Mount(path) => InodeKind::Mount(mounted_again(&path, policy)?),
                SavedKind::Pipe => InodeKind::Pipe,
            };
            let inode =
                Inode { mode: mode & 0o7777, accessed, ..Inode::new(kind, modified, changed_in) };
            let is_in_range =
                (WORK..=last_id).contains(&id) && last_id.max(generation) < LARGEST_COUNTER;
            if !is_in_range || Arc::make_mut(&mut workspace.inodes).insert(id, inode).is_some() {
                return Err(damaged("a file has a bad number"));
            }
        }
        for id in open {
            workspace.inode_mut(id).map_err(|_| damaged("an open file is missing"))?.descriptors +=
                1;
        }
        workspace.count_names()?;
        workspace.count_use()?;
        Ok((workspace, keys))
    }

    pub(super) fn count_names(&mut self) -> Result<(), String> {
        let no_tree = || damaged("its folders do not form a tree");
        let mut folders = vec![(WORK, 0), (SCRATCH, 0)];
        for (root, _) in &folders {
            self.inode_mut(*root).map_err(|_| no_tree())?.names = 1;
        }
        while let Some((folder, depth)) = folders.pop() {
            if depth > self.quota.depth {
                return Err(self.does_not_fit());
            }
            for (name, id) in self.children(folder).map_err(|_| no_tree())?.clone() {
                if split_name(&name) != Ok(vec![&*name]) {
                    return Err(damaged("a file has a bad name"));
                }
                let inode = self.inode_mut(id).map_err(|_| no_tree())?;
                inode.parent = Some(folder);
                inode.names += 1;
                match (&inode.kind, inode.names) {
                    (InodeKind::Folder(_), 1) => folders.push((id, depth + 1)),
                    (InodeKind::Folder(_) | InodeKind::Mount(_), 2..) => return Err(no_tree()),
                    _ => {}
                }
            }
        }
        let is_lost = |inode: &Inode| {
            let has_children =
                matches!(&inode.kind, InodeKind::Folder(children) if !children.is_empty());
            inode.names == 0 && (inode.descriptors == 0 || has_children)
        };
        if self.inodes.values().any(is_lost) { Err(no_tree()) } else { Ok(()) }
    }

    pub(super) fn count_use(&mut self) -> Result<(), String> {
        for (_, inode) in self.inodes.range(SCRATCH + 1..) {
            let copies = inode.names.max(1);
            self.entries += copies as usize;
            self.link_bytes += inode.kind.link_bytes();
            self.bytes =
                self.bytes.saturating_add(inode.kind.bytes().saturating_mul(copies.into()));
        }
        match self.quota {
            quota if !quota.enabled && self.entries > 0 => {
                Err("it has files, and the policy grants no workspace".into())
            }
            quota if self.entries > quota.entries || self.bytes > quota.bytes => {
                Err(self.does_not_fit())
            }
            _ => Ok(()),
        }
    }

    fn does_not_fit(&self) -> String {
        let size = format_size(self.quota.bytes);
        let entries = self.quota.entries;
        let depth = self.quota.depth;
        format!(
            "its files do not fit the policy's workspace.size ({size}), workspace.entries \
             ({entries}) or workspace.depth ({depth})"
        )
    }
}
