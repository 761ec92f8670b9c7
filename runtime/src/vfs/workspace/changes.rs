//! What makes one workspace into a later one, for a machine that holds a copy of the first.
//!
//! - Assumes: the later one descends from a clone of the earlier, so a number means one inode in
//!   both, and a file's bytes differ only if its blob does.
//! - Takes no untrusted input.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Inode, InodeId, Kind, SCRATCH, WORK, Workspace};

/// To be made in order. What frees space comes first.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Change {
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
    fn has_content_of(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::File { blob: one, .. }, Kind::File { blob: other, .. }) => {
                one.as_ref().map(Arc::as_ptr) == other.as_ref().map(Arc::as_ptr)
            }
            (Kind::Folder(one), Kind::Folder(other)) => one == other,
            _ => true,
        }
    }
}

#[derive(Default)]
struct Changes {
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
            |id| (id, Inode::new(Kind::Folder(BTreeMap::new()), self.inodes[&id].modified, 0));
        Self { inodes: BTreeMap::from([WORK, SCRATCH].map(root)).into(), ..self.clone() }
    }

    /// Each with its path. Those start with `roots`, the names for the working directory and `/tmp`.
    pub fn changes_since(&self, earlier: &Self, roots: [&str; 2]) -> Vec<(String, Change)> {
        if Arc::ptr_eq(&self.inodes, &earlier.inodes) {
            return Vec::new();
        }
        let (mut changes, mut rewritten, mut added) = (Changes::default(), Vec::new(), Vec::new());
        let mut kept: Vec<_> = roots.map(String::from).into_iter().zip([WORK, SCRATCH]).collect();
        while let Some((path, id)) = kept.pop() {
            let (old, new) = (&earlier.inodes[&id], &self.inodes[&id]);
            if !changes.is_first_name(id, new, &path) {
                continue;
            }
            let is_same = new.has_content_of(old);
            if let (Kind::Folder(before), Kind::Folder(after)) = (&old.kind, &new.kind) {
                for (name, _) in before.iter().filter(|(name, id)| after.get(*name) != Some(id)) {
                    changes.made.push((format!("{path}/{name}"), Change::Removed));
                }
                for (name, id) in after {
                    let list = if before.get(name) == Some(id) { &mut kept } else { &mut added };
                    list.push((format!("{path}/{name}"), *id));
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
            let children = self.children(id).into_iter().flatten();
            added.extend(children.map(|(name, id)| (format!("{path}/{name}"), *id)));
            changes.add(path, id, &self.inodes[&id]);
        }
        changes.made.append(&mut changes.attributes);
        changes.made
    }
}

impl Changes {
    fn is_first_name(&mut self, id: InodeId, inode: &Inode, path: &str) -> bool {
        inode.names < 2 || self.paths.entry(id).or_insert_with(|| path.into()) == path
    }

    fn add(&mut self, path: String, id: InodeId, inode: &Inode) {
        if !self.is_first_name(id, inode, &path) {
            return self.made.push((path, Change::HardLink(self.paths[&id].clone())));
        }
        let change = match &inode.kind {
            Kind::Folder(_) => Change::Folder,
            Kind::Link(target) => Change::SymbolicLink(target.clone()),
            Kind::File { .. } | Kind::Mount(_) => Change::File(id),
        };
        self.made.push((path.clone(), change));
        self.attributes.push((path, Change::Attributes(id)));
    }
}
