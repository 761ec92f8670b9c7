//! Makes a sandbox.
//!
//! - Assumes: it may block for a long time, on a first use.
//! - Does not trust: that the policy and the settings are valid.

use super::audit::{AuditLog, AuditSink};
use super::budgets::Budgets;
use super::given_files::{self, GivenFile};
use super::interpreter::Interpreter;
use super::shared::{Sandbox, Shared, StateFolder, WarningListener};
use super::{ServerListing, packages};
use crate::sandbox::microvm::MicrovmBackend;
use std::future::Future;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use wardian_base::fair_turns::FairTurns;
use wardian_base::notices::Notices;
use wardian_base::turns::Turns;
use wardian_base::{Error, Result, fork};
use wardian_data::policy::Python;
use wardian_data::{Policy, SandboxId};
use wardian_run::functions::{
    Approval, Beginning, Begun, Bindings, Call, Callback, Function, Registry,
};
use wardian_run::settings_for;
use wardian_vfs::Packs;
use wardian_vfs::workspace::{self, SharedDirectory};
use wardian_wasm::{Computer, Guest, WasmBackend};

const DEFAULT_CONCURRENCY: usize = 64;

/// Sets up a [`Sandbox`] with more than a policy.
#[must_use]
pub struct SandboxBuilder {
    policy: Policy,
    /// In place of the one that the policy names.
    guest: Option<Arc<Guest>>,
    concurrency: usize,
    warm_microvms: usize,
    progress: Box<dyn Fn(&str) + Send>,
    on_warning: Option<WarningListener>,
    audit: Option<Box<dyn AuditSink>>,
    functions: Vec<Function>,
    approver: Option<Callback<Approval>>,
    state: Option<PathBuf>,
    files: Vec<GivenFile>,
    upstream: Option<ServerListing>,
    /// The policy may pass none of these variables to the guest.
    withheld: Vec<String>,
    warnings: Vec<String>,
}

impl Sandbox {
    /// Blocks for some seconds if the interpreter is not in the cache yet.
    pub fn new(policy: Policy) -> Result<Self> {
        Self::builder(policy).build()
    }

    /// Starts setting up a sandbox with more than a policy.
    pub fn builder(policy: Policy) -> SandboxBuilder {
        SandboxBuilder::new(policy)
    }
}

