//! The `Sandbox` handle, and what its clones share.
//!
//! - Assumes: the builder has validated all of it.
//! - Takes no untrusted input.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::ServerListing;
use super::audit::AuditLog;
use super::budgets::Budgets;
use super::interpreter::Interpreter;
use crate::sandbox::microvm::MicrovmBackend;
use wardian_base::fair_turns::FairTurns;
use wardian_base::notices::Notices;
use wardian_base::per_process::OneAtATime;
use wardian_base::turns::Turns;
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::{Options, Policy, SandboxId};
use wardian_run::functions::{Bindings, Registry};
use wardian_run::{OsState, Settings};
use wardian_vfs::Workspace;
use wardian_vfs::workspace::SharedDirectory;
use wardian_wasm::{Computer, WasmBackend};

const NO_MICROVM: &str =
    "the policy does not grant the microVM; use the policy `shell`, or set microvm.enabled";
pub(super) const NO_SHELL: &str = "the policy has no shell; use the policy `unix` for one in process, \
                                   or `shell`, which grants the microVM";

pub(super) type WarningListener = Arc<dyn Fn(&str) + Send + Sync>;

/// Where guests and durable sessions are kept.
#[derive(Clone)]
pub struct StateFolder(pub(super) PathBuf);

/// Runs code under one policy. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub id: SandboxId,
    pub policy: Policy,
    pub interpreter: Arc<Interpreter>,
    /// Those that loaded sessions have brought.
    pub other_interpreters: Mutex<Vec<Weak<Interpreter>>>,
    pub state: Option<StateFolder>,
    /// For opening what is in the state folder or a blob, which many calls may want at once.
    pub loading: OneAtATime,
    pub session_files: SharedDirectory,
    /// What every run and session starts with, if it is not empty.
    pub first_workspace: Option<Workspace>,
    pub turns: FairTurns,
    pub settings: Settings,
    pub audit_log: Option<Arc<AuditLog>>,
    pub functions: Arc<Registry>,
    pub bindings: Arc<Bindings>,
    pub budgets: Budgets,
    /// If the policy grants it.
    pub microvm: Option<Arc<MicrovmBackend>>,
    /// The bundle of bash and its tools, if the policy has it.
    pub unix: Option<Arc<WasmBackend>>,
    /// If a process can start any program but Python.
    pub computer: Option<Arc<Computer>>,
    /// For the runs that may hold one of `turns` on their way to the microVM.
    pub microvm_line: Turns,
    /// If it has any servers.
    pub upstream: Option<ServerListing>,
    pub on_warning: Option<WarningListener>,
}

impl Shared {
    pub fn new_os(&self, options: &Options) -> OsState {
        let mut os = OsState::new(&self.policy, options, self.interpreter.packs.clone());
        if let Some(workspace) = &self.first_workspace {
            os.tree.workspace = workspace.clone();
        }
        os
    }
}

impl Sandbox {
    /// After sessions have taken more of their budget.
    pub(super) fn trim_paused_vms(&self) {
        if let Some(microvm) = &self.0.microvm {
            microvm.give_way_to_sessions();
        }
    }

    /// The policy that every run is under.
    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// Builds the microVM's image and boots it, unless that is cached, and makes the warm
    /// clones. The first command does the same if need be. Gives the image's folder.
    pub fn prepare_microvm(&self, progress: impl Fn(&str)) -> Result<PathBuf> {
        match &self.0.microvm {
            Some(microvm) => microvm.prepare(self.notices(&progress)),
            None => Err(Error::new(ErrorKind::MicrovmUnavailable, NO_MICROVM)),
        }
    }

    /// Prepares the cache for an image: every user may read it, and it gets the interpreter
    /// compiled for any CPU of this architecture, which processes use if they find none for their own.
    pub fn share_cache(&self, progress: impl Fn(&str)) -> Result<()> {
        self.backends().try_for_each(|backend| backend.share(self.notices(&progress)))
    }

    /// Puts the interpreter in the cache, compiled for this CPU, if this process runs one that was
    /// compiled for any. For `wardian prepare`.
    pub fn tune(&self, progress: impl Fn(&str)) -> Result<()> {
        self.backends().try_for_each(|backend| backend.tune(self.notices(&progress)))
    }

    /// Adds the interpreter, compiled for any CPU, to a package's folder, or else the policy's
    /// programs if it has any. For a release.
    pub fn ship(&self, package: &Path, progress: impl Fn(&str)) -> Result<()> {
        let backend = self.0.unix.as_ref().unwrap_or(&self.0.interpreter.wasm);
        backend.ship(package, self.notices(&progress))
    }

    fn backends(&self) -> impl Iterator<Item = &Arc<WasmBackend>> {
        [&self.0.interpreter.wasm].into_iter().chain(&self.0.unix)
    }

    pub(super) fn notices<'a>(&'a self, on_step: &'a dyn Fn(&str)) -> Notices<'a> {
        Notices { on_step, on_warning: self.0.on_warning.as_deref() }
    }

    pub(crate) fn warn(&self, warning: &str) {
        self.notices(&|_| {}).warn(warning);
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("policy", &self.0.policy).finish_non_exhaustive()
    }
}
