//! Which files the kernel has seen change. Under emulation, looking at every file would be slow.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};

use crate::system;

// The bits of fanotify's mask.
const WRITTEN: u64 = 0x2 | 0x8;
const ATTRIBUTES: u64 = 0x4;
const NAMES: u64 = 0x40 | 0x80 | 0x100 | 0x200;
const OF_FOLDERS_TOO: u64 = 0x4000_0000;
const OVERFLOW: u64 = 0x4000;
/// In an event, within the handle that tmpfs gives a file.
const INODE_AT: usize = 48;
/// They take about 13 MB of the kernel's memory.
const MOST_EVENTS: &str = "131072";

pub struct Events {
    queue: File,
    buffer: Vec<u8>,
}

#[derive(Default)]
pub struct Touched {
    /// For each inode, whether it was opened for writing. A write through `mmap` leaves no other sign.
    pub inodes: BTreeMap<u64, bool>,
    /// Whether there are others.
    pub has_overflowed: bool,
}

impl Events {
    pub fn new() -> io::Result<Self> {
        fs::write("/proc/sys/fs/fanotify/max_queued_events", MOST_EVENTS)?;
        Ok(Self { queue: system::new_event_queue()?, buffer: vec![0; 32 << 10] })
    }

    /// The whole file system of the agent's working directory.
    pub fn subscribe(&self) -> io::Result<()> {
        system::subscribe(&self.queue, WRITTEN | ATTRIBUTES | NAMES | OF_FOLDERS_TOO)
    }

    /// Since the last time.
    pub fn take(&mut self) -> io::Result<Touched> {
        let mut touched = Touched::default();
        loop {
            let mut events = match self.queue.read(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(touched),
                count => &self.buffer[..count?],
            };
            while let Some(length) = events.first_chunk().map(|it| u32::from_ne_bytes(*it)) {
                let event;
                (event, events) = events.split_at(length as usize);
                let number = |at: usize| Some(u64::from_ne_bytes(*event.get(at..)?.first_chunk()?));
                match number(8).filter(|mask| mask & OVERFLOW == 0).zip(number(INODE_AT)) {
                    Some((mask, inode)) => {
                        *touched.inodes.entry(inode).or_default() |= mask & WRITTEN != 0;
                    }
                    None => touched.has_overflowed = true,
                }
            }
        }
    }
}
