//! Everything that the host holds for one instance.

use std::time::{Duration, Instant};

use wasmtime::{Engine, Memory, ResourceLimiter, Store};

use super::clock::Clock;
use super::entropy::Entropy;
use super::packages::Packages;
use super::protocol::{Job, Reply};
use super::tree::Tree;
use super::wasi::Table;
use super::watch::Watch;
use crate::function::Door;
use crate::output::Capture;
use crate::policy::Limits;
use crate::request::Stdin;
use crate::workspace::{Refusal, Workspace};
use crate::{Policy, Request, Stream};

pub(super) const MOST_TABLE_ELEMENTS: usize = 32_768;

/// About 100 µs of work. The deadline is checked, and other tasks get a turn, this often.
const FUEL_PER_SLICE: u64 = 1_000_000;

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
    pub fn apply_seed_and_clock(&mut self, request: &Request) {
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

    pub fn workspace(&mut self) -> &mut Workspace {
        &mut self.tree.workspace
    }

    /// Puts a request's files in.
    pub fn add_files(&mut self, policy: &Policy, request: &Request) -> Result<(), Refusal> {
        for (name, file) in &request.files {
            self.tree.workspace.add(
                name,
                file,
                &policy.workspace.mount_roots,
                self.clock.wall(),
            )?;
        }
        self.tree.workspace.start_run();
        Ok(())
    }
}

pub(crate) struct Guest {
    pub world: World,
    pub watch: Watch,
    pub limits: Limits,
    pub memory: Option<Memory>,
    pub peak_memory: u64,
    pub was_refused_memory: bool,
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
            stdin: request.stdin.take(),
            stdout: Capture::new(Stream::Stdout, limits.output, request.listener.clone()),
            stderr: Capture::new(Stream::Stderr, limits.output, request.listener.clone()),
            message: Vec::new(),
            has_begun: false,
            reply: None,
            door: job.door.take(),
        }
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
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let allowed = desired as u64 <= self.limits.memory;
        if allowed {
            self.peak_memory = desired as u64;
        } else {
            self.was_refused_memory = true;
        }
        Ok(allowed)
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
