//! Every answer that the host has given to a call that may be suspended.
//!
//! Wasmtime's stack cannot be saved. So to resume, the call runs again from its start, or from its
//! restart point, and gets the same answers, with no effect on the host, until it is back where it stopped.
//!
//! An entry is the question's checksum, the result, the bytes that the host then held for the guest,
//! a count of writes to the guest's memory, and each write's address, length and bytes. Numbers have
//! 32 bits and are little-endian.
//!
//! - Assumes: a guest that gets the same answers asks the same questions.
//! - Does not trust: that it does, or the entries, which may come from a saved session.

use super::stop::Stop;
use wardian_base::headroom;

pub struct Journal {
    /// `None` once they have outgrown the limit.
    entries: Option<Vec<u8>>,
    limit: usize,
    /// While it replays: how far it is, and the question at which the call stopped. Any will do
    /// for a call that stopped at its restart point.
    replay: Option<(usize, Option<u32>)>,
    question: u32,
    /// In the last entry that was replayed. It decides how far the guest's memory may grow.
    held_bytes: u32,
}

pub enum Next {
    Replayed(u32),
    /// The host answers this question and the later ones.
    CaughtUp,
    Live,
}

impl Journal {
    pub fn new(limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self { entries: Some(Vec::new()), limit, replay: None, question: 0, held_bytes: 0 }
    }

    pub fn replaying(entries: Vec<u8>, stopped_at: Option<u32>, limit: u64) -> Self {
        Self { entries: Some(entries), replay: Some((0, stopped_at)), ..Self::new(limit) }
    }

    pub fn is_replaying(&self) -> bool {
        self.replay.is_some()
    }

    /// `None` unless it is replaying.
    pub fn held_bytes(&self) -> Option<u64> {
        self.replay.map(|_| self.held_bytes.into())
    }

    pub fn is_full(&self) -> bool {
        self.entries.is_none()
    }

    /// The entries, and the question that has none.
    pub fn finish(self) -> (Vec<u8>, u32) {
        let mut entries = self.entries.unwrap_or_default();
        entries.shrink_to_fit();
        (entries, self.question)
    }

    pub fn ask(&mut self, question: u32, memory: &mut [u8]) -> Result<Next, Stop> {
        self.question = question;
        let (Some((done, stopped_at)), Some(entries)) = (&mut self.replay, &self.entries) else {
            return Ok(Next::Live);
        };
        let mut rest = &entries[*done..];
        if rest.is_empty() && stopped_at.is_none_or(|expected| question == expected) {
            self.replay = None;
            return Ok(Next::CaughtUp);
        }
        let (result, held_bytes) = replay(&mut rest, question, memory).ok_or(Stop::Diverged)?;
        *done = entries.len() - rest.len();
        self.held_bytes = held_bytes;
        Ok(Next::Replayed(result))
    }

    /// `written` has addresses and lengths in `memory`.
    pub fn record(&mut self, result: u32, held_bytes: u64, written: &[(u32, u32)], memory: &[u8]) {
        let size: usize =
            16 + written.iter().map(|(_, length)| 8 + *length as usize).sum::<usize>();
        self.entries.take_if(|entries| {
            let needed = entries.len() + size;
            let has_headroom = || headroom::require(2 * needed, "keep a journal").is_ok();
            needed > self.limit || (needed > entries.capacity() && !has_headroom())
        });
        let Some(entries) = &mut self.entries else { return };
        entries.extend(
            [
                self.question,
                result,
                held_bytes.try_into().unwrap_or(u32::MAX),
                written.len() as u32,
            ]
            .map(u32::to_le_bytes)
            .as_flattened(),
        );
        for &(at, length) in written {
            entries.extend([at, length].map(u32::to_le_bytes).as_flattened());
            entries.extend(&memory[at as usize..][..length as usize]);
        }
    }
}

fn replay(entry: &mut &[u8], question: u32, memory: &mut [u8]) -> Option<(u32, u32)> {
    let number = |rest: &mut &[u8]| Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
    (number(entry)? == question).then_some(())?;
    let answer = (number(entry)?, number(entry)?);
    for _ in 0..number(entry)? {
        let at = number(entry)? as usize;
        let length = number(entry)? as usize;
        memory.get_mut(at..)?.get_mut(..length)?.copy_from_slice(entry.split_off(..length)?);
    }
    Some(answer)
}
