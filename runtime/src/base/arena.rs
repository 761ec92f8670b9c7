//! Blocks of memory that can be mapped copy-on-write, all in one nameless file for each process.
//!
//! A lane is room for one guest's whole memory. Blocks that are neighbours there are neighbours in
//! the file, so that one call maps them all.
//!
//! - Assumes: a block is written whole before it is read, so a lane can be used again.
//! - Does not trust: that a block is unshared. A forked child has the same file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::{Resource, getrlimit};

use super::after_children::after_children;
use super::budget::Share;
use super::fork::{self, Inheritable, Moment};
use super::lock::lock;
use super::per_process::PerProcess;
use super::system;

pub(crate) const BLOCK: usize = 1 << 20;
const BLOCKS_IN_A_LANE: usize = 4096;

struct Arena {
    file: File,
    generation: u64,
    next_lane: AtomicU64,
    free_lanes: Mutex<Vec<u64>>,
}

pub(crate) struct Lane {
    arena: Arc<Arena>,
    number: u64,
    /// A bit for each place, which is used once.
    taken: [AtomicU64; BLOCKS_IN_A_LANE / 64],
    _inheritable: Inheritable,
}

pub(crate) struct Block {
    lane: Arc<Lane>,
    offset: u64,
    made: Moment,
    _share: Share,
}

/// Under `ulimit -f`, a write beyond the limit would kill the process, even to this file.
fn may_write() -> bool {
    getrlimit(Resource::Fsize).current.is_none()
}

impl Lane {
    fn new() -> io::Result<Self> {
        static ARENA: PerProcess<Arena> = PerProcess::new();
        let arena = ARENA.get_or_try(|_| {
            let file = system::memory_file("wardian-sessions")?;
            let (next_lane, free_lanes) = Default::default();
            io::Result::Ok(Arena { file, generation: fork::generation(), next_lane, free_lanes })
        })?;
        let free = lock(&arena.free_lanes).pop();
        let number = free.unwrap_or_else(|| arena.next_lane.fetch_add(1, Ordering::Relaxed));
        let taken = [const { AtomicU64::new(0) }; _];
        Ok(Self { arena, number, taken, _inheritable: Inheritable::new() })
    }

    fn is_ours(&self) -> bool {
        self.arena.generation == fork::generation()
    }

    fn take(&self, place: usize) -> bool {
        let bit = 1 << (place % 64);
        self.is_ours() && self.taken[place / 64].fetch_or(bit, Ordering::Relaxed) & bit == 0
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        lock(&self.arena.free_lanes).push(self.number);
    }
}

impl Block {
    /// At `place` in `lane`, or else in a new one, which replaces it. `None` if the system has no
    /// such memory to give. `content` is filled up with zeros.
    pub fn new(
        lane: &mut Option<Arc<Lane>>,
        place: usize,
        content: &[u8],
        share: Share,
    ) -> Option<Arc<Self>> {
        may_write().then_some(())?;
        while !lane.as_ref().is_some_and(|lane| lane.take(place)) {
            *lane = Some(Arc::new(Lane::new().ok()?));
        }
        let lane = lane.clone()?;
        let offset = (lane.number * BLOCKS_IN_A_LANE as u64 + place as u64) * BLOCK as u64;
        let block = Self { lane, offset, made: Moment::now(), _share: share };
        block.write(content, 0).ok()?;
        block.write(&vec![0; BLOCK - content.len()], content.len()).ok()?;
        Some(Arc::new(block))
    }

    /// The file, and the block's offset in it.
    pub fn place(&self) -> (&File, u64) {
        (&self.lane.arena.file, self.offset)
    }

    pub fn follows(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.lane, &other.lane) && self.offset == other.offset + BLOCK as u64
    }

    pub fn read(&self, buffer: &mut [u8], at: usize) -> io::Result<()> {
        self.lane.arena.file.read_exact_at(buffer, self.offset + at as u64)
    }

    /// Whether a write could be seen through no other holder, here or in a forked child.
    pub fn is_writable(block: &Arc<Self>) -> bool {
        Arc::strong_count(block) == 1
            && block.lane.is_ours()
            && !block.made.has_living_children()
            && may_write()
    }

    pub fn write(&self, bytes: &[u8], at: usize) -> io::Result<()> {
        self.lane.arena.file.write_all_at(bytes, self.offset + at as u64)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (lane, offset) = (self.lane.clone(), self.offset);
        if lane.is_ours() {
            after_children(self.made, move || {
                system::punch_hole(&lane.arena.file, offset, BLOCK as u64);
            });
        }
    }
}
