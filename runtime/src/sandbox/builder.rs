use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Sandbox, Shared};
use crate::audit::{AuditSink, Trail};
use crate::function::{Callback, Registry};
use crate::microvm::Microvm;
use crate::process::{Turns, fork};
use crate::python::{Image, POOL_SIZE, Pool, settings_for};
use crate::session::Budgets;
use crate::{Call, Error, Function, Policy, Result, workspace};

const DEFAULT_CONCURRENCY: usize = 64;

/// Sets up a [`Sandbox`] with more than a policy.
#[must_use]
pub struct SandboxBuilder {
    policy: Policy,
    concurrency: usize,
    warm_microvms: usize,
    progress: Box<dyn Fn(&str) + Send>,
    audit: Option<Box<dyn AuditSink>>,
    functions: Vec<Function>,
    approver: Option<Callback<bool>>,
}

impl SandboxBuilder {
    pub(super) fn new(policy: Policy) -> Self {
        let (concurrency, progress) = (DEFAULT_CONCURRENCY, Box::new(|_: &str| {}));
        Self {
            policy,
            concurrency,
            warm_microvms: 0,
            progress,
            audit: None,
            functions: Vec::new(),
            approver: None,
        }
    }

    /// How many runs may be under way at once, from 1 to 256. Others wait their turn, and their
    /// time limit starts when it comes. The default is 64.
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
    pub fn function(mut self, function: Function) -> Self {
        self.functions.push(function);
        self
    }

    /// Decides each call of a function that changes state. Without it, all of them are refused.
    /// It runs as a [`Function::new`] does, within the run's time limit.
    pub fn approve(mut self, approver: impl Fn(Call) -> bool + Send + Sync + 'static) -> Self {
        self.approver = Some(Callback::from_sync(Arc::new(approver)));
        self
    }

    /// The async twin of [`approve`](Self::approve).
    pub fn approve_async<F>(mut self, approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.approver = Some(Callback::from_async(approver));
        self
    }

    /// Hears each slow step of a first use, in words for a person. What starts with `warning: `
    /// is no step, and is worth keeping on the screen.
    pub fn on_progress(mut self, listener: impl Fn(&str) + Send + 'static) -> Self {
        self.progress = Box::new(listener);
        self
    }

    /// Blocks for some seconds if the interpreter is not in the cache yet.
    pub fn build(self) -> Result<Sandbox> {
        static HAS_SWEPT: AtomicBool = AtomicBool::new(false);
        fork::watch();
        fork::check()?;
        let Self { policy, concurrency, .. } = self;
        policy.validate()?;
        if !(1..=POOL_SIZE as usize).contains(&concurrency) {
            return Err(Error::Config(format!(
                "concurrency is {concurrency}, but must be from 1 to {POOL_SIZE}"
            )));
        }
        if !HAS_SWEPT.swap(true, Ordering::Relaxed) {
            workspace::sweep();
        }
        Ok(Sandbox(Arc::new(Shared {
            functions: Arc::new(Registry::new(self.functions, self.approver, policy.functions)?),
            image: Image::get(&policy.python, &self.progress)?,
            pool: Pool::shared()?,
            turns: Turns::new(concurrency),
            settings: settings_for(&policy),
            trail: self.audit.map(|sink| Trail::new(sink, &policy).map(Arc::new)).transpose()?,
            budgets: Budgets::new(&policy),
            microvm: policy.microvm.enabled.then(|| Microvm::new(&policy, self.warm_microvms)),
            policy,
        })))
    }
}
