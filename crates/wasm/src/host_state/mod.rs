//! Everything that the host holds for one call, whatever processes it has.
//!
//! - Assumes: the store asks it before any memory or table grows.
//! - Does not trust: the flags and the reply that the guest sets.

mod instance;
mod nursery;
mod outside_pool;
mod print_buffer;
mod transfer;

use std::sync::{Arc, Mutex};
use std::time::Instant;

pub(crate) use instance::with_memory;
pub use instance::{InstanceState, SharedState};
pub use nursery::{Child, Computer, Nursery};
pub use outside_pool::OutsidePool;
pub use transfer::{Direction, Failed, Handled};
use wasmtime::{Engine, Store};

use crate::guest::Guest;
use crate::process_table::Processes;
use crate::released::Released;
use crate::suspending::{NO_SESSION, Suspendable};
use wardian_base::error::memory_cap;
use wardian_base::{Error, headroom};
use wardian_data::policy::Limits;
use wardian_data::{Stdin, Stream};
use wardian_run::functions::{HostCalls, Obstacle};
use wardian_run::{
    Capture, ClaimedOutcome, Deadline, Job, Link, Order, OsState, Progress, Rows, Side, Stop, Work,
};

const GROW: &str = "grow the guest's memory";
const HAS_CHILDREN: &str = "a call cannot wait for that while it has child processes. Ask before \
                            they start, or after they have ended";
const SHARED_A_SHORTAGE: &str = "this call ran short of memory beside its child processes, and so \
                                 cannot wait for that. Ask in a call of its own";

pub struct HostState {
    pub os: OsState,
    pub started: Instant,
    pub deadline: Deadline,
    pub limits: Limits,
    pub processes: Processes,
    pub nursery: Nursery,
    pub progress: Progress,
    /// The most that its processes have had at once.
    pub peak_memory: u64,
    last_growth: u64,
    pub was_refused_memory: bool,
    pub a_child_was_refused_memory: bool,
    /// The guest's word that an allocation failed, and that the program has not caught that.
    pub lacks_memory: bool,
    pub stdin: Stdin,
    pub stdout: Capture,
    pub stderr: Capture,
    print_buffer: Option<print_buffer::PrintBuffer>,
    /// What the running process's next `receive` gets.
    pub message: Vec<u8>,
    /// Whether the request's code may have run.
    pub has_begun: bool,
    pub reply: Option<ClaimedOutcome>,
    pub host_calls: Option<HostCalls>,
    pub suspendable: Option<Box<Suspendable>>,
    /// What a command's shell has left for the session's next.
    pub kept_shell: Option<Arc<[u8]>>,
    pub rows: Option<Arc<Mutex<Rows>>>,
    pub fuel_of_earlier_rows: u64,
    pub(crate) released: Released,
    fuel_spent_before: u64,
    pub(crate) link: Option<(Link, Side)>,
    /// What its first process started with.
    pub(crate) snapshot_memory: Option<u64>,
    /// What the other instance of its case has beyond that.
    pub(crate) memory_of_the_other_side: u64,
}

impl HostState {
    /// `request` is what the guest receives first.
    pub fn new(job: &Job, mut os: OsState, stdin: Stdin, request: Vec<u8>) -> Self {
        let Order { work, limits, attachments, .. } = &job.order;
        let started = Instant::now();
        let cancel = attachments.cancel.clone();
        let deadline = match work {
            Work::Resume(_) => Deadline::for_replay(started, limits.timeout, cancel),
            // Each row has its own time, and the time to build and boot a microVM is not the call's.
            _ if matches!(work, Work::Map(..)) || os.tree.programs.is_some() => {
                Deadline::new(started, limits.timeout, cancel).restartable()
            }
            _ => Deadline::new(started, limits.timeout, cancel),
        };
        // A replay starts the clocks once it has caught up.
        if work.resumed().is_none() {
            os.processor_time.resume(&os.clock);
            job.progress.facts().started = Some(started);
        }
        if let Some(script) = job.script_file() {
            os.script = Some(script);
        }
        let fuel_of_children = work.resumed().map_or(0, |it| it.place.fuel_of_children);
        let rows = match work {
            Work::Map(_, rows) => Some(rows.clone()),
            _ => None,
        };
        Self {
            os,
            started,
            limits: *limits,
            processes: Processes::new(job.most_children, fuel_of_children),
            nursery: Nursery::default(),
            progress: job.progress.clone(),
            peak_memory: 0,
            last_growth: 0,
            was_refused_memory: false,
            a_child_was_refused_memory: false,
            lacks_memory: false,
            stdin,
            stdout: Capture::new(Stream::Stdout, limits.output, attachments.listener.clone()),
            stderr: Capture::new(Stream::Stderr, limits.output, attachments.listener.clone()),
            print_buffer: None,
            has_begun: false,
            reply: None,
            host_calls: job.host_calls(&deadline),
            suspendable: Suspendable::of(job, request.len(), started),
            message: request,
            kept_shell: None,
            deadline,
            rows,
            fuel_of_earlier_rows: 0,
            released: Released::default(),
            fuel_spent_before: job.fuel_spent,
            link: job.link.clone(),
            snapshot_memory: None,
            memory_of_the_other_side: 0,
        }
    }

