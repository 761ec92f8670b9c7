//! Holds an answer until its client has read it: in memory while the caller has room, and beyond
//! that in a temp file that has no name.
//!
//! - Assumes: the call's limits bound one answer.
//! - Does not trust: that the client reads it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::OwnedSemaphorePermit;
use wardian::KeptTurn;
use wardian_base::budget::{Budget, Share};

use crate::caller::{Admitted, SMALL};

/// The pieces of one answer or of several, in order.
#[derive(Default)]
pub struct Spool {
    pieces: VecDeque<Piece>,
    length: u64,
    /// A large answer keeps its call's permit, which bounds the disk too.
    permits: Vec<Arc<OwnedSemaphorePermit>>,
    /// One that fits neither the budget nor the disk keeps its call's turn.
    turns: Vec<KeptTurn>,
}

enum Piece {
    Memory { bytes: Bytes, _share: Option<Share> },
    Disk { file: File, read: u64, length: u64 },
}

struct Writer<'a> {
    spool: Spool,
    unstored: Vec<u8>,
    budget: &'a Budget,
    has_disk_failed: bool,
}

impl Spool {
    pub fn new(
        budget: &Budget,
        call: &Admitted,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let spool = Self::default();
        let unstored = Vec::new();
        let mut writer = Writer { spool, unstored, budget, has_disk_failed: false };
        write(&mut writer).and_then(|()| writer.flush())?;
        writer.spool.permits.push(call.permit.clone());
        writer.spool.turns.extend(writer.has_disk_failed.then(|| call.turn.clone()));
        Ok(writer.spool)
    }

    fn push(&mut self, bytes: Bytes, _share: Option<Share>) {
        self.length += bytes.len() as u64;
        self.pieces.push_back(Piece::Memory { bytes, _share });
    }

    pub fn append(&mut self, other: Self) {
        self.length += other.length;
        self.pieces.extend(other.pieces);
        self.permits.extend(other.permits);
        self.turns.extend(other.turns);
    }

    pub fn into_json_response(mut self, status: StatusCode) -> Response {
        let length = [(header::CONTENT_LENGTH, self.length)];
        if self.length <= SMALL as u64 {
            self.permits.clear();
        }
        let body = Body::from_stream(futures_util::stream::iter(self));
        (status, [(header::CONTENT_TYPE, "application/json")], length, body).into_response()
    }

    fn write_to_disk(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !matches!(self.pieces.back(), Some(Piece::Disk { .. })) {
            self.pieces.push_back(Piece::Disk { file: tempfile::tempfile()?, read: 0, length: 0 });
        }
        if let Some(Piece::Disk { file, length, .. }) = self.pieces.back_mut() {
            file.write_all_at(bytes, *length)?;
            *length += bytes.len() as u64;
            self.length += bytes.len() as u64;
        }
        Ok(())
    }
}

/// For a few bytes.
impl From<Bytes> for Spool {
    fn from(bytes: Bytes) -> Self {
        let mut spool = Self::default();
        spool.push(bytes, None);
        spool
    }
}

impl Iterator for Spool {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match self.pieces.pop_front()? {
            Piece::Memory { bytes, .. } => Ok(bytes),
            Piece::Disk { file, read, length } => {
                let mut bytes = vec![0; SMALL.min((length - read) as usize)];
                let filled = file.read_exact_at(&mut bytes, read);
                let read = read + bytes.len() as u64;
                if read < length {
                    self.pieces.push_front(Piece::Disk { file, read, length });
                }
                filled.map(|()| bytes.into())
            }
        };
        // Before the client has the last byte, and sends its next call.
        if self.pieces.is_empty() {
            *self = Self::default();
        }
        Some(next)
    }
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unstored.len() == SMALL {
            self.flush()?;
            self.unstored.reserve_exact(SMALL);
        }
        let taken = &bytes[..bytes.len().min(SMALL - self.unstored.len())];
        self.unstored.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = std::mem::take(&mut self.unstored);
        let spool = &mut self.spool;
        let is_on_disk = matches!(spool.pieces.back(), Some(Piece::Disk { .. }));
        // Half of the budget stays free for requests.
        let has_room = !is_on_disk && self.budget.used() < self.budget.limit() / 2;
        let share = has_room.then(|| self.budget.take(bytes.len() as u64)).flatten();
        if share.is_none() && spool.length > 0 && !self.has_disk_failed {
            self.has_disk_failed = spool.write_to_disk(&bytes).is_err();
            if !self.has_disk_failed {
                return Ok(());
            }
        }
        spool.push(bytes.into(), share);
        Ok(())
    }
}
