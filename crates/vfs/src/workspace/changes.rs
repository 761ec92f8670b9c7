//! What makes one workspace into a later one, for a machine that holds a copy of the first.
//!
//! - Assumes: the later one descends from a clone of the earlier, so a number means one inode in
//!   both, and a file's bytes differ only if its blob does.
//! - Does not trust: that paths are short. A guest pays for one name, and its path repeats all
//!   those above it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Inode, InodeId, InodeKind, SCRATCH, WORK, Workspace};

/// What the paths may take together: this, and some more for each entry of either workspace.
const PATH_BYTES: usize = 16 << 20;
const PATH_BYTES_EACH: usize = 512;

/// To be made in order. What frees space comes first.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// With all that it holds.
    Removed,
    Folder,
    /// It is made, or filled again.
    File(InodeId),
    SymbolicLink(Arc<str>),
    /// To the file of this path.
    HardLink(String),
    /// Its mode and its time.
    Attributes(InodeId),
}

impl Inode {
    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (InodeKind::File { blob: one, .. }, InodeKind::File { blob: other, .. }) => {
                one.as_ref().map(Arc::as_ptr) == other.as_ref().map(Arc::as_ptr)
            }
            (InodeKind::Folder(one), InodeKind::Folder(other)) => one == other,
            _ => true,
        }
    }
}

pub enum TooLong {
    OnePath,
    AllPaths,
}

#[derive(Default)]
struct Changes {
    longest_path: usize,
    path_bytes_left: usize,
    made: Vec<(String, Change)>,
    /// They come last, since the others move times.
    attributes: Vec<(String, Change)>,
    /// For each inode that has several names, one that the other side has.
    paths: HashMap<InodeId, String>,
}

impl Workspace {
    /// What a machine that has no files yet holds.
    pub fn emptied(&self) -> Self {
        let root =
            |id| (id, Inode::new(InodeKind::Folder(BTreeMap::new()), self.inodes[&id].modified, 0));
        Self { inodes: BTreeMap::from([WORK, SCRATCH].map(root)).into(), ..self.clone() }
    }

    /// A named pipe means nothing to another machine.
    fn carried<'a>(
        &self,
        children: &'a BTreeMap<Arc<str>, InodeId>,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a InodeId)> {
        children.iter().filter(|(_, id)| !matches!(self.inodes[id].kind, InodeKind::Pipe))
    }

    /// Each with its path. Those start with `roots`, the names for the working directory and `/tmp`.
    pub fn changes_since(
        &self,
        earlier: &Self,
        roots: [&str; 2],
        longest_path: usize,
    ) -> Result<Vec<(String, Change)>, TooLong> {
        if Arc::ptr_eq(&self.inodes, &earlier.inodes) {
            return Ok(Vec::new());
        }
        let path_bytes_left = PATH_BYTES + PATH_BYTES_EACH * (self.entries + earlier.entries);
        let mut changes = Changes { longest_path, path_bytes_left, ..Changes::default() };
        let mut rewritten = Vec::new();
        let mut added = Vec::new();
        let mut kept: Vec<_> = roots.map(String::from).into_iter().zip([WORK, SCRATCH]).collect();
        while let Some((path, id)) = kept.pop() {
            let old = &earlier.inodes[&id];
            let new = &self.inodes[&id];
            if !changes.is_first_name(id, new, &path) {
                continue;
            }
            let is_same = new.has_content_of(old);
            if let (InodeKind::Folder(before), InodeKind::Folder(after)) = (&old.kind, &new.kind) {
                let before: BTreeMap<_, _> = earlier.carried(before).collect();
                for (name, _) in before.iter().filter(|(name, id)| after.get(**name) != Some(id)) {
                    let removed = changes.join(&path, name)?;
                    changes.made.push((removed, Change::Removed));
                }
                for (name, id) in self.carried(after) {
                    let list = if before.get(name) == Some(&id) { &mut kept } else { &mut added };
                    list.push((changes.join(&path, name)?, *id));
                }
            } else if !is_same {
                let growth = i128::from(new.kind.bytes()) - i128::from(old.kind.bytes());
                rewritten.push((growth, path.clone(), id));
            }
            if !is_same || (old.mode, old.modified) != (new.mode, new.modified) {
                changes.attributes.push((path, Change::Attributes(id)));
            }
        }
        rewritten.sort();
        changes.made.extend(rewritten.into_iter().map(|(_, path, id)| (path, Change::File(id))));
        while let Some((path, id)) = added.pop() {
            for (name, id) in self.children(id).into_iter().flat_map(|all| self.carried(all)) {
                added.push((changes.join(&path, name)?, *id));
            }
            changes.add(path, id, &self.inodes[&id])?;
        }
        changes.made.append(&mut changes.attributes);
        Ok(changes.made)
    }
}

impl Changes {
    fn charge(&mut self, path: String) -> Result<String, TooLong> {
        if path.len() > self.longest_path {
            return Err(TooLong::OnePath);
        }
        self.path_bytes_left =
            self.path_bytes_left.checked_sub(path.len()).ok_or(TooLong::AllPaths)?;
        Ok(path)
    }

    fn join(&mut self, folder: &str, name: &str) -> Result<String, TooLong> {
        self.charge([folder, name].join("/"))
    }

    fn is_first_name(&mut self, id: InodeId, inode: &Inode, path: &str) -> bool {
        inode.names < 2 || self.paths.entry(id).or_insert_with(|| path.into()) == path
    }

    fn add(&mut self, path: String, id: InodeId, inode: &Inode) -> Result<(), TooLong> {
        if !self.is_first_name(id, inode, &path) {
            let original = self.charge(self.paths[&id].clone())?;
            self.made.push((path, Change::HardLink(original)));
            return Ok(());
        }
        let change = match &inode.kind {
            InodeKind::Folder(_) => Change::Folder,
            InodeKind::Link(target) if target.len() > self.longest_path => {
                return Err(TooLong::OnePath);
            }
            InodeKind::Link(target) => Change::SymbolicLink(target.clone()),
            InodeKind::File { .. } | InodeKind::Mount(_) | InodeKind::Pipe => Change::File(id),
        };
        self.made.push((path.clone(), change));
        self.attributes.push((path, Change::Attributes(id)));
        Ok(())
    }
}
