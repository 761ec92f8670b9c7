//! One caller of a server: its sandbox, its sessions and its quota.
//!
//! - Assumes: the transport has established who is calling.
//! - Does not trust: how much it sends, and that it waits for its answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use wardian::KeptTurn;
use wardian::dispatch::{Answer, Dispatcher, OutFolder};
use wardian::{Cancel, Result, SandboxBuilder, Session};
use wardian_base::budget::{Budget, Share};
use wardian_base::line::{Line, Place};
use wardian_base::lock::lock;

use crate::metrics::{InFlight, Metrics};
use crate::questions::{Parked, Round};
use crate::resources::Resources;

/// So many bytes are handled in a moment, and are bounded by the number of connections alone.
pub const SMALL: usize = 32 << 10;
const USUAL_BUFFERED: u64 = 256 << 20;
/// A request that waits holds at most about this many times its JSON.
const WAITING_FACTOR: usize = 5;

/// What one caller may use.
#[derive(Clone, Copy)]
pub struct Quota {
    /// Calls that may run at once.
    pub concurrency: u16,
    /// Calls that may wait for a turn. More are refused.
    pub queue: u16,
    /// Starting or forking a session counts as a call.
    pub calls_per_minute: Option<u32>,
    /// Bytes of requests that are being read or wait, and of answers that wait to be read.
    pub buffered: u64,
}

impl Quota {
    /// The default of `buffered`, which has room for a request of this size.
    pub fn usual_buffered(max_body: u64) -> u64 {
        USUAL_BUFFERED.max(max_body.saturating_mul(WAITING_FACTOR as u64))
    }
}

impl Default for Quota {
    fn default() -> Self {
        Self { concurrency: 32, queue: 128, calls_per_minute: None, buffered: USUAL_BUFFERED }
    }
}

pub struct Caller {
    pub name: String,
    pub dispatcher: Dispatcher,
    pub metrics: Arc<Metrics>,
    pub buffered: Budget,
    /// Calls that may name a session reach the library in this order, however long each takes to parse.
    pub arrivals: Line,
    pub parked: Parked<(Running, Round)>,
    pub resources: Resources,
    /// A large body takes many times its size while it is parsed, so only one is at a time.
    parsing: Arc<Semaphore>,
    permits: Arc<Semaphore>,
    capacity: u32,
    /// Each call that has no answer yet holds a clone.
    unanswered: Arc<()>,
    /// The time between calls at the steady rate, and when the caller's allowance is full again.
    rate: Option<(Duration, Mutex<Instant>)>,
}

/// A request's part of its caller's buffered bytes.
#[derive(Clone, Default)]
pub struct Reserved {
    bytes: usize,
    shares: Vec<Arc<Share>>,
}

/// What a call holds of its caller's quota, until the last clone is dropped.
#[derive(Clone)]
pub struct Admitted {
    pub permit: Arc<OwnedSemaphorePermit>,
    pub turn: KeptTurn,
    _rest: Arc<(Reserved, InFlight, Arc<()>)>,
}

/// An MCP tool call that is under way.
pub struct Running {
    pub answering: BoxFuture<'static, (Answer, Admitted)>,
    pub rounds: mpsc::Receiver<Round>,
    pub cancel: Cancel,
}

#[derive(Clone, Copy)]
pub struct Busy {
    pub message: &'static str,
    /// `None` if trying again cannot help.
    pub retry_after: Option<Duration>,
}

const WARM_MICROVMS: usize = 2;
const MINUTE: Duration = Duration::from_secs(60);
const SHORTLY: Option<Duration> = Some(Duration::from_secs(1));
const QUEUE_IS_FULL: Busy = Busy {
    message: "too many calls are running or waiting; try again shortly",
    retry_after: SHORTLY,
};
const BUFFERS_ARE_FULL: Busy = Busy {
    message: "this caller's other requests and unread answers fill --max-buffered; try again shortly",
    retry_after: SHORTLY,
};
const NEVER_FITS: Busy =
    Busy { message: "the request would take more memory than --max-buffered", retry_after: None };

impl Caller {
    pub fn new(
        name: &str,
        sandbox: SandboxBuilder,
        quota: Quota,
        metrics: Arc<Metrics>,
        out: Option<OutFolder>,
    ) -> Result<Self> {
        let dispatcher = Dispatcher::of_one_caller(
            sandbox.warm_microvms(WARM_MICROVMS).concurrency(quota.concurrency.into()).build()?,
            name,
            out,
        )?;
        let capacity = u32::from(quota.concurrency) + u32::from(quota.queue);
        let rate =
            quota.calls_per_minute.map(|calls| (MINUTE / calls.max(1), Mutex::new(Instant::now())));
        Ok(Self {
            name: name.into(),
            dispatcher,
            metrics,
            buffered: Budget::new(quota.buffered),
            arrivals: Line::default(),
            parked: Parked::default(),
            resources: Resources::default(),
            parsing: Arc::new(Semaphore::new(1)),
            permits: Arc::new(Semaphore::new(capacity as usize)),
            capacity,
            unanswered: Arc::default(),
            rate,
        })
    }

