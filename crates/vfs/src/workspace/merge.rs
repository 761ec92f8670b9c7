//! Takes back the changes of a program that has worked on a copy, while others changed the original.
//!
//! - Assumes: the copy comes from [`Workspace::lend`], so a number means one inode in all three.
//! - Does not trust: that the two sets of changes fit together, or fit the quotas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Inode, InodeId, InodeKind, SCRATCH, WORK, Workspace};

/// The numbers that are set aside for a copy's new files.
const LENT_NUMBERS: InodeId = 1 << 22;

type Children = BTreeMap<Arc<str>, InodeId>;

/// Why none of a copy's changes were taken.
#[derive(Debug, PartialEq)]
pub enum Conflict {
    /// With the name of what both have changed.
    BothChanged(Arc<str>),
    OverQuota,
}

impl Inode {
    /// A folder's time follows its entries, and so says nothing more.
    fn differs_from(&self, other: &Self) -> bool {
        let is_folder = matches!(self.kind, InodeKind::Folder(_));
        let was_touched = !is_folder && self.modified != other.modified;
        !self.has_content_of(other) || self.mode != other.mode || was_touched
    }
}

impl Workspace {
    /// A copy whose new files get numbers that this one will not use.
    pub fn lend(&mut self) -> Self {
        let copy = self.clone();
        self.last_id += LENT_NUMBERS;
        copy
    }

    /// Makes here, or else refuses, all the changes that lead from `lent` to `returned`.
    pub fn merge(&mut self, lent: &Self, returned: &Self) -> Result<(), Conflict> {
        if Arc::ptr_eq(&lent.inodes, &returned.inodes) {
            return Ok(());
        } else if returned.last_id > lent.last_id + LENT_NUMBERS {
            return Err(Conflict::OverQuota);
        }
        let mut inodes = BTreeMap::clone(&self.inodes);
        for (&id, before) in lent.inodes.iter().filter(|(_, inode)| inode.names > 0) {
            let theirs = returned.inodes.get(&id).filter(|inode| inode.names > 0);
            let ours = inodes.get_mut(&id).filter(|inode| inode.names > 0);
            take_change(before, theirs, ours)
                .map_err(|name| Conflict::BothChanged(name.unwrap_or_else(|| lent.name_of(id))))?;
        }
        let new = returned.inodes.range(lent.last_id + 1..);
        inodes.extend(new.map(|(id, inode)| (*id, inode.clone())));
        forget_unnamed(&mut inodes);

        let changed_in = self.changed_in.max(returned.changed_in);
        let inodes = inodes.into();
        let mut merged =
            Self { inodes, changed_in, bytes: 0, entries: 0, link_bytes: 0, ..self.clone() };
        merged.count_names().and_then(|()| merged.count_use()).or(Err(Conflict::OverQuota))?;
        *self = merged;
        Ok(())
    }

    fn name_of(&self, id: InodeId) -> Arc<str> {
        let mut folders = self.inodes.keys().filter_map(|folder| self.children(*folder).ok());
        let name = folders.find_map(|all| all.iter().find(|(_, child)| **child == id));
        name.map_or(".".into(), |(name, _)| name.clone())
    }
}

/// `None` stands for an inode that was removed. An error names a folder's entry, if that is the cause.
fn take_change(
    before: &Inode,
    theirs: Option<&Inode>,
    ours: Option<&mut Inode>,
) -> Result<(), Option<Arc<str>>> {
    let (theirs, ours) = match (theirs, ours) {
        (None, Some(ours)) if ours.differs_from(before) => return Err(None),
        (Some(theirs), None) if theirs.differs_from(before) => return Err(None),
        (Some(theirs), Some(ours)) => (theirs, ours),
        _ => return Ok(()),
    };
    ours.changed_in = ours.changed_in.max(theirs.changed_in);
    if let (InodeKind::Folder(old), InodeKind::Folder(new), InodeKind::Folder(own)) =
        (&before.kind, &theirs.kind, &mut ours.kind)
    {
        take_entries(old, new, own).map_err(Some)?;
        if theirs.mode != before.mode {
            ours.mode = theirs.mode;
        }
        if theirs.modified != before.modified {
            ours.modified = theirs.modified;
        }
    } else if theirs.differs_from(before) {
        if ours.differs_from(before) {
            return Err(None);
        }
        *ours = Inode { descriptors: ours.descriptors, ..theirs.clone() };
    }
    Ok(())
}

