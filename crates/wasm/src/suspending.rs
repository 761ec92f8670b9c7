//! What is kept of an instance that is suspended, and how a fresh one is set up to replay it.
//!
//! - Assumes: no host function is running when the guest stops.
//! - Does not trust: a suspension's limits, which may come from a saved session.

use std::time::{Duration, Instant};

use wardian_base::Result;
use wardian_data::Stdin;
use wardian_data::policy::Limits;
use wardian_run::functions::{HostCalls, Obstacle};
use wardian_run::{
    Awaited, Deadline, Job, Journal, Journaling, OsState, Progress, Replays, StoppingPlace,
    Suspension, random_id,
};

pub(super) const NO_SESSION: &str = "only a call in a session can wait for that";
const JOURNAL_IS_FULL: &str = "this call has read too much to wait for that. Ask in a call of its \
                               own, or raise sessions.journal in the policy";
const REPLAYS_ARE_SPENT: &str = "this call has waited too often for how much it computes, since \
                                 it runs again from its start each time. Ask in a call of its own";

/// What a call needs in order to be suspended.
pub struct Suspendable {
    pub journal: Journal,
    pub progress: Progress,
    pub time_left: Duration,
    /// If so, growth that is refused in the replay may have been granted the first time.
    pub had_more_memory: bool,
    rules: Journaling,
    request_bytes: usize,
    /// What this call's replays have taken so far.
    replays: Replays,
    started: Instant,
}

/// What a guest that has been suspended leaves behind.
pub(super) struct Stopped<'a> {
    pub os: OsState,
    pub host_calls: HostCalls,
    pub stdin: &'a Stdin,
    pub deadline: &'a Deadline,
    pub fuel_of_children: u64,
}

impl Suspendable {
    /// `None` if the job keeps no journal.
    pub(super) fn of(job: &Job, request_bytes: usize, started: Instant) -> Option<Box<Self>> {
        let rules = job.journal?;
        let limits = &job.order.limits;
        let first_part = Self {
            journal: Journal::new(rules.limit),
            progress: job.progress.clone(),
            time_left: limits.timeout,
            had_more_memory: false,
            rules,
            request_bytes,
            replays: Replays::default(),
            started,
        };
        let Some(Suspension { journal, place, .. }) = job.order.work.resumed() else {
            return Some(Box::new(first_part));
        };
        Some(Box::new(Self {
            journal: Journal::replaying(journal.clone(), place.question, rules.limit),
            time_left: limits.timeout.min(place.time_left),
            had_more_memory: place.memory > limits.memory,
            request_bytes: place.request_bytes as usize,
            replays: place.replays,
            ..first_part
        }))
    }

    /// The replay is over, and has taken this much fuel.
    pub fn end_replay(&mut self, fuel: u64) {
        let time = self.started.elapsed();
        self.replays.add(Replays { time, fuel });
        let mut facts = self.progress.facts();
        facts.replay = time;
        facts.replays = self.replays.time;
    }

    /// A replay that was stopped has taken its time too.
    pub(super) fn note_unfinished_replay(&self) {
        if self.journal.is_replaying() {
            let mut facts = self.progress.facts();
            facts.replay = self.started.elapsed();
            facts.replays = self.replays.time.saturating_add(facts.replay);
        }
    }

    pub(super) fn obstacle(&self, limits: &Limits) -> Obstacle {
        if self.journal.is_full() {
            Obstacle::ToAll(JOURNAL_IS_FULL)
        } else if self.replays.are_spent(limits) {
            Obstacle::ToAll(REPLAYS_ARE_SPENT)
        } else if self.rules.waits_for == Awaited::Approvals {
            Obstacle::ToCalls(NO_SESSION)
        } else {
            Obstacle::None
        }
    }

    pub(super) fn suspend(self, job: &Job, stopped: Stopped<'_>) -> Result<Suspension> {
        let Stopped { mut os, host_calls, stdin, deadline, fuel_of_children } = stopped;
        let order = &job.order;
        let earlier = order.work.resumed().map(|suspension| &suspension.place);
        let (journal, question) = self.journal.finish();
        let place = StoppingPlace {
            id: match earlier {
                Some(earlier) => earlier.id.clone(),
                None => random_id(16)?,
            },
            part: earlier.map_or(1, |earlier| earlier.part.saturating_add(1)),
            caller: earlier.map_or(&order.attachments.caller, |earlier| &earlier.caller).clone(),
            request_bytes: self.request_bytes as u32,
            stdin_size: stdin.size,
            question,
            defined: earlier.map_or(host_calls.bindings.bound.len(), |earlier| earlier.defined),
            timeout: order.limits.timeout,
            time_left: deadline.time_left(),
            fuel: order.limits.fuel,
            memory: order.limits.memory,
            replays: self.replays,
            brought_files: order.work.has_brought_files(),
            options: order.options,
            fuel_of_children,
        };
        let unread = stdin.unread().filter(|rest| rest.len() as u64 <= self.rules.limit);
        os.clock.stop();
        Ok(Suspension { os, journal, calls: host_calls.open, stdin: unread.map(Vec::from), place })
    }
}