    pub fn session(&self, name: &str) -> Option<Session> {
        Some(self.dispatcher.session(Some(&self.name), name)?.used_by(&self.name))
    }

    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    pub fn admit(&self, reserved: Reserved) -> Result<Admitted, Busy> {
        self.admit_several(1, &reserved).map(|mut one| one.remove(0))
    }

    /// All or none.
    pub fn admit_several(&self, calls: u32, reserved: &Reserved) -> Result<Vec<Admitted>, Busy> {
        let mut permits =
            self.permits.clone().try_acquire_many_owned(calls).map_err(|_| QUEUE_IS_FULL)?;
        self.spend_rate(calls, true)?;
        let admitted = |permit| Admitted {
            permit: Arc::new(permit),
            turn: KeptTurn::default(),
            _rest: Arc::new((reserved.clone(), self.metrics.start(), self.unanswered.clone())),
        };
        Ok(std::iter::from_fn(|| permits.split(1)).map(admitted).collect())
    }

    /// Whether [`admit`](Self::admit) would take one call now.
    pub fn check_room(&self) -> Result<(), Busy> {
        if self.permits.available_permits() == 0 {
            Err(QUEUE_IS_FULL)
        } else {
            self.spend_rate(1, false)
        }
    }

    /// Brings `reserved` up to `bytes`.
    pub fn reserve(&self, reserved: &mut Reserved, bytes: usize) -> Result<(), Busy> {
        if bytes as u64 > self.buffered.limit() {
            return Err(NEVER_FITS);
        } else if bytes > reserved.bytes.max(SMALL) {
            // In whole steps, or a body that comes byte by byte would have a share for each.
            let more = (bytes - reserved.bytes).max(SMALL);
            reserved.shares.push(self.buffered.take(more as u64).ok_or(BUFFERS_ARE_FULL)?.into());
            reserved.bytes += more;
        }
        Ok(())
    }

    /// For what the library holds of `json` while its call waits. An item takes at most 16 bytes
    /// beyond its text, and follows a separator.
    pub fn reserve_for_waiting(&self, reserved: &mut Reserved, json: &[u8]) -> Result<(), Busy> {
        if json.len() <= SMALL {
            return Ok(());
        }
        let separators = json.iter().filter(|byte| matches!(byte, b',' | b':' | b'[')).count();
        self.reserve(reserved, (json.len() + 16 * separators).min(WAITING_FACTOR * json.len()))
    }

    /// Gives `json` to `start`, which hands its calls to the library, once `place` is first. That
    /// happens even if this future is dropped, so that an admitted call has its audit record.
    pub async fn take_in<T: Send + 'static>(
        &self,
        place: Option<Place>,
        json: Bytes,
        start: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> T {
        let is_large = json.len() > SMALL;
        if !is_large && place.as_ref().is_none_or(Place::is_first) {
            return start(&json);
        }
        let parsing = self.parsing.clone();
        finished(tokio::spawn(async move {
            if let Some(place) = &place {
                place.wait().await;
            }
            let _turn = if is_large { Some(parsing.acquire().await) } else { None };
            off_the_executor(is_large, move || start(&json)).await
        }))
        .await
    }

    /// Allows a minute's calls at once, and then the steady rate.
    fn spend_rate(&self, calls: u32, for_real: bool) -> Result<(), Busy> {
        let Some((interval, full_at)) = &self.rate else { return Ok(()) };
        let mut full_at = lock(full_at);
        let now = Instant::now();
        let then = full_at.max(now) + *interval * calls;
        let retry_after = then.checked_duration_since(now + MINUTE).filter(|wait| !wait.is_zero());
        if retry_after.is_some() {
            return Err(Busy { message: "this caller's calls_per_minute are spent", retry_after });
        }
        if for_real {
            *full_at = then;
        }
        Ok(())
    }

    /// Admits no more calls, and waits until those under way have their answers.
    pub async fn drain(&self) {
        self.permits.close();
        while Arc::strong_count(&self.unanswered) > 1 {
            self.parked.clear();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Keeps a long step from holding up other clients.
pub async fn off_the_executor<T: Send + 'static>(
    is_long: bool,
    step: impl FnOnce() -> T + Send + 'static,
) -> T {
    if is_long { finished(tokio::task::spawn_blocking(step)).await } else { step() }
}

async fn finished<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}
