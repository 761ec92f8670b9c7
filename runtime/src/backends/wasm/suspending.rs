//! What is kept of an instance that is suspended, and how a fresh one is set up to replay it.
//!
//! - Assumes: no host function is running when the guest stops.
//! - Does not trust: a suspension's limits, which may come from a saved session.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Instant;

use super::host_state::{HostState, Suspendable};
use crate::base::Result;
use crate::run::functions::Obstacle;
use crate::run::{Deadline, Job, Journal, Replays, StoppingPlace, Suspension, random_id};

const NO_SESSION: &str = "only a call in a session can wait for that";
const JOURNAL_IS_FULL: &str = "this call has read too much to wait for that. Ask in a call of its \
                               own, or raise sessions.journal in the policy";
const REPLAYS_ARE_SPENT: &str = "this call has waited too often for how much it computes, since \
                                 it runs again from its start each time. Ask in a call of its own";

impl Suspendable {
    /// The replay is over, and has taken this much fuel.
    pub fn end_replay(&mut self, fuel: u64) {
        let time = self.started.elapsed();
        self.replays.add(Replays { time, fuel });
        let mut facts = self.progress.facts();
        facts.replay = time;
        facts.replays = self.replays.time;
    }
}

impl HostState {
    /// A replay that was stopped has taken its time too.
    pub(super) fn note_unfinished_replay(&self) {
        if let Some(suspendable) = self.suspendable.as_ref().filter(|_| self.is_replaying()) {
            let mut facts = suspendable.progress.facts();
            facts.replay = suspendable.started.elapsed();
            facts.replays = suspendable.replays.time.saturating_add(facts.replay);
        }
    }

    pub(super) fn prepare_for_suspension(
        &mut self,
        job: &Job,
        request_bytes: u32,
        started: Instant,
    ) {
        let Some(limit) = job.continuation.as_ref().and_then(|it| it.journal) else { return };
        let (progress, mut time_left) = (job.progress.clone(), self.limits.timeout);
        let mut journal = Journal::new(limit);
        if let Some(Suspension { journal: entries, stdin, place, .. }) =
            job.resumed().map(|it| &**it)
        {
            journal = Journal::replaying(entries.clone(), place.question, limit);
            time_left = time_left.min(place.time_left);
            self.deadline =
                Deadline::for_replay(started, self.limits.timeout, job.request.cancel.clone());
            self.stdin = stdin.clone().map(|rest| Box::pin(Cursor::new(rest)) as _);
            (self.stdin_size, self.has_lost_stdin) = (place.stdin_size, stdin.is_none());
        }
        let had_more_memory = job.resumed().is_some_and(|it| it.place.memory > self.limits.memory);
        self.suspendable = Some(Box::new(Suspendable {
            journal,
            progress,
            time_left,
            request_bytes,
            had_more_memory,
            replays: job.resumed().map(|it| it.place.replays).unwrap_or_default(),
            started,
        }));
    }

    pub fn is_replaying(&self) -> bool {
        self.suspendable.as_ref().is_some_and(|it| it.journal.is_replaying())
    }

    pub fn obstacle(&self) -> Obstacle {
        match &self.suspendable {
            None => Some(NO_SESSION),
            Some(it) if it.journal.is_full() => Some(JOURNAL_IS_FULL),
            Some(it) if it.replays.are_spent(&self.limits) => Some(REPLAYS_ARE_SPENT),
            Some(_) => None,
        }
    }

    /// The guest has stopped with `Stop::Suspended`.
    pub(super) fn suspension(&mut self, job: &Job) -> Result<Option<Suspension>> {
        let (Some(suspendable), Some(host_calls), Some(continuation)) =
            (self.suspendable.take(), self.host_calls.take(), &job.continuation)
        else {
            return Ok(None);
        };
        let (journal, question) = suspendable.journal.finish();
        let unread = |all: &[u8]| all.get(self.stdin_read..).map(<[u8]>::to_vec);
        let (id, part, caller, defined, stdin) = match job.resumed().map(Arc::as_ref) {
            Some(Suspension { place: earlier, stdin, .. }) => (
                earlier.id.clone(),
                earlier.part.saturating_add(1),
                earlier.caller.clone(),
                earlier.defined,
                stdin.as_deref().and_then(unread),
            ),
            None => {
                let given = job.request.stdin_bytes.as_deref();
                let stdin =
                    if self.stdin.is_none() { Some(Vec::new()) } else { given.and_then(unread) };
                let fits = |rest: &Vec<u8>| Some(rest.len() as u64) <= continuation.journal;
                let defined = host_calls.bindings.bound.len();
                (random_id(16)?, 1, job.request.caller.clone(), defined, stdin.filter(fits))
            }
        };
        let place = StoppingPlace {
            id,
            part,
            caller,
            request_bytes: suspendable.request_bytes,
            stdin_size: self.stdin_size,
            question,
            defined,
            timeout: self.limits.timeout,
            time_left: self.deadline.time_left(),
            fuel: self.limits.fuel,
            memory: self.limits.memory,
            replays: suspendable.replays,
            brought_files: !job.request.files.is_empty()
                || job.resumed().is_some_and(|earlier| earlier.place.brought_files),
        };
        let mut os = self.os.clone();
        os.clock.stop();
        Ok(Some(Suspension { os, journal, calls: host_calls.open, stdin, place }))
    }
}
