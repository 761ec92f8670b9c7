//! The guest's open files, and the numbers that its running process has for them. It is plain data,
//! so a session can copy it.
//!
//! - Assumes: the policy bounds its size.
//! - Does not trust: the numbers that a guest gives.

mod pipes;
mod processes;
mod range_locks;
mod saved;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use processes::{FIRST_PID, Pid};
pub use range_locks::RangeLock;
pub use saved::SavedDescriptors;
use serde::{Deserialize, Serialize};

use self::processes::Table;
use super::fault::Errno;
use super::metadata::FileType;
use super::pipe::Pipe;
use super::tree::{Device, Listed, Node, identity};
use super::workspace::WORK;

/// In place of a folder's descriptor, with Linux's number.
pub const CURRENT_DIRECTORY: u32 = (-100i32).cast_unsigned();
/// The first process always has the root as this, since some guests reach every path through it.
const ROOT: u32 = 3;
/// The three standard streams and the root folder.
const PREOPENED: u32 = 4;

/// What a descriptor and its duplicates share.
#[derive(Clone)]
pub struct OpenFile {
    pub node: Node,
    pub readable: bool,
    pub writable: bool,
    pub append: bool,
    /// Only the guest acts on it, since the host never waits for a file.
    pub may_block: bool,
    pub offset: u64,
    /// A folder's entries as of the start of the listing, so that changes skip none of them.
    pub listing: Option<Arc<Listing>>,
    /// It is a named pipe, whose other end nobody has opened since.
    pub awaits_other_end: bool,
    lock: Option<Lock>,
    descriptors: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    Shared,
    Exclusive,
}

#[derive(PartialEq)]
pub struct Listing {
    pub entries: Vec<Listed>,
    bytes: u64,
}

impl Listing {
    fn new(entries: Vec<Listed>) -> Self {
        let held = |entry: &Listed| (size_of::<Listed>() + 32 + entry.name.len()) as u64;
        Self { bytes: entries.iter().map(held).sum(), entries }
    }
}

impl OpenFile {
    pub fn new(node: Node, readable: bool, writable: bool) -> Self {
        Self {
            node,
            readable,
            writable,
            append: false,
            may_block: true,
            offset: 0,
            listing: None,
            awaits_other_end: false,
            lock: None,
            descriptors: 1,
        }
    }
}

#[derive(Clone)]
pub struct Descriptors {
    /// The running process, and for each of its numbers a place in `files`.
    process: Pid,
    numbers: Vec<Option<usize>>,
    others: BTreeMap<Pid, Table>,
    range_locks: Vec<RangeLock>,
    files: Vec<Option<OpenFile>>,
    pipes: BTreeMap<u64, Pipe>,
    limit: u32,
    pub own_limits: OwnLimits,
    /// Python keeps its own, by its path.
    pub directory: Node,
}

/// What the program asked for with `setrlimit`. The policy's limits hold whatever these are.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OwnLimits {
    pub descriptors: u32,
    pub file_bytes: u64,
}

impl OwnLimits {
    const NONE: Self = Self { descriptors: u32::MAX, file_bytes: u64::MAX };
}

impl Descriptors {
    pub fn new(open_files: u32) -> Self {
        let mut table = Self {
            process: FIRST_PID,
            numbers: vec![None; PREOPENED as usize],
            others: BTreeMap::new(),
            range_locks: Vec::new(),
            files: Vec::new(),
            pipes: BTreeMap::new(),
            limit: PREOPENED.saturating_add(open_files),
            own_limits: OwnLimits::NONE,
            directory: Node::Private(WORK),
        };
        table.insert(ROOT, OpenFile::new(Node::Root, true, false));
        table.reopen_streams();
        table
    }

    /// Each call has standard streams of its own, even if an earlier one closed its own.
    pub fn reopen_streams(&mut self) {
        for (number, device) in (0..).zip([Device::Stdin, Device::Stdout, Device::Stderr]) {
            if self.place(number).is_err() {
                self.insert(number, OpenFile::new(Node::Device(device), number == 0, number != 0));
            }
        }
    }

    /// One more than the highest number.
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// The entries of `/dev/fd`.
    pub fn list(&self) -> Vec<Listed> {
        let listed = |[number, _]: [u32; 2]| Listed {
            name: number.to_string().into(),
            identity: identity(&Node::Descriptor(number)),
            file_type: FileType::Device,
        };
        self.all_pairs().into_iter().map(listed).collect()
    }

    /// The one that a descriptor already has, if that is the same.
    pub fn share_listing(&self, entries: Vec<Listed>) -> Arc<Listing> {
        let listing = Listing::new(entries);
        self.listings().find(|other| ***other == listing).cloned().unwrap_or_else(|| listing.into())
    }

