//! Everything that the host holds for one instance.

use std::time::Instant;

use wasmtime::{Engine, Memory, ResourceLimiter, Store};

use super::clock::Clock;
use super::entropy::Entropy;
use super::packages::Packages;
use super::protocol::Reply;
use super::tree::Tree;
use super::wasi::Table;
use super::watch::Watch;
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
        let clock = Clock::new(request.fixed_clock);
        Self {
            tree: Tree { workspace: Workspace::new(&policy.workspace, clock.wall()), packages },
            descriptors: Table::new(policy.workspace.open_files),
            clock,
            entropy: Entropy::new(request.seed),
        }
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
    pub reply: Option<Reply>,
}

impl Guest {
    pub fn new(world: World, limits: Limits, request: &mut Request, started: Instant) -> Self {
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
            reply: None,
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
