//! The deadline and cancellation.
//!
//! Running code is checked whenever it has spent a slice of fuel, and host calls check on entry and
//! while they wait. So only a wait needs a timer, and the guest's code has one kind of check.
//!
//! - Assumes: every loop and wait of the host that a guest can cause goes through here.
//! - Does not trust: that a guest ever yields, or that a wait ends.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::stop::Stop;
use wardian_base::executor::{race, sleep_until, unless_cancelled, yield_now};
use wardian_base::{Cancel, Error};

/// How long a guest may keep the executor's thread. Going on after a yield takes five system calls.
const TIME_SLICE: Duration = Duration::from_micros(500);

#[derive(Clone)]
pub struct Deadline {
    started: Instant,
    first_end: Instant,
    /// Takes its place for all clones, unless it is zero. In nanoseconds after `started`.
    later_end: Option<Arc<AtomicU64>>,
    slice_end: Instant,
    cancel: Option<Cancel>,
}

impl Deadline {
    pub fn new(started: Instant, timeout: Duration, cancel: Option<Cancel>) -> Self {
        Self {
            started,
            first_end: started + timeout,
            later_end: None,
            slice_end: started + TIME_SLICE,
            cancel,
        }
    }

    /// The work was done within `timeout` once, but perhaps on a quicker machine.
    pub fn for_replay(started: Instant, timeout: Duration, cancel: Option<Cancel>) -> Self {
        let allowance = 3 * timeout + Duration::from_secs(1);
        Self::new(started, allowance, cancel).restartable()
    }

    /// For a replay, which catches up, and for a map, which gives each row its own time.
    pub fn restartable(self) -> Self {
        Self { later_end: Some(Arc::default()), ..self }
    }

    pub fn restart(&self, now: Instant, time_left: Duration) {
        let nanoseconds = (now - self.started + time_left).as_nanos().max(1) as u64;
        if let Some(end) = &self.later_end {
            end.store(nanoseconds, Ordering::Relaxed);
        }
    }

    pub fn time_left(&self) -> Duration {
        self.end().saturating_duration_since(Instant::now())
    }

    pub fn end(&self) -> Instant {
        match self.later_end.as_ref().map_or(0, |end| end.load(Ordering::Relaxed)) {
            0 => self.first_end,
            nanoseconds => self.started + Duration::from_nanos(nanoseconds),
        }
    }

    pub fn check(&self) -> Result<Instant, Stop> {
        let now = Instant::now();
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            Err(Stop::Cancelled)
        } else if now >= self.end() {
            Err(Stop::Timeout)
        } else {
            Ok(now)
        }
    }

    /// Goes before each piece of host work, since that burns no fuel.
    pub async fn checkpoint(&mut self) -> Result<(), Stop> {
        self.checkpoint_at().await.map(drop)
    }

    /// The same, and gives the time.
    pub async fn checkpoint_at(&mut self) -> Result<Instant, Stop> {
        let mut now = self.check()?;
        if now >= self.slice_end {
            yield_now().await;
            now = self.check()?;
            self.slice_end = now + TIME_SLICE;
        }
        Ok(now)
    }

    /// Makes the next checkpoint yield.
    pub fn end_slice(&mut self) {
        self.slice_end = Instant::now();
    }

    /// Waits for `work`, but not past the deadline or a cancellation.
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let stopped = async {
            match unless_cancelled(self.cancel.as_ref(), sleep_until(self.end())).await {
                None => Err(Stop::Cancelled),
                Some(Ok(())) => Err(Stop::Timeout),
                Some(Err(error)) => Err(no_timer(error)),
            }
        };
        let mut work = pin!(work);
        let in_time = poll_fn(|context| {
            self.check()?;
            work.as_mut().poll(context).map(Ok)
        });
        race(in_time, stopped).await
    }

    pub async fn sleep(&self, duration: Duration) -> Result<(), Stop> {
        match Instant::now().checked_add(duration).filter(|wake| *wake < self.end()) {
            Some(_) if duration.is_zero() => Ok(()),
            Some(wake) => self.wait(sleep_until(wake)).await?.map_err(no_timer),
            None => self.wait(std::future::pending()).await,
        }
    }
}

fn no_timer(error: std::io::Error) -> Stop {
    Stop::Host(Error::io("start the timer thread")(error))
}
