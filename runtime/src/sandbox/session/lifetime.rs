//! Whether a session is still open and in memory, and the timer that looks after one that nobody uses.
//!
//! - Assumes: every use goes through `with`, so expiry does not rest on the timer.
//! - Does not trust: that anyone closes a session.

use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use crate::sandbox::budgets::{Departure, Idle, Resident};
use crate::sandbox::saved::{Holding, Log, Stored};
use crate::sandbox::state::State;
use wardian_base::budget::Share;
use wardian_base::executor::{background, spawn_blocking};
use wardian_base::line::Line;
use wardian_base::lock::lock;
use wardian_base::turns::Turns;
use wardian_base::units::format_duration;
use wardian_base::{Error, ErrorKind, Result, fork};
use wardian_data::policy::Expiry;

const SHORTEST_SLEEP: Duration = Duration::from_millis(50);

/// The error says why the session is closed.
pub(super) struct Lifetime(Mutex<Result<Open>>);

#[derive(Clone, Copy)]
pub(super) struct Times {
    /// Moved on by the time that it has spent suspended.
    pub opened: Instant,
    pub last_used: Instant,
    pub suspended: Option<Instant>,
}

/// A state, with its place among `sessions.max`.
pub(super) struct InMemory {
    pub state: Arc<State>,
    pub _place: Share,
}

pub(super) struct Open {
    /// `None` while it is only in its log.
    in_memory: Option<InMemory>,
    pub log: Option<Arc<Log>>,
    /// The state that the log ends with.
    pub logged: Weak<State>,
    pub times: Times,
    pub expiry: Expiry,
    /// `None` if it never gives way to others.
    pub departure: Option<Departure>,
    pub is_resuming: bool,
    /// Whether a fork has taken its place, so that it is the first to give way.
    pub is_superseded: bool,
    /// Calls that are running or waiting to.
    line: Line,
    /// How long a durable session stays in memory without use.
    resident: Duration,
    timer: Option<Timer>,
}

struct Timer {
    task: AbortHandle,
    generation: u64,
}

