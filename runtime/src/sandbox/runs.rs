//! The ways to run a request outside a session.
//!
//! - Assumes: each goes through an `Attempt`, and so leaves one record.
//! - Does not trust: the request.

use super::attempt::Attempt;
use super::audit::Kind;
use super::shared::Sandbox;
use crate::base::executor::block_on;
use crate::base::{Result, fork};
use crate::data::{InvalidRequest, Outcome, Request};

impl Sandbox {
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

    /// Answers a request that could not be read with the status `rejected`, and records that.
    pub fn reject(&self, invalid: InvalidRequest) -> Result<Outcome> {
        fork::check()?;
        let attempt = Attempt::new(self, Kind::Run, invalid.id, invalid.caller.as_deref())?;
        attempt.finish(Ok(Outcome::invalid(invalid.message)))
    }
}
