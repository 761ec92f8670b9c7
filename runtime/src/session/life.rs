//! Whether a session is still open, and the timer that closes one that nobody uses.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use tokio::task::AbortHandle;

use super::State;
use crate::budget::Share;
use crate::executor::background;
use crate::line::Line;
use crate::lock::lock;
use crate::process::fork;
use crate::units::format_duration;
use crate::{Error, Result, policy};

pub(super) struct Life(Mutex<Result<Open, String>>);

pub(super) struct Open {
    pub state: Arc<State>,
    pub last_used: Instant,
    /// Calls that are running or waiting to.
    line: Line,
    opened: Instant,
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

impl Open {
    /// When it closes if nothing happens, and why.
    fn expiry(&self) -> (Instant, &'static str, std::time::Duration) {
        let idle_since = if self.line.is_empty() { self.last_used } else { Instant::now() };
        let policy::Sessions { idle, lifetime, .. } = self.limits;
        (idle_since + idle, "idle", idle).min((self.opened + lifetime, "lifetime", lifetime))
    }
}

impl Life {
    pub fn start(
        state: Arc<State>,
        limits: policy::Sessions,
        share: Share,
        line: Line,
    ) -> Result<Arc<Self>> {
        let runtime = background().map_err(Error::io("start the timer thread"))?;
        let life = Arc::new(Self(Mutex::new(Err(String::new()))));
        let mut slot = lock(&life.0);
        let task = runtime.spawn(close_on_expiry(Arc::downgrade(&life))).abort_handle();
        let (now, timer) = (Instant::now(), Timer { task, generation: fork::generation() });
        *slot = Ok(Open { state, last_used: now, line, opened: now, limits, timer, _share: share });
        drop(slot);
        Ok(life)
    }

    /// The error says why the session is closed.
    pub fn with<T>(&self, act: impl FnOnce(&mut Open) -> T) -> Result<T, String> {
        let mut slot = lock(&self.0);
        if let Ok((when, setting, limit)) = slot.as_ref().map(Open::expiry)
            && when <= Instant::now()
        {
            let limit = format_duration(limit);
            *slot = Err(format!(
                "the session expired after {limit}; sessions.{setting} in the policy raises that"
            ));
        }
        slot.as_mut().map(act).map_err(|why| why.clone())
    }

    pub fn close(&self, why: &str) {
        let mut slot = lock(&self.0);
        if slot.is_ok() {
            *slot = Err(why.into());
        }
    }
}

async fn close_on_expiry(life: Weak<Life>) {
    while let Some(when) = life.upgrade().and_then(|life| life.with(|open| open.expiry().0).ok()) {
        tokio::time::sleep_until(when.into()).await;
    }
}
