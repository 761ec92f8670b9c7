//! A pipe's unread bytes.
//!
//! - Assumes: the caller counts `held_bytes` against the guest's memory.
//! - Does not trust: how much is written.

use std::collections::VecDeque;
use std::sync::Arc;

use super::fault::Errno;
use super::workspace::InodeId;

/// As on Linux.
const FIRST_CAPACITY: usize = 64 << 10;
/// A write of up to so much is never split.
const ATOMIC_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 16 << 10;

/// Copies share the chunks.
#[derive(Clone)]
pub struct Pipe {
    chunks: VecDeque<Arc<Vec<u8>>>,
    /// Of the first chunk.
    already_read: usize,
    unread: usize,
    capacity: usize,
    /// Its entry in the workspace, if it has one.
    pub name: Option<InodeId>,
    pub has_reader: bool,
    pub has_writer: bool,
}

impl Pipe {
    /// With no end open.
    pub fn new(name: Option<InodeId>) -> Self {
        Self::restore(name, FIRST_CAPACITY, &[])
    }

    /// Its capacity and its unread bytes.
    pub fn saved(&self) -> (usize, Vec<u8>) {
        let bytes = self.chunks.iter().flat_map(|chunk| chunk.iter().copied());
        (self.capacity, bytes.skip(self.already_read).collect())
    }

    pub fn restore(name: Option<InodeId>, capacity: usize, unread: &[u8]) -> Self {
        let chunks = unread.chunks(CHUNK_BYTES).map(|chunk| Arc::new(chunk.to_vec())).collect();
        let capacity = capacity.max(unread.len()).max(FIRST_CAPACITY);
        let unread = unread.len();
        Self {
            chunks,
            already_read: 0,
            unread,
            capacity,
            name,
            has_reader: false,
            has_writer: false,
        }
    }

    /// The guest asks for this when the pipe's reader could not run while its writer waited.
    pub fn grow(&mut self) {
        self.capacity = self.capacity.saturating_mul(2);
    }

    pub fn held_bytes(&self) -> u64 {
        (self.chunks.len() * CHUNK_BYTES) as u64
    }

    pub fn unread(&self) -> usize {
        self.unread
    }

    pub fn is_full(&self) -> bool {
        self.unread + ATOMIC_BYTES > self.capacity
    }

    /// Some of what a read would give, which stays in the pipe.
    pub fn peek(&self) -> Result<&[u8], Errno> {
        match self.chunks.front() {
            Some(chunk) => Ok(&chunk[self.already_read..]),
            None if self.has_writer => Err(Errno::Again),
            None => Ok(&[]),
        }
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Errno> {
        if self.unread == 0 && self.has_writer {
            return Err(Errno::Again);
        }
        let mut done = 0;
        while let Some(chunk) = self.chunks.front().filter(|_| done < buffer.len()) {
            let count = (chunk.len() - self.already_read).min(buffer.len() - done);
            buffer[done..][..count].copy_from_slice(&chunk[self.already_read..][..count]);
            done += count;
            self.already_read += count;
            if self.already_read == chunk.len() {
                self.chunks.pop_front();
                self.already_read = 0;
            }
        }
        self.unread -= done;
        Ok(done)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Errno> {
        let room = self.capacity - self.unread;
        if !self.has_reader {
            return Err(Errno::BrokenPipe);
        }
        if room == 0 || (room < bytes.len() && bytes.len() <= ATOMIC_BYTES) {
            return Err(Errno::Again);
        }
        let taken = &bytes[..bytes.len().min(room)];
        let mut rest = taken;
        if let Some(last) = self.chunks.back_mut().filter(|last| last.len() < CHUNK_BYTES) {
            let last = Arc::make_mut(last);
            let fitting = rest.len();
            let fitting = fitting.min(CHUNK_BYTES - last.len());
            last.reserve_exact(CHUNK_BYTES - last.len());
            last.extend(&rest[..fitting]);
            rest = &rest[fitting..];
        }
        self.chunks.extend(rest.chunks(CHUNK_BYTES).map(|chunk| Arc::new(chunk.to_vec())));
        self.unread += taken.len();
        Ok(taken.len())
    }
}
