//! The table of descriptors as a saved session describes it. These types are part of that format.
//!
//! - Assumes: the workspace checks the files that are its own.
//! - Does not trust: any of it. A mount is opened again, under the loading policy.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::range_locks::MOST_RANGE_LOCKS;
use super::{Descriptors, FIRST_PID, Listing, Lock, OpenFile, OwnLimits, ROOT, RangeLock};
use crate::attachments::{SavedParts, damaged};
use crate::pipe::Pipe;
use crate::tree::{Device, Listed, Node, PackName};
use crate::workspace::{InodeId, mounted_again};
use wardian_data::policy;

#[derive(Serialize, Deserialize)]
pub struct SavedDescriptors {
    files: Vec<SavedFile>,
    listings: Vec<Vec<Listed>>,
    pipes: Vec<SavedPipe>,
    own_limits: OwnLimits,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    range_locks: Vec<RangeLock>,
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    numbers: Vec<u32>,
    node: SavedNode,
    readable: bool,
    writable: bool,
    append: bool,
    may_block: bool,
    offset: u64,
    listing: Option<usize>,
    lock: Option<Lock>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    awaits_other_end: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedNode {
    Root,
    Mnt,
    Devices,
    Descriptors,
    Programs,
    Device(Device),
    Packed(PackName, u32),
    Private(InodeId),
    Mounted(PathBuf),
    Pipe(u32),
    /// The attachment with its code.
    Script(usize),
}

#[derive(Serialize, Deserialize)]
struct SavedPipe {
    id: u32,
    capacity: usize,
    unread: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<InodeId>,
}

impl Descriptors {
    pub fn saved(&self, attachments: &mut SavedParts) -> SavedDescriptors {
        let mut numbers = vec![Vec::new(); self.files.len()];
        for (number, place) in (0..).zip(&self.numbers) {
            if let Some(place) = place {
                numbers[*place].push(number);
            }
        }
        let mut listings: Vec<_> = self.listings().collect();
        listings.sort_by_key(|listing| Arc::as_ptr(listing));
        listings.dedup_by_key(|listing| Arc::as_ptr(listing));
        let describe = |(file, numbers): (&Option<OpenFile>, _)| {
            let &OpenFile { readable, writable, append, may_block, offset, lock, .. } =
                file.as_ref()?;
            let node = match &file.as_ref()?.node {
                Node::Root => SavedNode::Root,
                Node::Mnt => SavedNode::Mnt,
                Node::Devices => SavedNode::Devices,
                Node::Descriptors | Node::Descriptor(_) => SavedNode::Descriptors,
                Node::Programs => SavedNode::Programs,
                Node::Device(device) => SavedNode::Device(*device),
                Node::Packed(pack, index) => SavedNode::Packed(*pack, *index),
                Node::Private(id) => SavedNode::Private(*id),
                Node::Mounted(mounted) => SavedNode::Mounted(mounted.host_path()),
                Node::Pipe(id) => SavedNode::Pipe(*id as u32),
                Node::Script(bytes) => SavedNode::Script(attachments.add(bytes.to_vec())),
            };
            let own = file.as_ref()?.listing.as_ref();
            let listing = own.and_then(|own| listings.iter().position(|one| Arc::ptr_eq(one, own)));
            Some(SavedFile {
                numbers,
                node,
                readable,
                writable,
                append,
                may_block,
                offset,
                listing,
                lock,
                awaits_other_end: file.as_ref()?.awaits_other_end,
            })
        };
        let files = self.files.iter().zip(numbers).filter_map(describe).collect();
        let pipe = |(id, pipe): (&u64, &Pipe)| {
            let (capacity, unread) = pipe.saved();
            SavedPipe { id: *id as u32, capacity, unread: attachments.add(unread), name: pipe.name }
        };
        SavedDescriptors {
            files,
            listings: listings.iter().map(|listing| listing.entries.clone()).collect(),
            pipes: self.pipes.iter().map(pipe).collect(),
            own_limits: self.own_limits,
            range_locks: self.range_locks.clone(),
        }
    }

    pub fn restore(
        saved: SavedDescriptors,
        attachments: &mut SavedParts,
        policy: &policy::Workspace,
    ) -> Result<Self, String> {
        let numbers = Vec::new();
        let files = Vec::new();
        let own_limits = saved.own_limits;
        let mut table = Self { numbers, files, own_limits, ..Self::new(policy.open_files) };
        let listings: Vec<_> = saved.listings.into_iter().map(Listing::new).map(Arc::new).collect();
        let mut pipes = BTreeMap::new();
        for SavedPipe { id, capacity, unread, name } in saved.pipes {
            pipes.insert(id, Pipe::restore(name, capacity, &attachments.take(unread)?));
        }
        let bad_table = || damaged("its table of open files is bad");
        let locks = saved.range_locks;
        if locks.len() > MOST_RANGE_LOCKS || locks.iter().any(|lock| lock.process != FIRST_PID) {
            return Err(bad_table());
        }
        table.range_locks = locks;
        for file in saved.files {
            let SavedFile { readable, writable, append, may_block, offset, lock, .. } = file;
            let node = match file.node {
                SavedNode::Root => Node::Root,
                SavedNode::Mnt => Node::Mnt,
                SavedNode::Devices => Node::Devices,
                SavedNode::Descriptors => Node::Descriptors,
                SavedNode::Programs => Node::Programs,
                SavedNode::Device(device) => Node::Device(device),
                SavedNode::Packed(pack, index) => Node::Packed(pack, index),
                SavedNode::Private(id) => Node::Private(id),
                SavedNode::Mounted(path) => Node::Mounted(mounted_again(&path, policy)?),
                SavedNode::Script(number) => Node::Script(attachments.take(number)?.into()),
                SavedNode::Pipe(id) => {
                    table.pipes.extend(pipes.remove(&id).map(|pipe| (id.into(), pipe)));
                    let pipe = table.pipe(id.into()).map_err(|_| bad_table())?;
                    pipe.has_reader |= readable;
                    pipe.has_writer |= writable;
                    Node::Pipe(id.into())
                }
            };
            let listing = file.listing.map(|at| listings.get(at).cloned().ok_or_else(bad_table));
            let listing = listing.transpose()?;
            let descriptors = file.numbers.len() as u32;
            for number in file.numbers {
                if number >= table.limit {
                    return Err(
                        "it has more open files than the policy's workspace.open_files".into()
                    );
                }
                table.place(number).err().ok_or_else(bad_table)?;
                table.point(number, table.files.len());
            }
            let file = OpenFile {
                node,
                readable,
                writable,
                append,
                may_block,
                offset,
                listing,
                awaits_other_end: file.awaits_other_end,
                lock,
                descriptors,
            };
            table.files.push(Some((descriptors > 0).then_some(file).ok_or_else(bad_table)?));
        }
        let has_root = matches!(table.get(ROOT), Ok(OpenFile { node: Node::Root, .. }));
        has_root.then_some(table).ok_or_else(bad_table)
    }

    /// An id for each open file of the workspace.
    pub fn private_files(&self) -> impl Iterator<Item = InodeId> {
        self.files.iter().flatten().filter_map(|file| match file.node {
            Node::Private(id) => Some(id),
            _ => None,
        })
    }
}