impl Drop for Timer {
    fn drop(&mut self) {
        // In a forked child, the timer's runtime has no thread, and may have been copied locked.
        if self.generation == fork::generation() {
            self.task.abort();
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
    pub fn new(
        in_memory: Option<InMemory>,
        times: Times,
        expiry: Expiry,
        resident: Duration,
        line: Line,
    ) -> Self {
        Self {
            in_memory,
            log: None,
            logged: Weak::new(),
            times,
            expiry,
            departure: None,
            is_resuming: false,
            is_superseded: false,
            line,
            resident,
            timer: None,
        }
    }

    pub fn state(&self) -> Option<&Arc<State>> {
        Some(&self.in_memory.as_ref()?.state)
    }

    pub fn has(&self, state: &Arc<State>) -> bool {
        self.state().is_some_and(|own| Arc::ptr_eq(own, state))
    }

    pub fn is_logged(&self) -> bool {
        self.state().is_none_or(|state| Arc::as_ptr(state) == self.logged.as_ptr())
    }

    /// Gives the earlier state, which may take long to drop. Does nothing unless it is in memory.
    pub fn replace(&mut self, state: Arc<State>) -> Option<Arc<State>> {
        let in_memory = self.in_memory.as_mut()?;
        let waited = self.times.suspended.map_or(Duration::ZERO, |since| since.elapsed());
        self.times = Times { opened: self.times.opened + waited, ..Times::starting(&state) };
        Some(std::mem::replace(&mut in_memory.state, state))
    }

    pub fn return_to_memory(&mut self, in_memory: InMemory) {
        self.logged = Arc::downgrade(&in_memory.state);
        self.in_memory = Some(in_memory);
    }

    /// When it closes if nothing happens, and why.
    fn end(&self) -> (Instant, &'static str, Duration) {
        let Times { opened, last_used, suspended: since } = self.times;
        let now = Instant::now();
        let Expiry { idle, lifetime, suspended, .. } = self.expiry;
        if let Some(since) = since {
            let since = if self.is_resuming { now } else { since };
            return (since + suspended, "suspended", suspended);
        }
        let idle_since = if self.line.is_empty() { last_used } else { now };
        (idle_since + idle, "idle", idle).min((opened + lifetime, "lifetime", lifetime))
    }

    fn idle(&self) -> Option<Idle> {
        let departure = self.departure.clone()?;
        let can_go = match departure {
            Departure::ToItsFile => self.is_logged(),
            // A person may be thinking about its call.
            Departure::Ends { .. } => self.times.suspended.is_none(),
        };
        let is_idle = can_go && self.in_memory.is_some() && self.line.is_empty();
        let is_superseded = self.is_superseded;
        is_idle.then_some(Idle { since: self.times.last_used, departure, is_superseded })
    }

    fn leaves_memory_at(&self) -> Option<Instant> {
        let idle = self.idle().filter(|idle| idle.departure == Departure::ToItsFile)?;
        Some(idle.since + self.resident)
    }

    /// When the timer has something to do, unless the session is used before.
    fn due(&self) -> Instant {
        let (end, ..) = self.end();
        self.leaves_memory_at().map_or(end, |leaves| leaves.min(end))
    }

    /// A call can bring that nearer, but by no more than the pause.
    fn next_look(&self) -> Instant {
        let Expiry { idle, suspended, .. } = self.expiry;
        let pause = idle.min(suspended).min(self.resident).max(SHORTEST_SLEEP);
        if self.in_memory.is_some() { self.due().min(Instant::now() + pause) } else { self.due() }
    }
}

impl Lifetime {
    pub fn start(open: Open) -> Result<Arc<Self>> {
        let lifetime = Arc::new(Self(Mutex::new(Ok(open))));
        lifetime.start_timer().map(|()| lifetime)
    }

    /// Also after it has returned to memory, since its timer then sleeps until it ends.
    pub fn start_timer(self: &Arc<Self>) -> Result<()> {
        let runtime = background().map_err(Error::io("start the timer thread"))?;
        if let Ok(open) = &mut *lock(&self.0) {
            let task = runtime.spawn(keep_time(Arc::downgrade(self))).abort_handle();
            open.timer = Some(Timer { task, generation: fork::generation() });
        }
        Ok(())
    }

    /// The error says why the session is closed.
    pub fn with<T>(&self, act: impl FnOnce(&mut Open) -> T) -> Result<T> {
        let mut slot = lock(&self.0);
        let open = slot.as_mut().map_err(|why| why.clone())?;
        let (when, setting, limit) = open.end();
        if when > Instant::now() {
            return Ok(act(open));
        }
        let why = expired(format!(
            "after {}; sessions.{setting} in the policy raises that",
            format_duration(limit)
        ));
        let ended = std::mem::replace(&mut *slot, Err(why.clone()));
        drop(slot);
        // If a power cut brings the file back, it expires again.
        if let Some(log) = log_of(ended) {
            log.remove();
        }
        Err(why)
    }

    /// Merely dropping a session leaves its log, as a server that stops must.
    pub fn close(&self, why: &str) {
        if let Some(log) = self.end_if(Error::new(ErrorKind::SessionClosed, why), |_| true) {
            log.remove();
            log.sync_removal();
        }
    }

    /// Gives its log, which is still to be removed.
    fn end_if(&self, why: Error, should_end: impl FnOnce(&Open) -> bool) -> Option<Arc<Log>> {
        let mut slot = lock(&self.0);
        if !slot.as_ref().is_ok_and(should_end) {
            return None;
        }
        let ended = std::mem::replace(&mut *slot, Err(why));
        drop(slot);
        log_of(ended)
    }

    /// Looks without ending it.
    fn peek<T>(&self, look: impl FnOnce(&Open) -> T) -> Option<T> {
        lock(&self.0).as_ref().ok().map(look)
    }

    fn tidy(&self) {
        let is_due = |open: &Open| open.leaves_memory_at().is_some_and(|at| at <= Instant::now());
        drop(self.with(|open| is_due(open).then(|| open.in_memory.take())));
    }
}

fn log_of(ended: Result<Open>) -> Option<Arc<Log>> {
    ended.ok()?.log
}

fn expired(when: String) -> Error {
    Error::new(ErrorKind::SessionExpired, format!("the session expired {when}"))
}

fn gave_way(setting: &str) -> Error {
    expired(format!("early, to make room for others; sessions.{setting} in the policy makes more"))
}

impl Resident for Lifetime {
    fn is_in_memory(&self) -> bool {
        self.peek(|open| open.in_memory.is_some()).unwrap_or(false)
    }

    fn idle(&self) -> Option<Idle> {
        self.peek(Open::idle)?
    }

    fn unshared_bytes(&self) -> u64 {
        self.peek(|open| open.state().map_or(0, |state| state.unshared_bytes())).unwrap_or(0)
    }

    fn give_way(&self, setting: &str) {
        drop(self.with(|open| open.leaves_memory_at().and_then(|_| open.in_memory.take())));
        self.end_if(gave_way(setting), |open| open.log.is_none() && open.idle().is_some());
    }
}

impl Stored for Lifetime {
    fn holding(&self) -> Option<Holding> {
        self.peek(|open| {
            let log = open.log.as_ref()?;
            Some(Holding {
                caller: log.caller.clone(),
                bytes: log.known_length(),
                spare_since: is_spare(open).then_some(open.times.last_used),
                is_superseded: open.is_superseded,
            })
        })?
    }

    fn give_up_its_file(&self) {
        if let Some(log) = self.end_if(gave_way("disk"), is_spare) {
            log.remove();
        }
    }
}

fn is_spare(open: &Open) -> bool {
    (open.is_superseded || !open.expiry.is_chosen)
        && open.times.suspended.is_none()
        && open.line.is_empty()
}

async fn keep_time(lifetime: Weak<Lifetime>) {
    // Freeing a session takes too long for the timers' thread, and many can be due at once.
    static TIDYING: LazyLock<Turns> = LazyLock::new(|| Turns::new(1));
    let look = || lifetime.upgrade()?.peek(|open| (open.due(), open.next_look()));
    while let Some((due, next_look)) = look() {
        if due > Instant::now() {
            tokio::time::sleep_until(next_look.into()).await;
            continue;
        }
        let turn = TIDYING.take().await;
        let own = lifetime.clone();
        let tidy = move || {
            let _turn = turn;
            if let Some(lifetime) = own.upgrade() {
                lifetime.tidy();
            }
        };
        match spawn_blocking(tidy) {
            Ok(tidying) => _ = tidying.await,
            Err(_) => tokio::time::sleep(SHORTEST_SLEEP).await,
        }
    }
}
