//! Takes an import's answer from the journal, or adds it.
//!
//! - Assumes: every import that gives the guest an answer goes through `replayed` and `record`.
//! - Does not trust: that a replay repeats. Nothing happens on the host until it has.

use std::time::Instant;

use super::Syscall;
use crate::host_state::HostState;
use wardian_run::{Next, Stop};

impl Syscall<'_> {
    /// The answer that this question had the first time, if the call is being replayed. `frame` is
    /// a part of the guest's memory that belongs to the question.
    pub fn replayed(
        &mut self,
        import: &str,
        arguments: &[u64],
        frame: Option<(u32, u32)>,
    ) -> Result<Option<u32>, Stop> {
        // A replay runs only the first process, which has heard all that it needs of the others.
        if self.host.suspendable.is_none() || !self.host.processes.is_first_running() {
            return Ok(None);
        }
        let HostState { suspendable: Some(suspendable), deadline, os, has_begun, limits, .. } =
            self.host
        else {
            return Ok(None);
        };
        let mut question = crc32fast::Hasher::new();
        question.update(import.as_bytes());
        for argument in arguments {
            question.update(&argument.to_le_bytes());
        }
        question.update(
            frame.and_then(|(at, length)| self.memory.bytes(at, length).ok()).unwrap_or_default(),
        );
        match suspendable.journal.ask(question.finalize(), self.memory.whole())? {
            Next::Replayed(result) => return Ok(Some(result)),
            Next::CaughtUp => {
                deadline.restart(Instant::now(), suspendable.time_left);
                os.clock = os.clock.clone().running();
                *has_begun = true;
                os.processor_time.resume(&os.clock);
                suspendable.end_replay(limits.fuel.saturating_sub(self.fuel_left));
                suspendable.progress.facts().started = Some(Instant::now());
            }
            Next::Live => {}
        }
        self.memory.written = (!suspendable.journal.is_full()).then(Vec::new);
        Ok(None)
    }

    pub fn record(mut self, result: u32) -> u32 {
        if let (Some(suspendable), Some(written)) =
            (&mut self.host.suspendable, self.memory.written.take())
        {
            let held_bytes = self.host.os.descriptors.held_bytes();
            suspendable.journal.record(result, held_bytes, &written, self.memory.whole());
        }
        result
    }
}
