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
    Awaited, Deadline, Job, Journal, Journaling, OsState, Progress, Replays, RestartPoint,
    StoppingPlace, Suspension, random_id,
};

pub(super) const NO_SESSION: &str = "only a call in a session can wait for that";
const JOURNAL_IS_FULL: &str = "this call has read too much to wait for that. Ask in a call of its \
                               own, or raise sessions.journal in the policy";
const REPLAYS_ARE_SPENT: &str = "this call has waited too often for how much has to be run or copied \
                                 again each time. Ask in a call of its own";

/// About half a millisecond. Below it, a journal is far smaller than the pages, and hardly slower.
const FUEL_OF_A_SHORT_REPLAY: u64 = 4_000_000;

/// What a call needs in order to be suspended.
pub struct Suspendable {
    pub journal: Journal,
    pub progress: Progress,
    pub time_left: Duration,
    /// If so, growth that is refused in the replay may have been granted the first time.
    pub had_more_memory: bool,
    /// The guest's word that it could go on from its memory alone, if its question suspends it.
    pub can_restart: bool,
    restart: Option<RestartPoint>,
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
            can_restart: false,
            restart: None,
            rules,
            request_bytes,
            replays: Replays::default(),
            started,
        };
        let Some(Suspension { restart, journal, place, .. }) = job.order.work.resumed() else {
            return Some(Box::new(first_part));
        };
        let has_nothing_to_replay = restart.is_some() && journal.is_empty();
        let stopped_at = (!has_nothing_to_replay).then_some(place.question);
        Some(Box::new(Self {
            restart: restart.clone(),
            journal: Journal::replaying(journal.clone(), stopped_at, rules.limit),
            time_left: limits.timeout.min(place.time_left),
            had_more_memory: place.memory > limits.memory,
            request_bytes: place.request_bytes as usize,
            replays: place.replays,
            ..first_part
        }))
    }

    /// The most that the pages of a new restart point may take, if one is possible and worth them.
    pub(super) fn room_for_restart_point(&self, fuel: u64) -> Option<u64> {
        let is_worthwhile = self.fuel_since_restart_point(fuel) > FUEL_OF_A_SHORT_REPLAY;
        (self.can_restart && is_worthwhile).then_some(self.rules.limit)
    }

    fn fuel_since_restart_point(&self, fuel: u64) -> u64 {
        fuel.saturating_sub(self.restart.as_ref().map_or(0, |it| it.used.fuel))
    }

    /// What the journal has so far is no longer needed.
    pub(super) fn move_restart_point(&mut self, point: RestartPoint) {
        self.restart = Some(point);
        self.journal = Journal::new(self.rules.limit);
    }

    /// The replay is over, and the call has used this much fuel by here.
    pub fn end_replay(&mut self, fuel: u64) {
        let fuel = self.fuel_since_restart_point(fuel);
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
            id: match (earlier, &order.attachments.name_if_suspended) {
                (Some(earlier), _) => earlier.id.clone(),
                (None, Some(name)) => name.clone(),
                (None, None) => random_id(16)?,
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
        let stdin = unread.map(Vec::from);
        Ok(Suspension { os, restart: self.restart, journal, calls: host_calls.open, stdin, place })
    }
}
