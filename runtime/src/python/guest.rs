//! Everything that the host holds for one instance.

use std::time::{Duration, Instant};

use wasmtime::{Engine, Memory, ResourceLimiter, Store};

use super::clock::Clock;
use super::entropy::Entropy;
use super::packages::Packages;
use super::protocol::{Job, Reply};
use super::tree::Tree;
use super::wasi::Table;
use super::watch::{Stop, Watch};
use crate::error::{Error, memory_cap};
use crate::function::Door;
use crate::output::Capture;
use crate::policy::Limits;
use crate::process::headroom;
use crate::request::{InputFile, Stdin};
use crate::workspace::{Refusal, Workspace};
use crate::{Policy, Request, Stream};

pub(super) const MOST_TABLE_ELEMENTS: usize = 32_768;

/// About 100 µs of work. The deadline is checked, and other tasks get a turn, this often.
const FUEL_PER_SLICE: u64 = 1_000_000;
const GROW: &str = "grow the guest's memory";

/// What a guest can observe outside its own memory.
#[derive(Clone)]
pub(crate) struct World {
    pub(super) tree: Tree,
    pub(super) descriptors: Table,
    pub(super) clock: Clock,
    pub(super) entropy: Entropy,
}

impl World {
    pub fn new(policy: &Policy, request: &Request, packages: Option<Packages>) -> Self {
        let clock =
            request.fixed_clock.map_or_else(Clock::new, |time| Clock::fixed(time, Duration::ZERO));
        Self {
            tree: Tree { workspace: Workspace::new(&policy.workspace, clock.wall()), packages },
            descriptors: Table::new(policy.workspace.open_files),
            clock,
            entropy: Entropy::new(request.seed),
        }
    }

    /// For a later call of a session.
    pub fn start_next_call(&mut self, request: &Request) {
        self.descriptors.reopen_streams();
        if request.seed.is_some() {
            self.entropy = Entropy::new(request.seed);
        }
        if let Some(time) = request.fixed_clock {
            // Whole seconds, so that the same calls see the same times.
            self.clock =
                Clock::fixed(time, Duration::from_secs(self.clock.elapsed().as_secs() + 1));
        }
    }

    pub fn now(&self) -> u64 {
        self.clock.wall()
    }

    pub fn bytes(&self) -> u64 {
        self.tree.workspace.space().1
    }

    /// About what it takes of the host's memory. The files' contents are on the disk.
    pub fn memory_bytes(&self) -> u64 {
        self.tree.workspace.memory_bytes() + self.descriptors.memory_bytes()
    }

    pub fn workspace(&mut self) -> &mut Workspace {
        &mut self.tree.workspace
    }

    pub fn add_file(
        &mut self,
        policy: &Policy,
        name: &str,
        file: &InputFile,
    ) -> Result<(), Refusal> {
        let (roots, now) = (&policy.workspace.mount_roots, self.clock.wall());
        self.tree.workspace.add(name, file, roots, now).map(drop)
    }
}

pub(crate) struct Guest {
    pub world: World,
    pub watch: Watch,
    pub limits: Limits,
    pub memory: Option<Memory>,
    pub peak_memory: u64,
    pub was_refused_memory: bool,
    /// The guest's word that an allocation failed, and that the program has not caught that.
    pub lacks_memory: bool,
    pub stdin: Option<Stdin>,
    pub stdout: Capture,
    pub stderr: Capture,
    /// What the guest's next `receive` gets.
    pub message: Vec<u8>,
    /// Whether the request's code may have run.
    pub has_begun: bool,
    pub reply: Option<Reply>,
    pub door: Option<Door>,
}

impl Guest {
    pub fn new(world: World, job: &mut Job, started: Instant) -> Self {
        let (limits, request) = (job.limits, &mut job.request);
        Self {
            world,
            watch: Watch::new(started, limits.timeout, request.cancel.clone()),
            limits,
            memory: None,
            peak_memory: 0,
            was_refused_memory: false,
            lacks_memory: false,
            stdin: request.stdin.take(),
            stdout: Capture::new(Stream::Stdout, limits.output, request.listener.clone()),
            stderr: Capture::new(Stream::Stderr, limits.output, request.listener.clone()),
            message: Vec::new(),
            has_begun: false,
            reply: None,
            door: job.door.take(),
        }
    }

    /// The listings of folders that the host holds for it count against its limit.
    pub fn has_room_for(&self, own_memory: u64) -> bool {
        own_memory.saturating_add(self.world.descriptors.listing_bytes()) <= self.limits.memory
    }

    /// A store that enforces this guest's fuel and memory limits.
    pub fn into_store(self, engine: &Engine) -> wasmtime::Result<Store<Self>> {
        let fuel = self.limits.fuel;
        let mut store = Store::new(engine, self);
        store.limiter(|guest| guest);
        store.fuel_async_yield_interval(Some(FUEL_PER_SLICE))?;
        store.set_fuel(fuel)?;
        Ok(store)
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if !self.has_room_for(desired as u64) {
            self.was_refused_memory = true;
            return Ok(false);
        }
        if current > 0 {
            let growth = (desired - current).max(headroom::SMALLEST_CHECKED);
            headroom::require(growth, GROW).map_err(Stop::Host)?;
        }
        self.peak_memory = desired as u64;
        Ok(true)
    }

    /// The guest would blame its own limit.
    fn memory_grow_failed(&mut self, cause: wasmtime::Error) -> wasmtime::Result<()> {
        memory_cap().map_or(Ok(()), |_| Err(Stop::Host(Error::engine(GROW)(cause)).into()))
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MOST_TABLE_ELEMENTS)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }
}