    /// Those of listings, pipes and scripts, which count against the guest's memory.
    pub fn held_bytes(&self) -> u64 {
        let shared = |file: &OpenFile| match (&file.node, &file.listing) {
            (Node::Script(bytes), _) => Some((bytes.as_ptr().addr(), bytes.len() as u64)),
            (_, listing) => listing.as_ref().map(|one| (Arc::as_ptr(one).addr(), one.bytes)),
        };
        let mut all: Vec<_> = self.files.iter().flatten().filter_map(shared).collect();
        all.sort_unstable();
        all.dedup();
        all.iter().map(|(_, bytes)| *bytes).chain(self.pipes.values().map(Pipe::held_bytes)).sum()
    }

    pub fn memory_bytes(&self) -> u64 {
        (size_of_val(&*self.numbers) + size_of_val(&*self.files)) as u64 + self.held_bytes()
    }

    fn listings(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.files.iter().flatten().filter_map(|file| file.listing.as_ref())
    }

    fn place(&self, number: u32) -> Result<usize, Errno> {
        self.numbers.get(number as usize).copied().flatten().ok_or(Errno::BadDescriptor)
    }

    pub fn get(&mut self, number: u32) -> Result<&mut OpenFile, Errno> {
        let place = self.place(number)?;
        self.files[place].as_mut().ok_or(Errno::BadDescriptor)
    }

    /// The lowest free number from `lowest` up.
    pub fn free_number(&self, lowest: u32) -> Result<u32, Errno> {
        (lowest..self.limit.min(self.own_limits.descriptors))
            .find(|number| self.place(*number).is_err())
            .ok_or(Errno::TooManyOpen)
    }

    /// Of all processes together. A pipe counts once.
    pub fn open_files(&self) -> usize {
        let is_no_pipe = |file: &&OpenFile| !matches!(file.node, Node::Pipe(_));
        self.files.iter().flatten().filter(is_no_pipe).count() + self.pipes.len()
    }

    /// A free number for a file that is about to be opened.
    pub fn number_for_new_file(&self) -> Result<u32, Errno> {
        if self.open_files() >= self.limit as usize {
            return Err(Errno::TooManyOpen);
        }
        self.free_number(0)
    }

    /// `number` must be free.
    pub fn insert(&mut self, number: u32, file: OpenFile) {
        let place = self.files.iter().position(Option::is_none).unwrap_or_else(|| {
            self.files.push(None);
            self.files.len() - 1
        });
        let node = file.node.clone();
        self.files[place] = Some(file);
        self.point(number, place);
        self.count_ends(&node);
    }

    fn point(&mut self, number: u32, place: usize) {
        self.numbers.resize(self.numbers.len().max(number as usize + 1), None);
        self.numbers[number as usize] = Some(place);
    }

    /// Closes what `copy` was before, and returns that as [`close`](Self::close) does.
    pub fn duplicate(&mut self, number: u32, copy: u32) -> Result<Option<Node>, Errno> {
        let place = self.place(number)?;
        match copy {
            _ if copy == number => return Ok(None),
            _ if copy >= self.limit.min(self.own_limits.descriptors) => {
                return Err(Errno::BadDescriptor);
            }
            _ if self.is_fixed(copy) => return Err(Errno::Busy),
            _ => {}
        }
        self.get(number)?.descriptors += 1;
        let closed = self.close(copy).unwrap_or(None);
        self.point(copy, place);
        Ok(closed)
    }

    /// As `flock` does. A change of the lock gives up the old one first.
    pub fn set_lock(&mut self, number: u32, lock: Option<Lock>) -> Result<(), Errno> {
        let file = self.get(number)?;
        file.lock = None;
        let own = identity(&file.node);
        let conflicts = |other: &OpenFile| {
            other.lock.zip(lock).is_some_and(|both| both != (Lock::Shared, Lock::Shared))
                && identity(&other.node) == own
        };
        if self.files.iter().flatten().any(conflicts) {
            return Err(Errno::Again);
        }
        self.get(number)?.lock = lock;
        Ok(())
    }

    /// Gives the node if this was the last descriptor of its open file.
    pub fn close(&mut self, number: u32) -> Result<Option<Node>, Errno> {
        let place = self.place(number).ok().filter(|_| !self.is_fixed(number));
        let place = place.ok_or(Errno::BadDescriptor)?;
        self.numbers[number as usize] = None;
        self.let_go(self.process, place)
    }

    /// Or a loop that closes every descriptor would break all later imports.
    fn is_fixed(&self, number: u32) -> bool {
        number == ROOT && self.process == FIRST_PID
    }

    /// The process has one descriptor fewer for this file.
    fn let_go(&mut self, process: Pid, place: usize) -> Result<Option<Node>, Errno> {
        let file = self.files[place].as_mut().ok_or(Errno::BadDescriptor)?;
        file.descriptors -= 1;
        let closed = identity(&file.node);
        self.range_locks.retain(|lock| (lock.process, lock.file) != (process, closed));
        let Some(file) = self.files[place].take_if(|file| file.descriptors == 0) else {
            return Ok(None);
        };
        self.count_ends(&file.node);
        Ok(Some(file.node))
    }
}
