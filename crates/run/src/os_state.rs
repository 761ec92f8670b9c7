//! What an operating system would keep for a guest: files, descriptors, the clock and entropy.
//!
//! - Assumes: a copy is cheap, and shares nothing that can change.
//! - Does not trust: the request's files.

use std::sync::Arc;
use std::time::Duration;

use super::clock::{Clock, Stopwatch};
use super::entropy::Entropy;
use super::script_file::ScriptFile;
use super::shell::Shell;
use wardian_base::Result;
use wardian_data::{InputFile, Options, Policy};
use wardian_vfs::{Descriptors, Packs, Tree, Workspace};

/// What a guest can observe outside its own memory.
#[derive(Clone)]
pub struct OsState {
    pub tree: Tree,
    pub descriptors: Descriptors,
    pub clock: Clock,
    /// The time that the guest has spent running, and not asleep or waiting, over all of its calls.
    pub processor_time: Stopwatch,
    pub entropy: Entropy,
    pub shell: Shell,
    /// Only while a call is under way or suspended.
    pub script: Option<ScriptFile>,
    /// Over all of its calls, so that no two of a session's processes have the same number.
    pub children_started: u32,
}

impl OsState {
    pub fn new(policy: &Policy, options: &Options, packs: Arc<Packs>) -> Self {
        let clock =
            options.fixed_clock.map_or_else(Clock::new, |time| Clock::fixed(time, Duration::ZERO));
        Self {
            tree: Tree::new(Workspace::new(&policy.workspace, clock.wall()), packs),
            descriptors: Descriptors::new(policy.workspace.open_files),
            clock,
            processor_time: Stopwatch::default(),
            entropy: Entropy::new(options.seed),
            shell: Shell::default(),
            script: None,
            children_started: 0,
        }
    }

    /// What a session's next call starts with.
    pub fn for_next_call(&self, options: &Options) -> Self {
        let mut next = self.clone();
        next.descriptors.reopen_streams();
        if options.seed.is_some() {
            next.entropy = Entropy::new(options.seed);
        }
        if let Some(time) = options.fixed_clock {
            // Whole seconds, so that the same calls see the same times.
            let elapsed = self.clock.elapsed().as_secs().saturating_add(1);
            next.clock = Clock::fixed(time, Duration::from_secs(elapsed));
        }
        next
    }

    /// A real clock also counts the time that it was `away`.
    pub fn with_running_clock(mut self, away: Duration) -> Self {
        if let Clock::Real(stopwatch) = &mut self.clock {
            *stopwatch = Stopwatch::at(stopwatch.so_far().saturating_add(away));
        }
        Self { clock: self.clock.running(), ..self }
    }

    /// Stops the processor's time for a wait.
    pub async fn while_idle<T>(&mut self, wait: impl Future<Output = T>) -> T {
        self.processor_time.pause();
        let output = wait.await;
        self.processor_time.resume(&self.clock);
        output
    }

    pub fn now(&self) -> u64 {
        self.clock.wall()
    }

    pub fn bytes(&self) -> u64 {
        self.tree.workspace.space().1
    }

    /// About what it takes of the host's memory. The files' contents are on the disk.
    pub fn memory_bytes(&self) -> u64 {
        self.tree.workspace.memory_bytes()
            + self.descriptors.memory_bytes()
            + self.shell.environment.len() as u64
            + self.script.as_ref().map_or(0, |script| script.bytes.len() as u64)
    }

    pub fn workspace(&mut self) -> &mut Workspace {
        &mut self.tree.workspace
    }

    pub fn add_file(&mut self, policy: &Policy, name: &str, file: &InputFile) -> Result<()> {
        let roots = &policy.workspace.mount_roots;
        let now = self.clock.wall();
        self.tree.workspace.add(name, file, roots, now)
    }
}
