//! Whether a session is still open, and the timer that closes one that nobody uses.
//!
//! - Assumes: every use goes through `with`, so expiry does not rest on the timer.
//! - Does not trust: that anyone closes a session.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use tokio::task::AbortHandle;

use super::State;
use crate::base::budget::Share;
use crate::base::error::phrase;
use crate::base::executor::background;
use crate::base::line::Line;
use crate::base::lock::lock;
use crate::base::units::format_duration;
use crate::base::{Error, Result, fork};
use crate::data::policy;

pub(super) struct Lifetime(Mutex<Result<Open, String>>);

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

impl Lifetime {
    pub fn start(
        state: Arc<State>,
        limits: policy::Sessions,
        share: Share,
        line: Line,
    ) -> Result<Arc<Self>> {
        let runtime = background().map_err(Error::io("start the timer thread"))?;
        let lifetime = Arc::new(Self(Mutex::new(Err(String::new()))));
        let mut slot = lock(&lifetime.0);
        let task = runtime.spawn(close_on_expiry(Arc::downgrade(&lifetime))).abort_handle();
        let (now, timer) = (Instant::now(), Timer { task, generation: fork::generation() });
        *slot = Ok(Open { state, last_used: now, line, opened: now, limits, timer, _share: share });
        drop(slot);
        Ok(lifetime)
    }

    /// The error says why the session is closed.
    pub fn with<T>(&self, act: impl FnOnce(&mut Open) -> T) -> Result<T, String> {
        let mut slot = lock(&self.0);
        if let Ok((when, setting, limit)) = slot.as_ref().map(Open::expiry)
            && when <= Instant::now()
        {
            let limit = format_duration(limit);
            *slot = Err(format!(
                "{} after {limit}; sessions.{setting} in the policy raises that",
                phrase::EXPIRED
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

async fn close_on_expiry(lifetime: Weak<Lifetime>) {
    while let Some(when) =
        lifetime.upgrade().and_then(|lifetime| lifetime.with(|open| open.expiry().0).ok())
    {
        tokio::time::sleep_until(when.into()).await;
    }
}
