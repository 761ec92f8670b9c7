use std::fmt;
use std::sync::{Arc, Once};

use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::Instrument;
use tracing::field::Empty;

use crate::audit::{AuditSink, Draft, Trail};
use crate::executor::{block_on, unless_cancelled};
use crate::python::{Image, Job, POOL_SIZE, Pool, World, settings_for};
use crate::workspace::{self, Refusal};
use crate::{Error, InvalidRequest, Outcome, Policy, Request, Result, Value};

const DEFAULT_CONCURRENCY: usize = 64;

/// Runs code under one policy. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    policy: Policy,
    image: Arc<Image>,
    pool: &'static Pool,
    turns: Semaphore,
    settings: Vec<(&'static str, Value)>,
    trail: Option<Trail>,
}

/// Sets up a [`Sandbox`] with more than a policy.
#[must_use]
pub struct SandboxBuilder {
    policy: Policy,
    concurrency: usize,
    progress: Box<dyn Fn(&str) + Send>,
    audit: Option<Box<dyn AuditSink>>,
}

impl SandboxBuilder {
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

    /// Hears each slow step of a first use, in words for a person.
    pub fn on_progress(mut self, listener: impl Fn(&str) + Send + 'static) -> Self {
        self.progress = Box::new(listener);
        self
    }

    /// Blocks for some seconds if the interpreter is not in the cache yet.
    pub fn build(self) -> Result<Sandbox> {
        static SWEEP: Once = Once::new();
        self.policy.validate()?;
        if !(1..=POOL_SIZE as usize).contains(&self.concurrency) {
            let runs = self.concurrency;
            return Err(Error::Config(format!(
                "concurrency is {runs}, but must be from 1 to {POOL_SIZE}"
            )));
        }
        SWEEP.call_once(workspace::sweep);
        Ok(Sandbox(Arc::new(Shared {
            image: Image::get(&self.policy.python, &self.progress)?,
            pool: Pool::shared()?,
            turns: Semaphore::new(self.concurrency),
            settings: settings_for(&self.policy),
            trail: self.audit.map(|sink| Trail::new(sink, &self.policy)).transpose()?,
            policy: self.policy,
        })))
    }
}

impl Sandbox {
    /// Blocks for some seconds if the interpreter is not in the cache yet.
    pub fn new(policy: Policy) -> Result<Self> {
        Self::builder(policy).build()
    }

    /// Starts setting up a sandbox with more than a policy.
    pub fn builder(policy: Policy) -> SandboxBuilder {
        SandboxBuilder {
            policy,
            concurrency: DEFAULT_CONCURRENCY,
            progress: Box::new(|_| {}),
            audit: None,
        }
    }

    /// The policy that every run is under.
    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// Runs a request in a fresh instance.
    ///
    /// The guest runs on the task that polls this future, and yields to other tasks several times
    /// a millisecond. Dropping the future stops the guest and removes its files.
    pub async fn run(&self, mut request: Request) -> Result<Outcome> {
        let (policy, caller) = (&self.0.policy, request.caller.as_deref());
        let span =
            tracing::info_span!("run", policy = policy.name, caller, status = Empty, fuel = Empty);
        let (id, mut warnings) = (request.id.take(), std::mem::take(&mut request.warnings));
        let limits = request.limits.apply(&policy.limits, &mut warnings);
        let mut draft = self.draft(id.as_ref(), caller)?;
        draft.iter_mut().for_each(|draft| draft.describe(&request, &limits));

        let mut job = Job::new(request, limits);
        job.settings.extend_from_slice(&self.0.settings);
        let executed = self.execute(job, draft.as_mut()).instrument(span.clone()).await;
        if let Some(draft) = draft {
            tracing::debug_span!(parent: &span, "audit")
                .in_scope(|| draft.finish(executed.as_ref().ok()))?;
        }
        let mut outcome = executed?;
        span.record("status", outcome.status.as_str()).record("fuel", outcome.usage.fuel);
        outcome.id = id;
        outcome.warnings.splice(..0, warnings);
        Ok(outcome)
    }

    /// [`run`](Self::run), on the calling thread. It needs no async runtime.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Answers a request that could not be read with the status `rejected`, and records that.
    pub fn reject(&self, invalid: InvalidRequest) -> Result<Outcome> {
        let draft = self.draft(invalid.id.as_ref(), invalid.caller.as_deref())?;
        let outcome = Outcome { id: invalid.id, ..Outcome::invalid(invalid.message) };
        draft.map(|draft| draft.finish(Some(&outcome))).transpose()?;
        Ok(outcome)
    }

    fn draft(&self, id: Option<&Value>, caller: Option<&str>) -> Result<Option<Draft<'_>>> {
        self.0
            .trail
            .as_ref()
            .map(|trail| trail.check().map(|()| Draft::new(trail, id, caller)))
            .transpose()
    }

    async fn execute(&self, job: Job, draft: Option<&mut Draft<'_>>) -> Result<Outcome> {
        let (policy, request) = (&self.0.policy, &job.request);
        if request.source.is_longer_than(job.limits.source) {
            let limit = job.limits.source;
            return Ok(Outcome::forbidden(format!(
                "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
            )));
        }
        let Some(_turn) = unless_cancelled(
            request.cancel.as_ref(),
            self.turn().instrument(tracing::debug_span!("queue")),
        )
        .await
        else {
            return Ok(Outcome::cancelled());
        };
        // The log may have failed while this run waited.
        self.0.trail.as_ref().map(Trail::check).transpose()?;
        let mut world = World::new(policy, request, self.0.image.packages.clone());
        match world.add_files(policy, request) {
            Ok(()) => {}
            Err(Refusal::Request(why)) => return Ok(Outcome::invalid(why)),
            Err(Refusal::Host(cause)) => return Err(Error::io("fill the workspace")(cause)),
        }
        draft.map(|draft| draft.describe_copied_files(request, world.workspace())).transpose()?;
        let running = self.0.image.run(job, world).instrument(tracing::debug_span!("guest"));
        let (mut outcome, mut world) = running.await?;
        outcome.files = world.workspace().artifacts().map_err(Error::io("collect the files"))?;
        Ok(outcome)
    }

    /// Waits for this sandbox's own limit, and then for the process's pool.
    async fn turn(&self) -> [SemaphorePermit<'_>; 2] {
        let turns = [self.0.turns.acquire().await, self.0.pool.slots.acquire().await];
        turns.map(|turn| turn.expect("these semaphores are never closed"))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("policy", &self.0.policy).finish_non_exhaustive()
    }
}
