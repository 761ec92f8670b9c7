mod attempt;
mod builder;
mod compiled;
mod turn;

use std::fmt;
use std::future::Future;
use std::sync::Arc;

pub(crate) use attempt::Attempt;
pub use builder::SandboxBuilder;
pub(crate) use compiled::Bytecode;
pub use compiled::Compiled;
pub use turn::KeptTurn;

use crate::audit::{Kind, Trail};
use crate::executor::block_on;
use crate::function::Registry;
use crate::line::Line;
use crate::microvm::Microvm;
use crate::process::{Turns, fork};
use crate::python::{Image, Pool, World};
use crate::session::Budgets;
use crate::{Error, InvalidRequest, Outcome, Policy, Request, Result, Session, Value};

const NO_MICROVM: &str =
    "the policy does not grant the microVM; use the policy `shell`, or set microvm.enabled";

/// Runs code under one policy. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub policy: Policy,
    image: Arc<Image>,
    pool: &'static Pool,
    turns: Turns,
    settings: Vec<(&'static str, Value)>,
    pub trail: Option<Arc<Trail>>,
    pub functions: Arc<Registry>,
    pub budgets: Budgets,
    /// If the policy grants it.
    microvm: Option<Microvm>,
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

    /// The policy that every run is under.
    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// Runs a request in a fresh instance.
    ///
    /// The guest runs on the task that polls this future, and yields to other tasks several times
    /// a millisecond. Dropping the future stops the guest and removes its files.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        self.start(request).await
    }

    /// [`run`](Self::run), but the request arrives now and not at the first poll. It has an audit
    /// record even if the future is never polled.
    pub fn start(&self, request: Request) -> impl Future<Output = Result<Outcome>> + Send + use<> {
        fork::guarded(|| {
            let begun = Attempt::begin(self, Kind::Run, request);
            async move {
                let (attempt, job) = begun?;
                attempt.run(job).await
            }
        })
    }

    /// [`run`](Self::run), on the calling thread. It needs no async runtime.
    pub fn run_blocking(&self, request: Request) -> Result<Outcome> {
        block_on(self.run(request))
    }

    /// Starts a session, unless the policy's `sessions.max` are open.
    pub fn session(&self) -> Result<Session> {
        Session::new(self, Line::default())
    }

    /// Builds the microVM's image and boots it, unless that is cached, and fills the pool of warm
    /// clones. The first command does the same if need be. Gives the image's folder.
    pub fn prepare_microvm(&self, progress: impl Fn(&str)) -> Result<std::path::PathBuf> {
        self.0.microvm.as_ref().ok_or_else(|| Error::Config(NO_MICROVM.into()))?.prepare(&progress)
    }

    /// Prepares the cache for an image: every user may read it, and it gets the interpreter
    /// compiled for any CPU of this architecture, which processes use if they find none for their own.
    pub fn share_cache(&self, progress: impl Fn(&str)) -> Result<()> {
        self.0.image.share(&self.0.policy.python, &progress)
    }

    /// Answers a request that could not be read with the status `rejected`, and records that.
    pub fn reject(&self, invalid: InvalidRequest) -> Result<Outcome> {
        fork::check()?;
        let attempt = Attempt::new(self, Kind::Run, invalid.id, invalid.caller.as_deref())?;
        attempt.finish(Ok(Outcome::invalid(invalid.message)))
    }

    pub(crate) fn new_world(&self, request: &Request) -> World {
        World::new(&self.0.policy, request, self.0.image.packages.clone())
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("policy", &self.0.policy).finish_non_exhaustive()
    }
}