impl SandboxBuilder {
    fn new(policy: Policy) -> Self {
        Self {
            policy,
            guest: None,
            concurrency: DEFAULT_CONCURRENCY,
            warm_microvms: 0,
            progress: Box::new(|_| {}),
            on_warning: None,
            audit: None,
            functions: Vec::new(),
            approver: None,
            state: None,
            files: Vec::new(),
            upstream: None,
            withheld: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn guest(mut self, guest: Arc<Guest>) -> Self {
        self.guest = Some(guest);
        self
    }

    /// Gives guest code these servers, each as a global of its name.
    ///
    /// ```no_run
    /// use wardian::{Policy, Sandbox, dispatch::Upstream};
    ///
    /// let upstream = Upstream::load("servers.json")?.allow("crm.find_*")?;
    /// let sandbox = Sandbox::builder(Policy::default()).upstream(&upstream).build()?;
    /// # Ok::<(), wardian::Error>(())
    /// ```
    #[cfg(feature = "upstream")]
    pub fn upstream(mut self, upstream: &wardian_upstream::Upstream) -> Self {
        self.withheld.extend_from_slice(upstream.secret_variables());
        self.warnings.extend(upstream.take_warnings());
        self.functions.extend(upstream.add_to(self.upstream.get_or_insert_default()));
        self
    }

    /// How many runs may be under way at once, from 1 to 256. Others wait their turn, which goes
    /// round the [callers](crate::Request::caller), and their time limit starts when it comes. The
    /// default is 64.
    pub fn concurrency(mut self, runs: usize) -> Self {
        self.concurrency = runs;
        self
    }

    /// Records every run. If the sink fails, so does the run's call, and no more code runs until
    /// the record has been written.
    pub fn audit(mut self, sink: impl AuditSink + 'static) -> Self {
        self.audit = Some(Box::new(sink));
        self
    }

    /// Keeps this many clones of the microVM warmed and paused, if the policy grants it. That suits
    /// a server. They are made in the background, and each holds some tens of megabytes.
    pub fn warm_microvms(mut self, clones: usize) -> Self {
        self.warm_microvms = clones;
        self
    }

    /// Lets guest code call a function.
    ///
    /// ```
    /// use wardian::{Function, Policy, Request, Sandbox};
    ///
    /// let price = Function::new("price", |call| match call.arg(0, "item")?.as_str() {
    ///     Some("tea") => Ok(3.into()),
    ///     _ => Err(wardian::FunctionError::new("KeyError", "no such item")),
    /// });
    /// let sandbox = Sandbox::builder(Policy::default()).function(price).build()?;
    /// let outcome = sandbox.run_blocking(Request::new("2 * price(item='tea')"))?;
    /// assert_eq!(outcome.result, Some(6.into()));
    /// # Ok::<(), wardian::Error>(())
    /// ```
    pub fn function(mut self, function: Function) -> Self {
        self.functions.push(function);
        self
    }

    /// Decides each call of a function that changes state. Without it, all of them are refused.
    /// It runs as a [`Function::new`] does, within the run's time limit.
    pub fn approve(self, approver: impl Fn(Call) -> bool + Send + Sync + 'static) -> Self {
        self.approve_or_defer(move |call| approver(call).into())
    }

    /// The async twin of [`approve`](Self::approve).
    pub fn approve_async<F>(self, approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.approve_or_defer_async(move |call| {
            let asked = approver(call);
            async { asked.await.into() }
        })
    }

    /// [`approve`](Self::approve), for an approver that may leave the answer to a person.
    pub fn approve_or_defer(
        mut self,
        approver: impl Fn(Call) -> Approval + Send + Sync + 'static,
    ) -> Self {
        self.approver = Some(Callback::from_sync(approver));
        self
    }

    /// As [`Function::begun_on_a_thread`].
    pub fn approve_on_a_thread(
        mut self,
        beginning: Beginning,
        approver: impl Fn(Call) -> Begun<Approval> + Send + Sync + 'static,
    ) -> Self {
        self.approver = Some(Callback::begun_on_a_thread(beginning, approver));
        self
    }

    /// The async twin of [`approve_or_defer`](Self::approve_or_defer).
    pub fn approve_or_defer_async<F>(
        mut self,
        approver: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        self.approver = Some(Callback::from_async(approver));
        self
    }

    /// A folder in which a dispatcher's sessions outlive the process. It also keeps each guest once,
    /// so that sessions can be [saved without it](crate::Session::save_without_guest). It is made if
    /// need be.
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state = Some(folder.into());
        self
    }

    /// Every run and session starts with a copy of this file, as it is when the sandbox is built.
    pub fn host_file(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.files.push(GivenFile::Copied(name.into(), path.into()));
        self
    }

    /// Every run and session sees this file or folder, read-only. It joins the policy's
    /// `workspace.mount_roots`, or for a file its folder does.
    pub fn mount(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.files.push(GivenFile::Mounted(name.into(), path.into()));
        self
    }

    /// Hears each slow step of a first use, in words for a person. Without
    /// [`on_warning`](Self::on_warning) it hears those too, each after `warning: `.
    pub fn on_progress(mut self, listener: impl Fn(&str) + Send + 'static) -> Self {
        self.progress = Box::new(listener);
        self
    }

    /// Hears what a person should know about the setup, such as a cache that cannot be written.
    pub fn on_warning(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_warning = Some(Arc::new(listener));
        self
    }

    /// Blocks for some seconds if the interpreter is not in the cache yet.
    pub fn build(self) -> Result<Sandbox> {
        static HAS_SWEPT: AtomicBool = AtomicBool::new(false);
        fork::register_handlers();
        fork::check()?;
        let Self { mut policy, guest, concurrency, on_warning, .. } = self;
        policy.validate()?;
        let session_files = SharedDirectory::default();
        let first_workspace = given_files::workspace_of(self.files, &mut policy, &session_files)?;
        if let Some(name) = policy.environment.pass.iter().find(|it| self.withheld.contains(it)) {
            return Err(Error::config(format!(
                "the policy passes ${name} to the guest, but it is meant for an upstream server"
            )));
        }
        for group in self.functions.iter().filter_map(|function| function.group.as_ref()) {
            group.start(on_warning.clone());
        }
        let state = self.state.as_deref().map(StateFolder::open).transpose()?;
        let guest = guest.map_or_else(|| Guest::find(policy.python.guest.as_deref()), Ok)?;
        let most = guest.engine.instances as usize;
        if !(1..=most).contains(&concurrency) {
            return Err(Error::config(format!(
                "concurrency is {concurrency}, but must be from 1 to {most}"
            )));
        }
        if !HAS_SWEPT.swap(true, Ordering::Relaxed) {
            workspace::sweep();
        }
        let notices = Notices { on_step: &self.progress, on_warning: on_warning.as_deref() };
        for warning in &self.warnings {
            notices.warn(warning);
        }
        let plain = |policy| Sandbox::builder(policy).guest(guest.clone()).build();
        let python = &policy.python;
        let pack = |fonts| packages::load(&python.packages, fonts, &guest, plain, notices);
        let packs = Packs { library: Some(guest.library.clone()), packages: pack(&python.fonts)? };
        let packs = Arc::new(packs);
        // With nothing to preload, the packages have no part in the snapshot, which is then shared.
        let wasm = if python.preload.is_empty() {
            WasmBackend::get(&guest, &Python::default(), || Ok(None), notices)?
        } else {
            WasmBackend::get(&guest, python, || pack(&[]), notices)?
        };
        let load_unix =
            || WasmBackend::get(&Guest::find_unix()?, &Python::default(), || Ok(None), notices);
        let unix = policy.processes.has_unix().then(load_unix).transpose()?;
        let budgets = Budgets::new(&policy);
        let start_microvm =
            || MicrovmBackend::new(&policy, self.warm_microvms, budgets.memory.clone());
        let microvm = policy.microvm.enabled.then(start_microvm);
        let microvm = microvm.map(Arc::new);
        let for_programs = microvm.as_ref().filter(|_| policy.starts_programs_in_microvm());
        let for_programs = for_programs.and_then(MicrovmBackend::for_programs);
        let computer =
            policy.has_programs().then(|| Computer::new(&policy, unix.as_deref(), for_programs));
        let functions = self.functions.into_iter().map(Function::with_own_threads).collect();
        let functions = Arc::new(Registry::new(functions, self.approver, policy.functions)?);
        Ok(Sandbox(Arc::new(Shared {
            id: SandboxId::unique(),
            bindings: Bindings::new(functions.clone(), Vec::new()),
            functions,
            interpreter: Arc::new(Interpreter::new(wasm, packs)),
            other_interpreters: Default::default(),
            state,
            turns: FairTurns::new(concurrency),
            loading: Default::default(),
            session_files,
            first_workspace,
            settings: settings_for(&policy),
            audit_log: self
                .audit
                .map(|sink| AuditLog::new(sink, &policy).map(Arc::new))
                .transpose()?,
            budgets,
            microvm,
            unix,
            computer: computer.map(Arc::new),
            microvm_line: Turns::new(policy.microvm.concurrency as usize),
            upstream: self.upstream.filter(|listing| !listing.is_empty()),
            on_warning,
            policy,
        })))
    }
}
