//! The deadline and cancellation.
//!
//! Running code is checked whenever it has spent a slice of fuel, and host calls check on entry and
//! while they wait. So there is no timer thread, and no second kind of check in the guest's code.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::time::{Duration, Instant};

use crate::executor::{race, sleep_until, unless_cancelled, yield_now};
use crate::process::traps;
use crate::{Cancel, Error};

/// How long a guest that makes host calls may keep the executor's thread.
const TIME_SLICE: Duration = Duration::from_micros(500);

/// Why the host ends a guest. As a trap, it is nothing that the guest can catch.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("the deadline passed")]
    Timeout,
    #[error("the run was cancelled")]
    Cancelled,
    #[error("the guest exited with {0}")]
    Exit(i32),
    #[error("the guest aborted")]
    Aborted,
    /// What the host holds for it counts too.
    #[error("the guest reached its limit on memory")]
    OutOfMemory,
    /// With the limit.
    #[error("the sessions' budget is spent")]
    SessionsFull(u64),
    /// The guest broke the protocol.
    #[error("{0}")]
    Misbehaved(String),
    #[error("the host function {0}() panicked")]
    Panicked(String),
    #[error(transparent)]
    Host(Error),
}

#[derive(Clone)]
pub(crate) struct Watch {
    deadline: Instant,
    slice_end: Instant,
    cancel: Option<Cancel>,
}

impl Watch {
    pub fn new(started: Instant, timeout: Duration, cancel: Option<Cancel>) -> Self {
        Self { deadline: started + timeout, slice_end: started + TIME_SLICE, cancel }
    }

    pub fn check(&self) -> Result<Instant, Stop> {
        let now = Instant::now();
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            Err(Stop::Cancelled)
        } else if now >= self.deadline {
            Err(Stop::Timeout)
        } else {
            Ok(now)
        }
    }

    /// Drives a guest, and does not let it go on once that is too late.
    pub async fn supervise<T>(
        &self,
        guest: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut guest = pin!(guest);
        poll_fn(|context| {
            self.check()?;
            let _armed = traps::arm().map_err(Stop::Host)?;
            guest.as_mut().poll(context)
        })
        .await
    }

    /// Goes before each piece of host work, since that burns no fuel.
    pub async fn checkpoint(&mut self) -> Result<(), Stop> {
        if self.check()? >= self.slice_end {
            yield_now().await;
            self.slice_end = self.check()? + TIME_SLICE;
        }
        Ok(())
    }

    /// Waits for `work`, but not past the deadline or a cancellation.
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let stopped = async {
            match unless_cancelled(self.cancel.as_ref(), sleep_until(self.deadline)).await {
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
        match Instant::now().checked_add(duration).filter(|end| *end < self.deadline) {
            Some(_) if duration.is_zero() => Ok(()),
            Some(end) => self.wait(sleep_until(end)).await?.map_err(no_timer),
            None => self.wait(std::future::pending()).await,
        }
    }
}

fn no_timer(error: std::io::Error) -> Stop {
    Stop::Host(Error::io("start the timer thread")(error))
}