fn take_entries(before: &Children, theirs: &Children, ours: &mut Children) -> Result<(), Arc<str>> {
    let removed = before.keys().filter(|name| !theirs.contains_key(*name));
    let added = theirs.iter().filter(|(name, id)| before.get(*name) != Some(id));
    for name in removed.chain(added.map(|(name, _)| name)) {
        let (old, new, own) = (before.get(name), theirs.get(name), ours.get(name));
        if own != old && own != new {
            return Err(name.clone());
        }
        match new {
            Some(id) => ours.insert(name.clone(), *id),
            None => ours.remove(name),
        };
    }
    Ok(())
}

/// Leaves what the roots lead to and what is open, with no count of names.
fn forget_unnamed(inodes: &mut BTreeMap<InodeId, Inode>) {
    let mut named = BTreeSet::new();
    let mut unvisited = vec![WORK, SCRATCH];
    while let Some(id) = unvisited.pop() {
        if let (true, Some(InodeKind::Folder(children))) =
            (named.insert(id), inodes.get(&id).map(|inode| &inode.kind))
        {
            unvisited.extend(children.values());
        }
    }
    inodes.retain(|id, inode| {
        inode.names = 0;
        inode.parent = None;
        if let (false, InodeKind::Folder(children)) = (named.contains(id), &mut inode.kind) {
            children.clear();
        }
        named.contains(id) || inode.descriptors > 0
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use wardian_data::Policy;

    fn write(workspace: &mut Workspace, name: &str, text: &str) {
        let id = workspace.child(WORK, name).or_else(|_| workspace.create_file(WORK, name, 1));
        workspace.write_at(id.unwrap(), text.as_bytes(), 0, 1).unwrap();
    }

    fn merged(
        ours: impl FnOnce(&mut Workspace),
        theirs: impl FnOnce(&mut Workspace),
    ) -> (Result<(), Conflict>, Vec<(String, u64)>) {
        let mut policy = Policy::default().workspace;
        policy.size = 10;
        let mut workspace = Workspace::new(&policy, 0);
        write(&mut workspace, "old", "1");
        workspace.create_folder(WORK, "folder", 0).unwrap();
        let lent = workspace.lend();
        let mut returned = lent.clone();
        ours(&mut workspace);
        theirs(&mut returned);
        let result = workspace.merge(&lent, &returned);
        let sized = |(name, id)| (name, workspace.metadata(id).unwrap().size);
        let files: Vec<(String, u64)> =
            workspace.list(|_| true).files.into_iter().map(sized).collect();
        assert_eq!(workspace.space().1, files.iter().map(|(_, size)| size).sum::<u64>());
        (result, files)
    }

    #[test]
    fn changes_to_different_files_are_both_kept() {
        let theirs = |copy: &mut Workspace| {
            write(copy, "theirs", "333");
            copy.remove(WORK, "old", false, 1).unwrap();
        };
        let files = vec![("ours".into(), 2), ("theirs".into(), 3)];
        assert_eq!(merged(|it| write(it, "ours", "22"), theirs), (Ok(()), files));
    }

    #[test]
    fn a_conflict_takes_none_of_the_changes() {
        let both = |name: &str| Err(Conflict::BothChanged(name.into()));
        for name in ["old", "new"] {
            let theirs = |copy: &mut Workspace| [name, "more"].map(|it| write(copy, it, "333"))[0];
            let (result, files) = merged(|it| write(it, name, "22"), theirs);
            assert!(result == both(name) && files.iter().all(|(_, size)| *size < 3));
        }
        let remove = |copy: &mut Workspace| copy.remove_all(WORK, "folder", 1).unwrap();
        let fill =
            |it: &mut Workspace| _ = it.create_file(it.child(WORK, "folder").unwrap(), "f", 1);
        assert_eq!(merged(fill, remove).0, both("folder"));
        assert_eq!(merged(remove, fill).0, both("folder"));
        let large = |name| move |it: &mut Workspace| write(it, name, "123456");
        assert_eq!(merged(large("one"), large("other")).0, Err(Conflict::OverQuota));
    }
}