    pub fn is_replaying(&self) -> bool {
        self.suspendable.as_ref().is_some_and(|it| it.journal.is_replaying())
    }

    pub fn obstacle(&self) -> Obstacle {
        match &self.suspendable {
            Some(_) if self.processes.has_children() => Obstacle::ToAll(HAS_CHILDREN),
            // A replay has no children, and so would be granted what was refused.
            Some(_) if self.processes.has_refused_beside_children => {
                Obstacle::ToAll(SHARED_A_SHORTAGE)
            }
            Some(suspendable) => suspendable.obstacle(&self.limits),
            None => Obstacle::ToAll(NO_SESSION),
        }
    }

    /// The listings of folders and the pipes that the host holds for it count against its limit.
    pub fn has_room_for(&self, more: u64) -> bool {
        let then = self.suspendable.as_ref().and_then(|it| it.journal.held_bytes());
        let held = then.unwrap_or_else(|| self.os.descriptors.held_bytes());
        let used = self.processes.memory_bytes() + self.memory_of_the_other_side;
        used.saturating_add(more).saturating_add(held) <= self.limits.memory
    }

    /// Says whether one of the running process's memories may grow, and charges it if so.
    pub(crate) fn grant_memory(&mut self, current: usize, desired: usize) -> Result<bool, Stop> {
        let growth = desired - current;
        if !self.has_room_for(growth as u64) {
            if self.is_replaying() && self.suspendable.as_ref().is_some_and(|it| it.had_more_memory)
            {
                return Err(Stop::Diverged);
            }
            if self.processes.is_first_running() {
                self.was_refused_memory = true;
                self.processes.has_refused_beside_children |= self.processes.has_children();
            } else {
                self.a_child_was_refused_memory = true;
            }
            return Ok(false);
        }
        if current > 0 {
            headroom::require(growth.max(headroom::SMALLEST_CHECKED), GROW).map_err(Stop::Host)?;
        }
        self.last_growth = growth as u64;
        self.snapshot_memory.get_or_insert(self.last_growth);
        self.processes.running().memory_bytes += self.last_growth;
        self.note_peak();
        Ok(true)
    }

    /// Under a cap on the host's memory this ends the call, since the guest would blame its limit.
    pub(crate) fn take_back_memory(&mut self, cause: wasmtime::Error) -> Result<(), Stop> {
        let growth = std::mem::take(&mut self.last_growth);
        if self.peak_memory == self.processes.memory_bytes() {
            self.peak_memory -= growth;
        }
        let process = self.processes.running();
        process.memory_bytes = process.memory_bytes.saturating_sub(growth);
        memory_cap().map_or(Ok(()), |_| Err(Stop::Host(Error::engine(GROW)(cause))))
    }

    pub(crate) fn note_peak(&mut self) {
        self.peak_memory =
            self.peak_memory.max(self.processes.memory_bytes() + self.memory_of_the_other_side);
    }

    /// The store of its first process.
    pub fn into_store(mut self, engine: &Engine, guest: &Guest) -> Store<InstanceState> {
        if let Some(letter) = self.link.as_ref().and_then(|(link, _)| link.take_first_letter()) {
            self.fuel_spent_before += letter.fuel;
            self.memory_of_the_other_side = letter.memory;
        }
        let fuel = self.limits.fuel.saturating_sub(self.fuel_spent_before);
        SharedState::new(self).new_store(engine, guest.engine.table_elements, fuel)
    }
}
