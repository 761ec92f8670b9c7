//! Whether a session is still open, and the timer that closes one that nobody uses.
//!
//! - Assumes: every use goes through `with`, so expiry does not rest on the timer.
//! - Does not trust: that anyone closes a session.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use crate::base::budget::Share;
use crate::base::error::phrase;
use crate::base::executor::background;
use crate::base::line::Line;
use crate::base::lock::lock;
use crate::base::units::format_duration;
use crate::base::{Error, Result, fork};
use crate::data::policy;
use crate::sandbox::budgets::Durable;
use crate::sandbox::saved::Log;
use crate::sandbox::state::State;

const SHORTEST_SLEEP: Duration = Duration::from_millis(50);

pub(super) struct Lifetime(Mutex<Result<Open, String>>);

#[derive(Clone, Copy)]
pub(super) struct Times {
    /// Moved on by the time that it has spent suspended.
    pub opened: Instant,
    pub last_used: Instant,
    pub suspended: Option<Instant>,
}

pub(super) struct Open {
    /// `None` while it is only in its log.
    state: Option<Arc<State>>,
    pub log: Option<Arc<Log>>,
    /// The state that the log ends with.
    pub logged: Weak<State>,
    pub times: Times,
    pub is_resuming: bool,
    /// Calls that are running or waiting to.
    line: Line,
    limits: policy::Sessions,
    timer: Timer,
    _share: Share,
}

struct Timer {
    task: AbortHandle,
    generation: u64,
}

impl Drop for Open {
    fn drop(&mut self) {
        // In a forked child, the timer's runtime has no thread, and may have been copied locked.
        if self.timer.generation == fork::generation() {
            self.timer.task.abort();
        }
    }
}

impl Times {
    pub fn starting(state: &State) -> Self {
        let now = Instant::now();
        Self { opened: now, last_used: now, suspended: state.suspension.as_ref().map(|_| now) }
    }
}

impl Open {
    pub fn state(&self) -> Option<&Arc<State>> {
        self.state.as_ref()
    }

    pub fn has(&self, state: &Arc<State>) -> bool {
        self.state.as_ref().is_some_and(|own| Arc::ptr_eq(own, state))
    }

    pub fn is_logged(&self) -> bool {
        self.state.as_ref().is_none_or(|state| Arc::as_ptr(state) == self.logged.as_ptr())
    }

    pub fn replace(&mut self, state: Arc<State>) {
        let waited = self.times.suspended.map_or(Duration::ZERO, |since| since.elapsed());
        self.times = Times { opened: self.times.opened + waited, ..Times::starting(&state) };
        self.state = Some(state);
    }

    pub fn return_to_memory(&mut self, state: Arc<State>) {
        (self.logged, self.state) = (Arc::downgrade(&state), Some(state));
    }

    /// When it closes if nothing happens, and why.
    fn expiry(&self) -> (Instant, &'static str, Duration) {
        let (Times { opened, last_used, suspended: since }, now) = (self.times, Instant::now());
        let policy::Sessions { idle, lifetime, suspended, .. } = self.limits;
        if let Some(since) = since {
            return (
                if self.is_resuming { now } else { since } + suspended,
                "suspended",
                suspended,
            );
        }
        let idle_since = if self.line.is_empty() { last_used } else { now };
        (idle_since + idle, "idle", idle).min((opened + lifetime, "lifetime", lifetime))
    }

    fn idle_since(&self) -> Option<Instant> {
        let could_leave = self.state.is_some() && self.is_logged() && self.line.is_empty();
        could_leave.then_some(self.times.last_used)
    }

    /// A call can bring the expiry nearer, but by no more than this.
    fn next_look(&self) -> Instant {
        let policy::Sessions { idle, suspended, resident, .. } = self.limits;
        let pause = idle.min(suspended).min(resident).max(SHORTEST_SLEEP);
        let leaves = self.idle_since().map(|since| since + resident);
        leaves.into_iter().fold(self.expiry().0.min(Instant::now() + pause), Instant::min)
    }
}

impl Lifetime {
    pub fn start(
        (state, times): (Option<Arc<State>>, Times),
        limits: policy::Sessions,
        share: Share,
        line: Line,
    ) -> Result<Arc<Self>> {
        let runtime = background().map_err(Error::io("start the timer thread"))?;
        let lifetime = Arc::new(Self(Mutex::new(Err(String::new()))));
        let mut slot = lock(&lifetime.0);
        let task = runtime.spawn(keep_time(Arc::downgrade(&lifetime))).abort_handle();
        let (timer, (log, logged, is_resuming)) =
            (Timer { task, generation: fork::generation() }, Default::default());
        *slot =
            Ok(Open { state, log, logged, times, is_resuming, line, limits, timer, _share: share });
        drop(slot);
        Ok(lifetime)
    }

    /// The error says why the session is closed.
    pub fn with<T>(&self, act: impl FnOnce(&mut Open) -> T) -> Result<T, String> {
        let mut slot = lock(&self.0);
        if let Ok((when, setting, limit)) = slot.as_ref().map(Open::expiry)
            && when <= Instant::now()
        {
            let (expired, limit) = (phrase::EXPIRED, format_duration(limit));
            end(
                &mut slot,
                format!("{expired} after {limit}; sessions.{setting} in the policy raises that"),
            );
        }
        slot.as_mut().map(act).map_err(|why| why.clone())
    }

    pub fn close(&self, why: &str) {
        end(&mut lock(&self.0), why.into());
    }
}

/// Merely dropping a session leaves its log, as a server that stops must.
fn end(slot: &mut Result<Open, String>, why: String) {
    if let Ok(open) = slot {
        open.log.iter().for_each(|log| log.remove());
        *slot = Err(why);
    }
}

impl Durable for Lifetime {
    fn idle_since(&self) -> Option<Instant> {
        self.with(|open| open.idle_since()).ok()?
    }

    fn leave_memory(&self) {
        let _ = self.with(|open| open.idle_since().and_then(|_| open.state.take()));
    }
}

async fn keep_time(lifetime: Weak<Lifetime>) {
    let look = |open: &mut Open| {
        if open.idle_since().is_some_and(|since| since.elapsed() >= open.limits.resident) {
            open.state = None;
        }
        open.next_look()
    };
    while let Some(when) = lifetime.upgrade().and_then(|lifetime| lifetime.with(look).ok()) {
        tokio::time::sleep_until(when.into()).await;
    }
}
