//! Blocks of memory that can be mapped copy-on-write, all in one nameless file for each process.
//!
//! A lane is room for one guest's whole memory. Blocks that are neighbours there are neighbours in
//! the file, so that one call maps them all. Where the system has no such file, or cannot free a part
//! of one, as under gVisor, a block is plain memory of its own, and a call copies it.
//!
//! - Assumes: a block is written whole before it is read, so a lane can be used again.
//! - Does not trust: that a block is unshared. A forked child has the same file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;
use rustix::process::{Resource, getrlimit};

use super::after_children::after_children;
use super::budget::Share;
use super::fork::{self, Inheritable, Moment};
use super::lock::lock;
use super::per_process::PerProcess;
use super::system;

pub const BLOCK: usize = 1 << 20;
const BLOCKS_IN_A_LANE: usize = 4096;

struct Arena {
    file: File,
    can_be_freed: bool,
    generation: u64,
    next_lane: AtomicU64,
    free_lanes: Mutex<Vec<u64>>,
}

pub struct Lane {
    arena: Arc<Arena>,
    number: u64,
    /// A bit for each place, which is used once.
    taken: [AtomicU64; BLOCKS_IN_A_LANE / 64],
    _inheritable: Inheritable,
}

pub struct Block {
    storage: Storage,
    _share: Share,
}

enum Storage {
    InFile(Extent),
    Plain(MmapMut),
}

struct Extent {
    lane: Arc<Lane>,
    offset: u64,
    made: Moment,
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
            Ok::<_, io::Error>(Arena {
                can_be_freed: system::punch_hole(&file, 0, BLOCK as u64).is_ok(),
                file,
                generation: fork::generation(),
                next_lane: AtomicU64::default(),
                free_lanes: Mutex::default(),
            })
        })?;
        if !arena.can_be_freed {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let free = lock(&arena.free_lanes).pop();
        let number = free.unwrap_or_else(|| arena.next_lane.fetch_add(1, Ordering::Relaxed));
        let taken = [const { AtomicU64::new(0) }; _];
        Ok(Self { arena, number, taken, _inheritable: Inheritable::default() })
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
    /// memory to give. `content` is filled up with zeros.
    pub fn new(
        lane: &mut Option<Arc<Lane>>,
        place: usize,
        content: &[u8],
        share: Share,
    ) -> Option<Arc<Self>> {
        let storage = match Extent::filled(lane, place, content) {
            Some(place) => Storage::InFile(place),
            None => {
                let mut memory = MmapMut::map_anon(BLOCK).ok()?;
                memory[..content.len()].copy_from_slice(content);
                Storage::Plain(memory)
            }
        };
        Some(Arc::new(Self { storage, _share: share }))
    }

    fn in_file(&self) -> Option<&Extent> {
        if let Storage::InFile(place) = &self.storage { Some(place) } else { None }
    }

    /// The file, and the block's offset in it, if it can be mapped.
    pub fn place(&self) -> Option<(&File, u64)> {
        self.in_file().map(|place| (&place.lane.arena.file, place.offset))
    }

    /// Whether one mapping can hold both.
    pub fn follows(&self, other: &Self) -> bool {
        match (self.in_file(), other.in_file()) {
            (Some(own), Some(other)) => {
                Arc::ptr_eq(&own.lane, &other.lane) && own.offset == other.offset + BLOCK as u64
            }
            _ => false,
        }
    }

    pub fn read(&self, buffer: &mut [u8], at: usize) -> io::Result<()> {
        match &self.storage {
            Storage::InFile(place) => {
                place.lane.arena.file.read_exact_at(buffer, place.offset + at as u64)
            }
            Storage::Plain(memory) => {
                buffer.copy_from_slice(&memory[at..][..buffer.len()]);
                Ok(())
            }
        }
    }

    /// Whether a write could be seen through no other holder, here or in a forked child.
    pub fn is_writable(block: &Arc<Self>) -> bool {
        let is_own = |place: &Extent| place.lane.is_ours() && !place.made.has_living_children();
        Arc::strong_count(block) == 1 && block.in_file().is_some_and(is_own) && may_write()
    }

    pub fn write(&self, bytes: &[u8], at: usize) -> io::Result<()> {
        self.in_file().ok_or(io::ErrorKind::Unsupported)?.write(bytes, at)
    }
}

impl Extent {
    fn filled(lane: &mut Option<Arc<Lane>>, index: usize, content: &[u8]) -> Option<Self> {
        may_write().then_some(())?;
        while !lane.as_ref().is_some_and(|lane| lane.take(index)) {
            *lane = Some(Arc::new(Lane::new().ok()?));
        }
        let lane = lane.clone()?;
        let offset = (lane.number * BLOCKS_IN_A_LANE as u64 + index as u64) * BLOCK as u64;
        let place = Self { lane, offset, made: Moment::now() };
        place.write(content, 0).ok()?;
        place.write(&vec![0; BLOCK - content.len()], content.len()).ok()?;
        Some(place)
    }

    fn write(&self, bytes: &[u8], at: usize) -> io::Result<()> {
        self.lane.arena.file.write_all_at(bytes, self.offset + at as u64)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        let lane = self.lane.clone();
        let offset = self.offset;
        if lane.is_ours() {
            after_children(self.made, move || {
                if let Err(error) = system::punch_hole(&lane.arena.file, offset, BLOCK as u64) {
                    tracing::error!(%error, "cannot free a session's memory");
                }
            });
        }
    }
}
