//! What all of a sandbox's sessions may hold together, and who gives way when that is used up.
//!
//! A durable session leaves memory, and loses nothing. Without a state folder, one that a tool call
//! started ends: nobody would ever close it, and its next call is told.
//!
//! - Assumes: the policy is valid.
//! - Does not trust: that a caller closes its sessions, or keeps them small.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::state::State;
use wardian_base::budget::{Budget, Share};
use wardian_base::lock::lock;
use wardian_base::workers::sized_step;
use wardian_data::Policy;

pub(crate) struct Budgets {
    /// Of the sessions that are in memory.
    pub sessions: Budget,
    pub checkpoints: Budget,
    pub memory: Budget,
    /// Those that may have to give way, by their addresses.
    residents: Mutex<HashMap<usize, Weak<dyn Resident>>>,
}

/// A session, as the budgets see it.
pub(crate) trait Resident: Send + Sync {
    fn is_in_memory(&self) -> bool;

    /// `None` unless it could give way now.
    fn idle(&self) -> Option<Idle>;

    /// What that would give back to the budget on memory.
    fn unshared_bytes(&self) -> u64;

    /// It stays if it is no longer idle. `setting` is the limit that has been reached.
    fn give_way(&self, setting: &str);
}

pub(crate) struct Idle {
    pub since: Instant,
    pub departure: Departure,
    pub is_superseded: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Departure {
    ToItsFile,
    Ends { caller: Option<Arc<str>> },
}

impl Idle {
    fn is_cheap_to_lose(&self) -> bool {
        self.departure == Departure::ToItsFile || self.is_superseded
    }
}

type Candidate = (Idle, Arc<dyn Resident>);

impl Budgets {
    pub fn new(policy: &Policy) -> Self {
        Self {
            sessions: Budget::new(policy.sessions.max.into()),
            checkpoints: Budget::new(policy.sessions.checkpoints),
            memory: Budget::new(policy.session_memory()),
            residents: Mutex::default(),
        }
    }

    /// Each time that a session which may give way comes into memory.
    pub fn add_resident(&self, session: Weak<dyn Resident>) {
        let mut all = lock(&self.residents);
        if all.len() == all.capacity() {
            all.retain(|_, session| session.strong_count() > 0);
        }
        all.insert(session.as_ptr().addr(), session);
    }

    /// The longest idle first.
    fn candidates(&self) -> Vec<Candidate> {
        let mut residents = Vec::new();
        lock(&self.residents).retain(|_, session| {
            residents.extend(session.upgrade());
            session.upgrade().is_some_and(|session| session.is_in_memory())
        });
        let dated = |session: Arc<dyn Resident>| Some((session.idle()?, session));
        let mut idle: Vec<_> = residents.into_iter().filter_map(dated).collect();
        idle.sort_by_key(|(idle, _)| idle.since);
        idle
    }

    /// A place for one more session in memory, unless none can give way.
    pub fn place_for_a_session(&self) -> Option<Share> {
        loop {
            if let Some(share) = self.sessions.take(1) {
                return Some(share);
            }
            let candidates = self.candidates();
            let (_, session) = first_to_give_its_place(&candidates)?;
            sized_step(session.unshared_bytes(), || session.give_way("max"));
        }
    }

    /// Until `bytes` are free, has durable and superseded sessions give way, the longest idle first.
    pub fn make_room(&self, bytes: u64) {
        let is_short = || self.memory.used().saturating_add(bytes) > self.memory.limit();
        if !is_short() {
            return;
        }
        for (idle, session) in self.candidates() {
            if idle.is_cheap_to_lose() && is_short() {
                sized_step(session.unshared_bytes(), || session.give_way("memory"));
            }
        }
    }

    /// Whether there is room for a state that is counted already, once what it replaces is `freed`.
    ///
    /// Only a modest one can make others end, so that a greedy one cannot. Nor is it refused for
    /// what other calls are trying to keep at this moment.
    pub fn admit(&self, state: &State, freed: impl Fn() -> u64) -> bool {
        let memory = &self.memory;
        self.make_room(0);
        if memory.used() <= memory.limit() {
            return true;
        }
        let excess = || memory.used().saturating_sub(freed()).saturating_sub(memory.limit());
        if !state.is_modest(memory) {
            return excess() == 0;
        }
        let of_others = || memory.unsettled().saturating_sub(state.pages.unsettled_bytes());
        let settled_excess = || excess().saturating_sub(of_others());
        if settled_excess() > 0 {
            self.end_the_largest(settled_excess());
        }
        settled_excess() == 0
    }

    /// For a suspended call that has no session. A modest one is never refused: the calls that a
    /// front end admits bound their number.
    pub fn share_for_a_waiting_call(&self, bytes: u64) -> Option<Share> {
        self.make_room(bytes);
        match bytes <= self.memory.modest_share() {
            true => Some(self.memory.overdraw(bytes)),
            false => self.memory.take(bytes),
        }
    }

    /// Ends the largest idle sessions, if that frees `bytes`.
    fn end_the_largest(&self, bytes: u64) {
        let sized = |(_, session): Candidate| (session.unshared_bytes(), session);
        let mut candidates: Vec<_> = self.candidates().into_iter().map(sized).collect();
        if candidates.iter().map(|(size, _)| size).sum::<u64>() < bytes {
            return;
        }
        // Among those of about one size, the longest idle stays first.
        candidates.sort_by_key(|(size, _)| Reverse(size.checked_ilog(4)));
        let mut freed = 0;
        for (size, session) in candidates {
            if freed < bytes {
                sized_step(size, || session.give_way("memory"));
                freed += size;
            }
        }
    }
}

/// One that is cheap to lose, or else the longest idle of the caller who has the most.
fn first_to_give_its_place(candidates: &[Candidate]) -> Option<&Candidate> {
    let mut counts = HashMap::new();
    for (idle, _) in candidates {
        *counts.entry(&idle.departure).or_insert(0) += 1;
    }
    candidates
        .iter()
        .min_by_key(|(idle, _)| (!idle.is_cheap_to_lose(), Reverse(counts[&idle.departure])))
}
