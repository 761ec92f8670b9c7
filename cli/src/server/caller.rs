//! One caller of a server: its sandbox, its sessions and its quota.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wardian::SandboxBuilder;
use wardian::dispatch::Dispatcher;

use super::metrics::{InFlight, Metrics};

#[derive(Clone, Copy)]
pub struct Quota {
    pub concurrency: u16,
    /// Calls that may wait for a turn. More are refused.
    pub queue: u16,
    pub calls_per_minute: Option<u32>,
}

impl Default for Quota {
    fn default() -> Self {
        Self { concurrency: 32, queue: 128, calls_per_minute: None }
    }
}

pub struct Caller {
    pub name: String,
    pub dispatcher: Dispatcher,
    pub metrics: Arc<Metrics>,
    places: Arc<Semaphore>,
    capacity: u32,
    /// The time between calls at the steady rate, and when the caller's allowance is full again.
    rate: Option<(Duration, Mutex<Instant>)>,
}

pub struct Admitted {
    _places: OwnedSemaphorePermit,
    _gauge: InFlight,
}

pub struct Busy {
    pub message: &'static str,
    pub retry_after: Duration,
}

const WARM_MICROVMS: usize = 2;
const MINUTE: Duration = Duration::from_secs(60);
const QUEUE_IS_FULL: Busy = Busy {
    message: "too many calls are running or waiting; try again shortly",
    retry_after: Duration::from_secs(1),
};

impl Caller {
    pub fn new(
        name: &str,
        sandbox: SandboxBuilder,
        quota: Quota,
        metrics: Arc<Metrics>,
    ) -> Result<Self> {
        let dispatcher = Dispatcher::new(
            sandbox.warm_microvms(WARM_MICROVMS).concurrency(quota.concurrency.into()).build()?,
        )?;
        let capacity = u32::from(quota.concurrency) + u32::from(quota.queue);
        let rate =
            quota.calls_per_minute.map(|calls| (MINUTE / calls.max(1), Mutex::new(Instant::now())));
        Ok(Self {
            name: name.into(),
            dispatcher,
            metrics,
            places: Arc::new(Semaphore::new(capacity as usize)),
            capacity,
            rate,
        })
    }

    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    pub fn admit(&self, calls: u32) -> Result<Admitted, Busy> {
        let places =
            self.places.clone().try_acquire_many_owned(calls).map_err(|_| QUEUE_IS_FULL)?;
        self.spend_rate(calls, true)?;
        Ok(Admitted { _places: places, _gauge: self.metrics.start(calls) })
    }

    /// Whether [`admit`](Self::admit) would take one call now.
    pub fn check_room(&self) -> Result<(), Busy> {
        if self.places.available_permits() == 0 {
            Err(QUEUE_IS_FULL)
        } else {
            self.spend_rate(1, false)
        }
    }

    /// Allows a minute's calls at once, and then the steady rate.
    fn spend_rate(&self, calls: u32, for_real: bool) -> Result<(), Busy> {
        let Some((interval, full_at)) = &self.rate else { return Ok(()) };
        let (mut full_at, now) =
            (full_at.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let then = full_at.max(now) + *interval * calls;
        if let Some(retry_after) =
            then.checked_duration_since(now + MINUTE).filter(|wait| !wait.is_zero())
        {
            return Err(Busy { message: "this caller's calls_per_minute are spent", retry_after });
        }
        if for_real {
            *full_at = then;
        }
        Ok(())
    }

    /// Waits until no call is under way, and admits no more.
    pub async fn drain(&self) {
        let _ = self.places.acquire_many(self.capacity).await.map(|all| all.forget());
    }
}
