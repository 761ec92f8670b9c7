//! Everything that the host holds for one instance.
//!
//! - Assumes: the store asks it before any memory or table grows.
//! - Does not trust: the flags and the reply that the guest sets.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use wasmtime::{Engine, Memory, ResourceLimiter, Store};

use super::guest::Guest;
use super::released::Released;
use super::suspending::{NO_SESSION, Suspendable};
use wardian_base::error::memory_cap;
use wardian_base::{Error, headroom};
use wardian_data::policy::Limits;
use wardian_data::{Stdin, Stream};
use wardian_run::functions::{HostCalls, Obstacle};
use wardian_run::{Capture, ClaimedOutcome, Deadline, Job, Order, OsState, Rows, Stop, Work};

/// About 100 µs of work. The deadline is checked, and other tasks get a turn, this often.
const FUEL_PER_SLICE: u64 = 1_000_000;
const GROW: &str = "grow the guest's memory";

pub struct HostState {
    pub os: OsState,
    pub started: Instant,
    pub deadline: Deadline,
    pub limits: Limits,
    pub memory: Option<Memory>,
    /// Of its own memory, and of the heap that holds its exceptions.
    pub peak_memory: u64,
    last_growth: u64,
    pub was_refused_memory: bool,
    /// The guest's word that an allocation failed, and that the program has not caught that.
    pub lacks_memory: bool,
    pub stdin: Stdin,
    pub stdout: Capture,
    pub stderr: Capture,
    /// What the guest's next `receive` gets.
    pub message: Vec<u8>,
    /// Whether the request's code may have run.
    pub has_begun: bool,
    pub reply: Option<ClaimedOutcome>,
    pub host_calls: Option<HostCalls>,
    pub suspendable: Option<Box<Suspendable>>,
    pub rows: Option<Arc<Mutex<Rows>>>,
    pub fuel_of_earlier_rows: u64,
    pub(super) released: Released,
    most_table_elements: usize,
}

impl HostState {
    /// `request` is what the guest receives first.
    pub fn new(guest: &Guest, job: &Job, mut os: OsState, stdin: Stdin, request: Vec<u8>) -> Self {
        let Order { work, limits, attachments, .. } = &job.order;
        let started = Instant::now();
        let cancel = attachments.cancel.clone();
        let deadline = match work {
            Work::Resume(_) => Deadline::for_replay(started, limits.timeout, cancel),
            Work::Map(..) => Deadline::new(started, limits.timeout, cancel).restartable(),
            _ => Deadline::new(started, limits.timeout, cancel),
        };
        // A replay starts the clocks once it has caught up.
        if work.resumed().is_none() {
            os.processor_time.resume(&os.clock);
            job.progress.facts().started = Some(started);
        }
        let rows = match work {
            Work::Map(_, rows) => Some(rows.clone()),
            _ => None,
        };
        Self {
            os,
            started,
            limits: *limits,
            memory: None,
            peak_memory: 0,
            last_growth: 0,
            was_refused_memory: false,
            lacks_memory: false,
            stdin,
            stdout: Capture::new(Stream::Stdout, limits.output, attachments.listener.clone()),
            stderr: Capture::new(Stream::Stderr, limits.output, attachments.listener.clone()),
            has_begun: false,
            reply: None,
            host_calls: job.host_calls(&deadline),
            suspendable: Suspendable::of(job, request.len(), started),
            message: request,
            deadline,
            rows,
            fuel_of_earlier_rows: 0,
            released: Released::default(),
            most_table_elements: guest.engine.table_elements,
        }
    }

    pub fn is_replaying(&self) -> bool {
        self.suspendable.as_ref().is_some_and(|it| it.journal.is_replaying())
    }

    pub fn obstacle(&self) -> Obstacle {
        match &self.suspendable {
            Some(suspendable) => suspendable.obstacle(&self.limits),
            None => Obstacle::ToAll(NO_SESSION),
        }
    }

    /// The listings of folders and the pipes that the host holds for it count against its limit.
    pub fn has_room_for(&self, own_memory: u64) -> bool {
        let then = self.suspendable.as_ref().and_then(|it| it.journal.held_bytes());
        own_memory.saturating_add(then.unwrap_or_else(|| self.os.descriptors.held_bytes()))
            <= self.limits.memory
    }

    /// A store that enforces this guest's fuel and memory limits.
    pub fn into_store(self, engine: &Engine) -> wasmtime::Result<Store<Self>> {
        let fuel = self.limits.fuel;
        let mut store = Store::new(engine, self);
        store.limiter(|host| host);
        store.fuel_async_yield_interval(Some(FUEL_PER_SLICE))?;
        store.set_fuel(fuel)?;
        Ok(store)
    }
}

impl ResourceLimiter for HostState {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = self.peak_memory.saturating_add((desired - current) as u64);
        if !self.has_room_for(total) {
            if self
                .suspendable
                .as_ref()
                .is_some_and(|it| it.had_more_memory && it.journal.is_replaying())
            {
                return Err(Stop::Diverged.into());
            }
            self.was_refused_memory = true;
            return Ok(false);
        }
        if current > 0 {
            let growth = (desired - current).max(headroom::SMALLEST_CHECKED);
            headroom::require(growth, GROW).map_err(Stop::Host)?;
        }
        self.last_growth = total - self.peak_memory;
        self.peak_memory = total;
        Ok(true)
    }

    /// The guest would blame its own limit.
    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        self.peak_memory -= std::mem::take(&mut self.last_growth);
        memory_cap().map_or(Ok(()), |_| Err(Stop::Host(Error::engine(GROW)(cause)).into()))
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= self.most_table_elements)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }
}
