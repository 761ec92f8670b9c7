use std::fmt;
use std::sync::{Arc, Once};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::executor::{block_on, unless_cancelled};
use crate::python::{Image, Job, POOL_SIZE, Pool, World};
use crate::workspace::{self, Refusal};
use crate::{Error, InvalidRequest, Outcome, Policy, Request, Result};

const DEFAULT_CONCURRENCY: usize = 64;

/// Runs code under one policy. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    policy: Policy,
    image: Arc<Image>,
    pool: &'static Pool,
    turns: Semaphore,
}

/// Sets up a [`Sandbox`] with more than a policy.
#[must_use]
pub struct SandboxBuilder {
    policy: Policy,
    concurrency: usize,
    progress: Box<dyn Fn(&str) + Send>,
}

impl SandboxBuilder {
    /// How many runs may be under way at once, from 1 to 256. Others wait their turn, and their
    /// time limit starts when it comes. The default is 64.
    pub fn concurrency(mut self, runs: usize) -> Self {
        self.concurrency = runs;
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
            image: Image::get(&self.progress)?,
            pool: Pool::shared()?,
            turns: Semaphore::new(self.concurrency),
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
        SandboxBuilder { policy, concurrency: DEFAULT_CONCURRENCY, progress: Box::new(|_| {}) }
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
        let (id, mut warnings) = (request.id.take(), std::mem::take(&mut request.warnings));
        let limits = request.limits.apply(&self.0.policy.limits, &mut warnings);
        let mut outcome = self.execute(Job::new(request, limits)).await?;
        outcome.id = id;
        outcome.warnings.splice(..0, warnings);
        Ok(outcome)
    }

    /// [`run`](Self::run), on the calling thread. It needs no async runtime.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Answers a request that could not be read, with the status `rejected`.
    pub fn reject(&self, invalid: InvalidRequest) -> Result<Outcome> {
        Ok(Outcome { id: invalid.id, ..Outcome::invalid(invalid.message) })
    }

    async fn execute(&self, job: Job) -> Result<Outcome> {
        let (policy, request) = (&self.0.policy, &job.request);
        if request.source.is_longer_than(job.limits.source) {
            let limit = job.limits.source;
            return Ok(Outcome::forbidden(format!(
                "the code is longer than the limit of {limit} characters; limits.source in the policy raises it"
            )));
        }
        let Some(_turn) = unless_cancelled(request.cancel.as_ref(), self.turn()).await else {
            return Ok(Outcome::cancelled());
        };
        let mut world = World::new(policy, request, None);
        match world.add_files(policy, request) {
            Ok(()) => {}
            Err(Refusal::Request(why)) => return Ok(Outcome::invalid(why)),
            Err(Refusal::Host(cause)) => return Err(Error::io("fill the workspace")(cause)),
        }
        let (mut outcome, mut world) = self.0.image.run(job, world).await?;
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
